"""The order of a rule's conditions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from whytree._errors import InputError, listing
from whytree._methods.context import Context, once_per_explainer
from whytree._methods.questions import Question
from whytree._methods.reasons.overall import mean_contributions
from whytree._options import finite_number


def importances_of(question: Question, given: Any) -> np.ndarray:
    """Return, per raw column, the importances that the option names or holds."""
    if given is None:
        return forest_importances(question.context)
    if isinstance(given, str) and given == "contributions":
        time = question.ensemble.outputs[0].time
        return mean_contributions(question.context, question.outputs, time)
    return given_importances(question.context, given)


@once_per_explainer
def forest_importances(context: Context) -> np.ndarray:
    """Return the forest's impurity importances, summed per raw column, or zeros if it has none."""
    ensemble = context.ensemble
    try:
        found = ensemble.estimator.feature_importances_
    except NotImplementedError:  # scikit-survival's forests
        found = np.zeros(len(ensemble.feature_columns))
    return np.bincount(ensemble.feature_columns, found, len(ensemble.columns))


def given_importances(context: Context, given: Any) -> np.ndarray:
    """Return the sizes of a user's importances per raw column. A group adds up its dummies'."""
    columns, names = context.ensemble.columns, context.ensemble.schema.names
    places = {dummy.name: i for i, column in enumerate(columns) for dummy in column.dummies}
    places |= {column.name: i for i, column in enumerate(columns)}
    if not isinstance(given, Mapping | pd.Series):
        given = given.tolist() if isinstance(given, np.ndarray) else given
        if not isinstance(given, list | tuple) or len(given) != len(names):
            raise InputError(
                'importances must be "contributions", map columns to numbers, or list '
                f"{len(names)} numbers, one for each input column."
            )
        given = dict(zip(names, given, strict=True))
    sizes = np.zeros(len(columns))
    for name, value in given.items():
        if str(name) not in places:
            raise InputError(f"importances names {name!r}, but the columns are {listing(places)}.")
        sizes[places[str(name)]] += abs(finite_number(f"The importance of {name!r}", value))
    return sizes


def ranked(importances: np.ndarray, tested: np.ndarray) -> list[int]:
    """List the columns that these paths test, by importance and then by how many paths do."""
    counts = tested.sum(axis=0)
    order = np.lexsort((-counts, -importances))
    return order[counts[order] > 0].tolist()
