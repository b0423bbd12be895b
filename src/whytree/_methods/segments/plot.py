"""Segments as a table: each one's conditions, its precision, and what it adds to the recall."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from whytree import _words as words
from whytree._render import style
from whytree._render.charts import draw_shares
from whytree._render.panel import Panel
from whytree._render.sheet import LEADING, PAD, Sheet, fit, fit_notes, height, width

_NUMBER = 16.0  # the room for a segment's number
_RULES = (200.0, 320.0)  # the least and the most room for conditions
_BAR = 110.0
_CELL = _BAR + 3 * PAD


class SegmentLine(NamedTuple):
    """One row of the table."""

    conditions: Sequence[str]
    precision: float
    label: str  # the precision in words
    added_recall: float


def draw_segments(
    panel: Panel,
    lines: Sequence[SegmentLine],
    headings: tuple[str, str],
    base_rate: float,
    ax: Axes | None,
) -> Axes:
    """Draw two columns of bars under their headings, between the panel's title and its notes."""
    rules = ["\n".join(fit(text, _RULES[1], lines=4) for text in line.conditions) for line in lines]
    left = _NUMBER + max(_RULES[0], *map(width, rules)) + 3 * PAD
    wide = left + _CELL + _BAR
    title = fit(panel.title, wide, style.TITLE, bold=True)
    notes = fit_notes(panel.small_print, wide)
    heights = [max(height(rule), 2 * LEADING) + 2 * PAD for rule in rules]
    top = height(title) + 2 * LEADING + 2 * PAD
    sheet = Sheet(ax, wide, top + sum(heights) + PAD + height(notes))

    sheet.title(0, title)
    for x, heading in zip((left, left + _CELL), headings, strict=True):
        sheet.note(x, top - 2 * LEADING - PAD / 2, heading)
    *edges, bottom = sheet.rows(top, heights, wide)
    recall = 0.0
    for number, (line, rule, edge) in enumerate(zip(lines, rules, edges, strict=True), start=1):
        y = edge + PAD
        sheet.text(0, y, f"{number}.", fontweight="bold")
        sheet.text(_NUMBER, y, rule)
        _draw_bar(sheet, left, y, 0, line.precision, line.label)
        sheet.box(left + _BAR * base_rate - 0.6, y, 1.2, LEADING, style.INK)
        added = f"+{words.percent(line.added_recall)}"
        _draw_bar(sheet, left + _CELL, y, recall, line.added_recall, added)
        recall += line.added_recall
    sheet.note(0, bottom + PAD, notes)
    return sheet.ax


def _draw_bar(sheet: Sheet, x: float, top: float, start: float, share: float, label: str) -> None:
    parts = (0, start, style.LINE), (start, share, style.ORANGE)
    draw_shares(sheet, x, top, _BAR, parts, inset=2)
    sheet.text(x, top + LEADING, label, style.SMALL)
