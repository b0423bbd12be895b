"""A few weighted paths that together approximate one prediction of a forest."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import in_use, meaning
from whytree._columns.observed import ColumnView, Distribution
from whytree._columns.tables import plain
from whytree._errors import InputError, MisuseError
from whytree._render.axis import round_numbers
from whytree._render.panel import Wording
from whytree._render.strips import NO_BACKGROUND
from whytree._results.base import ColumnKind, Result
from whytree._results.usage import RowOutcome
from whytree._statements.claims import surviving
from whytree._statements.conditions import Condition
from whytree._stored.codec import NOT_STORED, Stored
from whytree._stored.values import Cell, MalformedError, Via

if TYPE_CHECKING:
    from matplotlib.axes import Axes


Estimate = float | tuple[float, ...]  # a tuple if there are several quantities

SHOWN = 4  # the most quantities in a text
_MOMENTS = 100  # the steps of a curve in HTML
_EXACT = 1e-12  # a smaller relative gap is rounding
ROOT = "at the root"
NOTICE = "The paths describe this row only. Nothing is proved for other rows."


class Estimated(NamedTuple):
    """What one number of an estimate means."""

    kind: Literal["probability", "value", "risk", "survival"]
    output_name: str | None = None
    label: Any = None  # the class of a probability
    label_name: str | None = None
    time: float | None = None  # of a survival probability


class PathStep(NamedTuple):
    """One split that the row passes, and the tree's estimate after it."""

    condition: Condition
    estimate: Estimate


@dataclass(frozen=True, kw_only=True)
class Path:
    """The way of the row through one tree.

    Attributes
    ----------
    tree : int
        The tree's place in the forest.
    weight : float
        The share of the pre-selected trees that this path stands for.
    baseline : float or tuple
        The tree's estimate before any split.
    steps : tuple of PathStep
        Each split's `condition`, and the running `estimate` after it.
    conditions : tuple of Condition
        The short form: one condition per column, in the order of their first tests.
    """

    tree: int
    weight: float
    baseline: Estimate
    steps: tuple[PathStep, ...]
    conditions: tuple[Condition, ...]

    @property
    def prediction(self) -> Annotated[Estimate, Stored(after="baseline")]:
        """The tree's prediction for the row."""
        return self.steps[-1].estimate if self.steps else self.baseline


def _write_curve(curve: np.ndarray) -> list[float]:
    return list(curve.tolist())


def _write_curves(curves: np.ndarray) -> list[list[float]]:
    return list(curves.tolist())


def _read_curves(stored: list[Any]) -> np.ndarray:
    if len({np.size(curve) for curve in stored}) != 1:
        raise MalformedError("its curves are empty, or differ in length")
    curves = np.array(stored)
    curves.flags.writeable = False
    return curves


_Curve = Annotated[np.ndarray, Via(_write_curve, _read_curves)]


class SurvivalCurves(NamedTuple):
    """Probabilities of surviving each of `times`, as read-only arrays."""

    times: _Curve
    paths: Annotated[np.ndarray, Via(_write_curves, _read_curves)]  # (paths, times)
    weighted: _Curve  # the paths' weighted mean
    forest: _Curve


class Surroundings(NamedTuple):
    """The other trees, for display. `selected` orders `places` and `clusters`."""

    predictions: np.ndarray  # (all trees, quantities)
    trails: np.ndarray | None  # (all trees, depth + 1) of a single quantity; NaN after the leaf
    selected: np.ndarray  # the pre-selected trees
    places: np.ndarray  # (selected, 2) on the first two principal components
    clusters: np.ndarray  # (selected) the index of the path that stands for each
    background: Distribution | None  # of the forest's predictions


def _write_row(views: tuple[ColumnView, ...]) -> dict[str, Cell]:
    return {view.feature: view.value for view in views}


def _read_row(row: dict[str, Any]) -> tuple[ColumnView, ...]:
    return tuple(ColumnView(name, value, NO_BACKGROUND) for name, value in row.items())


_Views = Annotated[tuple[ColumnView, ...], Via(_write_row, _read_row)]


@dataclass(frozen=True, kw_only=True, repr=False)
class PathSummary(Result, format="path_summary"):
    """A few different paths whose weighted mean is close to the forest's prediction (Bellatrex).

    It describes one row. Nothing is proved, and nothing is promised for other rows.

    Attributes
    ----------
    paths : tuple of Path
        The heaviest first. Each has `tree`, `weight`, `baseline`, `steps`, `prediction` and, as
        its short form, `conditions`.
    prediction : float or tuple
        The paths' weighted mean: a probability, a value or a risk score, or one per quantity.
    model_prediction : float or tuple
        The same for the whole forest.
    quantities : tuple of Estimated
        What each number of a prediction means.
    dissimilarity : float or None
        The mean Jaccard distance between two of the paths, from 0 to 1. None for a single path.
    n_trees : int
        How many trees were pre-selected.
    n_dimensions : int or None
        How many principal components were asked for. None if there was no projection.
    curves : SurvivalCurves or None
        For a survival forest, `times` and the curves `paths`, `weighted` and `forest`.
    fingerprint : str
        A hash of the model.
    """

    _usage_title: ClassVar[str] = "The columns that the paths test most"
    _columns: ClassVar[dict[str, ColumnKind]] = {
        "prediction": "answer",
        "model_prediction": "answer",
        "text": "text",
        "n_paths": "count",
        "fidelity": "number",
        "complexity": "count",
        "dissimilarity": "number",
    }

    prediction: Estimate
    model_prediction: Estimate
    quantities: tuple[Estimated, ...]
    dissimilarity: float | None
    n_trees: int
    n_dimensions: int | None
    fingerprint: str
    paths: tuple[Path, ...]
    curves: SurvivalCurves | None = field(default=None, compare=False)
    _surroundings: Annotated[Surroundings | None, NOT_STORED] = field(default=None, compare=False)
    # Of the tested columns.
    _views: Annotated[_Views, Stored("row", personal=True)] = field(default=(), compare=False)

    @property
    def weights(self) -> tuple[float, ...]:
        """The paths' weights, which add up to 1."""
        return tuple(path.weight for path in self.paths)

    @property
    def fidelity(self) -> Annotated[float, Stored(after="quantities")]:
        """One minus the Euclidean distance between `prediction` and `model_prediction`.

        The distance is in the prediction's own units, so fidelity can be far below 0.
        """
        return 1 - float(np.linalg.norm(np.subtract(self.prediction, self.model_prediction)))

    @property
    def complexity(self) -> Annotated[int, Stored(after="fidelity")]:
        """The number of splits on all paths, with repeats."""
        return sum(len(path.steps) for path in self.paths)

    def to_text(self, *, short: bool = False) -> str:
        """Write the paths as `print` does.

        Parameters
        ----------
        short : bool, default False
            Merge each path's tests of a column, and leave out the running estimates.

        Returns
        -------
        str
        """
        return self._wording().text(short)

    def plot(
        self, ax: "Axes | None" = None, *, quantity: int | None = None, max_steps: int = 10
    ) -> "Axes":
        """Draw each path's running estimate, split by split, over those of the other trees.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure of a fitting size.
        quantity : int, optional
            Which of several `quantities` to draw. By default the most probable class or label,
            or the first target.
        max_steps : int, default 10
            A longer path's last splits are drawn as one.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if type(plain(max_steps)) is not int or max_steps < 1:
            raise InputError(f"max_steps must be a whole number, 1 or more, not {max_steps!r}.")
        if quantity is None:
            quantity = shown_quantities(self, 1)[0]
        if type(plain(quantity)) is not int or not 0 <= quantity < len(self.quantities):
            raise InputError(
                f"quantity is a position in the summary's quantities, from 0 to "
                f"{len(self.quantities) - 1}, not {quantity!r}."
            )
        return _draw_paths(self, quantity, max_steps, ax)

    def plot_overview(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the pre-selected trees' paths as points, by cluster and by prediction.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The area for both panels. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The panels are its `child_axes`.
        """
        return _draw_overview(self, ax)

    def plot_survival(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the paths' survival curves beside their weighted mean and the forest's.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from whytree._methods.paths.plot import draw_survival

        if self.curves is None:
            raise MisuseError(
                "plot_survival needs a survival forest that keeps its curves (low_memory=False)."
            )
        quantity = self.quantities[0]
        title = f"Survival curves of paths chosen for the {_quantity_name(quantity)}"
        names = [*_named(self)]
        return draw_survival(
            ax, title=title, names=names, time=quantity.time, **self.curves._asdict()
        )

    def _wording(self) -> "SummaryWording":
        return SummaryWording(self)

    def _columns_used(self) -> list[str]:
        return [condition.feature for path in self.paths for condition in path.conditions]

    def _outcome(self) -> RowOutcome:
        return RowOutcome(self.prediction)

    def _fault(self) -> str | None:
        estimates = [self.prediction, self.model_prediction]
        for path in self.paths:
            estimates += [path.baseline, *(step.estimate for step in path.steps)]
        if not self.paths or {np.size(x) for x in estimates} != {len(self.quantities) or None}:
            return "its paths do not match its quantities"
        return None

    def _record(self) -> dict[str, Any]:
        return {
            "prediction": self.prediction,
            "model_prediction": self.model_prediction,
            "text": self._wording().one_line(),
            "n_paths": len(self.paths),
            "fidelity": self.fidelity,
            "complexity": self.complexity,
            "dissimilarity": np.nan if self.dissimilarity is None else self.dissimilarity,
        }


def _draw_paths(summary: PathSummary, index: int, max_steps: int, ax: "Axes | None") -> "Axes":
    from whytree._methods.paths.plot import PathChart, draw_paths

    def written(estimate: Estimate) -> str:
        return _figure(summary, index, numbers(estimate)[index])

    around = summary._surroundings
    times = "\N{MULTIPLICATION SIGN}"
    terms = " + ".join(f"{p.weight:.2f} {times} {written(p.prediction)}" for p in summary.paths)
    chart = PathChart(
        title=_headline(summary, [index]),
        quantity=_quantity_name(summary.quantities[index]),
        is_share=summary.quantities[index].kind in ("probability", "survival"),
        paths={name: _trail(path, index) for name, path in _named(summary).items()},
        write=partial(_figure, summary, index),
        total=f"{terms} = {written(summary.prediction)}",
        forest=numbers(summary.model_prediction)[index],
        trees=around and around.predictions[:, index],
        trails=around and around.trails,
        background=around and around.background,
    )
    return draw_paths(chart, max_steps, ax)


def _draw_overview(summary: PathSummary, ax: "Axes | None") -> "Axes":
    from whytree._methods.paths.plot import TreeCloud, draw_overview

    around = summary._surroundings
    if around is None:
        raise InputError("A stored summary lacks the other trees, so it has no overview.")
    trees = words.count(len(around.predictions), "tree")
    title = f"The row's paths in the {summary.n_trees:,} of {trees} nearest the forest's prediction"
    stars = [around.selected.tolist().index(path.tree) for path in summary.paths]
    selected = around.predictions[around.selected]
    values = np.vstack([selected, summary.prediction, summary.model_prediction])
    if len(summary.quantities) == 1:
        colouring = "By prediction", _quantity_name(summary.quantities[0]), values[:, 0]
    else:
        distances = np.linalg.norm(values - summary.model_prediction, axis=1)
        colouring = "By distance", "distance to the forest's prediction", distances
    return draw_overview(TreeCloud(title, around.places, around.clusters, stars, *colouring), ax)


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

    summary: PathSummary

    def text(self, short: bool = False) -> str:
        """Write the two predictions, then each path, the row's values and the measures."""
        summary = self.summary
        shown = shown_quantities(summary)
        paths = ["\n".join(_short_paths(summary, shown))] if short else _tables(summary, shown)
        return "\n\n".join([self.title, *paths, "\n".join([*_row(summary), *self.notes])])

    def one_line(self) -> str:
        """Write the two predictions, and each path in short."""
        return " ".join([self.title, *_short_paths(self.summary, shown_quantities(self.summary))])

    def figure(self, quantity: int, value: float) -> str:
        """Write a value in the tables."""
        return _figure(self.summary, quantity, value)

    @property
    def title(self) -> str:
        """What the forest predicts, and what the paths do."""
        return _headline(self.summary)

    @property
    def notes(self) -> list[str]:
        """The measures, and what a summary does not prove."""
        return [_measures(self.summary), NOTICE]

    @property
    def quantity(self) -> str:
        """What the tables' figures mean."""
        return _quantity_name(self.summary.quantities[shown_quantities(self.summary, 1)[0]])

    @property
    def tables(self) -> dict[str, list[SplitLine]]:
        """Each path's splits, under its name."""
        quantity = shown_quantities(self.summary, 1)[0]
        trails = {name: _trail(path, quantity) for name, path in _named(self.summary).items()}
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


def shown_quantities(summary: PathSummary, most: int = SHOWN) -> list[int]:
    """Pick the quantities that there is room for: the most probable, or else the first."""
    order = np.arange(len(summary.quantities))
    if len(order) > most and summary.quantities[0].kind == "probability":
        order = np.argsort(np.negative(summary.model_prediction), kind="stable")
    return order[:most].tolist()


def _quantity_name(quantity: Estimated) -> str:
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


def _figure(summary: PathSummary, index: int, value: float) -> str:
    """Write a value of one quantity. All get the same decimals, so that they line up."""
    if summary.quantities[index].kind in ("probability", "survival"):
        return f"{value:.3f}"
    roots = [numbers(path.baseline)[index] for path in summary.paths]
    size = max(map(abs, [numbers(summary.model_prediction)[index], *roots])) or 1.0
    if not 1e-6 <= size < 1e15:
        return f"{value:.3e}"
    return f"{value:z,.{max(0, 3 - math.floor(math.log10(size)))}f}"


def numbers(estimate: Estimate) -> tuple[float, ...]:
    """Return an estimate as one number per quantity."""
    return estimate if isinstance(estimate, tuple) else (estimate,)


def _figures(summary: PathSummary, estimate: Estimate, shown: list[int]) -> list[str]:
    """Write the shown numbers of an estimate."""
    return [_figure(summary, i, numbers(estimate)[i]) for i in shown]


def _headline(summary: PathSummary, shown: list[int] | None = None) -> str:
    """Write what the forest predicts, and what the paths do."""
    shown = shown or shown_quantities(summary)
    forest, paths = (
        words.series(_figures(summary, estimate, shown))
        for estimate in (summary.model_prediction, summary.prediction)
    )
    quantities = [summary.quantities[i] for i in shown]
    if len(shown) == 1:
        subject = f"{_quantity_name(quantities[0])} is"
    elif quantities[0].kind == "probability":
        subject = f"probabilities of {words.series([*map(_event, quantities)])} are"
    else:
        subject = f"predictions for {words.series([*map(_heading, quantities)])} are"
    hidden = len(summary.quantities) - len(shown)
    rest = f" ({words.count(hidden, 'other')} not shown)" if hidden else ""
    count = len(summary.paths)
    these = "One path gives" if count == 1 else f"Together, {count} paths give"
    return f"The forest's {subject} {forest}{rest}. {these} {paths}."


def _named(summary: PathSummary) -> dict[str, Path]:
    """Return the paths under their headings."""
    return {
        f"Path {number} (weight {path.weight:.2f}, tree {path.tree})": path
        for number, path in enumerate(summary.paths, 1)
    }


def _measures(summary: PathSummary) -> str:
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


def _short_paths(summary: PathSummary, shown: list[int]) -> list[str]:
    lines = []
    for name, path in _named(summary).items():
        answer = words.series(_figures(summary, path.prediction, shown))
        conditions = "; ".join(map(str, path.conditions))
        when = f"when {conditions}" if path.steps else "for every row"
        lines.append(f"{name} gives {answer} {when}.")
    return lines


def _tables(summary: PathSummary, shown: list[int]) -> list[str]:
    """Write one table per path, with columns that line up across all of them."""
    headings = [_heading(summary.quantities[i]) if len(shown) > 1 else "" for i in shown]
    tables = []
    for name, path in _named(summary).items():
        steps = [(ROOT, path.baseline), *path.steps]
        rows = [[f"  {test}", *_figures(summary, estimate, shown)] for test, estimate in steps]
        tables.append([[name, *headings], *rows])
    rows = [row for table in tables for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["\n".join(_line(row, min(widths[0], 72), widths[1:]) for row in t) for t in tables]


def _line(cells: list[str], first: int, widths: list[int]) -> str:
    return "  ".join([cells[0].ljust(first), *map(str.rjust, cells[1:], widths)]).rstrip()


def _row(summary: PathSummary) -> list[str]:
    values = [
        f"{meaning(view.feature).title} {'is' if view.value is None else '='} "
        + meaning(view.feature).beside(view.value, partial(_meets, summary, view.feature))
        for view in summary._views
    ]
    return [f"This row: {'; '.join(values)}."] if values else []


def _meets(summary: PathSummary, feature: str, value: float) -> bool:
    tests = (one for path in summary.paths for one in path.conditions if one.feature == feature)
    return all(condition._admits(value) for condition in tests)


def _trail(path: Path, quantity: int) -> list[tuple[str, float]]:
    """List the root and each split, with the estimate of one quantity after it."""
    steps = [(ROOT, path.baseline), *path.steps]
    return [(str(test), numbers(estimate)[quantity]) for test, estimate in steps]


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
