"""How summed leaves become a model's answers, and which limits on the sums fix an answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from whytree._columns.floats import after
from whytree._engine.arrays import DOUBTFUL, FAILS, HOLDS
from whytree._engine.build import Goal
from whytree._errors import UnsupportedModelError
from whytree._models.formulas import ERROR, Formula, Linear, Ranges, ranges_of, weighted
from whytree._models.links import DOUBLE, Exp, Identity, Link, Logistic, Mirrored
from whytree._types import Label

_ROOM = 1e-4  # around a member's probability: more than any link's rounding


class Score(NamedTuple):
    """A link of `sums[plus] - sums[minus]`. A slot of -1 counts as 0."""

    plus: int
    minus: int = -1
    link: Link = Identity()

    def of(self, sums: np.ndarray) -> np.ndarray:
        """Return the score for each row of sums."""
        return self.link(_lead(sums, self.plus, self.minus))

    def at_least(self, level: float) -> Goal:
        """Return the limit for `score >= level`."""
        fails_below, holds_from = self.link.reach(level)
        return Goal(self.plus, self.minus, holds_from, fails_below)

    def at_most(self, level: float) -> Goal:
        """Return the limit for `score <= level`."""
        return opposite(self.at_least(after(level)))


def one_sum(score: "Score | MixedScore") -> Score:
    """Return a score for a method that can follow only one sum of leaves."""
    if not isinstance(score, Score):
        raise UnsupportedModelError(
            "This needs an answer that follows one sum of trees, and this model mixes several. "
            "Use rule or verify, or explain one of its members."
        )
    return score


def one_goal(limit: "Limit") -> Goal:
    """Return a limit for a method that can follow only one sum of leaves."""
    if not isinstance(limit, Goal):
        one_sum(limit.score)
    assert isinstance(limit, Goal)
    return limit


def opposite(limit: Goal) -> Goal:
    """Return the limit that holds where this one fails."""
    return Goal(limit.minus, limit.plus, after(-limit.fails_below), after(-limit.holds_from))


def _lead(sums: np.ndarray, plus: int, minus: int) -> np.ndarray:
    zero = np.zeros(len(sums))
    return (sums[:, plus] if plus >= 0 else zero) - (sums[:, minus] if minus >= 0 else zero)


@dataclass(frozen=True)
class Argmax:
    """The class whose slot is largest; the first on a tie."""

    slots: tuple[int, ...]
    slack: float = 0.0  # a lead this small may vanish in the library's softmax
    temperature: float = field(default=1.0, repr=False)  # the softmax divides the sums by this

    def of(self, sums: np.ndarray) -> np.ndarray:
        """Return the class's index for each row of sums."""
        return sums[:, self.slots].argmax(axis=1)

    def limits(self, index: int) -> list[Goal]:
        """Return the limits under which a class wins."""
        own = self.slots[index]
        limits = []
        for rival, slot in enumerate(self.slots):
            holds_from = self.slack or (math.ulp(0) if rival < index else 0.0)
            if rival != index:
                limits.append(Goal(own, slot, holds_from, -self.slack or holds_from))
        return limits


@dataclass(frozen=True)
class Cut:
    """One of two classes when a score is at least a level. For "above", pass `after(level)`."""

    score: "Score | MixedScore"
    level: float
    index: int = 1

    def of(self, sums: np.ndarray) -> np.ndarray:
        """Return the class's index for each row of sums."""
        return ((self.score.of(sums) >= np.float64(self.level)) == self.index).astype(np.intp)

    def limits(self, index: int) -> "list[Limit]":
        """Return the limits under which a class wins."""
        limit = self.score.at_least(self.level)
        if index == self.index:
            return [limit]
        return [opposite(limit) if isinstance(limit, Goal) else limit.opposite()]


@dataclass(frozen=True)
class ClassOutput:
    """One classification target."""

    classes: tuple[Label, ...]
    decision: "Argmax | Cut | MixedArgmax"
    # Per class; none if they do not follow the sums in a way that a claim can limit.
    probabilities: "tuple[Score | MixedScore, ...]" = ()
    threshold: float | None = None  # the user's cut-off, which stands in for `predict`

    kind: ClassVar[Literal["class"]] = "class"
    time: ClassVar[None] = None

    def class_scores(self, sums: np.ndarray) -> np.ndarray:
        """Return (rows, classes) the numbers of which the greatest wins, where no cut decides."""
        decision = self.decision
        assert not isinstance(decision, Cut)
        return sums[:, decision.slots] if isinstance(decision, Argmax) else decision.values(sums)

    def with_threshold(self, threshold: float) -> "ClassOutput":
        """Decide by the second class's probability instead."""
        return replace(self, decision=Cut(self.probabilities[1], threshold), threshold=threshold)


@dataclass(frozen=True)
class ValueOutput:
    """One numeric target."""

    score: "Score | MixedScore"
    kind: Literal["value", "risk", "survival"] = "value"
    time: float | None = None  # of a survival probability

    classes: ClassVar[tuple[()]] = ()
    probabilities: ClassVar[tuple[()]] = ()


Output = ClassOutput | ValueOutput


@dataclass(frozen=True)
class Mixed:
    """A formula of responses, each of which is a link of one sum of leaves."""

    formula: Formula
    links: tuple[Link, ...]  # by slot

    def responses(self, sums: np.ndarray) -> np.ndarray:
        """Return the responses for rows of sums."""
        if self._unlinked:
            return sums
        return np.column_stack([link(raw) for link, raw in zip(self.links, sums.T, strict=True)])

    def values(self, sums: np.ndarray) -> np.ndarray:
        """Return the formula's numbers for rows of sums, without regard to rounding."""
        responses = self.responses(sums)
        return self.formula((responses, responses), 0.0)[0]

    def around(self, low: np.ndarray, high: np.ndarray, allowance: np.ndarray) -> Ranges:
        """Return ranges of responses that reach just beyond these ranges of sums."""
        least = self.responses(low - 2 * allowance)
        most = self.responses(high + 2 * allowance)
        return least - self._room(least), most + self._room(most)

    def _room(self, responses: np.ndarray) -> np.ndarray:
        return np.where(self._unbounded, ERROR * np.abs(responses), _ROOM)

    @cached_property
    def _unlinked(self) -> bool:
        return all(isinstance(link, Identity) for link in self.links)

    @cached_property
    def _unbounded(self) -> np.ndarray:
        return np.array([isinstance(link, Identity | Exp) for link in self.links])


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


def margins_of(limits: Sequence[MixedLimit], responses: Ranges) -> Ranges:
    """Return, by row and by limit, how far the score is above the level, at least and at most."""
    lows, highs = zip(*ranges_of([limit.score.formula for limit in limits], responses), strict=True)
    levels = [limit.level for limit in limits]
    return np.hstack(lows) - levels, np.hstack(highs) - levels


def judge_all(limits: Sequence[MixedLimit], sums: np.ndarray, allowance: np.ndarray) -> int:
    """Say whether all limits HOLD for one row's sums, or one FAILS, or that is DOUBTFUL."""
    if not limits:
        return HOLDS
    low, high = margins_of(limits, limits[0].score.around(sums[None], sums[None], allowance))
    return HOLDS if (low >= 0).all() else FAILS if (high < 0).any() else DOUBTFUL


Limit = Goal | MixedLimit


@dataclass(frozen=True)
class MixedArgmax(Mixed):
    """The class whose number is the greatest. It stands where a plain model has an `Argmax`."""

    def of(self, sums: np.ndarray) -> np.ndarray:
        """Return the class's index for each row of sums."""
        return self.values(sums).argmax(axis=1)

    def lead(self, index: int, rival: int) -> MixedScore:
        """Return how far one class is ahead of another."""
        formula = self.formula
        signs = np.eye(self.formula.width)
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


def both_classes(second: Score, error: float = DOUBLE) -> tuple[Score, Score]:
    """Return two classes' probabilities, given the second's."""
    return Score(second.minus, second.plus, Mirrored(second.link, error)), second


def above(classes: tuple[Label, ...], slot: int, link: Logistic, level: float = 0.5) -> ClassOutput:
    """Return the output that answers the second class when its probability is above a level."""
    second = Score(slot, -1, link)
    return ClassOutput(classes, Cut(second, after(level)), both_classes(second, link.error))
