"""Follow each raw column through the preprocessing steps, by their structure.

Only known steps that work on one column at a time are accepted. Probing cannot show that.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn import feature_selection, impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import _safe_indexing

from whytree._errors import UnsupportedModelError
from whytree._models.known import check_options
from whytree._models.reading import as_float32, as_float64
from whytree._space.floats import before
from whytree._space.tables import is_missing, plain

# The way from the model's input to some intermediate table: transformers and column selections.
Route = tuple[Callable[[Any], Any], ...]


class Source(NamedTuple):
    """One column of an intermediate table."""

    position: int  # the input column that it comes from
    # "raw": that column's own values, perhaps imputed; "rising": a function that never falls;
    # "stepwise": constant between the thresholds of the steps, and for each category
    shape: Literal["raw", "rising", "stepwise"]
    route: Route  # the shortest way to compute it ...
    place: int  # ... and its place in what that returns


class Thresholds(NamedTuple):
    """Levels of an intermediate column at which something downstream jumps."""

    source: Source
    see: Callable[[np.ndarray], np.ndarray]
    levels: np.ndarray


@dataclass
class Trace:
    """What the steps do with each input column."""

    sources: list[Source] = field(default_factory=list)  # of the final estimator's inputs
    stages: list[list[Thresholds]] = field(default_factory=list)  # in the order of the steps
    categories: dict[int, list[Any]] = field(default_factory=lambda: defaultdict(list))
    sentinels: dict[int, list[Any]] = field(default_factory=lambda: defaultdict(list))
    numeric: set[int] = field(default_factory=set)  # input columns that are used as numbers
    listed: set[int] = field(default_factory=set)  # those in which an encoder rejects new values
    objects: set[int] = field(default_factory=set)  # those that an encoder takes only as objects
    # Those that reach a step which does not first turn None and pd.NA into NaN.
    tells_gaps: set[int] = field(default_factory=set)


class OpaqueStepError(UnsupportedModelError):
    """A step that cannot be followed. The importer makes derived columns of its outputs."""

    step: Any
    inputs: list[Source]
    route: Route  # to the table that it takes


class OwnStep:
    """A step of whytree's own, which knows where its outputs come from."""

    def sources(self, inputs: list[Source], found: Trace) -> list[Source]:
        """Return the source of each output."""
        raise NotImplementedError


def trace(steps: Sequence[Any], width: int) -> Trace:
    """Follow `width` input columns through the steps."""
    found = Trace()
    found.sources = _chain(steps, [Source(i, "raw", (), i) for i in range(width)], (), found)
    return found


def follow(route: Route, data: Any) -> Any:
    """Compute an intermediate table."""
    for call in route:
        data = call(data)
    return data


def _follow_step(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    if step in (None, "passthrough"):
        return inputs
    if step == "drop":
        return []
    if isinstance(step, OwnStep):
        return step.sources(inputs, found)
    try:
        handler = _HANDLERS.get(type(step))
        if handler is None:
            raise _refusal(step)
        check_options(step)
        return handler(step, inputs, route, found)
    except OpaqueStepError as error:
        if not hasattr(error, "step"):  # else it is about a step inside this one
            error.step, error.inputs, error.route = step, inputs, route
        raise


def _refusal(step: Any) -> UnsupportedModelError:
    cause = _CAUSES.get(type(step), "it may mix columns, so no rule in raw columns can be proved")
    return OpaqueStepError(
        f"whytree cannot see through the step {type(step).__name__}: {cause}. Explain the final "
        "estimator on the transformed data: Explainer(pipeline[-1], pipeline[:-1].transform(X))."
    )


def _chain(steps: Sequence[Any], inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    for step in steps:
        if step not in (None, "passthrough"):
            inputs, route = _follow_step(step, inputs, route, found), (*route, step.transform)
    return inputs


def _pipeline(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    return _chain([inner for _, inner in step.steps], inputs, route, found)


def _frozen(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    return _follow_step(step.estimator, inputs, route, found)


def _union(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    if step.transformer_weights:
        raise _refusal(step)
    branches = [branch for _, branch in step.transformer_list]
    return [source for branch in branches for source in _follow_step(branch, inputs, route, found)]


def _columns(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    if step.transformer_weights:
        raise _refusal(step)
    outputs = []
    for name, branch, key in step.transformers_:
        chosen = [inputs[i] for i in step._transformer_to_input_indices[name]]
        if chosen:
            branch_route: Route = (*route, partial(_safe_indexing, indices=key, axis=1))
            outputs += _follow_step(branch, chosen, branch_route, found)
    return outputs


def _function(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    if step.func is not None:
        raise _refusal(step)
    return inputs


def _selector(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    return [inputs[i] for i in step.get_support(indices=True)]


def _outputs(step: Any, route: Route, columns: Sequence[tuple[Source, Any]]) -> list[Source]:
    """Return a step's outputs, given each one's input and the shape that the step gives it."""
    route = (*route, step.transform)
    return [
        Source(source.position, max(source.shape, shape, key=_SHAPES.index), route, place)
        for place, (source, shape) in enumerate(columns)
    ]


def _use_as_numbers(inputs: list[Source], found: Trace) -> None:
    found.numeric.update(source.position for source in inputs if source.shape != "stepwise")


def _scaler(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    _use_as_numbers(inputs, found)
    return _outputs(step, route, [(source, "rising") for source in inputs])


def _points(source: Source, values: Sequence[Any]) -> Thresholds:
    """Set single values apart, as compared in either precision."""
    numbers = as_float64([v for v in map(plain, values) if isinstance(v, int | float) and v == v])
    numbers = np.union1d(numbers, as_float32(numbers))
    return Thresholds(source, as_float64, np.union1d(numbers, [before(x) for x in numbers]))


def _note_missing(step: Any, inputs: list[Source], found: Trace) -> None:
    if getattr(step, "strategy", None) not in ("mean", "median"):
        found.tells_gaps.update(source.position for source in inputs if source.shape == "raw")
    if not is_missing(step.missing_values):
        found.stages.append([_points(source, [step.missing_values]) for source in inputs])
        for source in inputs:
            if source.shape == "raw":
                found.sentinels[source.position].append(plain(step.missing_values))


def _indicator(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    _note_missing(step, inputs, found)
    return _outputs(step, route, [(inputs[i], "stepwise") for i in step.features_])


def _imputer(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    _note_missing(step, inputs, found)
    columns = [
        (source, "raw")
        for source, fill in zip(inputs, step.statistics_, strict=True)
        if step.keep_empty_features or not (isinstance(fill, float | np.floating) and fill != fill)
    ]
    if step.add_indicator:
        columns += [(inputs[i], "stepwise") for i in step.indicator_.features_]
    return _outputs(step, route, columns)


def _bins(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    _use_as_numbers(inputs, found)
    see = as_float32 if step.dtype is np.float32 else as_float64
    # An edge belongs to the upper bin.
    edges = [np.nextafter(as_float64(edges[1:-1]), -np.inf) for edges in step.bin_edges_]
    found.stages.append([Thresholds(s, see, e) for s, e in zip(inputs, edges, strict=True)])
    return _repeated(step, inputs, route, 1 if step.encode == "ordinal" else step.n_bins_)


def _encoder(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    found.stages.append([_points(*pair) for pair in zip(inputs, step.categories_, strict=True)])
    for source, categories in zip(inputs, step.categories_, strict=True):
        if source.shape == "raw":
            found.categories[source.position] += [plain(c) for c in categories if not is_missing(c)]
            found.tells_gaps.add(source.position)
            if categories.dtype == object and not source.route:
                found.objects.add(source.position)
            if getattr(step, "handle_unknown", None) == "error":
                found.listed.add(source.position)
    if isinstance(step, preprocessing.OneHotEncoder):
        return _repeated(step, inputs, route, step._n_features_outs)
    multiclass = getattr(step, "target_type_", None) == "multiclass"
    return _repeated(step, inputs, route, len(step.classes_) if multiclass else 1)


def _repeated(step: Any, inputs: list[Source], route: Route, counts: Any) -> list[Source]:
    places = np.repeat(np.arange(len(inputs)), counts)
    return _outputs(step, route, [(inputs[i], "stepwise") for i in places])


_SHAPES = ("raw", "rising", "stepwise")
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer")
_SELECTORS = (
    *("VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr"),
    *("SelectFwe", "GenericUnivariateSelect", "SelectFromModel", "RFE", "RFECV"),
    "SequentialFeatureSelector",
)
_HANDLERS: dict[type, Callable[[Any, list[Source], Route, Trace], list[Source]]] = {
    Pipeline: _pipeline,
    FrozenEstimator: _frozen,
    FeatureUnion: _union,
    ColumnTransformer: _columns,
    preprocessing.FunctionTransformer: _function,
    preprocessing.KBinsDiscretizer: _bins,
    preprocessing.OneHotEncoder: _encoder,
    preprocessing.OrdinalEncoder: _encoder,
    preprocessing.TargetEncoder: _encoder,
    impute.SimpleImputer: _imputer,
    impute.MissingIndicator: _indicator,
    **{getattr(preprocessing, name): _scaler for name in _SCALERS},
    **{getattr(feature_selection, name): _selector for name in _SELECTORS},
}
_WOBBLES = "its rounding is not certain to keep numbers in order, which a proof needs"
_CAUSES: dict[type, str] = {
    preprocessing.PowerTransformer: _WOBBLES,
    preprocessing.QuantileTransformer: _WOBBLES,
    preprocessing.FunctionTransformer: "its function may mix columns or change their order",
    FeatureUnion: "transformer_weights are not supported",
    ColumnTransformer: "transformer_weights are not supported",
}
