"""The containers that steps take and return, to and from pandas frames."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy.sparse

from whytree._space.columns import spelling_of
from whytree._space.tables import (
    as_categories,
    as_frame,
    as_numbers,
    column_names,
    has_names,
    library_of,
    to_library,
)


@dataclass(frozen=True)
class Form:
    """A kind of table."""

    kind: Literal["pandas", "foreign", "array", "sparse"]
    labels: tuple[Any, ...] = ()  # of a frame's columns
    dtype: Any = None  # an array's, unless it holds whole numbers, between which proofs also look
    flat: bool = False  # a Series or a one-dimensional array
    library: Any = None  # a foreign frame's

    @classmethod
    def of(cls, table: Any) -> "Form":
        """Return a table's form."""
        if isinstance(table, pd.Series):
            return cls("pandas", (table.name,), flat=True)
        if isinstance(table, pd.DataFrame):
            return cls("pandas", tuple(table.columns))
        if has_names(table):
            return cls("foreign", tuple(column_names(table)), library=library_of(table))
        if scipy.sparse.issparse(table):
            return cls("sparse", dtype=table.dtype if table.dtype.kind == "f" else None)
        array = np.asarray(table)
        dtype = None if array.dtype.kind in "biu" else array.dtype
        return cls("array", dtype=object if array.dtype.kind == "U" else dtype, flat=array.ndim < 2)

    def write(self, frame: pd.DataFrame) -> Any:
        """Return a copy of a frame in this form. Steps may write into what they are given."""
        if self.kind == "sparse":
            return scipy.sparse.csr_matrix(frame.to_numpy(self.dtype))
        if self.kind == "array":
            array = frame.to_numpy(self.dtype, copy=True)
            return array[:, 0] if self.flat else array
        frame = frame.set_axis(list(self.labels), axis="columns").copy()
        if self.kind == "pandas":
            return frame.iloc[:, 0] if self.flat else frame
        return to_library(frame, self.library)


def read(table: Any) -> pd.DataFrame:
    """Return a table of any form as a frame whose rows and columns are numbered."""
    if isinstance(table, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(table)
    elif has_names(table) or scipy.sparse.issparse(table):
        frame = as_frame(table, "A step's output", categories=True)
    else:
        array = np.asarray(table)
        frame = as_frame(array[:, None] if array.ndim == 1 else array, "A step's output")
        for name in frame.columns[frame.dtypes == np.dtype(object)]:
            if (numbers := frame[name].infer_objects()).dtype.kind in "iuf":
                frame[name] = numbers
    return frame.set_axis(range(frame.shape[1]), axis="columns").reset_index(drop=True)


def cast(series: pd.Series, dtype: Any) -> pd.Series:
    """Give a column a type, unless that would change a value. Text among numbers is an error."""
    if series.dtype == dtype:
        return series
    if dtype.kind in "iuf":
        series = pd.Series(as_numbers(series), series.index, name=series.name)
    elif isinstance(dtype, pd.CategoricalDtype):
        listed = as_categories(series.to_numpy(object), dtype)
        return pd.Series(listed, series.index, name=series.name)
    try:
        with np.errstate(all="ignore"):
            typed = series.astype(dtype)
    except (TypeError, ValueError, OverflowError):
        return series
    return typed if same(typed, series).all() else series


def same(first: pd.Series, second: pd.Series) -> np.ndarray:
    """Say in which rows two columns hold equal values, or are both missing."""
    if first.equals(second):
        return np.ones(len(first), bool)
    gaps, others = first.isna().to_numpy(), second.isna().to_numpy()
    alike, full = gaps & others, ~(gaps | others)
    alike[full] = first.to_numpy(object)[full] == second.to_numpy(object)[full]
    return alike


def unchanged(after: pd.Series, before: pd.Series) -> np.ndarray:
    """Say in which rows a step left a column alone. Later steps may tell None from NaN."""
    alike = same(after, before)
    if before.dtype == object:
        gaps = np.flatnonzero(alike & before.isna().to_numpy())
        pairs = zip(after.to_numpy(object)[gaps], before.to_numpy()[gaps], strict=True)
        alike[gaps] = [spelling_of(new) == spelling_of(old) for new, old in pairs]
    return alike
