"""What a newer model does differently on the rows of a table."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._methods.comparisons import wording
from whytree._methods.comparisons.findings import ChangeFindings, Swap, ways
from whytree._methods.comparisons.wording import Bar, Section
from whytree._methods.segments.result import Segments, where
from whytree._render.changes import chance
from whytree._render.panel import Listing, Note, Panel
from whytree._results.base import Result
from whytree._statements.claims import Promise, answer, by_more_than, is_share, measure, subject
from whytree._stored.codec import Stored
from whytree._stored.values import Category, Flags, MalformedError, restore_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_ROWS_IN_TEXT = 3
_ROWS_ON_PAGE = 1000
_MOST_SECTIONS = 6
_MOST_SHIFTS = 12


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result, format="comparison", version=2):
    """Two models' answers for the same rows. It says nothing of other inputs.

    Attributes
    ----------
    changed : ndarray of bool
        For each row, whether its class differs, or its number by more than `tolerance`.
    segments : Segments
        A few rules that describe the changed rows, each with its commonest direction.
    before, after : ndarray
        The two live models' answers. Classes are spelled as the older model spells them.
        A result that was stored without `include_row` has None for the rows that did not change.
    index : pandas.Index
        The rows' labels. Such a result has their positions.
    subject : Promise
        The output that was compared. It has no limits.
    tolerance : float or None
        None for classes.
    unit : str
        Of the older model's score, or of the only one that is known.
    fingerprints : tuple of str
        The older model's and the newer's. It is empty for a model whose trees were not read.
    """

    changed: Flags
    segments: Segments
    before: Annotated[np.ndarray, Stored("all_before", since=2, personal=True)]
    after: Annotated[np.ndarray, Stored("all_after", since=2, personal=True)]
    index: Annotated[pd.Index, Stored(since=2, personal=True)]
    subject: Promise
    tolerance: float | None
    unit: str
    fingerprints: tuple[str, str]
    _shifts: dict[str, float]
    # How many rows the shifts are averaged over. None if it was stored in version 1.
    _shifted_rows: Annotated[int | None, Stored(since=2)]
    # Each explainer's `decision_threshold`.
    _cut_offs: Annotated[tuple[float | None, ...], Stored(since=2, absent=())]
    _class_names: Annotated[dict[Any, str], Stored(since=2)] = field(default_factory=dict)
    _offsets: Annotated[tuple[str | None, ...] | None, Stored(since=2, optional=True)] = None
    # What kind of model each is, in words.
    _models: Annotated[tuple[str, str] | None, Stored(since=2, optional=True)] = None
    # None if it was stored before these were found. Its shifts are then over all rows.
    _findings: Annotated[
        ChangeFindings | None, Stored("all_findings", since=2, personal=True, optional=True)
    ] = None
    # Each row's probabilities and true answer, as far as they are known.
    _details: Annotated[pd.DataFrame | None, Stored(since=2, personal=True, optional=True)] = None

    def __post_init__(self) -> None:
        for array in (self.changed, self.before, self.after):
            array.flags.writeable = False

    @property
    def shifts(self) -> pd.Series:
        """The mean absolute change in each column's contribution to the changed rows.

        The largest comes first. It is empty where the two models' scores cannot be subtracted.
        """
        shifts = pd.Series(self._shifts, name="shift", dtype=float)
        return shifts.sort_values(ascending=False, kind="stable")  # JSON's keys may be reordered

    @property
    def directions(self) -> np.ndarray:
        """For each row "up", "down" or a change of class such as "0 -> 1"; "" if unchanged."""
        directions = np.full(len(self.changed), "", object)
        directions[self.changed] = [self._way(*pair) for pair in self._pairs]
        return directions

    @property
    def changes(self) -> pd.DataFrame:
        """The changed rows of `to_frame`, under their own labels."""
        return self.to_frame()[self.changed].drop(columns="changed")

    @property
    def moves(self) -> pd.DataFrame:
        """For each direction and column, how many rows' contributions rise and fall, and the means.

        `of` is "change", or else the model whose own contributions they are. A rise is towards
        the new class, or up.
        """
        records = [
            (self._way(swap.before, swap.after), moves.of, moves.unit, *move)
            for swap in self._swaps
            for moves in swap.moves
            for move in moves.columns
        ]
        names = ["direction", "of", "unit", "column", "rises", "rise", "falls", "fall"]
        return pd.DataFrame(records, columns=names)

    def to_frame(self) -> pd.DataFrame:
        """Return each row's two answers, whether they differ, and in which direction.

        Where known, it adds `true`, and `probability_before` and `probability_after`: of the
        second class or, among more than two, of the newer model's answer.

        Returns
        -------
        pandas.DataFrame
        """
        columns = {"before": self.before, "after": self.after, "changed": self.changed}
        frame = pd.DataFrame(columns | {"direction": self.directions})
        return pd.concat([frame, self._details], axis=1).set_axis(self.index).infer_objects()

    def to_html(self, path: str | os.PathLike[str]) -> Path:
        """Write a page that works offline. It shows what `print` does, and up to 1,000 rows.

        Parameters
        ----------
        path : str or path
            A name that ends in ".html". An earlier file is replaced once the new one is whole.

        Returns
        -------
        pathlib.Path
        """
        from whytree._render.html import write_page

        facts = {}
        for i, which in enumerate(("Older", "Newer")):
            if self._models is not None:
                facts[f"{which} model"] = words.name(self._models[i])
            fingerprint = self.fingerprints[i] or "none: only its answers are known"
            facts[f"{which} fingerprint"] = fingerprint
        return write_page(path, "Two models compared", self._wording(_ROWS_ON_PAGE), facts)

    def _wording(self, most_rows: int = _ROWS_IN_TEXT) -> Panel:
        """Word how many rows change and whether that helped, then each direction, then for whom."""
        count = int(self.changed.sum())
        total = len(self.changed)
        by = by_more_than(self.subject, self.tolerance)
        lead = [*_cut_offs(self), *_offsets(self)]
        notes: list[Note] = []
        if others := self._swaps[_MOST_SECTIONS:]:
            rest = words.count(sum(swap.rows for swap in others), "more row")
            notes.append(f"{rest} changed in {words.count(len(others), 'other direction')}.")
        if count:
            notes.append(where(self.segments))
        if self._findings is not None:
            lead += wording.verdict(self._findings, self.subject, total)
            lead += wording.at_one_cut_off(self._findings)
            notes += wording.small_print(self._findings, self.subject)
        unlabelled = self._origin and (self._origin.version == 1 or self._origin.absent)
        if count and most_rows and not unlabelled:  # last, since a page lists so many
            notes.append(_rows(self, most_rows))
        return Panel(
            title=f"The newer model changes {subject(self.subject)}{by} for {count:,} of "
            f"{words.count(total, 'row')} ({words.percent(count / total)}).",
            lead=" ".join(lead),
            parts=[section.panel() for section in self._sections()],
            notes=notes,
        )

    def _sections(self) -> list[Section]:
        found = self._findings or ChangeFindings((), None, (), None, None, 0, ())
        swaps = self._swaps[:_MOST_SECTIONS]
        sections = [wording.section(one, found, self.subject, self._class_names) for one in swaps]
        return sections if self._findings else [*sections, _overall_shifts(self)]

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.comparisons.plot import draw_comparison

        return draw_comparison(self._wording(most_rows=0), self._sections(), ax)

    def _way(self, before: Any, after: Any) -> str:
        name = self._class_names.get
        return after if before is None else f"{name(before, before)} -> {name(after, after)}"

    @property
    def _pairs(self) -> list[tuple[Any, Any]]:
        return ways(self.before[self.changed], self.after[self.changed], self.tolerance)

    @property
    def _swaps(self) -> tuple[Swap, ...]:
        if self._findings is not None:
            return self._findings.swaps
        return tuple(Swap(*way, rows) for way, rows in Counter(self._pairs).most_common())

    @property
    def _discreet(
        self,
    ) -> Annotated[ChangeFindings | None, Stored("findings", since=2, optional=True)]:
        return self._findings and self._findings.discreet()

    @property
    def _n_rows(self) -> Annotated[int, Stored(after="")]:
        return len(self.changed)

    @property
    def _before(self) -> Annotated[list[Category], Stored(after="changed")]:
        return list(self.before[self.changed])

    @property
    def _after(self) -> Annotated[list[Category], Stored(after="before")]:
        return list(self.after[self.changed])

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        restore_rows(fields, "changed")
        changed = fields["changed"]
        for side in ("before", "after"):
            answers = fields[f"_{side}"]
            if len(answers) != changed.sum():
                raise MalformedError("its answers do not match its changed rows")
            if fields[side] is None:
                fields[side] = np.full(len(changed), None)
                fields[side][changed] = answers
            elif fields[side].shape != changed.shape:
                raise MalformedError("its answers do not match its number of rows")
        if fields.get("_details") is not None and len(fields["_details"]) != len(changed):
            raise MalformedError("its details do not match its number of rows")
        fields["_findings"] = fields.get("_findings") or fields["_discreet"]
        if version == 1:
            fields["_class_names"] = dict(fields["segments"]._subject.class_names)


def _cut_offs(result: Comparison) -> list[str]:
    if all(cut is None for cut in result._cut_offs):
        return []
    older, newer = (
        "by its own predict" if cut is None else f"at the cut-off {words.number(cut)}"
        for cut in result._cut_offs
    )
    if older == newer:
        return [f"Both models decide {older}."]
    return [f"The older model decides {older}, and the newer {newer}."]


def _offsets(result: Comparison) -> list[str]:
    if result._offsets is None:
        return []
    older, newer = (offset or "no offset" for offset in result._offsets)
    if older == newer:
        return [f"Both models are given {older}."]
    return [f"The older model is given {older}. The newer is given {newer}."]


def _rows(result: Comparison, most: int) -> Listing:
    """List the first changed rows, each with both answers."""
    about = result.subject
    names = result._class_names
    changes = result.changes

    def said(value: Any) -> str:
        if about.kind == "class":
            return answer(names.get(value, value))
        return words.percent(value) if is_share(about) else measure(about).rounded(value)

    with_chances = {"probability_before", "probability_after"} <= set(changes)
    cuts = _turning_points(result)
    lines = []
    first = changes.head(most)
    for label, row in zip(first.index.tolist(), first.to_dict("records"), strict=True):
        text = f"{words.value(label)}: {said(row['before'])} -> {said(row['after'])}"
        if with_chances:
            chances = map(chance, (row["probability_before"], row["probability_after"]), cuts)
            text += f" ({' -> '.join(chances)})"
        if pd.notna(row.get("true")):
            text += f", truly {said(row['true'])}"
        lines.append(text)
    which = "The changed rows" if len(changes) <= most else f"The first {most:,} changed rows"
    if with_chances and result._findings is not None:
        classes = result._findings.classes
        event = said(classes[1]) if len(classes) == 2 else "the new answer"
        which += f", with the probability of {event}"
    return Listing(f"{which}:", lines)


def _turning_points(result: Comparison) -> list[float]:
    """Return the probability at which each model's answer turns, as far as the text states it."""
    if result._findings is not None and (moved := result._findings.one_cut_off):
        return [moved.older, moved.newer]
    return [0.5 if cut is None else cut for cut in result._cut_offs]


def _overall_shifts(result: Comparison) -> Section:
    """Word a stored result that has no findings: its shifts have no signs, and are of all rows."""
    rows = "some or all" if result._shifted_rows is None else f"{result._shifted_rows:,}"
    bars = [
        Bar(meaning(name).title, words.rounded(size, 3), 0.0, size)
        for name, size in result.shifts.head(_MOST_SHIFTS).to_dict().items()
        if size
    ]
    unit = wording.unit_name(result.unit, result.subject)
    title = f"Over {rows} of the rows, changed or not:"
    if not bars:
        return Section(title, ["No column's contribution moved."], {})
    return Section(title, [], {f"The contributions that moved most, on average in {unit}:": bars})
