"""The shapes that many plots share: bars in tables, and axes between a title and a caption."""

from collections.abc import Iterable, Sequence

from matplotlib.axes import Axes

from whytree import _words as words
from whytree._render import style
from whytree._render.axis import ValueAxis, round_numbers
from whytree._render.panel import Panel
from whytree._render.sheet import LEADING, PAD, Sheet, fit, fit_notes, height, width

_NAMES = 250.0  # the most room for the names of a table's rows, in points
_FRAME = (7.2, 4.0)  # inches, without the caption
_WORDS = 445.0  # the room for its title and its caption, in points


class BarTable:
    """A table with a row for each name and a column for each answer, whose cells are left empty.

    Parameters
    ----------
    answers : sequence of tuple
        Each answer, and how many rows have it.
    cell, heading : float
        The distance from one column to the next, and the room for a column's heading.
    least : float
        The width of the narrowest table.
    trim : float
        The space at the end of a cell, which the last column does not need.

    Attributes
    ----------
    sheet : Sheet
    lefts, tops : list of float
        Where each column starts, and the top of the line of text in each row's cells.
    header : float
        The top of the line that counts each answer's rows.
    """

    def __init__(
        self,
        ax: Axes | None,
        *,
        title: str,
        lead: str,
        names: Iterable[str],
        answers: Sequence[tuple[str, int]],
        notes: Sequence[str],
        cell: float,
        heading: float,
        least: float,
        trim: float = 0.0,
    ) -> None:
        labels = [fit(name, _NAMES, lines=2) for name in names]
        headings = [fit(answer, heading, bold=True, lines=2) for answer, _ in answers]
        heights = [height(label) + PAD for label in labels]
        left = max(map(width, labels), default=0.0) + 2 * PAD
        wide = max(left + cell * len(answers) - trim, least)
        top = 4.2 * LEADING + max(map(height, headings), default=0.0)
        small_print = fit_notes([" ".join(notes)], wide)
        self.sheet = sheet = Sheet(ax, wide, top + sum(heights) + PAD + height(small_print))
        self.lefts = [left + i * cell for i in range(len(answers))]
        self.header = top - 1.2 * LEADING

        sheet.title(0, title)
        sheet.text(0, 1.3 * LEADING, lead, color=style.MUTED)
        for x, text, (_, rows) in zip(self.lefts, headings, answers, strict=True):
            sheet.text(x, self.header - height(text), text, fontweight="bold")
            sheet.note(x, self.header, words.count(rows, "row"))
        *edges, bottom = sheet.rows(top, heights, wide)
        self.tops = []
        for label, edge, tall in zip(labels, edges, heights, strict=True):
            sheet.text(0, edge + PAD / 2, label)
            self.tops.append(edge + (tall - LEADING) / 2)
        sheet.note(0, bottom + PAD, small_print)


def draw_shares(
    sheet: Sheet,
    left: float,
    top: float,
    room: float,
    parts: Iterable[tuple[float, float, str]],
    inset: float = 2.5,
    track: str = style.FAINT,
) -> None:
    """Draw a track on a line of text, and on it some parts: each a start, a share and a colour."""
    for start, share, colour in [(0.0, 1.0, track), *parts]:
        sheet.box(left + room * start, top + inset, room * share, LEADING - 2 * inset, colour)


def draw_signed_bar(
    sheet: Sheet, left: float, middle: float, room: float, length: float, ends: tuple[float, float]
) -> None:
    """Draw a bar to the right or the left of zero, on a scale that holds both ends."""
    low = min(ends[0], 0.0)
    high = max(ends[1], 0.0)
    unit = room / (high - low) if low < high else 0.0
    zero = left - low * unit
    colour = style.BLUE if length > 0 else style.ORANGE
    sheet.box(zero + min(length, 0.0) * unit, middle - 4.5, abs(length) * unit, 9, colour)
    sheet.line(zero, middle - 8, zero, middle + 8)


def framed(panel: Panel, ax: Axes | None) -> Axes:
    """Return axes with the panel's statement above them, and its sentences below."""
    sentences = panel.small_print
    if panel.entries:
        conditions = "; ".join(map(str, panel.entries))
        sentences = [f"{panel.lead} {conditions}.", *sentences]
    caption = fit_notes(sentences, _WORDS, lines=None)
    ax = style.axes(ax, _FRAME[0], _FRAME[1] + 0.15 * len(caption.split("\n")))
    title = f"{panel.status.capitalize()}. {panel.title}" if panel.status else panel.title
    title = fit(title, _WORDS, style.TITLE, bold=True, lines=None)
    ax.set_title(title, loc="left", **style.font(style.TITLE, fontweight="bold"))
    ax.annotate(
        caption,
        (0, 0),
        (0, -8),
        xycoords=("axes fraction", ax.xaxis.label),
        textcoords="offset points",
        **style.font(style.SMALL, style.MUTED, va="top", linespacing=1.35),
    )
    return ax


def use_value_axis(ax: Axes, name: str, axis: ValueAxis) -> None:
    """Name the x axis after a column, and space it as the column's other pictures are."""
    ax.set_xlabel(axis.named(style.wrap(name, 60, 1)), **style.font())
    if axis.uneven:
        ax.set_xscale("function", functions=(axis.place, axis.value))
    if len(axis.edges):
        ends = axis.value([0, 1]).tolist()
        ticks = axis.ticks() if axis.uneven else round_numbers(ends, axis.whole)
        ax.set_xticks(ticks, [words.number(tick) for tick in ticks])
