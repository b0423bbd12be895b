"""Prove or refute a claim on a box, also where several ensembles give the answer together."""

from collections.abc import Callable

import numpy as np

from whytree._engine.arrays import DOUBTFUL, EMPTY, FAILS, Layout
from whytree._engine.boxes import any_cell, holds_cell
from whytree._engine.branch import Outcome, Prover
from whytree._engine.route import sums_of
from whytree._models.goals import ModelClaim
from whytree._models.regions import Region
from whytree._running import Deadline

Holds = Callable[[np.ndarray], bool]
_ROUND = 20_000  # work that takes about as long as sharing a margin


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
) -> tuple[Outcome | None, list[np.ndarray]]:
    """Share the margin that the worst points so far leave, and prove each share or find worse.

    There is no outcome if the members' worst cases leave no margin, though no point has them all.
    """
    points: list[np.ndarray] = []
    _move_inside(prover.trees.layout, box, prover.point)
    while not prover.spent(until):
        prover.spend(_ROUND)
        if not holds(prover.point):
            return "refuted", points
        if any(np.array_equal(prover.point, point) for point in points):
            return None, points
        points.append(prover.point.copy())
        sums = sums_of(prover.trees, np.array(points))
        shared = claim.around(sums.min(axis=0), sums.max(axis=0))
        if shared._shares is None:
            return None, points
        outcome = prover.prove(shared.sufficient.singles, box, until - prover.work, lambda _: False)
        if outcome != "refuted":
            return outcome, points
    return "unknown", points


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
