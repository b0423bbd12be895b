"""What the sums become when one column of a point moves, for every cell that it can move to."""

from collections.abc import Sequence

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, Trees
from whytree._engine.jit import inline, int64, kernel
from whytree._engine.route import child, leaf_of


def sums_after_moves(
    trees: Trees, points: np.ndarray, columns: Sequence[int] | None = None
) -> np.ndarray:
    """Return sums of shape (points, cells, slots), for the cells of these columns or of all.

    They are added in float64 and not in the library's order, so they guide searches and prove
    nothing. Where no tree changes between two intervals, their sums are equal.
    """
    first_cell = trees.layout.first_cell
    if columns is None:
        offsets, n_cells = first_cell[:-1], first_cell[-1]
    else:
        sizes = np.diff(first_cell)[columns]
        offsets, n_cells = np.full(len(first_cell) - 1, -1), sizes.sum()
        offsets[columns] = np.cumsum(sizes) - sizes
    sums = np.zeros((len(points), n_cells, len(trees.start)))
    scratch = np.empty(len(offsets), np.int64), np.empty(len(trees.start))
    _fill_moves(trees, np.array(points, np.int32), offsets, sums, *scratch)
    return sums


@kernel
def _fill_moves(
    trees: Trees,
    points: np.ndarray,
    offsets: np.ndarray,
    sums: np.ndarray,
    last_tree: np.ndarray,
    own: np.ndarray,
) -> None:
    for row in range(len(points)):
        point = points[row]
        for column in range(len(offsets)):
            last_tree[column] = -1
        for slot in range(len(own)):
            own[slot] = trees.start[slot]
        for tree in range(len(trees.roots)):
            node = trees.roots[tree]
            leaf = leaf_of(trees, node, point)
            for k in range(trees.values.shape[1]):
                own[trees.first_slot[tree] + k] += trees.values[leaf, k]
            while node != leaf:
                column = trees.nodes[node, COLUMN]
                if offsets[column] >= 0 and last_tree[column] != tree:
                    last_tree[column] = tree
                    _add_changes(trees, tree, node, leaf, point, sums[row], offsets[column])
                node = child(trees, node, point)
        for column in range(len(offsets)):
            if offsets[column] >= 0:
                _accumulate(trees, column, own, sums[row], offsets[column])


@inline
def _add_changes(
    trees: Trees, tree: int, top: int, leaf: int, point: np.ndarray, sums: np.ndarray, offset: int
) -> None:
    """Add how one tree changes: from the cell before in a range, and otherwise from `leaf`."""
    column, layout = trees.nodes[top, COLUMN], trees.layout
    ranged, home = layout.ranged[column], point[column]
    cell, former = int64(0), leaf
    while cell < layout.first_cell[column + 1] - layout.first_cell[column]:
        point[column], node, last = cell, top, max(ranged - 1, cell)
        while trees.nodes[node, COLUMN] != LEAF:
            if trees.nodes[node, COLUMN] == column and cell <= trees.nodes[node, CUT]:
                last = min(last, int64(trees.nodes[node, CUT]))
            node = child(trees, node, point)
        former = former if cell < ranged else leaf
        for k in range(trees.values.shape[1]):
            change = trees.values[node, k] - trees.values[former, k]
            sums[offset + cell, trees.first_slot[tree] + k] += change
        cell, former = last + 1, node
    point[column] = home


@inline
def _accumulate(trees: Trees, column: int, own: np.ndarray, sums: np.ndarray, offset: int) -> None:
    layout = trees.layout
    for slot in range(len(own)):
        total = own[slot]
        for cell in range(layout.first_cell[column + 1] - layout.first_cell[column]):
            total = total if cell < layout.ranged[column] else own[slot]
            total += sums[offset + cell, slot]
            sums[offset + cell, slot] = total / trees.divisor
