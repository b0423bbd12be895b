"""A path summary's sentences and tables, for text and HTML."""

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import in_use, meaning
from whytree._methods.paths.fields import (
    Estimate,
    Estimated,
    Path,
    SharedTest,
    SummaryFields,
    SurvivalCurves,
    numbers,
)
from whytree._render.axis import round_numbers
from whytree._render.panel import Wording
from whytree._statements.claims import surviving

if TYPE_CHECKING:
    pass


SHOWN = 4  # the most quantities in a text
_MOMENTS = 100  # the steps of a curve in HTML
_EXACT = 1e-12  # a smaller relative gap is rounding
ROOT = "at the root"
_AFTER_CUT = "... "
_TESTS = {"lower": "a lower limit on", "upper": "an upper limit on", "any": "a test of"}
NOTICE = "The paths describe this row only. Nothing is proved for other rows."


class SplitLine(NamedTuple):
    """A split, the estimate after it, and the estimate's move on a scale from 0 to 1."""

    text: str
    figure: str
    start: float
    end: float


class Chart(NamedTuple):
    """Curves as SVG paths in a box of 100 by 100, each with its class and name."""

    curves: list[tuple[str, str, str]]
    ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class SummaryWording(Wording):
    """The two predictions, then each path. HTML follows the first quantity that is shown."""

    template: ClassVar[str] = "_methods/paths/summary.html"

    summary: SummaryFields

    def text(self, short: bool = False) -> str:
        """Write the two predictions, then each path, the row's values and the measures."""
        summary = self.summary
        shown = shown_quantities(summary)
        paths = ["\n".join(_short_paths(summary, shown))] if short else _tables(summary, shown)
        notes = self.notes if short else [*self.pruning, *self.notes]
        blocks = [self.title, *paths, "\n".join(self.shared), "\n".join([*_row(summary), *notes])]
        return "\n\n".join(filter(None, blocks))

    def one_line(self) -> str:
        """Write the two predictions, and each path in short."""
        return " ".join([self.title, *_short_paths(self.summary, shown_quantities(self.summary))])

    def figure(self, quantity: int, value: float) -> str:
        """Write a value in the tables."""
        return figure_of(self.summary, quantity, value)

    @property
    def title(self) -> str:
        """What the forest predicts, and what the paths do."""
        return headline(self.summary)

    @property
    def notes(self) -> list[str]:
        """The measures, and what a summary does not prove."""
        return [_measures(self.summary), NOTICE]

    @property
    def pruning(self) -> list[str]:
        """How to read the tables, if splits were cut."""
        return pruning(self.summary)

    @property
    def shared(self) -> list[str]:
        """What each path has in common with the trees that it stands for."""
        return shared_by_path(self.summary)

    @property
    def quantity(self) -> str:
        """What the tables' figures mean."""
        return quantity_name(self.summary.quantities[shown_quantities(self.summary, 1)[0]])

    @property
    def tables(self) -> dict[str, list[SplitLine]]:
        """Each path's splits, under its name."""
        quantity = shown_quantities(self.summary, 1)[0]
        trails = {
            name: trail_of(path, quantity) for name, path in named_paths(self.summary).items()
        }
        values = [value for trail in trails.values() for _, value in trail]
        low = min(values)
        high = max(values)
        tables = {}
        for name, trail in trails.items():
            texts = [text for text, _ in trail]
            written = [self.figure(quantity, value) for _, value in trail]
            places = [(value - low) / (high - low) if low < high else 0.5 for _, value in trail]
            tables[name] = [*map(SplitLine, texts, written, [places[0], *places], places)]
        return tables

    @property
    def chart(self) -> Chart | None:
        """The survival curves, if there are any."""
        return _chart(self.summary.curves) if self.summary.curves else None


def shown_quantities(summary: SummaryFields, most: int = SHOWN) -> list[int]:
    """Pick the quantities that there is room for: the most probable, or else the first."""
    order = np.arange(len(summary.quantities))
    if len(order) > most and summary.quantities[0].kind == "probability":
        order = np.argsort(np.negative(summary.model_prediction), kind="stable")
    return order[:most].tolist()


def quantity_name(quantity: Estimated) -> str:
    """Write what a number means, such as 'probability of "approve"'."""
    if quantity.kind == "probability":
        return f"probability of {_event(quantity)}"
    if quantity.time is not None:
        return f"probability of {surviving(quantity.time)}"
    if quantity.kind == "risk":
        return "risk score"
    own = in_use().output(quantity.output_name)
    name = f"predicted {own.title or 'value'}"
    return f"{name} in {words.name(own.unit)}" if own.unit else name


def figure_of(summary: SummaryFields, index: int, value: float) -> str:
    """Write a value of one quantity. All get the same decimals, so that they line up."""
    if summary.quantities[index].kind in ("probability", "survival"):
        return f"{value:.3f}"
    roots = [numbers(path.baseline)[index] for path in summary.paths]
    size = max(map(abs, [numbers(summary.model_prediction)[index], *roots])) or 1.0
    if not 1e-6 <= size < 1e15:
        return f"{value:.3e}"
    return f"{value:z,.{max(0, 3 - math.floor(math.log10(size)))}f}"


def _figures(summary: SummaryFields, estimate: Estimate, shown: list[int]) -> list[str]:
    """Write the shown numbers of an estimate."""
    return [figure_of(summary, i, numbers(estimate)[i]) for i in shown]


def headline(summary: SummaryFields, shown: list[int] | None = None) -> str:
    """Write what the forest predicts, and what the paths do."""
    shown = shown or shown_quantities(summary)
    forest, paths = (
        words.series(_figures(summary, estimate, shown))
        for estimate in (summary.model_prediction, summary.prediction)
    )
    quantities = [summary.quantities[i] for i in shown]
    if len(shown) == 1:
        subject = f"{quantity_name(quantities[0])} is"
    elif quantities[0].kind == "probability":
        subject = f"probabilities of {words.series([*map(_event, quantities)])} are"
    else:
        subject = f"predictions for {words.series([*map(_heading, quantities)])} are"
    hidden = len(summary.quantities) - len(shown)
    rest = f" ({words.count(hidden, 'other')} not shown)" if hidden else ""
    count = len(summary.paths)
    these = "One path gives" if count == 1 else f"Together, {count} paths give"
    return f"The forest's {subject} {forest}{rest}. {these} {paths}."


def named_paths(summary: SummaryFields) -> dict[str, Path]:
    """Return the paths under their headings."""
    return {
        f"Path {number} (weight {path.weight:.2f}, tree {path.tree})": path
        for number, path in enumerate(summary.paths, 1)
    }


def pruning(summary: SummaryFields) -> list[str]:
    """Say how many splits were cut, if any."""
    cut = sum(len(path.cut) for path in summary.paths)
    total = words.count(cut + summary.complexity, "split")
    note = (
        f'Pruned: "..." marks {cut} of {total}, cut for their small moves. '
        "The figures still include them."
    )
    return [note] if cut else []


def shared_by_path(summary: SummaryFields) -> list[str]:
    """Write the tests that most of each path's cluster shares, where there are any."""
    most = "Once pruned, most" if pruning(summary) else "Most"
    lines = []
    for number, path in enumerate(summary.paths, 1):
        if path.shared:
            size = round(path.weight * summary.n_trees)
            tests = words.series([*map(_shared_test, path.shared)])
            lines.append(f"Path {number} stands for {size:,} trees. {most} have {tests}.")
    return lines


def _shared_test(test: SharedTest) -> str:
    return f"{_TESTS[test.side]} {meaning(test.feature).title} ({test.n_trees:,})"


def _measures(summary: SummaryFields) -> str:
    """Write the gap to the forest in the prediction's units, complexity and dissimilarity."""
    gap = math.dist(numbers(summary.prediction), numbers(summary.model_prediction))
    size = math.hypot(*numbers(summary.model_prediction))
    shown = words.rounded(gap, 2) if gap > _EXACT * size else "0"
    if shown != "0" and size and summary.quantities[0].kind in ("value", "risk"):
        shown += f" ({words.percent(gap / size)})"
    over = "" if len(summary.quantities) == 1 else f" over all {len(summary.quantities)} numbers"
    parts = [
        f"Gap to the forest{over} {shown}",
        f"complexity {words.count(summary.complexity, 'split')}",
    ]
    if summary.dissimilarity is not None:
        parts.append(f"dissimilarity {summary.dissimilarity:.2f}")
    return ", ".join(parts) + "."


def _event(quantity: Estimated) -> str:
    label = words.value(quantity.label if quantity.label_name is None else quantity.label_name)
    if quantity.output_name is not None:
        name = in_use().output(quantity.output_name).title
        return name if quantity.label == 1 and not quantity.label_name else f"{name} = {label}"
    return label if label.startswith('"') else f"class {label}"


def _heading(quantity: Estimated) -> str:
    if quantity.kind == "probability":
        return _event(quantity)
    return in_use().output(quantity.output_name).heading


def _short_paths(summary: SummaryFields, shown: list[int]) -> list[str]:
    lines = []
    for name, path in named_paths(summary).items():
        answer = words.series(_figures(summary, path.prediction, shown))
        conditions = [*map(str, path.conditions)]
        if path.cut:  # the kept conditions alone do not lead to this answer
            conditions.append(f"plus {words.count(len(path.cut), 'condition')} not shown")
        when = f"when {'; '.join(conditions)}" if conditions else "for every row"
        lines.append(f"{name} gives {answer} {when}.")
    return lines


def _tables(summary: SummaryFields, shown: list[int]) -> list[str]:
    """Write one table per path, with columns that line up across all of them."""
    headings = [_heading(summary.quantities[i]) if len(shown) > 1 else "" for i in shown]
    tables = []
    for name, path in named_paths(summary).items():
        rows = [[f"  {test}", *_figures(summary, after, shown)] for test, after in _lines(path)]
        tables.append([[name, *headings], *rows])
    rows = [row for table in tables for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["\n".join(_line(row, min(widths[0], 72), widths[1:]) for row in t) for t in tables]


def _line(cells: list[str], first: int, widths: list[int]) -> str:
    return "  ".join([cells[0].ljust(first), *map(str.rjust, cells[1:], widths)]).rstrip()


def _row(summary: SummaryFields) -> list[str]:
    values = [
        f"{meaning(view.feature).title} {'is' if view.value is None else '='} "
        + meaning(view.feature).beside(view.value, partial(_meets, summary, view.feature))
        for view in summary._views
    ]
    return [f"This row: {'; '.join(values)}."] if values else []


def _meets(summary: SummaryFields, feature: str, value: float) -> bool:
    tests = (one for path in summary.paths for one in path.conditions if one.feature == feature)
    return all(condition._admits(value) for condition in tests)


def trail_of(path: Path, quantity: int) -> list[tuple[str, float]]:
    """List the root and each split, with the estimate of one quantity after it."""
    return [(test, numbers(estimate)[quantity]) for test, estimate in _lines(path)]


def _lines(path: Path) -> list[tuple[str, Estimate]]:
    """List the root and each kept split, marking those that follow a cut one."""
    length = len(path.steps) + len(path.cut)
    places = [place for place in range(length) if place not in path.cut]
    lines = [(ROOT, path.baseline)]
    for place, (test, estimate) in zip(places, path.steps, strict=False):
        lines.append((f"{_AFTER_CUT * (place - 1 in path.cut)}{test}", estimate))
    if length - 1 in path.cut:
        lines.append((f"{_AFTER_CUT}at the leaf", path.prediction))
    return lines


def _chart(curves: SurvivalCurves) -> Chart:
    last = float(curves.times[-1]) or 1.0
    passed = np.searchsorted(curves.times, np.linspace(0, last, _MOMENTS + 1), "right")

    def steps(curve: np.ndarray) -> str:
        depths = np.round(100 - 100 * np.append(1.0, curve)[passed], 1)
        drops = np.flatnonzero(np.diff(depths, prepend=0.0))
        stairs = "".join(f"H{x}V{depths[x]:g}" for x in drops)
        return f"M0 0{stairs}H{_MOMENTS}"

    drawn = [(steps(c), f"wt-path{i % 3}", f"Path {i + 1}") for i, c in enumerate(curves.paths)]
    drawn.append((steps(curves.weighted), "wt-mean", "their weighted mean"))
    drawn.append((steps(curves.forest), "wt-forest", "the forest"))
    return Chart(drawn, [(x / last, words.number(x)) for x in round_numbers([0.0, last], False)])
