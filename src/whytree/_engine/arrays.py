"""The arrays that all kernels share.

A column has cells 0..n-1. The first of them are its *ranged* cells, of which a box holds one range.
The rest are its *loose* cells, of which a box holds any, each as a bit.

A *point* is one cell per column. A *box* is one int64 array with an *entry* per column: the lowest
and the highest cell of the range, and then the words of bits.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.records import by_address

# Fields of a node. Trees are in preorder, so the left child is the next node.
COLUMN, CUT, MASK, RIGHT = range(4)
LEAF = -1

# The lowest cell of an empty range, whose highest is -1.
EMPTY = 2**31 - 1

# Fields of a unit, which is one tree's part in one goal. PLUS and MINUS are the columns of
# `Trees.floors` that bound what the tree adds to the goal's two sums.
ROOT, GOAL, PLUS, MINUS = range(4)

# What the library's own arithmetic says about a goal.
HOLDS, FAILS, DOUBTFUL = range(3)


@by_address
class Layout(NamedTuple):
    """Where each column lies in a box and in arrays with one item per cell."""

    entry: np.ndarray  # (columns + 1) start of the column's entry in a box
    first_cell: np.ndarray  # (columns + 1)
    ranged: np.ndarray  # (columns) cells stored as a range
    ordered: np.ndarray  # (columns) cells that are intervals, of which a rule takes a run


@by_address
class Trees(NamedTuple):
    """Trees over cells. Tree t adds its leaf's vector to the sums from `first_slot[t]` on."""

    layout: Layout
    # (nodes, 4) int32. A ranged cell goes left if it is at most CUT. A loose cell goes left if its
    # bit is set in the words from `masks[MASK]` on.
    nodes: np.ndarray
    masks: np.ndarray
    roots: np.ndarray
    first_slot: np.ndarray
    values: np.ndarray  # (nodes, width)
    # (nodes, 2 * width + 1) int64: per subtree, the least value, the least negated value, and 0.
    # They are scaled and rounded down, so sums of them are exact and never too high.
    floors: np.ndarray
    start: np.ndarray  # (slots) the sums before the first tree
    divisor: float  # the sums are divided by this at the end
    single: bool  # the library adds in float32
    depth: int


@by_address
class Goals(NamedTuple):
    """Statements of the form `sums[plus] - sums[minus] >= limit`. A slot of -1 counts as 0."""

    units: np.ndarray  # (units, 4), by goal and then in the order of the trees
    first_unit: np.ndarray  # (goals + 1)
    slots: np.ndarray  # (goals, 2) plus and minus
    # The other four fields are the *levels*, which stand for the limit.
    proved_from: np.ndarray  # a sum of floors this high proves the goal, whatever the rounding
    hopeless_below: np.ndarray  # a lower one cannot prove it. In between, `replay_holds` decides
    # In the library's own arithmetic, the goal holds from the first level up and fails below the
    # second. In between, only the live model knows.
    holds_from: np.ndarray
    fails_below: np.ndarray


@by_address
class Background(NamedTuple):
    """The background rows, as cells."""

    cells: np.ndarray  # (columns, rows) int32
    below: np.ndarray  # (cells + 1) running count of rows over all columns' cells
    wanted: np.ndarray  # (cells) whether a rule should try to take in this cell
