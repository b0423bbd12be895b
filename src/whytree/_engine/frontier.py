"""The bound on a growing box: the sum, over trees, of the worst leaf that the box reaches.

Each column keeps a list of the subtrees that it alone shuts off and that hide a worse leaf.
Growing a column looks only at that list, so a step costs about as much as it uncovers.
A step is a *trial* until it is committed or rolled back.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, GOAL, LEAF, RIGHT, ROOT, Goals, Trees
from whytree._engine.boxes import copy_span, reaches
from whytree._engine.jit import inline, int64, kernel, step
from whytree._engine.records import by_address
from whytree._engine.route import floor_of, replay_holds

# Fields of a shut subtree.
_UNIT, _PARENT, _NODE, _FLOOR, _NEXT = range(5)
# Counters: shut subtrees with and without the trial's, units it changed, and "out of room".
_TOP, _KEPT, _CHANGED, OVERFLOW = range(4)


@by_address
class Frontier(NamedTuple):
    """A box, its bound, and the step on trial."""

    box: np.ndarray  # with the trial
    settled: np.ndarray  # without it
    worst: np.ndarray  # (units) with the trial
    undo: np.ndarray  # (units, 2) the units that the trial changed, and their former worst
    noted: np.ndarray  # (units) whether a unit is in `undo`
    total: np.ndarray  # (goals) the bound without the trial
    spent: np.ndarray  # (goals) what the trial takes from it
    weight: np.ndarray  # (goals) what a unit of margin is worth
    shut: np.ndarray  # (capacity, 5)
    head: np.ndarray  # (columns) first of the column's shut subtrees, or -1
    counters: np.ndarray
    stack: np.ndarray

    @classmethod
    def around(cls, trees: Trees, goals: Goals, box: np.ndarray, capacity: int) -> "Frontier":
        """Bound a box, with room for `capacity` shut subtrees."""
        frontier = cls.empty(trees, goals, capacity)
        frontier.box[:] = box
        restart(trees, goals, frontier)
        return frontier

    @classmethod
    def empty(cls, trees: Trees, goals: Goals, capacity: int) -> "Frontier":
        """Make room for a box and `capacity` shut subtrees."""
        n_units, n_goals = len(goals.units), len(goals.slots)
        return cls(
            np.empty(trees.layout.entry[-1], np.int64),
            np.empty(trees.layout.entry[-1], np.int64),
            np.full(n_units, 2**62),
            np.empty((n_units, 2), np.int64),
            np.zeros(n_units, np.bool_),
            np.zeros(n_goals, np.int64),
            np.zeros(n_goals, np.int64),
            np.empty(n_goals),
            np.empty((capacity, 5), np.int64),
            np.full(len(trees.layout.ranged), -1),
            np.zeros(4, np.int64),
            np.empty(trees.depth + 3, np.int64),
        )

    @property
    def overflowed(self) -> bool:
        """Whether room ran out. If so, nothing found with this frontier may be used."""
        return bool(self.counters[OVERFLOW])


@kernel
def restart(trees: Trees, goals: Goals, front: Frontier) -> None:
    """Bound `front.box` afresh. No step may be on trial."""
    copy_span(front.box, 0, len(front.box), front.settled, 0)
    front.counters[_TOP] = front.counters[_KEPT] = 0
    for column in range(len(front.head)):
        front.head[column] = -1
    for goal in range(len(front.total)):
        front.total[goal] = 0
    for unit in range(len(goals.units)):
        front.worst[unit] = 2**62
        front.worst[unit] = _explore(trees, goals, front, unit, goals.units[unit, ROOT])
        front.total[goals.units[unit, GOAL]] += front.worst[unit]
    _link_new(trees, front)
    weigh_goals(goals, front)


@step
def weigh_goals(goals: Goals, front: Frontier) -> None:
    """Price each goal's margin by how little of it is left."""
    for goal in range(len(front.total)):
        front.weight[goal] = 1.0 / (abs(front.total[goal] - goals.hopeless_below[goal]) + 1.0)


@inline
def _explore(trees: Trees, goals: Goals, front: Frontier, unit: int, start: int) -> int:
    """Return the unit's worst leaf once the subtree at `start` counts, noting what stays shut."""
    worst, top = front.worst[unit], 1
    front.stack[0] = start
    while top > 0:
        top -= 1
        node = front.stack[top]
        floor = floor_of(trees, goals, unit, node)
        while floor < worst:
            if trees.nodes[node, COLUMN] == LEAF:
                worst = floor
                break
            left, right = reaches(trees, front.box, node)
            near, far = node + 1, int64(trees.nodes[node, RIGHT])
            floor, far_floor = floor_of(trees, goals, unit, near), floor_of(trees, goals, unit, far)
            if not left or (right and far_floor < floor):
                near, far, floor, far_floor = far, near, far_floor, floor
            if left and right:
                front.stack[top] = far
                top += 1
            elif far_floor < worst:
                _shut_off(front, unit, node, far, far_floor)
            node = near
    return worst


@inline
def _shut_off(front: Frontier, unit: int, parent: int, node: int, floor: int) -> None:
    top = front.counters[_TOP]
    if top == len(front.shut):
        front.counters[OVERFLOW] = 1
        return
    front.shut[top, _UNIT], front.shut[top, _PARENT] = unit, parent
    front.shut[top, _NODE], front.shut[top, _FLOOR] = node, floor
    front.counters[_TOP] = top + 1


@step
def _link_new(trees: Trees, front: Frontier) -> None:
    kept = front.counters[_KEPT]
    for item in range(kept, front.counters[_TOP]):
        if front.shut[item, _FLOOR] < front.worst[front.shut[item, _UNIT]]:
            column = trees.nodes[front.shut[item, _PARENT], COLUMN]
            for field in range(_NEXT):
                front.shut[kept, field] = front.shut[item, field]
            front.shut[kept, _NEXT], front.head[column] = front.head[column], kept
            kept += 1
    front.counters[_TOP] = front.counters[_KEPT] = kept


@inline
def _is_open(trees: Trees, front: Frontier, item: int) -> bool:
    parent = front.shut[item, _PARENT]
    left, right = reaches(trees, front.box, parent)
    return left if front.shut[item, _NODE] == parent + 1 else right


@step
def grow(trees: Trees, goals: Goals, front: Frontier, column: int, give_up: bool) -> bool:
    """Bring the trial up to date after a column of `front.box` grew.

    With `give_up`, return False as soon as a goal is beyond hope.
    """
    item = front.head[column]
    while item >= 0:
        unit = front.shut[item, _UNIT]
        before = front.worst[unit]
        if front.shut[item, _FLOOR] < before and _is_open(trees, front, item):
            after = _explore(trees, goals, front, unit, front.shut[item, _NODE])
            if after < before:
                goal = goals.units[unit, GOAL]
                _change(front, unit, after)
                front.spent[goal] += before - after
                if give_up and front.total[goal] - front.spent[goal] < goals.hopeless_below[goal]:
                    return False
        item = front.shut[item, _NEXT]
    return True


@inline
def _change(front: Frontier, unit: int, worst: int) -> None:
    if not front.noted[unit]:
        count = front.counters[_CHANGED]
        front.undo[count, 0], front.undo[count, 1] = unit, front.worst[unit]
        front.noted[unit], front.counters[_CHANGED] = True, count + 1
    front.worst[unit] = worst


@inline
def cost(front: Frontier) -> float:
    """Return the largest share of a goal's margin that the trial takes."""
    largest = 0.0
    for goal in range(len(front.spent)):
        largest = max(largest, front.spent[goal] * front.weight[goal])
    return largest


@kernel
def is_proved(trees: Trees, goals: Goals, front: Frontier) -> bool:
    """Say whether the bound proves every goal on the box, trial included."""
    for goal in range(len(front.total)):
        bound = front.total[goal] - front.spent[goal]
        if bound < goals.hopeless_below[goal]:
            return False
        if bound < goals.proved_from[goal] and not replay_holds(
            trees, goals, goal, front.box, front.stack
        ):
            return False
    return True


@step
def commit(trees: Trees, front: Frontier, columns: np.ndarray) -> None:
    """Keep the trial, in which these columns grew."""
    entry = trees.layout.entry
    for column in columns:
        copy_span(front.box, entry[column], entry[column + 1], front.settled, entry[column])
        item, front.head[column] = front.head[column], -1
        while item >= 0:
            following = front.shut[item, _NEXT]
            worse = front.shut[item, _FLOOR] < front.worst[front.shut[item, _UNIT]]
            if worse and not _is_open(trees, front, item):
                front.shut[item, _NEXT], front.head[column] = front.head[column], item
            item = following
    _link_new(trees, front)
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
        front.worst[front.undo[i, 0]] = front.undo[i, 1]
    front.counters[_TOP] = front.counters[_KEPT]
    _end_trial(front)


@inline
def _end_trial(front: Frontier) -> None:
    for i in range(front.counters[_CHANGED]):
        front.noted[front.undo[i, 0]] = False
    front.counters[_CHANGED] = 0
    for goal in range(len(front.spent)):
        front.spent[goal] = 0
