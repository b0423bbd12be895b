"""What a rule asks of one column, and what an example changes in one."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.columns import SPELLINGS, Dummy, spelling_of
from whytree._columns.floats import after, before
from whytree._columns.meanings import Meaning, meaning
from whytree._columns.tables import (
    as_frame,
    as_numbers,
    column_names,
    has_names,
    is_missing,
    select,
)
from whytree._errors import InputError, listing
from whytree._stored.codec import PERSONAL, Stored, compact_json, written
from whytree._stored.values import Category, Cell, Rows
from whytree._types import Table

LEFT_OUT = "(not stored)"  # a loaded edit's old value, if it was stored without the row


class Span(NamedTuple):
    """The least and the greatest float in a range."""

    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Condition:
    """The values that a rule admits in one raw column.

    A value that is not missing is admitted if it is one of `categories` or, where that is None,
    if it lies within the bounds and is not `excluded`.

    Attributes
    ----------
    feature : str
        The column, or the name of a declared one-hot group.
    lower, upper : float or None
        The bounds of a numeric column. None leaves that side open.
    lower_inclusive, upper_inclusive : bool
        Whether a value equal to the bound is admitted.
    excluded : tuple
        Numbers that are cut out of the range, or the categories of a "not in" condition.
    categories : tuple or None
        The only values admitted. It is empty if the column must be missing.
    missing : bool
        Whether a missing value is admitted.
    missing_as : tuple of str
        Empty, unless only some of "NaN", "None" and "NA" are admitted because the model tells
        them apart.
    position : int or None
        The column's place in an array.
    dummies : tuple
        For a one-hot group, each dummy's category, column name and place.
    concept : str or None
        The column's concept, if the explainer has concepts.
    derived_by : str or None
        The step that computes the column, if it is derived and not raw.
    """

    feature: str
    lower: float | None = None
    upper: float | None = None
    lower_inclusive: bool = True
    upper_inclusive: bool = True
    excluded: tuple[Category, ...] = ()
    categories: tuple[Category, ...] | None = None
    missing: bool = False
    missing_as: tuple[str, ...] = ()
    position: int | None = None
    dummies: tuple[Dummy, ...] = ()
    concept: str | None = None
    derived_by: Annotated[str | None, Stored(optional=True)] = None

    def __post_init__(self) -> None:
        if self.categories is not None and (self._bounded or self.excluded):
            raise InputError(f"The condition on {self.feature!r} has both categories and a range.")
        if self._bounded and not self._span.low <= self._span.high:
            raise InputError(
                f"The range for {self.feature!r} is empty: from {self.lower} to {self.upper}."
            )

    def _fault(self) -> str | None:
        if self._bounded and not all(type(x) in (int, float) for x in self.excluded):
            return f"the range for {self.feature!r:.60} can exclude only numbers"
        return fault_in_spellings(self.missing_as)

    def __repr__(self) -> str:
        return clause(self)

    # The rules of a table share their conditions, so each form is written once.
    @cached_property
    def _json(self) -> str:
        return json.dumps(written(self))

    @cached_property
    def _compact_json(self) -> str:
        return compact_json(written(self))

    @cached_property
    def _text(self) -> str:
        return clause(self)

    @property
    def unseen(self) -> bool:
        """Whether categories that the condition does not name are admitted."""
        return self.categories is None and not self._bounded

    @property
    def _bounded(self) -> bool:
        return self.lower is not None or self.upper is not None

    @property
    def _span(self) -> Span:
        low, high = -math.inf, math.inf
        if self.lower is not None:
            low = self.lower if self.lower_inclusive else after(self.lower)
        if self.upper is not None:
            high = self.upper if self.upper_inclusive else before(self.upper)
        return Span(low, high)

    def _admits(self, value: Any) -> bool:
        if is_missing(value):
            return self.missing and (not self.missing_as or spelling_of(value) in self.missing_as)
        if self.categories is not None:
            return value in self.categories
        if self._bounded:
            low, high = self._span
            if not isinstance(value, int | float) or not low <= value <= high:
                return False
        return value not in self.excluded

    def _covers(self, frame: pd.DataFrame) -> np.ndarray:
        if self.dummies:
            flags = np.column_stack([as_numbers(frame[dummy.name]) for dummy in self.dummies])
            allowed = [self._admits(dummy.category) for dummy in self.dummies]
            valid = np.isin(flags, (0, 1)).all(axis=1) & (flags.sum(axis=1) <= 1)
            return valid & np.where(flags.any(axis=1), flags[:, allowed].any(axis=1), self.unseen)
        if self._bounded:
            numbers = as_numbers(frame[self.feature])
            low, high = self._span
            inside = (low <= numbers) & (numbers <= high) & ~np.isin(numbers, self.excluded)
            return inside | (np.isnan(numbers) & self.missing)
        values = frame[self.feature].to_numpy(dtype=object)
        codes, distinct = pd.factorize(values)
        inside = np.array([*map(self._admits, distinct), False])[codes]
        inside[codes < 0] = [self._admits(value) for value in values[codes < 0]]
        return inside


def fault_in_spellings(missing_as: Sequence[str]) -> str | None:
    """Say what is wrong with the stored spellings of a missing value, if anything."""
    known = all(name in SPELLINGS for name in missing_as)
    return None if known else f"'missing_as' may hold only {tuple(SPELLINGS)}"


class Deriver(Protocol):
    """The steps of a live model, which compute its derived columns."""

    def covers(self, table: Table, test: Callable[[Any], np.ndarray]) -> np.ndarray:
        """Apply a test to raw rows with their derived columns."""


def covered(conditions: Sequence[Condition], table: Table, n_inputs: int) -> np.ndarray:
    """Say which rows of a frame, or of an array of `n_inputs` columns, meet all conditions."""
    frame = _own_columns(conditions, table, n_inputs)
    inside = np.ones(len(frame), bool)
    for condition in conditions:
        inside &= condition._covers(frame)
    return inside


def _own_columns(conditions: Sequence[Condition], table: Table, n_inputs: int) -> pd.DataFrame:
    places = {d.name: d.position for c in conditions for d in c.dummies}
    named = places | {c.feature: c.position for c in conditions if not c.dummies}
    if has_names(table):
        present = column_names(table)
        if absent := [c for c in conditions if c.derived_by and c.feature not in present]:
            raise InputError(
                f"The table lacks {listing(c.feature for c in absent)}, derived by "
                f"{absent[0].derived_by}. Pass explainer.with_derived(X)."
            )
        return select(table, list(named))
    frame = as_frame(table)
    if frame.shape[1] != n_inputs or not set(named.values()) <= set(range(n_inputs)):
        raise InputError(f"The array has {frame.shape[1]} columns, not {n_inputs}.")
    return frame.iloc[:, list(named.values())].set_axis(list(named), axis="columns")


def clause(condition: Condition) -> str:
    """Write a condition, such as "age is at least 30"."""
    return f"{meaning(condition.feature).title} {predicate(condition)}"


def predicate(condition: Condition) -> str:
    """Write what a condition says about its column, such as "is at least 30".

    A missing value or a code meets it only where the words say so. They say so first if a negation
    follows, so that "not" cannot be taken to cover them.
    """
    own = meaning(condition.feature)
    missing = "missing"
    if condition.missing_as:
        missing += f" (as {words.series(condition.missing_as, 'or')})"
    also = [missing] if condition.missing else []
    if condition.categories is not None:
        values = [*map(own.exact, condition.categories), *also]
        return f"is {words.series(values, 'or')}" if values else "is none of its values"
    if condition._bounded and own.codes:
        also = [*(own.exact(code) for code in own.codes if condition._admits(code)), *also]
        if condition.lower == condition.upper and condition.lower in own.codes and also:
            return f"is {words.series(also, 'or')}"
    others = words.series(also, "or")
    if condition.excluded:
        present = _excluding(condition, own)
        return f"is {others} or {present}" if others else present
    if condition.unseen:
        return f"is {missing} or has any value" if condition.missing else "is not missing"
    return f"is {_range(condition, own)}" + (f", or {others}" if others else "")


def _excluding(condition: Condition, own: Meaning) -> str:
    values = [*map(own.exact, condition.excluded)]
    if not condition.unseen:
        return f"is {_range(condition, own)} but {_none_of(values)}"
    if condition.dummies:  # a row with no dummy set has no value, and meets the condition
        return f"is {_none_of(values)}"
    return f"has a value other than {words.series(values)}"


def _none_of(values: list[str]) -> str:
    if len(values) == 2:
        return f"neither {values[0]} nor {values[1]}"
    return f"not {values[0]}" if len(values) == 1 else f"none of {words.series(values)}"


def _range(condition: Condition, own: Meaning) -> str:
    lower, upper = condition.lower, condition.upper
    if lower is not None and upper is not None:
        if lower == upper:
            return own.quantity(lower)
        if condition.lower_inclusive and condition.upper_inclusive:
            return f"from {own.span(lower, upper)}"
    sides = []
    if lower is not None:
        sides.append(f"{'at least' if condition.lower_inclusive else 'over'} {own.quantity(lower)}")
    if upper is not None:
        sides.append(f"{'at most' if condition.upper_inclusive else 'under'} {own.quantity(upper)}")
    return " and ".join(sides)


@dataclass(frozen=True)
class Edit:
    """Two values of one column.

    Attributes
    ----------
    feature : str
    old, new : object
        None stands for a missing value. In a result that was stored without `include_row`, a
        background row's `old` is "(not stored)".
    old_as, new_as : {"NaN", "None", "NA"} or None
        How a missing value is spelled, in a column where that can matter to the model.
    """

    feature: str
    old: Annotated[Cell, Stored(personal=True, absent=LEFT_OUT)]
    new: Cell
    old_as: Annotated[str | None, Stored(personal=True, optional=True, after="old")] = None
    new_as: Annotated[str | None, Stored(optional=True)] = None


def old_and_new(edit: Edit) -> tuple[str, str]:
    """Write a real row's value with its column's digits, and in full the value that replaces it."""
    own = meaning(edit.feature)
    new = edit.new if isinstance(edit.new, int | float) else math.nan
    old = own.beside(edit.old, lambda x: (x < new, x > new), edit.old_as)
    return old, own.exact(edit.new, edit.new_as)


@dataclass(frozen=True, kw_only=True)
class Pair:
    """Two rows that differ in a few columns alone, and what the live model gives for them.

    Attributes
    ----------
    source_row : int
        The position of the background row that both were made from.
    source_label : object
        That row's label in the background's index. It is stored only with `include_row`.
    changes : tuple of Edit
        How both differ from that row in other columns.
    moves : tuple of Edit
        How the second differs from the first.
    predictions : tuple
        The model's answer, or its probability, for each.
    """

    source_row: int
    source_label: Annotated[Cell, Stored(since=3, personal=True)] = field(
        default=None, compare=False
    )
    changes: tuple[Edit, ...]
    moves: Annotated[tuple[Edit, ...], Stored(include_row=True)]
    predictions: tuple[Any, Any]
    _rows: Annotated[Rows | None, PERSONAL] = field(compare=False, repr=False)

    def _frame(self) -> pd.DataFrame | None:
        """Return both rows, unless the pair was stored without them."""
        return None if self._rows is None else self._rows.copy()
