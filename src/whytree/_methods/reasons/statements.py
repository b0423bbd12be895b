"""What holds of a reason's factors: that they are decisive, and that they are sufficient.

Decisive: with typical values in the first few factors, the row gets another answer.
Sufficient: the answer holds from the row to a second one, which has the factors' own values and
typical values everywhere else.
"""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.tables import plain
from whytree._engine.arrays import FAILS, HOLDS, Layout
from whytree._engine.boxes import add_cells, fill_point, is_free, rows_inside
from whytree._engine.branch import Prover
from whytree._engine.jit import int64, kernel
from whytree._models.context import Context, table_sums
from whytree._models.deciding import decide
from whytree._models.ensemble import Ensemble
from whytree._models.goals import ModelClaim, goals_together, stale_model
from whytree._models.rows import ParsedRows, completed
from whytree._proofs.conditions import condition_on, model_fields
from whytree._proofs.questions import Answer
from whytree._proofs.rule import Rule
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition

_WORK_PER_TREE = 300  # for the proof that the factors are sufficient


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
    claims: Sequence[ModelClaim],
    rows: ParsedRows,
    typical: ParsedRows,
    ranks: np.ndarray,
    counts: np.ndarray,
) -> dict[int, Decisive]:
    """Return what is decisive, by row. `ranks` (rows, columns) numbers the factors from 0."""
    if not claims:
        return {}
    ensemble = claims[0].ensemble
    # Factors are changed in order, up to the first that no one can be asked to change.
    changeable = set(ensemble.settable_columns) - ensemble.personal_columns
    held = [i for i in range(len(ensemble.columns)) if i not in changeable]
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
        promise = claims[row].stated.promises[0]
        answer = plain(answers[promise.output][position])
        holds = promise._kept_by(answer)
        if holds and sure:
            raise stale_model()
        if not holds:
            answer = answer if claims[row].steady else claims[row].found(sums)
            found.setdefault(row, Decisive(factors, answer, sums, frame, position))
    return found


def _trials(
    claims: Sequence[ModelClaim],
    rows: ParsedRows,
    typical: ParsedRows,
    ranks: np.ndarray,
    counts: np.ndarray,
) -> list[_FactorTrial]:
    """List each row's first change of the answer, after any that rounding leaves in doubt.

    Where derived columns follow the factors, only the user's model can tell, so all are listed.
    """
    ensemble = claims[0].ensemble
    trials = []
    left = np.flatnonzero(counts > 0)
    factors = 1
    while len(left):
        changed = typical.take(left).where(ranks[left] < factors, rows.take(left))
        places, changed = completed(ensemble, changed.values, changed.points)
        going_on = factors < counts[left]
        for place, sums in zip(places, table_sums(ensemble, changed.points), strict=True):
            row = int(left[place])
            verdict = claims[row].judge(sums)
            sure = verdict == FAILS and ensemble.independent
            if verdict == FAILS or (verdict != HOLDS and claims[row].steady):
                trials.append(_FactorTrial(row, factors, sums, sure))
            if sure:
                going_on[place] = False
        left = left[going_on]
        factors += 1
    return trials


def boxes_between(ensemble: Ensemble, rows: ParsedRows, others: ParsedRows) -> np.ndarray:
    """Return for each pair of rows the box of all cells that lie between them."""
    layout = ensemble.layout
    lows, highs = rows.points.copy(), rows.points.copy()
    levels = []
    for i, column in enumerate(ensemble.columns):
        if column.numeric:
            low = np.minimum(rows.values[i], others.values[i])
            high = np.maximum(rows.values[i], others.values[i])
            apart = np.flatnonzero(low < high)
            lows[apart, i] = column.uppers.searchsorted(low[apart])
            highs[apart, i] = column.uppers.searchsorted(high[apart])
            for cell, level in enumerate(column.levels, len(column.uppers)):
                inside = np.flatnonzero((low < level) & (level < high) & column.accepted[cell])
                levels += [(row, i, cell) for row in inside.tolist()]
    boxes = np.empty((len(rows), layout.entry[-1]), np.int64)
    _fill_boxes(layout, rows.points, others.points, lows, highs, boxes)
    for row, i, cell in levels:
        add_cells(layout, boxes[row], i, cell, cell)
    return boxes


@kernel
def _fill_boxes(
    layout: Layout,
    points: np.ndarray,
    others: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    boxes: np.ndarray,
) -> None:
    for row in range(len(points)):
        fill_point(layout, points[row], boxes[row])
        for column in range(points.shape[1]):
            other = int64(others[row, column])
            add_cells(layout, boxes[row], column, other, other)
            add_cells(
                layout, boxes[row], column, int64(lows[row, column]), int64(highs[row, column])
            )


def proved_claims(
    claims: Mapping[int, ModelClaim], boxes: np.ndarray, corners: np.ndarray
) -> dict[int, Claim]:
    """Return the claims, by row, that are proved on the row's box.

    The box's far corner is the likeliest to break one, so it is tried first.
    """
    if not claims:
        return {}
    ensemble = next(iter(claims.values())).ensemble
    trees = ensemble.trees
    goals_together([*claims.values()])
    prover = Prover(trees)
    proved = {}
    budget = _WORK_PER_TREE * max(len(trees.roots), 100)
    corner_sums = table_sums(ensemble, corners[[*claims]])
    for (row, claim), sums in zip(claims.items(), corner_sums, strict=True):
        prover.point[:] = corners[row]
        possible = claim.judge(sums) != FAILS
        if possible and decide(claim, prover, boxes[row], budget, None) == "proved":
            proved[row] = claim.stated
    return proved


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
    if not (column.numeric and values):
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
    return len(rows) / len(ensemble.points)
