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
from whytree._methods.segments.result import Segments, where
from whytree._render.panel import Listing, Note, Panel
from whytree._results.base import Result
from whytree._statements.claims import Promise, answer, by_more_than, subject
from whytree._stored.codec import Stored
from whytree._stored.values import Category, Flags, MalformedError, Via, restore_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_SHIFTS = 5  # in words
_MOST_BARS = 12  # and in the picture
_UNITS = {"output": "the output's units", "log of the output": "the log of the output"}


def _write_shifts(shifts: tuple[tuple[str, float], ...]) -> dict[str, float]:
    return dict(shifts)


def _read_shifts(shifts: dict[str, float]) -> tuple[tuple[str, float], ...]:
    """Put the largest first, also if the dictionary's keys have been sorted."""
    return tuple(sorted(shifts.items(), key=lambda pair: -pair[1]))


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
        Of `shifts`.
    fingerprints : tuple of str
        The older model's and the newer's.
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
    _shifts: Annotated[tuple[tuple[str, float], ...], Via(_write_shifts, _read_shifts)]
    # How many rows the shifts are averaged over. None if it was stored in version 1.
    _shifted_rows: Annotated[int | None, Stored(since=2)]
    # Each explainer's `decision_threshold`.
    _cut_offs: Annotated[tuple[float | None, ...], Stored(since=2, absent=())]
    _class_names: Annotated[dict[Any, str], Stored(since=2)] = field(default_factory=dict)
    _offsets: Annotated[tuple[str | None, ...] | None, Stored(since=2, optional=True)] = None

    def __post_init__(self) -> None:
        for array in (self.changed, self.before, self.after):
            array.flags.writeable = False

    @property
    def shifts(self) -> pd.Series:
        """The mean absolute change in each column's contribution, the largest first."""
        return pd.Series(dict(self._shifts), name="shift", dtype=float)

    @property
    def directions(self) -> np.ndarray:
        """For each row "up", "down" or a change of class such as "0 -> 1"; "" if unchanged."""
        directions = np.full(len(self.changed), "", object)
        pairs = zip(self.before[self.changed], self.after[self.changed], strict=True)
        if self.tolerance is None:
            name = self._class_names.get
            directions[self.changed] = [f"{name(a, a)} -> {name(b, b)}" for a, b in pairs]
        else:
            directions[self.changed] = ["up" if b > a else "down" for a, b in pairs]
        return directions

    def to_frame(self) -> pd.DataFrame:
        """Return each row's two answers, whether they differ, and in which direction.

        Returns
        -------
        pandas.DataFrame
        """
        columns = {"before": self.before, "after": self.after, "changed": self.changed}
        return pd.DataFrame(columns | {"direction": self.directions}, self.index).infer_objects()

    def to_html(self, path: str | os.PathLike[str]) -> Path:
        """Write a page that works offline. It shows what `print` does.

        Parameters
        ----------
        path : str or path
            A name that ends in ".html". An earlier file is replaced once the new one is whole.

        Returns
        -------
        pathlib.Path
        """
        from whytree._render.html import write_page

        facts = dict(zip(("Old model", "New model"), self.fingerprints, strict=True))
        return write_page(path, "Two models compared", self._wording(), facts)

    def _wording(self) -> Panel:
        """Word how many rows change, which way, and the columns whose contributions moved most."""
        count = int(self.changed.sum())
        total = len(self.changed)
        by = by_more_than(self.subject, self.tolerance)
        notes = [*_cut_offs(self), *_offsets(self), *_directions(self)]
        if count:
            notes.append(where(self.segments))
        sample = ""
        if self._shifted_rows is None:
            sample = " over some or all of the rows"
        elif self._shifted_rows < total:
            sample = f" over {self._shifted_rows:,} of the rows"
        moved = [
            f"{meaning(n).title}: {words.rounded(x, 3)}"
            for n, x in self._shifts[:_MOST_SHIFTS]
            if x
        ]
        unit = _UNITS.get(self.unit, self.unit)
        lead = f"The contributions that moved most, on average{sample} and in {unit}:"
        notes.append(Listing(lead, moved) if moved else f"No column's contribution moved{sample}.")
        return Panel(
            title=f"The newer model changes {subject(self.subject)}{by} for {count:,} of "
            f"{words.count(total, 'row')} ({words.percent(count / total)}).",
            notes=notes,
        )

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._render.charts import draw_bar_chart

        frame = Panel(
            title=self._wording().title,
            notes=[*_cut_offs(self), *_offsets(self), *_directions(self)],
        )
        unit = _UNITS.get(self.unit, self.unit)
        bars = [(meaning(name).title, size) for name, size in self._shifts[:_MOST_BARS]]
        return draw_bar_chart(frame, bars, f"mean change of the contribution, in {unit}", ax)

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
        if version == 1:
            fields["_class_names"] = dict(fields["segments"]._subject.class_names)


def _cut_offs(result: Comparison) -> list[Note]:
    if all(cut is None for cut in result._cut_offs):
        return []
    older, newer = (
        "by its own predict" if cut is None else f"at the cut-off {words.number(cut)}"
        for cut in result._cut_offs
    )
    if older == newer:
        return [f"Both models decide {older}."]
    return [f"The older model decides {older}, and the newer {newer}."]


def _offsets(result: Comparison) -> list[Note]:
    if result._offsets is None:
        return []
    older, newer = (offset or "no offset" for offset in result._offsets)
    if older == newer:
        return [f"Both models are given {older}."]
    return [f"The older model is given {older}. The newer is given {newer}."]


def _directions(result: Comparison) -> list[Note]:
    pairs = zip(result.before[result.changed], result.after[result.changed], strict=True)
    if result.tolerance is None:
        name = result._class_names.get
        ways = Counter(f"from {answer(name(a, a))} to {answer(name(b, b))}" for a, b in pairs)
    else:
        ways = Counter("up" if b > a else "down" for a, b in pairs)
    counts = [f"{n:,} {way}" for way, n in ways.most_common()]
    return [Listing("By direction:", counts)] if counts else []
