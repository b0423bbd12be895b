"""For each condition of a proved rule, an input that misses only it and gets another answer."""

from collections.abc import Sequence

import numpy as np

from whytree._engine.neighbours import sums_after_moves
from whytree._methods.lionforests.result import NearMiss
from whytree._models import raw_search
from whytree._models.context import Context, ParsedRow
from whytree._models.deciding import decide_region
from whytree._models.examples import Climb, Counterexample, edit_of, likely_value
from whytree._models.goals import ModelClaim
from whytree._models.regions import Region, region_of
from whytree._models.rows import read_row
from whytree._proofs.conditions import condition_on
from whytree._proofs.groups import always_set, grouped_for_row, on_groups
from whytree._running import NEVER
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition

_BUDGET = 2_000_000  # the prover's work for one search: a few hundredths of a second
_SLACK = 0.01  # the share of a column's spread that a value may give up to be a short decimal


def near_misses(
    context: Context, stated: Claim, conditions: Sequence[Condition], row: ParsedRow
) -> tuple[NearMiss, ...]:
    """Leave out each condition in turn. The rule is proved, so what then breaks it misses that one.

    Examples keep groups of dummies whole. Proofs do not assume that, since the rule does not.
    """
    time = stated.promises[0].time
    frame = context.ensemble.row_frame(row.values)
    joined = grouped_for_row(context, frame)
    home = row if joined is context else read_row(joined, frame)
    claim = ModelClaim.of(context, stated)
    joined_claim = ModelClaim.of(joined, stated)
    misses = []
    for condition in conditions:
        name = condition.feature
        others = [other for other in conditions if other is not condition]
        region = region_of(context, time, others, realistic=False)
        if decide_region(claim, region, _BUDGET, NEVER)[0] == "proved":
            misses.append(NearMiss(feature=name, status="impossible"))
        elif found := _example(joined, joined_claim, on_groups(joined, others), home, name):
            misses.append(
                NearMiss(
                    feature=name,
                    status="found",
                    changes=found.changes,
                    prediction=found.prediction,
                    row=found.frame(),
                )
            )
        else:
            misses.append(NearMiss(feature=name, status="unknown"))
    return tuple(misses)


def _example(
    context: Context, claim: ModelClaim, others: Sequence[Condition], row: ParsedRow, name: str
) -> Counterexample | None:
    """Change the row within the other conditions: to values like the background's, or else any."""
    one_dummy_set = [
        condition_on(context, i, categories=column.levels)
        for i, column in enumerate(context.ensemble.columns)
        if always_set(context.ensemble, i)
    ]
    time = claim.stated.promises[0].time
    for realistic in (True, False):
        region = region_of(context, time, [*others, *one_dummy_set], realistic)
        if region.empty:
            continue
        if claim.ensemble.independent:
            point = _alone(claim, region, row, name)
            if point is None:
                point = _together(claim, region, row.point)
            found = None if point is None else _confirmed(claim, region, row, point)
        else:
            found = raw_search.from_row(claim, region, row.values, NEVER)
        if found:
            return found
    return None


def _alone(claim: ModelClaim, region: Region, row: ParsedRow, name: str) -> np.ndarray | None:
    """Move one column, or its group, to the nearest cell that breaks the claim."""
    names = [(column.name, *column.dummy_names) for column in claim.ensemble.columns]
    i = next(i for i, own in enumerate(names) if name in own)
    allowed = region.columns[i]
    sums = sums_after_moves(claim.ensemble.trees, row.point[None], [i])[0]
    cells = np.flatnonzero(allowed.cells & (claim.margin(sums) < 0))
    if not len(cells):
        return None
    distances = np.full(allowed.column.size, np.inf)
    if allowed.column.numeric:
        lows, highs = allowed.ends
        distances[: len(lows)] = np.maximum(lows - row.values[i], row.values[i] - highs)
    point = row.point.copy()
    point[i] = cells[distances[cells].argmin()]
    return point


def _together(claim: ModelClaim, region: Region, home: np.ndarray) -> np.ndarray | None:
    """Let the prover break the claim, and then put back as many columns as can be."""
    trees = claim.ensemble.trees
    _, witness = decide_region(claim, region, _BUDGET, NEVER)
    if witness is None:
        return None
    cells = region.cells.copy()
    cells[trees.layout.first_cell[:-1] + home] = True  # even if unlike the background
    return Climb(trees, cells, claim.margin, NEVER).simplify(witness, home)


def _confirmed(
    claim: ModelClaim, region: Region, row: ParsedRow, point: np.ndarray
) -> Counterexample | None:
    """Give the row a value in each cell that differs, and ask the live model."""
    values = list(row.values)
    changes = []
    for i in np.flatnonzero(point != row.point).tolist():
        values[i] = likely_value(region.columns[i], int(point[i]), row.values[i], _SLACK)
        changes.append(edit_of(region.columns[i], row.values[i], values[i]))
    holds, prediction, frame = claim.confirm(values)
    return None if holds else Counterexample(values, frame.copy, prediction, tuple(changes))
