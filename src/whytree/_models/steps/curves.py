"""Steps that put each number through a function, and where its rounding reverses their order.

A logarithm or a power is right to a few units in the last place, so neighbouring floats can swap.
Further away, where the value has moved by more than twice that error, they cannot.

A power transform levels off as exp(y) - 1 does. There the libraries work out exp(y), which is not
flat, and then subtract, which keeps the order. So it is enough that exp(y) has moved.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from whytree._columns.floats import after, as_float64, before
from whytree._models.steps.sources import (
    Rounding,
    Route,
    Source,
    TakenRange,
    Thresholds,
    Trace,
    opaque,
    outputs,
    use_as_numbers,
)

Function = Callable[[np.ndarray], np.ndarray]

_UNITS = 16  # of error, in the last place. NumPy's and SciPy's functions are within 4
_LEVEL = 8  # a power transform this many times flatter than a logarithm has y below -3
_MOST = 2**26  # floats that are tried for one column
_BLOCK = 2**18  # and in one call

_NEGATIVE = (before(0.0),)
_CLIP_OPTIONS = {"a_min", "a_max", "min", "max"}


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
    dtype = values.dtype
    values = values[np.isfinite(values)]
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
        offsets = np.arange(-width - 1, width + 2)
        chosen = centres[reach == width]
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


class StepCurve(NamedTuple):
    """A function of one number."""

    inexact: Function | None = None  # the function, if it rises but is not rounded correctly
    breaks: tuple[float, ...] = ()  # after each of these it turns, or stops being NaN
    inner: Function = np.asarray  # exact arithmetic that comes before `inexact`
    levels_off: bool = False  # where it is flat, it is exp(y) - 1


NUMPY: dict[Any, StepCurve] = {
    **{f: StepCurve(f, _NEGATIVE) for f in (np.log, np.log2, np.log10)},
    **{
        f: StepCurve(f)
        for f in (np.exp, np.exp2, np.expm1, np.cbrt, np.arcsinh, np.arctan, np.tanh)
    },
    **{f: StepCurve() for f in (np.negative, np.positive, np.sign)},
    **{f: StepCurve() for f in (np.floor, np.ceil, np.rint, np.trunc)},
    **{f: StepCurve(breaks=(0.0,)) for f in (np.abs, np.fabs)},
    np.log1p: StepCurve(np.log1p, (before(-1.0),)),
    np.sqrt: StepCurve(breaks=_NEGATIVE),
}


def through(curves: Sequence[tuple[Source, StepCurve]], found: Trace) -> list[Source]:
    """Note what curves do to their inputs, and return those with the curves' rounding added."""
    use_as_numbers([source for source, _ in curves], found)
    found.stages.append([Thresholds(s, as_float64, np.array(c.breaks)) for s, c in curves])
    return [
        s._replace(roundings=(*s.roundings, rounding_of(c.inexact, s, c.inner, c.levels_off)))
        if c.inexact
        else s
        for s, c in curves
    ]


def power_curve(method: str, exponent: float) -> StepCurve:
    """Return the Box-Cox or Yeo-Johnson transform, as SciPy computes it."""
    function = special.boxcox if method == "box-cox" else stats.yeojohnson
    return StepCurve(lambda values: function(values, exponent), levels_off=True)


def suspect(step: Any, inputs: list[Source], route: Route, found: Trace) -> None:
    """Name the step to give up on if these columns turn out too hard to follow."""
    found.suspects |= {source.position: (step, inputs, route) for source in inputs}


def curved(
    step: Any, inputs: list[Source], route: Route, found: Trace, curves: Sequence[StepCurve]
) -> list[Source]:
    """Follow a step that puts each column through a curve."""
    suspect(step, inputs, route, found)
    bent = through(list(zip(inputs, curves, strict=True)), found)
    results = outputs(step, route, [(source, "monotone") for source in bent])
    found.curves += results
    return results


def function(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    """Follow a FunctionTransformer."""
    options = step.kw_args or {}
    if step.func is None:
        return inputs
    if step.func is np.clip and options.keys() <= _CLIP_OPTIONS:
        if all(np.ndim(bound) <= 1 for bound in options.values()):
            return curved(step, inputs, route, found, [StepCurve()] * len(inputs))
    elif not options and any(step.func is known for known in NUMPY):
        return curved(step, inputs, route, found, [NUMPY[step.func]] * len(inputs))
    raise opaque(step, "its function may mix columns or change their order")


def power(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    """Follow a PowerTransformer. Its scaling keeps the order exactly."""
    if hasattr(step, "_yeo_johnson_transform") and step.method == "yeo-johnson":
        raise opaque(step, "this release of scikit-learn has a formula of its own for it")
    if step.method == "box-cox":
        found.stages.append([TakenRange(s, after(0.0), np.inf, takes_nan=True) for s in inputs])
    curves = [power_curve(step.method, exponent) for exponent in step.lambdas_]
    return curved(step, inputs, route, found, curves)


def quantile(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    """Follow a QuantileTransformer, which is linear between quantiles, and then perhaps normal."""
    if not (np.diff(step.quantiles_, axis=0) >= 0).all():
        raise opaque(step, "its quantiles are not in order")
    use_as_numbers(inputs, found)
    suspect(step, inputs, route, found)
    uniform = copy.copy(step)
    bent = []
    uniform.output_distribution = "uniform"
    for source, quantiles in zip(inputs, step.quantiles_.T, strict=True):
        added = [knots_of(np.union1d(quantiles, 0.0), source)]  # sparse input keeps its zeros
        if step.output_distribution == "normal":
            share = partial(uniform._transform_col, quantiles=quantiles, inverse=False)
            added.append(rounding_of(stats.norm.ppf, source, share))
        bent.append(source._replace(roundings=(*source.roundings, *added)))
    return outputs(step, route, [(source, "monotone") for source in bent])
