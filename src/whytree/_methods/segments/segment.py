"""One segment: a rule, the label that its rows tend to have, and its figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import in_use
from whytree._columns.observed import ColumnView
from whytree._methods.segments.balance import Balance
from whytree._proofs.rule import entries
from whytree._render.panel import Panel
from whytree._results.base import Result
from whytree._statements import sql
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition, Deriver, covered
from whytree._statements.sql import DialectName
from whytree._stored.codec import NOT_STORED, Stored
from whytree._stored.values import Category, Via
from whytree._types import Table

# For classes, the true or old one and then the model's or the new one. For numbers, a word.
Direction = tuple[Category, Category] | Literal["higher", "lower"]

NOUNS = {"answer": "such rows", "mistake": "mistakes", "change": "changes"}
VERBS = {"answer": "get this answer", "mistake": "are mistakes", "change": "change"}
COUNTED = "The figures are of rows that the search did not see. Nothing here is proved."


class _ClassName(NamedTuple):
    label: Category
    name: str


def _write_name(pair: tuple[Any, str]) -> _ClassName:
    return _ClassName(*pair)


@dataclass(frozen=True)
class Subject:
    """Which rows have the label: those with an answer, a mistake, or an answer that changed."""

    kind: Literal["answer", "mistake", "change"]
    claim: Claim | None = None  # the answer; for mistakes, the one to which they are limited
    tolerance: float | None = None  # by more than which a number is wrong, or has changed
    output_name: str | None = None
    class_names: tuple[Annotated[tuple[Any, str], Via(_write_name, tuple)], ...] = ()

    def _fault(self) -> str | None:
        return "its answer has no claim" if self.kind == "answer" and self.claim is None else None


@dataclass(frozen=True, kw_only=True, repr=False)
class Segment(Result, format="segment", version=2):
    """One rule of `Segments`. It is not proved: `Explainer.verify` looks for its exceptions.

    All figures are of the held-out rows, which the search did not see.

    Attributes
    ----------
    conditions : tuple of Condition
        One per raw column, most important first.
    rows : int
        How many rows meet the conditions.
    matching : int
        How many of those have the label.
    base_rate : float
        The share of all rows that have it.
    added_recall : float
        The share of the labelled rows that this segment holds and no earlier one does.
    actual_rate : float or None
        With `y`, the share of its rows whose true answer is the one described.
    direction : tuple, {"higher", "lower"} or None
        Its commonest mistake, as (true class, predicted class), or its commonest change, as
        (old class, new class). For changes of a number, whether most go higher or lower. For its
        mistakes, how `predicted_mean` compares with `actual_mean`, or None if chance can explain
        the gap. None for segments of an answer.
    direction_share : float or None
        The share of its matching rows that go in that direction.
    predicted_mean, actual_mean : float or None
        For mistakes in a number, the mean prediction and the mean true value of all its rows.
    """

    conditions: tuple[Condition, ...]
    rows: int
    matching: int
    base_rate: float
    added_recall: float
    actual_rate: float | None = None
    direction: Direction | None = None
    direction_share: float | None = None
    predicted_mean: Annotated[float | None, Stored(since=2)] = None
    actual_mean: Annotated[float | None, Stored(since=2)] = None
    _subject: Annotated[Subject, Stored(after="")]
    _n_inputs: int
    # Derives columns for `covers`.
    _front: Annotated[Deriver | None, NOT_STORED] = field(default=None, compare=False)
    _views: Annotated[tuple[ColumnView, ...], NOT_STORED] = field(default=(), compare=False)

    @property
    def precision(self) -> float:
        """The share of its rows that have the label."""
        return self.matching / self.rows

    @property
    def claim(self) -> Claim | None:
        """The answer that its rows tend to get. None for a segment of mistakes or of changes."""
        return self._subject.claim if self._subject.kind == "answer" else None

    def covers(self, X: Table) -> np.ndarray:
        """Say which rows meet all conditions.

        Parameters
        ----------
        X : DataFrame or 2-D array
            A frame needs only the segment's columns. An array needs all, in the model's order.

        Returns
        -------
        ndarray of bool, one per row
        """
        test = partial(covered, self.conditions, n_inputs=self._n_inputs)
        return test(X) if self._front is None else self._front.covers(X, test)

    def to_sql(self, *, dialect: DialectName | None = None) -> str:
        """Return the conditions as an SQL expression, to put after WHERE.

        Parameters
        ----------
        dialect : str, optional
            The database that will run it, as for `Rule.to_sql`.

        Returns
        -------
        str
            True only for rows that `covers` selects, and never NULL.
        """
        return sql.where(self.conditions, dialect)

    def _oldest_version(self, include_row: bool) -> int:
        return 1 if self.actual_mean is None else 2

    def _fault(self) -> str | None:
        return None if 0 < self.matching <= self.rows else "its counts of rows are impossible"

    def _wording(self) -> Panel:
        return _segment_wording(self)

    def _to_verify(self) -> tuple[Sequence[Condition], Claim | None]:
        return self.conditions, self.claim


def _segment_wording(segment: Segment) -> Panel:
    """Word one segment on its own."""
    base = words.percent(segment.base_rate)
    return Panel(
        status="estimated",
        title=f"A segment where {label_text(segment._subject)}",
        lead=f"in {share_text(segment)}, against {base} of all:",
        entries=entries(segment.conditions, segment._views, marked=False),
        notes=[*remarks(segment), COUNTED],
    )


def share_text(segment: Segment) -> str:
    """Write the precision and the rows, as in "80% of 25 rows"."""
    return f"{words.percent(segment.precision)} of {words.count(segment.rows, 'row')}"


def label_text(subject: Subject) -> str:
    """Say which rows have the label, as in "the model is wrong"."""
    if subject.kind == "answer":
        return str(subject.claim)
    own = in_use().output(subject.output_name)
    about = f" about {own.title}" if own.title else ""
    by = f" by more than {own.quantity(subject.tolerance)}" if subject.tolerance else ""
    if subject.kind == "change":
        return f"the two models differ{about}{by}"
    wrong = f"the model is wrong{about}{by}"
    return wrong if subject.claim is None else f"{subject.claim} and {wrong}"


def remarks(segment: Segment) -> list[str]:
    """Say how often its answer is true, or which way its mistakes or changes go."""
    if segment.actual_rate is not None:
        return [f"It is the true answer for {words.percent(segment.actual_rate)} of its rows."]
    return direction_notes(segment)


def direction_notes(segment: Segment) -> list[str]:
    """Say which way its mistakes or changes go."""
    subject = segment._subject
    if segment.predicted_mean is not None and segment.actual_mean is not None:
        way = segment.direction if isinstance(segment.direction, str) else None
        balance = Balance(segment.predicted_mean, segment.actual_mean, way)
        return [balance.text(in_use().output(subject.output_name))]
    if segment.direction is None or segment.direction_share is None:
        return []
    share = words.percent(segment.direction_share)
    if isinstance(segment.direction, str):
        mistake = f"the prediction is {segment.direction} than the true value"
        change = f"the new model is {segment.direction}"
    else:
        names = dict(subject.class_names)
        old, new = (words.value(names.get(label, label)) for label in segment.direction)
        mistake = f"the model predicts {new} and the truth is {old}"
        change = f"{old} becomes {new}"
    how = mistake if subject.kind == "mistake" else change
    return [f"In {share} of its {NOUNS[subject.kind]}, {how}."]
