"""From cells that break a claim to an input that does, few changes away from a row.

Where every combination of cells is an input, the search moves among cells. Otherwise the cells
may belong to no input, so it tries rows through the user's own steps, and may find none.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from whytree._columns.tables import or_none, plain, sample_rows
from whytree._engine.arrays import DOUBTFUL, FAILS
from whytree._engine.branch import Prover
from whytree._engine.cheapest import excess, revert
from whytree._engine.route import sums_of
from whytree._errors import InputError
from whytree._models import raw_search
from whytree._models.context import Context, ParsedRow, once_per_explainer, row_sums
from whytree._models.deciding import decide, decide_region
from whytree._models.examples import Climb, Counterexample, Example, edited_row, near_real_row
from whytree._models.goals import ModelClaim, stale_model
from whytree._models.regions import Region, region_of
from whytree._running import NEVER, Deadline
from whytree._statements.conditions import Condition, Edit

_CANDIDATES = 32  # background rows to start from ...
_ROWS = 20_000  # ... picked among so many ...
_WALKS = 10_000_000  # ... or among fewer, if rows times trees would be more than this
_REALISTIC_BUDGET = 20_000_000  # the prover's work in search of a realistic witness
_NEAR_ROW_BUDGET = 200_000  # and in search of one near a given row


def near_background(
    context: Context,
    claim: ModelClaim,
    region: Region,
    realistic: Region,
    witness: np.ndarray,
    deadline: Deadline,
) -> Counterexample | None:
    """Return a changed background row in a region, for which the user's model breaks the claim.

    `witness` has cells of the region that break it. The row keeps to `realistic`, the part of the
    region that is like the background, if that will do.
    """
    if not claim.ensemble.independent:
        example = region.values(witness)
        for tried in dict.fromkeys([realistic, region]):
            if tried.empty:
                continue
            if found := raw_search.from_real_rows(claim, tried, example, deadline):
                return found._replace(realistic=tried is realistic)
        return None
    used, cells = _among_cells(context, claim, region, realistic, witness, deadline)
    values, edits = edited_row(used, cells)
    try:
        holds, prediction, frame = claim.confirm(values)
    except ValueError as error:
        raise InputError(f"The model rejects inputs that meet this rule: {error}") from error
    if holds:
        raise stale_model()
    changes = tuple(edits.values())
    is_realistic = not edits or used is realistic
    return Counterexample(values, frame.copy, prediction, changes, cells.row, is_realistic)


def _among_cells(
    context: Context,
    claim: ModelClaim,
    region: Region,
    realistic: Region,
    witness: np.ndarray,
    deadline: Deadline,
) -> tuple[Region, Example]:
    """Start from the real rows that come nearest. Return the region that was used, too."""
    ensemble = claim.ensemble
    rows, sums = _sample(context, claim.stated.promises[0].time)
    misses = region.misses(rows)
    nearest = np.lexsort((claim.margin(sums), misses))[:_CANDIDATES]
    rows = rows[nearest]
    misses = misses[nearest]

    def search(within: Region, known: np.ndarray | None) -> Example | None:
        def breaks(point: np.ndarray) -> bool:
            outcome = claim.judge(row_sums(ensemble, point))
            if outcome == DOUBTFUL and claim.steady:
                return not claim.ask(within.values(point))[0]
            return outcome == FAILS

        climb = Climb(ensemble.trees, within.cells, claim.margin, deadline)
        starts = within.nearest(ensemble.points[rows])
        return near_real_row(climb, rows, starts, misses, breaks, known)

    first = Example(int(rows[0]), ensemble.points[rows[0]])
    if not misses[0] and claim.judge(row_sums(ensemble, first.point)) == FAILS:
        return region, first
    if not realistic.empty:
        found = search(realistic, witness if realistic is region else None)
        if found is None:
            _, known = decide_region(claim, realistic, _REALISTIC_BUDGET, deadline)
            found = None if known is None else search(realistic, known)
        if found is not None:
            return realistic, found
    found = search(region, witness)
    assert found is not None
    return region, found


@once_per_explainer
def _sample(context: Context, time: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Return as many background rows as are quick to predict, and their sums."""
    ensemble = context.ensemble_at(time)
    rows = sample_rows(len(ensemble.points), min(_ROWS, _WALKS // len(ensemble.trees.roots) + 1))
    return rows, sums_of(ensemble.trees, ensemble.points[rows])


def near_row(
    context: Context,
    claim: ModelClaim,
    conditions: Sequence[Condition],
    row: ParsedRow,
    witnesses: np.ndarray,
) -> Counterexample | None:
    """Return a changed row that meets the conditions and breaks the claim, if one is soon found.

    `witnesses` are points known to do so, in cells that the background shows. There may be none.
    Among cells, the replayed sums must leave no doubt, which spares a call of the model.
    """
    ensemble = claim.ensemble
    region = partial(region_of, context, claim.stated.promises[0].time, conditions)
    if not ensemble.independent:
        return raw_search.from_row(claim, region(realistic=True), row.values, NEVER)
    searched = None
    if len(witnesses):
        point = witnesses[(witnesses != row.point).sum(axis=1).argmin()].copy()
    else:
        searched = region(realistic=False)
        prover = Prover(searched.trees)
        prover.point[:] = row.point
        if decide(claim, prover, searched.box, _NEAR_ROW_BUDGET, None) != "refuted":
            return None
        point = searched.settle(prover.point)
    if not _move_home(claim, point, row.point):
        return None
    values = list(row.values)
    changes = []
    for i in np.flatnonzero(point != row.point).tolist():
        if searched is None:
            holder = np.argmax(ensemble.background.cells[i] == point[i])
            values[i] = plain(ensemble.values[i][holder])
        else:
            values[i] = plain(searched.columns[i].value(point[i]))
        old, new = (or_none(ensemble.observed[i].public(x)) for x in (row.values[i], values[i]))
        changes.append(Edit(ensemble.columns[i].name, old, new))
    frame = partial(ensemble.schema.row_frame, values)
    prediction = claim.found(row_sums(ensemble, point))
    return Counterexample(values, frame, prediction, tuple(changes), realistic=searched is None)


def _move_home(claim: ModelClaim, point: np.ndarray, home: np.ndarray) -> bool:
    """Put back all columns that can be. False if rounding leaves the failure in doubt."""
    trees = claim.ensemble.trees
    if claim.goals_are_exact:  # then a kernel can do it, on the goal that fails
        sums = np.empty(len(trees.start))
        for goals in claim.singles:
            if excess(trees, goals, point, sums) >= 0:
                revert(trees, goals, point, home, np.ones(len(point)), sums)
                return True
        return False

    def fails() -> bool:
        return claim.judge(row_sums(claim.ensemble, point)) == FAILS

    if not fails():
        return False
    for column in np.flatnonzero(point != home):
        cell = point[column]
        point[column] = home[column]
        if not fails():
            point[column] = cell
    return True
