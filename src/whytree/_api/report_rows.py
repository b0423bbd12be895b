"""Every method's result for a report's rows. A method that refuses the model is left out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from whytree._api.report_model import curve_of
from whytree._errors import InputError, UnsupportedModelError
from whytree._methods.context import Context, Row
from whytree._methods.counterfactuals.explain import Request, counterfactuals
from whytree._methods.counterfactuals.method import CounterfactualMethod
from whytree._methods.counterfactuals.prices import Constraints
from whytree._methods.estimated.explain import wide_rule
from whytree._methods.groups import grouped, runs
from whytree._methods.method import Method
from whytree._methods.paths.method import PathsMethod
from whytree._methods.personal import personal_columns
from whytree._methods.plan import Plan, explain_table
from whytree._methods.questions import Question
from whytree._methods.reasons.method import ReasonMethod
from whytree._methods.rows import Rows
from whytree._methods.rules.method import RuleMethod
from whytree._models.outputs import ClassOutput
from whytree._results.base import Result
from whytree._results.block import Block, Listed
from whytree._results.counterfactual import Counterfactual
from whytree._results.path_summary import PathSummary
from whytree._results.reason import Reason
from whytree._results.review import Findings, Survival
from whytree._results.rule import Rule
from whytree._space.tables import or_none

M = TypeVar("M", bound=Method[Any])
R = TypeVar("R", bound=Result)

_BLOCK_ROWS = 16  # so that Ctrl-C is heard, and the progress bar moves


def method(kind: type[M], options: Mapping[str, Any]) -> M:
    """Return a method with those of the options that it has."""
    return kind(**{name: x for name, x in options.items() if name in kind.options()})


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
    context, rule = question.context, method(RuleMethod, options)
    ensemble = context.ensemble
    estimate = replace(rule, precision=precision, effort="balanced", by="column")
    change, paths = method(CounterfactualMethod, options), method(PathsMethod, options)
    proofs = rule.plan(context)
    change = change.read_in(context)
    Constraints.of(grouped(context), change)  # so that a misspelt column is not blamed on a row
    personal = frozenset(ensemble.columns[i].name for i in personal_columns(context))
    give_reasons = _reasons(context, options)

    @cache
    def summariser(label: Any) -> Callable[[Row], PathSummary | None]:
        return _for_one_row(context, replace(paths, label=label))

    @cache
    def question_in(own: Context) -> Question:
        return Question.of(
            own, tolerance=rule.tolerance, output=rule.output, survival_time=rule.survival_time
        )

    def findings(
        row: Row,
        joined: tuple[Context, Row],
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

    def explain(rows: Rows) -> Block[Any]:
        rules = [*proofs.explain(rows)]
        joined, changes = list[tuple[Context, Row]](), list[tuple[Counterfactual, ...]]()
        for own, some in runs(context, rows):
            changes += _changes(own, change, some, rules[len(joined) :][: len(some)])
            joined += [(own, row) for row in some]
        return Listed[Any]([*map(findings, rows, joined, give_reasons(rows), rules, changes)])

    chances = any(isinstance(x, ClassOutput) and x.probabilities for x in ensemble.outputs)
    plan = Plan(explain, {}, (), _BLOCK_ROWS, proofs.probabilities or chances)
    return [*explain_table(context, plan, X, n_jobs, progress)]


def _reasons(context: Context, options: Mapping[str, Any]) -> Callable[[Rows], list[Reason | None]]:
    """There is no reason for several targets at once, or where no row has another answer."""
    try:
        plan = method(ReasonMethod, {**options, "noun": "cases"}).plan(context)
    except (InputError, UnsupportedModelError):
        return lambda rows: [None] * len(rows)

    def reasons(rows: Rows) -> list[Reason | None]:
        attempts = plan.attempt(rows)
        return [x for one in attempts for x in ([None] if isinstance(one, InputError) else one)]

    return reasons


def _for_one_row(context: Context, options: Method[R]) -> Callable[[Row], R | None]:
    try:
        plan = options.plan(context)
    except UnsupportedModelError:
        return lambda _: None
    return lambda row: plan.explain(Rows.of(row, context.ensemble))[0]


def _changes(
    context: Context, options: CounterfactualMethod, rows: Rows, rules: Sequence[Rule]
) -> list[tuple[Counterfactual, ...]]:
    ways = [_ways_out(options, rule) for rule in rules]
    pairs = zip(rows, ways, strict=True)
    asked = [(Request.of(context, way), row) for row, own in pairs for way in own]
    found = iter(counterfactuals(context, asked))
    return [tuple(islice(found, len(own))) for own in ways]


def _ways_out(options: CounterfactualMethod, rule: Rule) -> list[CounterfactualMethod]:
    """Reach another class or, for a number, each end of the range that the rule claims."""
    first = rule.claim.promises[0]
    if first.kind == "class":
        return [options]
    ranges = [x for x in ((first.upper, None), (None, first.lower)) if x != (None, None)]
    return [replace(options, between=limits, output=first.output) for limits in ranges]
