"""Exact interventional Shapley values of a weighted sum of the trees' slots, in one of two ways.

The *tally* is made once for all rows. A row's *pattern* at a leaf is the set of players whose tests
on the leaf's path it fails. A blend of a row and a reference row reaches the leaf if it takes from
each the players that the other fails. So a leaf's Shapley values depend only on the two patterns:
the reference is counted by pattern, and rows that share a pattern share the work (as in Woodelf, by
Nadel and Wettenstein).

The *walk* is for trees so deep that a tally would not fit, and is made once for each row. The
reference goes down the tree with the row. Where some of it parts from the row, that part goes both
ways: with the node's player taken from the row, and with it taken from the reference.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import beta

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Trees
from whytree._engine.jit import count_bits, index, inline, int64, kernel, lowest_bit, step
from whytree._engine.records import by_address

ROOM = 12_000_000  # patterns in a tally, of 12 bytes each
_TALLY_WORK = 10**10  # leaves times reference rows: about twenty seconds, once
_WALK_WORK = 2_000_000  # trees times reference rows: about a second for each row
_LEAST_SAMPLE = 200
_BLOCK = 1024

_MAX_DEPTH = 62  # a pattern is one word
_SCATTER = 0x2545F4914F6CDD1D  # an odd multiplier, to hash patterns with

# What is kept for each level of the path: its node, its numbers of groups and of players so far,
# and the bit of the player that the node above tests.
_NODE, _GROUPS, _PLAYERS, _BIT = range(4)

# In the walk, where a player's values come from. A player is *settled* once that is decided.
_EITHER, _ROW, _REFERENCE = range(3)
# Fields of a branch of the walk: its node, its stretch of `Walk.order`, how many players were
# settled before it, and the player that it settles, with that player's source.
_START_NODE, _FIRST_ROW, _END_ROW, _SETTLED, _PLAYER, _SOURCE = range(6)


@dataclass(frozen=True, eq=False)
class Shapley:
    """A score and a reference, prepared for any number of rows and threads."""

    trees: Trees
    extents: np.ndarray  # (trees that feed the score, 2) their first nodes and their ends
    worth: np.ndarray  # (nodes) what a leaf adds to the score
    player_of: np.ndarray  # (columns)
    rows: np.ndarray  # the reference rows in use: all, unless that would be too much work
    cells: np.ndarray | None  # (columns, rows) the cells of those rows, if the trees are walked
    tally: "Tally | None"

    @classmethod
    def of(
        cls,
        trees: Trees,
        weights: np.ndarray,
        reference: np.ndarray,
        player_of: np.ndarray | None = None,
        room: int = ROOM,
    ) -> "Shapley":
        """Prepare for the score `sums @ weights`. By default, each column is one player."""
        players = np.arange(reference.shape[1]) if player_of is None else player_of
        players = np.ascontiguousarray(players, np.int64)
        extents, worth = _leaf_worth(trees, weights)
        leaves = int(np.diff(extents).sum()) // 2 + 1
        tallied = _TALLY_WORK // leaves
        walked = _WALK_WORK // max(len(extents), 1)
        # If the walk would need a sample anyway, a tally of that sample is the faster of the two.
        sizes = {min(most, len(reference)) for most in (max(tallied, walked), walked)}
        for rows in (_sample(len(reference), size) for size in sorted(sizes, reverse=True)):
            if trees.depth <= _MAX_DEPTH:
                tally = _tally(trees, extents, Descent.of(trees, reference[rows], players), room)
                if tally is not None:
                    return cls(trees, extents, worth, players, rows, None, tally)
        cells = np.ascontiguousarray(reference[rows].T, np.int32)
        return cls(trees, extents, worth, players, rows, cells, None)

    def values(self, points: np.ndarray) -> np.ndarray:
        """Return (rows, players). A row sums to its score less the mean score of `rows`."""
        trees = self.trees
        points = np.ascontiguousarray(points, np.int32)
        totals = np.zeros((len(points), self.player_of.max() + 1))
        weights = _order_weights(min(trees.depth, totals.shape[1]))
        if self.cells is not None:
            walk = Walk.of(trees, self.cells, self.player_of)
            for point, total in zip(points, totals, strict=True):
                _add_walked(trees, self.extents, self.worth, weights, walk, point, total)
        elif self.tally is not None:
            shares = np.empty((min(len(points), _BLOCK), trees.depth + 1))
            for start in range(0, len(points), _BLOCK):
                rows = Descent.of(trees, points[start : start + _BLOCK], self.player_of)
                block = totals[start : start + _BLOCK]
                _add_tallied(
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
    """Return `Shapley.extents` and `Shapley.worth`."""
    extents = np.column_stack([trees.roots, [*trees.roots[1:], len(trees.nodes)]]).astype(np.int64)
    worth = np.zeros(len(trees.nodes))
    feeds = np.zeros(len(extents), bool)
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


def _tally(trees: Trees, extents: np.ndarray, reference: "Descent", room: int) -> "Tally | None":
    """Count the reference's patterns, or give up as soon as it is plain that they will not fit."""
    spans = np.zeros((len(trees.nodes), 2), np.int32)
    tally = Tally(spans, np.empty(room, np.int64), np.empty(room, np.int32))
    used = 0
    for done, (root, end) in enumerate(extents.tolist(), 1):
        used = _count_patterns(trees, root, end, reference, tally, used)
        if used < 0 or used * len(extents) > 4 * room * done:
            return None
    return Tally(spans, tally.patterns[:used].copy(), tally.counts[:used].copy())


def _order_weights(players: int) -> np.ndarray:
    """Return the Shapley weights.

    At [b, a] is the chance that, in a random order of a + b players, a given one of the a comes
    after the rest of them and before all of the b.
    """
    counts = np.arange(players + 1)
    return np.where(counts > 0, beta(np.maximum(counts, 1), counts[:, None] + 1), 0.0)


@by_address
class Tally(NamedTuple):
    """The reference's patterns at each leaf, and how many rows have each."""

    spans: np.ndarray  # (nodes, 2) where a leaf's patterns start and end
    patterns: np.ndarray
    counts: np.ndarray


@by_address
class Descent(NamedTuple):
    """A table of rows on the way down a tree, in groups that have passed the same tests."""

    cells: np.ndarray  # (columns, rows)
    player_of: np.ndarray  # (columns)
    levels: np.ndarray  # (depth + 1, 4)
    players: np.ndarray  # those tested on the path, in the order of their bits
    group_of: np.ndarray  # (depth + 1, rows)
    origins: np.ndarray  # (depth + 1, groups) twice the group above, plus 1 if it went left
    sizes: np.ndarray  # (depth + 1, groups)
    patterns: np.ndarray  # (depth + 1, groups)
    scratch: np.ndarray  # (2 * rows)

    @classmethod
    def of(cls, trees: Trees, points: np.ndarray, player_of: np.ndarray) -> "Descent":
        """Put all rows in one group, at the top."""
        shape = (trees.depth + 1, len(points))
        levels = np.zeros((shape[0], 4), np.int64)
        group_of, origins, sizes = (np.zeros(shape, np.int32) for _ in range(3))
        levels[0, _GROUPS] = 1
        sizes[0, 0] = len(points)
        return cls(
            np.ascontiguousarray(points.T, np.int32),
            player_of,
            levels,
            np.zeros(shape[0], np.int64),
            group_of,
            origins,
            sizes,
            np.zeros(shape, np.int64),
            np.empty(2 * len(points), np.int32),
        )


@inline
def _goes_left(trees: Trees, cut: int, mask: int, ranged: int, cell: int) -> bool:
    """Say whether a cell goes left at a node with this cut and mask."""
    bit = cell - ranged
    if bit < 0:
        return cell <= cut
    return (trees.masks[mask + (bit >> 6)] >> (bit & 63)) & 1 != 0


@inline
def _split(trees: Trees, rows: Descent, node: int, level: int) -> None:
    """Divide the groups by a node's test. Both its children use the result."""
    column, cut, mask = trees.nodes[node, COLUMN], trees.nodes[node, CUT], trees.nodes[node, MASK]
    ranged = trees.layout.ranged[column]
    below = level + 1
    groups = 0
    for origin in range(2 * rows.levels[level, _GROUPS]):
        rows.scratch[origin] = -1
    cells = rows.cells[column]
    above = rows.group_of[level]
    here = rows.group_of[below]
    sizes = rows.sizes[below]
    for row in range(len(cells)):
        origin = 2 * above[row] + int64(_goes_left(trees, cut, mask, ranged, cells[row]))
        group = int64(rows.scratch[origin])
        if group < 0:
            group = groups
            groups += 1
            rows.scratch[origin] = group
            rows.origins[below, group] = origin
            sizes[group] = 0
        here[row] = group
        sizes[group] += 1
    bit = 0
    players = rows.levels[level, _PLAYERS]
    rows.players[players] = rows.player_of[column]
    while rows.players[bit] != rows.player_of[column]:
        bit += 1
    rows.levels[below, _GROUPS], rows.levels[below, _BIT] = groups, bit
    rows.levels[below, _PLAYERS] = max(players, bit + 1)


@step
def _visit(trees: Trees, rows: Descent, node: int, level: int) -> int:
    """Go on to the next node in preorder, and return its level. Before a root, the level is -1."""
    if level >= 0:
        left = trees.nodes[node - 1, COLUMN] != LEAF
        while not left and trees.nodes[rows.levels[level, _NODE], RIGHT] != node:
            level -= 1
        for group in range(rows.levels[level + 1, _GROUPS]):
            origin = rows.origins[level + 1, group]
            fails = int64((origin & 1) != left) << rows.levels[level + 1, _BIT]
            rows.patterns[level + 1, group] = rows.patterns[level, origin >> 1] | fails
    level += 1
    rows.levels[level, _NODE] = node
    if trees.nodes[node, COLUMN] != LEAF:
        _split(trees, rows, node, level)
    return level


@inline
def _add_patterns(reference: Descent, level: int, tally: Tally, used: int) -> int:
    """Append a leaf's patterns. Groups that failed other tests of the same players are merged."""
    groups = reference.levels[level, _GROUPS]
    places = reference.scratch
    for slot in range(2 * groups):
        places[slot] = -1
    for group in range(groups):
        pattern = reference.patterns[level, group]
        slot = ((pattern * _SCATTER >> 32) & 0xFFFFFFFF) * 2 * groups >> 32
        while places[slot] >= 0 and tally.patterns[places[slot]] != pattern:
            slot = (slot + 1) % (2 * groups)
        if places[slot] < 0:
            places[slot] = used
            tally.patterns[used] = pattern
            tally.counts[used] = 0
            used += 1
        tally.counts[places[slot]] += reference.sizes[level, group]
    return used


@kernel
def _count_patterns(
    trees: Trees, root: int, end: int, reference: Descent, tally: Tally, used: int
) -> int:
    """Tally one tree. Returns how many patterns the tally then holds, or -1 if it is full."""
    level = int64(-1)
    for node in range(root, end):
        level = _visit(trees, reference, node, level)
        if trees.nodes[node, COLUMN] == LEAF:
            if used + reference.levels[level, _GROUPS] > len(tally.patterns):
                return -1
            tally.spans[node, 0] = used
            tally.spans[node, 1] = used = _add_patterns(reference, level, tally, used)
    return used


@inline
def _fill_shares(
    tally: Tally, leaf: int, own: int, weights: np.ndarray, shares: np.ndarray
) -> None:
    """Add up each player's share of a leaf of value 1, for a row of pattern `own`."""
    failed = count_bits(own)
    lost = 0.0
    for at in range(tally.spans[leaf, 0], tally.spans[leaf, 1]):
        other = tally.patterns[at]
        if other & own == 0:
            needed = count_bits(other)
            gained = tally.counts[at] * weights[failed, needed]
            lost += tally.counts[at] * weights[needed, failed]
            while other != 0:
                shares[lowest_bit(other)] += gained
                other &= other - 1
    while own != 0:
        shares[lowest_bit(own)] = -lost
        own &= own - 1


@kernel
def _add_tallied(
    trees: Trees,
    extents: np.ndarray,
    worth: np.ndarray,
    tally: Tally,
    weights: np.ndarray,
    rows: Descent,
    shares: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add to `totals` (rows, players) the Shapley values, summed over the reference."""
    for tree in range(len(extents)):
        level = int64(-1)
        for node in range(extents[tree, 0], extents[tree, 1]):
            level = _visit(trees, rows, node, level)
            if trees.nodes[node, COLUMN] != LEAF or worth[node] == 0:
                continue
            players = rows.levels[level, _PLAYERS]
            value = worth[node]
            for group in range(rows.levels[level, _GROUPS]):
                for bit in range(players):
                    shares[group, bit] = 0.0
                _fill_shares(tally, node, rows.patterns[level, group], weights, shares[group])
            for row in range(len(totals)):
                group = rows.group_of[level, row]
                for bit in range(players):
                    totals[row, rows.players[bit]] += value * shares[group, bit]


@by_address
class Walk(NamedTuple):
    """The reference, and the room in which one thread walks it."""

    cells: np.ndarray  # (columns, rows)
    player_of: np.ndarray  # (columns)
    order: np.ndarray  # the reference's rows. Each branch works on a stretch of them
    source: np.ndarray  # (players)
    settled: np.ndarray  # the players that have a source, in the order in which they got it
    owed: np.ndarray  # (players + 1, sources) at [n], the amount due to each of the first n settled
    stack: np.ndarray  # the branches still to walk

    @classmethod
    def of(cls, trees: Trees, cells: np.ndarray, player_of: np.ndarray) -> "Walk":
        """Make the room."""
        source, settled = (np.zeros(len(player_of), np.int64) for _ in range(2))
        stack = np.empty((2 * trees.depth + 3, 6), np.int64)
        owed = np.zeros((len(player_of) + 1, 3))
        return cls(cells, player_of, np.arange(cells.shape[1]), source, settled, owed, stack)


@inline
def _push(
    walk: Walk, top: int, node: int, start: int, end: int, settled: int, player: int, source: int
) -> int:
    branch = walk.stack[index(top)]
    branch[_START_NODE], branch[_FIRST_ROW], branch[_END_ROW] = node, start, end
    branch[_SETTLED], branch[_PLAYER], branch[_SOURCE] = settled, player, source
    return top + 1 if start < end else top


@inline
def _partition(trees: Trees, walk: Walk, node: int, left: bool, start: int, end: int) -> int:
    """Move the rows that go this way to the front of a stretch, and return where they end."""
    column, cut, mask = trees.nodes[node, COLUMN], trees.nodes[node, CUT], trees.nodes[node, MASK]
    ranged = trees.layout.ranged[index(column)]
    cells = walk.cells[index(column)]
    order = walk.order
    middle = start
    for at in range(start, end):
        row = order[index(at)]
        order[index(at)] = order[index(middle)]
        order[index(middle)] = row
        middle += int64(_goes_left(trees, cut, mask, ranged, cells[index(row)]) == left)
    return middle


@inline
def _descend(
    trees: Trees, walk: Walk, point: np.ndarray, top: int, node: int, start: int, end: int, n: int
) -> tuple[int, int, int]:
    """Go down with the rows that settle no more than the `n` players, and push the other branches.

    Return the stack's top, a leaf, and how many rows reach it.
    """
    while start < end and trees.nodes[index(node), COLUMN] != LEAF:
        node = index(node)
        test = trees.nodes[node]
        column = index(int64(test[COLUMN]))
        right = int64(test[RIGHT])
        left = _goes_left(trees, test[CUT], test[MASK], trees.layout.ranged[column], point[column])
        own, other = (node + 1, right) if left else (right, node + 1)
        player = index(walk.player_of[column])
        source = walk.source[player]
        middle = end if source == _ROW else _partition(trees, walk, node, left, start, end)
        if source == _REFERENCE and middle == start:
            node = other
            continue
        if source == _REFERENCE:
            top = _push(walk, top, other, middle, end, n, player, int64(_EITHER))
        elif middle < end:
            top = _push(walk, top, own, middle, end, n, player, int64(_ROW))
            top = _push(walk, top, other, middle, end, n, player, int64(_REFERENCE))
        node = own
        end = middle
    return top, node, end - start


@inline
def _release(walk: Walk, settled: int, keep: int, totals: np.ndarray) -> int:
    """Unsettle all but the first `keep` players, and add what they are owed to `totals`.

    Returns how many of them took their values from the row.
    """
    from_row = int64(0)
    owed = walk.owed
    for before in range(settled - 1, keep - 1, -1):
        at = index(before + 1)
        player = index(walk.settled[index(before)])
        source = index(walk.source[player])
        totals[player] += owed[at, source]
        from_row += int64(source == _ROW)
        walk.source[player] = _EITHER
        for kind in _ROW, _REFERENCE:  # the earlier players are owed the same
            owed[index(before), kind] += owed[at, kind]
            owed[at, kind] = 0
    return from_row


@kernel
def _add_walked(
    trees: Trees,
    extents: np.ndarray,
    worth: np.ndarray,
    weights: np.ndarray,
    walk: Walk,
    point: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add to `totals` (players) one row's Shapley values, summed over the reference."""
    zero = int64(0)
    for tree in range(len(extents)):
        top = _push(walk, zero, extents[tree, 0], zero, len(walk.order), zero, zero, zero)
        settled = from_row = zero
        while top > 0:
            top -= 1
            branch = walk.stack[index(top)]
            from_row -= _release(walk, settled, branch[_SETTLED], totals)
            settled = branch[_SETTLED]
            if branch[_SOURCE] != _EITHER:
                walk.settled[index(settled)] = branch[_PLAYER]
                walk.source[index(branch[_PLAYER])] = branch[_SOURCE]
                settled += 1
                from_row += int64(branch[_SOURCE] == _ROW)
            node, start, end = branch[_START_NODE], branch[_FIRST_ROW], branch[_END_ROW]
            top, leaf, rows = _descend(trees, walk, point, top, node, start, end, settled)
            value = worth[index(leaf)] * rows
            others = index(settled - from_row)
            walk.owed[index(settled), _ROW] += value * weights[others, index(from_row)]
            walk.owed[index(settled), _REFERENCE] -= value * weights[index(from_row), others]
        _release(walk, settled, zero, totals)
