"""A table's columns in at most 64 bins each, so that a condition is one word of bins.

The bins come from the table and not from a model's cells: mistakes, and the differences between
two models, need not follow one model's splits.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from whytree._methods.estimated.bins import WIDTH, quantile_bins
from whytree._results.condition import Condition
from whytree._space.tables import plain

MISSING = 0  # the bin of missing values
OTHER = 1  # that of the categories too rare to name, and of those that the search never saw
FIRST = 2  # the first bin of numbers, or of a named category
_FEWEST_ROWS = 5  # of a category that a condition may name


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """One column of the rows that the search sees."""

    blank: Condition  # says which column it is, and nothing else
    values: np.ndarray
    bins: np.ndarray  # (rows) uint8
    names: np.ndarray  # from FIRST on, each bin's category or its least number
    numeric: bool

    @classmethod
    def of(cls, blank: Condition, values: np.ndarray) -> "BinnedColumn":
        """Bin floats by their quantiles, and objects by category."""
        numeric = values.dtype.kind == "f"
        if numeric:  # a condition's bounds must be finite
            values = np.clip(values, np.finfo(float).min, np.finfo(float).max)
        bins, names = _number_bins(values) if numeric else _category_bins(values, blank)
        return cls(blank, values, bins.astype(np.uint8), names, numeric)

    @property
    def size(self) -> int:
        """The number of bins."""
        return FIRST + len(self.names)


def _number_bins(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present = ~np.isnan(values)
    distinct, counts = np.unique(values[present], return_counts=True)
    least = distinct[np.unique(quantile_bins(counts), return_index=True)[1]]
    return np.where(present, FIRST + least.searchsorted(values, side="right") - 1, MISSING), least


def _category_bins(values: np.ndarray, blank: Condition) -> tuple[np.ndarray, np.ndarray]:
    codes, distinct = pd.factorize(values)
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    if blank.dummies:  # a condition cannot name the row in which no dummy is set
        counts[~np.isin(distinct, [dummy.category for dummy in blank.dummies])] = 0
    named = np.argsort(-counts, kind="stable")[: WIDTH - 1 - FIRST]  # the sign bit stays free
    named = named[counts[named] >= _FEWEST_ROWS]
    bin_of = np.append(np.full(len(distinct), OTHER), MISSING)
    bin_of[named] = FIRST + np.arange(len(named))
    return bin_of[codes], np.fromiter(map(plain, distinct[named]), object, len(named))
