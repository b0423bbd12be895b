"""Exact interventional Shapley values of a weighted sum of the trees' slots.

They come from a `tally` of the reference, unless a path may test so many players that it takes a
`walk`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import beta

from whytree._columns.weights import repeated_count, rows_at
from whytree._engine.arrays import COLUMN, LEAF, Trees
from whytree._engine.patterns import BLOCK, MOST_PLAYERS
from whytree._engine.tally import LeafScore, Tally, tallied_totals
from whytree._engine.walk import walked_totals

ROOM = 12_000_000  # for a tally and its tables, in patterns of 12 bytes each
_TALLY_WORK = 10**10  # leaves times reference rows: about ten seconds, once
_WALK_WORK = 2_000_000  # trees times reference rows: about a second for a row, without a tally
_LEAST_SAMPLE = 200


@dataclass(frozen=True, eq=False)
class Shapley:
    """A score and a reference, prepared for any number of rows and threads."""

    trees: Trees
    score: LeafScore
    rows: np.ndarray  # the reference rows in use: all, unless that would be too much work
    sizes: np.ndarray | None  # how many rows each of them stands for, if not just one
    tally: Tally | None  # if there is room to keep one
    cells: np.ndarray  # (columns, rows) the cells of those rows, or of none if there is a tally

    @classmethod
    def of(
        cls,
        trees: Trees,
        weights: np.ndarray,
        reference: np.ndarray,
        player_of: np.ndarray | None = None,
        room: int = ROOM,
        sizes: np.ndarray | None = None,
    ) -> "Shapley":
        """Prepare for the score `sums @ weights`. By default, each column is one player."""
        players = np.arange(reference.shape[1]) if player_of is None else player_of
        players = np.ascontiguousarray(players, np.int64)
        extents, worth = leaf_worth(trees, weights)
        orders = _order_weights(min(trees.depth, players.max() + 1))
        leaves = int(np.diff(extents).sum()) // 2 + 1
        tallied = _TALLY_WORK // leaves
        walked = _WALK_WORK // max(len(extents), 1)
        # Try as many rows as there is time to tally. If their tally does not fit, take only as many
        # as there is time for without one. The tally of those may still fit.
        lengths = {min(most, len(reference)) for most in (max(tallied, walked), walked)}
        for length in sorted(lengths, reverse=True):
            rows, own = seeded_sample(len(reference), max(length, _LEAST_SAMPLE), sizes)
            cells = _by_column(reference, rows)
            listed = np.array(() if own is None else own, np.int32)
            score = LeafScore(extents, worth, players, orders, len(rows), listed)
            tally = None if _too_wide(score) else Tally.of(trees, score, cells, room)
            if tally is not None:
                return cls(trees, score, rows, own, tally, cells[:, :0].copy())
        return cls(trees, score, rows, own, None, cells)

    def values(self, points: np.ndarray) -> np.ndarray:
        """Return (rows, players). A row sums to its score less the mean score of `rows`."""
        points = np.ascontiguousarray(points, np.int32)
        if _too_wide(self.score):
            totals = walked_totals(self.trees, self.score, self.cells, points)
        else:
            totals = tallied_totals(self.trees, self.score, self.tally, self.cells, points)
        return totals / (len(self.rows) if self.sizes is None else self.sizes.sum())


def _by_column(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `points[rows].T`. A block at a time is several times quicker for a large table."""
    cells = np.empty((points.shape[1], len(rows)), np.int32)
    for start in range(0, len(rows), BLOCK):
        cells[:, start : start + BLOCK] = points[rows[start : start + BLOCK]].T
    return cells


def _too_wide(score: LeafScore) -> bool:
    return len(score.weights) - 1 > MOST_PLAYERS


def leaf_worth(trees: Trees, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where the trees that feed a score start and end, and what each leaf adds to it."""
    extents = np.column_stack([trees.roots, [*trees.roots[1:], len(trees.nodes)]]).astype(np.int64)
    worth = np.zeros(len(trees.nodes))
    feeds = np.zeros(len(extents), bool)
    for k in range(trees.values.shape[1]):
        per_tree = weights[trees.first_slot + k] / trees.divisor
        if per_tree.any():
            worth += trees.values[:, k] * np.repeat(per_tree, np.diff(extents)[:, 0])
            feeds |= per_tree != 0
    return extents[feeds], np.where(trees.nodes[:, COLUMN] == LEAF, worth, 0.0)


def seeded_sample(
    rows: int, most: int, sizes: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the positions of all rows, or of a fixed sample if need be, and their sizes there."""
    if rows <= most:
        return np.arange(rows), sizes
    drawn = np.random.default_rng(0).choice(repeated_count(rows, sizes), most, replace=False)
    chosen, times = np.unique(rows_at(drawn, sizes), return_counts=True)
    return chosen, None if sizes is None else times


def _order_weights(players: int) -> np.ndarray:
    """Return the Shapley weights.

    At [b, a] is the chance that, in a random order of a + b players, a given one of the a comes
    after the rest of them and before all of the b.
    """
    counts = np.arange(players + 1)
    return np.where(counts > 0, beta(np.maximum(counts, 1), counts[:, None] + 1), 0.0)
