"""Merge each column's cells into at most 64 bins, so that a candidate condition is one word."""

from dataclasses import dataclass

import numpy as np

from whytree._engine.boxes import add_cells, clear_column
from whytree._methods.context import Context, once_per_explainer
from whytree._methods.draws import Pools
from whytree._space.columns import Column

WIDTH = 64
_INTERVALS = 32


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
