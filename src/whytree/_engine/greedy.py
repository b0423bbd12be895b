"""Drop columns from a box and widen the rest, for as long as the bound proves the goals."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import ROOT, Background, Goals, Layout, Trees
from whytree._engine.boxes import (
    add_cells,
    cell_count,
    copy_span,
    fill_point,
    has_cell,
    is_free,
    ordered_span,
)
from whytree._engine.frontier import (
    OVERFLOW,
    Frontier,
    commit,
    cost,
    grow,
    is_proved,
    restart,
    roll_back,
    weigh_goals,
)
from whytree._engine.jit import brief_kernel, inline, kernel, step
from whytree._engine.records import by_address
from whytree._engine.route import floor_of

# Fields of a move. WHERE is DOWN or UP for an end of a range, or else the one cell to add.
MOVE_COLUMN, WHERE, STRIDE = range(3)
DOWN, UP = -2, -1

# A move of a range's end takes in STRIDE background rows, and half as many after each failure.
_FIRST_STRIDE = 8  # it starts with the background's rows divided by this
_FINEST_STRIDE = 24  # and stops at the rows that the column already holds, divided by this
_SWEEP_RATIO = 0.6  # each pass makes all moves that are worth this share of the best one

# The parts of a search, as flags. Without FROM_POINT, it starts from the row's box.
FROM_POINT, DROP, WIDEN, MEASURE = 1, 2, 4, 8


class Groups(NamedTuple):
    """Sets of columns that are dropped together."""

    first: np.ndarray  # (groups + 1)
    columns: np.ndarray

    @classmethod
    def of(cls, groups: list[list[int]]) -> "Groups":
        """Flatten lists of columns."""
        first = np.cumsum([0, *map(len, groups)], dtype=np.int64)
        return cls(first, np.array([c for group in groups for c in group], np.int64))

    def lists(self) -> list[list[int]]:
        """List each group's columns."""
        return [self.columns[first:end].tolist() for first, end in pairwise(self.first)]


@by_address
class Scratch(NamedTuple):
    """Room for widening."""

    moves: np.ndarray
    worth: np.ndarray  # (moves) the gain in rows for the margin spent, when last tried
    held: np.ndarray  # (columns) the background rows that meet a column's condition
    column: np.ndarray  # (1) to pass one column where an array of them is expected

    @classmethod
    def empty(cls, layout: Layout) -> "Scratch":
        """Make room for all the moves that a box can have."""
        n_columns = len(layout.ordered)
        most = layout.first_cell[-1] - layout.ordered.sum() + 2 * n_columns
        moves = np.empty((most, 3), np.int64)
        held = np.empty(n_columns, np.int64)
        return cls(moves, np.empty(most), held, np.empty(1, np.int64))


@step
def _try_freeing(
    trees: Trees, goals: Goals, front: Frontier, whole: np.ndarray, group: np.ndarray, give_up: bool
) -> bool:
    """Start a trial without a group's conditions. See `grow` for `give_up` and the result."""
    entry = trees.layout.entry
    for column in group:
        copy_span(whole, entry[column], entry[column + 1], front.box, entry[column])
    hopeful = True
    for column in group:
        hopeful = hopeful and grow(trees, goals, front, column, give_up)
    return hopeful


@step
def drop(
    trees: Trees,
    goals: Goals,
    front: Frontier,
    whole: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    loss: np.ndarray,
) -> None:
    """Free the group that costs the least margin until none can go. `loss` is scratch.

    Costs are updated lazily: only the group whose last known cost is least is measured again.
    """
    n_groups = len(starts) - 1
    for group in range(n_groups):
        loss[group] = 0.0
    while n_groups > 0:
        group, runner_up = _two_least(loss, n_groups)
        if loss[group] == np.inf:
            break
        columns = members[starts[group] : starts[group + 1]]
        hopeful = _try_freeing(trees, goals, front, whole, columns, True)
        loss[group] = cost(front) if hopeful else np.inf
        if hopeful and loss[group] <= runner_up:
            loss[group] = np.inf  # freed or not, it is not tried again
            if is_proved(trees, goals, front):
                commit(trees, front, columns)
                continue
        roll_back(trees, front, columns)


@inline
def _two_least(loss: np.ndarray, count: int) -> tuple[int, float]:
    """Return the place of the least loss, and the second least loss."""
    best, least, runner_up = 0, np.inf, np.inf
    for i in range(count):
        if loss[i] < least:
            runner_up = least
            best = i
            least = loss[i]
        elif loss[i] < runner_up:
            runner_up = loss[i]
    return best, runner_up


@step
def measure(
    trees: Trees,
    goals: Goals,
    front: Frontier,
    whole: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    loss: np.ndarray,
) -> None:
    """Fill `loss` with what freeing each group would cost, or -1 where it is free already."""
    for group in range(len(starts) - 1):
        columns = members[starts[group] : starts[group + 1]]
        loss[group] = -1.0
        free = True
        for column in columns:
            free &= is_free(trees.layout, front.box, whole, column)
        if not free:
            _try_freeing(trees, goals, front, whole, columns, False)
            loss[group] = cost(front)
            roll_back(trees, front, columns)


@brief_kernel
def list_moves(
    layout: Layout, background: Background, box: np.ndarray, whole: np.ndarray, moves: np.ndarray
) -> int:
    """List the ways in which the box's conditions could widen, and count them."""
    count = 0
    stride = max(1, background.cells.shape[1] // _FIRST_STRIDE)
    for column in range(len(layout.ranged)):
        if is_free(layout, box, whole, column):
            continue
        low, high = ordered_span(layout, box, column)
        if low <= high:
            for where in (DOWN, UP):
                moves[count, MOVE_COLUMN], moves[count, WHERE] = column, where
                moves[count, STRIDE] = stride
                count += 1
        for cell in range(layout.ordered[column], cell_count(layout, column)):
            wanted = background.wanted[layout.first_cell[column] + cell]
            if wanted and not has_cell(layout, box, column, cell):
                moves[count, MOVE_COLUMN], moves[count, WHERE] = column, cell
                moves[count, STRIDE] = 1
                count += 1
    return count


@brief_kernel
def cells_of_move(
    layout: Layout, background: Background, box: np.ndarray, limit: np.ndarray, move: np.ndarray
) -> tuple[int, int]:
    """Return the first and last cell of `limit` that a move adds, or an empty range."""
    column, where = move[MOVE_COLUMN], move[WHERE]
    if where >= 0:
        new = has_cell(layout, limit, column, where) and not has_cell(layout, box, column, where)
        return (where, where) if new else (1, 0)
    low, high = ordered_span(layout, box, column)
    lowest, highest = ordered_span(layout, limit, column)
    # Go as far as STRIDE more background rows allow, but by at least one cell.
    start = layout.first_cell[column]
    end = start + layout.ordered[column] + 1
    below = background.below
    if where == UP:
        reach = _count_at_most(below, start, end, below[start + high + 1] + move[STRIDE]) - 2
        return high + 1, min(max(reach, high + 1), highest)
    reach = _count_at_most(below, start, end, below[start + low] - move[STRIDE] - 1)
    return max(min(reach, low - 1), lowest), low - 1


@inline
def _count_at_most(rising: np.ndarray, start: int, end: int, value: int) -> int:
    low, high = start, end
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rising[middle] <= value else (low, middle)
    return low - start


@inline
def _rows_in(layout: Layout, background: Background, column: int, first: int, last: int) -> int:
    start = layout.first_cell[column]
    return background.below[start + last + 1] - background.below[start + first]


@brief_kernel
def column_mass(layout: Layout, background: Background, box: np.ndarray, column: int) -> int:
    """Count the background rows that meet one column's condition."""
    at = layout.entry[column]
    mass = _rows_in(layout, background, column, box[at], box[at + 1]) if box[at + 1] >= 0 else 0
    for cell in range(layout.ranged[column], cell_count(layout, column)):
        if has_cell(layout, box, column, cell):
            mass += _rows_in(layout, background, column, cell, cell)
    return mass


@step
def widen(
    trees: Trees,
    goals: Goals,
    front: Frontier,
    background: Background,
    whole: np.ndarray,
    limit: np.ndarray,
    scratch: Scratch,
) -> None:
    """Make the moves inside `limit` that gain the most background per margin spent."""
    moves = scratch.moves
    worth = scratch.worth
    held = scratch.held
    count = list_moves(trees.layout, background, front.box, whole, moves)
    weigh_goals(goals, front)
    for i in range(count):
        column = moves[i, MOVE_COLUMN]
        worth[i] = np.inf
        if i == 0 or column != moves[i - 1, MOVE_COLUMN]:
            held[column] = column_mass(trees.layout, background, front.box, column)
    bar = np.inf  # the least worth at which a pass makes a move. The first makes only the free ones
    while bar > 0:
        best = 0.0
        for i in range(count):
            while worth[i] >= bar:
                worth[i] = _try_move(trees, goals, front, background, limit, moves[i], held, bar)
            best = max(best, worth[i])
        bar = best * _SWEEP_RATIO


@step
def _try_move(
    trees: Trees,
    goals: Goals,
    front: Frontier,
    background: Background,
    limit: np.ndarray,
    move: np.ndarray,
    held: np.ndarray,
    bar: float,
) -> float:
    """Make a move if it is worth at least `bar` and the bound allows it.

    Returns its worth if that is less, 0 if the move is used up, and infinity if it should be tried
    again at once.
    """
    column = move[MOVE_COLUMN]
    columns = move[MOVE_COLUMN : MOVE_COLUMN + 1]  # as an array, without allocating one
    first, last = cells_of_move(trees.layout, background, front.box, limit, move)
    if first > last:
        return 0.0
    mass = _rows_in(trees.layout, background, column, first, last)
    add_cells(trees.layout, front.box, column, first, last)
    if grow(trees, goals, front, column, True):
        price = cost(front)
        worth = math.log1p((mass + 0.1) / (held[column] + 1)) / price if price > 0 else np.inf
        if worth < bar:
            roll_back(trees, front, columns)
            return worth
        if is_proved(trees, goals, front):
            commit(trees, front, columns)
            held[column] += mass
            return np.inf
    roll_back(trees, front, columns)
    move[STRIDE] = min(move[STRIDE], mass) // 2
    try_shorter = first < last and mass * _FINEST_STRIDE > held[column]
    return np.inf if try_shorter else 0.0


@by_address
class Task(NamedTuple):
    """What to do for each row."""

    parts: int
    whole: np.ndarray  # the box of all inputs
    limit: np.ndarray  # widening stays inside this box
    relaxation: float  # see `_relax_levels`. If it is above 0, the widened box is only a guess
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

    So `goals` must have level arrays that nothing else uses. Returns `end`, or the row for which
    the frontier had no room.
    """
    for row in range(first, end):
        # Load the levels even if all rows share them: an earlier search may have relaxed them.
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
    starts = task.first_column  # after the loop, those of the last stage's groups
    for stage in range(len(task.first_group) - 1):
        starts = task.first_column[task.first_group[stage] : task.first_group[stage + 1] + 1]
        if task.parts & DROP:
            drop(trees, goals, front, task.whole, starts, task.columns, losses)
    if task.relaxation > 0:  # nothing below this line is then a proof
        _relax_levels(trees, goals, front, task.relaxation)
    if task.parts & WIDEN:
        widen(trees, goals, front, background, task.whole, task.limit, scratch)
    if task.parts & MEASURE:
        measure(trees, goals, front, task.whole, starts, task.columns, losses)


@step
def _relax_levels(trees: Trees, goals: Goals, front: Frontier, share: float) -> None:
    """Lower the goals' levels in place, so that `is_proved` accepts boxes that are only guesses.

    Each bound may then fall by this share of the way down to the sum of its trees' worst leaves.
    That lasts until `search_rows` starts its next row, in this call or a later one.
    """
    for goal in range(len(front.total)):
        lowest = 0
        for unit in range(goals.first_unit[goal], goals.first_unit[goal + 1]):
            lowest += floor_of(trees, goals, unit, goals.units[unit, ROOT])
        level = front.total[goal] - int(share * (front.total[goal] - lowest))
        goals.proved_from[goal] = goals.hopeless_below[goal] = min(goals.proved_from[goal], level)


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
