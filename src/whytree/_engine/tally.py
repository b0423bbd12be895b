"""Shapley values from a tally of the reference, made once for all rows.

A row's *pattern* at a leaf is the set of players whose tests on the leaf's path it fails. A blend
of a row and a reference row reaches the leaf if it takes from each the players that the other
fails. So a leaf's Shapley values depend only on the two patterns: the reference is counted by
pattern, and rows that share a pattern share the work (as in Woodelf, by Nadel and Wettenstein).
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Trees
from whytree._engine.jit import count_bits, inline, int64, kernel, lowest_bit, step
from whytree._engine.records import by_address

MAX_DEPTH = 62  # a pattern is one word
_SCATTER = 0x2545F4914F6CDD1D  # an odd multiplier, to hash patterns with

# What is kept for each level of the path: its node, its numbers of groups and of players so far,
# and the bit of the player that the node above tests.
_NODE, _GROUPS, _PLAYERS, _BIT = range(4)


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
        levels[0, _GROUPS], sizes[0, 0] = 1, len(points)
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
def goes_left(trees: Trees, cut: int, mask: int, ranged: int, cell: int) -> bool:
    """Say whether a cell goes left at a node with this cut and mask."""
    bit = cell - ranged
    if bit < 0:
        return cell <= cut
    return (trees.masks[mask + (bit >> 6)] >> (bit & 63)) & 1 != 0


@inline
def _split(trees: Trees, rows: Descent, node: int, level: int) -> None:
    """Divide the groups by a node's test. Both its children use the result."""
    column, cut, mask = trees.nodes[node, COLUMN], trees.nodes[node, CUT], trees.nodes[node, MASK]
    ranged, below, groups = trees.layout.ranged[column], level + 1, 0
    for origin in range(2 * rows.levels[level, _GROUPS]):
        rows.scratch[origin] = -1
    cells, above, here = rows.cells[column], rows.group_of[level], rows.group_of[below]
    sizes = rows.sizes[below]
    for row in range(len(cells)):
        origin = 2 * above[row] + int64(goes_left(trees, cut, mask, ranged, cells[row]))
        group = int64(rows.scratch[origin])
        if group < 0:
            group, groups = groups, groups + 1
            rows.scratch[origin], rows.origins[below, group], sizes[group] = group, origin, 0
        here[row] = group
        sizes[group] += 1
    bit, players = 0, rows.levels[level, _PLAYERS]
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
    groups, places = reference.levels[level, _GROUPS], reference.scratch
    for slot in range(2 * groups):
        places[slot] = -1
    for group in range(groups):
        pattern = reference.patterns[level, group]
        slot = ((pattern * _SCATTER >> 32) & 0xFFFFFFFF) * 2 * groups >> 32
        while places[slot] >= 0 and tally.patterns[places[slot]] != pattern:
            slot = (slot + 1) % (2 * groups)
        if places[slot] < 0:
            places[slot], tally.patterns[used], tally.counts[used] = used, pattern, 0
            used += 1
        tally.counts[places[slot]] += reference.sizes[level, group]
    return used


@kernel
def count_patterns(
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
    failed, lost = count_bits(own), 0.0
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
def add_tallied(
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
            players, value = rows.levels[level, _PLAYERS], worth[node]
            for group in range(rows.levels[level, _GROUPS]):
                for bit in range(players):
                    shares[group, bit] = 0.0
                _fill_shares(tally, node, rows.patterns[level, group], weights, shares[group])
            for row in range(len(totals)):
                group = rows.group_of[level, row]
                for bit in range(players):
                    totals[row, rows.players[bit]] += value * shares[group, bit]
