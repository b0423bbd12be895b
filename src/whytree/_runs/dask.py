"""Explain a Dask DataFrame."""

import pickle
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from whytree._columns.columns import Column, spelling_of
from whytree._columns.tables import plain, select
from whytree._errors import InputError, listing
from whytree._explainer import Explainer, context_of
from whytree._methods.registry import ROW_METHODS
from whytree._options import check_choice
from whytree._proofs.plan import explain_each
from whytree._runs.job import Job
from whytree._types import Table

# Nullable, since a counterfactual that was not found has no prediction.
_DTYPES = {
    pa.float64(): "float64",
    pa.int64(): "Int64",
    pa.bool_(): "boolean",
    pa.string(): "string",
}


def explain_dask(explainer: Explainer, X: Table, *, method: str = "rule", **options: Any) -> Any:
    """Explain every row of a Dask DataFrame, lazily.

    The explainer is pickled once, and each worker receives one copy. Every row gets the result
    that it would get alone.

    Parameters
    ----------
    explainer : Explainer
    X : dask.dataframe.DataFrame
        Columns are matched by name, and others are ignored.
    method : str, default "rule"
        Any that the command's ``--method`` takes, such as "counterfactual".
    **options
        As for the explainer's method of that kind.

    Returns
    -------
    dask.dataframe.DataFrame
        The columns of `Batch.to_frame`, with the index and the partitions of `X`. The last,
        "error", says why a row could not be explained, and is missing for the others.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> rules = whytree.explain_dask(explainer, dd.from_pandas(X[:4], npartitions=2), effort="fast")
    >>> rules["length"].compute().tolist()
    [2, 1, 2, 3]
    """
    try:
        import dask
        import dask.dataframe
    except ImportError as error:
        raise InputError("explain_dask needs Dask: pip install 'dask[dataframe]'") from error
    if not isinstance(explainer, Explainer) or not isinstance(X, dask.dataframe.DataFrame):
        raise InputError(
            f"explain_dask takes an Explainer and a Dask DataFrame, not a "
            f"{type(explainer).__name__} and a {type(X).__name__}. For a table in memory, "
            "call the explainer's rules()."
        )
    kind = ROW_METHODS[check_choice("method", method, tuple(ROW_METHODS))]
    job = Job(context_of(explainer), {method: kind.of(options)})
    meta = _explain_partition(dask.dataframe.utils.make_meta(X), job)
    shared = dask.delayed(pickle.loads, pure=True)(pickle.dumps(job))
    return X.map_partitions(_explain_partition, shared, meta=meta)


def _explain_partition(frame: pd.DataFrame, job: Job) -> pd.DataFrame:
    ensemble = job.context.ensemble
    frame = select(frame, ensemble.given_names).copy()
    for column, held in zip(ensemble.columns, ensemble.values, strict=True):
        is_input = not (column.dummies or column.derived_by)
        if is_input and isinstance(frame[column.name].dtype, pd.StringDtype):
            frame[column.name] = _as_objects(frame[column.name], column, held)
    batch, refused = explain_each(job.context, job.plan, frame)
    cells = batch._cells()
    columns = {
        name: pd.Series(cells[name], dtype=_DTYPES.get(job.type_of(name), object))
        for name in job.plan.columns
    }
    columns["error"] = pd.Series(cells["error"] if refused else [None] * len(frame), dtype="string")
    return pd.DataFrame(columns).set_axis(frame.index)


def _as_objects(texts: pd.Series, column: Column, background: np.ndarray) -> pd.Series:
    """Undo Dask's conversion of an object column to text, which encoders tell from the original.

    Booleans, numbers and dates become the model's own again, and pd.NA the background's gap.
    """
    # A column that only an opaque step reads has no levels, so the background must show them.
    seen = () if column.numeric else pd.factorize(background)[1]
    levels = {*column.levels, *map(plain, seen)}
    others = {str(level): level for level in levels if not isinstance(level, str)}
    if twice := sorted(others.keys() & levels):
        raise _ambiguous(column, f"{listing(twice)} stands for two categories")
    gaps = {spelling_of(gap): gap for gap in background[pd.isna(background)]}
    if len(gaps) > 1 and column.tells_gaps and texts.hasnans:
        spellings = " and ".join(sorted(gaps))
        raise _ambiguous(column, f"{spellings} look alike, though not to the model")
    has_numbers = column.numeric or any(isinstance(x, int | float) for x in others.values())

    def original(text: str) -> object:
        if text in levels or text in others or not has_numbers:
            return others.get(text, text)
        try:
            return text == "True" if text in ("True", "False") else float(text)
        except ValueError:
            return text

    codes, distinct = pd.factorize(texts)
    gap = next(iter(gaps.values()), np.nan)
    values = np.array([*map(original, distinct), gap], object)
    return pd.Series(values[codes], texts.index, dtype=object)


def _ambiguous(column: Column, cause: str) -> InputError:
    return InputError(
        f"Dask turned column {column.name!r} into text, in which {cause}. Set Dask's option "
        "dataframe.convert-string to False."
    )
