"""A difference as a table: each carrier of the gap, how its values moved, and its bar."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from whytree._render import style
from whytree._render.charts import draw_signed_bar
from whytree._render.panel import Panel
from whytree._render.sheet import LEADING, PAD, TITLE_LEADING, Sheet, fit, fit_notes, height, width

# The room for a carrier's words, and for its bar.
_WORDS = 290.0
_BAR = 160.0


def draw_difference(
    panel: Panel, lines: Sequence[tuple[str, float, str, str]], ax: Axes | None
) -> Axes:
    """Draw lines, each a name, a contribution, that in words, and how the values moved."""
    names, lengths, sizes, moves = zip(*lines, strict=True)
    left = _WORDS + 2 * PAD
    wide = left + _BAR + 2 * PAD + max(map(width, sizes))
    title = fit(panel.title, wide, style.TITLE, bold=True)
    lead = fit(panel.lead, wide)
    notes = fit_notes(panel.small_print, wide)
    labels = [fit(name, _WORDS, bold=True, lines=2) for name in names]
    details = [fit(move, _WORDS, style.SMALL) if move else "" for move in moves]
    heights = [height(a) + height(b) + PAD for a, b in zip(labels, details, strict=True)]
    below_title = height(title) * TITLE_LEADING / LEADING + PAD / 2
    top = below_title + height(lead) + PAD
    sheet = Sheet(ax, wide, top + sum(heights) + PAD + height(notes))

    sheet.title(0, title, TITLE_LEADING)
    sheet.text(0, below_title, lead, color=style.MUTED)
    *edges, bottom = sheet.rows(top, heights, wide)
    ends = min(lengths), max(lengths)
    for i, edge in enumerate(edges):
        below_label = sheet.text(0, edge + PAD / 2, labels[i], fontweight="bold")
        sheet.note(0, below_label, details[i])
        middle = edge + heights[i] / 2
        draw_signed_bar(sheet, left, middle, _BAR, lengths[i], ends)
        sheet.text(left + _BAR + 2 * PAD, middle - LEADING / 2, sizes[i])
    sheet.note(0, bottom + PAD, notes)
    return sheet.ax
