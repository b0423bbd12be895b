"""A chosen test's thresholds, moved to their best places and written with few digits."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whytree._methods.concepts.candidates import thresholds
from whytree._methods.concepts.density import Domain
from whytree._methods.concepts.scores import Gain
from whytree._results.concept_splits import Literal, MofN, tally

# The share of its gain that a test may give up for each threshold's readability.
ROUNDING_LOSS = 0.002


def polish(
    test: MofN,
    rows: np.ndarray,
    labels: np.ndarray,
    gain: Gain,
    domains: Sequence[Domain],
    medians: np.ndarray,
) -> MofN:
    """Refit each threshold in turn on all midpoints, of which the search saw only a sample."""
    literals = list(test.literals)
    for index, literal in enumerate(literals):
        if not literal.has_threshold:
            continue
        position = literal.feature.position
        others = tally(literals[:index] + literals[index + 1 :], rows)
        sweep = _Sweep(literal, rows[:, position], labels, gain, others - test.m)
        cut = _shortest(sweep, sweep.best(), domains[position].whole)
        literals[index] = replace(literal, value=cut)
        if not literal.feature.gaps:
            with_median = bool(literals[index].holds(medians[[position]])[0])
            literals[index] = replace(literals[index], missing=with_median)
    return MofN(test.m, tuple(literals))


class _Sweep:
    """The gain of a test as one of its thresholds moves."""

    def __init__(
        self,
        literal: Literal,
        values: np.ndarray,
        labels: np.ndarray,
        gain: Gain,
        surplus: np.ndarray,
    ) -> None:
        totals = np.bincount(labels)
        gaps, decisive = np.isnan(values), surplus == -1
        held = (surplus >= 0) | (decisive & gaps & literal.missing)
        self.literal, self.gain = literal, gain
        self.held = np.bincount(labels[held], minlength=len(totals))[:, np.newaxis]
        self.values, self.labels = values[decisive & ~gaps], labels[decisive & ~gaps]
        self.by_class = [np.sort(self.values[self.labels == k]) for k in range(len(totals))]

    def gains(self, cuts: np.ndarray) -> np.ndarray:
        counts = np.array([np.searchsorted(values, cuts, side="right") for values in self.by_class])
        if self.literal.operator == ">":
            counts = np.array([[len(values)] for values in self.by_class]) - counts
        return self.gain(self.held + counts)

    def best(self) -> float:
        cuts = np.append(thresholds(self.values, self.labels), self.literal.value)
        return float(cuts[self.gains(cuts).argmax()])


def _shortest(sweep: _Sweep, cut: float, whole: bool) -> float:
    """Return the shortest rounding of a threshold that keeps nearly all of the gain."""
    cut = float(math.floor(cut)) if whole else cut
    # Seventeen digits give back the threshold itself, and adding zero drops the sign of -0.0.
    roundings = np.array([float(f"{cut:.{digits}g}") + 0.0 for digits in range(1, 18)])
    gains = sweep.gains(roundings)
    return float(roundings[(gains >= (1 - ROUNDING_LOSS) * gains[-1]).argmax()])
