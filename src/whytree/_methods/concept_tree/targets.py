"""What a tree imitates, classes or numbers: how a leaf answers, errs and is split."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import chdtri, entr, ndtri

from whytree._errors import InputError, listing
from whytree._options import finite_number

FEWEST_ROWS_A_SIDE = 2
# Gains are rounded to this many decimals, so that rounding errors neither make nor break a tie.
DECIMALS = 12
# Numbers are grouped at this many quantiles, and at this many equal steps.
_QUANTILES = 16
_STEPS = 8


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


class SavedLoss(Gain):
    """The share of the avoidable loss that a test, or else its negation, avoids."""

    def __init__(self, totals: np.ndarray, savings: np.ndarray) -> None:
        super().__init__(totals)
        self._shares = savings / (totals @ np.abs(savings) or 1.0)
        self._all = totals @ self._shares

    def differs(self, before: np.ndarray, after: np.ndarray, level: float) -> np.ndarray:
        """Admit every literal. The caller charges for each."""
        return np.ones(after.shape[1], dtype=bool)

    def _gain(self, counts: np.ndarray, inside: np.ndarray) -> np.ndarray:
        return 0.5 + np.abs(self._shares @ counts - self._all / 2)


def saving(savings: np.ndarray) -> tuple[np.ndarray, Gain]:
    """Return labels and a score, for rows that each save so much loss where a test holds."""
    labels, totals = _grouped(savings)
    return labels, SavedLoss(totals, np.bincount(labels, savings) / totals)


def _grouped(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group numbers, so that the search can count them on bitsets as it does classes."""
    quantiles = np.quantile(numbers, np.arange(1, _QUANTILES) / _QUANTILES)
    steps = np.linspace(numbers.min(), numbers.max(), _STEPS + 1)  # these divide a long tail
    groups = np.union1d(quantiles, steps).searchsorted(numbers)
    return np.unique(groups, return_inverse=True, return_counts=True)[1:]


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


@dataclass(frozen=True)
class ClassTarget:
    """Answers that are codes of classes. A class that `weights` does not list weighs 1."""

    epsilon: float
    delta: float
    weights: Mapping[int, float] = field(default_factory=dict)

    def predict(self, answers: np.ndarray, weights: np.ndarray | None = None) -> float:
        """Return the class with the most weight."""
        return int(self._totals(answers, weights).argmax())

    def losses(self, answers: np.ndarray, prediction: float | np.ndarray) -> np.ndarray:
        """Return what each row costs under a prediction."""
        return np.where(answers == prediction, 0.0, self._weights(answers)[answers])

    def is_pure(self, answers: np.ndarray, real: int) -> bool:
        """Say whether, at level delta, one class covers at least 1 - epsilon of the region.

        This is the score test of a proportion, which Wilson's interval inverts. Synthetic rows
        can be purer than the first `real` ones, so those must not contradict it.
        """
        label = self.predict(answers)
        error = math.sqrt(self.epsilon * (1 - self.epsilon) / len(answers))
        shown = self.epsilon - self._share_wrong(answers, label) >= -ndtri(self.delta) * error
        if not shown:
            return False
        return not real or bool(self._share_wrong(answers[:real], label) <= self.epsilon)

    def scoring(self, answers: np.ndarray) -> tuple[np.ndarray, Gain]:
        """Return labels from 0 up for the search to count, and the score of a split of them."""
        present, labels, totals = np.unique(answers, return_inverse=True, return_counts=True)
        return labels, InformationGain(totals, self._weights(answers)[present])

    def _share_wrong(self, answers: np.ndarray, label: float) -> float:
        return self.losses(answers, label).sum() / self._totals(answers).sum()

    def _weights(self, answers: np.ndarray) -> np.ndarray:
        return np.array([self.weights.get(code, 1.0) for code in range(answers.max(initial=0) + 1)])

    def _totals(self, answers: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(answers, weights) * self._weights(answers)


@dataclass(frozen=True)
class NumberTarget:
    """Answers that are numbers. See `ClassTarget` for the methods."""

    def predict(self, answers: np.ndarray, weights: np.ndarray | None = None) -> float:
        """Return the mean."""
        return float(answers[0] + np.average(answers - answers[0], weights=weights))

    def losses(self, answers: np.ndarray, prediction: float | np.ndarray) -> np.ndarray:
        """Return the squared errors."""
        return (answers - prediction) ** 2

    def is_pure(self, answers: np.ndarray, real: int) -> bool:
        """Say whether all the numbers are equal."""
        return bool(answers.min() == answers.max())

    def scoring(self, answers: np.ndarray) -> tuple[np.ndarray, Gain]:
        """Return the numbers' groups, and the share of the variance that a split explains."""
        labels, totals = _grouped(answers)
        return labels, VarianceGain(totals, np.bincount(labels, answers - answers.mean()) / totals)


Target = ClassTarget | NumberTarget


def class_weights(option: object, classes: list[Any], answers: np.ndarray) -> dict[int, float]:
    """Read `class_weight` as a weight for each code."""
    if option is None:
        return {}
    if isinstance(option, str) and option == "balanced":
        codes, counts = np.unique(answers, return_counts=True)
        return dict(zip(codes.tolist(), len(answers) / len(codes) / counts, strict=True))
    if not isinstance(option, Mapping):
        raise InputError(
            f"class_weight must be 'balanced' or a dict from class to weight, not {option!r:.60}."
        )
    weights = {}
    for label, weight in option.items():
        if label not in classes:
            raise InputError(f"class_weight names {label!r}. The classes are {listing(classes)}.")
        if finite_number("A class_weight", weight) <= 0:
            raise InputError(f"The class_weight of {label!r} must be above 0, not {weight!r}.")
        weights[classes.index(label)] = float(weight)
    return weights
