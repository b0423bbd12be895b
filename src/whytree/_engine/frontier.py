"""The bound on a growing box: the sum, over trees, of the worst leaf that the box reaches.

A subtree is *blocked* by a column if the box reaches its parent, but that column's condition keeps
the box out of it. Each column lists its blocked subtrees that hold a worse leaf. Growing a column
looks only at that list. A step is a *trial* until it is committed or rolled back.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import (
    COLUMN,
    CUT,
    GOAL,
    LEAF,
    MASK,
    MINUS,
    PLUS,
    RIGHT,
    ROOT,
    Goals,
    Trees,
)
from whytree._engine.blockers import Blockers, block_again, count_blockers, tests_passed, unblock
from whytree._engine.boxes import copy_span, reaches
from whytree._engine.jit import choose, index, inline, step
from whytree._engine.records import by_address
from whytree._engine.route import replay_holds

# A blocked subtree carries its parent's test, so that a list is read without touching the trees.
# `bits` are the loose cells that enter it. If a column has several words, they are joined by OR.
_BLOCKED = np.dtype(
    [
        ("floor", np.int64),
        ("bits", np.int64),
        ("unit", np.uint32),
        ("node", np.uint32),
        ("parent", np.uint32),
        ("cut", np.int32),
    ]
)
# Fields of a column's list, which is a stretch of `Frontier.blocked`.
_FIRST, _LENGTH, _ROOM = range(3)
# Counters: the room given to lists, the length of `met`, that of `undo`, and whether room ran out.
_USED, _MET, _CHANGED, OVERFLOW = range(4)
_LEAST_ROOM = 16
_TESTS_AT_ONCE = 64  # after so many, check whether the bound has fallen too far
_MANY_ROWS = 32  # from here on, it pays to list the tests of small trees


@by_address
class Frontier(NamedTuple):
    """A box, its bound, and the step on trial."""

    box: np.ndarray  # with the trial
    settled: np.ndarray  # without it
    worst: np.ndarray  # (units) with the trial
    undo: np.ndarray  # (units + 1, 2) the units that the trial changed, and their former worst
    noted: np.ndarray  # (units) whether a unit is in `undo`
    total: np.ndarray  # (goals) the bound without the trial
    spent: np.ndarray  # (goals) how far the trial lowers that bound
    weight: np.ndarray  # (goals) 1 / margin, so that goals can be compared
    blocked: np.ndarray
    lists: np.ndarray  # (columns, 3)
    met: np.ndarray  # blocked subtrees that the trial met, which are in no list yet
    opened: np.ndarray  # scratch: the places in `blocked` that a column's growth may open
    counters: np.ndarray
    stack: np.ndarray
    blockers: Blockers  # where they are in use, the lists stay empty

    @classmethod
    def empty(cls, trees: Trees, goals: Goals, n_rows: int, capacity: int) -> "Frontier":
        """Make room to search `n_rows` rows in turn, with about `capacity` blocked subtrees."""
        n_units = len(goals.units)
        n_goals = len(goals.slots)
        n_columns = len(trees.layout.ranged)
        room = 4 * capacity + _LEAST_ROOM * n_columns
        return cls(
            np.empty(trees.layout.entry[-1], np.int64),
            np.empty(trees.layout.entry[-1], np.int64),
            np.empty(n_units, np.int64),
            np.empty((n_units + 1, 2), np.int64),
            np.zeros(n_units, np.bool_),
            np.zeros(n_goals, np.int64),
            np.zeros(n_goals, np.int64),
            np.empty(n_goals),
            np.empty(room, _BLOCKED),
            np.zeros((n_columns, 3), np.uint32),
            np.empty(capacity, _BLOCKED),
            np.empty(room, np.uint32),
            np.zeros(4, np.int64),
            np.empty(trees.depth + 3, np.int64),
            Blockers.of(trees, goals.units if n_rows >= _MANY_ROWS else goals.units[:0]),
        )

    @property
    def overflowed(self) -> bool:
        """Whether room ran out. If so, nothing found with this frontier may be used."""
        return bool(self.counters[OVERFLOW])


@step
def restart(trees: Trees, goals: Goals, front: Frontier) -> None:
    """Bound `front.box` afresh. No step may be on trial."""
    copy_span(front.box, 0, len(front.box), front.settled, 0)
    for column in range(len(front.lists)):
        front.lists[column, _LENGTH] = 0
    for goal in range(len(front.total)):
        front.total[goal] = 0
    if len(front.blockers.worst):
        count_blockers(trees, goals, front.blockers, front.box, front.total)
    else:
        for unit in range(len(goals.units)):
            front.worst[unit] = _explore(trees, goals, front, unit, goals.units[unit, ROOT], 2**62)
            front.total[goals.units[unit, GOAL]] += front.worst[unit]
    _list_met(trees, front)
    weigh_goals(goals, front)


@step
def weigh_goals(goals: Goals, front: Frontier) -> None:
    """Weigh each goal by the inverse of the margin that it has left."""
    for goal in range(len(front.total)):
        front.weight[goal] = 1.0 / (abs(front.total[goal] - goals.hopeless_below[goal]) + 1.0)


@inline
def _explore(trees: Trees, goals: Goals, front: Frontier, unit: int, start: int, worst: int) -> int:
    """Lower a unit's `worst` by the leaves that the box reaches below `start`, and return it.

    Blocked subtrees that hold a worse leaf are noted in `front.met`.
    """
    plus, minus = index(goals.units[unit, PLUS]), index(goals.units[unit, MINUS])
    floors = trees.floors
    count = front.counters[_MET]
    last = len(front.met) - 1
    front.stack[0] = start
    top = 1
    while top > 0:
        top -= 1
        node = index(front.stack[top])
        floor = floors[node, plus] + floors[node, minus]
        while floor < worst and trees.nodes[node, COLUMN] != LEAF:
            left, right = reaches(trees, front.box, node)
            other = index(trees.nodes[node, RIGHT])
            left_floor = floors[node + 1, plus] + floors[node + 1, minus]
            right_floor = floors[other, plus] + floors[other, minus]
            go_left = left & ((not right) | (left_floor <= right_floor))
            far = choose(go_left, other, node + 1)
            far_floor = choose(go_left, right_floor, left_floor)
            # The far side is written both to `met` and to the stack, and at most one of their
            # lengths grows. That avoids a branch.
            met = front.met[index(count)]
            met.floor, met.unit, met.node, met.parent = far_floor, unit, far, node
            count = min(count + ((far_floor < worst) & (left != right)), last)
            front.stack[index(top)] = far
            top += (far_floor < worst) & left & right
            node = index(choose(go_left, node + 1, other))
            floor = choose(go_left, left_floor, right_floor)
        worst = min(worst, floor)
    front.counters[_MET] = count
    return worst


@step
def _list_met(trees: Trees, front: Frontier) -> None:
    """Put the subtrees that the trial met on their columns' lists."""
    if front.counters[_MET] == len(front.met) - 1:
        front.counters[OVERFLOW] = 1
    for i in range(front.counters[_MET]):
        met = front.met[i]
        if met.floor < front.worst[met.unit]:
            column = index(trees.nodes[met.parent, COLUMN])
            mask = trees.nodes[met.parent, MASK]
            length = index(front.lists[column, _LENGTH])
            if length < front.lists[column, _ROOM] or _make_room(front, column):
                flip = choose(met.node == met.parent + 1, 0, -1)  # a right child inverts the mask
                bits = 0
                for word in range(trees.layout.entry[column + 1] - trees.layout.entry[column] - 2):
                    bits |= trees.masks[index(mask + word)] ^ flip
                met.bits = bits
                met.cut = trees.nodes[met.parent, CUT]
                front.blocked[front.lists[column, _FIRST] + length] = met
                front.lists[column, _LENGTH] = length + 1
    front.counters[_MET] = 0


@step
def _make_room(front: Frontier, column: int) -> bool:
    """Move a full list to a stretch of twice its length."""
    first = front.counters[_USED]
    length = index(front.lists[column, _LENGTH])
    room = max(2 * length, _LEAST_ROOM)
    if first + room > len(front.blocked):
        front.counters[OVERFLOW] = 1
        return False
    for i in range(length):
        front.blocked[first + i] = front.blocked[front.lists[column, _FIRST] + i]
    front.lists[column, _FIRST], front.lists[column, _ROOM] = first, room
    front.counters[_USED] = first + room
    return True


@inline
def _extent(trees: Trees, box: np.ndarray, column: int) -> tuple[int, int, int, bool]:
    """Return a column's range, the OR of its words, and whether it has only one word."""
    at = trees.layout.entry[column]
    end = trees.layout.entry[column + 1]
    bits = 0
    for word in range(at + 2, end):
        bits |= box[word]
    return box[at], box[at + 1], bits, end == at + 3


@inline
def _is_open(trees: Trees, front: Frontier, place: int, extent: tuple[int, int, int, bool]) -> bool:
    """Say whether the box now enters a subtree that was blocked."""
    item = front.blocked[place]
    low, high, bits, one_word = extent
    is_left = item.node == item.parent + 1
    if not one_word and item.bits & bits:  # words joined by OR can overlap by chance
        left, right = reaches(trees, front.box, item.parent)
        return left if is_left else right
    range_enters = choose(is_left, item.cut - low, high - item.cut - 1) >= 0
    return range_enters | (item.bits & bits != 0)


@step
def grow(trees: Trees, goals: Goals, front: Frontier, column: int, give_up: bool) -> bool:
    """Bring the trial up to date after a column of `front.box` grew.

    With `give_up`, return False as soon as a goal's bound is under `hopeless_below`. The trial is
    then incomplete, and must be rolled back.
    """
    if len(front.blockers.worst):
        return _grow_counted(trees, goals, front, column, give_up)
    first = index(front.lists[column, _FIRST])
    extent = _extent(trees, front.box, column)
    count = 0
    for i in range(index(front.lists[column, _LENGTH])):
        front.opened[index(count)] = first + i
        count += _is_open(trees, front, first + i, extent)
    for i in range(count):
        item = front.blocked[front.opened[i]]
        unit = index(item.unit)
        before = front.worst[item.unit]
        if item.floor < before:
            after = _explore(trees, goals, front, unit, index(item.node), before)
            goal = index(goals.units[unit, GOAL])
            _set_worst(front, unit, after)
            front.spent[goal] += before - after
            if give_up and front.total[goal] - front.spent[goal] < goals.hopeless_below[goal]:
                return False
    return True


@step
def _grow_counted(trees: Trees, goals: Goals, front: Frontier, column: int, give_up: bool) -> bool:
    """Do what `grow` does, with the blockers' counts in place of the lists."""
    first, end = tests_passed(trees, front.blockers, column, front.settled, front.box)
    while first < end:
        length = min(end - first, _TESTS_AT_ONCE)
        unblock(goals, front.blockers, column, front.settled, front.box, first, length, front.spent)
        first += length
        for goal in range(len(front.spent)):
            if give_up and front.total[goal] - front.spent[goal] < goals.hopeless_below[goal]:
                return False
    return True


@inline
def _set_worst(front: Frontier, unit: int, worst: int) -> None:
    """Set a unit's worst leaf, and note the former one the first time that the trial does so."""
    count = index(front.counters[_CHANGED])
    front.undo[count, 0] = unit
    front.undo[count, 1] = front.worst[unit]
    front.counters[_CHANGED] = count + (not front.noted[unit])
    front.worst[unit] = worst
    front.noted[unit] = True


@inline
def cost(front: Frontier) -> float:
    """Return the largest share of a goal's margin that the trial takes."""
    largest = 0.0
    for goal in range(len(front.spent)):
        largest = max(largest, front.spent[goal] * front.weight[goal])
    return largest


@step
def is_proved(trees: Trees, goals: Goals, front: Frontier) -> bool:
    """Say whether the bound proves every goal on the box, trial included.

    It trusts the levels in `goals`, so after `greedy._relax_levels` True is only a guess.
    """
    for goal in range(len(front.total)):
        bound = front.total[goal] - front.spent[goal]
        if bound < goals.hopeless_below[goal]:
            return False
        in_doubt = bound < goals.proved_from[goal]
        if in_doubt and not replay_holds(trees, goals, goal, front.box, front.stack):
            return False
    return True


@step
def commit(trees: Trees, front: Frontier, columns: np.ndarray) -> None:
    """Keep the trial, in which these columns grew."""
    entry = trees.layout.entry
    for column in columns:
        copy_span(front.box, entry[column], entry[column + 1], front.settled, entry[column])
        first = index(front.lists[column, _FIRST])
        extent = _extent(trees, front.box, column)
        kept = 0
        for i in range(index(front.lists[column, _LENGTH])):
            item = front.blocked[first + i]
            stays = not _is_open(trees, front, first + i, extent)
            front.blocked[first + index(kept)] = item
            kept += stays & (item.floor < front.worst[item.unit])
        front.lists[column, _LENGTH] = kept
    _list_met(trees, front)
    for goal in range(len(front.total)):
        front.total[goal] -= front.spent[goal]
    _end_trial(front)


@step
def roll_back(trees: Trees, front: Frontier, columns: np.ndarray) -> None:
    """Undo the trial, in which these columns grew."""
    entry = trees.layout.entry
    for column in columns:
        copy_span(front.settled, entry[column], entry[column + 1], front.box, entry[column])
    for i in range(front.counters[_CHANGED]):
        front.worst[index(front.undo[i, 0])] = front.undo[i, 1]
    block_again(front.blockers)
    front.counters[_MET] = 0
    _end_trial(front)


@inline
def _end_trial(front: Frontier) -> None:
    for i in range(front.counters[_CHANGED]):
        front.noted[index(front.undo[i, 0])] = False
    front.counters[_CHANGED] = front.blockers.changes[0] = 0
    for goal in range(len(front.spent)):
        front.spent[goal] = 0
