"""Probe the real preprocessing, to find which cells it accepts and what the trees see for each."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
import sklearn

from whytree._columns.columns import SPELLINGS, Column
from whytree._columns.schema import Schema
from whytree._columns.tables import as_frame, has_names
from whytree._models.live import quietly
from whytree._models.readers.reading import EstimatorFeature
from whytree._models.steps.sources import Route, follow

_ROWS = 8192  # the most rows that one call returns
_NUMBERS = 2**23  # and the most numbers
_WIDE = 256  # a table that gains more columns than this is kept sparse
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_KEPT_CELLS = 1024  # larger columns are not cached: memory would grow as their size squared


class Measured(NamedTuple):
    """The rows of an intermediate table that answer one request."""

    tables: list[Any]  # its blocks of rows
    rows: slice

    def at(self, place: int) -> np.ndarray:
        """Return the values in one of its columns."""
        pieces = [_column_of(table, place) for table in self.tables]
        return np.concatenate(pieces or [np.empty(0)])[self.rows]


class Prober:
    """Each step treats columns separately, so one table can probe them all at once."""

    def __init__(self, schema: Schema, filler: Sequence[Any], block_rows: int) -> None:
        self.schema = schema
        self.filler = filler
        self.block_rows = block_rows
        # For some columns, the least and greatest number that the model takes. Probes keep to them.
        self.limits: dict[int, tuple[float, float]] = {}

    def over(self, columns: tuple[Column, ...]) -> "Prober":
        """Return this prober for the same columns with other cells."""
        prober = copy.copy(self)
        prober.schema = replace(self.schema, columns=columns)
        return prober

    def frame(self, values: Mapping[int, np.ndarray], rows: int) -> pd.DataFrame:
        """Return rows that begin with these values, and otherwise repeat an ordinary row."""
        columns = []
        for i, column in enumerate(self.schema.columns):
            filled = np.empty(rows, float if column.numeric else object)
            filled.fill(self.filler[i])
            if i in values:
                filled[: len(values[i])] = values[i]
            columns.append(filled.clip(*self.limits[i]) if i in self.limits else filled)
        return self.schema.frame(columns)

    def measure(self, route: Route, requests: Sequence[tuple[int, np.ndarray]]) -> list[Measured]:
        """Send values for some raw columns along a route. Return what became of each request."""
        spans = []
        stacked = dict[int, np.ndarray]()
        for column, values in requests:
            earlier = stacked.get(column, values[:0])
            spans.append(slice(len(earlier), len(earlier) + len(values)))
            stacked[column] = np.concatenate([earlier, values])
        tables = []
        for start in range(0, max(map(len, stacked.values()), default=0), self.block_rows):
            rows = slice(start, start + self.block_rows)
            tables.append(self._table(route, {i: held[rows] for i, held in stacked.items()}))
        if len(tables) > 1 and all(map(scipy.sparse.issparse, tables)):
            tables = [scipy.sparse.vstack(tables, format="csc")]
        return [Measured(tables, rows) for rows in spans]

    def _table(self, route: Route, values: Mapping[int, np.ndarray]) -> Any:
        frame = self.frame(values, max(map(len, values.values())))
        # The ends of the number line are probed too, though most models reject them.
        with quietly(), sklearn.config_context(assume_finite=True):
            table = follow(route, self.schema.model_input(frame))
        if scipy.sparse.issparse(table):
            return table.tocsc()
        table = as_frame(table) if has_names(table) else np.asarray(table)
        if isinstance(table, pd.DataFrame) and any((table.dtypes == t).all() for t in _FLOATS):
            table = table.to_numpy()  # pandas is slow column by column
        if table.shape[1] > frame.shape[1] + _WIDE:  # so it is mostly the zeros of dummies
            array = np.asarray(table)
            return scipy.sparse.csc_matrix(array) if array.dtype.char in "fd" else table
        return table


def rows_per_call(features: Any) -> int:
    """Return how many rows to send through the steps at once, given some rows of their result."""
    width = 1 if scipy.sparse.issparse(features) else features.shape[1]
    return int(np.clip(_NUMBERS // width, 16, _ROWS))


def _column_of(table: Any, place: int) -> np.ndarray:
    if isinstance(table, pd.DataFrame):
        column = table.iloc[:, place]
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
        return column.to_numpy() if plain else column.to_numpy(dtype=object, na_value=np.nan)
    if isinstance(table, np.ndarray):
        return table[:, place]
    dense = np.zeros(table.shape[0])
    held = slice(*table.indptr[place : place + 2])
    # XGBoost tells a stored 0, as an underflow leaves, from an absent entry. So keep them apart.
    stored = table.data[held].astype(np.float64)
    dense[table.indices[held]] = np.where(stored == 0, np.copysign(math.ulp(0), stored), stored)
    return dense


class CellValues(NamedTuple):
    """What the trees compare in one of their inputs."""

    cells: np.ndarray  # for each cell of its raw column; for an interval, at its upper end
    lowers: np.ndarray  # at each interval's lower end


@dataclass(eq=False)
class TreeInput:
    """One input of the estimator, and the raw column that it comes from."""

    place: int
    column: int
    feature: EstimatorFeature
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
    prober: Prober, route: Route, features: Sequence[EstimatorFeature], met: list[np.ndarray]
) -> tuple[Column, ...]:
    """Mark the cells on which the preprocessing raises, or gives text where numbers are needed.

    `met` flags the background's cells.
    """
    columns = prober.schema.columns
    rejected = list[tuple[int, int]]()
    numeric = [place for place, feature in enumerate(features) if feature.levels is None]

    def transform(data: Any) -> None:
        table = follow(route, data)
        if isinstance(table, np.ndarray) and table.dtype == object:
            table[:, numeric].astype(np.float64)

    for cells in _rounds(columns) if route else ():
        new = [(i, cell) for i, cell in cells if not met[i][cell]]
        rejected += _culprits(transform, prober, new)
    return _rejecting(columns, rejected)


def reject_by_estimator(
    prober: Prober, predict: Callable[[Any], Any], inputs: Sequence[TreeInput]
) -> tuple[Column, ...]:
    """Mark the cells that reach the estimator as missing values which it does not take."""
    columns = prober.schema.columns
    dtypes = prober.schema.dtypes
    alike: dict[str, dict[tuple[int, int], None]] = defaultdict(dict)
    for one in inputs:
        column = columns[one.column]
        seen = one.values().cells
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
    prober: Prober, route: Route, owners: Mapping[int, int], features: Sequence[EstimatorFeature]
) -> list[TreeInput]:
    """Send every accepted cell through the whole preprocessing.

    `owners` has the raw column of each input that is wanted, by its place.
    """
    columns = prober.schema.columns
    probes: dict[int, list[tuple[np.ndarray, Measured]]] = {i: [] for i in owners.values()}
    for spelling in (None, *SPELLINGS):
        having = [i for i in probes if spelling is None or spelling in columns[i].spellings]
        asked = [(i, *_probes(columns[i], spelling)) for i in having]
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
    """Return the cells on which a call raises, by trying ever smaller groups."""
    if not cells or accepts(call, prober, cells):
        return []
    if len(cells) == 1:
        return cells
    size = max(1, len(cells) // 16)  # where one is rejected, many tend to be
    parts = [cells[i : i + size] for i in range(0, len(cells), size)]
    return [cell for part in parts for cell in _culprits(call, prober, part)]


def _rejecting(columns: Sequence[Column], cells: list[tuple[int, int]]) -> tuple[Column, ...]:
    rejected = defaultdict(set)
    for i, cell in cells:
        rejected[i].add(cell)
    return tuple(
        replace(column, rejected=column.rejected | rejected[i]) if i in rejected else column
        for i, column in enumerate(columns)
    )
