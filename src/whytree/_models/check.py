"""Compare an imported model with the live one, lest a library's change yield a false proof."""

from collections.abc import Callable
from typing import Any

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, HOLDS
from whytree._engine.route import judge, path_of, sums_of
from whytree._errors import UnsupportedModelError
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.live import on_one_thread
from whytree._models.outputs import ClassOutput, Identity
from whytree._space.columns import SPELLINGS

ROWS = 250
_LINK_ERROR = 1e-5  # relative; it only has to tell one link from another


def sample_rows(count: int, most: int = ROWS) -> np.ndarray:
    """Pick rows evenly from a table."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(np.intp))


def check_import(ensemble: Ensemble, library_sums: Callable[[Any], np.ndarray], given: Any) -> None:
    """Refuse the model unless it agrees on background rows, at thresholds and on special values.

    `given` is the sample of the background in the user's own types.
    """
    rows = sample_rows(len(ensemble.points))
    _compare(ensemble, library_sums, given, ensemble.points[rows])
    rng = np.random.default_rng(0)
    tables = [_at_thresholds(ensemble, rng.choice(rows, 2 * ROWS), rng)]
    tables += [_with_loose_cells(ensemble, rng.choice(rows, ROWS), None, rng)]
    for spelling in SPELLINGS:
        tables.append(_with_loose_cells(ensemble, rng.choice(rows, ROWS), spelling, rng))
    for values in filter(None, tables):
        data = ensemble.schema.model_input(ensemble.schema.frame(values))
        _compare(ensemble, library_sums, data, points_of(ensemble.columns, values))


def _at_thresholds(ensemble: Ensemble, rows: np.ndarray, rng: np.random.Generator) -> list[Any]:
    """Move each row onto, or one float past, a threshold on one of its own paths."""
    trees, values = ensemble.trees, [held[rows] for held in ensemble.values]
    path = np.empty(trees.depth + 1, np.int64)
    for i, (row, root) in enumerate(zip(rows, rng.choice(trees.roots, len(rows)), strict=True)):
        length = path_of(trees, root, ensemble.points[row], path)
        node = trees.nodes[path[rng.integers(max(length - 1, 1))]]
        column = ensemble.columns[node[COLUMN]]
        if length > 1 and len(column.uppers) > 1:
            cut = node[CUT] if node[CUT] >= 0 else rng.integers(len(column.uppers))
            value = column.uppers[cut] if i % 2 else np.nextafter(column.uppers[cut], np.inf)
            if abs(value) < 1e30:
                values[node[COLUMN]][i] = value
    return values


def _with_loose_cells(
    ensemble: Ensemble, rows: np.ndarray, spelling: str | None, rng: np.random.Generator
) -> list[Any]:
    """Put categories, or one spelling of missing, into a third of each column's rows."""
    values, changed = [held[rows] for held in ensemble.values], False
    for column, held in zip(ensemble.columns, values, strict=True):
        cells = np.array([c for c in column.loose_cells(spelling) if column.accepted[c]], np.intp)
        if len(cells):
            chosen = np.flatnonzero(rng.random(len(rows)) < 1 / 3)
            cells = np.resize(rng.permutation(cells), len(chosen))
            held[chosen], changed = column.loose_values[cells - len(column.uppers)], True
    return values if changed else []


def _compare(
    ensemble: Ensemble, library_sums: Callable[[Any], np.ndarray], data: Any, points: np.ndarray
) -> None:
    forest, ours = ensemble.forest, sums_of(ensemble.trees, points)
    with on_one_thread():
        theirs = np.asarray(library_sums(data), np.float64)
    allowed = 0 if forest.replayable else forest.allowance / forest.trees.divisor
    if theirs.shape != ours.shape or not (np.abs(ours - theirs) <= allowed).all():
        raise _mismatch(ensemble, "raw scores")
    for output, answers in zip(ensemble.outputs, ensemble.live.answers(data), strict=True):
        if isinstance(output, ClassOutput):
            _compare_classes(ensemble, output, ours, answers)
        elif not _close(output.score.of(theirs), answers):
            raise _mismatch(ensemble, "predictions")
    scores = [getattr(output, "probabilities", ()) for output in ensemble.outputs]
    if any(score.link != Identity() for own in scores for score in own):  # else compared above
        for own, live in zip(scores, ensemble.live.probabilities(data), strict=True):
            if not all(_close(s.of(theirs) + 1, live[:, k] + 1) for k, s in enumerate(own)):
                raise _mismatch(ensemble, "probabilities")


def _close(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return np.allclose(ours, theirs, rtol=_LINK_ERROR, atol=0)


def _compare_classes(
    ensemble: Ensemble, output: ClassOutput, sums: np.ndarray, answers: np.ndarray
) -> None:
    chosen = output.decision.of(sums)
    for row in np.flatnonzero(np.array(output.classes, object)[chosen] != answers):
        goals = ensemble.forest.goals(output.decision.limits(chosen[row]))
        if all(judge(goals, goal, sums[row]) == HOLDS for goal in range(len(goals.proved_from))):
            raise _mismatch(ensemble, "classes")


def _mismatch(ensemble: Ensemble, what: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"whytree's copy of the {type(ensemble.estimator).__name__} gives other {what} than the "
        "model itself, so it will prove nothing. The library's version or one of the model's "
        "options is not supported, or the background's column types are not the training data's."
    )
