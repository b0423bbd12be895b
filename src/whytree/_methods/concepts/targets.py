"""What a tree imitates, classes or numbers: how a leaf answers, errs and is split."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri

from whytree._errors import InputError, listing
from whytree._methods.concepts.scores import Gain, InformationGain, VarianceGain
from whytree._options import finite_number

_QUANTILES = 16
_STEPS = 8


@dataclass(frozen=True)
class Classes:
    """Answers that are codes of classes. A class that `weights` does not list weighs 1."""

    epsilon: float
    delta: float
    weights: Mapping[int, float] = field(default_factory=dict)

    def predict(self, answers: np.ndarray, weights: np.ndarray | None = None) -> float:
        """Return the class with the most weight."""
        return int(self._totals(answers, weights).argmax())

    def losses(self, answers: np.ndarray, prediction: float) -> np.ndarray:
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
        return bool(
            shown and (not real or self._share_wrong(answers[:real], label) <= self.epsilon)
        )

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
class Numbers:
    """Answers that are numbers. See `Classes` for the methods."""

    def predict(self, answers: np.ndarray, weights: np.ndarray | None = None) -> float:
        """Return the mean."""
        return float(answers[0] + np.average(answers - answers[0], weights=weights))

    def losses(self, answers: np.ndarray, prediction: float) -> np.ndarray:
        """Return the squared errors."""
        return (answers - prediction) ** 2

    def is_pure(self, answers: np.ndarray, real: int) -> bool:
        """Say whether all the numbers are equal."""
        return bool(answers.min() == answers.max())

    def scoring(self, answers: np.ndarray) -> tuple[np.ndarray, Gain]:
        """Group the numbers, so that the search can count them on bitsets as it does classes."""
        quantiles = np.quantile(answers, np.arange(1, _QUANTILES) / _QUANTILES)
        steps = np.linspace(answers.min(), answers.max(), _STEPS + 1)  # these divide a long tail
        groups = np.union1d(quantiles, steps).searchsorted(answers)
        _, labels, totals = np.unique(groups, return_inverse=True, return_counts=True)
        return labels, VarianceGain(totals, np.bincount(labels, answers - answers.mean()) / totals)


Target = Classes | Numbers


def class_weights(option: Any, classes: list[Any], answers: np.ndarray) -> dict[int, float]:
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
