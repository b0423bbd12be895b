"""The options of a LionForests rule, checked against the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whytree._errors import InputError, UnsupportedModelError, listing
from whytree._methods.context import Context
from whytree._methods.lionforests.importances import importances_of
from whytree._methods.lionforests.method import LionForestsMethod
from whytree._methods.lionforests.reduction import CLASS_STEPS, NUMERIC_STEPS, SPREAD_STEPS
from whytree._methods.lionforests.sufficiency import least_paths
from whytree._methods.questions import Question
from whytree._results.lionforests_rule import Guarantee


@dataclass(frozen=True)
class Settings:
    """What to explain, and how to reduce its paths."""

    question: Question
    steps: tuple[str, ...]
    guarantee: Guarantee
    least: int  # paths to keep
    n_medoids: int | None
    importances: np.ndarray  # per raw column
    time_limit: float | None

    @classmethod
    def of(cls, context: Context, options: LionForestsMethod) -> "Settings":
        """Refuse a model that is no forest, and any option that does not fit."""
        ensemble = context.ensemble
        if ensemble.samples is None:
            raise UnsupportedModelError(
                "LionForests is defined for forests that average their trees, and this "
                f"{type(ensemble.estimator).__name__} adds them up. Use `rule`, which proves a "
                "shorter rule for any model."
            )
        if options.time_limit is not None and options.guarantee == "sound":
            raise InputError('time_limit limits the check of guarantee="quorum". Leave it out.')
        question = Question.of(
            context,
            tolerance=options.tolerance,
            output=options.output,
            survival_time=options.survival_time,
        )
        steps = _steps(question, options.steps)
        if options.n_medoids is not None and "clustering" not in steps:
            raise InputError('n_medoids goes only with the step "clustering", for a classifier.')
        return cls(
            question,
            steps,
            options.guarantee,
            least_paths(options.min_share, len(ensemble.trees.roots)),
            options.n_medoids,
            importances_of(question, options.importances),
            options.time_limit,
        )


def _steps(question: Question, steps: Any) -> tuple[str, ...]:
    classes = question.is_about_classes
    if steps is None:
        return CLASS_STEPS if classes else NUMERIC_STEPS
    known = CLASS_STEPS if classes else NUMERIC_STEPS + SPREAD_STEPS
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
    return tuple(steps)
