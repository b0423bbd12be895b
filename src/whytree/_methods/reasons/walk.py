"""Shapley values for trees so deep that a tally would not fit: walk them once for each row.

The reference goes down with the row. Where some of it parts from the row, that part goes both
ways: with the node's player taken from the row, and with it taken from the reference.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Trees
from whytree._engine.jit import inline, int64, kernel
from whytree._engine.records import by_address
from whytree._methods.reasons.tally import goes_left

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
    # Branches to come: node, stretch, players settled before it, and a player with its source.
    stack: np.ndarray

    @classmethod
    def of(cls, trees: Trees, cells: np.ndarray, player_of: np.ndarray) -> "Walk":
        """Make the room."""
        source, settled = (np.zeros(len(player_of), np.int64) for _ in range(2))
        stack = np.empty((2 * trees.depth + 3, 6), np.int64)
        return cls(cells, player_of, np.arange(cells.shape[1]), source, settled, stack)


@inline
def _push(
    walk: Walk, top: int, node: int, start: int, end: int, settled: int, player: int, source: int
) -> int:
    branch = walk.stack[top]
    branch[0], branch[1], branch[2] = node, start, end
    branch[3], branch[4], branch[5] = settled, player, source
    return top + 1 if start < end else top


@inline
def _partition(trees: Trees, walk: Walk, node: int, left: bool, start: int, end: int) -> int:
    """Move the rows that go this way to the front of a stretch, and return where they end."""
    column, cut, mask = trees.nodes[node, COLUMN], trees.nodes[node, CUT], trees.nodes[node, MASK]
    ranged, cells, order = trees.layout.ranged[column], walk.cells[column], walk.order
    middle = start
    for at in range(start, end):
        row = order[at]
        order[at], order[middle] = order[middle], row
        middle += int64(goes_left(trees, cut, mask, ranged, cells[row]) == left)
    return middle


@inline
def _fork(
    trees: Trees, walk: Walk, point: np.ndarray, top: int, node: int, start: int, end: int, n: int
) -> int:
    """Push the branches below a node, at which `n` players are settled."""
    column, cut, mask = trees.nodes[node, COLUMN], trees.nodes[node, CUT], trees.nodes[node, MASK]
    left = goes_left(trees, cut, mask, trees.layout.ranged[column], point[column])
    right, player = int64(trees.nodes[node, RIGHT]), walk.player_of[column]
    own, other = (node + 1, right) if left else (right, node + 1)
    source, either = walk.source[player], int64(_EITHER)
    middle = end if source == _ROW else _partition(trees, walk, node, left, start, end)
    top = _push(walk, top, own, start, middle, n, player, either)
    if source == _REFERENCE:
        return _push(walk, top, other, middle, end, n, player, either)
    top = _push(walk, top, own, middle, end, n, player, int64(_ROW))
    return _push(walk, top, other, middle, end, n, player, int64(_REFERENCE))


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
        for player in range(len(walk.source)):
            walk.source[player] = _EITHER
        while top > 0:
            top -= 1
            branch = walk.stack[top]
            node, start, end = branch[0], branch[1], branch[2]
            while settled > branch[3]:
                settled -= 1
                from_row -= int64(walk.source[walk.settled[settled]] == _ROW)
                walk.source[walk.settled[settled]] = _EITHER
            if branch[5] != _EITHER:
                walk.settled[settled], walk.source[branch[4]] = branch[4], branch[5]
                settled += 1
                from_row += int64(branch[5] == _ROW)
            if trees.nodes[node, COLUMN] != LEAF:
                top = _fork(trees, walk, point, top, node, start, end, settled)
            elif worth[node] != 0:
                value, others = worth[node] * (end - start), settled - from_row
                gained, lost = value * weights[others, from_row], value * weights[from_row, others]
                for at in range(settled):
                    player = walk.settled[at]
                    totals[player] += gained if walk.source[player] == _ROW else -lost
