"""The cards that show m-of-n tests."""

from collections.abc import Sequence
from dataclasses import dataclass

from whytree._display import concept_words
from whytree._display.plots import style
from whytree._display.plots.sheet import LEADING, PAD, Sheet, height, width
from whytree._results.concept_splits import Literal, MofN

BULLET = 13.0
CHARACTERS = 34


@dataclass(frozen=True)
class Bullet:
    """A literal on a card, after a marker."""

    text: str
    shape: str = "o"
    colour: str = style.MUTED
    ink: str = style.INK


@dataclass(frozen=True)
class Card:
    """A test: its concept on a coloured band, how many literals must hold, and the literals."""

    concept: str
    quantifier: str
    lines: Sequence[Bullet]
    colour: str

    @classmethod
    def of(cls, test: MofN, concept: str | None, lines: Sequence[Bullet], colour: str) -> "Card":
        """Return the card of a test."""
        heading = "" if concept is None else style.wrap(concept, CHARACTERS - 2, lines=3)
        return cls(heading, concept_words.quantifier(test), lines, colour)

    @property
    def band(self) -> float:
        """The height of the concept's band."""
        return height(self.concept) + PAD if self.concept else 0.0

    @property
    def literals_top(self) -> float:
        """How far below the card's top its literals start."""
        return self.band + 0.75 * PAD + height(self.quantifier)

    @property
    def width(self) -> float:
        """The least width that holds the text."""
        literals = [BULLET + width(line.text) for line in self.lines]
        return 2 * PAD + max(width(self.concept, bold=True), width(self.quantifier), *literals)

    @property
    def height(self) -> float:
        """The height of the whole card."""
        return self.literals_top + sum(height(line.text) for line in self.lines) + 0.75 * PAD

    def draw(self, sheet: Sheet, x: float, y: float, wide: float) -> None:
        """Draw the card from its top left corner."""
        sheet.box(x, y, wide, self.height, style.PAPER)
        if self.concept:
            sheet.box(x, y, wide, self.band, style.tint(self.colour, 0.25))
            sheet.text(x + PAD, y + PAD / 2, self.concept, fontweight="bold")
        sheet.box(x, y, wide, self.height, "none", self.colour)
        top = y + self.band + 0.75 * PAD
        top = sheet.text(x + PAD, top, self.quantifier, color=style.MUTED, fontstyle="italic")
        for line in self.lines:
            sheet.mark(x + PAD + 3.5, top + LEADING / 2, line.shape, line.colour)
            top = sheet.text(x + PAD + BULLET, top, line.text, color=line.ink)


def wrapped(literal: Literal, characters: int = CHARACTERS) -> str:
    """Write a literal on a few lines. A very long name is cut, and a threshold never is."""
    name = style.wrap(literal.feature.name, characters, lines=3)
    comparison = concept_words.comparison(literal)
    if literal.has_threshold:
        comparison = comparison.replace("<=", "≤")
    fits = len(name.rpartition("\n")[2]) + len(comparison) < characters + 4
    return f"{name} {comparison}" if fits else f"{name}\n{style.wrap(comparison, characters, 3)}"
