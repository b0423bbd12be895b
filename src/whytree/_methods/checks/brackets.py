"""Bracket the most that some columns alone can move an additive score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, MASK
from whytree._engine.prover import Prover
from whytree._engine.route import sums_of
from whytree._methods.checks.pairs import Part
from whytree._methods.checks.quantity import Quantity
from whytree._methods.checks.twin import Difference, Twin
from whytree._methods.deadline import Deadline
from whytree._methods.examples import Climb

_FEW = 4  # with no more distinct values than this, each pair of them gets its own trees
_QUICK = 5_000_000  # work that is always spent to make the bracket exact
_CLOSE = 0.01  # after that, a bracket this narrow will do
_CACHED_NODES = 200_000  # on trees this large, work takes about twice as long
_STRIDE = 0.35  # the share of the bracket that one proof tries to cut off


@dataclass(eq=False)
class Bracket:
    """One quantity's fall from the first input to the second, within one part of the pairs."""

    quantity: Quantity
    part: Part
    difference: Difference
    climb: Climb
    ceiling: float  # of the undivided fall
    fall: float = 0.0  # at `point`
    point: np.ndarray | None = None

    @classmethod
    def of(cls, twin: Twin, quantity: Quantity, part: Part, deadline: Deadline) -> "Bracket":
        """Start from the sum of each tree's largest fall."""
        difference = twin.rise(twin.box(*part), quantity.scale.weights)
        climb = Climb(difference.trees, twin.cells(*part), lambda sums: sums[:, 0], deadline)
        return cls(quantity, part, difference, climb, -difference.least)

    def offer(self, point: np.ndarray) -> None:
        """Climb from a point, and keep the end if it is the best so far."""
        point = self.climb.descend(point, -math.inf)[0]
        fall = -float(sums_of(self.difference.trees, point[None])[0, 0])
        if fall > self.fall:
            self.point, self.fall = point, fall


def parts_of(twin: Twin) -> list[Part]:
    """Return parts that hold all pairs. Between few values, the trees of a difference are small."""
    choices = [_distinct_cells(twin, i) for i in twin.columns]
    if math.prod(map(len, choices)) > _FEW:
        return [Part(twin.free, twin.free)]
    pairs = [*combinations(map(twin.only, product(*choices)), 2)]
    return [Part(a, b) for first, second in pairs for a, b in ((first, second), (second, first))]


def narrow(twin: Twin, brackets: Sequence[Bracket], budget: float, deadline: Deadline) -> None:
    """Lower the highest ceiling, or raise the largest fall, until they meet or the budget ends."""
    work, quick = 0.0, True
    while brackets and work < budget and not deadline.passed:
        top, found = max(brackets, key=lambda b: b.ceiling), max(b.fall for b in brackets)
        gap = top.ceiling - found
        if gap <= 0 or (work > _QUICK and gap <= _CLOSE * found):
            return
        exact = quick or gap <= _CLOSE * found
        level = found if exact else top.ceiling - _STRIDE * gap
        prover = Prover(top.difference.forest.trees, deadline.left)
        if top.point is not None:
            prover.point[:] = top.point
        slowness = 1 + len(top.difference.trees.nodes) / _CACHED_NODES
        allowed = (min(_QUICK, budget - work) if exact else budget - work) / slowness
        outcome = prover.prove([top.difference.at_least(-level)], twin.box(*top.part), allowed)
        work += slowness * prover.work
        if outcome == "proved":
            top.ceiling = level
        elif outcome == "refuted":
            top.offer(twin.join(twin.split(prover.point)))
        else:
            quick = False


def _distinct_cells(twin: Twin, column: int) -> list[int]:
    """List allowed cells of which no two go the same way at every node, the commonest first."""
    trees, allowed = twin.region.ensemble.trees, twin.region.columns[column]
    cells = allowed.listed_cells[
        np.argsort(-allowed.observed.counts[allowed.listed_cells], kind="stable")
    ]
    tests = np.unique(trees.nodes[trees.nodes[:, COLUMN] == column][:, [CUT, MASK]], axis=0)
    distinct: dict[bytes, int] = {}
    for cell in cells.tolist():
        bit = cell - int(trees.layout.ranged[column])
        if bit < 0:
            left = cell <= tests[:, 0]
        else:
            left = (trees.masks[tests[:, 1] + (bit >> 6)] >> (bit & 63)) & 1 == 1
        distinct.setdefault(left.tobytes(), cell)
        if len(distinct) > _FEW:
            break
    return [*distinct.values()]
