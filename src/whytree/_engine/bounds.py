"""The bound on many boxes at once. They go down each tree together, in vector instructions."""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, GOAL, LEAF, MASK, RIGHT, ROOT, Goals, Trees
from whytree._engine.jit import int64, kernel, step
from whytree._engine.records import by_address
from whytree._engine.route import floor_of

_BOXES_IN_CACHE = 128
_NO_LEAF = 2**62


@by_address
class Boxes(NamedTuple):
    """Boxes on the way down a tree. The last axis runs over them."""

    entries: np.ndarray  # (a box's length, boxes)
    nodes: np.ndarray  # (depth + 2) a stack
    reach: np.ndarray  # (depth + 2, boxes) 1 where a box reaches the node on the stack
    worst: np.ndarray  # (boxes) the least floor that each has reached in this tree
    totals: np.ndarray  # (goals, boxes)


def bounds_of(trees: Trees, goals: Goals, boxes: np.ndarray) -> np.ndarray:
    """Return, by box and goal, the sum of the worst leaves that it reaches. No box may be empty."""
    bounds = np.empty((len(boxes), len(goals.slots)), np.int64)
    nodes = np.empty(trees.depth + 2, np.int64)
    for first in range(0, len(boxes), _BOXES_IN_CACHE):
        rows = slice(first, first + _BOXES_IN_CACHE)
        totals = np.zeros(bounds[rows].T.shape, np.int64)
        reach = np.empty((len(nodes), len(totals[0])), np.int64)
        block = Boxes(boxes[rows].T.copy(), nodes, reach, np.empty_like(reach[0]), totals)
        _add_worst_leaves(trees, goals, block)
        bounds[rows] = totals.T
    return bounds


@kernel
def _add_worst_leaves(trees: Trees, goals: Goals, boxes: Boxes) -> None:
    worst = boxes.worst
    for unit in range(len(goals.units)):
        for box in range(len(worst)):
            boxes.reach[0, box] = 1
            worst[box] = _NO_LEAF
        boxes.nodes[0] = goals.units[unit, ROOT]
        top = int64(0)
        while top >= 0:
            node = boxes.nodes[top]
            reach = boxes.reach[top]
            if trees.nodes[node, COLUMN] == LEAF:
                floor = floor_of(trees, goals, unit, node)
                for box in range(len(worst)):
                    worst[box] = min(worst[box], floor if reach[box] else _NO_LEAF)
                top -= 1
            else:
                _split(trees, node, boxes.entries, boxes.reach[top + 1], reach)
                boxes.nodes[top] = trees.nodes[node, RIGHT]
                boxes.nodes[top + 1] = node + 1
                top += 1
        total = boxes.totals[goals.units[unit, GOAL]]
        for box in range(len(worst)):
            total[box] += worst[box]


@step
def _split(
    trees: Trees, node: int, entries: np.ndarray, left: np.ndarray, reach: np.ndarray
) -> None:
    """Of the boxes that `reach` a node, flag those that go `left`, and keep those that go right."""
    column, cut, mask = trees.nodes[node, COLUMN], trees.nodes[node, CUT], trees.nodes[node, MASK]
    at, end = trees.layout.entry[column], trees.layout.entry[column + 1]
    low, high = entries[at], entries[at + 1]
    # Until the last loop, `left` holds both sides: bit 0 for the left and bit 1 for the right.
    for box in range(len(reach)):
        left[box] = int64(low[box] <= cut) | int64(high[box] > cut) << 1
    for word in range(at + 2, end):
        bits = entries[word]
        own = trees.masks[mask + word - at - 2]
        for box in range(len(reach)):
            left[box] |= int64(bits[box] & own != 0) | int64(bits[box] & ~own != 0) << 1
    for box in range(len(reach)):
        sides = left[box]
        left[box] = reach[box] & sides
        reach[box] &= sides >> 1
