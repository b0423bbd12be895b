"""Conditions as an SQL expression that selects the same rows as `Rule.covers`.

A transpiler would not do: it carries the syntax across, but not NaN, float32 or letter case.
"""

import datetime
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Literal

import pandas as pd

from whytree._columns.columns import Dummy
from whytree._errors import InputError
from whytree._options import check_choice
from whytree._statements.assumptions import Assumption
from whytree._statements.conditions import Condition
from whytree._stored.values import SCALAR

DialectName = Literal["sqlite", "duckdb", "postgresql", "mysql", "bigquery", "spark"]

_ESCAPES = {"\\": r"\\", "\n": r"\n", "\r": r"\r"}

_EXACT_INTEGERS = 2**53
_LONGEST_CHAIN = 100  # SQLite and DuckDB refuse an expression that is 1,000 operators deep
_DERIVED = "a derived column, which the table must have"
_COLLATION = "Text is compared by the column's collation, which must be exact."
_SPELLING = "Where dates, periods or bands are kept as text, they must be spelled as here."
_LABELS = (pd.Interval, pd.Period)  # no database has these types, so it holds their text
_SPELLED = (datetime.date, datetime.time, *_LABELS)


def _doubling(mark: str, text: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark


_standard_name = partial(_doubling, '"')
_standard_string = partial(_doubling, "'")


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
    operator = " * " if exponent > 53 else " / "
    return f"({operator.join(factors)})"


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
class SqlDialect:
    """One database's spellings. In a template, {0} is a quoted column."""

    name: Callable[[str], str] = _standard_name
    string: Callable[[str], str] = _standard_string
    number: Callable[[float], str] = repr
    as_float: str = "{0}"  # as float64, and NULL for NaN
    as_flag: str | None = None  # a dummy as a number, where `as_float` takes no boolean
    as_text: str = "{0}"  # so that letter case and trailing spaces count
    missing: str = "{0} IS NULL"  # for a column of any type
    truths: tuple[str, str] = ("FALSE", "TRUE")
    zoned: str = "{0}"  # a quoted time with its zone
    durations: bool = False  # whether it holds pandas' durations as such, and not as numbers


# What SQLite, DuckDB and PostgreSQL all read alike. They share no test for NaN but its text.
PORTABLE = SqlDialect(
    number=_plain_if_safe,
    as_float="CAST({0} AS DOUBLE PRECISION)",
    as_flag="CASE CAST({0} AS VARCHAR) WHEN 'true' THEN 1 WHEN 'false' THEN 0 WHEN '' THEN NULL "
    "ELSE CAST(CAST({0} AS VARCHAR) AS DOUBLE PRECISION) END",
    as_text="CAST({0} AS VARCHAR)",
    missing="COALESCE(CAST({0} AS VARCHAR), '') IN ('', 'NaN', 'nan', '-nan')",
)
DIALECTS: dict[DialectName, SqlDialect] = {
    "sqlite": SqlDialect(
        name=partial(_doubling, "`"),  # in double quotes, a misspelt column would be a string
        number=_by_arithmetic,
        as_float="CAST(NULLIF({0}, '') AS REAL)",  # its shell imports an empty cell as ''
        as_text="CAST({0} AS TEXT) COLLATE BINARY",
        truths=("0", "1"),  # a column that is named true or false would take the word's place
    ),
    "duckdb": SqlDialect(
        number=_with_exponent,
        as_float="NULLIF(CAST({0} AS DOUBLE), 'NaN')",
        as_text='CAST({0} AS VARCHAR) COLLATE "C"',  # a cast keeps the column's collation
        missing="{0} IS NULL OR (typeof({0}) IN ('FLOAT', 'DOUBLE') "
        "AND CAST({0} AS VARCHAR) IN ('nan', '-nan'))",
        durations=True,
    ),
    "postgresql": SqlDialect(
        as_float="NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
        as_flag="CASE CAST({0} AS TEXT) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
        "ELSE CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION) END",
        as_text='CAST({0} AS TEXT) COLLATE "C"',
        missing="{0} IS NULL OR (CAST({0} AS TEXT) = 'NaN' "
        "AND CAST(pg_typeof({0}) AS TEXT) IN ('real', 'double precision', 'numeric'))",
    ),
    "mysql": SqlDialect(
        name=partial(_doubling, "`"),
        string=_mysql_string,
        number=_with_exponent,
        as_float="CAST({0} AS DOUBLE)",
        as_text="CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
    ),
    "bigquery": SqlDialect(
        name=partial(_escaping, "`"),
        string=partial(_escaping, "'"),
        as_float="IF({0} = {0}, CAST({0} AS FLOAT64), NULL)",
        as_flag="CASE CAST({0} AS STRING) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
        "ELSE CAST(CAST({0} AS STRING) AS FLOAT64) END",
        as_text="CAST({0} AS STRING)",
        missing="{0} IS NULL OR {0} != {0}",
    ),
    "spark": SqlDialect(
        name=partial(_doubling, "`"),
        string=partial(_escaping, "'"),
        number=_with_exponent,
        as_float="NANVL(CAST({0} AS DOUBLE), NULL)",
        as_text="CAST({0} AS STRING)",
        missing="{0} IS NULL OR (typeof({0}) IN ('float', 'double') "
        "AND CAST({0} AS STRING) = 'NaN')",
        zoned="TIMESTAMP {0}",  # its IN would compare them as text
    ),
}


def where(
    conditions: Sequence[Condition],
    dialect: DialectName | None = None,
    assumptions: Sequence[Assumption] = (),
    caveats: Sequence[str] = (),
) -> str:
    """Return the expression for the rows that meet all conditions and assumptions."""
    check_choice("dialect", dialect, (None, *DIALECTS))
    sql = PORTABLE if dialect is None else DIALECTS[dialect]
    tested = [*conditions, *_assumed(assumptions, conditions)]
    tests = []
    for condition in tested:
        test = f"({_condition(condition, sql)})"
        tests.append(f"{test} {comment(_DERIVED)}" if condition.derived_by else test)
    if sql is PORTABLE and any(_is_text(c) and not c.dummies for c in tested):
        caveats = [*caveats, _COLLATION]
    if any(isinstance(value, _SPELLED) for c in tested if not c.dummies for value in _named(c)):
        caveats = [*caveats, _SPELLING]
    expression = _chain(tests, " AND ") or "1 = 1"
    return f"{expression} {comment(' '.join(caveats))}" if caveats else expression


def comment(text: str) -> str:
    """Write a comment that a user's text can neither end nor, on Spark, fill with a variable."""
    text = "".join(c if c.isprintable() else " " for c in text)
    for mark in ("*/", "/*", "${"):
        text = text.replace(mark, " ".join(mark))
    return f"/* {text} */"


def _assumed(assumptions: Sequence[Assumption], own: Sequence[Condition]) -> Iterator[Condition]:
    """Yield the assumptions as conditions, but for those that the rule's own already imply.

    NULL stands for the spelling of missing that the proof covers, if it covers any.
    """
    by_name = {condition.feature: condition for condition in own if not condition.dummies}
    grouped = {dummy.name for condition in own for dummy in condition.dummies}
    for assumption in assumptions:
        names = assumption.names
        missing = bool(assumption.missing_as)
        if assumption.one_hot:
            if not grouped.issuperset(names):
                yield Condition("", dummies=tuple(map(Dummy, names, names, assumption.positions)))
        elif assumption.categories is not None or not missing:
            for name in names:
                assumed = Condition(name, categories=assumption.categories, missing=missing)
                if name not in by_name or not _implies(by_name[name], assumed):
                    yield assumed


def _implies(condition: Condition, assumed: Condition) -> bool:
    if condition.missing and not assumed.missing:
        return False
    if condition.categories is None:
        return assumed.categories is None
    return all(map(assumed._admits, condition.categories))


def _chain(terms: Sequence[str], operator: str) -> str:
    if len(terms) <= _LONGEST_CHAIN:
        return operator.join(terms)
    starts = range(0, len(terms), _LONGEST_CHAIN)
    return _chain([f"({operator.join(terms[i : i + _LONGEST_CHAIN])})" for i in starts], operator)


def _condition(condition: Condition, sql: SqlDialect) -> str:
    if condition.dummies:
        return _group(condition, sql)
    if condition.missing_as:
        raise InputError(
            f"The model tells NaN, None and pd.NA apart in {condition.feature!r}, and SQL has only "
            "NULL. Spell missing values one way before fitting, or give the column the type 'str'."
        )
    column = sql.name(_checked(condition.feature))
    gap = sql.missing.format(column)
    # Where the column may hold text, 'NaN' may be a word, and so must not be selected as a gap.
    if sql is PORTABLE and (_is_text(condition) or condition.categories == ()):
        gap = f"{column} IS NULL"
    if condition.categories == ():
        return gap if condition.missing else "1 = 0"
    tests = " AND ".join(_tests(_compared(column, condition, sql), condition, sql))
    if not tests:
        return "1 = 1" if condition.missing else f"NOT ({gap})"
    if sql is PORTABLE:
        return f"{gap} OR ({tests})" if condition.missing else f"NOT ({gap}) AND {tests}"
    # The tests are NULL for just the missing values.
    false, true = sql.truths
    return f"({tests}) IS NOT {false}" if condition.missing else f"({tests}) IS {true}"


def _tests(value: str, condition: Condition, sql: SqlDialect) -> Iterator[str]:
    if condition.categories is not None:
        yield f"{value} IN ({_literals(condition.categories, sql)})"
    if condition.lower is not None:
        sign = ">=" if condition.lower_inclusive else ">"
        yield f"{value} {sign} {_literal(condition.lower, sql)}"
    if condition.upper is not None:
        sign = "<=" if condition.upper_inclusive else "<"
        yield f"{value} {sign} {_literal(condition.upper, sql)}"
    if condition.excluded:
        yield f"{value} NOT IN ({_literals(condition.excluded, sql)})"


def _compared(column: str, condition: Condition, sql: SqlDialect) -> str:
    """Cast a column so that it compares as in Python. The condition's values tell its type."""
    if condition._bounded or all(map(_is_float64, _named(condition))):
        return sql.as_float.format(column)
    if all(isinstance(value, (str, *_LABELS)) for value in _named(condition)):
        return sql.as_text.format(column)
    return column


def _named(condition: Condition) -> tuple[object, ...]:
    return (*(condition.categories or ()), *condition.excluded)


def _is_text(condition: Condition) -> bool:
    return any(isinstance(value, str) for value in _named(condition))


def _is_float64(value: object) -> bool:
    return isinstance(value, float) or (type(value) is int and abs(value) < _EXACT_INTEGERS)


def _group(condition: Condition, sql: SqlDialect) -> str:
    """Count the admitted dummies that are set. Anything else but 0 counts as two."""
    counts = []
    for dummy in condition.dummies:
        flag = (sql.as_flag or sql.as_float).format(sql.name(_checked(dummy.name)))
        if_set = " WHEN 1 THEN 1" if condition._admits(dummy.category) else ""
        counts.append(f"CASE {flag} WHEN 0 THEN 0{if_set} ELSE 2 END")
    return f"{_chain(counts, ' + ')} {'<=' if condition.unseen else '='} 1"


def _literals(values: Sequence[object], sql: SqlDialect) -> str:
    return ", ".join(literal for value in values for literal in _spellings(value, sql))


def _spellings(value: object, sql: SqlDialect) -> list[str]:
    """Write a category. A database reads a quoted date in the type of the column beside it."""
    too_fine = getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0)
    if isinstance(value, datetime.timedelta) and sql.durations and not too_fine:
        return [f"to_microseconds({value // datetime.timedelta(microseconds=1)})"]
    if too_fine or not isinstance(value, _SPELLED):
        return [_literal(value, sql)]
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return [sql.zoned.format(sql.string(str(value)))]
    # SQLite has only text, in which a day comes with or without its midnight.
    return [*map(sql.string, dict.fromkeys([str(value).removesuffix(" 00:00:00"), str(value)]))]


def _literal(value: object, sql: SqlDialect) -> str:
    if not isinstance(value, SCALAR) or value in (math.inf, -math.inf):
        raise InputError(
            f"SQL cannot hold {value!r} exactly. Convert such categories to text before fitting."
        )
    if isinstance(value, str):
        return sql.string(_checked(value))
    if isinstance(value, bool):
        return sql.truths[value]
    return sql.number(value) if isinstance(value, float) else repr(value)


def _checked(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}.")
    return text
