"""The draws of an estimated rule's search as bins, and their counts of rows and of errors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree._columns.columns import Column
from whytree._engine.boxes import add_cells, clear_column
from whytree._engine.jit import inline, int64, kernel, step
from whytree._engine.records import by_address
from whytree._models.context import Context, once_per_explainer
from whytree._proofs.bins import (
    ANY,
    TALLY_WIDTH,
    WIDTH,
    BinnedRows,
    BinnedRule,
    add_admitted,
    admits,
    fill_tally,
    quantile_bins,
)
from whytree._proofs.draws import Pools

# One tally holds two counts: the rows in a word's low bits, and the errors from this bit up.
_ERROR_BIT = 32

# Fields of a place in `ErrorCounts.line`: the sums over all earlier places, and the bin.
ROWS, ERRORS, _BIN = range(3)


@dataclass(frozen=True, eq=False)
class CellBins:
    """The cells of the columns that the trees test, merged into bins. Intervals come first."""

    columns: np.ndarray
    of_cell: list[np.ndarray]  # per column, each cell's bin
    ordered: np.ndarray  # per column, how many bins are intervals
    draws: BinnedRows  # the search pool

    @staticmethod
    @once_per_explainer
    def of(context: Context) -> "CellBins":
        """Return an explainer's bins."""
        ensemble = context.ensemble
        cells = Pools.of(context).search.cells
        columns = np.array(ensemble.tested_columns, np.intp)
        of_cell = [_bins(ensemble.columns[i], ensemble.observed[i].counts) for i in columns]
        ordered = np.zeros(len(columns), np.int64)
        table = np.empty((len(columns), cells.shape[1]), np.uint8)
        for k, i in enumerate(columns):
            table[k] = of_cell[k][cells[i]]
            ordered[k] = of_cell[k][: len(ensemble.columns[i].uppers)].max(initial=-1) + 1
        draws = BinnedRows.of(table, [bins.max() + 1 for bins in of_cell])
        return CellBins(columns, of_cell, ordered, draws)

    def counts(self, point: np.ndarray, good: np.ndarray) -> "ErrorCounts":
        """Set up a point's search, given which of the first draws meet its claim."""
        cells = point[self.columns].tolist()
        home = [bins[cell] for bins, cell in zip(self.of_cell, cells, strict=True)]
        return ErrorCounts(
            self.draws,
            self.ordered,
            np.array(home, np.int64),
            np.where(good, 1, 1 + (1 << _ERROR_BIT)),
            1 - float((~good).mean()),
            BinnedRule.empty(len(good), len(home)),
            np.empty((len(home), TALLY_WIDTH), np.int64),
            np.empty((WIDTH + 1, 3), np.int64),
        )

    def box(self, context: Context, masks: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Turn a rule's masks into a box, and list the columns that have a condition."""
        ensemble = context.ensemble
        box = ensemble.whole.copy()
        narrowed = np.flatnonzero(masks != ANY)
        for k, i in zip(narrowed, self.columns[narrowed].tolist(), strict=True):
            column = ensemble.columns[i]
            flags = admits(masks[k], self.of_cell[k])
            if not column.dummies:  # no draw is unseen, and this allows "not ..." where shorter
                flags[column.unseen_cell : column.missing_cell] = True
            flags &= column.accepted
            clear_column(ensemble.layout, box, i)
            for first, end in np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2):
                add_cells(ensemble.layout, box, i, int(first), int(end) - 1)
        return box, self.columns[narrowed].tolist()


def _bins(column: Column, counts: np.ndarray) -> np.ndarray:
    """Return each cell's bin: intervals by quantile, then missing values, then categories.

    The rarest categories share the last bin.
    """
    n_intervals = len(column.uppers)
    bins = np.zeros(column.size, np.int64)
    bins[:n_intervals] = quantile_bins(counts[:n_intervals])
    missing = bins[:n_intervals].max(initial=-1) + 1
    bins[column.missing_cell :] = missing
    categories = slice(n_intervals, column.missing_cell)
    ranks = np.argsort(np.argsort(-counts[categories], kind="stable"))
    bins[categories] = np.minimum(missing + 1 + ranks, WIDTH - 1)
    return bins


@by_address
class ErrorCounts(NamedTuple):
    """One row's current rule, and the draws that it is counted on."""

    draws: BinnedRows
    ordered: np.ndarray  # as in `CellBins`
    home: np.ndarray  # the row's bins
    weights: np.ndarray  # (draws) one row, and one error if the model's answer breaks the claim
    base_rate: float  # the share of the draws that meet the claim
    rule: BinnedRule
    tally: np.ndarray
    line: np.ndarray  # (WIDTH + 1, 3) see `line_up`

    @property
    def n_draws(self) -> int:
        """How many draws are counted."""
        return len(self.rule.misses)

    def first(self, n_draws: int) -> "ErrorCounts":
        """Return the counts of an empty rule on the first draws."""
        return self._replace(rule=BinnedRule.empty(n_draws, len(self.home)))

    def copy(self) -> "ErrorCounts":
        """Return counts whose rule can change without changing these."""
        return self._replace(rule=self.rule.copy(), tally=self.tally.copy())


@kernel
def recount(counts: ErrorCounts) -> None:
    """Fill the tally."""
    fill_tally(counts.draws, counts.rule, counts.weights, counts.tally)


@inline
def _rows_and_errors(weight: int) -> tuple[int, int]:
    return weight & ((1 << _ERROR_BIT) - 1), weight >> _ERROR_BIT


@step
def totals(counts: ErrorCounts, column: int, mask: int) -> tuple[int, int]:
    """Return the rows and the errors of the rule, if a column had this mask."""
    return _rows_and_errors(add_admitted(int64(0), counts.draws, counts.tally, column, mask))


@step
def line_up(
    counts: ErrorCounts, column: int, price: float, prior: int
) -> tuple[int, int, int, int, int]:
    """Put a column's bins in `line`, so that each sensible condition is a run around the row's bin.

    If that bin is an interval, the line is the intervals. Other bins are then always taken if
    their rows outweigh their errors at this price. Otherwise the line is the row's bin and then
    the categories by their odds of an error. Each counts `prior` more errors, so rare ones go late.

    Returns the line's length, the row's place, and the mask, rows and errors of the bins that are
    always taken.
    """
    tally = counts.tally[column]
    line = counts.line
    home = counts.home[column]
    ordered = counts.ordered[column]
    count = place = mask = more_rows = more_errors = 0
    if home < ordered:
        count = ordered
        place = home
        for b in range(ordered):
            line[b, _BIN] = b
    else:
        count = 1
        line[0, _BIN] = home
    for b in range(ordered, counts.draws.sizes[column]):
        rows, errors = _rows_and_errors(tally[b])
        if b == home or rows == 0:
            continue
        if home >= ordered:
            at = count
            while at > 1 and _errs_more(tally[line[at - 1, _BIN]], tally[b], prior):
                line[at, _BIN] = line[at - 1, _BIN]
                at -= 1
            line[at, _BIN] = b
            count += 1
        elif rows > price * errors:
            mask |= 1 << b
            more_rows += rows
            more_errors += errors
    line[0, ROWS] = line[0, ERRORS] = 0
    for at in range(count):
        rows, errors = _rows_and_errors(tally[line[at, _BIN]])
        line[at + 1, ROWS] = line[at, ROWS] + rows
        line[at + 1, ERRORS] = line[at, ERRORS] + errors
    return count, place, mask, more_rows, more_errors


@step
def _errs_more(one: int, other: int, prior: int) -> bool:
    rows, errors = _rows_and_errors(one)
    other_rows, other_errors = _rows_and_errors(other)
    return (errors + prior) * (other_rows - other_errors) > (other_errors + prior) * (rows - errors)


@step
def mask_of(line: np.ndarray, start: int, end: int, mask: int) -> int:
    """Add a run of the line's bins to a mask."""
    for at in range(start, end):
        mask |= 1 << line[at, _BIN]
    return mask
