"""The options of a LionForests rule, checked against the model, and its conditions' order."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whytree._columns.tables import spread_over
from whytree._errors import InputError, UnsupportedModelError, listing
from whytree._methods.lionforests.options import LionForestsOptions
from whytree._methods.lionforests.paths import least_paths
from whytree._methods.lionforests.reduction import CLASS_STEPS, NUMERIC_STEPS, SPREAD_STEPS
from whytree._models.context import Context, once_per_explainer
from whytree._options import finite_number
from whytree._proofs.contributions import Game
from whytree._proofs.questions import Question

_CONTRIBUTION_ROWS = 200


@dataclass(frozen=True)
class Settings:
    """What to explain, and how to reduce its paths."""

    question: Question
    options: LionForestsOptions
    steps: tuple[str, ...]
    least: int  # paths to keep
    importances: np.ndarray  # per raw column

    @classmethod
    def of(cls, context: Context, options: LionForestsOptions) -> "Settings":
        """Refuse a model that is no forest, and any option that does not fit."""
        ensemble = context.ensemble
        if ensemble.samples is None:
            raise UnsupportedModelError(
                "LionForests is defined for forests that average their trees, and this "
                f"{ensemble.model_name} adds them up. Use `rule`, which proves a "
                "shorter rule for any model."
            )
        if options.time_limit is not None and options.guarantee == "sound":
            raise InputError('time_limit limits the check of guarantee="quorum". Leave it out.')
        question = Question.of(context, options)
        steps = _steps(question, options)
        if options.n_medoids is not None and "clustering" not in steps:
            raise InputError('n_medoids goes only with the step "clustering", for a classifier.')
        least = least_paths(options.min_share, len(ensemble.trees.roots))
        return cls(question, options, steps, least, _importances_of(question, options.importances))


def _steps(question: Question, options: LionForestsOptions) -> tuple[str, ...]:
    steps = options.steps
    classes = question.is_about_classes
    if steps is None and classes:
        return CLASS_STEPS
    if steps is None:
        published = options.guarantee == "quorum" or options.min_share
        return NUMERIC_STEPS if published else (*NUMERIC_STEPS, "bound")
    known = (*(CLASS_STEPS if classes else NUMERIC_STEPS + SPREAD_STEPS), "bound")
    if (
        not isinstance(steps, list | tuple)
        or not all(isinstance(step, str) and step in known for step in steps)
        or len(set(steps)) < len(steps)
    ):
        task = "a classifier" if classes else "a numeric output"
        raise InputError(
            f"For {task}, steps must list some of {listing(known)}, each once, not {steps!r}."
        )
    if len(question.outputs) > 1 and set(steps) & set(SPREAD_STEPS):
        raise InputError('The steps "inner" and "outer" are about one target. Pick it with output.')
    if "bound" in steps[:-1]:
        raise InputError('The step "bound" must come last.')
    if "bound" in steps and options.min_share:
        raise InputError('The step "bound" keeps no share of the paths whole. Leave out min_share.')
    return tuple(steps)


def _importances_of(question: Question, given: object) -> np.ndarray:
    """Return, per raw column, the importances that the option names or holds."""
    if given is None:
        return _forest_importances(question.context)
    if isinstance(given, str) and given == "contributions":
        time = question.ensemble.outputs[0].time
        return _mean_contributions(question.context, question.outputs, time)
    return _given_importances(question.context, given)


@once_per_explainer
def _forest_importances(context: Context) -> np.ndarray:
    """Return the forest's impurity importances, summed per raw column, or zeros if it has none."""
    ensemble = context.ensemble
    try:
        found = ensemble.estimator.feature_importances_
    except NotImplementedError:  # scikit-survival's forests
        found = np.zeros(len(ensemble.feature_columns))
    return np.bincount(ensemble.feature_columns, found, len(ensemble.columns))


@once_per_explainer
def _mean_contributions(
    context: Context, outputs: tuple[int, ...], time: float | None
) -> np.ndarray:
    """Return each column's mean absolute Shapley value, summed over the outputs' classes.

    An even sample of the background serves as both the rows and their reference.
    """
    ensemble = context.ensemble_at(time)
    points = spread_over(ensemble.points, _CONTRIBUTION_ROWS)
    sizes = np.zeros(len(ensemble.columns))
    for place in outputs:
        classes = len(ensemble.outputs[place].classes)
        for side in range(classes if classes > 2 else 1):  # two classes mirror each other
            values = Game(context, time, place, side).against(points).values(points)
            sizes += np.abs(values).mean(axis=0)
    return sizes


def _given_importances(context: Context, given: object) -> np.ndarray:
    """Return the sizes of a user's importances per raw column. A group adds up its dummies'."""
    columns = context.ensemble.columns
    names = context.ensemble.schema.names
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
