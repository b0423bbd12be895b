"""One row's summary: its paths as vectors, the search, and the outcome in raw columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from whytree._columns.observed import Distribution
from whytree._columns.tables import spread_over
from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, Trees
from whytree._engine.boxes import box_of, copy_span, narrow
from whytree._engine.jit import kernel
from whytree._engine.route import child, sums_of
from whytree._errors import InputError, UnsupportedModelError
from whytree._methods.paths.fields import (
    Estimate,
    Estimated,
    Path,
    PathStep,
    Surroundings,
    SurvivalCurves,
)
from whytree._methods.paths.options import PathsOptions, several
from whytree._methods.paths.result import PathSummary
from whytree._methods.paths.search import Choice, Grid, best_choice, tree_count
from whytree._methods.paths.splits import large_moves, shared_tests, tests_of
from whytree._models.context import Context, ParsedRow, once_per_explainer, row_sums
from whytree._models.ensemble import Ensemble
from whytree._models.outputs import ClassOutput, Score, one_sum
from whytree._proofs.conditions import condition_of
from whytree._proofs.plan import Plan
from whytree._proofs.questions import Question, find_label
from whytree._statements.conditions import Condition
from whytree._types import Label

_NEVER = -1  # the slot of a label that no training row had
_BACKGROUND_ROWS = 1000  # for the histogram of the forest's predictions
_BARS = 30


def paths_of(trees: Trees, point: np.ndarray) -> np.ndarray:
    """Return one row of nodes per tree, from the root on. The leaf repeats to the end."""
    paths = np.empty((len(trees.roots), trees.depth + 1), np.int64)
    return paths[:, : _trace(trees, point, paths)]


@kernel
def _trace(trees: Trees, point: np.ndarray, paths: np.ndarray) -> int:
    longest = 1
    for tree in range(len(paths)):
        node = trees.roots[tree]
        for depth in range(paths.shape[1]):
            paths[tree, depth] = node
            if trees.nodes[node, COLUMN] != LEAF:
                node = child(trees, node, point)
                longest = max(longest, depth + 2)
    return longest


def path_vectors(ensemble: Ensemble, paths: np.ndarray, weighted: bool) -> np.ndarray:
    """Count each path's splits on each column, or add up their shares of the training rows."""
    splits = ensemble.trees.nodes[paths, COLUMN] != LEAF
    return _vectors(ensemble, splits.nonzero()[0], paths[splits], weighted)


def tree_vectors(ensemble: Ensemble, weighted: bool) -> np.ndarray:
    """Return vectors like `path_vectors`, over all the splits of each tree."""
    nodes = np.flatnonzero(ensemble.trees.nodes[:, COLUMN] != LEAF)
    owners = ensemble.trees.roots.searchsorted(nodes, "right") - 1
    return _vectors(ensemble, owners, nodes, weighted)


def _vectors(
    ensemble: Ensemble, owners: np.ndarray, nodes: np.ndarray, weighted: bool
) -> np.ndarray:
    trees = ensemble.trees
    samples = ensemble.samples
    width = len(ensemble.columns)
    assert samples is not None
    shares = samples[nodes] / samples[trees.roots[owners]] if weighted else None
    entries = owners * width + trees.nodes[nodes, COLUMN]
    return np.bincount(entries, shares, len(trees.roots) * width).reshape(-1, width).astype(float)


def dissimilarity(vectors: np.ndarray) -> float | None:
    """Return the mean generalised Jaccard distance over all pairs, if there are any."""
    if len(vectors) < 2:
        return None
    first, second = vectors[:, None], vectors[None]
    shared = np.minimum(first, second).sum(axis=2)
    joint = np.maximum(first, second).sum(axis=2)
    distances = (joint - shared) / np.where(joint > 0, joint, 1)
    return float(distances.sum() / (len(vectors) * (len(vectors) - 1)))


@dataclass(frozen=True)
class Readout:
    """The quantities that a summary is about, and their slots in the trees' values."""

    context: Context = field(compare=False)
    quantities: tuple[Estimated, ...]
    slots: np.ndarray = field(compare=False)

    @classmethod
    def of(cls, context: Context, options: PathsOptions) -> "Readout":
        """Check the options that pick the quantities."""
        question = Question.about(context, options)
        label = options.label
        if label is not None and not question.is_about_classes:
            raise InputError("label picks one class's probability, so it is for classifiers.")
        found = []
        for index in question.outputs:
            target = question.ensemble.outputs[index]
            name = context.output_names[index]
            if isinstance(target, ClassOutput):
                for own, slot in _classes(context, target, label):
                    shown = context.class_names.get(own)
                    found.append((Estimated("probability", name, own, shown), slot))
            else:
                slot = one_sum(target.score).plus
                found.append((Estimated(target.kind, name, time=target.time), slot))
        quantities, slots = zip(*found, strict=True)
        return cls(context, quantities, np.array(slots))

    @property
    def ensemble(self) -> Ensemble:
        """The model, with survival at a time as its output if that was asked."""
        return self.context.ensemble_at(self.quantities[0].time)

    def pick(self, values: np.ndarray) -> np.ndarray:
        """Return the quantities among rows of node values or of summed leaves."""
        return np.where(self.slots == _NEVER, 0.0, values[..., self.slots])

    def at(self, nodes: np.ndarray) -> np.ndarray:
        """Return the quantities at these nodes, along a new last axis."""
        return self.pick(self.ensemble.trees.values[nodes])


def is_mean_of_trees(ensemble: Ensemble) -> bool:
    """Say whether a model predicts the plain mean of its trees, with no link or calibration."""
    scores = [
        score
        for output in ensemble.outputs
        for score in (output.probabilities if isinstance(output, ClassOutput) else [output.score])
    ]
    return ensemble.samples is not None and all(s == Score(one_sum(s).plus) for s in scores)


def _classes(context: Context, output: ClassOutput, label: Label) -> list[tuple[Label, int]]:
    """List the classes whose probabilities count, with their slots."""
    slots = {c: one_sum(s).plus for c, s in zip(output.classes, output.probabilities, strict=True)}
    if label is not None:
        label = find_label(context, output, label)
        return [(label, slots[label])]
    if output.classes == (0,):
        return [(type(output.classes[0])(1), _NEVER)]
    return [*slots.items()][1:] if len(slots) == 2 else [*slots.items()]


def path_conditions(
    context: Context, row: ParsedRow, path: np.ndarray, kept: np.ndarray
) -> tuple[list[Condition], dict[int, Condition]]:
    """Return the condition of each kept split, and for each of their columns that of them all."""
    trees = context.ensemble.trees
    start = _start_box(context, row)
    single, merged = start.copy(), start.copy()
    steps = []
    tests: dict[int, list[Condition]] = {}
    for node, below in zip(path[:-1][kept].tolist(), path[1:][kept].tolist(), strict=True):
        column = int(trees.nodes[node, COLUMN])
        _take_split(trees, node, below == node + 1, start, single, merged)
        steps.append(condition_of(context, row, single, column))
        tests.setdefault(column, []).append(steps[-1])
    return steps, {
        column: found[0] if len(found) == 1 else condition_of(context, row, merged, column)
        for column, found in tests.items()
    }


@kernel
def _take_split(
    trees: Trees, node: int, left: bool, start: np.ndarray, single: np.ndarray, merged: np.ndarray
) -> None:
    """Leave in `single` this side of this split alone, and narrow `merged` by it."""
    column, cut, mask = trees.nodes[node, COLUMN], trees.nodes[node, CUT], trees.nodes[node, MASK]
    at, end = trees.layout.entry[column], trees.layout.entry[column + 1]
    copy_span(start, at, end, single, at)
    for box in (single, merged):
        narrow(box, at, end, cut, trees.masks, mask, left)


def _start_box(context: Context, row: ParsedRow) -> np.ndarray:
    """Return all inputs, but missing values only where the background or the row has them."""
    ensemble = context.ensemble
    layout = ensemble.layout
    usual = ensemble.background.wanted[layout.first_cell[:-1] + row.point]
    return np.where(np.repeat(usual, np.diff(layout.entry)), _usual_box(context), ensemble.whole)


@once_per_explainer
def _usual_box(context: Context) -> np.ndarray:
    layout = context.ensemble.layout
    wanted = context.ensemble.background.wanted
    return box_of(layout, np.split(wanted, layout.first_cell[1:-1]))


@dataclass(frozen=True, eq=False)
class Summariser:
    """Checked options, and the method that applies them to a row."""

    context: Context
    readout: Readout
    grid: Grid
    weighted: bool
    whole_trees: bool
    prune: bool

    @classmethod
    def of(cls, context: Context, options: PathsOptions) -> "Summariser":
        """Check the options against the model."""
        if context.ensemble.samples is None:
            raise UnsupportedModelError(
                "path_summary is for forests that average their trees. In this "
                f"{context.ensemble.model_name}, no single tree stands for the "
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
        readout = Readout.of(context, options)
        weighted = options.vectors == "weighted"
        return cls(context, readout, grid, weighted, options.vectors_of == "tree", options.prune)

    def __call__(self, row: ParsedRow) -> PathSummary:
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
        paths, columns = self._paths(row, nodes, choice, order)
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
        self, row: ParsedRow, nodes: np.ndarray, choice: Choice, order: np.ndarray
    ) -> tuple[tuple[Path, ...], list[int]]:
        """Return the path of each cluster, in this order, and the columns that they test."""
        selected = nodes[choice.selection.trees]
        splits = selected[:, :-1] != selected[:, 1:]
        kept = large_moves(self.readout.at(selected)) if self.prune else splits
        tests = tests_of(self.context, row.point, selected)
        paths = []
        columns: set[int] = set()
        for cluster in order.tolist():
            members = choice.clusters.labels == cluster
            own = choice.clusters.representatives[cluster]
            conditions, merged = path_conditions(self.context, row, selected[own], kept[own])
            estimates = [*map(_estimate, self.readout.at(selected[own]).tolist())]
            path = Path(
                tree=int(choice.selection.trees[own]),
                weight=float(members.mean()),
                baseline=estimates[0],
                prediction=estimates[-1],
                steps=tuple(map(PathStep, conditions, compress(estimates[1:], kept[own]))),
                conditions=tuple(merged.values()),
                cut=tuple(np.flatnonzero(splits[own] & ~kept[own]).tolist()),
                shared=shared_tests(
                    self.context, tests[own, kept[own]], tests[members], kept[members]
                ),
            )
            paths.append(path)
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


def plan(context: Context, options: PathsOptions) -> Plan[PathSummary]:
    """See `Explainer.path_summary`."""
    summarise = Summariser.of(context, options)
    answers = (0.0,) if len(summarise.readout.quantities) == 1 else ()  # never labels
    return Plan.row_by_row(summarise, PathSummary._columns, answers)


@once_per_explainer
def _histogram(context: Context, readout: Readout) -> Distribution:
    """Return a histogram of the forest's predictions."""
    ensemble = readout.ensemble
    points = spread_over(ensemble.points, _BACKGROUND_ROWS)
    values = readout.pick(sums_of(ensemble.trees, points))
    room = 1e-9 * np.abs(values).max()  # for the bars, even if all predictions agree
    counts, edges = np.histogram(values, _BARS, (values.min() - room, values.max() + room))
    return Distribution(tuple(edges.tolist()), (), tuple(counts.tolist()), 0)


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
    times = ensemble.curves.times.view()
    chosen = each[trees]
    curves = SurvivalCurves(times, chosen, weights @ chosen, each.mean(axis=0))
    for array in curves:
        array.flags.writeable = False
    return curves
