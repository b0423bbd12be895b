"""The beam search for a node's m-of-n test, and the best places for its thresholds."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from whytree._methods.concept_tree.options import ConceptTreeOptions
from whytree._methods.concept_tree.sampling import Density
from whytree._methods.concept_tree.splits import Feature, Literal, MofN, tally
from whytree._methods.concept_tree.targets import FEWEST_ROWS_A_SIDE, Gain

MOST_THRESHOLDS = 64  # candidates for each feature at a node
MOST_CATEGORIES = 256
# The share of its gain that a test may give up for each threshold's readability.
ROUNDING_LOSS = 0.002

Groups = Sequence[tuple[str | None, Sequence[int]]]


class Candidates:
    """The literals that a node may test, each with a bitset of the rows in which it holds.

    They come in pairs: number i and number i ^ 1 are each other's negation. The rows are sorted by
    class and each class is padded to whole words, so a class is counted by adding up the set bits
    of its words.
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
        self.value = np.repeat(values, 2)
        self.missing = np.repeat(missing, 2)
        self.bits = np.empty((len(self.everything), len(self.position)), dtype=np.uint64)
        self.bits[:, 0::2] = (bits & self.everything).T
        self.bits[:, 1::2] = (~bits & self.everything).T
        self.alone = self.gain(self.count(self.bits))  # each literal's gain as a test of its own

    def among(self, positions: Sequence[int]) -> "Candidates":
        """Return the literals on some of the features."""
        wanted = np.zeros(len(self.features), dtype=bool)
        wanted[list(positions)] = True
        kept = np.flatnonzero(wanted[self.position])
        part = copy(self)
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
        feature = self.features[self.position[index]]
        value = float(self.value[index])
        if feature.categories is not None:
            literal = Literal(feature, "==", feature.categories[int(value)])
        elif np.isnan(value):
            literal = Literal(feature, "==", None)
        else:
            literal = Literal(feature, "<=", value, bool(self.missing[index]))
        return literal.negated() if index % 2 else literal


def thresholds(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the midpoints between adjacent values, except those inside a run of one class."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values = values[order]
    labels = labels[order]
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf))
    if len(starts) < 2:
        return np.empty(0)
    least = np.minimum.reduceat(labels, starts)
    most = np.maximum.reduceat(labels, starts)
    mixed = np.minimum(least[:-1], least[1:]) < np.maximum(most[:-1], most[1:])
    below = values[starts[:-1]][mixed]
    above = values[starts[1:]][mixed]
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


class Trial(NamedTuple):
    """A test over numbered candidates, in the order in which they were added."""

    m: int
    literals: tuple[int, ...]
    gain: float

    @property
    def key(self) -> tuple[int, frozenset[int]]:
        """What two trials share if they are the same test."""
        return self.m, frozenset(self.literals)


def best_test(
    candidates: Candidates, spent: np.ndarray, settings: ConceptTreeOptions
) -> Trial | None:
    """Return the test of the highest gain found, if that is positive.

    `spent` marks the features that an m-of-n test above has used, which may only stand alone.
    """
    single = _best_literal(candidates.alone)
    if single is None:
        return None
    joinable = ~spent[candidates.position]
    seed = _best_literal(np.where(joinable, candidates.alone, -1))
    best = single
    if seed is not None and settings.max_literals > 1:
        grown = _beam_search(candidates, seed, joinable, settings)
        best = prune_literals(candidates, grown) if grown.gain > single.gain else single
    return best if best.gain > 0 else None


def _best_literal(gains: np.ndarray) -> Trial | None:
    if not len(gains) or gains.max() < 0:
        return None
    return Trial(1, (int(gains.argmax()),), float(gains.max()))


def _beam_search(
    candidates: Candidates, seed: Trial, joinable: np.ndarray, settings: ConceptTreeOptions
) -> Trial:
    # A literal and its negation have the same gain, but grow differently.
    beam = [seed, seed._replace(literals=(seed.literals[0] ^ 1,))][: settings.beam_width]
    extended = set()
    while fresh := [trial for trial in beam if trial.key not in extended]:
        known = {trial.key: trial for trial in beam}
        for trial in fresh:
            extended.add(trial.key)
            for extension in _extensions(candidates, trial, joinable, settings):
                known.setdefault(extension.key, extension)
        # The sort is stable, so the older test wins a tie.
        beam = sorted(known.values(), key=lambda trial: -trial.gain)[: settings.beam_width]
    return beam[0]


def _extensions(
    candidates: Candidates, trial: Trial, joinable: np.ndarray, settings: ConceptTreeOptions
) -> Iterator[Trial]:
    """Yield the best admissible results of the m-of-(n+1) and (m+1)-of-(n+1) operators."""
    m, literals, _ = trial
    at_least = candidates.at_least(literals)
    counts = candidates.count(at_least.T)

    def admitted_gains(after: np.ndarray) -> np.ndarray:
        if settings.significance is None:
            return candidates.gain(after)
        changed = candidates.gain.differs(counts[:, m], after, settings.significance)
        return np.where(changed, candidates.gain(after), -1)

    if len(literals) < settings.max_literals:
        eligible = np.flatnonzero(joinable & candidates.compatible(literals))
        bits = candidates.bits.take(eligible, axis=1)
        # The new literal decides only the rows that are one short of the k required.
        after = [
            counts[:, [k]]
            + candidates.count(bits & (at_least[k - 1] & ~at_least[k])[:, np.newaxis])
            for k in ([m] if m == settings.max_required else [m, m + 1])
        ]
        gains = admitted_gains(np.hstack(after))
        for place in _highest(gains, settings.beam_width):
            raised, literal = divmod(place, len(eligible))
            yield Trial(m + raised, (*literals, int(eligible[literal])), float(gains[place]))
    # Adding a literal's negation cancels it: 2 of {a, b, c, not c} is 1 of {a, b}.
    if len(literals) > 2:
        shorter = [way for literal in literals for way in _without(candidates, trial, literal)]
        gains = admitted_gains(np.hstack([way[2] for way in shorter]))
        for place in _highest(gains, settings.beam_width):
            yield Trial(*shorter[place][:2], float(gains[place]))


def _highest(gains: np.ndarray, count: int) -> Iterator[int]:
    """Yield the places of the highest gains of real splits, the earliest on a tie."""
    left = gains.copy()
    for _ in range(min(count, len(gains))):
        best = int(left.argmax())
        if left[best] < 0:
            return
        left[best] = -1
        yield best


def _without(
    candidates: Candidates, trial: Trial, literal: int
) -> Iterator[tuple[int, tuple[int, ...], np.ndarray]]:
    """Yield m, the literals and the class counts of each way to drop one literal."""
    rest = tuple(other for other in trial.literals if other != literal)
    counts = candidates.count(candidates.at_least(rest).T)
    for m in trial.m, trial.m - 1:
        if 1 <= m <= len(rest):
            yield m, rest, counts[:, [m]]


def prune_literals(candidates: Candidates, trial: Trial) -> Trial:
    """Drop each literal, oldest first, whose loss does not lower the gain."""
    for literal in trial.literals:
        shorter = [
            Trial(m, rest, float(candidates.gain(counts)[0]))
            for m, rest, counts in _without(candidates, trial, literal)
        ]
        trial = max([*shorter, trial], key=lambda variant: variant.gain)
    return trial


class Finder:
    """Finds a node's test. Plain TREPAN has one group of all the features, named None."""

    def __init__(self, density: Density, groups: Groups, settings: ConceptTreeOptions) -> None:
        self.groups = groups
        self.settings = settings
        self.domains = density.domains
        self.features = [domain.feature for domain in density.domains]
        self.medians = np.ma.median(np.ma.masked_invalid(density.rows), axis=0).filled(0)

    def find(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        score: Gain,
        used: Sequence[str | None],
        above: Sequence[MofN] = (),
    ) -> tuple[MofN, str | None] | None:
        """Search each concept but those `used` on the path. The earlier wins a tie."""
        candidates = Candidates(self.features, self.medians, rows, labels, score)
        spent = np.zeros(len(self.features), dtype=bool)
        for test in above:
            if len(test.literals) > 1:
                spent[[literal.feature.position for literal in test.literals]] = True
        best = None
        concept = None
        gain = 0.0
        for name, positions in self.groups:
            if name is not None and self.settings.once_per_path and name in used:
                continue
            own = candidates.among(positions)
            trial = best_test(own, spent, self.settings)
            if trial is not None and trial.gain > gain:
                best = MofN(trial.m, tuple(map(own.literal, trial.literals)))
                concept = name
                gain = trial.gain
        return None if best is None else (self.polished(best, rows, labels, score), concept)

    def polished(self, test: MofN, rows: np.ndarray, labels: np.ndarray, score: Gain) -> MofN:
        """Refit each threshold in turn on all midpoints, of which the search saw only a sample."""
        literals = list(test.literals)
        for index, literal in enumerate(literals):
            if not literal.has_threshold:
                continue
            position = literal.feature.position
            others = tally(literals[:index] + literals[index + 1 :], rows)
            sweep = _Sweep(literal, rows[:, position], labels, score, others - test.m)
            cut = _shortest(sweep, sweep.best(), self.domains[position].whole)
            literals[index] = replace(literal, value=cut)
            if not literal.feature.gaps:
                with_median = bool(literals[index].holds(self.medians[[position]])[0])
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
        gaps = np.isnan(values)
        decisive = surplus == -1  # the other literals are one short
        held = (surplus >= 0) | (decisive & gaps & literal.missing)
        self.literal = literal
        self.gain = gain
        self.held = np.bincount(labels[held], minlength=len(totals))[:, np.newaxis]
        self.values = values[decisive & ~gaps]
        self.labels = labels[decisive & ~gaps]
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
