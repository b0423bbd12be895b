"""The report: every method's result for each row, in one HTML file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whytree._api import report_inputs as inputs
from whytree._api import report_model
from whytree._api.report_rows import explain_rows, method
from whytree._display.report.document import document
from whytree._display.report.page import destination
from whytree._files import write_whole
from whytree._methods.checks.policy import Policy, check
from whytree._methods.context import Context
from whytree._methods.groups import grouped
from whytree._methods.questions import Question
from whytree._methods.rules.method import RuleMethod
from whytree._methods.truths import truths
from whytree._results.review import Case, Review


@dataclass(frozen=True)
class Contents:
    """The arguments of `Explainer.report` that say what goes into it."""

    y: Any
    id_column: str | None
    title: str
    description: str
    precision: float
    policy: Policy | None
    options: Mapping[str, Any]  # of the methods. None leaves the default


def write_report(
    context: Context,
    X: Any,
    path: str | os.PathLike[str],
    contents: Contents,
    n_jobs: int | None,
    progress: bool,
) -> Path:
    """See `Explainer.report`."""
    place = destination(path)
    frame, id_name, labels = inputs.rows(context, X, contents.id_column)
    given = {name: value for name, value in contents.options.items() if value is not None}
    options = given.copy()
    if context.ensemble.curves is not None and "tolerance" not in given:  # that is a risk score's
        options.setdefault("survival_time", report_model.usual_time(context.ensemble.curves))
    rule = method(RuleMethod, options)
    question = Question.of(
        context, tolerance=rule.tolerance, output=rule.output, survival_time=rule.survival_time
    )
    true_answers = truths(question, contents.y, X, len(frame))
    checks = None if contents.policy is None else check(context, contents.policy, None)
    survival = report_model.survival(question)
    found = explain_rows(question, X, options, contents.precision, survival, n_jobs, progress)
    chances = inputs.probabilities(question, frame, [row.event for row in found])
    review = Review(
        title=contents.title,
        description=contents.description,
        estimator=type(context.ensemble.estimator).__name__,
        n_trees=len(context.ensemble.trees.roots),
        n_background=len(context.ensemble.points),
        fingerprint=context.ensemble.fingerprint,
        caveats=grouped(context).caveats,
        class_names=context.class_names,
        options=given,
        id_name=id_name,
        cases=tuple(map(Case, labels, found, chances, true_answers)),
        imitation=inputs.imitation(question, frame),
        survival=survival,
        segments=report_model.answer_segments(question),
        mistakes=report_model.mistake_segments(question, X, contents.y, true_answers),
        checks=checks,
    )
    write_whole(place, document(review).encode(errors="backslashreplace"))
    return place
