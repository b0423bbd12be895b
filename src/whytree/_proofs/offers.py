"""What each change to a row costs, within the domain, the dictionary and the user's constraints.

A changed column costs `weight * (1 + distance)`. Between numbers, the distance is the difference
in standard deviations of the background, rounded up to a hundredth. Any other distance is 1.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.columns import Column
from whytree._columns.floats import shortest_decimal
from whytree._columns.meanings import Meaning
from whytree._errors import InputError
from whytree._models.context import Context, ParsedRow, once_per_explainer
from whytree._models.regions import ColumnRegion
from whytree._options import Domain, finite_number
from whytree._proofs.groups import always_set, dummies_of, on_groups, owner_index
from whytree._proofs.written import check_condition, column_index, listed, written_conditions
from whytree._statements.conditions import Condition

LIMIT_LEADS = ("Cannot change", "Can only rise", "Can only fall")  # of the dictionary's caveats

_STEPS = 100  # per standard deviation. Rounding leaves room for a short decimal at the same cost
_FAR = 1e12


def _new_values(
    context: Context, i: int, permitted: Sequence[Condition], realistic: bool
) -> ColumnRegion:
    """Return the permitted values of a column that lie in the domain.

    Realistic values keep to the background's own, where it has few, and else to the declared
    decimals. Any others must at least fit the column's type. None is a declared code. Values that
    the user lists are spared these tests.
    """
    ensemble = context.ensemble
    column = ensemble.columns[i]
    schema = ensemble.schema
    dtype = schema.dtypes[column.position]
    given = schema.given_dtypes[column.position]
    allowed = ColumnRegion(column, ensemble.observed[i], dtype, permitted, realistic)
    if always_set(ensemble, i):
        return allowed.meeting(Condition(column.name, categories=column.levels))
    if column.dummies or any(condition.categories is not None for condition in permitted):
        return allowed
    if codes := _codes(context, i):
        allowed = allowed.meeting(Condition(column.name, excluded=codes, missing=True))
    if column.numeric and given.kind == "f" and given.itemsize < dtype.itemsize:
        # A step widens these floats, so the cells were cut without their rounding.
        allowed = replace(allowed, dtype=np.dtype(f"f{given.itemsize}"), narrow=True)
    if not realistic:
        return _storable(allowed, column, given)
    few = allowed.observed.few
    if few is None or not any(map(allowed.admits, few)):
        fractions = column.numeric and not allowed.observed.whole
        return replace(allowed, decimals=context.meaning(i).decimals) if fractions else allowed
    levels = enumerate(column.levels, len(column.uppers))
    apart = [level for cell, level in levels if allowed.observed.counts[cell]]
    return allowed.meeting(Condition(column.name, categories=(*few, *apart), missing=True))


@once_per_explainer
def _usual_values(context: Context, realistic: bool) -> list[ColumnRegion]:
    return [_new_values(context, i, (), realistic) for i in range(len(context.ensemble.columns))]


def _codes(context: Context, i: int) -> tuple[float, ...]:
    """Return the declared codes that stand among a column's quantities."""
    return tuple(context.meaning(i).codes) if context.ensemble.columns[i].numeric else ()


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
    """What the user and the dictionary leave open, by raw column."""

    context: Context
    allowed: Sequence[ColumnRegion]  # new values
    fixed: frozenset[int]
    permitted: Mapping[int, list[Condition]]
    direction: Mapping[int, int]  # 1 for increase-only, -1 for decrease-only
    strict: frozenset[int]  # the call's own directions, which also hold a gap or a code
    weights: np.ndarray
    realistic: bool
    # Where the user named single dummies: their groups' categories that a row must keep or avoid.
    kept: frozenset[tuple[int, str]]
    barred: frozenset[tuple[int, str]]
    caveats: tuple[str, ...]  # what is held although the call does not say so

    @classmethod
    def of(
        cls,
        context: Context,
        domain: Domain,
        *,
        fixed: Sequence[str] | None = None,
        permitted: Mapping[str, object] | Sequence[Condition] | None = None,
        increase_only: Sequence[str] | None = None,
        decrease_only: Sequence[str] | None = None,
        weights: Mapping[str, float] | None = None,
        freed: Iterable[int] = (),
    ) -> "Constraints":
        """Check a call's constraints against the model's columns, and add the dictionary's.

        What the call says of a column overrules its `change`. `freed` columns overrule "never".
        """
        ensemble = context.ensemble
        ranges = _permitted(context, permitted)
        up = _indices(context, increase_only)
        down = _indices(context, decrease_only)
        costs = _weights(context, weights)
        still = _indices(context, fixed) | (up & down)
        ensemble.check_settable([*still, *ranges, *up, *down, *np.flatnonzero(costs != 1)])
        strict = frozenset(up | down)
        declared = _Declared.of(context, strict, {*ranges, *freed})
        up |= _indices(context, declared.up)
        down |= _indices(context, declared.down)
        for i in sorted(up | down):
            if not ensemble.columns[i].numeric:
                raise InputError(
                    f"Column {ensemble.columns[i].name!r} holds categories, which cannot increase "
                    "or decrease. List the permitted ones instead."
                )
        if moved := sorted(_indices(context, declared.protected) & {*ranges, *up, *down}):
            name = ensemble.columns[moved[0]].name
            raise InputError(f"Column {name!r} is protected, so no change may move it.")
        chosen = {i for i, own in ranges.items() if any(c.categories is not None for c in own)}
        personal = ensemble.personal_columns - chosen
        held = [*listed(fixed), *declared.protected, *declared.never]
        realistic = domain == "observed"
        allowed = list(_usual_values(context, realistic))
        for i, own in ranges.items():
            allowed[i] = _new_values(context, i, own, realistic)
        still |= personal | _indices(context, held)
        free = {i: allowed[i] for i in ensemble.settable_columns if i not in still}
        caveats = (*_caveats(context, free), *declared.caveats(context))
        return cls(
            context,
            allowed,
            frozenset(still),
            ranges,
            dict.fromkeys(up, 1) | dict.fromkeys(down, -1),
            strict,
            costs,
            realistic,
            _dummies(context, [*held, *listed(increase_only), *declared.up]),
            _dummies(context, [*held, *listed(decrease_only), *declared.down]),
            (*caveats, *context.held_caveat(personal)),
        )

    @property
    def any(self) -> bool:
        """Whether anything narrows the domain."""
        return any((self.fixed, self.permitted, self.direction, self.kept, self.barred))

    def offer(self, row: ParsedRow, i: int) -> "Offer":
        """Return what is left to one column of a row."""
        allowed = self.allowed[i]
        column = allowed.column
        old = row.values[i]
        codes = _codes(self.context, i)
        start = old if column.numeric and old not in codes else math.nan
        permitted = self.permitted.get(i, [])
        direction = self.direction.get(i) if math.isfinite(start) else None
        may_change = i not in self.fixed and (math.isfinite(start) or i not in self.strict)
        if column.dummies:
            may_change &= (i, old) not in self.kept
            if barred := tuple(level for level in column.levels if (i, level) in self.barred):
                allowed = allowed.meeting(Condition(column.name, excluded=barred))
        if direction and may_change:
            bounds = (old, None) if direction > 0 else (None, old)
            allowed = allowed.meeting(Condition(column.name, *bounds))
        return Offer(
            allowed,
            old,
            start,
            int(row.point[i]),
            codes,
            may_stay=all(condition._admits(old) for condition in permitted),
            may_change=may_change,
            may_go_missing=not self.realistic or any(c.missing for c in permitted),
            weight=self.weights[i],
        )


class _Declared(NamedTuple):
    """The columns and dummies whose changes the dictionary limits."""

    protected: list[str]
    never: list[str]
    up: list[str]
    down: list[str]

    @classmethod
    def of(cls, context: Context, directed: Collection[int], freed: Collection[int]) -> "_Declared":
        """Leave out the `change` of the columns for which the call has its own."""
        found = cls([], [], [], [])
        for i, meaning in _limited(context):
            if meaning.protected:
                found.protected.append(meaning.name)
            elif meaning.change == "never":
                if i not in directed and i not in freed:
                    found.never.append(meaning.name)
            elif meaning.change and i not in directed:
                getattr(found, meaning.change).append(meaning.name)
        return found

    def caveats(self, context: Context) -> list[str]:
        """Say so, since a reader cannot see the dictionary."""
        caveats = [
            f"{lead}: {words.series([context.dictionary.column(name).title for name in names])}."
            for lead, names in zip(LIMIT_LEADS, (self.never, self.up, self.down), strict=True)
            if names
        ]
        return [*caveats, "No protected column is changed."] if self.protected else caveats


@once_per_explainer
def _limited(context: Context) -> list[tuple[int, Meaning]]:
    """List the place and meaning of each settable column or dummy that has a declared limit."""
    ensemble = context.ensemble
    places = {column.name: i for i, column in enumerate(ensemble.columns)}
    for name, (i, _) in dummies_of(context).items():
        # A group's `change` is also its dummies', and need not be listed again.
        if context.dictionary.column(name).protected or not context.meaning(i).change:
            places[name] = i
    limited = [one for one in context.dictionary.columns if one.protected or one.change]
    found = [(places[one.name], one) for one in limited if one.name in places]
    return [(i, meaning) for i, meaning in found if i in ensemble.settable_columns]


def _caveats(context: Context, free: Mapping[int, ColumnRegion]) -> list[str]:
    """Say what is left out of the columns that may change."""
    caveats = list(context.caveats_for(free))
    if full := [i for i in free if always_set(context.ensemble, i)]:
        names = ", ".join(context.meaning(i).title for i in full)
        caveats.append(f"No change leaves all dummy columns unset in: {names}.")
    caveats = [*context.discreet(caveats)]
    if named := [context.meaning(i).codes[x] for i in free for x in _codes(context, i)]:
        caveats.append(f"No value changes to a code such as {words.value(named[0])}.")
    if short := [context.meaning(i).title for i in free if free[i].decimals is not None]:
        caveats.append(f"New values keep to the declared decimals in: {', '.join(short)}.")
    return caveats


def _permitted(context: Context, given: object) -> dict[int, list[Condition]]:
    ranges = dict[int, list[Condition]]()
    written = [] if given is None else written_conditions(context, given)
    for condition in on_groups(context, written):
        i = column_index(context, condition.feature)
        if caveats := check_condition(context.ensemble.columns[i], condition):
            raise InputError(f"In permitted: {caveats[0]} Check the spelling.")
        ranges.setdefault(i, []).append(condition)
    return ranges


def _indices(context: Context, names: object) -> set[int]:
    dummies = dummies_of(context)
    return {column_index(context, name) for name in listed(names) if str(name) not in dummies}


def _dummies(context: Context, names: Iterable[object]) -> frozenset[tuple[int, str]]:
    dummies = dummies_of(context)
    return frozenset(dummies[name] for name in map(str, names) if name in dummies)


def _weights(context: Context, given: Mapping[str, float] | None) -> np.ndarray:
    """A group takes the greatest of the weights that are given for its dummies."""
    weights = np.full(len(context.ensemble.columns), np.nan)
    if not isinstance(given, Mapping | pd.Series | None):
        raise InputError("weights must map column names to positive numbers.")
    for name, weight in ({} if given is None else given).items():
        i = owner_index(context, name)
        weights[i] = np.fmax(weights[i], finite_number(f"The weight of {name!r}", weight, 1e-6))
    return np.nan_to_num(weights, nan=1.0)


@dataclass(frozen=True, eq=False)
class Offer:
    """The values that one column of one row may take."""

    allowed: ColumnRegion  # new values
    old: Any
    start: float  # the old value if it is a quantity, and else NaN
    cell: int  # of the old value
    codes: tuple[float, ...]  # numbers that are no quantities
    may_stay: bool
    may_change: bool
    may_go_missing: bool
    weight: float

    @cached_property
    def costs(self) -> np.ndarray:
        """For each cell, the cost of its cheapest allowed value, or infinity."""
        allowed = self.allowed
        column = allowed.column
        costs = np.full(column.size, np.inf)
        if self.may_change:
            costs[:] = 2 * self.weight
            if not math.isnan(self.start):
                nearest = np.clip(self.old, *allowed.ends)
                for cell in allowed.irregular[allowed.cells[allowed.irregular]]:
                    nearest[cell] = allowed.value(cell, self.old, 0.0)
                costs[: column.unseen_cell] = self.price(np.append(nearest, column.levels))
            costs[~allowed.cells] = np.inf
            if not self.may_go_missing:
                costs[column.missing_cell :] = np.inf
        if self.may_stay:
            costs[self.cell] = 0.0
        return costs

    def value(self, cell: int) -> Any:
        """Return a readable value in a cell, at the cell's cost."""
        if self.may_stay and cell == self.cell:
            return self.old
        if cell >= len(self.allowed.column.uppers) or math.isnan(self.start):
            return self._as_typed(self.allowed.value(cell))
        nearest = self.allowed.value(cell, self.old, 0.0)
        spread = self.allowed.observed.spread
        slack = self._distance(nearest) - abs(nearest - self.old) / spread
        short = self.allowed.value(cell, self.old, max(float(slack), 0.0))
        cheap = self.price(np.array([short]))[0] <= self.costs[cell]
        return self._as_typed(short if cheap else nearest)

    def stored(self, value: Any) -> Any:
        """Return a new value as a column of float32 holds it, if that does as well."""
        if not self._is_single(value):
            return value
        single = float(np.float32(value))
        return single if self._is_like(single, value) else value

    def _as_typed(self, value: Any) -> Any:
        """Turn a float32 into the short decimal that one would type, if that does as well."""
        if not self._is_single(value):
            return value
        step = abs(value) * 2.0**-22
        short = shortest_decimal(value - step, value + step, value)
        fits = self._is_like(short, value) and self._is_like(float(np.float32(short)), value)
        return short if fits else value

    def _is_single(self, value: Any) -> bool:
        return (
            self.allowed.dtype == np.float32 and self.allowed.column.numeric and abs(value) < _FAR
        )

    def _is_like(self, number: float, value: float) -> bool:
        column = self.allowed.column
        return self.allowed.admits(number) and column.cell_of(number) == column.cell_of(value)

    def price(self, values: np.ndarray) -> np.ndarray:
        """Return what it costs to change to each of some values."""
        if math.isnan(self.start):
            return np.full(len(values), 2 * self.weight)
        numbers = values.astype(float)
        apart = np.isnan(numbers)
        if self.codes:
            apart |= np.isin(numbers, self.codes)
        return self.weight * (1 + np.where(apart, 1, self._distance(numbers)))

    def _distance(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            steps = np.abs(numbers - self.old) / self.allowed.observed.spread * _STEPS
        return np.fmin(np.ceil(steps) / _STEPS, _FAR)
