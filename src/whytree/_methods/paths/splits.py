"""Which splits of a path matter: those that move its estimate, and those that its cluster shares.

Paths come as rows of nodes, in which the leaf repeats to the end. Flags on splits are one shorter.
"""

import numpy as np

from whytree._engine.arrays import COLUMN, CUT
from whytree._methods.paths.fields import SharedTest, Side
from whytree._models.context import Context, once_per_explainer

_SLIGHT = 0.2  # the share of a path's movement that pruning may cut
_SIDES: tuple[Side, ...] = ("any", "lower", "upper")


def large_moves(estimates: np.ndarray) -> np.ndarray:
    """Flag all splits but each path's smallest, from estimates by path, node and quantity."""
    moves = np.linalg.norm(np.diff(estimates, axis=1), axis=2)
    order = moves.argsort(axis=1, kind="stable")
    running = np.take_along_axis(moves, order, axis=1).cumsum(axis=1)
    large = running > _SLIGHT * running[:, -1:]
    return np.take_along_axis(large, order.argsort(axis=1), axis=1)


def tests_of(context: Context, point: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Number each split by its column and by the side from which it limits the row."""
    trees = context.ensemble.trees
    nodes = paths[:, :-1]
    columns = trees.nodes[nodes, COLUMN]
    cuts = trees.nodes[nodes, CUT]
    cells = point[columns]
    ranged = _ranged_cells(context)[columns]
    is_limit = (cells < ranged) & (cuts >= 0) & (cuts < ranged - 1)
    sides = np.where(cells <= cuts, _SIDES.index("upper"), _SIDES.index("lower"))
    return columns * len(_SIDES) + np.where(is_limit, sides, _SIDES.index("any"))


@once_per_explainer
def _ranged_cells(context: Context) -> np.ndarray:
    """Count each column's ranged cells. A column of two values has no sides worth naming."""
    ensemble = context.ensemble
    return ensemble.layout.ranged * [len(seen.distinct) > 2 for seen in ensemble.observed]


def shared_tests(
    context: Context, own: np.ndarray, cluster: np.ndarray, kept: np.ndarray
) -> tuple[SharedTest, ...]:
    """List a path's tests that most of its cluster makes in kept splits, the commonest first."""
    shared = []
    for test in dict.fromkeys(own.tolist()):
        count = int(((cluster == test) & kept).any(axis=1).sum())
        if count > max(len(cluster) / 2, 1):
            column, side = divmod(test, len(_SIDES))
            shared.append(SharedTest(context.ensemble.columns[column].name, _SIDES[side], count))
    return tuple(sorted(shared, key=lambda test: -test.n_trees))
