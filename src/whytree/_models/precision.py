"""Choose the float types in which probes are rounded as the user's own table is.

scikit-learn scales int8 beside float32 in float32, but Polars' and nullable float32 in float64.
The difference shows only on a threshold, so comparing answers on the background could miss it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whytree._errors import UnsupportedModelError
from whytree._models.check_rows import sample_rows
from whytree._models.pipeline import OwnStep, Route, Trace, follow
from whytree._space.schema import Schema
from whytree._space.tables import as_frame, has_names


def with_real_precision(
    schema: Schema, found: Trace, frame: pd.DataFrame, values: list[np.ndarray], given: Any
) -> Schema:
    """Return the schema under which every scaler computes as it does for `given`."""
    for column in schema.columns:
        if (
            column.position in found.need_float64
            and column.numeric
            and schema.dtypes[column.position].itemsize < 8
        ):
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
        data = candidate.model_input(candidate.frame(sample))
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
    own, numeric = list(frame.dtypes), [c.position for c in schema.columns if c.numeric]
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
