"""Try, in one pass over the trees, every point that differs from a given one in a single column.

A point of a box that only just meets a goal has many failing neighbours outside the box. Each of
them spares the prover a query.
"""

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
from whytree._engine.jit import brief_kernel, index, inline, kernel, lowest_bit, step
from whytree._engine.records import by_address
from whytree._engine.route import child, floor_of, leaf_of

_SKIPPED = 2**62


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
        layout, n_columns = trees.layout, len(trees.layout.ranged)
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
    """Move a point into a box around `home`, and take from `limit` the cells that it cannot afford.

    Those lie outside the box, and would cost the point more than a share of its margin for the one
    goal. With a share of 1, the goal fails there. Returns the work done.
    """
    clamp(trees.layout, box, home, point)
    for cell in range(len(near.change)):
        near.change[cell] = 0
    for column in range(len(point)):
        near.last_unit[column] = _SKIPPED if is_free(trees.layout, box, limit, column) else -1
    margin, work = -goals.hopeless_below[0], 0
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
    column, stack = index(trees.nodes[start, COLUMN]), near.stack
    at, end = entry_of(trees.layout, column)
    stack[0, 0], top, width, visited = start, 1, 1 + end - at, 0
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
            left, cut, mask = stack[index(top)], trees.nodes[node, CUT], trees.nodes[node, MASK]
            copy_span(row, 0, width, left, 0)
            narrow(left, 1, width, cut, trees.masks, mask, True)
            narrow(row, 1, width, cut, trees.masks, mask, False)
            left[0], row[0] = node + 1, trees.nodes[node, RIGHT]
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
    first, ranged = layout.first_cell[column], layout.ranged[column]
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
    """Take a column's failing cells from `limit`, and with an interval all that lies beyond it."""
    first, least = layout.first_cell[column], -margin
    low, high = ordered_span(layout, box, column)
    for cell in range(cell_count(layout, column)):
        if 0 < cell < layout.ranged[column]:
            near.change[first + cell] += near.change[first + cell - 1]
        fails = near.change[first + cell] < -margin and has_cell(layout, limit, column, cell)
        if fails and not has_cell(layout, box, column, cell):
            if near.change[first + cell] < least:
                least, near.failing[column] = near.change[first + cell], cell
            inwards = cell - 1 if cell > high else cell + 1
            if cell >= layout.ordered[column] or low <= high:
                narrow_to_exclude(layout, limit, column, cell, inwards)
