"""The steps of feature-engine that work on each of their variables alone."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.floats import after, as_float64, before
from whytree._models.steps.curves import NUMPY, Function, StepCurve, power_curve, suspect, through
from whytree._models.steps.sources import (
    Handler,
    Route,
    Shape,
    Source,
    TakenRange,
    Thresholds,
    Trace,
    inputs_by_name,
    opaque,
    outputs_by_name,
    use_as_categories,
    use_as_numbers,
)

Made = list[tuple[Any, Source, Shape]]
_LARGEST = float(np.finfo(np.float64).max)


def _selector(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    return outputs_by_name(step, route, inputs_by_name(step, inputs), [])


def _imputer(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    named = inputs_by_name(step, inputs)
    found.widened.update(named[name].position for name in step.imputer_dict_)
    made: Made = [(name, named[name], "raw") for name in step.imputer_dict_]
    return outputs_by_name(step, route, named, made)


def _indicator(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    named = inputs_by_name(step, inputs)
    made: Made = [(f"{name}_na", named[name], "stepwise") for name in step.variables_]
    return outputs_by_name(step, route, named, made)


def _encoder(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    named = inputs_by_name(step, inputs)
    tables = step.encoder_dict_
    known = [(named[name], list(table)) for name, table in tables.items()]
    use_as_categories(known, found, getattr(step, "unseen", None) == "raise")
    made: Made = [(name, named[name], "stepwise") for name in tables]
    if type(step).__name__ == "OneHotEncoder":
        made = [(f"{n}_{value}", named[n], "stepwise") for n in tables for value in tables[n]]
    return outputs_by_name(step, route, named, made)


def _capper(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    named = inputs_by_name(step, inputs)
    capped = [named[name] for name in step.variables_]
    use_as_numbers(capped, found)
    suspect(step, inputs, route, found)
    found.widened.update(source.position for source in capped)
    if step.missing_values == "raise":
        found.stages.append([TakenRange(source, -_LARGEST, _LARGEST) for source in capped])
    made: Made = [(name, named[name], "monotone") for name in step.variables_]
    if getattr(step, "add_indicators", False):
        use_as_numbers(capped, found)  # the indicators compare with the widened values
        left, right = (  # a cap that overflowed in fitting is None or NaN, and caps nothing
            pd.Series(tail, dtype=float).fillna(end)
            for tail, end in ((step.left_tail_caps_, -np.inf), (step.right_tail_caps_, np.inf))
        )
        caps = [(name, "left", before(cap)) for name, cap in left.items()]
        caps += [(name, "right", cap) for name, cap in right.items()]
        found.stages.append([Thresholds(named[n], as_float64, np.array([x])) for n, _, x in caps])
        made += [(f"{name}_{side}", named[name], "stepwise") for name, side, _ in caps]
    return outputs_by_name(step, route, named, made)


def _discretiser(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    named = inputs_by_name(step, inputs)
    use_as_numbers([named[name] for name in step.variables_], found)
    suspect(step, inputs, route, found)
    limits = []
    jumps = []
    for name in step.variables_:
        source = named[name]
        edges = np.clip(step.binner_dict_[name], -_LARGEST, _LARGEST)
        strict = getattr(step, "errors", None) == "raise"
        limits.append(TakenRange(source, *(edges[[0, -1]] if strict else (-_LARGEST, _LARGEST))))
        # An edge belongs to the lower bin, but the first one to the first bin.
        jumps.append(Thresholds(source, as_float64, np.array([before(edges[0]), *edges[1:]])))
    found.stages += [limits, jumps]
    made: Made = [(name, named[name], "stepwise") for name in step.variables_]
    return outputs_by_name(step, route, named, made)


def _transformer(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    named = inputs_by_name(step, inputs)
    suspect(step, inputs, route, found)
    # These add to a column, or give it a power, in its own type.
    if type(step).__name__ in ("LogCpTransformer", "BoxCoxTransformer", "YeoJohnsonTransformer"):
        found.need_float64.update(named[name].position for name in step.variables_)
    curves = [(named[name], *_curve(step, name)) for name in step.variables_]
    found.stages.append([TakenRange(s, low, _LARGEST, see=_in_float64(c)) for s, c, low in curves])
    bent = through([(source, curve) for source, curve, _ in curves], found)
    made: Made = [(name, s, "monotone") for name, s in zip(step.variables_, bent, strict=True)]
    results = outputs_by_name(step, route, named, made)
    found.curves += [s for name, s in zip(named, results, strict=True) if name in step.variables_]
    return results


def _in_float64(curve: StepCurve) -> Function:
    return lambda values: curve.inner(as_float64(values))


def _curve(step: Any, name: Any) -> tuple[StepCurve, float]:
    """Return a transformer's function of a variable, and the least number that it takes."""
    match type(step).__name__:
        case "LogTransformer":
            return StepCurve(np.log if step.base == "e" else np.log10), after(0.0)
        case "LogCpTransformer":
            add = partial(np.add, step.C_[name] if isinstance(step.C_, dict) else step.C_)
            return StepCurve(np.log if step.base == "e" else np.log10, inner=add), after(0.0)
        case "BoxCoxTransformer":
            return power_curve("box-cox", step.lambda_dict_[name]), after(0.0)
        case "YeoJohnsonTransformer":
            return power_curve("yeo-johnson", step.lambda_dict_[name]), -_LARGEST
        case "PowerTransformer" if step.exp > 0 and step.exp % 1:
            return NUMPY[np.sqrt]._replace(inexact=lambda x: np.power(x, step.exp)), -_LARGEST
    raise opaque(step, "its power is whole or negative")


_KINDS: dict[Handler, str] = {
    _selector: "DropFeatures DropConstantFeatures DropCorrelatedFeatures DropDuplicateFeatures "
    "DropHighPSIFeatures SmartCorrelatedSelection SelectByInformationValue SelectByShuffling "
    "SelectBySingleFeaturePerformance SelectByTargetMeanPerformance ProbeFeatureSelection MRMR "
    "RecursiveFeatureAddition RecursiveFeatureElimination",
    _imputer: "MeanMedianImputer ArbitraryNumberImputer EndTailImputer CategoricalImputer",
    _indicator: "AddMissingIndicator",
    _encoder: "RareLabelEncoder OrdinalEncoder OneHotEncoder CountFrequencyEncoder MeanEncoder "
    "WoEEncoder DecisionTreeEncoder",
    _capper: "Winsorizer ArbitraryOutlierCapper",
    _discretiser: "EqualFrequencyDiscretiser EqualWidthDiscretiser GeometricWidthDiscretiser "
    "ArbitraryDiscretiser",
    _transformer: "LogTransformer LogCpTransformer BoxCoxTransformer YeoJohnsonTransformer "
    "PowerTransformer",
}
HANDLERS = {name: handler for handler, names in _KINDS.items() for name in names.split()}
