"""Conditions as an SQL expression that is never NULL."""

import math
from collections.abc import Iterator, Sequence

from whytree._errors import InputError
from whytree._options import check_choice
from whytree._results.assumptions import Assumption
from whytree._results.condition import Condition
from whytree._results.sql_dialects import DIALECTS, PORTABLE, Dialect, DialectName
from whytree._results.stored import SCALAR
from whytree._space.columns import Dummy

_EXACT_INTEGERS = 2**53
_LONGEST_CHAIN = 100  # SQLite and DuckDB refuse an expression that is 1,000 operators deep
_DERIVED = "a derived column, which the table must have"
_COLLATION = "Text is compared by the column's collation, which must be exact."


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
        names, missing = assumption.names, bool(assumption.missing_as)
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


def _condition(condition: Condition, sql: Dialect) -> str:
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
    return f"({tests}) IS {f'NOT {false}' if condition.missing else true}"


def _tests(value: str, condition: Condition, sql: Dialect) -> Iterator[str]:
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


def _compared(column: str, condition: Condition, sql: Dialect) -> str:
    """Cast a column so that it compares as in Python. The condition's values tell its type."""
    if condition._bounded or all(map(_is_float64, _named(condition))):
        return sql.as_float.format(column)
    if all(isinstance(value, str) for value in _named(condition)):
        return sql.as_text.format(column)
    return column


def _named(condition: Condition) -> tuple[object, ...]:
    return (*(condition.categories or ()), *condition.excluded)


def _is_text(condition: Condition) -> bool:
    return any(isinstance(value, str) for value in _named(condition))


def _is_float64(value: object) -> bool:
    return isinstance(value, float) or (type(value) is int and abs(value) < _EXACT_INTEGERS)


def _group(condition: Condition, sql: Dialect) -> str:
    """Count the admitted dummies that are set. Anything else but 0 counts as two."""
    counts = []
    for dummy in condition.dummies:
        flag = (sql.as_flag or sql.as_float).format(sql.name(_checked(dummy.name)))
        if_set = " WHEN 1 THEN 1" if condition._admits(dummy.category) else ""
        counts.append(f"CASE {flag} WHEN 0 THEN 0{if_set} ELSE 2 END")
    return f"{_chain(counts, ' + ')} {'<=' if condition.unseen else '='} 1"


def _literals(values: Sequence[object], sql: Dialect) -> str:
    return ", ".join(_literal(value, sql) for value in values)


def _literal(value: object, sql: Dialect) -> str:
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
