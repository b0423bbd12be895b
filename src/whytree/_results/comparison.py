"""What a newer model does differently on the rows of a table."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from whytree._results.base import Result
from whytree._results.claim import Claim, Promise
from whytree._results.segments import Segments
from whytree._results.stored import stamp, storable
from whytree._space.tables import plain

if TYPE_CHECKING:
    from whytree._display.wording import Wording

VERSION = 1


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """Two models' answers for the same rows. It says nothing of other inputs.

    Attributes
    ----------
    changed : ndarray of bool
        For each row, whether its class differs, or its number by more than `tolerance`.
    segments : Segments
        A few rules that describe the changed rows, each with its commonest direction.
    before, after : ndarray
        The two live models' answers. Classes are spelled as the older model spells them.
    index : pandas.Index
        The rows' labels.
    subject : Promise
        The output that was compared. It has no limits.
    tolerance : float or None
        None for classes.
    unit : str
        Of `shifts`.
    fingerprints : tuple of str
        The older model's and the newer's.
    """

    changed: np.ndarray
    segments: Segments
    before: np.ndarray
    after: np.ndarray
    index: pd.Index
    subject: Promise
    tolerance: float | None
    unit: str
    fingerprints: tuple[str, str]
    _shifts: tuple[tuple[str, float], ...]
    _shifted_rows: int  # how many rows the shifts are averaged over
    _cut_offs: tuple[float | None, ...]  # each explainer's `decision_threshold`
    _class_names: dict[Any, str] = field(default_factory=dict)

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
        from whytree._display.report.page import write_page

        facts = dict(zip(("Old model", "New model"), self.fingerprints, strict=True))
        return write_page(path, "Two models compared", self._wording(), facts)

    def _wording(self) -> "Wording":
        from whytree._display.wordings.checks import comparison

        return comparison(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as a versioned dictionary that `json.dumps` can write.

        Returns
        -------
        dict
            `changed` lists the positions of its rows, and `before` and `after` their answers.
        """
        return {
            **stamp("comparison", VERSION),
            "n_rows": len(self.changed),
            "changed": np.flatnonzero(self.changed).tolist(),
            "before": [storable(plain(answer)) for answer in self.before[self.changed]],
            "after": [storable(plain(answer)) for answer in self.after[self.changed]],
            "segments": self.segments.to_dict(),
            "subject": Claim((self.subject,))._stored()[0],
            "tolerance": self.tolerance,
            "shifts": dict(self._shifts),
            "unit": self.unit,
            "fingerprints": [*self.fingerprints],
        }
