"""A few overlapping rules that together describe the rows with some label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from whytree._results.base import Result
from whytree._results.segment import Segment, Subject
from whytree._results.sql_dialects import DialectName
from whytree._results.stored import NONE, NUMBER, Fields, stamp
from whytree._space.tables import as_frame

if TYPE_CHECKING:
    from whytree._display.wording import Panel

VERSION = 1
_FIGURES = ("rows", "matching", "precision", "base_rate", "added_recall")


@dataclass(frozen=True, kw_only=True, repr=False)
class Segments(Result, Sequence[Segment]):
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
    _subject: Subject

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

    def covers(self, X: Any) -> np.ndarray:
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

    def to_dict(self) -> dict[str, Any]:
        """Return the segments as a versioned dictionary that `json.dumps` can write.

        Returns
        -------
        dict
        """
        return {
            **stamp("segments", VERSION),
            "subject": self._subject._stored(),
            "held_out": self.held_out,
            "labelled": self.labelled,
            "rows": self.rows,
            "matching": self.matching,
            "actual_rate": self.actual_rate,
            "actual_base_rate": self.actual_base_rate,
            "caveats": [*self.caveats],
            "segments": [segment.to_dict() for segment in self],
        }

    @classmethod
    def from_dict(cls, data: Any) -> "Segments":
        """Load what `to_dict` returned, in this release or an earlier one.

        Parameters
        ----------
        data : dict

        Returns
        -------
        Segments
        """
        stored = Fields.open(data, "segments", VERSION)
        found = cls(
            **{key: stored.get(key, int) for key in ("held_out", "labelled", "rows", "matching")},
            actual_rate=stored.get("actual_rate", *NUMBER, NONE),
            actual_base_rate=stored.get("actual_base_rate", *NUMBER, NONE),
            caveats=stored.items("caveats", str),
            _segments=tuple(map(Segment.from_dict, stored.items("segments", dict))),
            _subject=Subject._load(stored.child("subject")),
        )
        counts = sorted([found.rows, found.labelled])
        if not 0 <= found.matching <= counts[0] or found.held_out < max(counts[1], 1):
            raise stored.error("its counts of rows are impossible")
        return found

    def _wording(self) -> "Panel":
        from whytree._display.wordings.segments import wording

        return wording(self)
