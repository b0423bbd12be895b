"""What a model tells of its columns before there is a background, so that a file can be read."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from whytree._errors import InputError, UnsupportedModelError
from whytree._models.importing.holders import members_in, unwrapped
from whytree._models.known import estimators_in
from whytree._models.readers.reading import Codes
from whytree._models.readers.registry import Parts, take_apart
from whytree._models.steps import pipeline
from whytree._models.steps.front import accepted

_TRIAL_ROWS = 20


class Use(NamedTuple):
    """One way in which a model takes a column: as numbers or, if there are levels, categories."""

    name: str
    levels: tuple[Any, ...] | None = None
    native: bool = False  # the model wants pandas' category type


class ModelInputs:
    """The columns that a model takes. Any model will do, since a concept tree mimics any."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._members: list[Parts] = []
        self._held: list[Parts] = []  # inside a wrapper, which may hand them other columns
        with suppress(UnsupportedModelError):
            bare, wrappers = unwrapped(model)
            (self._held if wrappers else self._members).extend(members_in(bare))

    @property
    def width(self) -> int | None:
        """How many there are, if the model knows."""
        if self._members:
            return self._members[0].width
        return getattr(self._model, "n_features_in_", None)

    def names_among(self, header: Iterable[str]) -> list[str] | None:
        """Return their names as a table's header spells them, if the model knows any."""
        if self._members:
            names = self._members[0].names_among(header)
        else:
            names = getattr(self._model, "feature_names_in_", None)
            if names is None and self._held:
                header = list(header)
                inner = self._held[0].names_among(header)
                names = inner if inner and set(inner) <= set(header) else None
        return None if names is None else list(map(str, names))

    def uses(self, names: list[str]) -> list[Use]:
        """Return each use of these columns that can be followed through the steps."""
        if not self._members:
            return _traced((pipeline.predicting_steps(self._model) or [])[:-1], None, names)
        return [use for parts in self._members for use in _traced(parts.steps, parts, names)]

    def hidden_uses(self, width: int) -> list[Use]:
        """Return the categories of every encoder and booster, if some step cannot be followed.

        Each names its inputs in its own way, which need not be the table's.
        """
        opaque = [parts for parts in self._members if not _is_traceable(parts.steps, width)]
        if self._members and not opaque:
            return []
        uses: list[Use] = []
        for step in estimators_in(self._model, set()):
            if hasattr(step, "transform") and hasattr(step, "n_features_in_"):
                names = getattr(step, "feature_names_in_", [""] * step.n_features_in_)
                with suppress(UnsupportedModelError):
                    categories = pipeline.trace([step], len(names)).categories
                    uses += [Use(str(names[i]), tuple(x)) for i, x in categories.items()]
        for parts in (*opaque, *self._held):
            alone = take_apart(parts.library_object)
            uses += _traced((), alone, list(alone.names or [""] * (alone.width or 0)))
        return [use for use in dict.fromkeys(uses) if use.levels]


def predictable(model: Any, frame: pd.DataFrame) -> np.ndarray:
    """Flag the rows that a model's own `predict` takes. Flag all, if it takes no such frame."""

    def predict(rows: slice) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                model.predict(frame.iloc[rows])
        except Exception as error:  # libraries refuse with errors of their own classes
            raise InputError(error) from error

    if not any(accepted(predict, min(len(frame), _TRIAL_ROWS))):
        return np.ones(len(frame), bool)
    taken = np.zeros(len(frame), bool)
    for rows, _ in accepted(predict, len(frame)):
        taken[rows] = True
    return taken


def _traced(steps: Sequence[Any], parts: Parts | None, names: list[str]) -> list[Use]:
    """Return each use of a column that can be followed through the steps."""
    try:
        found = pipeline.trace(steps, len(names))
        features = () if parts is None else parts.read().features
    except UnsupportedModelError:  # the earlier steps, or the other branches, may still tell
        if len(steps) == 1:
            return _traced_inside(steps[0], names)
        return _traced(steps[:-1], None, names) if steps else []
    uses = [Use(names[i], tuple(levels)) for i, levels in found.categories.items()]
    uses += [Use(names[i]) for i in found.numeric]
    for source, feature in zip(found.sources, features, strict=False):
        if source.shape != "stepwise":
            # A model that takes the codes themselves would renumber a category column.
            takes_codes = feature.closed and not isinstance(feature.see, Codes)
            native = feature.levels is not None and not takes_codes
            uses.append(Use(names[source.position], feature.levels, native))
    return uses


def _traced_inside(step: Any, names: list[str]) -> list[Use]:
    if type(step) is Pipeline:
        return _traced([inner for _, inner in step.steps], None, names)
    uses: list[Use] = []
    for label, branch, _ in step.transformers_ if type(step) is ColumnTransformer else ():
        own = [names[i] for i in step._transformer_to_input_indices[label]]
        if own and branch != "drop":
            uses += _traced([branch], None, own)
    return uses


def _is_traceable(steps: Sequence[Any], width: int) -> bool:
    try:
        pipeline.trace(steps, width)
    except UnsupportedModelError:
        return False
    return True
