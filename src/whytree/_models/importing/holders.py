"""Models that only hold others: a list of folds, and a wrapper whose code whytree cannot read.

The trees are read from the model without its wrappers. Trials cannot show that a wrapper adds
nothing, so every proof prints that assumption, and both models are asked about every row.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.preprocessing import LabelEncoder

from whytree._columns.tables import has_names, library_of, select
from whytree._errors import (
    InputError,
    UnsupportedModelError,
    WhytreeError,
    class_name,
    first_line,
    listing,
)
from whytree._models.confirm import take_rows
from whytree._models.ensemble import Ensemble
from whytree._models.importing.check import trials
from whytree._models.importing.members import Part
from whytree._models.live import DisagreementError, on_one_thread
from whytree._models.readers.registry import Parts, UnknownModelError, has_reader, take_apart
from whytree._models.steps.front import Whole, accepted
from whytree._models.steps.opaque import cast, swapped
from whytree._types import Table

_DEPTH = 4  # attributes between a wrapper and its model
_ITEMS = 100  # a longer list or dict holds data
_PARTS = 32  # into which a trial is cut if the wrapper rejects it


class Held(NamedTuple):
    """A model inside a wrapper."""

    wrapper: Any
    path: str  # from the wrapper to the model, as Python writes it
    model: Any


def folds_of(model: Any) -> list[Any] | tuple[Any, ...] | None:
    """Return the models of a list, or of LightGBM's `CVBooster`."""
    if class_name(model) == "lightgbm.CVBooster":
        return model.boosters
    return model if type(model) in (list, tuple) else None


def averaged(model: Any) -> Any:
    """Return fold models as one that takes the mean of their numbers or their probabilities."""
    folds = folds_of(model)
    if folds is None:
        return model
    members = [_live(fold) for fold in folds]
    deciding = [Part.of(unwrapped(member)[0]).estimator for member in members]
    classes = [getattr(estimator, "classes_", ()) for estimator in deciding]
    if not members or not all(np.array_equal(own, classes[0]) for own in classes):
        raise InputError(
            "A list of models stands for their average, so it needs regressors, or classifiers "
            "that all have the same classes."
        )
    named = [(str(i), member) for i, member in enumerate(members)]
    mean = VotingRegressor(named)
    if len(classes[0]):
        mean = VotingClassifier(named, voting="soft")
        mean.le_ = LabelEncoder()
        mean.classes_ = mean.le_.classes_ = np.asarray(classes[0])
    mean.estimators_ = members
    return mean


def members_in(model: Any) -> list[Parts]:
    """Take each of a model's single ensembles apart."""
    return [take_apart(part.model) for part in Part.of(model).single_members]


def _live(model: Any) -> Any:
    """Return a model with scikit-learn's methods, which a native booster lacks."""
    try:
        return model if Part.of(model).combined else take_apart(model).live
    except UnknownModelError:  # it may be a wrapper
        return model


def unwrapped(model: Any, around: tuple[Any, ...] = ()) -> tuple[Any, list[Held]]:
    """Return a model in which each wrapper is replaced by what it holds, and those wrappers."""
    found: list[Held] = []
    bare = averaged(model)
    while True:
        try:
            members_in(bare)
        except UnknownModelError as error:
            wrapper = error.estimator
            met = (*around, *(held.wrapper for held in found))
            inside = [] if any(wrapper is one for one in met) else _held_by(wrapper, met)
            if not inside:
                raise
            if len(inside) > 1:
                paths = listing(one.path for one in inside)
                raise refusal(wrapper, f"It holds several models, {paths}") from None
            if not hasattr(wrapper, "predict"):
                raise refusal(wrapper, "It has no predict") from None
            found += inside
            bare = swapped(bare, wrapper, averaged(inside[0].model))
        else:
            return bare, found


def _held_by(wrapper: Any, around: tuple[Any, ...]) -> list[Held]:
    """List the fitted tree models that lie nearest the top of a wrapper."""
    for level in levels_in(wrapper):
        if found := [one for one in level if is_model(one.model, (*around, wrapper))]:
            return found
    return []


def levels_in(wrapper: Any) -> Iterator[list[Held]]:
    """Yield an object's attributes and items, then theirs and so on, but no ensemble's parts."""
    seen = {id(wrapper)}
    level = [Held(wrapper, "", wrapper)]
    for _ in range(_DEPTH):
        outer = [held for held in level if not has_reader(held.model)]
        level = []
        for one in chain.from_iterable(map(_attributes, outer)):
            if id(one.model) not in seen:
                seen.add(id(one.model))
                level.append(one)
        yield level


def _attributes(held: Held) -> Iterator[Held]:
    thing = held.model
    if isinstance(thing, dict | list | tuple):
        items = thing.items() if isinstance(thing, dict) else enumerate(thing)
        for key, value in items if len(thing) <= _ITEMS else ():
            yield Held(held.wrapper, f"{held.path}[{key!r}]", value)
    elif not isinstance(thing, type | ModuleType):
        for name, value in getattr(thing, "__dict__", {}).items():
            yield Held(held.wrapper, f"{held.path}.{name}", value)


def is_model(thing: Any, around: tuple[Any, ...] = ()) -> bool:
    """Say whether something is a fitted tree model, and no mere wrapper of one."""
    parts = folds_of(thing) or [thing]
    if not all(hasattr(one, "predict") and id(one) not in map(id, around) for one in parts):
        return False
    try:
        _, held = unwrapped(thing, around)
    except WhytreeError:
        return False
    return not held or held[0].wrapper is not thing


def refusal(wrapper: Any, cause: object) -> UnsupportedModelError:
    """Return the error for a wrapper that cannot be tied to one model inside it."""
    return UnsupportedModelError(
        f"whytree cannot prove rules for a {class_name(wrapper)}. {str(cause).rstrip('.')}."
    )


@dataclass(frozen=True, eq=False)
class _Tied:
    """The model inside, which answers only where the user's whole model gives the same."""

    whole: Any
    inner: Any
    held: Held
    dtypes: dict[str, Any]  # of the background, if it is a frame. A wrapper may insist on them
    gives_shares: bool = False  # the whole's `predict` returns probabilities, as a booster's does

    def __getattr__(self, method: str) -> Any:
        """Offer each kind of prediction that the model inside has."""
        if not method.startswith("predict"):
            raise AttributeError(method)
        own = getattr(self.inner, method)

        def ask(X: Table) -> Any:
            self.check(self._as_given(X), X)
            return own(X)

        return ask

    def check(self, given: Table, X: Table) -> None:
        """Compare the two on the same rows, each in the form that it takes."""
        pairs = [("predict", "predict_proba" if self.gives_shares else "predict")]
        if hasattr(self.whole, "predict_proba") and hasattr(self.inner, "predict_proba"):
            pairs.append(("predict_proba", "predict_proba"))
        for outer, inner in pairs:
            ours = np.asarray(getattr(self.inner, inner)(X))
            try:
                theirs = np.asarray(getattr(self.whole, outer)(deepcopy(given)))  # it may write
            except Exception as error:  # the user's own code may raise anything
                raise InputError(f"The wrapper's {outer} fails: {first_line(error)}") from error
            if inner == "predict_proba" and 2 * theirs.size == ours.size:
                ours = ours[..., 1]
            if not np.array_equal(theirs.ravel(), ours.ravel()):
                raise DisagreementError(
                    f"The {type(self.held.wrapper).__name__}'s {outer} does not answer as the "
                    f"model in its {self.held.path} does. It may have a rule, a step or a cut-off "
                    "of its own."
                )

    def _as_given(self, X: Table) -> Table:
        if not self.dtypes or library_of(X) is not None:
            return X
        frame = select(X, [*self.dtypes])
        return pd.DataFrame({name: cast(frame[name], own) for name, own in self.dtypes.items()})


def tied(ensemble: Ensemble, model: Any, held: list[Held], background: Table) -> Ensemble:
    """Put the wrappers back around a model that was read without them, if no trial shows them."""
    named = has_names(background)
    dtypes = dict(select(background, ensemble.given_names).dtypes) if named else {}
    front = ensemble._front
    inner = (ensemble._whole_model or ensemble.live).model
    both = _Tied(averaged(model), inner, held[0], dtypes)
    frame = ensemble.frame(ensemble.values)
    X = ensemble.schema.model_input(frame) if front is None else front.form.write(frame)
    with on_one_thread():
        try:
            both.check(background, X)
        except DisagreementError as error:
            both = replace(both, gives_shares=hasattr(inner, "predict_proba"))
            try:
                both.check(background, X)
            except DisagreementError:
                raise error from None
        both.predict(X)  # rows will come without the background's other columns
        for data, points in trials(ensemble):
            _try(both if front is None else Whole(both, front), data, len(points))
    wrapped = tuple((type(one.wrapper).__name__, one.path) for one in held)
    if front is not None:
        return replace(ensemble, wrappers=wrapped, _whole_model=Whole(both, front))
    return replace(ensemble, wrappers=wrapped, live=replace(ensemble.live, model=both))


def _try(model: _Tied | Whole, data: Table, count: int) -> None:
    """Raise where the wrapper answers otherwise. A row that it rejects spoils only a small part."""

    def disagreement(rows: slice) -> DisagreementError | None:
        try:
            model.predict(take_rows(data, np.arange(count)[rows]))
        except DisagreementError as error:
            return error
        except Exception as error:  # where a model raises an error, there is no answer to prove
            raise InputError(first_line(error)) from error
        return None

    for _, error in accepted(disagreement, count, least=count // _PARTS + 1):
        if error:
            raise error
