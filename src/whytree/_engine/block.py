"""The search by the bound alone, for a block of rows in one compiled call."""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import Background, Goals, Trees
from whytree._engine.boxes import add_cells, cell_count, copy_span, fill_point, has_cell
from whytree._engine.frontier import (
    OVERFLOW,
    Frontier,
    commit,
    grow,
    is_proved,
    relax,
    restart,
    roll_back,
)
from whytree._engine.greedy import Scratch, drop, measure, widen
from whytree._engine.jit import kernel, step
from whytree._engine.records import by_address

# The parts of a search, as flags. Without FROM_POINT, it starts from the row's box.
FROM_POINT, DROP, WIDEN, MEASURE = 1, 2, 4, 8


@by_address
class Task(NamedTuple):
    """What to do for each row."""

    parts: int
    whole: np.ndarray  # the box of all inputs
    limit: np.ndarray  # widening stays inside this box
    relaxation: float  # see `relax`. If it is above 0, the widened box is only a guess
    first_missing: np.ndarray  # (columns) the first cell of missing values
    first_group: np.ndarray  # (stages + 1) stages of groups to drop. The last one is measured
    first_column: np.ndarray  # (groups + 1)
    columns: np.ndarray


@by_address
class RowArrays(NamedTuple):
    """One row of each array per row of the table."""

    points: np.ndarray
    proved_from: np.ndarray
    hopeless_below: np.ndarray
    holds_from: np.ndarray
    boxes: np.ndarray
    losses: np.ndarray  # (rows, columns) what freeing each group would cost, or -1 if it is free
    proved: np.ndarray  # whether the bound proves the goals on the box at the start


@kernel
def search_rows(
    trees: Trees,
    goals: Goals,
    background: Background,
    task: Task,
    block: RowArrays,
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
        if task.parts & FROM_POINT:
            fill_point(trees.layout, block.points[row], block.boxes[row])
        copy_span(block.boxes[row], 0, len(front.box), front.box, 0)
        restart(trees, goals, front)
        block.proved[row] = is_proved(trees, goals, front)
        if task.parts & FROM_POINT:
            _add_spellings(trees, goals, front, task, block.points[row], scratch.column)
        _search(trees, goals, background, task, front, scratch, block.losses[row])
        if front.counters[OVERFLOW]:
            return row
        copy_span(front.box, 0, len(front.box), block.boxes[row], 0)
    return end


@step
def _search(
    trees: Trees,
    goals: Goals,
    background: Background,
    task: Task,
    front: Frontier,
    scratch: Scratch,
    losses: np.ndarray,
) -> None:
    starts = task.first_column
    for stage in range(len(task.first_group) - 1):
        starts = task.first_column[task.first_group[stage] : task.first_group[stage + 1] + 1]
        if task.parts & DROP:
            drop(trees, goals, front, task.whole, starts, task.columns, losses)
    if task.relaxation > 0:
        relax(trees, goals, front, task.relaxation)
    if task.parts & WIDEN:
        widen(trees, goals, front, background, task.whole, task.limit, scratch)
    if task.parts & MEASURE:
        measure(trees, goals, front, task.whole, starts, task.columns, losses)


@step
def _add_spellings(
    trees: Trees, goals: Goals, front: Frontier, task: Task, point: np.ndarray, columns: np.ndarray
) -> None:
    """Take in every spelling of the point's missing values, where the bound allows."""
    for column in range(len(point)):
        first, end = task.first_missing[column], cell_count(trees.layout, column)
        if point[column] >= first and end - first > 1:
            columns[0] = column
            for cell in range(first, end):
                if has_cell(trees.layout, task.whole, column, cell):
                    add_cells(trees.layout, front.box, column, cell, cell)
            if grow(trees, goals, front, column, True) and is_proved(trees, goals, front):
                commit(trees, front, columns)
            else:
                roll_back(trees, front, columns)
