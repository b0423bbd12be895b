"""The paths behind one condition of a LionForests rule: a bar each, or stacked."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._columns.observed import ColumnView
from whytree._render import style
from whytree._render.axis import ValueAxis
from whytree._render.charts import use_value_axis
from whytree._statements.conditions import Condition

_KEPT = style.BLUE
_DROPPED = style.LINE
_RULE = style.ORANGE
_BAND: dict[str, Any] = {"facecolor": style.tint(_RULE, 0.25), "edgecolor": _RULE, "linewidth": 1.2}
_ROW: dict[str, Any] = {"color": style.INK, "linewidth": 1.4, "linestyle": (0, (3, 2))}
_MOST_CATEGORIES = 20
_MOST_SEPARATE = 60  # bars with a gap between them; with more, gaps would only flicker


class ColumnPaths(NamedTuple):
    """The paths that test one column: their `ends`, or which `categories` each has `admitted`."""

    kept: np.ndarray
    ends: np.ndarray
    categories: tuple[Any, ...]
    admitted: np.ndarray


class _Pieces(NamedTuple):
    """An axis, cut into pieces."""

    edges: np.ndarray
    admitted: np.ndarray  # (paths, pieces)
    inside: list[tuple[float, float]]  # the spans that the rule admits
    own: float | None  # where the row lies


def draw_ranges(
    condition: Condition, ranges: ColumnPaths, view: ColumnView, area: bool, ax: Axes | None
) -> Axes:
    """Draw the paths that test one column, their intersection, and the row."""
    ax = style.axes(ax, 7.5, 4.2)
    lay_out = _categories if ranges.categories else _numbers
    edges, admitted, inside, own = lay_out(ax, condition, ranges, view)
    draw = _stack if area else _bars
    draw(ax, edges, admitted, ranges.kept)
    top = 1.06 * len(ranges.kept)
    for low, high in inside:
        ax.axvspan(low, high, zorder=0, **_BAND)
        ax.vlines([low, high], 0, top, color=_RULE, linewidth=_BAND["linewidth"], zorder=3)
    if own is not None:
        ax.axvline(own, zorder=4, **_ROW)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0, top))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
    counted = "Paths that admit the value" if area else "Paths that test this column"
    ax.set_ylabel(counted, **style.font(style.SMALL, style.MUTED))
    _legend(ax, ranges, view, bool(inside), own is not None)
    heading = style.font(style.TITLE, fontweight="bold")
    ax.set_title(style.wrap(condition, 66, 2), loc="left", pad=24, **heading)  # above the legend
    return ax


def _numbers(ax: Axes, condition: Condition, ranges: ColumnPaths, view: ColumnView) -> _Pieces:
    """Cut the axis at every end of a range. Open ranges run to the edge of the picture."""
    meant = meaning(view.feature)
    placed = view.value is not None and math.isfinite(view.value) and view.value not in meant.codes
    own = [float(view.value)] if placed else []
    marks = [*view.distribution.edges, *own, *ranges.ends[np.isfinite(ranges.ends)]] or [0.0]
    margin = 0.03 * (max(marks) - min(marks)) or max(0.5, abs(marks[0]) / 2)
    low = min(marks) - margin
    high = max(marks) + margin
    ends = ranges.ends.clip(low, high)
    edges = np.unique([low, high, *ends[~np.isnan(ends)]])
    admitted = (ends[:, :1] <= edges[:-1]) & (edges[1:] <= ends[:, 1:])
    span = max(condition._span.low, low), min(condition._span.high, high)
    use_value_axis(ax, meant.heading, ValueAxis(view.distribution.edges, [low, high, *own]))
    spans = [span] if condition.categories is None else []
    return _Pieces(edges, admitted, spans, own[0] if own else None)


def _categories(ax: Axes, condition: Condition, ranges: ColumnPaths, view: ColumnView) -> _Pieces:
    """Give each category a piece: the row's own, then those that most kept paths admit."""
    names = ranges.categories
    counts = ranges.admitted[ranges.kept].sum(axis=0)
    is_own = np.array([name == view.value for name in names])
    order = np.lexsort((-ranges.admitted.sum(axis=0), -counts, ~is_own))
    if len(order) > _MOST_CATEGORIES:  # the ends of the order say the most
        order = np.delete(order, slice(_MOST_CATEGORIES // 2, -_MOST_CATEGORIES // 2))
    labels = [_short(view.feature, names[i]) for i in order]
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    options: dict[str, Any] = slant if len(labels) * max(map(len, labels)) > 80 else {}
    ax.set_xticks(np.arange(len(order)) + 0.5, labels, **style.font(style.SMALL, **options))
    shown = f" ({len(order)} of {len(names):,} categories)" if len(order) < len(names) else ""
    ax.set_xlabel(style.wrap(meaning(view.feature).title, 60, 1) + shown, **style.font())
    ax.vlines(range(1, len(order)), 0, len(ranges.kept), color=style.PAPER, zorder=2)
    inside = _runs(np.array([[condition._admits(names[i]) for i in order]]))
    spans = [(float(start), float(end)) for _, start, end in inside]
    own = 0.5 if is_own.any() else None
    return _Pieces(np.arange(len(order) + 1.0), ranges.admitted[:, order], spans, own)


def _short(column: str, value: Any) -> str:
    return "(missing)" if value is None else style.wrap(meaning(column).bare(value), 20, 1)


def _runs(flags: np.ndarray) -> list[tuple[int, int, int]]:
    """List each run of true values by its row, its start and its end."""
    rows, places = np.nonzero(np.diff(flags, axis=1, prepend=False, append=False))
    return [*zip(rows[::2].tolist(), places[::2].tolist(), places[1::2].tolist(), strict=True)]


def _bars(ax: Axes, edges: np.ndarray, admitted: np.ndarray, kept: np.ndarray) -> None:
    """Draw the kept paths at the bottom, and each group in the order of its ends."""
    first = admitted.argmax(axis=1)
    last = -admitted[:, ::-1].argmax(axis=1)
    order = np.lexsort((-last, first, last < 0, ~kept))
    gap = 0.15 if len(kept) <= _MOST_SEPARATE else 0.0
    runs = _runs(admitted[order])
    corners = [
        [(edges[x], row + y) for x, y in ((a, gap), (b, gap), (b, 1 - gap), (a, 1 - gap))]
        for row, a, b in runs
    ]
    colours = [_KEPT if kept[order[row]] else _DROPPED for row, _, _ in runs]
    ax.add_collection(PolyCollection(corners, facecolors=colours, linewidths=0, antialiased=False))


def _stack(ax: Axes, edges: np.ndarray, admitted: np.ndarray, kept: np.ndarray) -> None:
    lower = admitted[kept].sum(axis=0)
    ax.stairs(admitted.sum(axis=0), edges, baseline=lower, fill=True, color=_DROPPED, linewidth=0)
    ax.stairs(lower, edges, fill=True, color=_KEPT, linewidth=0)


def _legend(ax: Axes, ranges: ColumnPaths, view: ColumnView, inside: bool, own: bool) -> None:
    n_kept = int(ranges.kept.sum())
    n_dropped = len(ranges.kept) - n_kept
    entries = {
        words.count(n_kept, "kept path"): Patch(color=_KEPT),
        **({f"{n_dropped:,} dropped": Patch(color=_DROPPED)} if n_dropped else {}),
        **({"Intersection of the kept": Patch(**_BAND)} if inside else {}),
        f"This row: {_short(view.feature, view.value)}": Line2D([], [], visible=own, **_ROW),
    }
    legend = ax.legend(
        entries.values(),
        entries.keys(),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=len(entries),
        frameon=False,
        borderaxespad=0.3,
        borderpad=0,
        handlelength=1.4,
        columnspacing=1.4,
        fontsize=style.SMALL,
    )
    for text in legend.get_texts():
        text.set(**style.font(style.SMALL))
