"""A path summary's pictures: the rule plot, the overview of clusters, and survival curves."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from whytree import _words as words
from whytree._columns.tables import plain
from whytree._errors import InputError, MisuseError
from whytree._methods.paths.result import (
    ROOT,
    Path,
    PathSummary,
    figure,
    figures,
    headline,
    numbers,
    path_name,
    quantity_name,
    shown_quantities,
)
from whytree._render import style
from whytree._render.sheet import LEADING, Sheet, fit, height, width

_CHART, _FIGURES, _GAP = 290.0, 52.0, 16.0
_LABELS = (190.0, 280.0)  # the least and the most room
_ROW, _HEADING, _HISTOGRAM, _AXIS = 17.0, 27.0, 24.0, 20.0
_BAND = 0.8  # the central share of the trees' predictions that is shaded
_UP, _DOWN = style.RED, style.BLUE

_DOT: dict[str, Any] = {"s": 30, "edgecolors": style.PAPER, "linewidths": 0.5}
_STAR: dict[str, Any] = {"s": 260, "marker": "*", "edgecolors": style.INK, "linewidths": 0.9}
_SHAPES = "os^Dv"

_DASHES = ("-", (0, (6, 2)), (0, (6, 2, 1, 2)), (0, (1, 2)))


class _Split(NamedTuple):
    label: str
    estimate: float
    depth: int


class _Scale(NamedTuple):
    left: float
    low: float
    high: float

    def __call__(self, value: Any) -> Any:
        return self.left + _CHART * (value - self.low) / (self.high - self.low)


def draw_paths(summary: PathSummary, ax: Axes | None, quantity: int | None, max_steps: int) -> Axes:
    """Draw one block per path, with depth running down."""
    index = _checked(summary, quantity, max_steps)
    blocks = [_lines(path, index, max_steps) for path in summary.paths]
    needed = max(width(line.label) for lines in blocks for line in lines)
    room = float(np.clip(needed, *_LABELS))
    blocks = [[x._replace(label=fit(x.label, room, lines=2)) for x in lines] for lines in blocks]
    scale = _scale(summary, index, blocks, room + _GAP)
    wide = scale.left + _CHART + _FIGURES
    title = fit(headline(summary, [index]), wide, style.TITLE, bold=True)
    notes = "\n".join(fit(note, wide, style.SMALL) for note in _notes(summary, index))
    top = height(title) + 10 + _HISTOGRAM * (summary._surroundings.background is not None)
    bottom = top + sum(_HEADING + sum(map(_height, lines)) + 5 for lines in blocks)
    sheet = Sheet(ax, wide, bottom + _AXIS + 8 + height(notes))
    sheet.text(0, 0, title, style.TITLE, fontweight="bold")
    _draw_forest(sheet, summary, index, scale, top, bottom)
    for number, lines in enumerate(blocks):
        top = _draw_path(sheet, summary, index, number, lines, scale, top)
    _draw_axis(sheet, summary, index, scale, bottom)
    sheet.text(0, bottom + _AXIS + 8, notes, style.SMALL, color=style.MUTED)
    return sheet.ax


def _checked(summary: PathSummary, quantity: int | None, max_steps: int) -> int:
    if type(plain(max_steps)) is not int or max_steps < 1:
        raise InputError(f"max_steps must be a whole number, 1 or more, not {max_steps!r}.")
    if quantity is None:
        return shown_quantities(summary, 1)[0]
    if type(plain(quantity)) is not int or not 0 <= quantity < len(summary.quantities):
        raise InputError(
            f"quantity is a position in the summary's quantities, from 0 to "
            f"{len(summary.quantities) - 1}, not {quantity!r}."
        )
    return quantity


def _lines(path: Path, index: int, max_steps: int) -> list[_Split]:
    steps = [(ROOT, path.baseline), *path.steps]
    lines = [_Split(str(test), numbers(value)[index], i) for i, (test, value) in enumerate(steps)]
    if len(path.steps) > max_steps:
        rest = f"+ {len(lines) - max_steps} more splits"
        lines = [*lines[:max_steps], lines[-1]._replace(label=rest)]
    return lines


def _height(line: _Split) -> float:
    return height(line.label) + _ROW - LEADING


def _band(summary: PathSummary, index: int) -> np.ndarray:
    shares = [0.5 - _BAND / 2, 0.5 + _BAND / 2]
    return np.quantile(summary._surroundings.predictions[:, index], shares)


def _scale(summary: PathSummary, index: int, blocks: list[list[_Split]], left: float) -> _Scale:
    values = [line.estimate for lines in blocks for line in lines]
    values += [numbers(summary.model_prediction)[index], *_band(summary, index)]
    low, high = min(values), max(values)
    low, high = low - 0.1 * (high - low), high + 0.1 * (high - low)
    if summary.quantities[index].kind in ("probability", "survival"):
        low, high = 0.0, 1.0
    margin = max(0.03 * (high - low), 1e-6 * abs(high)) or 1.0
    return _Scale(left, low - margin, high + margin)


def _draw_forest(
    sheet: Sheet, summary: PathSummary, index: int, scale: _Scale, top: float, bottom: float
) -> None:
    """Draw the trees' band, the forest's prediction, and its histogram over the background."""
    around = summary._surroundings
    low, high = scale(_band(summary, index))
    sheet.ax.fill_between([low, high], top, bottom, color=style.FAINT, lw=0, zorder=0.2)
    start = top
    if around.background is not None:
        start, counts = top - _HISTOGRAM, np.array(around.background.counts)
        edges = np.clip(scale(np.array(around.background.edges)), scale.left, scale(scale.high))
        heights = top - (_HISTOGRAM - 3) * counts / counts.max()
        sheet.ax.stairs(heights, edges, baseline=top, fill=True, color=style.LINE, lw=0)
        sheet.text(0, top - _ROW, "predictions for the background", style.SMALL, color=style.MUTED)
    x = scale(numbers(summary.model_prediction)[index])
    sheet.ax.plot([x, x], [start, bottom], color=style.INK, lw=sheet.scale, ls=(0, (4, 3)))


def _draw_path(
    sheet: Sheet,
    summary: PathSummary,
    index: int,
    number: int,
    lines: list[_Split],
    scale: _Scale,
    top: float,
) -> float:
    """Draw one path from `top` down, and return where it ends."""
    right = scale.left + _CHART + _FIGURES
    sheet.divider(top, right)
    sheet.text(0, top + 9, path_name(number + 1, summary.paths[number]), fontweight="bold")
    edges = top + _HEADING + np.cumsum([0, *map(_height, lines)])
    middles = (edges[:-1] + edges[1:]) / 2
    for line, middle in zip(lines, middles, strict=True):
        colour = style.INK if line.depth else style.MUTED
        sheet.text(0, middle - height(line.label) / 2, line.label, color=colour)
        look: dict[str, Any] = (
            {"fontweight": "bold"} if line is lines[-1] else {"color": style.MUTED}
        )
        sheet.text(
            right,
            middle - LEADING / 2,
            figure(summary, index, line.estimate),
            ha="right",
            **look,
        )
    _draw_trails(sheet, summary, lines, middles, scale)
    points = [(scale(line.estimate), y) for line, y in zip(lines, middles, strict=True)]
    for line, (start, end) in zip(lines[1:], pairwise(points), strict=True):
        colour = _UP if line.estimate > lines[0].estimate else _DOWN
        arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
        size = {"lw": 1.6 * sheet.scale, "mutation_scale": 10 * sheet.scale}
        sheet.ax.annotate("", end, start, arrowprops=arrow | size)
    sheet.mark(*points[0], "o", style.INK, size=4.5)
    return float(edges[-1]) + 5


def _draw_trails(
    sheet: Sheet, summary: PathSummary, lines: list[_Split], middles: np.ndarray, scale: _Scale
) -> None:
    """Draw the running estimates of some other trees, as deep as this path's single steps go."""
    trails = summary._surroundings.trails
    if trails is None:
        return
    count = sum(line.depth == i for i, line in enumerate(lines))
    xs = scale(trails[:100, :count])
    xs[(xs < scale.left) | (xs > scale.left + _CHART)] = np.nan
    segments = np.stack(np.broadcast_arrays(xs, middles[:count]), axis=-1)
    look: dict[str, Any] = {"color": style.LINE, "alpha": 0.3, "lw": 0.5 * sheet.scale}
    sheet.ax.add_collection(LineCollection(list(segments), zorder=0.6, **look), autolim=False)


def _draw_axis(sheet: Sheet, summary: PathSummary, index: int, scale: _Scale, y: float) -> None:
    sheet.divider(y, scale.left + _CHART + _FIGURES)
    small: dict[str, Any] = {"size": style.SMALL, "color": style.MUTED}
    name = quantity_name(summary.quantities[index])
    sheet.text(0, y + 4, fit(name, scale.left - 2 * _GAP, style.SMALL, lines=1), **small)
    for tick in MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(scale.low, scale.high):
        if scale.low <= tick <= scale.high:
            sheet.line(scale(tick), y, scale(tick), y + 3)
            label = words.rounded(tick, 7) if abs(tick) > 1e-9 * (scale.high - scale.low) else "0"
            sheet.text(scale(tick), y + 4, label, ha="center", **small)


def _notes(summary: PathSummary, index: int) -> list[str]:
    def figure(estimate: Any) -> str:
        return figures(summary, estimate, [index])[0]

    times = "\N{MULTIPLICATION SIGN}"
    terms = [f"{path.weight:.2f} {times} {figure(path.prediction)}" for path in summary.paths]
    others = "" if summary._surroundings.trails is None else " Grey lines: other trees."
    return [
        f"Weighted mean: {' + '.join(terms)} = {figure(summary.prediction)}. "
        f"Forest (dashed line): {figure(summary.model_prediction)}.",
        "Arrows are orange where they end above the root's estimate, and blue elsewhere.",
        f"Shaded: the middle {_BAND:.0%} of the trees' predictions.{others}",
    ]


def draw_overview(summary: PathSummary, ax: Axes | None) -> Axes:
    """Draw both panels inside one area."""
    ax = style.axes(ax, 9.4, 4.4)
    ax.set_axis_off()
    around = summary._surroundings
    style.title(
        ax,
        f"The row's paths in the {summary.n_trees:,} of "
        f"{words.count(len(around.predictions), 'tree')} nearest the forest's prediction",
        width=100,
    )
    stars = [around.selected.tolist().index(path.tree) for path in summary.paths]
    left = _panel(ax, 0.0, "By cluster (star: chosen path; cross: centre)")
    left.set_ylabel("second principal component", **style.font(style.SMALL, style.MUTED))
    _draw_clusters(left, summary, stars)
    right = _panel(ax, 0.48, "By prediction" if len(summary.quantities) == 1 else "By distance")
    right.tick_params(labelleft=False)
    _draw_predictions(right, ax.inset_axes((0.935, 0.0, 0.016, 0.91)), summary, stars)
    return ax


def _tick(value: float, _: int) -> str:
    return words.rounded(value, 6)


def _panel(ax: Axes, left: float, heading: str) -> Axes:
    panel = style.axes(ax.inset_axes((left, 0.0, 0.44, 0.91)), 0, 0)
    panel.set_title(heading, loc="left", **style.font(style.SMALL, style.MUTED))
    panel.set_xlabel("first principal component", **style.font(style.SMALL, style.MUTED))
    panel.margins(0.08)
    panel.locator_params(nbins=5)
    return panel


def _draw_clusters(ax: Axes, summary: PathSummary, stars: list[int]) -> None:
    around = summary._surroundings
    for number, star in enumerate(stars):
        members, colour = around.places[around.clusters == number], style.colour(number)
        ax.scatter(*members.T, color=colour, marker=_SHAPES[number % len(_SHAPES)], **_DOT)
        ax.scatter(*around.places[star], color=colour, zorder=3, **_STAR)
        ax.plot(*members.mean(axis=0), marker="+", ms=8, color=style.INK, zorder=4)
        # The representative is near the centre, so the number stands aside.
        ax.annotate(
            str(number + 1),
            members.mean(axis=0),
            (20, 20),
            textcoords="offset points",
            ha="center",
            va="center",
            arrowprops={
                "arrowstyle": "-",
                "color": style.INK,
                "lw": 0.7,
                "shrinkA": 0,
                "shrinkB": 0,
            },
            bbox={"boxstyle": "circle,pad=0.25", "fc": style.PAPER, "ec": colour},
            zorder=4,
            **style.font(style.SMALL, fontweight="bold"),
        )


def _draw_predictions(ax: Axes, bar: Axes, summary: PathSummary, stars: list[int]) -> None:
    around = summary._surroundings
    values = np.vstack(
        [around.predictions[around.selected], summary.prediction, summary.model_prediction]
    )
    if len(summary.quantities) == 1:
        values, name = values[:, 0], quantity_name(summary.quantities[0])
    else:
        values = np.linalg.norm(values - summary.model_prediction, axis=1)
        name = "distance to the forest's prediction"
    x, y = around.places.T
    dots = ax.scatter(
        x, y, c=values[:-2], cmap="viridis", norm=Normalize(values.min(), values.max()), **_DOT
    )
    # The colour bar widens the scale if all values are equal, so the stars come after it.
    scale = ax.figure.colorbar(dots, cax=bar, format=FuncFormatter(_tick))
    ax.scatter(x[stars], y[stars], c=dots.to_rgba(values[stars]), zorder=3, **_STAR)
    label = f"{style.wrap(name, 50, 1)}\n(marked: the paths' weighted mean)"
    scale.set_label(label, **style.font(style.SMALL, style.MUTED))
    bar.spines[:].set_visible(False)
    bar.tick_params(color=style.LINE, labelcolor=style.MUTED, labelsize=style.SMALL)
    mark: dict[str, Any] = {"marker": ">", "ms": 8, "color": style.INK, "mec": style.PAPER}
    bar.plot(0, values[-2], transform=bar.get_yaxis_transform(), clip_on=False, **mark)


def draw_survival(summary: PathSummary, ax: Axes | None) -> Axes:
    """Draw each leaf's curve as a step function."""
    curves, quantity = summary.curves, summary.quantities[0]
    if curves is None:
        raise MisuseError(
            "plot_survival needs a survival forest that keeps its curves (low_memory=False)."
        )
    ax = style.axes(ax, 8.2, 4.2)
    times = np.append(min(0.0, curves.times[0]), curves.times)

    def draw(curve: np.ndarray, label: str, **look: Any) -> None:
        ax.step(times, np.append(1.0, curve), where="post", label=label, **look)

    for number, (path, curve) in enumerate(zip(summary.paths, curves.paths, strict=True)):
        colour, dashes = style.colour(number), _DASHES[number % len(_DASHES)]
        draw(curve, path_name(number + 1, path), color=colour, ls=dashes, lw=1.2)
    if len(summary.paths) > 1:
        draw(curves.weighted, "Their weighted mean", color=style.MUTED, lw=2, ls=(0, (2, 1)))
    draw(curves.forest, "Forest", color=style.INK, lw=2.2)
    if quantity.time is not None:
        ax.axvline(quantity.time, color=style.LINE, lw=1, zorder=0)
    small = style.font(style.SMALL, style.MUTED)
    ax.set(xlim=(times[0], None), ylim=(-0.02, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("time", **small)
    ax.set_ylabel("probability of surviving", **small)
    ax.legend(frameon=False, fontsize=style.SMALL, loc="upper left", bbox_to_anchor=(1, 1))
    style.title(ax, f"Survival curves of paths chosen for the {quantity_name(quantity)}", 70)
    return ax
