"""Dates, bands and other values that JSON lacks, as dictionaries that load to an equal value."""

import datetime
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import pandas as pd

from whytree._space.tables import plain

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


def written(value: Any) -> dict[str, Any] | None:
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
