"""Pictures of the checks: a curve that goes the wrong way, and the sizes of effects."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from whytree._columns.meanings import meaning
from whytree._columns.observed import Distribution
from whytree._render import style
from whytree._render.axis import ValueAxis
from whytree._render.charts import framed, use_value_axis
from whytree._render.panel import Panel
from whytree._statements.claims import Promise, is_share, subject
from whytree._statements.conditions import Edit

_MARGIN = 0.04  # of an axis, left free at its ends


def draw_curve(
    panel: Panel,
    ax: Axes | None,
    *,
    about: Promise,
    starts: Sequence[Any],
    outputs: Sequence[float],
    background: Distribution,
    move: Edit,
    predictions: Sequence[float],
) -> Axes:
    """Draw the model's output along a column, in steps, and the move that goes the wrong way."""
    ax = framed(panel, ax)
    if background.edges:
        marks = [move.old, move.new]
        ends = _draw_background(ax, background, marks)
        edges = np.clip([*starts, math.inf], *ends)
        axis = ValueAxis(background.edges, [*ends, *marks])
    else:
        marks = [starts.index(move.old), starts.index(move.new)]
        edges = np.arange(len(starts) + 1) - 0.5
        axis = ValueAxis(())
        labels = [style.wrap(meaning(move.feature).bare(start), 12, 2) for start in starts]
        ax.set_xticks(range(len(starts)), labels, **style.font(style.SMALL))
    ax.stairs(outputs, edges, baseline=None, color=style.BLUE, lw=1.8, label="with all else held")
    ax.plot(marks, predictions, "o--", color=style.RED, label="the wrong way")
    room = (max(outputs) - min(outputs)) or abs(outputs[0]) or 1.0
    low, high = ax.set_ylim(min(outputs) - 0.25 * room, max(outputs) + 0.2 * room)
    if is_share(about):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.set_yticks([tick for tick in ax.get_yticks() if max(low, 0) <= tick <= min(high, 1)])
    use_value_axis(ax, meaning(move.feature).heading, axis)
    ax.set_ylabel(style.wrap(subject(about), 40, 2), **style.font())
    ax.legend(frameon=False, fontsize=style.SMALL, ncols=3, loc="upper center")
    return ax


def _draw_background(
    ax: Axes, background: Distribution, marks: Sequence[float]
) -> tuple[float, float]:
    """Draw a low histogram, and return the ends of an axis that holds it and the marks."""
    heights = 0.15 * np.array(background.counts) / max(background.counts)
    bars = ax.stairs(heights, background.edges, fill=True, color=style.RULE)
    bars.set(transform=ax.get_xaxis_transform(), label="background rows")
    low = min(background.edges[0], *marks)
    high = max(background.edges[-1], *marks)
    margin = _MARGIN * (high - low)
    return ax.set_xlim(low - margin, high + margin)


def draw_effects(
    panel: Panel,
    ax: Axes | None,
    *,
    effects: Sequence[float],
    largest: tuple[float, str],
    bound: tuple[float, str],
    scale: str,
    in_points: bool,
) -> Axes:
    """Draw how far some columns move real rows. `largest` and `bound` come with their labels."""
    ax = framed(panel, ax)
    end = bound[0] or 1.0
    colour = style.tint(style.BLUE, 0.6)
    if effects:  # they are stored only with the rows
        ax.hist(effects, 40, range=(0, end), color=colour, label="found in background rows")
    ax.axvline(largest[0], color=style.RED, label=f"largest found: {largest[1]}")
    ax.axvline(bound[0], color=style.GREEN, ls="--", label=f"proved at most: {bound[1]}")
    ax.set_xlim(0, (1 + _MARGIN) * end)
    if in_points:
        ax.xaxis.set_major_formatter(PercentFormatter(1, symbol=""))
        scale += ", in percentage points"
    ax.set_xlabel(style.wrap(f"change in {scale}", 80), **style.font())
    ax.set_ylabel("rows", **style.font())
    ax.margins(y=0.4)
    ax.legend(frameon=False, fontsize=style.SMALL, loc="upper left")
    return ax
