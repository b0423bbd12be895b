"""Compare an imported model with the live one, lest a library's change yield a false proof."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from whytree._engine.route import sums_of
from whytree._errors import UnsupportedModelError
from whytree._models.agreement import other_answers, other_probabilities
from whytree._models.check_rows import Values, at_leaves, near_the_background, sample_rows
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.live import on_one_thread
from whytree._models.outputs import Identity, one_sum

_EXACT = 4  # rows on which a link is held to its stated error


def check_import(ensemble: Ensemble, library_sums: Callable[[Any], np.ndarray], given: Any) -> None:
    """Refuse the model unless it agrees on background rows, at its leaves and on special values.

    `given` is the sample of the background in the user's own types.
    """
    points = ensemble.points[sample_rows(len(ensemble.points))]
    _compare(ensemble, library_sums, given, points, _EXACT)
    for data, points in _trials(ensemble):
        _compare(ensemble, library_sums, data, points, 0)


def _trials(ensemble: Ensemble, *first: Values) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield blocks of the model's input, with their cells, on which a wrong copy would show."""
    schema = ensemble.schema
    rng = np.random.default_rng(0)
    for values in chain(first, near_the_background(ensemble, rng), at_leaves(ensemble, rng)):
        for start in range(0, len(values[0]), ensemble.block_rows):
            block = [held[start : start + ensemble.block_rows] for held in values]
            yield schema.model_input(schema.frame(block)), points_of(schema.columns, block)


def _compare(
    ensemble: Ensemble,
    library_sums: Callable[[Any], np.ndarray],
    data: Any,
    points: np.ndarray,
    exact: int,
) -> None:
    forest, live, ours = ensemble.forest, ensemble.live, sums_of(ensemble.trees, points)
    with on_one_thread():
        theirs = np.asarray(library_sums(data), np.float64)
    allowed = 0 if forest.replayable else forest.allowance / forest.trees.divisor
    if theirs.shape != ours.shape or not (np.abs(ours - theirs) <= allowed).all():
        raise _mismatch(ensemble, "raw scores")
    scores = [score for output in live.outputs for score in output.probabilities]
    linked = any(
        one_sum(score).link != Identity() for score in scores
    )  # else they are the raw scores
    _compare_answers(ensemble, data, theirs, exact, linked)


def check_answers(ensemble: Ensemble, check_parts: Callable[[Any, np.ndarray], None]) -> None:
    """Refuse a model of several ensembles, each checked already, unless they are joined rightly.

    `check_parts` gets each block of input with its sums, since a vote hides the numbers under it.
    """
    rows = sample_rows(len(ensemble.points))
    linked = any(output.probabilities for output in ensemble.outputs)
    exact = _EXACT
    for data, points in _trials(ensemble, [held[rows] for held in ensemble.values]):
        sums = sums_of(ensemble.trees, points)
        _compare_answers(ensemble, data, sums, exact, linked)
        check_parts(data, sums)
        exact = 0


def check_at_time(ensemble: Ensemble) -> None:
    """Refuse a survival forest whose curves were misread. Its trees were checked already."""
    schema, rows = ensemble.schema, sample_rows(len(ensemble.points))[: ensemble.block_rows]
    data = schema.model_input(schema.frame([held[rows] for held in ensemble.values]))
    sums = sums_of(ensemble.trees, ensemble.points[rows])
    if other_answers(ensemble, sums, ensemble.live.answers(data)).any():
        raise _mismatch(ensemble, "survival curves")


def _compare_answers(
    ensemble: Ensemble, data: Any, sums: np.ndarray, exact: int, linked: bool
) -> None:
    live = ensemble.live
    if other_answers(ensemble, sums, live.answers(data), exact).any():
        raise _mismatch(ensemble, "predictions")
    if linked and other_probabilities(ensemble, sums, live.probabilities(data), exact).any():
        raise _mismatch(ensemble, "probabilities")


def _mismatch(ensemble: Ensemble, what: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"whytree's copy of the {type(ensemble.estimator).__name__} gives other {what} than the "
        "model itself, so it will prove nothing. The library's version or one of the model's "
        "options is not supported, or the background's column types are not the training data's."
    )
