"""A concept tree as a flow chart of cards, and a row's path as a column of them.

The smaller subtree always goes right, so the chart is at most log2(leaves) cards wide however
deep the tree is. Where that is the failing side, the card shows the opposite test.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.axes import Axes

from whytree import _words as words
from whytree._columns.concepts import Concepts
from whytree._columns.meanings import in_use, meaning
from whytree._methods.concept_tree.splits import (
    Literal,
    MofN,
    comparison_text,
    quantifier_text,
)
from whytree._render import style
from whytree._render.charts import draw_shares
from whytree._render.sheet import LEADING, PAD, Sheet, fit, fit_notes, height, width

# Lengths are in points.
BULLET = 13.0  # the room for a literal's marker
GAP_RIGHT = 36.0  # between the cards of a tree
GAP_DOWN = 24.0
GAP = 18.0  # and of a path
RAIL = (LEADING + PAD) / 2  # arrows that lead right run this far below the top of a row
BAR = 56.0
SHARE = BAR + 56.0  # the room for a leaf's bar and its share of the rows
NARROWEST = 460.0

CHARACTERS = 34  # to a line, on a card
PATH_CHARACTERS = 52  # and at the end of a path
SHAPES = "osD^vPX"

Looks = dict[str, tuple[str, str]]  # each concept's marker and colour


class ChartNode(NamedTuple):
    """A split, whose `children` are places in the list of nodes, or a leaf."""

    test: MofN | None
    concept: str | None
    children: tuple[int, ...]
    answer: object
    share: float  # of the training rows
    figure: str  # how well the answer fits them
    note: str = ""  # what is proved of it


class TreeChart(NamedTuple):
    """A tree, with the root first and every node before its children, and the words around it."""

    nodes: Sequence[ChartNode]
    concepts: Concepts | None
    title: str
    lead: str
    measure: str  # what the leaves' figures are
    notes: Sequence[str]


class ChartStep(NamedTuple):
    """A test on a path, with whether each literal held and the row's value for it."""

    test: MofN
    concept: str | None
    held: Sequence[bool]
    values: Sequence[str]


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
        heading = "" if concept is None else style.wrap(_title(concept), CHARACTERS - 2, lines=3)
        return cls(heading, quantifier_text(test), lines, colour)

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


def _title(concept: str) -> str:
    return in_use().concept(concept).title


def wrapped(literal: Literal, characters: int = CHARACTERS) -> str:
    """Write a literal on a few lines. A very long name is cut, and a threshold never is."""
    name = style.wrap(meaning(literal.feature.name).title, characters, lines=3)
    comparison = comparison_text(literal)
    if literal.has_threshold:
        comparison = comparison.replace("<=", "≤")
    fits = len(name.rpartition("\n")[2]) + len(comparison) < characters + 4
    return f"{name} {comparison}" if fits else f"{name}\n{style.wrap(comparison, characters, 3)}"


@dataclass
class _TreeRow:
    """Tests that lead right to one leaf. `above` is the row whose "no" leads here."""

    column: int
    above: "_TreeRow | None"
    leaf: ChartNode
    tests: list[tuple[MofN, str | None]] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    top: float = 0.0
    label: str = ""
    note: str = ""

    @property
    def leaf_height(self) -> float:
        return height(self.label) + height(self.note) + PAD


def draw_tree(tree: TreeChart, ax: Axes | None, concepts: Concepts | None) -> Axes:
    """Draw the tree, coloured by `concepts` or else by its own."""
    rows = _rows(tree)
    colouring = concepts or tree.concepts
    looks = _looks(rows, colouring)
    own = colouring == tree.concepts
    for row in rows:
        row.cards = [_card(test, name, colouring, looks, own) for test, name in row.tests]
        row.label = style.wrap(row.leaf.answer, 22, lines=3)
    lefts = _column_edges(rows)
    labels = max(width("Prediction"), *(width(row.label, bold=True) for row in rows)) + 2 * PAD
    figures = SHARE + max(68.0, *(width(_brief(row.leaf.figure)) + PAD for row in rows))
    for row in rows:
        row.note = row.leaf.note and fit(row.leaf.note, labels + figures - 2 * PAD)
    wide = max(lefts[-1] + labels + figures, NARROWEST)
    lead = fit(tree.lead, wide)
    notes = fit_notes(tree.notes, wide)
    legend, legend_end = _legend({} if own else looks, wide, 1.9 * LEADING + height(lead))
    bottom = _stack(rows, top=legend_end + 1.6 * LEADING)

    sheet = Sheet(ax, wide, bottom + 2 * PAD + height(notes))
    sheet.note(0, bottom + 2 * PAD, notes)
    sheet.title(0, tree.title)
    sheet.text(0, 1.3 * LEADING, lead, color=style.MUTED)
    for x, y, name, label in legend:
        sheet.mark(x + 4, y + LEADING / 2, *looks[name])
        sheet.text(x + 13, y, label)
    _draw_headings(sheet, lefts[-1], labels, figures, rows[0].top - 1.2 * LEADING, tree.measure)
    for row in rows:
        _draw_tests(sheet, row, lefts)
        _draw_leaf(sheet, row, lefts[-1], labels, figures)
    return sheet.ax


def _rows(tree: TreeChart) -> list[_TreeRow]:
    sizes = [1] * len(tree.nodes)
    for index in reversed(range(len(sizes))):
        sizes[index] += sum(sizes[child] for child in tree.nodes[index].children)
    rows: list[_TreeRow] = []
    waiting: list[tuple[int, int, _TreeRow | None]] = [(0, 0, None)]
    while waiting:
        index, column, above = waiting.pop()
        row = _TreeRow(column, above, tree.nodes[index])
        while test := row.leaf.test:
            right, down = row.leaf.children
            if sizes[right] > sizes[down]:
                test = test.negated()
                right, down = down, right
            waiting.append((down, column + len(row.tests), row))
            row.tests.append((test, row.leaf.concept))
            row.leaf = tree.nodes[right]
        rows.append(row)
    return rows


def _looks(rows: list[_TreeRow], concepts: Concepts | None) -> Looks:
    """Give each concept in use a marker and a colour, in order of appearance."""
    if concepts is None:
        return {}
    literals = [literal for row in rows for test, _ in row.tests for literal in test.literals]
    names = dict.fromkeys(concepts.of(literal.feature.name) for literal in literals)
    return {name: (SHAPES[i % len(SHAPES)], style.colour(i)) for i, name in enumerate(names)}


def _card(test: MofN, name: str | None, concepts: Concepts | None, looks: Looks, own: bool) -> Card:
    lines = []
    for literal in test.literals:
        shape, colour = looks[concepts.of(literal.feature.name)] if concepts else ("o", style.BLUE)
        # Shapes are only needed where no band names the concept.
        lines.append(Bullet(wrapped(literal), "o" if own else shape, colour))
    return Card.of(test, name, lines, lines[0].colour if own else style.LINE)


def _column_edges(rows: list[_TreeRow]) -> list[float]:
    """Return the left edge of each column of cards, and then that of the leaves."""
    widths: dict[int, float] = {}
    for row in rows:
        for column, card in enumerate(row.cards, start=row.column):
            widths[column] = max(widths.get(column, 0.0), card.width)
    lefts = [0.0]
    for column in range(len(widths)):
        lefts.append(lefts[-1] + widths[column] + GAP_RIGHT)
    return lefts


def _legend(
    looks: Looks, wide: float, top: float
) -> tuple[list[tuple[float, float, str, str]], float]:
    """Flow the concepts' names into lines. Return their places, and where they end."""
    places = []
    x = 0.0
    y = top
    for name in looks:
        label = style.wrap(_title(name), 48, lines=1)
        if x and x + 13 + width(label) > wide:
            x = 0.0
            y += LEADING + 2
        places.append((x, y, name, label))
        x += width(label) + 28
    return places, y + 1.4 * LEADING if places else top


def _stack(rows: list[_TreeRow], top: float) -> float:
    """Set each row as high as the cards above it allow, and return the bottom of the chart."""
    bottom = top
    for row in rows:
        if row.above:
            parent = row.above.cards[row.column - row.above.column]
            top = max(bottom + PAD, row.above.top + parent.height + GAP_DOWN)
        row.top = top
        bottom = top + max([row.leaf_height, *(card.height for card in row.cards)])
    return bottom


def _draw_tests(sheet: Sheet, row: _TreeRow, lefts: list[float]) -> None:
    rail = row.top + RAIL
    if row.above:
        x = lefts[row.column] + 18
        start = row.above.top + row.above.cards[row.column - row.above.column].height
        sheet.note(x + 6, start + 2, "no")
        if row.cards:
            sheet.arrow(x, start, x, row.top)
        else:
            sheet.line(x, start, x, rail)
            sheet.arrow(x, rail, lefts[-1], rail)
    for column, card in enumerate(row.cards, start=row.column):
        right = lefts[column + 1] - GAP_RIGHT
        card.draw(sheet, lefts[column], row.top, right - lefts[column])
        last = column == row.column + len(row.cards) - 1
        sheet.arrow(right, rail, lefts[-1 if last else column + 1], rail)
        sheet.note(right + 6, rail - LEADING - 1, "yes")


def _draw_headings(
    sheet: Sheet, left: float, labels: float, figures: float, top: float, measure: str
) -> None:
    sheet.note(left + PAD, top, "Prediction")
    sheet.note(left + labels + PAD, top, "Share of rows")
    sheet.note(left + labels + figures - PAD, top, measure, ha="right")


def _draw_leaf(sheet: Sheet, row: _TreeRow, left: float, labels: float, figures: float) -> None:
    leaf = row.leaf
    top = row.top + PAD / 2
    sheet.box(left, row.top, labels + figures, row.leaf_height, style.FAINT)
    below = sheet.text(left + PAD, top, row.label, fontweight="bold")
    if row.note:
        sheet.note(left + PAD, below, row.note)
    left += labels
    if not leaf.share:
        sheet.text(left + PAD, top, "no training rows", color=style.MUTED)
        return
    draw_shares(sheet, left + PAD, top, BAR, [(0, leaf.share, style.MUTED)], 3.5, style.PAPER)
    sheet.text(left + PAD + BAR + 5, top, _brief(words.percent(leaf.share)))
    sheet.text(left + figures - PAD, top, _brief(leaf.figure), ha="right")


def _brief(figure: str) -> str:
    return figure.replace("under ", "<").replace("over ", ">")


def draw_path(
    steps: Sequence[ChartStep], verdict: str, note: str, differs: bool, ax: Axes | None
) -> Axes:
    """Draw a card for each step, and then the verdict, which is red if the model `differs`."""
    concepts = list(dict.fromkeys(step.concept for step in steps))
    cards = [_path_card(step, style.colour(concepts.index(step.concept))) for step in steps]
    values = [[style.wrap(value, 26, lines=1) for value in step.values] for step in steps]
    verdict = style.wrap(verdict, PATH_CHARACTERS)
    note = style.wrap(note, PATH_CHARACTERS + 8)
    value_width = max((width(value) for column in values for value in column), default=0.0)
    wide = max(
        width(verdict, bold=True) + 2 * PAD,
        width(note) + 2 * PAD,
        *(card.width + value_width + 2 * PAD for card in cards),
    )
    top = 3.0 * LEADING
    end = height(verdict) + height(note) + 2 * PAD
    sheet = Sheet(ax, wide, top + sum(card.height + GAP for card in cards) + end)
    sheet.title(0, "This row's path through the tree")
    _draw_key(sheet, 1.5 * LEADING, wide)
    for card, column in zip(cards, values, strict=True):
        card.draw(sheet, 0, top, wide)
        y = top + card.literals_top
        for line, value in zip(card.lines, column, strict=True):
            sheet.text(wide - PAD, y, value, color=line.ink, ha="right")
            y += height(line.text)
        sheet.arrow(18, top + card.height, 18, top + card.height + GAP)
        top += card.height + GAP
    sheet.box(0, top, wide, end, style.tint(style.RED) if differs else style.FAINT)
    verdict_end = sheet.text(PAD, top + PAD, verdict, fontweight="bold")
    sheet.text(PAD, verdict_end, note)
    return sheet.ax


def _path_card(step: ChartStep, colour: str) -> Card:
    lines = [
        Bullet(wrapped(literal), "o", colour)
        if held
        else Bullet(wrapped(literal), "x", ink=style.MUTED)
        for literal, held in zip(step.test.literals, step.held, strict=True)
    ]
    return Card.of(step.test, step.concept, lines, colour)


def _draw_key(sheet: Sheet, top: float, wide: float) -> None:
    for x, shape, label in (PAD, "o", "holds"), (PAD + 52, "x", "does not hold"):
        sheet.mark(x + 3.5, top + LEADING / 2, shape, style.MUTED)
        sheet.note(x + 13, top, label)
    sheet.note(wide - PAD, top, "Row's value", ha="right")
