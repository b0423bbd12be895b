"""Drop and widen by branch and bound, within budgets of work."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from whytree._engine.boxes import add_cells, clear_column, narrow_to_exclude, ordered_span
from whytree._engine.frontier import Frontier
from whytree._engine.greedy import MOVE_COLUMN, STRIDE, Groups, cells_of_move, column_mass
from whytree._engine.prover import Prover
from whytree._methods.claims import ModelClaim
from whytree._methods.rules import fast, shortest
from whytree._methods.rules.search import Search

# Budgets, in work per tree.
QUERY = 1000
DROPPING = 400  # for each condition that the bound leaves, counting at least _FEW
WIDENING = 6000
SLABS = 1500

_FEW = 10
_FIRST_LOAN = 0.05  # of the way from the bound down to the model's worst case
_SETBACKS = 2
_REPAIRS = 4


class Found(NamedTuple):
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
) -> Found:
    """Find a short, wide box around a point at which the claim holds.

    With `fewest`, look for the fewest groups of the first stage that any proved rule has.
    """
    own, prover = fast.own_box(claim, point), Prover(claim.ensemble.trees, time_limit)
    search, lower_bound = Search(claim, point, own, own, prover), 0
    for groups in stages:
        drop(search, groups)
        if fewest and groups is stages[0]:
            budget = search.budget(shortest.BUDGET) if time_limit is None else math.inf
            lower_bound = shortest.shorten(search, groups, budget)
    widen(search)
    kept = search.kept()
    counted = [group for group in stages[0].lists() if kept.intersection(group)]
    minimal = all(search.is_needed(group, kept) for group in counted)
    if search.witnesses:
        lower_bound = max(lower_bound, 1)
    return Found(search.box, fast.ranked(claim, search.box), minimal, lower_bound)


def drop(search: Search, groups: Groups) -> None:
    """Free what the bound allows, and then prove more groups away, the cheapest first."""
    claim, prover = search.claim, search.prover

    def by_bound(front: Frontier) -> tuple[np.ndarray, np.ndarray]:
        fast.drop(claim, front, groups)
        return front.box, fast.losses(claim, front, groups)

    search.box, loss = fast.on_frontier(claim, search.box, by_bound)
    kept, members = search.kept(), groups.lists()
    end = prover.work + search.budget(DROPPING * max(len(kept), _FEW))
    for group in np.argsort(loss, kind="stable"):
        if loss[group] < 0 or search.is_needed(members[group], kept):
            continue
        if prover.spent(end):
            break
        wider = search.freeing(members[group], search.box)
        outcome = search.prove(wider, search.budget(QUERY))
        if outcome == "proved":
            search.box, kept = wider, kept.difference(members[group])
        elif outcome == "refuted":
            search.note_witness()


def widen(search: Search) -> None:
    """Widen all conditions at once while that can be proved, and then one slab at a time."""
    claim, prover = search.claim, search.prover
    search.box = fast.on_frontier(claim, search.box, partial(fast.widen, claim))
    end, loan, setbacks = prover.work + search.budget(WIDENING), _FIRST_LOAN, 0
    while not prover.spent(end) and setbacks < _SETBACKS and loan < 1:
        # The bound is too gloomy, but it still knows which moves are cheap.
        wider = fast.on_frontier(claim, search.box, partial(fast.widen, claim, loan=loan))
        if np.array_equal(wider, search.box) or _adopt(search, wider, end):
            loan *= 2
        else:
            loan, setbacks = loan / 4, setbacks + 1
    _add_slabs(search, min(end, prover.work + search.budget(SLABS)))


def _adopt(search: Search, wider: np.ndarray, end: int) -> bool:
    """Prove a wider box, cutting off counterexamples. Say whether it was proved as it came."""
    for repairs in range(_REPAIRS + 1):
        outcome = search.prove(wider, (end - search.prover.work) / 2)
        if outcome == "proved":
            search.box = wider
            return repairs == 0
        if outcome == "unknown":
            break
        wider = _without_counterexample(search, wider)
    return False


def _without_counterexample(search: Search, wider: np.ndarray) -> np.ndarray:
    """Pull back the one condition that loses the least background by it."""
    layout, background = search.prover.trees.layout, search.claim.ensemble.background
    point = search.prover.point
    home = point.copy()
    for i in search.outside(search.box):
        low, high = ordered_span(layout, search.box, i)
        ordered = point[i] < layout.ordered[i] and low <= high
        home[i] = min(max(point[i], low), high) if ordered else search.point[i]
    search.sharpen(home)
    best, best_share = search.box, -1.0
    for i in np.flatnonzero(point != home).tolist():
        box = wider.copy()
        narrow_to_exclude(layout, box, i, int(point[i]), int(home[i]))
        before, after = (column_mass(layout, background, b, i) + 1 for b in (wider, box))
        if after / before > best_share:
            best, best_share = box, after / before
    return best


def _add_slabs(search: Search, end: int) -> None:
    layout, background = search.prover.trees.layout, search.claim.ensemble.background
    moves = list(fast.moves_of(search.claim, search.box))
    while moves and not search.prover.spent(end):
        move = moves.pop(0)
        column, (first, last) = (
            move[MOVE_COLUMN],
            cells_of_move(layout, background, search.box, move),
        )
        if first > last:
            continue
        slab = search.box.copy()
        clear_column(layout, slab, column)
        add_cells(layout, slab, column, first, last)
        if search.prove(slab, search.budget(QUERY) // 4) == "proved":
            add_cells(layout, search.box, column, first, last)
            moves.append(move)
        elif first < last:
            move[STRIDE] = min(move[STRIDE], column_mass(layout, background, slab, column)) // 2
            moves.append(move)
