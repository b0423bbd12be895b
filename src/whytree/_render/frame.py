"""Charts of what columns do to a score, on a sheet: against a column's values, or in lanes."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from whytree import _words as words
from whytree._columns.observed import Distribution
from whytree._render import style
from whytree._render.axis import ValueAxis, round_numbers
from whytree._render.sheet import LEADING, PAD, TITLE_LEADING, Sheet, fit, fit_notes, height, width

WIDE = 560.0  # of a picture, in points
ROWS_KEY = "Grey bars show where the rows lie."
_NAMES = 170.0  # the most room for the names of lanes
_SLOT = 44.0  # the room for a value that has no place on the axis
_FACTORS = (0.01, 0.1, 0.25, 0.5, 1, 2, 4, 11, 101)
_FEW = 12  # whole numbers, each of which gets a tick
_BARS = 20.0  # the height of the rows' histogram


class Caption(NamedTuple):
    """The words around a picture."""

    title: str
    score: str  # such as 'log-odds of "refused"'
    notes: Sequence[str] = ()
    percent: bool = False  # the score is a logarithm, and its changes are written in percent
    lead: str = ""  # the finding, under the title

    def change(self, size: float, largest: float | None = None) -> str:
        """Write a change of the score: in a table, with the decimals that its `largest` needs."""
        number, most = (100 * np.expm1(x) if self.percent else x for x in (size, largest or size))
        decimals = max(1 - math.floor(math.log10(abs(most) or 1)), 0)
        number = round(float(number), decimals)
        text = words.number(abs(number)) if largest is None else f"{abs(number):,.{decimals}f}"
        text += "%" * self.percent
        sign = "+" if number > 0 else "\N{MINUS SIGN}"
        return sign + text if number else text

    def sheet(self, ax: Axes | None, tall: float, key: Iterable[str]) -> Sheet:
        """Write the words, and leave the room from 0 down to `tall` free."""
        title = fit(self.title, WIDE, style.TITLE, bold=True)
        lead = fit(self.lead, WIDE, lines=None)
        notes = fit_notes(filter(None, [" ".join(key), *self.notes]), WIDE, lines=None)
        head = TITLE_LEADING * len(title.split("\n")) + height(lead) + 2 * PAD
        sheet = Sheet(ax, WIDE, head + tall + PAD + height(notes))
        sheet.ax.set_ylim(*np.subtract(sheet.ax.get_ylim(), head))
        sheet.title(-head, title, TITLE_LEADING)
        sheet.text(0, -height(lead) - 1.5 * PAD, lead)
        sheet.note(0, tall + PAD, notes)
        return sheet


class ScoreAxis:
    """Changes of the score, on an even scale that holds 0 and some `sizes`."""

    def __init__(self, caption: Caption, sizes: ArrayLike) -> None:
        self.caption = caption
        low = float(np.min(sizes, initial=0.0))
        high = float(np.max(sizes, initial=0.0))
        margin = 0.04 * (high - low) or 1.0
        self.ends = (low - margin, high + margin)

    def place(self, sizes: ArrayLike) -> np.ndarray:
        """Place some changes from 0 to 1."""
        return np.asarray(np.interp(np.asarray(sizes, float), self.ends, (0, 1)))

    def ticks(self) -> list[tuple[float, str]]:
        """Return the places of round changes and their words, 0 first."""
        sizes = np.array(round_numbers(self.ends, False))
        if self.caption.percent:
            shares = np.array(round_numbers(np.expm1(self.ends).tolist(), False))
            wide = self.ends[1] - self.ends[0] > 2  # even steps in percent would crowd at the top
            sizes = np.log(_FACTORS) if wide else np.log1p(shares)
        held = [size for size in np.unique(sizes) if self.ends[0] <= size <= self.ends[1]]
        return [(float(self.place(x)), self.caption.change(x)) for x in sorted(held, key=abs)]


def _draw_ticks(
    sheet: Sheet, labels: Iterable[tuple[float, str]], top: float, ends: tuple[float, float]
) -> None:
    """Draw ticks with their words between two ends, but none that would hit an earlier one."""
    taken: list[tuple[float, float]] = []
    for x, text in labels:
        wide = width(text, style.TINY)
        left = max(min(x - wide / 2, ends[1] - wide), ends[0])
        if all(left > end + PAD / 2 or left + wide < start - PAD / 2 for start, end in taken):
            taken.append((left, left + wide))
            sheet.line(x, top, x, top + 3)
            sheet.text(left + wide / 2, top + 3, text, style.TINY, color=style.MUTED, ha="center")


class Lanes:
    """A lane for each name, with the score running to the right and a figure at the end."""

    HEAD = LEADING + PAD / 2
    FOOT = 2 * LEADING + PAD

    def __init__(
        self,
        sheet: Sheet,
        score: ScoreAxis,
        figures: Sequence[tuple[str, str]],
        heading: str,
        tall: float,
    ) -> None:
        names = [fit(name, _NAMES, lines=int(tall // LEADING)) for name, _ in figures]
        self.score = score
        self.left = max(map(width, names)) + 2 * PAD
        self.right = WIDE - max(width(figure, style.SMALL) for _, figure in figures) - 2 * PAD
        *self.tops, bottom = sheet.rows(self.HEAD, [tall] * len(names), WIDE)
        sheet.note(WIDE, 0, heading, ha="right")
        for top, name, (_, figure) in zip(self.tops, names, figures, strict=True):
            sheet.text(0, top + (tall - height(name)) / 2, name)
            sheet.note(WIDE, top + (tall - LEADING) / 2, figure, ha="right")
        zero = float(self.x(0))
        sheet.line(zero, self.HEAD, zero, bottom)
        ticks = [(self.left + at * (self.right - self.left), text) for at, text in score.ticks()]
        _draw_ticks(sheet, ticks, bottom, (0, WIDE))
        below = bottom + LEADING + PAD
        middle = (self.left + self.right) / 2
        room = self.right - self.left - 2 * width("← lowers it") - 2 * PAD
        sheet.text(self.left, below, "← lowers it")
        sheet.text(middle, below, fit(score.caption.score, room, lines=1), ha="center")
        sheet.text(self.right, below, "raises it →", ha="right")

    def x(self, sizes: ArrayLike) -> np.ndarray:
        """Place some changes of the score."""
        return self.left + (self.right - self.left) * self.score.place(sizes)


class Frame:
    """The score running up, against a column's values, above a histogram of the rows.

    Values that have no place on the axis, such as "missing", are `apart`, each with its rows.
    """

    FOOT = _BARS + LEADING + PAD

    def __init__(
        self,
        sheet: Sheet,
        score: ScoreAxis,
        rows: Distribution,
        apart: Sequence[tuple[str, int]],
        box: tuple[float, float, float, float],
    ) -> None:
        left, self.top, wide, self.tall = box
        ticks = max(width(text, style.TINY) for _, text in score.ticks()) + 4
        wide -= ticks
        self.left = left + ticks
        self.score = score
        self.axis = ValueAxis(rows.edges)
        self.slot = min(_SLOT, 0.5 * wide / max(len(apart), 1))
        self.wide = wide - self.slot * len(apart)
        self.slots = self.left + self.wide + self.slot * (np.arange(len(apart)) + 0.6)
        one_each = self.axis.whole and rows.edges[-1] - rows.edges[0] == len(rows.counts)
        held = [rows.edges[bar] + 0.5 for bar in np.flatnonzero(rows.counts)]
        self.few = held if one_each and len(held) <= _FEW else []  # all values that rows hold
        self._draw_score(sheet, wide)
        self._draw_rows(sheet, rows, apart)

    def x(self, values: ArrayLike) -> np.ndarray:
        """Place some of the column's values."""
        return self.left + self.wide * self.axis.place(values)

    def y(self, sizes: ArrayLike) -> np.ndarray:
        """Place some changes of the score."""
        return self.top + self.tall * (1 - self.score.place(sizes))

    def _draw_score(self, sheet: Sheet, wide: float) -> None:
        written: list[float] = []
        for at, text in self.score.ticks():
            y = self.top + self.tall * (1 - at)
            if all(abs(y - other) > LEADING for other in written):
                colour = style.FAINT if written else style.LINE
                ends = [self.left, self.left + wide]
                sheet.ax.plot(ends, [y, y], color=colour, lw=0.8 * sheet.scale, zorder=0.5)
                looks = {"color": style.MUTED, "ha": "right"}
                sheet.text(self.left - 4, y - LEADING / 2, text, style.TINY, **looks)
                written.append(y)

    def _draw_rows(
        self, sheet: Sheet, rows: Distribution, apart: Sequence[tuple[str, int]]
    ) -> None:
        base = self.top + self.tall + _BARS + 2
        counts = np.array(rows.counts)
        bars = _BARS * np.where(counts > 0, np.maximum(counts / max(counts.max(), 1), 0.1), 0)
        fill = style.tint(style.LINE, 0.7)
        sheet.ax.stairs(base - bars, self.x(rows.edges), baseline=base, fill=True, color=fill)
        total = counts.sum() + sum(count for _, count in apart)
        for x, (name, count) in zip(self.slots, apart, strict=True):
            share = words.whole_percent(count / total)
            sheet.text(x, base - LEADING + 3, share, style.TINY, color=style.MUTED, ha="center")
            text = fit(name, 0.9 * self.slot, style.TINY, lines=2)
            sheet.text(x, base + 3, text, style.TINY, color=style.MUTED, ha="center")
        right = self.left + self.wide
        sheet.line(self.left, base, right, base)
        values = self.few or self.axis.ticks()
        ticks = [(float(self.x(value)), words.number(value)) for value in values]
        _draw_ticks(sheet, ticks, base, (self.left - PAD, right + PAD / 2))


def draw_frame(
    ax: Axes | None,
    score: ScoreAxis,
    name: str,
    rows: Distribution,
    apart: Sequence[tuple[str, int]],
    key: str,
) -> tuple[Sheet, Frame]:
    """Fill a picture with one frame, above the `key` that explains it."""
    tall = 230.0
    bottom = LEADING + tall + Frame.FOOT
    sheet = score.caption.sheet(ax, bottom + LEADING, [key, ROWS_KEY])
    frame = Frame(sheet, score, rows, apart, (0, LEADING, WIDE, tall))
    sheet.text(0, -PAD / 2, fit(f"↑ raises the {score.caption.score}", WIDE, lines=1))
    label = frame.axis.named(fit(name, WIDE / 2, lines=1))
    sheet.text(frame.left + frame.wide / 2, bottom, label, ha="center")
    return sheet, frame
