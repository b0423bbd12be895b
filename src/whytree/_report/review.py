"""All that a report says, of the whole model and of each row.

It holds personal data, and is stored only as that report.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from whytree._columns.tables import has_names, select
from whytree._errors import InputError
from whytree._methods.calls import run
from whytree._methods.checks.checklist import CheckResults
from whytree._methods.checks.options import CheckOptions
from whytree._methods.checks.policy import record_of
from whytree._methods.rules.options import RuleOptions
from whytree._methods.segments.result import Segments
from whytree._models.context import Context
from whytree._models.outputs import ClassOutput
from whytree._models.rows import model_frame
from whytree._proofs.groups import grouped
from whytree._proofs.questions import Question, truths
from whytree._render.panel import Panel, Wording
from whytree._report.drivers import drivers
from whytree._report.findings import Findings, findings_of
from whytree._report.groups import GroupGaps, groups_of
from whytree._report.options import MOST_ROWS, ReportOptions
from whytree._report.outline import outline_of
from whytree._report.overview import Figures, facts_of, observed_rates, observed_survival
from whytree._report.segments import answer_segments, mistake_segments
from whytree._report.survival import Survival, background_survival, usual_time
from whytree._types import Label, Table


class Case(NamedTuple):
    """One row of a report."""

    label: Hashable
    findings: Findings
    probability: float | None  # of `findings.event`
    truth: Any  # shaped like the prediction, or a SurvivalOutcome; None if it is not known


@dataclass(frozen=True, kw_only=True)
class Review:
    """A model, and the explanations of some rows."""

    title: str
    description: str
    estimator: str
    facts: dict[str, str]  # of the model
    n_background: int
    fingerprint: str
    caveats: tuple[str, ...]  # of every proof about this model
    class_names: dict[Label, str]
    options: dict[str, Any]  # those that the user set
    id_name: str
    cases: tuple[Case, ...]
    rates: Figures | None  # predicted against observed
    drivers: list[Panel]
    groups: GroupGaps | None
    outline: Wording | None
    survival: Survival | None
    segments: tuple[Segments, ...]  # of the model's answers, in the background
    mistakes: Segments | None  # in the report's rows
    checks: CheckResults | None


def review_of(
    context: Context, contents: ReportOptions, X: Table, n_jobs: int | None, progress: bool
) -> Review:
    """Check the options, and apply every method."""
    ensemble = context.ensemble
    frame, id_name, labels = _rows(context, X, contents.id_column)
    options = contents.for_methods
    if ensemble.curves is not None and "tolerance" not in options:  # that is a risk score's
        options.setdefault("survival_time", usual_time(ensemble.curves))
    question = Question.of(context, RuleOptions.among(options))
    true_answers = truths(question, contents.y, X, len(frame))
    groups = None if contents.groups is None else groups_of(question, options, X, contents.groups)
    checks = None if contents.policy is None else _checks(context, contents.policy)
    survival = background_survival(question)
    found = findings_of(context, options, contents.precision, survival, X, n_jobs, progress)
    if groups is not None:
        groups = groups.judged(question, [row.proved.prediction for row in found], true_answers)
    events = [row.event for row in found]
    chances = _probabilities(question, frame, events)
    if survival is None:
        rates = observed_rates(question, chances, events, true_answers)
    else:
        surviving = [None if row.curve is None else row.curve[-1] for row in found]
        rates = observed_survival(survival.time, surviving, true_answers)
    return Review(
        title=str(contents.title),
        description=str(contents.description),
        estimator=ensemble.model_name,
        facts=facts_of(question),
        n_background=len(ensemble.points),
        fingerprint=ensemble.fingerprint,
        caveats=grouped(context).caveats,
        class_names=context.class_names,
        options=contents.for_methods,
        id_name=id_name,
        cases=tuple(map(Case, labels, found, chances, true_answers)),
        rates=rates,
        drivers=drivers(question, options),
        groups=groups,
        outline=outline_of(question, frame),
        survival=survival,
        segments=answer_segments(question),
        mistakes=mistake_segments(question, X, contents.y, true_answers),
        checks=checks,
    )


def _rows(
    context: Context, X: Table, id_column: str | None
) -> tuple[pd.DataFrame, str, list[Hashable]]:
    """Return the model's columns, what the rows are called, and each row's label."""
    frame = model_frame(context, X, "X")
    if frame.empty:
        raise InputError("X has no rows. A report needs at least one.")
    if len(frame) > MOST_ROWS:
        raise InputError(
            f"A report holds at most {MOST_ROWS:,} rows, and X has {len(frame):,}. Pass a sample, "
            "or explain them all with rules(X).to_frame() or `whytree explain --out`."
        )
    if id_column is None:
        return frame, str(frame.index.name or "Row"), frame.index.tolist()
    if not has_names(X):
        raise InputError("id_column needs a frame with named columns, not an array.")
    return frame, str(id_column), select(X, [str(id_column)], "X").iloc[:, 0].tolist()


def _checks(context: Context, policy: Any) -> CheckResults:
    """Check a policy, or take the results of one if they are of this model and background."""
    if not isinstance(policy, CheckResults):
        results: CheckResults = run(context, CheckOptions(), policy)
        return results
    record = policy.record and replace(policy.record, files={}, sampled_from=None)
    if (policy.fingerprint, record) != (context.ensemble.fingerprint, record_of(context.ensemble)):
        raise InputError(
            "These checks were run on another model, background or release. Pass the policy itself."
        )
    return policy


def _probabilities(
    question: Question, frame: pd.DataFrame, labels: Sequence[Label]
) -> Sequence[float | None]:
    """Return the live model's probability of each row's class, if it gives one."""
    ensemble = question.ensemble
    index, *others = question.outputs
    output = ensemble.outputs[index]
    gives_them = hasattr(ensemble.live.model, "predict_proba")
    if others or not isinstance(output, ClassOutput) or not gives_them:
        return [None] * len(frame)
    inputs = ensemble.schema.as_input(ensemble.schema.read_table(frame))
    table = ensemble.live.probabilities(inputs)[index]
    return [float(row[output.classes.index(x)]) for row, x in zip(table, labels, strict=True)]
