"""A reason as one line for each factor, and many reasons as a table of their factors."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from whytree import _words as words
from whytree._methods.reasons.drivers import Drivers
from whytree._render import style
from whytree._render.charts import BarTable, draw_shares, draw_signed_bar
from whytree._render.panel import Panel
from whytree._render.picture import GUTTER, STRIP_WIDTH, TONES, FittedEntry, draw_key, title_height
from whytree._render.sheet import LEADING, PAD, TITLE_LEADING, Sheet, fit, fit_notes, height, width

# The room for a factor's words, for its bar, and for a bar in the table.
_WORDS = 215.0
_BAR = 110.0
_SHARE_BAR = 84.0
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
    """Draw how often each factor is named, and how much it then counts, for each answer."""
    sizes = [size for row in drivers.sizes for size in row]
    share_end = _SHARE_BAR + PAD + width("100%", style.SMALL)
    cell = share_end + PAD + max(width(text, style.SMALL) for text in ["mean", *sizes])
    table = BarTable(
        ax,
        title=drivers.title,
        lead="Share of the rows with each answer",
        names=drivers.names,
        answers=drivers.answers,
        notes=[f"Beside each share is {drivers.lead}.", *drivers.notes],
        cell=cell + 3 * PAD,
        heading=cell,
        least=420.0,
        trim=3 * PAD,
    )
    sheet = table.sheet
    for left in table.lefts:
        sheet.note(left + cell, table.header, "mean", ha="right")
    for top, shares, texts in zip(table.tops, drivers.shares, drivers.sizes, strict=True):
        for left, share, size in zip(table.lefts, shares, texts, strict=True):
            draw_shares(sheet, left, top, _SHARE_BAR, [(0, share, style.BLUE)])
            sheet.text(left + share_end, top, words.whole_percent(share), style.SMALL, ha="right")
            sheet.note(left + cell, top, size, ha="right")
    return sheet.ax
