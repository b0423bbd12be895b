"""Steps that put each number through a function: NumPy's, and the power and quantile transforms."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from whytree._models.reading import as_float64
from whytree._models.steps.rounding import Function, knots_of, rounding_of
from whytree._models.steps.sources import (
    Limit,
    Route,
    Source,
    Thresholds,
    Trace,
    opaque,
    outputs,
    use_as_numbers,
)
from whytree._space.floats import after, before


class Curve(NamedTuple):
    """A function of one number."""

    inexact: Function | None = None  # the function, if it rises but is not rounded correctly
    breaks: tuple[float, ...] = ()  # after each of these it turns, or stops being NaN
    inner: Function = np.asarray  # exact arithmetic that comes before `inexact`
    levels_off: bool = False  # where it is flat, it is exp(y) - 1


_NEGATIVE = (before(0.0),)
NUMPY: dict[Any, Curve] = {
    **{f: Curve(f, _NEGATIVE) for f in (np.log, np.log2, np.log10)},
    **{f: Curve(f) for f in (np.exp, np.exp2, np.expm1, np.cbrt, np.arcsinh, np.arctan, np.tanh)},
    **{f: Curve() for f in (np.negative, np.positive, np.sign)},
    **{f: Curve() for f in (np.floor, np.ceil, np.rint, np.trunc)},
    **{f: Curve(breaks=(0.0,)) for f in (np.abs, np.fabs)},
    np.log1p: Curve(np.log1p, (before(-1.0),)),
    np.sqrt: Curve(breaks=_NEGATIVE),
}
_CLIP_OPTIONS = {"a_min", "a_max", "min", "max"}


def through(curves: Sequence[tuple[Source, Curve]], found: Trace) -> list[Source]:
    """Note what curves do to their inputs, and return those with the curves' rounding added."""
    use_as_numbers([source for source, _ in curves], found)
    found.stages.append([Thresholds(s, as_float64, np.array(c.breaks)) for s, c in curves])
    return [
        s._replace(roundings=(*s.roundings, rounding_of(c.inexact, s, c.inner, c.levels_off)))
        if c.inexact
        else s
        for s, c in curves
    ]


def power_curve(method: str, exponent: float) -> Curve:
    """Return the Box-Cox or Yeo-Johnson transform, as SciPy computes it."""
    function = special.boxcox if method == "box-cox" else stats.yeojohnson
    return Curve(lambda values: function(values, exponent), levels_off=True)


def suspect(step: Any, inputs: list[Source], route: Route, found: Trace) -> None:
    """Name the step to give up on if these columns turn out too hard to follow."""
    found.suspects |= {source.position: (step, inputs, route) for source in inputs}


def curved(
    step: Any, inputs: list[Source], route: Route, found: Trace, curves: Sequence[Curve]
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
            return curved(step, inputs, route, found, [Curve()] * len(inputs))
    elif not options and any(step.func is known for known in NUMPY):
        return curved(step, inputs, route, found, [NUMPY[step.func]] * len(inputs))
    raise opaque(step, "its function may mix columns or change their order")


def power(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    """Follow a PowerTransformer. Its scaling keeps the order exactly."""
    if hasattr(step, "_yeo_johnson_transform") and step.method == "yeo-johnson":
        raise opaque(step, "this release of scikit-learn has a formula of its own for it")
    if step.method == "box-cox":
        found.stages.append([Limit(s, after(0.0), np.inf, takes_nan=True) for s in inputs])
    curves = [power_curve(step.method, exponent) for exponent in step.lambdas_]
    return curved(step, inputs, route, found, curves)


def quantile(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    """Follow a QuantileTransformer, which is linear between quantiles, and then perhaps normal."""
    if not (np.diff(step.quantiles_, axis=0) >= 0).all():
        raise opaque(step, "its quantiles are not in order")
    use_as_numbers(inputs, found)
    suspect(step, inputs, route, found)
    uniform, bent = copy.copy(step), []
    uniform.output_distribution = "uniform"
    for source, quantiles in zip(inputs, step.quantiles_.T, strict=True):
        added = [knots_of(np.union1d(quantiles, 0.0), source)]  # sparse input keeps its zeros
        if step.output_distribution == "normal":
            share = partial(uniform._transform_col, quantiles=quantiles, inverse=False)
            added.append(rounding_of(stats.norm.ppf, source, share))
        bent.append(source._replace(roundings=(*source.roundings, *added)))
    return outputs(step, route, [(source, "monotone") for source in bent])
