"""What the methods find for a report: of the whole model, and of each row.

It holds personal data, and is never stored but as that report.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.schema import Schema
from whytree._columns.tables import has_names, or_none, sample_rows, select, spread_over
from whytree._engine.route import sums_of
from whytree._errors import InputError, UnsupportedModelError
from whytree._methods.calls import plan_of, run, with_conditions_read
from whytree._methods.checks.checklist import CheckResults
from whytree._methods.checks.options import CheckOptions
from whytree._methods.checks.policy import record_of
from whytree._methods.concept_tree.estimator import ConceptTree
from whytree._methods.concept_tree.fidelity import Fidelity
from whytree._methods.concept_tree.tree import SurrogateTree
from whytree._methods.counterfactuals.explain import ways_out
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._methods.counterfactuals.result import Counterfactual
from whytree._methods.paths.options import PathsOptions
from whytree._methods.paths.result import PathSummary
from whytree._methods.paths.summary import paths_of
from whytree._methods.reasons.options import ReasonOptions
from whytree._methods.reasons.request import ReasonRequest
from whytree._methods.reasons.result import Reason
from whytree._methods.rules.explain import shorter_rules
from whytree._methods.rules.options import RuleOptions
from whytree._methods.segments.options import SegmentOptions
from whytree._methods.segments.result import Segments
from whytree._models.context import Context, ParsedRow
from whytree._models.ensemble import Ensemble
from whytree._models.outputs import ClassOutput
from whytree._models.readers.reading import NodeCurves
from whytree._models.rows import ParsedRows, model_frame
from whytree._proofs.groups import grouped, grouped_for_table, runs
from whytree._proofs.plan import Plan, explain_blocks
from whytree._proofs.questions import Question, truths
from whytree._proofs.rule import Rule
from whytree._render.panel import Panel
from whytree._report.dials import Dials, dials_plan
from whytree._report.drivers import drivers
from whytree._report.groups import GroupGaps, groups_of
from whytree._report.options import MOST_ROWS, ReportOptions
from whytree._report.overview import Figures, facts_of, observed_rates, observed_survival
from whytree._results.base import Block, Listed
from whytree._types import Label, Table

_BLOCK_ROWS = 64
_REASON_ROWS = 1000  # in a deep forest, much of the work for a block of reasons is the same for any

# So many background rows are sampled for the survival curves, the segments and the concept tree.
_CURVE_ROWS = 200
_SEGMENT_ROWS = 5000
_TREE_ROWS = 5000

# In a larger model of a number, long searches hardly shorten a rule, and seldom prove a change.
_MANY_NODES = 100_000

_MOMENTS = 100  # steps of a drawn curve
_FEWEST_ROWS = 20  # with fewer, the held-out half is too small to confirm a segment
_MOST_CLASSES = 3  # that get segments
_TAIL = 0.2  # the share of a numeric output that its segments describe


class Findings(NamedTuple):
    """What the methods say of one row."""

    cells: dict[str, Any]  # by raw column, with None for missing
    reason: Reason | None
    proved: Rule
    short: Rule | None  # estimated, and shorter than the proved rule
    changes: tuple[Counterfactual, ...]
    paths: PathSummary | None
    curve: np.ndarray | None  # the chance of surviving each of `Survival.moments`, and its time
    dials: Dials | None
    typical: dict[str, Any]  # by column, in the rows that the reason compares with
    personal: frozenset[str] = frozenset()  # the columns of free text or identifiers

    @property
    def event(self) -> Label:
        """The class whose probability is told: the predicted one, or that of a cut-off."""
        if self.reason is None or self.reason.probability is None:
            return self.proved.prediction
        return self.reason.probability_of


class Survival(NamedTuple):
    """The background's survival curves, which end with the chance of surviving `time`."""

    time: float  # at which the report states survival
    moments: np.ndarray  # evenly spaced from 0
    low: np.ndarray  # a tenth of the rows lie below
    median: np.ndarray
    high: np.ndarray  # and a tenth above


class Case(NamedTuple):
    """One row of a report."""

    label: Hashable
    findings: Findings
    probability: float | None  # of `findings.event`
    truth: Any  # shaped like the prediction, or a SurvivalOutcome; None if it is not known


class Imitation(NamedTuple):
    """A concept tree, and its fidelity on the report's rows."""

    tree: SurrogateTree
    fidelity: Fidelity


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
    imitation: Imitation | None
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
        options.setdefault("survival_time", _usual_time(ensemble.curves))
    question = Question.of(context, RuleOptions.among(options))
    true_answers = truths(question, contents.y, X, len(frame))
    groups = None if contents.groups is None else groups_of(question, options, X, contents.groups)
    checks = None if contents.policy is None else _checks(context, contents.policy)
    survival = _background_survival(question)
    reason_of = _reasons(context, options, X, n_jobs)
    plan = _plan(context, options, contents.precision, survival, reason_of)
    blocks, *_ = explain_blocks(context, plan, X, n_jobs, progress)
    found: list[Findings] = [row for block in blocks for row in block]
    if groups is not None:
        groups = groups.judged(question, [row.proved.prediction for row in found], true_answers)
    chances = _probabilities(question, frame, [row.event for row in found])
    if survival is None:
        rates = observed_rates(question, chances, [row.event for row in found], true_answers)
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
        imitation=_imitation(question, frame),
        survival=survival,
        segments=_answer_segments(question),
        mistakes=_mistake_segments(question, X, contents.y, true_answers),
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
    results = policy if isinstance(policy, CheckResults) else run(context, CheckOptions(), policy)
    record = results.record and replace(results.record, files={}, sampled_from=None)
    if (results.fingerprint, record) != (context.ensemble.fingerprint, record_of(context.ensemble)):
        raise InputError(
            "These checks were run on another model, background or release. Pass the policy itself."
        )
    return results


def _plan(
    context: Context,
    options: Mapping[str, Any],
    precision: float | None,
    survival: Survival | None,
    reason_of: Callable[[ParsedRow], Reason | None],
) -> Plan[Any]:
    """Join the plans of the methods for single rows into one, which gives `Findings`."""
    ensemble = context.ensemble
    quick = len(ensemble.trees.nodes) > _MANY_NODES and not isinstance(
        ensemble.outputs[0], ClassOutput
    )
    rule = RuleOptions.among({"effort": "fast", **options} if quick else options)
    shorten = shorter_rules(replace(rule, precision=precision, effort="balanced", by="column"))
    paths = PathsOptions.among(options)
    proofs = plan_of(context, rule)
    change = ways_out(
        context, with_conditions_read(context, CounterfactualOptions.among(options)), quick
    )
    dials = dials_plan(context, options)
    personal = frozenset(ensemble.columns[i].name for i in ensemble.personal_columns)

    @cache
    def plan_of_paths(label: Label) -> Plan[PathSummary] | None:
        try:
            return plan_of(context, replace(paths, label=label))
        except UnsupportedModelError:
            return None

    @cache
    def typical(own: Context, answer: Label) -> dict[str, Any]:
        request = ReasonRequest.of(own, ReasonOptions.among(options))
        values = request.contrast(request.side_of(answer)).reference.typical.row(0).values
        return {
            column.name: or_none(values[i])
            for i, column in enumerate(own.ensemble.columns)
            if not (own.ensemble.observed[i].personal or own.meaning(i).protected)
        }

    def findings(
        row: ParsedRow,
        joined: tuple[Context, ParsedRow],
        proved: Rule,
        changes: tuple[Counterfactual, ...],
    ) -> Findings:
        own, own_row = joined  # the row with its groups of dummies as one column each
        columns = (*ensemble.columns, *own.ensemble.columns)
        pairs = zip(columns, (*row.values, *own_row.values), strict=True)
        cells = {column.name: or_none(value) for column, value in pairs}
        reason = reason_of(row)
        short = shorten(own, own_row, proved)
        curve = survival and _curve_of(ensemble, row.point, survival.moments, survival.time)
        found = Findings(cells, reason, proved, short, changes, None, curve, None, {}, personal)
        found = found._replace(dials=dials(own, own_row, proved, found.event))
        if reason is not None:
            found = found._replace(typical=typical(own, reason.label))
        one_class = [promise.kind for promise in proved.claim.promises] == ["class"]
        if (plan := plan_of_paths(found.event if one_class else None)) is None:
            return found
        return found._replace(paths=plan.explain(ParsedRows.of(row, ensemble))[0])

    def explain(rows: ParsedRows) -> Block[Any]:
        rules = [*proofs.explain(rows)]
        changes = change(rows, [proved.claim for proved in rules])
        joined = [(own, row) for own, some in runs(context, rows) for row in some]
        return Listed[Any]([*map(findings, rows, joined, rules, changes)])

    chances = any(isinstance(x, ClassOutput) and x.probabilities for x in ensemble.outputs)
    return Plan(explain, {}, (), _BLOCK_ROWS, proofs.probabilities or chances)


def _reasons(
    context: Context, options: Mapping[str, Any], X: Table, n_jobs: int | None
) -> Callable[[ParsedRow], Reason | None]:
    """Find all reasons at once. There is none for several targets, or without another answer."""
    try:
        plan = plan_of(context, ReasonOptions.among({**options, "noun": "cases"}))
    except (InputError, UnsupportedModelError):
        return lambda row: None

    def reasons(rows: ParsedRows) -> Block[Any]:
        found: list[Reason | None] = []
        for attempt in plan.attempt(rows):
            found += [None] if isinstance(attempt, InputError) else attempt
        return Listed[Any](found)

    blocks, rows, _ = explain_blocks(context, Plan(reasons, {}, (), _REASON_ROWS), X, n_jobs, False)
    known = {repr(row.values): found for row, found in zip(rows, chain(*blocks), strict=True)}
    return lambda row: known[repr(row.values)]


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
    table = ensemble.live.probabilities(_model_input(ensemble.schema, frame))[index]
    return [float(row[output.classes.index(x)]) for row, x in zip(table, labels, strict=True)]


def _imitation(question: Question, frame: pd.DataFrame) -> Imitation | None:
    """Fit a concept tree to one class or value on the background, and score it on these rows."""
    context = grouped_for_table(question.context, frame)
    ensemble = context.ensemble_at(question.ensemble.outputs[0].time)
    output = ensemble.outputs[question.outputs[0]]
    classes = isinstance(output, ClassOutput)
    if len(question.outputs) > 1 or output.kind in ("risk", "survival"):
        return None  # a survival forest takes too long over the synthetic rows
    if any(ensemble.observed[i].personal for i in ensemble.tested_columns):
        return None  # its questions would name other rows' identifiers

    def predict(table: pd.DataFrame) -> list[Any]:
        answers = ensemble.live.answers(_model_input(ensemble.schema, table))[question.outputs[0]]
        return [context.class_names.get(answer, answer) for answer in answers]

    groups = {c.name: c.dummy_names for c in ensemble.columns if c.dummies}
    sample = sample_rows(len(ensemble.points), _TREE_ROWS)
    # The trees do not test free text itself, and one value throughout keeps it out of the tree.
    taken = [np.zeros_like(sample) if one.personal else sample for one in ensemble.observed]
    tree = ConceptTree(
        predict,
        response="class" if classes else "number",
        purity_epsilon=0.005,  # so that a rare answer is not passed over
        concepts=context.concepts,
        one_hot=groups,
        random_state=context.random_state,
    ).fit(ensemble.schema.frame([*map(np.take, ensemble.values, taken)]))
    return Imitation(tree.tree_, tree.fidelity_report(frame))


def _model_input(schema: Schema, frame: pd.DataFrame) -> Any:
    return schema.as_input(schema.read_table(frame))


def _usual_time(curves: NodeCurves) -> float:
    """Return a round time near the middle of those that a survival model knows."""
    middle = float(np.median(curves.times))
    return max(0.0, min(float(f"{middle:.1g}"), float(curves.times[-1])))


def _curve_of(
    ensemble: Ensemble, point: np.ndarray, moments: np.ndarray, time: float
) -> np.ndarray:
    """Return a row's chance of surviving each of some moments and, last, a time."""
    curves = ensemble.curves
    assert curves is not None
    curve = curves.of(ensemble.reader_nodes[paths_of(ensemble.trees, point)[:, -1]]).mean(axis=0)
    passed = curves.times.searchsorted([*moments, time], side="right")
    return curve[np.maximum(passed - 1, 0)]  # the model keeps its first value before its first time


def _background_survival(question: Question) -> Survival | None:
    """Sum up the background's survival curves, if the model has any."""
    ensemble = question.context.ensemble
    if ensemble.curves is None:
        return None
    time = question.ensemble.outputs[0].time
    time = _usual_time(ensemble.curves) if time is None else time
    moments = np.linspace(0, float(ensemble.curves.times[-1]) or 1.0, _MOMENTS + 1)
    points = spread_over(ensemble.points, _CURVE_ROWS)
    curves = [_curve_of(ensemble, point, moments, time) for point in points]
    return Survival(time, moments, *np.quantile(curves, [0.1, 0.5, 0.9], axis=0))


def _answer_segments(question: Question) -> tuple[Segments, ...]:
    """Describe the background rows that get the rarer classes, or a number's most extreme fifth."""
    ensemble = question.ensemble
    if len(question.outputs) > 1 or len(ensemble.points) < _FEWEST_ROWS:
        return ()
    sample = sample_rows(len(ensemble.points), _SEGMENT_ROWS)
    table = ensemble.schema.frame([values[sample] for values in ensemble.values])
    output = ensemble.outputs[question.outputs[0]]
    sums = sums_of(ensemble.trees, ensemble.points[sample])
    find = partial(_segments, question, table)
    if isinstance(output, ClassOutput):
        rarer = Counter(output.decision.of(sums).tolist()).most_common()[1 : 1 + _MOST_CLASSES]
        return tuple(find(prediction=output.classes[i]) for i, _ in rarer)
    low, high = (float(f"{x:.3g}") for x in np.quantile(output.score.of(sums), [_TAIL, 1 - _TAIL]))
    between = (high, None) if output.time is None else (None, low)
    return (find(between=between, survival_time=output.time),)


def _mistake_segments(question: Question, X: Table, y: Any, true: Sequence[Any]) -> Segments | None:
    """Describe where the model is wrong about one class or value, if enough rows can tell."""
    known = sum(answer is not None for answer in true)
    timed = question.ensemble.outputs[question.outputs[0]].kind in ("risk", "survival")
    if len(question.outputs) > 1 or timed or known < _FEWEST_ROWS:
        return None
    found = _segments(question, X, y=y, errors=True)
    return found if found.labelled else None


def _segments(question: Question, X: Table, **options: Any) -> Segments:
    few = SegmentOptions(max_rules=3, max_conditions=3, output=question.outputs[0], **options)
    found: Segments = run(question.context, few, X)
    return found
