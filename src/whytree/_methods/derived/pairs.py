"""Pairs of raw rows that break a statement, such as monotonicity."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whytree._engine.route import sums_of
from whytree._methods.checks.statements import NoFall, Statement
from whytree._methods.derived.counterexamples import outside
from whytree._methods.derived.raw import raw_frame, refreshed
from whytree._methods.derived.search import choices, spread_over
from whytree._methods.examples import edit_of
from whytree._methods.scope import Scope
from whytree._results.pair_verdict import Pair, PairVerdict
from whytree._space.tables import plain

_ROWS = 256
_VALUES = 24
_CONFIRMED = 8  # pairs that the whole pipeline is asked about, at most


def by_trial(
    scope: Scope, statement: Statement, columns: Sequence[int], blank: PairVerdict
) -> PairVerdict:
    """Move each column through its values in real rows. That can refute, but never prove."""
    ensemble, real = scope.region.ensemble, spread_over(scope.real_rows, _ROWS)
    verdict, broken = replace(blank, status="unknown"), np.zeros(len(real), bool)
    for i in columns if len(real) else ():
        allowed = replace(scope.region.columns[i], realistic=True)
        tried = choices(allowed, ensemble.values[i], allowed.observed.median)
        if blank.direction is not None and not allowed.column.numeric:
            tried = np.array([x for x in allowed.order if x in set(tried)], object)
        tried = spread_over(tried, _VALUES)
        if len(tried) < 2 or scope.deadline.passed:
            continue
        values = [np.repeat(held[real], len(tried)) for held in ensemble.values]
        values[i] = np.tile(tried, len(real))
        margins, places = _margins(scope, statement, values, len(tried), blank.direction)
        broken |= margins < 0
        for row in margins.argsort(kind="stable")[:_CONFIRMED].tolist():
            if verdict.pair is None and margins[row] < 0:
                both = [held[row * len(tried) + np.sort(places[row])] for held in values]
                moves = (edit_of(allowed, *both[i].tolist()),)
                fields = {"source_row": int(real[row]), "changes": (), "moves": moves}
                verdict = _judged(verdict, statement, both, fields)
    if verdict.pair is None:
        return replace(verdict, rows_tried=len(real), rows_broken=0)
    return replace(verdict, rows_tried=len(real), rows_broken=int(broken.sum()))


def confirmed(scope: Scope, statement: Statement, verdict: PairVerdict) -> PairVerdict:
    """Keep a refutation only if it stands when its rows get their own derived values."""
    ensemble, pair = scope.region.ensemble, verdict.pair
    if ensemble.front is None or pair is None:
        return verdict
    values = ensemble.schema.read_table(pair._rows)
    places, rows = refreshed(ensemble, values)
    blank = replace(verdict, status="unknown", pair=None, worst=None, _curve=None)
    if len(places) < 2 or outside(scope.region, rows).any():
        return blank
    changes = tuple(edit for edit in pair.changes if edit.feature not in ensemble.front.steps)
    fields = {"source_row": pair.source_row, "changes": changes, "moves": pair.moves}
    found = _judged(blank, statement, values, fields)
    is_real = found.pair is not None and not pair.changes
    return replace(found, _curve=verdict._curve) if is_real else found


def whole_pair(statement: Statement, values: Sequence[np.ndarray], **fields: Any) -> Pair | None:
    """Return two raw rows with the whole pipeline's answers, if it takes them."""
    ensemble = statement.quantity.ensemble
    places, rows = refreshed(ensemble, values)
    if len(places) < 2:
        return None
    whole = replace(statement, quantity=replace(statement.quantity, ensemble=ensemble.as_whole))
    frame = raw_frame(ensemble, values)
    try:
        first, second = map(plain, whole.answers(frame, rows.points))
    except Exception:  # steps refuse with errors of their own classes
        return None
    return Pair(predictions=(first, second), _rows=frame, **fields)


def _judged(
    blank: PairVerdict, statement: Statement, values: Sequence[np.ndarray], fields: dict[str, Any]
) -> PairVerdict:
    """Refute the statement with two rows, the lower first, if the whole pipeline agrees."""
    pair = whole_pair(statement, values, **fields)
    if pair is None:
        return blank
    first, second = pair.predictions
    falls, rises = statement.broken(first, second), statement.broken(second, first)
    if not {"increasing": falls, "decreasing": rises, None: falls or rises}[blank.direction]:
        return blank
    worst = abs(first - second) if isinstance(statement, NoFall) else None
    return replace(blank, status="refuted", pair=pair, worst=worst)


def _margins(
    scope: Scope, statement: Statement, values: list[np.ndarray], count: int, direction: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each run of `count` rows, the least margin of two, and which those are."""
    trees = scope.region.ensemble.trees
    places, rows = refreshed(scope.region.ensemble, values)
    sums = np.full((len(values[0]), len(trees.start)), np.nan)
    inside = np.flatnonzero(outside(scope.region, rows) == 0)
    sums[places[inside]] = sums_of(trees, rows.points[inside])
    runs = sums.reshape(-1, count, sums.shape[1])
    rising = np.transpose(np.triu_indices(count, 1))
    pairs = {"increasing": rising, "decreasing": rising[:, ::-1]}.get(
        direction or "", np.vstack([rising, rising[:, ::-1]])
    )
    first, second = (runs[:, side].reshape(-1, sums.shape[1]) for side in pairs.T)
    known, margins = ~np.isnan(first + second).any(axis=1), np.full(len(first), np.inf)
    margins[known] = statement.margin(first[known], second[known])
    by_run = margins.reshape(len(runs), -1)
    return by_run.min(axis=1), pairs[by_run.argmin(axis=1)]
