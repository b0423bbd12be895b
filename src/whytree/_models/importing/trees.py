"""Read one member: follow its steps, read its trees, and cut the columns into cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from whytree import _limits
from whytree._columns.columns import Column
from whytree._columns.dummies import one_hot_groups, recognise
from whytree._columns.floats import as_float64
from whytree._columns.observed import Observed
from whytree._columns.schema import Schema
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
from whytree._errors import InputError, UnsupportedModelError, first_line
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.importing import cells, fingerprint, nodes
from whytree._models.importing.cells import Prober, rows_per_call
from whytree._models.importing.check import refusing_by_name
from whytree._models.importing.cuts import cut_columns
from whytree._models.importing.raw_columns import draft_schema, with_real_precision
from whytree._models.known import kind_of, warn_if_untested
from whytree._models.live import UNWATCHED, Live, on_one_thread
from whytree._models.outputs import ClassOutput, Output
from whytree._models.readers.reading import EstimatorInput, Reading, UnlistedError
from whytree._models.readers.registry import Parts, take_apart
from whytree._models.steps import pipeline
from whytree._models.steps.sources import Route, Thresholds, Trace, Vouched, follow
from whytree._types import Table

# Of a column with more inputs than this, only those that the trees test are followed and hashed.
_MANY_INPUTS = 2**15


@dataclass(frozen=True, eq=False)
class Traced:
    """A member whose columns were followed through its steps."""

    parts: Parts
    background: Table
    frame: pd.DataFrame  # the background's columns that the member takes
    sample: Table  # some of those rows, as the user would pass them
    groups: list[Column] | None  # of one-hot columns, if the user declared any
    found: Trace


class Member(NamedTuple):
    """A member as it was read, and what it takes to check that."""

    ensemble: Ensemble
    library_sums: Callable[[Table], np.ndarray]  # for rows as the member takes them
    sample: Table


def trace_member(
    model: Any,
    background: Table,
    feature_names: Sequence[str] | None,
    one_hot: Any,
    vouched: Sequence[Vouched],
) -> Traced:
    """Find a member's steps and estimator, and follow each column to the estimator."""
    parts = take_apart(model)
    for part in (parts.library_object, *parts.wrappers, *parts.steps):
        for kind in {type(part), kind_of(part)}:
            warn_if_untested(kind.__module__.partition(".")[0])
    frame = background_frame(parts, background, feature_names)
    groups = None if one_hot is None else one_hot_groups(one_hot, list(frame.columns))
    if vouched and _wants_names(parts, background, frame):
        parts = replace(parts, names=tuple(frame.columns))
    sample = _sample(background, frame, parts)
    with on_one_thread():
        found = _trace(parts, frame, sample, vouched)
    return Traced(parts, background, frame, sample, groups, found)


def _wants_names(parts: Parts, background: Table, frame: pd.DataFrame) -> bool:
    """Say whether a first step that does not tell what it was fitted on takes frames."""
    if parts.names or parts.width or not parts.steps or not has_names(background):
        return False
    try:
        with on_one_thread():
            parts.live.predict(frame.iloc[sample_rows(len(frame))])
    except Exception:  # the user's own code may raise anything
        return False
    return True


def read_member(traced: Traced, threshold: float | None) -> Member:
    """Read a member's trees, and restate them over the cells into which they cut the columns."""
    unlisted: list[Any] = []
    while True:
        try:
            with on_one_thread():
                return _read(traced, threshold, tuple(unlisted))
        except UnlistedError as error:  # such as an imputer's constant that no background row needs
            unlisted += error.names


def _read(traced: Traced, threshold: float | None, unlisted: tuple[Any, ...]) -> Member:
    parts = traced.parts
    found = traced.found
    features = _try_background(lambda: follow(parts.route, traced.sample), traced.frame, found)
    given = _estimator_input(traced, features, unlisted)
    reading, reader_nodes, depth = nodes.in_preorder(parts.read(given))
    if len(found.sources) != len(reading.features):
        raise InputError(
            f"The model takes {len(reading.features)} features, but the background gives it "
            f"{len(found.sources)}. Pass the columns that it was fitted on."
        )
    reading = replace(reading, outputs=with_threshold(reading.outputs, threshold))

    schema, known, values = _uncut_schema(traced, reading, given.arrow)
    rows = sample_rows(len(traced.frame))
    prober = Prober(schema, [_ordinary(held[rows]) for held in values], rows_per_call(features))
    schema, inputs, points = _find_cells(parts, reading, found, prober, values)
    trees = nodes.over_cells(reading, depth, schema.columns, inputs)

    ensemble = Ensemble(
        schema=schema,
        forest=Forest.of(trees, reading.replayable, reading.leaf_terms),
        live=Live(parts.live, reading.outputs),
        estimator=parts.estimator,
        fingerprint=fingerprint.of_member(reading, schema, known, inputs),
        values=values,
        points=points,
        observed=tuple(map(Observed.of, schema.columns, values, points.T)),
        feature_columns=np.array(_owners(schema, found), np.int64),
        samples=reading.samples,
        curves=reading.curves,
        reader_nodes=reader_nodes,
        watch=UNWATCHED,
        block_rows=prober.block_rows,
        by_position=parts.by_position,
        recognised=recognise(traced.frame) if traced.groups is None else (),
        columnwise=tuple(dict.fromkeys(one.name for one in found.vouched)),
    )
    return Member(ensemble, partial(follow, (*parts.route, reading.library_sums)), traced.sample)


def _uncut_schema(
    traced: Traced, reading: Reading, arrow: bool
) -> tuple[Schema, list[int], list[np.ndarray]]:
    """Return the schema, how many levels of each column are the model's, and the rows' values."""
    parts = traced.parts
    frame = traced.frame
    found = traced.found
    form = form_of(traced.background, list(frame.columns))
    schema, known = draft_schema(frame, found, reading, traced.groups or [], traced.sample, form)
    if reading.tells_frames and arrow and _hands_on_pandas(parts, frame):
        schema = replace(schema, library=library_of(traced.background))
    values = schema.read_table(frame, "The background")
    _try_background(lambda: parts.live.predict(traced.sample), frame, found)
    return with_real_precision(schema, found, frame, values, traced.sample), known, values


def _estimator_input(traced: Traced, features: Any, unlisted: tuple[Any, ...]) -> EstimatorInput:
    """Describe the background as it reaches the estimator. `features` is the sample there."""
    parts = traced.parts
    frame = traced.frame
    background = traced.background
    given = EstimatorInput(
        table=cache(lambda: follow(parts.route, frame if parts.names else frame.to_numpy())),
        unlisted=unlisted,
        objects=isinstance(background, np.ndarray) and background.dtype == object,
        arrow=library_of(features if parts.steps else background) is not None,
    )
    if has_names(features):
        return replace(given, dtypes=tuple(as_frame(features, categories=True).dtypes))
    integers = features.dtype.kind in "iu"
    return replace(given, sparse=scipy.sparse.issparse(features), integers=integers)


def _hands_on_pandas(parts: Parts, frame: pd.DataFrame) -> bool:
    """Say whether a pandas frame would reach the estimator as one."""
    with refusing_by_name():
        named = frame.head(1) if parts.names or not parts.steps else frame.head(1).to_numpy()
        return isinstance(follow(parts.route, named), pd.DataFrame)


def background_frame(parts: Parts, background: Table, names: Sequence[str] | None) -> pd.DataFrame:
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
        return pipeline.trace(parts.steps, frame.shape[1], vouched, sample, [*frame.columns])
    except (AttributeError, NotFittedError) as error:
        for step in parts.steps:
            try:
                check_is_fitted(step)
            except NotFittedError:
                raise InputError(f"The step {type(step).__name__} is not fitted.") from None
        raise UnsupportedModelError(f"whytree cannot read this pipeline: {error}") from error


def _sample(background: Table, frame: pd.DataFrame, parts: Parts) -> Any:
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


def _try_background(call: Callable[[], Any], frame: pd.DataFrame, found: Trace) -> Any:
    try:
        return call()
    except Exception as error:  # libraries refuse with errors of their own classes
        for position in sorted(found.numeric):
            as_numbers(frame.iloc[:, position])  # which names the column, if text is the cause
        raise not_accepted(error) from error


def not_accepted(error: Exception) -> InputError:
    """Return our error for the model's own, on background rows."""
    return InputError(f"The model does not accept the background: {first_line(error)}")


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
) -> tuple[Schema, list[cells.TreeInput], np.ndarray]:
    """Cut the columns at the splits, find the cells that the model rejects, and place the rows."""
    breaks = []
    splits = []
    tested = nodes.nodes_by_feature(reading)
    for place, at in tested.items():
        source = found.sources[place]
        feature = reading.features[place]
        breaks.append(Thresholds(source, as_float64, np.array(feature.breaks)))
        splits.append(Thresholds(source, feature.see, np.unique(reading.threshold[at])))
    columns = cut_columns(prober, found, breaks, splits, parts.live.predict)
    prober = prober.over(columns)
    points = points_of(columns, values)
    met = [
        np.bincount(cell, minlength=c.size) > 0 for c, cell in zip(columns, points.T, strict=True)
    ]
    prober = prober.over(cells.reject_by_steps(prober, parts.route, reading.features, met))
    owners = _owners(prober.schema, found)
    few = np.bincount(owners) <= _MANY_INPUTS
    followed = {place: i for place, i in enumerate(owners) if few[i] or place in tested}
    inputs = cells.tree_inputs(prober, parts.route, followed, reading.features)
    columns = cells.reject_by_estimator(prober, parts.live.predict, inputs)
    for column, held, flags in zip(columns, values, met, strict=True):
        if not column.accepted[flags].all():
            column.cells_of(held)  # raises the error that names the value
    return prober.over(columns).schema, inputs, points


def _ordinary(sample: np.ndarray) -> Any:
    """Return a column's first value among the rows that the model was seen to accept."""
    return sample[pd.notna(sample).argmax()]
