"""Pairs of rows as users give them, which the whole pipeline confirms.

Two points of the trees need not be two rows, since a derived column cannot be set at will.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree._columns.tables import plain
from whytree._engine.route import sums_of
from whytree._models.examples import edit_of
from whytree._models.pair_claims import PairClaim
from whytree._models.raw_search import choices, outside, spread_over
from whytree._models.regions import Region
from whytree._models.rows import completed
from whytree._running import Deadline
from whytree._statements.conditions import Edit, Pair

_ROWS = 256
_VALUES = 24
_CONFIRMED = 8  # pairs that the whole pipeline is asked about, at most


class Trials(NamedTuple):
    """How many rows were tried, how many of them seem to break a claim, and a pair that does."""

    tried: int
    broken: int
    pair: Pair | None


def try_rows(
    claim: PairClaim,
    direction: str | None,
    region: Region,
    rows: np.ndarray,
    columns: Sequence[int],
    deadline: Deadline,
) -> Trials:
    """Move each column through its values in background rows. That can refute, but never prove."""
    ensemble = region.ensemble
    rows = spread_over(rows, _ROWS)
    broken = np.zeros(len(rows), bool)
    found = None
    for i in columns if len(rows) else ():
        allowed = replace(region.columns[i], realistic=True)
        tried = choices(allowed, ensemble.values[i], allowed.observed.median)
        if direction is not None and not allowed.column.numeric:
            tried = np.array([x for x in allowed.order if x in set(tried)], object)
        tried = spread_over(tried, _VALUES)
        if len(tried) < 2 or deadline.passed:
            continue
        values = [np.repeat(held[rows], len(tried)) for held in ensemble.values]
        values[i] = np.tile(tried, len(rows))
        margins, places = _margins(claim, direction, region, values, len(tried))
        broken |= margins < 0
        for row in margins.argsort(kind="stable")[:_CONFIRMED].tolist():
            if found is None and margins[row] < 0:
                both = [held[row * len(tried) + np.sort(places[row])] for held in values]
                moves = (edit_of(allowed, *both[i].tolist()),)
                pair = _answered(claim, both, int(rows[row]), (), moves)
                found = pair if _breaks(claim, direction, pair) else None
    return Trials(len(rows), 0 if found is None else int(broken.sum()), found)


def real_refutation(
    claim: PairClaim, direction: str | None, region: Region, pair: Pair
) -> Pair | None:
    """Return a pair that breaks a claim, if it still does once its derived values are its own.

    With no derived columns, that is the very pair that was given.
    """
    ensemble = region.ensemble
    if ensemble._front is None:
        return pair
    values = ensemble.schema.read_table(pair._rows)
    places, rows = completed(ensemble, values)
    if len(places) < 2 or outside(region, rows).any():
        return None
    changes = tuple(edit for edit in pair.changes if edit.feature not in ensemble._front.steps)
    real = _answered(claim, values, pair.source_row, changes, pair.moves)
    return real if _breaks(claim, direction, real) else None


def as_raw_rows(claim: PairClaim, pair: Pair) -> Pair | None:
    """Return a pair with the whole pipeline's rows and answers, unless that refuses them."""
    values = claim.quantity.ensemble.schema.read_table(pair._rows)
    return _answered(claim, values, pair.source_row, pair.changes, pair.moves)


def _answered(
    claim: PairClaim,
    values: Sequence[np.ndarray],
    source_row: int,
    changes: tuple[Edit, ...],
    moves: tuple[Edit, ...],
) -> Pair | None:
    ensemble = claim.quantity.ensemble
    places, rows = completed(ensemble, values)
    if len(places) < 2:
        return None
    users = replace(ensemble, live=ensemble.user_model)
    whole = replace(claim, quantity=replace(claim.quantity, ensemble=users))
    frame = ensemble.frame(values)
    try:
        first, second = map(plain, whole.answers(frame, rows.points))
    except Exception:  # steps refuse with errors of their own classes
        return None
    return Pair(
        source_row=source_row,
        changes=changes,
        moves=moves,
        predictions=(first, second),
        _rows=frame,
    )


def _breaks(claim: PairClaim, direction: str | None, pair: Pair | None) -> bool:
    """Say whether a pair, whose first row has the lower value, goes against the direction."""
    if pair is None:
        return False
    first, second = pair.predictions
    falls = claim.broken(first, second)
    rises = claim.broken(second, first)
    return bool({"increasing": falls, "decreasing": rises, None: falls or rises}[direction])


def _margins(
    claim: PairClaim, direction: str | None, region: Region, values: list[np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each run of `count` rows, the least margin of two, and which those are."""
    trees = region.ensemble.trees
    places, rows = completed(region.ensemble, values)
    sums = np.full((len(values[0]), len(trees.start)), np.nan)
    inside = np.flatnonzero(outside(region, rows) == 0)
    sums[places[inside]] = sums_of(trees, rows.points[inside])
    runs = sums.reshape(-1, count, sums.shape[1])
    rising = np.transpose(np.triu_indices(count, 1))
    falling = rising[:, ::-1]
    either = np.vstack([rising, falling])
    pairs = {"increasing": rising, "decreasing": falling, None: either}[direction]
    first, second = (runs[:, side].reshape(-1, sums.shape[1]) for side in pairs.T)
    known = ~np.isnan(first + second).any(axis=1)
    margins = np.full(len(first), np.inf)
    margins[known] = claim.margin(first[known], second[known])
    by_run = margins.reshape(len(runs), -1)
    return by_run.min(axis=1), pairs[by_run.argmin(axis=1)]
