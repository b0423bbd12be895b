"""Lay each tree over its twin, to get trees whose leaves are pairs of leaves.

Twin trees hold every node twice. The second half tests copies of some columns, so a point stands
for two inputs that differ in those columns alone. Where both inputs reach the same subtree, the
overlay has one blank leaf, so little is left of most trees.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Trees
from whytree._engine.boxes import copy_span, narrow, reaches
from whytree._engine.jit import inline, int64, kernel, step
from whytree._engine.records import by_address

NO_LEAF = -1  # a side of a pair that adds nothing

# Where the two inputs can part: nowhere in a node's subtree, further down, or at the node.
_NOWHERE, _BELOW, _HERE = range(3)
# Which inputs an overlay follows once they have parted.
_BOTH, _FIRST, _SECOND = range(3)
# Fields of a fork, a test at which the box goes both ways. _A and _B are the two inputs' nodes, and
# _PLACE is the overlay's. From _SAVED on lies the column's entry as it was before the fork.
_A, _B, _TEST, _PLACE, _WENT_RIGHT, _SAVED = range(6)


@by_address
class Overlay(NamedTuple):
    """Room for the overlaid trees."""

    nodes: np.ndarray  # as in `Trees`
    pairs: np.ndarray  # (nodes, 2) at a leaf, the two inputs' leaves in the first half
    roots: np.ndarray
    parting: np.ndarray  # per node of the first half
    forks: np.ndarray
    most: int  # the most nodes in one overlaid tree: at least twice those of the largest tree

    @classmethod
    def empty(cls, twin: Trees, n_trees: int, most: int) -> "Overlay":
        """Make the room. Pages that are never written cost nothing."""
        widest = int(np.diff(twin.layout.entry).max())
        return cls(
            np.empty((n_trees * most, 4), np.int32),
            np.empty((n_trees * most, 2), np.int32),
            np.empty(2 * n_trees, np.int64),
            np.empty(len(twin.nodes) // 2, np.int8),
            np.empty((twin.depth + 1, _SAVED + widest), np.int64),
            most,
        )


@kernel
def overlay(twin: Trees, roots: np.ndarray, box: np.ndarray, out: Overlay) -> tuple[int, int]:
    """Overlay these trees within a box, and return how many trees and nodes that makes.

    A tree whose overlay would be too large becomes two, one for each input.
    """
    _mark_partings(twin, box, out.parting)
    n_trees = count = int64(0)
    for root in roots:
        for sides in range(3):  # _BOTH, and only if that is too large, _FIRST and _SECOND
            end = _overlay_tree(twin, root, sides, box, out, count)
            if end >= 0 and not _is_blank(out, count):
                out.roots[n_trees] = count
                n_trees += 1
                count = end
            if end >= 0 and sides == _BOTH:
                break
    return n_trees, count


@inline
def _mark_partings(twin: Trees, box: np.ndarray, parting: np.ndarray) -> None:
    """Work out for each node where below it the two inputs can part, within the box."""
    half = len(parting)
    for node in range(half - 1, -1, -1):
        parting[node] = _NOWHERE
        if twin.nodes[node, COLUMN] == LEAF:
            continue
        if parting[node + 1] != _NOWHERE or parting[twin.nodes[node, RIGHT]] != _NOWHERE:
            parting[node] = _BELOW
        if twin.nodes[node, COLUMN] != twin.nodes[node + half, COLUMN]:
            a_left, a_right = reaches(twin, box, node)
            b_left, b_right = reaches(twin, box, node + half)
            if (a_left and b_right) or (a_right and b_left):
                parting[node] = _HERE


@step
def _overlay_tree(
    twin: Trees, root: int, sides: int, box: np.ndarray, out: Overlay, first: int
) -> int:
    """Write one tree from node `first` on. Return where it ends, or -1 if it is too large."""
    a = root
    b = root
    top = int64(0)
    count = first
    while count - first < out.most:
        if a == b and out.parting[a] == _NOWHERE:
            a = b = NO_LEAF
        elif a == b and out.parting[a] == _HERE and sides != _BOTH:
            a, b = (a, NO_LEAF) if sides == _FIRST else (NO_LEAF, b)
        test = _next_test(twin, a, b)
        if test >= 0:
            left, right = reaches(twin, box, test)
            if left and right:
                _open_fork(twin, box, out, top, count, a, b, test)
                top += 1
                count += 1
            a, b = _descend(twin, a, b, test, left)
            continue
        _put_leaf(out, count, a, b)
        top, count = _close_forks(twin, box, out, top, count + 1)
        if top == 0:
            return count
        fork = out.forks[top - 1]
        out.nodes[fork[_PLACE], RIGHT] = count
        fork[_WENT_RIGHT] = 1
        _restore(twin, box, fork)
        _enter(twin, box, fork[_TEST], False)
        a, b = _descend(twin, fork[_A], fork[_B], fork[_TEST], False)
    for level in range(top - 1, -1, -1):
        _restore(twin, box, out.forks[level])
    return -1


@inline
def _next_test(twin: Trees, a: int, b: int) -> int:
    """Return the node to test next, or -1. An ancestor comes first, so the two can meet again."""
    a_open = a != NO_LEAF and twin.nodes[a, COLUMN] != LEAF
    b_open = b != NO_LEAF and twin.nodes[b, COLUMN] != LEAF
    if a_open and (a <= b or not b_open):
        return a
    return b + len(twin.nodes) // 2 if b_open else -1


@inline
def _descend(twin: Trees, a: int, b: int, test: int, left: bool) -> tuple[int, int]:
    """Return the two inputs' nodes after a test. A test that they share moves both."""
    half = len(twin.nodes) // 2
    below = test + 1 if left else int64(twin.nodes[test, RIGHT])
    if test >= half:
        return a, below - half
    shared = a == b and twin.nodes[a, COLUMN] == twin.nodes[a + half, COLUMN]
    return below, below if shared else b


@inline
def _open_fork(
    twin: Trees, box: np.ndarray, out: Overlay, top: int, place: int, a: int, b: int, test: int
) -> None:
    fork = out.forks[top]
    column = twin.nodes[test, COLUMN]
    fork[_A], fork[_B], fork[_TEST], fork[_PLACE], fork[_WENT_RIGHT] = a, b, test, place, 0
    copy_span(box, twin.layout.entry[column], twin.layout.entry[column + 1], fork, _SAVED)
    for field in (COLUMN, CUT, MASK):
        out.nodes[place, field] = twin.nodes[test, field]
    out.pairs[place, 0] = out.pairs[place, 1] = NO_LEAF
    _enter(twin, box, test, True)


@inline
def _close_forks(
    twin: Trees, box: np.ndarray, out: Overlay, top: int, count: int
) -> tuple[int, int]:
    """Leave the forks whose two sides are written. One with two blank sides becomes blank."""
    while top > 0 and out.forks[top - 1, _WENT_RIGHT]:
        top -= 1
        _restore(twin, box, out.forks[top])
        place = out.forks[top, _PLACE]
        if _is_blank(out, place + 1) and _is_blank(out, place + 2):
            _put_leaf(out, place, NO_LEAF, NO_LEAF)
            count = place + 1
    return top, count


@inline
def _enter(twin: Trees, box: np.ndarray, test: int, left: bool) -> None:
    column, cut, mask = twin.nodes[test, COLUMN], twin.nodes[test, CUT], twin.nodes[test, MASK]
    at, end = twin.layout.entry[column], twin.layout.entry[column + 1]
    narrow(box, at, end, cut, twin.masks, mask, left)


@inline
def _restore(twin: Trees, box: np.ndarray, fork: np.ndarray) -> None:
    column = twin.nodes[fork[_TEST], COLUMN]
    at, end = twin.layout.entry[column], twin.layout.entry[column + 1]
    copy_span(fork, _SAVED, _SAVED + end - at, box, at)


@inline
def _put_leaf(out: Overlay, place: int, a: int, b: int) -> None:
    for field in range(4):
        out.nodes[place, field] = LEAF
    out.pairs[place, 0], out.pairs[place, 1] = a, b


@inline
def _is_blank(out: Overlay, node: int) -> bool:
    return out.nodes[node, COLUMN] == LEAF and max(out.pairs[node, 0], out.pairs[node, 1]) < 0
