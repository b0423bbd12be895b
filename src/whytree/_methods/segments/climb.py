"""The kernel that improves one rule, a column at a time.

Each row has a gain, positive or negative, and each condition a fee. A rule is worth the gains of
its rows less its fees. It is one word of bins per column, or ANY for no condition.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.jit import count_bits, inline, int64, kernel, step
from whytree._methods.segments.bins import FIRST, MISSING, OTHER

ANY = -1
# A row's `misses` adds MISS + column for each condition that it fails. So it is 0 inside the rule,
# and under 2 * MISS it names the one column that keeps the row out.
MISS = 1 << 20
EXTRA = 0.3  # the fee for a second bound, a further category or "or missing", in conditions


class Table(NamedTuple):
    """The binned rows of a search."""

    by_row: np.ndarray  # (rows, columns) uint8
    by_column: np.ndarray  # its transpose
    sizes: np.ndarray  # bins per column
    numeric: np.ndarray
    tally: np.ndarray  # scratch: (columns, bins) gains of the rows that meet the other conditions


@kernel
def climb(
    table: Table,
    gains: np.ndarray,
    fee: float,
    masks: np.ndarray,
    misses: np.ndarray,
    allowed: np.ndarray,
    longest: int,
    moves: int,
) -> int:
    """Make the best change to an allowed column, up to `moves` times. Return how many were made."""
    for made in range(moves):
        _tally(table, gains, misses)
        length = 0
        for mask in masks:
            length += mask != ANY
        best, best_column, best_mask = 1e-6 * fee, -1, ANY
        for column in range(len(masks)):
            if allowed[column] and (masks[column] != ANY or length < longest):
                mask = _best_mask(table, column, fee)
                gain = _worth(table, column, mask, fee) - _worth(table, column, masks[column], fee)
                if gain > best:
                    best, best_column, best_mask = gain, column, mask
        if best_column < 0:
            return made
        set_mask(table, masks, misses, best_column, best_mask)
    return moves


@kernel
def set_mask(table: Table, masks: np.ndarray, misses: np.ndarray, column: int, mask: int) -> None:
    """Change one condition of a rule."""
    bins, old = table.by_column[column], masks[column]
    for row in range(len(misses)):
        shift = np.int64(bins[row])
        misses[row] += ((old >> shift & 1) - (mask >> shift & 1)) * (MISS + column)
    masks[column] = mask


@kernel
def cost(table: Table, column: int, mask: int) -> float:
    """Return how much there is to read in a condition: 1 for one bound or one category."""
    if mask == ANY:
        return 0.0
    count = table.sizes[column] - FIRST
    taken = count_bits(mask >> FIRST)
    if table.numeric[column]:
        parts = 2 - (mask >> FIRST & 1) - (mask >> (table.sizes[column] - 1) & 1) if taken else 0
        parts += mask >> MISSING & 1
    elif mask >> OTHER & 1:  # it lists the categories that it leaves out
        parts = count - taken
    else:
        parts = taken + (mask >> MISSING & 1)
    return 1 + EXTRA * max(parts - 1, 0)


@step
def _tally(table: Table, gains: np.ndarray, misses: np.ndarray) -> None:
    tally, bins = table.tally, table.by_row
    for column in range(len(tally)):
        for b in range(table.sizes[column]):
            tally[column, b] = 0.0
    for row in range(len(gains)):
        gain, missed = gains[row], misses[row]
        if missed >= 2 * MISS or gain == 0:
            continue
        if missed == 0:
            for column in range(len(tally)):
                tally[column, bins[row, column]] += gain
        else:
            tally[missed - MISS, bins[row, missed - MISS]] += gain


@step
def _worth(table: Table, column: int, mask: int, fee: float) -> float:
    total = -fee * cost(table, column, mask)
    for b in range(table.sizes[column]):
        if mask >> b & 1:
            total += table.tally[column, b]
    return total


@step
def _best_mask(table: Table, column: int, fee: float) -> int:
    tally, size, extra = table.tally[column], table.sizes[column], EXTRA * fee
    if table.numeric[column]:
        one, other = _best_range(tally, size, extra), 1 << MISSING
    else:
        one, other = _best_listed(tally, size, extra), _best_excluded(tally, size, extra)
    best, most = ANY, _worth(table, column, int64(ANY), fee)
    for mask in (one, other):  # on a tie, "is a" reads better than "is not b"
        worth = _worth(table, column, mask, fee)
        if worth > most + 1e-6 * fee:
            best, most = mask, worth
    return best


@step
def _best_range(tally: np.ndarray, size: int, extra: float) -> int:
    """Return the run of bins with the greatest sum, after a fee for each closed end."""
    best, mask, start, running = -np.inf, 0, FIRST, 0.0
    for b in range(FIRST, size):
        if running < -extra:
            start, running = b, -extra
        running += tally[b]
        closed = running if b == size - 1 else running - extra
        if closed > best:
            best, mask = closed, (2 << b) - (1 << start)
    return mask | _bit(MISSING, tally[MISSING] > extra)


@step
def _best_listed(tally: np.ndarray, size: int, extra: float) -> int:
    mask, top = 0, MISSING
    for b in range(size):
        if b != OTHER:
            mask |= _bit(b, tally[b] > extra)
            top = b if tally[b] > tally[top] else top
    return mask | 1 << top


@step
def _best_excluded(tally: np.ndarray, size: int, extra: float) -> int:
    mask = 1 << OTHER | _bit(MISSING, tally[MISSING] > 0)
    for b in range(FIRST, size):
        mask |= _bit(b, tally[b] >= -extra)
    return mask


@inline
def _bit(place: int, on: bool) -> int:
    return 1 << place if on else 0
