"""The search by the bound alone, for a block of rows in one compiled call."""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import Background, Goals, Trees
from whytree._engine.boxes import add_cells, cell_count, fill_point, has_cell
from whytree._engine.frontier import OVERFLOW, Frontier, commit, grow, is_proved, restart, roll_back
from whytree._engine.greedy import Groups, drop, list_moves, measure, widen
from whytree._engine.jit import boolean, kernel, step
from whytree._engine.records import by_address


@by_address
class Plan(NamedTuple):
    """What is the same for all rows."""

    whole: np.ndarray  # the box of all inputs
    first_missing: np.ndarray  # (columns) the first cell of missing values
    starts: np.ndarray  # the groups of all stages
    columns: np.ndarray
    first_group: np.ndarray  # (stages + 1). In the last stage, group i is column i


@by_address
class Block(NamedTuple):
    """One row of each array per row of the table."""

    points: np.ndarray
    proved_from: np.ndarray
    hopeless_below: np.ndarray
    holds_from: np.ndarray
    boxes: np.ndarray  # the result
    losses: np.ndarray  # (rows, columns) what freeing a column would cost, or -1 if it is free


@by_address
class Scratch(NamedTuple):
    """Room for dropping and widening."""

    loss: np.ndarray  # (groups)
    moves: np.ndarray
    worth: np.ndarray  # (moves)
    held: np.ndarray  # (columns)
    column: np.ndarray  # (1)


@kernel
def search_rows(
    trees: Trees,
    goals: Goals,
    background: Background,
    plan: Plan,
    block: Block,
    front: Frontier,
    scratch: Scratch,
    first: int,
    end: int,
) -> int:
    """Search the rows `first..end-1`, overwriting the levels of `goals` with each row's.

    Returns `end`, or the row for which the frontier had no room.
    """
    for row in range(first, end):
        for goal in range(len(goals.proved_from)):
            goals.proved_from[goal] = block.proved_from[row, goal]
            goals.hopeless_below[goal] = block.hopeless_below[row, goal]
            goals.holds_from[goal] = block.holds_from[row, goal]
        fill_point(trees.layout, block.points[row], front.box)
        restart(trees, goals, front)
        _add_spellings(trees, goals, front, plan, block.points[row], scratch.column)
        groups = Groups(plan.starts, plan.columns)
        for stage in range(len(plan.first_group) - 1):
            starts = plan.starts[plan.first_group[stage] : plan.first_group[stage + 1] + 1]
            groups = Groups(starts, plan.columns)
            drop(trees, goals, front, plan.whole, groups, scratch.loss[: len(starts) - 1])
        count = list_moves(trees.layout, background, front.box, plan.whole, scratch.moves)
        widen(trees, goals, front, background, scratch.moves[:count], scratch.worth, scratch.held)
        measure(trees, goals, front, plan.whole, groups, block.losses[row])
        if front.counters[OVERFLOW]:
            return row
        for word in range(len(front.box)):
            block.boxes[row, word] = front.box[word]
    return end


@step
def _add_spellings(
    trees: Trees, goals: Goals, front: Frontier, plan: Plan, point: np.ndarray, columns: np.ndarray
) -> None:
    """Take in every spelling of the point's missing values, where the bound allows."""
    for column in range(len(point)):
        first, end = plan.first_missing[column], cell_count(trees.layout, column)
        if point[column] >= first and end - first > 1:
            columns[0] = column
            for cell in range(first, end):
                if has_cell(trees.layout, plan.whole, column, cell):
                    add_cells(trees.layout, front.box, column, cell, cell)
            if grow(trees, goals, front, column, boolean(True)) and is_proved(trees, goals, front):
                commit(trees, front, columns)
            else:
                roll_back(trees, front, columns)
