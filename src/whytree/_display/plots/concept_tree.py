"""A concept tree as a flow chart: "yes" leads right, "no" leads down, and leaves form a table.

The smaller subtree always goes right, so the chart is at most log2(leaves) cards wide however
deep the tree is. Where that is the failing side, the card shows the opposite test.
"""

from dataclasses import dataclass, field

from matplotlib.axes import Axes

from whytree._display import concept_words, words
from whytree._display.plots import style
from whytree._display.plots.concept_cards import Bullet, Card, wrapped
from whytree._display.plots.sheet import LEADING, PAD, Sheet, fit, height, width
from whytree._results.concept_splits import MofN
from whytree._results.concept_tree import Node, SurrogateTree
from whytree._results.concepts import Concepts

GAP_RIGHT = 36.0
GAP_DOWN = 24.0
# Arrows that lead right run this far below the top of a row.
RAIL = (LEADING + PAD) / 2
BAR = 56.0
FIGURES = BAR + 124.0
NARROWEST = 460.0
SHAPES = "osD^vPX"

Looks = dict[str, tuple[str, str]]


@dataclass
class _Row:
    """Tests that lead right to one leaf. `above` is the row whose "no" leads here."""

    column: int
    above: "_Row | None"
    leaf: Node
    tests: list[tuple[MofN, str | None]] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    top: float = 0.0
    label: str = ""


def draw(tree: SurrogateTree, ax: Axes | None = None, concepts: Concepts | None = None) -> Axes:
    """Draw the tree, coloured by `concepts` or else by its own."""
    rows = _rows(tree)
    colouring = concepts or tree.concepts
    looks = _looks(rows, colouring)
    own = colouring == tree.concepts
    for row in rows:
        row.cards = [_card(test, name, colouring, looks, own) for test, name in row.tests]
        answer = row.leaf.prediction
        answer = answer if tree.classes else concept_words.answer(answer, tree.response)
        row.label = style.wrap(answer, 22, lines=3)
    lefts = _column_edges(rows)
    labels = max(width("Prediction"), *(width(row.label, bold=True) for row in rows)) + 2 * PAD
    wide = max(lefts[-1] + labels + FIGURES, NARROWEST)
    agreement = fit(concept_words.agreement(tree), wide)
    notes = "\n".join(fit(note, wide, style.SMALL) for note in concept_words.details(tree))
    legend, legend_end = _legend({} if own else looks, wide, 1.9 * LEADING + height(agreement))
    bottom = _stack(rows, top=legend_end + 1.6 * LEADING)

    sheet = Sheet(ax, wide, bottom + 2 * PAD + height(notes))
    sheet.text(0, bottom + 2 * PAD, notes, style.SMALL, color=style.MUTED)
    sheet.text(0, 0, concept_words.headline(tree), style.TITLE, fontweight="bold")
    sheet.text(0, 1.3 * LEADING, agreement, color=style.MUTED)
    for x, y, name, label in legend:
        sheet.mark(x + 4, y + LEADING / 2, *looks[name])
        sheet.text(x + 13, y, label)
    _draw_headings(sheet, lefts[-1], labels, rows[0].top - 1.2 * LEADING, tree)
    for row in rows:
        _draw_tests(sheet, row, lefts)
        _draw_leaf(sheet, row, lefts[-1], labels, tree)
    return sheet.ax


def _rows(tree: SurrogateTree) -> list[_Row]:
    sizes = [1] * len(tree.nodes)
    for index in reversed(range(len(sizes))):
        sizes[index] += sum(sizes[child] for child in tree.nodes[index].children)
    rows: list[_Row] = []
    waiting: list[tuple[int, int, _Row | None]] = [(0, 0, None)]
    while waiting:
        index, column, above = waiting.pop()
        row = _Row(column, above, tree.nodes[index])
        while test := row.leaf.test:
            right, down = row.leaf.children
            if sizes[right] > sizes[down]:
                test, right, down = test.negated(), down, right
            waiting.append((down, column + len(row.tests), row))
            row.tests.append((test, row.leaf.concept))
            row.leaf = tree.nodes[right]
        rows.append(row)
    return rows


def _looks(rows: list[_Row], concepts: Concepts | None) -> Looks:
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


def _column_edges(rows: list[_Row]) -> list[float]:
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
    places, x, y = [], 0.0, top
    for name in looks:
        label = style.wrap(name, 48, lines=1)
        if x and x + 13 + width(label) > wide:
            x, y = 0.0, y + LEADING + 2
        places.append((x, y, name, label))
        x += width(label) + 28
    return places, y + 1.4 * LEADING if places else top


def _stack(rows: list[_Row], top: float) -> float:
    """Set each row as high as the cards above it allow, and return the bottom of the chart."""
    bottom = top
    for row in rows:
        if row.above:
            parent = row.above.cards[row.column - row.above.column]
            top = max(bottom + PAD, row.above.top + parent.height + GAP_DOWN)
        row.top = top
        bottom = top + max([height(row.label) + PAD, *(card.height for card in row.cards)])
    return bottom


def _draw_tests(sheet: Sheet, row: _Row, lefts: list[float]) -> None:
    rail = row.top + RAIL
    if row.above:
        x = lefts[row.column] + 18
        start = row.above.top + row.above.cards[row.column - row.above.column].height
        sheet.text(x + 6, start + 2, "no", style.SMALL, color=style.MUTED)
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
        sheet.text(right + 6, rail - LEADING - 1, "yes", style.SMALL, color=style.MUTED)


def _draw_headings(
    sheet: Sheet, left: float, labels: float, top: float, tree: SurrogateTree
) -> None:
    sheet.text(left + PAD, top, "Prediction", style.SMALL, color=style.MUTED)
    left += labels
    sheet.text(left + PAD, top, "Share of rows", style.SMALL, color=style.MUTED)
    heading = "Fidelity" if tree.classes else "Off by"
    sheet.text(left + FIGURES - PAD, top, heading, style.SMALL, color=style.MUTED, ha="right")


def _draw_leaf(sheet: Sheet, row: _Row, left: float, labels: float, tree: SurrogateTree) -> None:
    leaf, top, share = row.leaf, row.top + PAD / 2, row.leaf.rows / tree.nodes[0].rows
    sheet.box(left, row.top, labels + FIGURES, height(row.label) + PAD, style.FAINT)
    sheet.text(left + PAD, top, row.label, fontweight="bold")
    left += labels
    if not leaf.rows:
        sheet.text(left + PAD, top, "no training rows", color=style.MUTED)
        return
    sheet.box(left + PAD, top + 3.5, BAR, LEADING - 7, style.PAPER)
    sheet.box(left + PAD, top + 3.5, BAR * share, LEADING - 7, style.MUTED)
    sheet.text(left + PAD + BAR + 5, top, _percent(share))
    figure = _percent(leaf.agreeing / leaf.rows)
    if leaf.error is not None:
        figure = concept_words.error(leaf.error, tree.response)
    sheet.text(left + FIGURES - PAD, top, figure, ha="right")


def _percent(share: float) -> str:
    return words.percent(share).replace("under ", "<").replace("over ", ">")
