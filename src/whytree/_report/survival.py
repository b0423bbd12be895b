"""Survival curves for a report: each row's own, against those of the background."""

from typing import NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import in_use
from whytree._columns.tables import spread_over
from whytree._methods.paths.summary import paths_of
from whytree._models.ensemble import Ensemble
from whytree._models.readers.reading import NodeCurves
from whytree._proofs.questions import Question
from whytree._render.axis import time_ticks
from whytree._statements.claims import surviving

_CURVE_ROWS = 200  # sampled from the background
_MOMENTS = 100  # steps of a drawn curve


class Survival(NamedTuple):
    """The background's survival curves, which end with the chance of surviving `time`."""

    time: float  # at which the report states survival
    moments: np.ndarray  # evenly spaced from 0
    low: np.ndarray  # a tenth of the rows lie below
    median: np.ndarray
    high: np.ndarray  # and a tenth above


def usual_time(curves: NodeCurves) -> float:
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


def background_survival(question: Question) -> Survival | None:
    """Sum up the background's survival curves, if the model has any."""
    ensemble = question.context.ensemble
    if ensemble.curves is None:
        return None
    time = question.ensemble.outputs[0].time
    time = usual_time(ensemble.curves) if time is None else time
    moments = np.linspace(0, float(ensemble.curves.times[-1]) or 1.0, _MOMENTS + 1)
    points = spread_over(ensemble.points, _CURVE_ROWS)
    curves = [curve_of(ensemble, point, moments, time) for point in points]
    return Survival(time, moments, *np.quantile(curves, [0.1, 0.5, 0.9], axis=0))


class DrawnCurve(NamedTuple):
    """What the template draws. Places are shares of the box, from its top left."""

    own: str
    median: str
    band: str
    dot: tuple[float, float]
    ticks: list[tuple[float, str]]
    axis: str  # what the ticks count
    stated: str  # the dot, in words


def drawn_curve(survival: Survival, own: np.ndarray) -> DrawnCurve:
    """Lay out a curve, whose last value is that at the stated time."""
    last = float(survival.moments[-1])
    time = in_use().time
    return DrawnCurve(
        f"M{' '.join(_corners(own))}",
        f"M{' '.join(_corners(survival.median))}",
        f"M{' '.join([*_corners(survival.high), *reversed(_corners(survival.low))])}z",
        (survival.time / last, 1 - float(own[-1])),
        time_ticks(last),
        f"{time.title} in {words.name(time.unit)}" if time.unit else time.title,
        surviving(survival.time),
    )


def _corners(chances: np.ndarray) -> list[str]:
    depths = np.round(100 - 100 * chances[:-1], 1)
    return [f"{x:g} {y:g}" for x, y in zip(np.linspace(0, 100, len(depths)), depths, strict=True)]
