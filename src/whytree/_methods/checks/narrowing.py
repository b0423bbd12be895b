"""Weaken a refuted rule until it is proved: by wider limits, or by few further conditions.

To choose conditions, a local search finds the worst input in the region. The column is narrowed
(*cut*) that raises that input's margin most for the real rows lost, until no input seems to fail.
Then each cut is tried afresh, or replaced. All that is a guess: only the prover's word counts,
and its counterexamples go into the next round.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from whytree._engine.neighbours import sums_after_moves
from whytree._engine.route import sums_of
from whytree._methods.checks.procedure import Scope
from whytree._methods.checks.suggestion import least_proved
from whytree._methods.checks.weighing import measure_of
from whytree._models.context import sampled_sums
from whytree._models.deciding import decide_region
from whytree._models.examples import Climb
from whytree._models.goals import ModelClaim
from whytree._models.regions import Region, put_cells
from whytree._models.rows import ParsedRows
from whytree._proofs.conditions import condition_of, readable_end
from whytree._statements.claims import Claim, Promise
from whytree._statements.conditions import Condition

_PRICE = 0.1  # of a further condition: as much as losing about this share of the rows
_TIGHTER = 0.03  # and of tightening one that the claim has
_SHARES = (1.0, 0.7, 0.5, 0.3, 0.15, 0.05)  # of the worst input's deficit, for one cut to make up
_COLUMNS = 12  # the most that are considered for a cut
_CLIMBS = 600  # local searches in all
_POLISH = 150  # of which so many may improve the first guess, and half as many each next one
_PROOF = 30_000_000  # work for one proof: about half a second
_PROOFS = 12
_NEAR = 0.25  # of the standard deviation of the model's answers
_SAMPLE = 1000
_SLACK = 0.1  # of the real rows' spread: the room that is added after a proof was too hard


class Weaker(NamedTuple):
    """A claim, and the conditions and their region in which it is proved."""

    claim: Claim
    conditions: Sequence[Condition]
    region: Region


def wider(scope: Scope, stated: Claim, near: bool) -> Weaker | None:
    """Move a range's limits until they hold: if `near`, by a part of the real rows' spread only."""
    if stated.promises[0].kind == "class":
        return None
    promises = []
    for promise in stated.promises:
        lower = _wider_limit(scope, replace(promise, upper=None), near)
        upper = _wider_limit(scope, replace(promise, lower=None), near)
        if (lower is None, upper is None) != (promise.lower is None, promise.upper is None):
            return None
        promises.append(replace(promise, lower=lower, upper=upper, tolerance=None))
    return Weaker(replace(stated, promises=tuple(promises)), scope.conditions, scope.region)


def _wider_limit(scope: Scope, promise: Promise, near: bool) -> float | None:
    """Return the nearest proved limit for a promise that has at most one."""
    own, sign = (promise.upper, 1) if promise.lower is None else (promise.lower, -1)
    if own is None:
        return None
    quantity = measure_of(scope.context, promise)
    trees = quantity.ensemble.trees
    sums = sampled_sums(scope.context, scope.time, _SAMPLE)[1]
    most = _NEAR * quantity.values(sums).std() if near else math.inf
    climb = Climb(
        trees, scope.region.cells, lambda x: sign * (own - quantity.values(x)), scope.deadline
    )

    def limit(by: float) -> float:
        return float(Decimal(str(own)) + sign * Decimal(str(by)))

    def attempt(by: float) -> tuple[str, float]:
        if by > most or (quantity.is_share and by and not 0 < limit(by) < 1):
            return "unknown", by
        moved = replace(promise, upper=limit(by)) if sign > 0 else replace(promise, lower=limit(by))
        claim = ModelClaim.of(scope.context, Claim((moved,)))
        outcome, witness = decide_region(claim, scope.region, _PROOF, scope.deadline)
        return outcome, by if witness is None else -climb.descend(witness, -math.inf)[1]

    by = least_proved(0.0, attempt)
    return None if by is None else limit(by)


def narrowed(scope: Scope, stated: Claim) -> Weaker | None:
    """Tighten the conditions until the claim is proved."""
    claim = ModelClaim.of(scope.context, stated)
    ensemble = scope.region.ensemble
    margins = claim.margin(sums_of(ensemble.trees, ensemble.points[scope.real_rows]))
    if not (margins >= 0).any():
        return None
    search = _Search(scope, claim, scope.real_rows[margins >= 0])
    search.pool.append(ensemble.points[scope.real_rows[margins.argmin()]])
    cells = search.tightened(scope.region.cells, search.columns)
    for _ in range(_PROOFS):
        if cells is None:
            return None
        cells = search.polished(cells)
        conditions = search.conditions(cells)
        region = scope.meeting(conditions)
        outcome, witness = decide_region(claim, region, _PROOF, scope.deadline)
        if outcome == "proved":
            return Weaker(stated, conditions, region)
        if witness is None:
            search.slack = 2 * search.slack + _SLACK * float(margins.std())
        else:
            search.pool.append(witness)
            search.slack = max(search.slack, _above(claim, witness))
        cells = search.tightened(cells, search.columns)
    return None


def _above(claim: ModelClaim, witness: np.ndarray) -> float:
    """Return a margin above a witness's own, which is not negative if it fails on a tie."""
    margin = claim.margin(sums_of(claim.ensemble.trees, witness[None]))[0]
    return float(margin) + 1e-9


@dataclass(eq=False)
class _Search:
    """Regions are flags over all columns' cells."""

    scope: Scope
    claim: ModelClaim
    rows: np.ndarray  # the real rows that keep the claim
    slack: float = 0.0  # the margin that every input should have
    pool: list[np.ndarray] = field(default_factory=list)  # the worst inputs found so far
    climbs: int = 0
    polishes: int = 0

    def __post_init__(self) -> None:
        self.ensemble = self.scope.region.ensemble
        self.first = self.ensemble.layout.first_cell
        self.row_cells = self.ensemble.points[self.rows] + self.first[:-1]
        self.columns = sorted({*self.ensemble.tested_columns} - self.ensemble.personal_columns)
        self.prices = [_TIGHTER if one.conditions else _PRICE for one in self.scope.region.columns]

    def tightened(self, cells: np.ndarray, columns: Sequence[int]) -> np.ndarray | None:
        """Cut these columns until no input seems to fail. None if they cannot do it."""
        while self.climbs < _CLIMBS and not self.scope.deadline.passed:
            point, margin = self._worst(cells)
            if margin >= self.slack:
                return cells
            cuts = self._cuts(cells, columns, point, margin)
            best = min(cuts, key=lambda cut: cut[0], default=None)
            if best is None:
                return None
            cells = self._with(cells, *best[1:])
        return None

    def polished(self, cells: np.ndarray) -> np.ndarray:
        """Undo each cut, and keep what comes in its place if that is better."""
        base = self.scope.region.cells
        waiting = self._cut_columns(cells)
        until = self.climbs + _POLISH // 2**self.polishes
        self.polishes += 1
        while waiting and self.climbs < until:
            i = waiting.pop()
            freed = self._with(cells, i, base[self._span(i)])
            others = [j for j in self.columns if j != i]
            for columns in ([i], others):
                tried = self.tightened(freed, columns)
                if tried is not None and self._cost(tried) < self._cost(cells):
                    cells = tried
            waiting = [j for j in waiting if j in self._cut_columns(cells)]
        return cells

    def conditions(self, cells: np.ndarray) -> list[Condition]:
        """Write the user's conditions with the cuts, in short decimals."""
        found = [*self.scope.conditions]
        for i in self._cut_columns(cells):
            new = self._condition(cells, i)
            same = [at for at, old in enumerate(found) if old.feature == new.feature]
            if same:
                found[same[0]] = _both(found[same[0]], new)
            else:
                found.append(new)
        return found

    def _condition(self, cells: np.ndarray, i: int) -> Condition:
        """Write one cut. An end that it did not move gets no bound."""
        ensemble = self.ensemble
        flags = cells[self._span(i)].copy()
        intervals = self.scope.region.columns[i].intervals
        if len(held := intervals[flags[intervals]]):
            low = 0 if held[0] == intervals[0] else held[0]
            end = ensemble.layout.ordered[i] if held[-1] == intervals[-1] else held[-1] + 1
            flags[low:end] = True
        box = ensemble.whole.copy()
        put_cells(ensemble.layout, box, i, flags)
        kept = self.rows[self._kept(cells)]
        row = kept[ensemble.points[kept, i].argmin()]  # intervals come before missing values
        background = ParsedRows(ensemble.values, ensemble.points)
        exact = condition_of(self.scope.context, background.row(row), box, i)
        ranged = kept[ensemble.points[kept, i] < ensemble.layout.ordered[i]]
        if not len(ranged):
            return exact
        middle = float(np.median(ensemble.values[i][ranged]))
        lower, upper = (
            end and readable_end(ensemble.observed[i], end, side, middle)
            for side, end in ((-1, exact.lower), (1, exact.upper))
        )
        return replace(exact, lower=lower, upper=upper)

    def _worst(self, cells: np.ndarray) -> tuple[np.ndarray, float]:
        """Climb down from the worst known input, after moving each to the nearest allowed cells."""
        trees = self.ensemble.trees
        starts = np.array(self.pool)
        outside = ~cells[starts + self.first[:-1]]
        for i in np.flatnonzero(outside.any(axis=0)).tolist():
            allowed = np.flatnonzero(cells[self._span(i)])
            starts[:, i] = allowed[np.abs(starts[:, i, None] - allowed).argmin(axis=1)]
        start = starts[self.claim.margin(sums_of(trees, starts)).argmin()]
        climb = Climb(trees, cells, self.claim.margin, self.scope.deadline)
        point, margin = climb.descend(start, -math.inf)
        self.climbs += 1
        self.pool.append(point)
        return point, margin

    def _cuts(
        self, cells: np.ndarray, columns: Sequence[int], point: np.ndarray, margin: float
    ) -> Iterator[tuple[float, int, np.ndarray]]:
        """Yield cuts that exclude a point: the cost per margin gained, a column, and its cells."""
        moved = self.claim.margin(sums_after_moves(self.ensemble.trees, point[None])[0])
        gains = np.where(cells, (moved - margin) / (self.slack - margin), -np.inf)
        kept = self._kept(cells)
        counts = np.bincount(self.row_cells[kept].ravel(), minlength=len(cells))
        mean = np.add.reduceat(counts * gains.clip(0, 1), self.first[:-1])
        cut = self._cut_columns(cells)
        likely = sorted(columns, key=lambda i: -mean[i])[:_COLUMNS]
        for i in sorted({*likely, *{*cut}.intersection(columns)}):
            span = self._span(i)
            price = 0.0 if i in cut else self.prices[i]
            elsewhere = cells[span] & (np.arange(len(gains[span])) != point[i])
            for wanted in [*(gains[span] >= share for share in _SHARES), elsewhere]:
                flags = self._one_condition(i, cells[span], wanted, counts[span])
                if left := counts[span] @ flags:
                    loss = price + math.log((kept.sum() + 1) / left)
                    yield loss / np.clip(gains[span][flags].min(), 1e-6, 1), i, flags

    def _one_condition(
        self, i: int, allowed: np.ndarray, wanted: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Keep the run of wanted intervals with most rows, and the other cells that have rows."""
        ordered = self.ensemble.layout.ordered[i]
        flags = wanted & (counts > 0)
        if flags[:ordered].any():
            runs = np.cumsum(allowed[:ordered] & ~wanted[:ordered])
            best = np.bincount(runs, (counts * wanted)[:ordered]).argmax()
            flags[:ordered] = wanted[:ordered] & (runs == best)
        return flags

    def _cost(self, cells: np.ndarray) -> float:
        price = sum(self.prices[i] for i in self._cut_columns(cells))
        return price - math.log(self._kept(cells).sum())

    def _kept(self, cells: np.ndarray) -> np.ndarray:
        return cells[self.row_cells[:, self._cut_columns(cells)]].all(axis=1)

    def _cut_columns(self, cells: np.ndarray) -> list[int]:
        differs = np.logical_or.reduceat(cells != self.scope.region.cells, self.first[:-1])
        return np.flatnonzero(differs).tolist()

    def _span(self, i: int) -> slice:
        return slice(*self.first[i : i + 2])

    def _with(self, cells: np.ndarray, i: int, flags: np.ndarray) -> np.ndarray:
        changed = cells.copy()
        changed[self._span(i)] = flags
        return changed


def _both(old: Condition, new: Condition) -> Condition:
    """Return the condition that admits what two on one column both admit."""
    missing = old.missing and new.missing
    missing_as = (new.missing_as or old.missing_as) if missing else ()
    if old.categories is not None or new.categories is not None:
        listed, other = (new, old) if old.categories is None else (old, new)
        categories = tuple(filter(other._admits, listed.categories or ()))
        return replace(listed, categories=categories, missing=missing, missing_as=missing_as)
    low = max(old, new, key=lambda condition: condition._span.low)
    high = min(old, new, key=lambda condition: condition._span.high)
    return replace(
        low,
        upper=high.upper,
        upper_inclusive=high.upper_inclusive,
        excluded=tuple(dict.fromkeys([*old.excluded, *new.excluded])),
        missing=missing,
        missing_as=missing_as,
    )
