"""Propose estimated rules: the widest of a given precision, or the most precise of a given size.

`widest` climbs: it changes one column at a time to maximise `rows - price * errors`, at rising
prices. On its way it notes, for each safety margin, the widest rule that has few enough errors.

`most_precise` is a beam search. It scores a rule by Wilson's lower bound on its precision, so a few
lucky rows do not win.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from whytree._engine.jit import kernel, step
from whytree._engine.records import by_address
from whytree._methods.rules.counts import (
    ERRORS,
    ROWS,
    ErrorCounts,
    line_up,
    mask_of,
    recount,
    totals,
)
from whytree._proofs.bins import ANY, length_of, move_tallied, set_mask
from whytree._running import Deadline

_LENGTH_COST = 0.8  # a rule's score is multiplied by this for each condition
_END_COST = 0.985  # and by this for each closed end of a range, which may fit noise
_FEE = 0.03  # the share of the agreeing rows that a new condition must gain in the climb
_MOVES = 4  # per price

# One candidate is sought for each of these safety margins, in standard errors of the search.
MARGINS = (0.5, 1.5, 2.5, 4.0)
_FIRST_DRAWS = 4096
_ENOUGH = 300  # rows in a rule, below which the search is repeated on all draws
_CLIMBS = 2

_BEAM = 6
_Z = 3.0  # standard errors. Many rules are tried, so it takes more than the usual two
# The precision that each part of a rule must add. Less may be noise, and burdens the reader.
_CONDITION_COST = 0.003
_PRECISE_END_COST = 0.001  # a closed end of a range
_CATEGORY_COST = 0.003  # a category that the condition names
_PRIOR_ERRORS = 4  # see `line_up`
_RETUNES = 3  # how often a rule's bounds are moved after a condition has joined


@by_address
class RuleClimb(NamedTuple):
    """One row's search."""

    counts: ErrorCounts
    allowed: np.ndarray  # (margins, draws + 1) errors by number of rows, loosest margin first
    longest: int
    best: np.ndarray  # (margins, columns)
    scores: np.ndarray  # (margins) 0 until a rule is found

    @classmethod
    def of(cls, counts: ErrorCounts, allowed: np.ndarray, longest: int) -> "RuleClimb":
        """Set up a search."""
        best = np.full((len(allowed), len(counts.home)), ANY)
        return cls(counts, allowed, longest, best, np.zeros(len(allowed)))


@kernel
def climb(state: RuleClimb, prices: np.ndarray, avoided: np.ndarray) -> None:
    """Climb from the counted empty rule. Its first column is none of `avoided`, and joins them."""
    counts = state.counts
    length = _look_around(state)
    first = True
    for price in prices:
        for _ in range(_MOVES):
            column, mask = _best_move(state, price, length, avoided, first)
            if column < 0:
                break
            avoided[column] |= first
            move_tallied(counts.draws, counts.rule, counts.weights, counts.tally, column, mask)
            first = False
            length = _look_around(state)


@step
def _look_around(state: RuleClimb) -> int:
    """Note the best rules one change away, and return the rule's length."""
    masks = state.counts.rule.masks
    length = length_of(state.counts.rule)
    for column in range(len(masks)):
        if masks[column] != ANY or length < state.longest:
            _note_best(state, column, length - (masks[column] != ANY))
    return length


@step
def _note_best(state: RuleClimb, column: int, others: int) -> None:
    """Note the widest allowed rules that differ from the current one in this column."""
    line = state.counts.line
    weight = _LENGTH_COST**others
    rows, errors = totals(state.counts, column, ANY)
    for margin in range(len(state.scores)):
        if errors <= state.allowed[margin, rows] and rows * weight > state.scores[margin]:
            _keep(state, margin, rows * weight, column, ANY)
    price = state.allowed.shape[1] / (max(state.allowed[0, -1], 0) + 1)
    count, place, mask, more_rows, more_errors = line_up(state.counts, column, price, 0)
    for start in range(place + 1):
        for end in range(count, place, -1):
            rows = more_rows + line[end, ROWS] - line[start, ROWS]
            errors = more_errors + line[end, ERRORS] - line[start, ERRORS]
            score = rows * weight * _LENGTH_COST
            if score <= state.scores[-1]:
                break
            score *= (_END_COST if start > 0 else 1.0) * (_END_COST if end < count else 1.0)
            for margin in range(len(state.scores)):
                if errors > state.allowed[margin, rows]:
                    break
                if score > state.scores[margin]:
                    _keep(state, margin, score, column, mask_of(line, start, end, mask))


@step
def _keep(state: RuleClimb, margin: int, score: float, column: int, mask: int) -> None:
    for other in range(len(state.counts.rule.masks)):
        state.best[margin, other] = state.counts.rule.masks[other]
    state.best[margin, column] = mask
    state.scores[margin] = score


@step
def _best_move(
    state: RuleClimb, price: float, length: int, avoided: np.ndarray, first: bool
) -> tuple[int, int]:
    """Return the column, or -1, and the new mask that gain the most."""
    best, best_column, best_mask = 0.0, -1, ANY
    for column in range(len(state.counts.rule.masks)):
        new = state.counts.rule.masks[column] == ANY
        if (new and length >= state.longest) or (first and avoided[column]):
            continue
        rows, errors = totals(state.counts, column, state.counts.rule.masks[column])
        now = rows - price * errors
        fee = _FEE * (rows - errors)
        gain, mask = _best_run(state, column, price)
        gain -= now + (fee if new else 0.1 * fee)
        rows, errors = totals(state.counts, column, ANY)
        if not new and rows - price * errors + 0.5 * fee - now > gain:
            gain = rows - price * errors + 0.5 * fee - now
            mask = ANY
        if gain > best:
            best, best_column, best_mask = gain, column, mask
    return best_column, best_mask


@step
def _best_run(state: RuleClimb, column: int, price: float) -> tuple[float, int]:
    """Return the highest `rows - price * errors` of a condition on a column, and its mask."""
    line = state.counts.line
    count, place, mask, rows, errors = line_up(state.counts, column, price, 0)
    start, end = 0, count
    low, high = np.inf, -np.inf
    for at in range(count + 1):
        value = line[at, ROWS] - price * line[at, ERRORS]
        if at <= place and value < low:
            start, low = at, value
        elif at > place and value >= high:
            end, high = at, value
    return high - low + rows - price * errors, mask_of(line, start, end, mask)


def widest(
    counts: ErrorCounts,
    precision: float,
    longest: int,
    risk: float,
    n_certify: int,
    deadline: Deadline,
) -> list[np.ndarray]:
    """Return the best rule found for each margin, widest first.

    Each is to be tested on `n_certify` other draws, with this risk of a wrong bound.
    """
    prices = _prices(counts.base_rate, precision)
    for size in sorted({min(_FIRST_DRAWS, counts.n_draws), counts.n_draws}):
        empty = counts.first(size)
        recount(empty)
        state = RuleClimb.of(empty, _allowed(precision, risk, size, n_certify), longest)
        avoided = np.zeros(len(counts.home), bool)
        for _ in range(_CLIMBS):
            climb(state._replace(counts=empty.copy()), prices, avoided)
        enough = _ENOUGH * _LENGTH_COST ** (state.best[1] != ANY).sum()
        if state.scores[1] >= enough or deadline.passed:
            break
    return list({masks.tobytes(): masks for masks in state.best[state.scores > 0]}.values())


@lru_cache(maxsize=8)
def _allowed(precision: float, risk: float, size: int, n_certify: int) -> np.ndarray:
    """For each margin and number of rows in a search of this size, the errors that may pass."""
    expected = np.arange(size + 1) * (1 - precision)
    margins = np.array(MARGINS)[:, None] - ndtri(risk) * np.sqrt(size / n_certify)
    return np.floor(expected - margins * np.sqrt(expected * precision)).astype(np.int32)


def _prices(start: float, goal: float) -> np.ndarray:
    """Return prices of an error that double, from the empty rule's odds to past the goal's."""
    last = 2.5 * goal / (1 - goal)
    first = min(max(1.5 * start / (1 - start + 1e-9), 1e-3), last / 4)
    return 1 + np.geomspace(first, last, 1 + int(np.log2(last / first)))


class Candidate(NamedTuple):
    """A rule and its score."""

    score: float
    masks: np.ndarray
    costs: np.ndarray  # of each column's condition. The score is net of them

    @property
    def columns(self) -> tuple[int, ...]:
        """The columns that have a condition."""
        return tuple(np.flatnonzero(self.masks != ANY).tolist())


@by_address
class _BestConditions(NamedTuple):
    """For each column, a mask, its cost, and the rule's bound with it, less that cost."""

    masks: np.ndarray
    costs: np.ndarray
    scores: np.ndarray


def most_precise(
    counts: ErrorCounts, longest: int, n_background: int, deadline: Deadline
) -> np.ndarray:
    """Return the best rule found with at most `longest` conditions."""
    # Draws repeat the background's rows, and so are no more evidence than those are.
    z_squared = _Z**2 * max(1.0, counts.n_draws / n_background)
    share = counts.base_rate
    best = Candidate(-math.inf, np.full(len(counts.home), ANY), np.zeros(len(counts.home)))
    beam = [best._replace(score=share)]
    for _ in range(longest):
        longer: dict[tuple[int, ...], Candidate] = {}
        for rule in beam:
            for found in _changes(counts, rule, z_squared, rule.masks == ANY, _BEAM):
                longer[found.columns] = max(found, longer.get(found.columns, found), key=_score)
        leaders = sorted(longer.values(), key=_score, reverse=True)[:_BEAM]
        beam = [_retuned(counts, rule, z_squared) for rule in leaders]
        leader = max(beam, key=_score, default=best)
        if leader.score <= best.score:
            break
        best = leader
        if deadline.passed:
            return best.masks
    return _swapped(counts, best, z_squared).masks


def _score(rule: Candidate) -> float:
    return rule.score


def _retuned(counts: ErrorCounts, rule: Candidate, z_squared: float) -> Candidate:
    """Move the rule's bounds. An early condition is often too narrow once others have joined."""
    for _ in range(_RETUNES):
        found = _changes(counts, rule, z_squared, rule.masks != ANY, 1)
        if not found or found[0].score <= rule.score:
            break
        rule = found[0]
    return rule


def _swapped(counts: ErrorCounts, rule: Candidate, z_squared: float) -> Candidate:
    """Try another column in the place of each condition."""
    for column in rule.columns:
        shorter = _with(rule, column, ANY, 0.0)
        others = _changes(counts, shorter, z_squared, shorter.masks == ANY, 2)
        rule = max(rule, *(_retuned(counts, other, z_squared) for other in others), key=_score)
    return rule


def _changes(
    counts: ErrorCounts, rule: Candidate, z_squared: float, columns: np.ndarray, count: int
) -> list[Candidate]:
    """Return the best rules that differ from this one in one of the flagged columns."""
    best = _BestConditions(rule.masks.copy(), np.zeros(len(columns)), np.zeros(len(columns)))
    price = 1 / (1 - rule.score + _CONDITION_COST)
    _best_conditions(counts, columns, z_squared, price, best)
    scores = np.where(columns, best.scores + rule.costs - rule.costs.sum(), -math.inf)
    return [
        _with(rule, i, best.masks[i], best.costs[i])._replace(score=float(scores[i]))
        for i in np.argsort(-scores, kind="stable")[: min(count, columns.sum())].tolist()
    ]


def _with(rule: Candidate, column: int, mask: int, cost: float) -> Candidate:
    masks = rule.masks.copy()
    costs = rule.costs.copy()
    masks[column] = mask
    costs[column] = cost
    return Candidate(rule.score, masks, costs)


@kernel
def _best_conditions(
    counts: ErrorCounts, columns: np.ndarray, z_squared: float, price: float, best: _BestConditions
) -> None:
    """Find each flagged column's best condition, or none, with the others as `best` has them."""
    for column in range(len(columns)):
        set_mask(counts.draws, counts.rule, column, best.masks[column])
    recount(counts)
    line = counts.line
    for column in range(len(columns)):
        if not columns[column]:
            continue
        rows, errors = totals(counts, column, ANY)
        best.masks[column] = ANY
        best.scores[column] = _wilson(rows, errors, z_squared)
        count, place, mask, more_rows, more_errors = line_up(counts, column, price, _PRIOR_ERRORS)
        for start in range(place + 1):
            for end in range(count, place, -1):
                rows = more_rows + line[end, ROWS] - line[start, ROWS]
                errors = more_errors + line[end, ERRORS] - line[start, ERRORS]
                if counts.home[column] < counts.ordered[column]:
                    cost = _CONDITION_COST + _PRECISE_END_COST * ((start > 0) + (end < count))
                else:
                    cost = _CONDITION_COST + _CATEGORY_COST * min(end, count - end)
                score = _wilson(rows, errors, z_squared) - cost
                if score > best.scores[column]:
                    best.masks[column] = mask_of(line, start, end, mask)
                    best.scores[column], best.costs[column] = score, cost


@step
def _wilson(rows: int, errors: int, z_squared: float) -> float:
    right = rows - errors
    spread = math.sqrt(z_squared * (right * errors / max(rows, 1) + z_squared / 4))
    return (right + z_squared / 2 - spread) / (rows + z_squared)
