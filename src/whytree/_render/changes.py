"""A change to one column in words, with the range that works."""

import math
from typing import Any

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._columns.observed import Distribution
from whytree._render.panel import Entry
from whytree._render.strips import NO_BACKGROUND
from whytree._statements.conditions import Condition, predicate

DOMAINS = {
    "observed": (
        "The proof is for new values within each column's range in the background: its categories, "
        "whole numbers where it has only those, and its own values where it has few. "
        "It is not checked that a row's values go together."
    ),
    "any": "The proof is for all new values that the model accepts and the columns' types hold.",
}
_MOST_NAMED = 5  # categories


class ChangeEntry(Entry):
    """A column's old and new value."""

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


def change_entry(
    feature: str,
    old: Any,
    new: Any,
    works: Condition | None = None,
    background: Distribution = NO_BACKGROUND,
    remark: str = "",
) -> Entry:
    """Word one change, such as "hours: 35 -> 42 or more"."""
    own = meaning(feature)
    before = own.value(old)
    after = own.exact(new)
    if isinstance(old, float) and isinstance(new, int | float):
        shown = words.tidy(old, own.decimals)
        if (shown - new) * (old - new) <= 0:  # rounding would hide the change, or turn it round
            before = own.exact(old)
    text = f"{before} -> {after}{_also(works, new) if works else ''}{remark}"
    return ChangeEntry(own.title, text, works, background, {"row": old, "new": new})


def is_wide(works: Condition) -> bool:
    """Say whether a range admits more than one value."""
    if works.categories is not None:
        return len(works.categories) > 1
    return works.unseen or works.lower != works.upper


def _also(works: Condition, new: Any) -> str:
    """Write what else a range admits than the new value."""
    own = meaning(works.feature)
    if works.categories is not None:
        others = [own.exact(x) for x in works.categories if x != new]
        if len(others) >= _MOST_NAMED:
            others[_MOST_NAMED - 2 :] = [f"one of {len(others) - _MOST_NAMED + 2} more"]
        return (
            f"{', ' if len(others) > 1 else ' or '}{words.series(others, 'or')}" if others else ""
        )
    holes = words.series([*map(own.exact, works.excluded)], "or")
    holes = holes and f", but not {holes}"
    lower, upper = works.lower, works.upper
    if lower == upper:
        return f", or any other value{holes}" if lower is None else " exactly"
    if lower == new:
        return f" or more{holes}" if upper is None else f", or up to {own.quantity(upper)}{holes}"
    if upper == new:
        return f" or less{holes}" if lower is None else f", or down to {own.quantity(lower)}{holes}"
    return f", or any value that {predicate(works)}"


def chance(probability: float, cut_off: float) -> str:
    """Write a probability with enough digits to show on which side of a cut-off it lies."""
    gap = 100 * abs(probability - cut_off)
    if 1e-4 < gap <= 0.5:
        return f"{100 * probability:.{math.ceil(-math.log10(gap))}f}%"
    return words.percent(probability)


def beside_cut_off(cut_off: float | None) -> str:
    """Write what follows a probability that does not decide at a half."""
    return "" if cut_off is None else f" (the cut-off is {words.rounded(100 * cut_off)}%)"
