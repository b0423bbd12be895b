"""Cut a column's values into a few readable bands."""

from collections.abc import Iterable
from itertools import pairwise
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.columns import Column
from whytree._columns.floats import after, shortest_decimal
from whytree._columns.meanings import PLAIN, Meaning, meaning
from whytree._columns.observed import Observed, are_quantities, nameable
from whytree._columns.tables import plain

_MOST_RANGES = 8
_MOST_CATEGORIES = 30
_LEAST_GAIN = 0.005  # of the curves' variance, for another cut
_NEARLY_AS_GOOD = 0.98  # of the best cut's gain, for a rounder number
_TAIL = 0.01  # with more of the background beyond the rows than this, a band is not open-ended


class Banding(NamedTuple):
    """Bands of rows, none empty. The ranges of numbers come first, in rising order."""

    labels: list[str]  # for sentences, in which text is quoted
    names: list[str]  # for tables, with the real values
    of_row: np.ndarray
    edges: tuple[float, ...] = ()  # each range's start, and then the highest number


def number_bands(
    column: Column,
    observed: Observed,
    values: np.ndarray,
    places: np.ndarray,
    curves: np.ndarray,
    sizes: np.ndarray,
) -> Banding:
    """Return ranges, and then codes and missing values. See `_cut` for `places` and `curves`."""
    ordinary = are_quantities(column, values)
    apart = category_bands(column, observed, values[~ordinary], sizes[~ordinary])
    if not ordinary.any():
        return apart
    numbers = values[ordinary]
    edges = _cut(numbers, places[ordinary], curves, sizes[ordinary])
    ranges = np.searchsorted(edges[1:-1], numbers, "right")
    labels = _range_labels(meaning(column.name), edges, numbers, ranges, observed)
    names = _range_labels(PLAIN, edges, numbers, ranges, observed)
    of_row = np.empty(len(values), np.intp)
    of_row[ordinary] = ranges
    of_row[~ordinary] = len(labels) + apart.of_row
    return Banding([*labels, *apart.labels], [*names, *apart.names], of_row, edges)


def category_bands(
    column: Column,
    observed: Observed,
    values: np.ndarray,
    sizes: np.ndarray,
    order: pd.Index | None = None,
) -> Banding:
    """Return a band for each common category, one for the others, and one for missing values."""
    series = pd.Series(values, dtype=object)
    public = nameable(column, observed, values)
    codes, distinct = series.factorize()
    totals = pd.Series(np.bincount(codes[codes >= 0], sizes[codes >= 0]), distinct)
    commonest = totals.sort_values(ascending=False, kind="stable").index
    named = [value for value in commonest if public(value)][:_MOST_CATEGORIES]
    if order is not None:
        named.sort(key=lambda value: order.get_indexer([value])[0])
    elif all(isinstance(value, Real | np.bool_) for value in named):
        named.sort()
    found = pd.Index(named, dtype=object).get_indexer(series)
    found[found < 0] = len(named)
    found[series.isna()] = len(named) + 1
    labels = [*(meaning(column.name).exact(plain(x)) for x in named), "other values", "missing"]
    names = [x if isinstance(x, str) else words.value(plain(x)) for x in named]
    names += ["(other values)", "(missing)"]
    held, of_row = np.unique(found, return_inverse=True)
    return Banding([labels[band] for band in held], [names[band] for band in held], of_row)


def concept_bands(
    effects: np.ndarray, places: np.ndarray, curves: np.ndarray, sizes: np.ndarray
) -> Banding:
    """Return ranges of a concept's effect. It has no values of its own to name them by."""
    edges = _cut(effects, places, curves.mean(axis=0, keepdims=True), sizes)
    of_row = np.searchsorted(edges[1:-1], effects, "right")
    ends = np.cumsum([0, *np.bincount(of_row)])
    labels = [f"ranks {start + 1:,} to {end:,}" for start, end in pairwise(ends)]
    return Banding(labels, labels, of_row)


def band_names(column: str, names: Iterable[str]) -> list[str]:
    """Write the bands of a table, which has the real values, with the names of the codes."""
    codes = meaning(column).codes
    named = {x if isinstance(x, str) else words.value(x): text for x, text in codes.items()}
    return [words.name(named.get(name, name)) for name in names]


def _cut(
    numbers: np.ndarray, places: np.ndarray, curves: np.ndarray, sizes: np.ndarray
) -> tuple[float, ...]:
    """Return the least number, round ones at which some rows' curves change most, and the highest.

    `curves[row, place]` is a row's answer with the column set to the numbers that have that place.
    Their mean would not do, since it is level where opposite effects cancel.
    """
    order = numbers.argsort()
    ordered = numbers[order]
    starts = np.flatnonzero(np.diff(places[order], prepend=-1))  # of runs that the model sees alike
    counts = np.add.reduceat(sizes[order], starts)
    heights = curves[:, places[order[starts]]]
    heights = heights - heights[:, :1]
    heights -= np.average(heights, axis=1, weights=counts, keepdims=True)
    least = _LEAST_GAIN * (heights**2 @ counts).sum()
    edges = {0: float(ordered[0]), len(starts): float(ordered[-1])}  # by the run that they start
    while len(edges) <= _MOST_RANGES:
        gains = np.zeros(len(starts) + 1)
        for start, end in pairwise(sorted(edges)):
            gains[start + 1 : end] = _gains(heights[:, start:end], counts[start:end])
        best = int(gains.argmax())
        if gains[best] <= least:
            break
        worse = np.flatnonzero(gains < _NEARLY_AS_GOOD * gains[best])
        low = ordered[starts[worse[worse < best][-1] + 1] - 1]
        high = ordered[starts[worse[worse > best][0] - 1]]
        edge = shortest_decimal(after(float(low)), float(high), float(ordered[starts[best]]))
        edges[int(ordered[starts].searchsorted(edge))] = edge
    return tuple(edges[run] for run in sorted(edges))


def _gains(heights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the sum of squares that a cut after each run but the last would remove."""
    centred = heights - np.average(heights, axis=1, weights=counts, keepdims=True)
    below = np.cumsum(counts)[:-1]
    sums = np.cumsum(centred * counts, axis=1)[:, :-1]
    return (sums**2).sum(axis=0) * (1 / below + 1 / (counts.sum() - below))


def _range_labels(
    own: Meaning,
    edges: tuple[float, ...],
    numbers: np.ndarray,
    ranges: np.ndarray,
    observed: Observed,
) -> list[str]:
    """Write ranges such as "under 25", "25 to 39" and "40 or more"."""
    whole = bool((numbers == np.round(numbers)).all()) and observed.whole
    bars = np.array(observed.edges)
    heights = np.array(observed.heights)
    open_below = heights[bars[1:] < numbers.min()].sum() <= _TAIL * heights.sum()
    open_above = heights[bars[:-1] > numbers.max()].sum() <= _TAIL * heights.sum()
    last = len(edges) - 2
    labels = []
    for band, (start, end) in enumerate(pairwise(edges)):
        held = numbers[ranges == band]
        lower = start if band else words.tidy(start, own.decimals)
        if held.min() == held.max():
            label = own.value(float(held[0]))
        elif band == 0 < last and open_below:
            label = f"under {own.quantity(end)}"
        elif band == last > 0 and open_above:
            label = f"{own.quantity(lower)} or more"
        elif band == last:
            label = own.span(lower, words.tidy(end, own.decimals))
        elif whole:
            label = own.span(lower, np.ceil(end) - 1)
        else:
            label = own.span(lower, end).replace(" to ", " to under ", 1)
        labels.append(label)
    return labels
