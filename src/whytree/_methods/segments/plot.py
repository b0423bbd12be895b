"""Segments as a table: each one's conditions, its precision, and what it adds to the recall."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from whytree import _words as words
from whytree._methods.segments.result import Segments
from whytree._render import style
from whytree._render.sheet import LEADING, PAD, Sheet, fit, height, width

_NUMBER = 16.0
_RULES = (200.0, 320.0)  # the least and the most room for conditions
_BAR = 110.0
_CELL = _BAR + 3 * PAD


def draw(
    found: Segments, title: str, headings: Sequence[str], notes: Sequence[str], ax: Axes | None
) -> Axes:
    """Draw the segments under the headings of the two columns of bars."""
    rules = ["\n".join(fit(str(c), _RULES[1], lines=4) for c in s.conditions) for s in found]
    left = _NUMBER + max(_RULES[0], *map(width, rules)) + 3 * PAD
    wide = left + _CELL + _BAR
    title = fit(title, wide, style.TITLE, bold=True)
    small = "\n".join(fit(note, wide, style.SMALL) for note in notes)
    talls = [max(height(rule), 2 * LEADING) + 2 * PAD for rule in rules]
    top = height(title) + 2 * LEADING + 2 * PAD
    sheet = Sheet(ax, wide, top + sum(talls) + PAD + height(small))

    sheet.text(0, 0, title, style.TITLE, fontweight="bold")
    for x, heading in zip((left, left + _CELL), headings, strict=True):
        sheet.text(x, top - 2 * LEADING - PAD / 2, heading, style.SMALL, color=style.MUTED)
    recall = 0.0
    for number, (segment, rule, tall) in enumerate(zip(found, rules, talls, strict=True), start=1):
        sheet.divider(top, wide)
        sheet.text(0, top + PAD, f"{number}.", fontweight="bold")
        sheet.text(_NUMBER, top + PAD, rule)
        share = f"{words.percent(segment.precision)} of {words.count(segment.rows, 'row')}"
        _draw_bar(sheet, left, top + PAD, 0, segment.precision, share)
        sheet.box(left + _BAR * found.base_rate - 0.6, top + PAD, 1.2, LEADING, style.INK)
        added = f"+{words.percent(segment.added_recall)}"
        _draw_bar(sheet, left + _CELL, top + PAD, recall, segment.added_recall, added)
        top, recall = top + tall, recall + segment.added_recall
    sheet.divider(top, wide)
    sheet.text(0, top + PAD, small, style.SMALL, color=style.MUTED)
    return sheet.ax


def _draw_bar(sheet: Sheet, x: float, top: float, start: float, share: float, label: str) -> None:
    sheet.box(x, top + 2, _BAR, LEADING - 4, style.FAINT)
    sheet.box(x, top + 2, _BAR * start, LEADING - 4, style.LINE)
    sheet.box(x + _BAR * start, top + 2, _BAR * share, LEADING - 4, style.ORANGE)
    sheet.text(x, top + LEADING, label, style.SMALL)
