"""From new values to a result with its ranges, and to rivals whose ranges reach further."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from whytree._columns.columns import Column
from whytree._columns.tables import or_none, plain
from whytree._engine.arrays import FAILS, HOLDS
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._methods.counterfactuals.result import Change, Counterfactual
from whytree._models.context import Context, ParsedRow, row_sums
from whytree._models.ensemble import as_columns
from whytree._models.goals import ModelClaim
from whytree._models.outputs import ClassOutput
from whytree._models.quantity import Quantity
from whytree._models.raw_search import costs_of
from whytree._models.scale import shown_probability
from whytree._proofs.offers import Offer
from whytree._proofs.questions import Question, bare_answer
from whytree._proofs.ranges import SweptColumn, joint_ranges
from whytree._proofs.sweeps import Sweep, with_value
from whytree._running import Deadline

_LASTING = 3  # changes to try, in place of one whose range ends


class Draft(NamedTuple):
    """A change that the live model has yet to confirm."""

    result: Counterfactual
    claim: ModelClaim
    values: list[Any]
    rank: float  # its cost, with the leeway added unless every further change works too


@dataclass(frozen=True)
class Drafter:
    """Turns changed values of one row into results."""

    plain: Question  # about the same outputs, with no range
    options: CounterfactualOptions
    claim: ModelClaim
    row: ParsedRow
    offers: Sequence[Offer]
    blank: Counterfactual
    deadline: Deadline

    def draft(self, values: list[Any], costs: np.ndarray) -> Draft:
        """Give some new values their ranges, and their status."""
        context = self.plain.context
        ensemble = self.claim.ensemble
        columns = ensemble.columns
        old = self.row.values
        changed = [i for i in np.argsort(-costs, kind="stable").tolist() if costs[i] > 0]
        if ensemble.computed:
            values = [plain(x[0]) for x in ensemble.followed(as_columns(columns, values))]
        row = self._parsed(values)
        # The ranges keep the new answer itself, and not just any other than the row's.
        kept = bare_answer(self.plain, row)[1] if self.blank.away else self.claim
        offers = {i: self.offers[i] for i in changed}
        ranges, lasting = joint_ranges(context, kept, row, offers, self.deadline)
        cost = rounded_cost(costs.sum())
        least = self.blank.least_cost
        result = replace(
            self.blank,
            status="optimal" if least is not None and cost <= least else "feasible",
            changes=tuple(
                Change(columns[i].name, or_none(old[i]), or_none(values[i]), rounded_cost(costs[i]))
                for i in changed
            ),
            ranges=tuple(ranges.values()),
            cost=cost,
            _followers=self._followers(changed, values),
            **_probability(context, kept, row),
            _views=tuple(context.view(i, old[i]) for i in changed),
        )
        rank = cost if lasting else cost * (1 + self.options.leeway)
        stored = [offers[i].stored(x) if i in offers else x for i, x in enumerate(values)]
        return Draft(result, self.claim, stored, rank)

    def rivals(self, best: Draft | None) -> Iterator[Draft]:
        """Yield changes that may outrank the best: to a single column, or the best taken further.

        A search by cost passes over changes that also work when taken further, and may miss those
        to a tied column.
        """
        ensemble = self.claim.ensemble
        moves: list[tuple[float, ParsedRow, int, Any]] = []
        if self.options.max_changes != 0 and all(x.may_stay for x in self.offers):
            moves += self._moves(self.row, ensemble.settable_columns)
        if best and len(best.result.changes) > 1:
            changed = np.flatnonzero(self._costs(best.values)).tolist()
            moves += self._moves(self._parsed(best.values), changed)
        moves.sort(key=lambda move: move[0])
        for cost, start, i, value in moves[:_LASTING]:
            if cost >= (best.rank if best else math.inf) or self.deadline.passed:
                return
            if row := with_value(ensemble, start, i, value):
                yield self.draft(row.values, self._costs(row.values))

    def _moves(
        self, start: ParsedRow, columns: Sequence[int]
    ) -> Iterator[tuple[float, ParsedRow, int, Any]]:
        """Yield moves of one column that get there: the whole cost, the start, and the move."""
        if self.deadline.passed:
            return
        offers = {i: self.offers[i] for i in columns if self.offers[i].may_change}
        sweep = Sweep.of(self.plain.context, self.claim.ensemble, start, offers)
        works = sweep.verdicts(self.claim) == (FAILS if self.blank.away else HOLDS)
        costs = self._costs(start.values)
        for i in (i for i in offers if works[sweep.spans[i]].any()):
            line = SweptColumn.of(sweep, i, offers[i], works)
            nearest = line.nearest() if i in sweep.trials else []
            for cell in sorted({*line.lasting(), *nearest}):
                cost = costs.sum() - costs[i] + line.offer.costs[cell]
                yield cost, start, i, plain(line.offer.value(cell))

    def _followers(self, changed: Sequence[int], values: list[Any]) -> tuple[Change, ...]:
        """Return what becomes of the columns with a formula, unless they are protected."""
        ensemble = self.claim.ensemble
        places = sorted({j for i in changed for j in ensemble.followers(i)})
        moved = [
            Change(ensemble.columns[j].name, or_none(self.row.values[j]), or_none(values[j]), 0.0)
            for j in places
            if not self.plain.context.protected[j]
        ]
        return tuple(change for change in moved if change.old != change.new)

    def _costs(self, values: Sequence[Any]) -> np.ndarray:
        settable = {i: self.offers[i] for i in self.claim.ensemble.settable_columns}
        return costs_of(settable, self.row.values, values)

    def _parsed(self, values: list[Any]) -> ParsedRow:
        cells = map(Column.cell_of, self.claim.ensemble.columns, values)
        return ParsedRow(values, np.fromiter(cells, np.int32))


def _probability(context: Context, claim: ModelClaim, row: ParsedRow) -> dict[str, Any]:
    """Return the fields for the probability of the class that a claim promises, if there is one."""
    promise, *others = claim.stated.promises
    ensemble = claim.ensemble
    output = ensemble.outputs[promise.output]
    if others or promise.kind != "class":
        return {}
    assert isinstance(output, ClassOutput)
    index = output.classes.index(promise.label)
    quantity = Quantity.of(context, ensemble, promise.output, index)
    if not quantity.is_share:
        return {}
    shown, cut_off = shown_probability(output, index)
    return {
        "probability": float(quantity.values(row_sums(ensemble, row.point)[None])[0]),
        "_event": None if cut_off is None else output.classes[shown],
        "_cut_off": cut_off,
    }


def rounded_cost(cost: float) -> float:
    """Drop the last digits, in which equal sums of costs can differ."""
    return round(float(cost), 12)
