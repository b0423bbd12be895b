"""A row's survival curve against the background's, as SVG paths in a box of 100 by 100."""

from typing import NamedTuple

import numpy as np

from whytree._display import words
from whytree._display.strips import round_numbers
from whytree._results.review import Survival


class Curve(NamedTuple):
    """What the template draws. Places are shares of the box, from its top left."""

    own: str
    median: str
    band: str
    dot: tuple[float, float]
    ticks: list[tuple[float, str]]


def curve(survival: Survival, own: np.ndarray) -> Curve:
    """Lay out a curve, whose last value is that at the stated time."""
    last = float(survival.moments[-1])
    return Curve(
        f"M{' '.join(_corners(own))}",
        f"M{' '.join(_corners(survival.median))}",
        f"M{' '.join([*_corners(survival.high), *reversed(_corners(survival.low))])}z",
        (survival.time / last, 1 - float(own[-1])),
        [(x / last, words.number(x)) for x in round_numbers([0.0, last], False)],
    )


def _corners(chances: np.ndarray) -> list[str]:
    depths = np.round(100 - 100 * chances[:-1], 1)
    return [f"{x:g} {y:g}" for x, y in zip(np.linspace(0, 100, len(depths)), depths, strict=True)]
