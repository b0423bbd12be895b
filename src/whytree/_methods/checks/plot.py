"""Pictures of the checks: a curve that goes the wrong way, sizes of effects, and shifts."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from whytree._methods.checks.influence_result import Influence
from whytree._methods.checks.pair_verdict import PairVerdict
from whytree._render import style
from whytree._render.panel import Panel

_SIZE = (7.2, 4.8)
_CAPTION_WIDTH = 105
_BESIDE_NAMES = 44  # characters of a title, where long names at the left narrow the axes
_MARGIN = 0.04


def curve(panel: Panel, result: PairVerdict, subject: str, ax: Axes | None) -> Axes:
    """Draw the model's output along the column, for the row that breaks the direction."""
    assert result._curve is not None
    assert result.pair is not None
    starts, outputs, background = result._curve
    ax, move = _framed(panel, ax), result.pair.moves[0]
    if background.edges:
        marks = [move.old, move.new]
        low, high = min(background.edges[0], *marks), max(background.edges[-1], *marks)
        low, high = low - _MARGIN * (high - low), high + _MARGIN * (high - low)
        edges = np.clip([*starts, math.inf], low, high)
        heights = 0.15 * np.array(background.counts) / max(background.counts)
        bars = ax.stairs(heights, background.edges, fill=True, color=style.RULE)
        bars.set(transform=ax.get_xaxis_transform(), label="background rows")
        ax.set_xlim(low, high)
    else:
        marks, edges = (
            [starts.index(move.old), starts.index(move.new)],
            np.arange(len(starts) + 1) - 0.5,
        )
        ax.set_xticks(
            range(len(starts)),
            [style.wrap(start, 12, 2) for start in starts],
            **style.font(style.SMALL),
        )
    ax.stairs(outputs, edges, baseline=None, color=style.BLUE, lw=1.8, label="with all else held")
    ax.plot(marks, result.pair.predictions, "o--", color=style.RED, label="the wrong way")
    room = (max(outputs) - min(outputs)) or abs(outputs[0]) or 1.0
    ax.set_ylim(min(outputs) - 0.25 * room, max(outputs) + 0.2 * room)
    if result.subject.kind in ("probability", "survival"):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.set_yticks(
            [
                tick
                for tick in ax.get_yticks()
                if max(ax.get_ylim()[0], 0) <= tick <= min(ax.get_ylim()[1], 1)
            ]
        )
    ax.set_xlabel(style.wrap(move.feature, 80, 1), **style.font())
    ax.set_ylabel(style.wrap(subject, 40, 2), **style.font())
    ax.legend(frameon=False, fontsize=style.SMALL, ncols=3, loc="upper center")
    return ax


def effects(
    panel: Panel, result: Influence, marks: tuple[str, str], scale: str, ax: Axes | None
) -> Axes:
    """Draw how far the columns move real rows. `marks` name the largest found, and the bound."""
    ax = _framed(panel, ax)
    end = result.bound or 1.0
    colour = style.tint(style.BLUE, 0.6)
    ax.hist(result._effects, 40, range=(0, end), color=colour, label="found in background rows")
    ax.axvline(result.largest, color=style.RED, label=marks[0])
    ax.axvline(result.bound, color=style.GREEN, ls="--", label=marks[1])
    ax.set_xlim(0, (1 + _MARGIN) * end)
    if result.unit == "probability":
        ax.xaxis.set_major_formatter(PercentFormatter(1, symbol=""))
        scale += ", in percentage points"
    ax.set_xlabel(style.wrap(scale, 80), **style.font())
    ax.set_ylabel("rows", **style.font())
    ax.margins(y=0.4)
    ax.legend(frameon=False, fontsize=style.SMALL, loc="upper left")
    return ax


def bars(
    panel: Panel, names: Sequence[str], sizes: Sequence[float], label: str, ax: Axes | None
) -> Axes:
    """Draw one number for each of some columns."""
    ax, places = _framed(panel, ax, _BESIDE_NAMES), range(len(names))
    ax.barh(places, sizes, height=0.65, color=style.BLUE)
    ax.set_yticks(places, [style.wrap(name, 30, 1) for name in names], **style.font(style.SMALL))
    ax.invert_yaxis()
    ax.set_xlabel(style.wrap(label, 80, 2), **style.font())
    return ax


def _framed(panel: Panel, ax: Axes | None, width: int = 66) -> Axes:
    """Return axes with the panel's statement above them, and its sentences below."""
    conditions = [f"{panel.lead} {'; '.join(map(str, panel.entries))}."] if panel.entries else []
    lines = "\n".join(
        style.wrap(note, _CAPTION_WIDTH) for note in [*conditions, *panel.small_print]
    )
    ax = style.axes(ax, _SIZE[0], _SIZE[1] - 0.8 + 0.15 * len(lines.split("\n")))
    style.title(
        ax, f"{panel.status.capitalize()}. {panel.title}" if panel.status else panel.title, width
    )
    font = style.font(style.SMALL, style.MUTED, va="top", linespacing=1.35)
    ax.annotate(
        lines,
        (0, 0),
        (0, -8),
        xycoords=("axes fraction", ax.xaxis.label),
        textcoords="offset points",
        **font,
    )
    return ax
