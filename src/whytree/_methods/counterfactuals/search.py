"""Find the cheapest point: good guesses first, then branch and bound to beat or confirm them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from whytree._columns.tables import or_none, sample_rows
from whytree._engine import branch, cheapest
from whytree._engine.arrays import Goals
from whytree._engine.boxes import add_cells, clear_column
from whytree._engine.branch import Prover
from whytree._engine.cheapest import approach, excess, revert
from whytree._engine.route import sums_of
from whytree._methods.counterfactuals.prices import Constraints, Options, Prices, options_of
from whytree._methods.counterfactuals.result import Change, Counterfactual
from whytree._models.context import Context, ParsedRow
from whytree._models.goals import ModelClaim
from whytree._models.raw_rows import ask_whole, feeding, raw_columns
from whytree._models.raw_search import Choices, RawSearch, choices
from whytree._models.rows import ParsedRows
from whytree._running import Deadline

BUDGET = 50_000  # work per tree
_GUESSES = 6
_MOST_MOVES, _MOVES_AT_ONCE = 8192, 256
_EQUAL = 1e-9  # costs this close differ only by rounding

_ROWS = 2000
_EXAMPLES = 32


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
        end, self.prover.deadline = self.prover.work + budget, deadline.at
        for clause, point in self._guesses(examples):
            self._polish(clause, point)
            if self.prover.late:
                break
        clauses = [
            c for c in self.clauses if self.point is not None or self._may_fail(c, budget / 2)
        ]
        if self.point is not None:
            self.prover.deadline = deadline.share(share).at
            for clause in clauses:
                self._improve(
                    clause, self._changed_only(), self.prover.work + budget / 8 / len(clauses)
                )
        shares = (
            np.linspace(self.prover.work, end, len(clauses) + 1)[1:] if end < math.inf else None
        )
        ends = [end] * len(clauses) if shares is None else shares
        finished = [
            self._improve(c, self.prices.box, e) for c, e in zip(clauses, ends, strict=True)
        ]
        return all(finished)

    def descend(
        self, reaching: Callable[[np.ndarray], Iterator[np.ndarray]], deadline: Deadline
    ) -> None:
        """Move one column at a time, of the row or of the best point, while that costs less.

        Where several ensembles answer together, the clauses ask more than the answer does.
        """
        start, before = self.prices.home, math.inf
        while not deadline.passed:
            for point in chain.from_iterable(map(reaching, self._cheaper_moves(start))):
                if self._offer(point):
                    break
            if self.point is None or self.cost == before:
                return
            start, before = self.point, self.cost

    def _cheaper_moves(self, start: np.ndarray) -> Iterator[np.ndarray]:
        """Yield blocks of points that are one move away and beat the best, the cheapest first."""
        prices, first = self.prices, self.prices.trees.layout.first_cell
        columns, own = np.repeat(np.arange(len(start)), np.diff(first)), prices.of(start)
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
        prices, sums = self.prices, np.empty(len(self.prices.trees.start))
        for clause, rows in zip(self.clauses, examples, strict=True):
            points = np.where(np.isfinite(prices.of(rows)), prices.settle(rows), prices.home)
            nearest = np.argsort(prices.of(points).sum(axis=1), kind="stable")[: 8 * _GUESSES]
            usable = (p for p in points[nearest] if excess(prices.trees, clause, p, sums) >= 0)
            for point in islice(usable, max(1, _GUESSES // len(self.clauses))):
                yield clause, point

    def _polish(self, clause: Goals, point: np.ndarray) -> None:
        prices, sums = self.prices, np.empty(len(self.prices.trees.start))
        revert(prices.trees, clause, point, prices.home, prices.of(point), sums)
        approach(prices.trees, clause, point, prices.home, sums)
        self._offer(point)

    def _offer(self, point: np.ndarray) -> bool:
        point, costs = self.prices.settle(point), self.prices.costs
        changed, cost = point != costs.own, float(self.prices.of(point).sum())
        repeats = (self.taken <= changed).all(axis=1).any()
        better = cost < self.cost and changed.sum() <= costs.most_changes and not repeats
        if better:
            self.point, self.cost = point, cost
        return bool(better)

    def _may_fail(self, clause: Goals, budget: float) -> bool:
        """Look for any point at all, whatever it costs. This is how "impossible" is proved."""
        self.prover.point[:] = self.prices.home
        outcome = self.prover.prove([clause], self.prices.box, budget / len(self.clauses))
        if outcome == "refuted":
            self._polish(clause, self.prover.point.copy())
        return outcome != "proved"

    def _changed_only(self) -> np.ndarray:
        box, layout = self.prices.box.copy(), self.prices.trees.layout
        for i in np.flatnonzero(self.point == self.prices.costs.own).tolist():
            clear_column(layout, box, i)
            add_cells(layout, box, i, self.prices.costs.own[i], self.prices.costs.own[i])
        return box

    def _improve(self, clause: Goals, box: np.ndarray, until: float) -> bool:
        costs, box = self.prices.costs._replace(taken=self.taken), box.copy()
        costs.best[0] = self.cost * (1 - _EQUAL)
        if cheapest.afford(self.prices.trees.layout, costs, box)[0] <= 0:
            return True
        if self.prover.late:
            return False
        allowed = until - self.prover.work
        self.prover.begin(clause, box)
        for status in self.prover.reports(
            cheapest.search, clause, self.prover.work + allowed, costs
        ):
            if status == branch.PROVED:
                return True
            if status == branch.REFUTED:
                self._offer(costs.point)
                self._polish(clause, costs.point.copy())
            elif self.confirm(costs.point):
                self._offer(costs.point)
            costs.best[0] = self.cost * (1 - _EQUAL)
        return False


def counterfactual(
    context: Context,
    constraints: Constraints,
    row: ParsedRow,
    n_alternatives: int,
    deadline: Deadline,
    exactly: Callable[[Constraints], Counterfactual],
) -> Counterfactual:
    """Search the columns that bypass the opaque steps `exactly`, and all raw ones by trial."""
    ensemble, unclear = context.ensemble, feeding(context)
    raw = raw_columns(ensemble)
    held = unclear | (set(range(len(ensemble.columns))) - set(raw))
    exact = exactly(replace(constraints, fixed=constraints.fixed | held))
    exact = replace(exact, constrained=constraints.any)
    claim = ModelClaim.of(context, exact.goal)
    options = {i: options_of(claim.ensemble, constraints, row, i) for i in raw}
    blank = replace(exact, status="unknown", changes=(), cost=None, alternatives=(), _views=())
    blank = replace(blank, prediction=None, prediction_name=None, _row=None)
    confirmed = partial(_confirmed, context, claim, options, blank)
    settled = not any(options[i].may_change for i in unclear)  # then nothing was left out
    if exact.cost is None and settled:
        return exact
    answers = [] if exact.cost is None else [exact, *exact.alternatives]
    found = [confirmed(_changed(context, row, answer)) for answer in answers]
    if not settled:
        tried = _tried(claim, options, row, exact.away, confirmed, constraints, deadline)
        found += islice(tried, n_alternatives + 1)
    kept: list[Counterfactual] = []
    for result in sorted((r for r in found if r is not None), key=lambda r: r.cost or 0.0):
        if not any(_features(other) <= _features(result) for other in kept):
            kept.append(result)
    if not kept:
        return blank
    # Any change to another column costs at least its weight.
    least = min((options[i].weight for i in unclear if options[i].may_change), default=np.inf)
    proved = exact.status == "optimal" and kept[0] is found[0] and (exact.cost or 0) <= least
    status = "optimal" if proved else "feasible"
    return replace(kept[0], status=status, alternatives=tuple(kept[1:][:n_alternatives]))  # type: ignore[arg-type]


def _tried(
    claim: ModelClaim,
    options: dict[int, Options],
    row: ParsedRow,
    away: bool,
    confirmed: Callable[[list[Any]], Counterfactual | None],
    constraints: Constraints,
    deadline: Deadline,
) -> Iterator[Counterfactual]:
    """Yield answers, each without the costliest change of those before it."""
    ensemble, margin = claim.ensemble, partial(_margin, claim, away)
    real = ParsedRows(ensemble.values, ensemble.points).take(
        sample_rows(len(ensemble.points), _ROWS)
    )
    real = real.take(np.flatnonzero(margin(real) < 0))
    costs = sum(own.price(real.values[i]) for i, own in options.items())
    examples = [real.row(i).values for i in np.argsort(costs, kind="stable")[:_EXAMPLES]]
    menus = {}
    for i, own in options.items():
        new = choices(own.allowed, ensemble.values[i], own.old)[: None if own.may_change else 0]
        menus[i] = Choices.of(new, own.price(new), own.old, own.may_stay)
    most = len(menus) if constraints.most_changes is None else constraints.most_changes
    while True:
        results = map(
            confirmed, RawSearch(ensemble, row.values, menus, margin, deadline).run(examples)
        )
        result = next((r for r in results if r is not None and len(r.changes) <= most), None)
        if result is None:
            return
        yield result
        places = {ensemble.columns[i].name: i for i in menus if options[i].may_stay}
        free = [places[change.feature] for change in result.changes if change.feature in places]
        if not free or deadline.passed:
            return
        del menus[free[0]]


def _margin(claim: ModelClaim, away: bool, rows: ParsedRows) -> np.ndarray:
    sums = sums_of(claim.ensemble.trees, rows.points)
    return claim.margin(sums) if away else claim.shortfall(sums)


def _features(result: Counterfactual) -> set[str]:
    return {change.feature for change in result.changes}


def _changed(context: Context, row: ParsedRow, result: Counterfactual) -> list[Any]:
    new = {c.feature: np.nan if c.new is None else c.new for c in result.changes}
    pairs = zip(context.ensemble.columns, row.values, strict=True)
    return [new.get(column.name, old) for column, old in pairs]


def _confirmed(
    context: Context,
    claim: ModelClaim,
    options: dict[int, Options],
    blank: Counterfactual,
    values: list[Any],
) -> Counterfactual | None:
    holds, prediction, frame = ask_whole(claim, values)
    if holds is None or holds == blank.away:
        return None
    changes = {}
    for i, own in options.items():
        old, new = or_none(own.old), or_none(values[i])
        if old != new:
            cost = own.price(np.array([values[i]], object)).item()
            changes[i] = Change(own.allowed.column.name, old, new, round(cost, 12))
    order = sorted(changes, key=lambda i: -changes[i].cost)
    about_class = claim.stated.promises[0].kind == "class" and not isinstance(prediction, tuple)
    return replace(
        blank,
        status="feasible",
        changes=tuple(changes[i] for i in order),
        cost=round(float(sum(change.cost for change in changes.values())), 12),
        prediction=prediction,
        prediction_name=context.class_names.get(prediction) if about_class else None,
        _row=frame,
        _views=tuple(context.view(i, options[i].old) for i in order),
    )
