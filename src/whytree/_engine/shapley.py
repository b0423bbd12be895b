"""Exact interventional Shapley values of a weighted sum of the trees' slots."""

from dataclasses import dataclass

import numpy as np
from scipy.special import beta

from whytree._engine.arrays import COLUMN, LEAF, Trees
from whytree._engine.tally import MAX_DEPTH, Descent, Tally, add_tallied, count_patterns
from whytree._engine.walk import Walk, add_walked

ROOM = 12_000_000  # patterns in a tally, of 12 bytes each
_TALLY_WORK = 10**10  # leaves times reference rows: about twenty seconds, once
_WALK_WORK = 2_000_000  # trees times reference rows: about a second for each row
_LEAST_SAMPLE = 200
_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class Shapley:
    """A score and a reference, prepared for any number of rows and threads."""

    trees: Trees
    extents: np.ndarray  # (trees that feed the score, 2) their first nodes and their ends
    worth: np.ndarray  # (nodes) what a leaf adds to the score
    player_of: np.ndarray  # (columns)
    rows: np.ndarray  # the reference rows in use: all, unless that would be too much work
    cells: np.ndarray | None  # (columns, rows) theirs, if the trees are walked
    tally: Tally | None

    @classmethod
    def of(
        cls,
        trees: Trees,
        weights: np.ndarray,
        reference: np.ndarray,
        player_of: np.ndarray | None = None,
        room: int = ROOM,
    ) -> "Shapley":
        """Prepare for the score `sums @ weights`. Each column is a player, unless told whose."""
        players = np.arange(reference.shape[1]) if player_of is None else player_of
        players = np.ascontiguousarray(players, np.int64)
        extents, worth = _leaf_worth(trees, weights)
        leaves = int(np.diff(extents).sum()) // 2 + 1
        tallied, walked = _TALLY_WORK // leaves, _WALK_WORK // max(len(extents), 1)
        # If the walk would need a sample anyway, a tally of that sample is the faster of the two.
        sizes = {min(most, len(reference)) for most in (max(tallied, walked), walked)}
        for rows in (_sample(len(reference), size) for size in sorted(sizes, reverse=True)):
            if trees.depth <= MAX_DEPTH:
                tally = _tally(trees, extents, Descent.of(trees, reference[rows], players), room)
                if tally is not None:
                    return cls(trees, extents, worth, players, rows, None, tally)
        cells = np.ascontiguousarray(reference[rows].T, np.int32)
        return cls(trees, extents, worth, players, rows, cells, None)

    def values(self, points: np.ndarray) -> np.ndarray:
        """Return (rows, players). A row sums to its score less the mean score of `rows`."""
        trees, points = self.trees, np.ascontiguousarray(points, np.int32)
        totals = np.zeros((len(points), self.player_of.max() + 1))
        weights = _order_weights(min(trees.depth, totals.shape[1]))
        if self.cells is not None:
            walk = Walk.of(trees, self.cells, self.player_of)
            for point, total in zip(points, totals, strict=True):
                add_walked(trees, self.extents, self.worth, weights, walk, point, total)
        elif self.tally is not None:
            shares = np.empty((min(len(points), _BLOCK), trees.depth + 1))
            for start in range(0, len(points), _BLOCK):
                rows = Descent.of(trees, points[start : start + _BLOCK], self.player_of)
                block = totals[start : start + _BLOCK]
                add_tallied(
                    trees, self.extents, self.worth, self.tally, weights, rows, shares, block
                )
        return totals / len(self.rows)


def contributions(
    trees: Trees,
    weights: np.ndarray,
    points: np.ndarray,
    reference: np.ndarray,
    player_of: np.ndarray | None = None,
) -> np.ndarray:
    """Return each player's contribution to each point's `sums @ weights`, against a reference."""
    return Shapley.of(trees, weights, reference, player_of).values(points)


def _leaf_worth(trees: Trees, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    extents = np.column_stack([trees.roots, [*trees.roots[1:], len(trees.nodes)]]).astype(np.int64)
    worth, feeds = np.zeros(len(trees.nodes)), np.zeros(len(extents), bool)
    for k in range(trees.values.shape[1]):
        per_tree = weights[trees.first_slot + k] / trees.divisor
        if per_tree.any():
            worth += trees.values[:, k] * np.repeat(per_tree, np.diff(extents)[:, 0])
            feeds |= per_tree != 0
    return extents[feeds], np.where(trees.nodes[:, COLUMN] == LEAF, worth, 0.0)


def _sample(rows: int, most: int) -> np.ndarray:
    most = max(most, _LEAST_SAMPLE)
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _tally(trees: Trees, extents: np.ndarray, reference: Descent, room: int) -> Tally | None:
    """Count the reference's patterns, or give up as soon as it is plain that they will not fit."""
    spans = np.zeros((len(trees.nodes), 2), np.int32)
    tally, used = Tally(spans, np.empty(room, np.int64), np.empty(room, np.int32)), 0
    for done, (root, end) in enumerate(extents.tolist(), 1):
        used = count_patterns(trees, root, end, reference, tally, used)
        if used < 0 or used * len(extents) > 4 * room * done:
            return None
    return Tally(spans, tally.patterns[:used].copy(), tally.counts[:used].copy())


def _order_weights(players: int) -> np.ndarray:
    """At [b, a], the chance that a given one of a players comes last of them, before b others."""
    counts = np.arange(players + 1)
    return np.where(counts > 0, beta(np.maximum(counts, 1), counts[:, None] + 1), 0.0)
