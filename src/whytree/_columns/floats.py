"""Floats in order: neighbours, exact bisection, and the shortest decimal in a range."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

_SIGN = np.uint64(1 << 63)


def after(value: float) -> float:
    """Return the next float up."""
    return math.nextafter(value, math.inf)


def before(value: float) -> float:
    """Return the next float down."""
    return math.nextafter(value, -math.inf)


def as_float64(values: ArrayLike) -> np.ndarray:
    """Return numbers as a library that compares float64 sees them."""
    return np.asarray(values, np.float64)


def as_float32(values: ArrayLike) -> np.ndarray:
    """Return numbers as a library that casts to float32 sees them, in a float64 array."""
    with np.errstate(over="ignore"):
        return as_float64(values).astype(np.float32).astype(np.float64)


def ranks_of(values: np.ndarray) -> np.ndarray:
    """Number floats so that neighbours get neighbouring uint64 ranks. Both zeros get one."""
    magnitudes = np.abs(np.asarray(values, np.float64)).view(np.uint64)
    return np.where(np.asarray(values) < 0, _SIGN - magnitudes, _SIGN + magnitudes)


def floats_of(ranks: np.ndarray) -> np.ndarray:
    """Invert `ranks_of`."""
    negative = ranks < _SIGN
    return np.where(negative, (_SIGN - ranks) | _SIGN, ranks - _SIGN).view(np.float64)


class Brackets:
    """Many bisections at once, each for the last float where a rising function is at most a level.

    The function must be at most the level at `low`, and above it at `high`.
    """

    def __init__(self, levels: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        self.levels = levels
        self.low = ranks_of(low)
        self.high = ranks_of(high)

    @property
    def done(self) -> bool:
        """Whether every search has ended."""
        return bool((self.high - self.low <= 1).all())

    @property
    def found(self) -> np.ndarray:
        """The floats that were sought, once done."""
        return floats_of(self.low)

    def probes(self, count: int) -> np.ndarray:
        """Return `count` floats per search at which to evaluate the function next."""
        stride = np.maximum((self.high - self.low) // np.uint64(count + 1), np.uint64(1))
        ranks = self.low[:, None] + stride[:, None] * np.arange(1, count + 1, dtype=np.uint64)
        self._ranks = np.minimum(ranks, self.high[:, None])
        return floats_of(self._ranks).ravel()

    def update(self, values: np.ndarray) -> None:
        """Take in the function's values at the last probes."""
        within = values.reshape(self._ranks.shape) <= self.levels[:, None]
        self.high = np.where(within, self.high[:, None], self._ranks).min(axis=1)
        within &= self._ranks < self.high[:, None]  # ends at a crossing even if the values fall
        self.low = np.where(within, self._ranks, self.low[:, None]).max(axis=1)


def first_reaching(function: Callable[[np.ndarray], np.ndarray], level: float) -> float:
    """Return the least finite float at which a rising function reaches a level, or an infinity."""
    ends = np.array([-np.finfo(float).max, np.finfo(float).max])
    with np.errstate(all="ignore"):
        reached = function(ends) >= level
        if reached[0] or not reached[1]:
            return -math.inf if reached[0] else math.inf
        search = Brackets(np.array([before(level)]), ends[:1], ends[1:])
        while not search.done:
            search.update(np.asarray(function(search.probes(255)), np.float64))
    return after(float(search.found[0]))


def round_quantiles(numbers: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Return the distinct quantiles, with only the digits that tell each from its neighbours."""
    marks = np.unique(np.quantile(numbers, shares, method="nearest"))
    if len(marks) == 1:
        return marks
    steps = np.diff(marks)
    nearest = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    decimals = -np.floor(np.log10(nearest / 4)).astype(int)
    return np.array([*map(round, marks.tolist(), decimals.tolist())])


def shortest_decimal(low: float, high: float, near: float) -> float:
    """Return the number in [low, high] with the fewest digits; of several, the nearest `near`."""
    near = min(max(near, low), high)
    if low == high or not math.isfinite(near):
        return near
    if low <= 0 <= high and abs(near) <= (high - low) / 2:
        return 0.0
    exponent = math.floor(math.log10(abs(near)))
    for digits in range(-exponent, -exponent + 17):
        rounded = _round(near, digits)
        other = _round(rounded + math.copysign(10.0**-digits, near - rounded), digits)
        for candidate in (rounded, other):
            if low <= candidate <= high:
                return candidate + 0.0  # never -0.0
    return near


def up_to_decimals(numbers: np.ndarray | float, decimals: int) -> np.ndarray:
    """Round numbers up to so many decimals. One that is too large to have more stays as it is."""
    with np.errstate(over="ignore", invalid="ignore"):
        near = np.round(numbers, decimals)
        up = np.where(near < numbers, np.round(near + 10.0**-decimals, decimals), near)
    return np.where(np.isfinite(up) & (up >= numbers), up, numbers)


def _round(value: float, digits: int) -> float:
    try:
        return round(value, digits)
    except OverflowError:
        return math.nan
