"""The overview: the pre-selected paths as points, by cluster and by prediction."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import FuncFormatter

from whytree._display import words
from whytree._display.plots import style
from whytree._display.wordings import path_summary as text
from whytree._results.path_summary import PathSummary

_DOT: dict[str, Any] = {"s": 30, "edgecolors": style.PAPER, "linewidths": 0.5}
_STAR: dict[str, Any] = {"s": 260, "marker": "*", "edgecolors": style.INK, "linewidths": 0.9}
_SHAPES = "os^Dv"


def draw(summary: PathSummary, ax: Axes | None) -> Axes:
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
        values, name = values[:, 0], text.quantity_name(summary.quantities[0])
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
