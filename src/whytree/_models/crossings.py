"""Find the exact floats at which raw columns cross levels that lie behind some steps.

Inverting a step by formula misses most of them by a few bits, so the real steps are bisected.
A column is searched in pieces, given by their last floats, in each of which the steps are monotone.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from whytree._models.probe import Prober
from whytree._models.steps.sources import Route, Source, Thresholds, Trace
from whytree._space.floats import Brackets

_ROWS = 2048  # a call costs about as much for this many rows as for one, so fill them
_PROBES = 100_000
HUGE = 1e30


class Crossings:
    """Searches the numeric columns of a prober. Pieces are keyed by input position."""

    def __init__(self, prober: Prober, found: Trace) -> None:
        self.prober, self.found = prober, found
        self.index = {c.position: i for i, c in enumerate(prober.schema.columns) if c.numeric}

    def varies(self, source: Source) -> bool:
        """Say whether a source can change inside a piece."""
        return source.position in self.index and source.shape != "stepwise"

    def cuts(
        self, sought: Sequence[Thresholds], uppers: dict[int, np.ndarray]
    ) -> dict[int, np.ndarray]:
        """Return the pieces, cut wherever a level is crossed."""
        jobs = [job for job in sought if self.varies(job.source) and len(job.levels)]
        found = self._search(jobs, uppers)
        finer = self._in_order(jobs, found, uppers)
        again = [
            job
            for job in jobs
            if len(finer[job.source.position]) > len(uppers[job.source.position])
        ]
        joints = [finer[job.source.position][:-1] for job in again]
        sides = self._see(again, [np.append(x, np.nextafter(x, np.inf)) for x in joints])
        for i, (job, inside) in enumerate(zip(again, self._search(again, finer), strict=True)):
            last, first = np.sort(job.levels).searchsorted(sides[i]).reshape(2, -1)
            found.append(np.append(inside, joints[i][last != first]))
        return _with(uppers, [*jobs, *again], found)

    def at_ends(self, sources: Sequence[Source], uppers: dict[int, np.ndarray]) -> list[np.ndarray]:
        """Return each source's values at the first and at the last float of its pieces."""
        ends = [piece_ends(uppers[source.position]).ravel() for source in sources]
        return [values.reshape(2, -1) for values in self._arrive(sources, ends)]

    def _in_order(
        self, jobs: list[Thresholds], found: list[np.ndarray], uppers: dict[int, np.ndarray]
    ) -> dict[int, np.ndarray]:
        """Cut the pieces further, so that rounding cannot cross a level twice in one of them.

        Each rounding is examined around the cuts and the turns of the later roundings.
        """
        near = []
        for job, cuts in zip(jobs, found, strict=True):
            ends = uppers[job.source.position]
            near.append(np.append(cuts, ends[(abs(ends) < HUGE) & (abs(ends) > 1 / HUGE)]))
        stages = []
        for depth in reversed(range(max((len(job.source.roundings) for job in jobs), default=0))):
            which = [i for i, job in enumerate(jobs) if depth < len(job.source.roundings)]
            roundings = [jobs[i].source.roundings[depth] for i in which]
            probes = [np.append(near[i], np.nextafter(near[i], np.inf)) for i in which]
            arrived = self._arrive([rounding.source for rounding in roundings], probes)
            owners, stage = list[int](), list[Thresholds]()
            for i, rounding, values in zip(which, roundings, arrived, strict=True):
                turns = rounding.turns(np.asarray(values, np.float64))
                if turns is None:
                    cause = "it is too flat near a threshold to check its rounding there"
                    raise self.found.giving_up(rounding.source.position, cause)
                stage += [turn for turn in turns if len(turn.levels)]
                owners += [i] * (len(stage) - len(owners))
            stages.append(stage)
            for i, cuts in zip(owners, self._search(stage, uppers) if depth else (), strict=False):
                near[i] = np.append(near[i], cuts)
        for stage in reversed(stages):
            uppers = _with(uppers, stage, self._search(stage, uppers))
        return uppers

    def _search(self, jobs: list[Thresholds], uppers: dict[int, np.ndarray]) -> list[np.ndarray]:
        """Return one crossing of each level in each piece whose ends lie on both sides of it."""
        ends = [piece_ends(uppers[job.source.position]) for job in jobs]
        seen = self._see(jobs, [pairs.ravel() for pairs in ends])
        searches = [_brackets(j.levels, *pair) for j, *pair in zip(jobs, ends, seen, strict=True)]
        sizes = [len(signs) for _, signs in searches]
        count = max(1, min(_ROWS // max([*sizes, 1]), _PROBES // max(sum(sizes), 1)))
        while busy := [i for i, (search, _) in enumerate(searches) if not search.done]:
            seen = self._see([jobs[i] for i in busy], [searches[i][0].probes(count) for i in busy])
            for i, values in zip(busy, seen, strict=True):
                search, signs = searches[i]
                search.update(values * signs.repeat(count))
        return [search.found for search, _ in searches]

    def _see(self, jobs: list[Thresholds], probes: list[np.ndarray]) -> list[np.ndarray]:
        arrived = self._arrive([job.source for job in jobs], probes)
        return [job.see(values) for job, values in zip(jobs, arrived, strict=True)]

    def _arrive(self, sources: Sequence[Source], probes: list[np.ndarray]) -> list[np.ndarray]:
        """Return what some raw numbers have become at each source."""
        by_route: dict[Route, list[int]] = defaultdict(list)
        arrived = list(probes)
        for i, source in enumerate(sources):
            if source.route:
                by_route[source.route].append(i)
            else:
                limits = self.prober.limits.get(self.index[source.position], (-np.inf, np.inf))
                arrived[i] = (
                    probes[i].clip(*limits).astype(self.prober.schema.dtypes[source.position])
                )
        for route, which in by_route.items():
            requests = [(self.index[sources[i].position], probes[i]) for i in which]
            for i, measured in zip(which, self.prober.measure(route, requests), strict=True):
                arrived[i] = measured.at(sources[i].place)
        return arrived


def piece_ends(uppers: np.ndarray) -> np.ndarray:
    """Return the first floats of the pieces, and their last ones."""
    return np.array([np.append(-np.inf, np.nextafter(uppers[:-1], np.inf)), uppers])


def _with(
    uppers: dict[int, np.ndarray], jobs: list[Thresholds], cuts: list[np.ndarray]
) -> dict[int, np.ndarray]:
    uppers = dict(uppers)
    for job, more in zip(jobs, cuts, strict=True):
        uppers[job.source.position] = np.union1d(uppers[job.source.position], more)
    return uppers


def _brackets(
    levels: np.ndarray, ends: np.ndarray, seen: np.ndarray
) -> tuple[Brackets, np.ndarray]:
    """Pair each piece with the levels that are crossed inside it. The signs make the steps rise."""
    levels, seen = np.sort(levels), seen.reshape(2, -1)
    first, stop = levels.searchsorted([seen.min(axis=0), seen.max(axis=0)])  # NaN crosses nothing
    piece = np.repeat(np.arange(len(first)), stop - first)
    level = levels[np.arange(len(piece)) - (np.cumsum(stop - first) - stop)[piece]]
    falls = (seen[0] > seen[1])[piece]
    level = np.where(falls, np.nextafter(-level, -np.inf), level)
    return Brackets(level, *ends[:, piece]), np.where(falls, -1.0, 1.0)
