"""Conditions as an SQL expression that is never NULL."""

from collections.abc import Sequence
from operator import add

from whytree._errors import InputError
from whytree._options import check_choice
from whytree._results.condition import Condition
from whytree._results.sql_dialects import DIALECTS, STANDARD, Dialect, DialectName
from whytree._results.stored import storable

_EXACT_INTEGERS = 2**53
_DERIVED = " /* a derived column, which the table must have */"


def where(conditions: Sequence[Condition], dialect: DialectName | None = None) -> str:
    """Return the expression that is true for just the rows that meet all conditions."""
    check_choice("dialect", dialect, (None, *DIALECTS))
    sql = STANDARD if dialect is None else DIALECTS[dialect]
    tests = [f"({_condition(condition, sql)})" for condition in conditions]
    notes = [_DERIVED if condition.derived_by else "" for condition in conditions]
    return " AND ".join(map(add, tests, notes)) or "1 = 1"


def _condition(condition: Condition, sql: Dialect) -> str:
    if condition.dummies:
        return _group(condition, sql)
    if condition.missing_as:
        raise InputError(
            f"The model tells NaN, None and pd.NA apart in {condition.feature!r}, and SQL has only "
            "NULL. Spell missing values one way before fitting, or give the column the type 'str'."
        )
    column = sql.name(_checked(condition.feature))
    if condition.categories == ():
        return sql.missing.format(column) if condition.missing else "1 = 0"
    value, tests = _compared(column, condition, sql), []
    if condition.categories is not None:
        tests.append(f"{value} IN ({_literals(condition.categories, sql)})")
    if condition.lower is not None:
        sign = ">=" if condition.lower_inclusive else ">"
        tests.append(f"{value} {sign} {_literal(condition.lower, sql)}")
    if condition.upper is not None:
        sign = "<=" if condition.upper_inclusive else "<"
        tests.append(f"{value} {sign} {_literal(condition.upper, sql)}")
    if condition.excluded:
        tests.append(f"{value} NOT IN ({_literals(condition.excluded, sql)})")
    if sql is STANDARD:
        present = f"{column} IS NOT NULL"
        if condition.missing:
            return f"{column} IS NULL OR ({' AND '.join(tests or [present])})"
        return " AND ".join([present, *tests])
    if not tests:
        return "1 = 1" if condition.missing else f"NOT ({sql.missing.format(column)})"
    # The tests are NULL for just the missing values.
    false, true = sql.truths
    return f"({' AND '.join(tests)}) IS {f'NOT {false}' if condition.missing else true}"


def _compared(column: str, condition: Condition, sql: Dialect) -> str:
    """Cast a column so that it compares as in Python. The condition's values tell its type."""
    values = (*(condition.categories or ()), *condition.excluded)
    if condition._bounded or all(map(_is_float64, values)):
        return sql.as_float.format(column)
    if all(isinstance(value, str) for value in values):
        return sql.as_text.format(column)
    return column


def _is_float64(value: object) -> bool:
    return isinstance(value, float) or (type(value) is int and abs(value) < _EXACT_INTEGERS)


def _group(condition: Condition, sql: Dialect) -> str:
    tests, allowed = [], []
    for dummy in condition.dummies:
        flag = (sql.as_flag or sql.as_float).format(sql.name(_checked(dummy.name)))
        if sql is STANDARD:
            tests.append(f"{flag} IS NOT NULL")
        if condition._admits(dummy.category):
            tests.append(f"{flag} IN (0, 1)")
            allowed.append(flag)
        else:
            tests.append(f"{flag} = 0")
    tests.append(f"{' + '.join(allowed) or '0'} {'<=' if condition.unseen else '='} 1")
    return " AND ".join(tests) if sql is STANDARD else f"({' AND '.join(tests)}) IS {sql.truths[1]}"


def _literals(values: Sequence[object], sql: Dialect) -> str:
    return ", ".join(_literal(value, sql) for value in values)


def _literal(value: object, sql: Dialect) -> str:
    value = storable(value)
    if isinstance(value, str):
        return sql.string(_checked(value))
    if isinstance(value, bool):
        return sql.truths[value]
    return sql.number(value) if isinstance(value, float) else repr(value)


def _checked(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}.")
    return text
