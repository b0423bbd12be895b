"""Shapley values where a path may test more players than a pattern holds: a walk for each row.

The reference rows go down the tree with the row. Those that a node sends the other way are followed
down both sides: with the node's player taken from the row, and with it taken from the reference.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Trees
from whytree._engine.jit import index, inline, int64, kernel
from whytree._engine.patterns import goes_left
from whytree._engine.records import by_address
from whytree._engine.tally import LeafScore

# In the walk, where a player's values come from. A player is *settled* once that is decided.
_EITHER, _ROW, _REFERENCE = range(3)
# Fields of a branch of the walk: its node, its stretch of `Walk.order`, how many players were
# settled before it, and the player that it settles, with that player's source.
_START_NODE, _FIRST_ROW, _END_ROW, _SETTLED, _PLAYER, _SOURCE = range(6)


def walked_totals(
    trees: Trees, score: LeafScore, cells: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Return (rows, players): the Shapley values, summed over the reference's `cells`."""
    totals = np.zeros((len(points), score.player_of.max() + 1))
    walk = Walk.of(trees, cells, score)
    for point, total in zip(points, totals, strict=True):
        _add_walked(trees, score.extents, score.worth, score.weights, walk, point, total)
    return totals


@by_address
class Walk(NamedTuple):
    """The reference, and the room in which one thread walks it."""

    cells: np.ndarray  # (columns, rows)
    sizes: np.ndarray  # as in `LeafScore`
    player_of: np.ndarray  # (columns)
    order: np.ndarray  # the reference's rows. Each branch works on a stretch of them
    source: np.ndarray  # (players)
    settled: np.ndarray  # the players that have a source, in the order in which they got it
    pending: np.ndarray  # (players + 1, sources) at [n], still to add for each of the first n
    stack: np.ndarray  # the branches still to walk

    @classmethod
    def of(cls, trees: Trees, cells: np.ndarray, score: LeafScore) -> "Walk":
        """Make the room."""
        player_of = score.player_of
        order = np.arange(cells.shape[1])
        source, settled = (np.zeros(len(player_of), np.int64) for _ in range(2))
        stack = np.empty((2 * trees.depth + 3, 6), np.int64)
        pending = np.zeros((len(player_of) + 1, 3))
        return cls(cells, score.sizes, player_of, order, source, settled, pending, stack)


@inline
def _push(
    walk: Walk, top: int, node: int, start: int, end: int, settled: int, player: int, source: int
) -> int:
    """Push a branch unless it has no rows, and return the stack's new top."""
    branch = walk.stack[index(top)]
    branch[_START_NODE], branch[_FIRST_ROW], branch[_END_ROW] = node, start, end
    branch[_SETTLED], branch[_PLAYER], branch[_SOURCE] = settled, player, source
    return top + 1 if start < end else top


@inline
def _partition(trees: Trees, walk: Walk, node: int, left: bool, start: int, end: int) -> int:
    """Move the rows that go this way to the front of a stretch, and return where they end."""
    column, cut, mask = trees.nodes[node, COLUMN], trees.nodes[node, CUT], trees.nodes[node, MASK]
    ranged = trees.layout.ranged[index(column)]
    cells = walk.cells[index(column)]
    order = walk.order
    middle = start
    for at in range(start, end):
        row = order[index(at)]
        order[index(at)] = order[index(middle)]
        order[index(middle)] = row
        middle += int64(goes_left(trees, cut, mask, ranged, cells[index(row)]) == left)
    return middle


@inline
def _size(walk: Walk, start: int, end: int) -> int:
    """Return how many rows a stretch stands for."""
    if len(walk.sizes) == 0:
        return end - start
    size = int64(0)
    for at in range(start, end):
        size += walk.sizes[walk.order[at]]
    return size


@inline
def _descend(
    trees: Trees, walk: Walk, point: np.ndarray, top: int, node: int, start: int, end: int, n: int
) -> tuple[int, int, int]:
    """Go down with the rows that need only the `n` settled players, and push the other branches.

    Return the stack's top, a leaf, and how many rows reach it.
    """
    while start < end and trees.nodes[index(node), COLUMN] != LEAF:
        node = index(node)
        test = trees.nodes[node]
        column = index(int64(test[COLUMN]))
        right = int64(test[RIGHT])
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
        node = own
        end = middle
    return top, node, _size(walk, start, end)


@inline
def _unsettle(walk: Walk, settled: int, keep: int, totals: np.ndarray) -> int:
    """Unsettle all but the first `keep` players, and add their pending amounts to `totals`.

    Returns how many of them took their values from the row.
    """
    from_row = int64(0)
    pending = walk.pending
    for before in range(settled - 1, keep - 1, -1):
        at = index(before + 1)
        player = index(walk.settled[index(before)])
        source = index(walk.source[player])
        totals[player] += pending[at, source]
        from_row += int64(source == _ROW)
        walk.source[player] = _EITHER
        for kind in _ROW, _REFERENCE:  # the earlier players get the same amounts
            pending[index(before), kind] += pending[at, kind]
            pending[at, kind] = 0
    return from_row


@kernel
def _add_walked(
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
            from_row -= _unsettle(walk, settled, branch[_SETTLED], totals)
            settled = branch[_SETTLED]
            if branch[_SOURCE] != _EITHER:
                walk.settled[index(settled)] = branch[_PLAYER]
                walk.source[index(branch[_PLAYER])] = branch[_SOURCE]
                settled += 1
                from_row += int64(branch[_SOURCE] == _ROW)
            node, start, end = branch[_START_NODE], branch[_FIRST_ROW], branch[_END_ROW]
            top, leaf, rows = _descend(trees, walk, point, top, node, start, end, settled)
            value = worth[index(leaf)] * rows
            others = index(settled - from_row)
            walk.pending[index(settled), _ROW] += value * weights[others, index(from_row)]
            walk.pending[index(settled), _REFERENCE] -= value * weights[index(from_row), others]
        _unsettle(walk, settled, zero, totals)
