"""What a path summary holds, and how that is stored."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from whytree._columns.observed import ColumnView, Distribution
from whytree._render.strips import NO_BACKGROUND
from whytree._results.base import Result
from whytree._statements.claims import Promise
from whytree._statements.conditions import Condition
from whytree._stored.codec import NOT_STORED, Stored
from whytree._stored.values import Cell, MalformedError, Via

Estimate = float | tuple[float, ...]  # a tuple if there are several quantities
Side = Literal["lower", "upper", "any"]


class Estimated(NamedTuple):
    """What one number of an estimate means."""

    kind: Literal["probability", "value", "risk", "survival"]
    output_name: str | None = None
    label: Any = None  # the class of a probability
    label_name: str | None = None
    time: float | None = None  # of a survival probability

    @property
    def _subject(self) -> Promise:
        return Promise(**self._asdict())


class PathStep(NamedTuple):
    """One split that the row passes, and the tree's estimate after it."""

    condition: Condition
    estimate: Estimate


class SharedTest(NamedTuple):
    """A column that many paths test from one side, each with a limit of its own."""

    feature: str
    side: Side  # "any" for categories, a column of two values, or a missing value
    n_trees: int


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
    prediction : float or tuple
        The tree's prediction for the row, whether or not the path is pruned.
    steps : tuple of PathStep
        Each kept split's `condition`, and the tree's `estimate` after it.
    conditions : tuple of Condition
        The short form: one condition per column, in the order of their first tests.
    cut : tuple of int
        The places of the pruned splits in the whole path, from 0.
    shared : tuple of SharedTest
        The tests among `steps` that over half of the trees which it stands for make too, with
        `feature`, `side` ("lower", "upper" or "any") and `n_trees`. Their limits differ.
    """

    tree: int
    weight: float
    baseline: Estimate
    prediction: Estimate
    steps: tuple[PathStep, ...]
    conditions: tuple[Condition, ...]
    cut: Annotated[tuple[int, ...], Stored(since=2)] = ()
    shared: Annotated[tuple[SharedTest, ...], Stored(since=2)] = ()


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
class SummaryFields(Result):
    """All that the wording reads. See `PathSummary`."""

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
        """The number of splits on all paths, with repeats but without pruned ones."""
        return sum(len(path.steps) for path in self.paths)


def numbers(estimate: Estimate) -> tuple[float, ...]:
    """Return an estimate as one number per quantity."""
    return estimate if isinstance(estimate, tuple) else (estimate,)
