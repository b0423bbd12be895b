"""Whether a model's numbers are too high or too low on the whole."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtr

_LEVEL = 0.05


class Balance(NamedTuple):
    """The means of the predictions and of the true values, and any gap beyond chance.

    Counting the rows on each side would mislead: a right model of rare claims is above most rows.
    """

    predicted: float
    actual: float
    direction: Literal["higher", "lower"] | None

    @classmethod
    def of(cls, predicted: np.ndarray, actual: np.ndarray) -> "Balance":
        """Compare the means by a paired t-test."""
        expected, observed, rows = float(predicted.mean()), float(actual.mean()), len(actual)
        if rows < 2 or expected == observed:
            return cls(expected, observed, None)
        variance = float(np.var(predicted - actual, ddof=1))
        if actual.min() == 0 and (actual % 1 == 0).all():
            # A few rows of a rare count may all be 0, and then show less chance than there is.
            variance = max(variance, expected * (1 - expected))
        error = math.sqrt(variance / rows)
        if error > 0 and 2 * stdtr(rows - 1, -abs(expected - observed) / error) > _LEVEL:
            return cls(expected, observed, None)
        return cls(expected, observed, "higher" if expected > observed else "lower")
