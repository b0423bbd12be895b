"""What each change to a row costs, within the domain and the user's constraints.

A changed column costs `weight * (1 + distance)`. Between numbers, the distance is the difference
in standard deviations of the background, rounded up to a hundredth. Any other distance is 1.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.tables import is_missing
from whytree._engine.boxes import box_of
from whytree._engine.build import skipping
from whytree._engine.cheapest import Costs
from whytree._errors import InputError
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._models.context import Context, ParsedRow
from whytree._models.ensemble import Ensemble
from whytree._models.regions import ColumnRegion
from whytree._options import finite_number
from whytree._proofs.groups import always_set, dummies_of, on_groups
from whytree._proofs.written import check_condition, column_index, listed, written_conditions
from whytree._statements.conditions import Condition

_STEPS = 100  # per standard deviation. Rounding leaves room for a short decimal at the same cost
_FAR = 1e12


def _new_values(
    ensemble: Ensemble, i: int, permitted: Sequence[Condition], realistic: bool
) -> ColumnRegion:
    """Return the permitted values of a column that lie in the domain.

    Realistic values keep to the background's own, where it has few. Any others must at least fit
    the column's type. Values that the user lists are spared both tests.
    """
    column = ensemble.columns[i]
    schema = ensemble.schema
    dtype = schema.dtypes[column.position]
    given = schema.given_dtypes[column.position]
    allowed = ColumnRegion(column, ensemble.observed[i], dtype, permitted, realistic)
    if always_set(ensemble, i):
        return allowed.meeting(Condition(column.name, categories=column.levels))
    if column.dummies or any(condition.categories is not None for condition in permitted):
        return allowed
    if column.numeric and given.kind == "f" and given.itemsize < dtype.itemsize:
        # A step widens these floats, so the cells were cut without their rounding.
        allowed = replace(allowed, dtype=np.dtype(f"f{given.itemsize}"), narrow=True)
    if not realistic:
        return _storable(allowed, column, given)
    few = allowed.observed.few
    if few is None or not any(map(allowed.admits, few)):
        return allowed
    levels = enumerate(column.levels, len(column.uppers))
    codes = [level for cell, level in levels if allowed.observed.counts[cell]]
    return allowed.meeting(Condition(column.name, categories=(*few, *codes), missing=True))


def _storable(allowed: ColumnRegion, column: Column, dtype: Any) -> ColumnRegion:
    if isinstance(dtype, pd.CategoricalDtype):
        known = tuple(dtype.categories.tolist())
        return allowed.meeting(Condition(column.name, categories=known, missing=True))
    if dtype.kind not in "iu":
        return allowed
    limits = np.iinfo(f"{dtype.kind}{dtype.itemsize}")
    nullable = not isinstance(dtype, np.dtype)
    fits = Condition(
        column.name, limits.min, float(limits.max + 1), upper_inclusive=False, missing=nullable
    )
    return replace(allowed, integers=True).meeting(fits)


@dataclass(frozen=True)
class Constraints:
    """The user's constraints, by raw column."""

    fixed: frozenset[int]
    permitted: Mapping[int, list[Condition]]
    direction: Mapping[int, int]  # 1 for increase-only, -1 for decrease-only
    weights: np.ndarray
    most_changes: int | None
    realistic: bool
    # Where the user named single dummies: their groups' categories that a row must keep or avoid.
    kept: frozenset[tuple[int, str]] = frozenset()
    barred: frozenset[tuple[int, str]] = frozenset()

    @classmethod
    def of(cls, context: Context, options: CounterfactualOptions) -> "Constraints":
        """Check the constraints against the model's columns."""
        columns = context.ensemble.columns
        ranges = dict[int, list[Condition]]()
        permitted = {} if options.permitted is None else options.permitted
        for condition in on_groups(context, written_conditions(context, permitted)):
            i = column_index(context, condition.feature)
            if caveats := check_condition(columns[i], condition):
                raise InputError(f"In permitted: {caveats[0]} Check the spelling.")
            ranges.setdefault(i, []).append(condition)
        up = _indices(context, options.increase_only)
        down = _indices(context, options.decrease_only)
        for i in sorted(up | down):
            if not columns[i].numeric:
                raise InputError(
                    f"Column {columns[i].name!r} holds categories, which cannot increase or "
                    "decrease. List the permitted ones instead."
                )
        direction = dict.fromkeys(up, 1) | dict.fromkeys(down, -1)
        still = frozenset(_indices(context, options.fixed) | (up & down))
        chosen = {i for i, own in ranges.items() if any(c.categories is not None for c in own)}
        still |= context.ensemble.personal_columns - chosen
        weights = _weights(context, options.weights)
        realistic = options.domain == "observed"
        context.ensemble.check_settable(
            [*still, *ranges, *direction, *np.flatnonzero(weights != 1)]
        )
        held = _dummies(context, options.fixed)
        kept = held | _dummies(context, options.increase_only)
        barred = held | _dummies(context, options.decrease_only)
        return cls(still, ranges, direction, weights, options.max_changes, realistic, kept, barred)

    @property
    def any(self) -> bool:
        """Whether anything narrows the domain."""
        limits = (self.fixed, self.permitted, self.direction, self.kept, self.barred)
        return any(limits) or self.most_changes is not None


def _indices(context: Context, names: Any) -> set[int]:
    dummies = dummies_of(context)
    return {column_index(context, name) for name in listed(names) if str(name) not in dummies}


def _dummies(context: Context, names: Any) -> frozenset[tuple[int, str]]:
    dummies = dummies_of(context)
    return frozenset(dummies[name] for name in map(str, listed(names)) if name in dummies)


def _weights(context: Context, given: Any) -> np.ndarray:
    """A group takes the greatest of the weights that are given for its dummies."""
    weights = np.full(len(context.ensemble.columns), np.nan)
    dummies = dummies_of(context)
    if not isinstance(given, Mapping | pd.Series | None):
        raise InputError("weights must map column names to positive numbers.")
    for name, weight in ({} if given is None else given).items():
        i = dummies[name][0] if name in dummies else column_index(context, name)
        weights[i] = np.fmax(weights[i], finite_number(f"The weight of {name!r}", weight, 1e-6))
    return np.nan_to_num(weights, nan=1.0)


@dataclass(frozen=True, eq=False)
class Offer:
    """The values that one column of one row may take."""

    allowed: ColumnRegion  # new values
    old: Any
    cell: int  # of the old value
    may_stay: bool
    may_change: bool
    may_go_missing: bool
    weight: float

    @cached_property
    def costs(self) -> np.ndarray:
        """For each cell, the cost of its cheapest allowed value, or infinity."""
        column = self.allowed.column
        allowed = self.allowed
        costs = np.full(column.size, np.inf)
        if self.may_change:
            costs[:] = self._cost(np.array(np.nan))
            if column.numeric and self.old == self.old:
                nearest = np.clip(self.old, *allowed.ends)
                for cell in allowed.irregular[allowed.cells[allowed.irregular]]:
                    nearest[cell] = allowed.value(cell, self.old, 0.0)
                costs[: column.unseen_cell] = self._cost(np.append(nearest, column.levels))
            costs[~allowed.cells] = np.inf
            if not self.may_go_missing:
                costs[column.missing_cell :] = np.inf
        costs[self.cell] = 0.0 if self.may_stay else costs[self.cell]
        return costs

    def value(self, cell: int) -> Any:
        """Return a readable value in a cell, at the cell's cost."""
        if self.may_stay and cell == self.cell:
            return self.old
        if cell >= len(self.allowed.column.uppers) or is_missing(self.old):
            return self.allowed.value(cell)
        nearest = self.allowed.value(cell, self.old, 0.0)
        spread = self.allowed.observed.spread
        slack = self._distance(nearest) - abs(nearest - self.old) / spread
        short = self.allowed.value(cell, self.old, max(float(slack), 0.0))
        return short if self._cost(np.array(short)) <= self.costs[cell] else nearest

    def price(self, values: np.ndarray) -> np.ndarray:
        """Return what it costs to change to each of some values."""
        if self.allowed.column.numeric and self.old == self.old:
            numbers = values.astype(float)
            return np.where(np.isnan(numbers), 2 * self.weight, self._cost(numbers))
        return np.full(len(values), 2 * self.weight)

    def _distance(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            steps = np.abs(numbers - self.old) / self.allowed.observed.spread * _STEPS
        return np.fmin(np.ceil(steps) / _STEPS, _FAR)

    def _cost(self, numbers: np.ndarray) -> np.ndarray:
        if numbers.ndim == 0 and np.isnan(numbers):
            return np.array(2 * self.weight)
        return self.weight * (1 + self._distance(numbers))


class Prices:
    """All columns' offers for one row, in the form that the kernels take."""

    def __init__(self, ensemble: Ensemble, constraints: Constraints, row: ParsedRow) -> None:
        self.offers = [offer_of(ensemble, constraints, row, i) for i in range(len(row.values))]
        flags = [np.isfinite(offer.costs) for offer in self.offers]
        self.empty = not all(map(np.any, flags))
        self.box = box_of(ensemble.layout, flags)
        self.trees = skipping(ensemble.trees, flags)
        # The trees treat a cell that is not allowed like the next one that is.
        self._settled = np.concatenate([*map(_next_allowed, flags, ensemble.layout.ranged)])
        self._first = ensemble.layout.first_cell[:-1]
        own_costs = np.concatenate([offer.costs for offer in self.offers])
        cells = own_costs[self._settled + np.repeat(self._first, [*map(len, flags)])]
        self.home = np.array([np.argmin(offer.costs) for offer in self.offers], np.int32)
        pairs = zip(self.offers, ensemble.layout.ranged, strict=True)
        anchors = [np.argmin(offer.costs[:ranged]) if ranged else 0 for offer, ranged in pairs]
        own = [offer.cell if offer.may_stay else -1 for offer in self.offers]
        for first, cell, ranged in zip(self._first, own, ensemble.layout.ranged, strict=True):
            if cell < ranged:  # stand-ins for the own cell must not pass for free changes
                before = cells[first : first + max(cell, 0)]
                before[before == 0] = before[before > 0].min(initial=np.inf)
        count = len(own)
        self.costs = Costs(
            cells,
            np.array(anchors, np.int64),
            np.array(own, np.int64),
            count if constraints.most_changes is None else constraints.most_changes,
            np.zeros((0, count), np.bool_),
            np.array([math.inf]),
            self.home.copy(),
            np.zeros((count, 5)),
        )

    def settle(self, points: np.ndarray) -> np.ndarray:
        """Move points of the box to the allowed cells that the trees treat alike."""
        return self._settled[self._first + points].astype(np.int32)

    def of(self, points: np.ndarray) -> np.ndarray:
        """Return what each column of some points costs."""
        return self.costs.cells[self._first + points]

    def values(self, point: np.ndarray) -> list[Any]:
        """Return the row for a point."""
        return [o.value(cell) for o, cell in zip(self.offers, self.settle(point), strict=True)]


def _next_allowed(flags: np.ndarray, ranged: int) -> np.ndarray:
    cells = np.arange(len(flags))
    inside = np.flatnonzero(flags[:ranged])
    if len(inside):
        span = slice(inside[0], inside[-1])
        cells[span] = inside[inside.searchsorted(cells[span])]
    return cells


def offer_of(ensemble: Ensemble, constraints: Constraints, row: ParsedRow, i: int) -> Offer:
    """Return what the constraints leave to one column of a row."""
    column = ensemble.columns[i]
    old = row.values[i]
    permitted = constraints.permitted.get(i, [])
    direction = constraints.direction.get(i)
    allowed = _new_values(ensemble, i, permitted, constraints.realistic)
    may_change = i not in constraints.fixed and not (direction and not abs(old) < math.inf)
    if column.dummies:
        may_change &= (i, old) not in constraints.kept
        barred = tuple(level for level in column.levels if (i, level) in constraints.barred)
        allowed = allowed.meeting(Condition(column.name, excluded=barred))
    if direction and may_change:
        bounds = (old, None) if direction > 0 else (None, old)
        allowed = allowed.meeting(Condition(column.name, *bounds))
    return Offer(
        allowed,
        old,
        int(row.point[i]),
        may_stay=all(condition._admits(old) for condition in permitted),
        may_change=may_change,
        may_go_missing=not constraints.realistic or any(c.missing for c in permitted),
        weight=constraints.weights[i],
    )
