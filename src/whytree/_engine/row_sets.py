"""Sum the leaves of many rows at once, by passing sets of rows down the trees as bits.

A split of a range then costs one operation for 64 rows. That pays while a tree has far fewer
nodes than there are rows.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Trees
from whytree._engine.jit import inline, int64, kernel, lowest_bit, step, uint64
from whytree._engine.records import by_address
from whytree._engine.route import add_rounded, sums_of

_WORDS = 16
ROWS_AT_ONCE = 64 * _WORDS
_MOST_NODES = 512  # per tree. Larger trees are quicker to walk row by row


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
        _add_trees(trees, np.ascontiguousarray(cells[:, rows], np.int32), sets, sums[rows])
    return sums / trees.divisor


@kernel
def _add_trees(trees: Trees, cells: np.ndarray, sets: RowSets, sums: np.ndarray) -> None:
    """Add each tree's leaves to the rows' sums, in the library's order and precision."""
    _index(trees, cells, sets)
    for tree in range(len(trees.roots)):
        for word in range(_WORDS):
            count = min(max(len(sums) - 64 * word, 0), 64)
            sets.waiting[0, word] = -1 if count == 64 else (1 << count) - 1
        sets.nodes[0], top = trees.roots[tree], int64(0)
        while top >= 0:
            node = sets.nodes[top]
            if trees.nodes[node, COLUMN] == LEAF:
                _add_leaf(trees, node, trees.first_slot[tree], sets.waiting[top], sums)
                top -= 1
            else:
                _split(trees, node, cells, sets, top)
                sets.nodes[top], sets.nodes[top + 1] = trees.nodes[node, RIGHT], node + 1
                top += 1


@step
def _index(trees: Trees, cells: np.ndarray, sets: RowSets) -> None:
    for column in range(len(cells)):
        first, ranged = trees.layout.first_cell[column], trees.layout.ranged[column]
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
        sets.waiting[top, word], sets.waiting[top + 1, word] = rows ^ left, left


@inline
def _add_leaf(trees: Trees, leaf: int, first_slot: int, rows: np.ndarray, sums: np.ndarray) -> None:
    for k in range(trees.values.shape[1]):
        slot, value = uint64(first_slot + k), trees.values[leaf, k]
        for word in range(_WORDS):
            bits = rows[word]
            while bits:
                row = uint64(64 * word + lowest_bit(bits))
                sums[row, slot] = add_rounded(trees, sums[row, slot], value)
                bits &= bits - 1
