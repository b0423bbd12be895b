"""Draw a panel: a badge and a statement, one line per column, a key, and the small print."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, Polygon

from whytree._render import style
from whytree._render.panel import Entry, Panel
from whytree._render.sheet import LEADING, PAD, TITLE_LEADING, Sheet, fit, fit_notes, height, width
from whytree._render.strips import Chip, Strip, StripScale

# Lengths are in points.
STRIP_WIDTH = 330.0
GUTTER = 18.0
_WORDS = (150.0, 230.0)  # the least and the most room for names and conditions
_HEADING = LEADING + PAD  # the height of a concept's band
_BARS = 19.0  # the height of a histogram
_ABOVE = 12.0  # room for the marks' labels
_SCALE = _ABOVE + _BARS + LEADING + 1
_CHIP = 16.0  # the height of a chip
_GAP = 4.0  # between chips
_DOT = 10.0  # room for a mark on a chip


class Tone(NamedTuple):
    """How a status looks. Only a proof has solid edges, so colour is never the only sign."""

    colour: str
    ink: str  # dark enough for text
    edge: str


TONES = {
    "proved": Tone(style.BLUE, style.BLUE, "solid"),
    "estimated": Tone(style.ORANGE, "#8a5a00", "dashed"),
    "refuted": Tone(style.RED, "#a84700", "dotted"),
    "unknown": Tone(style.MUTED, style.MUTED, "dotted"),
}


class FittedEntry(NamedTuple):
    """An entry whose words are wrapped. The first of each concept has a heading."""

    name: str
    text: str
    strip: Strip
    heading: str = ""

    @property
    def body(self) -> float:
        """The height without the heading."""
        return max(height(self.name) + height(self.text), _strip_height(self.strip)) + PAD

    @property
    def tall(self) -> float:
        """The whole height."""
        return self.body + _HEADING if self.heading else self.body

    def draw(self, sheet: Sheet, top: float, strip_left: float, tone: Tone) -> None:
        """Draw the words at the left edge, and the strip beside them."""
        middle = top + self.body / 2
        words_top = middle - (height(self.name) + height(self.text)) / 2
        name_end = sheet.text(0, words_top, self.name, fontweight="bold")
        sheet.text(0, name_end, self.text)
        _draw_strip(sheet, self.strip, strip_left, middle - _strip_height(self.strip) / 2, tone)


class _Layout:
    """A panel whose words are wrapped, so that its height is known before it is drawn."""

    def __init__(self, panel: Panel, room: float) -> None:
        self.panel = panel
        self.wide = room + GUTTER + STRIP_WIDTH
        self.badge = width(panel.status.upper(), style.SMALL, bold=True) + 2 * PAD
        title_room = self.wide - self.badge - GUTTER
        # No sentence is cut short, since its end may be a term of the proof.
        self.title = fit(panel.title, title_room, style.TITLE, bold=True, lines=None)
        self.lead = fit(panel.lead, self.wide, lines=None)
        self.notes = fit_notes(panel.small_print, self.wide, lines=None)
        self.rows = [
            FittedEntry(
                fit(_name(panel, entry), room, bold=True, lines=3),
                fit(entry.text, room, lines=None),
                entry.strip,
                fit(concept, self.wide, lines=1) if concept and entry is entries[0] else "",
            )
            for concept, entries in panel.groups.items()
            for entry in entries
        ]
        self.parts = [_Layout(part, room) for part in panel.parts]
        self.head = title_height(self.title) + height(self.lead) + PAD
        self.key = PAD + LEADING + PAD / 2 if panel.key else PAD
        body = sum(row.tall for row in self.rows) + sum(part.tall + GUTTER for part in self.parts)
        self.tall: float = self.head + body + self.key + height(self.notes)

    def draw(self, sheet: Sheet, top: float) -> None:
        tone = TONES[self.panel.tone]
        sheet.title(top, self.title, TITLE_LEADING)
        sheet.text(0, top + title_height(self.title), self.lead, color=style.MUTED)
        if self.panel.status:
            left = self.wide - self.badge
            _draw_badge(sheet, self.panel.status.upper(), left, top, self.badge, tone)
        top += self.head
        for row in self.rows:
            if row.heading:
                sheet.box(0, top, self.wide, _HEADING, style.FAINT)
                sheet.text(PAD / 2, top + PAD / 2, row.heading, style.SMALL, fontweight="bold")
                top += _HEADING
            else:
                sheet.divider(top, self.wide)
            row.draw(sheet, top, self.wide - STRIP_WIDTH, tone)
            top += row.body
        sheet.divider(top, self.wide)
        draw_key(sheet, self.panel.key, top + PAD, tone)
        top += self.key
        for part in self.parts:
            part.draw(sheet, top)
            top += part.tall + GUTTER
        sheet.note(0, top, self.notes)


def draw_panel(panel: Panel, ax: Axes | None = None) -> Axes:
    """Draw a panel, on a new figure of its own size unless there are axes."""
    layout = _Layout(panel, min(_room(panel), _WORDS[1]))
    sheet = Sheet(ax, layout.wide, layout.tall)
    layout.draw(sheet, 0.0)
    return sheet.ax


def title_height(title: str) -> float:
    """Measure a panel's title."""
    return TITLE_LEADING * len(title.split("\n"))


def _room(panel: Panel) -> float:
    needed = [max(width(_name(panel, e), bold=True), width(e.text)) for e in panel.entries]
    return max([_WORDS[0], *needed, *map(_room, panel.parts)])


def _name(panel: Panel, entry: Entry) -> str:
    return f"{panel.entries.index(entry) + 1}. {entry.name}" if panel.numbered else entry.name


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
    """Draw each kind of mark beside its meaning, on one line."""
    fills = {"band": style.tint(tone.colour, 0.4), "bars": style.tint(style.LINE, 0.7)}
    left = 0.0
    for kind, meaning in key.items():
        if kind in fills:
            sheet.box(left, top + 2.5, 9, 9, fills[kind])
        elif kind != "share":
            _draw_mark(sheet, left + 4.5, top + LEADING / 2, kind, tone)
        sheet.text(left if kind == "share" else left + 13, top, meaning, style.SMALL)
        left += width(meaning, style.SMALL) + 26


def _strip_height(strip: Strip) -> float:
    rows = max((y + _CHIP + _GAP for _, y, _ in _flow(strip.chips)), default=0.0)
    return _SCALE * bool(strip.scale) + rows


def _draw_strip(sheet: Sheet, strip: Strip, left: float, top: float, tone: Tone) -> None:
    """Draw a strip from its top left corner."""
    if strip.scale:
        _draw_scale(sheet, strip.scale, left, top + _ABOVE, tone)
        top += _SCALE
    for x, y, chip in _flow(strip.chips):
        _draw_chip(sheet, chip, left + x, top + y + _GAP / 2, tone)


def _draw_mark(sheet: Sheet, x: float, y: float, role: str, tone: Tone) -> None:
    """Draw the row's value as a dot, or the new one as a diamond."""
    shape, size, colour = ("o", 7.5, style.INK) if role == "row" else ("D", 7.0, tone.colour)
    looks = {"ms": size * sheet.scale, "mew": sheet.scale, "mfc": colour, "mec": style.PAPER}
    sheet.ax.plot([x], [y], marker=shape, zorder=4, **looks)  # type: ignore[arg-type]


def _draw_scale(sheet: Sheet, scale: StripScale, left: float, top: float, tone: Tone) -> None:
    base = top + _BARS
    start, end = (left + STRIP_WIDTH * at for at in scale.band or (0.0, 0.0))
    if scale.band:
        sheet.box(start, top, end - start, _BARS, style.tint(tone.colour, 0.16))
    if scale.bars:
        steps, heights = np.array(scale.outline()).T
        xs = np.interp(steps, (0, len(scale.bars)), scale.extent)
        ys = base - (_BARS - 2) * heights
        everywhere = np.c_[left + STRIP_WIDTH * xs, ys]
        admitted = np.c_[left + STRIP_WIDTH * np.clip(xs, *scale.lit), ys]
        sheet.ax.add_patch(Polygon(everywhere, fc=style.tint(style.LINE, 0.7), lw=0))
        sheet.ax.add_patch(Polygon(admitted, fc=style.tint(tone.colour, 0.55), lw=0))
    _rule(sheet, (left, left + STRIP_WIDTH), (base, base), style.LINE, 0.8)
    if scale.band:
        _rule(sheet, (start, end), (base, base), tone.colour, 1.8, tone.edge)
    for tick in scale.ticks:
        x = left + STRIP_WIDTH * tick.at
        bound = tick.role == "bound"
        if bound:
            _rule(sheet, (x, x), (top, base + 3), tone.colour, 1.2, tone.edge)
        ink, weight = (tone.ink, "bold") if bound else (style.MUTED, "normal")
        sheet.text(x, base + 2, tick.text, style.TINY, color=ink, ha=tick.align, fontweight=weight)
    if note := scale.note:
        x = left + STRIP_WIDTH * note.at
        sheet.text(x, top - LEADING + 1, note.text, style.TINY, color=style.MUTED, ha=note.align)
    for hole in scale.holes:
        sheet.mark(left + STRIP_WIDTH * hole, top + _BARS / 2, "x", style.INK)
    _draw_marks(sheet, scale, left, top, tone)


def _draw_marks(sheet: Sheet, scale: StripScale, left: float, top: float, tone: Tone) -> None:
    places = [left + STRIP_WIDTH * mark.at for mark in scale.marks]
    base = top + _BARS
    if len(places) == 2:
        _rule(sheet, (places[0], places[1]), (base, base), tone.colour, 2.2)
    for x, mark in zip(places, scale.marks, strict=True):
        ink = style.INK if mark.role == "row" else tone.ink
        _rule(sheet, (x, x), (top, base), ink, 1.0)
        _draw_mark(sheet, x, base, mark.role, tone)
        sheet.text(x, top - LEADING + 1, mark.text, style.SMALL, color=ink, ha=mark.align)


def _rule(
    sheet: Sheet,
    xs: tuple[float, float],
    ys: tuple[float, float],
    colour: str,
    thickness: float,
    dashes: str = "solid",
) -> None:
    sheet.ax.plot(
        xs, ys, color=colour, lw=thickness * sheet.scale, ls=dashes, solid_capstyle="butt"
    )


def _flow(chips: tuple[Chip, ...]) -> list[tuple[float, float, Chip]]:
    """Set chips in lines, and return the top left corner of each."""
    places = []
    x = y = 0.0
    for chip in chips:
        chip = chip._replace(text=fit(chip.text, STRIP_WIDTH - 70, style.SMALL, lines=1))
        if x + _chip_width(chip) > STRIP_WIDTH:
            x = 0.0
            y += _CHIP + _GAP
        places.append((x, y, chip))
        x += _chip_width(chip) + _GAP
    return places


def _chip_width(chip: Chip) -> float:
    share = width(chip.share, style.TINY) + _GAP if chip.share else 0.0
    return 10 + _DOT * bool(chip.role) + width(chip.text, style.SMALL) + share


def _draw_chip(sheet: Sheet, chip: Chip, x: float, y: float, tone: Tone) -> None:
    wide = _chip_width(chip)
    lit = chip.admitted or chip.role == "new"
    fill, edge = (style.tint(tone.colour, 0.2), tone.colour) if lit else (style.PAPER, style.RULE)
    shape = FancyBboxPatch((x, y), wide, _CHIP, "round,pad=0,rounding_size=4", fc=fill, ec=edge)
    shape.set(lw=0.8 * sheet.scale, ls=tone.edge if lit else "solid")
    sheet.ax.add_patch(shape)
    if chip.role:
        _draw_mark(sheet, x + 8.5, y + _CHIP / 2, chip.role, tone)
    left = x + 5 + _DOT * bool(chip.role)
    top = y + (_CHIP - LEADING) / 2
    ink = style.INK if lit or chip.role else style.MUTED
    sheet.text(left, top, chip.text, style.SMALL, color=ink)
    sheet.text(x + wide - 5, top, chip.share, style.TINY, color=style.MUTED, ha="right")
