"""Cut the numeric columns, at the exact floats, into intervals in which the model does one thing.

Inverting a step by formula misses most of them by a few bits, so the real steps are bisected.
A column is searched in pieces, given by their last floats, in each of which the steps are monotone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from whytree._columns.columns import Column
from whytree._columns.floats import Brackets, as_float32, before
from whytree._models.importing.cells import Prober, takes
from whytree._models.steps.sources import Route, Source, TakenRange, Thresholds, Trace

_ROWS = 2048  # a call costs about as much for this many rows as for one, so fill them
_PROBES = 100_000  # in one round of bisection, over all columns
_HUGE = 1e30

Pieces = dict[int, np.ndarray]  # for each numeric input column, the last float of each piece
_OVERFLOW = np.array([-np.inf, np.finfo(np.float32).max])


class Crossings:
    """Searches the numeric columns behind some sources. Pieces are keyed by input position."""

    def __init__(self, prober: Prober, found: Trace, sources: Iterable[Source]) -> None:
        self.prober = prober
        self.found = found
        numeric = {c.position: i for i, c in enumerate(prober.schema.columns) if c.numeric}
        positions = numeric.keys() & {source.position for source in sources}
        self.index = {position: numeric[position] for position in sorted(positions)}

    def varies(self, source: Source) -> bool:
        """Say whether a source can change inside a piece."""
        return source.position in self.index and source.shape != "stepwise"

    def cuts(self, sought: Sequence[Thresholds], uppers: Pieces) -> Pieces:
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

    def at_ends(self, sources: Sequence[Source], uppers: Pieces) -> list[np.ndarray]:
        """Return each source's values at the first and at the last float of its pieces."""
        ends = [_piece_ends(uppers[source.position]).ravel() for source in sources]
        return [values.reshape(2, -1) for values in self._arrive(sources, ends)]

    def _in_order(self, jobs: list[Thresholds], found: list[np.ndarray], uppers: Pieces) -> Pieces:
        """Cut the pieces further, so that rounding cannot cross a level twice in one of them.

        Each rounding is examined around the cuts and the turns of the later roundings.
        """
        near = []
        for job, cuts in zip(jobs, found, strict=True):
            ends = uppers[job.source.position]
            near.append(np.append(cuts, ends[(abs(ends) < _HUGE) & (abs(ends) > 1 / _HUGE)]))
        stages = []
        for depth in reversed(range(max((len(job.source.roundings) for job in jobs), default=0))):
            which = [i for i, job in enumerate(jobs) if depth < len(job.source.roundings)]
            roundings = [jobs[i].source.roundings[depth] for i in which]
            probes = [np.append(near[i], np.nextafter(near[i], np.inf)) for i in which]
            arrived = self._arrive([rounding.source for rounding in roundings], probes)
            owners = list[int]()
            stage = list[Thresholds]()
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

    def _search(self, jobs: list[Thresholds], uppers: Pieces) -> list[np.ndarray]:
        """Return one crossing of each level in each piece whose ends lie on both sides of it."""
        ends = [_piece_ends(uppers[job.source.position]) for job in jobs]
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
                dtype = self.prober.schema.dtypes[source.position]
                arrived[i] = probes[i].clip(*limits).astype(dtype)
        for route, which in by_route.items():
            requests = [(self.index[sources[i].position], probes[i]) for i in which]
            for i, measured in zip(which, self.prober.measure(route, requests), strict=True):
                arrived[i] = measured.at(sources[i].place)
        return arrived


def _piece_ends(uppers: np.ndarray) -> np.ndarray:
    """Return the first floats of the pieces, and their last ones."""
    return np.array([np.append(-np.inf, np.nextafter(uppers[:-1], np.inf)), uppers])


def _with(uppers: Pieces, jobs: list[Thresholds], cuts: list[np.ndarray]) -> Pieces:
    uppers = dict(uppers)
    for job, more in zip(jobs, cuts, strict=True):
        uppers[job.source.position] = np.union1d(uppers[job.source.position], more)
    return uppers


def _brackets(
    levels: np.ndarray, ends: np.ndarray, seen: np.ndarray
) -> tuple[Brackets, np.ndarray]:
    """Pair each piece with the levels that are crossed inside it. The signs make the steps rise."""
    levels = np.sort(levels)
    seen = seen.reshape(2, -1)
    first, stop = levels.searchsorted([seen.min(axis=0), seen.max(axis=0)])  # NaN crosses nothing
    piece = np.repeat(np.arange(len(first)), stop - first)
    level = levels[np.arange(len(piece)) - (np.cumsum(stop - first) - stop)[piece]]
    falls = (seen[0] > seen[1])[piece]
    level = np.where(falls, np.nextafter(-level, -np.inf), level)
    return Brackets(level, *ends[:, piece]), np.where(falls, -1.0, 1.0)


def cut_columns(
    prober: Prober,
    found: Trace,
    breaks: Sequence[Thresholds],
    splits: Sequence[Thresholds],
    predict: Callable[[Any], Any],
) -> tuple[Column, ...]:
    """Cut at the steps' limits and jumps, stage by stage, and then at the splits.

    From here on, the prober keeps to the numbers that the model takes.
    """
    sought = chain(*found.stages, breaks, splits)
    search = Crossings(prober, found, [*found.curves, *(one.source for one in sought)])
    uppers = {position: np.array([np.inf]) for position in search.index}
    for stage in found.stages:
        uppers = _keep_to(search, [one for one in stage if isinstance(one, TakenRange)], uppers)
        uppers = search.cuts([one for one in stage if isinstance(one, Thresholds)], uppers)
    stepped = uppers
    curved, refused = _cut_at_overflow(search, stepped, predict)
    uppers = search.cuts(breaks, curved)
    final = search.cuts(splits, uppers)
    columns = list(prober.schema.columns)
    for position, i in search.index.items():
        # A float that is alone because a curve is infinite there (log at 0) stays an interval.
        poles = np.setdiff1d(_single_floats(curved[position]), _single_floats(stepped[position]))
        points = np.setdiff1d(_single_floats(uppers[position]), poles)
        points = points[~_within(points, refused[position])]
        ends = np.setdiff1d(final[position], points)
        rejected = frozenset(np.flatnonzero(_within(ends, refused[position])).tolist())
        columns[i] = replace(
            columns[i], uppers=ends, levels=tuple(points.tolist()), rejected=rejected
        )
    return tuple(columns)


def _single_floats(uppers: np.ndarray) -> np.ndarray:
    """Return the pieces that are one float wide. They become levels, so ranges can pass them."""
    return uppers[1:-1][np.nextafter(uppers[:-2], np.inf) == uppers[1:-1]]


def _within(values: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    return ((ranges[0] <= values[:, None]) & (values[:, None] <= ranges[1])).any(axis=1)


def _plain(uppers: Pieces, finer: Pieces) -> Pieces:
    """Leave out the new cuts that only set huge numbers apart, as for any other model."""
    return {at: np.union1d(uppers[at], cuts[abs(cuts) < _HUGE]) for at, cuts in finer.items()}


def _keep_to(search: Crossings, limits: list[TakenRange], uppers: Pieces) -> Pieces:
    """Narrow the probes to the numbers that a step takes."""
    limits = [limit for limit in limits if search.varies(limit.source)]
    sought = [Thresholds(x.source, x.see, np.array([before(x.low), x.high])) for x in limits]
    finer = search.cuts(sought, uppers)
    for limit, ends in zip(limits, search.at_ends([x.source for x in limits], finer), strict=True):
        seen = limit.see(ends[1])
        position = limit.source.position
        taken = ((limit.low <= seen) & (seen <= limit.high)) | (limit.takes_nan & np.isnan(seen))
        _narrow(search, position, finer[position], taken)
        if np.count_nonzero(np.diff(taken, prepend=False, append=False)) != 2:
            raise search.found.giving_up(position, "the numbers that it takes are not one range")
    return _plain(uppers, finer)


def _narrow(search: Crossings, position: int, uppers: np.ndarray, taken: np.ndarray) -> None:
    ends = _piece_ends(uppers)[:, taken]
    limits = search.prober.limits
    i = search.index[position]
    low, high = limits.get(i, (-np.inf, np.inf))
    if taken.any() and not taken.all():
        limits[i] = max(low, ends[0, 0]), min(high, ends[1, -1])


def _cut_at_overflow(
    search: Crossings, uppers: Pieces, predict: Callable[[Any], Any]
) -> tuple[Pieces, dict[int, np.ndarray]]:
    """Cut where a curve overflows. Also return the ends of the pieces that the model refuses.

    Where a curve gives NaN or an infinity, that depends on what follows it, so the model is asked.
    """
    curves = [source for source in search.found.curves if search.varies(source)]
    sought = [Thresholds(source, as_float32, _OVERFLOW) for source in curves]
    uppers = _plain(uppers, search.cuts(sought, uppers))
    doubtful = {position: np.zeros(len(pieces), bool) for position, pieces in uppers.items()}
    for source, seen in zip(curves, search.at_ends(curves, uppers), strict=True):
        doubtful[source.position] |= ~np.isfinite(as_float32(seen)).any(axis=0)
    refused = {}
    for position, i in search.index.items():
        ends = _piece_ends(uppers[position])
        low, high = search.prober.limits.get(i, (-np.inf, np.inf))
        taken = (ends[1] >= low) & (ends[0] <= high)
        for piece in np.flatnonzero(doubtful[position] & taken):
            tried = np.unique(ends[:, piece].clip(-_HUGE, _HUGE))
            taken[piece] = any(takes(predict, search.prober, {i: np.array([x])}) for x in tried)
        _narrow(search, position, uppers[position], taken)
        refused[position] = ends[:, ~taken]
    return uppers, refused
