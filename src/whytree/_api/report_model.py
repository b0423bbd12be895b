"""What a report says of the whole model: its segments, its mistakes and its survival curves."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from whytree._engine.route import sums_of
from whytree._methods.groups import broken_by, grouped
from whytree._methods.paths.vectors import paths_of
from whytree._methods.questions import Question
from whytree._methods.segments.labels import segments
from whytree._models.check_rows import sample_rows
from whytree._models.ensemble import Ensemble
from whytree._models.outputs import ClassOutput
from whytree._models.reading import Curves
from whytree._results.review import Survival
from whytree._results.segments import Segments

_MOMENTS = 100  # steps of a drawn curve
_CURVE_ROWS, _SEGMENT_ROWS = 200, 5000  # of the background
_FEWEST_ROWS = 20  # with fewer, the held-out half is too small to confirm a segment
_MOST_CLASSES = 3
_SIZES = (3, 3)  # the most segments, and the most conditions in each
_TAIL = 0.2  # the share of a numeric output that its segments describe


def usual_time(curves: Curves) -> float:
    """Return a round time near the middle of those that a survival model knows."""
    middle = float(np.median(curves.times))
    return max(0.0, min(float(f"{middle:.1g}"), float(curves.times[-1])))


def curve_of(ensemble: Ensemble, point: np.ndarray, moments: np.ndarray, time: float) -> np.ndarray:
    """Return a row's chance of surviving each of some moments and, last, a time."""
    curves = ensemble.curves
    assert curves is not None
    curve = curves.of(ensemble.reader_nodes[paths_of(ensemble.trees, point)[:, -1]]).mean(axis=0)
    passed = curves.times.searchsorted([*moments, time], side="right")
    return curve[np.maximum(passed - 1, 0)]  # the model keeps its first value before its first time


def survival(question: Question) -> Survival | None:
    """Sum up the background's survival curves, if the model has any."""
    ensemble = question.context.ensemble
    if ensemble.curves is None:
        return None
    time = question.ensemble.outputs[0].time
    time = usual_time(ensemble.curves) if time is None else time
    moments = np.linspace(0, float(ensemble.curves.times[-1]) or 1.0, _MOMENTS + 1)
    points = ensemble.points[sample_rows(len(ensemble.points), _CURVE_ROWS)]
    curves = [curve_of(ensemble, point, moments, time) for point in points]
    return Survival(time, moments, *np.quantile(curves, [0.1, 0.5, 0.9], axis=0))


def answer_segments(question: Question) -> tuple[Segments, ...]:
    """Describe the background rows that get the rarer classes, or a number's most extreme fifth."""
    ensemble, index = question.ensemble, question.outputs[0]
    if len(question.outputs) > 1 or len(ensemble.points) < _FEWEST_ROWS:
        return ()
    sample = sample_rows(len(ensemble.points), _SEGMENT_ROWS)
    table = ensemble.schema.frame([values[sample] for values in ensemble.values])
    output, sums = ensemble.outputs[index], sums_of(ensemble.trees, ensemble.points[sample])

    def find(prediction: Any, **options: Any) -> Segments:
        options["output"] = index
        return segments(grouped(question.context), table, options, *_SIZES, prediction=prediction)

    if isinstance(output, ClassOutput):
        rarer = Counter(output.decision.of(sums).tolist()).most_common()[1 : 1 + _MOST_CLASSES]
        return tuple(find(output.classes[i]) for i, _ in rarer)
    low, high = (float(f"{x:.3g}") for x in np.quantile(output.score.of(sums), [_TAIL, 1 - _TAIL]))
    between = (high, None) if output.time is None else (None, low)
    return (find(None, between=between, survival_time=output.time),)


def mistake_segments(question: Question, X: Any, y: Any, true: Sequence[Any]) -> Segments | None:
    """Describe where the model is wrong about one class or value, if enough rows can tell."""
    index, known = question.outputs[0], sum(answer is not None for answer in true)
    timed = question.ensemble.outputs[index].kind in ("risk", "survival")
    if len(question.outputs) > 1 or timed or known < _FEWEST_ROWS:
        return None
    context = grouped(question.context, broken_by(question.context, X))
    return segments(context, X, {"output": index}, *_SIZES, y=y, errors=True)
