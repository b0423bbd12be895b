"""Numbers, names and lists as they appear in sentences."""

import re
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

_MIDNIGHT = re.compile(r" 00:00:00(?=$|[,)\]])")  # of a date without a zone, also at a band's end


def number(value: float, decimals: int = 0) -> str:
    """Write a number exactly, with at least so many decimals: it reads back as the same float."""
    exact = int(value) if float(value).is_integer() and abs(value) < 1e15 else float(value)
    comma = "," if abs(exact) >= 10_000 else ""
    if decimals and abs(exact) < 1e15 and round(exact, decimals) == exact:
        return f"{exact:{comma}.{decimals}f}"
    return f"{exact:,}" if comma else str(exact)


def tidy(value: float, decimals: int | None = None) -> float:
    """Round a column's value for reading, but never to 0.

    Unless told the decimals, keep a number that looks measured, as 1234.56 and 4.8598 do, and cut
    one that looks computed to four digits.
    """
    if decimals is not None:
        return round(value, decimals) or float(f"{value:.1g}")
    if round(value, 2) == value or not abs(value) < 1e15:
        return value
    import numpy as np  # here, since the command's help loads this module

    if float(single := np.float32(value)) == value:  # its other digits come from the cast
        value = float(str(single))
    if value in (round(value, 2), float(f"{value:.5g}")):
        return value
    return significant(value)


def rounded(value: float, digits: int = 4) -> str:
    """Write a number that is only informative, to a few significant digits."""
    return number(significant(value, digits))


def significant(value: float, digits: int = 4) -> float:
    """Keep a few significant digits, and all of a whole part."""
    return float(round(value) if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}")


def shortened(value: float, rounding: str, digits: int = 3) -> float:
    """Keep a few digits, and all of a whole part, rounded the way that keeps a sentence true."""
    exact = Decimal(str(value))
    whole = exact.adjusted() + 1 if abs(value) < 1e15 else 0
    return float(Context(max(digits, whole), rounding).plus(exact))


def rounded_down(value: float, digits: int = 3) -> str:
    """Write a lower bound to a few significant digits, so that it still is one."""
    return number(shortened(value, ROUND_FLOOR, digits))


def rounded_up(value: float, digits: int = 3) -> str:
    """Write an upper bound to a few significant digits, so that it still is one."""
    return number(shortened(value, ROUND_CEILING, digits))


def whole_percent(share: float) -> str:
    """Write a share for a narrow cell, in which 0% and 100% still mean none and all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def percent(share: float) -> str:
    """Write a share without letting a little pass for none, or nearly all for all."""
    if 0 < share < 0.0001:
        return "under 0.01%"
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{100 * share:.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"


def name(text: object) -> str:
    """Write a user's text so that it cannot break a line or steer a terminal."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def value(item: object) -> str:
    """Write a category or a label. Text is quoted, so that it cannot pass for the sentence."""
    if isinstance(item, str):
        return '"' + name(item.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    return number(item) if isinstance(item, float) else _MIDNIGHT.sub("", name(item))


def label(item: object) -> str:
    """Write a class, or its name. A bare number would read as an amount."""
    return value(item) if isinstance(item, str | bool) else f"class {value(item)}"


def series(items: Sequence[str], word: str = "and") -> str:
    """Join items as in "a, b and c"."""
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def at_most(items: Sequence[str], most: int, plural: str) -> list[str]:
    """Shorten a list to `most` items, of which the last counts the rest, as in "3 more rows"."""
    if len(items) <= most:
        return [*items]
    return [*items[: most - 1], f"{len(items) - most + 1:,} more {plural}"]


def count(n: int, noun: str) -> str:
    """Write "1 row" or "2 rows"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def cell(item: object, spelling: str | None = None) -> str:
    """Write one value of a row, in which None is a missing one."""
    if item is not None:
        return value(item)
    return "missing" if spelling is None else f"missing (as {spelling})"
