"""Route points through the trees, and replay the library's arithmetic on points and boxes.

`sums_of` walks a table's rows down each tree. `sums_by_column` moves sets of rows instead, as bits,
so a split of a range costs one operation for 64 rows. That is faster while a tree has far fewer
nodes than there are rows.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import (
    COLUMN,
    CUT,
    DOUBTFUL,
    FAILS,
    HOLDS,
    LEAF,
    MASK,
    MINUS,
    PLUS,
    RIGHT,
    ROOT,
    Goals,
    Trees,
)
from whytree._engine.boxes import narrow, reaches
from whytree._engine.jit import brief_kernel, index, inline, int64, kernel, lowest_bit, step, uint64
from whytree._engine.records import by_address

_ROWS_IN_CACHE = 128  # their cells stay in the processor's nearest cache
_WALKS_PER_CALL = 2**22  # so that Ctrl-C is heard

_WORDS = 16  # in a set of rows
ROWS_AT_ONCE = 64 * _WORDS
_MOST_NODES = 512  # per tree. Larger trees are quicker to walk row by row


@inline
def child(trees: Trees, node: int, point: np.ndarray) -> int:
    """Return the child that a point enters."""
    column = index(trees.nodes[node, COLUMN])
    bit = point[column] - trees.layout.ranged[column]
    if bit < 0:
        left = point[column] <= trees.nodes[node, CUT]
    else:
        left = (trees.masks[trees.nodes[node, MASK] + (bit >> 6)] >> (bit & 63)) & 1 != 0
    return node + 1 if left else int64(trees.nodes[node, RIGHT])


@inline
def leaf_of(trees: Trees, node: int, point: np.ndarray) -> int:
    """Return the leaf below a node that a point reaches."""
    while trees.nodes[node, COLUMN] != LEAF:
        node = index(child(trees, node, point))
    return node


@inline
def floor_of(trees: Trees, goals: Goals, unit: int, node: int) -> int:
    """Return a bound on the least that the leaves below a node add to a unit's goal."""
    plus, minus = goals.units[unit, PLUS], goals.units[unit, MINUS]
    return trees.floors[node, plus] + trees.floors[node, minus]


@inline
def add_rounded(trees: Trees, total: float, value: float) -> float:
    """Add in the library's precision."""
    return np.float64(np.float32(total) + np.float32(value)) if trees.single else total + value


@kernel
def point_sums(trees: Trees, point: np.ndarray, sums: np.ndarray) -> None:
    """Add up a point's leaves in the library's order and precision."""
    for slot in range(len(sums)):
        sums[slot] = trees.start[slot]
    for tree in range(len(trees.roots)):
        leaf = leaf_of(trees, trees.roots[tree], point)
        first = trees.first_slot[tree]
        for k in range(trees.values.shape[1]):
            sums[first + k] = add_rounded(trees, sums[first + k], trees.values[leaf, k])
    for slot in range(len(sums)):
        sums[slot] /= trees.divisor


@kernel
def _add_trees(trees: Trees, points: np.ndarray, sums: np.ndarray, scratch: np.ndarray) -> None:
    """Add each tree's leaves to the points' sums, in the library's order and precision."""
    leaves, walking = scratch[0], scratch[1]
    for first in range(0, len(points), len(leaves)):
        block = points[first : first + len(leaves)]
        for tree in range(len(trees.roots)):
            _find_leaves(trees, trees.roots[tree], block, leaves, walking)
            for k in range(trees.values.shape[1]):
                slot = uint64(trees.first_slot[tree] + k)
                for i in range(len(block)):
                    row = uint64(first + i)
                    value = trees.values[leaves[i], k]
                    sums[row, slot] = add_rounded(trees, sums[row, slot], value)


@inline
def _find_leaves(
    trees: Trees, root: int, points: np.ndarray, leaves: np.ndarray, walking: np.ndarray
) -> None:
    """Take all points down a tree together, a level at a time, with no branch to mispredict."""
    for row in range(len(points)):
        leaves[row] = root
        walking[row] = row
    count = len(points) if trees.nodes[root, COLUMN] != LEAF else 0
    while count > 0:
        kept = 0
        for i in range(count):
            row = walking[i]
            node = leaves[row]
            column = uint64(trees.nodes[node, COLUMN])
            cell = points[row, column]
            bit = cell - trees.layout.ranged[column]
            word = trees.masks[uint64(trees.nodes[node, MASK] + (max(bit, 0) >> 6))]
            left = (cell <= trees.nodes[node, CUT]) | ((bit >= 0) & (word >> (bit & 63)))
            right = trees.nodes[node, RIGHT]
            # This is `node + 1 if left else right`, without a branch.
            below = uint64(right ^ ((right ^ (int64(node) + 1)) & -left))
            leaves[row] = below
            walking[uint64(kept)] = row
            kept += trees.nodes[below, COLUMN] != LEAF
        count = kept


@inline
def lead_of(goals: Goals, goal: int, sums: np.ndarray) -> float:
    """Return `sums[plus] - sums[minus]` for a goal's two slots."""
    plus, minus = goals.slots[goal, 0], goals.slots[goal, 1]
    return (sums[plus] if plus >= 0 else 0.0) - (sums[minus] if minus >= 0 else 0.0)


@brief_kernel
def judge(goals: Goals, goal: int, sums: np.ndarray) -> int:
    """Say whether a goal HOLDS or FAILS for these sums, or is DOUBTFUL."""
    lead = lead_of(goals, goal, sums)
    if lead >= goals.holds_from[goal]:
        return HOLDS
    return FAILS if lead < goals.fails_below[goal] else DOUBTFUL


@step
def replay_holds(trees: Trees, goals: Goals, goal: int, box: np.ndarray, stack: np.ndarray) -> bool:
    """Prove a goal on a box with no allowance for rounding.

    Rounded addition never falls when a term rises. So adding each tree's worst reachable value,
    as the library would, bounds the very floats that the library computes.
    """
    plus, minus = goals.slots[goal, 0], goals.slots[goal, 1]
    low = trees.start[plus] if plus >= 0 else 0.0
    negated_high = -trees.start[minus] if minus >= 0 else 0.0
    for unit in range(goals.first_unit[goal], goals.first_unit[goal + 1]):
        root, up, down = goals.units[unit, ROOT], goals.units[unit, PLUS], goals.units[unit, MINUS]
        low = add_rounded(trees, low, _least_value(trees, root, up, box, stack))
        negated_high = add_rounded(trees, negated_high, _least_value(trees, root, down, box, stack))
    return low / trees.divisor + negated_high / trees.divisor >= goals.holds_from[goal]


@step
def _least_value(trees: Trees, root: int, field: int, box: np.ndarray, stack: np.ndarray) -> float:
    """Return the least value that the box reaches in a tree, for a field of `Trees.floors`."""
    width = trees.values.shape[1]
    if field == 2 * width:  # the tree adds nothing to this sum
        return 0.0
    least = np.inf
    least_floor = 2**62
    top = 1
    stack[0] = root
    while top > 0:
        top -= 1
        node = stack[top]
        if trees.floors[node, field] > least_floor:
            continue
        if trees.nodes[node, COLUMN] == LEAF:
            value = (
                trees.values[node, field] if field < width else -trees.values[node, field - width]
            )
            least = min(least, value)
            least_floor = trees.floors[node, field]
            continue
        left, right = reaches(trees, box, node)
        stack[top] = node + 1
        top += left
        stack[top] = trees.nodes[node, RIGHT]
        top += right
    return least


@kernel
def keep_paths(trees: Trees, point: np.ndarray, roots: np.ndarray, box: np.ndarray) -> None:
    """Narrow the box until these trees send all of it where they send the point."""
    entry = trees.layout.entry
    for root in roots:
        node = root
        while trees.nodes[node, COLUMN] != LEAF:
            column, cut = trees.nodes[node, COLUMN], trees.nodes[node, CUT]
            below = child(trees, node, point)
            mask = trees.nodes[node, MASK]
            narrow(box, entry[column], entry[column + 1], cut, trees.masks, mask, below == node + 1)
            node = below


@kernel
def path_of(trees: Trees, root: int, point: np.ndarray, path: np.ndarray) -> int:
    """List in `path` a point's nodes from a root to its leaf, and return how many there are."""
    path[0] = root
    count = 1
    while trees.nodes[path[count - 1], COLUMN] != LEAF:
        path[count] = child(trees, path[count - 1], point)
        count += 1
    return count


def sums_of(trees: Trees, points: np.ndarray) -> np.ndarray:
    """Return the summed leaf vectors of a table of points, one row each."""
    points = np.ascontiguousarray(points, np.int32)
    sums = np.tile(trees.start, (len(points), 1))
    scratch = np.empty((2, _ROWS_IN_CACHE), np.uint32)
    rows = max(_ROWS_IN_CACHE, _WALKS_PER_CALL // len(trees.roots))
    for first in range(0, len(points), rows):
        _add_trees(trees, points[first : first + rows], sums[first : first + rows], scratch)
    sums /= trees.divisor
    return sums


@by_address
class RowSets(NamedTuple):
    """Scratch space. Each set of rows is `_WORDS` words of bits."""

    up_to: np.ndarray  # (cells, words) for a cell of a range, the rows in it or below it
    loose: np.ndarray  # (columns, words) the rows whose cell is not in the range
    waiting: np.ndarray  # (depth + 2, words) the rows of each node on the stack
    nodes: np.ndarray  # (depth + 2) those nodes


def sums_by_column(trees: Trees, cells: np.ndarray) -> np.ndarray:
    """Return what `sums_of` does, for a table of cells with the shape (columns, rows)."""
    if len(trees.nodes) > _MOST_NODES * len(trees.roots):
        return sums_of(trees, cells.T)
    sums = np.tile(trees.start, (cells.shape[1], 1))
    sizes = trees.layout.first_cell[-1], len(cells), trees.depth + 2
    up_to, loose, waiting = (np.empty((size, _WORDS), np.int64) for size in sizes)
    sets = RowSets(up_to, loose, waiting, np.empty(len(waiting), np.int64))
    for first in range(0, len(sums), ROWS_AT_ONCE):
        rows = slice(first, first + ROWS_AT_ONCE)
        _add_trees_by_sets(trees, np.ascontiguousarray(cells[:, rows], np.int32), sets, sums[rows])
    return sums / trees.divisor


@kernel
def _add_trees_by_sets(trees: Trees, cells: np.ndarray, sets: RowSets, sums: np.ndarray) -> None:
    """Do what `_add_trees` does, with sets of rows."""
    _fill_sets(trees, cells, sets)
    for tree in range(len(trees.roots)):
        for word in range(_WORDS):
            count = min(max(len(sums) - 64 * word, 0), 64)
            sets.waiting[0, word] = -1 if count == 64 else (1 << count) - 1
        sets.nodes[0] = trees.roots[tree]
        top = int64(0)
        while top >= 0:
            node = sets.nodes[top]
            if trees.nodes[node, COLUMN] == LEAF:
                _add_leaf(trees, node, trees.first_slot[tree], sets.waiting[top], sums)
                top -= 1
            else:
                _split(trees, node, cells, sets, top)
                sets.nodes[top] = trees.nodes[node, RIGHT]
                sets.nodes[top + 1] = node + 1
                top += 1


@step
def _fill_sets(trees: Trees, cells: np.ndarray, sets: RowSets) -> None:
    for column in range(len(cells)):
        first = trees.layout.first_cell[column]
        ranged = trees.layout.ranged[column]
        for word in range(_WORDS):
            sets.loose[column, word] = 0
        for cell in range(first, first + ranged):
            for word in range(_WORDS):
                sets.up_to[cell, word] = 0
        for row in range(cells.shape[1]):
            if cells[column, row] < ranged:
                sets.up_to[first + cells[column, row], row >> 6] |= 1 << (row & 63)
            else:
                sets.loose[column, row >> 6] |= 1 << (row & 63)
        for cell in range(first + 1, first + ranged):
            for word in range(_WORDS):
                sets.up_to[cell, word] |= sets.up_to[cell - 1, word]


@inline
def _split(trees: Trees, node: int, cells: np.ndarray, sets: RowSets, top: int) -> None:
    """Move the rows that go left from the top of the stack to the place above it."""
    column, mask = trees.nodes[node, COLUMN], trees.nodes[node, MASK]
    ranged = trees.layout.ranged[column]
    cut = min(trees.nodes[node, CUT], ranged - 1)
    for word in range(_WORDS):
        rows = sets.waiting[top, word]
        left = rows & sets.up_to[trees.layout.first_cell[column] + cut, word] if cut >= 0 else 0
        loose = rows & sets.loose[column, word]
        while loose:
            place = lowest_bit(loose)
            bit = cells[uint64(column), uint64(64 * word + place)] - ranged
            left |= (trees.masks[uint64(mask + (bit >> 6))] >> (bit & 63) & 1) << place
            loose &= loose - 1
        sets.waiting[top, word] = rows ^ left
        sets.waiting[top + 1, word] = left


@inline
def _add_leaf(trees: Trees, leaf: int, first_slot: int, rows: np.ndarray, sums: np.ndarray) -> None:
    for k in range(trees.values.shape[1]):
        slot = uint64(first_slot + k)
        value = trees.values[leaf, k]
        for word in range(_WORDS):
            bits = rows[word]
            while bits:
                row = uint64(64 * word + lowest_bit(bits))
                sums[row, slot] = add_rounded(trees, sums[row, slot], value)
                bits &= bits - 1
