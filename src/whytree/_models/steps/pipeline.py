"""Follow each raw column through the preprocessing steps, by their structure.

Only known steps that work on one column at a time are accepted. Probing cannot show that.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import RFE, RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import _safe_indexing

from whytree._errors import class_name
from whytree._models.known import check_options, kind_of
from whytree._models.steps import feature_engine, optbinning, scikit_learn
from whytree._models.steps.encoders import CATEGORY_ENCODERS, SKRUB
from whytree._models.steps.sources import (
    Handler,
    OpaqueStepError,
    Route,
    Source,
    Trace,
    Vouched,
    opaque,
    outputs,
    use_as_numbers,
)
from whytree._models.steps.vouched import vouched_sources


class OwnStep:
    """A step of whytree's own, which knows where its outputs come from."""

    def sources(self, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
        """Return the source of each output."""
        raise NotImplementedError


def trace(
    steps: Sequence[Any],
    width: int,
    vouched: Sequence[Vouched] = (),
    sample: Callable[[Route], Any] = Trace.sample,
    names: Sequence[str] = (),
) -> Trace:
    """Follow `width` input columns through the steps. Vouched ones are probed with a sample."""
    found = Trace(vouched, sample, names)
    found.sources = _chain(steps, [Source(i, "raw", (), i) for i in range(width)], (), found)
    return found


def predicting_steps(model: Any) -> list[Any] | None:
    """Return the steps that a pipeline runs once it is fitted, or None for anything else."""
    kind = kind_of(model)
    if kind is Pipeline:
        return [step for _, step in model.steps]
    if kind.__module__ == "imblearn.pipeline":  # its samplers act only while it is fitted
        return [step for _, step in model.steps if not hasattr(step, "fit_resample")]
    return None


def _follow_step(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    if step in (None, "passthrough"):
        return inputs
    if step == "drop":
        return []
    if isinstance(step, OwnStep):
        return step.sources(inputs, route, found)
    for vouched in found.vouched:
        if vouched.step is step:
            return vouched_sources(vouched, inputs, route, found)
    try:
        handler = _handler(step)
        if handler is None:
            raise opaque(step)
        check_options(step)
        return handler(step, inputs, route, found)
    except OpaqueStepError as error:
        error.at(step, inputs, route)
        raise


def _handler(step: Any) -> Handler | None:
    """Find a step's handler by its exact class, since a subclass may transform in its own way."""
    kind = kind_of(step)
    if predicting_steps(step) is not None and kind is type(step):
        return _pipeline
    if kind in (RFE, RFECV):  # which may be the model itself, and so cannot be cut out
        return _HANDLERS[kind]
    package, _, name = class_name(step).partition(".")
    return _HANDLERS.get(type(step)) or _OPTIONAL.get(package, {}).get(name)


def _chain(steps: Sequence[Any], inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    for step in steps:
        if step not in (None, "passthrough"):
            inputs = _follow_step(step, inputs, route, found)
            route = (*route, step.transform)
    return inputs


def _pipeline(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    return _chain(predicting_steps(step) or (), inputs, route, found)


def _frozen(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    return _follow_step(step.estimator, inputs, route, found)


def _union(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    branches = {
        name: _follow_step(branch, inputs, route, found) for name, branch in step.transformer_list
    }
    return _joined(step, branches, route, found)


def _columns(step: Any, inputs: list[Source], route: Route, found: Trace) -> list[Source]:
    branches = {}
    for name, branch, key in step.transformers_:
        chosen = [inputs[i] for i in step._transformer_to_input_indices[name]]
        if chosen:
            branch_route: Route = (*route, partial(_safe_indexing, indices=key, axis=1))
            branches[name] = _follow_step(branch, chosen, branch_route, found)
    return _joined(step, branches, route, found)


def _joined(
    step: Any, branches: dict[str, list[Source]], route: Route, found: Trace
) -> list[Source]:
    """Put branches side by side. Those that have a weight are multiplied by it."""
    weights = step.transformer_weights or {}
    columns = [(s, weights.get(name)) for name, sources in branches.items() for s in sources]
    use_as_numbers([source for source, weight in columns if weight is not None], found)
    scaled = outputs(step, route, [(source, "monotone") for source, _ in columns])
    return [
        source if weight is None else new
        for (source, weight), new in zip(columns, scaled, strict=True)
    ]


_HANDLERS: dict[type, Handler] = {
    FrozenEstimator: _frozen,
    FeatureUnion: _union,
    ColumnTransformer: _columns,
    **scikit_learn.HANDLERS,
}
# By package and class name, so that these libraries need not be imported.
_OPTIONAL = {
    "category_encoders": CATEGORY_ENCODERS,
    "feature_engine": feature_engine.HANDLERS,
    "optbinning": optbinning.HANDLERS,
    "skrub": SKRUB,
}
