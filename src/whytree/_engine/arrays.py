"""The arrays that all kernels share.

A column has cells 0..n-1. Its first `ranged` cells are stored as a range and the rest as bits.
A *point* is one cell per column. A *box* is one int64 array with an entry per column:
the range's lowest and highest cell, then the words of bits.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.records import by_address

# Fields of a node. Trees are in preorder, so the left child is the next node.
COLUMN, CUT, MASK, RIGHT = range(4)
LEAF = -1

# The lowest cell of an empty range, whose highest is -1.
EMPTY = 2**31 - 1

# Fields of a unit, which is one tree as one goal sees it. PLUS and MINUS index `Trees.floors`.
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
    nodes: np.ndarray  # (nodes, 4) int32. Left are the ranged cells <= CUT and the bits at MASK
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
    proved_from: np.ndarray  # a sum of floors this high proves the goal, whatever the rounding
    hopeless_below: (
        np.ndarray
    )  # from here up to `proved_from`, only the library's own arithmetic can tell
    holds_from: np.ndarray  # by that arithmetic, the goal holds from here up
    fails_below: np.ndarray  # ... and fails below here. In between, only the live model knows


@by_address
class Background(NamedTuple):
    """The background rows, as cells."""

    cells: np.ndarray  # (columns, rows) int32
    below: np.ndarray  # (cells + 1) running count of rows over all columns' cells
    wanted: np.ndarray  # (cells) whether a rule should try to take in this cell
