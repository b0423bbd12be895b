"""An input near the row that meets an estimated rule and breaks its claim."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from whytree._engine import nearer
from whytree._engine.arrays import FAILS
from whytree._engine.prover import Prover
from whytree._methods.claims import ModelClaim
from whytree._methods.context import Context, Row, row_sums
from whytree._methods.deadline import NEVER
from whytree._methods.deciding import decide
from whytree._methods.derived.counterexamples import near_row
from whytree._methods.regions import Region, region_of
from whytree._results.condition import Condition
from whytree._space.tables import or_none, plain

_BUDGET = 200_000


def exception_fields(
    context: Context,
    claim: ModelClaim,
    row: Row,
    conditions: Sequence[Condition],
    failures: np.ndarray,
) -> dict[str, Any]:
    """Start from the nearest of these failing draws, or ask the prover if there are none."""
    ensemble, time = claim.ensemble, claim.stated.promises[0].time
    if ensemble.front is not None:
        return _raw_exception(claim, row, region_of(context, time, conditions, True))
    region = None
    if len(failures):
        point = failures[(failures != row.point).sum(axis=1).argmin()].copy()
    else:
        region = region_of(context, time, conditions, False)
        prover = Prover(region.trees)
        prover.point[:] = row.point
        if decide(claim, prover, region.box, _BUDGET, None) != "refuted":
            return {}
        point = np.array(region.settle(prover.point), np.int32)
    if not _move_home(claim, point, row.point):
        return {}
    values, changed = list(row.values), np.flatnonzero(point != row.point).tolist()
    inside = None if region is None else region.values(point)
    for i in changed:  # a draw's cell holds a background value, and the rule's bounds lose none
        holder = np.argmax(ensemble.background.cells[i] == point[i])
        values[i] = plain(ensemble.values[i][holder] if inside is None else inside[i])
    shown = [(ensemble.columns[i].name, ensemble.observed[i].public(values[i])) for i in changed]
    return {
        "exception_prediction": claim.found(row_sums(ensemble, point)),
        "_changes": tuple((name, or_none(value)) for name, value in shown),
        "_exception": partial(ensemble.schema.row_frame, values),
    }


def _raw_exception(claim: ModelClaim, row: Row, region: Region) -> dict[str, Any]:
    """With derived columns a draw is no raw row, so search for one."""
    found = near_row(claim, region, row.values, NEVER)
    if found is None:
        return {}
    return {
        "exception_prediction": found.prediction,
        "_changes": tuple((edit.feature, edit.new) for edit in found.changes),
        "_exception": found.frame.copy,
    }


def _move_home(claim: ModelClaim, point: np.ndarray, home: np.ndarray) -> bool:
    """Put back all columns that can be. False if rounding leaves the failure in doubt."""
    if claim.mixed:
        return _move_home_slowly(claim, point, home)
    trees = claim.ensemble.trees
    sums = np.empty(len(trees.start))
    for goals in claim.singles:
        if nearer.excess(trees, goals, point, sums) >= 0:
            nearer.revert(trees, goals, point, home, np.ones(len(point)), sums)
            return True
    return False


def _move_home_slowly(claim: ModelClaim, point: np.ndarray, home: np.ndarray) -> bool:
    """Do the same where several ensembles give the answer, so that no one goal fails."""

    def fails() -> bool:
        return claim.judge(row_sums(claim.ensemble, point)) == FAILS

    if not fails():
        return False
    for column in np.flatnonzero(point != home):
        cell, point[column] = point[column], home[column]
        if not fails():
            point[column] = cell
    return True
