"""The rows that a row is compared with: their typical values, and where a value stands."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whytree._methods.rows import Rows
from whytree._space.tables import is_missing, plain


@dataclass(frozen=True, eq=False)
class Spread:
    """One column of the reference."""

    typical_row: int  # a row that holds the typical value, so the model is sure to accept it
    rows: int
    gaps: int
    numbers: np.ndarray | None  # in order; None for categories and for flags
    counts: dict[Any, int]  # by value, where there are no `numbers`

    @classmethod
    def of(cls, values: np.ndarray) -> "Spread":
        """Find the lower median or the commonest category. Either may be "missing"."""
        gap = pd.isna(values)
        present, gaps = np.flatnonzero(~gap), int(gap.sum())
        if values.dtype == object:
            counts = Counter(map(plain, values[present]))
            value, most = max(counts.items(), key=lambda item: item[1], default=(None, 0))
            typical = gap.argmax() if gaps > most else present[(values[present] == value).argmax()]
            return cls(int(typical), len(values), gaps, None, counts)
        order = present[np.argsort(values[present], kind="stable")]
        typical = gap.argmax() if gaps > len(order) else order[(len(order) - 1) // 2]
        numbers = values[order]
        if np.isin(numbers, (0, 1)).all():
            return cls(int(typical), len(values), gaps, None, Counter(numbers.tolist()))
        return cls(int(typical), len(values), gaps, numbers, {})

    def shares(self, value: Any) -> tuple[float, float | None, float | None]:
        """Return the shares of the rows that have this value, a lower one and a higher one."""
        if is_missing(value):
            return self.gaps / self.rows, None, None
        if self.numbers is None:
            return self.counts.get(value, 0) / self.rows, None, None
        start, end = (int(self.numbers.searchsorted(value, side)) for side in ("left", "right"))
        return (end - start) / self.rows, start / self.rows, (len(self.numbers) - end) / self.rows


@dataclass(frozen=True, eq=False)
class Reference:
    """The reference's cells, and a row of its typical values."""

    points: np.ndarray
    spreads: list[Spread]
    typical: Rows

    @classmethod
    def of(cls, rows: Rows) -> "Reference":
        """Sum up some rows, of which there is at least one."""
        spreads = [*map(Spread.of, rows.values)]
        chosen = [spread.typical_row for spread in spreads]
        values = [held[row : row + 1].copy() for held, row in zip(rows.values, chosen, strict=True)]
        point = rows.points[chosen, np.arange(len(chosen))]
        return cls(rows.points, spreads, Rows(values, point[None]))
