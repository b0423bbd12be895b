"""Cut the numeric columns into intervals in which the model does one thing, or raises an error."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whytree._models.cells import takes
from whytree._models.crossings import HUGE, Crossings, piece_ends
from whytree._models.probe import Prober
from whytree._models.reading import as_float32
from whytree._models.steps.sources import Limit, Thresholds, Trace
from whytree._space.columns import Column
from whytree._space.floats import before

Pieces = dict[int, np.ndarray]  # for each numeric input column, the last float of each piece
_OVERFLOW = np.array([-np.inf, np.finfo(np.float32).max])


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
    search = Crossings(prober, found)
    uppers = {position: np.array([np.inf]) for position in search.index}
    for stage in found.stages:
        uppers = _keep_to(search, [one for one in stage if isinstance(one, Limit)], uppers)
        uppers = search.cuts([one for one in stage if isinstance(one, Thresholds)], uppers)
    singles = {position: _single_floats(pieces) for position, pieces in uppers.items()}
    uppers, refused = _cut_at_overflow(search, uppers, predict)
    # A float that is alone because a curve is infinite there, as log is at 0, stays an interval.
    poles = {at: np.setdiff1d(_single_floats(uppers[at]), singles[at]) for at in uppers}
    uppers = search.cuts(breaks, uppers)
    final, columns = search.cuts(splits, uppers), list(prober.schema.columns)
    for position, i in search.index.items():
        points = np.setdiff1d(_single_floats(uppers[position]), poles[position])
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
    return {at: np.union1d(uppers[at], cuts[abs(cuts) < HUGE]) for at, cuts in finer.items()}


def _keep_to(search: Crossings, limits: list[Limit], uppers: Pieces) -> Pieces:
    """Narrow the probes to the numbers that a step takes."""
    limits = [limit for limit in limits if search.varies(limit.source)]
    sought = [Thresholds(x.source, x.see, np.array([before(x.low), x.high])) for x in limits]
    finer = search.cuts(sought, uppers)
    for limit, ends in zip(limits, search.at_ends([x.source for x in limits], finer), strict=True):
        seen, position = limit.see(ends[1]), limit.source.position
        taken = ((limit.low <= seen) & (seen <= limit.high)) | (limit.takes_nan & np.isnan(seen))
        _narrow(search, position, finer[position], taken)
        if np.count_nonzero(np.diff(taken, prepend=False, append=False)) != 2:
            raise search.found.giving_up(position, "the numbers that it takes are not one range")
    return _plain(uppers, finer)


def _narrow(search: Crossings, position: int, uppers: np.ndarray, taken: np.ndarray) -> None:
    ends, limits, i = piece_ends(uppers)[:, taken], search.prober.limits, search.index[position]
    low, high = limits.get(i, (-np.inf, np.inf))
    if taken.any() and not taken.all():
        limits[i] = max(low, ends[0, 0]), min(high, ends[1, -1])


def _cut_at_overflow(
    search: Crossings, uppers: Pieces, predict: Callable[[Any], Any]
) -> tuple[Pieces, dict[int, np.ndarray]]:
    """Also return the ends of the pieces for which the model raises an error.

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
        ends = piece_ends(uppers[position])
        low, high = search.prober.limits.get(i, (-np.inf, np.inf))
        taken = (ends[1] >= low) & (ends[0] <= high)
        for piece in np.flatnonzero(doubtful[position] & taken):
            tried = np.unique(ends[:, piece].clip(-HUGE, HUGE))
            taken[piece] = any(takes(predict, search.prober, {i: np.array([x])}) for x in tried)
        _narrow(search, position, uppers[position], taken)
        refused[position] = ends[:, ~taken]
    return uppers, refused
