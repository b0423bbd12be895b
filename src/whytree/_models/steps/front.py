"""From raw rows to a wider table that also has the derived columns.

The trees are read from a copy of the model that takes the wider table. Its `Entrance` hands the
raw columns to the user's steps. Each opaque step is replaced by a `StandIn`, which looks that
step's outputs up in the table.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metaestimators import available_if

from whytree import _words as words
from whytree._columns.meanings import titles
from whytree._columns.tables import Form, as_frame, column_names, has_names, select
from whytree._errors import InputError, UnsupportedModelError, class_name, first_line
from whytree._models.live import on_one_thread
from whytree._models.steps.dependence import AssumedSources
from whytree._models.steps.opaque import cast, read, unchanged
from whytree._models.steps.pipeline import OwnStep
from whytree._models.steps.sources import Partly, Route, Source, Trace, follow
from whytree._types import Table

T = TypeVar("T")

# scikit-learn gives a branch only its own columns, so the wider table travels beside the call.
_TABLE: ContextVar[pd.DataFrame] = ContextVar("table")
_NAMED = 8  # columns in a caveat


class OtherInputsError(UnsupportedModelError):
    """A stand-in is given other columns than those that it was made for."""


class _Fitted(OwnStep, BaseEstimator):
    def fit(self, X: Table, y: Any = None) -> "_Fitted":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True


@dataclass(eq=False, repr=False)
class Entrance(_Fitted):
    """Takes the wider table, and returns its raw columns as the user's model takes them."""

    feature_names_in_: tuple[str, ...]
    width: int  # the raw columns come first
    form: Form

    def transform(self, table: pd.DataFrame) -> Any:
        """Return the raw columns."""
        table = table.reset_index(drop=True)
        _TABLE.set(table)
        return self.form.write(table.iloc[:, : self.width])

    def sources(self, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
        """See `OwnStep`."""
        return inputs[: self.width]


@dataclass(eq=False, repr=False)
class StandIn(_Fitted):
    """Takes an opaque step's place."""

    step: Any
    label: str  # what results call the step
    route: Route  # from the wider table to what the step takes
    inputs: tuple[int, ...]  # the wider table's column behind each of the step's inputs
    form: Form  # of what it returns
    handed_on: dict[int, int]  # for each output that is one of its inputs, that input
    derived: dict[int, int]  # for each other output, its column in the wider table
    partly: Partly | None  # the outputs that are neither, since they are followed
    dependence: AssumedSources | None = None  # known once the trees are read

    @property
    def followed(self) -> dict[int, int]:
        """For each output that is followed through the real step, its input."""
        return self.partly.inputs if self.partly else {}

    @property
    def sees_all(self) -> bool:
        """Whether it runs users' own code, with nothing but the entrance before it."""
        foreign = not class_name(self.step).startswith("sklearn.")
        return (foreign or isinstance(self.step, FunctionTransformer)) and len(self.route) == 1

    @property
    def drawn_on(self) -> list[int]:
        """The wider table's columns from which it derives those that matter."""
        spare = {*self.followed.values(), *(self.dependence.spare if self.dependence else ())}
        return [at for i, at in enumerate(self.inputs) if i not in spare]

    def transform(self, X: Table) -> Any:
        """Return what the step would, if it derived the wider table's values."""
        table = _TABLE.get()
        given = read(X) if self.handed_on else None
        parts = [table.iloc[:, [*self.derived.values()]].set_axis([*self.derived], axis="columns")]
        if given is not None:
            parts += [given[[*self.handed_on.values()]].set_axis([*self.handed_on], axis="columns")]
        if self.followed:
            parts.append(read(self.step.transform(X))[[*self.followed]])
        return self.form.write(pd.concat(parts, axis=1).sort_index(axis=1))

    @available_if(lambda self: hasattr(self.step, "get_feature_names_out"))
    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the step's own. Without this method, the steps around it choose other names."""
        return self.step.get_feature_names_out(input_features)

    def sources(self, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
        """See `OwnStep`."""
        if tuple(source.position for source in inputs) != self.inputs:
            raise OtherInputsError(
                f"The model uses {self.label} in two places. Give each place its own copy."
            )
        followed = set(self.followed.values())
        found.opaque.update(at for i, at in enumerate(self.inputs) if i not in followed)
        outputs = self.partly.sources(self.step, inputs, route, found) if self.partly else {}
        outputs |= {place: inputs[i] for place, i in self.handed_on.items()}
        outputs |= {place: Source(at, "raw", (), at) for place, at in self.derived.items()}
        return [outputs[place] for place in range(len(outputs))]

    def derive(self, table: pd.DataFrame) -> pd.DataFrame:
        """Run the real step for its derived columns. Refuse rows that break what is assumed."""
        assumes = self.handed_on or (self.dependence and self.dependence.spare)
        try:
            X = follow(self.route, table)
            given = read(X).copy() if assumes else None
            outputs = read(self.step.transform(X))
            width = len(self.handed_on) + len(self.derived) + len(self.followed)
            if outputs.shape != (len(table), width):
                raise InputError(f"{self.label} returns other rows or columns than usual")
        except Exception as error:  # steps refuse with errors of their own classes
            raise InputError(f"The model does not accept this row: {first_line(error)}") from error
        if given is None:
            return outputs[[*self.derived]]
        if not all(unchanged(outputs[j], given[i]).all() for j, i in self.handed_on.items()):
            raise InputError(
                f"In this row, {self.label} changes a column that it otherwise hands on as it "
                "is. Add the row to the background, so that the column counts as derived."
            )
        if self.dependence and self.dependence.broken(self.step, given, outputs).any():
            raise InputError(
                f"In this row, {self.label} draws on a column that it otherwise does not use. "
                "Add the row to the background, so that the column counts as a source."
            )
        return outputs[[*self.derived]]


@dataclass(frozen=True, eq=False)
class Front:
    """All that lies between the raw columns and the derived ones."""

    names: tuple[str, ...]  # the raw columns
    dtypes: tuple[Any, ...]  # as the background has them
    form: Form  # in which the model takes them
    derived: tuple[str, ...] = ()
    stand_ins: tuple[StandIn, ...] = ()

    @cached_property
    def steps(self) -> dict[str, str]:
        """The step behind each derived column."""
        names = (*self.names, *self.derived)
        return {names[at]: one.label for one in self.stand_ins for at in one.derived.values()}

    def doubted(self, narrowed: Collection[int]) -> dict[int, str]:
        """Return by position the handed-on columns that a check cannot rely on, with their step.

        A column that only trials speak for does no harm while the check covers all its values, so
        it counts only if it is among the `narrowed`.
        """
        found: dict[int, str] = {}
        for one in self.stand_ins:
            assert one.dependence is not None
            unseen = [i for i in one.dependence.unseen if one.inputs[i] in narrowed]
            found |= {one.inputs[i]: one.label for i in (*one.dependence.changeable, *unseen)}
        return found

    @property
    def derivations(self) -> tuple[str, ...]:
        """Sentences that name the derived columns."""
        names: dict[str, list[str]] = {}
        for name, step in self.steps.items():
            names.setdefault(step, []).append(name)
        return tuple(f"Derived by {step}: {_some(titles(own))}." for step, own in names.items())

    @property
    def caveats(self) -> tuple[str, ...]:
        """The derivations, and what is assumed of the columns that steps hand on or pass over."""
        names = titles((*self.names, *self.derived))
        caveats = [*self.derivations]
        for one in self.stand_ins:
            if one.handed_on:
                own = [*dict.fromkeys(names[one.inputs[i]] for i in one.handed_on.values())]
                listed = ", ".join(own) if len(own) <= _NAMED else f"{len(own):,} columns"
                caveats.append(
                    f"It holds where {one.label} leaves {listed} unchanged, as in every trial."
                )
            if one.dependence and one.dependence.spare and one.dependence.outputs:
                made = _some([names[one.derived[j]] for j in one.dependence.outputs])
                used = words.series(
                    [*dict.fromkeys(names[at] for at in one.drawn_on)] or ["constants"]
                )
                caveats.append(
                    f"It holds where {one.label} computes {made} from {used} alone, as in every "
                    "trial."
                )
        return tuple(dict.fromkeys(caveats))

    def behind(self, positions: Sequence[int]) -> set[int]:
        """Return the raw inputs from which these derived columns are computed."""
        found = set(positions)
        for one in reversed(self.stand_ins):
            if not found.isdisjoint(one.derived.values()):
                found.update(one.drawn_on)
        return {position for position in found if position < len(self.names)}

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the raw columns in the background's types, as far as those hold the values."""
        pairs = zip(self.names, self.dtypes, strict=True)
        frame = frame.reset_index(drop=True)
        return pd.DataFrame({name: cast(frame[name], dtype) for name, dtype in pairs})

    def widen(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return a frame's raw columns as they are, and the derived ones after them."""
        table = self.typed(frame)
        if not len(table):
            return frame[list(self.names)].assign(**dict.fromkeys(self.derived, np.nan))
        for one in self.stand_ins:
            with on_one_thread():
                derived = one.derive(table)
            first = table.shape[1] - len(self.names)
            named = derived.set_axis(list(self.derived[first:][: derived.shape[1]]), axis="columns")
            table = pd.concat([table, named], axis=1)
        raw = frame[list(self.names)].reset_index(drop=True)
        return pd.concat([raw, table.iloc[:, len(self.names) :]], axis=1).set_axis(frame.index)

    def covers(self, table: Table, test: Callable[[Any], np.ndarray]) -> np.ndarray:
        """Test the wider table, for raw rows. Any other table is tested as it is."""
        if has_names(table):
            is_raw = set(self.names) <= set(column_names(table))
        else:
            is_raw = as_frame(table).shape[1] == len(self.names)
        if not is_raw:
            return test(table)
        frame = select(table, self.names)
        self.typed(frame)  # text among numbers is the user's mistake, and no row to leave out
        inside = np.zeros(len(frame), bool)
        for rows, wider in accepted(lambda rows: self.widen(frame.iloc[rows]), len(frame)):
            inside[rows] = test(wider)
        return inside


@dataclass(frozen=True, eq=False)
class Whole:
    """The user's own model, asked about the raw columns of the wider table."""

    model: Any
    front: Front

    def predict(self, table: pd.DataFrame) -> Any:
        """See the model's."""
        return self._ask(self.model.predict, table)

    def predict_proba(self, table: pd.DataFrame) -> Any:
        """See the model's."""
        return self._ask(self.model.predict_proba, table)

    def predict_survival_function(self, table: pd.DataFrame) -> Any:
        """See the model's."""
        return self._ask(self.model.predict_survival_function, table)

    def _ask(self, method: Callable[[Any], Any], table: pd.DataFrame) -> Any:
        front = self.front
        try:
            return method(front.form.write(table[list(front.names)]))
        except Exception:  # it has no answer in these types, so cast them
            return method(front.form.write(front.typed(table)))


def accepted(call: Callable[[slice], T], count: int, least: int = 1) -> Iterator[tuple[slice, T]]:
    """Yield a call's results for the rows that it takes, halving down to `least` rows."""
    spans = [(0, count)] if count else []
    while spans:
        start, end = spans.pop()
        try:
            found = call(slice(start, end))
        except InputError:
            middle = (start + end) // 2
            spans += [(middle, end), (start, middle)] if end - start > least else []
        else:
            yield slice(start, end), found


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
