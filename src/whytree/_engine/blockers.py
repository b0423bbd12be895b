"""The frontier's bound for small trees, from a count at each leaf of the tests that block it.

A test *blocks* the leaves on a side that the box does not enter. A tree's leaves are ranked, worst
first, and their counts fill one vector. So the worst leaf that a box reaches is the first whose
count is 0, and no tree is walked. The bound equals the one that walking the trees gives.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from whytree._engine.arrays import (
    COLUMN,
    CUT,
    GOAL,
    LEAF,
    MASK,
    MINUS,
    PLUS,
    RIGHT,
    ROOT,
    Goals,
    Trees,
)
from whytree._engine.jit import choose, index, inline, int64, lowest_bit, step
from whytree._engine.records import by_address

_LEAVES = 64
_ENTRY = 3  # a column's length in a box, if its loose cells fit in one word
# Fields of a test: its unit, cut and mask, and the leaves on either side as bits by rank.
_UNIT, _CUT, _MASK, _LEFT, _RIGHT = range(5)


@by_address
class Blockers(NamedTuple):
    """The tests of all units, and the counts for one box. If not in use, they hold no unit."""

    tests: np.ndarray  # (5, tests) by column, and then by cut
    first_test: np.ndarray  # (cells + 1) by the cell after which a test cuts
    floors: np.ndarray  # (units, leaves) by rank
    counts: np.ndarray  # (units, leaves) They may be too high past the worst leaf reached
    worst: np.ndarray  # (units) the rank of that leaf
    opened: np.ndarray  # scratch: the leaves that each test has ceased to block
    undo: np.ndarray  # (tests + 1, 3) for the trial: a unit, its opened leaves, its former worst
    changes: np.ndarray  # (1) the length of `undo`

    @classmethod
    def of(cls, trees: Trees, units: np.ndarray) -> "Blockers":
        """List the units' tests, or none if a tree has over 64 leaves or a column over 64 bits."""
        if len(units) == 0:
            none = np.empty((0, 0), np.int64)
            changes = np.zeros(1, np.int64)
            flat = none.ravel()
            return cls(none, flat, none, none.astype(np.int8), flat, flat, none, changes)
        tree_sizes = np.diff(trees.roots, append=len(trees.nodes))
        sizes = tree_sizes[trees.roots.searchsorted(units[:, ROOT])]
        if sizes.max() > 2 * _LEAVES or np.diff(trees.layout.entry).max() > _ENTRY:
            return cls.of(trees, units[:0])

        # Lay the units' trees end to end. These arrays have an item for each node of each unit.
        unit = np.repeat(np.arange(len(sizes)), sizes)
        place = np.arange(len(unit))
        root_place = (np.cumsum(sizes) - sizes)[unit]
        node = units[unit, ROOT] + place - root_place
        column, cut, mask, right = trees.nodes[node][:, [COLUMN, CUT, MASK, RIGHT]].T
        is_leaf = column == LEAF
        right_place = np.where(is_leaf, place, place + right - node)

        # Rank each unit's leaves, worst first. Its inner nodes sort after them.
        floor = trees.floors[node, units[unit, PLUS]] + trees.floors[node, units[unit, MINUS]]
        order = np.lexsort((floor, ~is_leaf, unit))
        rank = order.argsort() - root_place
        leaves = np.flatnonzero(is_leaf)
        floors = np.zeros((len(sizes), _LEAVES), np.int64)
        floors[unit[leaves], rank[leaves]] = floor[leaves]
        sides = _leaves_by_side(np.where(is_leaf, 1 << rank, 0), right_place, trees.depth)

        # Sort the tests by the cell after which they cut, so that a growing range passes a stretch.
        first_cell = trees.layout.first_cell
        inner = np.flatnonzero(~is_leaf)
        start, end = first_cell[column[inner]], first_cell[column[inner] + 1]
        cell = (start + cut[inner]).clip(start, end - 1)
        inner = inner[cell.argsort()]
        tests = np.stack([field[inner] for field in (unit, cut, mask, *sides)])
        tests[_MASK] = trees.masks[tests[_MASK]]
        return cls(
            tests=tests,
            first_test=np.sort(cell).searchsorted(np.arange(first_cell[-1] + 1)),
            floors=floors,
            counts=np.empty(floors.shape, np.int8),
            worst=np.empty(len(sizes), np.int64),
            opened=np.empty(len(inner), np.int64),
            undo=np.empty((len(inner) + 1, 3), np.int64),
            changes=np.zeros(1, np.int64),
        )


def _leaves_by_side(bit: np.ndarray, right: np.ndarray, depth: int) -> list[np.ndarray]:
    """Return the bits of the leaves below each node's left child, and those below its right.

    `bit` is 0 at an inner node. `right` is the place of the right child, or a leaf's own place.
    """
    last = right  # becomes each subtree's last node: every pass doubles the steps to the right
    for _ in range(depth.bit_length()):
        last = last[last]
    # In preorder a subtree is a stretch of nodes, so its bits are a difference of running sums.
    running = np.cumsum(bit)
    return [running[right - 1] - running, running[last] - running[right - 1]]


@intrinsic
def _add(context: Any, counts: Any, unit: Any, leaves: Any, amount: Any) -> Any:
    """Add to the counts of some of a unit's leaves, and return the bits of those that are 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        byte = ir.IntType(8)
        vector = ir.VectorType(byte, _LEAVES)
        lanes = ir.VectorType(ir.IntType(32), _LEAVES)
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        place = builder.gep(builder.bitcast(data, vector.as_pointer()), [args[1]])
        # A cast to a vector of bits would be shorter, but is slow on ARM.
        word = builder.bitcast(args[2], ir.VectorType(byte, 8))
        spread = builder.shuffle_vector(word, word, lanes([i // 8 for i in range(_LEAVES)]))
        bits = builder.and_(spread, vector([1 << i % 8 for i in range(_LEAVES)]))
        added = builder.insert_element(vector(None), args[3], ir.IntType(32)(0))
        added = builder.shuffle_vector(added, added, lanes(None))
        old = builder.load(place, align=1)
        chosen = builder.icmp_signed("!=", bits, vector(None))
        new = builder.select(chosen, builder.add(old, added), old)
        builder.store(new, place, align=1)
        return builder.bitcast(builder.icmp_signed("==", new, vector(None)), ir.IntType(_LEAVES))

    return types.int64(counts, types.int64, types.int64, types.int8), generate


@inline
def _blocked(tests: np.ndarray, test: int, low: int, high: int, bits: int) -> int:
    """Return the leaves that a test blocks, if its column holds this range and these bits."""
    cut, mask = tests[_CUT, test], tests[_MASK, test]
    left = choose((low > cut) & (bits & mask == 0), tests[_LEFT, test], 0)
    return left | choose((high <= cut) & (bits & ~mask == 0), tests[_RIGHT, test], 0)


@step
def count_blockers(
    trees: Trees, goals: Goals, blockers: Blockers, box: np.ndarray, total: np.ndarray
) -> None:
    """Count afresh for a box that is not empty, and add each goal's bound to `total`."""
    for unit in range(len(blockers.worst)):
        for leaf in range(_LEAVES):
            blockers.counts[unit, leaf] = 0
    starts = trees.layout.first_cell
    for column in range(len(starts) - 1):
        at = _ENTRY * column
        low, high, bits = box[at], box[at + 1], box[at + 2]
        first = index(blockers.first_test[starts[column]])
        for test in range(first, blockers.first_test[starts[column + 1]]):
            leaves = _blocked(blockers.tests, index(test), low, high, bits)
            _add(blockers.counts, blockers.tests[_UNIT, index(test)], leaves, 1)
    for unit in range(len(blockers.worst)):
        reached = _add(blockers.counts, unit, 0, 0)  # adds nothing: only the zeros are wanted
        blockers.worst[unit] = lowest_bit(reached)
        total[goals.units[unit, GOAL]] += blockers.floors[unit, blockers.worst[unit]]


@inline
def tests_passed(
    trees: Trees, blockers: Blockers, column: int, old: np.ndarray, new: np.ndarray
) -> tuple[int, int]:
    """Return the stretch of tests that a column may have opened as it grew from box to box."""
    at = _ENTRY * column
    low, high = old[at], old[at + 1]
    start = trees.layout.first_cell[column]
    first, end = start, trees.layout.first_cell[column + 1]
    if old[at + 2] == new[at + 2] and low <= high:  # only the range grew, at one end or at both
        first = start + (new[at] if new[at] < low else high)
        end = start + (new[at + 1] if new[at + 1] > high else low)
    return blockers.first_test[first], blockers.first_test[end]


@inline
def unblock(
    goals: Goals,
    blockers: Blockers,
    column: int,
    old: np.ndarray,
    new: np.ndarray,
    first: int,
    length: int,
    spent: np.ndarray,
) -> None:
    """Follow a column's growth through some of its tests, and add the bounds' fall to `spent`."""
    at = index(_ENTRY * column)
    low, high, bits = old[at], old[at + 1], old[at + 2]
    new_low, new_high, new_bits = new[at], new[at + 1], new[at + 2]
    tests = blockers.tests
    first = index(first)
    for i in range(length):
        before = _blocked(tests, first + i, low, high, bits)
        blockers.opened[i] = before & ~_blocked(tests, first + i, new_low, new_high, new_bits)
    # Keep only the tests that opened a leaf worse than the unit's worst: no other can ever lower
    # the bound. All are written and only those are counted, which avoids a branch.
    undo = blockers.undo
    done = count = index(blockers.changes[0])
    for i in range(length):
        unit = index(tests[_UNIT, first + i])
        leaves = blockers.opened[i]
        undo[index(count), 0] = unit
        undo[index(count), 1] = leaves
        count += int64(lowest_bit(leaves) < blockers.worst[unit])
    blockers.changes[0] = count
    for i in range(count - done):
        unit = index(undo[done + i, 0])
        before = index(blockers.worst[unit])
        after = index(lowest_bit(_add(blockers.counts, unit, undo[done + i, 1], -1)))
        undo[done + i, 2] = before
        blockers.worst[unit] = after
        fall = blockers.floors[unit, before] - blockers.floors[unit, after]
        spent[index(goals.units[unit, GOAL])] += fall


@step
def block_again(blockers: Blockers) -> None:
    """Undo the trial."""
    for i in range(blockers.changes[0] - 1, -1, -1):
        unit = index(blockers.undo[index(i), 0])
        _add(blockers.counts, unit, blockers.undo[index(i), 1], 1)
        blockers.worst[unit] = blockers.undo[index(i), 2]
