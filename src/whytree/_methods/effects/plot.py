"""Effects: one column's curve, the strongest columns side by side, and a pair's heat map."""

import base64
import io
import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from whytree import _words as words
from whytree._columns.observed import Distribution
from whytree._methods.effects.wording import Band, Terms
from whytree._render import style
from whytree._render.axis import UNEVEN
from whytree._render.frame import ROWS_KEY, WIDE, Caption, Frame, Lanes, ScoreAxis, draw_frame
from whytree._render.sheet import LEADING, MARGIN, PAD, Sheet, fit, height, width
from whytree._render.strips import NO_BACKGROUND

_MOST_MARKS = 36
_MOST_APART = 4  # marks beside a curve
_MOST_ACROSS = 10  # bands of a heat map
_ACROSS = 3  # small charts
_SMALL_TALL = 84.0  # lengths are in points
_SMALL_WIDE = 240.0  # of one that stands alone
_SMALL_BARS = 60.0
_SMALL_MARKS = 8
_LANE = 17.0
_CELL = 28.0
_MEANING = "An effect is the mean change when every row is given that value."
# The browser sets the text, since it has fonts for every script. The salt keeps the bytes the same.
_FOR_A_PAGE: dict[Any, str] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "whytree",
    "savefig.facecolor": style.PAPER,
}
_SPREAD = style.tint(style.BLUE, 0.2)


class EffectCurve(NamedTuple):
    """One column's effect: in `levels` such as categories and "missing", and along its numbers."""

    name: str
    size: str  # its importance, in a word or two
    levels: Sequence[Band]
    rows: Distribution = NO_BACKGROUND  # where the numbers lie
    cuts: Sequence[float] = ()
    heights: np.ndarray = np.empty((3, 1))  # between the cuts: the effects, lows and highs


class HeatMap(NamedTuple):
    """What two columns do together. The arrays have a row for each band of the first."""

    names: tuple[str, str]
    bands: tuple[Sequence[str], Sequence[str]]
    effects: np.ndarray
    rows: np.ndarray


def caption_of(title: str, lead: str, terms: Terms, notes: Iterable[str] = ()) -> Caption:
    """Return the words around a picture of effects."""
    ratio = terms.kind == "ratio"
    score = terms.answer if ratio else terms.score
    return Caption(title, score, [*notes, *terms.notes], ratio, lead)


def draw_curve(caption: Caption, curve: EffectCurve, ax: Axes | None) -> Axes:
    """Draw one column's effect."""
    levels = _weightiest(curve, _MOST_APART if curve.rows.edges else _MOST_MARKS)
    steps = _steps(curve)
    ends = [size for level in levels for size in (level.effect, level.low, level.high)]
    score = ScoreAxis(caption, [*ends, *steps[1:].ravel()])
    key = f"{_MEANING} The pale band holds 80% of single rows' effects."
    if rows := [level.rows for level in curve.levels if level not in levels]:
        hidden = words.count(len(rows), "more value")
        key += f" Not shown: {hidden} in {words.count(sum(rows), 'row')}."
    if not curve.rows.edges:
        return _draw_levels(score, levels, key, ax)
    sheet, frame = draw_frame(ax, score, curve.name, curve.rows, _apart(curve, levels), key)
    xs = frame.x(steps[0])
    sheet.ax.fill_between(xs, frame.y(steps[2]), frame.y(steps[3]), color=_SPREAD, lw=0, zorder=0.4)
    for x, level in zip(frame.slots, levels, strict=True):
        top, bottom = frame.y([level.high, level.low])
        sheet.box(x - 5, top, 10, bottom - top, _SPREAD)
    _draw_steps(sheet, frame, steps, levels)
    return sheet.ax


def draw_curves(caption: Caption, curves: Sequence[EffectCurve], ax: Axes | None) -> Axes:
    """Draw some columns side by side."""
    head = 2 * LEADING + PAD
    tall = head + _SMALL_TALL + Frame.FOOT + 2 * PAD
    wide = (WIDE + 2 * PAD) / _ACROSS
    room = wide - 2 * PAD
    direction = f"Up, or to the right, raises the {caption.score}."
    key = [_MEANING, direction, "Each chart has its own scale.", ROWS_KEY]
    sheet = caption.sheet(ax, tall * math.ceil(len(curves) / _ACROSS) - 2 * PAD, key)
    for number, (curve, score) in enumerate(zip(curves, _scales(caption, curves), strict=True)):
        left = wide * (number % _ACROSS)
        top = tall * (number // _ACROSS)
        name = fit(f"{number + 1}. {curve.name}", room, bold=True, lines=1)
        sheet.text(left, top, name, fontweight="bold")
        _draw_small(sheet, curve, score, left, top + LEADING, room)
    return sheet.ax


def small_pictures(caption: Caption, curves: Sequence[EffectCurve]) -> list[str]:
    """Draw the same charts one by one and without their names, as data URIs for a page."""
    with matplotlib.rc_context(_FOR_A_PAGE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        return [*map(_small_picture, curves, _scales(caption, curves))]


def _small_picture(curve: EffectCurve, score: ScoreAxis) -> str:
    tall = _SMALL_TALL + Frame.FOOT if curve.rows.edges else LEADING * len(_few(curve))
    tall += LEADING + PAD
    figure = Figure(((_SMALL_WIDE + 2 * MARGIN) / 72, (tall + 2 * MARGIN) / 72))
    figure.set_layout_engine("none")
    sheet = Sheet(figure.add_axes((0, 0, 1, 1)), _SMALL_WIDE, tall)
    _draw_small(sheet, curve, score, 0, 0, _SMALL_WIDE)
    file = io.BytesIO()
    inside = figure.bbox_inches.padded((PAD - MARGIN) / 72)
    figure.savefig(file, format="svg", bbox_inches=inside, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def _draw_small(
    sheet: Sheet, curve: EffectCurve, score: ScoreAxis, left: float, top: float, room: float
) -> None:
    """Draw a small chart under a line of remarks."""
    levels = _few(curve)
    below = top + LEADING + PAD
    remarks = [curve.size]
    if curve.rows.edges:
        apart = _apart(curve, levels)
        frame = Frame(sheet, score, curve.rows, apart, (left, below, room, _SMALL_TALL))
        _draw_steps(sheet, frame, _steps(curve), levels)
        remarks += [UNEVEN] * frame.axis.uneven
    else:
        _draw_small_levels(sheet, score, levels, left, below, room)
    if hidden := len(curve.levels) - len(levels):
        remarks.append(words.count(hidden, "more value"))
    sheet.note(left, top, fit(", ".join(remarks), room, style.SMALL, lines=1))


def _few(curve: EffectCurve) -> list[Band]:
    return _weightiest(curve, 1 if curve.rows.edges else _SMALL_MARKS)


def draw_heat_map(caption: Caption, grid: HeatMap, ax: Axes | None) -> Axes:
    """Draw a cell for each pair of bands that holds rows, with its effect and their number."""
    grid, left_out = _narrowed(grid)
    names = [fit(band, 110, style.SMALL, lines=2) for band in grid.bands[0]]
    left = max(width(name, style.SMALL) for name in names) + PAD
    wide = min((WIDE - left) / len(grid.bands[1]), 90.0)
    headings = [fit(band, wide - 2, style.TINY, lines=3) for band in grid.bands[1]]
    top = LEADING + max(map(height, headings)) + PAD / 2
    key = (
        f"Each cell gives the change in the {caption.score} beyond the two separate effects, "
        "and under it the number of rows. A cell without rows is blank."
    )
    sheet = caption.sheet(ax, top + _CELL * len(names), [key, left_out])
    first, second = (fit(name, WIDE / 2 - PAD, bold=True, lines=1) for name in grid.names)
    sheet.text(0, 0, f"{first} ↓", fontweight="bold")
    sheet.text(max(left, width(first, bold=True) + 4 * PAD), 0, f"{second} →", fontweight="bold")
    for column, heading in enumerate(headings):
        x = left + wide * (column + 0.5)
        sheet.text(x, top - height(heading) - 2, heading, style.TINY, ha="center")
    for row, name in enumerate(names):
        y = top + _CELL * (row + 0.5) - height(name) / 2
        sheet.text(left - PAD, y, name, style.SMALL, ha="right")
    strongest = np.abs(grid.effects[grid.rows > 0]).max(initial=0.0) or 1.0
    for row, column in np.argwhere(grid.rows > 0):
        effect = grid.effects[row, column]
        x = left + wide * column
        y = top + _CELL * row
        fill = style.tint(style.BLUE if effect > 0 else style.ORANGE, 0.6 * abs(effect) / strongest)
        sheet.box(x, y, wide, _CELL, fill, style.RULE)
        sheet.text(x + wide / 2, y + 2, caption.change(effect, strongest), style.SMALL, ha="center")
        sheet.text(x + wide / 2, y + 14, f"{grid.rows[row, column]:,}", 6.4, ha="center")
    return sheet.ax


def _scales(caption: Caption, curves: Sequence[EffectCurve]) -> list[ScoreAxis]:
    """Scale each chart, so that a strong column flattens no other, and a weak one looks weak."""
    sizes = [
        np.r_[0, _steps(curve)[1], [level.effect for level in _few(curve)]] for curve in curves
    ]
    usual = np.median([np.ptp(own) for own in sizes])
    return [ScoreAxis(caption, own * max(usual / (np.ptp(own) or 1), 1)) for own in sizes]


def _narrowed(grid: HeatMap) -> tuple[HeatMap, str]:
    """Turn a wide grid upright. If it is still too wide, drop its rarest bands and say so."""
    down, across = grid.rows.shape
    if across > max(down, _MOST_ACROSS):
        grid = HeatMap(grid.names[::-1], grid.bands[::-1], grid.effects.T, grid.rows.T)
    kept = np.sort(np.argsort(-grid.rows.sum(axis=0), kind="stable")[:_MOST_ACROSS])
    hidden = len(grid.bands[1]) - len(kept)
    note = f"Not shown: {words.count(hidden, 'rarer value')} of {grid.names[1]}." if hidden else ""
    bands = (grid.bands[0], [grid.bands[1][column] for column in kept])
    return HeatMap(grid.names, bands, grid.effects[:, kept], grid.rows[:, kept]), note


def _weightiest(curve: EffectCurve, most: int) -> list[Band]:
    """Choose the levels that move the most rows the furthest, and put the highest effect first."""
    held = sorted(curve.levels, key=lambda level: (-level.rows * level.effect**2, -level.rows))
    return sorted(held[:most], key=lambda level: -level.effect)


def _apart(curve: EffectCurve, levels: Sequence[Band]) -> list[tuple[str, int]]:
    """Count levels in the unit of the histogram, which is not the row where rows have weights."""
    total = sum(curve.rows.counts) / (1 - sum(level.share or 0 for level in curve.levels))
    return [(level.name, round(total * (level.share or 0))) for level in levels]


def _steps(curve: EffectCurve) -> np.ndarray:
    """Return the corners of the steps among the rows: values, effects, lows and highs."""
    if not curve.rows.edges:
        return np.empty((4, 0))
    least, greatest = curve.rows.edges[0], curve.rows.edges[-1]
    ends = np.array([-np.inf, *curve.cuts, np.inf])
    among = (ends[:-1] < greatest) & (ends[1:] >= least)
    ends = ends.clip(least, greatest)
    values = np.c_[ends[:-1], ends[1:]][among].ravel()
    return np.vstack([values, curve.heights[:, among].repeat(2, axis=1)])


def _draw_steps(sheet: Sheet, frame: Frame, steps: np.ndarray, levels: Sequence[Band]) -> None:
    sheet.ax.plot(frame.x(steps[0]), frame.y(steps[1]), color=style.BLUE, lw=1.6 * sheet.scale)
    # Many rows may have the least or the greatest value, such as 0, on a step too narrow to see.
    dots = np.searchsorted(steps[0], frame.few) if frame.few else [0, -1]
    for value, effect in zip(frame.few or steps[0, dots], steps[1, dots], strict=True):
        sheet.mark(float(frame.x(value)), float(frame.y(effect)), "o", style.BLUE, 3.5)
    for x, level in zip(frame.slots, levels, strict=True):
        sheet.mark(x, float(frame.y(level.effect)), "o", style.BLUE, 4.5)


def _draw_levels(score: ScoreAxis, levels: Sequence[Band], key: str, ax: Axes | None) -> Axes:
    sheet = score.caption.sheet(ax, Lanes.HEAD + _LANE * len(levels) + Lanes.FOOT, [key])
    names = [(level.name, f"{level.rows:,}") for level in levels]
    lanes = Lanes(sheet, score, names, "rows", _LANE)
    for top, level in zip(lanes.tops, levels, strict=True):
        low, high = lanes.x([level.low, level.high])
        sheet.box(low, top + 4, high - low, _LANE - 8, _SPREAD)
        sheet.mark(float(lanes.x(level.effect)), top + _LANE / 2, "o", style.BLUE)
    return sheet.ax


def _draw_small_levels(
    sheet: Sheet, score: ScoreAxis, levels: Sequence[Band], left: float, top: float, room: float
) -> None:
    largest = max(abs(level.effect) for level in levels)
    figures = [score.caption.change(level.effect, largest) for level in levels]
    right = left + room - max(width(figure, style.TINY) for figure in figures)
    *ends, zero = _SMALL_BARS * score.place([*(level.effect for level in levels), 0])
    start = right - max(*ends, zero)
    for number, (level, end, figure) in enumerate(zip(levels, ends, figures, strict=True)):
        y = top + LEADING * number
        name = fit(level.name, start + min(end, zero) - left, style.TINY, lines=1)
        sheet.text(left, y, name, style.TINY)
        sheet.box(start + min(zero, end), y + 3, abs(end - zero), LEADING - 6, style.BLUE)
        sheet.text(left + room, y, figure, style.TINY, color=style.MUTED, ha="right")
    sheet.line(start + zero, top, start + zero, top + LEADING * len(levels))
