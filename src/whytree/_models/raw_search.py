"""Search by trial: change users' columns, and let their own steps derive the others, in batches.

It finds counterexamples and cheap changes where the cells alone may belong to no input. It proves
nothing when it finds none.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from whytree._columns.tables import is_missing, or_none, plain, sample_rows, spread_over
from whytree._models.context import table_sums
from whytree._models.ensemble import Ensemble, as_columns
from whytree._models.examples import Counterexample, edit_of
from whytree._models.goals import ModelClaim
from whytree._models.pieces import at_halves
from whytree._models.regions import ColumnRegion, Region
from whytree._models.rows import ParsedRows, completed
from whytree._running import Deadline

_QUANTILES = 64  # values to try in a column: so many of the background's, ...
_GRID = 200  # ... so many round numbers on each side of a row's own, ...
_CATEGORIES = 64  # ... or so many of the commonest categories
_MOVES = 32  # tried at once in one column ...
_BATCH = 4096  # ... and in all
_STEPS = 8  # moves from a start before giving up
_STARTS = 3
_ROWS = 5000  # background rows among which to look for starts
_EXAMPLES = 32  # background rows that already have the wanted answer, to borrow values from ...
_EXAMPLE_ROWS = 2000  # ... picked among so many
_OUTSIDE = 1e6  # times the largest lead: meeting the conditions comes first


def choices(
    allowed: ColumnRegion, seen: np.ndarray, near: Any, also: Sequence[Any] = ()
) -> np.ndarray:
    """Return allowed values worth trying in a column whose background is `seen`."""
    column = allowed.column
    observed = allowed.observed
    listed = [*also, *(value for one in allowed.conditions for value in one.categories or ())]
    if not column.numeric:
        common = pd.Series(seen, dtype=object).value_counts().index[:_CATEGORIES]
        known = dict.fromkeys([*listed, *common, *column.levels[:_CATEGORIES]])
        found = np.fromiter((plain(value) for value in known if not is_missing(value)), object)
        cells = np.array([*map(column.find, found)], np.intp)
        admitted = np.array([*map(allowed.admits, found)], bool)
        return found[(cells >= 0) & allowed.cells[cells] & admitted]
    if not len(allowed.intervals):
        return np.array([allowed.value(cell) for cell in allowed.listed_cells], float)
    near = float(near) if math.isfinite(near) else observed.median
    whole = observed.whole or allowed.integers
    digits = -math.floor(math.log10(observed.spread / 5))
    if (most := 0 if whole else allowed.decimals) is not None:
        digits = min(digits, most)
    grid = np.round(near + np.arange(-_GRID, _GRID + 1) * 10.0**-digits, digits)
    ends = [allowed.value(cell, near, 0.01) for cell in spread_over(allowed.intervals, _MOVES)]
    usual = spread_over(np.sort(seen[np.isfinite(seen)]), _QUANTILES)
    numbers = np.unique(np.concatenate([grid, np.round(usual, digits), ends, listed]))
    numbers = numbers[np.isfinite(numbers)]
    if allowed.dtype.itemsize < 8:
        numbers = np.unique(numbers.astype(allowed.dtype)).astype(float)
    lows, highs = (end[allowed.intervals] for end in allowed.ends)
    numbers = numbers[(lows[0] <= numbers) & (numbers <= highs[-1])]
    numbers = numbers[allowed.cells[column.uppers.searchsorted(numbers)]]
    return numbers[np.array([*map(allowed.admits, numbers.tolist())], bool)]


class Choices(NamedTuple):
    """The values that a raw column may take, and their costs. Only the row's own is free."""

    values: np.ndarray
    costs: np.ndarray

    @classmethod
    def of(cls, new: np.ndarray, costs: np.ndarray, old: Any, may_stay: bool) -> "Choices":
        """Add the row's own value to new ones."""
        other = np.array([is_missing(old) or value != old for value in new.tolist()], bool)
        own = np.fromiter([old] if may_stay else [], new.dtype)
        return cls(np.concatenate([own, new[other]]), np.append(np.zeros(len(own)), costs[other]))

    def place(self, value: Any) -> int:
        """Return the nearest number, the same category, or else the cheapest value."""
        if is_missing(value):
            return int(self.costs.argmin())
        if self.values.dtype != object:
            return int(np.nan_to_num(np.abs(self.values - value), nan=np.inf).argmin())
        places = [i for i, own in enumerate(self.values) if not is_missing(own) and own == value]
        return places[0] if places else int(self.costs.argmin())


@dataclass(frozen=True, eq=False)
class RawSearch:
    """Looks for cheap changes to a row that make a margin negative.

    A state says which of its `Choices` each column takes. The whole pipeline must confirm a find.
    """

    ensemble: Ensemble
    home: Sequence[Any]  # the row, in all columns
    menus: Mapping[int, Choices]  # for the raw columns that may change
    margin: Callable[[ParsedRows], np.ndarray]
    deadline: Deadline

    def run(self, examples: Sequence[Sequence[Any]] = ()) -> Iterator[list[Any]]:
        """Yield rows in all columns, the cheapest first. `examples` are rows to borrow from."""
        if not all(len(menu.values) for menu in self.menus.values()):
            return
        start = np.array([menu.costs.argmin() for menu in self.menus.values()], np.intp)
        borrowed = [[menu.place(row[i]) for i, menu in self.menus.items()] for row in examples]
        states = np.array([start, *borrowed], np.intp).reshape(len(borrowed) + 1, len(start))
        margins = self._margins(states)
        reached = states[:1]
        if margins[0] >= 0:
            near = self._cheapest(states[margins < 0])[:_STARTS]
            reached = np.vstack([self._descend(start, margins[0]), near])
        found = np.vstack([self._simplify(reached), reached])
        places, rows = self._rows(self._cheapest(np.unique(found, axis=0)))
        yield from (rows.row(position).values for position in range(len(places)))

    def _descend(self, state: np.ndarray, margin: float) -> np.ndarray:
        """Make the move that gains most for its cost, until some get there. Return those."""
        for _ in range(_STEPS):
            if self.deadline.passed or not self.menus:
                break
            columns, states = self._moves(state, lambda menu, _: np.arange(len(menu.costs)))
            margins = self._margins(states)
            costs = self._costs(states)
            there = np.flatnonzero(margins < 0)
            if len(there):  # the cheapest move in each of a few columns
                there = there[costs[there].argsort(kind="stable")]
                first = np.sort(np.unique(columns[there], return_index=True)[1])
                return states[there[first[:_STARTS]]]
            better = np.flatnonzero(margins < margin)
            if not len(better):
                break
            extra = np.maximum(costs[better] - self._costs(state[None]), 1e-3)
            best = better[((min(margin, 1e300) - margins[better]) / np.sqrt(extra)).argmax()]
            state = states[best]
            margin = margins[best]
        return np.empty((0, len(state)), np.intp)

    def _simplify(self, states: np.ndarray) -> np.ndarray:
        """Take changes back, or make them smaller, while each state's margin stays negative."""
        states = states.copy()
        going = list(range(len(states))) if self.menus else []
        while going and not self.deadline.passed:
            tried = [self._moves(states[i], _cheaper)[1] for i in going]
            ends = np.cumsum([*map(len, tried)])[:-1]
            good = np.split(self._margins(np.vstack(tried)) < 0, ends)
            left = [(i, own[on]) for i, own, on in zip(going, tried, good, strict=True) if on.any()]
            for i, own in left:
                states[i] = self._cheapest(own)[0]
            going = [i for i, _ in left]
        return states

    def _moves(
        self, state: np.ndarray, places: Callable[[Choices, int], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return states that differ in one column each, and which."""
        count = min(_MOVES, max(2, _BATCH // len(state)))
        pairs = zip(self.menus.values(), state.tolist(), strict=True)
        tried = [spread_over(places(menu, own), count) for menu, own in pairs]
        columns = np.repeat(np.arange(len(state)), [*map(len, tried)])
        states = np.tile(state, (len(columns), 1))
        states[np.arange(len(columns)), columns] = np.concatenate(tried)
        return columns, states

    def _rows(self, states: np.ndarray) -> tuple[np.ndarray, ParsedRows]:
        home = as_columns(self.ensemble.columns, self.home)
        values = [np.repeat(own, len(states)) for own in home]
        for (i, menu), places in zip(self.menus.items(), states.T, strict=True):
            values[i] = menu.values[places]
        return completed(self.ensemble, values)

    def _margins(self, states: np.ndarray) -> np.ndarray:
        margins = np.full(len(states), np.inf)
        places, rows = self._rows(states)
        if len(places):
            margins[places] = self.margin(rows)
        halves, rounded = at_halves(self.ensemble, self.home, rows)
        if len(halves):  # a change must work however they are rounded
            np.maximum.at(margins, places[halves], self.margin(rounded))
        return margins

    def _costs(self, states: np.ndarray) -> np.ndarray:
        pairs = zip(self.menus.values(), states.T, strict=True)
        return sum((menu.costs[places] for menu, places in pairs), np.zeros(len(states)))

    def _cheapest(self, states: np.ndarray) -> np.ndarray:
        return states[self._costs(states).argsort(kind="stable")]


def _cheaper(menu: Choices, own: int) -> np.ndarray:
    order = menu.costs.argsort(kind="stable")
    return order[menu.costs[order] < menu.costs[own]]


def from_real_rows(
    claim: ModelClaim, region: Region, witness: Sequence[Any], deadline: Deadline
) -> Counterexample | None:
    """Start from the real rows that come nearest. `witness` breaks the claim, if it exists."""
    for position, row in _nearest(claim, region):
        if (found := from_row(claim, region, row, deadline, [witness])) is not None:
            return found._replace(source_row=position)
    return None


def from_row(
    claim: ModelClaim,
    region: Region,
    home: Sequence[Any],
    deadline: Deadline,
    examples: Sequence[Sequence[Any]] | None = None,
) -> Counterexample | None:
    """Change a row as little as the search manages, so that it breaks a claim in a region."""
    ensemble = claim.ensemble
    menus = {}
    if examples is None:
        examples = [row for _, row in _nearest(claim, region)]
    for i in ensemble.settable_columns:
        allowed = region.columns[i]
        old = home[i]
        new = choices(allowed, ensemble.values[i], old, [row[i] for row in examples])
        if not len(new) and len(allowed.listed_cells):
            new = np.fromiter([allowed.value(allowed.typical)], new.dtype)
        menus[i] = Choices.of(new, 1 + _distances(allowed, new, old), old, allowed.admits(old))
    search = RawSearch(ensemble, home, menus, partial(_margin, claim, region), deadline)
    for values in search.run(examples):
        holds, prediction, frame = claim.confirm(values)
        if holds is False and all(map(ColumnRegion.admits, region.columns, values)):
            changed = [i for i in menus if or_none(home[i]) != or_none(values[i])]
            changes = tuple(edit_of(region.columns[i], home[i], values[i]) for i in changed)
            return Counterexample(values, frame.copy, prediction, changes)
    return None


class Priced(Protocol):
    """The changes that one column of a row is open to, and what they cost."""

    @property
    def allowed(self) -> ColumnRegion:
        """The new values."""

    @property
    def may_stay(self) -> bool:
        """Whether the row's own value will do."""

    @property
    def may_change(self) -> bool:
        """Whether any other will."""

    def price(self, values: np.ndarray) -> np.ndarray:
        """Return what it costs to change to each of some values."""


def cheap_changes(
    claim: ModelClaim,
    away: bool,
    home: Sequence[Any],
    offers: Mapping[int, Priced],
    most_changes: int | None,
    deadline: Deadline,
) -> Iterator[tuple[list[Any], np.ndarray]]:
    """Yield changed rows that keep a claim or, with `away`, break it, and each column's cost.

    Each row does without the costliest change of those before it.
    """
    ensemble = claim.ensemble

    def margin(rows: ParsedRows) -> np.ndarray:
        sums = table_sums(ensemble, rows.points)
        return claim.margin(sums) if away else claim.shortfall(sums)

    sample = sample_rows(len(ensemble.points), _EXAMPLE_ROWS)
    real = ParsedRows(ensemble.values, ensemble.points).take(sample)
    real = real.take(np.flatnonzero(margin(real) < 0))
    totals = sum(offer.price(real.values[i]) for i, offer in offers.items())
    examples = [real.row(i).values for i in np.argsort(totals, kind="stable")[:_EXAMPLES]]
    menus = {}
    for i, offer in offers.items():
        new = choices(offer.allowed, ensemble.values[i], home[i])
        new = new if offer.may_change else new[:0]
        menus[i] = Choices.of(new, offer.price(new), home[i], offer.may_stay)
    most = len(menus) if most_changes is None else most_changes
    while True:
        for values in RawSearch(ensemble, home, menus, margin, deadline).run(examples):
            costs = costs_of(offers, home, values)
            if np.count_nonzero(costs) <= most and claim.confirm(values).holds == (not away):
                break
        else:
            return
        yield values, costs
        optional = [i for i in menus if costs[i] and offers[i].may_stay]
        if not optional or deadline.passed:
            return
        del menus[max(optional, key=lambda i: costs[i])]


def costs_of(
    offers: Mapping[int, Priced], home: Sequence[Any], values: Sequence[Any]
) -> np.ndarray:
    """Return what each column costs, on the way from one row to another."""
    costs = np.zeros(len(home))
    for i, offer in offers.items():
        if or_none(home[i]) != or_none(values[i]):
            costs[i] = round(offer.price(np.array([values[i]], object)).item(), 12)
    return costs


def outside(region: Region, rows: ParsedRows) -> np.ndarray:
    """Count the conditions that each row misses, with a fraction for how far it is from them."""
    total = np.zeros(len(rows))
    for allowed, values, cells in zip(region.columns, rows.values, rows.points.T, strict=True):
        if allowed.conditions:
            misses = ~allowed.holds(values, cells)
            far = np.ones(len(rows))
            if len(allowed.intervals):
                lows, highs = (end[allowed.intervals] for end in allowed.ends)
                gaps = np.abs(values - np.clip(values, lows[0], highs[-1]))
                far = np.nan_to_num(gaps / (gaps + allowed.observed.spread), nan=1.0)
            total[misses] += 1 + far[misses]
        if allowed.realistic and allowed.column.derived_by:  # a formula may leave its usual range
            lows, highs = (end.take(cells, mode="clip") for end in allowed.ends)
            beyond = (cells < len(allowed.column.uppers)) & ((values < lows) | (values > highs))
            total += beyond | ~allowed.cells[cells]
    return total


def _margin(claim: ModelClaim, region: Region, rows: ParsedRows) -> np.ndarray:
    """Return how far rows are from breaking a claim inside a region."""
    leads = claim.margin(table_sums(claim.ensemble, rows.points))
    one_tree = float(np.abs(claim.ensemble.trees.values[:_ROWS]).max()) or 1.0  # about its most
    leads = leads / (np.abs(leads) + one_tree)  # between -1 and 1
    misses = outside(region, rows)
    return np.where(misses > 0, _OUTSIDE * misses + leads, leads)


def _nearest(claim: ModelClaim, region: Region) -> list[tuple[int, list[Any]]]:
    """Return the few background rows with the least margin, each with its position."""
    ensemble = claim.ensemble
    sample = sample_rows(len(ensemble.points), _ROWS)
    rows = ParsedRows(ensemble.values, ensemble.points).take(sample)
    order = _margin(claim, region, rows).argsort(kind="stable")[:_STARTS].tolist()
    return [(int(sample[i]), rows.row(i).values) for i in order]


def _distances(allowed: ColumnRegion, new: np.ndarray, old: Any) -> np.ndarray:
    if not allowed.column.numeric or is_missing(old):
        return np.ones(len(new))
    return np.nan_to_num(np.abs(new - old) / allowed.observed.spread, nan=1.0, posinf=1.0)
