"""Count the background rows inside many boxes."""

import numpy as np

from whytree._engine.arrays import Background, Layout
from whytree._engine.boxes import rows_inside
from whytree._engine.jit import kernel


def coverage_of(
    layout: Layout, background: Background, boxes: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return the share of the background in each box, on its `columns`, which end at a -1."""
    rows, counts = np.empty(background.cells.shape[1], np.int32), np.empty(len(boxes), np.int64)
    _count(layout, background, boxes, columns, (columns >= 0).sum(axis=1), rows, counts)
    return counts / len(rows)


@kernel
def _count(
    layout: Layout,
    background: Background,
    boxes: np.ndarray,
    columns: np.ndarray,
    lengths: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
) -> None:
    for i in range(len(boxes)):
        counts[i] = rows_inside(layout, background, boxes[i], columns[i, : lengths[i]], rows)
