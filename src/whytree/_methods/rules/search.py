"""One row's search for a short, wide rule by branch and bound.

The search starts from the row's own cells, and its box is proved at all times. It first drops
conditions and then widens the rest. In between, it may look for the shortest rule: each
counterexample names some columns of which a rule must keep one, so the search tries the *hitting
sets* of all known counterexamples, smallest first. Each is proved, or yields a new counterexample.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import Trees
from whytree._engine.boxes import add_cells, clear_column, holds_cell, narrow_to_exclude
from whytree._engine.branch import Outcome, Prover
from whytree._engine.cheapest import approach, excess, revert
from whytree._engine.greedy import (
    MOVE_COLUMN,
    STRIDE,
    Groups,
    Scratch,
    cells_of_move,
    column_mass,
    list_moves,
)
from whytree._engine.neighbours import Neighbours, clamp, rule_out
from whytree._models.goals import ModelClaim
from whytree._proofs.bound import Bound

# Budgets count work, as the prover does. A query is one attempt at a proof.
_FEWEST_TREES = 100  # a smaller model gets the budget of one with this many trees
_QUERY_OVERHEAD = 4000  # work that takes about as long as setting up a query

# Dropping. Its budget is small: a condition that is very hard to prove away would leave no margin
# for widening.
_QUERY = 32  # a query's budget is this, times the trees, times the square root of their mean size
_DROPPING = 0.4  # queries for each condition that the bound alone cannot drop
_FEW = 10  # a shorter rule gets the budget of one with this many conditions

# The shortest rule.
BUDGET = 3_000_000  # per tree, and more if the trees have more than _USUAL_NODES
_USUAL_NODES = 1000
_DEEPEST = 200  # levels of recursion, far more than any budget reaches
_QUERIES = 10  # one query may take the remaining budget divided by this

# Widening.
_WIDENING = 800_000  # the budget, unless that of _WIDENING_QUERIES queries is more
_WIDENING_QUERIES = 3
_ATTEMPT = 1 / 3  # the share of the remaining budget that a query on a wider box may take
_ONE_MOVE = 0.1  # the share of the whole budget that a query on one condition's new cells may take
_FIRST_RELAXATION = 0.05  # see `Bound.widen`
_SETBACKS = 2  # each stage of widening ends after this many failures
# A wider box that is not proved is trimmed and tried again, once for each of these shares. See
# `RuleSearch.trim`: the smaller the share, the more cells go.
_TRIMS = (0.5, 0.25, 0.06, 0.01, 0.0, 0.0, 0.0, 0.0)


class RuleSearch:
    """The proved box so far, and the counterexamples met."""

    def __init__(self, claim: ModelClaim, point: np.ndarray, time_limit: float | None) -> None:
        ensemble = claim.ensemble
        self.claim = claim
        self.point = point
        self.trees = ensemble.trees
        self.prover = Prover(ensemble.trees, time_limit)
        self.bound = Bound(ensemble, claim.goals)
        self.own = self.bound.own_box(point)
        self.box = self.own.copy()
        # The cells that no counterexample has ruled out, for as long as the box only grows.
        self.limit = ensemble.whole.copy()
        # For each counterexample so far, the columns in which it lies outside the row's own box.
        self.counterexamples: list[frozenset[int]] = []
        self._near = Neighbours.empty(ensemble.trees)
        self._sums = np.empty(len(ensemble.trees.start))

    def replace_box(self, box: np.ndarray) -> None:
        """Go on from a proved box that need not contain the present one."""
        self.box = box
        self.limit = self.claim.ensemble.whole.copy()

    def kept(self) -> set[int]:
        """Return the columns that have a condition."""
        ensemble = self.claim.ensemble
        differs = np.logical_or.reduceat(self.box != ensemble.whole, ensemble.layout.entry[:-1])
        return set(np.flatnonzero(differs).tolist())

    def freeing(self, columns: Iterable[int], box: np.ndarray) -> np.ndarray:
        """Return a box without these columns' conditions."""
        ensemble = self.claim.ensemble
        wider = box.copy()
        for i in columns:
            entry = slice(*ensemble.layout.entry[i : i + 2])
            wider[entry] = ensemble.whole[entry]
        return wider

    def prove(self, box: np.ndarray, budget: float) -> Outcome:
        """Prove the claim on a box."""
        self.prover.point[:] = self.point
        self.prover.spend(_QUERY_OVERHEAD)
        return self.prover.prove(self.claim.singles, box, budget)

    def sharpen(self, home: np.ndarray) -> None:
        """Move the last counterexample towards `home`, greedily, so that it still fails."""
        prover = self.prover
        ones = np.ones(len(home))
        tried = revert(self.trees, prover.refuted, prover.point, home, ones, self._sums)
        approach(self.trees, prover.refuted, prover.point, home, self._sums)
        prover.spend(4 * tried * len(self.trees.roots))

    def trim(self, wider: np.ndarray, share: float) -> None:
        """Remove from a wider box the cells that are likely to keep it from being proved.

        The prover's last point is moved into the proved box, where it meets the goal by some
        margin. A cell goes if moving the point to it would use up more than this share of that
        margin.
        """
        goals = self.prover.refuted
        last = self.prover.point
        work = rule_out(self.trees, goals, last, self.point, self.box, wider, share, self._near)
        self.prover.spend(work)

    def narrow_limit(self) -> None:
        """Rule out the cells at which a neighbour of the last counterexample fails."""
        self.trim(self.limit, 1.0)

    def note_counterexample(self) -> None:
        """Keep the last counterexample."""
        self.counterexamples.append(self._moved())

    def note_neighbours(self) -> None:
        """Keep the counterexamples that `narrow_limit` has just come upon."""
        prover = self.prover
        moved = self._moved()
        for column in np.flatnonzero(self._near.failing >= 0).tolist():
            neighbour = prover.point.copy()
            neighbour[column] = self._near.failing[column]
            prover.spend(4 * len(self.trees.roots))
            if excess(self.trees, prover.refuted, neighbour, self._sums) >= 0:
                self.counterexamples.append(moved | {column})

    def is_needed(self, group: Iterable[int], kept: set[int]) -> bool:
        """Say whether a counterexample agrees with the row on all kept columns but this group's."""
        return any(map(kept.difference(group).isdisjoint, self.counterexamples))

    def _moved(self) -> frozenset[int]:
        """Return the columns in which the prover's point lies outside the row's own box."""
        layout = self.trees.layout
        found = self.prover.point
        moved = np.flatnonzero(found != self.point).tolist()
        return frozenset(i for i in moved if not holds_cell(layout, self.own, i, int(found[i])))


@dataclass
class _HittingSets:
    """The search for a proved set of groups that has a member of every counterexample.

    Sets of groups are bit masks.
    """

    search: RuleSearch
    groups: list[list[int]]
    until: float
    counterexamples: list[int] = field(default_factory=list)
    undecided: set[int] = field(default_factory=set)
    complete: bool = True

    def note_counterexamples(self) -> None:
        """Restate new counterexamples as sets of groups."""
        for columns in self.search.counterexamples[len(self.counterexamples) :]:
            touched = (
                g for g, members in enumerate(self.groups) if not columns.isdisjoint(members)
            )
            self.counterexamples.append(sum(1 << g for g in touched))

    def extend(self, kept: int, barred: int, unmet: list[int], known: int, room: int) -> bool:
        """Look for a proved set of `kept` and up to `room` more groups that are not `barred`.

        `unmet` lists those of the first `known` counterexamples that `kept` may not meet.
        """
        prover = self.search.prover
        prover.spend(100 + 8 * len(unmet))
        if prover.spent(self.until):
            self.complete = False
            return False
        unmet = [w & ~barred for w in unmet + self.counterexamples[known:] if not w & kept]
        if not unmet:
            if self.is_proved(kept):
                return True
            if kept in self.undecided:
                self.complete = False
                return False
            unmet = [self.counterexamples[-1] & ~barred]
        unmet.sort(key=int.bit_count)
        if _disjoint(unmet) > room:
            return False
        known = len(self.counterexamples)
        choices = unmet[0]
        for bit in sorted(_bits(choices), key=lambda bit: -sum(bit & w > 0 for w in unmet[:50])):
            if self.extend(kept | bit, barred, unmet, known, room - 1):
                return True
            barred |= bit
        return False

    def is_proved(self, kept: int) -> bool:
        """Try the rule that keeps these groups, and adopt it if it is proved."""
        if kept in self.undecided:
            return False
        free = [i for g, members in enumerate(self.groups) if not kept >> g & 1 for i in members]
        box = self.search.freeing(free, self.search.own)
        outcome = self.search.prove(box, (self.until - self.search.prover.work) / _QUERIES)
        if outcome == "proved":
            self.search.replace_box(box)
        elif outcome == "refuted":
            self.search.sharpen(self.search.point)
            self.search.note_counterexample()
            self.note_counterexamples()
        else:
            self.undecided.add(kept)
        return outcome == "proved"


def _shorten(search: RuleSearch, groups: Groups, limited: bool) -> int:
    """Make the search's box as short as the budget allows. Return a lower bound on its length."""
    trees = search.trees
    growth = math.sqrt(max(1, len(trees.nodes) / len(trees.roots) / _USUAL_NODES))
    budget = BUDGET * max(len(trees.roots), _FEWEST_TREES) * growth if limited else math.inf
    sets = _HittingSets(search, groups.lists(), search.prover.work + budget)
    sets.note_counterexamples()
    kept = search.kept()
    lower_bound = 0
    for size in range(sum(not kept.isdisjoint(members) for members in sets.groups)):
        if size > _DEEPEST or sets.extend(0, 0, [], 0, size):
            break
        lower_bound += sets.complete
    return lower_bound


def _bits(mask: int) -> list[int]:
    return [1 << i for i in range(mask.bit_length()) if mask >> i & 1]


def _disjoint(sets: list[int]) -> int:
    """Count some sets that share no member. Each needs a group of its own."""
    used = count = 0
    for members in sets:
        if not members & used:
            used |= members
            count += 1
    return count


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
    fewest: bool,
    time_limit: float | None,
) -> ProvedBox:
    """Find a short, wide box around a point at which the claim holds.

    With `fewest`, look for the fewest groups of the first stage that any proved rule has.
    """
    search = RuleSearch(claim, point, time_limit)
    lower_bound = 0
    for groups in stages:
        _drop(search, groups)
        if fewest and groups is stages[0]:
            lower_bound = _shorten(search, groups, limited=time_limit is None)
    _widen(search)
    columns = search.bound.ranked(search.box)
    kept = set(columns)
    counted = [group for group in stages[0].lists() if not kept.isdisjoint(group)]
    minimal = all(search.is_needed(group, kept) for group in counted)
    if search.counterexamples:
        lower_bound = max(lower_bound, 1)
    return ProvedBox(search.box, columns, minimal, lower_bound)


def _query_budget(trees: Trees) -> float:
    n_trees = len(trees.roots)
    return _QUERY * max(n_trees, _FEWEST_TREES) * math.sqrt(len(trees.nodes) / n_trees)


def _drop(search: RuleSearch, groups: Groups) -> None:
    """Free what the bound allows, and then prove more groups away, the cheapest first."""
    prover = search.prover
    budget = _query_budget(search.trees)
    search.box, loss = search.bound.drop(search.box, groups)
    kept = search.kept()
    members = groups.lists()
    end = prover.work + budget * _DROPPING * max(len(kept), _FEW)
    for group in np.argsort(loss, kind="stable")[np.count_nonzero(loss < 0) :].tolist():
        if search.is_needed(members[group], kept):
            continue
        wider = search.freeing(members[group], search.box)
        outcome = "unknown" if prover.spent(end) else search.prove(wider, budget)
        if outcome == "unknown":
            break  # the later groups cost more, and are harder still
        if outcome == "proved":
            search.box = wider
            kept = kept.difference(members[group])
        else:
            search.note_counterexample()
            search.narrow_limit()
            search.note_neighbours()


def _widen(search: RuleSearch) -> None:
    """Widen all conditions at once while that can be proved, and then one at a time."""
    prover = search.prover
    bound = search.bound
    budget = max(_WIDENING, _WIDENING_QUERIES * _query_budget(search.trees))
    search.box = bound.widen(search.box, search.limit)
    end = prover.work + budget
    relaxation = _FIRST_RELAXATION
    setbacks = 0
    while not prover.spent(end) and setbacks < _SETBACKS and relaxation < 1:
        # The bound lies below the true worst case, but it still tells which moves are cheap.
        wider = bound.widen(search.box, search.limit, relaxation)
        if _same(wider, search.box) or _adopt(search, wider, end):
            relaxation *= 2
        else:
            relaxation /= 4
            setbacks += 1
    _widen_singly(search, end, budget * _ONE_MOVE)


def _adopt(search: RuleSearch, wider: np.ndarray, end: float) -> bool:
    """Prove a wider box, narrowing it where that fails. Say whether it was proved unchanged.

    The first repair only excludes the counterexample. Later ones trim all columns, more each time.
    """
    prover = search.prover
    tried = search.box
    outcome = "unknown"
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


def _without_counterexample(search: RuleSearch, wider: np.ndarray) -> np.ndarray:
    """Exclude the last counterexample, by narrowing the condition that loses the fewest rows."""
    layout = search.trees.layout
    background = search.claim.ensemble.background
    point = search.prover.point
    home = point.copy()
    clamp(layout, search.box, search.point, home)
    search.sharpen(home)
    best = search.box.copy()
    best_share = -1.0
    for i in np.flatnonzero(point != home).tolist():
        box = wider.copy()
        narrow_to_exclude(layout, box, i, int(point[i]), int(home[i]))
        before, after = (column_mass(layout, background, b, i) + 1 for b in (wider, box))
        if after / before > best_share:
            best = box
            best_share = after / before
    return best


def _widen_singly(search: RuleSearch, end: float, budget: float) -> None:
    """Widen one condition at a time. Only the part that a move adds to the box needs a proof."""
    layout = search.trees.layout
    background = search.claim.ensemble.background
    setbacks = 0
    room = Scratch.empty(layout).moves
    moves = deque(room[: list_moves(layout, background, search.box, search.limit, room)])
    while moves and setbacks < _SETBACKS and not search.prover.spent(end):
        move = moves.popleft()
        column = move[MOVE_COLUMN]
        first, last = cells_of_move(layout, background, search.box, search.limit, move)
        if first > last:
            continue
        added = search.box.copy()
        clear_column(layout, added, column)
        add_cells(layout, added, column, first, last)
        outcome = search.prove(added, budget)
        if outcome == "proved":
            add_cells(layout, search.box, column, first, last)
            moves.append(move)
            continue
        if outcome == "refuted":
            search.narrow_limit()
        else:
            setbacks += 1
        if first < last:
            move[STRIDE] = min(move[STRIDE], column_mass(layout, background, added, column)) // 2
            moves.append(move)


def _same(box: np.ndarray, other: np.ndarray) -> bool:
    return box.tobytes() == other.tobytes()
