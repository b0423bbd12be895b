"""Rows on the way down a tree, all at once, and their patterns.

A row's *pattern* at a node is the set of players whose tests on the path there it fails. It is one
word, with a bit for each player in the order in which the path meets them.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Trees
from whytree._engine.jit import index, inline, int64, step, uint64
from whytree._engine.records import by_address

MOST_PLAYERS = 62  # on one path
BLOCK = 1000  # rows whose patterns stay in the processor's cache
_TESTS = 32  # so many tests' outcomes fit in one word beside the number of a group
_LEAST_TESTS = 4  # in a part of a tree, besides those on the path to it
_SCATTER = 0x2545F4914F6CDD1D  # an odd multiplier, to hash with

# What is kept for each level of the path: its node, the number of players tested down to that
# node, and the bit of the player that it tests. For `follow`, how many rows are left there, and
# the level of `Descent.kept` that lists them.
_NODE, PLAYERS, _BIT, _ROWS, _LISTED = range(5)


@by_address
class Descent(NamedTuple):
    """A table of rows on the way down a tree, and the room in which to group them."""

    cells: np.ndarray  # (columns, rows)
    sizes: np.ndarray  # (rows) how many rows each stands for
    player_of: np.ndarray  # (columns)
    levels: np.ndarray  # (depth + 1, 5)
    players: np.ndarray  # those tested on the path, in the order of their bits
    patterns: np.ndarray  # (depth + 1, rows)
    kept: np.ndarray  # (depth + 1, rows) whose patterns those are, once `follow` has dropped some
    tested: np.ndarray  # (depth + 1, rows) their cells in the column that the node tests
    group_of: np.ndarray  # (rows)
    keys: np.ndarray  # (groups) what a group's rows have in common
    counts: np.ndarray  # (groups) the sum of their sizes
    slots: np.ndarray  # a hash table of the groups

    @classmethod
    def of(cls, trees: Trees, cells: np.ndarray, player_of: np.ndarray) -> "Descent":
        """Put the rows at the top, where they have failed no test."""
        rows = cells.shape[1]
        shape = (trees.depth + 1, rows)
        levels = np.zeros((shape[0], 5), np.int64)
        levels[0, _ROWS] = rows
        kept = np.empty(shape, np.int32)
        kept[0] = np.arange(rows)
        return cls(
            cells=cells,
            sizes=np.ones(rows, np.int32),
            player_of=player_of,
            levels=levels,
            players=np.zeros(shape[0], np.int64),
            patterns=np.zeros(shape, np.int64),
            kept=kept,
            tested=np.empty(shape, np.int32),
            group_of=np.empty(rows, np.int64),
            keys=np.empty(rows, np.int64),
            counts=np.empty(rows, np.int32),
            slots=np.empty(8 * rows + 1, np.int32),
        )


@inline
def goes_left(trees: Trees, cut: int, mask: int, ranged: int, cell: int) -> bool:
    """Say whether a cell goes left at a node with this cut and mask."""
    bit = cell - ranged
    if bit < 0:
        return cell <= cut
    return (trees.masks[mask + (bit >> 6)] >> (bit & 63)) & 1 != 0


@inline
def _mark(
    trees: Trees,
    node: int,
    left: bool,
    bit: int,
    cells: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
) -> None:
    """Copy patterns, and set a bit for the cells that do not go this way at a node."""
    column, cut, mask = trees.nodes[node, COLUMN], trees.nodes[node, CUT], trees.nodes[node, MASK]
    ranged = trees.layout.ranged[column]
    loose = trees.layout.first_cell[column + 1] - trees.layout.first_cell[column] - ranged
    if loose > 64:
        for row in range(len(cells)):
            goes = goes_left(trees, cut, mask, ranged, cells[row])
            after[row] = before[row] | int64(goes != left) << bit
        return
    # With all of the mask in one word, the loop becomes vector instructions.
    word = int64(trees.masks[mask]) if loose > 0 else 0
    for row in range(len(cells)):
        cell = cells[row]
        goes = cell <= cut if cell < ranged else (word >> ((cell - ranged) & 63)) & 1 != 0
        after[row] = before[row] | int64(goes != left) << bit


@step
def visit(trees: Trees, rows: Descent, n: int, node: int, level: int) -> int:
    """Take `n` rows to the next node in preorder, and return its level. Before a root, it is -1."""
    levels = rows.levels
    players = 0
    if level >= 0:
        left = trees.nodes[node - 1, COLUMN] != LEAF  # a left child comes right after its parent
        while not left and trees.nodes[levels[level, _NODE], RIGHT] != node:
            level -= 1
        parent, players, bit = levels[level, _NODE], levels[level, PLAYERS], levels[level, _BIT]
        cells = rows.cells[trees.nodes[parent, COLUMN]][:n]
        _mark(trees, parent, left, bit, cells, rows.patterns[level], rows.patterns[level + 1])
    level += 1
    column = trees.nodes[node, COLUMN]
    if column != LEAF:
        bit = 0
        rows.players[players] = rows.player_of[column]  # so that a new player is found at the end
        while rows.players[bit] != rows.player_of[column]:
            bit += 1
        levels[level, _BIT] = bit
        players = max(players, bit + 1)
    levels[level, _NODE] = node
    levels[level, PLAYERS] = players
    return level


@step
def follow(trees: Trees, rows: Descent, reference: Descent, level: int) -> int:
    """Take the reference to the node that the rows have come to, and count its rows that are left.

    If a reference row fails a player that all the rows fail too, no blend gets here: it is dropped.
    """
    if level == 0:
        return len(reference.sizes)
    above = level - 1
    parent, bit = rows.levels[above, _NODE], rows.levels[above, _BIT]
    left = rows.levels[level, _NODE] == parent + 1
    n, listed = reference.levels[above, _ROWS], reference.levels[above, _LISTED]
    kept = reference.kept[listed]
    cells = reference.cells[trees.nodes[parent, COLUMN]]
    if listed > 0:
        tested = reference.tested[above][:n]
        if left:  # gathered once, and used again for the right child
            for at in range(n):
                tested[at] = cells[index(int64(kept[at]))]
        cells = tested
    patterns = reference.patterns[level]
    _mark(trees, parent, left, bit, cells, reference.patterns[above], patterns)
    failed = 1 << bit
    for row in range(len(rows.sizes)):
        failed &= rows.patterns[level, row]
    if failed != 0:
        listed = level
        n = _drop(patterns[:n], failed, kept, reference.kept[level])
    reference.levels[level, _ROWS] = n
    reference.levels[level, _LISTED] = listed
    return n


@step
def _drop(patterns: np.ndarray, failed: int, before: np.ndarray, after: np.ndarray) -> int:
    """Keep the patterns that have none of these bits, and their rows. Returns how many."""
    n = uint64(0)
    for at in range(len(patterns)):
        pattern = patterns[at]
        patterns[n] = pattern
        after[n] = before[at]
        n += uint64(pattern & failed == 0)
    return int64(n)


@step
def group_by(rows: Descent, keys: np.ndarray, bits: int) -> int:
    """Group the rows by keys of this many bits, in order of appearance. Returns how many groups."""
    slot_bits = 0
    while slot_bits < bits and 1 << slot_bits < 4 * len(keys):
        slot_bits += 1
    own_slots = slot_bits == bits  # every possible key has a slot, so none is hashed
    last = (1 << slot_bits) - 1
    slots = rows.slots
    for slot in range(last + 1):
        slots[slot] = -1
    groups = 0
    for row in range(len(keys)):
        key = keys[row]
        slot = index(key if own_slots else (key * _SCATTER >> (64 - slot_bits)) & last)
        group = int64(slots[slot])
        while not own_slots and group >= 0 and rows.keys[group] != key:
            slot = index((slot + 1) & last)
            group = int64(slots[slot])
        if group < 0:
            group = index(groups)
            groups += 1
            slots[slot] = group
            rows.keys[group] = key
            rows.counts[group] = 0
        rows.group_of[row] = group
        rows.counts[group] += rows.sizes[row]
    return groups


@step
def recount(reference: Descent, level: int, groups: int) -> None:
    """Add up the groups' sizes again, for the rows that `follow` has kept."""
    kept = reference.kept[reference.levels[level, _LISTED]]
    for group in range(groups):
        reference.counts[group] = 0
    for at in range(reference.levels[level, _ROWS]):
        reference.counts[reference.group_of[at]] += reference.sizes[kept[at]]


@step
def list_part(trees: Trees, root: int, first: int, end: int, most: int, part: np.ndarray) -> int:
    """List the path to `first` and the nodes from there on, with about `most` tests in all.

    Returns how many nodes there are. The last is a leaf.
    """
    n = 0
    node = root
    while node < first:
        part[n] = node
        n += 1
        right = int64(trees.nodes[node, RIGHT])
        node = right if right <= first else node + 1
    spare = max(most - n, _LEAST_TESTS)
    length = 0
    while node < end and (spare >= 0 or length == 0):
        part[n] = node
        n += 1
        if trees.nodes[node, COLUMN] == LEAF:
            length = n
        else:
            spare -= 1
        node += 1
    return length


@step
def merge_alike(trees: Trees, part: np.ndarray, rows: Descent, merged: Descent) -> int:
    """Put in `merged` one row for all those that no test in a part divides. Returns how many."""
    keys = rows.patterns[0]  # free, since only `merged` goes down the tree
    groups = 0
    first = 0
    # Group by `_TESTS` tests at a time. A key is a row's group so far, and then its new outcomes.
    while first < len(part):
        stop = first
        tests = 0
        while stop < len(part) and (tests < _TESTS or trees.nodes[part[stop], COLUMN] == LEAF):
            tests += int64(trees.nodes[part[stop], COLUMN] != LEAF)
            stop += 1
        for start in range(0, len(keys), BLOCK):
            block = keys[start : start + BLOCK]
            for row in range(len(block)):
                block[row] = rows.group_of[index(start) + row] << tests if first > 0 else 0
            bit = 0
            for at in range(first, stop):
                node = part[at]
                if trees.nodes[node, COLUMN] != LEAF:
                    cells = rows.cells[trees.nodes[node, COLUMN]][start : start + BLOCK]
                    _mark(trees, node, True, bit, cells, block, block)
                    bit += 1
        groups = group_by(rows, keys, tests if first == 0 else 64)
        first = stop
    members = rows.keys
    for row in range(len(keys)):
        members[index(rows.group_of[row])] = row
    for group in range(groups):
        merged.sizes[group] = rows.counts[group]
    for at in range(len(part)):
        column = trees.nodes[part[at], COLUMN]
        if column != LEAF:
            source, target = rows.cells[column], merged.cells[column]
            for group in range(groups):
                target[group] = source[index(members[group])]
    return groups
