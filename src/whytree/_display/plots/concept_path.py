"""A row's path as a column of cards, with the literals that held and the row's own values."""

from matplotlib.axes import Axes

from whytree._display import concept_words
from whytree._display.plots import style
from whytree._display.plots.concept_cards import Bullet, Card, wrapped
from whytree._display.plots.sheet import LEADING, PAD, Sheet, height, width
from whytree._results.concept_path import ConceptPath, Step

GAP = 18.0
CHARACTERS = 52


def draw(path: ConceptPath, ax: Axes | None = None) -> Axes:
    """Draw the path."""
    cards = [_card(step, path) for step in path.steps]
    values = [_values(step, path) for step in path.steps]
    verdict = style.wrap(concept_words.verdict(path), CHARACTERS)
    company = style.wrap(concept_words.company(path), CHARACTERS + 8)
    value_width = max((width(value) for column in values for value in column), default=0.0)
    wide = max(
        width(verdict, bold=True) + 2 * PAD,
        width(company) + 2 * PAD,
        *(card.width + value_width + 2 * PAD for card in cards),
    )
    top, end = 3.0 * LEADING, height(verdict) + height(company) + 2 * PAD
    sheet = Sheet(ax, wide, top + sum(card.height + GAP for card in cards) + end)
    sheet.text(0, 0, "This row's path through the tree", style.TITLE, fontweight="bold")
    _draw_key(sheet, 1.5 * LEADING, wide)
    for card, column in zip(cards, values, strict=True):
        card.draw(sheet, 0, top, wide)
        y = top + card.literals_top
        for line, value in zip(card.lines, column, strict=True):
            sheet.text(wide - PAD, y, value, color=line.ink, ha="right")
            y += height(line.text)
        sheet.arrow(18, top + card.height, 18, top + card.height + GAP)
        top += card.height + GAP
    sheet.box(0, top, wide, end, style.tint(style.RED) if path.agrees is False else style.FAINT)
    sheet.text(PAD, sheet.text(PAD, top + PAD, verdict, fontweight="bold"), company)
    return sheet.ax


def _card(step: Step, path: ConceptPath) -> Card:
    colour = style.colour(0 if step.concept is None else path.concepts.index(step.concept))
    lines = [
        Bullet(wrapped(literal), "o", colour)
        if held
        else Bullet(wrapped(literal), "x", ink=style.MUTED)
        for literal, held in zip(step.test.literals, step.held, strict=True)
    ]
    return Card.of(step.test, step.concept, lines, colour)


def _values(step: Step, path: ConceptPath) -> list[str]:
    values = path.values
    return [
        style.wrap(concept_words.actual(literal, values[literal.feature.name]), 26, lines=1)
        if literal.feature.name in values
        else ""
        for literal in step.test.literals
    ]


def _draw_key(sheet: Sheet, top: float, wide: float) -> None:
    for x, shape, label in (PAD, "o", "holds"), (PAD + 52, "x", "does not hold"):
        sheet.mark(x + 3.5, top + LEADING / 2, shape, style.MUTED)
        sheet.text(x + 13, top, label, style.SMALL, color=style.MUTED)
    sheet.text(wide - PAD, top, "Row's value", style.SMALL, color=style.MUTED, ha="right")
