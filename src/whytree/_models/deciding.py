"""Prove or refute a claim on a box, and turn a refutation into an input near a real row.

Where every combination of cells is an input, that input is sought among cells. Otherwise the cells
may belong to no input, so rows are tried through the user's own steps, and none may be found.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from whytree._columns.tables import or_none, plain
from whytree._engine.arrays import DOUBTFUL, EMPTY, FAILS, Layout
from whytree._engine.boxes import any_cell, holds_cell
from whytree._engine.branch import Outcome, Prover
from whytree._engine.cheapest import excess, revert
from whytree._engine.route import sums_of
from whytree._errors import InputError
from whytree._models import raw_search
from whytree._models.context import Context, ParsedRow, row_sums, sampled_sums
from whytree._models.examples import Climb, Counterexample, Example, edited_row, near_real_row
from whytree._models.goals import ModelClaim, stale_model
from whytree._models.regions import Region, region_of
from whytree._running import NEVER, Deadline
from whytree._statements.conditions import Condition, Edit

Holds = Callable[[np.ndarray], bool]
_ROUND = 20_000  # work that takes about as long as sharing a margin
_CANDIDATES = 32  # background rows to start from ...
_ROWS = 20_000  # ... picked among so many ...
_WALKS = 10_000_000  # ... or among fewer, if rows times trees would be more than this
_REALISTIC_BUDGET = 20_000_000  # the prover's work in search of a realistic witness
_NEAR_ROW_BUDGET = 200_000  # and in search of one near a given row


def decide(
    claim: ModelClaim, prover: Prover, box: np.ndarray, budget: float, holds: Holds | None
) -> Outcome:
    """Search a box. After a refutation, `prover.point` is the counterexample.

    `holds` asks the live model about a point that rounding leaves in doubt.
    """
    if claim.goals_are_exact:
        return prover.prove(claim.singles, box, budget, holds)

    def settled(point: np.ndarray) -> bool:
        verdict = claim.judge(sums_of(prover.trees, point[None])[0])
        return holds(point) if verdict == DOUBTFUL and holds else verdict != FAILS

    until = prover.work + budget
    waiting = [box]
    while waiting:
        box = waiting.pop()
        found, points = _by_shares(claim, prover, box, until, settled)
        if found is None and len(points) > 1:
            waiting += _apart(prover.trees.layout, box, points[-2], points[-1])
            continue
        if found is None:  # on the very limit, so only the live model can tell, leaf by leaf
            found = prover.prove(claim.singles, box, until - prover.work, holds and settled)
        if found != "proved":
            return found
    return "proved"


def decide_region(
    claim: ModelClaim, region: Region, budget: float, deadline: Deadline
) -> tuple[Outcome, np.ndarray | None]:
    """Search a region. A refutation comes with its witness: cells that break the claim."""
    prover = Prover(region.trees, deadline.left)
    prover.point[:] = region.typical

    def holds(point: np.ndarray) -> bool:
        return claim.ask(region.values(point))[0]

    outcome = decide(claim, prover, region.box, budget, holds if claim.steady else None)
    return outcome, region.settle(prover.point) if outcome == "refuted" else None


def _by_shares(
    claim: ModelClaim, prover: Prover, box: np.ndarray, until: float, holds: Holds
) -> tuple[Outcome | None, np.ndarray]:
    """Share the margin that the worst points so far leave, and prove each share or find worse.

    There is no outcome if the members' worst cases leave no margin, though no point has them all.
    """
    _move_inside(prover.trees.layout, box, prover.point)
    points = np.empty((0, len(prover.point)), prover.point.dtype)
    found = prover.point[None].copy()
    while len(found):
        prover.spend(_ROUND)
        found = found[np.argsort(-claim.margin(sums_of(prover.trees, found)), kind="stable")]
        prover.point[:] = found[-1]
        if not holds(prover.point):
            return "refuted", points
        if prover.spent(until):
            return "unknown", points
        known = len(points)
        points = np.array([*dict.fromkeys(map(tuple, np.vstack([points, found])))])
        sums = sums_of(prover.trees, points)
        shared = claim.around(sums.min(axis=0), sums.max(axis=0))
        if len(points) == known or shared._shares is None:
            return None, points
        # To share the margin costs far more than a search, so try all goals before sharing again.
        found = found[:0]
        for goal in shared.sufficient.singles:
            outcome = prover.prove([goal], box, until - prover.work, lambda _: False)
            if outcome == "refuted":
                found = np.vstack([found, prover.point])
            elif outcome == "unknown" and len(found):
                break
            elif outcome == "unknown":
                return outcome, points
    return "proved", points


def _move_inside(layout: Layout, box: np.ndarray, point: np.ndarray) -> None:
    for column, cell in enumerate(point.tolist()):
        if not holds_cell(layout, box, column, cell):
            point[column] = any_cell(layout, box, column)


def _apart(layout: Layout, box: np.ndarray, one: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
    """Cut a box in two between two of its points, on the column where they are furthest apart."""
    column = int((np.abs(one - other) / np.diff(layout.first_cell)).argmax())
    low, high = sorted((int(one[column]), int(other[column])))
    at = layout.entry[column]
    end = layout.entry[column + 1]
    bit = high - layout.ranged[column]
    rest = box.copy()
    part = box.copy()
    part[at + 2 : end] = 0
    if bit < 0:
        rest[at + 1] = (low + high) // 2
        part[at] = (low + high) // 2 + 1
    else:
        part[at : at + 2] = EMPTY, -1
        part[at + 2 + (bit >> 6)] = np.int64(1) << np.int64(bit & 63)
        rest[at + 2 : end] &= ~part[at + 2 : end]
    return [rest, part]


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
    most = min(_ROWS, _WALKS // len(ensemble.trees.roots) + 1)
    rows, sums = sampled_sums(context, claim.stated.promises[0].time, most)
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
