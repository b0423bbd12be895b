"""A batch as a table of bars: how often its results use each column, for each outcome."""

from typing import Any

from matplotlib.axes import Axes

from whytree import _words as words
from whytree._methods.counterfactuals.result import Counterfactual
from whytree._methods.paths.result import PathSummary
from whytree._render import style
from whytree._render.sheet import LEADING, PAD, Sheet, fit, height, width
from whytree._results.batch import Batch
from whytree._results.usage import Share, columns_of, outcomes_of, summary, usage

_NAMES = 250.0
_BAR = 76.0
_CELL = _BAR + 46.0
_RANKED = "The dark part of a bar counts only the first three columns of each result."
_SUBJECTS = {Counterfactual: "counterfactuals change", PathSummary: "paths test"}


def draw(batch: Batch[Any], ax: Axes | None = None) -> Axes:
    """Draw the batch."""
    found = usage(outcomes_of(batch), [columns_of(result) for result in batch])
    names = [fit(name, _NAMES, lines=2) for name in found.shares]
    headings = [fit(outcome, _CELL - PAD, bold=True, lines=2) for outcome, _ in found.outcomes]
    left = max(map(width, names), default=0.0) + 2 * PAD
    wide = max(left + _CELL * len(headings), 400.0)
    ranked = [_RANKED] if found.ranked else []
    notes = fit(" ".join([summary(batch), *ranked, *found.notes]), wide, style.SMALL)
    top = 4.2 * LEADING + max(map(height, headings), default=0.0)
    sheet = Sheet(ax, wide, top + sum(height(n) + PAD for n in names) + PAD + height(notes))

    subject = _SUBJECTS.get(type(batch[0]), "rules use") if batch else "rules use"
    sheet.text(0, 0, f"The columns that the {subject} most", style.TITLE, fontweight="bold")
    sheet.text(0, 1.3 * LEADING, "Share of the rows with each answer", color=style.MUTED)
    for i, (heading, (_, rows)) in enumerate(zip(headings, found.outcomes, strict=True)):
        x = left + i * _CELL
        end = sheet.text(x, top - 1.2 * LEADING - height(heading), heading, fontweight="bold")
        sheet.text(x, end, words.count(rows, "row"), style.SMALL, color=style.MUTED)
    for name, shares in zip(names, found.shares.values(), strict=True):
        sheet.divider(top, wide)
        sheet.text(0, top + PAD / 2, name)
        for i, share in enumerate(shares):
            _draw_bar(sheet, left + i * _CELL, top + (height(name) + PAD - LEADING) / 2, share)
        top += height(name) + PAD
    sheet.divider(top, wide)
    sheet.text(0, top + PAD, notes, style.SMALL, color=style.MUTED)
    return sheet.ax


def _draw_bar(sheet: Sheet, x: float, top: float, share: Share) -> None:
    sheet.box(x, top + 2.5, _BAR, LEADING - 5, style.FAINT)
    sheet.box(x, top + 2.5, _BAR * share.used, LEADING - 5, style.LINE)
    sheet.box(x, top + 2.5, _BAR * share.leading, LEADING - 5, style.MUTED)
    sheet.text(x + _BAR + 4, top, words.whole_percent(share.used), style.SMALL)
