"""A condition as a clause."""

from whytree._display import words
from whytree._results.condition import Condition


def clause(condition: Condition) -> str:
    """Write a condition, such as "age is at least 30"."""
    return f"{words.name(condition.feature)} {predicate(condition)}"


def predicate(condition: Condition) -> str:
    """Write what a condition says about its column, such as "is at least 30"."""
    missing = "missing"
    if condition.missing_as:
        missing += f" (as {words.series(condition.missing_as, 'or')})"
    if condition.categories == ():
        return f"is {missing}" if condition.missing else "is none of its values"
    if condition.unseen and not condition.excluded:
        return f"is present or {missing}" if condition.missing else "is not missing"
    if condition.unseen and not condition.missing and not condition.dummies:
        return f"is present and {_values(condition)}"
    return f"is {_values(condition)}" + (f", or {missing}" if condition.missing else "")


def _values(condition: Condition) -> str:
    if condition.categories is not None:
        return words.series([*map(words.value, condition.categories)], "or")
    excluded = f"not {words.series([*map(words.value, condition.excluded)], 'or')}"
    if condition.unseen:
        return excluded
    return _range(condition) + (f" but {excluded}" if condition.excluded else "")


def _range(condition: Condition) -> str:
    lower, upper = condition.lower, condition.upper
    if lower is not None and upper is not None:
        if lower == upper:
            return words.number(lower)
        if condition.lower_inclusive and condition.upper_inclusive:
            return f"from {words.number(lower)} to {words.number(upper)}"
    sides = []
    if lower is not None:
        sides.append(f"{'at least' if condition.lower_inclusive else 'over'} {words.number(lower)}")
    if upper is not None:
        sides.append(f"{'at most' if condition.upper_inclusive else 'under'} {words.number(upper)}")
    return " and ".join(sides)
