"""Local search for wide rules with few errors among the drawn rows.

The climb changes one column at a time to maximise `rows - price * errors`, at rising prices. On
its way it notes the best rule that stays within each table of allowed errors.
"""

from typing import NamedTuple

import numpy as np

from whytree._engine.jit import kernel, step
from whytree._engine.records import by_address
from whytree._methods.estimated.tally import ERRORS, ROWS, Tally, lay_out, mask_of, recount, totals

LENGTH_COST = 0.8  # a rule's score is multiplied by this for each condition
_END_COST = 0.985  # and by this for each closed end of a range, which may fit noise
_FEE = 0.03  # the share of the agreeing rows that a new condition must gain in the climb
_MOVES = 4  # per price


@by_address
class Climb(NamedTuple):
    """One row's search."""

    tally: Tally
    allowed: np.ndarray  # (margins, draws + 1) errors by number of rows, loosest margin first
    longest: int
    best: np.ndarray  # (margins, columns)
    scores: np.ndarray  # (margins) 0 until a rule is found

    @classmethod
    def of(cls, tally: Tally, allowed: np.ndarray, longest: int) -> "Climb":
        """Set up a search."""
        best = np.full((len(allowed), len(tally.home)), -1)
        return cls(tally, allowed, longest, best, np.zeros(len(allowed)))


@kernel
def climb(state: Climb, prices: np.ndarray, avoided: np.ndarray) -> None:
    """Climb from the empty rule. Its first column is none of `avoided`, and is added to them."""
    for column in range(len(state.tally.masks)):
        state.tally.masks[column] = -1
    length, first = _count(state), True
    for price in prices:
        for _ in range(_MOVES):
            column, mask = _best_move(state, price, length, avoided, first)
            if column < 0:
                break
            avoided[column] |= first
            state.tally.masks[column], first = mask, False
            length = _count(state)


@step
def _count(state: Climb) -> int:
    """Fill the tally, note the best rules one change away, and return the rule's length."""
    masks, length = state.tally.masks, recount(state.tally)
    for column in range(len(masks)):
        if masks[column] != -1 or length < state.longest:
            _note_best(state, column, length - (masks[column] != -1))
    return length


@step
def _note_best(state: Climb, column: int, others: int) -> None:
    """Note the widest allowed rules that differ from the current one in this column."""
    line, weight = state.tally.line, LENGTH_COST**others
    rows, errors = totals(state.tally, column, -1)
    for margin in range(len(state.scores)):
        if errors <= state.allowed[margin, rows] and rows * weight > state.scores[margin]:
            _keep(state, margin, rows * weight, column, -1)
    price = state.allowed.shape[1] / (max(state.allowed[0, -1], 0) + 1)
    count, place, mask, more_rows, more_errors = lay_out(state.tally, column, price, 0)
    for start in range(place + 1):
        for end in range(count, place, -1):
            rows = more_rows + line[end, ROWS] - line[start, ROWS]
            errors = more_errors + line[end, ERRORS] - line[start, ERRORS]
            score = rows * weight * LENGTH_COST
            if score <= state.scores[-1]:
                break
            score *= (_END_COST if start > 0 else 1.0) * (_END_COST if end < count else 1.0)
            for margin in range(len(state.scores)):
                if errors > state.allowed[margin, rows]:
                    break
                if score > state.scores[margin]:
                    _keep(state, margin, score, column, mask_of(line, start, end, mask))


@step
def _keep(state: Climb, margin: int, score: float, column: int, mask: int) -> None:
    for other in range(len(state.tally.masks)):
        state.best[margin, other] = state.tally.masks[other]
    state.best[margin, column], state.scores[margin] = mask, score


@step
def _best_move(
    state: Climb, price: float, length: int, avoided: np.ndarray, first: bool
) -> tuple[int, int]:
    """Return the column, or -1, and the new mask that gain the most."""
    best, best_column, best_mask = 0.0, -1, -1
    for column in range(len(state.tally.masks)):
        new = state.tally.masks[column] == -1
        if (new and length >= state.longest) or (first and avoided[column]):
            continue
        rows, errors = totals(state.tally, column, state.tally.masks[column])
        now, fee = rows - price * errors, _FEE * (rows - errors)
        gain, mask = _best_run(state, column, price)
        gain -= now + (fee if new else 0.1 * fee)
        rows, errors = totals(state.tally, column, -1)
        if not new and rows - price * errors + 0.5 * fee - now > gain:
            gain, mask = rows - price * errors + 0.5 * fee - now, -1
        if gain > best:
            best, best_column, best_mask = gain, column, mask
    return best_column, best_mask


@step
def _best_run(state: Climb, column: int, price: float) -> tuple[float, int]:
    line = state.tally.line
    count, place, mask, rows, errors = lay_out(state.tally, column, price, 0)
    start, end, low, high = 0, count, np.inf, -np.inf
    for at in range(count + 1):
        value = line[at, ROWS] - price * line[at, ERRORS]
        if at <= place and value < low:
            start, low = at, value
        elif at > place and value >= high:
            end, high = at, value
    return high - low + rows - price * errors, mask_of(line, start, end, mask)
