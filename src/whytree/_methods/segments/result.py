"""A few overlapping rules that together describe the rows with some label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, NoReturn, overload

import numpy as np
import pandas as pd
from scipy.special import stdtr

from whytree import _words as words
from whytree._columns.meanings import in_use
from whytree._columns.observed import ColumnView
from whytree._columns.tables import as_frame
from whytree._errors import InputError
from whytree._proofs.rule import entries
from whytree._render.panel import Listing, Note, Panel
from whytree._results.base import Result
from whytree._statements import sql
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition, Deriver, covered
from whytree._statements.sql import DialectName
from whytree._stored.codec import NOT_STORED, Stored
from whytree._stored.values import Category, Via
from whytree._types import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEVEL = 0.05  # of the test for a gap between predictions and true values

# For classes, the true or old one and then the model's or the new one. For numbers, a word.
Direction = tuple[Category, Category] | Literal["higher", "lower"]

_FIGURES = ("rows", "matching", "precision", "base_rate", "added_recall")

_NOUNS = {"answer": "such rows", "mistake": "mistakes", "change": "changes"}
_VERBS = {"answer": "get this answer", "mistake": "are mistakes", "change": "change"}
_COUNTED = "The figures are of rows that the search did not see. Nothing here is proved."


class Balance(NamedTuple):
    """The means of the predictions and of the true values, and any gap beyond chance.

    Counting the rows on each side would mislead: a right model of rare claims is above most rows.
    """

    predicted: float
    actual: float
    direction: Literal["higher", "lower"] | None

    @classmethod
    def of(cls, predicted: np.ndarray, actual: np.ndarray) -> "Balance":
        """Compare the means by a paired t-test."""
        expected = float(predicted.mean())
        observed = float(actual.mean())
        rows = len(actual)
        if rows < 2 or expected == observed:
            return cls(expected, observed, None)
        variance = float(np.var(predicted - actual, ddof=1))
        if actual.min() == 0 and (actual % 1 == 0).all():
            # A few rows of a rare count may all be 0, and then show less chance than there is.
            variance = max(variance, expected * (1 - expected))
        error = math.sqrt(variance / rows)
        if error > 0 and 2 * stdtr(rows - 1, -abs(expected - observed) / error) > _LEVEL:
            return cls(expected, observed, None)
        return cls(expected, observed, "higher" if expected > observed else "lower")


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


@dataclass(frozen=True, kw_only=True, repr=False)
class Segments(Result, Sequence[Segment], format="segments"):
    """A few overlapping rules that together describe the rows with some label.

    The label is an answer of the model, a mistake, or a change between two models. This is a
    sequence of `Segment`, in the order of what each adds, and is empty if nothing was found.
    All figures are of the held-out rows, which the search did not see.

    Attributes
    ----------
    held_out : int
        How many rows were held out.
    labelled : int
        How many of them have the label.
    rows, matching : int
        How many of them lie in some segment, and how many of those have the label.
    actual_rate, actual_base_rate : float or None
        With `y`, the share of the segments' rows, and of all, whose true answer is the one
        described.
    caveats : tuple of str
        Sentences that limit the figures.
    """

    held_out: int
    labelled: int
    rows: int
    matching: int
    actual_rate: float | None = None
    actual_base_rate: float | None = None
    caveats: tuple[str, ...] = ()
    _segments: tuple[Segment, ...]
    _subject: Annotated[Subject, Stored(after="")]

    def __len__(self) -> int:
        return len(self._segments)

    @overload
    def __getitem__(self, position: int) -> Segment: ...
    @overload
    def __getitem__(self, position: slice) -> tuple[Segment, ...]: ...
    def __getitem__(self, position: int | slice) -> Segment | tuple[Segment, ...]:
        return self._segments[position]

    @property
    def base_rate(self) -> float:
        """The share of all rows that have the label."""
        return self.labelled / self.held_out

    @property
    def precision(self) -> float | None:
        """The share of the segments' rows that have the label, or None without segments."""
        return self.matching / self.rows if self.rows else None

    @property
    def recall(self) -> float:
        """The share of the labelled rows that lie in some segment."""
        return self.matching / self.labelled if self.labelled else 0.0

    def covers(self, X: Table) -> np.ndarray:
        """Say which rows lie in at least one segment.

        Parameters
        ----------
        X : DataFrame or 2-D array
            A frame needs only the segments' columns. An array needs all, in the model's order.

        Returns
        -------
        ndarray of bool, one per row
        """
        if not self:
            return np.zeros(len(as_frame(X)), bool)
        return np.logical_or.reduce([segment.covers(X) for segment in self])

    def to_sql(self, *, dialect: DialectName | None = None) -> str:
        """Return an SQL expression for the rows in at least one segment, to put after WHERE.

        Parameters
        ----------
        dialect : str, optional
            The database that will run it, as for `Rule.to_sql`.

        Returns
        -------
        str
            True only for rows that `covers` selects, and never NULL.
        """
        either = " OR ".join(f"({segment.to_sql(dialect=dialect)})" for segment in self)
        return f"({either})" if self else "1 = 0"

    def to_frame(self) -> pd.DataFrame:
        """Return a table with one row per segment, numbered from 1 as in the text.

        Returns
        -------
        pandas.DataFrame
        """
        answers = self._subject.kind == "answer"
        figures = [*_FIGURES, *(["actual_rate"] if answers else ["direction", "direction_share"])]
        if self._subject.kind == "mistake" and self._subject.tolerance is not None:
            figures += ["predicted_mean", "actual_mean"]
        records = [
            ["; ".join(map(str, segment.conditions)), *(getattr(segment, x) for x in figures)]
            for segment in self
        ]
        index = pd.RangeIndex(1, len(self) + 1, name="segment")
        return pd.DataFrame(records, index=index, columns=["rule", *figures])

    def _fault(self) -> str | None:
        fewer, more = sorted([self.rows, self.labelled])
        possible = 0 <= self.matching <= fewer and self.held_out >= max(more, 1)
        return None if possible else "its counts of rows are impossible"

    def _wording(self) -> Panel:
        return wording(self)

    def _to_verify(self) -> NoReturn:
        raise InputError("verify takes one segment at a time, such as segments[0].")

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.segments.plot import SegmentLine, draw_segments

        if not self:
            return super()._draw(ax)
        kind = self._subject.kind
        headings = (
            f"Rows that {_VERBS[kind]}\n(the line: {words.percent(self.base_rate)} of all rows)",
            f"What it adds, as a share\nof all {_NOUNS[kind]}",
        )
        lines = [
            SegmentLine([*map(str, one.conditions)], one.precision, _share(one), one.added_recall)
            for one in self
        ]
        return draw_segments(wording(self), lines, headings, self.base_rate, ax)


def wording(found: Segments) -> Panel:
    """Word all the segments, or say that there are none."""
    caveats = [*map(words.name, found.caveats)]
    subject = found._subject
    if subject.kind != "change":  # a comparison names the offsets of both its models
        caveats += found._dictionary.offset_notes
    base = words.percent(found.base_rate)
    if found.precision is None:
        title = f"Found no short rule that picks out the rows where {_clause(subject)}."
        return Panel(title=title, notes=[_why_none(found), *caveats])
    they_hold, their = ("Together they hold", "their") if len(found) > 1 else ("It holds", "its")
    notes = [
        f"{they_hold} {words.percent(found.recall)} of all {_NOUNS[subject.kind]} in that half "
        f"({found.matching:,} of {found.labelled:,}). {_overlap(found)}"
        f"Of {their} {words.count(found.rows, 'row')}, {words.percent(found.precision)} "
        f"{_VERBS[subject.kind]}, against {base} of all."
    ]
    if found.actual_rate is not None and found.actual_base_rate is not None:
        notes.append(
            f"It is the true answer for {words.percent(found.actual_rate)} of them, against "
            f"{words.percent(found.actual_base_rate)} of all."
        )
    notes.append(_COUNTED)
    return Panel(
        status="estimated",
        title=f"{words.count(len(found), 'segment')} where {_clause(subject)}",
        lead=f"(on {words.count(found.held_out, 'held-out row')}, half of all; base rate {base}):",
        parts=[_part(segment, number, found) for number, segment in enumerate(found, start=1)],
        notes=[*notes, *caveats],
    )


def _segment_wording(segment: Segment) -> Panel:
    """Word one segment on its own."""
    base = words.percent(segment.base_rate)
    return Panel(
        status="estimated",
        title=f"A segment where {_clause(segment._subject)}",
        lead=f"in {_share(segment)}, against {base} of all:",
        entries=entries(segment.conditions, segment._views, marked=False),
        notes=[*_remarks(segment), _COUNTED],
    )


def where(found: Segments) -> Note:
    """Word the segments briefly, as a part of another result."""
    kind = found._subject.kind
    if not found:
        return f"No short rule was found that picks out the {_NOUNS[kind]} better than chance."
    lines = []
    for segment in found:
        conditions = "; ".join(map(str, segment.conditions))
        finding = f"{conditions}: {_share(segment)} {_VERBS[kind]}."
        lines.append(" ".join([finding, *_remarks(segment)]))
    recall = words.percent(found.recall)
    half = f"In the held-out half, {recall} of the {_NOUNS[kind]}"
    counts = f"{found.matching:,} of {found.labelled:,}"
    places = "in these segments, which overlap" if _overlap(found) else "where"
    return Listing(f"{half} ({counts}) lie {places}:", lines)


def _overlap(found: Segments) -> str:
    listed = sum(segment.rows for segment in found)
    if listed == found.rows:
        return ""
    return f"They overlap, so their {listed:,} rows are only {found.rows:,} different ones. "


def _part(segment: Segment, number: int, found: Segments) -> Panel:
    subject = segment._subject
    counts = f"{round(segment.added_recall * found.labelled):,} of {found.labelled:,}"
    added = f"{words.percent(segment.added_recall)} of all {_NOUNS[subject.kind]} ({counts})"
    holds = f"It holds {added}." if number == 1 else f"It adds {added}."
    notes = [holds, *_remarks(segment)] if len(found) > 1 else _directions(segment)
    return Panel(
        title=f"{number}. {_share(segment)} {_VERBS[subject.kind]} where:",
        entries=entries(segment.conditions, segment._views, marked=False),
        notes=[" ".join(notes)] if notes else [],
    )


def _share(segment: Segment) -> str:
    return f"{words.percent(segment.precision)} of {words.count(segment.rows, 'row')}"


def _clause(subject: Subject) -> str:
    if subject.kind == "answer":
        return str(subject.claim)
    own = in_use().output(subject.output_name)
    about = f" about {own.title}" if own.title else ""
    by = f" by more than {own.quantity(subject.tolerance)}" if subject.tolerance else ""
    if subject.kind == "change":
        return f"the two models differ{about}{by}"
    wrong = f"the model is wrong{about}{by}"
    return wrong if subject.claim is None else f"{subject.claim} and {wrong}"


def _remarks(segment: Segment) -> list[str]:
    if segment.actual_rate is not None:
        return [f"It is the true answer for {words.percent(segment.actual_rate)} of its rows."]
    return _directions(segment)


def averages(predicted: float, actual: float, direction: Direction | None) -> str:
    """Set the mean prediction beside the true mean, and judge the gap."""
    apart = (n for n in range(3, 18) if words.rounded(predicted, n) != words.rounded(actual, n))
    digits = 3 if direction is None else next(apart)
    verdict = "Chance can explain a gap of that size."
    if direction is not None:
        verdict = f"It is too {'high' if direction == 'higher' else 'low'}, beyond chance."
    return (
        f"On average the model predicts {words.rounded(predicted, digits)} for these rows, and "
        f"the truth is {words.rounded(actual, digits)}. {verdict}"
    )


def _directions(segment: Segment) -> list[str]:
    if segment.predicted_mean is not None and segment.actual_mean is not None:
        return [averages(segment.predicted_mean, segment.actual_mean, segment.direction)]
    if segment.direction is None or segment.direction_share is None:
        return []
    subject = segment._subject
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
    return [f"In {share} of its {_NOUNS[subject.kind]}, {how}."]


def _why_none(found: Segments) -> str:
    kind = found._subject.kind
    half = f"Half of the rows were held out of the search. Of those {found.held_out:,}"
    if found.labelled == 0:
        trained = " Use rows that the model was not trained on." if kind == "mistake" else ""
        return f"There are no {_NOUNS[kind]} in this table.{trained}"
    if found.labelled == found.held_out:
        return f"{half}, all {_VERBS[kind]}, so there is nothing to tell apart."
    return (
        f"{half}, {found.labelled:,} {_VERBS[kind]} ({words.percent(found.base_rate)}), and no "
        "rule that was tried does better than chance. More rows may show one."
    )
