"""Prove that an answer holds for all inputs between two rows, and write that as a rule.

The second row has the factors' own values, and typical values everywhere else.
"""

import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from whytree._engine.arrays import FAILS, Layout
from whytree._engine.boxes import add_cells, fill_point, is_free, rows_inside
from whytree._engine.jit import int64, kernel
from whytree._engine.prover import Prover
from whytree._engine.route import sums_of
from whytree._methods.claims import Answer, ModelClaim
from whytree._methods.conditions import model_fields
from whytree._methods.context import Context
from whytree._methods.deciding import decide
from whytree._methods.rows import Rows
from whytree._models.ensemble import Ensemble
from whytree._results.claim import Claim
from whytree._results.condition import Condition
from whytree._results.rule import Rule
from whytree._space.columns import Column

_WORK_PER_TREE = 300


def boxes_between(ensemble: Ensemble, rows: Rows, others: Rows) -> np.ndarray:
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
    trees = next(iter(claims.values())).ensemble.trees
    prover, proved = Prover(trees), {}
    budget = _WORK_PER_TREE * max(len(trees.roots), 100)
    for (row, claim), sums in zip(claims.items(), sums_of(trees, corners[[*claims]]), strict=True):
        prover.point[:] = corners[row]
        possible = claim.judge(sums) != FAILS
        if possible and decide(claim, prover, boxes[row], budget, None) == "proved":
            proved[row] = claim.stated
    return proved


def rule_between(
    context: Context,
    answer: Answer,
    claim: Claim,
    rows: Rows,
    box: np.ndarray,
    order: Iterable[int],
) -> Rule:
    """Write the inputs between two rows as a rule. The conditions hold no more than the box."""
    ensemble, own, other = context.ensemble, rows.row(0), rows.row(1)
    kept = [i for i in order if not is_free(ensemble.layout, box, ensemble.whole, i)]
    conditions = []
    for i in kept:
        column = ensemble.columns[i]
        ends = {int(row.point[i]): row.values[i] for row in (own, other)}
        gaps = [cell for cell in sorted(ends) if cell >= column.missing_cell]
        present = [row.values[i] for row in (own, other) if row.point[i] < column.missing_cell]
        partly = len(gaps) < column.accepted[column.missing_cell :].sum()
        condition = Condition(
            column.name,
            missing=bool(gaps),
            missing_as=tuple(column.spellings[c - column.missing_cell] for c in gaps if partly),
            position=None if column.dummies else column.position,
            dummies=column.dummies,
            concept=context.concept_of(i),
            derived_by=column.derived_by,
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
