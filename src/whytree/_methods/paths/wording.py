"""A path summary's sentences and tables, for text and HTML."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._methods.paths.fields import (
    Estimate,
    Path,
    SharedTest,
    SummaryFields,
    SurvivalCurves,
    numbers,
)
from whytree._render.axis import time_ticks
from whytree._render.panel import Wording
from whytree._statements.claims import (
    Promise,
    class_name,
    is_share,
    measure,
    output_title,
    quantity_name,
)

_SHOWN = 4  # the most quantities in a text
_MOMENTS = 100  # the steps of a curve in HTML
_EXACT = 1e-12  # a smaller relative gap is rounding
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
        paths = ["\n".join(self._short_paths())] if short else self._text_tables()
        notes = self.notes if short else [*self.pruning, *self.notes]
        ending = "\n".join([*_row(self.summary), *notes])
        return "\n\n".join(filter(None, [self.title, *paths, "\n".join(self.shared), ending]))

    def one_line(self) -> str:
        """Write the two predictions, and each path in short."""
        return " ".join([self.title, *self._short_paths()])

    def figure(self, quantity: int, value: float) -> str:
        """Write a value of one quantity. All get the same decimals, so that they line up."""
        summary = self.summary
        if is_share(summary.quantities[quantity]._subject):
            return f"{value:.3f}"
        estimates = [summary.model_prediction, *(path.baseline for path in summary.paths)]
        size = max(abs(numbers(estimate)[quantity]) for estimate in estimates) or 1.0
        if not 1e-6 <= size < 1e15:
            return f"{value:.3e}"
        return f"{value:z,.{max(0, 3 - math.floor(math.log10(size)))}f}"

    @property
    def title(self) -> str:
        """What the forest predicts, and what the paths do."""
        return self.headline(shown_quantities(self.summary))

    def headline(self, shown: list[int]) -> str:
        """Write the title for some of the quantities."""
        summary = self.summary
        forest = words.series(self._figures(summary.model_prediction, shown))
        paths = words.series(self._figures(summary.prediction, shown))
        first, *others = (summary.quantities[i]._subject for i in shown)
        if others:
            plural = "probabilities of" if first.kind == "probability" else "predictions for"
            subject = f"{plural} {words.series([*map(_heading, [first, *others])])} are"
        else:
            subject = f"{quantity_name(first)} is"
        hidden = len(summary.quantities) - len(shown)
        rest = f" ({words.count(hidden, 'other')} not shown)" if hidden else ""
        count = len(summary.paths)
        these = "One path gives" if count == 1 else f"Together, {count} paths give"
        return f"The forest's {subject} {forest}{rest}. {these} {paths}."

    @property
    def paths(self) -> dict[str, Path]:
        """The paths under their headings."""
        return {
            f"Path {number} (weight {path.weight:.2f}, tree {path.tree})": path
            for number, path in enumerate(self.summary.paths, 1)
        }

    def trails(self, quantity: int) -> dict[str, list[tuple[str, float]]]:
        """List each path's root and splits, with the estimate of one quantity after each."""
        return {
            name: [(test, numbers(estimate)[quantity]) for test, estimate in _lines(path)]
            for name, path in self.paths.items()
        }

    @property
    def notes(self) -> list[str]:
        """The measures, and what a summary does not prove."""
        return [_measures(self.summary), NOTICE]

    @property
    def pruning(self) -> list[str]:
        """How to read the tables, if splits were cut."""
        cut = sum(len(path.cut) for path in self.summary.paths)
        total = words.count(cut + self.summary.complexity, "split")
        note = (
            f'Pruned: "..." marks {cut} of {total}, cut for their small moves. '
            "The figures still include them."
        )
        return [note] if cut else []

    @property
    def shared(self) -> list[str]:
        """What each path has in common with the trees that it stands for."""
        most = "Once pruned, most" if self.pruning else "Most"
        lines = []
        for number, path in enumerate(self.summary.paths, 1):
            if path.shared:
                size = round(path.weight * self.summary.n_trees)
                tests = words.series([*map(_shared_test, path.shared)])
                lines.append(f"Path {number} stands for {size:,} trees. {most} have {tests}.")
        return lines

    @property
    def quantity(self) -> str:
        """What the tables' figures mean."""
        return quantity_name(self.summary.quantities[shown_quantities(self.summary, 1)[0]]._subject)

    @property
    def tables(self) -> dict[str, list[SplitLine]]:
        """Each path's splits, under its name."""
        quantity = shown_quantities(self.summary, 1)[0]
        trails = self.trails(quantity)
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

    def _figures(self, estimate: Estimate, shown: list[int]) -> list[str]:
        return [self.figure(i, numbers(estimate)[i]) for i in shown]

    def _short_paths(self) -> list[str]:
        lines = []
        for name, path in self.paths.items():
            answer = words.series(self._figures(path.prediction, shown_quantities(self.summary)))
            conditions = [*map(str, path.conditions)]
            if path.cut:  # the kept conditions alone do not lead to this answer
                conditions.append(f"plus {words.count(len(path.cut), 'condition')} not shown")
            when = f"when {'; '.join(conditions)}" if conditions else "for every row"
            lines.append(f"{name} gives {answer} {when}.")
        return lines

    def _text_tables(self) -> list[str]:
        """Write one table per path, with columns that line up across all of them."""
        shown = shown_quantities(self.summary)
        subjects = [self.summary.quantities[i]._subject for i in shown]
        headings = [*map(_heading, subjects)] if len(shown) > 1 else [""]
        tables = []
        for name, path in self.paths.items():
            rows = [[f"  {test}", *self._figures(after, shown)] for test, after in _lines(path)]
            tables.append([[name, *headings], *rows])
        rows = [row for table in tables for row in table]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return ["\n".join(_line(row, min(first, 72), widths) for row in t) for t in tables]


def shown_quantities(summary: SummaryFields, most: int = _SHOWN) -> list[int]:
    """Pick the quantities that there is room for: the most probable, or else the first."""
    order = np.arange(len(summary.quantities))
    if len(order) > most and summary.quantities[0].kind == "probability":
        order = np.argsort(np.negative(summary.model_prediction), kind="stable")
    return order[:most].tolist()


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


def _heading(about: Promise) -> str:
    """Name one of several quantities. A yes-or-no label goes by its own name."""
    if about.kind != "probability":
        return measure(about).heading
    is_flag = about.output_name is not None and about.label == 1 and not about.label_name
    return output_title(about) if is_flag else class_name(about)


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


def _lines(path: Path) -> list[tuple[str, Estimate]]:
    """List the root and each kept split, marking those that follow a cut one."""
    length = len(path.steps) + len(path.cut)
    places = [place for place in range(length) if place not in path.cut]
    lines = [("at the root", path.baseline)]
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
    return Chart(drawn, time_ticks(last))
