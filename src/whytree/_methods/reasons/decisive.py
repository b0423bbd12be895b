"""The fewest leading factors whose typical values change the answer, as the live model confirms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._engine.arrays import FAILS, HOLDS
from whytree._engine.route import sums_of
from whytree._methods.claims import ModelClaim, stale_model
from whytree._methods.derived.raw import raw_frame, refreshed
from whytree._methods.rows import Rows
from whytree._space.tables import plain


class Decisive(NamedTuple):
    """A changed row that gets another answer."""

    factors: int
    prediction: Any
    sums: np.ndarray
    frame: pd.DataFrame  # all that the live model was asked about
    position: int  # in that


class _Trial(NamedTuple):
    row: int
    factors: int
    sums: np.ndarray
    sure: bool  # the replayed sums leave no doubt that the answer changes


def decisive_rows(
    claims: Sequence[ModelClaim], rows: Rows, typical: Rows, ranks: np.ndarray, counts: np.ndarray
) -> dict[int, Decisive]:
    """Return what is decisive, by row. `ranks` (rows, columns) numbers the factors from 0."""
    has_front = bool(claims) and claims[0].ensemble.front is not None
    trials = (_raw_trials if has_front else _trials)(claims, rows, typical, ranks, counts)
    if not trials:
        return {}
    ensemble, chosen = claims[0].ensemble, np.array([trial.row for trial in trials])
    changed = ranks[chosen] < np.array([[trial.factors] for trial in trials])
    columns = zip(changed.T, typical.values, rows.values, strict=True)
    values = [np.where(on, new[chosen], old[chosen]) for on, new, old in columns]
    frame = raw_frame(ensemble, values) if has_front else ensemble.schema.frame(values)
    live = ensemble.as_whole.live if has_front else ensemble.live
    answers = live.answers(ensemble.schema.model_input(frame))
    found: dict[int, Decisive] = {}
    for position, (row, factors, sums, sure) in enumerate(trials):
        promise = claims[row].stated.promises[0]
        answer = plain(answers[promise.output][position])
        holds = promise._kept_by(answer)
        if holds and sure:
            raise stale_model()
        if not holds:
            answer = answer if claims[row].steady else claims[row].found(sums)
            found.setdefault(row, Decisive(factors, answer, sums, frame, position))
    return found


def _raw_trials(
    claims: Sequence[ModelClaim], rows: Rows, typical: Rows, ranks: np.ndarray, counts: np.ndarray
) -> list[_Trial]:
    """Try the factors that come before any derived one, with the derived columns following."""
    ensemble, trials = claims[0].ensemble, []
    derived = [bool(column.derived_by) for column in ensemble.columns]
    counts = np.column_stack([counts, ranks[:, derived]]).min(axis=1)
    for factors in range(1, counts.max() + 1):
        left = np.flatnonzero(counts >= factors)
        columns = zip((ranks[left] < factors).T, typical.values, rows.values, strict=True)
        places, changed = refreshed(
            ensemble, [np.where(on, new[left], old[left]) for on, new, old in columns]
        )
        sums = sums_of(ensemble.trees, changed.points)
        for row, own in zip(left[places].tolist(), sums, strict=True):
            verdict = claims[row].judge(own)
            if verdict == FAILS or (verdict != HOLDS and claims[row].steady):
                trials.append(_Trial(row, factors, own, False))
    return trials


def _trials(
    claims: Sequence[ModelClaim], rows: Rows, typical: Rows, ranks: np.ndarray, counts: np.ndarray
) -> list[_Trial]:
    """List each row's first change of the answer, after any that rounding leaves in doubt."""
    trials, left, factors = [], np.flatnonzero(counts > 0), 1
    while len(left):
        points = np.where(ranks[left] < factors, typical.points[left], rows.points[left])
        going_on = []
        for row, sums in zip(left.tolist(), sums_of(claims[0].ensemble.trees, points), strict=True):
            verdict = claims[row].judge(sums)
            if verdict == FAILS or (verdict != HOLDS and claims[row].steady):
                trials.append(_Trial(row, factors, sums, verdict == FAILS))
            if verdict != FAILS and factors < counts[row]:
                going_on.append(row)
        left, factors = np.array(going_on, np.intp), factors + 1
    return trials
