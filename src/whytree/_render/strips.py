"""One column's picture, for any medium: a scale for numbers, chips for anything else."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import PLAIN, Meaning
from whytree._columns.observed import ColumnView, Distribution
from whytree._render.axis import UNEVEN, ValueAxis
from whytree._statements.conditions import Condition

Role = Literal["row", "new"]  # the row's own value, or the one that it changes to
Values = Mapping[Role, Any]

NO_BACKGROUND = Distribution((), (), (), 0)
_MOST_CHIPS = 8
_CHARACTER = 0.025  # of a scale's width: a bold digit of 9 points, with two scales across an A4
_MARGIN = 0.04  # of a scale, left free at each end, so that an open range visibly runs on


class ScaleLabel(NamedTuple):
    """Text at a place on a scale, from 0 to 1."""

    at: float
    text: str
    align: Literal["left", "center", "right"]
    role: Role | Literal["bound", "axis", "uneven"]


class Chip(NamedTuple):
    """A value that has no place on a scale. `admitted` is None where there is no condition."""

    text: str
    share: str
    admitted: bool | None
    role: Role | None = None


@dataclass(frozen=True)
class StripScale:
    """A numeric column. Places run from 0 to 1, and so do the heights of the bars."""

    bars: tuple[float, ...]
    slim: bool  # each bar is one whole number, so the bars stand apart
    extent: tuple[float, float]  # of the bars
    band: tuple[float, float] | None  # the admitted range; an open side ends at 0 or 1
    lit: tuple[float, float]  # where the bars count admitted rows
    holes: tuple[float, ...]  # single values that the condition excludes
    marks: tuple[ScaleLabel, ...]  # the row's value, and the new one
    ticks: tuple[ScaleLabel, ...]
    note: ScaleLabel | None  # beside the marks, it says that the scale is uneven

    def outline(self) -> list[tuple[float, float]]:
        """Return the corners of the histogram, with x counted in bars."""
        gap = 0.2 if self.slim else 0.0
        corners = [(0.0, 0.0)]
        for i, height in enumerate(self.bars):
            left = i + gap
            right = i + 1 - gap
            top = [(left, height), (right, height)]
            corners += [(left, 0.0), *top, (right, 0.0)] if self.slim else top
        return [*corners, (len(self.bars), 0.0)]


class Strip(NamedTuple):
    """A scale, chips, or a scale with a chip for what is missing."""

    scale: StripScale | None
    chips: tuple[Chip, ...]


def background_of(feature: str, views: Iterable[ColumnView]) -> Distribution:
    """Return a column's background, which a loaded result may lack."""
    return next((view.distribution for view in views if view.feature == feature), NO_BACKGROUND)


def strip(
    condition: Condition | None, background: Distribution, values: Values, own: Meaning = PLAIN
) -> Strip:
    """Lay out what a condition admits, the background, and the values to mark."""
    bounded = condition is not None and condition._bounded
    if not (bounded or background.edges):
        return Strip(None, _chips(own, condition, background, values))
    numbers = {role: value for role, value in values.items() if _is_quantity(own, value)}
    others = {role: value for role, value in values.items() if role not in numbers}
    gap = [None] if condition and condition.missing else []
    codes = [
        x for x in own.codes if condition and (condition._admits(x) or x in condition.excluded)
    ]
    named = [*others.values(), *codes, *gap]
    chips = [_chip(own, value, condition, background, others) for value in dict.fromkeys(named)]
    return Strip(_scale(own, condition, background, numbers), tuple(chips))


def _is_quantity(own: Meaning, value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and value not in own.codes


def _mark(own: Meaning, condition: Condition | None, role: Role, value: Any) -> str:
    """Write a marked value. Rounding may not carry it across a bound."""
    if role == "new":
        return own.exact(value)
    return own.value(value) if condition is None else own.beside(value, condition._admits)


def _scale(
    own: Meaning, condition: Condition | None, background: Distribution, values: Values
) -> StripScale:
    named = [condition.lower, condition.upper, *(condition.categories or ())] if condition else []
    limits: list[Any] = [x for x in dict.fromkeys(named) if _is_quantity(own, x)]
    ends = [background.edges[0], background.edges[-1]] if background.edges else []
    held = [*ends, *limits, *values.values()]
    axis, ticks = _axis(tuple(background.edges), min(held, default=0.0), max(held, default=0.0))
    place = partial(_place, axis)
    whole = axis.whole
    slim = whole and ends[1] - ends[0] == len(background.counts)
    lower, upper = condition._span if condition else (0.0, 0.0)
    ranged = condition is not None and condition.categories is None
    # A bar of whole numbers reaches half a step past the last of them.
    lit = (np.ceil(lower) - 0.5, np.floor(upper) + 0.5) if whole else (lower, upper)
    bounds = _apart(
        [_label(place(x), words.number(x, own.decimals or 0), "bound") for x in sorted(limits)]
    )
    excluded = condition.excluded if condition else ()
    marks = _apart(
        [_label(place(x), _mark(own, condition, role, x), role) for role, x in values.items()]
    )
    notes = [_label(at, UNEVEN, "uneven") for at in (1.0, 0.0, 0.5) if axis.uneven]
    free = [note for note in notes if not any(_collide(note, mark) for mark in marks)]
    return StripScale(
        bars=_bars(tuple(background.counts)),
        slim=slim,
        extent=(place(ends[0]), place(ends[1])) if ends else (0.0, 1.0),
        band=(place(lower), place(upper)) if ranged else None,
        lit=(place(lit[0]), place(lit[1])) if ranged else (0.0, 0.0),
        holes=tuple(place(x) for x in excluded if _is_quantity(own, x)),
        marks=marks,
        ticks=_with_axis(bounds, ticks),
        note=free[0] if free else None,
    )


@lru_cache(maxsize=512)
def _bars(counts: tuple[float, ...]) -> tuple[float, ...]:
    """Return the heights of a histogram. Even one row leaves a visible bar."""
    tallest = max(counts, default=0) or 1
    return tuple(max(count / tallest, 0.05) if count else 0.0 for count in counts)


@lru_cache(maxsize=512)
def _axis(
    edges: tuple[float, ...], least: float, greatest: float
) -> tuple[ValueAxis, list[ScaleLabel]]:
    """Return an axis and its ticks. A report draws the same ones for most of its rows."""
    axis = ValueAxis(edges, [least, greatest])
    return axis, [_label(_place(axis, x), words.number(x), "axis") for x in axis.ticks()]


@lru_cache(maxsize=4096)
def _place(axis: ValueAxis, x: Any) -> float:
    if math.isinf(x):
        return float(x > 0)
    return _MARGIN + (1 - 2 * _MARGIN) * float(axis.place(x))


def _label(at: float, text: str, role: Role | Literal["bound", "axis", "uneven"]) -> ScaleLabel:
    half = _CHARACTER * len(text) / 2
    if at < half:
        return ScaleLabel(at, text, "left", role)
    return ScaleLabel(at, text, "right" if at > 1 - half else "center", role)


@lru_cache(maxsize=4096)
def _room(label: ScaleLabel) -> tuple[float, float]:
    wide = _CHARACTER * len(label.text)
    left = label.at - wide * {"left": 0.0, "center": 0.5, "right": 1.0}[label.align]
    return left - _CHARACTER / 2, left + wide + _CHARACTER / 2


def _collide(one: ScaleLabel, other: ScaleLabel) -> bool:
    left, right = _room(one)
    other_left, other_right = _room(other)
    return left < other_right and other_left < right


def _apart(labels: list[ScaleLabel]) -> tuple[ScaleLabel, ...]:
    """Turn two labels that would collide away from each other, or write them as one."""
    if len(labels) != 2 or not _collide(*labels):
        return tuple(labels)
    left, right = sorted(labels)
    left = left._replace(align="right")
    right = right._replace(align="left")
    if _fits(left) and _fits(right):
        return left._replace(text=f"{left.text} "), right._replace(text=f" {right.text}")
    first, second = labels
    both = _label(second.at, f"{first.text} to {second.text}", second.role)
    # The words beside the picture give the numbers in any case.
    return first._replace(text=""), both if _fits(both) else second._replace(text="")


def _fits(label: ScaleLabel) -> bool:
    return _room(label)[0] >= -_CHARACTER and _room(label)[1] <= 1 + _CHARACTER


def _with_axis(ticks: tuple[ScaleLabel, ...], axis: list[ScaleLabel]) -> tuple[ScaleLabel, ...]:
    for label in axis:
        if not any(_collide(label, tick) for tick in ticks):
            ticks = (*ticks, label)
    return ticks


def _chips(
    own: Meaning, condition: Condition | None, background: Distribution, values: Values
) -> tuple[Chip, ...]:
    """Show the marked values, then the condition's own, then the commonest."""
    named = () if condition is None else (*(condition.categories or ()), *condition.excluded)
    gap = [None] if background.missing or (condition and condition.missing) else []
    known = list(dict.fromkeys([*background.categories, *named, *values.values(), *gap]))
    first = [*values.values(), *(value for value in known if value in named), *known]
    kept = list(dict.fromkeys(first))[:_MOST_CHIPS]
    chips = [_chip(own, value, condition, background, values) for value in known if value in kept]
    hidden = [_admitted(condition, value) for value in known if value not in kept]
    for admitted in dict.fromkeys(hidden):
        chips.append(Chip(f"{hidden.count(admitted)} more", "", admitted))
    if condition and condition.unseen and not condition.dummies:
        chips.append(Chip("any other", "", True))
    return tuple(sorted(chips, key=lambda chip: not chip.admitted))


def _chip(
    own: Meaning, value: Any, condition: Condition | None, background: Distribution, marked: Values
) -> Chip:
    counts = dict(zip(background.categories, background.counts, strict=False))
    rows = background.missing if value is None else counts.get(value, 0)
    total = sum(background.counts) + background.missing
    uncounted = background.edges and own.codes  # a histogram leaves out the rows with a code
    share = words.percent(rows / total) if total and not uncounted else ""
    role = next((role for role, held in marked.items() if held == value), None)
    return Chip(own.bare(value), share, _admitted(condition, value), role)


def _admitted(condition: Condition | None, value: Any) -> bool | None:
    if condition is None:
        return None
    return condition.missing if value is None else condition._admits(value)
