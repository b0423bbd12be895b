"""Shapley values for trees so deep that a tally would not fit: walk them once for each row.

The reference goes down with the row. Where some of it parts from the row, that part goes both
ways: with the node's player taken from the row, and with it taken from the reference.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Trees
from whytree._engine.jit import index, inline, int64, kernel
from whytree._engine.records import by_address
from whytree._engine.tally import goes_left

# Where a player's values come from.
_EITHER, _ROW, _REFERENCE = range(3)


@by_address
class Walk(NamedTuple):
    """The reference, and the room in which one thread walks it."""

    cells: np.ndarray  # (columns, rows)
    player_of: np.ndarray  # (columns)
    order: np.ndarray  # the reference's rows. Each branch works on a stretch of them
    source: np.ndarray  # (players)
    settled: np.ndarray  # the players that have a source, in the order in which they got it
    owed: np.ndarray  # (players + 1, sources) what leaves owe to each of the first so many players
    # Branches to come: node, stretch, players settled before it, and a player with its source.
    stack: np.ndarray

    @classmethod
    def of(cls, trees: Trees, cells: np.ndarray, player_of: np.ndarray) -> "Walk":
        """Make the room."""
        source, settled = (np.zeros(len(player_of), np.int64) for _ in range(2))
        stack = np.empty((2 * trees.depth + 3, 6), np.int64)
        owed = np.zeros((len(player_of) + 1, 3))
        return cls(cells, player_of, np.arange(cells.shape[1]), source, settled, owed, stack)


@inline
def _push(
    walk: Walk, top: int, node: int, start: int, end: int, settled: int, player: int, source: int
) -> int:
    branch = walk.stack[index(top)]
    branch[0], branch[1], branch[2] = node, start, end
    branch[3], branch[4], branch[5] = settled, player, source
    return top + 1 if start < end else top


@inline
def _partition(trees: Trees, walk: Walk, node: int, left: bool, start: int, end: int) -> int:
    """Move the rows that go this way to the front of a stretch, and return where they end."""
    column, cut, mask = trees.nodes[node, COLUMN], trees.nodes[node, CUT], trees.nodes[node, MASK]
    ranged, cells, order = trees.layout.ranged[index(column)], walk.cells[index(column)], walk.order
    middle = start
    for at in range(start, end):
        row = order[index(at)]
        order[index(at)], order[index(middle)] = order[index(middle)], row
        middle += int64(goes_left(trees, cut, mask, ranged, cells[index(row)]) == left)
    return middle


@inline
def _descend(
    trees: Trees, walk: Walk, point: np.ndarray, top: int, node: int, start: int, end: int, n: int
) -> tuple[int, int, int]:
    """Go down with the rows that settle no more than the `n` players, and push the other branches.

    Return the stack's top, a leaf, and how many rows reach it.
    """
    while start < end and trees.nodes[index(node), COLUMN] != LEAF:
        node = index(node)
        test = trees.nodes[node]
        column, right = index(int64(test[COLUMN])), int64(test[RIGHT])
        left = goes_left(trees, test[CUT], test[MASK], trees.layout.ranged[column], point[column])
        own, other = (node + 1, right) if left else (right, node + 1)
        player = index(walk.player_of[column])
        source = walk.source[player]
        middle = end if source == _ROW else _partition(trees, walk, node, left, start, end)
        if source == _REFERENCE and middle == start:
            node = other
            continue
        if source == _REFERENCE:
            top = _push(walk, top, other, middle, end, n, player, int64(_EITHER))
        elif middle < end:
            top = _push(walk, top, own, middle, end, n, player, int64(_ROW))
            top = _push(walk, top, other, middle, end, n, player, int64(_REFERENCE))
        node, end = own, middle
    return top, node, end - start


@inline
def _release(walk: Walk, settled: int, keep: int, totals: np.ndarray) -> int:
    """Pay the players settled after the first `keep`. Return how many were the row's."""
    from_row, owed = int64(0), walk.owed
    for before in range(settled - 1, keep - 1, -1):
        at, player = index(before + 1), index(walk.settled[index(before)])
        source = index(walk.source[player])
        totals[player] += owed[at, source]
        from_row += int64(source == _ROW)
        walk.source[player] = _EITHER
        for kind in _ROW, _REFERENCE:  # the earlier players are owed the same
            owed[index(before), kind] += owed[at, kind]
            owed[at, kind] = 0
    return from_row


@kernel
def add_walked(
    trees: Trees,
    extents: np.ndarray,
    worth: np.ndarray,
    weights: np.ndarray,
    walk: Walk,
    point: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add to `totals` (players) one row's Shapley values, summed over the reference."""
    zero = int64(0)
    for tree in range(len(extents)):
        top = _push(walk, zero, extents[tree, 0], zero, len(walk.order), zero, zero, zero)
        settled = from_row = zero
        while top > 0:
            top -= 1
            branch = walk.stack[index(top)]
            from_row -= _release(walk, settled, branch[3], totals)
            settled = branch[3]
            if branch[5] != _EITHER:
                walk.settled[index(settled)], walk.source[index(branch[4])] = branch[4], branch[5]
                settled += 1
                from_row += int64(branch[5] == _ROW)
            node, start, end = branch[0], branch[1], branch[2]
            top, leaf, rows = _descend(trees, walk, point, top, node, start, end, settled)
            value, others = worth[index(leaf)] * rows, index(settled - from_row)
            walk.owed[index(settled), _ROW] += value * weights[others, index(from_row)]
            walk.owed[index(settled), _REFERENCE] -= value * weights[index(from_row), others]
        _release(walk, settled, zero, totals)
