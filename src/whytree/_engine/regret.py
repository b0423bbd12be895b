"""Look one step ahead, at how far the bound would rise if a column were fixed to a cell.

That rise is the cell's *regret*. Regrets of different columns cannot be added, since they may count
the same rise of the same tree. So each rise is also divided among its columns, into *shares*, and
those can: the bound plus the shares of a point's cells is still at most the point's sum.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import EMPTY, Goals, Layout
from whytree._engine.boxes import entry_of, has_cell
from whytree._engine.jit import choose, count_bits, index, inline, lowest_bit, step
from whytree._engine.leaves import END, NEXT, SCORE, START, WORK, Leaves, next_reached
from whytree._engine.records import by_address

_LOOKAHEAD = 12  # leaves per tree. Stopping early only makes regrets smaller, which is safe

# Fields of a cell's steps. A ranged cell holds the regret that is added to the cells up to it, the
# regret added to those above it, and how the share changes after it. A loose cell holds what is
# added to its own regret and to its own share.
UP_TO, ABOVE, SHARE = range(3)
OWN = UP_TO
# Fields of a column's totals: regret and share of the box's lowest cell and of each loose cell.
ACTIVE, LOWEST, LOWEST_SHARE, LOOSE, LOOSE_SHARE, LEAST_SHARE, _REQUIREMENT, _MISSES = range(8)
# Fields of a split, whose mask follows. The left side is the more promising unless FLIPPED.
SPLIT_COLUMN, SPLIT_CUT, FLIPPED, SPLIT_MASK = range(4)


@by_address
class Regrets(NamedTuple):
    """Scratch space, all zeros between uses, and the findings of the last use."""

    steps: np.ndarray  # (cells, 3)
    marks: np.ndarray  # one bit per cell that has steps
    totals: np.ndarray  # (columns, 8)
    active: np.ndarray  # the columns that have regrets
    open: np.ndarray  # the columns in which the present tree's leaves leave cells uncovered
    covered: np.ndarray  # a box of the cells that those leaves cover
    split: np.ndarray
    merit: np.ndarray  # (1) of the split, or 0 if there is none
    point: np.ndarray  # the cells of least regret

    @classmethod
    def empty(cls, layout: Layout) -> "Regrets":
        """Make the scratch space."""
        columns, cells = len(layout.ranged), int(layout.first_cell[-1])
        return cls(
            np.zeros((cells, 3), np.int64),
            np.zeros(cells // 64 + 1, np.int64),
            np.zeros((columns, 8), np.int64),
            np.zeros(columns + 1, np.int64),
            np.zeros(columns, np.int64),
            np.zeros(layout.entry[-1], np.int64),
            np.zeros(SPLIT_MASK + int(np.diff(layout.entry).max()), np.int64),
            np.zeros(1),
            np.zeros(columns, np.int32),
        )


@step
def bound_of(layout: Layout, goals: Goals, goal: int, leaves: Leaves, box: np.ndarray) -> int:
    """Return the sum of the worst leaves that the box reaches."""
    bound = 0
    for unit in range(goals.first_unit[goal], goals.first_unit[goal + 1]):
        leaf = next_reached(layout, leaves, unit, box)
        bound += leaves.rows[leaf if leaf >= 0 else unit, SCORE]
    return bound


@step
def add_regrets(
    layout: Layout,
    goals: Goals,
    goal: int,
    leaves: Leaves,
    box: np.ndarray,
    regrets: Regrets,
    gap: int,
) -> None:
    """Work out regrets and shares, right after `bound_of` fell `gap` short of the goal."""
    for unit in range(index(goals.first_unit[goal]), goals.first_unit[goal + 1]):
        _add_unit(layout, leaves, unit, box, regrets, gap)
    leaves.counters[WORK] += 8 * regrets.active[0]


@inline
def _add_unit(
    layout: Layout, leaves: Leaves, unit: int, box: np.ndarray, regrets: Regrets, gap: int
) -> None:
    """Go down a tree's list. Cells that no leaf so far covers pay each rise in the score."""
    leaf = leaves.rows[unit, NEXT]
    if leaf < 0:
        return
    n_open, worst = _open_columns(layout, leaves, leaf, box, regrets), leaves.rows[leaf, SCORE]
    level = worst
    for _ in range(_LOOKAHEAD):
        if n_open == 0:
            break
        leaves.counters[WORK] += n_open
        leaf = next_reached(layout, leaves, leaf, box)
        score = leaves.rows[leaf if leaf >= 0 else unit, SCORE]
        if score > level:
            _share_out(layout, box, regrets, n_open, score - level)
            level = score
        if leaf < 0 or level - worst >= gap:
            break
        n_open = _cover(layout, leaves, leaf, box, regrets, n_open)


@inline
def _share_out(layout: Layout, box: np.ndarray, regrets: Regrets, n_open: int, rise: int) -> None:
    """Charge a rise to the open columns.

    Any division into shares is valid. One is of most use where the worst point known would pay it.
    """
    n_missing = 0
    for i in range(n_open):
        column = index(regrets.open[i])
        misses = not has_cell(layout, regrets.covered, column, regrets.point[column])
        regrets.totals[column, _MISSES] = misses
        n_missing += misses
    share = rise if n_open == 1 else rise // (n_missing if n_missing > 0 else n_open)
    for i in range(n_open):
        column = index(regrets.open[i])
        pays = (regrets.totals[column, _MISSES] != 0) | (n_missing == 0)
        _charge(layout, column, box, regrets, rise, choose(pays, share, 0))


@inline
def _open_columns(
    layout: Layout, leaves: Leaves, leaf: int, box: np.ndarray, regrets: Regrets
) -> int:
    i, n_open = index(leaves.rows[leaf, START]), 0
    while i < leaves.rows[leaf, END]:
        column = index(leaves.pool[i])
        at, end = entry_of(layout, column)
        regrets.covered[at], regrets.covered[at + 1] = EMPTY, -1
        for word in range(at + 2, end):
            regrets.covered[word] = 0
        regrets.open[n_open] = column
        n_open += _extend(leaves.pool, i + 1, at, end, box, regrets.covered)
        i = index(i + 1 + end - at)
    return n_open


@inline
def _cover(
    layout: Layout, leaves: Leaves, leaf: int, box: np.ndarray, regrets: Regrets, n_open: int
) -> int:
    """Add a leaf's cells to the covered ones, and return how many columns stay open."""
    for k in range(n_open):
        regrets.totals[regrets.open[k], _REQUIREMENT] = -1
    i = index(leaves.rows[leaf, START])
    while i < leaves.rows[leaf, END]:
        column = index(leaves.pool[i])
        regrets.totals[column, _REQUIREMENT] = i
        i = index(i + 1 + layout.entry[column + 1] - layout.entry[column])
    still_open = 0
    for k in range(n_open):
        column = index(regrets.open[k])
        i = regrets.totals[column, _REQUIREMENT]
        if i >= 0:
            at, end = entry_of(layout, column)
            regrets.open[still_open] = column
            still_open += _extend(leaves.pool, i + 1, at, end, box, regrets.covered)
    return still_open


@inline
def _extend(pool: np.ndarray, i: int, at: int, end: int, box: np.ndarray, cov: np.ndarray) -> bool:
    """Cover a requirement's cells, a range by its hull. Say whether any cell stays uncovered."""
    low, high = max(pool[i], box[at]), min(pool[i + 1], box[at + 1])
    if low <= high:
        cov[at], cov[at + 1] = min(cov[at], low), max(cov[at + 1], high)
    uncovered = 0
    for word in range(at + 2, end):
        cov[word] |= pool[index(i + word - at)]
        uncovered |= box[word] & ~cov[word]
    return (uncovered != 0) | (cov[at] > box[at]) | (cov[at + 1] < box[at + 1])


@inline
def _charge(
    layout: Layout, column: int, box: np.ndarray, regrets: Regrets, rise: int, share: int
) -> None:
    """Add to the regret and the share of a column's uncovered cells."""
    at, first, covered = index(layout.entry[column]), layout.first_cell[column], regrets.covered
    if not regrets.totals[column, ACTIVE]:
        regrets.totals[column, ACTIVE] = 1
        regrets.active[0] += 1
        regrets.active[regrets.active[0]] = column
    if covered[at] > box[at]:
        _add_step(regrets, index(first + min(covered[at] - 1, box[at + 1])), UP_TO, rise, -share)
        regrets.totals[column, LOWEST] += rise
        regrets.totals[column, LOWEST_SHARE] += share
    if 0 <= covered[at + 1] < box[at + 1]:
        _add_step(regrets, index(first + covered[at + 1]), ABOVE, rise, share)
    # Where most bits are uncovered, it is quicker to charge all and refund the rest.
    excess = 0
    for word in range(at + 2, layout.entry[column + 1]):
        excess += count_bits(box[word] & ~covered[word]) - count_bits(box[word] & covered[word])
    regrets.totals[column, LOOSE] += choose(excess > 0, rise, 0)
    regrets.totals[column, LOOSE_SHARE] += choose(excess > 0, share, 0)
    flip, sign = choose(excess > 0, 0, -1), choose(excess > 0, -1, 1)
    for word in range(at + 2, layout.entry[column + 1]):
        bits = box[word] & (covered[word] ^ flip)
        while bits != 0:
            cell = index(first + layout.ranged[column] + 64 * (word - at - 2) + lowest_bit(bits))
            regrets.steps[cell, OWN] += sign * rise
            regrets.steps[cell, SHARE] += sign * share
            bits &= bits - 1


@inline
def _add_step(regrets: Regrets, cell: int, side: int, rise: int, share: int) -> None:
    regrets.steps[cell, side] += rise
    regrets.steps[cell, SHARE] += share
    regrets.marks[cell >> 6] |= 1 << (cell & 63)
