"""Find which cells the model accepts, and what its trees see for each."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from whytree._models.pipeline import Route, follow
from whytree._models.probe import Measured, Prober
from whytree._models.reading import Feature
from whytree._space.columns import SPELLINGS, Column

_KEPT_CELLS = 1024  # a larger column's values are worked out each time, or memory would square


class CellValues(NamedTuple):
    """What the trees compare in one of their inputs."""

    cells: np.ndarray  # for each cell of its raw column; for an interval, at its upper end
    lowers: np.ndarray  # at each interval's lower end


@dataclass(eq=False)
class TreeInput:
    """One input of the estimator, and the raw column that it comes from."""

    place: int
    column: int
    feature: Feature
    raw: Column
    # What the steps made of some cells. Lower ends of intervals are numbered after all cells.
    probes: list[tuple[np.ndarray, Measured]]
    _kept: CellValues | None = None

    def values(self) -> CellValues:
        """Return what the trees compare for each cell."""
        if self._kept is not None:
            return self._kept
        size = self.raw.size
        seen = np.zeros(size + len(self.raw.uppers))
        for cells, measured in self.probes:
            seen[cells] = self.feature.see(measured.at(self.place))
        found = CellValues(seen[:size], seen[size:])
        if size <= _KEPT_CELLS:
            self._kept = found
        return found


def accepts(call: Callable[[Any], Any], prober: Prober, cells: Sequence[tuple[int, int]]) -> bool:
    """Say whether a call takes these (column, cell) pairs without raising."""
    values: dict[int, list[Any]] = {}
    for i, cell in cells:
        column = prober.schema.columns[i]
        values.setdefault(i, []).append(column.loose_values[cell - len(column.uppers)])
    arrays = {i: np.fromiter(held, object, len(held)) for i, held in values.items()}
    return takes(call, prober, arrays)


def takes(call: Callable[[Any], Any], prober: Prober, values: Mapping[int, np.ndarray]) -> bool:
    """Say whether a call takes these values in some columns without raising."""
    frame = prober.frame(values, max(map(len, values.values())))
    try:
        call(prober.schema.model_input(frame))
    except Exception:  # libraries refuse with errors of their own classes
        return False
    return True


def reject_by_steps(
    prober: Prober, route: Route, features: Sequence[Feature], met: list[np.ndarray]
) -> tuple[Column, ...]:
    """Mark the cells on which the preprocessing raises, or gives text where numbers are needed.

    `met` flags the background's cells.
    """
    columns, rejected = prober.schema.columns, list[tuple[int, int]]()
    numeric = [place for place, feature in enumerate(features) if feature.levels is None]

    def transform(data: Any) -> None:
        table = follow(route, data)
        if isinstance(table, np.ndarray) and table.dtype == object:
            table[:, numeric].astype(np.float64)

    for cells in _rounds(columns) if route else ():
        rejected += _culprits(
            transform, prober, [(i, cell) for i, cell in cells if not met[i][cell]]
        )
    return _rejecting(columns, rejected)


def reject_by_estimator(
    prober: Prober, predict: Callable[[Any], Any], inputs: Sequence[TreeInput]
) -> tuple[Column, ...]:
    """Mark the cells that reach the estimator as missing values which it does not take."""
    columns, dtypes = prober.schema.columns, prober.schema.dtypes
    alike: dict[str, dict[tuple[int, int], None]] = defaultdict(dict)
    for one in inputs:
        column, seen = columns[one.column], one.values().cells
        is_flag = prober.schema.is_flag(column)
        for cell in range(column.unseen_cell, column.size):
            # A gap also changes the type of a bool column, and steps may hand that type on.
            if (np.isnan(seen[cell]) or is_flag) and column.accepted[cell]:
                floats = column.numeric or (is_flag and not column.tells_gaps)
                plain = floats and np.isnan(seen[cell]) and one.feature.levels is None
                alike[str(dtypes[column.position]) if plain else ""][one.column, cell] = None
    rejected: list[tuple[int, int]] = []
    for dtype, found in alike.items():
        cells = list(found)
        # An estimator takes NaN in all float columns of one type or in none. Others it may not.
        if not dtype:
            rejected += _culprits(predict, prober, cells)
        elif not any(accepts(predict, prober, [cells[i]]) for i in (0, -1)):
            rejected += cells
    return _rejecting(columns, rejected)


def tree_inputs(
    prober: Prober, route: Route, owners: Mapping[int, int], features: Sequence[Feature]
) -> list[TreeInput]:
    """Send every accepted cell through the whole preprocessing.

    `owners` has the raw column of each input that is wanted, by its place.
    """
    columns = prober.schema.columns
    probes: dict[int, list[tuple[np.ndarray, Measured]]] = {i: [] for i in owners.values()}
    for spelling in (None, *SPELLINGS):
        asked = [(i, *_probes(columns[i], spelling)) for i in probes]
        asked = [(i, cells, values) for i, cells, values in asked if len(cells)]
        found = prober.measure(route, [(i, values) for i, _, values in asked])
        for (i, cells, _), measured in zip(asked, found, strict=True):
            probes[i].append((cells, measured))
    return [
        TreeInput(place, i, features[place], columns[i], probes[i]) for place, i in owners.items()
    ]


def _probes(column: Column, spelling: str | None) -> tuple[np.ndarray, np.ndarray]:
    n = len(column.uppers)
    cells = np.array([c for c in column.loose_cells(spelling) if column.accepted[c]], np.intp)
    if spelling is not None or not column.numeric:
        return cells, column.loose_values[cells - n]
    where = np.concatenate([np.arange(n), cells, column.size + np.arange(n)])
    return where, np.concatenate(
        [column.uppers, column.loose_values[cells - n], column.first_values]
    )


def _rounds(columns: Sequence[Column]) -> list[list[tuple[int, int]]]:
    """Group the loose cells so that no probe mixes spellings, which upsets some encoders."""
    return [
        [(i, cell) for i, column in enumerate(columns) for cell in column.loose_cells(spelling)]
        for spelling in (None, *SPELLINGS)
    ]


def _culprits(
    call: Callable[[Any], Any], prober: Prober, cells: list[tuple[int, int]]
) -> list[tuple[int, int]]:
    if not cells or accepts(call, prober, cells):
        return []
    if len(cells) == 1:
        return cells
    size = max(1, len(cells) // 16)  # where one is rejected, many tend to be
    parts = [cells[i : i + size] for i in range(0, len(cells), size)]
    return [cell for part in parts for cell in _culprits(call, prober, part)]


def _rejecting(columns: Sequence[Column], cells: list[tuple[int, int]]) -> tuple[Column, ...]:
    rejected = [set(column.rejected) for column in columns]
    for i, cell in cells:
        rejected[i].add(cell)
    return tuple(replace(c, rejected=frozenset(r)) for c, r in zip(columns, rejected, strict=True))
