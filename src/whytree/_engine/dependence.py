"""Exact partial dependence of a weighted sum of the trees' slots, on one player and on two.

At a leaf, count the rows that fail the tests of no player on its path (n0), of just player j (nj),
and of just j and k (njk). For each unit that the leaf is worth, a point gets:

    j's effect      nj if it passes j's tests, and else -n0
    the pair's      njk if it passes both, -nj if only j, -nk if only k, and n0 if neither

The *rows* are those averaged over, and the *points* those at which an effect is wanted. Both go
down a tree together, as sets of bits. Leaves that test two players alike give a point the same
case, so their amounts are summed first, as *pending*, and added to the points once, on the way back
up. No count is kept, since a deep forest has far too many.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, EMPTY, LEAF, MASK, RIGHT, Layout, Trees
from whytree._engine.boxes import pack_bits
from whytree._engine.jit import count_bits, index, inline, int64, kernel, step
from whytree._engine.records import by_address
from whytree._engine.shapley import leaf_worth, seeded_sample

COUNT_WORK = 2 * 10**11  # counts times rows: a few seconds
PAIR_WORK = 4 * 10**9  # players on all paths times points: a few seconds
ROOM = 2**23  # words in the sets of rows, and numbers in the pairs' values
_LEAST_SAMPLE = 512
_WORK_PER_CALL = 2**25  # nodes times rows, so that Ctrl-C is heard
_ROUNDING = 1e-12  # a strength this small, as a share of the largest leaf, counts as 0

# Fields of a level of the path: its node, the player that its parent tests, the level of that
# player's previous test (or 0), the number of players so far, and the ranged cells that pass.
_NODE, _PLAYER, _PREVIOUS, _N_PLAYERS, _LOW, _HIGH = range(6)
# Whose tests a point passes: that of a level's own player, that of an earlier one, or both.
_NEITHER, _OWN, _EARLIER, _BOTH = range(4)


class Strengths(NamedTuple):
    """The pairs of players that share a path, strongest first."""

    first: np.ndarray
    second: np.ndarray  # the later of the two players
    strength: np.ndarray  # the standard deviation of `Dependence.pair`
    rows: np.ndarray  # the points in use: all, unless that would be too much work


@dataclass(frozen=True, eq=False)
class Dependence:
    """A score, and the rows over which it is averaged."""

    trees: Trees
    extents: np.ndarray  # (trees that feed the score, 2) their first nodes and their ends
    worth: np.ndarray  # (nodes) what a leaf adds to the score
    start: float  # the score before the first tree
    player_of: np.ndarray  # (columns)
    shared: np.ndarray  # (players, players) leaves whose paths test both, in the upper triangle
    rows: np.ndarray  # the rows in use: all, unless that would be too much work
    sizes: np.ndarray  # how many rows each of them stands for
    sets: np.ndarray  # those rows, as `Traversal.sets`

    @classmethod
    def of(
        cls,
        trees: Trees,
        weights: np.ndarray,
        points: np.ndarray,
        player_of: np.ndarray | None = None,
        sizes: np.ndarray | None = None,
    ) -> "Dependence":
        """Average the score `sums @ weights` over points. By default, a column is a player."""
        players = np.arange(points.shape[1]) if player_of is None else player_of
        players = np.ascontiguousarray(players, np.int64)
        extents, worth = leaf_worth(trees, weights)
        start = float(trees.start @ weights / trees.divisor)

        # A walk with no rows counts the pairs on the paths, which tells what one row will cost.
        no_rows = _as_sets(trees.layout, points[:0])
        survey = Traversal.of(trees, players, no_rows, np.empty(0, int), np.empty((0, 2), int))
        survey.walk(trees, extents, worth)
        size_digits = 1 if sizes is None else int(sizes.max()).bit_length()
        counts = int(survey.shared.sum()) * size_digits
        most = min(COUNT_WORK // max(counts, 1), 64 * ROOM // len(no_rows))
        rows, own = seeded_sample(len(points), max(most, _LEAST_SAMPLE), sizes)
        own = np.ones(len(rows), int) if own is None else own
        sets = _as_sets(trees.layout, points[rows])
        return cls(trees, extents, worth, start, players, survey.shared, rows, own, sets)

    @property
    def mean(self) -> float:
        """The mean score of the rows."""
        return self._mean_and_curves[0]

    def curve(self, column: int) -> np.ndarray:
        """Return the effect of each cell of a column that is a player alone."""
        return self._mean_and_curves[1][column]

    def separate(self, points: np.ndarray) -> np.ndarray:
        """Return (rows, players): the mean score with a player set as in a row, less `mean`."""
        sizes = np.bincount(self.player_of)
        effects = np.zeros((len(sizes), len(points)))
        for column in np.flatnonzero(sizes[self.player_of] == 1).tolist():
            effects[self.player_of[column]] = self.curve(column)[points[:, column]]
        joint = np.flatnonzero(sizes > 1)
        if len(joint):
            effects[joint] = self._values(points, np.column_stack([joint, joint]))
        return effects.T

    def pair(self, points: np.ndarray, first: int, second: int) -> np.ndarray:
        """Return (rows,): what two different players do beyond their separate effects."""
        return self._values(points, np.array([[first, second]]))[0]

    def strengths(self, points: np.ndarray) -> Strengths:
        """Return how much `pair` varies over the points, for every pair that shares a path."""
        most = PAIR_WORK // max(int(self.shared.trace()), 1)
        rows, _ = seeded_sample(len(points), max(most, _LEAST_SAMPLE))
        pairs = np.argwhere(np.triu(self.shared, 1))
        strength = np.zeros(len(pairs))
        at_once = max(ROOM // len(rows), 1)
        for start in range(0, len(pairs), at_once):
            block = slice(start, start + at_once)
            strength[block] = self._values(points[rows], pairs[block]).std(axis=1)
        strength[strength <= _ROUNDING * np.abs(self.worth).max()] = 0.0
        order = np.argsort(-strength, kind="stable")
        return Strengths(pairs[order, 0], pairs[order, 1], strength[order], rows)

    @cached_property
    def _mean_and_curves(self) -> tuple[float, list[np.ndarray]]:
        """Both come from one walk: ranged cells from `rises`, and loose cells from points."""
        layout = self.trees.layout
        sizes = np.diff(layout.first_cell)
        loose = sizes - layout.ranged
        # Point i holds every column's i-th loose cell, or else its last cell.
        points = np.minimum(layout.ranged + np.arange(loose.max())[:, None], sizes - 1)
        players = np.arange(len(self.shared))
        path = self._traversal(points, np.column_stack([players, players]))
        total = path.walk(self.trees, self.extents, self.worth)

        rows = int(self.sizes.sum())
        curves = []
        for column, player in enumerate(self.player_of):
            ranged = path.rises[layout.first_cell[column] :][: layout.ranged[column]].cumsum()
            curves.append(np.append(ranged, path.totals[player, : loose[column]]) / rows)
        return self.start + total / rows, curves

    def _values(self, points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Return (pairs, points). A player that is paired with itself gives its separate effect."""
        path = self._traversal(points, pairs)
        path.walk(self.trees, self.extents, self.worth)
        return path.totals[:, : len(points)] / self.sizes.sum()

    def _traversal(self, points: np.ndarray, pairs: np.ndarray) -> "Traversal":
        sets = np.hstack([self.sets, _as_sets(self.trees.layout, points)])
        return Traversal.of(self.trees, self.player_of, sets, self.sizes, pairs)


def _digits(layout: Layout) -> np.ndarray:
    """Return how many binary digits each column needs for its ranged cells and one more."""
    return np.frexp(layout.ranged)[1]


def _as_sets(layout: Layout, points: np.ndarray) -> np.ndarray:
    """Return the points as `Traversal.sets`."""
    sets = []
    columns = np.ascontiguousarray(points.T, np.int32)
    for column, digits in enumerate(_digits(layout)):
        cells = columns[column]
        ranged = int(layout.ranged[column])
        size = layout.first_cell[column + 1] - layout.first_cell[column]
        capped = np.minimum(cells, ranged)
        sets += [pack_bits(capped & (1 << digit) != 0) for digit in range(digits)]
        sets += [pack_bits(cells == cell) for cell in range(ranged, size)]
    return np.array(sets)


@by_address
class Traversal(NamedTuple):
    """The rows and the points on their way down the trees, and the points' effects so far."""

    # (sets, words) the rows' words and then the points'. A column has a set for each binary digit
    # of its ranged cells, where a loose cell counts as one above them all, then one per loose cell.
    sets: np.ndarray
    first_set: np.ndarray  # (columns + 1)
    size_digits: np.ndarray  # (digits, words) for each binary digit, the rows whose size has it
    nobody: np.ndarray  # (words) the empty set
    player_of: np.ndarray  # (columns)
    levels: np.ndarray  # (depth + 1, 6)
    players: np.ndarray  # those tested on the path
    latest: np.ndarray  # (players) the level of the player's last test, or 0
    passing: np.ndarray  # (depth + 1, words) those that pass all tests of the level's player so far
    within: np.ndarray  # (depth + 1, 3, words) the rows that fail at most 0, 1 and 2 players
    alone: np.ndarray  # (players) at a leaf, how many rows fail just this player, or -1 if unknown
    pending: np.ndarray  # (depth + 1, players, 4) not yet in `totals`, by the tests a point passes
    place: np.ndarray  # (players, players) a pair's row in `totals`, or -1 if it is not wanted
    totals: np.ndarray  # (pairs, points)
    rises: np.ndarray  # (cells) by how much a ranged cell's effect exceeds that of the one before
    shared: np.ndarray  # as in `Dependence`

    @classmethod
    def of(
        cls,
        trees: Trees,
        player_of: np.ndarray,
        sets: np.ndarray,
        sizes: np.ndarray,
        pairs: np.ndarray,
    ) -> "Traversal":
        """Start at the top, where every test so far is passed."""
        layout = trees.layout
        players = player_of.max() + 1
        levels = np.zeros((trees.depth + 1, 6), np.int64)
        levels[0, _HIGH] = EMPTY
        all_rows = pack_bits(np.ones(len(sizes), bool))
        digits = range(int(sizes.max(initial=1)).bit_length())
        place = np.full((players, players), -1, np.int32)
        place[pairs, pairs[:, ::-1]] = np.arange(len(pairs))[:, None]
        return cls(
            sets=sets,
            first_set=np.cumsum([0, *_digits(layout) + np.diff(layout.first_cell) - layout.ranged]),
            size_digits=np.array([pack_bits(sizes & (1 << digit) != 0) for digit in digits]),
            nobody=np.zeros_like(all_rows),
            player_of=player_of,
            levels=levels,
            players=np.zeros(players, np.int64),
            latest=np.zeros(players, np.int64),
            passing=np.full((len(levels), sets.shape[1]), -1, np.int64),
            within=np.tile(all_rows, (len(levels), 3, 1)),
            alone=np.zeros(players, np.int64),
            pending=np.zeros((len(levels), players, 4)),
            place=place,
            totals=np.zeros((len(pairs), 64 * (sets.shape[1] - len(all_rows)))),
            rises=np.zeros(layout.first_cell[-1]),
            shared=np.zeros((players, players), np.int32),
        )

    def walk(self, trees: Trees, extents: np.ndarray, worth: np.ndarray) -> float:
        """Go down all the trees, and return the sum of the rows' leaves."""
        work = len(trees.nodes) * 64 * (self.sets.shape[1] + 1) * len(self.size_digits)
        calls = work // _WORK_PER_CALL
        parts = np.array_split(extents, min(calls, len(extents)) + 1)
        return sum(_walk(trees, part, worth, self) for part in parts)


@inline
def _fill_left(trees: Trees, path: Traversal, node: int, left: np.ndarray) -> None:
    """Fill `left` with the rows and points that go left at a node."""
    column = trees.nodes[node, COLUMN]
    cut = int64(trees.nodes[node, CUT])
    ranged = trees.layout.ranged[column]
    loose = trees.layout.first_cell[column + 1] - trees.layout.first_cell[column] - ranged
    first = path.first_set[column]
    first_loose = path.first_set[column + 1] - loose
    # Compare with the first cell that goes right, from the lowest digit up. The highest digit in
    # which two numbers differ decides.
    limit = min(cut + 1, ranged)
    for word in range(len(left)):
        left[word] = 0
    for digit in range(first_loose - first):
        ones = path.sets[first + digit]
        if limit >> digit & 1:
            for word in range(len(left)):
                left[word] |= ~ones[word]
        else:
            for word in range(len(left)):
                left[word] &= ~ones[word]
    for bit in range(loose):
        if trees.masks[trees.nodes[node, MASK] + (bit >> 6)] >> (bit & 63) & 1:
            members = path.sets[first_loose + bit]
            for word in range(len(left)):
                left[word] |= members[word]


@step
def _enter(trees: Trees, path: Traversal, node: int, level: int) -> None:
    """Fill in a level for a node, from its parent's on the level above. `_leave` undoes it."""
    above = path.levels[level - 1]
    here = path.levels[level]
    parent = above[_NODE]
    player = path.player_of[trees.nodes[parent, COLUMN]]
    previous = path.latest[player]
    path.latest[player] = level
    here[_NODE] = node
    here[_PLAYER] = player
    here[_PREVIOUS] = previous
    here[_N_PLAYERS] = above[_N_PLAYERS]
    if previous == 0:  # the path's first test of this player
        path.players[here[_N_PLAYERS]] = player
        here[_N_PLAYERS] += 1

    # Narrow what passed the player's previous tests by this one. At level 0 everything passes.
    passed = path.passing[previous]
    passing = path.passing[level]
    here[_LOW] = path.levels[previous, _LOW]
    here[_HIGH] = path.levels[previous, _HIGH]
    if node == parent + 1:
        here[_HIGH] = min(here[_HIGH], trees.nodes[parent, CUT])
        _fill_left(trees, path, parent, passing)
        for word in range(len(passing)):
            passing[word] &= passed[word]
    else:  # `passing` still holds the left child's set, and the right child's is the rest
        here[_LOW] = max(here[_LOW], trees.nodes[parent, CUT] + 1)
        for word in range(len(passing)):
            passing[word] = passed[word] & ~passing[word]

    # A row now fails at most k players if it failed at most k before and does not newly fail this
    # one, or if it failed at most k - 1 before.
    for failures in range(3):
        was = path.within[level - 1, failures]
        fewer = path.within[level - 1, max(failures - 1, 0)]
        fewer_mask = -int64(failures > 0)  # no bits for k = 0 and else all, to avoid a branch
        now = path.within[level, failures]
        for word in range(len(now)):
            no_new_failure = passing[word] | ~passed[word]
            now[word] = (was[word] & no_new_failure) | (fewer[word] & fewer_mask)


@inline
def _count_outside(path: Traversal, rows: np.ndarray, first: np.ndarray, second: np.ndarray) -> int:
    """Add up the sizes of the rows that are in neither of two sets."""
    count = int64(0)
    for digit in range(len(path.size_digits)):
        with_digit = path.size_digits[digit]
        ones = int64(0)
        for word in range(len(rows)):
            ones += count_bits(rows[word] & with_digit[word] & ~(first[word] | second[word]))
        count += ones << digit
    return count


@step
def _count_leaf(path: Traversal, level: int, worth: float) -> int:
    """Add the module's formulas for a leaf to `pending`, and return how many rows reach it."""
    within = path.within[level]
    reaching = _count_outside(path, within[0], path.nobody, path.nobody)  # n0
    players = path.players[: path.levels[level, _N_PLAYERS]]
    for player in players:
        path.alone[player] = -1

    for player in players:
        own = path.latest[player]
        for other in players:
            earlier = path.latest[other]
            if earlier > own:  # a pair is taken once, at the level of its later test
                continue
            path.shared[min(player, other), max(player, other)] += 1
            if path.place[player, other] < 0:
                continue
            for each in player, other:
                if path.alone[each] < 0:
                    passing = path.passing[path.latest[each]]
                    path.alone[each] = _count_outside(path, within[1], passing, passing)  # nj
            pending = path.pending[own, other]
            if other == player:
                pending[_BOTH] += worth * path.alone[player]
                pending[_NEITHER] -= worth * reaching
            else:
                both = _count_outside(path, within[2], path.passing[own], path.passing[earlier])
                pending[_BOTH] += worth * both
                pending[_OWN] -= worth * path.alone[player]
                pending[_EARLIER] -= worth * path.alone[other]
                pending[_NEITHER] += worth * reaching
    return reaching


@inline
def _add_to_points(case: np.ndarray, own: np.ndarray, earlier: np.ndarray, out: np.ndarray) -> None:
    """Add to each point's total the amount for its case: which of two sets it is in."""
    neither, only_own, only_earlier, both = case[_NEITHER], case[_OWN], case[_EARLIER], case[_BOTH]
    for word in range(len(own)):
        own_bits = own[word]
        earlier_bits = earlier[word]
        for bit in range(64):
            with_own = both if earlier_bits >> bit & 1 else only_own
            without_own = only_earlier if earlier_bits >> bit & 1 else neither
            out[index(64 * word) + bit] += with_own if own_bits >> bit & 1 else without_own


@inline
def _add_to_cells(trees: Trees, path: Traversal, level: int) -> None:
    """Add a level's pending effect to `rises`. Only a player of one column gets a valid curve."""
    here = path.levels[level]
    pending = path.pending[level, here[_PLAYER]]
    column = trees.nodes[path.levels[level - 1, _NODE], COLUMN]
    first = trees.layout.first_cell[column]
    ranged = trees.layout.ranged[column]
    path.rises[first] += pending[_NEITHER]
    if here[_LOW] <= min(here[_HIGH], ranged - 1):
        path.rises[first + here[_LOW]] += pending[_BOTH] - pending[_NEITHER]
        if here[_HIGH] < ranged - 1:
            path.rises[first + here[_HIGH] + 1] -= pending[_BOTH] - pending[_NEITHER]


@step
def _leave(trees: Trees, path: Traversal, level: int) -> None:
    """Add a level's pending amounts to the cells and the points, and undo `_enter`."""
    here = path.levels[level]
    player = here[_PLAYER]
    points = path.within.shape[2]  # the points' words start after those of the rows
    _add_to_cells(trees, path, level)
    for other in path.players[: here[_N_PLAYERS]]:
        pending = path.pending[level, other]
        if pending[_NEITHER] or pending[_OWN] or pending[_EARLIER] or pending[_BOTH]:
            own = path.passing[level][points:]
            earlier = path.passing[path.latest[other]][points:]
            _add_to_points(pending, own, earlier, path.totals[path.place[player, other]])
            for passes in range(4):
                pending[passes] = 0.0
    path.latest[player] = here[_PREVIOUS]


@kernel
def _walk(trees: Trees, extents: np.ndarray, worth: np.ndarray, path: Traversal) -> float:
    """Go down some trees in preorder, and return the sum of the rows' leaves."""
    total = 0.0
    for tree in range(len(extents)):
        level = int64(0)
        path.levels[0, _NODE] = extents[tree, 0]
        for node in range(extents[tree, 0], extents[tree, 1]):
            if node > extents[tree, 0]:
                level += 1
                _enter(trees, path, node, level)
            if trees.nodes[node, COLUMN] != LEAF:
                continue
            if worth[node] != 0:
                total += worth[node] * _count_leaf(path, level, worth[node])
            # Climb to the parent of the next node, or at the tree's end to its root.
            while level > 0 and trees.nodes[path.levels[level, _NODE], RIGHT] != node + 1:
                _leave(trees, path, level)
                level -= 1
    return total
