"""How each database must be asked, so that it compares values as `Rule.covers` does.

A transpiler would not do: it carries the syntax across, but not NaN, float32 or letter case.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Literal

DialectName = Literal["sqlite", "duckdb", "postgresql", "mysql", "bigquery", "spark"]

_ESCAPES = {"\\": r"\\", "\n": r"\n", "\r": r"\r"}


def _doubling(mark: str, text: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark


_standard_name, _standard_string = partial(_doubling, '"'), partial(_doubling, "'")


def _escaping(mark: str, text: str) -> str:
    # Spark would replace ${name} even between quotes.
    escapes = {**_ESCAPES, mark: f"\\{mark}", "{": r"\u007b"}
    return mark + text.translate(str.maketrans(escapes)) + mark


def _mysql_string(text: str) -> str:
    """Write UTF-8 bytes that depend on neither the connection's character set nor `sql_mode`."""
    if text.isascii() and "\\" not in text:
        return _doubling("'", text)
    return f"X'{text.encode().hex()}'"


def _with_exponent(number: float) -> str:
    """Without an exponent, the database would read a decimal type."""
    return repr(number) if "e" in repr(number) else f"{number!r}e0"


def _in_decimal(number: float) -> tuple[int, int] | None:
    """Return a number's digits and decimal places, if both give floats that are exact."""
    decimal = Decimal(repr(number)).normalize()
    places = max(0, -int(decimal.as_tuple().exponent))
    digits = int(decimal.scaleb(places))
    return (digits, places) if abs(digits) <= 2**53 and places <= 22 else None


def _in_binary(number: float) -> str:
    """Build a float from a whole number and powers of two, which nothing rounds."""
    fraction, exponent = math.frexp(number)
    whole_steps, rest = divmod(abs(exponent - 53), 62)
    first = f"CAST({int(fraction * 2**53)} AS DOUBLE PRECISION)"
    factors = [first, *[str(2**62)] * whole_steps, str(2**rest)]
    return f"({(' * ' if exponent > 53 else ' / ').join(factors)})"


def _by_arithmetic(number: float) -> str:
    """Build a float from parts that are exact. SQLite reads some decimals one bit off."""
    if (parts := _in_decimal(number)) is None:
        return _in_binary(number)
    digits, places = parts
    return f"({digits} / 1e{places})" if places else str(digits)


def _plain_if_safe(number: float) -> str:
    """Write a short decimal, unless SQLite may misread it as the float on its other side."""
    decimal = Decimal(repr(number))
    error = abs(Fraction(decimal) - Fraction(number))
    gap = math.ulp(math.nextafter(number, 0))
    is_safe = _in_decimal(number) is not None and error <= 0.49 * gap
    return f"{decimal:f}" if is_safe else _in_binary(number)


@dataclass(frozen=True)
class Dialect:
    """One database's spellings. In a template, {0} is a quoted column."""

    name: Callable[[str], str] = _standard_name
    string: Callable[[str], str] = _standard_string
    number: Callable[[float], str] = repr
    as_float: str = "{0}"  # as float64, and NULL for NaN
    as_flag: str | None = None  # a dummy as a number, where `as_float` takes no boolean
    as_text: str = "{0}"  # so that letter case and trailing spaces count
    missing: str = "{0} IS NULL"  # for a column of any type
    truths: tuple[str, str] = ("FALSE", "TRUE")


# What SQLite, DuckDB and PostgreSQL all read alike. They share no test for NaN but its text.
PORTABLE = Dialect(
    number=_plain_if_safe,
    as_float="CAST({0} AS DOUBLE PRECISION)",
    as_flag="CASE CAST({0} AS VARCHAR) WHEN 'true' THEN 1 WHEN 'false' THEN 0 WHEN '' THEN NULL "
    "ELSE CAST(CAST({0} AS VARCHAR) AS DOUBLE PRECISION) END",
    as_text="CAST({0} AS VARCHAR)",
    missing="COALESCE(CAST({0} AS VARCHAR), '') IN ('', 'NaN', 'nan', '-nan')",
)
DIALECTS: dict[DialectName, Dialect] = {
    "sqlite": Dialect(
        name=partial(_doubling, "`"),  # in double quotes, a misspelt column would be a string
        number=_by_arithmetic,
        as_float="CAST(NULLIF({0}, '') AS REAL)",  # its shell imports an empty cell as ''
        as_text="CAST({0} AS TEXT) COLLATE BINARY",
        truths=("0", "1"),  # a column that is named true or false would take the word's place
    ),
    "duckdb": Dialect(
        number=_with_exponent,
        as_float="NULLIF(CAST({0} AS DOUBLE), 'NaN')",
        as_text='CAST({0} AS VARCHAR) COLLATE "C"',  # a cast keeps the column's collation
        missing="{0} IS NULL OR (typeof({0}) IN ('FLOAT', 'DOUBLE') "
        "AND CAST({0} AS VARCHAR) IN ('nan', '-nan'))",
    ),
    "postgresql": Dialect(
        as_float="NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
        as_flag="CASE CAST({0} AS TEXT) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
        "ELSE CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION) END",
        as_text='CAST({0} AS TEXT) COLLATE "C"',
        missing="{0} IS NULL OR (CAST({0} AS TEXT) = 'NaN' "
        "AND CAST(pg_typeof({0}) AS TEXT) IN ('real', 'double precision', 'numeric'))",
    ),
    "mysql": Dialect(
        name=partial(_doubling, "`"),
        string=_mysql_string,
        number=_with_exponent,
        as_float="CAST({0} AS DOUBLE)",
        as_text="CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
    ),
    "bigquery": Dialect(
        name=partial(_escaping, "`"),
        string=partial(_escaping, "'"),
        as_float="IF({0} = {0}, CAST({0} AS FLOAT64), NULL)",
        as_flag="CASE CAST({0} AS STRING) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
        "ELSE CAST(CAST({0} AS STRING) AS FLOAT64) END",
        as_text="CAST({0} AS STRING)",
        missing="{0} IS NULL OR {0} != {0}",
    ),
    "spark": Dialect(
        name=partial(_doubling, "`"),
        string=partial(_escaping, "'"),
        number=_with_exponent,
        as_float="NANVL(CAST({0} AS DOUBLE), NULL)",
        as_text="CAST({0} AS STRING)",
        missing="{0} IS NULL OR (typeof({0}) IN ('float', 'double') "
        "AND CAST({0} AS STRING) = 'NaN')",
    ),
}
