"""Whether a model's numbers are too high or too low on average."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtr

from whytree import _words as words
from whytree._columns.meanings import Meaning, in_use

_LEVEL = 0.05  # of the test for a gap between predictions and true values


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
        expected = float(predicted.mean())
        observed = float(actual.mean())
        rows = len(actual)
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

    def text(self, own: Meaning) -> str:
        """Set the mean prediction beside the true mean, and judge the gap."""
        digits = 3
        verdict = "Chance can explain a gap of that size."
        if self.direction is not None:
            digits = next(filter(self._differ_within, range(3, 17)), 17)
            verdict = f"It is too {'high' if self.direction == 'higher' else 'low'}, beyond chance."
            if in_use().offset is not None:
                verdict = "The gap may come from the rows' own offsets, which it is not given."
        predicted = own.quantity(words.significant(self.predicted, digits))
        actual = own.quantity(words.significant(self.actual, digits))
        return (
            f"On average the model predicts {predicted} for these rows, and the truth is "
            f"{actual}. {verdict}"
        )

    def _differ_within(self, digits: int) -> bool:
        return words.significant(self.predicted, digits) != words.significant(self.actual, digits)
