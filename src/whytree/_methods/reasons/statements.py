"""What holds of a reason's factors: that they are decisive, and that they are sufficient.

Decisive: with typical values in the first few factors, the row gets another answer.
Sufficient: the answer holds from the row to a second one, which has the factors' own values and
typical values everywhere else.
"""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.tables import plain
from whytree._engine.arrays import DOUBTFUL, FAILS, HOLDS, Goals
from whytree._engine.bounds import bounds_of
from whytree._engine.boxes import is_free, rows_inside
from whytree._engine.branch import Prover
from whytree._models.context import Context, table_sums
from whytree._models.deciding import decide
from whytree._models.ensemble import Ensemble
from whytree._models.goals import ModelClaim, clear, goals_together, leads_of, stale_model
from whytree._models.rows import ParsedRows, completed
from whytree._proofs.conditions import condition_on, model_fields
from whytree._proofs.questions import Answer
from whytree._proofs.rule import Rule
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition

_WORK_PER_TREE = 300  # for the proof that the factors are sufficient
_MOST_NODES = 256  # per tree, for it to pay to bound several rows' boxes together


class Claims:
    """A claim for each row, judged for many rows at once."""

    def __init__(self, each: Sequence[ModelClaim]) -> None:
        self.each = each
        # The goals of a model with several members take long to find, and judging needs none.
        exact = all(claim.goals_are_exact for claim in each)
        self.groups = goals_together(each) if exact else []

    def unclear(self, sums: np.ndarray) -> list[int]:
        """List the rows whose own sums are tied, or leave their claim in doubt."""
        if not self.groups:
            return np.flatnonzero(self.verdicts(np.arange(len(sums)), sums) != HOLDS).tolist()
        return [row for rows, goals in self.groups for row in rows[~clear(goals, sums[rows])]]

    def verdicts(self, places: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Judge the claims at some places, each for its row of sums. See `ModelClaim.judge`."""
        if not self.groups:
            return np.array([*map(ModelClaim.judge, (self.each[i] for i in places), sums)], int)
        verdicts = np.empty(len(places), int)
        for chosen, goals in self._by_goals(places):
            leads = leads_of(goals, sums[chosen])
            fails = (leads < goals.fails_below).any(axis=1)
            holds = (leads >= goals.holds_from).all(axis=1)
            verdicts[chosen] = np.where(holds, HOLDS, np.where(fails, FAILS, DOUBTFUL))
        return verdicts

    def proved(self, places: np.ndarray, boxes: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """Say whether the claims at some places are proved, each on its box.

        A search starts at the box's far corner. What the bound proves, its first step would too.
        """
        trees = self.each[0].ensemble.trees
        proved = np.zeros(len(places), bool)
        small = len(trees.nodes) <= _MOST_NODES * len(trees.roots)
        for chosen, goals in self._by_goals(places):
            if small and chosen.sum() > 1:
                own = self.each[places[chosen][0]].goals  # kernels take one row of levels
                bounds = bounds_of(trees, own, boxes[chosen])
                proved[chosen] = (bounds >= goals.proved_from).all(axis=1)
        prover = Prover(trees)
        budget = _WORK_PER_TREE * max(len(trees.roots), 100)
        for i in np.flatnonzero(~proved).tolist():
            prover.point[:] = corners[i]
            proved[i] = decide(self.each[places[i]], prover, boxes[i], budget, None) == "proved"
        return proved

    def _by_goals(self, places: np.ndarray) -> Iterator[tuple[np.ndarray, Goals]]:
        """Yield which of some places are in each group, and its goals with their levels."""
        for members, goals in self.groups:
            at = members.searchsorted(places).clip(max=len(members) - 1)
            chosen = members[at] == places
            yield chosen, Goals(*goals[:3], *(levels[at[chosen]] for levels in goals[3:]))


class Decisive(NamedTuple):
    """A changed row that gets another answer."""

    factors: int
    prediction: Any
    sums: np.ndarray
    frame: pd.DataFrame  # all rows that the model was asked about
    position: int  # of this one among them

    def row(self) -> pd.DataFrame:
        """Return the changed row alone."""
        return self.frame.iloc[[self.position]].reset_index(drop=True)


class _FactorTrial(NamedTuple):
    row: int
    factors: int
    sums: np.ndarray
    sure: bool  # the replayed sums leave no doubt that the answer changes


def decisive_rows(
    claims: Claims,
    rows: ParsedRows,
    typical: ParsedRows,
    ranks: np.ndarray,
    counts: np.ndarray,
    protected: np.ndarray,
) -> dict[int, Decisive]:
    """Return what is decisive, by row. `ranks` (rows, columns) numbers the factors from 0."""
    ensemble = claims.each[0].ensemble
    # Factors are changed in order, up to the first that no one can be asked to change.
    changeable = set(ensemble.settable_columns) - ensemble.personal_columns
    held = [i for i in range(len(ensemble.columns)) if i not in changeable or protected[i]]
    counts = np.column_stack([counts, ranks[:, held]]).min(axis=1)
    trials = _trials(claims, rows, typical, ranks, counts)
    if not trials:
        return {}
    chosen = np.array([trial.row for trial in trials])
    changed = ranks[chosen] < np.array([[trial.factors] for trial in trials])
    frame = ensemble.frame(typical.take(chosen).where(changed, rows.take(chosen)).values)
    answers = ensemble.answers(frame)
    found: dict[int, Decisive] = {}
    for position, (row, factors, sums, sure) in enumerate(trials):
        promise = claims.each[row].stated.promises[0]
        answer = plain(answers[promise.output][position])
        holds = promise._kept_by(answer)
        if holds and sure:
            raise stale_model()
        if not holds:
            answer = answer if claims.each[row].steady else claims.each[row].found(sums)
            found.setdefault(row, Decisive(factors, answer, sums, frame, position))
    return found


def _trials(
    claims: Claims,
    rows: ParsedRows,
    typical: ParsedRows,
    ranks: np.ndarray,
    counts: np.ndarray,
) -> list[_FactorTrial]:
    """List each row's first change of the answer, after any that rounding leaves in doubt.

    Where derived columns follow the factors, only the user's model can tell, so all are listed.
    """
    ensemble = claims.each[0].ensemble
    trials = []
    left = np.flatnonzero(counts > 0)
    factors = 1
    while len(left):
        moved = ranks[left] < factors
        places = np.arange(len(left))
        points = np.ascontiguousarray(np.where(moved, typical.points[left], rows.points[left]))
        if not ensemble.independent:
            changed = typical.take(left).where(moved, rows.take(left))
            places, changed = completed(ensemble, changed.values, points)
            points = changed.points
        sums = table_sums(ensemble, points)
        verdicts = claims.verdicts(left[places], sums)
        sure = (verdicts == FAILS) & ensemble.independent
        listed = verdicts != HOLDS if claims.each[0].steady else verdicts == FAILS
        found = zip(left[places[listed]].tolist(), sums[listed], sure[listed].tolist(), strict=True)
        trials += [_FactorTrial(row, factors, *rest) for row, *rest in found]
        going_on = factors < counts[left]
        going_on[places[sure]] = False
        left = left[going_on]
        factors += 1
    return trials


def rule_between(
    context: Context,
    answer: Answer,
    claim: Claim,
    rows: ParsedRows,
    box: np.ndarray,
    order: Iterable[int],
) -> Rule:
    """Write the inputs between two rows as a rule. The conditions hold no more than the box."""
    ensemble = context.ensemble
    own = rows.row(0)
    other = rows.row(1)
    kept = [i for i in order if not is_free(ensemble.layout, box, ensemble.whole, i)]
    conditions = []
    for i in kept:
        column = ensemble.columns[i]
        ends = {int(row.point[i]): row.values[i] for row in (own, other)}
        gaps = [cell for cell in sorted(ends) if cell >= column.missing_cell]
        present = [row.values[i] for row in (own, other) if row.point[i] < column.missing_cell]
        partly = len(gaps) < column.accepted[column.missing_cell :].sum()
        condition = condition_on(
            context,
            i,
            missing=bool(gaps),
            missing_as=tuple(column.spellings[c - column.missing_cell] for c in gaps if partly),
            **_admitting(column, present),
        )
        conditions.append(condition)
    return Rule(
        status="proved",
        conditions=tuple(conditions),
        prediction=answer.prediction,
        claim=claim,
        coverage=_coverage(ensemble, box, kept, conditions),
        tie=answer.tie,
        **model_fields(context),
        _views=tuple(context.view(i, own.values[i]) for i in kept),
    )


def _admitting(column: Column, values: list[Any]) -> dict[str, Any]:
    """Return the fields of a condition that admits up to two values, and the numbers between."""
    if column.dummies and column.unseen[0] in values:
        return {"excluded": tuple(level for level in column.levels if level not in values)}
    if not (column.numeric and values) or any(value in column.codes for value in values):
        return {"categories": tuple(dict.fromkeys(values))}
    low, high = min(values), max(values)
    if low == math.inf:  # JSON has no infinity, so start at the last finite number of its cell
        low = max(float(column.lowers[-1]), sys.float_info.max)
    if high == -math.inf:
        high = min(float(column.uppers[0]), -sys.float_info.max)
    return {"lower": None if low == -math.inf else low, "upper": None if high == math.inf else high}


def _coverage(
    ensemble: Ensemble, box: np.ndarray, columns: list[int], conditions: list[Condition]
) -> float:
    rows = np.empty(len(ensemble.points), np.int32)
    count = rows_inside(
        ensemble.layout, ensemble.background, box, np.array(columns, np.int64), rows
    )
    rows = rows[:count]
    for i, condition in zip(columns, conditions, strict=True):
        if len(rows):
            rows = rows[[*map(condition._admits, ensemble.values[i][rows].tolist())]]
    return ensemble.share_of(rows)
