"""A few weighted paths that together approximate one prediction of a forest."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from whytree._results.base import Result
from whytree._results.block import ColumnKind
from whytree._results.claim import stored_prediction
from whytree._results.condition import Condition
from whytree._results.stored import stamp, storable, stored_cell
from whytree._results.view import ColumnView, Distribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from whytree._display.wordings.path_summary import SummaryWording

VERSION = 1

Estimate = float | tuple[float, ...]  # a tuple if there are several quantities


class Quantity(NamedTuple):
    """What one number of an estimate means."""

    kind: Literal["probability", "value", "risk", "survival"]
    output_name: str | None = None
    label: Any = None  # the class of a probability
    label_name: str | None = None
    time: float | None = None  # of a survival probability


class Step(NamedTuple):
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
    steps : tuple of Step
        Each split's `condition`, and the running `estimate` after it.
    conditions : tuple of Condition
        The short form: one condition per column, in the order of their first tests.
    """

    tree: int
    weight: float
    baseline: Estimate
    steps: tuple[Step, ...]
    conditions: tuple[Condition, ...]

    @property
    def prediction(self) -> Estimate:
        """The tree's prediction for the row."""
        return self.steps[-1].estimate if self.steps else self.baseline

    def _stored(self) -> dict[str, Any]:
        return {
            "tree": self.tree,
            "weight": self.weight,
            "baseline": stored_prediction(self.baseline),
            "prediction": stored_prediction(self.prediction),
            "steps": [
                {"condition": condition._stored(), "estimate": stored_prediction(estimate)}
                for condition, estimate in self.steps
            ],
            "conditions": [condition._stored() for condition in self.conditions],
        }


class SurvivalCurves(NamedTuple):
    """Probabilities of surviving each of `times`, as read-only arrays."""

    times: np.ndarray
    paths: np.ndarray  # (paths, times)
    weighted: np.ndarray  # the paths' weighted mean
    forest: np.ndarray


class Surroundings(NamedTuple):
    """The other trees, for display. `selected` orders `places` and `clusters`."""

    predictions: np.ndarray  # (all trees, quantities)
    trails: np.ndarray | None  # (all trees, depth + 1) of a single quantity; NaN after the leaf
    selected: np.ndarray  # the pre-selected trees
    places: np.ndarray  # (selected, 2) on the first two principal components
    clusters: np.ndarray  # (selected) the index of the path that stands for each
    background: Distribution | None  # of the forest's predictions


@dataclass(frozen=True, kw_only=True, repr=False)
class PathSummary(Result):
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
    quantities : tuple of Quantity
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

    _columns: ClassVar[dict[str, ColumnKind]] = {
        "prediction": "answer",
        "model_prediction": "answer",
        "text": "text",
        "n_paths": "count",
        "fidelity": "number",
        "complexity": "count",
        "dissimilarity": "number",
    }

    paths: tuple[Path, ...]
    prediction: Estimate
    model_prediction: Estimate
    quantities: tuple[Quantity, ...]
    dissimilarity: float | None
    n_trees: int
    n_dimensions: int | None
    fingerprint: str
    curves: SurvivalCurves | None = field(default=None, compare=False)
    _surroundings: Surroundings = field(compare=False)
    _views: tuple[ColumnView, ...] = field(default=(), compare=False)  # of the tested columns

    @property
    def weights(self) -> tuple[float, ...]:
        """The paths' weights, which add up to 1."""
        return tuple(path.weight for path in self.paths)

    @property
    def fidelity(self) -> float:
        """One minus the Euclidean distance between `prediction` and `model_prediction`.

        The distance is in the prediction's own units, so fidelity can be far below 0.
        """
        return 1 - float(np.linalg.norm(np.subtract(self.prediction, self.model_prediction)))

    @property
    def complexity(self) -> int:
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

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return the summary as a versioned dictionary that `json.dumps` can write.

        Parameters
        ----------
        include_row : bool, default False
            Also store the row's values in the columns that the paths test.

        Returns
        -------
        dict
        """
        stored = {
            **stamp("path_summary", VERSION),
            "prediction": stored_prediction(self.prediction),
            "model_prediction": stored_prediction(self.model_prediction),
            "quantities": [
                {**quantity._asdict(), "label": storable(quantity.label)}
                for quantity in self.quantities
            ],
            "fidelity": self.fidelity,
            "complexity": self.complexity,
            "dissimilarity": self.dissimilarity,
            "n_trees": self.n_trees,
            "n_dimensions": self.n_dimensions,
            "fingerprint": self.fingerprint,
            "paths": [path._stored() for path in self.paths],
            "curves": self.curves and {k: v.tolist() for k, v in self.curves._asdict().items()},
        }
        if include_row:
            stored["row"] = {view.feature: stored_cell(view.value) for view in self._views}
        return stored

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
        return self._wording().draw(ax, quantity, max_steps)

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
        from whytree._display.plots.path_summary_overview import draw

        return draw(self, ax)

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
        from whytree._display.plots.path_summary_survival import draw

        return draw(self, ax)

    def _wording(self) -> "SummaryWording":
        from whytree._display.wordings.path_summary import SummaryWording

        return SummaryWording(self)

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
