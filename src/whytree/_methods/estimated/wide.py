"""Propose the widest rules that may reach a given precision."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from whytree._methods.deadline import Deadline
from whytree._methods.estimated.climb import LENGTH_COST, Climb, climb
from whytree._methods.estimated.tally import Tally

# One candidate is sought for each of these safety margins, in standard errors of the search.
MARGINS = (0.5, 1.5, 2.5, 4.0)
_FIRST_DRAWS = 4096
_ENOUGH = 300  # rows in a rule, below which the search is repeated on all draws
_CLIMBS = 2


def widest(
    tally: Tally, precision: float, longest: int, risk: float, n_certify: int, deadline: Deadline
) -> list[np.ndarray]:
    """Return the best rule found for each margin, widest first.

    Each is to be tested on `n_certify` other draws, with this risk of a wrong bound.
    """
    prices = _prices(1 - float(tally.wrong.mean()), precision)
    for size in sorted({min(_FIRST_DRAWS, len(tally.table)), len(tally.table)}):
        first = tally._replace(table=tally.table[:size], wrong=tally.wrong[:size])
        state = Climb.of(first, _allowed(precision, risk, size, n_certify), longest)
        avoided = np.zeros(len(tally.home), bool)
        for _ in range(_CLIMBS):
            climb(state, prices, avoided)
        enough = _ENOUGH * LENGTH_COST ** (state.best[1] != -1).sum()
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
    """Prices of an error at which the odds of being right double, up to past the goal's."""
    last = 2.5 * goal / (1 - goal)
    first = min(max(1.5 * start / (1 - start + 1e-9), 1e-3), last / 4)
    return 1 + np.geomspace(first, last, 1 + int(np.log2(last / first)))
