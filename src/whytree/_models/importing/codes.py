"""Give each declared code a cell of its own, outside the order of its column's numbers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from whytree._columns.columns import Column
from whytree._columns.dictionary import code_of
from whytree._columns.meanings import Meaning
from whytree._columns.observed import Observed
from whytree._columns.schema import Schema
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.importing.joining import over_columns, with_rejected


def with_codes(ensemble: Ensemble, entries: Mapping[str, Meaning]) -> Ensemble:
    """Return the same model, with the same fingerprint, in which the codes are levels."""
    columns = list(ensemble.columns)
    values = list(ensemble.values)
    for i, column in enumerate(ensemble.columns):
        if column.name in entries and entries[column.name].codes:
            dtype = ensemble.schema.given_dtypes[column.position]
            codes = [code_of(dtype, column, key) for key in entries[column.name].codes]
            columns[i] = _coded(ensemble.schema, replace(column, codes=tuple(codes)), values[i])
            if column.numeric and not columns[i].numeric:
                own = {code: code for code in codes}
                values[i] = np.array([own.get(x, x) for x in values[i].tolist()], object)
    if not any(column.codes for column in columns):
        return ensemble
    points = points_of(columns, values)
    return replace(
        ensemble,
        schema=replace(ensemble.schema, columns=tuple(columns)),
        forest=replace(ensemble.forest, trees=over_columns(ensemble, columns)),
        values=values,
        points=points,
        observed=tuple(map(Observed.of, columns, values, points.T)),
    )


def _coded(schema: Schema, column: Column, values: np.ndarray) -> Column:
    if not column.numeric:
        return column
    seen = set(np.unique(values[~np.isnan(values)]).tolist())
    # Categories reach the model as float64, and only so if they were given as numbers.
    plain = schema.dtypes[column.position] == np.float64 and not column.derived_by
    plain &= schema.given_dtypes[column.position].kind in "iuf"
    # A background that shows just one code, such as 0 for "none", says little about other values.
    only_codes = len(seen) > 1 and seen <= set(column.codes)
    if plain and only_codes and not _cuts_beyond_codes(column, gaps=np.isnan(values).any()):
        coded = replace(column, uppers=np.empty(0), levels=column.codes, closed=True)
    else:
        levels = sorted({*column.levels, *map(float, column.codes)})
        coded = replace(column, levels=tuple(levels))
    return with_rejected(coded, [column])


def _cuts_beyond_codes(column: Column, gaps: bool) -> bool:
    """Say whether the model was fitted on other numbers, which a sample may happen to lack."""
    intervals = np.flatnonzero(column.accepted[: len(column.uppers)])
    first, last = column.uppers.searchsorted([min(column.codes), max(column.codes)])
    beyond = max((intervals < first).sum(), (intervals > last).sum())
    return bool(beyond > int(gaps))  # a cut past all numbers may only set missing values apart
