"""The errors that whytree raises on purpose."""

from collections.abc import Iterable
from itertools import islice


class WhytreeError(Exception):
    """Base of every error that whytree raises for bad input or an unsupported model.

    Each is also a `ValueError` or a `TypeError`, and its message names the cause and the remedy.
    """


class InputError(WhytreeError, ValueError):
    """Data, an option or a stored result that cannot be used."""


class MisuseError(WhytreeError, TypeError):
    """An option that a method lacks, or an operation that a result does not support."""


class UnsupportedModelError(WhytreeError, TypeError):
    """A model, or a step of its pipeline, that cannot be read exactly."""


def class_name(thing: object) -> str:
    """Name an object's class with its package, since several packages have an OrdinalEncoder."""
    return f"{type(thing).__module__.partition('.')[0]}.{type(thing).__name__}"


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for an error message."""
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def first_line(error: Exception) -> str:
    """Return the start of another library's message, to quote in one of ours."""
    return str(error).strip().partition("\n")[0]
