"""Beam search for the most precise rule of a given length.

A rule's score is Wilson's lower bound on its precision, so a few lucky rows do not win.
"""

import math
from typing import NamedTuple

import numpy as np

from whytree._engine.jit import kernel, step
from whytree._engine.records import by_address
from whytree._methods.deadline import Deadline
from whytree._methods.estimated.tally import ERRORS, ROWS, Tally, lay_out, mask_of, recount, totals

_BEAM = 6
_Z = 3.0  # standard errors. Many rules are tried, so it takes more than the usual two
# The precision that each must add, lest it fit noise and burden the reader.
_CONDITION_COST = 0.003
_END_COST = 0.001  # a closed end of a range
_CATEGORY_COST = 0.003  # a category that the condition names
_PRIOR_ERRORS = 4
_RETUNES = 3


class Candidate(NamedTuple):
    """A rule and its score."""

    score: float
    masks: np.ndarray
    costs: np.ndarray  # of each column's condition. The score is net of them

    @property
    def columns(self) -> tuple[int, ...]:
        """Those with a condition."""
        return tuple(np.flatnonzero(self.masks != -1).tolist())


@by_address
class Conditions(NamedTuple):
    """For each column, a mask, its cost, and the rule's bound with it, less that cost."""

    masks: np.ndarray
    costs: np.ndarray
    scores: np.ndarray


def most_precise(tally: Tally, longest: int, n_background: int, deadline: Deadline) -> np.ndarray:
    """Return the best rule found with at most `longest` conditions."""
    # Draws repeat the background's rows, and so are no more evidence than those are.
    z_squared = _Z**2 * max(1.0, len(tally.table) / n_background)
    share = 1 - float(tally.wrong.mean())
    best = Candidate(-math.inf, np.full(len(tally.home), -1), np.zeros(len(tally.home)))
    beam = [best._replace(score=share)]
    for _ in range(longest):
        longer: dict[tuple[int, ...], Candidate] = {}
        for rule in beam:
            for found in _changes(tally, rule, z_squared, rule.masks == -1, _BEAM):
                longer[found.columns] = max(found, longer.get(found.columns, found), key=_score)
        leaders = sorted(longer.values(), key=_score, reverse=True)[:_BEAM]
        beam = [_retuned(tally, rule, z_squared) for rule in leaders]
        leader = max(beam, key=_score, default=best)
        if leader.score <= best.score:
            break
        best = leader
        if deadline.passed:
            return best.masks
    return _swapped(tally, best, z_squared).masks


def _score(rule: Candidate) -> float:
    return rule.score


def _retuned(tally: Tally, rule: Candidate, z_squared: float) -> Candidate:
    """Move the rule's bounds. An early condition is often too narrow once others have joined."""
    for _ in range(_RETUNES):
        found = _changes(tally, rule, z_squared, rule.masks != -1, 1)
        if not found or found[0].score <= rule.score:
            break
        rule = found[0]
    return rule


def _swapped(tally: Tally, rule: Candidate, z_squared: float) -> Candidate:
    """Try another column in the place of each condition."""
    for column in rule.columns:
        shorter = _with(rule, column, -1, 0.0)
        others = _changes(tally, shorter, z_squared, shorter.masks == -1, 2)
        rule = max(rule, *(_retuned(tally, other, z_squared) for other in others), key=_score)
    return rule


def _changes(
    tally: Tally, rule: Candidate, z_squared: float, columns: np.ndarray, count: int
) -> list[Candidate]:
    """Return the best rules that differ from this one in one of the flagged columns."""
    tally.masks[:] = rule.masks
    best = Conditions(rule.masks.copy(), np.zeros(len(columns)), np.zeros(len(columns)))
    price = 1 / (1 - rule.score + _CONDITION_COST)
    _best_conditions(tally, columns, z_squared, price, best)
    scores = np.where(columns, best.scores + rule.costs - rule.costs.sum(), -math.inf)
    return [
        _with(rule, i, best.masks[i], best.costs[i])._replace(score=float(scores[i]))
        for i in np.argsort(-scores, kind="stable")[: min(count, columns.sum())].tolist()
    ]


def _with(rule: Candidate, column: int, mask: int, cost: float) -> Candidate:
    masks, costs = rule.masks.copy(), rule.costs.copy()
    masks[column], costs[column] = mask, cost
    return Candidate(rule.score, masks, costs)


@kernel
def _best_conditions(
    tally: Tally, columns: np.ndarray, z_squared: float, price: float, best: Conditions
) -> None:
    """Find each flagged column's best condition, or none, with the others as they are."""
    recount(tally)
    line = tally.line
    for column in range(len(columns)):
        if not columns[column]:
            continue
        rows, errors = totals(tally, column, -1)
        best.masks[column], best.scores[column] = -1, _wilson(rows, errors, z_squared)
        count, place, mask, more_rows, more_errors = lay_out(tally, column, price, _PRIOR_ERRORS)
        for start in range(place + 1):
            for end in range(count, place, -1):
                rows = more_rows + line[end, ROWS] - line[start, ROWS]
                errors = more_errors + line[end, ERRORS] - line[start, ERRORS]
                if tally.home[column] < tally.ordered[column]:
                    cost = _CONDITION_COST + _END_COST * ((start > 0) + (end < count))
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
