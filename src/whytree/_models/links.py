"""The functions from a raw score to a probability or a value, and how far rounding can move them.

A library's `exp` is not ours, so a limit this near a level is left to the live model.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

from whytree._columns.floats import after, first_reaching

SINGLE = 4 * float(np.finfo(np.float32).eps)
DOUBLE = 4 * float(np.finfo(np.float64).eps)
_ALWAYS = (-math.inf, -math.inf)
_NEVER = (math.inf, math.inf)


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


def reach_within(
    function: Callable[[np.ndarray], np.ndarray], level: float, error: float
) -> tuple[float, float]:
    """Return `Link.reach` for a function that is within `error` of the library's."""
    return first_reaching(function, level - error), first_reaching(function, level + error)


def beyond_shares(level: float) -> tuple[float, float] | None:
    """Return `Link.reach` for a level that every probability reaches, or none."""
    return _ALWAYS if level <= 0 else _NEVER if level > 1 else None


def _rounded(values: np.ndarray, error: float) -> np.ndarray:
    """Round as a float32 library does, so that a rule shows the model's very prediction."""
    return values.astype(np.float32).astype(np.float64) if error == SINGLE else values


@dataclass(frozen=True)
class Logistic:
    """The probability of the second class."""

    scale: float = 1.0
    error: float = DOUBLE

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Apply the function."""
        return _rounded(expit(self.scale * raw), self.error)

    def reach(self, level: float) -> tuple[float, float]:
        """See `Link`."""
        return beyond_shares(level) or reach_within(self, level, self.error)


@dataclass(frozen=True)
class Exp:
    """A count, a cost or a hazard."""

    error: float = DOUBLE  # relative

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Apply the function."""
        with np.errstate(over="ignore"):
            return _rounded(np.exp(raw), self.error)

    def reach(self, level: float) -> tuple[float, float]:
        """See `Link`."""
        underflow = float(np.finfo(np.float32).tiny)
        return _ALWAYS if level <= 0 else reach_within(self, level, level * self.error + underflow)


@dataclass(frozen=True)
class Times:
    """Undoes the division of a sum by its number of trees."""

    factor: float

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Apply the function."""
        with np.errstate(over="ignore"):
            return raw * self.factor

    def reach(self, level: float) -> tuple[float, float]:
        """See `Link`."""
        if math.isinf(level):
            return level, level
        return reach_within(self, level, abs(level) * DOUBLE)


@dataclass(frozen=True)
class SignedSquare:
    """Undoes training on the square root of the target."""

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Apply the function."""
        return raw * np.abs(raw)

    def reach(self, level: float) -> tuple[float, float]:
        """See `Link`."""
        return reach_within(self, level, 0.0)


@dataclass(frozen=True)
class Mirrored:
    """One minus a probability, as a function of the negated score."""

    link: Link
    error: float

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Apply the function."""
        return 1 - self.link(-raw)

    def reach(self, level: float) -> tuple[float, float]:
        """See `Link`."""
        fails = self.link.reach(1 - level + self.error)[1]
        holds = self.link.reach(1 - level - self.error)[0]
        return beyond_shares(level) or (-fails, after(-holds))
