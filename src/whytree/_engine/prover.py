"""Drive branch and bound from Python: memory, budgets, and pauses in which Ctrl-C is heard."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from whytree._engine import branch
from whytree._engine.arrays import Goals, Trees
from whytree._engine.leaves import WORK, Leaves, gather
from whytree._engine.regret import Regrets

Outcome = Literal["proved", "refuted", "unknown"]

SLICE = 2_000_000  # work between pauses: a few hundredths of a second


def each_goal(goals: Goals) -> list[Goals]:
    """Split goals into sets of one."""
    if len(goals.proved_from) == 1:
        return [goals]
    singles = []
    for goal, (first, end) in enumerate(zip(goals.first_unit, goals.first_unit[1:], strict=False)):
        units = goals.units[first:end] * [1, 0, 1, 1]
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
        self.stack = branch.Stack.empty(trees)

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
                self.refuted, outcome = clause, found
            if found == "refuted":
                break
        return outcome

    def begin(self, goals: Goals, box: np.ndarray) -> None:
        """List the box's leaves and put it on the stack."""
        top = self.stack.boxes[0]
        top[:-1], top[-1], work = box, 0, self.work
        while not gather(self.trees, goals, top, self.leaves):
            self.leaves = Leaves.empty(self.trees, 4 * len(self.leaves.rows))
            top[:-1], self.leaves.counters[WORK] = box, work
        self.stack.height[0], self.stack.turns[0] = 1, 0

    def reports(
        self, kernel: Callable[..., int], goals: Goals, until: float, *extra: Any
    ) -> Iterator[int]:
        """Run a search kernel and yield its news, which ends with PROVED if the budget allows."""
        while True:
            pause = math.ceil(min(until, self.work + SLICE))
            status = kernel(self.trees, goals, self.leaves, self.regrets, self.stack, *extra, pause)
            if status == branch.NO_ROOM:
                self.stack = self.stack._replace(boxes=np.concatenate([self.stack.boxes] * 2))
            elif status != branch.PAUSED:
                yield status
                self.spend(SLICE // 4 if status == branch.ASK else 0)  # for the live model's time
            if status == branch.PROVED or (self.stack.height[0] and self.spent(until)):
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
        for status in self.reports(branch.search, goals, until):
            if status == branch.PROVED:
                return "proved"
            if status == branch.ASK and holds is None:
                break
            if status == branch.REFUTED or (holds and not holds(self.point)):
                return "refuted"
        return "unknown"
