"""One row's summary: the search, and its outcome as a value."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whytree._engine.arrays import COLUMN, LEAF
from whytree._engine.route import sums_of
from whytree._errors import UnsupportedModelError
from whytree._methods.context import Context, Row, once_per_explainer, row_sums
from whytree._methods.paths.method import PathsMethod, several
from whytree._methods.paths.readout import Readout, is_mean_of_trees
from whytree._methods.paths.search import Choice, Grid, best_choice, tree_count
from whytree._methods.paths.steps import path_conditions
from whytree._methods.paths.vectors import dissimilarity, path_vectors, paths_of, tree_vectors
from whytree._models.check import sample_rows
from whytree._models.ensemble import Ensemble
from whytree._results.path_summary import (
    Estimate,
    Path,
    PathSummary,
    Step,
    Surroundings,
    SurvivalCurves,
)
from whytree._results.view import Distribution

_BACKGROUND_ROWS = 1000
_BARS = 30


@dataclass(frozen=True, eq=False)
class Summariser:
    """Checked options, and the method that applies them to a row."""

    context: Context
    readout: Readout
    grid: Grid
    weighted: bool
    whole_trees: bool

    @classmethod
    def of(cls, context: Context, options: PathsMethod) -> "Summariser":
        """Check the options against the model."""
        if context.ensemble.samples is None:
            raise UnsupportedModelError(
                "path_summary is for forests that average their trees. In this "
                f"{type(context.ensemble.estimator).__name__}, no single tree stands for the "
                "prediction. Use rule instead."
            )
        if not is_mean_of_trees(context.ensemble):
            raise UnsupportedModelError(
                "path_summary needs a prediction that is the mean of the trees', and this model "
                "transforms that mean, as calibration does. Explain the forest inside it, or use "
                "rule."
            )
        trees = len(context.ensemble.trees.roots)
        grid = Grid(
            _in_order(min(count, trees) for count in several(options.n_paths)),
            _in_order(several(options.n_dimensions)),
            _in_order(tree_count(part, trees) for part in several(options.tree_share)),
            context.random_state,
        )
        readout = Readout.of(context, options.output, options.label, options.survival_time)
        return cls(
            context, readout, grid, options.vectors == "weighted", options.vectors_of == "tree"
        )

    def __call__(self, row: Row) -> PathSummary:
        """Summarise the forest's prediction for a row."""
        ensemble = self.readout.ensemble
        nodes = paths_of(ensemble.trees, row.point)
        predictions = self.readout.at(nodes[:, -1])
        forest = self.readout.pick(row_sums(ensemble, row.point))
        weighted = path_vectors(ensemble, nodes, True)
        choice = best_choice(self.grid, predictions, forest, self._vectors(nodes, weighted))
        _, sizes, representatives = choice.clusters
        order = np.lexsort((representatives, -sizes))
        trees = choice.selection.trees[representatives[order]]
        weights = sizes[order] / len(choice.selection.trees)
        paths, columns = self._paths(row, nodes, trees, weights)
        return PathSummary(
            paths=paths,
            prediction=_estimate(choice.prediction.tolist()),
            model_prediction=_estimate(forest.tolist()),
            quantities=self.readout.quantities,
            dissimilarity=dissimilarity(weighted[trees]),
            n_trees=len(choice.selection.trees),
            n_dimensions=choice.n_dimensions,
            fingerprint=ensemble.fingerprint,
            curves=_curves(ensemble, nodes[:, -1], trees, weights),
            _surroundings=self._surroundings(nodes, predictions, choice, order),
            _views=tuple(self.context.view(column, row.values[column]) for column in columns),
        )

    def _vectors(self, nodes: np.ndarray, weighted: np.ndarray) -> np.ndarray:
        if self.whole_trees:
            return self._tree_vectors
        return weighted if self.weighted else path_vectors(self.readout.ensemble, nodes, False)

    @cached_property
    def _tree_vectors(self) -> np.ndarray:
        return tree_vectors(self.readout.ensemble, self.weighted)

    def _paths(
        self, row: Row, nodes: np.ndarray, trees: np.ndarray, weights: np.ndarray
    ) -> tuple[tuple[Path, ...], list[int]]:
        """Return the chosen trees' paths, and the columns that they test."""
        paths, columns = [], set[int]()
        for tree, weight in zip(trees.tolist(), weights.tolist(), strict=True):
            tests, merged = path_conditions(self.context, row, nodes[tree])
            baseline, *estimates = map(_estimate, self.readout.at(nodes[tree]).tolist())
            steps, short = tuple(map(Step, tests, estimates)), tuple(merged.values())
            paths.append(
                Path(tree=tree, weight=weight, baseline=baseline, steps=steps, conditions=short)
            )
            columns.update(merged)
        return tuple(paths), sorted(columns)

    def _surroundings(
        self, nodes: np.ndarray, predictions: np.ndarray, choice: Choice, order: np.ndarray
    ) -> Surroundings:
        # With many quantities, every tree's running estimates would outweigh all else in a batch.
        scalar = len(self.readout.quantities) == 1
        return Surroundings(
            predictions=predictions,
            trails=self._trails(nodes) if scalar else None,
            selected=choice.selection.trees,
            places=choice.selection.points(2).T.copy(),
            clusters=order.argsort()[choice.clusters.labels],
            background=_histogram(self.context, self.readout) if scalar else None,
        )

    def _trails(self, nodes: np.ndarray) -> np.ndarray:
        trails = self.readout.at(nodes)[..., 0]
        trails[:, 1:][self.readout.ensemble.trees.nodes[nodes[:, :-1], COLUMN] == LEAF] = np.nan
        return trails


@once_per_explainer
def _histogram(context: Context, readout: Readout) -> Distribution:
    """Return a histogram of the forest's predictions."""
    ensemble = readout.ensemble
    points = ensemble.points[sample_rows(len(ensemble.points), _BACKGROUND_ROWS)]
    values = readout.pick(sums_of(ensemble.trees, points))
    room = 1e-9 * np.abs(values).max()  # for the bars, even if all predictions agree
    counts, edges = np.histogram(values, _BARS, (values.min() - room, values.max() + room))
    return Distribution((*edges.tolist(),), (), (*counts.tolist(),), 0)


def _in_order(values: Iterable[Any]) -> tuple[Any, ...]:
    """Return an option's distinct values in the order that settles ties: the least first."""
    return tuple(sorted(set(values), key=lambda value: (value is None, value)))


def _estimate(values: list[float]) -> Estimate:
    return values[0] if len(values) == 1 else tuple(values)


def _curves(
    ensemble: Ensemble, leaves: np.ndarray, trees: np.ndarray, weights: np.ndarray
) -> SurvivalCurves | None:
    if ensemble.curves is None:
        return None
    each = ensemble.curves.of(ensemble.reader_nodes[leaves])
    times, chosen = ensemble.curves.times.view(), each[trees]
    curves = SurvivalCurves(times, chosen, weights @ chosen, each.mean(axis=0))
    for array in curves:
        array.flags.writeable = False
    return curves
