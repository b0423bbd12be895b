"""A condition as a clause."""

from whytree._display import words
from whytree._results.condition import Condition


def clause(condition: Condition) -> str:
    """Write a condition, such as "age is at least 30"."""
    return f"{words.name(condition.feature)} {predicate(condition)}"


def predicate(condition: Condition) -> str:
    """Write what a condition says about its column, such as "is at least 30".

    A missing value meets it only where the words say so. They say so first if a negation
    follows, so that "not" cannot be taken to cover "missing".
    """
    missing = "missing"
    if condition.missing_as:
        missing += f" (as {words.series(condition.missing_as, 'or')})"
    if condition.categories is not None:
        values = [*map(words.value, condition.categories)]
        if condition.missing:
            values.append(missing)
        return f"is {words.series(values, 'or')}" if values else "is none of its values"
    if condition.excluded:
        present = _excluding(condition)
        return f"is {missing} or {present}" if condition.missing else present
    if condition.unseen:
        return f"is {missing} or has any value" if condition.missing else "is not missing"
    return f"is {_range(condition)}" + (f", or {missing}" if condition.missing else "")


def _excluding(condition: Condition) -> str:
    values = [*map(words.value, condition.excluded)]
    if not condition.unseen:
        return f"is {_range(condition)} but {_none_of(values)}"
    if condition.dummies:  # a row with no dummy set has no value, and meets the condition
        return f"is {_none_of(values)}"
    return f"has a value other than {words.series(values)}"


def _none_of(values: list[str]) -> str:
    if len(values) == 2:
        return f"neither {values[0]} nor {values[1]}"
    return f"not {values[0]}" if len(values) == 1 else f"none of {words.series(values)}"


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
