"""Find the exact floats at which raw columns cross the model's thresholds.

Inverting a scaler by formula misses most of them by a few bits, so the real steps are bisected.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whytree._models.pipeline import Route, Thresholds
from whytree._models.probe import Prober
from whytree._space.columns import Column
from whytree._space.floats import Brackets

_ROWS = 2048  # a call costs about as much for this many rows as for one, so fill them
_PROBES = 100_000


def cut_columns(
    prober: Prober, jumps: Sequence[Sequence[Thresholds]], splits: Sequence[Thresholds]
) -> tuple[Column, ...]:
    """Cut the numeric columns at the steps' jumps, stage by stage, and then at the splits."""
    columns = prober.schema.columns
    index = {column.position: i for i, column in enumerate(columns) if column.numeric}
    uppers = {i: np.array([np.inf]) for i in index.values()}
    for stage in jumps:
        _cut(prober, stage, index, uppers)
    points = {i: _single_floats(found) for i, found in uppers.items()}
    _cut(prober, splits, index, uppers)
    return tuple(
        replace(column, uppers=np.setdiff1d(uppers[i], points[i]), levels=tuple(points[i].tolist()))
        if column.numeric
        else column
        for i, column in enumerate(columns)
    )


def _single_floats(uppers: np.ndarray) -> np.ndarray:
    """Return the pieces that are one float wide. They become levels, so ranges can pass them."""
    return uppers[1:-1][np.nextafter(uppers[:-2], np.inf) == uppers[1:-1]]


def _cut(
    prober: Prober,
    sought: Sequence[Thresholds],
    index: dict[int, int],
    uppers: dict[int, np.ndarray],
) -> None:
    by_route: dict[Route, list[tuple[int, Thresholds]]] = defaultdict(list)
    for thresholds in sought:
        if (
            thresholds.source.position in index
            and thresholds.source.shape != "stepwise"
            and len(thresholds.levels)
        ):
            by_route[thresholds.source.route].append(
                (index[thresholds.source.position], thresholds)
            )
    found = [
        cuts for route, jobs in by_route.items() for cuts in _search(prober, route, jobs, uppers)
    ]
    for column, cuts in found:
        uppers[column] = np.union1d(uppers[column], cuts)


def _search(
    prober: Prober, route: Route, jobs: list[tuple[int, Thresholds]], uppers: dict[int, np.ndarray]
) -> list[tuple[int, np.ndarray]]:
    ends = [_piece_ends(uppers[column]) for column, _ in jobs]
    seen = _see(prober, route, jobs, ends)
    searches = [_brackets(g.levels, *pair) for (_, g), *pair in zip(jobs, ends, seen, strict=True)]
    sizes = [len(search.levels) for search in searches]
    count = max(1, min(_ROWS // max(*sizes, 1), _PROBES // max(sum(sizes), 1)))
    while not all(search.done for search in searches):
        seen = _see(prober, route, jobs, [search.probes(count) for search in searches])
        for search, values in zip(searches, seen, strict=True):
            search.update(values)
    return [(column, search.found) for (column, _), search in zip(jobs, searches, strict=True)]


def _piece_ends(uppers: np.ndarray) -> np.ndarray:
    return np.concatenate([[-np.inf], np.nextafter(uppers[:-1], np.inf), uppers])


def _brackets(levels: np.ndarray, ends: np.ndarray, seen: np.ndarray) -> Brackets:
    """Pair each piece of the column with the levels that are crossed inside it."""
    (starts, stops), (first, last) = ends.reshape(2, -1), seen.reshape(2, -1)
    piece, level = np.nonzero((first[:, None] <= levels) & (levels < last[:, None]))
    return Brackets(levels[level], starts[piece], stops[piece])


def _see(
    prober: Prober, route: Route, jobs: list[tuple[int, Thresholds]], probes: list[np.ndarray]
) -> list[np.ndarray]:
    pairs = list(zip(jobs, probes, strict=True))
    if route:
        found = prober.measure(route, [(column, x) for (column, _), x in pairs])
        arrived = [one.at(job.source.place) for (_, job), one in zip(jobs, found, strict=True)]
    else:
        dtypes = prober.schema.dtypes
        arrived = [x.astype(dtypes[thresholds.source.position]) for (_, thresholds), x in pairs]
    return [thresholds.see(values) for (_, thresholds), values in zip(jobs, arrived, strict=True)]
