"""Branch and bound: prove that every point of a box meets some goal, or find one that does not.

The search is depth first, on a stack of boxes, and can stop and resume at any box.
"""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from whytree._engine.arrays import (
    COLUMN,
    CUT,
    DOUBTFUL,
    FAILS,
    HOLDS,
    LEAF,
    MASK,
    ROOT,
    Goals,
    Trees,
)
from whytree._engine.boxes import any_cell, copy_span, has_cell, narrow, reaches
from whytree._engine.jit import kernel, step
from whytree._engine.leaves import NEXT, SCORE, TRAIL_COUNT, WORK, Leaves, gather, relink
from whytree._engine.records import by_address
from whytree._engine.regret import (
    FLIPPED,
    SPLIT_COLUMN,
    SPLIT_CUT,
    SPLIT_MASK,
    Regrets,
    add_regrets,
    bound_of,
    settle,
)
from whytree._engine.route import child, floor_of, judge, leaf_of, point_sums, replay_holds

# Why the search returned. After REFUTED or ASK, `regrets.point` is the point concerned.
# ASK: a whole box reaches the same leaves as the point, and their sum is so near the limit that
# only the live model can judge it.
PROVED, REFUTED, ASK, PAUSED, NO_ROOM = range(5)
GOING = -1  # nothing to report yet

# Only one box in so many is searched for a counterexample. Trying a point adds a third to the work
# on a box, and nearby boxes would try similar points.
_TURNS_PER_POINT = 3

Outcome = Literal["proved", "refuted", "unknown"]

SLICE = 2_000_000  # work between pauses: a few hundredths of a second


@by_address
class Stack(NamedTuple):
    """The boxes that are still to be proved."""

    boxes: np.ndarray  # (capacity, box + 1) a box, then its length of `Leaves.trail`
    height: np.ndarray  # (1)
    turns: np.ndarray  # (1) how many boxes the bound has failed to prove in this search
    sums: np.ndarray  # scratch
    nodes: np.ndarray  # scratch

    @classmethod
    def empty(cls, trees: Trees) -> "Stack":
        """Make a stack with some room."""
        boxes = np.empty((64, trees.layout.entry[-1] + 1), np.int64)
        nodes = np.empty(trees.depth + 3, np.int64)
        height = np.zeros(1, np.int64)
        turns = np.zeros(1, np.int64)
        return cls(boxes, height, turns, np.empty(len(trees.start)), nodes)


@kernel
def search(
    trees: Trees, goals: Goals, leaves: Leaves, regrets: Regrets, stack: Stack, until: int
) -> int:
    """Work through the stack until there is a status to report, or the work reaches `until`."""
    status = GOING
    while status == GOING:
        if stack.height[0] == 0:
            return PROVED
        if leaves.counters[WORK] >= until:
            return PAUSED
        status = _expand(trees, goals, leaves, regrets, stack)
    return status


@step
def _expand(trees: Trees, goals: Goals, leaves: Leaves, regrets: Regrets, stack: Stack) -> int:
    """Prove, shrink or split the top box. A REFUTED box stays on the stack."""
    if stack.height[0] == len(stack.boxes):
        return NO_ROOM
    box = stack.boxes[stack.height[0] - 1]
    relink(leaves, box[-1])
    proved, shrank = tighten(trees, goals, leaves, regrets, box, stack.nodes)
    if proved:
        stack.height[0] -= 1
        return GOING
    stack.turns[0] += 1
    if regrets.merit[0] > 0 and stack.turns[0] % _TURNS_PER_POINT != 1:
        divide(trees, regrets.split, stack)
        return GOING
    outcome = try_point(trees, goals, leaves, regrets.point, box, stack.sums)
    if outcome == FAILS:
        return REFUTED
    if shrank and regrets.merit[0] == 0:
        return GOING
    if ensure_split(trees, goals, leaves, regrets, regrets.point, box, outcome):
        divide(trees, regrets.split, stack)
        return GOING
    stack.height[0] -= 1
    return ASK if outcome == DOUBTFUL else GOING


@step
def ensure_split(
    trees: Trees,
    goals: Goals,
    leaves: Leaves,
    regrets: Regrets,
    point: np.ndarray,
    box: np.ndarray,
    outcome: int,
) -> bool:
    """Make sure that `regrets` holds a split, at a tree's own test if there is no better one.

    Returns False if there is nothing to split on, so that the point's outcome holds for the whole
    box.
    """
    if regrets.merit[0] > 0:
        return True
    fork = _worst_fork(trees, goals, leaves, point, box)
    if fork < 0 and outcome == DOUBTFUL:
        fork = _any_fork(trees, point, box)  # under a softmax, the other classes' trees count too
    if fork >= 0:
        _split_at(trees, fork, regrets.split)
    return fork >= 0


@step
def tighten(
    trees: Trees, goals: Goals, leaves: Leaves, regrets: Regrets, box: np.ndarray, nodes: np.ndarray
) -> tuple[bool, bool]:
    """Remove the cells that are proved from a box, and leave its best split in `regrets`.

    Returns whether the whole box is proved, and whether it shrank.
    """
    regrets.merit[0] = 0.0
    shrank = False
    for goal in range(len(goals.proved_from)):
        bound = bound_of(trees.layout, goals, goal, leaves, box)
        if bound >= goals.proved_from[goal]:
            return True, False
        gap = goals.proved_from[goal] - bound
        add_regrets(trees.layout, goals, goal, leaves, box, regrets, gap)
        proved, narrowed = settle(trees.layout, box, regrets, gap)
        if proved:
            return True, False
        if bound >= goals.hopeless_below[goal] and not narrowed:
            leaves.counters[WORK] += 2 * trees.depth * len(trees.roots)
            if replay_holds(trees, goals, goal, box, nodes):
                return True, False
        shrank |= narrowed
    box[-1] = leaves.counters[TRAIL_COUNT]
    return False, shrank


@step
def try_point(
    trees: Trees, goals: Goals, leaves: Leaves, point: np.ndarray, box: np.ndarray, sums: np.ndarray
) -> int:
    """Move the point into the box, and say whether some goal HOLDS there or every one FAILS."""
    for column in range(len(point)):
        if not has_cell(trees.layout, box, column, point[column]):
            point[column] = any_cell(trees.layout, box, column)
    point_sums(trees, point, sums)
    leaves.counters[WORK] += 4 * len(trees.roots) + len(point)
    outcome = FAILS
    for goal in range(len(goals.proved_from)):
        verdict = judge(goals, goal, sums)
        if verdict == HOLDS:
            return HOLDS
        if verdict == DOUBTFUL:
            outcome = DOUBTFUL
    return outcome


@step
def _worst_fork(
    trees: Trees, goals: Goals, leaves: Leaves, point: np.ndarray, box: np.ndarray
) -> int:
    """Return a fork of the tree in which the point's leaf is furthest above the worst, or -1."""
    best, chosen = -(2**62), -1
    for unit in range(len(goals.units)):
        fork = _first_fork(trees, goals.units[unit, ROOT], point, box)
        worst = leaves.rows[unit, NEXT]
        if fork >= 0:
            own = floor_of(trees, goals, unit, leaf_of(trees, fork, point))
            excess = own - leaves.rows[worst if worst >= 0 else unit, SCORE]
            if excess > best:
                best, chosen = excess, fork
    leaves.counters[WORK] += 6 * len(goals.units)
    return chosen


@step
def _any_fork(trees: Trees, point: np.ndarray, box: np.ndarray) -> int:
    for root in trees.roots:
        fork = _first_fork(trees, root, point, box)
        if fork >= 0:
            return fork
    return -1


@step
def _first_fork(trees: Trees, node: int, point: np.ndarray, box: np.ndarray) -> int:
    """Return the first fork on the point's path, or -1. At a fork, the box goes both ways."""
    while trees.nodes[node, COLUMN] != LEAF:
        left, right = reaches(trees, box, node)
        if left and right:
            return node
        node = child(trees, node, point)
    return -1


@step
def _split_at(trees: Trees, node: int, split: np.ndarray) -> None:
    column, mask = trees.nodes[node, COLUMN], trees.nodes[node, MASK]
    split[SPLIT_COLUMN] = column
    split[SPLIT_CUT] = trees.nodes[node, CUT]
    split[FLIPPED] = 0
    words = trees.layout.entry[column + 1] - trees.layout.entry[column] - 2
    copy_span(trees.masks, mask, mask + words, split, SPLIT_MASK)


@step
def divide(trees: Trees, split: np.ndarray, stack: Stack) -> None:
    """Replace the top box by its two sides, with the more promising one on top."""
    later = stack.boxes[stack.height[0] - 1]
    sooner = stack.boxes[stack.height[0]]
    copy_span(later, 0, len(later), sooner, 0)
    at, end = trees.layout.entry[split[SPLIT_COLUMN]], trees.layout.entry[split[SPLIT_COLUMN] + 1]
    narrow(sooner, at, end, split[SPLIT_CUT], split, SPLIT_MASK, not split[FLIPPED])
    narrow(later, at, end, split[SPLIT_CUT], split, SPLIT_MASK, split[FLIPPED] != 0)
    stack.height[0] += 1
    if any_cell(trees.layout, sooner, split[SPLIT_COLUMN]) < 0:  # another goal emptied this side
        stack.height[0] -= 1
    elif any_cell(trees.layout, later, split[SPLIT_COLUMN]) < 0:
        copy_span(sooner, 0, len(sooner), later, 0)
        stack.height[0] -= 1


def each_goal(goals: Goals) -> list[Goals]:
    """Split goals into sets of one."""
    if len(goals.proved_from) == 1:
        return [goals]
    singles = []
    for goal, (first, end) in enumerate(zip(goals.first_unit, goals.first_unit[1:], strict=False)):
        units = goals.units[first:end] * [1, 0, 1, 1]  # each now belongs to goal 0
        rest = (field[goal : goal + 1] for field in goals[2:])
        singles.append(Goals(units, np.array([0, end - first]), *rest))
    return singles


class Prover:
    """The search state for one row. Work is counted in leaves and nodes looked at."""

    refuted: Goals  # the goals that fail at the last counterexample, or were left undecided

    def __init__(self, trees: Trees, time_limit: float | None = None) -> None:
        self.trees = trees
        self.deadline = math.inf if time_limit is None else time.monotonic() + time_limit
        self.leaves = Leaves.empty(trees, min(2 * len(trees.nodes), 2**15))
        self.regrets = Regrets.empty(trees.layout)
        self.stack = Stack.empty(trees)

    @property
    def work(self) -> int:
        """All work done so far."""
        return int(self.leaves.counters[WORK])

    @property
    def point(self) -> np.ndarray:
        """The counterexample, after a refutation. Setting its items guides the next search."""
        return self.regrets.point

    @property
    def late(self) -> bool:
        """Whether the time limit has passed."""
        return time.monotonic() > self.deadline

    def prove(
        self,
        goals: list[Goals],
        box: np.ndarray,
        budget: float,
        holds: Callable[[np.ndarray], bool] | None = None,
    ) -> Outcome:
        """Prove that each set of goals has one that holds, at every point of the box.

        `holds` asks the live model about a point that rounding leaves in doubt.
        """
        outcome: Outcome = "proved"
        for clause in goals:
            if self.late:
                return "unknown"
            self.begin(clause, box)
            found = self._finish(clause, self.work + budget, holds)
            if found != "proved":
                self.refuted = clause
                outcome = found
            if found == "refuted":
                break
        return outcome

    def begin(self, goals: Goals, box: np.ndarray) -> None:
        """List the box's leaves and put it on the stack."""
        top = self.stack.boxes[0]
        top[:-1] = box
        top[-1] = 0
        work = self.work
        while not gather(self.trees, goals, top, self.leaves):
            self.leaves = Leaves.empty(self.trees, 4 * len(self.leaves.rows))
            top[:-1] = box
            self.leaves.counters[WORK] = work
        self.stack.height[0] = 1
        self.stack.turns[0] = 0

    def reports(
        self, kernel: Callable[..., int], goals: Goals, until: float, *extra: Any
    ) -> Iterator[int]:
        """Run a search kernel and yield each status. The last is PROVED, if the budget allows."""
        while True:
            pause = math.ceil(min(until, self.work + SLICE))
            status = kernel(self.trees, goals, self.leaves, self.regrets, self.stack, *extra, pause)
            if status == NO_ROOM:
                self.stack = self.stack._replace(boxes=np.concatenate([self.stack.boxes] * 2))
            elif status != PAUSED:
                yield status
                if status == ASK:
                    self.spend(SLICE // 4)  # for the live model's time
            if status == PROVED or (self.stack.height[0] and self.spent(until)):
                return

    def spend(self, work: int) -> None:
        """Count work that was done elsewhere."""
        self.leaves.counters[WORK] += work

    def spent(self, until: float) -> bool:
        """Say whether the work count has reached `until`, or the time is up."""
        return self.work >= until or self.late

    def _finish(
        self, goals: Goals, until: float, holds: Callable[[np.ndarray], bool] | None
    ) -> Outcome:
        for status in self.reports(search, goals, until):
            if status == PROVED:
                return "proved"
            if status == ASK and holds is None:
                break
            if status == REFUTED or (holds and not holds(self.point)):
                return "refuted"
        return "unknown"
