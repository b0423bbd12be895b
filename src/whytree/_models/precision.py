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
from whytree._models.pipeline import Route, Trace
from whytree._space.schema import Schema
from whytree._space.tables import as_frame, has_names


def with_real_precision(
    schema: Schema, found: Trace, frame: pd.DataFrame, values: list[np.ndarray], given: Any
) -> Schema:
    """Return the schema under which every scaler computes as it does for `given`."""
    sources = [
        *found.sources,
        *(thresholds.source for stage in found.stages for thresholds in stage),
    ]
    routes = list(dict.fromkeys(source.route for source in sources if source.shape == "rising"))
    if not routes:
        return schema
    real = [_precisions(route, given) for route in routes]
    rows = sample_rows(len(frame))
    sample = [held[rows] for held in values]
    for candidate in _candidates(schema, frame):
        data = candidate.model_input(candidate.frame(sample))
        if [_precisions(route, data) for route in routes] == real:
            return candidate
    raise UnsupportedModelError(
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


def _precisions(route: Route, data: Any) -> list[set[int]]:
    """Return the sizes of the narrow floats that each transformer on a route hands on."""
    found = []
    for call in route:
        data = call(data)
        if hasattr(call, "__self__"):  # a selection of columns computes nothing
            dtypes = as_frame(data).dtypes if has_names(data) else [data.dtype]
            found.append({dtype.itemsize for dtype in dtypes if dtype.kind == "f"} - {8})
    return found
