"""A few overlapping rules that together describe the rows with some label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, NoReturn, overload

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.tables import as_frame
from whytree._errors import InputError
from whytree._methods.segments.segment import (
    COUNTED,
    NOUNS,
    VERBS,
    Segment,
    Subject,
    direction_notes,
    label_text,
    remarks,
    share_text,
)
from whytree._proofs.rule import entries
from whytree._render.panel import Listing, Note, Panel
from whytree._results.base import Result
from whytree._statements.sql import DialectName
from whytree._stored.codec import Stored
from whytree._types import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FIGURES = ("rows", "matching", "precision", "base_rate", "added_recall")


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
            f"Rows that {VERBS[kind]}\n(the line: {words.percent(self.base_rate)} of all rows)",
            f"What it adds, as a share\nof all {NOUNS[kind]}",
        )
        lines = [
            SegmentLine(
                [*map(str, one.conditions)], one.precision, share_text(one), one.added_recall
            )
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
        title = f"Found no short rule that picks out the rows where {label_text(subject)}."
        return Panel(title=title, notes=[_why_none(found), *caveats])
    they_hold, their = ("Together they hold", "their") if len(found) > 1 else ("It holds", "its")
    notes = [
        f"{they_hold} {words.percent(found.recall)} of all {NOUNS[subject.kind]} in that half "
        f"({found.matching:,} of {found.labelled:,}). {_overlap(found)}"
        f"Of {their} {words.count(found.rows, 'row')}, {words.percent(found.precision)} "
        f"{VERBS[subject.kind]}, against {base} of all."
    ]
    if found.actual_rate is not None and found.actual_base_rate is not None:
        notes.append(
            f"It is the true answer for {words.percent(found.actual_rate)} of them, against "
            f"{words.percent(found.actual_base_rate)} of all."
        )
    notes.append(COUNTED)
    return Panel(
        status="estimated",
        title=f"{words.count(len(found), 'segment')} where {label_text(subject)}",
        lead=f"(on {words.count(found.held_out, 'held-out row')}, half of all; base rate {base}):",
        parts=[_part(segment, number, found) for number, segment in enumerate(found, start=1)],
        notes=[*notes, *caveats],
    )


def where(found: Segments) -> Note:
    """Word the segments briefly, as a part of another result."""
    kind = found._subject.kind
    if not found:
        return f"No short rule was found that picks out the {NOUNS[kind]} better than chance."
    lines = []
    for segment in found:
        conditions = "; ".join(map(str, segment.conditions))
        finding = f"{conditions}: {share_text(segment)} {VERBS[kind]}."
        lines.append(" ".join([finding, *remarks(segment)]))
    recall = words.percent(found.recall)
    half = f"In the held-out half, {recall} of the {NOUNS[kind]}"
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
    added = f"{words.percent(segment.added_recall)} of all {NOUNS[subject.kind]} ({counts})"
    holds = f"It holds {added}." if number == 1 else f"It adds {added}."
    notes = [holds, *remarks(segment)] if len(found) > 1 else direction_notes(segment)
    return Panel(
        title=f"{number}. {share_text(segment)} {VERBS[subject.kind]} where:",
        entries=entries(segment.conditions, segment._views, marked=False),
        notes=[" ".join(notes)] if notes else [],
    )


def _why_none(found: Segments) -> str:
    kind = found._subject.kind
    half = f"Half of the rows were held out of the search. Of those {found.held_out:,}"
    if found.labelled == 0:
        trained = " Use rows that the model was not trained on." if kind == "mistake" else ""
        return f"There are no {NOUNS[kind]} in this table.{trained}"
    if found.labelled == found.held_out:
        return f"{half}, all {VERBS[kind]}, so there is nothing to tell apart."
    return (
        f"{half}, {words.percent(found.base_rate)} {VERBS[kind]} ({found.labelled:,}), and no "
        "rule that was tried does better than chance. More rows may show one."
    )
