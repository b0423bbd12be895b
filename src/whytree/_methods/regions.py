"""Sets of inputs given by conditions, as boxes of cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whytree._engine.arrays import Layout, Trees
from whytree._engine.boxes import add_cells, box_of, clear_column
from whytree._engine.build import skipping
from whytree._methods.allowed import Allowed
from whytree._methods.context import Context, once_per_explainer
from whytree._models.ensemble import Ensemble
from whytree._results.condition import Condition


@dataclass(frozen=True, eq=False)
class Region:
    """Allowed values for every column, in the form that the prover takes."""

    ensemble: Ensemble
    columns: Sequence[Allowed]
    box: np.ndarray
    cells: np.ndarray  # over all columns' cells, whether each is allowed

    @classmethod
    def of(cls, ensemble: Ensemble, conditions: Sequence[Condition], realistic: bool) -> "Region":
        """Collect conditions, whose features must be the ensemble's columns."""
        dtypes = ensemble.schema.dtypes
        # Realistic raw values may give derived ones that the background does not show.
        columns = [
            Allowed(
                column, observed, dtypes[column.position], (), realistic and not column.derived_by
            )
            for column, observed in zip(ensemble.columns, ensemble.observed, strict=True)
        ]
        cells = [allowed.cells for allowed in columns]
        whole = cls(ensemble, columns, box_of(ensemble.layout, cells), np.concatenate(cells))
        return whole.where(conditions)

    def where(self, conditions: Sequence[Condition]) -> "Region":
        """Return the part that meets further conditions."""
        layout, columns = self.ensemble.layout, list(self.columns)
        box, cells = self.box.copy(), self.cells.copy()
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
        counts, ensemble = np.zeros(len(rows), np.intp), self.ensemble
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
    cells, ranged = flags.nonzero()[0], layout.ranged[column]
    count = cells.searchsorted(ranged)
    if count:
        add_cells(layout, box, column, cells[0], cells[count - 1])
    for cell in cells[count:]:
        add_cells(layout, box, column, cell, cell)


def region_of(
    context: Context, time: float | None, conditions: Sequence[Condition], realistic: bool
) -> Region:
    """Return `Region.of` the model at a survival time, at the cost of the conditions alone."""
    whole = _whole(context, realistic)
    return replace(whole, ensemble=context.ensemble_at(time)).where(conditions)


@once_per_explainer
def _whole(context: Context, realistic: bool) -> Region:
    return Region.of(context.ensemble, (), realistic)
