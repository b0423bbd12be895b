"""Draw a panel: a badge and a statement, one line per column, a key, and the small print."""

from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch

from whytree._display.plots import strip, style
from whytree._display.plots.sheet import LEADING, PAD, Sheet, fit, height, width
from whytree._display.plots.strip import TONES, Tone
from whytree._display.strips import Strip
from whytree._display.wording import Entry, Panel

_WORDS = (150.0, 230.0)  # the least and the most room for names and conditions
_GUTTER = 18.0
_TITLE_LEADING = 16.0
_HEADING = LEADING + PAD


class _Row(NamedTuple):
    """An entry, wrapped to fit. The first of each concept has a heading."""

    heading: str
    name: str
    text: str
    strip: Strip

    @property
    def body(self) -> float:
        return max(height(self.name) + height(self.text), strip.tall(self.strip)) + PAD

    @property
    def tall(self) -> float:
        return self.body + _HEADING if self.heading else self.body


class _Layout:
    """A panel whose words are wrapped, so that its height is known before it is drawn."""

    def __init__(self, panel: Panel, room: float) -> None:
        self.panel, self.wide = panel, room + _GUTTER + strip.WIDE
        self.badge = width(panel.status.upper(), style.SMALL, bold=True) + 2 * PAD
        title_room = self.wide - self.badge - _GUTTER
        # No sentence is cut short, since its end may be a term of the proof.
        self.title = fit(panel.title, title_room, style.TITLE, bold=True, lines=None).split("\n")
        self.lead = fit(panel.lead, self.wide, lines=None)
        self.rows = [
            _Row(
                fit(concept, self.wide, lines=1) if concept and entry is entries[0] else "",
                fit(_name(panel, entry), room, bold=True, lines=3),
                fit(entry.text, room, lines=None),
                entry.strip,
            )
            for concept, entries in panel.groups.items()
            for entry in entries
        ]
        self.parts = [_Layout(part, room) for part in panel.parts]
        self.notes = "\n".join(
            fit(note, self.wide, style.SMALL, lines=None) for note in panel.small_print
        )
        self.head = _TITLE_LEADING * len(self.title) + height(self.lead) + PAD
        self.key = PAD + LEADING + PAD / 2 if panel.key else PAD
        body = sum(row.tall for row in self.rows) + sum(part.tall + _GUTTER for part in self.parts)
        self.tall: float = self.head + body + self.key + height(self.notes)

    def draw(self, sheet: Sheet, top: float) -> None:
        tone = TONES[self.panel.tone]
        for number, line in enumerate(self.title):
            sheet.text(0, top + number * _TITLE_LEADING, line, style.TITLE, fontweight="bold")
        sheet.text(0, top + _TITLE_LEADING * len(self.title), self.lead, color=style.MUTED)
        if self.panel.status:
            left = self.wide - self.badge
            _draw_badge(sheet, self.panel.status.upper(), left, top, self.badge, tone)
        top += self.head
        for row in self.rows:
            _draw_row(sheet, row, top, self.wide, tone)
            top += row.tall
        sheet.divider(top, self.wide)
        draw_key(sheet, self.panel.key, top + PAD, tone)
        top += self.key
        for part in self.parts:
            part.draw(sheet, top)
            top += part.tall + _GUTTER
        sheet.text(0, top, self.notes, style.SMALL, color=style.MUTED)


def draw(panel: Panel, ax: Axes | None = None) -> Axes:
    """Draw a panel, on a new figure of its own size unless there are axes."""
    layout = _Layout(panel, min(_room(panel), _WORDS[1]))
    sheet = Sheet(ax, layout.wide, layout.tall)
    layout.draw(sheet, 0.0)
    return sheet.ax


def _room(panel: Panel) -> float:
    needed = [max(width(_name(panel, e), bold=True), width(e.text)) for e in panel.entries]
    return max([_WORDS[0], *needed, *map(_room, panel.parts)])


def _name(panel: Panel, entry: Entry) -> str:
    return f"{panel.entries.index(entry) + 1}. {entry.name}" if panel.numbered else entry.name


def _draw_row(sheet: Sheet, row: _Row, top: float, wide: float, tone: Tone) -> None:
    if row.heading:
        sheet.box(0, top, wide, _HEADING, style.FAINT)
        sheet.text(PAD / 2, top + PAD / 2, row.heading, style.SMALL, fontweight="bold")
        top += _HEADING
    else:
        sheet.divider(top, wide)
    middle = top + row.body / 2
    words_top = middle - (height(row.name) + height(row.text)) / 2
    sheet.text(0, sheet.text(0, words_top, row.name, fontweight="bold"), row.text)
    strip.draw(sheet, row.strip, wide - strip.WIDE, middle - strip.tall(row.strip) / 2, tone)


def _draw_badge(sheet: Sheet, text: str, left: float, top: float, wide: float, tone: Tone) -> None:
    solid = tone.edge == "solid"
    shape = FancyBboxPatch((left, top - 1.5), wide, LEADING + 3, "round,pad=0,rounding_size=3")
    shape.set(
        fc=tone.colour if solid else style.PAPER, ec=tone.colour, ls=tone.edge, lw=sheet.scale
    )
    sheet.ax.add_patch(shape)
    ink = style.PAPER if solid else tone.ink
    sheet.text(left + wide / 2, top, text, style.SMALL, color=ink, ha="center", fontweight="bold")


def draw_key(sheet: Sheet, key: dict[str, str], top: float, tone: Tone) -> None:
    fills = {"band": style.tint(tone.colour, 0.4), "bars": style.tint(style.LINE, 0.7)}
    left = 0.0
    for kind, meaning in key.items():
        if kind in fills:
            sheet.box(left, top + 2.5, 9, 9, fills[kind])
        elif kind != "share":
            strip.draw_mark(sheet, left + 4.5, top + LEADING / 2, kind, tone)
        sheet.text(left if kind == "share" else left + 13, top, meaning, style.SMALL)
        left += width(meaning, style.SMALL) + 26
