"""Send chosen values through the real preprocessing, many columns at a time."""

import copy
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
import sklearn

from whytree._models.pipeline import Route, follow
from whytree._space.columns import Column
from whytree._space.schema import Schema
from whytree._space.tables import as_frame, has_names

_ROWS, _NUMBERS = 8192, 2**23  # the most that one call returns
_WIDE = 256


@contextmanager
def quietly() -> Iterator[None]:
    """Silence what the libraries say about probes, such as unseen categories and overflow."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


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
        self.schema, self.filler, self.block_rows = schema, filler, block_rows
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
        spans, stacked = [], dict[int, np.ndarray]()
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
    dense, held = np.zeros(table.shape[0]), slice(*table.indptr[place : place + 2])
    # XGBoost tells a stored 0, as an underflow leaves, from an absent entry. So keep them apart.
    stored = table.data[held].astype(np.float64)
    dense[table.indices[held]] = np.where(stored == 0, np.copysign(math.ulp(0), stored), stored)
    return dense
