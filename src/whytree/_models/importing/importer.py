"""From a user's model and background rows to a checked `Ensemble`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from whytree import _limits
from whytree._columns.dummies import recognise
from whytree._columns.observed import Observed
from whytree._columns.schema import Schema, one_hot_groups
from whytree._columns.tables import (
    as_frame,
    as_numbers,
    form_of,
    has_names,
    library_of,
    sample_rows,
    select,
)
from whytree._engine.build import Forest
from whytree._errors import InputError, UnsupportedModelError, WhytreeError, first_line
from whytree._models.confirm import warn_of_order
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.importing import cells, nodes
from whytree._models.importing.cells import Prober, rows_per_call
from whytree._models.importing.check import check_import
from whytree._models.importing.cuts import cut_columns
from whytree._models.importing.fingerprint import fingerprint
from whytree._models.importing.raw_columns import draft_schema, with_real_precision
from whytree._models.live import Live, Watch, on_one_thread
from whytree._models.outputs import ClassOutput, Output
from whytree._models.readers.known import warn_if_untested
from whytree._models.readers.reading import EstimatorInput, Reading, UnlistedError, as_float64
from whytree._models.readers.registry import Parts, native_state, take_apart
from whytree._models.steps import pipeline
from whytree._models.steps.sources import Route, Thresholds, Trace, Vouched, follow

# Of a column with more inputs than this, only those that the trees test are followed and hashed.
_MANY_INPUTS = 2**15


def import_ensemble(
    model: Any,
    background: Any,
    *,
    feature_names: Sequence[str] | None = None,
    one_hot: Any = None,
    threshold: float | None = None,
    vouched: Sequence[Vouched] = (),
) -> Ensemble:
    """Read a model, cut the raw columns by its splits, and check the result against it."""
    also: tuple[Any, ...] = ()
    while True:
        try:
            return _import(model, background, feature_names, one_hot, threshold, vouched, also)
        except UnlistedError as error:  # such as an imputer's constant that no background row needs
            also = (*also, *error.names)


def _import(
    model: Any,
    background: Any,
    feature_names: Sequence[str] | None,
    one_hot: Any,
    threshold: float | None,
    vouched: Sequence[Vouched],
    also: tuple[Any, ...],
) -> Ensemble:
    parts = take_apart(model)
    for part in (parts.library_object, *parts.wrappers, *parts.steps):
        warn_if_untested(type(part).__module__.partition(".")[0])
    frame = background_frame(parts, background, feature_names)
    groups = one_hot_groups({} if one_hot is None else one_hot, list(frame.columns))
    given = _sample(background, frame, parts)
    with on_one_thread():
        found = _trace(parts, frame, given, vouched)
        features = _try_background(lambda: follow(parts.route, given), frame, found)
        objects = isinstance(background, np.ndarray) and background.dtype == object
        arrow = library_of(features if parts.steps else background) is not None
        taken = _estimator_input(parts, frame, features)
        reading = parts.read(replace(taken, also=also, objects=objects, arrow=arrow))
        reading, reader_nodes, depth = nodes.in_preorder(reading)
        if len(found.sources) != len(reading.features):
            raise InputError(
                f"The model takes {len(reading.features)} features, but the background gives it "
                f"{len(found.sources)}. Pass the columns that it was fitted on."
            )
        reading = replace(reading, outputs=with_threshold(reading.outputs, threshold))
        form = form_of(background, list(frame.columns))
        schema, known = draft_schema(frame, found, reading, groups, given, form)
        if reading.tells_frames and arrow and _hands_on_pandas(parts, frame):
            schema = replace(schema, library=library_of(background))
        values = [held.copy() for held in schema.read_table(frame, "The background")]
        _try_background(lambda: parts.live.predict(given), frame, found)
        schema = with_real_precision(schema, found, frame, values, given)
        prober = Prober(schema, [*map(_ordinary, values)], rows_per_call(features))
        schema, inputs = _find_cells(parts, reading, found, prober, values)
        trees = nodes.over_cells(reading, depth, schema.columns, inputs)
        hashed = fingerprint(reading, schema, known, inputs)
    points = points_of(schema.columns, values)
    read = partial(
        import_ensemble,
        model,
        feature_names=feature_names,
        one_hot=one_hot,
        threshold=threshold,
        vouched=vouched,
    )
    again = partial(fingerprint_now, read, telling_rows(background, schema, points))
    ensemble = Ensemble(
        schema=schema,
        forest=Forest.of(trees, reading.replayable, reading.leaf_terms),
        live=Live(parts.live, reading.outputs),
        estimator=parts.estimator,
        fingerprint=hashed,
        values=values,
        points=points,
        observed=tuple(map(Observed.of, schema.columns, values, points.T)),
        feature_columns=np.array(_owners(schema, found), np.int64),
        samples=reading.samples,
        curves=reading.curves,
        reader_nodes=reader_nodes,
        watch=Watch(model, hashed, again, native_state),
        block_rows=prober.block_rows,
        by_position=parts.by_position,
        recognised=recognise(frame) if one_hot is None else (),
        columnwise=tuple(dict.fromkeys(one.name for one in vouched)),
    )
    with refusing_by_name():
        check_import(ensemble, lambda x: reading.library_sums(follow(parts.route, x)), given)
    warn_of_order(ensemble, background)
    return ensemble


def fingerprint_now(read: Callable[[Any], Ensemble], background: Any) -> str:
    """Read a model again."""
    return read(background).fingerprint


def telling_rows(background: Any, schema: Schema, points: np.ndarray) -> Any:
    """Copy background rows that give the same fingerprint as all: a sample, and one in each cell.

    They keep the user's container and types, on which a fingerprint depends.
    """
    kept = np.zeros(len(points), bool)
    kept[sample_rows(len(points))] = True
    for column, own in zip(schema.columns, points.T, strict=True):
        row_in = np.zeros(column.size, np.intp)
        row_in[own] = np.arange(len(own))
        kept[row_in] = True
    table = background.tocsr() if scipy.sparse.issparse(background) else background
    return _safe_indexing(table, np.flatnonzero(kept))


@contextmanager
def refusing_by_name() -> Iterator[None]:
    """Turn a library's error on one of our own probes into a refusal."""
    try:
        yield
    except (WhytreeError, MemoryError):
        raise
    except Exception as error:  # libraries refuse with errors of their own classes
        cause = first_line(error)
        raise UnsupportedModelError(
            f"The model fails on an input that whytree took it to accept, so nothing is proved "
            f"({type(error).__name__}: {cause}). Give the background plain column types, or "
            "explain the final estimator on the transformed data."
        ) from error


def _estimator_input(parts: Parts, frame: pd.DataFrame, features: Any) -> EstimatorInput:
    table = cache(lambda: follow(parts.route, frame if parts.names else frame.to_numpy()))
    if has_names(features):
        return EstimatorInput(dtypes=tuple(as_frame(features, categories=True).dtypes), table=table)
    return EstimatorInput(scipy.sparse.issparse(features), features.dtype.kind in "iu", table=table)


def _hands_on_pandas(parts: Parts, frame: pd.DataFrame) -> bool:
    """Say whether a pandas frame would reach the estimator as one."""
    with refusing_by_name():
        named = frame.head(1) if parts.names or not parts.steps else frame.head(1).to_numpy()
        return isinstance(follow(parts.route, named), pd.DataFrame)


def background_frame(parts: Parts, background: Any, names: Sequence[str] | None) -> pd.DataFrame:
    """Return the background's columns that the model takes, in its order."""
    categories = not parts.steps and getattr(parts.reader, "READS_CATEGORIES", False)
    frame = as_frame(background, "The background", categories)
    if 0 in frame.shape:
        raise InputError("The background is empty. Pass rows like those the model was fitted on.")
    if names is not None:
        if isinstance(names, str) or len(names) != frame.shape[1]:
            raise InputError(f"feature_names must list {frame.shape[1]} names, one per column.")
        if has_names(background) and list(frame.columns) != list(map(str, names)):
            raise InputError("feature_names is for arrays, and this background has its own names.")
        frame = as_frame(frame.set_axis(list(names), axis="columns"), "feature_names")
    if (own := parts.names_among(frame.columns)) is not None:
        named = has_names(background) or names is not None
        frame = select(frame if named else background, own, "The background")
    elif parts.width not in (None, frame.shape[1]):
        raise InputError(
            f"The background has {frame.shape[1]} columns, but the model was fitted on an array "
            f"with {parts.width}. Pass just those, in the same order."
        )
    _limits.check_limit("columns", frame.shape[1], _limits.COLUMNS)
    return frame.reset_index(drop=True)


def _trace(parts: Parts, frame: pd.DataFrame, given: Any, vouched: Sequence[Vouched]) -> Trace:
    def sample(route: Route) -> Any:
        return _try_background(lambda: follow(route, given), frame, Trace())

    try:
        return pipeline.trace(parts.steps, frame.shape[1], vouched, sample)
    except (AttributeError, NotFittedError) as error:
        for step in parts.steps:
            try:
                check_is_fitted(step)
            except NotFittedError:
                raise InputError(f"The step {type(step).__name__} is not fitted.") from None
        raise UnsupportedModelError(f"whytree cannot read this pipeline: {error}") from error


def _sample(background: Any, frame: pd.DataFrame, parts: Parts) -> Any:
    """Return some background rows as the user would pass them to the model."""
    rows = sample_rows(len(frame))
    if scipy.sparse.issparse(background):
        return scipy.sparse.csr_matrix(frame.iloc[rows].to_numpy())
    if parts.names is None:
        array = frame.iloc[rows].to_numpy()
        # LightGBM rounds an integer array, but not a frame of integers.
        exact = has_names(background) and not parts.steps and array.dtype.kind in "iu"
        return array.astype(np.float64) if exact else array
    if has_names(background) and not isinstance(background, pd.DataFrame):
        return _safe_indexing(_safe_indexing(background, rows), list(frame.columns), axis=1)
    return frame.iloc[rows]


def _try_background(call: Any, frame: pd.DataFrame, found: Trace) -> Any:
    try:
        return call()
    except Exception as error:  # libraries refuse with errors of their own classes
        for position in sorted(found.numeric):
            as_numbers(frame.iloc[:, position])  # which names the column, if text is the cause
        cause = first_line(error)
        raise InputError(f"The model does not accept the background: {cause}") from error


def with_threshold(outputs: tuple[Output, ...], threshold: float | None) -> tuple[Output, ...]:
    """Return the outputs with the user's cut-off, if there is one."""
    if threshold is None:
        return outputs
    first = outputs[0]
    if len(outputs) > 1 or not isinstance(first, ClassOutput) or len(first.probabilities) != 2:
        raise InputError("decision_threshold is for binary classifiers that give probabilities.")
    return (first.with_threshold(threshold),)


def _owners(schema: Schema, found: Trace) -> list[int]:
    """Return the raw column behind each of the estimator's inputs."""
    owner = {column.position: i for i, column in enumerate(schema.columns)}
    owner |= {d.position: i for i, column in enumerate(schema.columns) for d in column.dummies}
    return [owner[source.position] for source in found.sources]


@refusing_by_name()
def _find_cells(
    parts: Parts, reading: Reading, found: Trace, prober: Prober, values: list[np.ndarray]
) -> tuple[Schema, list[cells.TreeInput]]:
    breaks, splits, tested = [], [], nodes.nodes_by_feature(reading)
    for place, at in tested.items():
        source, feature = found.sources[place], reading.features[place]
        breaks.append(Thresholds(source, as_float64, np.array(feature.breaks)))
        splits.append(Thresholds(source, feature.see, np.unique(reading.threshold[at])))
    columns = cut_columns(prober, found, breaks, splits, parts.live.predict)
    prober, points = prober.over(columns), points_of(columns, values)
    met = [
        np.bincount(cell, minlength=c.size) > 0 for c, cell in zip(columns, points.T, strict=True)
    ]
    prober = prober.over(cells.reject_by_steps(prober, parts.route, reading.features, met))
    owners = _owners(prober.schema, found)
    few = np.bincount(owners) <= _MANY_INPUTS
    followed = {place: i for place, i in enumerate(owners) if few[i] or place in tested}
    inputs = cells.tree_inputs(prober, parts.route, followed, reading.features)
    return prober.over(cells.reject_by_estimator(prober, parts.live.predict, inputs)).schema, inputs


def _ordinary(values: np.ndarray) -> Any:
    """Return a column's first value among the rows that the model was seen to accept."""
    sample = values[sample_rows(len(values))]
    return sample[np.argmax(pd.notna(sample))]
