"""Find the cheapest point: good guesses first, then branch and bound to beat or confirm them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from whytree._engine import branch, cheapest
from whytree._engine.arrays import Goals
from whytree._engine.boxes import add_cells, clear_column
from whytree._engine.branch import Prover
from whytree._engine.cheapest import approach, excess, revert
from whytree._methods.counterfactuals.prices import Prices
from whytree._running import Deadline

BUDGET = 50_000  # work per tree
_GUESSES = 6  # background rows to borrow a first answer from
_MOST_MOVES = 8192  # tried in one step of a descent
_MOVES_AT_ONCE = 256
_EQUAL = 1e-9  # costs this close differ only by rounding


@dataclass
class ChangeSearch:
    """One search. A point counts if all goals of one of the clauses fail there."""

    prices: Prices
    clauses: Sequence[Goals]
    confirm: Callable[[np.ndarray], bool]  # asks the live model
    prover: Prover
    taken: np.ndarray  # (sets, columns) a point may not change all the columns of one of these
    point: np.ndarray | None = None
    cost: float = math.inf

    def run(
        self, examples: Sequence[np.ndarray], budget: float, deadline: Deadline, share: float
    ) -> bool:
        """Search, starting from rows that fail each clause. Say whether the search was complete.

        Once it has a point, it takes only a share of the time, and leaves the rest to others.
        """
        end = self.prover.work + budget
        self.prover.deadline = deadline.at
        self.guess(examples)
        clauses = [
            c for c in self.clauses if self.point is not None or self._may_fail(c, budget / 2)
        ]
        if self.point is not None:
            self.prover.deadline = deadline.share(share).at
            for clause in clauses:  # first among the columns that it changes, which is quick
                until = self.prover.work + budget / 8 / len(clauses)
                self._improve(clause, self._changed_only(), until)
        ends = np.full(len(clauses), end)
        if end < math.inf:  # each clause gets an equal share of the work that is left
            ends = np.linspace(self.prover.work, end, len(clauses) + 1)[1:]
        finished = [
            self._improve(clause, self.prices.box, until)
            for clause, until in zip(clauses, ends.tolist(), strict=True)
        ]
        return all(finished)

    def guess(self, examples: Sequence[np.ndarray]) -> bool:
        """Borrow changes from rows that fail each clause. Say whether that gave a point."""
        for clause, point in self._guesses(examples):
            self._polish(clause, point)
            if self.prover.late:
                break
        return self.point is not None

    def descend(
        self, reaching: Callable[[np.ndarray], Iterator[np.ndarray]], deadline: Deadline
    ) -> None:
        """Move one column at a time, of the row or of the best point, while that costs less.

        Where several ensembles answer together, the clauses ask more than the answer does.
        """
        start = self.prices.home
        before = math.inf
        while not deadline.passed:
            for point in chain.from_iterable(map(reaching, self._cheaper_moves(start))):
                if self._offer(point):
                    break
            if self.point is None or self.cost == before:
                return
            start = self.point
            before = self.cost

    def _cheaper_moves(self, start: np.ndarray) -> Iterator[np.ndarray]:
        """Yield blocks of points that are one move away and beat the best, the cheapest first."""
        prices = self.prices
        first = prices.trees.layout.first_cell
        columns = np.repeat(np.arange(len(start)), np.diff(first))
        own = prices.of(start)
        totals = own.sum() - own[columns] + prices.costs.cells
        cheaper = np.flatnonzero(totals < self.cost * (1 - _EQUAL))
        moves = cheaper[np.argsort(totals[cheaper], kind="stable")][:_MOST_MOVES]
        for at in range(0, len(moves), _MOVES_AT_ONCE):
            block = moves[at : at + _MOVES_AT_ONCE]
            points = np.tile(start, (len(block), 1))
            points[np.arange(len(block)), columns[block]] = block - first[columns[block]]
            yield prices.settle(points)

    def _guesses(self, examples: Sequence[np.ndarray]) -> Iterator[tuple[Goals, np.ndarray]]:
        """Yield the cheapest few examples that still fail their clause within the constraints."""
        prices = self.prices
        sums = np.empty(len(prices.trees.start))
        for clause, rows in zip(self.clauses, examples, strict=True):
            points = np.where(np.isfinite(prices.of(rows)), prices.settle(rows), prices.home)
            nearest = np.argsort(prices.of(points).sum(axis=1), kind="stable")[: 8 * _GUESSES]
            usable = (p for p in points[nearest] if excess(prices.trees, clause, p, sums) >= 0)
            for point in islice(usable, max(1, _GUESSES // len(self.clauses))):
                yield clause, point

    def _polish(self, clause: Goals, point: np.ndarray) -> None:
        """Undo or shorten a point's changes while it still counts, and offer it."""
        prices = self.prices
        sums = np.empty(len(prices.trees.start))
        revert(prices.trees, clause, point, prices.home, prices.of(point), sums)
        approach(prices.trees, clause, point, prices.home, sums)
        self._offer(point)

    def _offer(self, point: np.ndarray) -> bool:
        """Keep a point if it is the cheapest allowed one so far, and say whether it was kept."""
        point = self.prices.settle(point)
        costs = self.prices.costs
        changed = point != costs.own
        cost = float(self.prices.of(point).sum())
        repeats = (self.taken <= changed).all(axis=1).any()
        better = cost < self.cost and changed.sum() <= costs.most_changes and not repeats
        if better:
            self.point = point
            self.cost = cost
        return bool(better)

    def _may_fail(self, clause: Goals, budget: float) -> bool:
        """Look for any point at all, whatever it costs. This is how "impossible" is proved."""
        self.prover.point[:] = self.prices.home
        outcome = self.prover.prove([clause], self.prices.box, budget / len(self.clauses))
        if outcome == "refuted":
            self._polish(clause, self.prover.point.copy())
        return outcome != "proved"

    def _changed_only(self) -> np.ndarray:
        """Return the box in which only the columns that the best point changes are free."""
        box = self.prices.box.copy()
        layout = self.prices.trees.layout
        for i in np.flatnonzero(self.point == self.prices.costs.own).tolist():
            clear_column(layout, box, i)
            add_cells(layout, box, i, self.prices.costs.own[i], self.prices.costs.own[i])
        return box

    def _improve(self, clause: Goals, box: np.ndarray, until: float) -> bool:
        """Look for cheaper points in a box, up to some total work. Say whether none is left."""
        costs = self.prices.costs._replace(taken=self.taken)
        box = box.copy()
        costs.best[0] = self.cost * (1 - _EQUAL)
        if cheapest.afford(self.prices.trees.layout, costs, box)[0] <= 0:
            return True
        if self.prover.late:
            return False
        work = until - self.prover.work
        self.prover.begin(clause, box)
        for status in self.prover.reports(cheapest.search, clause, self.prover.work + work, costs):
            if status == branch.PROVED:
                return True
            if status == branch.REFUTED:
                self._offer(costs.point)
                self._polish(clause, costs.point.copy())
            elif self.confirm(costs.point):
                self._offer(costs.point)
            costs.best[0] = self.cost * (1 - _EQUAL)
        return False
