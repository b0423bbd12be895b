"""List, per tree, the leaves that a box reaches, worst first and each with what it requires.

A *requirement* is a column, with the cells of it that lead to the leaf. Branching only narrows the
box, so it works on these short lists instead of on the trees.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import (
    COLUMN,
    CUT,
    LEAF,
    MASK,
    MINUS,
    PLUS,
    RIGHT,
    ROOT,
    Goals,
    Layout,
    Trees,
)
from whytree._engine.boxes import copy_span, entry_of, narrow, reaches
from whytree._engine.jit import index, inline, int64, kernel, step
from whytree._engine.records import by_address
from whytree._engine.route import floor_of

# Fields of a leaf. START and END delimit its requirements in the pool.
SCORE, START, END, NEXT = range(4)
# Fields of a fork, a node at which the box goes both ways. _IS_FIRST says that no fork above it
# tests the same column. From _SAVED on lies the column's entry as it was before the fork.
_NODE, _WENT_RIGHT, _IS_FIRST, _SAVED = range(4)
# Counters.
LEAF_COUNT, _POOL_COUNT, WORK, TRAIL_COUNT = range(4)


@by_address
class Leaves(NamedTuple):
    """One linked list per unit. Row u heads unit u's list; its SCORE bounds all leaves left out."""

    rows: np.ndarray  # (capacity, 4)
    pool: np.ndarray  # requirements: a column, then a box entry for it
    trail: np.ndarray  # (capacity, 2) for undoing `unlink`: a row, and its former NEXT
    counters: np.ndarray
    forks: np.ndarray
    fork_count: np.ndarray  # (columns) forks on the way down that test the column

    @classmethod
    def empty(cls, trees: Trees, capacity: int) -> "Leaves":
        """Make room for about `capacity` leaves."""
        widest = int(np.diff(trees.layout.entry).max())
        return cls(
            np.empty((capacity, 4), np.int64),
            np.empty(16 * capacity, np.int64),
            np.empty((capacity, 2), np.int64),
            np.zeros(4, np.int64),
            np.empty((trees.depth + 1, _SAVED + widest), np.int64),
            np.zeros(len(trees.layout.ranged), np.int64),
        )


@kernel
def gather(trees: Trees, goals: Goals, box: np.ndarray, leaves: Leaves) -> bool:
    """Fill the lists. Returns False, with the box and the lists spoilt, if there is no room."""
    if len(goals.units) > len(leaves.rows):
        return False
    leaves.counters[LEAF_COUNT] = len(goals.units)
    leaves.counters[_POOL_COUNT] = leaves.counters[TRAIL_COUNT] = 0
    for unit in range(len(goals.units)):
        first = leaves.counters[LEAF_COUNT]
        leaves.rows[unit, SCORE] = _best_score(trees, goals, unit)
        if not _gather_unit(trees, goals, unit, box, leaves):
            return False
        _sort(leaves.rows, first, leaves.counters[LEAF_COUNT])
        previous = unit
        for leaf in range(first, leaves.counters[LEAF_COUNT]):
            leaves.rows[previous, NEXT] = leaf
            previous = leaf
        leaves.rows[previous, NEXT] = -1
    return True


@inline
def _best_score(trees: Trees, goals: Goals, unit: int) -> int:
    """Return the most that a unit can add to its goal.

    Leaves this good are not listed, which halves the lists of fully grown trees.
    """
    width = trees.values.shape[1]
    root = goals.units[unit, ROOT]
    plus, minus = goals.units[unit, PLUS], goals.units[unit, MINUS]
    highest = -trees.floors[root, plus + width] if plus < width else 0
    return highest - (trees.floors[root, minus - width] if minus < 2 * width else 0)


@inline
def _gather_unit(trees: Trees, goals: Goals, unit: int, box: np.ndarray, leaves: Leaves) -> bool:
    node = goals.units[unit, ROOT]
    top = 0
    visited = 0
    while node >= 0:
        visited += 1
        floor = floor_of(trees, goals, unit, node)
        if floor < leaves.rows[unit, SCORE]:
            if trees.nodes[node, COLUMN] != LEAF:
                left, right = reaches(trees, box, node)
                if left and right:
                    _open_fork(trees, box, leaves, top, node)
                    top += 1
                node = node + 1 if left else int64(trees.nodes[node, RIGHT])
                continue
            if not _add_leaf(trees, box, leaves, top, floor):
                return False
        node, top = _next_branch(trees, box, leaves, top)
    leaves.counters[WORK] += 2 * visited
    return True


@inline
def _open_fork(trees: Trees, box: np.ndarray, leaves: Leaves, top: int, node: int) -> None:
    column = trees.nodes[node, COLUMN]
    fork = leaves.forks[top]
    at, end = trees.layout.entry[column], trees.layout.entry[column + 1]
    fork[_NODE] = node
    fork[_WENT_RIGHT] = 0
    fork[_IS_FIRST] = leaves.fork_count[column] == 0
    leaves.fork_count[column] += 1
    copy_span(box, at, end, fork, _SAVED)
    narrow(box, at, end, trees.nodes[node, CUT], trees.masks, trees.nodes[node, MASK], True)


@inline
def _next_branch(trees: Trees, box: np.ndarray, leaves: Leaves, top: int) -> tuple[int, int]:
    """Back up to the last fork whose right side is still to do. Return that side and `top`."""
    while top > 0:
        fork = leaves.forks[top - 1]
        node = trees.nodes[fork[_NODE]]
        at, end = trees.layout.entry[node[COLUMN]], trees.layout.entry[node[COLUMN] + 1]
        copy_span(fork, _SAVED, _SAVED + end - at, box, at)
        if not fork[_WENT_RIGHT]:
            fork[_WENT_RIGHT] = 1
            narrow(box, at, end, node[CUT], trees.masks, node[MASK], False)
            return int64(node[RIGHT]), top
        leaves.fork_count[node[COLUMN]] -= 1
        top -= 1
    return -1, 0


@inline
def _add_leaf(trees: Trees, box: np.ndarray, leaves: Leaves, top: int, score: int) -> bool:
    """List a leaf, with the box's entries at the forks above it. Say whether there was room."""
    leaf = leaves.counters[LEAF_COUNT]
    used = leaves.counters[_POOL_COUNT]
    if leaf == len(leaves.rows) or used + top * leaves.forks.shape[1] > len(leaves.pool):
        return False
    leaves.rows[leaf, SCORE], leaves.rows[leaf, START] = score, used
    for i in range(top):
        if leaves.forks[i, _IS_FIRST]:
            column = trees.nodes[leaves.forks[i, _NODE], COLUMN]
            at, end = trees.layout.entry[column], trees.layout.entry[column + 1]
            leaves.pool[used] = column
            copy_span(box, at, end, leaves.pool, used + 1)
            used += 1 + end - at
    leaves.rows[leaf, END] = leaves.counters[_POOL_COUNT] = used
    leaves.counters[LEAF_COUNT] = leaf + 1
    return True


@step
def _sort(rows: np.ndarray, first: int, end: int) -> None:
    """Shell sort, since NumPy's sorts allocate."""
    gap = 1
    while gap * 9 < end - first:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(first + gap, end):
            score = rows[i, SCORE]
            start = rows[i, START]
            stop = rows[i, END]
            j = i
            while j - gap >= first and rows[j - gap, SCORE] > score:
                for field in range(NEXT):  # all but NEXT, which is filled in after sorting
                    rows[j, field] = rows[j - gap, field]
                j -= gap
            rows[j, SCORE], rows[j, START], rows[j, END] = score, start, stop
        gap //= 3


@inline
def _is_reached(layout: Layout, leaves: Leaves, leaf: int, box: np.ndarray) -> bool:
    pool = leaves.pool
    i = index(leaves.rows[leaf, START])
    while i < leaves.rows[leaf, END]:
        at, end = entry_of(layout, index(pool[i]))
        shared = pool[i + 3] & box[at + 2]
        for word in range(3, end - at):
            shared |= pool[i + 1 + word] & box[at + word]
        if (max(pool[i + 1], box[at]) > min(pool[i + 2], box[at + 1])) & (shared == 0):
            return False
        i = index(i + 1 + end - at)
    return True


@inline
def next_reached(layout: Layout, leaves: Leaves, row: int, box: np.ndarray) -> int:
    """Return the next leaf after a row that the box reaches, or -1, unlinking those between."""
    first = leaf = leaves.rows[row, NEXT]
    work = 1
    while leaf >= 0 and not _is_reached(layout, leaves, leaf, box):
        leaf = leaves.rows[leaf, NEXT]
        work += 1
    leaves.counters[WORK] += work
    if leaf != first:
        unlink(leaves, row, leaf)
    return leaf


@inline
def unlink(leaves: Leaves, row: int, following: int) -> None:
    """Skip the leaves between a row and a later one."""
    count = leaves.counters[TRAIL_COUNT]
    leaves.trail[count, 0] = row
    leaves.trail[count, 1] = leaves.rows[row, NEXT]
    leaves.rows[row, NEXT] = following
    leaves.counters[TRAIL_COUNT] = count + 1


@inline
def relink(leaves: Leaves, count: int) -> None:
    """Put back the leaves that were unlinked since the trail was this long."""
    for i in range(leaves.counters[TRAIL_COUNT] - 1, count - 1, -1):
        leaves.rows[leaves.trail[i, 0], NEXT] = leaves.trail[i, 1]
    leaves.counters[TRAIL_COUNT] = count
