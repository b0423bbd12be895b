"""A batch as a table of bars: how often its results use each column, for each outcome."""

from matplotlib.axes import Axes

from whytree import _words as words
from whytree._render import style
from whytree._render.charts import BarTable, draw_shares
from whytree._render.sheet import PAD
from whytree._results.usage import Usage

_BAR = 76.0
_CELL = _BAR + 46.0
_RANKED = "The dark part of a bar counts only the first three columns of each result."


def draw_usage(usage: Usage, title: str, summary: str, ax: Axes | None) -> Axes:
    """Draw the shares. The small print starts with `summary`."""
    ranked = [_RANKED] if usage.ranked else []
    table = BarTable(
        ax,
        title=title,
        lead="Share of the rows with each answer",
        names=usage.shares,
        answers=usage.outcomes,
        notes=[summary, *ranked, *usage.notes],
        cell=_CELL,
        heading=_CELL - PAD,
        least=400.0,
    )
    for top, shares in zip(table.tops, usage.shares.values(), strict=True):
        for left, share in zip(table.lefts, shares, strict=True):
            parts = (0, share.used, style.LINE), (0, share.leading, style.MUTED)
            draw_shares(table.sheet, left, top, _BAR, parts)
            table.sheet.text(left + _BAR + 4, top, words.whole_percent(share.used), style.SMALL)
    return table.sheet.ax
