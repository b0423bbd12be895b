"""The beam search for a node's m-of-n test."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from whytree._methods.concepts.candidates import Candidates
from whytree._methods.concepts.settings import Settings


class Trial(NamedTuple):
    """A test over numbered candidates, in the order in which they were added."""

    m: int
    literals: tuple[int, ...]
    gain: float

    @property
    def key(self) -> tuple[int, frozenset[int]]:
        """What two trials share if they are the same test."""
        return self.m, frozenset(self.literals)


def best_test(candidates: Candidates, spent: np.ndarray, settings: Settings) -> Trial | None:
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
    candidates: Candidates, seed: Trial, joinable: np.ndarray, settings: Settings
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
    candidates: Candidates, trial: Trial, joinable: np.ndarray, settings: Settings
) -> Iterator[Trial]:
    """Yield the best admissible results of the m-of-(n+1) and (m+1)-of-(n+1) operators."""
    m, literals = trial.m, trial.literals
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
