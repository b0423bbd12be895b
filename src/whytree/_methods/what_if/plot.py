"""What-if curves side by side, on one scale."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._columns.observed import Distribution
from whytree._methods.what_if.curve import Curve
from whytree._render import style
from whytree._render.axis import UNEVEN, round_numbers
from whytree._render.frame import ROWS_KEY, WIDE, Caption, Frame, ScoreAxis
from whytree._render.sheet import LEADING, PAD, Sheet, fit, width

Reaches = Callable[[float | None, Any], bool]  # whether a number and an answer meet the goal

_MOST = 9  # charts
_ACROSS = 3
_TALL = 90.0  # points
_MOST_LEVELS = 8
_BAR = 50.0


class _NumberAxis(ScoreAxis):
    """The probability or the number itself, which need not start at 0."""

    def __init__(self, caption: Caption, numbers: list[float], share: bool) -> None:
        self.caption = caption
        self.share = share
        margin = 0.05 * (max(numbers) - min(numbers)) or 0.05 * abs(numbers[0]) or 1.0
        self.ends = (min(numbers) - margin, max(numbers) + margin)

    def ticks(self) -> list[tuple[float, str]]:
        """See `ScoreAxis`."""
        return [(float(self.place(x)), self.write(x)) for x in round_numbers(self.ends, False)]

    def write(self, number: float) -> str:
        """Write a number briefly."""
        return f"{words.rounded(100 * number, 3)}%" if self.share else words.rounded(number)


def draw_what_if(
    caption: Caption,
    curves: list[Curve],
    own: float,
    share: bool,
    reaches: Reaches,
    ax: Axes | None,
) -> Axes:
    """Draw the first few curves. `own` is the row's number, and `reaches` tests a step."""
    shown = curves[:_MOST]
    numbers = [x for c in shown for x in (c.numbers or [level.number for level in c.levels])]
    scale = _NumberAxis(caption, [own, *(x for x in numbers if x is not None)], share)
    across = min(_ACROSS, len(shown))
    wide = (WIDE + 2 * PAD) / across
    high = _TALL * (2 if across == 1 else 1)
    tall = LEADING + PAD + high + Frame.FOOT + 2 * PAD
    key = [
        f"Each chart shows {caption.score} as one column changes.",
        "The dot is this row.",
        ROWS_KEY,
    ]
    if len(curves) > _MOST:
        key.append(f"Not shown: {words.count(len(curves) - _MOST, 'more column')}.")
    sheet = caption.sheet(ax, tall * math.ceil(len(shown) / across) - 2 * PAD, key)
    for number, curve in enumerate(shown):
        left = wide * (number % across)
        top = tall * (number // across)
        box = (left, top + LEADING + PAD, wide - 2 * PAD, high)
        name = meaning(curve.feature).heading
        if curve.answers:
            frame = Frame(sheet, scale, _rows(curve), [], box)
            _draw_steps(sheet, frame, curve, own, reaches)
            if frame.axis.uneven:
                corner = (left + box[2], top + LEADING * 0.8)
                sheet.text(*corner, UNEVEN, style.TINY, color=style.MUTED, ha="right")
        else:
            _draw_levels(sheet, scale, curve, box, reaches)
        sheet.text(left, top, fit(name, box[2], bold=True, lines=1), fontweight="bold")
    return sheet.ax


def _rows(curve: Curve) -> Distribution:
    """Return the column's background or, for a loaded result, an empty one around the cuts."""
    if curve._rows.edges:
        return curve._rows
    ends = [cut for cut in curve.cuts if abs(cut) < 1e30] or [0.0]
    margin = 0.1 * (ends[-1] - ends[0]) or 1.0
    return Distribution((ends[0] - margin, ends[-1] + margin), (), (0,), 0)


def _draw_steps(sheet: Sheet, frame: Frame, curve: Curve, own: float, reaches: Reaches) -> None:
    xs = frame.x(np.c_[[-np.inf, *curve.cuts], [*curve.cuts, np.inf]].ravel())
    ys = frame.y(np.array(curve.numbers, float).repeat(2))
    good = np.repeat([*map(reaches, curve.numbers, curve.answers)], 2)
    # Single values that were tried have no length, so they are dots.
    looks: dict[str, Any] = {
        "marker": "." if np.isnan(ys).mean() > 0.25 else "",
        "ms": 2.5 * sheet.scale,
    }
    sheet.ax.plot(xs, ys, color=style.BLUE, lw=1.2 * sheet.scale, **looks)
    sheet.ax.plot(xs, np.where(good, ys, np.nan), color=style.ORANGE, lw=2.6 * sheet.scale, **looks)
    if isinstance(curve.value, float) and curve.value not in meaning(curve.feature).codes:
        sheet.mark(float(frame.x(curve.value)), float(frame.y(own)), "o", style.INK, 4.5)


def _draw_levels(
    sheet: Sheet,
    scale: _NumberAxis,
    curve: Curve,
    box: tuple[float, float, float, float],
    reaches: Reaches,
) -> None:
    """List the row's own category, then those that reach the goal, then the commonest."""
    left, top, room, _ = box
    common = {value: rank for rank, value in enumerate(curve._rows.categories)}
    named = [x for x in curve.levels if x.stands_for is None and x.number is not None]
    named = [x for x in named if x.value in common or x.value == curve.value or not common]
    named.sort(key=lambda x: (x.value != curve.value, not reaches(*x[2:]), common.get(x.value, 0)))
    start = left + room - _BAR - width("100.0%", style.TINY)
    for line, level in enumerate(sorted(named[:_MOST_LEVELS], key=lambda x: -(x.number or 0))):
        y = top + LEADING * line
        name = meaning(curve.feature).value(level.value)
        sheet.text(left, y, fit(name, start - left - PAD, style.TINY, lines=1), style.TINY)
        sheet.line(start, y + LEADING / 2, start + _BAR, y + LEADING / 2)
        mark = ("s", style.ORANGE) if reaches(*level[2:]) else ("|", style.BLUE)
        mark = ("o", style.INK) if level.value == curve.value else mark
        x = start + _BAR * float(scale.place(level.number or 0))
        sheet.mark(x, y + LEADING / 2, *mark, 4.5)
        sheet.text(left + room, y, scale.write(level.number or 0), style.TINY, ha="right")
    if len(named) > _MOST_LEVELS:
        more = words.count(len(named) - _MOST_LEVELS, "more value")
        sheet.text(left, top + LEADING * _MOST_LEVELS, more, style.TINY, color=style.MUTED)
