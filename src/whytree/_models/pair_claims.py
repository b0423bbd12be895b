"""Claims about two inputs, as goals on their twin trees and as tests of the live model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from whytree._engine.arrays import HOLDS
from whytree._engine.build import Goal
from whytree._models.goals import least_lead
from whytree._models.outputs import ClassOutput, Limit, one_goal, opposite
from whytree._models.quantity import Quantity
from whytree._models.twin import Difference, Twin
from whytree._statements.claims import Claim, Promise


@dataclass(frozen=True, eq=False)
class NoFall:
    """The second input's quantity is at least the first's, less a tolerance."""

    quantity: Quantity
    tolerance: float
    # Whether a point at which a clause and the difference's goal all fail breaks the claim.
    decisive: ClassVar[bool] = False

    @property
    def subject(self) -> Promise:
        """What the claim is about."""
        return self.quantity.subject

    def answers(self, data: Any, points: np.ndarray) -> np.ndarray:
        """Ask the live model about rows, which lie at these points."""
        return self.quantity.live(data, points)

    def broken(self, first: Any, second: Any) -> Any:
        """Say whether two answers of the live model break the claim."""
        fall = first - second
        if self.subject.kind == "risk":  # its last digits depend on the batch
            forest = self.quantity.ensemble.forest
            fall = fall - forest.allowance.sum() / forest.trees.divisor
        return fall > self.tolerance

    def around(self, answer: Any) -> Claim:
        """Return the claim that a number stays within the tolerance of an answer, either way."""
        limits = {"lower": answer - self.tolerance, "upper": answer + self.tolerance}
        return Claim((replace(self.subject, **limits),))

    def margin(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return, for rows of sums, a number that is negative about where the claim fails."""
        return self.tolerance - (self.quantity.values(first) - self.quantity.values(second))

    def surely_holds(self, sums: np.ndarray) -> bool:
        """Say whether two inputs' sums keep the claim, whatever the library's rounding."""
        low, high = self.quantity.range_of(sums)
        return bool(high[0] - low[1] <= self.tolerance)

    def bounds(self, twin: Twin, box: np.ndarray) -> Iterator[tuple[Difference, float]]:
        """Yield differences and levels. Where each is at least its level, the claim holds.

        Rounded addition never falls when a term rises, so where no tree falls, the library's sum
        does not. Where one does, its penalty leaves room for all that rounding can do.
        """
        for weights in self.quantity.leads:
            room = self._slack * twin.trees.divisor - twin.allowance(weights)
            yield twin.rise(box, weights, penalty=max(-room, 0.0)), -max(room, 0.0)

    def clauses(self, slots: int) -> list[list[Goal]]:
        """Return further ways for the claim to hold: a goal of every list, on twin sums."""
        return [[]]

    @cached_property
    def _slack(self) -> float:
        return self.quantity.slack(self.tolerance)


@dataclass(frozen=True, eq=False)
class SameClass:
    """Both inputs get the same class. See `NoFall` for the methods."""

    quantity: Quantity
    tolerance: ClassVar[None] = None

    @property
    def subject(self) -> Promise:
        """What the claim is about."""
        subject = self.quantity.subject
        return Promise(
            "class", subject.output, subject.output_name, threshold=self._output.threshold
        )

    @property
    def decisive(self) -> bool:
        """Whether `clauses` tell all. For a formula of several sums there are none."""
        return self.quantity.additive

    def answers(self, data: Any, points: np.ndarray) -> np.ndarray:
        """Ask the live model for the rows' classes."""
        return self.quantity.ensemble.live.answers(data)[self.subject.output]

    def broken(self, first: Any, second: Any) -> Any:
        """Say whether the classes differ."""
        return first != second

    def around(self, answer: Any) -> Claim:
        """Return the claim that the class is this one."""
        return Claim((replace(self.subject, label=answer),))

    def margin(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return how far the first input is from having a class that the second lacks."""
        margins = [
            np.maximum(-least_lead(limits, first), least_lead(limits, second))
            for limits in self._limits
        ]
        return np.min(margins, axis=0, initial=np.inf)

    def surely_holds(self, sums: np.ndarray) -> bool:
        """Say whether the trees settle it. On one sum, `clauses` have done that already."""
        allowance = self.quantity.ensemble.forest.allowance
        return any(
            all(
                not isinstance(limit, Goal) and limit.judge(one, allowance) == HOLDS
                for limit in limits
                for one in sums
            )
            for limits in self._limits
        )

    def bounds(self, twin: Twin, box: np.ndarray) -> Iterator[tuple[Difference, float]]:
        """Yield the sum that is 0 where both inputs get the same from every tree."""
        slots = np.zeros(twin.slots + 1, bool)  # the last stands for slot -1
        for limit in chain.from_iterable(self._limits):
            slots[[*limit[:2]] if isinstance(limit, Goal) else slice(None)] = True
        yield twin.agreement(box, slots[:-1]), 0.0

    def clauses(self, slots: int) -> list[list[Goal]]:
        """For each class but the last, and each rival: the first lacks it, or the second leads."""
        if not self.decisive:
            return [[]]
        goals = [[*map(one_goal, limits)] for limits in self._limits[:-1]]
        return [
            [*(self._on_twin(opposite(own), 0) for own in limits), self._on_twin(limit, slots)]
            for limits in goals
            for limit in limits
        ]

    def _on_twin(self, limit: Goal, shift: int) -> Goal:
        """Restate a limit for undivided sums that are not rounded as the library rounds them."""
        forest = self.quantity.ensemble.forest
        plus, minus = (slot + shift if slot >= 0 else slot for slot in limit[:2])
        allowance = sum(float(forest.allowance[slot]) for slot in limit[:2] if slot >= 0)
        divisor = forest.trees.divisor
        holds_from = limit.holds_from * divisor + allowance
        fails_below = limit.fails_below * divisor - allowance
        return Goal(plus, minus, holds_from, fails_below)

    @cached_property
    def _limits(self) -> list[Sequence[Limit]]:
        return [self._output.decision.limits(i) for i in range(len(self._output.classes))]

    @property
    def _output(self) -> ClassOutput:
        assert isinstance(self.quantity.output, ClassOutput)
        return self.quantity.output


PairClaim = NoFall | SameClass
