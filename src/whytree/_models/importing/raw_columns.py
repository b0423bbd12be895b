"""Decide what each raw column holds: numbers or which categories, and how missing is spelled.

scikit-learn scales int8 beside float32 in float32, but Polars' and nullable float32 in float64.
The difference shows only on a threshold, so comparing answers on the background could miss it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from whytree import _limits
from whytree._columns.columns import SPELLINGS, Column, spelling_of
from whytree._columns.schema import Schema
from whytree._columns.tables import as_frame, has_names, plain, sample_rows
from whytree._errors import UnsupportedModelError
from whytree._models.readers.reading import Codes, EstimatorFeature, Reading
from whytree._models.steps.pipeline import OwnStep
from whytree._models.steps.sources import Route, Trace, follow


def draft_schema(
    frame: pd.DataFrame,
    found: Trace,
    reading: Reading,
    groups: list[Column],
    given: Any,
    form: tuple[object, ...],
) -> tuple[Schema, list[int]]:
    """Return the schema without its cuts, and how many levels of each column are the model's.

    The background's other categories follow the model's, so that "unseen" has no rows. `given`
    is some of the background as the model takes it.
    """
    closed = _add_final_uses(found, reading.features, frame)
    rounded = {found.sources[place].position for place in reading.rounded}
    used = {source.position for source in found.sources}
    grouped = {dummy.position for group in groups for dummy in group.dummies}
    dtypes = list(frame.dtypes)
    drafts = [(group, len(group.levels)) for group in groups]
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        if position in grouped:
            continue
        if _is_numeric(dtype, position, found):
            drafts.append((Column(str(name), position, np.array([np.inf]), spellings=("NaN",)), 0))
            is_float = isinstance(dtype, np.dtype) and dtype.kind == "f"
            is_single = is_float or dtype == pd.Float32Dtype()
            dtypes[position] = np.dtype(dtype.type if is_single else np.float64)
            if position in rounded:
                dtypes[position] = np.dtype(np.float32)
        elif position in used:
            drafts.append(_categorical(frame[name], position, found, position in closed))
            # An encoder makes one array of a Polars or Arrow frame, in which numbers beside text
            # are objects. It takes pandas columns one by one, so the probes must be objects too.
            if position in found.objects and dtype.kind in "biuf" and has_names(given):
                dtypes[position] = np.dtype(object)
        else:
            example = (*frame[name].dropna().iloc[:1], "")[:1]
            drafts.append((Column(str(name), position, unseen=example, spellings=("NaN",)), 0))
    drafts.sort(key=lambda draft: draft[0].position)
    # Flags are left out, so that their gaps come as floats, which boosters take and objects not.
    tells_gaps = found.tells_gaps | {at for at in found.opaque if dtypes[at] != np.dtype(bool)}
    columns = tuple(
        replace(c, tells_gaps=True) if c.position in tells_gaps else c for c, _ in drafts
    )
    container = has_names(given), scipy.sparse.issparse(given)
    schema = Schema(
        tuple(frame.columns), tuple(dtypes), columns, *container, tuple(frame.dtypes), form
    )
    return schema, [count for _, count in drafts]


def _add_final_uses(
    found: Trace, features: Sequence[EstimatorFeature], frame: pd.DataFrame
) -> set[int]:
    """Note how the estimator itself uses raw columns, and return the closed ones."""
    closed = set()
    native = set()
    for source, feature in zip(found.sources, features, strict=True):
        if source.shape == "stepwise":
            continue
        if feature.levels is None:
            found.numeric.add(source.position)
        else:
            native.add(source.position)
            found.categories[source.position] += feature.levels
            if isinstance(feature.see, Codes) and None in feature.see.codes:
                found.tells_gaps.add(source.position)
            if feature.objects and not source.route:
                found.objects.add(source.position)
            if feature.closed:
                closed.add(source.position)
            if feature.partial:
                found.unnamed.add(source.position)
            found.spare[source.position] += feature.spare
    for position in sorted(native & found.numeric):
        raise UnsupportedModelError(
            f"Column {frame.columns[position]!r} is used both as a number and as the model's own "
            "category. Encode it in the pipeline, with an OrdinalEncoder say, and fit again."
        )
    return closed


def _is_numeric(dtype: Any, position: int, found: Trace) -> bool:
    if dtype.kind == "b" or position in found.listed or position in found.closed:
        return False
    if position in found.numeric:
        return True
    return position not in found.categories and dtype.kind in "iuf"


def _categorical(
    series: pd.Series, position: int, found: Trace, only_known: bool
) -> tuple[Column, int]:
    name = str(series.name)
    dtype = series.dtype
    spellings: tuple[str, ...]
    if dtype.kind == "b":
        spellings = ("NaN",) if isinstance(dtype, np.dtype) else ("NA",)
        return Column(name, position, levels=(False, True), spellings=spellings), 2
    closed = only_known or position in found.closed
    known = found.categories[position] + found.sentinels[position]
    unlisted = []
    if closed and not only_known and dtype == "category":
        # A step may know the type's categories only as text.
        texts = {*map(str, dtype.categories)}
        unlisted = [value for value in known if str(value) not in texts]
        known = dtype.categories.tolist()
    if dtype.kind in "iu":  # an imputer hands whole numbers on as floats
        known = [int(v) if isinstance(v, float) and v.is_integer() else v for v in known]
    flags = isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind == "b"
    if flags:  # encoders hand these on as floats too
        known = [bool(value) if value in (0, 1) else value for value in known]
    dates = pd.api.types.infer_dtype(series) in ("date", "datetime")
    if dates and pd.api.types.infer_dtype(known) in ("integer", "integer-na", "floating"):
        raise UnsupportedModelError(
            f"The model knows the dates in column {name!r} only as numbers, as happens when an "
            "encoder takes them from a Polars frame. Cast them to text, and fit again."
        )
    own = dict.fromkeys(known)
    shown = () if only_known else map(plain, series.dropna().unique())
    levels = tuple(own | dict.fromkeys(shown))
    is_text = any(isinstance(level, str) for level in levels)
    levels += tuple(dict.fromkeys(value for value in unlisted if is_text))
    spare = tuple(
        value
        for value in dict.fromkeys(found.spare[position])
        if value not in levels and isinstance(value, str) == is_text
    )
    _limits.check_limit(f"categories in column {name!r}", len(levels), _limits.CATEGORIES)
    if pd.api.types.is_object_dtype(dtype):
        spellings = tuple(SPELLINGS)
    else:
        spellings = (spelling_of(dtype.na_value) if isinstance(dtype, pd.StringDtype) else "NaN",)
    if flags:
        levels = tuple(dict.fromkeys([*levels, False, True]))
    unseen = () if closed or flags else (_unseen(levels, dtype),)
    column = Column(
        name,
        position,
        levels=levels if flags else levels + spare,
        spare=() if flags else spare,
        unseen=unseen,
        spellings=spellings,
        closed=closed,
        partial=not flags and (position in found.unnamed or bool(unlisted and not is_text)),
    )
    return column, len(own)


def _unseen(levels: tuple[Any, ...], dtype: Any) -> Any:
    if levels and all(isinstance(level, pd.Timestamp | pd.Timedelta) for level in levels):
        return max(levels) + pd.Timedelta(days=1)
    if isinstance(dtype, pd.PeriodDtype) and levels:
        return max(levels) + 1
    if isinstance(dtype, pd.IntervalDtype) and levels:  # an empty band, which no row is in
        end = max(band.right for band in levels)
        if (empty := pd.Interval(end, end, dtype.closed)) not in levels:
            return empty
    if levels and all(isinstance(level, int | float) for level in levels):
        return 2 * int(max((abs(x) for x in levels if abs(x) < 1e300), default=0)) + 2
    name = "(unseen)"
    while name in levels:
        name = f"({name})"
    return name


def with_real_precision(
    schema: Schema, found: Trace, frame: pd.DataFrame, values: list[np.ndarray], given: Any
) -> Schema:
    """Return the schema under which every scaler computes as it does for `given`."""
    for column in schema.columns:
        is_narrow = column.numeric and schema.dtypes[column.position].itemsize < 8
        if is_narrow and column.position in found.need_float64:
            raise _refusal(found, column.position)
    sources = [
        *found.sources,
        *(thresholds.source for stage in found.stages for thresholds in stage),
    ]
    routes = list(dict.fromkeys(source.route for source in sources if source.shape == "monotone"))
    if not routes:
        return schema
    real = [_precisions(route, given) for route in routes]
    curves = _curves(found, given)
    rows = sample_rows(len(frame))
    sample = [held[rows] for held in values]
    for candidate in _candidates(schema, frame):
        data = candidate.as_input(sample)
        same = [_precisions(route, data) for route in routes] == real
        if same and all(map(_rounded_alike, curves, _curves(found, data))):
            return candidate
    raise _refusal(found, next(iter(found.suspects), -1))


def _refusal(found: Trace, position: int) -> UnsupportedModelError:
    if position in found.suspects:
        return found.giving_up(position, "it rounds narrow number types in a way of its own")
    return UnsupportedModelError(
        "whytree cannot follow how the pipeline's scalers round this mix of column types. Cast the "
        "numeric columns to float64, both to predict and to explain."
    )


def _candidates(schema: Schema, frame: pd.DataFrame) -> Iterator[Schema]:
    yield schema
    own = list(frame.dtypes)
    numeric = [c.position for c in schema.columns if c.numeric]
    small = [i for i in numeric if own[i].kind in "iu" and own[i].itemsize <= 2]
    for positions, dtype in ((small, np.float32), (numeric, np.float64)):
        dtypes = dict(enumerate(schema.dtypes)) | dict.fromkeys(positions, np.dtype(dtype))
        yield replace(schema, dtypes=tuple(dtypes.values()))


def _curves(found: Trace, data: Any) -> list[pd.Series]:
    """Return the column that each curve makes of a table."""
    routes = {source.route for source in found.curves}
    tables = {route: as_frame(follow(route, data)) for route in routes}
    return [tables[source.route].iloc[:, source.place] for source in found.curves]


def _rounded_alike(real: pd.Series, probed: pd.Series) -> bool:
    """Compare a curve's floats. NumPy takes the logarithm of int16 in float32.

    Types alone would not tell: that of Int8 is taken in float16, and then stored as Float32.
    """
    if real.dtype.kind != "f":
        return True
    if probed.dtype.kind != "f" or probed.dtype.itemsize != real.dtype.itemsize:
        return False
    numbers = [column.to_numpy(np.float64, na_value=np.nan) for column in (real, probed)]
    return np.array_equal(numbers[0], numbers[1], equal_nan=True)


def _precisions(route: Route, data: Any) -> list[set[int]]:
    """Return the sizes of the narrow floats that each transformer on a route hands on."""
    found = []
    for call in route:
        data = call(data)
        # Neither a selection of columns nor one of our own steps computes anything.
        if hasattr(call, "__self__") and not isinstance(call.__self__, OwnStep):
            dtypes = as_frame(data).dtypes if has_names(data) else [data.dtype]
            found.append({dtype.itemsize for dtype in dtypes if dtype.kind == "f"} - {8})
    return found
