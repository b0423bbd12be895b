"""Find where rounding puts a rising function's values out of order.

A logarithm or a power is right to a few units in the last place, so neighbouring floats can swap.
Further away, where the value has moved by more than twice that error, they cannot.

A power transform levels off as exp(y) - 1 does. There the libraries work out exp(y), which is not
flat, and then subtract, which keeps the order. So it is enough that exp(y) has moved.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from whytree._models.reading import as_float64
from whytree._models.steps.sources import Rounding, Source, Thresholds

Function = Callable[[np.ndarray], np.ndarray]

_UNITS = 16  # in the last place. NumPy's and SciPy's functions are within 4
_LEVEL = 8  # a power transform this many times flatter than a logarithm has y below -3
_MOST, _BLOCK = 2**26, 2**18  # floats that are tried for one column, and in one call


def rounding_of(
    function: Function, source: Source, inner: Function = np.asarray, levels_off: bool = False
) -> Rounding:
    """Describe `function(inner(x))`, of which `inner` keeps the order exactly."""

    def turns(values: np.ndarray) -> list[Thresholds] | None:
        found = []
        for dtype in (np.float64, np.float32):  # the step may compute in either
            see = partial(_seen, inner, dtype)
            falls = falls_near(function, see(values).astype(dtype), levels_off)
            if falls is None:
                return None
            found.append(Thresholds(source, see, falls))
        return found

    return Rounding(source, turns)


def knots_of(knots: np.ndarray, source: Source) -> Rounding:
    """Describe a function that keeps the order exactly, except at some sorted values."""

    def turns(values: np.ndarray) -> list[Thresholds]:
        near = knots.searchsorted(values)[:, None] + np.arange(-2, 2)
        found = np.unique(knots.take(near, mode="clip"))
        return [Thresholds(source, as_float64, np.union1d(found, np.nextafter(found, -np.inf)))]

    return Rounding(source, turns)


def falls_near(
    function: Function, values: np.ndarray, levels_off: bool = False
) -> np.ndarray | None:
    """Return the floats near these after which a function falls. None if it is too flat to say."""
    dtype, values = values.dtype, values[np.isfinite(values)]
    if len(values) == 0:
        return np.empty(0)
    values = values[np.isfinite(function(values))]
    ranks = _ranks(values)
    centres = np.unique(ranks - np.fmod(ranks, 2))  # neighbours share a window
    reach = _reach(function, centres, dtype, levels_off)
    if reach is None:
        return None
    falls = [np.empty(0)]
    for width in np.unique(reach):
        offsets, chosen = np.arange(-width - 1, width + 2), centres[reach == width]
        for block in np.array_split(chosen, min(len(chosen), 1 + len(chosen) * width // _BLOCK)):
            window = _floats(block[:, None] + offsets, dtype)
            results = function(window.ravel()).reshape(window.shape)
            falling = results[:, 1:] < results[:, :-1]
            flat = np.ptp(results, axis=1) < _error(results[:, 0], dtype)
            if falling[flat][:, abs(offsets[:-1]) > width // 2].any():  # so it rounds otherwise
                return None
            falls.append(window[:, :-1][falling])
    return np.unique(np.concatenate(falls))


def _reach(
    function: Function, centres: np.ndarray, dtype: np.dtype, levels_off: bool
) -> np.ndarray | None:
    """Return how many floats to either side the value has moved clear of its error."""
    if len(centres) == 0:
        return centres
    values = _floats(centres, dtype)
    results = function(values)
    error = _error(results, dtype)
    # A power is worked out through a logarithm, so that must have moved as well.
    least = _UNITS * (1 + np.abs(np.log(np.where(values == 0, 1, np.abs(as_float64(values))))))
    reach = 2 ** np.ceil(np.log2(least)).astype(np.int64)
    while 2 * reach.sum() <= _MOST and reach.max() <= 16 * _BLOCK:
        below, above = (function(_floats(centres + side * reach, dtype)) for side in (-1, 1))
        flat = (results - below < error) | (above - results < error)
        if levels_off:
            flat &= reach < _LEVEL * least
        if not flat.any():
            return reach
        reach[flat] *= 2
    return None


def _error(results: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return _UNITS * np.finfo(dtype).eps * np.abs(results)


def _seen(inner: Function, dtype: type, values: np.ndarray) -> np.ndarray:
    return as_float64(inner(np.asarray(values).astype(dtype)))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Number floats of any width, so that neighbours get neighbouring integers."""
    sizes = np.abs(values).view(f"i{values.itemsize}").astype(np.int64)
    return np.where(values < 0, -sizes, sizes)


def _floats(ranks: np.ndarray, dtype: np.dtype) -> np.ndarray:
    largest = _ranks(np.array([np.finfo(dtype).max], dtype)) + 1
    sizes = np.minimum(np.abs(ranks), largest).astype(f"i{dtype.itemsize}").view(dtype)
    return np.where(ranks < 0, -sizes, sizes)
