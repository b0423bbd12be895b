"""Shapley values from a tally of the reference's patterns at each leaf.

A *blend* takes some players from a row and the rest from a reference row. It reaches a leaf if each
player comes from one that passes the player's tests. So a leaf's Shapley values depend only on the
two patterns: the reference is counted by pattern, and rows that share a pattern share the work (as
in Woodelf, by Nadel and Wettenstein).

What is kept depends on the room. A leaf with few players keeps a *table* of its values for every
pattern that a row can have. Other leaves keep their counts. If those do not fit, nothing is kept,
and each block of rows counts again. The sums are the same every way, to the last bit.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from whytree._engine.arrays import Trees
from whytree._engine.jit import count_bits, index, inline, int64, kernel, lowest_bit, step, uint64
from whytree._engine.patterns import (
    BLOCK,
    PLAYERS,
    Descent,
    follow,
    group_by,
    list_part,
    merge_alike,
    recount,
    visit,
)
from whytree._engine.records import by_address

_MOST_TABLED = 10  # players. With more, filling a table costs as much as thousands of rows
_WORK = 20_000_000  # nodes times reference rows in one call. Ctrl-C is heard between calls
_ROW_WORK = 8  # in a deep tree, a row to explain costs as much as so many reference rows
_LONG = 100  # reference rows for each node of a tree, from which it is counted in parts
_ALIKE = 8  # reference rows for each outcome of a part's tests, at the least
_LANES = 16  # sums that `_sum_by_bit` keeps in one vector
_AHEAD = 6  # patterns that `_find_reaching` lists between tests for the end
_WORD = 64

# Fields of a leaf: where its patterns start and end, its number of players, and its table's start.
_START, _END, _WIDTH, _TABLE = range(4)
_NO_TABLE = -1


@by_address
class LeafScore(NamedTuple):
    """A score as a sum of leaves, and the players among whom it is divided."""

    extents: np.ndarray  # (trees that feed the score, 2) their first nodes and their ends
    worth: np.ndarray  # (nodes) what a leaf adds to the score
    player_of: np.ndarray  # (columns)
    weights: np.ndarray  # the Shapley weights
    reference_rows: int
    sizes: np.ndarray  # how many rows each of those stands for. Empty if each is just one


@by_address
class Tally(NamedTuple):
    """The reference's patterns at each leaf, how many rows have each, and the tables."""

    leaves: np.ndarray  # (nodes, 4)
    patterns: np.ndarray
    counts: np.ndarray
    tables: np.ndarray  # each is (patterns, players)

    @classmethod
    def empty(cls, nodes: int, room: int) -> "Tally":
        """Make room for some patterns."""
        leaves = np.zeros((nodes, 4), np.int32)
        return cls(leaves, np.empty(room, np.int64), np.empty(room, np.int32), np.empty(0))

    @classmethod
    def of(cls, trees: Trees, score: LeafScore, cells: np.ndarray, room: int) -> "Tally | None":
        """Count a reference, or give up as soon as it is plain that the counts will not fit."""
        reference = _reference(trees, score, cells)
        merged = Descent.of(trees, np.empty_like(cells), score.player_of)
        tally = cls.empty(len(trees.nodes), room)
        runs = _runs(score, cells.shape[1])
        most_tests = _most_tests(score)
        part = np.empty(len(trees.nodes), np.int64)
        used = 0
        for first, end in runs:
            used = _count_patterns(
                trees, score, first, end, reference, merged, most_tests, part, tally, used
            )
            # Also give up if, at the rate so far, all trees would need over twice the room.
            if used < 0 or used * len(score.extents) > 2 * room * (end + 1):
                return None
        table_room = (room - used) * 12 // 8  # a pattern takes 12 bytes, and a table's number 8
        tables = np.empty(_place_tables(tally.leaves, table_room))
        tally = cls(tally.leaves, tally.patterns[:used].copy(), tally.counts[:used].copy(), tables)
        blends = Blends.of(score)
        for first, end in runs:
            _fill_tables(score, first, end, tally, blends)
        return tally


@by_address
class Blends(NamedTuple):
    """The room in which to find the reference patterns whose blends with a row reach a leaf."""

    failing: np.ndarray  # (words, players) for each player, the set of patterns that have its bit
    found: np.ndarray  # the places of those that reach the leaf, and then the patterns themselves
    gains: np.ndarray  # what each gives to every player in it
    sums: np.ndarray  # (bits) of the gains
    every: np.ndarray = np.arange(2**_MOST_TABLED)  # the patterns of a table's lines

    @classmethod
    def of(cls, score: LeafScore) -> "Blends":
        """Make the room."""
        words = score.reference_rows // _WORD + 2
        failing = np.empty((words, len(score.weights)), np.int64)
        most = words * _WORD
        return cls(failing, np.empty(most, np.int64), np.empty(most), np.empty(_WORD))


def tallied_totals(
    trees: Trees, score: LeafScore, tally: Tally | None, cells: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Return (rows, players): Shapley values, summed over a tally or else over the `cells`."""
    totals = np.empty((len(points), score.player_of.max() + 1))
    # Without a tally, one row drops most of the reference on the way down, and several drop little.
    # So a few rows are quicker one by one. The larger the trees, the more rows that holds for.
    few = np.sqrt(len(trees.nodes) / len(trees.roots)) / 8
    size = 1 if tally is None and len(points) < few else BLOCK
    tally = tally or Tally.empty(0, 0)
    reference = _reference(trees, score, cells)
    blends = Blends.of(score)
    for start in range(0, len(points), size):
        block = points[start : start + size]
        rows = Descent.of(trees, block.T.copy(), score.player_of)
        sums = np.zeros((totals.shape[1], len(block)))
        shares = np.empty(len(block) * len(score.weights))
        for first, end in _runs(score, cells.shape[1] + _ROW_WORK * len(block)):
            _add_tallied(trees, score, first, end, tally, rows, reference, blends, shares, sums)
        totals[start : start + size] = sums.T
    return totals


def _reference(trees: Trees, score: LeafScore, cells: np.ndarray) -> Descent:
    reference = Descent.of(trees, cells, score.player_of)
    if len(score.sizes) == cells.shape[1]:
        reference.sizes[:] = score.sizes
    return reference


def _runs(score: LeafScore, rows: int) -> list[tuple[int, int]]:
    """Return the first and the end of each run of trees that is one call's work."""
    trees = len(score.extents)
    work = int(np.diff(score.extents).sum()) * rows
    length = max(1, trees * _WORK // max(work, 1))
    return [(first, min(first + length, trees)) for first in range(0, trees, length)]


def _most_tests(score: LeafScore) -> int:
    """Return how many tests of a tree to take at a time.

    A whole tree tells most rows apart. A part with few tests merges a long reference into few
    rows, and only those are counted at its leaves.
    """
    nodes = int(np.diff(score.extents).max(initial=0))
    if score.reference_rows < _LONG * nodes:
        return nodes
    return (score.reference_rows // _ALIKE).bit_length() - 1


def _place_tables(leaves: np.ndarray, room: int) -> int:
    """Give tables to the narrowest leaves, which gain most for their room. Returns their size."""
    widths = leaves[:, _WIDTH].astype(np.int64)
    narrow = np.flatnonzero((widths > 0) & (widths <= _MOST_TABLED))
    narrow = narrow[np.argsort(widths[narrow], kind="stable")]
    sizes = widths << widths
    chosen = np.sort(narrow[np.cumsum(sizes[narrow]) <= room])
    leaves[:, _TABLE] = _NO_TABLE
    leaves[chosen, _TABLE] = np.cumsum(sizes[chosen]) - sizes[chosen]
    return int(sizes[chosen].sum())


@kernel
def _count_patterns(
    trees: Trees,
    score: LeafScore,
    first: int,
    end: int,
    reference: Descent,
    rows: Descent,
    most_tests: int,
    part: np.ndarray,
    tally: Tally,
    used: int,
) -> int:
    """Count at some trees. Returns how many patterns the tally then holds, or -1 if it is full."""
    for tree in range(first, end):
        root, stop = score.extents[tree, 0], score.extents[tree, 1]
        node = root - 1
        while node + 1 < stop:
            length = list_part(trees, root, node + 1, stop, most_tests, part)
            n = merge_alike(trees, part[:length], reference, rows)
            level = int64(-1)
            for at in range(length):
                node = part[at]
                level = visit(trees, rows, n, node, level)
                if score.worth[node] == 0:
                    continue
                players = rows.levels[level, PLAYERS]
                groups = group_by(rows, rows.patterns[level][:n], players)
                if used + groups > len(tally.patterns):
                    return -1
                tally.leaves[node, _START] = used
                for group in range(groups):
                    tally.patterns[used] = rows.keys[group]
                    tally.counts[used] = rows.counts[group]
                    used += 1
                tally.leaves[node, _END] = used
                tally.leaves[node, _WIDTH] = players
    return used


@intrinsic
def _sum_by_bit(context: Any, sums: Any, first: Any, words: Any, amounts: Any, n: Any) -> Any:
    """For `_LANES` bits from `first`, write the sum of the `n` amounts whose words have that bit.

    The sums stay in vector registers, which Numba cannot be made to do.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def address(argument: int, at: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, args[argument])
            return builder.gep(array.data, [at])

        first, n = args[1], args[4]
        vector = ir.VectorType(ir.DoubleType(), _LANES)
        place = builder.bitcast(address(0, first), vector.as_pointer())
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, n) as loop:
            word = builder.lshr(builder.load(address(2, loop.index)), first)
            bits = builder.trunc(word, ir.IntType(_LANES))
            chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), _LANES))
            amount = builder.load(address(3, loop.index))
            spread = vector(None)
            for lane in range(_LANES):
                spread = builder.insert_element(spread, amount, ir.IntType(32)(lane))
            old = builder.load(total)
            builder.store(builder.select(chosen, builder.fadd(old, spread), old), total)
        builder.store(builder.load(total), place, align=8)

    return types.none(sums, types.int64, words, amounts, types.int64), generate


@step
def _fill_table(
    score: LeafScore,
    leaf: int,
    players: int,
    patterns: np.ndarray,
    counts: np.ndarray,
    row_patterns: np.ndarray,
    blends: Blends,
    table: np.ndarray,
) -> None:
    """Write each player's share of a leaf, for a row of each pattern in `row_patterns`."""
    words = (len(patterns) + _WORD - 1) // _WORD
    wanted = 0
    for line in range(len(row_patterns)):
        wanted |= row_patterns[line]
    while wanted != 0:
        bit = lowest_bit(wanted)
        wanted &= wanted - 1
        for word in range(words):
            failing = 0
            for at in range(min(_WORD, len(patterns) - word * _WORD)):
                failing |= ((patterns[index(word * _WORD) + at] >> bit) & 1) << at
            blends.failing[word, bit] = failing
    found, gains, sums = blends.found, blends.gains, blends.sums
    for line in range(len(row_patterns)):
        own = row_patterns[line]
        failed = count_bits(own)
        n = _find_reaching(blends, len(patterns), own)
        lost = 0.0
        for blend in range(n):
            at = index(found[blend])
            needed = count_bits(patterns[at])
            found[blend] = patterns[at]
            gains[blend] = counts[at] * score.weights[failed, needed]
            lost += counts[at] * score.weights[needed, failed]
        for first in range(0, players, _LANES):
            _sum_by_bit(sums, first, found, gains, n)
        for bit in range(players):
            sums[bit] -= lost * ((own >> bit) & 1)
        worth = score.worth[leaf]
        for bit in range(players):
            table[index(line * players) + bit] = worth * sums[bit]


@inline
def _find_reaching(blends: Blends, patterns: int, own: int) -> int:
    """List in `blends.found` the patterns that share no player with `own`. Returns how many."""
    n = 0
    for start in range(0, patterns, _WORD):
        failing = blends.failing[index(start // _WORD)]
        reaching = -1 if patterns - start >= _WORD else ~(-1 << (patterns - start))
        bits = own
        while bits != 0:
            reaching &= ~failing[lowest_bit(bits)]
            bits &= bits - 1
        end = n + count_bits(reaching)
        while True:  # several at a time, even past the last: a mispredicted branch costs more
            for ahead in range(_AHEAD):
                blends.found[index(n) + ahead] = start + lowest_bit(reaching)
                reaching &= int64(uint64(reaching) - uint64(1))  # signed, it could overflow
            n += _AHEAD
            if reaching == 0:
                break
        n = end
    return n


@kernel
def _fill_tables(score: LeafScore, first: int, end: int, tally: Tally, blends: Blends) -> None:
    for tree in range(first, end):
        for node in range(score.extents[tree, 0], score.extents[tree, 1]):
            leaf = tally.leaves[node]
            if leaf[_TABLE] == _NO_TABLE:
                continue
            patterns = tally.patterns[leaf[_START] : leaf[_END]]
            counts = tally.counts[leaf[_START] : leaf[_END]]
            row_patterns = blends.every[: 1 << leaf[_WIDTH]]
            table = tally.tables[leaf[_TABLE] :]
            _fill_table(score, node, leaf[_WIDTH], patterns, counts, row_patterns, blends, table)


@kernel
def _add_tallied(
    trees: Trees,
    score: LeafScore,
    first: int,
    end: int,
    tally: Tally,
    rows: Descent,
    reference: Descent,
    blends: Blends,
    shares: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add to `totals` (players, rows) some trees' Shapley values, summed over the reference."""
    n = totals.shape[1]
    has_tally = len(reference.sizes) == 0  # with a tally, no reference rows are passed in
    for tree in range(first, end):
        level = int64(-1)
        for node in range(score.extents[tree, 0], score.extents[tree, 1]):
            level = visit(trees, rows, n, node, level)
            others = 0 if has_tally else follow(trees, rows, reference, level)
            if score.worth[node] == 0:
                continue
            players = rows.levels[level, PLAYERS]
            # For one row, the counts are quicker than a look-up that misses the cache.
            if has_tally and n > 1 and tally.leaves[node, _TABLE] != _NO_TABLE:
                table = tally.tables[tally.leaves[node, _TABLE] :]
                lines = rows.patterns[level]
            else:  # make a table of only those patterns that the rows have
                if has_tally:
                    start, stop = tally.leaves[node, _START], tally.leaves[node, _END]
                    patterns, counts = tally.patterns[start:stop], tally.counts[start:stop]
                else:
                    groups = group_by(reference, reference.patterns[level][:others], players)
                    if len(score.sizes):
                        recount(reference, level, groups)
                    patterns, counts = reference.keys[:groups], reference.counts[:groups]
                row_patterns = rows.keys[: group_by(rows, rows.patterns[level], players)]
                _fill_table(score, node, players, patterns, counts, row_patterns, blends, shares)
                table = shares
                lines = rows.group_of
            for bit in range(players):
                total = totals[rows.players[bit]]
                for row in range(n):
                    total[row] += table[index(lines[row] * players + bit)]
