"""Scores and decisions that are formulas of several sums, and the limits that fix them."""

from dataclasses import dataclass

import numpy as np

from whytree._engine.arrays import DOUBTFUL, FAILS, HOLDS
from whytree._engine.build import Goal
from whytree._models.combined.formulas import ERROR, Formula, Linear, Ranges, weighted
from whytree._models.links import Exp
from whytree._models.outputs import Identity, Link
from whytree._space.floats import after

_ROOM = 1e-4  # around a member's probability: more than any link's rounding


@dataclass(frozen=True)
class Mixed:
    """A formula of responses, each of which is a link of one sum of leaves."""

    formula: Formula
    links: tuple[Link, ...]  # by slot

    def responses(self, sums: np.ndarray) -> np.ndarray:
        """Return the responses for rows of sums."""
        if all(isinstance(link, Identity) for link in self.links):
            return sums
        return np.column_stack([link(raw) for link, raw in zip(self.links, sums.T, strict=True)])

    def values(self, sums: np.ndarray) -> np.ndarray:
        """Return the formula's numbers for rows of sums, without regard to rounding."""
        responses = self.responses(sums)
        return self.formula((responses, responses), 0.0)[0]

    def around(self, low: np.ndarray, high: np.ndarray, allowance: np.ndarray) -> Ranges:
        """Return ranges of responses that reach just beyond these ranges of sums."""
        least, most = self.responses(low - 2 * allowance), self.responses(high + 2 * allowance)
        return least - self._room(least), most + self._room(most)

    def _room(self, responses: np.ndarray) -> np.ndarray:
        unbounded = [isinstance(link, Identity | Exp) for link in self.links]
        return np.where(unbounded, ERROR * np.abs(responses), _ROOM)


@dataclass(frozen=True)
class MixedScore(Mixed):
    """One number. It stands where a plain model has a `Score`."""

    def of(self, sums: np.ndarray) -> np.ndarray:
        """Return the score for each row of sums."""
        return self.values(sums)[:, 0]

    def slopes(self, sample: np.ndarray) -> np.ndarray:
        """Return how much the score gains per unit of each sum, on average over rows of sums."""
        steps = np.diag(np.where(sample.std(axis=0) > 0, sample.std(axis=0), 1.0))
        gains = [np.mean(self.of(sample + step) - self.of(sample - step)) for step in steps]
        return np.array(gains) / (2 * steps.diagonal())

    def at_least(self, level: float) -> "MixedLimit":
        """Return the limit for `score >= level`."""
        return MixedLimit(self, level)

    def at_most(self, level: float) -> "MixedLimit":
        """Return the limit for `score <= level`."""
        return MixedLimit(MixedScore(weighted(self.formula, -np.eye(1)), self.links), -level)


@dataclass(frozen=True)
class MixedLimit:
    """The statement `score >= level`."""

    score: MixedScore
    level: float

    def opposite(self) -> "MixedLimit":
        """Return the limit that holds where this one fails."""
        return self.score.at_most(-after(-self.level))

    def judge(self, sums: np.ndarray, allowance: np.ndarray) -> int:
        """Say whether the limit HOLDS or FAILS for one row's sums, or is DOUBTFUL."""
        low, high = self.margins(self.score.around(sums[None], sums[None], allowance))
        return HOLDS if low[0] >= 0 else FAILS if high[0] < 0 else DOUBTFUL

    def margins(self, responses: Ranges) -> Ranges:
        """Return how far the score is above the level, at least and at most."""
        low, high = self.score.formula(responses)
        return low[:, 0] - self.level, high[:, 0] - self.level


Limit = Goal | MixedLimit


@dataclass(frozen=True)
class MixedArgmax(Mixed):
    """The class whose number is the greatest. It stands where a plain model has an `Argmax`."""

    def of(self, sums: np.ndarray) -> np.ndarray:
        """Return the class's index for each row of sums."""
        return self.values(sums).argmax(axis=1)

    def lead(self, index: int, rival: int) -> MixedScore:
        """Return how far one class is ahead of another."""
        formula, signs = self.formula, np.eye(self.formula.width)
        signs = signs[index] - signs[rival]
        if not isinstance(formula, Linear):
            return MixedScore(weighted(formula, signs), self.links)
        # What both classes gain from a response cancels, which makes ranges narrower.
        lead = Linear.of([*formula.parts], signs @ formula.weights, signs @ formula.constants)
        return MixedScore(lead, self.links)

    def limits(self, index: int) -> list[MixedLimit]:
        """Return the limits under which a class wins."""
        rivals = [rival for rival in range(self.formula.width) if rival != index]
        return [self.lead(index, rival).at_least(after(0.0)) for rival in rivals]
