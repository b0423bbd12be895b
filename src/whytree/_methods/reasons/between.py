"""The box of all inputs between a row and its typical values."""

import numpy as np

from whytree._engine.arrays import Layout
from whytree._engine.boxes import add_cells, fill_point
from whytree._engine.jit import int64, kernel
from whytree._models.ensemble import Ensemble
from whytree._models.rows import ParsedRows


def boxes_between(
    ensemble: Ensemble, rows: ParsedRows, others: ParsedRows, free: np.ndarray
) -> np.ndarray:
    """Return for each pair of rows the box of all cells between them, and all of `free` columns."""
    layout = ensemble.layout
    lows = np.minimum(rows.points, others.points)
    highs = np.maximum(rows.points, others.points)
    intervals = [len(column.uppers) for column in ensemble.columns]
    highs = np.where(highs < intervals, highs, lows)  # nothing lies between loose cells ...
    levels = []
    for i, column in enumerate(ensemble.columns):
        if column.numeric and column.levels:  # ... unless they hold numbers that are no codes
            ends = np.array([rows.values[i], others.values[i]])
            ends[np.isin(ends, column.codes)] = np.nan
            low = ends.min(axis=0)
            high = ends.max(axis=0)
            apart = np.flatnonzero(low < high)
            lows[apart, i] = column.uppers.searchsorted(low[apart])
            highs[apart, i] = column.uppers.searchsorted(high[apart])
            for cell, level in enumerate(column.levels, len(column.uppers)):
                inside = np.flatnonzero((low < level) & (level < high) & column.accepted[cell])
                levels += [(row, i, cell) for row in inside.tolist()]
    boxes = np.empty((len(rows), layout.entry[-1]), np.int64)
    _fill_boxes(layout, rows.points, others.points, lows, highs, boxes)
    for row, i, cell in levels:
        add_cells(layout, boxes[row], i, cell, cell)
    for i in np.flatnonzero(free).tolist():
        span = slice(layout.entry[i], layout.entry[i + 1])
        boxes[:, span] = ensemble.whole[span]
    return boxes


@kernel
def _fill_boxes(
    layout: Layout,
    points: np.ndarray,
    others: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    boxes: np.ndarray,
) -> None:
    for row in range(len(points)):
        fill_point(layout, points[row], boxes[row])
        for column in range(points.shape[1]):
            other = int64(others[row, column])
            add_cells(layout, boxes[row], column, other, other)
            add_cells(
                layout, boxes[row], column, int64(lows[row, column]), int64(highs[row, column])
            )
