"""A drawing surface that is measured in points, for plots that are laid out like a page."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from typing import Any

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from whytree._render import style

LEADING = 13.5  # from one line of text to the next
TITLE_LEADING = 16.0
PAD = 7.0
MARGIN = 14.0


def width(text: str, size: float = style.BODY, bold: bool = False) -> float:
    """Measure the widest line of a text."""
    return max(_line_width(line, size, bold) for line in text.split("\n"))


@lru_cache(maxsize=1024)
def _line_width(line: str, size: float, bold: bool) -> float:
    font = FontProperties(size=size, weight="bold" if bold else "normal")
    # A screen rounds each letter to whole pixels, which can widen a line by a few percent.
    return 1.07 * text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


def fit(
    text: str, room: float, size: float = style.BODY, bold: bool = False, lines: int | None = 9
) -> str:
    """Wrap a text to a width in points, and cut it after so many lines, if any are given."""
    characters = len(text) + 1
    while True:
        wrapped = style.wrap(text, characters, lines)
        needed = width(wrapped, size, bold)
        if needed <= room or characters <= 2:
            return wrapped
        characters = max(2, min(characters - 1, int(characters * room / needed)))


def fit_notes(notes: Iterable[str], room: float, lines: int | None = 9) -> str:
    """Wrap some paragraphs of small print, as `fit` does."""
    return "\n".join(fit(note, room, style.SMALL, lines=lines) for note in notes)


def height(text: str) -> float:
    """Measure the lines of a text, of which an empty one has none."""
    return LEADING * (text.count("\n") + 1) if text else 0.0


class Sheet:
    """Axes in points, with y running down. In a user's smaller axes everything shrinks alike."""

    def __init__(self, ax: Axes | None, wide: float, tall: float) -> None:
        wide += 2 * MARGIN
        tall += 2 * MARGIN
        self.ax = style.axes(ax, wide / 72, tall / 72)
        self.ax.set_axis_off()
        figure: Any = self.ax.figure
        if ax is None:
            figure.set_layout_engine("none")
            self.ax.set_position((0, 0, 1, 1))
        room = self.ax.bbox.size * 72 / figure.dpi
        self.scale = min(room[0] / wide, room[1] / tall, 1.0)
        self.ax.set_xlim(-MARGIN, room[0] / self.scale - MARGIN)
        self.ax.set_ylim(room[1] / self.scale - MARGIN, -MARGIN)

    def text(self, x: float, top: float, text: str, size: float = style.BODY, **font: Any) -> float:
        """Write lines from `top` down, and return where they end."""
        for number, line in enumerate(text.split("\n") if text else []):
            baseline = top + (number + 0.5) * LEADING + 0.35 * size
            self.ax.text(x, baseline, line, **style.font(size * self.scale, **font))
        return top + height(text)

    def title(self, top: float, text: str, leading: float = LEADING) -> None:
        """Write a title at the left edge."""
        for number, line in enumerate(text.split("\n")):
            self.text(0, top + number * leading, line, style.TITLE, fontweight="bold")

    def note(self, x: float, top: float, text: str, **font: Any) -> None:
        """Write small print."""
        self.text(x, top, text, style.SMALL, color=style.MUTED, **font)

    def box(
        self, x: float, y: float, wide: float, tall: float, fill: str, edge: str = "none"
    ) -> None:
        """Draw a rectangle from its top left corner."""
        self.ax.add_patch(Rectangle((x, y), wide, tall, fc=fill, ec=edge, lw=0.9 * self.scale))

    def mark(self, x: float, y: float, shape: str, colour: str, size: float = 5.5) -> None:
        """Draw one marker."""
        options: dict[str, Any] = {"ms": size * self.scale, "mew": self.scale, "color": colour}
        self.ax.plot(x, y, marker=shape, linestyle="none", **options)

    def line(self, x: float, y: float, to_x: float, to_y: float) -> None:
        """Draw a line behind everything else."""
        self.ax.plot([x, to_x], [y, to_y], color=style.LINE, lw=1.1 * self.scale, zorder=0.5)

    def divider(self, y: float, wide: float) -> None:
        """Draw a hairline across the sheet."""
        self.ax.plot([0, wide], [y, y], color=style.RULE, lw=0.7 * self.scale)

    def rows(self, top: float, heights: Iterable[float], wide: float) -> list[float]:
        """Rule the rows of a table. Return the top of each, and then the bottom of the last."""
        edges = list(accumulate(heights, initial=top))
        for edge in edges:
            self.divider(edge, wide)
        return edges

    def arrow(self, x: float, y: float, to_x: float, to_y: float) -> None:
        """Draw an arrow that points right or down."""
        self.line(x, y, to_x, to_y)
        tip = (to_x - 3.5, to_y, ">") if to_x > x else (to_x, to_y - 3.5, "v")
        self.mark(*tip, style.LINE, size=5)
