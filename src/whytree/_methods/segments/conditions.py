"""From the search's bins to conditions, with each bound at a round number in its best place."""

from dataclasses import replace

import numpy as np

from whytree._methods.segments.bins import FIRST, MISSING, OTHER, BinnedColumn
from whytree._methods.segments.search import Box, Search
from whytree._results.condition import Condition
from whytree._space.floats import before, shortest_decimal

_ROUNDING = 0.3  # the share of a condition's fee that a bound may give up to be a round number


def conditions_of(
    search: Search, boxes: list[Box], columns: list[BinnedColumn], rows: np.ndarray
) -> list[tuple[Condition, ...]]:
    """Word each rule. The condition without which it would lose the most comes first."""
    rules = []
    for box in boxes:
        gains = search.gains([other for other in boxes if other is not box])
        held = {i: box.masks[i] >> search.table.by_column[i] & 1 == 1 for i in box.columns}
        conditions, losses = {}, {}
        for i in box.columns:
            column, mask = columns[i], int(box.masks[i])
            # Only the rows that meet the other conditions depend on this one.
            decided = np.all([held[j] | (j == i) for j in held], axis=0) & (gains != 0)
            losses[i] = gains[decided & ~held[i]].sum()
            if column.numeric:
                values = column.values[rows[i, decided]]
                conditions[i] = _range(column, mask, values, gains[decided], _ROUNDING * search.fee)
            else:
                conditions[i] = _categories(column, mask)
        rules.append(tuple(conditions[i] for i in sorted(losses, key=losses.__getitem__)))
    return rules


def _taken(column: BinnedColumn, mask: int) -> np.ndarray:
    return mask >> np.arange(FIRST, column.size) & 1 == 1


def _categories(column: BinnedColumn, mask: int) -> Condition:
    condition = replace(column.blank, missing=bool(mask >> MISSING & 1))
    if mask >> OTHER & 1:
        return replace(condition, excluded=tuple(column.names[~_taken(column, mask)]))
    return replace(condition, categories=tuple(column.names[_taken(column, mask)]))


def _range(
    column: BinnedColumn, mask: int, values: np.ndarray, gains: np.ndarray, slack: float
) -> Condition:
    condition = replace(column.blank, missing=bool(mask >> MISSING & 1))
    taken = FIRST + np.flatnonzero(_taken(column, mask))
    if len(taken) == 0:
        return replace(condition, categories=())
    inside = column.values[np.isin(column.bins, taken)]
    low, high = float(inside.min()), float(inside.max())
    lower = upper = None
    if taken[-1] < column.size - 1:
        rest = values >= (low if taken[0] > FIRST else -np.inf)
        upper = high = _upper_bound(values[rest], gains[rest], high, slack)
    if taken[0] > FIRST:
        rest = values <= (np.inf if upper is None else upper)
        lower = 0.0 - _upper_bound(-values[rest], gains[rest], -low, slack)
    return replace(condition, lower=lower, upper=upper)


def _upper_bound(values: np.ndarray, gains: np.ndarray, start: float, slack: float) -> float:
    """Return the roundest limit up to which the values gain nearly the most."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return start
    totals = np.bincount(places, gains).cumsum()[:-1]
    best = totals.argmax()
    worse = np.flatnonzero(totals < totals[best] - slack)
    first = worse[worse < best].max(initial=-1) + 1
    end = worse[worse > best].min(initial=len(totals))
    return shortest_decimal(float(distinct[first]), before(distinct[end]), float(distinct[best]))
