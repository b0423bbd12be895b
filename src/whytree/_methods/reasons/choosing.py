"""Which columns or concepts a block's reasons name, and which class comes second."""

import math
from typing import Any, NamedTuple

import numpy as np

from whytree._methods.reasons.request import ReasonRequest
from whytree._models.context import Context, once_per_explainer, sampled_sums
from whytree._models.outputs import ClassOutput

_NOISE = 1e-12  # a contribution this small beside all the others is rounding
_NEGLIGIBLE = 0.1  # of the strongest contribution
_CLOSE = math.log(1.5)  # the winner is at most so much likelier than the runner-up
_SAMPLE = 1000  # background rows that show a winner's usual lead


class Ranking(NamedTuple):
    """Each row's possible factors, strongest first."""

    players: np.ndarray  # (rows, factors)
    columns: np.ndarray  # (rows, factors) the column that speaks for each
    least: np.ndarray  # (rows) how many of them are not negligible
    most: np.ndarray  # (rows) how many of them count at all
    ranks: np.ndarray  # (rows, columns) the place of each column's factor, or a later one
    withheld: dict[int, tuple[str, ...]]  # by row, if it has any


def ranking(request: ReasonRequest, values: np.ndarray, by_column: np.ndarray) -> Ranking:
    """Rank the players by their contributions. One that a protected column leads is passed over."""
    context = request.question.context
    player_of = request.players.of_column
    limit = request.options.max_factors
    leading = np.broadcast_to(np.arange(values.shape[1]), values.shape)
    if request.options.by == "concept":
        pull = by_column * np.sign(values[:, player_of])
        members = (np.flatnonzero(player_of == player) for player in range(values.shape[1]))
        leading = np.column_stack([own[pull[:, own].argmax(axis=1)] for own in members])

    strengths = values if isinstance(request.output, ClassOutput) else np.abs(values)
    noise = _NOISE * np.abs(values).sum(axis=1, keepdims=True)
    strengths = np.where(strengths > noise, strengths, 0.0)
    matters = strengths > _NEGLIGIBLE * strengths.max(axis=1, keepdims=True)
    hidden = context.protected[leading]
    withheld: dict[int, tuple[str, ...]] = {}
    if hidden.any():
        order = _strongest(strengths, limit)
        for row, place in np.argwhere(np.take_along_axis(hidden & matters, order, 1)).tolist():
            column = context.ensemble.columns[leading[row, order[row, place]]]
            withheld[row] = (*withheld.get(row, ()), column.name)
        strengths[hidden] = 0.0

    order = _strongest(strengths, limit)
    rows = np.arange(len(values))[:, None]
    ranks = np.full(values.shape, values.shape[1])
    ranks[rows, order] = np.arange(order.shape[1])
    return Ranking(
        order,
        leading[rows, order],
        (matters & ~hidden).sum(axis=1).clip(max=limit),
        (strengths > 0).sum(axis=1).clip(max=limit),
        ranks[:, player_of],
        withheld,
    )


def _strongest(strengths: np.ndarray, limit: int) -> np.ndarray:
    return np.argsort(-strengths, kind="stable")[:, :limit]


def runners_up(request: ReasonRequest, sums: np.ndarray, predictions: list[Any]) -> list[Any]:
    """Return each row's second class of several where the call is close, and else None."""
    output = request.output
    if len(output.classes) < 3:
        return [None] * len(sums)
    assert isinstance(output, ClassOutput)
    scores = _class_scores(output, sums)
    winners = np.arange(len(sums)), [*map(output.classes.index, predictions)]
    best = scores[winners]
    scores[winners] = -np.inf
    limit = _close_lead(request.question.context, request.question.outputs[0])
    close = best - scores.max(axis=1) <= limit
    pairs = zip(scores.argmax(axis=1).tolist(), close.tolist(), strict=True)
    return [output.classes[second] if is_close else None for second, is_close in pairs]


@once_per_explainer
def _close_lead(context: Context, index: int) -> float:
    """Return the most that a close call is won by. Some models' scores all lie close together."""
    output = context.ensemble.outputs[index]
    assert isinstance(output, ClassOutput)
    _, sums = sampled_sums(context, None, _SAMPLE, weighted=True)
    scores = np.sort(_class_scores(output, sums))
    return min(_CLOSE, float(np.median(scores[:, -1] - scores[:, -2])) / 2)


def _class_scores(output: ClassOutput, sums: np.ndarray) -> np.ndarray:
    """Return (rows, classes), whose differences are log-odds if the model has such."""
    scores = output.class_scores(sums)
    return np.log(scores.clip(min=_NOISE)) if output.probabilities else np.array(scores)
