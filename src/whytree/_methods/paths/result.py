"""A few weighted paths that together approximate one prediction of a forest."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from whytree import _words as words
from whytree._columns.tables import plain
from whytree._errors import InputError, MisuseError
from whytree._methods.paths.fields import Estimate, SummaryFields, numbers
from whytree._methods.paths.wording import SummaryWording, shown_quantities
from whytree._options import at_least_one
from whytree._results.base import ColumnKind
from whytree._results.usage import RowOutcome
from whytree._statements.claims import is_share, quantity_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True, repr=False)
class PathSummary(SummaryFields, format="path_summary", version=2):
    """A few different paths whose weighted mean is close to the forest's prediction (Bellatrex).

    It describes one row. Nothing is proved, and nothing is promised for other rows.

    Attributes
    ----------
    paths : tuple of Path
        The heaviest first. Each has `tree`, `weight`, `baseline`, `steps`, `prediction`, `cut`,
        `shared` and, as its short form, `conditions`.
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
        max_steps = at_least_one("max_steps", max_steps)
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
        about = self.quantities[0]._subject
        title = f"Survival curves of paths chosen for the {quantity_name(about)}"
        return draw_survival(ax, title, [*self._wording().paths], about.time, self.curves)

    def _wording(self) -> SummaryWording:
        return SummaryWording(self)

    def _columns_used(self) -> list[str]:
        return [condition.feature for path in self.paths for condition in path.conditions]

    def _outcome(self) -> RowOutcome:
        return RowOutcome(self.prediction)

    def _fault(self) -> str | None:
        estimates = [self.prediction, self.model_prediction]
        for path in self.paths:
            estimates += [path.baseline, path.prediction, *(step.estimate for step in path.steps)]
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

    wording = summary._wording()

    def written(estimate: Estimate) -> str:
        return wording.figure(index, numbers(estimate)[index])

    about = summary.quantities[index]._subject
    around = summary._surroundings
    pruned = bool(wording.pruning)
    times = "\N{MULTIPLICATION SIGN}"
    terms = " + ".join(f"{p.weight:.2f} {times} {written(p.prediction)}" for p in summary.paths)
    chart = PathChart(
        title=wording.headline([index]),
        quantity=quantity_name(about),
        is_share=is_share(about),
        paths=wording.trails(index),
        write=partial(wording.figure, index),
        total=f"{terms} = {written(summary.prediction)}",
        forest=numbers(summary.model_prediction)[index],
        trees=around and around.predictions[:, index],
        # Other trees' running estimates go by depth, which a pruned path's lines do not.
        trails=around.trails if around and not pruned else None,
        background=around and around.background,
        pruned=pruned,
        notes=[*wording.pruning, *wording.shared],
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
        colouring = "By prediction", quantity_name(summary.quantities[0]._subject), values[:, 0]
    else:
        distances = np.linalg.norm(values - summary.model_prediction, axis=1)
        colouring = "By distance", "distance to the forest's prediction", distances
    return draw_overview(TreeCloud(title, around.places, around.clusters, stars, *colouring), ax)
