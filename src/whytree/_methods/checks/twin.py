"""Two inputs that differ in some columns alone, as one point; and the trees of their difference."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from whytree._engine.arrays import COLUMN, HOLDS, LEAF, RIGHT, Goals, Trees
from whytree._engine.build import Forest, Goal, layout_of
from whytree._engine.overlay import Overlay, overlay
from whytree._methods.checks.quantity import MixedQuantity, Quantity
from whytree._models.goals import least_lead
from whytree._models.outputs import ClassOutput, Limit, one_goal, opposite
from whytree._models.regions import Region, put_cells
from whytree._statements.claims import Claim, Promise

_OVERLAY_NODES = 2_000_000
_GRAIN_BITS = 14  # so much coarser than the model's floors are the differences

Cells = Sequence[np.ndarray]  # flags for the cells of each column that may differ


@dataclass(frozen=True, eq=False)
class Difference:
    """Trees whose one sum is at most some measure of the second input less the first.

    Their leaves are rounded down to multiples of `grain`, so their sums are exact.
    """

    trees: Trees
    grain: float

    @cached_property
    def least(self) -> float:
        """The sum of each tree's lowest leaf."""
        leaves = np.where(self.trees.nodes[:, COLUMN] == LEAF, self.trees.values[:, 0], np.inf)
        return float(np.minimum.reduceat(leaves, self.trees.roots).sum()) if len(leaves) else 0.0

    @cached_property
    def forest(self) -> Forest:
        """The trees as the prover takes them."""
        return Forest.of(self.trees, replayable=True)

    def limit(self, level: float) -> float:
        """Return a level that no sum equals, and that parts the sums as `sum >= level` does."""
        return (math.ceil(level / self.grain) - 0.5) * self.grain

    def at_least(self, level: float) -> Goals:
        """Return the goal that the sum is at least a level."""
        return self.forest.goals([Goal(0, -1, self.limit(level), self.limit(level))])


class Twin:
    """A region's trees twice over. The second input has its own copy of some columns.

    A point lists the first input's cells and then the copies'. The second input's sums follow the
    first's.
    """

    def __init__(self, region: Region, columns: Sequence[int]) -> None:
        self.region, self.columns = region, list(columns)
        trees, width = region.trees, len(region.columns)
        self.copies = list(range(width, width + len(columns)))
        self.slots, half, layout = len(trees.start), len(trees.nodes), trees.layout
        renamed = np.arange(width)
        renamed[self.columns] = self.copies
        second, inner = trees.nodes.copy(), trees.nodes[:, COLUMN] != LEAF
        second[inner, COLUMN] = renamed[second[inner, COLUMN]]
        second[inner, RIGHT] += half
        sources = [*range(width), *columns]
        sizes = np.diff(layout.first_cell)
        self.trees = trees._replace(
            layout=layout_of(
                *(a[sources].tolist() for a in (sizes, layout.ranged, layout.ordered))
            ),
            nodes=np.concatenate([trees.nodes, second]),
            roots=np.concatenate([trees.roots, trees.roots + half]),
            first_slot=np.concatenate([trees.first_slot, trees.first_slot + self.slots]),
            values=np.concatenate([trees.values, trees.values]),
            start=np.tile(trees.start, 2),
            depth=2 * trees.depth,  # of an overlay
        )
        sizes = np.diff([*trees.roots, half])
        self._first_slots = np.repeat(trees.first_slot, sizes)
        largest, count = int(sizes.max()), len(sizes)
        most = max(2 * largest, min(_OVERLAY_NODES // count, 4 * largest**2))
        self._grain = 2.0**_GRAIN_BITS / region.ensemble.forest.scale
        self._room = Overlay.empty(self.trees, count, most)

    @property
    def free(self) -> list[np.ndarray]:
        """All allowed cells of the columns that may differ."""
        return [self.region.columns[i].cells for i in self.columns]

    def only(self, cells: Iterable[int]) -> list[np.ndarray]:
        """Flag one cell in each of the columns that may differ."""
        return [np.arange(len(flags)) == cell for flags, cell in zip(self.free, cells, strict=True)]

    def held(self, point: np.ndarray) -> tuple[Cells, Cells]:
        """Flag a point's own cells, for the first input and for the second."""
        return self.only(point[self.columns]), self.only(point[self.copies])

    def box(self, first: Cells, second: Cells) -> np.ndarray:
        """Return the region's box, with these cells for the two inputs."""
        box = np.zeros(self.trees.layout.entry[-1], np.int64)
        box[: len(self.region.box)] = self.region.box
        for column, flags in zip([*self.columns, *self.copies], [*first, *second], strict=True):
            put_cells(self.trees.layout, box, column, flags)
        return box

    def cells(self, first: Cells, second: Cells, region: Region | None = None) -> np.ndarray:
        """Flag the cells of that box or, given a region, of that region's."""
        cells = np.concatenate([(region or self.region).cells, *second])
        for column, flags in zip(self.columns, first, strict=True):
            cells[self.trees.layout.first_cell[column] :][: len(flags)] = flags
        return cells

    def into(self, points: np.ndarray, first: Cells, second: Cells) -> np.ndarray:
        """Move points onto these cells."""
        points = points.copy()
        for column, flags in zip([*self.columns, *self.copies], [*first, *second], strict=True):
            points[~flags[points[:, column]], column] = flags.argmax()
        return points

    def join(self, pair: np.ndarray) -> np.ndarray:
        """Return the point for two inputs' points."""
        return np.concatenate([pair[0], pair[1][self.columns]]).astype(np.int32)

    def split(self, point: np.ndarray) -> np.ndarray:
        """Return the two inputs' points, on allowed cells."""
        pair = np.tile(point[: len(self.region.columns)], (2, 1))
        pair[1, self.columns] = point[self.copies]
        return np.array([*map(self.region.settle, pair)])

    def allowance(self, weights: np.ndarray) -> float:
        """Return the most that the library's rounding can move the difference of two scores."""
        forest = self.region.ensemble.forest
        exact = forest.unrounded and np.isin(weights, (-1, 0, 1)).all()
        return 0.0 if exact else float(np.abs(weights) @ forest.allowance)

    def rise(self, box: np.ndarray, weights: np.ndarray, penalty: float = 0.0) -> Difference:
        """Return the undivided score of the second input less that of the first.

        A pair of leaves that lowers any of the score's sums counts a further `penalty` less.
        """

        def measure(changes: np.ndarray, slots: np.ndarray, whole: np.ndarray) -> np.ndarray:
            changes = changes * weights[slots]
            falls = (changes < 0).any(axis=1) | ~whole
            return changes.sum(axis=1) - np.where(falls, penalty, 0.0)

        return self._difference(box, weights != 0, measure)

    def agreement(self, box: np.ndarray, slots: np.ndarray) -> Difference:
        """Return a sum that is 0 where every tree adds the same to the flagged slots, or less."""

        def measure(changes: np.ndarray, fed: np.ndarray, whole: np.ndarray) -> np.ndarray:
            return np.where(((changes != 0) & slots[fed]).any(axis=1) | ~whole, -self._grain, 0.0)

        return self._difference(box, slots, measure)

    def beside(self, difference: Difference) -> Forest:
        """Return the twin trees, undivided and in float64, and then the difference's one slot."""
        twin, extra = self.trees, difference.trees
        nodes, width = extra.nodes.copy(), twin.values.shape[1]
        nodes[nodes[:, COLUMN] != LEAF, RIGHT] += len(twin.nodes)
        trees = extra._replace(
            nodes=np.concatenate([twin.nodes, nodes]),
            roots=np.concatenate([twin.roots, extra.roots + len(twin.nodes)]),
            first_slot=np.concatenate([twin.first_slot, extra.first_slot + 2 * self.slots]),
            values=np.concatenate([twin.values, np.pad(extra.values, ((0, 0), (0, width - 1)))]),
            start=np.pad(twin.start, (0, width)),
        )
        return Forest.of(trees, replayable=True)

    def _difference(
        self,
        box: np.ndarray,
        slots: np.ndarray,
        measure: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    ) -> Difference:
        """Overlay the trees that feed these slots, and value each pair of leaves.

        `measure` gets the change in each slot of a leaf, those slots, and whether the pair is whole
        rather than one side of a tree that was too large to overlay.
        """
        trees, room = self.region.trees, self._room
        width = np.arange(trees.values.shape[1])
        roots = trees.roots[slots[trees.first_slot[:, None] + width].any(axis=1)]
        count, size = overlay(self.trees, roots, box, room)
        leaves = np.flatnonzero(np.maximum(room.pairs[:size, 0], room.pairs[:size, 1]) >= 0)
        pairs = room.pairs[leaves]
        sides = np.where(pairs[:, :, None] >= 0, trees.values[pairs], 0.0)
        fed = self._first_slots[pairs.max(axis=1), None] + width
        values = np.zeros((size, 1))
        values[leaves, 0] = measure(sides[:, 1] - sides[:, 0], fed, pairs.min(axis=1) >= 0)
        overlaid = self.trees._replace(
            nodes=room.nodes[:size].copy(),
            roots=room.roots[:count].copy(),
            first_slot=np.zeros(count, np.int64),
            values=np.floor(values / self._grain) * self._grain,
            start=np.zeros(1),
            divisor=1.0,
            single=False,
        )
        return Difference(overlaid, self._grain)


@dataclass(frozen=True, eq=False)
class NoFall:
    """The second input's quantity is at least the first's, less a tolerance."""

    quantity: Quantity
    tolerance: float
    # Whether a point at which a clause and the difference's goal all fail breaks the statement.
    decisive: ClassVar[bool] = False

    @property
    def subject(self) -> Promise:
        """What the statement is about."""
        return self.quantity.subject

    def answers(self, data: Any, points: np.ndarray) -> np.ndarray:
        """Ask the live model about rows, which lie at these points."""
        return self.quantity.live(data, points)

    def broken(self, first: Any, second: Any) -> Any:
        """Say whether two answers of the live model break the statement."""
        fall = first - second
        if self.subject.kind == "risk":  # its last digits depend on the batch
            forest = self.quantity.ensemble.forest
            fall = fall - forest.allowance.sum() / forest.trees.divisor
        return fall > self.tolerance

    def around(self, answer: Any) -> Claim:
        """Return the claim that a number stays within the tolerance of an answer, either way."""
        limits = {"lower": answer - self.tolerance, "upper": answer + self.tolerance}
        return Claim((replace(self.subject, **limits),))

    def margin(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return, for rows of sums, a number that is negative about where the statement fails."""
        return self.tolerance - (self.quantity.values(first) - self.quantity.values(second))

    def surely_holds(self, sums: np.ndarray) -> bool:
        """Say whether two inputs' sums keep the statement, whatever the library's rounding."""
        low, high = self.quantity.range_of(sums)
        return bool(high[0] - low[1] <= self.tolerance)

    def bounds(self, twin: Twin, box: np.ndarray) -> Iterator[tuple[Difference, float]]:
        """Yield differences and levels. Where each is at least its level, the statement holds.

        Rounded addition never falls when a term rises, so where no tree falls, the library's sum
        does not. Where one does, its penalty leaves room for all that rounding can do.
        """
        for weights in self.quantity.leads:
            room = self._slack * twin.trees.divisor - twin.allowance(weights)
            yield twin.rise(box, weights, penalty=max(-room, 0.0)), -max(room, 0.0)

    def clauses(self, slots: int) -> list[list[Goal]]:
        """Return further ways for the statement to hold: a goal of every list, on twin sums."""
        return [[]]

    @cached_property
    def _slack(self) -> float:
        return self.quantity.slack(self.tolerance)


@dataclass(frozen=True, eq=False)
class SameClass:
    """Both inputs get the same class. See `NoFall` for the methods."""

    quantity: Quantity
    tolerance: ClassVar[None] = None

    @property
    def subject(self) -> Promise:
        """What the statement is about."""
        subject = self.quantity.subject
        return Promise(
            "class", subject.output, subject.output_name, threshold=self._output.threshold
        )

    @property
    def decisive(self) -> bool:
        """Whether `clauses` tell all. For a formula of several sums there are none."""
        return not isinstance(self.quantity, MixedQuantity)

    def answers(self, data: Any, points: np.ndarray) -> np.ndarray:
        """Ask the live model for the rows' classes."""
        return self.quantity.ensemble.live.answers(data)[self.subject.output]

    def broken(self, first: Any, second: Any) -> Any:
        """Say whether the classes differ."""
        return first != second

    def around(self, answer: Any) -> Claim:
        """Return the claim that the class is this one."""
        return Claim((replace(self.subject, label=answer),))

    def margin(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return how far the first input is from having a class that the second lacks."""
        margins = [
            np.maximum(-least_lead(limits, first), least_lead(limits, second))
            for limits in self._limits
        ]
        return np.min(margins, axis=0, initial=np.inf)

    def surely_holds(self, sums: np.ndarray) -> bool:
        """Say whether the trees settle it. On one sum, `clauses` have done that already."""
        allowance = self.quantity.ensemble.forest.allowance
        return any(
            all(
                not isinstance(limit, Goal) and limit.judge(one, allowance) == HOLDS
                for limit in limits
                for one in sums
            )
            for limits in self._limits
        )

    def bounds(self, twin: Twin, box: np.ndarray) -> Iterator[tuple[Difference, float]]:
        """Yield the sum that is 0 where both inputs get the same from every tree."""
        slots = np.zeros(twin.slots + 1, bool)  # the last stands for slot -1
        for limit in chain.from_iterable(self._limits):
            slots[[*limit[:2]] if isinstance(limit, Goal) else slice(None)] = True
        yield twin.agreement(box, slots[:-1]), 0.0

    def clauses(self, slots: int) -> list[list[Goal]]:
        """For each class but the last, and each rival: the first lacks it, or the second leads."""
        if not self.decisive:
            return [[]]
        goals = [[*map(one_goal, limits)] for limits in self._limits[:-1]]
        return [
            [*(self._on_twin(opposite(own), 0) for own in limits), self._on_twin(limit, slots)]
            for limits in goals
            for limit in limits
        ]

    def _on_twin(self, limit: Goal, shift: int) -> Goal:
        """Restate a limit for undivided sums that are not rounded as the library rounds them."""
        forest = self.quantity.ensemble.forest
        plus, minus = (slot + shift if slot >= 0 else slot for slot in limit[:2])
        allowance = sum(float(forest.allowance[slot]) for slot in limit[:2] if slot >= 0)
        divisor = forest.trees.divisor
        holds_from, fails_below = limit.holds_from * divisor, limit.fails_below * divisor
        return Goal(plus, minus, holds_from + allowance, fails_below - allowance)

    @cached_property
    def _limits(self) -> list[Sequence[Limit]]:
        return [self._output.decision.limits(i) for i in range(len(self._output.classes))]

    @property
    def _output(self) -> ClassOutput:
        assert isinstance(self.quantity.output, ClassOutput)
        return self.quantity.output


Statement = NoFall | SameClass
