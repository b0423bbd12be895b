"""Give a boosted model an offset: a number from which its sum starts, such as a log exposure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from whytree import _words as words
from whytree._engine.build import Forest
from whytree._errors import InputError
from whytree._models.ensemble import Ensemble
from whytree._models.importing import fingerprint
from whytree._models.importing.check import check_joined
from whytree._models.importing.members import Part
from whytree._models.links import Exp, Identity, Link
from whytree._models.outputs import ClassOutput, one_sum
from whytree._models.readers.boosters import Behind
from whytree._models.readers.registry import take_apart
from whytree._types import Table


@dataclass(frozen=True, eq=False)
class _Offset:
    """An estimator that is asked with an offset, in its library's own way."""

    ask: Callable[[str, Table], np.ndarray]

    def predict(self, X: Table) -> np.ndarray:
        return self.ask("predict", X)

    def predict_proba(self, X: Table) -> np.ndarray:
        return self.ask("predict_proba", X)


def with_offset(ensemble: Ensemble, offset: float) -> Ensemble:
    """Return a checked model as it answers with an offset, and check that too."""
    _check_takes_offset(ensemble)
    own = take_apart(ensemble.live.model)
    start = own.reader.start_with_offset(own.estimator, ensemble.trees.start, offset)
    with np.errstate(over="ignore"):
        fits = np.isfinite(_link_of(ensemble)(start).astype(np.float32)).all()
    if not fits:
        raise InputError(
            f"An offset of {offset:g} is too large for this model. It is on the scale of the raw "
            "score: for an exposure, give its logarithm."
        )

    def asked_with_offset(model: Any) -> Behind:
        parts = take_apart(model)
        ask = partial(parts.reader.ask_with_offset, parts.estimator, offset, _link_of(ensemble))
        return Behind(parts.steps, _Offset(ask))

    whole = ensemble._whole_model
    moved = replace(
        ensemble,
        forest=Forest.of(ensemble.trees._replace(start=start), replayable=False),
        live=replace(ensemble.live, model=asked_with_offset(ensemble.live.model)),
        fingerprint=fingerprint.with_offset(ensemble.fingerprint, offset),
        _whole_model=whole and replace(whole, model=asked_with_offset(whole.model)),
    )
    check_joined(moved, None)
    return moved


def in_words(ensemble: Ensemble, offset: float) -> str:
    """Write an offset, with the exposure that it stands for if the model's sum is a logarithm."""
    text = f"an offset of {words.rounded(offset)}"
    if not isinstance(_link_of(ensemble), Exp):
        return f"{text} on its raw score"
    return f"{text}, as for an exposure of {words.rounded(float(np.exp(offset)))}"


def _link_of(ensemble: Ensemble) -> Link:
    """Return the function from a model's only sum to its number or its probability."""
    [output] = ensemble.outputs
    if not isinstance(output, ClassOutput):
        return one_sum(output.score).link
    return one_sum(output.probabilities[1]).link if output.probabilities else Identity()


def _check_takes_offset(ensemble: Ensemble) -> None:
    model = ensemble.live.model
    if ensemble.wrappers or Part.of(model).combined or take_apart(model).wrappers:
        raise InputError(
            "offset cannot reach a model inside a wrapper, or among several. Pass the boosted "
            "model itself, such as a search's best_estimator_. It may be behind a Pipeline."
        )
    if not hasattr(take_apart(model).reader, "ask_with_offset"):
        raise InputError(
            f"A {ensemble.model_name} takes no offset. That is XGBoost's "
            "base_margin, LightGBM's init_score or CatBoost's baseline."
        )
    if len(ensemble.trees.start) > 1 or ensemble.trees.divisor != 1:
        raise InputError(
            "offset is one number that is added to one raw score. This model has several "
            "scores, or averages its trees."
        )
