"""The model's input columns with their types: reading users' rows, and writing the model's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from whytree._columns.columns import SPELLINGS, Column, spelling_of
from whytree._columns.dummies import group_values
from whytree._columns.tables import (
    as_categories,
    as_number,
    as_numbers,
    is_missing,
    row_values,
    select,
    to_library,
)
from whytree._types import Row, Table

_HUGE = 1e38  # from here on, a library may reject a number


@dataclass(frozen=True, eq=False)
class Schema:
    """The input columns, and the raw columns that they make up."""

    names: tuple[str, ...]
    dtypes: tuple[Any, ...]  # as proofs assume them: whole-number columns are floats
    columns: tuple[Column, ...]
    by_name: bool  # the model takes frames, not arrays
    sparse: bool  # ... or sparse matrices, in which every 0 is an absent entry
    given_dtypes: tuple[Any, ...]  # the background's own, as pandas has them
    form: tuple[object, ...]  # the background's `form_of`
    library: Any = None  # the background's library, if the model reads pandas frames differently

    def read_table(self, table: Table, what: str = "The table") -> list[np.ndarray]:
        """Return a copy of each raw column's values: floats, or objects for categories."""
        frame = select(table, self.names, what)
        kinds = [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes]
        plain = [c.position for c in self.columns if c.numeric and kinds[c.position]]
        block = np.array(frame.take(plain, axis=1).to_numpy(np.float64).T, np.float64, order="C")
        numbers = dict(zip(plain, block, strict=True))  # pandas is slow column by column
        values = []
        for column in self.columns:
            if column.position in numbers:
                values.append(numbers[column.position])
            elif column.dummies:
                flags = [as_numbers(frame[dummy.name]) for dummy in column.dummies]
                values.append(group_values(column, np.column_stack(flags)))
            elif column.numeric:
                values.append(as_numbers(frame[column.name]).copy())
            else:
                values.append(frame[column.name].to_numpy(dtype=object, copy=True))
        return values

    def read_row(self, row: Row) -> list[Any]:
        """Return one row's value in each raw column."""
        given = row_values(row, self.names)
        values = []
        for column in self.columns:
            value = given[column.position]
            if column.dummies:
                flags = [as_number(given[dummy.position], dummy.name) for dummy in column.dummies]
                value = group_values(column, np.array([flags]))[0]
            elif column.numeric:
                value = as_number(value, column.name)
            values.append(value)
        return values

    def is_unusual(self, values: Sequence[Any]) -> bool:
        """Say whether the cast to the schema changes a row, or the model may reject its size."""
        for column, value in zip(self.columns, values, strict=True):
            if column.numeric:
                if abs(value) > _HUGE:
                    return True
            elif is_missing(value) and spelling_of(value) not in self.proved_gaps(column):
                return True
        return self.rounds(values)

    def is_flag(self, column: Column) -> bool:
        """Say whether the model uses a column of NumPy's bool, which cannot hold a gap."""
        is_bool = self.given_dtypes[column.position] == np.dtype(bool)
        return is_bool and bool(column.levels) and not column.dummies

    def proved_gaps(self, column: Column) -> tuple[str, ...]:
        """Return the spellings of missing for which a proof holds in a column."""
        dtype = self.given_dtypes[column.position]
        if not column.spellings or (pd.api.types.is_object_dtype(dtype) and column.tells_gaps):
            return column.spellings
        if not column.tells_gaps:
            return tuple(SPELLINGS)
        own = spelling_of(getattr(dtype, "na_value", np.nan))
        return tuple(dict.fromkeys(["NaN", own])) if dtype.kind in "iuf" else (own,)

    def rounds(self, values: Sequence[Any]) -> bool:
        """Say whether a column of narrow floats cannot hold a row's number."""
        return any(_rounds(values[i], dtype) for i, dtype in self._narrow_columns)

    def cast(self, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return each raw column's values, with numbers rounded as narrow floats hold them."""
        held = list(values)
        for i, dtype in self._narrow_columns:
            held[i] = _numbers(held[i], dtype, None).astype(float)
        return held

    @cached_property
    def _narrow_columns(self) -> list[tuple[int, np.dtype]]:
        dtypes = [(i, self.dtypes[c.position]) for i, c in enumerate(self.columns) if c.numeric]
        return [(i, dtype) for i, dtype in dtypes if dtype.itemsize < 8]

    def odd_inputs(self, items: Sequence[Any]) -> dict[int, pd.Series]:
        """Return, by position, those of a row's items that the background's types do not hold."""
        odd = {}
        for column in self.columns:
            at = column.position
            item = items[at]
            if is_missing(item):
                # Among objects a gap keeps its spelling, which the model may reject.
                kept = column.numeric and self.given_dtypes[at] == np.dtype(object)
                if spelling_of(item) not in (("NaN",) if kept else self.proved_gaps(column)):
                    odd[at] = pd.Series([item], dtype=object)
            elif isinstance(item, np.float32 | np.float16) and item.dtype != self.dtypes[at]:
                odd[at] = pd.Series([item])
        return odd

    def frame(
        self, values: Any, cast: bool = True, own: Mapping[int, pd.Series] | None = None
    ) -> pd.DataFrame:
        """Write each raw column's values as input columns, by default in the schema's types.

        `own` has input columns to take as they are, by position.
        """
        if cast and not own and self._plain_labels is not None:  # pandas is slow column by column
            block = _numbers(np.array(values), self.dtypes[0], None)
            return pd.DataFrame(block.T, columns=self._plain_labels.copy(), copy=False)
        inputs: dict[int, Any] = dict(own or {})
        for column, held in zip(self.columns, values, strict=True):
            at = column.position
            for category, _, position in column.dummies:
                flags = pd.Series(np.asarray(held, object) == category)
                inputs[position] = flags.astype(self.dtypes[position])
            if at in inputs:
                continue
            dtype = self.dtypes[at]
            if column.numeric:
                inputs[at] = _numbers(held, dtype if cast else None, self.given_dtypes[at])
            elif dtype == np.dtype(bool) and pd.isna(held).any():
                inputs[at] = _flags_with_gaps(held, column.tells_gaps)
            else:
                inputs[at] = _categories(held, dtype, cast)
        return pd.DataFrame({name: inputs[i] for i, name in enumerate(self.names)}, copy=False)

    def row_frame(
        self, values: Sequence[Any], cast: bool = True, own: Mapping[int, pd.Series] | None = None
    ) -> pd.DataFrame:
        """Write one row as a frame."""
        return self.frame(np.fromiter(values, object, len(values))[:, None], cast, own)

    @cached_property
    def _plain_labels(self) -> pd.Index | None:
        """The columns' names, if all hold numbers of one type."""
        plain = all(c.numeric and self.dtypes[c.position] == self.dtypes[0] for c in self.columns)
        return pd.Index(self.names) if plain else None

    def as_input(self, values: Sequence[np.ndarray]) -> Any:
        """Write each raw column's values in the form that the model was fitted on."""
        return self.model_input(self.frame(values))

    def model_input(self, frame: pd.DataFrame) -> Any:
        """Return a frame in the form that the model was fitted on."""
        if self.sparse:
            return scipy.sparse.csr_matrix(frame.to_numpy())
        if self.library is not None:
            return to_library(frame, self.library)
        return frame if self.by_name else frame.to_numpy(copy=True)  # steps may write into it


def _rounds(value: float, dtype: np.dtype) -> bool:
    with np.errstate(over="ignore"):
        return value == value and float(dtype.type(value)) != value


def _numbers(values: np.ndarray, dtype: np.dtype | None, given: Any) -> np.ndarray:
    """Cast numbers. Without a type they stay exact: as integers, if the `given` type is wide."""
    numbers = np.asarray(values, np.float64)
    if dtype is None:
        wide = isinstance(given, np.dtype) and given.kind in "iu" and given.itemsize >= 4
        whole = wide and ((numbers == np.trunc(numbers)) & (np.abs(numbers) < 2**63)).all()
        dtype = np.dtype(np.int64 if whole else np.float64)
    with np.errstate(over="ignore"):
        return numbers.astype(dtype)


def _flags_with_gaps(values: np.ndarray, as_objects: bool) -> pd.Series:
    """Return booleans with gaps: as objects for an encoder, or as numbers for a booster.

    The numbers are float32, so that they do not widen the frame's other columns.
    """
    series = pd.Series(values, dtype=object)
    return series if as_objects else series.where(series.notna(), np.nan).astype(np.float32)


def _categories(values: np.ndarray, dtype: Any, cast: bool) -> pd.Series | pd.Categorical:
    if isinstance(dtype, pd.CategoricalDtype):
        return as_categories(values, dtype)
    series = pd.Series(values, dtype=object)
    if dtype.kind in "iuf" and not any(isinstance(value, str) for value in values):
        numbers = pd.to_numeric(series.where(series.notna(), np.nan))
        return numbers.astype(np.float64) if dtype.kind == "f" else numbers
    if isinstance(dtype, pd.IntervalDtype) and dtype.subtype.kind in "iu" and series.hasnans:
        dtype = pd.IntervalDtype(np.float64, dtype.closed)  # as pandas makes room for a gap
    is_text = dtype.kind in "OU"  # only there can a cast change how a missing value is spelled
    try:
        return series.astype(dtype) if (cast or not is_text) and dtype.kind not in "iuf" else series
    except UnicodeEncodeError:  # Arrow holds no lone surrogate, such as half of an emoji
        return series.where(series.notna(), dtype.na_value)
