"""The segments of a report: where the model gives its rarer answers, and where it is wrong."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from whytree._columns.floats import shortest_decimal
from whytree._methods.calls import run
from whytree._methods.segments.options import SegmentOptions
from whytree._methods.segments.result import Segments
from whytree._models.context import sampled_sums
from whytree._models.outputs import ClassOutput
from whytree._proofs.questions import Question
from whytree._types import Table

_SEGMENT_ROWS = 5000  # sampled from the background
_FEWEST_ROWS = 20  # with fewer, the held-out half is too small to confirm a segment
_MOST_CLASSES = 3  # that get segments
_TAIL = 0.2  # the share of a numeric output that its segments describe
_SLACK = 0.01  # by which that share may grow, so that its limit is a round number


def answer_segments(question: Question) -> tuple[Segments, ...]:
    """Describe the background rows that get the rarer classes, or a number's most extreme fifth."""
    ensemble = question.ensemble
    if len(question.outputs) > 1 or len(ensemble.points) < _FEWEST_ROWS:
        return ()
    output = ensemble.outputs[question.outputs[0]]
    sample, sums = sampled_sums(question.context, output.time, _SEGMENT_ROWS)
    table = ensemble.schema.frame([values[sample] for values in ensemble.values])
    find = partial(_segments, question, table)
    if isinstance(output, ClassOutput):
        rarer = Counter(output.decision.of(sums).tolist()).most_common()[1 : 1 + _MOST_CLASSES]
        return tuple(find(prediction=output.classes[i]) for i, _ in rarer)
    scores = output.score.of(sums)
    if scores.min() == scores.max():
        return ()
    if output.time is None:
        return (find(between=(_start_of_tail(scores), None)),)
    return (find(between=(None, 0.0 - _start_of_tail(-scores)), survival_time=output.time),)


def _start_of_tail(scores: np.ndarray) -> float:
    """Return a round number from which about the highest fifth lie, but never none or all."""
    distinct = np.unique(scores)
    limits = np.quantile(scores, [1 - _TAIL - _SLACK, 1 - _TAIL])
    first, last = distinct.searchsorted(limits).clip(1, len(distinct) - 1)
    highest = float(distinct[last])
    return shortest_decimal(float(distinct[first - 1 : first + 1].mean()), highest, highest)


def mistake_segments(question: Question, X: Table, y: Any, true: Sequence[Any]) -> Segments | None:
    """Describe where the model is wrong about one class or value, if enough rows can tell."""
    known = sum(answer is not None for answer in true)
    timed = question.ensemble.outputs[question.outputs[0]].kind in ("risk", "survival")
    if len(question.outputs) > 1 or timed or known < _FEWEST_ROWS:
        return None
    found = _segments(question, X, y=y, errors=True)
    return found if found.labelled else None


def _segments(question: Question, X: Table, **options: Any) -> Segments:
    few = SegmentOptions(max_rules=3, max_conditions=3, output=question.outputs[0], **options)
    found: Segments = run(question.context, few, X)
    return found
