"""The search by the bound alone: drop columns, then widen the rest."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from whytree._engine import greedy
from whytree._engine.arrays import GOAL, MINUS, PLUS, ROOT, Goals
from whytree._engine.block import Block, Plan, Scratch, search_rows
from whytree._engine.boxes import add_cells, point_box
from whytree._engine.frontier import Frontier, is_proved
from whytree._engine.greedy import Groups
from whytree._methods.claims import ModelClaim
from whytree._models.ensemble import Ensemble

T = TypeVar("T")

_CAPACITY = 2**14
_NODES_PER_CALL = 2**20  # rows times nodes: about a tenth of a second, so that Ctrl-C is heard


def on_frontier(claim: ModelClaim, box: np.ndarray, work: Callable[[Frontier], T]) -> T:
    """Bound a box and do some work on it, again with more room whenever that ran out."""
    capacity = max(_CAPACITY, 32 * len(claim.goals.units))
    while True:
        front = Frontier.around(claim.ensemble.trees, claim.goals, box, capacity)
        result = work(front)
        if not front.overflowed:
            return result
        capacity *= 8


def boxes(
    ensemble: Ensemble, goals: Goals, points: np.ndarray, stages: list[Groups]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a box around each point, and its kept columns: most important first, then -1s.

    The goals must hold at the points. Their levels may have a row for each point. The last stage
    has one group per column.
    """
    trees, shape = ensemble.trees, (len(points), len(goals.slots))
    block = Block(
        np.ascontiguousarray(points, np.int32),
        np.full(shape, goals.proved_from),
        np.full(shape, goals.hopeless_below),
        np.full(shape, goals.holds_from),
        np.empty((len(points), len(ensemble.whole)), np.int64),
        np.empty(points.shape),
    )
    goals = Goals(*goals[:3], *(np.zeros(shape[1], levels.dtype) for levels in goals[3:]))
    plan, scratch = _plan(ensemble, stages), _scratch(ensemble)
    front = Frontier.empty(trees, goals, max(_CAPACITY, 32 * len(goals.units)))
    done, rows = 0, 1 + _NODES_PER_CALL // (len(trees.nodes) + _NODES_PER_CALL // 256)
    while done < len(points):
        end = min(done + rows, len(points))
        done = search_rows(
            trees, goals, ensemble.background, plan, block, front, scratch, done, end
        )
        if front.overflowed:
            front = Frontier.empty(trees, goals, 8 * len(front.shut))
    order = np.argsort(-block.losses, axis=1, kind="stable")
    order[np.arange(points.shape[1]) >= (block.losses >= 0).sum(axis=1, keepdims=True)] = -1
    return block.boxes, order


def _plan(ensemble: Ensemble, stages: list[Groups]) -> Plan:
    sizes = np.concatenate([[0], *(np.diff(groups.first) for groups in stages)])
    return Plan(
        ensemble.whole,
        np.array([column.missing_cell for column in ensemble.columns], np.int64),
        np.cumsum(sizes),
        np.concatenate([groups.columns for groups in stages]),
        np.cumsum([0, *(len(groups.first) - 1 for groups in stages)]),
    )


def _scratch(ensemble: Ensemble) -> Scratch:
    layout, n_columns = ensemble.layout, len(ensemble.columns)
    most = layout.first_cell[-1] - layout.ordered.sum() + 2 * n_columns
    moves, held = np.empty((most, 3), np.int64), np.empty(n_columns, np.int64)
    return Scratch(np.empty(n_columns), moves, np.empty(most), held, np.empty(1, np.int64))


def own_box(claim: ModelClaim, point: np.ndarray) -> np.ndarray:
    """Return the row's cells, with every spelling of its missing values if the bound allows."""
    ensemble = claim.ensemble
    box = point_box(ensemble.layout, point)
    for i, column in enumerate(ensemble.columns):
        if len(column.spellings) > 1 and point[i] >= column.missing_cell:
            wider = box.copy()
            for cell in set(range(column.missing_cell, column.size)) - column.rejected:
                add_cells(ensemble.layout, wider, i, cell, cell)
            if on_frontier(claim, wider, lambda f: is_proved(ensemble.trees, claim.goals, f)):
                box = wider
    return box


def drop(claim: ModelClaim, front: Frontier, groups: Groups) -> None:
    """Free the groups that the bound allows."""
    ensemble, loss = claim.ensemble, np.zeros(len(groups.first) - 1)
    greedy.drop(ensemble.trees, claim.goals, front, ensemble.whole, groups, loss)


def losses(claim: ModelClaim, front: Frontier, groups: Groups) -> np.ndarray:
    """Return what freeing each group would take from the bound, or -1 where it is free."""
    loss = np.empty(len(groups.first) - 1)
    greedy.measure(claim.ensemble.trees, claim.goals, front, claim.ensemble.whole, groups, loss)
    return loss


def ranked(claim: ModelClaim, box: np.ndarray) -> list[int]:
    """List the columns that have a condition, those whose loss would cost the most first."""
    n_columns = len(claim.ensemble.columns)
    singles = Groups(np.arange(n_columns + 1), np.arange(n_columns))
    loss = on_frontier(claim, box, lambda front: losses(claim, front, singles))
    return np.argsort(-loss, kind="stable")[: np.count_nonzero(loss >= 0)].tolist()


def moves_of(claim: ModelClaim, box: np.ndarray) -> np.ndarray:
    """List the ways in which a box could widen."""
    ensemble, layout = claim.ensemble, claim.ensemble.layout
    most = layout.first_cell[-1] - layout.ordered.sum() + 2 * len(layout.ordered)
    moves = np.empty((most, 3), np.int64)
    return moves[: greedy.list_moves(layout, ensemble.background, box, ensemble.whole, moves)]


def widen(claim: ModelClaim, front: Frontier, loan: float | None = None) -> np.ndarray:
    """Widen the conditions as far as the bound allows, and return the box.

    With a loan, the bound may instead fall by that share of its height. The box is then a guess.
    """
    ensemble, goals, moves = claim.ensemble, claim.goals, moves_of(claim, front.box)
    if loan is not None:
        floors = ensemble.trees.floors[goals.units[:, [ROOT]], goals.units[:, [PLUS, MINUS]]]
        lowest = np.bincount(goals.units[:, GOAL], floors.sum(axis=1), len(goals.proved_from))
        level = np.minimum(
            goals.proved_from, front.total - (loan * (front.total - lowest)).astype(np.int64)
        )
        goals = goals._replace(proved_from=level, hopeless_below=level)
    worth, held = np.full(len(moves), np.inf), np.empty(len(ensemble.columns), np.int64)
    greedy.widen(ensemble.trees, goals, front, ensemble.background, moves, worth, held)
    return front.box
