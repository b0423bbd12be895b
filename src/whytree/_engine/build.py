"""Prepare the engine's arrays: node order, subtree floors, and goals with their allowances."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, RIGHT, Goals, Layout, Trees
from whytree._engine.jit import kernel

_SUM_BITS = 50  # scaled sums stay this small, which leaves room to add regrets in an int64
_FAR = 2**60  # stands for an infinite limit
_OTHER_ROUNDINGS = 7  # beside the leaves': room for adding the start, dividing and casting
_LEVELS = [  # the fields of `Goals` that `Forest._levels` works out
    ("proved_from", np.int64),
    ("hopeless_below", np.int64),
    ("holds_from", np.float64),
    ("fails_below", np.float64),
]


class Goal(NamedTuple):
    """A lower limit on `sums[plus] - sums[minus]`. Between its two levels, rounding decides."""

    plus: int
    minus: int
    holds_from: float
    fails_below: float


@dataclass(frozen=True)
class Forest:
    """The trees, with the scale and the rounding allowance that their goals need."""

    trees: Trees
    scale: float  # floors are leaf values times this power of two
    allowance: np.ndarray  # per slot, twice the most that rounding can move its undivided sum
    replayable: bool  # replaying the sum gives the library's floats, bit for bit
    unrounded: bool  # all leaves are short binary fractions, so no sum is ever rounded

    @classmethod
    def of(cls, trees: Trees, replayable: bool, leaf_terms: int = 1) -> "Forest":
        """Fill in the floors of trees that are otherwise complete."""
        leaves = trees.nodes[:, COLUMN] == LEAF
        width = trees.values.shape[1]
        largest = np.maximum.reduceat(np.abs(trees.values) * leaves[:, None], trees.roots)
        slots = trees.first_slot[:, None] + np.arange(width)
        # For each slot, the largest size that its sum can have, and how often it may be rounded.
        size = np.abs(trees.start) + np.bincount(slots.ravel(), largest.ravel(), len(trees.start))
        terms = np.bincount(slots.ravel(), minlength=len(size)) + leaf_terms + _OTHER_ROUNDINGS
        scale = 2.0 ** min(_SUM_BITS - math.frexp(size.max())[1], 1000)
        floors = np.zeros((len(leaves), 2 * width + 1), np.int64)
        exact = _fill_floors(trees.nodes, trees.values, scale, floors)
        epsilon = float(np.finfo(np.float32 if trees.single else np.float64).eps)
        unrounded = exact and replayable and not trees.single and not trees.start.any()
        trees = trees._replace(floors=floors)
        return cls(trees, scale, terms * epsilon * size, replayable, unrounded)

    def goals(self, limits: Sequence[Goal]) -> Goals:
        """Return the goals that stand for these limits."""
        units = [self._units(goal, limit) for goal, limit in enumerate(limits)]
        n_units = [len(own) for own in units]
        levels = np.array(list(map(self._levels, limits, n_units)), _LEVELS)
        return Goals(
            np.concatenate([np.empty((0, 4), np.int64), *units]),
            np.cumsum([0, *n_units], dtype=np.int64),
            np.array([limit[:2] for limit in limits], np.int64).reshape(-1, 2),
            **{name: levels[name].copy() for name, _ in _LEVELS},
        )

    def goals_by_row(self, rows: Sequence[tuple[Goal, ...]]) -> Goals:
        """Return goals whose levels have the shape (rows, goals), from each row's own limits.

        All rows must limit the same sums in the same order, since they share the first row's units.
        """
        goals = self.goals(rows[0])
        n_units = np.diff(goals.first_unit).tolist()
        # Rows often have the same limits, whose levels are then worked out only once.
        distinct = {limits: i for i, limits in enumerate(set(rows))}
        levels = np.array([list(map(self._levels, own, n_units)) for own in distinct], _LEVELS)
        places = [distinct[limits] for limits in rows]
        return goals._replace(**{name: levels[name][places] for name, _ in _LEVELS})

    def _units(self, goal: int, limit: Goal) -> np.ndarray:
        """Return a unit for each tree that adds to one of the limit's two sums."""
        first = self.trees.first_slot
        width = self.trees.values.shape[1]
        up, down = ((first <= slot) & (slot < first + width) for slot in limit[:2])
        trees = np.flatnonzero(up | down)
        # Pick columns of the floors. The last is all zeros, for a sum that the tree does not feed.
        plus = np.where(up[trees], limit.plus - first[trees], 2 * width)
        minus = np.where(down[trees], limit.minus - first[trees] + width, 2 * width)
        return np.column_stack([self.trees.roots[trees], np.full(len(trees), goal), plus, minus])

    def _levels(self, limit: Goal, n_units: int) -> tuple[int, int, float, float]:
        """Return a limit's four levels, in the order of `_LEVELS`."""
        plus, minus, holds_from, fails_below = limit
        compares_with_zero = holds_from == fails_below and 0 <= holds_from <= math.ulp(0)
        if self.unrounded and compares_with_zero:  # exact sums need no allowance, even on a tie
            least = 1 if holds_from > 0 else 0  # "above 0" or "at least 0", in whole floors
            return least, least, holds_from, fails_below
        used = [(slot, sign) for slot, sign in ((plus, 1), (minus, -1)) if slot >= 0]
        allowance = sum(float(self.allowance[slot]) for slot, _ in used)
        start = sum(sign * float(self.trees.start[slot]) for slot, sign in used)
        divisor = self.trees.divisor
        if not self.replayable:  # our sums may differ from the library's, so more is in doubt
            holds_from += allowance / divisor
            fails_below -= allowance / divisor
        level = holds_from * divisor - start  # for the leaves alone, which is what floors add up
        proved_from = math.ceil(self._scaled(level + allowance)) + 1
        # Each unit has two floors, and each was rounded down by less than 1.
        hopeless_below = math.floor(self._scaled(level - allowance)) - 2 * n_units
        return proved_from, hopeless_below, holds_from, fails_below

    def _scaled(self, level: float) -> float:
        """Return a level on the scale of the floors, clipped so that it fits in an int64."""
        return min(max(level * self.scale, -_FAR), _FAR)


@kernel
def _fill_floors(nodes: np.ndarray, values: np.ndarray, scale: float, floors: np.ndarray) -> bool:
    """Fill the floors, and say whether every scaled leaf is a multiple of 1024."""
    width = values.shape[1]
    exact = True
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node, COLUMN] == LEAF:
            for k in range(width):
                floors[node, k] = math.floor(values[node, k] * scale)
                floors[node, width + k] = math.floor(-values[node, k] * scale)
                exact &= (floors[node, k] >> 10 << 10) == values[node, k] * scale
        else:
            for k in range(2 * width):
                floors[node, k] = min(floors[node + 1, k], floors[nodes[node, RIGHT], k])
    return exact


@kernel
def walk_preorder(
    left: np.ndarray, right: np.ndarray, roots: np.ndarray, place: np.ndarray, stack: np.ndarray
) -> int:
    """Number the reachable nodes in preorder, and return the greatest depth.

    `place` starts as -1. Returns -1 if a child is out of range or is reached twice.
    """
    count = deepest = 0
    for root in roots:
        stack[0, 0] = root
        stack[0, 1] = 0
        top = 1
        while top > 0:
            top -= 1
            node, depth = stack[top, 0], stack[top, 1]
            if not 0 <= node < len(left) or place[node] >= 0:
                return -1
            place[node] = count
            deepest = max(deepest, depth)
            count += 1
            if left[node] != LEAF:
                stack[top, 0] = right[node]
                stack[top, 1] = depth + 1
                stack[top + 1, 0] = left[node]
                stack[top + 1, 1] = depth + 1
                top += 2
    return deepest


def layout_of(sizes: Sequence[int], ranged: Sequence[int], ordered: Sequence[int]) -> Layout:
    """Lay out columns with these numbers of cells, of ranged cells and of interval cells."""
    words = np.maximum(1, (np.array(sizes) - ranged + 63) // 64)
    return Layout(
        np.cumsum([0, *(2 + words)], dtype=np.int64),
        np.cumsum([0, *sizes], dtype=np.int64),
        np.array(ranged, np.int64),
        np.array(ordered, np.int64),
    )


def skipping(trees: Trees, cells: Sequence[np.ndarray]) -> Trees:
    """Return trees that treat each unflagged cell inside a range like the next flagged one.

    A box cannot have gaps in a range, so this is how a search leaves such cells out.
    """
    layout = trees.layout
    targets = []
    gaps = False
    for flags, ranged in zip(cells, layout.ranged, strict=True):
        inside = np.flatnonzero(flags[:ranged])
        gaps |= len(inside) > 0 and inside[-1] - inside[0] >= len(inside)
        targets.append(np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1)))
    if not gaps:
        return trees
    nodes = trees.nodes.copy()
    cutting = (nodes[:, COLUMN] != LEAF) & (nodes[:, CUT] >= 0)
    cut_cells = layout.first_cell[nodes[cutting, COLUMN]] + nodes[cutting, CUT]
    nodes[cutting, CUT] = np.concatenate(targets)[cut_cells]
    return trees._replace(nodes=nodes)
