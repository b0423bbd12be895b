"""How summed leaves become a model's answers, and which limits on the sums fix an answer."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from whytree._engine.build import Goal
from whytree._errors import UnsupportedModelError
from whytree._space.floats import after

if TYPE_CHECKING:
    from whytree._models.combined.scores import Limit, MixedArgmax, MixedScore


class Link(Protocol):
    """A function that never falls, from a raw score to a probability or a value.

    Its `repr` goes into the fingerprint, so it must be the same in every process.
    """

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Apply the function."""

    def reach(self, level: float) -> tuple[float, float]:
        """Return the raw scores between which the level is crossed.

        The library's result is under the level below the first, and reaches it from the second up.
        """


@dataclass(frozen=True)
class Identity:
    """The raw score itself."""

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Return the raw score."""
        return raw

    def reach(self, level: float) -> tuple[float, float]:
        """See `Link`."""
        return level, level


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

    def of(self, sums: np.ndarray) -> np.ndarray:
        """Return the class's index for each row of sums."""
        return sums[:, self.slots].argmax(axis=1)

    def limits(self, index: int) -> list[Goal]:
        """Return the limits under which a class wins."""
        own, limits = self.slots[index], []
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

    classes: tuple[Any, ...]
    decision: "Argmax | Cut | MixedArgmax"
    # Per class; none if they do not follow the sums in a way that a claim can limit.
    probabilities: "tuple[Score | MixedScore, ...]" = ()
    threshold: float | None = None  # the user's cut-off, which stands in for `predict`

    kind: ClassVar[Literal["class"]] = "class"
    time: ClassVar[None] = None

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
