"""A reason as one line for each factor, and many reasons as a table of their mean contributions."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from whytree import _words as words
from whytree._render import style
from whytree._render.charts import BarTable, draw_signed_bar
from whytree._render.panel import Panel
from whytree._render.picture import GUTTER, STRIP_WIDTH, TONES, FittedEntry, draw_key, title_height
from whytree._render.sheet import LEADING, PAD, TITLE_LEADING, Sheet, fit, fit_notes, height, width
from whytree._results.usage import Drivers

# The room for a factor's words, for its bar, and for a bar in the table.
_WORDS = 215.0
_BAR = 110.0
_MEAN_BAR = 84.0
_TONE = TONES["unknown"]


def draw_reason(
    panel: Panel,
    lengths: Sequence[float],
    sizes: Sequence[str],
    measure: str,
    rest: str,
    ax: Axes | None,
) -> Axes:
    """Draw each entry's words, its value beside the typical one, and its bar.

    `sizes` are the `lengths` in words, under the heading `measure`. The last is that of the `rest`.
    """
    bars_left = _WORDS + STRIP_WIDTH + 2 * GUTTER
    wide = bars_left + _BAR + PAD + max(map(width, sizes))
    title = fit(panel.title, wide, style.TITLE, bold=True)
    notes = fit_notes(panel.small_print, wide)
    rows = [
        FittedEntry(
            fit(f"{number}. {entry.name}", _WORDS, bold=True, lines=3),
            fit(entry.text, _WORDS, lines=6),
            entry.strip,
        )
        for number, entry in enumerate(panel.entries, 1)
    ]
    heights = [*(row.tall for row in rows), LEADING + PAD]
    top = title_height(title) + LEADING + PAD
    sheet = Sheet(ax, wide, top + sum(heights) + LEADING + 2 * PAD + height(notes))

    sheet.title(0, title, TITLE_LEADING)
    sheet.text(0, top - LEADING - PAD / 2, panel.lead, color=style.MUTED)
    sheet.text(wide, top - LEADING - PAD / 2, measure, color=style.MUTED, ha="right")
    *edges, bottom = sheet.rows(top, heights, wide)
    for row, edge in zip(rows, edges[:-1], strict=True):
        row.draw(sheet, edge, _WORDS + GUTTER, _TONE)
    sheet.text(0, edges[-1] + PAD / 2, rest)
    ends = min(lengths), max(lengths)
    for edge, tall, length, size in zip(edges, heights, lengths, sizes, strict=True):
        middle = edge + tall / 2
        draw_signed_bar(sheet, bars_left, middle, _BAR, length, ends)
        sheet.text(wide, middle - LEADING / 2, size, ha="right")
    draw_key(sheet, panel.key, bottom + PAD, _TONE)
    sheet.note(0, bottom + LEADING + 1.5 * PAD, notes)
    return sheet.ax


def draw_drivers(drivers: Drivers, ax: Axes | None) -> Axes:
    """Draw the mean contributions, for each answer."""
    size_width = max(width(size, style.SMALL) for row in drivers.sizes for size in row)
    cell = _MEAN_BAR + size_width + width("100%", style.SMALL) + 2 * PAD
    table = BarTable(
        ax,
        title=drivers.title,
        lead=drivers.lead,
        names=drivers.names,
        answers=drivers.answers,
        notes=drivers.notes,
        cell=cell + 3 * PAD,
        heading=cell,
        least=420.0,
        trim=3 * PAD,
    )
    sheet = table.sheet
    ends = float(np.min(drivers.means)), float(np.max(drivers.means))
    for left in table.lefts:
        sheet.note(left + cell, table.header, "a factor in", ha="right")
    for row, top in enumerate(table.tops):
        for column, left in enumerate(table.lefts):
            mean = drivers.means[row, column]
            size = drivers.sizes[row][column]
            share = words.whole_percent(drivers.shares[row, column])
            draw_signed_bar(sheet, left, top + LEADING / 2, _MEAN_BAR, mean, ends)
            sheet.text(left + _MEAN_BAR + PAD + size_width, top, size, style.SMALL, ha="right")
            sheet.note(left + cell, top, share, ha="right")
    return sheet.ax
