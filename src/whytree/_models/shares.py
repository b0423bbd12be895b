"""Share the margin of an answer that several ensembles give together, as one goal for each.

Each member's response may fall and rise by some distance, in standard deviations of its sum over
the background. The distances grow for as long as the formula's range still meets the limits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whytree._engine.build import Goal
from whytree._models.formulas import FAR, Ranges
from whytree._models.outputs import MixedLimit, Score

_STEPS = np.concatenate([[0], np.geomspace(1e-3, 1e3, 31)])
_FINER = np.linspace(0, 1, 32)


def shared_goals(
    limits: Sequence[MixedLimit], near: Ranges | None, sample: np.ndarray, allowance: np.ndarray
) -> list[Goal] | None:
    """Return goals that imply the limits and hold `near` some sums, by default typical ones."""
    if near is None:
        responses = limits[0].score.around(sample, sample, allowance)
        met = sample[np.all([limit.margins(responses)[0] >= 0 for limit in limits], axis=0)]
        if len(met) == 0:
            return None
        typical = met[np.abs(met - np.median(met, axis=0)).sum(axis=1).argmin()]
        near = typical, typical
    spread = sample.std(axis=0)
    return _Margin(limits, near, np.where(spread > 0, spread, 1.0), allowance).goals()


@dataclass(frozen=True)
class _Margin:
    """Limits, and the ranges of the sums for which they are to hold."""

    limits: Sequence[MixedLimit]
    sums: Ranges  # (slots) each
    spread: np.ndarray
    allowance: np.ndarray

    def goals(self) -> list[Goal] | None:
        """Return goals that hold on the ranges and imply the limits, or None if there are none."""
        n_slots = len(self.spread)
        distances = np.zeros(2 * n_slots)  # downwards for each slot, then upwards
        before = self._margins(distances[None])[0]
        if not (before >= 0).all():
            return None
        idle = (self._margins(np.diag(np.full(2 * n_slots, np.inf))) == before).all(axis=1)
        if (self._margins(np.where(idle, np.inf, 0.0)[None]) >= 0).all():
            distances[idle] = np.inf
        moving = np.isfinite(distances)
        distances = self._furthest(distances, moving)
        for one in np.eye(len(moving), dtype=bool)[moving]:  # a lost vote, say, needs no goal
            distances = self._furthest(distances, one)
        (low,), (high,) = self._responses(distances[None])
        scores = [Score(slot, -1, link) for slot, link in enumerate(self.limits[0].score.links)]
        goals = [s.at_least(x) for s, x in zip(scores, low.tolist(), strict=True) if x > -FAR]
        goals += [s.at_most(x) for s, x in zip(scores, high.tolist(), strict=True) if x < FAR]
        return [goal for goal in goals if goal.holds_from > -np.finfo(float).max]

    def _furthest(self, distances: np.ndarray, moving: np.ndarray) -> np.ndarray:
        """Add to some distances as much as the limits allow."""
        steps = np.append(_STEPS, math.inf)
        for _ in range(2):
            tried = distances + np.where(moving, steps[:, None], 0.0)
            met = np.append((self._margins(tried) >= 0).all(axis=1), False)
            last = max(int(met.argmin()) - 1, 0)
            if last >= len(steps) - 2:
                break
            steps = steps[last] + (steps[last + 1] - steps[last]) * _FINER
        return tried[last]

    def _margins(self, distances: np.ndarray) -> np.ndarray:
        responses = self._responses(distances)
        return np.column_stack([limit.margins(responses)[0] for limit in self.limits])

    def _responses(self, distances: np.ndarray) -> Ranges:
        down, up = np.hsplit(np.where(np.isinf(distances), 0.0, distances), 2)
        low, high = self.limits[0].score.around(
            self.sums[0] - down * self.spread, self.sums[1] + up * self.spread, self.allowance
        )
        no_floor, no_ceiling = np.hsplit(np.isinf(distances), 2)
        low, high = (np.nan_to_num(x, posinf=FAR, neginf=-FAR).clip(-FAR, FAR) for x in (low, high))
        return np.where(no_floor, -FAR, low), np.where(no_ceiling, FAR, high)
