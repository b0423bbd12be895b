"""Try, in one pass over the trees, all of a point's *neighbours*: those that differ in one column.

`rule_out` finds the neighbours at which a goal fails. A point that only just meets the goal has
many, and each of them spares the prover a query. `sums_after_moves` returns every neighbour's sums.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, ROOT, Goals, Layout, Trees
from whytree._engine.boxes import (
    cell_count,
    copy_span,
    entry_of,
    has_cell,
    is_free,
    narrow,
    narrow_to_exclude,
    ordered_span,
)
from whytree._engine.jit import brief_kernel, index, inline, int64, kernel, lowest_bit, step
from whytree._engine.records import by_address
from whytree._engine.route import child, floor_of, leaf_of

_SKIPPED = 2**62  # a `last_unit` above every unit, so that the column is never followed


@by_address
class Neighbours(NamedTuple):
    """Scratch space, and the findings of its last use."""

    # (cells) how the sum changes if a column moves to a cell. At first, a ranged cell holds only
    # the difference from the cell before it.
    change: np.ndarray
    last_unit: np.ndarray  # (columns) the last unit that was followed along the column
    stack: np.ndarray  # a node, then the entry of the cells that reach it
    failing: np.ndarray  # (columns) a cell newly found to fail, or -1

    @classmethod
    def empty(cls, trees: Trees) -> "Neighbours":
        """Make the scratch space."""
        layout = trees.layout
        n_columns = len(trees.layout.ranged)
        return cls(
            np.empty(layout.first_cell[-1], np.int64),
            np.empty(n_columns, np.int64),
            np.empty((trees.depth + 2, 1 + np.diff(layout.entry).max()), np.int64),
            np.empty(n_columns, np.int64),
        )


@brief_kernel
def clamp(layout: Layout, box: np.ndarray, home: np.ndarray, point: np.ndarray) -> None:
    """Move a point into a box around `home`: to the nearest interval, or else to `home`."""
    for column in range(len(point)):
        if not has_cell(layout, box, column, point[column]):
            low, high = ordered_span(layout, box, column)
            ordered = point[column] < layout.ordered[column] and low <= high
            point[column] = min(max(point[column], low), high) if ordered else home[column]


@kernel
def rule_out(
    trees: Trees,
    goals: Goals,
    point: np.ndarray,
    home: np.ndarray,
    box: np.ndarray,
    limit: np.ndarray,
    share: float,
    near: Neighbours,
) -> int:
    """Move a point into a box around `home`, and narrow `limit` by the point's neighbours.

    There must be one goal. The point's margin is how far its sum lies above that goal. A cell
    outside the box leaves `limit` if moving the point to it would use up more than `share` of the
    margin. With a share of 1, those are the cells at which the goal fails. Returns the work done.
    """
    clamp(trees.layout, box, home, point)
    for cell in range(len(near.change)):
        near.change[cell] = 0
    for column in range(len(point)):
        near.last_unit[column] = _SKIPPED if is_free(trees.layout, box, limit, column) else -1
    margin = -goals.hopeless_below[0]
    work = 0
    for unit in range(len(goals.units)):
        node = index(goals.units[unit, ROOT])
        own = floor_of(trees, goals, unit, leaf_of(trees, node, point))
        margin += own
        while trees.nodes[node, COLUMN] != LEAF:
            column = index(trees.nodes[node, COLUMN])
            if near.last_unit[column] < unit:
                near.last_unit[column] = unit
                work += _follow(trees, goals, unit, node, point, limit, own, near)
            node = index(child(trees, node, point))
    for column in range(len(point)):
        near.failing[column] = -1
        if near.last_unit[column] != _SKIPPED:
            _cut_off(trees.layout, column, box, limit, int(share * margin), near)
    return work + 4 * len(goals.units)


@inline
def _follow(
    trees: Trees,
    goals: Goals,
    unit: int,
    start: int,
    point: np.ndarray,
    limit: np.ndarray,
    own: int,
    near: Neighbours,
) -> int:
    """Go to each leaf that the point can reach by moving along a node's column. Count the nodes."""
    column = index(trees.nodes[start, COLUMN])
    stack = near.stack
    at, end = entry_of(trees.layout, column)
    stack[0, 0] = start
    top = 1
    width = 1 + end - at
    visited = 0
    copy_span(limit, at, end, stack[0], 1)
    while top > 0:
        visited += 1
        row = stack[index(top - 1)]
        node = index(row[0])
        if trees.nodes[node, COLUMN] == LEAF:
            _add_change(trees.layout, column, row, floor_of(trees, goals, unit, node) - own, near)
            top -= 1
        elif trees.nodes[node, COLUMN] != column:
            row[0] = child(trees, node, point)
        else:
            left = stack[index(top)]
            cut = trees.nodes[node, CUT]
            mask = trees.nodes[node, MASK]
            copy_span(row, 0, width, left, 0)
            narrow(left, 1, width, cut, trees.masks, mask, True)
            narrow(row, 1, width, cut, trees.masks, mask, False)
            left[0] = node + 1
            row[0] = trees.nodes[node, RIGHT]
            if _is_empty(row, width):
                copy_span(left, 0, width, row, 0)
            elif not _is_empty(left, width):
                top += 1
    return visited


@inline
def _is_empty(row: np.ndarray, width: int) -> bool:
    bits = 0
    for word in range(3, width):
        bits |= row[word]
    return (bits == 0) & (row[1] > row[2])


@inline
def _add_change(layout: Layout, column: int, row: np.ndarray, by: int, near: Neighbours) -> None:
    """Add to the change of the cells in a row of `near.stack`."""
    first = layout.first_cell[column]
    ranged = layout.ranged[column]
    if row[1] <= row[2]:
        near.change[index(first + row[1])] += by
        if row[2] + 1 < ranged:
            near.change[index(first + row[2] + 1)] -= by
    for word in range(layout.entry[column + 1] - layout.entry[column] - 2):
        bits = row[3 + word] if by != 0 else 0
        while bits != 0:
            near.change[index(first + ranged + 64 * word + lowest_bit(bits))] += by
            bits &= bits - 1


@step
def _cut_off(
    layout: Layout, column: int, box: np.ndarray, limit: np.ndarray, margin: int, near: Neighbours
) -> None:
    """Remove from `limit` the cells that lose over `margin`, and any intervals beyond them."""
    first = layout.first_cell[column]
    least = -margin
    low, high = ordered_span(layout, box, column)
    for cell in range(cell_count(layout, column)):
        if 0 < cell < layout.ranged[column]:
            near.change[first + cell] += near.change[first + cell - 1]
        fails = near.change[first + cell] < -margin and has_cell(layout, limit, column, cell)
        if fails and not has_cell(layout, box, column, cell):
            if near.change[first + cell] < least:
                least = near.change[first + cell]
                near.failing[column] = cell
            inwards = cell - 1 if cell > high else cell + 1
            if cell >= layout.ordered[column] or low <= high:
                narrow_to_exclude(layout, limit, column, cell, inwards)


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
        offsets = np.full(len(first_cell) - 1, -1)
        n_cells = sizes.sum()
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
                    _add_tree_moves(trees, tree, node, leaf, point, sums[row], offsets[column])
                node = child(trees, node, point)
        for column in range(len(offsets)):
            if offsets[column] >= 0:
                _accumulate(trees, column, own, sums[row], offsets[column])


@inline
def _add_tree_moves(
    trees: Trees, tree: int, top: int, leaf: int, point: np.ndarray, sums: np.ndarray, offset: int
) -> None:
    """Add how one tree's value changes as the column that `top` tests moves to each cell.

    A ranged cell gets the difference from the cell before it, and a loose cell that from `leaf`.
    """
    column = trees.nodes[top, COLUMN]
    layout = trees.layout
    ranged = layout.ranged[column]
    home = point[column]
    cell = int64(0)
    former = leaf
    while cell < layout.first_cell[column + 1] - layout.first_cell[column]:
        point[column] = cell
        node = top
        last = max(ranged - 1, cell)
        while trees.nodes[node, COLUMN] != LEAF:
            if trees.nodes[node, COLUMN] == column and cell <= trees.nodes[node, CUT]:
                last = min(last, int64(trees.nodes[node, CUT]))
            node = child(trees, node, point)
        former = former if cell < ranged else leaf
        for k in range(trees.values.shape[1]):
            change = trees.values[node, k] - trees.values[former, k]
            sums[offset + cell, trees.first_slot[tree] + k] += change
        cell = last + 1
        former = node
    point[column] = home


@inline
def _accumulate(trees: Trees, column: int, own: np.ndarray, sums: np.ndarray, offset: int) -> None:
    """Turn a column's differences into sums, starting from the point's `own`."""
    layout = trees.layout
    for slot in range(len(own)):
        total = own[slot]
        for cell in range(layout.first_cell[column + 1] - layout.first_cell[column]):
            total = total if cell < layout.ranged[column] else own[slot]
            total += sums[offset + cell, slot]
            sums[offset + cell, slot] = total / trees.divisor
