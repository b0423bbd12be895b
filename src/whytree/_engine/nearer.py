"""Move a point at which every goal fails back towards a row, for as long as they keep failing."""

import numpy as np

from whytree._engine.arrays import FAILS, Goals, Trees
from whytree._engine.jit import int64, kernel, step
from whytree._engine.route import judge, lead_of, point_sums


@kernel
def excess(trees: Trees, goals: Goals, point: np.ndarray, sums: np.ndarray) -> float:
    """Return by how much the goal nearest to holding fails at a point, or -1 if one may hold."""
    point_sums(trees, point, sums)
    least = np.inf
    for goal in range(len(goals.proved_from)):
        if judge(goals, goal, sums) != FAILS:
            return -1.0
        least = min(least, goals.fails_below[goal] - lead_of(goals, goal, sums))
    return least


@kernel
def revert(
    trees: Trees,
    goals: Goals,
    point: np.ndarray,
    home: np.ndarray,
    saving: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Put columns back to `home`, those that save the most per excess lost first.

    `saving` is overwritten. Returns how many points were tried.
    """
    before, tried = excess(trees, goals, point, sums), 1
    for column in range(len(point)):
        if point[column] == home[column]:
            saving[column] = -1.0
        else:
            after = _excess_with(trees, goals, point, column, home[column], sums)
            saving[column] /= max(before - after, 0.0) + 1e-3 * before + 1e-300
            tried += 2
    for _ in range(len(point)):
        best = 0
        for column in range(len(point)):
            best = column if saving[column] > saving[best] else best
        if saving[best] < 0:
            break
        if _excess_with(trees, goals, point, best, home[best], sums) >= 0:
            point[best] = home[best]
        saving[best] = -1.0
    return tried


@kernel
def approach(
    trees: Trees, goals: Goals, point: np.ndarray, home: np.ndarray, sums: np.ndarray
) -> None:
    """Bisect each ranged column towards `home`."""
    for column in range(len(point)):
        short = int64(home[column])
        if max(point[column], short) < trees.layout.ranged[column]:
            while abs(point[column] - short) > 1:
                middle = (point[column] + short) // 2
                if _excess_with(trees, goals, point, column, middle, sums) >= 0:
                    point[column] = middle
                else:
                    short = middle


@step
def _excess_with(
    trees: Trees, goals: Goals, point: np.ndarray, column: int, cell: int, sums: np.ndarray
) -> float:
    former, point[column] = point[column], cell
    found = excess(trees, goals, point, sums)
    point[column] = former
    return found
