"""The paths that one row takes through a forest, and what each admits in each column."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import Trees
from whytree._engine.boxes import box_of, copy_span, has_cell, is_free
from whytree._engine.jit import kernel
from whytree._engine.route import keep_paths, leaf_of
from whytree._methods.context import Context, Row, once_per_explainer


class Axes(NamedTuple):
    """The columns' numbers, in flat arrays."""

    lowers: np.ndarray  # (cells) the first float of each cell that is an interval
    uppers: np.ndarray
    observed: np.ndarray  # (columns, 2) the background's least and greatest number, or NaN
    owner: np.ndarray  # for each item of a box, its column
    tidy: np.ndarray  # a mask for a box that clears missing values where the background has none


@once_per_explainer
def axes_of(context: Context) -> Axes:
    """Return the explainer's axes."""
    ensemble, layout = context.ensemble, context.ensemble.layout
    lowers, uppers = np.full((2, layout.first_cell[-1]), np.nan)
    for column, first in zip(ensemble.columns, layout.first_cell, strict=False):
        if column.numeric:
            cells = slice(first, first + len(column.uppers))
            lowers[cells], uppers[cells] = column.lowers, column.uppers
    observed = [o.distinct[[0, -1]] if len(o.distinct) else [np.nan] * 2 for o in ensemble.observed]
    tidy = box_of(layout, np.split(ensemble.background.wanted, layout.first_cell[1:-1]))
    tidy[layout.entry[:-1]] = tidy[layout.entry[:-1] + 1] = -1
    owner = np.repeat(np.arange(len(ensemble.columns)), np.diff(layout.entry))
    return Axes(lowers, uppers, np.array(observed), owner, tidy)


@dataclass(frozen=True)
class Paths:
    """One path per tree."""

    leaves: np.ndarray
    boxes: np.ndarray  # (trees, box) all inputs that take the path
    tested: np.ndarray  # (trees, columns)
    ends: np.ndarray  # (trees, columns, 2) the range of numbers, or NaN if there is none

    @classmethod
    def of(cls, context: Context, row: Row) -> "Paths":
        """Follow a row through every tree."""
        trees, whole, axes = context.ensemble.trees, context.ensemble.whole, axes_of(context)
        shape = len(trees.roots), len(row.point)
        paths = cls(
            np.empty(shape[0], np.int64),
            np.empty((shape[0], len(whole)), np.int64),
            np.empty(shape, bool),
            np.full((*shape, 2), np.nan),
        )
        _follow(trees, row.point, whole, paths.leaves, paths.boxes, paths.tested)
        _fill_ends(trees, row.point, paths.boxes, axes.lowers, axes.uppers, paths.ends)
        return paths


def intersection(context: Context, row: Row, kept: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the box of the kept paths, which test just these columns."""
    ensemble, axes = context.ensemble, axes_of(context)
    box = ensemble.whole.copy()
    keep_paths(ensemble.trees, row.point, ensemble.trees.roots[kept], box)
    # As in other rules, "or missing" is left out where it would only be clutter.
    present = row.point < [column.missing_cell for column in ensemble.columns]
    return np.where((columns & present)[axes.owner], box & axes.tidy, box)


@kernel
def _follow(
    trees: Trees,
    point: np.ndarray,
    whole: np.ndarray,
    leaves: np.ndarray,
    boxes: np.ndarray,
    tested: np.ndarray,
) -> None:
    for tree in range(len(leaves)):
        leaves[tree] = leaf_of(trees, trees.roots[tree], point)
        copy_span(whole, 0, len(whole), boxes[tree], 0)
        keep_paths(trees, point, trees.roots[tree : tree + 1], boxes[tree])
        for column in range(len(point)):
            tested[tree, column] = not is_free(trees.layout, boxes[tree], whole, column)


@kernel
def _fill_ends(
    trees: Trees,
    point: np.ndarray,
    boxes: np.ndarray,
    lowers: np.ndarray,
    uppers: np.ndarray,
    ends: np.ndarray,
) -> None:
    layout = trees.layout
    for column in range(len(point)):
        at, first, count = layout.entry[column], layout.first_cell[column], layout.ordered[column]
        for tree in range(len(boxes)):
            box = boxes[tree]
            low, high = box[at], box[at + 1]
            if layout.ranged[column] == 0 and point[column] < count:
                # The preprocessing reorders this column, so take the run around the row.
                low = high = point[column]
                while low > 0 and has_cell(layout, box, column, low - 1):
                    low -= 1
                while high + 1 < count and has_cell(layout, box, column, high + 1):
                    high += 1
            if low <= high:
                ends[tree, column, 0] = lowers[first + low]
                ends[tree, column, 1] = uppers[first + high]
