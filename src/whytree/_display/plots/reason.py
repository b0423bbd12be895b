"""A reason as one line per factor: its words, its value beside the typical one, and its bar."""

from matplotlib.axes import Axes

from whytree._display.plots import strip, style
from whytree._display.plots.panel import draw_key
from whytree._display.plots.sheet import LEADING, PAD, Sheet, fit, height, width
from whytree._display.wordings.reason import ReasonPanel

_WORDS = 215.0
_BARS = 110.0
_GUTTER = 18.0
_TITLE_LEADING = 16.0
_TONE = strip.TONES["unknown"]


def draw(panel: ReasonPanel, ax: Axes | None = None) -> Axes:
    """Draw the reason."""
    reason, sizes = panel.reason, panel.sizes
    lengths = [factor.contribution for factor in reason.factors]
    lengths.append(reason.score - reason.base - sum(lengths))
    bars_at = _WORDS + strip.WIDE + 2 * _GUTTER
    wide = bars_at + _BARS + PAD + max(width(size) for size in sizes)
    title = fit(panel.title, wide, style.TITLE, bold=True).split("\n")
    notes = "\n".join(fit(note, wide, style.SMALL) for note in panel.statements)
    lines = [
        (fit(f"{n}. {entry.name}", _WORDS, bold=True, lines=3), fit(text, _WORDS, lines=6), entry)
        for n, (entry, text) in enumerate(zip(panel.entries, panel.standings, strict=True), 1)
    ]
    heights = [max(height(a) + height(b), strip.tall(entry.strip)) + PAD for a, b, entry in lines]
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
        strip.draw(
            sheet, entry.strip, _WORDS + _GUTTER, middle - strip.tall(entry.strip) / 2, _TONE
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
