"""Rows as bins, rules as masks of bins, and the tally that rule searches climb on.

A column has at most 64 bins, so a condition is one word with a bit for each bin that it admits:
its *mask*. The *tally* adds up, for each column and bin, the weights of the rows that meet the
rule's conditions on all other columns. So one pass over the rows prices every change of one
condition.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from whytree._engine.jit import kernel, step
from whytree._engine.records import by_address

Sum = TypeVar("Sum", int, float)

WIDTH = 64  # the most bins that a column has
TALLY_WIDTH = WIDTH + 8  # at a power of two, all columns would compete for the same cache lines
ANY = -1  # the mask of a column that has no condition

_INTERVALS = 32  # the most bins that a column's numbers get

# For each condition that a row fails, its `misses` grows by _MISS plus the column. So it is 0
# inside the rule, and below 2 * _MISS it names the one column that keeps the row out.
_MISS = 1 << 20


def quantile_bins(counts: np.ndarray) -> np.ndarray:
    """Merge ordered cells, given their counts of rows, into bins of about equal counts."""
    weights = counts.astype(np.float64)
    for _ in range(8):  # a crowded cell can fill only one bin, and leaves the others to the rest
        weights = np.minimum(weights, weights.sum() / min(_INTERVALS, max((counts > 0).sum(), 1)))
    places = (np.cumsum(weights) - weights / 2) * _INTERVALS / max(weights.sum(), 1e-9)
    # An empty cell joins the bin below it, so that every bin has rows.
    places = np.maximum.accumulate(np.where(counts > 0, places.astype(np.int64), -1))
    return np.unique(places[counts > 0]).searchsorted(places)


def admits(mask: int, bins: np.ndarray) -> np.ndarray:
    """Say for each of these bins whether a mask admits it."""
    return (np.int64(mask) >> bins) & 1 == 1


@by_address
class BinnedRows(NamedTuple):
    """A table of bins, in both orders."""

    by_row: np.ndarray  # (rows, columns) uint8
    by_column: np.ndarray  # (columns, rows)
    sizes: np.ndarray  # (columns) how many bins each has

    @classmethod
    def of(cls, by_column: np.ndarray, sizes: list[int]) -> "BinnedRows":
        """Lay out a table of the shape (columns, rows)."""
        return cls(np.ascontiguousarray(by_column.T), by_column, np.array(sizes, np.int64))


@by_address
class BinnedRule(NamedTuple):
    """A rule, and where the first rows of a table stand with it.

    Change it by `set_mask`, or by `move_tallied` to keep its tally too.
    """

    masks: np.ndarray  # (columns)
    misses: np.ndarray  # (rows) see `_MISS`

    @classmethod
    def empty(cls, n_rows: int, n_columns: int) -> "BinnedRule":
        """Return the rule that has no condition."""
        return cls(np.full(n_columns, ANY, np.int64), np.zeros(n_rows, np.int32))

    @property
    def columns(self) -> list[int]:
        """The columns that have a condition."""
        return np.flatnonzero(self.masks != ANY).tolist()

    @property
    def inside(self) -> np.ndarray:
        """Whether each row meets the rule."""
        return self.misses == 0

    def copy(self) -> "BinnedRule":
        """Return a rule that can be changed without changing this one."""
        return BinnedRule(self.masks.copy(), self.misses.copy())


@kernel
def set_mask(rows: BinnedRows, rule: BinnedRule, column: int, mask: int) -> None:
    """Change one condition of a rule."""
    old = rule.masks[column]
    if mask == old:
        return
    bins = rows.by_column[column]
    misses = rule.misses
    for row in range(len(misses)):
        shift = np.int64(bins[row])
        misses[row] += ((old >> shift & 1) - (mask >> shift & 1)) * (_MISS + column)
    rule.masks[column] = mask


@step
def length_of(rule: BinnedRule) -> int:
    """Count a rule's conditions."""
    length = 0
    for mask in rule.masks:
        length += mask != ANY
    return length


@step
def fill_tally(rows: BinnedRows, rule: BinnedRule, weights: np.ndarray, tally: np.ndarray) -> None:
    """Add up in `tally`, by column and bin, the rows that meet the other conditions."""
    bins = rows.by_row
    for column in range(len(tally)):
        for b in range(rows.sizes[column]):
            tally[column, b] = 0
    for row in range(len(rule.misses)):
        weight = weights[row]
        missed = rule.misses[row]
        if missed >= 2 * _MISS or weight == 0:
            continue
        if missed == 0:
            for column in range(len(tally)):
                tally[column, bins[row, column]] += weight
        else:
            column = missed - _MISS
            tally[column, bins[row, column]] += weight


@step
def move_tallied(
    rows: BinnedRows,
    rule: BinnedRule,
    weights: np.ndarray,
    tally: np.ndarray,
    column: int,
    mask: int,
) -> None:
    """Do `set_mask` and then `fill_tally`, from just the rows that change sides.

    The weights must be whole numbers, so that taking a row out leaves no trace.
    """
    bins = rows.by_row
    own = rows.by_column[column]
    misses = rule.misses
    flipped = rule.masks[column] ^ mask
    rule.masks[column] = mask
    for row in range(len(misses)):
        shift = np.int64(own[row])
        if flipped >> shift & 1 == 0:
            continue
        sign = 2 * (mask >> shift & 1) - 1  # 1 for a row that now meets this condition
        others = misses[row] - (sign > 0) * (_MISS + column)
        misses[row] -= sign * (_MISS + column)
        weight = sign * weights[row]
        if others == 0:
            for other in range(len(tally)):
                tally[other, bins[row, other]] += weight
            tally[column, shift] -= weight
        elif others < 2 * _MISS:
            other = others - _MISS
            tally[other, bins[row, other]] += weight


@step
def add_admitted(total: Sum, rows: BinnedRows, tally: np.ndarray, column: int, mask: int) -> Sum:
    """Add to a total the weights of the rows that the rule would hold if a column had this mask."""
    for b in range(rows.sizes[column]):
        if mask >> b & 1:
            total += tally[column, b]
    return total
