"""Claims about two inputs, as goals on their twin trees and as tests of the live model.

Two points of the trees need not be two rows, since a derived column cannot be set at will. So the
whole pipeline confirms a pair of rows as users give them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np

from whytree._columns.tables import plain, spread_over
from whytree._engine.arrays import HOLDS
from whytree._engine.build import Goal
from whytree._engine.route import sums_of
from whytree._models.examples import edit_of
from whytree._models.goals import least_lead
from whytree._models.outputs import ClassOutput, Limit, judge_all, one_goal, opposite
from whytree._models.quantity import Quantity
from whytree._models.raw_search import choices, outside
from whytree._models.regions import Region
from whytree._models.rows import completed
from whytree._models.twin import PairTrees, Twin
from whytree._running import Deadline
from whytree._statements.claims import Claim, Promise
from whytree._statements.conditions import Edit, Pair
from whytree._types import Table

_ROWS = 256
_VALUES = 24
_CONFIRMED = 8  # pairs that the whole pipeline is asked about, at most


@dataclass(frozen=True, eq=False)
class NoFall:
    """The second input's quantity is at least the first's, less a tolerance."""

    quantity: Quantity
    tolerance: float

    @property
    def subject(self) -> Promise:
        """What the claim is about."""
        return self.quantity.subject

    @property
    def decisive(self) -> bool:
        """Whether a point at which a clause and the difference's goal all fail breaks the claim."""
        return False

    def answers(self, data: Table, points: np.ndarray) -> np.ndarray:
        """Ask the live model about rows, which lie at these points."""
        return self.quantity.live(data, points)

    def broken(self, first: Any, second: Any) -> Any:
        """Say whether two answers of the live model break the claim."""
        fall = first - second
        if self.subject.kind == "risk":  # its last digits depend on the batch
            forest = self.quantity.ensemble.forest
            fall = fall - forest.allowance.sum() / forest.trees.divisor
        return fall > self.tolerance

    def around(self, answer: Any) -> Claim:
        """Return the claim that a number stays within the tolerance of an answer, either way."""
        limits = {"lower": answer - self.tolerance, "upper": answer + self.tolerance}
        return Claim((replace(self.subject, **limits),))

    def margin(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return, for rows of sums, a number that is negative about where the claim fails."""
        return self.tolerance - (self.quantity.values(first) - self.quantity.values(second))

    def surely_holds(self, sums: np.ndarray) -> bool:
        """Say whether two inputs' sums keep the claim, whatever the library's rounding."""
        low, high = self.quantity.range_of(sums)
        return bool(high[0] - low[1] <= self.tolerance)

    def bounds(self, twin: Twin, box: np.ndarray) -> Iterator[tuple[PairTrees, float]]:
        """Yield differences and levels. Where each is at least its level, the claim holds.

        Rounded addition never falls when a term rises, so where no tree falls, the library's sum
        does not. Where one does, its penalty leaves room for all that rounding can do.
        """
        for weights in self.quantity.leads:
            room = self._slack * twin.trees.divisor - twin.allowance(weights)
            yield twin.rise(box, weights, penalty=max(-room, 0.0)), -max(room, 0.0)

    def clauses(self, slots: int) -> list[list[Goal]]:
        """Return further ways for the claim to hold: a goal of every list, on twin sums."""
        return [[]]

    @cached_property
    def _slack(self) -> float:
        return self.quantity.slack(self.tolerance)


@dataclass(frozen=True, eq=False)
class NoSwing(NoFall):
    """The first input's probability is not above one limit, or the second's not below another.

    A swing is a fall by more than the limits' distance, which is the `tolerance`.
    """

    below: float
    above: float

    @property
    def decisive(self) -> bool:
        """Whether `clauses` tell all. For a formula of several sums there are none."""
        return self.quantity.additive

    def broken(self, first: Any, second: Any) -> Any:
        """See `NoFall`. A limit must not be rounded to a library's float32."""
        return (first > np.float64(self.above)) & (second < np.float64(self.below))

    def around(self, answer: Any) -> Claim:
        """Return the claim that the probability does not pass the limit on the far side."""
        lower = self.below if answer > self.above else None
        upper = self.above if answer < self.below else None
        return Claim((replace(self.subject, lower=lower, upper=upper),))

    def margin(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """See `NoFall`."""
        values = self.quantity.values
        return np.maximum(self.above - values(first), values(second) - self.below)

    def surely_holds(self, sums: np.ndarray) -> bool:
        """See `NoFall`."""
        low, high = self.quantity.range_of(sums)
        return not self.broken(high[0], low[1])

    def clauses(self, slots: int) -> list[list[Goal]]:
        """Return the two limits, as goals on the twin's sums."""
        if not self.decisive:
            return [[]]
        not_above, not_below = self._limits
        return [[_on_twin(self.quantity, not_above, 0), _on_twin(self.quantity, not_below, slots)]]

    @cached_property
    def _limits(self) -> tuple[Goal, Goal]:
        score = self.quantity._score
        assert score is not None
        return score.at_most(self.above), score.at_least(self.below)

    @cached_property
    def _slack(self) -> float:
        """The distance between the limits on the scale of the sum, which a swing must exceed."""
        if not self.decisive:
            return 0.0
        not_above, not_below = self._limits
        distance = -not_above.holds_from - not_below.holds_from
        return distance * (1 - 1e-9) if 0 < distance < np.inf else 0.0


@dataclass(frozen=True, eq=False)
class SameClass:
    """Both inputs get the same class. See `NoFall` for the methods."""

    quantity: Quantity
    tolerance: ClassVar[None] = None

    @property
    def subject(self) -> Promise:
        """What the claim is about."""
        subject = self.quantity.subject
        return Promise(
            "class", subject.output, subject.output_name, threshold=self._output.threshold
        )

    @property
    def decisive(self) -> bool:
        """Whether `clauses` tell all. For a formula of several sums there are none."""
        return self.quantity.additive

    def answers(self, data: Table, points: np.ndarray) -> np.ndarray:
        """Ask the live model for the rows' classes."""
        return self.quantity.ensemble.live.answers(data)[self.subject.output]

    def broken(self, first: Any, second: Any) -> Any:
        """Say whether the classes differ."""
        return first != second

    def around(self, answer: Any) -> Claim:
        """Return the claim that the class is this one."""
        return Claim((replace(self.subject, label=answer),))

    def margin(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return how far the first input is from having a class that the second lacks."""
        margins = [
            np.maximum(-least_lead(limits, first), least_lead(limits, second))
            for limits in self._limits
        ]
        return np.min(margins, axis=0, initial=np.inf)

    def surely_holds(self, sums: np.ndarray) -> bool:
        """Say whether the trees settle it. On one sum, `clauses` have done that already."""
        allowance = self.quantity.ensemble.forest.allowance
        return any(
            all(
                not isinstance(limit, Goal) and judge_all([limit], one, allowance) == HOLDS
                for limit in limits
                for one in sums
            )
            for limits in self._limits
        )

    def bounds(self, twin: Twin, box: np.ndarray) -> Iterator[tuple[PairTrees, float]]:
        """Yield the sum that is 0 where both inputs get the same from every tree."""
        slots = np.zeros(twin.slots + 1, bool)  # the last stands for slot -1
        for limit in chain.from_iterable(self._limits):
            slots[[*limit[:2]] if isinstance(limit, Goal) else slice(None)] = True
        yield twin.agreement(box, slots[:-1]), 0.0

    def clauses(self, slots: int) -> list[list[Goal]]:
        """For each class but the last, and each rival: the first lacks it, or the second leads."""
        if not self.decisive:
            return [[]]
        goals = [[*map(one_goal, limits)] for limits in self._limits[:-1]]
        on_twin = partial(_on_twin, self.quantity)
        return [
            [*(on_twin(opposite(own), 0) for own in limits), on_twin(limit, slots)]
            for limits in goals
            for limit in limits
        ]

    @cached_property
    def _limits(self) -> list[Sequence[Limit]]:
        return [self._output.decision.limits(i) for i in range(len(self._output.classes))]

    @property
    def _output(self) -> ClassOutput:
        assert isinstance(self.quantity.output, ClassOutput)
        return self.quantity.output


PairClaim = NoFall | SameClass


def _on_twin(quantity: Quantity, limit: Goal, shift: int) -> Goal:
    """Restate a limit for undivided sums that are not rounded as the library rounds them."""
    forest = quantity.ensemble.forest
    plus, minus = (slot + shift if slot >= 0 else slot for slot in limit[:2])
    allowance = sum(float(forest.allowance[slot]) for slot in limit[:2] if slot >= 0)
    divisor = forest.trees.divisor
    holds_from = limit.holds_from * divisor + allowance
    fails_below = limit.fails_below * divisor - allowance
    return Goal(plus, minus, holds_from, fails_below)


class Trials(NamedTuple):
    """How many rows were tried, how many of them seem to break a claim, and a pair that does."""

    tried: int
    broken: int
    pair: Pair | None


def try_rows(
    claim: PairClaim,
    direction: str | None,
    region: Region,
    rows: np.ndarray,
    columns: Sequence[int],
    deadline: Deadline,
) -> Trials:
    """Move each column through its values in background rows. That can refute, but never prove."""
    ensemble = region.ensemble
    rows = spread_over(rows, _ROWS)
    broken = np.zeros(len(rows), bool)
    found = None
    for i in columns if len(rows) else ():
        allowed = replace(region.columns[i], realistic=True)
        tried = choices(allowed, ensemble.values[i], allowed.observed.median)
        if direction is not None and not allowed.column.numeric:
            tried = np.array([x for x in allowed.order if x in set(tried)], object)
        tried = spread_over(tried, _VALUES)
        if len(tried) < 2 or deadline.passed:
            continue
        values = [np.repeat(held[rows], len(tried)) for held in ensemble.values]
        values[i] = np.tile(tried, len(rows))
        margins, places = _margins(claim, direction, region, values, len(tried))
        broken |= margins < 0
        for row in margins.argsort(kind="stable")[:_CONFIRMED].tolist():
            if found is None and margins[row] < 0:
                both = [held[row * len(tried) + np.sort(places[row])] for held in values]
                moves = (edit_of(allowed, *both[i].tolist()),)
                pair = _answered(claim, both, int(rows[row]), (), moves)
                found = pair if _breaks(claim, direction, pair) else None
    return Trials(len(rows), 0 if found is None else int(broken.sum()), found)


def real_refutation(
    claim: PairClaim, direction: str | None, region: Region, pair: Pair
) -> Pair | None:
    """Return a pair that breaks a claim, if it still does once its derived values are its own.

    With no derived columns, that is the very pair that was given.
    """
    ensemble = region.ensemble
    if ensemble.independent:
        return pair
    places, rows = completed(ensemble, ensemble.schema.read_table(pair._rows))
    if len(places) < 2 or outside(region, rows).any():
        return None
    derived = {column.name for column in ensemble.columns if column.derived_by}
    changes = tuple(edit for edit in pair.changes if edit.feature not in derived)
    real = as_raw_rows(claim, replace(pair, changes=changes))
    return real if _breaks(claim, direction, real) else None


def as_raw_rows(claim: PairClaim, pair: Pair) -> Pair | None:
    """Return a pair with the whole pipeline's rows and answers, unless that refuses them."""
    values = claim.quantity.ensemble.schema.read_table(pair._rows)
    return _answered(claim, values, pair.source_row, pair.changes, pair.moves)


def _answered(
    claim: PairClaim,
    values: Sequence[np.ndarray],
    source_row: int,
    changes: tuple[Edit, ...],
    moves: tuple[Edit, ...],
) -> Pair | None:
    ensemble = claim.quantity.ensemble
    places, rows = completed(ensemble, values)
    if len(places) < 2:
        return None
    users = replace(ensemble, live=ensemble.user_model)
    whole = replace(claim, quantity=replace(claim.quantity, ensemble=users))
    frame = ensemble.frame(values)
    try:
        first, second = map(plain, whole.answers(ensemble.schema.model_input(frame), rows.points))
    except Exception:  # steps refuse with errors of their own classes
        return None
    return Pair(
        source_row=source_row,
        changes=changes,
        moves=moves,
        predictions=(first, second),
        _rows=frame,
    )


def _breaks(claim: PairClaim, direction: str | None, pair: Pair | None) -> bool:
    """Say whether a pair, whose first row has the lower value, goes against the direction."""
    if pair is None:
        return False
    first, second = pair.predictions
    falls = claim.broken(first, second)
    rises = claim.broken(second, first)
    return bool({"increasing": falls, "decreasing": rises, None: falls or rises}[direction])


def _margins(
    claim: PairClaim, direction: str | None, region: Region, values: list[np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each run of `count` rows, the least margin of two, and which those are."""
    trees = region.ensemble.trees
    places, rows = completed(region.ensemble, values)
    sums = np.full((len(values[0]), len(trees.start)), np.nan)
    inside = np.flatnonzero(outside(region, rows) == 0)
    sums[places[inside]] = sums_of(trees, rows.points[inside])
    runs = sums.reshape(-1, count, sums.shape[1])
    rising = np.transpose(np.triu_indices(count, 1))
    falling = rising[:, ::-1]
    either = np.vstack([rising, falling])
    pairs = {"increasing": rising, "decreasing": falling, None: either}[direction]
    first, second = (runs[:, side].reshape(-1, sums.shape[1]) for side in pairs.T)
    known = ~np.isnan(first + second).any(axis=1)
    margins = np.full(len(first), np.inf)
    margins[known] = claim.margin(first[known], second[known])
    by_run = margins.reshape(len(runs), -1)
    return by_run.min(axis=1), pairs[by_run.argmin(axis=1)]
