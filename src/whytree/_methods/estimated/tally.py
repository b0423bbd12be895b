"""Count, in one pass over the drawn rows, what any change to one column of a rule would do.

A rule is one word of bins per column, or -1 for no condition.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.jit import step
from whytree._engine.records import by_address
from whytree._methods.estimated.bins import WIDTH, Bins

ROWS, ERRORS = 0, 1


@by_address
class Tally(NamedTuple):
    """One row's current rule, and the draws that it is counted on."""

    table: np.ndarray  # (draws, columns)
    wrong: np.ndarray  # (draws) uint8: the model's answer breaks the claim
    home: np.ndarray  # the row's bins
    ordered: np.ndarray
    sizes: np.ndarray
    masks: np.ndarray  # the current rule
    counts: np.ndarray  # (columns, WIDTH, 2) right and wrong rows that meet the other conditions
    line: np.ndarray  # (WIDTH + 1, 3) one column's bins in the order of taking, with running sums
    kept: np.ndarray  # (columns) scratch: those with a condition

    @classmethod
    def of(cls, bins: Bins, good: np.ndarray, home: np.ndarray) -> "Tally":
        """Set up a count on the first `len(good)` draws."""
        return cls(
            bins.table[: len(good)],
            (~good).view(np.uint8),
            home,
            bins.ordered,
            bins.sizes,
            np.empty(len(home), np.int64),
            np.empty((len(home), WIDTH, 2), np.int32),
            np.empty((WIDTH + 1, 3), np.int64),
            np.empty(len(home), np.int64),
        )


@step
def recount(tally: Tally) -> int:
    """Fill the counts, and return the rule's length."""
    table, counts, masks, length = tally.table, tally.counts, tally.masks, 0
    for column in range(len(masks)):
        tally.kept[length] = column
        length += masks[column] != -1
        for b in range(tally.sizes[column]):
            counts[column, b, 0] = counts[column, b, 1] = 0
    for row in range(len(table)):
        failed = blame = 0
        for k in range(length):
            column = tally.kept[k]
            out = 1 - ((masks[column] >> np.int64(table[row, column])) & 1)
            failed, blame = failed + out, blame + out * column
        wrong = tally.wrong[row]
        if failed == 0:
            for column in range(len(masks)):
                counts[column, table[row, column], wrong] += 1
        elif failed == 1:
            counts[blame, table[row, blame], wrong] += 1
    return length


@step
def lay_out(tally: Tally, column: int, price: float, prior: int) -> tuple[int, int, int, int, int]:
    """Put in `line` the bins of which a condition takes a run: intervals, or categories by errors.

    Each category counts `prior` more errors, which puts the rarest ones late.
    Returns their count, the row's place, and the mask, rows and errors of the bins taken anyway.
    """
    counts, line, home = tally.counts[column], tally.line, tally.home[column]
    ordered = tally.ordered[column]
    count = place = mask = rows = errors = 0
    if home < ordered:
        count, place = ordered, home
        for b in range(ordered):
            line[b, 2] = b
    else:
        count, line[0, 2] = 1, home
    for b in range(ordered, tally.sizes[column]):
        size = counts[b, 0] + counts[b, 1]
        if b == home or size == 0:
            continue
        if home >= ordered:
            at = count
            while at > 1 and _worse(counts, line[at - 1, 2], b, prior):
                line[at, 2], at = line[at - 1, 2], at - 1
            line[at, 2], count = b, count + 1
        elif size > price * counts[b, 1]:
            mask, rows, errors = mask | 1 << b, rows + size, errors + counts[b, 1]
    line[0, ROWS] = line[0, ERRORS] = 0
    for at in range(count):
        right, wrong = counts[line[at, 2], 0], counts[line[at, 2], 1]
        line[at + 1, ROWS] = line[at, ROWS] + right + wrong
        line[at + 1, ERRORS] = line[at, ERRORS] + wrong
    return count, place, mask, rows, errors


@step
def _worse(counts: np.ndarray, one: int, other: int, prior: int) -> bool:
    return (counts[one, 1] + prior) * counts[other, 0] > (counts[other, 1] + prior) * counts[one, 0]


@step
def mask_of(line: np.ndarray, start: int, end: int, mask: int) -> int:
    """Add a run of the line's bins to a mask."""
    for at in range(start, end):
        mask |= 1 << line[at, 2]
    return mask


@step
def totals(tally: Tally, column: int, mask: int) -> tuple[int, int]:
    """Return the rows and the errors of the rule, if a column had this mask."""
    rows = errors = 0
    for b in range(tally.sizes[column]):
        if mask >> b & 1:
            rows += tally.counts[column, b, 0] + tally.counts[column, b, 1]
            errors += tally.counts[column, b, 1]
    return rows, errors
