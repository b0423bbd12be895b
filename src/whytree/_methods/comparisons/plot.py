"""A comparison as a sheet: each direction, with a bar for each column that moved."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from whytree._methods.comparisons.wording import Section
from whytree._render import style
from whytree._render.charts import draw_signed_bar
from whytree._render.panel import Panel
from whytree._render.sheet import LEADING, PAD, TITLE_LEADING, Sheet, fit, fit_notes, height

# The room for a column's name, its bar, and its figures.
_NAME = 150.0
_BAR = 150.0
_WIDE = _NAME + _BAR + 250.0
_LINE = LEADING + PAD / 2


def draw_comparison(panel: Panel, sections: Sequence[Section], ax: Axes | None) -> Axes:
    """Draw the sections between a panel's statement and its notes."""
    title = fit(panel.title, _WIDE, style.TITLE, bold=True)
    lead = fit(panel.lead, _WIDE)
    notes = fit_notes(panel.small_print, _WIDE)
    below_title = height(title) * TITLE_LEADING / LEADING + PAD / 2
    top = below_title + height(lead) + PAD
    heights = [*map(_height, sections)]
    sheet = Sheet(ax, _WIDE, top + sum(heights) + PAD + height(notes))

    sheet.title(0, title, TITLE_LEADING)
    sheet.text(0, below_title, lead)
    *edges, bottom = sheet.rows(top, heights, _WIDE)
    for section, edge in zip(sections, edges, strict=True):
        _draw_section(sheet, section, edge + PAD / 2)
    sheet.note(0, bottom + PAD, notes)
    return sheet.ax


def _height(section: Section) -> float:
    texts = [section.title, *section.sentences, *section.tables]
    bars = sum(map(len, section.tables.values()))
    return sum(height(fit(text, _WIDE)) + PAD / 2 for text in texts) + bars * _LINE + PAD


def _draw_section(sheet: Sheet, section: Section, y: float) -> None:
    y = sheet.text(0, y, fit(section.title, _WIDE), fontweight="bold") + PAD / 2
    for sentence in section.sentences:
        y = sheet.text(0, y, fit(sentence, _WIDE)) + PAD / 2
    for lead, bars in section.tables.items():
        y = sheet.text(0, y, fit(lead, _WIDE), color=style.MUTED) + PAD / 2
        ends = min(bar.low for bar in bars), max(bar.high for bar in bars)
        for bar in bars:
            sheet.text(0, y, fit(bar.name, _NAME - PAD, lines=1))
            for length in (bar.low, bar.high):
                draw_signed_bar(sheet, _NAME, y + LEADING / 2, _BAR, length, ends)
            sheet.text(_NAME + _BAR + 2 * PAD, y, bar.text)
            y += _LINE
