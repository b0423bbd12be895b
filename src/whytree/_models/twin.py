"""Two inputs that differ in some columns alone, as one point; and the trees of their difference."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whytree._engine.arrays import COLUMN, LEAF, RIGHT, Goals, Trees
from whytree._engine.build import Forest, Goal, layout_of
from whytree._engine.overlay import Overlay, overlay
from whytree._models.regions import Region, put_cells

_OVERLAY_NODES = 2_000_000
_GRAIN_BITS = 14  # differences are rounded this many bits more coarsely than the model's leaves

Cells = Sequence[np.ndarray]  # flags for the cells of each column that may differ


@dataclass(frozen=True, eq=False)
class PairTrees:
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
        self.region = region
        self.columns = list(columns)
        trees = region.trees
        width = len(region.columns)
        self.copies = list(range(width, width + len(columns)))
        self.slots = len(trees.start)
        half = len(trees.nodes)
        layout = trees.layout
        renamed = np.arange(width)
        renamed[self.columns] = self.copies
        second = trees.nodes.copy()
        inner = trees.nodes[:, COLUMN] != LEAF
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
        largest = int(sizes.max())
        count = len(sizes)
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

    def rise(self, box: np.ndarray, weights: np.ndarray, penalty: float = 0.0) -> PairTrees:
        """Return the undivided score of the second input less that of the first.

        A pair of leaves that lowers any of the score's sums counts a further `penalty` less.
        """

        def measure(changes: np.ndarray, slots: np.ndarray, whole: np.ndarray) -> np.ndarray:
            changes = changes * weights[slots]
            falls = (changes < 0).any(axis=1) | ~whole
            return changes.sum(axis=1) - np.where(falls, penalty, 0.0)

        return self._difference(box, weights != 0, measure)

    def agreement(self, box: np.ndarray, slots: np.ndarray) -> PairTrees:
        """Return a sum that is 0 where every tree adds the same to the flagged slots, or less."""

        def measure(changes: np.ndarray, fed: np.ndarray, whole: np.ndarray) -> np.ndarray:
            return np.where(((changes != 0) & slots[fed]).any(axis=1) | ~whole, -self._grain, 0.0)

        return self._difference(box, slots, measure)

    def beside(self, difference: PairTrees) -> Forest:
        """Return the twin trees, undivided and in float64, and then the difference's one slot."""
        twin = self.trees
        extra = difference.trees
        width = twin.values.shape[1]
        nodes = extra.nodes.copy()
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
    ) -> PairTrees:
        """Overlay the trees that feed these slots, and value each pair of leaves.

        `measure` gets the change in each slot of a leaf, those slots, and whether the pair is whole
        rather than one side of a tree that was too large to overlay.
        """
        trees = self.region.trees
        room = self._room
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
        return PairTrees(overlaid, self._grain)
