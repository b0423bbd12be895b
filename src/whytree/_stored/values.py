"""How single values, rows, arrays and pandas objects are kept in JSON."""

import datetime
import math
import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from whytree import _limits
from whytree._columns.tables import is_missing, or_none, plain, row_values
from whytree._errors import InputError

SCALAR = (str, int, float, bool)

# A value that JSON lacks is a small dictionary with these first fields.
_STAMP = {"format": "whytree.value", "version": 1}
# By name: the class, and how its text is read. A datetime is also a date, so it comes first.
_KINDS: dict[str, tuple[type, Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "duration": (datetime.timedelta, pd.Timedelta),
    "decimal": (Decimal, Decimal),
    # The ends of a band, which may be infinite.
    "integer": (int, int),
    "float": (float, float),
}
_UNREADABLE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class MalformedError(Exception):
    """What is wrong with a stored form, as a clause. Loading turns it into an `InputError`."""


class MismatchError(Exception):
    """A stored value that is not of its field's type."""

    def __init__(self, value: Any, remark: str = "") -> None:
        super().__init__(f"{value!r:.60}{remark}")


@dataclass(frozen=True)
class Leaf:
    """Two functions that take a value straight to JSON, and back. None leaves it as it is."""

    write: Callable[[Any], Any] | None
    read: Callable[[Any], Any]


@dataclass(frozen=True)
class Via:
    """Two functions that convert a value to the type that `write` is hinted to return, and back."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def expect(data: Any, kind: Any) -> Any:
    """Return a stored value, which must be of this type."""
    if not isinstance(data, kind):
        raise MismatchError(data)
    return data


def storable(value: Any) -> Any:
    """Return a label, category or number for JSON, provided that it will load to an equal one."""
    if isinstance(value, np.generic):
        value = plain(value)
    if isinstance(value, float):
        if not math.isinf(value):
            return value
    elif value is None or isinstance(value, SCALAR):
        return value
    elif tagged := _tagged(value):
        return tagged
    raise InputError(
        f"Cannot store {value!r}: only text, booleans, finite numbers, dates, times and intervals "
        "can be written exactly. Convert such labels or categories to text before fitting."
    )


def _tagged(value: Any) -> dict[str, Any] | None:
    """Return a value's dictionary, or None if none would load to an equal value."""
    try:
        fields = _fields(value)
        exact = _value(fields) == value
    except (LookupError, ValueError):
        return None
    return _STAMP | fields if exact else None


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, pd.Interval):
        ends = {"left": _fields(plain(value.left)), "right": _fields(plain(value.right))}
        return {"type": "interval", **ends, "closed": value.closed}
    if isinstance(value, pd.Period):
        return {"type": "period", "text": str(value), "frequency": value.freqstr}
    names = [name for name, (kind, _) in _KINDS.items() if isinstance(value, kind)]
    return {"type": names[0], "text": _text(value)}


def _value(fields: Mapping[str, Any]) -> Any:
    if fields["type"] == "interval":
        return pd.Interval(_value(fields["left"]), _value(fields["right"]), fields["closed"])
    if fields["type"] == "period":
        return pd.Period(fields["text"], fields["frequency"])
    _, read = _KINDS[fields["type"]]
    return read(fields["text"])


def _text(value: Any) -> str:
    """Write a value as text: in ISO 8601 if it is a date, a time or a duration."""
    value = pd.Timedelta(value) if isinstance(value, datetime.timedelta) else value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _read_number(data: Any, kinds: Any = (int, float)) -> Any:
    if isinstance(data, bool) or not abs(expect(data, kinds)) <= sys.float_info.max:
        raise MismatchError(data)
    return data


def _read_category(data: Any) -> Any:
    if isinstance(data, str | bool):
        return data
    if not isinstance(data, dict):
        return _read_number(data)
    if data.get("format") == _STAMP["format"] and data.get("version") != _STAMP["version"]:
        raise MismatchError(data, ", which is of another version. Upgrade whytree")
    try:
        value = _value(data)
    except _UNREADABLE:
        raise MismatchError(data) from None
    if data.get("format") != _STAMP["format"] or isinstance(value, SCALAR) or is_missing(value):
        raise MismatchError(data)
    return value


def _read_any(data: Any) -> Any:
    return None if data is None else _read_category(data)


def _write_cell(value: Any) -> Any:
    try:
        return storable(or_none(value))
    except InputError:
        return str(value)


def _write_prediction(value: Any) -> Any:
    return [*map(storable, value)] if isinstance(value, tuple) else storable(value)


def _read_prediction(data: Any) -> Any:
    return tuple(map(_read_category, data)) if isinstance(data, list) else _read_any(data)


LEAVES: dict[Any, Leaf] = {
    str: Leaf(None, partial(expect, kind=str)),
    bool: Leaf(None, partial(expect, kind=bool)),
    int: Leaf(None, partial(_read_number, kinds=int)),
    float: Leaf(storable, lambda data: float(_read_number(data))),
    Hashable: Leaf(storable, _read_any),
    Any: Leaf(storable, _read_any),  # a label or a category, or None
}

# A label or a category, which cannot be None.
Category = Annotated[Any, Leaf(storable, _read_category)]
# A row's value, None if it is missing. It selects no rows, so text will do where nothing is exact.
Cell = Annotated[Any, Leaf(_write_cell, _read_any)]
# A model's answer: a label, a number, a tuple with one for each output, or None.
Prediction = Annotated[Any, Leaf(_write_prediction, _read_prediction)]


def _write_rows(frame: pd.DataFrame) -> list[dict[str, Cell]]:
    return [_write_row(frame.iloc[[i]]) for i in range(len(frame))]


def _write_row(frame: pd.DataFrame) -> dict[str, Cell]:
    return dict(zip(frame.columns, row_values(frame, list(frame.columns)), strict=True))


def _read_rows(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame([{k: np.nan if x is None else x for k, x in row.items()} for row in rows])


# A model's inputs, as a value for each column's name.
OneRow = Annotated[pd.DataFrame, Via(_write_row, lambda row: _read_rows([row]))]
Rows = Annotated[pd.DataFrame, Via(_write_rows, _read_rows)]


def _write_flags(flags: np.ndarray) -> list[int]:
    return list(np.flatnonzero(flags).tolist())


# A boolean for each row, as the positions where it is true. `restore_rows` completes it.
Flags = Annotated[np.ndarray, Via(_write_flags, list)]


def restore_rows(fields: dict[str, Any], *flagged: str) -> None:
    """Complete the `Flags` and the `index` of a result that stores `_n_rows`."""
    n_rows = fields["_n_rows"]
    _limits.check_limit("rows of a stored result", n_rows, _limits.STORED_ROWS)
    if fields["index"] is None:
        fields["index"] = pd.RangeIndex(n_rows)
    if not 0 < len(fields["index"]) == n_rows:
        raise MalformedError("its number of rows is impossible")
    for name in flagged:
        positions = fields[name]
        if positions != sorted({at for at in positions if 0 <= at < n_rows}):
            raise MalformedError(f"the positions in {name!r} do not fit its number of rows")
        fields[name] = np.zeros(n_rows, bool)
        fields[name][positions] = True


class _Values(NamedTuple):
    """A column's values, and their type by its name in pandas."""

    dtype: str
    values: list[Cell]
    categories: list[Cell] | None = None
    ordered: bool = False


class _Array(NamedTuple):
    shape: tuple[int, ...]
    flat: _Values


class _Labels(NamedTuple):
    names: list[Cell]
    levels: list[_Values]


class _Series(NamedTuple):
    name: Cell
    labels: pd.Index
    column: _Values


class _Frame(NamedTuple):
    labels: pd.Index
    names: pd.Index
    columns: list[_Values]


def _write_values(column: pd.Series | pd.Index) -> _Values:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _Values("category", column.tolist(), dtype.categories.tolist(), bool(dtype.ordered))
    return _Values(str(dtype), column.tolist())


def _read_values(stored: _Values) -> pd.Series:
    if stored.categories is not None:
        column = pd.Series(pd.Categorical(stored.values, stored.categories, stored.ordered))
    else:
        dtype = pd.api.types.pandas_dtype(stored.dtype)
        if isinstance(dtype, np.dtype) and dtype.kind not in "biufOMm":
            raise ValueError(f"no column has the type {dtype}")
        column = pd.Series(stored.values, dtype=object).astype(dtype)
    if [*map(_write_cell, column.tolist())] != [*map(_write_cell, stored.values)]:
        raise ValueError(f"the values are not of the type {stored.dtype}")
    return column


def _write_array(array: np.ndarray) -> _Array:
    flat = pd.Series(array.ravel(), dtype=object if array.dtype.kind in "OU" else None)
    return _Array(array.shape, _write_values(flat))


def _read_array(stored: _Array) -> np.ndarray:
    array = _read_values(stored.flat).to_numpy().reshape(stored.shape)
    array.flags.writeable = False
    return array


def _write_index(index: pd.Index) -> _Labels:
    levels = [_write_values(index.get_level_values(i)) for i in range(index.nlevels)]
    return _Labels(list(index.names), levels)


def _read_index(stored: _Labels) -> pd.Index:
    levels = [pd.Index(level, dtype=level.dtype) for level in map(_read_values, stored.levels)]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    return index.set_names(stored.names)


def _write_series(series: pd.Series) -> _Series:
    return _Series(series.name, series.index, _write_values(series))


def _read_series(stored: _Series) -> pd.Series:
    return _read_values(stored.column).set_axis(stored.labels).rename(stored.name)


def _write_frame(frame: pd.DataFrame) -> _Frame:
    return _Frame(frame.index, frame.columns, [_write_values(x) for _, x in frame.items()])


def _read_frame(stored: _Frame) -> pd.DataFrame:
    columns = [_read_values(column).set_axis(stored.labels) for column in stored.columns]
    frame = pd.concat(columns, axis="columns") if columns else pd.DataFrame(index=stored.labels)
    return frame.set_axis(stored.names, axis="columns")


def _built(build: Callable[[Any], Any], stored: Any) -> Any:
    """Build an array or a pandas object. Its library knows best whether the parts fit."""
    try:
        return build(stored)
    except (*_UNREADABLE, NotImplementedError) as error:
        raise MalformedError(f"a table's parts do not fit together ({error!s:.100})") from None


CONVERSIONS: dict[Any, Via] = {
    np.ndarray: Via(_write_array, partial(_built, _read_array)),
    pd.Index: Via(_write_index, partial(_built, _read_index)),
    pd.Series: Via(_write_series, partial(_built, _read_series)),
    pd.DataFrame: Via(_write_frame, partial(_built, _read_frame)),
}
