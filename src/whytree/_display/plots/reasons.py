"""Many reasons as a table of bars: what drives each answer overall."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from whytree._display import words
from whytree._display.plots import style
from whytree._display.plots.reason import draw_bar
from whytree._display.plots.sheet import LEADING, PAD, Sheet, fit, height, width
from whytree._display.wordings.reasons import Drivers
from whytree._results.reason import Reason

_NAMES = 250.0
_BAR = 84.0


def draw(reasons: Sequence[Reason], ax: Axes | None = None) -> Axes:
    """Draw the mean contributions, for each answer."""
    found = Drivers.of(reasons)
    names = [fit(name, _NAMES, lines=2) for name in found.names]
    sizes = max(width(size, style.SMALL) for row in found.sizes for size in row)
    share_at = _BAR + sizes + width("100%", style.SMALL) + 2 * PAD
    cell = share_at + 3 * PAD
    headings = [fit(answer, share_at, bold=True, lines=2) for answer, _ in found.answers]
    left = max(map(width, names)) + 2 * PAD
    wide = max(left + cell * len(headings) - 3 * PAD, 420.0)
    notes = fit(" ".join(found.notes), wide, style.SMALL)
    top = 4.2 * LEADING + max(map(height, headings))
    sheet = Sheet(ax, wide, top + sum(height(name) + PAD for name in names) + PAD + height(notes))

    sheet.text(0, 0, found.title, style.TITLE, fontweight="bold")
    sheet.text(0, 1.3 * LEADING, found.lead, color=style.MUTED)
    for i, (heading, (_, rows)) in enumerate(zip(headings, found.answers, strict=True)):
        x = left + i * cell
        end = sheet.text(x, top - 1.2 * LEADING - height(heading), heading, fontweight="bold")
        sheet.text(x, end, words.count(rows, "row"), style.SMALL, color=style.MUTED)
        sheet.text(x + share_at, end, "a factor in", style.SMALL, color=style.MUTED, ha="right")
    ends = float(np.min(found.means)), float(np.max(found.means))
    for row, name in enumerate(names):
        sheet.divider(top, wide)
        sheet.text(0, top + PAD / 2, name)
        line = top + (height(name) + PAD - LEADING) / 2
        for i, size in enumerate(found.sizes[row]):
            x, share = left + i * cell, words.whole_percent(found.shares[row, i])
            draw_bar(sheet, x, line + LEADING / 2, _BAR, found.means[row, i], ends)
            sheet.text(x + _BAR + PAD + sizes, line, size, style.SMALL, ha="right")
            sheet.text(x + share_at, line, share, style.SMALL, color=style.MUTED, ha="right")
        top += height(name) + PAD
    sheet.divider(top, wide)
    sheet.text(0, top + PAD, notes, style.SMALL, color=style.MUTED)
    return sheet.ax
