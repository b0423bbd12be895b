"""How good a split is, from the counts of each class on the side where its test holds."""

from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, entr

FEWEST_ROWS_A_SIDE = 2
# Gains are rounded to this many decimals, so that rounding errors neither make nor break a tie.
DECIMALS = 12


class Gain(ABC):
    """Scores splits of one set of labelled rows."""

    def __init__(self, totals: np.ndarray) -> None:
        self.totals = totals[:, np.newaxis]
        self.size = int(totals.sum())

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        """Score a matrix of labels by splits. A split with too few rows on a side scores -1."""
        inside = counts.sum(axis=0)
        splits = np.minimum(inside, self.size - inside) >= FEWEST_ROWS_A_SIDE
        return np.where(splits, self._gain(counts, inside).round(DECIMALS), -1.0)

    def differs(self, before: np.ndarray, after: np.ndarray, level: float) -> np.ndarray:
        """Say for each column of counts whether it differs significantly from `before`."""
        return differs(before, after, level)

    @abstractmethod
    def _gain(self, counts: np.ndarray, inside: np.ndarray) -> np.ndarray: ...


class InformationGain(Gain):
    """Information gain in bits, with a weight for each class."""

    def __init__(self, totals: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(totals)
        self._shares = weights / (weights @ totals)
        self._xlogx = -entr(np.arange(self.size + 1))
        self._before = self._shares @ self._xlogx[totals]

    def _gain(self, counts: np.ndarray, inside: np.ndarray) -> np.ndarray:
        share = np.minimum(self._shares @ counts, 1)
        within = self._shares @ (self._xlogx[counts] + self._xlogx[self.totals - counts])
        return (entr(share) + entr(1 - share) + within - self._before) / np.log(2)


class VarianceGain(Gain):
    """The share of the variance that a split explains. Each label stands for its rows' mean."""

    def __init__(self, totals: np.ndarray, deviations: np.ndarray) -> None:
        super().__init__(totals)
        self._scores = deviations / (np.sqrt(totals @ deviations**2) or 1.0)
        self._sides = np.array([deviations < 0, deviations >= 0], int)

    def differs(self, before: np.ndarray, after: np.ndarray, level: float) -> np.ndarray:
        """Compare the counts of the rows under the mean and over it."""
        return differs(self._sides @ before, self._sides @ after, level)

    def _gain(self, counts: np.ndarray, inside: np.ndarray) -> np.ndarray:
        sizes = np.maximum(inside * (self.size - inside), 1)
        return (self._scores @ counts) ** 2 * self.size / sizes


def change(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the chi-square statistic and degrees of freedom of each change in class counts."""
    both = before[:, np.newaxis] + after
    statistic = ((before[:, np.newaxis] - after) ** 2 / np.maximum(both, 1)).sum(axis=0)
    return statistic, (both > 0).sum(axis=0)


def differs(before: np.ndarray, after: np.ndarray, level: float) -> np.ndarray:
    """Say for each column of class counts whether it differs significantly from `before`."""
    statistic, freedom = change(before, after)
    return statistic > _critical_values(len(before), level)[freedom]


@lru_cache(maxsize=64)
def _critical_values(classes: int, level: float) -> np.ndarray:
    return np.append(np.inf, chdtri(np.arange(1, classes + 1), level))
