"""Checks of users' options. Each returns the value as a plain Python one, or names the option."""

import math
import sys
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral, Real
from typing import TypeVar

from whytree._errors import InputError, MisuseError, listing

T = TypeVar("T")
Limits = tuple[float | None, float | None]


def whole_number(name: str, value: object, least: int = 0) -> int:
    """Check an option that counts something."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def finite_number(name: str, value: object, least: float = -math.inf) -> float:
    """Check a numeric option."""
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise InputError(f"{name} is too large a number.")
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if float(value) < least:
        raise InputError(f"{name} must be at least {least:g}, not {value!r}.")
    return float(value)


def seconds(name: str, value: object) -> float | None:
    """Check a time limit, which None leaves open."""
    return None if value is None else finite_number(name, value, 0)


def share(name: str, value: object, *, zero: bool = True, one: bool = True) -> float:
    """Check a share or a probability. `zero` and `one` say whether it may lie at these ends."""
    number = finite_number(name, value)
    if not 0 <= number <= 1 or (number == 0 and not zero) or (number == 1 and not one):
        ends = f"{'at least' if zero else 'above'} 0 and {'at most' if one else 'under'} 1"
        ends = "from 0 to 1" if zero and one else ends
        raise InputError(f"{name} must be a share, {ends}, not {number:g}.")
    return number


def limits_pair(name: str, pair: object) -> Limits:
    """Check inclusive limits, of which None or an infinity leaves one open."""
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{name} must be a pair (lower, upper), with None for an open side.")
    lower, upper = (
        None if value is None or value == end else finite_number(f"A limit of {name}", value)
        for value, end in zip(pair, (-math.inf, math.inf), strict=True)
    )
    if lower is not None and upper is not None and lower > upper:
        raise InputError(f"In {name}, the lower limit {lower:g} is above the upper, {upper:g}.")
    return lower, upper


def check_choice(name: str, value: T, choices: tuple[object, ...]) -> T:
    """Refuse an option that is none of its choices."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}.")
    return value


def check_keys(owner: str, keys: Iterable[object], known: Sequence[str]) -> None:
    """Refuse a key of a hand-written table that would otherwise be ignored."""
    for key in (key for key in keys if key not in known):
        close = get_close_matches(str(key), known, 1)
        advice = f"Did you mean {close[0]!r}?" if close else f"It takes {listing(known, 20)}."
        raise InputError(f"{owner} has no key {key!r}. {advice}")


def check_no_more(method: str, unknown: Iterable[str]) -> None:
    """Refuse options that a method does not have."""
    if unknown:
        raise MisuseError(f"{method} has no option {listing(unknown)}.")
