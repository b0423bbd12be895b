"""The chosen paths' survival curves beside the forest's."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from whytree._display.plots import style
from whytree._display.wordings import path_summary as text
from whytree._errors import MisuseError
from whytree._results.path_summary import PathSummary

_DASHES = ("-", (0, (6, 2)), (0, (6, 2, 1, 2)), (0, (1, 2)))


def draw(summary: PathSummary, ax: Axes | None) -> Axes:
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
        draw(curve, text.path_name(number + 1, path), color=colour, ls=dashes, lw=1.2)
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
    style.title(ax, f"Survival curves of paths chosen for the {text.quantity_name(quantity)}", 70)
    return ax
