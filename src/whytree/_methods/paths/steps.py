"""From a path's nodes to conditions on raw columns."""

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, Trees
from whytree._engine.boxes import box_of, copy_span, narrow
from whytree._engine.jit import kernel
from whytree._methods.conditions import condition_of
from whytree._methods.context import Context, Row, once_per_explainer
from whytree._results.condition import Condition


def path_conditions(
    context: Context, row: Row, path: np.ndarray
) -> tuple[list[Condition], dict[int, Condition]]:
    """Return the condition of each split, and for each tested column that of all its splits."""
    trees, start = context.ensemble.trees, _start_box(context, row)
    single, merged = start.copy(), start.copy()
    steps, tests = [], dict[int, list[Condition]]()
    for node, below in zip(path.tolist(), path[1:].tolist(), strict=False):
        column = int(trees.nodes[node, COLUMN])
        if column == LEAF:
            break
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


def _start_box(context: Context, row: Row) -> np.ndarray:
    """Return all inputs, but missing values only where the background or the row has them."""
    ensemble, layout = context.ensemble, context.ensemble.layout
    usual = ensemble.background.wanted[layout.first_cell[:-1] + row.point]
    return np.where(np.repeat(usual, np.diff(layout.entry)), _usual_box(context), ensemble.whole)


@once_per_explainer
def _usual_box(context: Context) -> np.ndarray:
    layout, wanted = context.ensemble.layout, context.ensemble.background.wanted
    return box_of(layout, np.split(wanted, layout.first_cell[1:-1]))
