"""Branch and bound for the cheapest point at which every goal fails.

It adds a knapsack to the prover's bound. A tree's *gain* is how far a change of leaf would lower
the sum. Each gain is shared among the columns that would have to change for it. The cost that is
left, the *slack*, allows only a few more changes, so only the largest few columns' gains count.

`revert` and `approach` make a failing point cheaper, by moving it back towards the row.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import DOUBTFUL, EMPTY, FAILS, Goals, Layout, Trees
from whytree._engine.boxes import set_range
from whytree._engine.branch import (
    ASK,
    GOING,
    NO_ROOM,
    PAUSED,
    PROVED,
    REFUTED,
    Stack,
    divide,
    ensure_split,
    tighten,
    try_point,
)
from whytree._engine.jit import inline, int64, kernel, lowest_bit, step
from whytree._engine.leaves import (
    END,
    NEXT,
    SCORE,
    START,
    TRAIL_COUNT,
    WORK,
    Leaves,
    next_reached,
    relink,
    unlink,
)
from whytree._engine.regret import FLIPPED, SPLIT_COLUMN, SPLIT_CUT, SPLIT_MASK, Regrets
from whytree._engine.route import judge, lead_of, point_sums

# Fields of a column's scratch:
#   _LEAST       the least cost of its cells in the box
#   _STEP        the least cost of changing it, and _LOOSE_STEP of changing it to a loose cell
#   _GAIN        how far a change may lower the bound, and _TREE_GAIN the present tree's part
_LEAST, _STEP, _LOOSE_STEP, _GAIN, _TREE_GAIN = range(5)


class Costs(NamedTuple):
    """What each cell costs. Along a range, the cost never falls with the distance from `anchor`."""

    cells: np.ndarray
    anchor: np.ndarray  # (columns) the cheapest ranged cell
    own: np.ndarray  # (columns) the cell that is no change, or -1 if the column must change
    most_changes: int
    taken: np.ndarray  # (sets, columns) a point may not change all the columns of one of these
    best: np.ndarray  # (1) only points cheaper than this are sought
    point: np.ndarray  # the cheapest point of the box at hand
    scratch: np.ndarray  # (columns, 5)


@kernel
def search(
    trees: Trees,
    goals: Goals,
    leaves: Leaves,
    regrets: Regrets,
    stack: Stack,
    costs: Costs,
    until: int,
) -> int:
    """Like `branch.search`, but REFUTED and ASK report `costs.point`, and their box is done."""
    status = GOING
    while status == GOING:
        if stack.height[0] == 0:
            return PROVED
        if leaves.counters[WORK] >= until:
            return PAUSED
        if stack.height[0] == len(stack.boxes):
            return NO_ROOM
        status = _expand(trees, goals, leaves, regrets, stack, costs)
    return status


@step
def _expand(
    trees: Trees, goals: Goals, leaves: Leaves, regrets: Regrets, stack: Stack, costs: Costs
) -> int:
    """Discard, shrink or split the top box, or report its cheapest point."""
    box = stack.boxes[stack.height[0] - 1]
    layout = trees.layout
    relink(leaves, box[-1])
    slack, more = afford(layout, costs, box)
    leaves.counters[WORK] += 4 * len(costs.own)
    column = -1
    done = slack <= 0
    for goal in range(len(goals.proved_from)):
        if not done:
            done, column = _knapsack(layout, goals, goal, leaves, box, costs, slack, more, column)
    box[-1] = leaves.counters[TRAIL_COUNT]
    shrank = False
    if not done:
        done, shrank = tighten(trees, goals, leaves, regrets, box, stack.nodes)
    if done or shrank:  # a box that only shrank stays on top, and is priced again
        stack.height[0] -= done
        return GOING
    outcome = try_point(trees, goals, leaves, costs.point, box, stack.sums)
    if outcome != FAILS:
        if column >= 0:
            _split_off_own(layout, costs, box, column, regrets.split)
        if column >= 0 or ensure_split(trees, goals, leaves, regrets, costs.point, box, outcome):
            divide(trees, regrets.split, stack)
            return GOING
    stack.height[0] -= 1
    if outcome == FAILS:
        return REFUTED
    return ASK if outcome == DOUBTFUL else GOING


@kernel
def afford(layout: Layout, costs: Costs, box: np.ndarray) -> tuple[float, int]:
    """Find the box's cheapest point, and remove the cells that are too costly.

    Returns the slack, and how many more columns can change. A slack of 0 rules the box out.
    """
    slack = costs.best[0]
    more = costs.most_changes
    for column in range(len(costs.own)):
        _price_column(layout, costs, box, column)
        slack -= costs.scratch[column, _LEAST]
        more -= costs.point[column] != costs.own[column]
    if slack <= 0 or more < 0 or _changes_taken_set(costs):
        return 0.0, 0
    least_step = np.inf
    for column in range(len(costs.own)):
        kept = costs.point[column] == costs.own[column]
        room = 0.0 if kept and more == 0 else slack
        _trim(layout, costs, box, column, costs.scratch[column, _LEAST] + room)
        if kept:
            least_step = min(least_step, costs.scratch[column, _STEP])
    affordable = int(min(more, slack / least_step)) if least_step < np.inf else 0
    return slack, affordable


@inline
def _price_column(layout: Layout, costs: Costs, box: np.ndarray, column: int) -> None:
    """Put a column's cheapest cell in `costs.point`, and its costs in `costs.scratch`."""
    at = layout.entry[column]
    own = costs.own[column]
    cells = costs.cells[layout.first_cell[column] :]
    least = any_step = loose_step = np.inf
    cheapest = -1
    if box[at] <= box[at + 1]:
        cheapest = min(max(costs.anchor[column], box[at]), box[at + 1])
        least = cells[cheapest]
        for cell in range(max(cheapest - 1, box[at]), min(cheapest + 1, box[at + 1]) + 1):
            any_step = any_step if cell == own else min(any_step, cells[cell])
    for word in range(at + 2, layout.entry[column + 1]):
        bits = box[word]
        while bits != 0:
            cell = layout.ranged[column] + 64 * (word - at - 2) + lowest_bit(bits)
            if cells[cell] < least:
                least = cells[cell]
                cheapest = cell
            loose_step = loose_step if cell == own else min(loose_step, cells[cell])
            bits &= bits - 1
    costs.point[column] = cheapest
    costs.scratch[column, _LEAST] = least
    costs.scratch[column, _STEP] = min(any_step, loose_step)
    costs.scratch[column, _LOOSE_STEP] = loose_step


@inline
def _changes_taken_set(costs: Costs) -> bool:
    """Say whether `costs.point` changes all the columns of one of the sets in `costs.taken`."""
    for taken in costs.taken:
        all_changed = True
        for column in range(len(taken)):
            all_changed &= not taken[column] or costs.point[column] != costs.own[column]
        if all_changed:
            return True
    return False


@inline
def _trim(layout: Layout, costs: Costs, box: np.ndarray, column: int, most: float) -> None:
    """Remove a column's cells that cost more than `most`."""
    at = layout.entry[column]
    cells = costs.cells[layout.first_cell[column] :]
    if box[at] <= box[at + 1]:
        start = min(max(costs.anchor[column], box[at]), box[at + 1])
        low = _furthest(cells, start, box[at], most)
        high = _furthest(cells, start, box[at + 1], most)
        set_range(box, at, low, high if cells[start] <= most else -1)
    for word in range(at + 2, layout.entry[column + 1]):
        bits = box[word]
        while bits != 0:
            if cells[layout.ranged[column] + 64 * (word - at - 2) + lowest_bit(bits)] > most:
                box[word] ^= bits & -bits
            bits &= bits - 1


@inline
def _furthest(cells: np.ndarray, good: int, end: int, most: float) -> int:
    """Return the last cell on the way from `good` to `end` that costs at most `most`."""
    if cells[end] <= most:
        return end
    while abs(end - good) > 1:
        middle = (good + end) >> 1
        good, end = (middle, end) if cells[middle] <= most else (good, middle)
    return good


@step
def _knapsack(
    layout: Layout,
    goals: Goals,
    goal: int,
    leaves: Leaves,
    box: np.ndarray,
    costs: Costs,
    slack: float,
    more: int,
    chosen: int,
) -> tuple[bool, int]:
    """Say whether every affordable point meets the goal. Also return the column to split on."""
    gains = costs.scratch[:, _GAIN]
    for column in range(len(gains)):
        gains[column] = 0.0
    bound = 0
    for unit in range(goals.first_unit[goal], goals.first_unit[goal + 1]):
        base = _unchanged_leaf(layout, leaves, unit, box, costs, slack, more)
        bound += leaves.rows[base, SCORE]
        _share_gains(layout, leaves, unit, base, box, costs)
    total = 0.0
    for i in range(min(more, len(gains))):
        best = 0
        for column in range(len(gains)):
            best = column if gains[column] > gains[best] else best
        if gains[best] <= 0:
            break
        chosen = best if i == 0 and chosen < 0 else chosen
        total += gains[best]
        gains[best] = 0.0
    return bound - goals.proved_from[goal] >= total * (1 + 1e-9), chosen


@inline
def _unchanged_leaf(
    layout: Layout,
    leaves: Leaves,
    unit: int,
    box: np.ndarray,
    costs: Costs,
    slack: float,
    more: int,
) -> int:
    """Return the worst leaf that needs no further column changed, or else the unit's own row.

    Worse leaves that cost too much, or change too many columns, are unlinked on the way.
    """
    row = unit
    while True:
        leaf = next_reached(layout, leaves, row, box)
        if leaf < 0:
            return unit
        extra, changes = _price_leaf(layout, leaves, leaf, box, costs)
        if extra > slack or changes > more:
            unlink(leaves, row, leaves.rows[leaf, NEXT])
        elif changes == 0:
            return leaf
        else:
            row = leaf


@inline
def _price_leaf(
    layout: Layout, leaves: Leaves, leaf: int, box: np.ndarray, costs: Costs
) -> tuple[float, int]:
    """Return the least that a leaf adds to the box's cost, and how many more columns it changes."""
    pool = leaves.pool
    i = leaves.rows[leaf, START]
    extra = 0.0
    changes = 0
    while i < leaves.rows[leaf, END]:
        column = pool[i]
        at, end = layout.entry[column], layout.entry[column + 1]
        if not _admits(layout, pool, i, costs.point[column]):
            low = max(pool[i + 1], box[at])
            high = min(pool[i + 2], box[at + 1])
            least = np.inf
            if low <= high:
                cell = min(max(costs.anchor[column], low), high)
                least = costs.cells[layout.first_cell[column] + cell]
            for word in range(2, end - at):
                if pool[i + 1 + word] & box[at + word]:
                    least = min(least, costs.scratch[column, _LOOSE_STEP])
            extra += least - costs.scratch[column, _LEAST]
            changes += costs.point[column] == costs.own[column]
        i += 1 + end - at
    leaves.counters[WORK] += 2
    return extra, changes


@inline
def _admits(layout: Layout, pool: np.ndarray, i: int, cell: int) -> bool:
    """Say whether the requirement at `pool[i]` holds a cell."""
    bit = cell - layout.ranged[pool[i]]
    if bit < 0:
        return (pool[i + 1] <= cell) & (cell <= pool[i + 2])
    return (pool[i + 3 + (bit >> 6)] >> (bit & 63)) & 1 != 0


@inline
def _share_gains(
    layout: Layout, leaves: Leaves, unit: int, base: int, box: np.ndarray, costs: Costs
) -> None:
    """Add to each column's gain the largest share that it has in one of this tree's leaves."""
    scratch = costs.scratch
    for adding in (False, True):  # first find this tree's gains, then add them to the totals
        leaf = leaves.rows[unit, NEXT]
        while leaf >= 0 and leaf != base:
            changes = 1 if adding else _price_leaf(layout, leaves, leaf, box, costs)[1]
            share = (leaves.rows[base, SCORE] - leaves.rows[leaf, SCORE]) / changes
            i = leaves.rows[leaf, START]
            while i < leaves.rows[leaf, END]:
                column = leaves.pool[i]
                own = costs.own[column]
                if adding:
                    scratch[column, _GAIN] += scratch[column, _TREE_GAIN]
                    scratch[column, _TREE_GAIN] = 0.0
                elif costs.point[column] == own and not _admits(layout, leaves.pool, i, own):
                    scratch[column, _TREE_GAIN] = max(scratch[column, _TREE_GAIN], share)
                i += 1 + layout.entry[column + 1] - layout.entry[column]
            leaf = leaves.rows[leaf, NEXT]


@inline
def _split_off_own(
    layout: Layout, costs: Costs, box: np.ndarray, column: int, split: np.ndarray
) -> None:
    """Split the box so that one side changes the column, and search that side first."""
    at = layout.entry[column]
    own = costs.own[column]
    words = layout.entry[column + 1] - at - 2
    bit = own - layout.ranged[column]
    split[SPLIT_COLUMN], split[SPLIT_CUT], split[FLIPPED] = column, -1, 1
    for word in range(words):
        split[SPLIT_MASK + word] = 0
    if bit >= 0:
        split[SPLIT_MASK + (bit >> 6)] = 1 << (bit & 63)
    elif box[at + 1] > own:
        split[SPLIT_CUT] = own
    elif box[at] < own:  # here the own cell is on the right instead
        split[SPLIT_CUT] = own - 1
        split[FLIPPED] = 0
    else:  # the range is the own cell alone, so it goes left and the loose cells go right
        split[SPLIT_CUT] = EMPTY - 1


@kernel
def excess(trees: Trees, goals: Goals, point: np.ndarray, sums: np.ndarray) -> float:
    """Return the least amount by which a goal fails at a point, or -1 if some goal may hold."""
    point_sums(trees, point, sums)
    least = np.inf
    for goal in range(len(goals.proved_from)):
        if judge(goals, goal, sums) != FAILS:
            return -1.0
        least = min(least, goals.fails_below[goal] - lead_of(goals, goal, sums))
    return least


@kernel
def revert(
    trees: Trees,
    goals: Goals,
    point: np.ndarray,
    home: np.ndarray,
    saving: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Put columns back to `home` for as long as every goal still fails.

    `saving` is what putting each column back would save, and is overwritten. Columns are tried in
    order of their saving per unit of `excess` lost. Returns about how many points were tried.
    """
    before = excess(trees, goals, point, sums)
    tried = 1
    for column in range(len(point)):
        if point[column] == home[column]:
            saving[column] = -1.0
        else:
            after = _excess_with(trees, goals, point, column, home[column], sums)
            saving[column] /= max(before - after, 0.0) + 1e-3 * before + 1e-300
            tried += 2
    for _ in range(len(point)):
        best = 0
        for column in range(len(point)):
            best = column if saving[column] > saving[best] else best
        if saving[best] < 0:
            break
        if _excess_with(trees, goals, point, best, home[best], sums) >= 0:
            point[best] = home[best]
        saving[best] = -1.0
    return tried


@kernel
def approach(
    trees: Trees, goals: Goals, point: np.ndarray, home: np.ndarray, sums: np.ndarray
) -> None:
    """Move each ranged column towards `home` by bisection, while every goal still fails."""
    for column in range(len(point)):
        too_near = int64(home[column])
        if max(point[column], too_near) < trees.layout.ranged[column]:
            while abs(point[column] - too_near) > 1:
                middle = (point[column] + too_near) // 2
                if _excess_with(trees, goals, point, column, middle, sums) >= 0:
                    point[column] = middle
                else:
                    too_near = middle


@step
def _excess_with(
    trees: Trees, goals: Goals, point: np.ndarray, column: int, cell: int, sums: np.ndarray
) -> float:
    """Return the `excess` that the point would have with another cell in one column."""
    former = point[column]
    point[column] = cell
    found = excess(trees, goals, point, sums)
    point[column] = former
    return found
