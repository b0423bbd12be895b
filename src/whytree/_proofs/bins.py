"""Merge each column's cells into at most 64 bins, so that a candidate condition is one word.

A rule is one word of bins per column, or -1 for no condition.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree._columns.columns import Column
from whytree._engine.boxes import add_cells, clear_column
from whytree._engine.jit import step
from whytree._engine.records import by_address
from whytree._models.context import Context, once_per_explainer
from whytree._proofs.draws import Pools

WIDTH = 64
_INTERVALS = 32

ROWS, ERRORS = 0, 1


@dataclass(frozen=True, eq=False)
class Bins:
    """The columns that the trees test. Bins of intervals come first, in order."""

    columns: np.ndarray
    of_cell: list[np.ndarray]
    ordered: np.ndarray  # per column, how many bins are intervals
    sizes: np.ndarray
    table: np.ndarray  # (draws, columns) uint8: the search pool

    @staticmethod
    @once_per_explainer
    def of(context: Context) -> "Bins":
        """Return an explainer's bins."""
        ensemble, cells = context.ensemble, Pools.of(context).search.cells
        columns = np.array(ensemble.tested_columns, np.intp)
        of_cell = [_bins(ensemble.columns[i], ensemble.observed[i].counts) for i in columns]
        intervals = [len(ensemble.columns[i].uppers) for i in columns]
        table = np.empty((cells.shape[1], len(columns)), np.uint8)
        for k, i in enumerate(columns):
            table[:, k] = of_cell[k][cells[i]]
        ordered = [b[n - 1] + 1 if n else 0 for b, n in zip(of_cell, intervals, strict=True)]
        sizes = np.array([bins.max() + 1 for bins in of_cell], np.int64)
        return Bins(columns, of_cell, np.array(ordered, np.int64), sizes, table)

    def home(self, point: np.ndarray) -> np.ndarray:
        """Return a point's bin in each column."""
        cells = point[self.columns].tolist()
        return np.array([b[cell] for b, cell in zip(self.of_cell, cells, strict=True)], np.int64)

    def box(self, context: Context, masks: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Turn one word per column, -1 for no condition, into a box and its narrowed columns."""
        ensemble = context.ensemble
        box, narrowed = ensemble.whole.copy(), np.flatnonzero(masks != -1)
        for k, i in zip(narrowed, self.columns[narrowed].tolist(), strict=True):
            column, flags = ensemble.columns[i], masks[k] >> self.of_cell[k] & 1 == 1
            if not column.dummies:  # no draw is unseen, and this allows "not ..." where shorter
                flags[column.unseen_cell : column.missing_cell] = True
            flags &= column.accepted
            clear_column(ensemble.layout, box, i)
            for first, end in np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2):
                add_cells(ensemble.layout, box, i, int(first), int(end) - 1)
        return box, self.columns[narrowed].tolist()


def _bins(column: Column, counts: np.ndarray) -> np.ndarray:
    """Intervals share bins by quantile, all spellings of missing one, and rare categories one."""
    n, bins = len(column.uppers), np.zeros(column.size, np.int64)
    bins[:n] = quantile_bins(counts[:n])
    first = bins[n - 1] + 1 if n else 0
    bins[column.missing_cell :] = first
    ranks = np.argsort(np.argsort(-counts[n : column.missing_cell], kind="stable"))
    bins[n : column.missing_cell] = np.minimum(first + 1 + ranks, WIDTH - 1)
    return bins


def quantile_bins(counts: np.ndarray) -> np.ndarray:
    """Merge ordered cells, given their counts of rows, into bins of about equal counts."""
    weights = counts.astype(np.float64)
    for _ in range(8):  # a crowded cell can fill only one bin, and leaves the others to the rest
        weights = np.minimum(weights, weights.sum() / min(_INTERVALS, max((counts > 0).sum(), 1)))
    places = (np.cumsum(weights) - weights / 2) * _INTERVALS / max(weights.sum(), 1e-9)
    # An empty cell joins the bin below it, so that every bin has rows.
    places = np.maximum.accumulate(np.where(counts > 0, places.astype(np.int64), -1))
    return np.unique(places[counts > 0]).searchsorted(places)


@by_address
class BinTally(NamedTuple):
    """One row's current rule, and the draws that it is counted on."""

    table: np.ndarray  # (draws, columns)
    wrong: np.ndarray  # (draws) uint8: the model's answer breaks the claim
    home: np.ndarray  # the row's bins
    ordered: np.ndarray
    sizes: np.ndarray
    masks: np.ndarray  # the current rule
    counts: np.ndarray  # (columns, WIDTH, 2) right and wrong rows that meet the other conditions
    line: np.ndarray  # (WIDTH + 1, 3) one column's bins in the order of taking, with running sums
    kept: np.ndarray  # (columns) scratch: those with a condition

    @classmethod
    def of(cls, bins: Bins, good: np.ndarray, home: np.ndarray) -> "BinTally":
        """Set up a count on the first `len(good)` draws."""
        return cls(
            bins.table[: len(good)],
            (~good).view(np.uint8),
            home,
            bins.ordered,
            bins.sizes,
            np.empty(len(home), np.int64),
            np.empty((len(home), WIDTH, 2), np.int32),
            np.empty((WIDTH + 1, 3), np.int64),
            np.empty(len(home), np.int64),
        )


@step
def recount(tally: BinTally) -> int:
    """Fill the counts, and return the rule's length."""
    table, counts, masks, length = tally.table, tally.counts, tally.masks, 0
    for column in range(len(masks)):
        tally.kept[length] = column
        length += masks[column] != -1
        for b in range(tally.sizes[column]):
            counts[column, b, 0] = counts[column, b, 1] = 0
    for row in range(len(table)):
        failed = blame = 0
        for k in range(length):
            column = tally.kept[k]
            out = 1 - ((masks[column] >> np.int64(table[row, column])) & 1)
            failed, blame = failed + out, blame + out * column
        wrong = tally.wrong[row]
        if failed == 0:
            for column in range(len(masks)):
                counts[column, table[row, column], wrong] += 1
        elif failed == 1:
            counts[blame, table[row, blame], wrong] += 1
    return length


@step
def lay_out(
    tally: BinTally, column: int, price: float, prior: int
) -> tuple[int, int, int, int, int]:
    """Put in `line` the bins of which a condition takes a run: intervals, or categories by errors.

    Each category counts `prior` more errors, which puts the rarest ones late.
    Returns their count, the row's place, and the mask, rows and errors of the bins taken anyway.
    """
    counts, line, home = tally.counts[column], tally.line, tally.home[column]
    ordered = tally.ordered[column]
    count = place = mask = rows = errors = 0
    if home < ordered:
        count, place = ordered, home
        for b in range(ordered):
            line[b, 2] = b
    else:
        count, line[0, 2] = 1, home
    for b in range(ordered, tally.sizes[column]):
        size = counts[b, 0] + counts[b, 1]
        if b == home or size == 0:
            continue
        if home >= ordered:
            at = count
            while at > 1 and _worse(counts, line[at - 1, 2], b, prior):
                line[at, 2], at = line[at - 1, 2], at - 1
            line[at, 2], count = b, count + 1
        elif size > price * counts[b, 1]:
            mask, rows, errors = mask | 1 << b, rows + size, errors + counts[b, 1]
    line[0, ROWS] = line[0, ERRORS] = 0
    for at in range(count):
        right, wrong = counts[line[at, 2], 0], counts[line[at, 2], 1]
        line[at + 1, ROWS] = line[at, ROWS] + right + wrong
        line[at + 1, ERRORS] = line[at, ERRORS] + wrong
    return count, place, mask, rows, errors


@step
def _worse(counts: np.ndarray, one: int, other: int, prior: int) -> bool:
    return (counts[one, 1] + prior) * counts[other, 0] > (counts[other, 1] + prior) * counts[one, 0]


@step
def mask_of(line: np.ndarray, start: int, end: int, mask: int) -> int:
    """Add a run of the line's bins to a mask."""
    for at in range(start, end):
        mask |= 1 << line[at, 2]
    return mask


@step
def totals(tally: BinTally, column: int, mask: int) -> tuple[int, int]:
    """Return the rows and the errors of the rule, if a column had this mask."""
    rows = errors = 0
    for b in range(tally.sizes[column]):
        if mask >> b & 1:
            rows += tally.counts[column, b, 0] + tally.counts[column, b, 1]
            errors += tally.counts[column, b, 1]
    return rows, errors
