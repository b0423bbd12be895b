"""A path summary's pictures: the rule plot, the overview of clusters, and survival curves."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from whytree import _words as words
from whytree._columns.observed import Distribution
from whytree._methods.paths.fields import SurvivalCurves
from whytree._render import style
from whytree._render.sheet import LEADING, Sheet, fit, fit_notes, height, width

# Widths, in points.
_LABELS = (190.0, 280.0)  # the least and the most room for the splits' words
_GAP = 16.0
_CHART = 290.0
_FIGURES = 52.0
# Heights.
_ROW = 17.0
_HEADING = 27.0
_HISTOGRAM = 24.0
_AXIS = 20.0

_BAND = 0.8  # the central share of the trees' predictions that is shaded
_DOT: dict[str, Any] = {"s": 30, "edgecolors": style.PAPER, "linewidths": 0.5}
_STAR: dict[str, Any] = {"s": 260, "marker": "*", "edgecolors": style.INK, "linewidths": 0.9}
_SHAPES = "os^Dv"
_DASHES = ("-", (0, (6, 2)), (0, (6, 2, 1, 2)), (0, (1, 2)))
_SMALL = style.font(style.SMALL, style.MUTED)


class PathChart(NamedTuple):
    """The paths' running estimates of one quantity, among those of the whole forest."""

    title: str
    quantity: str
    is_share: bool  # then the axis runs from 0 to 1
    paths: Mapping[str, Sequence[tuple[str, float]]]  # by name: each split, and the estimate
    write: Callable[[float], str]  # writes an estimate
    total: str  # how the paths add up
    forest: float
    trees: np.ndarray | None  # each tree's prediction, which a loaded summary lacks
    trails: np.ndarray | None  # (trees, depth + 1) their running estimates
    background: Distribution | None  # of the forest's predictions
    pruned: bool  # then a line may stand for several splits
    notes: Sequence[str]

    @property
    def band(self) -> np.ndarray:
        """The ends of the shaded share of the trees' predictions."""
        if self.trees is None:
            return np.full(2, self.forest)
        return np.quantile(self.trees, [0.5 - _BAND / 2, 0.5 + _BAND / 2])


class TreeCloud(NamedTuple):
    """The pre-selected trees as points."""

    title: str
    places: np.ndarray  # (trees, 2)
    clusters: np.ndarray  # (trees)
    stars: list[int]  # each cluster's chosen tree
    heading: str  # of the panel that is coloured by `values`
    meaning: str  # of those
    values: np.ndarray  # one for each tree, then the paths' weighted mean's, then the forest's


class _Split(NamedTuple):
    label: str
    estimate: float
    depth: int


class _Scale(NamedTuple):
    """Turns an estimate into a place on the sheet."""

    left: float
    low: float
    high: float

    def __call__(self, value: Any) -> Any:
        return self.left + _CHART * (value - self.low) / (self.high - self.low)


def draw_paths(chart: PathChart, max_steps: int, ax: Axes | None) -> Axes:
    """Draw one block per path, with depth running down."""
    blocks = [_lines(steps, max_steps, chart.pruned) for steps in chart.paths.values()]
    needed = max(width(line.label) for lines in blocks for line in lines)
    room = float(np.clip(needed, *_LABELS))
    blocks = [[x._replace(label=fit(x.label, room, lines=2)) for x in lines] for lines in blocks]
    scale = _scale(chart, blocks, room + _GAP)
    wide = scale.left + _CHART + _FIGURES
    title = fit(chart.title, wide, style.TITLE, bold=True)
    notes = fit_notes(_notes(chart), wide)
    top = height(title) + 10 + _HISTOGRAM * (chart.background is not None)
    bottom = top + sum(_HEADING + sum(map(_height, lines)) + 5 for lines in blocks)
    sheet = Sheet(ax, wide, bottom + _AXIS + 8 + height(notes))
    sheet.title(0, title)
    _draw_forest(sheet, chart, scale, top, bottom)
    for name, lines in zip(chart.paths, blocks, strict=True):
        top = _draw_path(sheet, chart, name, lines, scale, top)
    _draw_axis(sheet, chart.quantity, scale, bottom)
    sheet.note(0, bottom + _AXIS + 8, notes)
    return sheet.ax


def _lines(steps: Sequence[tuple[str, float]], max_steps: int, pruned: bool) -> list[_Split]:
    """List the root and the splits. A long path's last splits become one line."""
    lines = [_Split(label, estimate, depth) for depth, (label, estimate) in enumerate(steps)]
    if lines[-1].depth > max_steps:
        rest = "+ the rest" if pruned else f"+ {len(lines) - max_steps} more splits"
        lines = [*lines[:max_steps], lines[-1]._replace(label=rest)]
    return lines


def _height(line: _Split) -> float:
    return height(line.label) + _ROW - LEADING


def _scale(chart: PathChart, blocks: list[list[_Split]], left: float) -> _Scale:
    if chart.is_share:
        low, high = 0.0, 1.0
    else:
        values = [chart.forest, *chart.band, *(line.estimate for lines in blocks for line in lines)]
        spread = max(values) - min(values)
        low = min(values) - 0.1 * spread
        high = max(values) + 0.1 * spread
    margin = max(0.03 * (high - low), 1e-6 * abs(high)) or 1.0
    return _Scale(left, low - margin, high + margin)


def _draw_forest(sheet: Sheet, chart: PathChart, scale: _Scale, top: float, bottom: float) -> None:
    """Draw the trees' band, the forest's prediction, and its histogram over the background."""
    sheet.ax.fill_between(scale(chart.band), top, bottom, color=style.FAINT, lw=0, zorder=0.2)
    start = top
    if chart.background is not None:
        start -= _HISTOGRAM
        counts = np.array(chart.background.counts)
        edges = np.clip(scale(np.array(chart.background.edges)), scale.left, scale(scale.high))
        heights = top - (_HISTOGRAM - 3) * counts / counts.max()
        sheet.ax.stairs(heights, edges, baseline=top, fill=True, color=style.LINE, lw=0)
        sheet.note(0, top - _ROW, "predictions for the background")
    x = scale(chart.forest)
    sheet.ax.plot([x, x], [start, bottom], color=style.INK, lw=sheet.scale, ls=(0, (4, 3)))


def _draw_path(
    sheet: Sheet, chart: PathChart, name: str, lines: list[_Split], scale: _Scale, top: float
) -> float:
    """Draw one path from `top` down, and return where it ends."""
    right = scale.left + _CHART + _FIGURES
    sheet.divider(top, right)
    sheet.text(0, top + 9, name, fontweight="bold")
    edges = top + _HEADING + np.cumsum([0, *map(_height, lines)])
    middles = (edges[:-1] + edges[1:]) / 2
    for line, middle in zip(lines, middles, strict=True):
        colour = style.INK if line.depth else style.MUTED
        sheet.text(0, middle - height(line.label) / 2, line.label, color=colour)
        last = line is lines[-1]
        look: dict[str, Any] = {"fontweight": "bold"} if last else {"color": style.MUTED}
        sheet.text(right, middle - LEADING / 2, chart.write(line.estimate), ha="right", **look)
    if chart.trails is not None:
        _draw_trails(sheet, chart.trails, lines, middles, scale)
    points = [(scale(line.estimate), y) for line, y in zip(lines, middles, strict=True)]
    for line, (start, end) in zip(lines[1:], pairwise(points), strict=True):
        colour = style.RED if line.estimate > lines[0].estimate else style.BLUE
        arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
        size = {"lw": 1.6 * sheet.scale, "mutation_scale": 10 * sheet.scale}
        sheet.ax.annotate("", end, start, arrowprops=arrow | size)
    sheet.mark(*points[0], "o", style.INK, size=4.5)
    return float(edges[-1]) + 5


def _draw_trails(
    sheet: Sheet, trails: np.ndarray, lines: list[_Split], middles: np.ndarray, scale: _Scale
) -> None:
    """Draw the running estimates of some other trees, as deep as this path's single steps go."""
    count = sum(line.depth == i for i, line in enumerate(lines))
    xs = scale(trails[:100, :count])
    xs[(xs < scale.left) | (xs > scale.left + _CHART)] = np.nan
    segments = np.stack(np.broadcast_arrays(xs, middles[:count]), axis=-1)
    look: dict[str, Any] = {"color": style.LINE, "alpha": 0.3, "lw": 0.5 * sheet.scale}
    sheet.ax.add_collection(LineCollection(list(segments), zorder=0.6, **look), autolim=False)


def _draw_axis(sheet: Sheet, quantity: str, scale: _Scale, y: float) -> None:
    sheet.divider(y, scale.left + _CHART + _FIGURES)
    sheet.note(0, y + 4, fit(quantity, scale.left - 2 * _GAP, style.SMALL, lines=1))
    for tick in MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(scale.low, scale.high):
        if scale.low <= tick <= scale.high:
            sheet.line(scale(tick), y, scale(tick), y + 3)
            label = words.rounded(tick, 7) if abs(tick) > 1e-9 * (scale.high - scale.low) else "0"
            sheet.note(scale(tick), y + 4, label, ha="center")


def _notes(chart: PathChart) -> list[str]:
    others = "" if chart.trails is None else " Grey lines: other trees."
    notes = [
        f"Weighted mean: {chart.total}. Forest (dashed line): {chart.write(chart.forest)}.",
        "Arrows are orange where they end above the root's estimate, and blue elsewhere.",
    ]
    if chart.trees is not None:
        notes.append(f"Shaded: the middle {_BAND:.0%} of the trees' predictions.{others}")
    return [*notes, *chart.notes]


def draw_overview(cloud: TreeCloud, ax: Axes | None) -> Axes:
    """Draw the trees twice inside one area: by cluster, and by their values."""
    ax = style.axes(ax, 9.4, 4.4)
    ax.set_axis_off()
    style.title(ax, cloud.title, width=100)
    left = _inset(ax, 0.0, "By cluster (star: chosen path; cross: centre)")
    left.set_ylabel("second principal component", **_SMALL)
    _draw_clusters(left, cloud)
    right = _inset(ax, 0.48, cloud.heading)
    right.tick_params(labelleft=False)
    _draw_values(right, ax.inset_axes((0.935, 0.0, 0.016, 0.91)), cloud)
    return ax


def _inset(ax: Axes, left: float, heading: str) -> Axes:
    inset = style.axes(ax.inset_axes((left, 0.0, 0.44, 0.91)), 0, 0)
    inset.set_title(heading, loc="left", **_SMALL)
    inset.set_xlabel("first principal component", **_SMALL)
    inset.margins(0.08)
    inset.locator_params(nbins=5)
    return inset


def _draw_clusters(ax: Axes, cloud: TreeCloud) -> None:
    pointer = {"arrowstyle": "-", "color": style.INK, "lw": 0.7, "shrinkA": 0, "shrinkB": 0}
    for number, star in enumerate(cloud.stars):
        members = cloud.places[cloud.clusters == number]
        colour = style.colour(number)
        ax.scatter(*members.T, color=colour, marker=_SHAPES[number % len(_SHAPES)], **_DOT)
        ax.scatter(*cloud.places[star], color=colour, zorder=3, **_STAR)
        ax.plot(*members.mean(axis=0), marker="+", ms=8, color=style.INK, zorder=4)
        # The chosen tree is near the centre, so the number stands aside.
        ax.annotate(
            str(number + 1),
            members.mean(axis=0),
            (20, 20),
            textcoords="offset points",
            ha="center",
            va="center",
            arrowprops=pointer,
            bbox={"boxstyle": "circle,pad=0.25", "fc": style.PAPER, "ec": colour},
            zorder=4,
            **style.font(style.SMALL, fontweight="bold"),
        )


def _draw_values(ax: Axes, bar: Axes, cloud: TreeCloud) -> None:
    x, y = cloud.places.T
    values = cloud.values
    norm = Normalize(values.min(), values.max())
    dots = ax.scatter(x, y, c=values[:-2], cmap="viridis", norm=norm, **_DOT)
    ticks = FuncFormatter(lambda value, _: words.rounded(value, 6))
    # The colour bar widens the scale if all values are equal, so the stars come after it.
    scale = ax.figure.colorbar(dots, cax=bar, format=ticks)
    stars = cloud.stars
    ax.scatter(x[stars], y[stars], c=dots.to_rgba(values[stars]), zorder=3, **_STAR)
    meaning = style.wrap(cloud.meaning, 50, 1)
    scale.set_label(f"{meaning}\n(marked: the paths' weighted mean)", **_SMALL)
    bar.spines[:].set_visible(False)
    bar.tick_params(color=style.LINE, labelcolor=style.MUTED, labelsize=style.SMALL)
    mark: dict[str, Any] = {"marker": ">", "ms": 8, "color": style.INK, "mec": style.PAPER}
    bar.plot(0, values[-2], transform=bar.get_yaxis_transform(), clip_on=False, **mark)


def draw_survival(
    ax: Axes | None, title: str, names: Sequence[str], time: float | None, curves: SurvivalCurves
) -> Axes:
    """Draw each curve as a step function over time, and mark one `time`."""
    ax = style.axes(ax, 8.2, 4.2)
    times, paths, weighted, forest = curves
    times = np.append(min(0.0, times[0]), times)

    def draw(curve: np.ndarray, label: str, **look: Any) -> None:
        ax.step(times, np.append(1.0, curve), where="post", label=label, **look)

    for number, (name, curve) in enumerate(zip(names, paths, strict=True)):
        draw(curve, name, color=style.colour(number), ls=_DASHES[number % len(_DASHES)], lw=1.2)
    if len(paths) > 1:
        draw(weighted, "Their weighted mean", color=style.MUTED, lw=2, ls=(0, (2, 1)))
    draw(forest, "Forest", color=style.INK, lw=2.2)
    if time is not None:
        ax.axvline(time, color=style.LINE, lw=1, zorder=0)
    ax.set(xlim=(times[0], None), ylim=(-0.02, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("time", **_SMALL)
    ax.set_ylabel("probability of surviving", **_SMALL)
    ax.legend(frameon=False, fontsize=style.SMALL, loc="upper left", bbox_to_anchor=(1, 1))
    style.title(ax, title, 70)
    return ax
