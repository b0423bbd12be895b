"""What a rule tells of its paths besides its conditions."""

from typing import Any

import numpy as np

from whytree._methods.context import Context
from whytree._methods.lionforests.reduction import Reduction
from whytree._results.lionforests_paths import CategoryChoices, PathRanges


def category_choices(context: Context, box: np.ndarray) -> tuple[CategoryChoices, ...]:
    """Split each categorical column's known values into those in the box and the rest."""
    found = []
    for i, column in enumerate(context.ensemble.columns):
        if not column.numeric and not context.ensemble.observed[i].personal:
            known = slice(len(column.levels))
            levels, inside = column.loose_values[known], _held(context, box[None], i)[0, known]
            others = levels[~inside & column.accepted[known]]
            found.append(CategoryChoices(column.name, tuple(levels[inside]), tuple(others)))
    return tuple(found)


def path_ranges(
    reduction: Reduction, kept: np.ndarray, columns: list[int]
) -> tuple[PathRanges, ...]:
    """Return, for each of these columns, what the paths that test it admit."""
    is_kept = np.zeros(len(reduction.paths.leaves), bool)
    is_kept[kept] = True
    return tuple(_column_ranges(reduction, is_kept, i) for i in columns)


def _column_ranges(reduction: Reduction, is_kept: np.ndarray, i: int) -> PathRanges:
    context, paths, members = reduction.context, reduction.paths, reduction.start.members
    column, testing = context.ensemble.columns[i], members[paths.tested[members, i]]
    names: tuple[Any, ...] = ()
    admitted = np.empty((len(testing), 0), bool)
    if not column.numeric:
        personal = context.ensemble.observed[i].personal
        cells = [cell for cell, level in enumerate(column.levels) if level not in personal]
        names = tuple(column.levels[cell] for cell in cells)
        if (own := reduction.row.point[i]) not in cells:  # missing, never seen, or the row's own
            names, cells = (*names, context.view(i, reduction.row.values[i]).value), [*cells, own]
        admitted = _held(context, paths.boxes[testing], i)[:, cells]
    return PathRanges(is_kept[testing], paths.ends[testing, i], names, admitted)


def _held(context: Context, boxes: np.ndarray, i: int) -> np.ndarray:
    """Say which cells of a categorical column each box holds."""
    entry = context.ensemble.layout.entry
    words = np.ascontiguousarray(boxes[:, entry[i] + 2 : entry[i + 1]], "<i8")
    return np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").view(bool)
