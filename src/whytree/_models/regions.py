"""Sets of inputs given by conditions: their cells, as a box, and real values inside those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.floats import after, before, shortest_decimal, up_to_decimals
from whytree._columns.observed import Observed
from whytree._engine.arrays import Layout, Trees
from whytree._engine.boxes import add_cells, box_of, clear_column
from whytree._engine.build import skipping
from whytree._errors import InputError
from whytree._models.context import Context, once_per_explainer
from whytree._models.ensemble import Ensemble
from whytree._statements.conditions import Condition


@dataclass(frozen=True, eq=False)
class ColumnRegion:
    """The values of one column that the model accepts and that meet some conditions."""

    column: Column
    observed: Observed
    dtype: Any
    conditions: Sequence[Condition]
    realistic: bool  # keep to the background's range, whole numbers, categories and gaps
    integers: bool = False  # keep to whole numbers in any case
    narrow: bool = False  # keep each interval's ends to numbers that `dtype` holds
    decimals: int | None = None  # keep each interval to numbers with no more than so many

    @cached_property
    def cells(self) -> np.ndarray:
        """For each cell, whether it holds an allowed value."""
        column = self.column
        n = len(self.column.uppers)
        flags = column.accepted.copy()
        if n:
            flags[:n] &= self._intervals()
        for cell in range(n, column.size):
            flags[cell] &= bool(self._loose_values(cell))
        if self.realistic:
            shown = self.observed.counts > 0
            if column.numeric:  # a number that the model treats apart is in range like any other
                spanned = self.observed.spans(column.levels) & ~np.isin(column.levels, column.codes)
                shown[n : column.unseen_cell] |= spanned
            flags[n:] &= shown[n:]
        return flags

    @cached_property
    def listed_cells(self) -> np.ndarray:
        """The cells that hold an allowed value, in order."""
        return self.cells.nonzero()[0]

    @cached_property
    def intervals(self) -> np.ndarray:
        """Those of them that are intervals."""
        return self.listed_cells[: self.listed_cells.searchsorted(len(self.column.uppers))]

    @property
    def order(self) -> list[Any]:
        """A categorical column's categories, from low to high. It is refused if they have none."""
        column = self.column
        dtype = self.dtype
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
            return dtype.categories.tolist()
        levels = column.levels or [*getattr(dtype, "categories", ())]
        levels = [level for level in levels if level not in column.codes]
        if levels and not column.dummies and all(isinstance(level, Real) for level in levels):
            return sorted(levels)
        raise InputError(
            f"The categories of {column.name!r} have no order. Make the column an ordered "
            "Categorical in the background, or ask for its influence."
        )

    @cached_property
    def has_gaps(self) -> bool:
        """Whether some interval between two allowed ones is not allowed."""
        cells = self.intervals
        return len(cells) > 0 and bool(cells[-1] - cells[0] >= len(cells))

    @cached_property
    def typical(self) -> int:
        """The allowed cell in the middle of the background."""
        running = self.observed.counts[self.listed_cells].cumsum()
        return int(self.listed_cells[running.searchsorted(running[-1] / 2)])

    @cached_property
    def usual(self) -> "ColumnRegion":
        """Those of the values that are realistic."""
        return ColumnRegion(self.column, self.observed, self.dtype, self.conditions, True)

    def meeting(self, condition: Condition) -> "ColumnRegion":
        """Return the values that meet one more condition."""
        return replace(self, conditions=(*self.conditions, condition))

    def admits(self, value: Any) -> bool:
        """Say whether one value meets the conditions."""
        return all(condition._admits(value) for condition in self.conditions)

    def holds(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Say which of the background's values, which lie in these cells, are allowed."""
        flags = self.cells[cells]
        if self.column.numeric:
            for low, high in (condition._span for condition in self.conditions):
                flags &= ~((values < low) | (values > high))
        irregular = self.irregular if self.column.numeric else [self.column.unseen_cell]
        for cell in irregular:
            rows = np.flatnonzero(flags & (cells == cell))
            flags[rows] = [self.admits(value) for value in values[rows].tolist()]
        return flags

    def nearest(self, cells: np.ndarray) -> np.ndarray:
        """Return an allowed interval near each interval, and the typical cell for other cells."""
        if not len(self.intervals):
            return np.full(len(cells), self.typical)
        places = np.minimum(self.intervals.searchsorted(cells), len(self.intervals) - 1)
        return np.where(cells < len(self.column.uppers), self.intervals[places], self.typical)

    def value(self, cell: int, near: float | None = None, slack: float = 0.05) -> Any:
        """Return an allowed value in a cell: for an interval, a short decimal close to `near`.

        It is at most `slack` times the column's spread further away than it has to be.
        """
        if cell >= len(self.column.uppers):
            return self._loose_values(cell)[0]
        near = self.observed.median if near is None or near in self.column.codes else near
        return min(self._numbers(cell, near, slack), key=lambda number: abs(number - near))

    @cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest allowed number of each interval, ignoring excluded points."""
        spans = [condition._span for condition in self.conditions]
        low = max((span.low for span in spans), default=-math.inf)
        high = min((span.high for span in spans), default=math.inf)
        lows = np.maximum(self.column.lowers, low)
        highs = np.minimum(self.column.uppers, high)
        if self.realistic:
            least, greatest = self.observed.limits(self.column)
            lows = np.maximum(lows, least)
            highs = np.minimum(highs, greatest)
        if self._whole:
            lows, highs = np.ceil(lows), np.floor(highs)
        elif self.decimals is not None:
            lows = up_to_decimals(lows, self.decimals)
            highs = -up_to_decimals(-highs, self.decimals)
        if self.narrow:
            lows = _rounded_up(lows, self.dtype)
            highs = -_rounded_up(-highs, self.dtype)
        return lows, highs

    @cached_property
    def irregular(self) -> np.ndarray:
        """The intervals in which single numbers are listed or cut out."""
        holes = [x for condition in self.conditions for x in condition.excluded]
        special = [x for x in [*holes, *self.column.levels, *(self._listed or ())] if _is_number(x)]
        if not (special and self.column.numeric):
            return np.empty(0, np.intp)
        return np.unique(self.column.uppers.searchsorted(special))

    @property
    def _whole(self) -> bool:
        return self.integers or (self.realistic and self.observed.whole)

    @cached_property
    def _listed(self) -> list[Any] | None:
        """The allowed values, if some condition lists them."""
        lists = [c.categories for c in self.conditions if c.categories is not None]
        return [value for value in lists[0] if self.admits(value)] if lists else None

    def _intervals(self) -> np.ndarray:
        """Flag the intervals that hold an allowed number."""
        lows, highs = self.ends
        flags = (lows <= highs) & (self._listed is None)
        for cell in self.irregular:
            flags[cell] = bool(self._numbers(cell, self.observed.median, 0.0))
        return flags

    def _numbers(self, cell: int, near: float, slack: float) -> list[float]:
        """Return some allowed numbers in an interval, unless it has none."""
        low, high = (float(end[cell]) for end in self.ends)
        if self._listed is not None:
            found = [float(x) for x in self._listed if _is_number(x) and low <= x <= high]
            found = [x for x in found if x not in self.column.levels]
            return [x for x in found if x % 1 == 0 or not self._whole]
        pieces = [(low, high)] if low <= high else []
        while pieces:
            low, high = pieces.pop()
            number = self._short_number(low, high, near, slack)
            if number not in self.column.levels and self.admits(number):
                return [number]
            below, above = before(number), after(number)
            if self._whole:
                below, above = math.floor(below), math.ceil(above)
            elif self.decimals is not None:
                below = -float(up_to_decimals(-below, self.decimals))
                above = float(up_to_decimals(above, self.decimals))
            pieces += [(a, b) for a, b in ((low, below), (above, high)) if a <= b]
        return []

    def _short_number(self, low: float, high: float, near: float, slack: float) -> float:
        """Return a number between two that has few digits, and is about the nearest to `near`."""
        nearest = min(max(near if self.decimals is None else round(near, self.decimals), low), high)
        room = slack * self.observed.spread
        whole = _whole_within(nearest, low, high)
        near_enough = self.observed.whole and abs(whole - nearest) <= room
        if low <= whole <= high and (self._whole or near_enough):
            number = whole
        elif room == 0:
            return nearest
        else:
            number = shortest_decimal(max(low, nearest - room), min(high, nearest + room), nearest)
        with np.errstate(over="ignore"):  # prefer a number that the column's type can hold
            held = self.dtype.type(number)
            options = (held, np.nextafter(held, np.inf), np.nextafter(held, -np.inf))
        return next((float(x) for x in options if low <= float(x) <= high), number)

    def _loose_values(self, cell: int) -> list[Any]:
        """Return some allowed values in a cell that is no interval."""
        column = self.column
        value = column.loose_values.item(cell - len(column.uppers))
        if cell != column.unseen_cell or not column.unseen:
            return [value] if self.admits(value) else []
        if self._listed is not None:
            names = [name for name in self._listed if name not in column.levels]
            return [value] if column.dummies and names else names
        return self._unseen_values(value)

    def _unseen_values(self, usual: Any) -> list[Any]:
        """Return some allowed categories that the model does not know. `usual` is tried first."""
        if self.admits(usual) or self.column.dummies:
            return [usual] if self.admits(usual) else []
        if any(condition._bounded for condition in self.conditions):  # a range of numeric codes
            line = Column("", 0, np.array([np.inf]), tuple(filter(_is_number, self.column.levels)))
            numbers = ColumnRegion(line, self.observed, np.dtype(float), self.conditions, False)
            numbers = replace(numbers, integers=self.integers)
            return numbers._numbers(0, 0.5, 0.5) if _is_number(usual) else []
        count = 2 + sum(len(condition.excluded) for condition in self.conditions)
        others = (_another(usual, step) for step in range(1, count))
        return [name for name in others if self.admits(name) and name not in self.column.levels]


def _another(value: Any, step: int) -> Any:
    """Return a different value, of the same type where that is known."""
    if isinstance(value, bool | np.bool_):
        return not value
    if isinstance(value, int | float | np.number):
        return value + step
    if isinstance(value, date | timedelta):
        return value + timedelta(days=step)
    return str(value) + "'" * step


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _rounded_up(numbers: np.ndarray, dtype: np.dtype) -> np.ndarray:
    with np.errstate(over="ignore"):
        held = numbers.astype(dtype)
        return np.where(held < numbers, np.nextafter(held, np.inf), held).astype(float)


def _whole_within(number: float, low: float, high: float) -> float:
    whole = float(np.round(number))
    return whole + 1 if whole < low else whole - 1 if whole > high else whole


@dataclass(frozen=True, eq=False)
class Region:
    """Allowed values for every column, in the form that the prover takes."""

    ensemble: Ensemble
    columns: Sequence[ColumnRegion]
    box: np.ndarray
    cells: np.ndarray  # over all columns' cells, whether each is allowed

    def where(self, conditions: Sequence[Condition]) -> "Region":
        """Return the part that meets further conditions."""
        layout = self.ensemble.layout
        columns = list(self.columns)
        box = self.box.copy()
        cells = self.cells.copy()
        names = [allowed.column.name for allowed in columns]
        for condition in conditions:
            i = names.index(condition.feature)
            columns[i] = columns[i].meeting(condition)
            cells[layout.first_cell[i] : layout.first_cell[i + 1]] = columns[i].cells
            put_cells(layout, box, i, columns[i].cells)
        return Region(self.ensemble, columns, box, cells)

    @cached_property
    def trees(self) -> Trees:
        """The trees, which treat a cell that is cut out of a range like the next allowed one."""
        if not any(allowed.has_gaps for allowed in self.columns):
            return self.ensemble.trees
        return skipping(self.ensemble.trees, [allowed.cells for allowed in self.columns])

    @property
    def empty(self) -> list[str]:
        """The columns in which no value is allowed."""
        return [allowed.column.name for allowed in self.columns if not len(allowed.listed_cells)]

    @property
    def typical(self) -> list[int]:
        """A point in the middle of the background's allowed values."""
        return [allowed.typical for allowed in self.columns]

    def misses(self, rows: np.ndarray) -> np.ndarray:
        """Count, for each of these background rows, the columns whose values are not allowed."""
        counts = np.zeros(len(rows), np.intp)
        ensemble = self.ensemble
        for i, allowed in enumerate(self.columns):
            if allowed.conditions:
                counts += ~allowed.holds(ensemble.values[i][rows], ensemble.points[rows, i])
        return counts

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Move points to the nearest allowed cells."""
        points = points.copy()
        outside = ~self.cells[self.ensemble.layout.first_cell[:-1] + points]
        for i in np.flatnonzero(outside.any(axis=0)).tolist():
            points[outside[:, i], i] = self.columns[i].nearest(points[outside[:, i], i])
        return points

    def settle(self, point: np.ndarray) -> np.ndarray:
        """Move a point of the box to the allowed cells that `trees` treat alike."""
        point = np.array(point, np.int32)
        for i in np.flatnonzero(~self.cells[self.ensemble.layout.first_cell[:-1] + point]).tolist():
            point[i] += self.columns[i].cells[point[i] :].argmax()
        return point

    def values(self, point: np.ndarray) -> list[Any]:
        """Return a row for a point of the box."""
        return [a.value(cell) for a, cell in zip(self.columns, self.settle(point), strict=True)]


def put_cells(layout: Layout, box: np.ndarray, column: int, flags: np.ndarray) -> None:
    """Give a column of a box the least entry around the flagged cells."""
    clear_column(layout, box, column)
    cells = flags.nonzero()[0]
    ranged = layout.ranged[column]
    count = cells.searchsorted(ranged)
    if count:
        add_cells(layout, box, column, cells[0], cells[count - 1])
    for cell in cells[count:]:
        add_cells(layout, box, column, cell, cell)


def region_of(
    context: Context, time: float | None, conditions: Sequence[Condition], realistic: bool
) -> Region:
    """Return the inputs that meet conditions on the columns of the model at a survival time."""
    whole = _whole(context, realistic)
    return replace(whole, ensemble=context.ensemble_at(time)).where(conditions)


@once_per_explainer
def _whole(context: Context, realistic: bool) -> Region:
    ensemble = context.ensemble
    columns = []
    for column, observed in zip(ensemble.columns, ensemble.observed, strict=True):
        dtype = ensemble.schema.dtypes[column.position]
        # Realistic raw values may make a step derive ones that the background does not show.
        usual = realistic and ensemble.is_input(column)
        columns.append(ColumnRegion(column, observed, dtype, (), usual))
    cells = [allowed.cells for allowed in columns]
    return Region(ensemble, columns, box_of(ensemble.layout, cells), np.concatenate(cells))
