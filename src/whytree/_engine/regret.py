"""Look one step ahead, at how far the bound would rise if a column were fixed to a cell.

That rise is the cell's *regret*. Regrets of different columns cannot be added, since they may count
the same rise of the same tree. So each tree's rise is also divided among its columns, into
*shares*. Shares can be added: the bound plus the shares of a point's cells is at most its sum.

The *gap* is how far the bound falls short of the goal. A cell whose regret or share closes the gap
is proved, and leaves the box. The regrets of the other cells say where to split the box, and where
a counterexample may be.
"""

import math
from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import EMPTY, Goals, Layout
from whytree._engine.boxes import entry_of, has_cell, set_range
from whytree._engine.jit import choose, count_bits, index, inline, lowest_bit, step
from whytree._engine.leaves import END, NEXT, SCORE, START, WORK, Leaves, next_reached
from whytree._engine.records import by_address

_LOOKAHEAD = 12  # leaves per tree. Stopping early only makes regrets smaller, which is safe

# Fields of a cell's row in `Regrets.steps`. Along a range, regrets are stored as differences:
#   UP_TO  a regret that this cell and all lower ones have
#   ABOVE  a regret that all higher cells have
#   SHARE  how the share changes from this cell to the next
# For a loose cell, OWN and SHARE are what it has beyond its column's LOOSE and LOOSE_SHARE.
UP_TO, ABOVE, SHARE = range(3)
OWN = UP_TO
# Fields of a column's row in `Regrets.totals`. LOWEST is the regret of the range's lowest cell, and
# LOOSE one that all loose cells have. LOWEST_SHARE and LOOSE_SHARE are the same for shares. The
# last two fields are scratch for `_cover` and `_share_out`.
ACTIVE, LOWEST, LOWEST_SHARE, LOOSE, LOOSE_SHARE, LEAST_SHARE, _REQUIREMENT, _MISSES = range(8)
# Fields of a split. Its mask starts at SPLIT_MASK. The left side is searched first, unless FLIPPED.
SPLIT_COLUMN, SPLIT_CUT, FLIPPED, SPLIT_MASK = range(4)
_RANGE_LEFT, _RANGE_RIGHT = EMPTY - 1, -1  # cuts that send the whole range to one side


@by_address
class Regrets(NamedTuple):
    """Scratch space, all zeros between uses, and the findings of the last use."""

    steps: np.ndarray  # (cells, 3)
    marks: np.ndarray  # one bit per cell that has steps
    totals: np.ndarray  # (columns, 8)
    active: np.ndarray  # a count, and then the columns that have regrets
    open: np.ndarray  # the columns in which the present tree's leaves leave cells uncovered
    covered: np.ndarray  # a box of the cells that those leaves cover
    split: np.ndarray
    merit: np.ndarray  # (1) of the split, or 0 if there is none
    point: np.ndarray  # the cells of least regret

    @classmethod
    def empty(cls, layout: Layout) -> "Regrets":
        """Make the scratch space."""
        columns = len(layout.ranged)
        cells = int(layout.first_cell[-1])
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
    """Add one tree's regrets, going down its leaves from the worst.

    A cell is *covered* once one of the leaves so far admits it. An uncovered cell cannot reach any
    of them, so each rise from one leaf's score to the next adds to its regret. A column is *open*
    while it has uncovered cells.
    """
    leaf = leaves.rows[unit, NEXT]
    if leaf < 0:
        return
    n_open = _open_columns(layout, leaves, leaf, box, regrets)
    worst = leaves.rows[leaf, SCORE]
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
    """Add a rise to the regrets of the open columns, and divide it into their shares.

    Any division is valid. The rise goes to the columns in which `regrets.point`, the worst point
    known, is uncovered, since that raises the bound where it is lowest. With none, it goes to all.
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
        gets_share = (regrets.totals[column, _MISSES] != 0) | (n_missing == 0)
        _add_to_uncovered(layout, column, box, regrets, rise, choose(gets_share, share, 0))


@inline
def _open_columns(
    layout: Layout, leaves: Leaves, leaf: int, box: np.ndarray, regrets: Regrets
) -> int:
    """Cover the cells of a tree's worst leaf, and return how many columns are open."""
    i = index(leaves.rows[leaf, START])
    n_open = 0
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
        if i >= 0:  # else the leaf does not test the column, and so covers all of it
            at, end = entry_of(layout, column)
            regrets.open[still_open] = column
            still_open += _extend(leaves.pool, i + 1, at, end, box, regrets.covered)
    return still_open


@inline
def _extend(
    pool: np.ndarray, i: int, at: int, end: int, box: np.ndarray, covered: np.ndarray
) -> bool:
    """Cover the cells of the requirement at `pool[i]`. Say whether any cell stays uncovered.

    The covered range grows to the hull of both ranges.
    """
    low, high = max(pool[i], box[at]), min(pool[i + 1], box[at + 1])
    if low <= high:
        covered[at] = min(covered[at], low)
        covered[at + 1] = max(covered[at + 1], high)
    uncovered = 0
    for word in range(at + 2, end):
        covered[word] |= pool[index(i + word - at)]
        uncovered |= box[word] & ~covered[word]
    return (uncovered != 0) | (covered[at] > box[at]) | (covered[at + 1] < box[at + 1])


@inline
def _add_to_uncovered(
    layout: Layout, column: int, box: np.ndarray, regrets: Regrets, rise: int, share: int
) -> None:
    at = index(layout.entry[column])
    first = layout.first_cell[column]
    covered = regrets.covered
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
    # If most loose cells are uncovered, it is quicker to add to all and subtract from the covered.
    excess = 0
    for word in range(at + 2, layout.entry[column + 1]):
        excess += count_bits(box[word] & ~covered[word]) - count_bits(box[word] & covered[word])
    regrets.totals[column, LOOSE] += choose(excess > 0, rise, 0)
    regrets.totals[column, LOOSE_SHARE] += choose(excess > 0, share, 0)
    flip = choose(excess > 0, 0, -1)
    sign = choose(excess > 0, -1, 1)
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


@step
def settle(layout: Layout, box: np.ndarray, regrets: Regrets, gap: int) -> tuple[bool, bool]:
    """Shrink the box and propose a split. Return whether it is all proved, and if it shrank."""
    columns = regrets.active[1 : regrets.active[0] + 1]
    least_total = 0
    for column in columns:
        regrets.totals[column, LEAST_SHARE] = _least_share(layout, column, box, regrets, gap)
        least_total += regrets.totals[column, LEAST_SHARE]
    proved = shrank = False
    for column in columns:
        # What a cell's share must reach, given the least that all other columns add.
        share_gap = gap - least_total + regrets.totals[column, LEAST_SHARE]
        emptied, narrowed = _settle_column(layout, column, box, regrets, gap, share_gap)
        proved |= emptied
        shrank |= narrowed
    regrets.active[0] = 0
    return proved, shrank


@inline
def _least_share(layout: Layout, column: int, box: np.ndarray, regrets: Regrets, gap: int) -> int:
    """Return the least share among a column's cells, or `gap` if that is less."""
    at = layout.entry[column]
    first = layout.first_cell[column]
    start = box[at]
    share = regrets.totals[column, LOWEST_SHARE]
    least = gap
    while start <= box[at + 1]:
        end = _next_mark(regrets.marks, first + start, first + box[at + 1]) - first
        least = min(least, share)
        share += regrets.steps[first + end, SHARE]
        start = end + 1
    for word in range(at + 2, layout.entry[column + 1]):
        bits = box[word]
        while bits != 0:
            cell = first + layout.ranged[column] + 64 * (word - at - 2) + lowest_bit(bits)
            least = min(least, regrets.totals[column, LOOSE_SHARE] + regrets.steps[cell, SHARE])
            bits &= bits - 1
    return least


@inline
def _next_mark(marks: np.ndarray, cell: int, last: int) -> int:
    """Return the first marked cell from `cell` on, or `last` if none comes before it."""
    bits = marks[cell >> 6] >> (cell & 63)
    while bits == 0:
        cell = (cell | 63) + 1
        if cell > last:
            return last
        bits = marks[cell >> 6]
    return min(cell + lowest_bit(bits), last)


@step
def _settle_column(
    layout: Layout, column: int, box: np.ndarray, regrets: Regrets, gap: int, share_gap: int
) -> tuple[bool, bool]:
    """Remove a column's proved cells, propose its best split, and clear its regrets.

    Returns whether the column is now empty, and whether it lost any cell.
    """
    at = layout.entry[column]
    old_low, old_high = box[at], box[at + 1]
    range_least, range_cell = _trim_range(layout, column, box, regrets, gap, share_gap)
    cut, left_rise, right_rise = _best_cut(layout, column, old_low, old_high, box, regrets)
    loose_least, loose_cell, loose_second, lost_loose = _trim_loose(
        layout, column, box, regrets, gap, share_gap
    )
    emptied = range_cell < 0 and loose_cell < 0
    if not emptied:
        regrets.point[column] = loose_cell if loose_least < range_least else range_cell
    # Each split puts first the side whose bound rises less, where a counterexample is likelier.
    merit = _merit(left_rise, right_rise, gap) if cut >= 0 else 0.0
    if range_cell >= 0 and loose_cell >= 0:
        # Part the range from the loose cells first: a cut gains little on the side that keeps them.
        merit = max(merit, _merit(range_least, loose_least, gap))
        _propose(layout, column, regrets, merit, _RANGE_LEFT, loose_least < range_least)
    elif cut >= 0:  # only a range is left
        _propose(layout, column, regrets, merit, cut, right_rise < left_rise)
    elif loose_second < gap:  # only loose cells are left, and their regrets differ
        merit = _merit(loose_least, loose_second, gap)
        if _propose(layout, column, regrets, merit, _RANGE_RIGHT, False):
            _mask_least(layout, column, box, regrets, loose_least)
    _clear_loose_and_totals(layout, column, box, regrets)
    return emptied, lost_loose or box[at] != old_low or box[at + 1] != old_high


@inline
def _merit(left_rise: int, right_rise: int, gap: int) -> float:
    """Rate a split by the geometric mean of its sides' rises, as a share of the gap."""
    slack = 0.002 * gap  # so that a split that helps one side still beats none
    return math.sqrt((left_rise + slack) * (right_rise + slack)) / gap


@inline
def _trim_range(
    layout: Layout, column: int, box: np.ndarray, regrets: Regrets, gap: int, share_gap: int
) -> tuple[int, int]:
    """Cut proved cells off both ends. Return the least regret and its cell, or `gap` and -1."""
    at = layout.entry[column]
    first = layout.first_cell[column]
    start = box[at]
    regret = regrets.totals[column, LOWEST]
    share = regrets.totals[column, LOWEST_SHARE]
    low = EMPTY
    high = -1
    least = gap
    cell = -1
    while start <= box[at + 1]:
        end = _next_mark(regrets.marks, first + start, first + box[at + 1]) - first
        if regret < gap and share < share_gap:
            low, high = min(low, start), end
            if regret < least:
                least = regret
                cell = (start + end) >> 1
        regret += regrets.steps[first + end, ABOVE] - regrets.steps[first + end, UP_TO]
        share += regrets.steps[first + end, SHARE]
        start = end + 1
    set_range(box, at, low, high)
    return least, cell


@inline
def _best_cut(
    layout: Layout, column: int, start: int, last: int, box: np.ndarray, regrets: Regrets
) -> tuple[int, int, int]:
    """Return the cut that raises both sides' bounds the most, or -1, and those two rises.

    `start..last` is the range before it was trimmed. The same pass clears its steps and marks.
    """
    at = layout.entry[column]
    first = layout.first_cell[column]
    left_rise = regrets.totals[column, LOWEST]
    right_rise = 0
    best, best_cut, best_left, best_right = 0.0, -1, 0, 0
    while start <= last:
        cut = _next_mark(regrets.marks, first + start, first + last) - first
        right_rise += regrets.steps[first + cut, ABOVE]
        product = (left_rise + 1.0) * (right_rise + 1.0)
        if product > best and box[at] <= cut < box[at + 1]:
            best, best_cut, best_left, best_right = product, cut, left_rise, right_rise
        left_rise -= regrets.steps[first + cut, UP_TO]
        _clear_steps(regrets, first + cut)
        regrets.marks[(first + cut) >> 6] &= ~(1 << ((first + cut) & 63))
        start = cut + 1
    return best_cut, best_left, best_right


@inline
def _trim_loose(
    layout: Layout, column: int, box: np.ndarray, regrets: Regrets, gap: int, share_gap: int
) -> tuple[int, int, int, bool]:
    """Remove the loose cells that are proved.

    Returns the least regret, its cell, the next higher regret, and whether any cell was removed.
    A regret that does not exist is `gap`, and its cell -1.
    """
    at = layout.entry[column]
    first = layout.first_cell[column]
    least = gap
    best = -1
    second = gap
    removed = False
    for word in range(at + 2, layout.entry[column + 1]):
        bits = box[word]
        while bits != 0:
            cell = layout.ranged[column] + 64 * (word - at - 2) + lowest_bit(bits)
            regret = regrets.totals[column, LOOSE] + regrets.steps[first + cell, OWN]
            share = regrets.totals[column, LOOSE_SHARE] + regrets.steps[first + cell, SHARE]
            if regret >= gap or share >= share_gap:
                box[word] ^= bits & -bits
                _clear_steps(regrets, first + cell)
                removed = True
            elif regret < least:
                second = least
                least = regret
                best = cell
            elif least < regret < second:
                second = regret
            bits &= bits - 1
    return least, best, second, removed


@inline
def _propose(
    layout: Layout, column: int, regrets: Regrets, merit: float, cut: int, flipped: bool
) -> bool:
    """Take a split if it has more merit than the best so far, and say whether it has."""
    if merit <= regrets.merit[0]:
        return False
    regrets.merit[0] = merit
    split = regrets.split
    split[SPLIT_COLUMN], split[SPLIT_CUT], split[FLIPPED] = column, cut, flipped
    for word in range(layout.entry[column + 1] - layout.entry[column] - 2):
        split[SPLIT_MASK + word] = 0
    return True


@inline
def _mask_least(layout: Layout, column: int, box: np.ndarray, regrets: Regrets, least: int) -> None:
    """Send the loose cells of least regret to the left of the split."""
    at = layout.entry[column]
    first = layout.first_cell[column] + layout.ranged[column]
    for word in range(layout.entry[column + 1] - at - 2):
        bits = box[at + 2 + word]
        while bits != 0:
            own = regrets.steps[first + 64 * word + lowest_bit(bits), OWN]
            if regrets.totals[column, LOOSE] + own == least:
                regrets.split[SPLIT_MASK + word] |= bits & -bits
            bits &= bits - 1


@inline
def _clear_loose_and_totals(layout: Layout, column: int, box: np.ndarray, regrets: Regrets) -> None:
    at = layout.entry[column]
    first = layout.first_cell[column] + layout.ranged[column]
    for word in range(layout.entry[column + 1] - at - 2):
        bits = box[at + 2 + word]
        while bits != 0:
            _clear_steps(regrets, first + 64 * word + lowest_bit(bits))
            bits &= bits - 1
    for field in (ACTIVE, LOWEST, LOWEST_SHARE, LOOSE, LOOSE_SHARE):
        regrets.totals[column, field] = 0


@inline
def _clear_steps(regrets: Regrets, cell: int) -> None:
    regrets.steps[cell, UP_TO] = regrets.steps[cell, ABOVE] = regrets.steps[cell, SHARE] = 0
