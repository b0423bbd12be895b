"""scikit-learn's selectors, scalers, imputers and encoders."""

from typing import Any

import numpy as np
from sklearn import feature_selection, impute, preprocessing

from whytree._columns.floats import as_float32, as_float64
from whytree._columns.tables import is_missing, plain
from whytree._models.steps import curves
from whytree._models.steps.sources import (
    Handler,
    Route,
    Shape,
    Source,
    Thresholds,
    Trace,
    outputs,
    single_values,
    use_as_categories,
    use_as_numbers,
)


def _selector(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    return [inputs[i] for i in step.get_support(indices=True)]


def _scaler(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    use_as_numbers(inputs, found)
    return outputs(step, route, [(source, "monotone") for source in inputs])


def _note_missing(step: Any, inputs: list[Source], found: Trace) -> None:
    if getattr(step, "strategy", None) not in ("mean", "median"):
        found.tells_gaps.update(source.position for source in inputs if source.shape == "raw")
    if not is_missing(step.missing_values):
        found.stages.append([single_values(source, [step.missing_values]) for source in inputs])
        for source in inputs:
            if source.shape == "raw":
                found.sentinels[source.position].append(plain(step.missing_values))


def _indicator(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    _note_missing(step, inputs, found)
    return outputs(step, route, [(inputs[i], "stepwise") for i in step.features_])


def _imputer(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    _note_missing(step, inputs, found)
    columns: list[tuple[Source, Shape]] = [
        (source, "raw")
        for source, fill in zip(inputs, step.statistics_, strict=True)
        if step.keep_empty_features or not (isinstance(fill, float | np.floating) and fill != fill)
    ]
    if step.add_indicator:
        columns += [(inputs[i], "stepwise") for i in step.indicator_.features_]
    return outputs(step, route, columns)


def _bins(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    use_as_numbers(inputs, found)
    see = as_float32 if step.dtype is np.float32 else as_float64
    # An edge belongs to the upper bin.
    edges = [np.nextafter(as_float64(edges[1:-1]), -np.inf) for edges in step.bin_edges_]
    found.stages.append([Thresholds(s, see, e) for s, e in zip(inputs, edges, strict=True)])
    return _repeated(step, inputs, route, 1 if step.encode == "ordinal" else step.n_bins_)


def _encoder(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    known = list(zip(inputs, step.categories_, strict=True))
    use_as_categories(known, found, getattr(step, "handle_unknown", None) == "error")
    for source, categories in known:
        if categories.dtype == object and not source.route:
            found.objects.add(source.position)
    if isinstance(step, preprocessing.OneHotEncoder):
        return _repeated(step, inputs, route, step._n_features_outs)
    multiclass = getattr(step, "target_type_", None) == "multiclass"
    return _repeated(step, inputs, route, len(step.classes_) if multiclass else 1)


def _repeated(step: Any, inputs: list[Source], route: Route, counts: Any) -> list[Source]:
    places = np.repeat(np.arange(len(inputs)), counts)
    return outputs(step, route, [(inputs[i], "stepwise") for i in places])


_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer")
_SELECTORS = (
    *("VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr"),
    *("SelectFwe", "GenericUnivariateSelect", "SelectFromModel", "RFE", "RFECV"),
    "SequentialFeatureSelector",
)
HANDLERS: dict[type, Handler] = {
    preprocessing.FunctionTransformer: curves.function,
    preprocessing.PowerTransformer: curves.power,
    preprocessing.QuantileTransformer: curves.quantile,
    preprocessing.KBinsDiscretizer: _bins,
    preprocessing.OneHotEncoder: _encoder,
    preprocessing.OrdinalEncoder: _encoder,
    preprocessing.TargetEncoder: _encoder,
    impute.SimpleImputer: _imputer,
    impute.MissingIndicator: _indicator,
    **{getattr(preprocessing, name): _scaler for name in _SCALERS},
    **{getattr(feature_selection, name): _selector for name in _SELECTORS},
}
