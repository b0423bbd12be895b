"""Act on regrets and shares.

Cells that close the gap to the goal are proved and leave the box. The regrets of the others say
where to split and where a counterexample may be.
"""

import math

import numpy as np

from whytree._engine.arrays import EMPTY, Layout
from whytree._engine.boxes import set_range
from whytree._engine.jit import inline, lowest_bit, step
from whytree._engine.regret import (
    ABOVE,
    ACTIVE,
    FLIPPED,
    LEAST_SHARE,
    LOOSE,
    LOOSE_SHARE,
    LOWEST,
    LOWEST_SHARE,
    OWN,
    SHARE,
    SPLIT_COLUMN,
    SPLIT_CUT,
    SPLIT_MASK,
    UP_TO,
    Regrets,
)


@step
def settle(layout: Layout, box: np.ndarray, regrets: Regrets, gap: int) -> tuple[bool, bool]:
    """Shrink the box and propose a split. Return whether it is all proved, and if it shrank."""
    columns, certain = regrets.active[1 : regrets.active[0] + 1], 0
    for column in columns:
        regrets.totals[column, LEAST_SHARE] = _least_share(layout, column, box, regrets, gap)
        certain += regrets.totals[column, LEAST_SHARE]
    proved = shrank = False
    for column in columns:
        # What a cell's share must reach, given the least that all other columns add.
        share_gap = gap - certain + regrets.totals[column, LEAST_SHARE]
        emptied, narrowed = _settle_column(layout, column, box, regrets, gap, share_gap)
        proved, shrank = proved | emptied, shrank | narrowed
    regrets.active[0] = 0
    return proved, shrank


@inline
def _least_share(layout: Layout, column: int, box: np.ndarray, regrets: Regrets, gap: int) -> int:
    """Return the least share among a column's cells, or `gap` if that is less."""
    at, first = layout.entry[column], layout.first_cell[column]
    start, share, least = box[at], regrets.totals[column, LOWEST_SHARE], gap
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
    """Remove a column's proved cells, weigh its best split, and clear its regrets."""
    at = layout.entry[column]
    low, high = box[at], box[at + 1]
    least, cell = _trim_range(layout, column, box, regrets, gap, share_gap)
    cut, down, up = _best_cut(layout, column, low, high, box, regrets)
    loose_least, loose_cell, second, removed = _trim_loose(
        layout, column, box, regrets, gap, share_gap
    )
    if loose_cell >= 0:
        regrets.point[column] = loose_cell if loose_least < least else cell
    elif cell >= 0:
        regrets.point[column] = cell
    slack = 0.002 * gap  # so that a split that helps one side still beats none
    merit = math.sqrt((down + slack) * (up + slack)) / gap if cut >= 0 else 0.0
    if cell >= 0 and loose_cell >= 0:
        # A cut gains little on the side that keeps the missing values, so they are set apart first.
        merit = max(merit, math.sqrt((least + slack) * (loose_least + slack)) / gap)
        _propose(layout, column, regrets, merit, EMPTY - 1, loose_least < least)
    elif cut >= 0:
        _propose(layout, column, regrets, merit, cut, up < down)
    elif second < gap:
        merit = math.sqrt((loose_least + slack) * (second + slack)) / gap
        if _propose(layout, column, regrets, merit, -1, False):
            _mask_least(layout, column, box, regrets, loose_least)
    _clear_loose(layout, column, box, regrets)
    return cell < 0 and loose_cell < 0, removed or box[at] != low or box[at + 1] != high


@inline
def _trim_range(
    layout: Layout, column: int, box: np.ndarray, regrets: Regrets, gap: int, share_gap: int
) -> tuple[int, int]:
    """Cut proved cells off both ends. Return the least regret and its cell, or `gap` and -1."""
    at, first = layout.entry[column], layout.first_cell[column]
    start, regret = box[at], regrets.totals[column, LOWEST]
    share = regrets.totals[column, LOWEST_SHARE]
    low, high, least, cell = EMPTY, -1, gap, -1
    while start <= box[at + 1]:
        end = _next_mark(regrets.marks, first + start, first + box[at + 1]) - first
        if regret < gap and share < share_gap:
            low, high = min(low, start), end
            if regret < least:
                least, cell = regret, (start + end) >> 1
        regret += regrets.steps[first + end, ABOVE] - regrets.steps[first + end, UP_TO]
        share += regrets.steps[first + end, SHARE]
        start = end + 1
    set_range(box, at, low, high)
    return least, cell


@inline
def _best_cut(
    layout: Layout, column: int, start: int, last: int, box: np.ndarray, regrets: Regrets
) -> tuple[int, int, int]:
    """Return the cut that raises both sides' bounds the most, and by how much; clear the steps."""
    at, first = layout.entry[column], layout.first_cell[column]
    down, up = regrets.totals[column, LOWEST], 0
    best, best_cut, best_down, best_up = 0.0, -1, 0, 0
    while start <= last:
        cut = _next_mark(regrets.marks, first + start, first + last) - first
        up += regrets.steps[first + cut, ABOVE]
        product = (down + 1.0) * (up + 1.0)
        if product > best and box[at] <= cut < box[at + 1]:
            best, best_cut, best_down, best_up = product, cut, down, up
        down -= regrets.steps[first + cut, UP_TO]
        _clear_steps(regrets, first + cut)
        regrets.marks[(first + cut) >> 6] &= ~(1 << ((first + cut) & 63))
        start = cut + 1
    return best_cut, best_down, best_up


@inline
def _trim_loose(
    layout: Layout, column: int, box: np.ndarray, regrets: Regrets, gap: int, share_gap: int
) -> tuple[int, int, int, bool]:
    """Remove proved bits. Return the least regret, its cell, the next higher, and if any went."""
    at, first = layout.entry[column], layout.first_cell[column]
    least, best, second, removed = gap, -1, gap, False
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
                least, best, second = regret, cell, least
            elif least < regret < second:
                second = regret
            bits &= bits - 1
    return least, best, second, removed


@inline
def _propose(
    layout: Layout, column: int, regrets: Regrets, merit: float, cut: int, flipped: bool
) -> bool:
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
    at, first = layout.entry[column], layout.first_cell[column] + layout.ranged[column]
    for word in range(layout.entry[column + 1] - at - 2):
        bits = box[at + 2 + word]
        while bits != 0:
            own = regrets.steps[first + 64 * word + lowest_bit(bits), OWN]
            if regrets.totals[column, LOOSE] + own == least:
                regrets.split[SPLIT_MASK + word] |= bits & -bits
            bits &= bits - 1


@inline
def _clear_loose(layout: Layout, column: int, box: np.ndarray, regrets: Regrets) -> None:
    at, first = layout.entry[column], layout.first_cell[column] + layout.ranged[column]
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
