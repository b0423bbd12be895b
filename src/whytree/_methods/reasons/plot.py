"""A reason as one line per factor: its words, its value beside the typical one, and its bar."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from whytree import _words as words
from whytree._methods.reasons.drivers import Drivers
from whytree._methods.reasons.result import Reason, ReasonPanel
from whytree._render import style
from whytree._render.picture import STRIP_WIDTH, TONES, draw_key, draw_strip, strip_height
from whytree._render.sheet import LEADING, PAD, Sheet, fit, height, width

_WORDS = 215.0
_BARS = 110.0
_GUTTER = 18.0
_TITLE_LEADING = 16.0
_TONE = TONES["unknown"]

_NAMES = 250.0
_BAR = 84.0


def draw_reason(panel: ReasonPanel, ax: Axes | None = None) -> Axes:
    """Draw the reason."""
    reason, sizes = panel.reason, panel.sizes
    lengths = [factor.contribution for factor in reason.factors]
    lengths.append(reason.score - reason.base - sum(lengths))
    bars_at = _WORDS + STRIP_WIDTH + 2 * _GUTTER
    wide = bars_at + _BARS + PAD + max(width(size) for size in sizes)
    title = fit(panel.title, wide, style.TITLE, bold=True).split("\n")
    notes = "\n".join(fit(note, wide, style.SMALL) for note in panel.statements)
    lines = [
        (fit(f"{n}. {entry.name}", _WORDS, bold=True, lines=3), fit(text, _WORDS, lines=6), entry)
        for n, (entry, text) in enumerate(zip(panel.entries, panel.standings, strict=True), 1)
    ]
    heights = [max(height(a) + height(b), strip_height(entry.strip)) + PAD for a, b, entry in lines]
    top = _TITLE_LEADING * len(title) + LEADING + PAD
    sheet = Sheet(ax, wide, top + sum(heights) + 2 * LEADING + 3 * PAD + height(notes))

    for number, line in enumerate(title):
        sheet.text(0, number * _TITLE_LEADING, line, style.TITLE, fontweight="bold")
    sheet.text(0, top - LEADING - PAD / 2, panel.lead, color=style.MUTED)
    sheet.text(wide, top - LEADING - PAD / 2, panel.measure, color=style.MUTED, ha="right")
    middles = []
    for (name, text, entry), tall in zip(lines, heights, strict=True):
        middles.append(middle := top + tall / 2)
        sheet.divider(top, wide)
        start = middle - (height(name) + height(text)) / 2
        sheet.text(0, sheet.text(0, start, name, fontweight="bold"), text)
        draw_strip(
            sheet, entry.strip, _WORDS + _GUTTER, middle - strip_height(entry.strip) / 2, _TONE
        )
        top += tall
    sheet.divider(top, wide)
    sheet.text(0, top + PAD / 2, f"All other {reason.by}s together")
    middles.append(top + (LEADING + PAD) / 2)
    for middle, length, size in zip(middles, lengths, sizes, strict=True):
        draw_bar(sheet, bars_at, middle, _BARS, length, (min(lengths), max(lengths)))
        sheet.text(wide, middle - LEADING / 2, size, ha="right")
    top += LEADING + PAD
    sheet.divider(top, wide)
    draw_key(sheet, panel.key, top + PAD, _TONE)
    sheet.text(0, top + LEADING + 1.5 * PAD, notes, style.SMALL, color=style.MUTED)
    return sheet.ax


def draw_bar(
    sheet: Sheet, left: float, middle: float, room: float, length: float, ends: tuple[float, float]
) -> None:
    """Draw a bar to the right or the left of zero, on a scale that holds both ends."""
    low, high = min(ends[0], 0.0), max(ends[1], 0.0)
    unit = room / (high - low) if low < high else 0.0
    zero, colour = left - low * unit, style.BLUE if length > 0 else style.ORANGE
    sheet.box(zero + min(length, 0.0) * unit, middle - 4.5, abs(length) * unit, 9, colour)
    sheet.line(zero, middle - 8, zero, middle + 8)


def draw_drivers(reasons: Sequence[Reason], ax: Axes | None = None) -> Axes:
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
