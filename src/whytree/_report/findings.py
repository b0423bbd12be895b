"""What the methods find for a report: of the whole model, and of each row."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from whytree._columns.tables import or_none, sample_rows
from whytree._engine.route import sums_of
from whytree._errors import InputError, UnsupportedModelError
from whytree._methods.calls import plan_of, run, with_conditions_read
from whytree._methods.counterfactuals.explain import ChangeRequest, counterfactuals
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._methods.counterfactuals.prices import Constraints
from whytree._methods.counterfactuals.result import Counterfactual
from whytree._methods.paths.options import PathsOptions
from whytree._methods.paths.result import PathSummary
from whytree._methods.paths.summary import paths_of
from whytree._methods.reasons.options import ReasonOptions
from whytree._methods.reasons.result import Reason
from whytree._methods.rules.estimated import wide_rule
from whytree._methods.rules.options import RuleOptions
from whytree._methods.segments.options import SegmentOptions
from whytree._methods.segments.result import Segments
from whytree._models.context import Context, ParsedRow
from whytree._models.ensemble import Ensemble
from whytree._models.outputs import ClassOutput
from whytree._models.readers.reading import SurvivalCurves
from whytree._models.rows import ParsedRows
from whytree._proofs.groups import grouped, runs
from whytree._proofs.plan import Plan, explain_table
from whytree._proofs.questions import Question
from whytree._proofs.rule import Rule
from whytree._report.review import Findings, Survival
from whytree._results.base import Block, Listed

_MOMENTS = 100  # steps of a drawn curve
_CURVE_ROWS, _SEGMENT_ROWS = 200, 5000  # of the background
_FEWEST_ROWS = 20  # with fewer, the held-out half is too small to confirm a segment
_MOST_CLASSES = 3
_TAIL = 0.2  # the share of a numeric output that its segments describe

_BLOCK_ROWS = 16  # so that Ctrl-C is heard, and the progress bar moves


def usual_time(curves: SurvivalCurves) -> float:
    """Return a round time near the middle of those that a survival model knows."""
    middle = float(np.median(curves.times))
    return max(0.0, min(float(f"{middle:.1g}"), float(curves.times[-1])))


def curve_of(ensemble: Ensemble, point: np.ndarray, moments: np.ndarray, time: float) -> np.ndarray:
    """Return a row's chance of surviving each of some moments and, last, a time."""
    curves = ensemble.curves
    assert curves is not None
    curve = curves.of(ensemble.reader_nodes[paths_of(ensemble.trees, point)[:, -1]]).mean(axis=0)
    passed = curves.times.searchsorted([*moments, time], side="right")
    return curve[np.maximum(passed - 1, 0)]  # the model keeps its first value before its first time


def background_survival(question: Question) -> Survival | None:
    """Sum up the background's survival curves, if the model has any."""
    ensemble = question.context.ensemble
    if ensemble.curves is None:
        return None
    time = question.ensemble.outputs[0].time
    time = usual_time(ensemble.curves) if time is None else time
    moments = np.linspace(0, float(ensemble.curves.times[-1]) or 1.0, _MOMENTS + 1)
    points = ensemble.points[sample_rows(len(ensemble.points), _CURVE_ROWS)]
    curves = [curve_of(ensemble, point, moments, time) for point in points]
    return Survival(time, moments, *np.quantile(curves, [0.1, 0.5, 0.9], axis=0))


def answer_segments(question: Question) -> tuple[Segments, ...]:
    """Describe the background rows that get the rarer classes, or a number's most extreme fifth."""
    ensemble, index = question.ensemble, question.outputs[0]
    if len(question.outputs) > 1 or len(ensemble.points) < _FEWEST_ROWS:
        return ()
    sample = sample_rows(len(ensemble.points), _SEGMENT_ROWS)
    table = ensemble.schema.frame([values[sample] for values in ensemble.values])
    output, sums = ensemble.outputs[index], sums_of(ensemble.trees, ensemble.points[sample])

    find = partial(_segments, question, table)
    if isinstance(output, ClassOutput):
        rarer = Counter(output.decision.of(sums).tolist()).most_common()[1 : 1 + _MOST_CLASSES]
        return tuple(find(prediction=output.classes[i]) for i, _ in rarer)
    low, high = (float(f"{x:.3g}") for x in np.quantile(output.score.of(sums), [_TAIL, 1 - _TAIL]))
    between = (high, None) if output.time is None else (None, low)
    return (find(between=between, survival_time=output.time),)


def mistake_segments(question: Question, X: Any, y: Any, true: Sequence[Any]) -> Segments | None:
    """Describe where the model is wrong about one class or value, if enough rows can tell."""
    index, known = question.outputs[0], sum(answer is not None for answer in true)
    timed = question.ensemble.outputs[index].kind in ("risk", "survival")
    if len(question.outputs) > 1 or timed or known < _FEWEST_ROWS:
        return None
    return _segments(question, X, y=y, errors=True)


def _segments(question: Question, X: Any, **options: Any) -> Segments:
    few = SegmentOptions(max_rules=3, max_conditions=3, output=question.outputs[0], **options)
    found: Segments = run(question.context, few, X)
    return found


def explain_rows(
    question: Question,
    X: Any,
    options: Mapping[str, Any],
    precision: float,
    survival: Survival | None,
    n_jobs: int | None,
    progress: bool,
) -> list[Findings]:
    """Check the options, and apply the methods to a user's table."""
    context = question.context
    rule = RuleOptions.among(options)
    ensemble = context.ensemble
    estimate = replace(rule, precision=precision, effort="balanced", by="column")
    paths = PathsOptions.among(options)
    proofs = plan_of(context, rule)
    change = with_conditions_read(context, CounterfactualOptions.among(options))
    Constraints.of(grouped(context), change)  # so that a misspelt column is not blamed on a row
    personal = frozenset(ensemble.columns[i].name for i in context.ensemble.personal_columns)
    give_reasons = _reasons(context, options)

    @cache
    def summariser(label: Any) -> Callable[[ParsedRow], PathSummary | None]:
        return _summariser(context, replace(paths, label=label))

    @cache
    def question_in(own: Context) -> Question:
        return Question.of(own, rule)

    def findings(
        row: ParsedRow,
        joined: tuple[Context, ParsedRow],
        reason: Reason | None,
        proved: Rule,
        changes: tuple[Counterfactual, ...],
    ) -> Findings:
        own, own_row = joined
        columns = (*ensemble.columns, *own.ensemble.columns)
        pairs = zip(columns, (*row.values, *own_row.values), strict=True)
        cells = {column.name: or_none(value) for column, value in pairs}
        short = wide_rule(question_in(own), estimate, own_row) if len(proved) > 1 else None
        if short is not None and len(short) >= len(proved):
            short = None
        curve = survival and curve_of(ensemble, row.point, survival.moments, survival.time)
        found = Findings(cells, reason, proved, short, changes, None, curve, personal)
        one_class = [promise.kind for promise in proved.claim.promises] == ["class"]
        return found._replace(paths=summariser(found.event if one_class else None)(row))

    def explain(rows: ParsedRows) -> Block[Any]:
        rules = [*proofs.explain(rows)]
        joined, changes = list[tuple[Context, ParsedRow]](), list[tuple[Counterfactual, ...]]()
        for own, some in runs(context, rows):
            changes += _changes(own, change, some, rules[len(joined) :][: len(some)])
            joined += [(own, row) for row in some]
        return Listed[Any]([*map(findings, rows, joined, give_reasons(rows), rules, changes)])

    chances = any(isinstance(x, ClassOutput) and x.probabilities for x in ensemble.outputs)
    plan = Plan(explain, {}, (), _BLOCK_ROWS, proofs.probabilities or chances)
    return [*explain_table(context, plan, X, n_jobs, progress)]


def _reasons(
    context: Context, options: Mapping[str, Any]
) -> Callable[[ParsedRows], list[Reason | None]]:
    """There is no reason for several targets at once, or where no row has another answer."""
    try:
        plan = plan_of(context, ReasonOptions.among({**options, "noun": "cases"}))
    except (InputError, UnsupportedModelError):
        return lambda rows: [None] * len(rows)

    def reasons(rows: ParsedRows) -> list[Reason | None]:
        attempts = plan.attempt(rows)
        return [x for one in attempts for x in ([None] if isinstance(one, InputError) else one)]

    return reasons


def _summariser(
    context: Context, options: PathsOptions
) -> Callable[[ParsedRow], PathSummary | None]:
    try:
        plan = plan_of(context, options)
    except UnsupportedModelError:
        return lambda _: None
    return lambda row: plan.explain(ParsedRows.of(row, context.ensemble))[0]


def _changes(
    context: Context, options: CounterfactualOptions, rows: ParsedRows, rules: Sequence[Rule]
) -> list[tuple[Counterfactual, ...]]:
    ways = [_ways_out(options, rule) for rule in rules]
    pairs = zip(rows, ways, strict=True)
    asked = [(ChangeRequest.of(context, way), row) for row, own in pairs for way in own]
    found = iter(counterfactuals(context, asked))
    return [tuple(islice(found, len(own))) for own in ways]


def _ways_out(options: CounterfactualOptions, rule: Rule) -> list[CounterfactualOptions]:
    """Reach another class or, for a number, each end of the range that the rule claims."""
    first = rule.claim.promises[0]
    if first.kind == "class":
        return [options]
    ranges = [x for x in ((first.upper, None), (None, first.lower)) if x != (None, None)]
    return [replace(options, between=limits, output=first.output) for limits in ranges]
