"""The new values that a column may take in a counterfactual."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whytree._methods.allowed import Allowed
from whytree._methods.groups import always_set
from whytree._models.ensemble import Ensemble
from whytree._results.condition import Condition
from whytree._space.columns import Column


def new_values(
    ensemble: Ensemble, i: int, permitted: Sequence[Condition], realistic: bool
) -> Allowed:
    """Return the permitted values of a column that lie in the domain.

    Realistic values keep to the background's own, where it has few. Any others must at least fit
    the column's type. Values that the user lists are spared both tests.
    """
    column, schema = ensemble.columns[i], ensemble.schema
    dtype, given = schema.dtypes[column.position], schema.given_dtypes[column.position]
    allowed = Allowed(column, ensemble.observed[i], dtype, permitted, realistic)
    if always_set(ensemble, i):
        return allowed.meeting(Condition(column.name, categories=column.levels))
    if column.dummies or any(condition.categories is not None for condition in permitted):
        return allowed
    if column.numeric and given.kind == "f" and given.itemsize < dtype.itemsize:
        # A step widens these floats, so the cells were cut without their rounding.
        allowed = replace(allowed, dtype=np.dtype(f"f{given.itemsize}"), narrow=True)
    if not realistic:
        return _storable(allowed, column, given)
    few = allowed.observed.few
    if few is None or not any(map(allowed.admits, few)):
        return allowed
    levels = enumerate(column.levels, len(column.uppers))
    codes = [level for cell, level in levels if allowed.observed.counts[cell]]
    return allowed.meeting(Condition(column.name, categories=(*few, *codes), missing=True))


def _storable(allowed: Allowed, column: Column, dtype: Any) -> Allowed:
    if isinstance(dtype, pd.CategoricalDtype):
        known = tuple(dtype.categories.tolist())
        return allowed.meeting(Condition(column.name, categories=known, missing=True))
    if dtype.kind not in "iu":
        return allowed
    limits, nullable = np.iinfo(f"{dtype.kind}{dtype.itemsize}"), not isinstance(dtype, np.dtype)
    fits = Condition(
        column.name, limits.min, float(limits.max + 1), upper_inclusive=False, missing=nullable
    )
    return replace(allowed, integers=True).meeting(fits)
