"""Users' tables and rows, of any supported library, as pandas frames and plain values."""

import ast
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse

from whytree import _limits
from whytree._columns.weights import repeated_count, rows_at
from whytree._errors import InputError, listing
from whytree._types import Row, Table

_NARROW_FLOATS = (np.dtype(np.float32), np.dtype(np.float16))
_PLAIN_NUMBERS = {float, int, bool, type(None), type(pd.NA)}
SAMPLE_ROWS = 250  # in a sample of the background, unless a caller needs another size


def plain(value: Any) -> Any:
    """Turn a NumPy scalar into the Python value that equals it."""
    if not isinstance(value, np.generic):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return pd.Timestamp(value) if isinstance(value, np.datetime64) else pd.Timedelta(value)
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def is_missing(value: Any) -> bool:
    """Say whether one value is a spelling of "missing"."""
    return value is None or value is pd.NA or value != value


def or_none(value: Any) -> Any:
    """Return a row's value as results hold it: a plain one, or None if it is missing."""
    return None if is_missing(value) else plain(value)


def repeated(names: Iterable[str]) -> list[str]:
    """List the names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def own_name(label: object, known: Collection[str]) -> str:
    """Return a column's label as text. XGBoost knows one of several levels by its joined parts."""
    name = str(label)
    if name.startswith("(") and name not in known:
        with suppress(SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
            joined = " ".join(map(str, ast.literal_eval(name)))
            return joined if joined in known else name
    return name


def has_names(table: object) -> bool:
    """Say whether a table names its columns, as frames do and arrays do not."""
    if isinstance(table, np.ndarray):  # asked for every row of a batch, and Narwhals is slow
        return False
    return isinstance(table, pd.DataFrame) or nw.dependencies.is_into_dataframe(table)


def as_frame(table: Table, what: str = "The table", categories: bool = False) -> pd.DataFrame:
    """Return a pandas frame whose column names are distinct strings.

    An array's columns are called x0, x1, ... A sparse matrix's absent entries become 0. Category
    columns of Polars and Arrow become plain values, unless `categories` is set.
    """
    if isinstance(table, pd.DataFrame):
        frame = table.set_axis(_labels(table.columns, what), axis="columns")
    elif has_names(table):
        frame = _from_narwhals(nw.from_native(table, eager_only=True), categories)
    else:
        frame = _from_array(table, what)
    if frame.columns.has_duplicates:
        twice = repeated(frame.columns)
        raise InputError(f"{what} has several columns named {listing(twice)}. Rename them.")
    return frame


def inferred(values: Sequence[Any]) -> pd.Series:
    """Return values in the type that pandas gives them, or as objects if that cannot hold them."""
    try:
        return pd.Series(values)
    except UnicodeEncodeError:  # Arrow holds no lone surrogate, such as half of an emoji
        return pd.Series(values, dtype=object)


def as_categories(values: np.ndarray, dtype: pd.CategoricalDtype) -> pd.Categorical:
    """Return values in a category type, to which any that it lacks are added."""
    gaps = pd.isna(values)
    codes = np.full(len(values), -1)
    found, distinct = pd.factorize(np.asarray(values, object)[~gaps])
    if extra := [value for value in distinct if value not in dtype.categories]:
        levels = inferred([*dtype.categories, *extra])
        dtype = pd.CategoricalDtype(pd.Index(levels, levels.dtype), dtype.ordered)
    codes[~gaps] = np.array([*map(dtype.categories.get_loc, distinct)], int)[found]
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def select(table: Table, names: Sequence[str], what: str = "The table") -> pd.DataFrame:
    """Return these columns, matched by name in a frame and by position in an array."""
    frame = as_frame(table, what)
    if not has_names(table):
        _check_width(frame.shape[1], names, what)
        return frame.set_axis(list(names), axis="columns")
    if not set(names) <= set(frame.columns):
        frame.columns = [own_name(name, names) for name in frame.columns]
    _check_present(frame.columns, names, what)
    return frame[list(names)]


def column_names(frame: Any) -> list[str]:
    """Return the names of a frame of any library."""
    own = frame if isinstance(frame, pd.DataFrame) else nw.from_native(frame, eager_only=True)
    return [str(name) for name in own.columns]


def library_of(frame: Any) -> nw.Implementation | None:
    """Return the library of a frame, or None for pandas and for any other table."""
    foreign = has_names(frame) and not isinstance(frame, pd.DataFrame)
    return nw.from_native(frame, eager_only=True).implementation if foreign else None


def to_library(frame: pd.DataFrame, library: Any) -> Any:
    """Return a pandas frame as one of another library."""
    arrow = nw.from_native(frame.reset_index(drop=True)).to_arrow()
    return nw.from_arrow(arrow, backend=library).to_native()


@dataclass(frozen=True)
class Form:
    """A kind of table, in which a step or a model takes its rows."""

    kind: Literal["pandas", "foreign", "array", "sparse"]
    labels: tuple[Any, ...] = ()  # of a frame's columns
    dtype: Any = None  # of an array; None for integers, since proofs also cover fractions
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


def form_of(table: Any, names: Sequence[str]) -> tuple[object, ...]:
    """Return a table's library and these columns' types. Tables alike in both predict alike."""
    library = type(table).__module__.partition(".")[0]
    if scipy.sparse.issparse(table):  # XGBoost tells a stored zero from an absent entry
        return library, table.dtype, bool(table.tocsr().data.all())
    if not has_names(table):
        return library, getattr(table, "dtype", None)
    dtypes = table.dtypes if library == "pandas" else nw.from_native(table).schema.dtypes()
    by_name = {own_name(x, names): own for x, own in zip(column_names(table), dtypes, strict=True)}
    return library, *(by_name.get(name) for name in names)


def row_values(row: Row, names: Sequence[str]) -> list[Any]:
    """Return `row_items` as plain Python values."""
    return [plain(item) for item in row_items(row, names)]


def row_items(row: Row, names: Sequence[str]) -> list[Any]:
    """Return one row's values in the order of `names`. A narrow float keeps its type.

    The row is a Series, a mapping, a one-row frame or a one-dimensional array.
    """
    if isinstance(row, pd.Series):
        labels = row.index.tolist()
        if len(set(labels)) < len(labels):
            raise InputError("The row has several values with the same name. Rename them.")
        items = row.to_numpy() if row.dtype in _NARROW_FLOATS else row.tolist()
        named = {str(label): value for label, value in zip(labels, items, strict=True)}
    elif isinstance(row, Mapping):
        named = {str(label): value for label, value in row.items()}
    elif has_names(row):
        frame = as_frame(row, "The row")
        _check_one_row(len(frame))
        named = dict(zip(frame.columns, frame.to_numpy(dtype=object)[0], strict=True))
    else:
        return _positional_values(row, names)
    if not all(map(named.__contains__, names)):
        named = {own_name(name, names): value for name, value in named.items()}
    _check_present(named, names, "The row")
    return [named[name] for name in names]


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return a column as float64, with NaN where it is missing. Text is an error."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    objects = column.to_numpy(dtype=object)
    if _PLAIN_NUMBERS.issuperset(map(type, objects)):
        with suppress(OverflowError):  # a huge integer, whose error comes below
            return np.where(pd.isna(objects), np.nan, objects).astype(np.float64)
    return np.array([as_number(value, column.name) for value in column], dtype=np.float64)


def as_number(value: Any, name: object) -> float:
    """Return one value of a numeric column as a float, or NaN if it is missing."""
    if value is None or value is pd.NA:
        return np.nan
    if not isinstance(value, str | bytes):
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            pass
    advice = "Convert it, or use NaN where the value is missing."
    if isinstance(value, str):
        advice = "That is text, as a whole column is if one cell is no number. Use pd.to_numeric."
    raise InputError(f"Column {name!r} must hold numbers, but it holds {value!r}. {advice}")


def _labels(names: Iterable[object], what: str) -> pd.Index:
    if isinstance(names, pd.Index) and names.dtype == "str" and not names.hasnans:
        return names.rename(None)  # to build it again would be a tenth of a quick rule's time
    try:
        return pd.Index([str(name) for name in names])
    except UnicodeEncodeError as error:
        raise InputError(
            f"{what} has a column named {error.object!r}, which is not valid Unicode. Rename it."
        ) from None


def _from_narwhals(frame: nw.DataFrame[Any], categories: bool) -> pd.DataFrame:
    columns = {}
    for series in frame.iter_columns():
        if series.dtype.is_numeric() or (series.dtype == nw.Boolean and not series.null_count()):
            columns[series.name] = pd.Series(series.to_numpy())
        elif categories and series.dtype in (nw.Enum, nw.Categorical):
            columns[series.name] = series.to_pandas()
        else:
            # Nulls stay None, which is how scikit-learn sees them in these frames.
            columns[series.name] = pd.Series(series.to_list(), dtype=object)
    return pd.DataFrame(columns)


def _from_array(table: Any, what: str) -> pd.DataFrame:
    if scipy.sparse.issparse(table):
        _limits.check_limit("entries, absent ones too", math.prod(table.shape), _limits.ENTRIES)
        table = table.toarray()
    array = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
    if array.ndim == 1 and pd.api.types.infer_dtype(array) == "string":  # texts alone
        texts = table if isinstance(table, pd.Series) else pd.Series(array)
        return texts.to_frame(str(getattr(table, "name", None) or "text"))
    if array.ndim != 2:
        got = f"shape {array.shape}" if array.ndim else f"a {type(table).__name__}"
        raise InputError(
            f"{what} must be a pandas, Polars or Arrow frame or a 2-D array, not {got}."
        )
    dtype = array.dtype if array.dtype.kind in "biuf" else object
    frame = pd.DataFrame(array, columns=[f"x{i}" for i in range(array.shape[1])], dtype=dtype)
    return frame if array is table else frame.infer_objects()


def _positional_values(row: Any, names: Sequence[str]) -> list[Any]:
    if scipy.sparse.issparse(row):
        _check_one_row(row.shape[0] if row.ndim == 2 else 1)
        row = row.toarray()
    narrow = isinstance(row, np.ndarray) and row.dtype in _NARROW_FLOATS
    array = np.asarray(row, dtype=None if narrow else object)
    if isinstance(row, str) and len(names) == 1:  # of a model on text alone
        return [row]
    if array.ndim == 2:
        _check_one_row(len(array))
        array = array[0]
    if array.ndim != 1:
        raise InputError(
            f"A row must be a Series, a dict, a one-row frame or a 1-D array, not {row!r:.60}."
        )
    _check_width(len(array), names, "The row")
    return list(array)


def _check_one_row(count: int) -> None:
    if count != 1:
        raise InputError(
            f"Expected one row, but got {count}. "
            "For a table, call the method's plural, such as rules()."
        )


def _check_width(width: int, names: Sequence[str], what: str) -> None:
    if width != len(names):
        raise InputError(f"{what} has {width} columns, but {len(names)} are expected.")


def _check_present(present: Collection[str], names: Sequence[str], what: str) -> None:
    absent = [name for name in names if name not in present]
    if absent:
        held = listing(present) or "none"
        advice = dummies_advice(absent, present)
        raise InputError(f"{what} lacks the column {listing(absent)}; it has {held}.{advice}")


def dummies_advice(absent: Collection[str], present: Iterable[str]) -> str:
    """Return a sentence for a raw table whose model was fitted on dummy columns, or else none."""
    counts = {own: sum(name.startswith(f"{own}_") for name in absent) for own in present}
    raw = [own for own, count in counts.items() if count]
    if max(counts.values(), default=0) < 2:  # a single one may be any other column
        return ""
    return (
        f" The model seems to take dummy columns of {listing(raw)}. Encode the table as for "
        f"training, such as with pandas.get_dummies(X, columns={raw!r})."
    )


def sample_rows(count: int, most: int = SAMPLE_ROWS, sizes: np.ndarray | None = None) -> np.ndarray:
    """Return the positions of at most so many rows, spread evenly. With sizes, they may repeat."""
    count = repeated_count(count, sizes)
    return rows_at(np.unique(np.linspace(0, count - 1, min(count, most)).astype(np.intp)), sizes)


def spread_over(items: np.ndarray, most: int = SAMPLE_ROWS) -> np.ndarray:
    """Pick at most so many items evenly, with the first and the last."""
    return items[sample_rows(len(items), most)]
