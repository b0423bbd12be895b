"""Unroll trees whose splits may test several inputs together into trees of one-input tests.

Each way down keeps the cells that are still possible in each input. So nothing is asked that the
way has settled, and categories that a split treats alike stay together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from whytree import _limits

# Fields of a node: its test, how far back its first child lies, and its row among the values.
# Nodes are in postorder, so the second child comes right before its parent.
_TEST, _BACK, _VALUE = range(3)
_LEAF = np.array([[-1, 0, 0]], np.int32)

_KEPT_STEPS = 50_000
_HEAD_START = 0.1

_Cells = dict[int, np.ndarray]  # by input, flags for the cells that are still possible


class TooLargeError(Exception):
    """The trees are past one of the limits on unrolling."""


class Axis(NamedTuple):
    """What a split needs to know of one input: a side of a threshold, or a category."""

    place: int
    positions: np.ndarray  # for each of the input's cells, its position along the axis
    codes: np.ndarray | None = None  # each cell's, if they are categories
    threshold: float = 0.0  # if they are numbers, those up to this have position 0
    missing_left: bool = False


@dataclass(frozen=True, eq=False)
class Split:
    """A test, as a table of its outcomes. Axes are asked about in their order."""

    axes: Sequence[Axis]
    outcomes: np.ndarray


@dataclass(frozen=True, eq=False)
class Fork:
    """A split and its two sides, of which None is a leaf. Sides may be shared."""

    split: Split
    no: "Fork | None"
    yes: "Fork | None"
    skip: int  # a leaf's number is the sum of these over the forks where it takes `yes`

    @cached_property
    def sizes(self) -> dict[int, int]:
        """How many cells each input has that is tested here or below."""
        sizes = {axis.place: len(axis.positions) for axis in self.split.axes}
        for side in (self.no, self.yes):
            sizes |= side.sizes if side else {}
        return sizes


class Tree(NamedTuple):
    """A tree's top and its leaves' values, one row each."""

    top: Fork | None
    values: np.ndarray


def unroll(trees: Sequence[Tree], share_sets: bool) -> dict[str, Any]:
    """Return the trees as fields of a `Reading`. Unless sets are shared, each node has its own."""
    work, parts, values = _Unrolling(), [], []
    added = 0  # nodes beyond the trees' own
    for done, tree in enumerate(trees):
        # The first trees get little more than their share, so that a refusal comes early.
        share = min(1, _HEAD_START + done / len(trees))
        own = 2 * len(tree.values)
        parts.append(work.tree(tree.top, own + int(share * _limits.UNROLLED_NODES) - added))
        added += len(parts[-1]) - own
        values.append(tree.values[parts[-1][:, _VALUE]])
    nodes = np.concatenate(parts)
    test, inner = nodes[:, _TEST], nodes[:, _TEST] >= 0
    tests = [*work.tests, _Test(0, 0.0, False, None)]  # the last is for leaves
    has_set = np.array([one.members is not None for one in tests])[test]
    sets = test[has_set]
    if share_sets:
        sets, numbers = np.unique(sets, return_inverse=True)
    category_set = np.full(len(nodes), -1)
    category_set[has_set] = numbers if share_sets else np.arange(len(sets))
    second = np.arange(len(nodes)) - 1
    first = second + 1 - nodes[:, _BACK]
    return {
        "left": np.where(inner, np.where(has_set, second, first), -1),
        "right": np.where(has_set, first, second),
        "feature": np.array([one.place for one in tests])[test],
        "threshold": np.array([one.threshold for one in tests])[test],
        "missing_left": np.array([one.missing_left for one in tests])[test],
        "category_set": category_set,
        "category_sets": [tests[number].members for number in sets.tolist()],
        "values": np.where(inner[:, None], 0.0, np.concatenate(values)),
        "roots": np.cumsum([*map(len, parts)]) - 1,
    }


# The outcome that all possible cells have, or else an axis and flags that divide its cells.
_Step = bool | tuple[Axis, np.ndarray]


class _Test(NamedTuple):
    """A test of one input. The second child takes the members, or the numbers above."""

    place: int
    threshold: float
    missing_left: bool
    members: np.ndarray | None


class _Unrolling:
    """The tests that the trees have needed so far, and the subtrees of the present one."""

    def __init__(self) -> None:
        self.tests: list[_Test] = []
        self.numbers: dict[tuple[int, bytes], int] = {}
        self.subtrees: dict[tuple[object, ...], np.ndarray] = {}
        self.steps: dict[tuple[object, ...], _Step] = {}  # trees repeat each other's splits
        self.room = 0

    def tree(self, top: Fork | None, room: int) -> np.ndarray:
        """Return one tree's nodes, if there is room for them."""
        self.room, sizes = room, top.sizes if top else {}
        nodes = self._below(top, {place: np.ones(size, bool) for place, size in sizes.items()})
        self.subtrees.clear()
        if len(self.steps) > _KEPT_STEPS:
            self.steps.clear()
        return nodes

    def _below(self, fork: Fork | None, cells: _Cells) -> np.ndarray:
        if fork is None:
            return _LEAF
        key = (fork, *[cells[place].tobytes() for place in fork.sizes])
        if key not in self.subtrees:
            self.subtrees[key] = self._decide(fork, cells)
        return self.subtrees[key]

    def _decide(self, fork: Fork, cells: _Cells) -> np.ndarray:
        """Go on to the side that all cells take, or else ask about one input and look again."""
        key = (fork.split, *[cells[axis.place].tobytes() for axis in fork.split.axes])
        if key not in self.steps:
            self.steps[key] = _next_step(fork.split, cells)
        step = self.steps[key]
        if step is False:
            return self._below(fork.no, cells)
        if step is True:
            return self._below(fork.yes, cells) + np.array([0, 0, fork.skip], np.int32)
        axis, flags = step
        first = self._below(fork, cells | {axis.place: cells[axis.place] & ~flags})
        second = self._below(fork, cells | {axis.place: cells[axis.place] & flags})
        if len(first) + len(second) >= self.room:
            raise TooLargeError(f"its trees would grow by over {_limits.UNROLLED_NODES:,} nodes")
        node = np.array([[self._number(axis, flags), len(second) + 1, 0]], np.int32)
        return np.concatenate([first, second, node])

    def _number(self, axis: Axis, flags: np.ndarray) -> int:
        number = self.numbers.setdefault((axis.place, flags.tobytes()), len(self.tests))
        if number == len(self.tests):
            members = None if axis.codes is None else axis.codes[flags]
            self.tests.append(_Test(axis.place, axis.threshold, axis.missing_left, members))
        return number


def _next_step(split: Split, cells: _Cells) -> _Step:
    """Return the outcome if it is settled, or else divide the first axis that still matters."""
    possible = [np.bincount(axis.positions[cells[axis.place]]).nonzero()[0] for axis in split.axes]
    part = split.outcomes
    for k in sorted(range(part.ndim), key=lambda k: len(possible[k]) / max(part.shape[k], 1)):
        part = part.take(possible[k], k)
    if np.count_nonzero(part) in (0, part.size):
        return bool(part.any())
    k = 0
    while (part == part[0]).all():
        k, part = k + 1, part[0]
    if split.outcomes.shape[k] == 2:
        chosen = np.array([False, True])
    elif part.ndim == 1:  # the split's own set, which other ways down can share
        chosen = split.outcomes[tuple(positions[0] for positions in possible[:-1])]
    else:  # half of the kinds of category, which keeps the tree shallow
        slices = [outcomes.tobytes() for outcomes in part]
        kinds = sorted(set(slices))
        chosen = np.zeros(split.outcomes.shape[k], bool)
        chosen[possible[k]] = [one >= kinds[len(kinds) // 2] for one in slices]
    return split.axes[k], chosen[split.axes[k].positions]
