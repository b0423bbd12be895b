"""Drop and widen by branch and bound, within budgets of work."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import Trees
from whytree._engine.boxes import add_cells, clear_column, narrow_to_exclude
from whytree._engine.greedy import (
    MOVE_COLUMN,
    STRIDE,
    Groups,
    Scratch,
    cells_of_move,
    column_mass,
    list_moves,
)
from whytree._engine.neighbours import clamp
from whytree._methods.claims import ModelClaim
from whytree._methods.rules import shortest
from whytree._methods.rules.search import FEWEST_TREES, Search

# Budgets of work. A condition that is very hard to prove away would leave no margin for widening.
_QUERY = 32  # for one drop, times the trees and the root of their mean size
_DROPPING = 0.4  # in queries, for each condition that the bound leaves, counting at least _FEW
_FEW = 10
_WIDENING = 800_000  # or _WIDENING_QUERIES, if that is more
_WIDENING_QUERIES = 3
_ATTEMPT = 1 / 3  # of what is left for widening, for one wider box
_SLAB = 0.1  # of the budget for widening, for one slab

_FIRST_RELAXATION = 0.05
_SETBACKS = 2  # wider boxes that are not proved as they come, and likewise slabs left undecided
# Such a box loses the cells that cost its worst point these shares of its margin, in turn.
_TRIMS = (0.5, 0.25, 0.06, 0.01, 0.0, 0.0, 0.0, 0.0)


class ProvedBox(NamedTuple):
    """A proved box, and what the search learnt about its length."""

    box: np.ndarray
    columns: list[int]  # those with a condition, the most important first
    minimal: bool  # no group of the first stage can be dropped
    lower_bound: int  # on the number of such groups in any proved rule


def search_row(
    claim: ModelClaim,
    point: np.ndarray,
    stages: list[Groups],
    fewest: bool = False,
    time_limit: float | None = None,
) -> ProvedBox:
    """Find a short, wide box around a point at which the claim holds.

    With `fewest`, look for the fewest groups of the first stage that any proved rule has.
    """
    search, lower_bound = Search(claim, point, time_limit), 0
    for groups in stages:
        _drop(search, groups)
        if fewest and groups is stages[0]:
            lower_bound = shortest.shorten(search, groups, limited=time_limit is None)
    _widen(search)
    columns = search.bound.ranked(search.box)
    kept = set(columns)
    counted = [group for group in stages[0].lists() if not kept.isdisjoint(group)]
    minimal = all(search.is_needed(group, kept) for group in counted)
    if search.witnesses:
        lower_bound = max(lower_bound, 1)
    return ProvedBox(search.box, columns, minimal, lower_bound)


def _query_budget(trees: Trees) -> float:
    n_trees = len(trees.roots)
    return _QUERY * max(n_trees, FEWEST_TREES) * math.sqrt(len(trees.nodes) / n_trees)


def _drop(search: Search, groups: Groups) -> None:
    """Free what the bound allows, and then prove more groups away, the cheapest first."""
    prover, budget = search.prover, _query_budget(search.prover.trees)
    search.box, loss = search.bound.drop(search.box, groups)
    kept, members = search.kept(), groups.lists()
    end = prover.work + budget * _DROPPING * max(len(kept), _FEW)
    for group in np.argsort(loss, kind="stable")[np.count_nonzero(loss < 0) :].tolist():
        if search.is_needed(members[group], kept):
            continue
        wider = search.freeing(members[group], search.box)
        outcome = "unknown" if prover.spent(end) else search.prove(wider, budget)
        if outcome == "unknown":
            break  # the later groups cost more, and are harder still
        if outcome == "proved":
            search.box, kept = wider, kept.difference(members[group])
        else:
            search.note_witness()
            search.narrow_limit()
            search.note_neighbours()


def _widen(search: Search) -> None:
    """Widen all conditions at once while that can be proved, and then one slab at a time."""
    prover, bound = search.prover, search.bound
    budget = max(_WIDENING, _WIDENING_QUERIES * _query_budget(prover.trees))
    search.box = bound.widen(search.box, search.limit)
    end, relaxation, setbacks = prover.work + budget, _FIRST_RELAXATION, 0
    while not prover.spent(end) and setbacks < _SETBACKS and relaxation < 1:
        # The bound lies below the true worst case, but it still tells which moves are cheap.
        wider = bound.widen(search.box, search.limit, relaxation)
        if _same(wider, search.box) or _adopt(search, wider, end):
            relaxation *= 2
        else:
            relaxation, setbacks = relaxation / 4, setbacks + 1
    _add_slabs(search, end, budget * _SLAB)


def _adopt(search: Search, wider: np.ndarray, end: float) -> bool:
    """Prove a wider box, narrowing it where that fails. Say whether it was proved as it came.

    The first repair gives up as little as it can. Later ones trim all columns, and ever harder.
    """
    prover, tried, outcome = search.prover, search.box, "unknown"
    for attempt, share in enumerate(_TRIMS):
        if not _same(wider, tried):
            tried = wider.copy()
            outcome = search.prove(wider, (end - prover.work) * _ATTEMPT)
        if outcome == "proved":
            search.box = wider
            return attempt == 0
        if prover.spent(end):
            break
        if outcome == "refuted" and attempt == 0:
            wider = _without_counterexample(search, wider)
        else:
            search.trim(wider, share)
    return False


def _without_counterexample(search: Search, wider: np.ndarray) -> np.ndarray:
    """Pull back the one condition that loses the least background by it."""
    layout, background = search.claim.ensemble.layout, search.claim.ensemble.background
    point = search.prover.point
    home = point.copy()
    clamp(layout, search.box, search.point, home)
    search.sharpen(home)
    best, best_share = search.box.copy(), -1.0
    for i in np.flatnonzero(point != home).tolist():
        box = wider.copy()
        narrow_to_exclude(layout, box, i, int(point[i]), int(home[i]))
        before, after = (column_mass(layout, background, b, i) + 1 for b in (wider, box))
        if after / before > best_share:
            best, best_share = box, after / before
    return best


def _add_slabs(search: Search, end: float, budget: float) -> None:
    ensemble, setbacks = search.claim.ensemble, 0
    layout, background = ensemble.layout, ensemble.background
    room = Scratch.empty(layout).moves
    moves = deque(room[: list_moves(layout, background, search.box, search.limit, room)])
    while moves and setbacks < _SETBACKS and not search.prover.spent(end):
        move = moves.popleft()
        column = move[MOVE_COLUMN]
        first, last = cells_of_move(layout, background, search.box, search.limit, move)
        if first > last:
            continue
        slab = search.box.copy()
        clear_column(layout, slab, column)
        add_cells(layout, slab, column, first, last)
        outcome = search.prove(slab, budget)
        if outcome == "proved":
            add_cells(layout, search.box, column, first, last)
            moves.append(move)
            continue
        if outcome == "refuted":
            search.narrow_limit()
        else:
            setbacks += 1
        if first < last:
            move[STRIDE] = min(move[STRIDE], column_mass(layout, background, slab, column)) // 2
            moves.append(move)


def _same(box: np.ndarray, other: np.ndarray) -> bool:
    return box.tobytes() == other.tobytes()
