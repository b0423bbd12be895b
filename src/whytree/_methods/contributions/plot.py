"""Contributions as a dot for every row: by column, or against one column's values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from whytree._columns.meanings import meaning
from whytree._columns.observed import Distribution, histogram_edges
from whytree._columns.tables import or_none
from whytree._methods.contributions.trends import Trend, trend_of
from whytree._render import style
from whytree._render.frame import Caption, Lanes, ScoreAxis, draw_frame
from whytree._render.sheet import LEADING, PAD, Sheet, fit, width

_MOST_LANES = 14
_LANE = 36.0  # lengths are in points
_SWARM = 21.0  # the greatest thickness of a lane's dots
_DOT = 2.6
_GRAIN = 0.8  # dots that are closer than this are drawn as one
_COMMON = 0.05  # rows that share a value are moved apart, if they are this share of all
_KEY = "Arrows mark the means of the common values that lie furthest left and right."
# From light to dark, so that the order survives without colour.
_RANKS = LinearSegmentedColormap.from_list("ranks", ["#f5b942", "#4b9bc9", "#1b1f6b"])


class Dots(NamedTuple):
    """One player's contributions, and each row's value.

    `values` are floats with NaN for a gap, or else categories with None for one. A concept has
    none, and neither has a result that was stored without its rows.
    """

    name: str
    contributions: np.ndarray
    values: np.ndarray | None = None
    trend: Trend | None = None  # as the text has it, which needs no values
    codes: tuple[float, ...] = ()  # numbers such as -999, which are drawn apart like gaps
    column: str = ""  # the real name

    @property
    def apart(self) -> tuple[float, ...]:
        """The codes among numbers. A loaded result knows only the declared ones."""
        numbers = self.values is not None and self.values.dtype.kind == "f"
        return (*self.codes, *meaning(self.column).codes) if numbers else ()

    @property
    def numeric(self) -> bool:
        """Whether the values are quantities."""
        values = self.values
        return values is not None and values.dtype.kind == "f" and bool(self.placed.any())

    @property
    def placed(self) -> np.ndarray:
        """For each row of a numeric player, whether its value has a place among the numbers."""
        assert self.values is not None
        return np.asarray(np.isfinite(self.values) & ~np.isin(self.values, self.apart))

    def groups(self) -> dict[str, np.ndarray]:
        """Return the rows of each value that is no quantity, the commonest first."""
        if self.values is None:
            return {}
        rows = np.arange(len(self.values))
        if self.numeric:
            rows = rows[~self.placed]
        codes, values = pd.factorize(self.values[rows], use_na_sentinel=False)
        parts = np.split(rows[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum()[:-1])
        names = [meaning(self.column).exact(or_none(value)) for value in values.tolist()]
        return dict(sorted(zip(names, parts, strict=False), key=lambda group: -len(group[1])))


def draw_players(caption: Caption, players: Sequence[Dots], ax: Axes | None) -> Axes:
    """Draw a lane for each of the strongest players, and one for the sum of the others."""
    lanes = sorted(players, key=lambda dots: -np.abs(dots.contributions).mean())
    if len(lanes) > _MOST_LANES:
        rest = lanes[_MOST_LANES - 1 :]
        summed = np.sum([dots.contributions for dots in rest], axis=0)
        lanes = [*lanes[: _MOST_LANES - 1], Dots(f"{len(rest)} others together", summed)]
    if len(lanes[0].contributions) == 1:
        return _draw_row(caption, lanes, ax)
    means = [float(np.abs(dots.contributions).mean()) for dots in lanes]
    sizes = [caption.change(mean, max(means)).lstrip("+") for mean in means]
    valued = any(dots.values is not None or dots.trend for dots in lanes)
    key = _KEY if valued else ""
    return _draw_lanes(caption, lanes, sizes, "mean size", key, ax)


def draw_player(caption: Caption, dots: Dots, ax: Axes | None) -> Axes:
    """Draw one player's contributions against its values, or in a lane for each category."""
    if dots.values is None:
        return draw_players(caption, [dots], ax)
    if not dots.numeric:
        return _draw_categories(caption, dots, ax)
    placed = dots.placed
    numbers = dots.values[placed]
    counts, edges = np.histogram(numbers, histogram_edges(numbers))
    rows = Distribution(tuple(edges.tolist()), (), tuple(counts.tolist()), 0)
    groups = dots.groups()
    apart = [(name, len(group)) for name, group in groups.items()]
    score = ScoreAxis(caption, dots.contributions)
    key = "Rows with the same value differ because of their other columns."
    sheet, frame = draw_frame(ax, score, meaning(dots.column).heading, rows, apart, key)
    ys = frame.y(dots.contributions)
    xs = frame.x(dots.values)
    values, counts = np.unique(numbers, return_counts=True)
    narrowing = min(frame.wide / len(rows.counts) / _SWARM, 1.5)
    for value in values[counts >= _COMMON * len(numbers)]:
        same = dots.values == value
        xs[same] += narrowing * _swarm(ys[same])
    _scatter(sheet, xs[placed], ys[placed], style.BLUE, alpha=0.6)
    for x, group in zip(frame.slots, groups.values(), strict=True):
        _scatter(sheet, x + _swarm(ys[group]), ys[group], style.MUTED, "x")
    return sheet.ax


def _draw_row(caption: Caption, lanes: Sequence[Dots], ax: Axes | None) -> Axes:
    """Draw a single row as bars, beside its values."""
    sizes = [float(dots.contributions[0]) for dots in lanes]
    figures = [caption.change(size, max(map(abs, sizes))) for size in sizes]
    names = [_with_value(dots) for dots in lanes]
    tall = 2 * LEADING
    sheet = caption.sheet(ax, Lanes.HEAD + tall * len(lanes) + Lanes.FOOT, [])
    named = list(zip(names, figures, strict=True))
    chart = Lanes(sheet, ScoreAxis(caption, sizes), named, "contribution", tall)
    for top, size in zip(chart.tops, sizes, strict=True):
        left, right = chart.x(sorted([0, size]))
        colour = style.BLUE if size > 0 else style.ORANGE
        sheet.box(left, top + PAD, right - left, tall - 2 * PAD, colour)
    return sheet.ax


def _with_value(dots: Dots) -> str:
    if dots.values is None:
        return dots.name
    (value,) = dots.values.tolist()
    return f"{dots.name} is {meaning(dots.column).value(or_none(value))}"


def _draw_categories(caption: Caption, dots: Dots, ax: Axes | None) -> Axes:
    lanes = [Dots(name, dots.contributions[rows]) for name, rows in dots.groups().items()]
    most = 2 * _MOST_LANES
    kept = lanes if len(lanes) <= most else lanes[: most - 1]
    rest = [lane.contributions for lane in lanes[len(kept) :]]
    kept.sort(key=lambda lane: -lane.contributions.mean())
    if rest:
        kept.append(Dots(f"{len(rest):,} rarer values", np.concatenate(rest)))
    counts = [f"{len(lane.contributions):,}" for lane in kept]
    return _draw_lanes(caption, kept, counts, "rows", "", ax)


def _draw_lanes(
    caption: Caption,
    lanes: Sequence[Dots],
    figures: Sequence[str],
    heading: str,
    key: str,
    ax: Axes | None,
) -> Axes:
    tall = _LANE if key else _SWARM + 7
    score = ScoreAxis(caption, np.concatenate([dots.contributions for dots in lanes]))
    sheet = caption.sheet(ax, Lanes.HEAD + tall * len(lanes) + Lanes.FOOT, [key])
    named = [(dots.name, figure) for dots, figure in zip(lanes, figures, strict=True)]
    chart = Lanes(sheet, score, named, heading, tall)
    unvalued = style.BLUE if all(dots.values is None for dots in lanes) else style.LINE
    for dots, top in zip(lanes, chart.tops, strict=True):
        xs = chart.x(dots.contributions)
        plain = unvalued if dots.values is None else style.GREEN
        _draw_swarm(sheet, dots, xs, top + 3.5 + _SWARM / 2, plain)
        _name_ends(sheet, dots, top + tall - LEADING + 1, chart)
    _draw_key(sheet, lanes, chart.left)
    return sheet.ax


def _draw_swarm(sheet: Sheet, dots: Dots, xs: np.ndarray, middle: float, plain: str) -> None:
    values = dots.values
    if values is not None and dots.apart:
        values = np.where(dots.placed, values, np.nan)
    gaps = np.zeros(len(xs), bool) if values is None else pd.isna(values)
    shades = _shades(values) if dots.numeric else np.zeros(len(xs))
    ys = middle - _swarm(xs, np.where(gaps, -1, shades))
    _scatter(sheet, xs[~gaps], ys[~gaps], _RANKS(shades[~gaps]) if dots.numeric else plain)
    _scatter(sheet, xs[gaps], ys[gaps], style.MUTED, "x")


def _shades(values: np.ndarray | None) -> np.ndarray:
    """Rank numbers from 0 to 1, half among distinct values, lest many zeros use up the shades."""
    series = pd.Series(values)
    ranks = series.rank(pct=True) + series.rank(method="dense", pct=True)
    spread = ranks.max() - ranks.min()
    return np.asarray((ranks - ranks.min()) / spread if spread else ranks / 4)


def _swarm(places: np.ndarray, ranks: np.ndarray | None = None) -> np.ndarray:
    """Move dots that share a place aside, in the order of their ranks, and the more the further."""
    piles = np.unique(places // _DOT, return_inverse=True)[1]
    sizes = np.bincount(piles)
    order = np.lexsort([piles] if ranks is None else [ranks, piles])
    turns = np.argsort(order) - (sizes.cumsum() - sizes)[piles]
    thickness = np.minimum(_DOT * sizes, (_SWARM - _DOT) * np.sqrt(sizes / sizes.max()))
    offsets: np.ndarray = thickness[piles] * ((turns + 0.5) / sizes[piles] - 0.5)
    return offsets


def _scatter(
    sheet: Sheet,
    xs: np.ndarray,
    ys: np.ndarray,
    colours: str | np.ndarray,
    marker: str = "o",
    alpha: float = 1.0,
) -> None:
    """Draw dots, but none that another would hide, so that any number of rows is quick."""
    seen = ~pd.DataFrame({"x": xs // _GRAIN, "y": ys // _GRAIN}).duplicated().to_numpy()
    sheet.ax.scatter(
        xs[seen],
        ys[seen],
        s=(_DOT * sheet.scale * (1.5 if len(xs) < 100 else 1)) ** 2,
        color=colours if isinstance(colours, str) else colours[seen],
        marker=marker,
        linewidths=0.6 * sheet.scale if marker == "x" else 0,
        alpha=alpha,
        rasterized=bool(seen.sum() > 1000),
    )


def _name_ends(sheet: Sheet, dots: Dots, top: float, chart: Lanes) -> None:
    """Name the values that lower and raise the score most, so that colour need not be read."""
    trend = dots.trend
    if trend is None and dots.values is not None:
        trend = trend_of(dots.contributions, {dots.column: dots.values}, {dots.column: dots.apart})
    if trend is None:
        return
    ends = (trend.lowest, trend.highest)
    low, high = chart.x([mean for _, mean in ends])
    column = "" if trend.column == dots.column else f"{meaning(trend.column).title}: "
    lowest, highest = (fit(column + name, 150, style.TINY, lines=1) for name, _ in ends)
    # Each name stands outside its tick, unless that is the end of the lane.
    left = max(low - 3 - width(lowest, style.TINY), chart.left - PAD)
    end = left + width(lowest, style.TINY)
    right = min(max(high + 3, end + 6), chart.right + PAD - width(highest, style.TINY))
    sheet.text(min(end, right - 6), top, lowest, style.TINY, ha="right")
    sheet.text(right, top, highest, style.TINY)
    for x in low, high:
        sheet.mark(x, top + 1.5, "^", style.INK, 2)


def _draw_key(sheet: Sheet, lanes: Sequence[Dots], left: float) -> None:
    middle = LEADING / 2
    if any(dots.numeric for dots in lanes):
        sheet.note(left, 0, "low value")
        left += width("low value", style.SMALL) + 4
        steps = np.linspace(0, 1, 9)
        _scatter(sheet, left + 40 * steps, np.full(len(steps), middle), _RANKS(steps))
        sheet.note(left + 46, 0, "high value")
        left += 66 + width("high value", style.SMALL)
    valued = [dots for dots in lanes if dots.values is not None]
    if any(not dots.numeric for dots in valued):
        sheet.mark(left, middle, "o", style.GREEN, 3)
        sheet.note(left + 6, 0, "category")
        left += 26 + width("category", style.SMALL)
    coded = any(dots.apart for dots in valued)
    if coded or any(pd.isna(np.asarray(dots.values)).any() for dots in valued):
        sheet.mark(left, middle, "x", style.MUTED, 4)
        sheet.note(left + 6, 0, "missing or a code" if coded else "missing")
