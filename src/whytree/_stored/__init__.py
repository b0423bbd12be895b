"""Reading and writing the versioned dictionaries in which results are stored."""

import datetime
import json
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import pandas as pd

from whytree import _limits
from whytree._columns.tables import is_missing, plain, row_values
from whytree._errors import InputError

FORMAT = "whytree.value"
VERSION = 1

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

SCALAR = (str, int, float, bool)
NUMBER = (int, float)
NONE = type(None)


def tagged(value: Any) -> dict[str, Any] | None:
    """Return a value's dictionary, or None if none would load to an equal value."""
    try:
        fields = _fields(value)
        exact = _value(fields) == value
    except (LookupError, ValueError):
        return None
    return {"format": FORMAT, "version": VERSION, **fields} if exact else None


def loaded(stored: Mapping[str, Any]) -> Any:
    """Return the value that a dictionary stands for, or None if it is malformed."""
    try:
        return _value(stored)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return None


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


def stamp(kind: str, version: int) -> dict[str, Any]:
    """Return the first fields of a stored result."""
    return {"format": f"whytree.{kind}", "version": version}


def storable(value: Any) -> Any:
    """Return a label, category or number for JSON, provided that it will load to an equal one."""
    if value is None or (isinstance(value, SCALAR) and value not in (math.inf, -math.inf)):
        return value
    if not isinstance(value, float) and (written := tagged(value)):
        return written
    raise InputError(
        f"Cannot store {value!r}: only text, booleans, finite numbers, dates, times and intervals "
        "can be written exactly. Convert such labels or categories to text before fitting."
    )


def stored_cell(value: Any) -> Any:
    """Return a row's value for JSON. It selects no rows, so text will do where nothing is exact."""
    try:
        return storable(value)
    except InputError:
        return str(value)


def stored_row(row: pd.DataFrame) -> dict[str, Any]:
    """Return a one-row frame for JSON, with None where it is missing."""
    pairs = zip(row.columns, row_values(row, list(row.columns)), strict=True)
    return {name: None if is_missing(value) else stored_cell(value) for name, value in pairs}


class Fields:
    """A stored dictionary whose fields are checked as they are read."""

    def __init__(self, data: Any, what: str) -> None:
        if not isinstance(data, Mapping):
            raise InputError(f"Malformed {what}: expected a dictionary, not {data!r:.60}.")
        self.data = data
        self.what = what

    @classmethod
    def open(cls, data: Any, kind: str, newest: int) -> "Fields":
        """Check the size, the format and the version of a stored result."""
        fields = cls(data, f"stored {kind}")
        _check_size(data, fields.what)
        if fields.get("format", str) != f"whytree.{kind}":
            raise fields.error(f"its format is {data['format']!r:.60}, not 'whytree.{kind}'")
        if not 1 <= fields.get("version", int) <= newest:
            raise InputError(
                f"This {fields.what} has version {data['version']}, but this release reads "
                f"versions 1 to {newest}. Upgrade whytree."
            )
        return fields

    def get(self, key: str, *types: type) -> Any:
        """Return a field that must be present and of one of these types."""
        if key not in self.data:
            raise self.error(f"the field {key!r} is missing")
        return self._checked(key, self.data[key], types)

    def items(self, key: str, *types: type) -> tuple[Any, ...]:
        """Return a list whose items must be of one of these types."""
        return tuple(self._checked(key, item, types) for item in self.get(key, list))

    def child(self, key: str) -> "Fields":
        """Return a nested dictionary."""
        return Fields(self.get(key, dict), self.what)

    def children(self, key: str) -> list["Fields"]:
        """Return a list of nested dictionaries."""
        return [Fields(item, self.what) for item in self.items(key, dict)]

    def choice(self, key: str, choices: tuple[str, ...]) -> Any:
        """Return a field that must be one of these words."""
        if self.get(key, str) not in choices:
            raise self.error(f"{key!r} is {self.data[key]!r:.60}, not one of {choices}")
        return self.data[key]

    def error(self, cause: str) -> InputError:
        """Return the error for a fault in this dictionary."""
        return InputError(f"Malformed {self.what}: {cause}.")

    def _checked(self, key: str, value: Any, types: tuple[type, ...]) -> Any:
        if isinstance(value, Mapping) and set(SCALAR) <= set(types):  # a label or a category
            found = loaded(Fields.open(value, "value", VERSION).data)
            if found is None or isinstance(found, SCALAR) or is_missing(found):
                raise self.error(f"the field {key!r} cannot hold {value!r:.60}")
            return found
        wrong = not isinstance(value, types) or (isinstance(value, bool) and bool not in types)
        if wrong or (isinstance(value, NUMBER) and not abs(value) <= 1.7976931348623157e308):
            raise self.error(f"the field {key!r} cannot hold {value!r:.60}")
        return value


def _check_size(data: Any, what: str) -> None:
    level, count = [data], 0
    for _ in range(_limits.STORED_DEPTH):
        groups = [item for item in level if isinstance(item, Mapping | list)]
        count += sum(map(len, groups))
        _limits.check_limit(f"items in a {what}", count, _limits.STORED_ITEMS)
        if not groups:
            return
        level = [x for g in groups for x in (g.values() if isinstance(g, Mapping) else g)]
    raise InputError(f"Malformed {what}: it nests deeper than {_limits.STORED_DEPTH} levels.")


def compact_json(value: object) -> str:
    """Write a stored form as whole-table output holds it."""
    return json.dumps(value, separators=(",", ":"))
