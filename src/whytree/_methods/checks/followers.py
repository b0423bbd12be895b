"""Find which way the columns with formulas move as one of their sources rises.

A proof about the source covers the pairs in which they move that way, and says so. Trials only
choose the way, and withhold the proof if rows like the background's lie outside it.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._columns.tables import spread_over
from whytree._models.raw_search import choices
from whytree._models.regions import Region

_VALUES = 32  # through which the source moves in each row
_FEW_ROWS = 64  # in which signs are tried


class Follower(NamedTuple):
    """A column that the trees test, and that follows the source by a formula."""

    column: int
    rises: bool | None  # as the source does. None if it goes both ways.
    caveat: str


def followers_of(region: Region, i: int) -> list[Follower]:
    """Move a column through its usual values in each background row of a region."""
    ensemble = region.ensemble
    rows = np.flatnonzero(region.misses(np.arange(len(ensemble.points))) == 0)
    values = [held[rows] if len(rows) else held for held in ensemble.values]
    allowed = region.columns[i]
    usual = allowed.usual if len(allowed.usual.listed_cells) else allowed
    tried = choices(usual, ensemble.values[i], allowed.observed.median)
    codes = meaning(allowed.column.name).codes
    tried = spread_over(np.array(sorted(x for x in tried if x == x and x not in codes)), _VALUES)
    tested = [j for j in ensemble.followers(i) if j in ensemble.tested_columns]
    return [_Course(region, i, j, values, tried).follower() for j in tested]


class _Course(NamedTuple):
    """Rows in which a source takes each of some rising values, and a column that follows it."""

    region: Region
    source: int
    column: int
    values: Sequence[np.ndarray]
    tried: np.ndarray

    def follower(self) -> Follower:
        name, source = map(self._title, (self.column, self.source))
        rises = next((way for way in (True, False) if self._keeps(way)), None)
        if rises is None:
            caveat = (
                f"Nothing is proved, since {name} does not move one way as {source} rises. "
                "Keep to one side of 0 in the conditions, or leave out a divisor of 0."
            )
        else:
            way = "rises" if rises else "falls"
            caveat = (
                f"It holds where {name} {way} or stays the same as {source} rises, as in every "
                "trial on the background."
            )
            if exceptions := [*self._exceptions(rises)]:
                caveat += f" That need not be so where {words.series(exceptions, 'or')}."
        return Follower(self.column, rises, caveat)

    def _keeps(self, rises: bool) -> bool:
        """Say whether the column only moves that way. A gap or a code has no place in the order."""
        codes = [*meaning(self.region.ensemble.columns[self.column].name).codes]
        for before, after in pairwise(map(self._at, self.tried)):
            stays = (before == after) | (np.isnan(before) & np.isnan(after))
            moves = before < after if rises else before > after
            if not (stays | (moves & ~np.isin([before, after], codes).any(axis=0))).all():
                return False
        return True

    def _at(self, value: float) -> np.ndarray:
        ensemble = self.region.ensemble
        values = ensemble.by_name(self.values)
        values[ensemble.columns[self.source].name] = np.full(len(self.values[0]), float(value))
        for one in ensemble.computed:
            values[one.name] = one.of(values)
        return values[ensemble.columns[self.column].name]

    def _exceptions(self, rises: bool) -> Iterator[str]:
        """Name the sources in which an allowed 0 or negative number breaks the order."""
        ensemble = self.region.ensemble
        few = [spread_over(held, _FEW_ROWS) for held in self.values]
        for i in ensemble.settable_columns:
            allowed = self.region.columns[i]
            if allowed.realistic or self.column not in ensemble.followers(i):
                continue
            size = abs(allowed.observed.median) or 1.0
            found = [
                word
                for word, value in (("0", 0.0), ("negative", -size))
                if allowed.admits(value) and not self._with(few, i, value)._keeps(rises)
            ]
            if found:
                yield f"{self._title(i)} is {' or '.join(found)}"

    def _with(self, values: list[np.ndarray], i: int, value: float) -> "_Course":
        if i == self.source:
            return self._replace(values=values, tried=np.union1d(self.tried, [value]))
        held = np.full(len(values[i]), value)
        return self._replace(values=[*values[:i], held, *values[i + 1 :]])

    def _title(self, i: int) -> str:
        return meaning(self.region.ensemble.columns[i].name).title
