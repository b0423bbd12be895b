"""What the bound alone can do with a box: prove it, drop its columns, and widen the rest."""

import numpy as np

from whytree._engine.arrays import Goals
from whytree._engine.frontier import Frontier
from whytree._engine.greedy import (
    DROP,
    FROM_POINT,
    MEASURE,
    WIDEN,
    Groups,
    RowArrays,
    Scratch,
    Task,
    search_rows,
)
from whytree._models.ensemble import Ensemble

_CAPACITY = 2**10  # blocked subtrees, besides _PER_UNIT for each tree and goal
_PER_UNIT = 16
_NODES_PER_CALL = 2**20  # rows times nodes: under a tenth of a second, so that Ctrl-C is heard
_ROWS_PER_CALL = 256


class Bound:
    """Room for one thread's searches by the bound, on `n_rows` rows at a time.

    The goals' levels are either shared, or given for each row.
    """

    def __init__(self, ensemble: Ensemble, goals: Goals, n_rows: int = 1) -> None:
        n_columns = len(ensemble.columns)
        shape = n_rows, len(goals.slots)
        self._ensemble = ensemble
        self._goals = Goals(*goals[:3], *(np.zeros(shape[1], part.dtype) for part in goals[3:]))
        capacity = _CAPACITY + _PER_UNIT * len(goals.units)
        self._front = Frontier.empty(ensemble.trees, goals, n_rows, capacity)
        self._scratch = Scratch.empty(ensemble.layout)
        self._block = RowArrays(
            np.empty((n_rows, n_columns), np.int32),
            np.full(shape, goals.proved_from),
            np.full(shape, goals.hopeless_below),
            np.full(shape, goals.holds_from),
            np.empty((n_rows, len(ensemble.whole)), np.int64),
            np.empty((n_rows, n_columns)),
            np.empty(n_rows, np.bool_),
        )
        self._first_missing = np.array([column.missing_cell for column in ensemble.columns])

    def around(self, points: np.ndarray, stages: list[Groups]) -> tuple[np.ndarray, np.ndarray]:
        """See `boxes`."""
        self._block.points[:] = points
        self._run(FROM_POINT | DROP | WIDEN | MEASURE, stages)
        return self._block.boxes, _ranks(self._block.losses)

    def own_box(self, point: np.ndarray) -> np.ndarray:
        """Return a row's cells, with every spelling of its missing values if the bound allows."""
        self._block.points[0] = point
        self._run(FROM_POINT, [])
        return self._block.boxes[0].copy()

    def proves(self, box: np.ndarray) -> bool:
        """Say whether the bound proves the goals on a box."""
        self._block.boxes[0] = box
        self._run(0, [])
        return bool(self._block.proved[0])

    def drop(self, box: np.ndarray, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
        """Free the groups that the bound allows. Also return each group's cost, -1 if free."""
        self._block.boxes[0] = box
        self._run(DROP | MEASURE, [groups])
        return self._block.boxes[0].copy(), self._block.losses[0, : len(groups.first) - 1].copy()

    def widen(self, box: np.ndarray, limit: np.ndarray, relaxation: float = 0.0) -> np.ndarray:
        """Widen a box's conditions, inside `limit`, as far as the bound allows.

        With a relaxation, the bound may instead fall by that share of the most that it could.
        The result is then a guess, which is still to be proved.
        """
        self._block.boxes[0] = box
        self._run(WIDEN, [], limit, relaxation)
        return self._block.boxes[0].copy()

    def ranked(self, box: np.ndarray) -> list[int]:
        """List the columns that have a condition, by how much the bound falls without each."""
        n_columns = len(self._first_missing)
        self._block.boxes[0] = box
        self._run(MEASURE, [Groups(np.arange(n_columns + 1), np.arange(n_columns))])
        return [column for column in _ranks(self._block.losses)[0].tolist() if column >= 0]

    def _run(
        self,
        parts: int,
        stages: list[Groups],
        limit: np.ndarray | None = None,
        relaxation: float = 0.0,
    ) -> None:
        trees = self._ensemble.trees
        whole = self._ensemble.whole
        block = self._block
        limit = whole if limit is None else limit
        task = Task(parts, whole, limit, relaxation, self._first_missing, *_joined(stages))
        fixed = trees, self._goals, self._ensemble.background, task, block
        rows = min(_ROWS_PER_CALL, 1 + _NODES_PER_CALL // len(trees.nodes))
        done = 0
        while done < len(block.boxes):
            end = min(done + rows, len(block.boxes))
            done = search_rows(*fixed, self._front, self._scratch, done, end)
            if done < end:
                self._front = Frontier.empty(trees, self._goals, 1, 8 * len(self._front.met))


def boxes(
    ensemble: Ensemble, goals: Goals, points: np.ndarray, stages: list[Groups]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a box around each point, and its kept columns: most important first, then -1s.

    The goals must hold at the points. Their levels may have a row for each point. The last stage
    has one group per column.
    """
    return Bound(ensemble, goals, len(points)).around(points, stages)


def _joined(stages: list[Groups]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where each stage's groups start, where each group's columns start, and the columns."""
    first_group = [0]
    first = np.zeros(1, np.int64)
    columns = np.empty(0, np.int64)
    for groups in stages:
        first = np.concatenate([first, groups.first[1:] + len(columns)])
        columns = np.concatenate([columns, groups.columns])
        first_group.append(len(first) - 1)
    return np.array(first_group, np.int64), first, columns


def _ranks(losses: np.ndarray) -> np.ndarray:
    order = np.argsort(-losses, axis=1, kind="stable")
    order[np.arange(losses.shape[1]) >= (losses >= 0).sum(axis=1, keepdims=True)] = -1
    return order
