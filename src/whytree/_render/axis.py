"""Where a column's values lie in a picture, for any medium. Places run from 0 to 1."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from whytree import _words as words

UNEVEN = "uneven scale"
_BEYOND = 0.08  # of an uneven axis, for values on one side of all rows
_CHART_CHARACTERS = 25  # that fit under the narrowest chart of a page
_TICK_GAP = 0.09  # the least distance between the ticks of an uneven axis


class ValueAxis:
    """An axis on which a histogram's bars are equally wide, and which also holds some `others`.

    A skewed column has narrow bars where its rows crowd, so its axis is `uneven`.
    """

    def __init__(self, edges: Sequence[float], others: Iterable[float] = ()) -> None:
        self.edges = edges
        self.whole = len(edges) > 0 and all(edge % 1 == 0.5 for edge in edges)
        held = [*edges, *others] or [0.0]
        # Counted in this unit, distances neither overflow nor vanish.
        self._unit = max(map(abs, held)) or 1.0
        marks = self._scaled(edges)
        widths = np.diff(marks)
        self.uneven = bool(len(widths) and widths.max() > 1.5 * widths.min())
        ends = np.unique(self._scaled([min(held), max(held)]))
        self._knots = np.union1d(marks, ends) if self.uneven else ends
        steps = np.ones(len(self._knots) - 1)
        if self.uneven:
            beyond = (self._knots[:-1] < marks[0]) | (self._knots[1:] > marks[-1])
            steps[beyond] = _BEYOND * len(widths)
        self._places = np.r_[0, steps.cumsum() / steps.sum()] if len(steps) else np.array([0.5])

    def place(self, values: ArrayLike) -> np.ndarray:
        """Place some values. Those beyond the axis come to its ends."""
        return np.asarray(np.interp(self._scaled(values), self._knots, self._places))

    def value(self, places: ArrayLike) -> np.ndarray:
        """Return the values at some places."""
        return np.asarray(np.interp(np.array(places), self._places, self._knots * self._unit))

    def named(self, name: str) -> str:
        """Write the axis's label."""
        return f"{name} ({UNEVEN})" if self.uneven else name

    def ticks(self) -> list[float]:
        """Return round values among the rows. Where not all have room, the first matter most."""
        if len(self.edges) == 0:
            return []
        low = self.edges[0]
        high = self.edges[-1]
        if not self.uneven:
            return round_numbers([low, high], self.whole)
        ticks: dict[float, float] = {}  # with their places
        for values in _roundest_first(self.edges):
            for value, at in zip(values, self.place(values).tolist(), strict=True):
                wanted = low <= value <= high and (value.is_integer() or not self.whole)
                if wanted and all(abs(other - at) >= _TICK_GAP for other in ticks.values()):
                    ticks[value] = at
            if np.diff([0, *sorted(ticks.values()), 1]).max() < 3 * _TICK_GAP:
                break
        return [*ticks]

    def _scaled(self, values: ArrayLike) -> np.ndarray:
        return np.asarray(np.array(values, float).clip(-self._unit, self._unit) / self._unit)


def _roundest_first(near: Sequence[float]) -> Iterator[list[float]]:
    """Yield 0 and the likes of 10, 20 and 50, with ever less round numbers near some values."""
    powers = sorted({math.floor(math.log10(abs(x))) for x in near if x}, reverse=True)
    plain = [float(f"{first}e{power}") for first in (1, -1, 5, -5, 2, -2) for power in powers]
    for digits in range(1, 16):
        yield [0.0, *plain, *(float(f"{x:.{digits}g}") for x in near)]


def time_ticks(last: float) -> list[tuple[float, str]]:
    """Return the places and the words of round times from 0, as many as have room on a page."""
    ticks = [(x / last, words.number(x)) for x in round_numbers([0.0, last], False)]
    if len(ticks) < 2:
        return ticks
    room = (max(len(text) for _, text in ticks) + 1) / _CHART_CHARACTERS
    return ticks[:: math.ceil(room / ticks[1][0])]


def round_numbers(ends: Sequence[float], whole: bool) -> list[float]:
    """Return up to seven round numbers between two ends."""
    if not 0 < (least := ends[1] / 7 - ends[0] / 7) < math.inf:
        return []
    power = Decimal(10) ** math.floor(math.log10(max(least, 1.0) if whole else least))
    step = next(step for step in (power, 2 * power, 5 * power, 10 * power) if step >= least)
    first = math.ceil(Decimal(ends[0]) / step)
    last = math.floor(Decimal(ends[1]) / step)
    return [float(i * step) for i in range(first, last + 1)]
