"""How far a row's numbers can all move before the model's answer does."""

import math
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR
from functools import cached_property
from typing import Any

import numpy as np

from whytree import _words as words
from whytree._columns.tables import plain
from whytree._engine.boxes import point_box
from whytree._engine.branch import Prover
from whytree._errors import InputError, listing
from whytree._methods.checks.measures import Stability
from whytree._methods.checks.options import StabilityOptions
from whytree._methods.checks.procedure import Scope, columns_named, refuse_wide_limits
from whytree._models.context import Context, ParsedRow
from whytree._models.deciding import decide
from whytree._models.examples import Climb, edit_of
from whytree._models.goals import stale_model
from whytree._models.regions import put_cells
from whytree._models.rows import read_row
from whytree._proofs.conditions import rule_fields, short_end
from whytree._proofs.questions import Answer, Question, answer_for
from whytree._proofs.rule import Rule
from whytree._statements.conditions import Condition
from whytree._types import Row

_FIRST_BUDGET = 5_000_000
_LARGEST_BUDGET = 10**12
_DIGITS = 5  # of a radius. More would show only how the library rounds its splits
_OVERSHOOT = 0.002  # a counterexample's number may go this much further, to be a short decimal


def stability(context: Context, options: StabilityOptions, given: Row) -> Stability:
    """See `Explainer.stability`."""
    question = Question.of(context, options)
    columns = context.ensemble.columns
    if options.columns is None:
        chosen = [i for i in context.ensemble.settable_columns if columns[i].numeric]
    else:
        chosen = columns_named(context, options.columns)
    if others := [columns[i].name for i in chosen if not columns[i].numeric]:
        raise InputError(f"Only numbers can move by a distance, and {listing(others)} holds none.")
    if not chosen:
        raise InputError("The model has no numeric column, so nothing can move by a distance.")
    context.ensemble.check_move_alone(chosen, "Stability")
    row = read_row(context, given, probabilities=question.between is not None)
    answer = answer_for(question, row)
    refuse_wide_limits(context, answer.claim.stated, conditional=True)
    scope = Scope.of(context, options)
    units = {}
    for i in chosen:
        value = row.values[i]
        unit = abs(value) if options.distance == "share" else 1.0
        if unit > 0 and math.isfinite(value) and value not in columns[i].codes:
            units[i] = unit
    ball = Ball(scope, answer, row, units)
    proved, broken, witness = ball.search()
    rule = ball.rule(proved)
    result = Stability(
        radius=ball.radius(proved),
        exact=broken == proved + 1,
        distance=options.distance,
        columns=tuple(columns[i].name for i in units),
        held=tuple(columns[i].name for i in chosen if i not in units),
        rule=rule,
        _claim=rule.claim,
        _caveats=rule.caveats,
        _fingerprint=rule.fingerprint,
    )
    return result if witness is None else ball.with_counterexample(result, broken, witness)


@dataclass(frozen=True, eq=False)
class Ball:
    """The inputs within a distance of a row. A `size` is that distance's place in `levels`."""

    scope: Scope
    answer: Answer
    row: ParsedRow
    units: dict[int, float]  # per column that moves, the change that counts as a distance of 1

    @property
    def first_cell(self) -> np.ndarray:
        """Where each column starts among all columns' cells."""
        return self.answer.claim.ensemble.layout.first_cell

    @cached_property
    def distances(self) -> np.ndarray:
        """Over all columns' cells, the distance of each one's nearest value."""
        distances = np.full(self.first_cell[-1], np.inf)
        for i, unit in self.units.items():
            column = self.scope.region.ensemble.columns[i]
            value = self.row.values[i]
            with np.errstate(over="ignore"):
                to_intervals = np.maximum(column.lowers - value, value - column.uppers)
                to_levels = np.abs(np.array(column.levels, float) - value)
                to_levels[np.isin(column.levels, column.codes)] = np.inf
                least = math.ulp(value) / 2  # from a level into the interval around it
                gaps = np.maximum(np.append(to_intervals, to_levels), least) / unit
            distances[self.first_cell[i] :][: len(gaps)] = np.maximum(gaps, math.ulp(0))
        distances[~self.scope.region.cells] = np.inf
        distances[self.first_cell[:-1] + self.row.point] = 0.0
        return distances

    @cached_property
    def levels(self) -> np.ndarray:
        """The distances at which the ball takes in more cells, from 0 to infinity."""
        return np.union1d(self.distances, [math.inf])

    def search(self) -> tuple[int, int, np.ndarray | None]:
        """Return the largest proved size, the least size that is known to break, and its point.

        Sizes near the truth take the most work, so one that is not decided at once is put off.
        """
        claim = self.answer.claim
        scope = self.scope
        prover = Prover(claim.ensemble.trees, scope.deadline.left)
        budget = scope.budget
        share = _FIRST_BUDGET
        proved = 0
        witness = None
        broken = hard = len(self.levels) - 1
        holds = (lambda point: claim.ask(self._values(point))[0]) if claim.steady else None
        while proved + 1 < broken and not prover.spent(budget):
            if proved + 1 >= hard:
                hard = broken
                share = min(8 * share, _LARGEST_BUDGET)
            size = (proved + hard) // 2
            prover.point[:] = self.row.point if witness is None else witness
            allowed = min(share, budget - prover.work)
            outcome = decide(claim, prover, self._box(size), allowed, holds)
            if outcome == "proved":
                proved = size
            elif outcome == "refuted":
                witness = prover.point.copy()
                broken = hard = int(self.levels.searchsorted(self._distances(witness).max()))
            else:
                hard = size
                prover.spend(share // 64)  # in case the proof gave up at no cost
        return proved, broken, witness

    def radius(self, size: int) -> float:
        """Return a distance just short of the next level, even once it is added to a value."""
        rounding = [4 * math.ulp(self.row.values[i]) / unit for i, unit in self.units.items()]
        radius = float(self.levels[size + 1]) * (1 - 1e-12) - max(rounding, default=0.0)
        return words.shortened(max(radius, 0.0), ROUND_FLOOR, _DIGITS)

    def rule(self, size: int) -> Rule:
        """Return the proved box as a rule, whose bounds hold the whole ball."""
        context = self.scope.context
        columns = context.ensemble.columns
        radius = self.radius(size)
        flags = np.split(self._cells(size), self.first_cell[1:-1])
        kept = [i for i, column in enumerate(columns) if (flags[i] != column.accepted).any()]
        fields = rule_fields(context, self.answer, self.row, self._box(size), kept)
        fields["conditions"] = tuple(
            self._range(i, flags[i], radius, condition) if i in self.units else condition
            for i, condition in zip(kept, fields["conditions"], strict=True)
        )
        return Rule(status="proved", **fields)

    def with_counterexample(self, result: Stability, size: int, witness: np.ndarray) -> Stability:
        """Add the input that breaks the claim, with no more changes than it needs."""
        claim = self.answer.claim
        scope = self.scope
        climb = Climb(claim.ensemble.trees, self._cells(size), claim.margin, scope.deadline)
        for point in (climb.simplify(witness, self.row.point), witness):
            values = self._values(point)
            if not claim.ask(values)[0]:
                break
        else:
            raise stale_model()
        holds, prediction, frame = claim.confirm(values)
        if holds is not False:
            return replace(result, exact=False)
        changed = np.flatnonzero(point != self.row.point).tolist()
        changed.sort(key=lambda i: -abs(values[i] - self.row.values[i]) / self.units[i])
        return replace(
            result,
            limit=float(self.levels[size]),
            changes=tuple(
                edit_of(scope.region.columns[i], self.row.values[i], values[i]) for i in changed
            ),
            prediction=prediction,
            _row=frame,
        )

    def _cells(self, size: int) -> np.ndarray:
        return self.distances <= self.levels[size]

    def _box(self, size: int) -> np.ndarray:
        layout = self.answer.claim.ensemble.layout
        cells = self._cells(size)
        box = point_box(layout, self.row.point)
        for i in self.units:
            put_cells(layout, box, i, cells[layout.first_cell[i] : layout.first_cell[i + 1]])
        return box

    def _distances(self, point: np.ndarray) -> np.ndarray:
        return self.distances[self.first_cell[:-1] + point]

    def _values(self, point: np.ndarray) -> list[Any]:
        values = list(self.row.values)
        for i in np.flatnonzero(point != self.row.point).tolist():
            allowed = self.scope.region.columns[i]
            room = _OVERSHOOT * self._distances(point)[i] * self.units[i]
            values[i] = plain(allowed.value(point[i], values[i], room / allowed.observed.spread))
        return values

    def _range(self, i: int, flags: np.ndarray, radius: float, usual: Condition) -> Condition:
        """Return a moving column's condition, with short decimals that lie outside the ball."""
        allowed = self.scope.region.columns[i]
        column = allowed.column
        value = self.row.values[i]
        reach = radius * self.units[i]
        intervals = np.flatnonzero(flags[: len(column.uppers)])
        if not len(intervals):
            return usual
        lower = short_end(allowed.observed, float(column.lowers[intervals[0]]), -1, value - reach)
        upper = short_end(allowed.observed, float(column.uppers[intervals[-1]]), 1, value + reach)
        levels = zip(column.levels, flags[len(column.uppers) :], strict=False)
        return replace(
            usual,
            categories=None,
            lower=None if math.isinf(lower) else lower,
            upper=None if math.isinf(upper) else upper,
            excluded=tuple(x for x, inside in levels if not inside and lower <= x <= upper),
        )
