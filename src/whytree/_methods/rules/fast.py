"""The search by the bound alone: drop columns, then widen the rest."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from whytree._engine import greedy
from whytree._engine.arrays import GOAL, MINUS, PLUS, ROOT
from whytree._engine.boxes import add_cells, point_box
from whytree._engine.frontier import Frontier, is_proved
from whytree._engine.greedy import Groups
from whytree._methods.claims import ModelClaim

T = TypeVar("T")

_CAPACITY = 2**14


def on_frontier(claim: ModelClaim, box: np.ndarray, work: Callable[[Frontier], T]) -> T:
    """Bound a box and do some work on it, again with more room whenever that ran out."""
    capacity = max(_CAPACITY, 32 * len(claim.goals.units))
    while True:
        front = Frontier.around(claim.ensemble.trees, claim.goals, box, capacity)
        result = work(front)
        if not front.overflowed:
            return result
        capacity *= 8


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
