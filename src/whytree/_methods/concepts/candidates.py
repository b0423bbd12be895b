"""The literals that a node may test, each as a bitset over the node's rows."""

from collections.abc import Sequence
from copy import copy
from itertools import pairwise

import numpy as np

from whytree._methods.concepts.scores import FEWEST_ROWS_A_SIDE, Gain
from whytree._results.concept_features import Feature
from whytree._results.concept_splits import Literal

MOST_THRESHOLDS = 64
MOST_CATEGORIES = 256


class Candidates:
    """Literals in pairs: number i and number i ^ 1 are each other's negation.

    The rows are sorted by class and each class is padded to whole words, so a class is counted
    by adding up the set bits of its words.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        medians: np.ndarray,
        rows: np.ndarray,
        labels: np.ndarray,
        gain: Gain,
    ) -> None:
        self.features = features
        order, self._classes = _by_class(labels)
        self.everything = _pack(order >= 0)
        self.gain = gain
        parts = [
            _feature_literals(feature, rows[:, feature.position], labels, median, order)
            for feature, median in zip(features, medians, strict=True)
        ]
        values, missing, bits = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        self.position = np.repeat([f.position for f in features], [2 * len(p[0]) for p in parts])
        self.value, self.missing = np.repeat(values, 2), np.repeat(missing, 2)
        self.bits = np.empty((len(self.everything), len(self.position)), dtype=np.uint64)
        self.bits[:, 0::2] = (bits & self.everything).T
        self.bits[:, 1::2] = (~bits & self.everything).T
        self.alone = self.gain(self.count(self.bits))

    def among(self, positions: Sequence[int]) -> "Candidates":
        """Return the literals on some of the features."""
        wanted = np.zeros(len(self.features), dtype=bool)
        wanted[list(positions)] = True
        kept, part = np.flatnonzero(wanted[self.position]), copy(self)
        for name in "position", "value", "missing", "bits", "alone":
            setattr(part, name, getattr(self, name).take(kept, axis=-1))
        return part

    def count(self, bits: np.ndarray) -> np.ndarray:
        """Count the rows of each class in each column of bitsets."""
        ones = np.bitwise_count(bits)
        return np.array([np.add.reduce(ones[words], 0, np.int32) for words in self._classes], int)

    def at_least(self, literals: Sequence[int]) -> np.ndarray:
        """Return for each k from 0 to n + 1 the rows in which at least k of the literals hold."""
        rows = np.zeros((len(literals) + 2, len(self.everything)), dtype=np.uint64)
        rows[0] = self.everything
        for literal in literals:
            rows[1:] |= rows[:-1] & self.bits[:, literal]
        return rows

    def compatible(self, literals: Sequence[int]) -> np.ndarray:
        """Say which literals may join these: none that repeats, implies or negates one of them."""
        allowed = np.ones(len(self.position), dtype=bool)
        for literal in literals:
            same = np.flatnonzero(self.position == self.position[literal])
            alike = same % 2 == literal % 2
            if self.features[self.position[literal]].categories is not None:
                # "is a" implies "is not b".
                allowed[same] &= alike
            else:
                # Two thresholds must face opposite ways, and "is missing" stands alone.
                allowed[same] &= ~alike & ~np.isnan(self.value[same] + self.value[literal])
            allowed[same] &= self.value[same] != self.value[literal]
            allowed[literal] = False
        return allowed

    def literal(self, index: int) -> Literal:
        """Return one candidate as a value."""
        feature, value = self.features[self.position[index]], float(self.value[index])
        if feature.categories is not None:
            literal = Literal(feature, "==", feature.categories[int(value)])
        elif np.isnan(value):
            literal = Literal(feature, "==", None)
        else:
            literal = Literal(feature, "<=", value, bool(self.missing[index]))
        return literal.negated() if index % 2 else literal


def thresholds(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the midpoints between adjacent values, but for those inside a run of one class."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values, labels = values[order], labels[order]
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf))
    if len(starts) < 2:
        return np.empty(0)
    least, most = np.minimum.reduceat(labels, starts), np.maximum.reduceat(labels, starts)
    mixed = np.minimum(least[:-1], least[1:]) < np.maximum(most[:-1], most[1:])
    below, above = values[starts[:-1]][mixed], values[starts[1:]][mixed]
    middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


def _feature_literals(
    feature: Feature, values: np.ndarray, labels: np.ndarray, median: float, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the value, the side for missing and the bitset of each "<=" or "==" literal."""
    laid_out = values[order]
    if feature.categories is not None:
        codes = _categories(feature, values)
        return codes, np.zeros(len(codes), dtype=bool), _pack(laid_out == codes[:, np.newaxis])
    cuts = thresholds(values, labels)
    if len(cuts) > MOST_THRESHOLDS:
        cuts = cuts[np.linspace(0, len(cuts) - 1, MOST_THRESHOLDS).round().astype(int)]
    below = _pack(laid_out <= cuts[:, np.newaxis])
    if not np.isnan(values).any():
        # Nothing here says where a missing value belongs, so it goes with the median.
        return cuts, median <= cuts, below
    gaps = _pack(np.isnan(laid_out))
    missing = np.repeat([False, True, False], [len(cuts), len(cuts), 1])
    return np.concatenate([cuts, cuts, [np.nan]]), missing, np.vstack([below, below | gaps, gaps])


def _categories(feature: Feature, values: np.ndarray) -> np.ndarray:
    """Return the commonest codes. Of two, one is enough, since its negation is the other."""
    counts = np.bincount(values.astype(np.intp))
    codes = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    if np.count_nonzero(counts) == 2:
        categories = feature.categories or ()
        codes = np.array([code for code in codes[:2] if categories[code] is not None][:1])
    return codes[counts[codes] >= FEWEST_ROWS_A_SIDE].astype(float)


def _by_class(labels: np.ndarray) -> tuple[np.ndarray, list[slice]]:
    """Return the rows in order of class, with -1 for padding, and each class's words."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    padded = [np.append(rows, np.full(-len(rows) % 64, -1)) for rows in members]
    starts = np.cumsum([0, *(len(rows) // 64 for rows in padded)]).tolist()
    return np.concatenate(padded), [slice(*span) for span in pairwise(starts)]


def _pack(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, axis=-1).view(np.uint64)
