"""The report: every method's result for each row, in one HTML file."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from whytree._api import report_inputs as inputs
from whytree._display.report.document import document
from whytree._files import write_whole
from whytree._methods.context import Context, Row
from whytree._methods.counterfactuals.method import CounterfactualMethod
from whytree._methods.method import Method
from whytree._methods.paths.method import PathsMethod
from whytree._methods.plan import Plan, explain_table
from whytree._methods.questions import Question
from whytree._methods.rows import Rows
from whytree._methods.rules.method import RuleMethod
from whytree._methods.truths import truths
from whytree._results.base import Result
from whytree._results.counterfactual import Counterfactual
from whytree._results.review import Case, Findings, Review
from whytree._results.rule import Rule
from whytree._space.tables import is_missing

M = TypeVar("M", bound=Method[Any])
R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Contents:
    """The arguments of `Explainer.report` that say what goes into it."""

    y: Any
    id_column: str | None
    title: str
    description: str
    precision: float
    options: Mapping[str, Any]  # of the methods. None leaves the default

    @property
    def given(self) -> dict[str, Any]:
        """The options that were given."""
        return {name: value for name, value in self.options.items() if value is not None}

    def method(self, kind: type[M]) -> M:
        """Return a method with those of the given options that it has."""
        return kind(**{name: x for name, x in self.given.items() if name in kind.options()})


def write_report(
    context: Context,
    X: Any,
    path: str | os.PathLike[str],
    contents: Contents,
    n_jobs: int | None,
    progress: bool,
) -> Path:
    """See `Explainer.report`."""
    destination = inputs.destination(path)
    frame, id_name, labels = inputs.rows(context, X, contents.id_column)
    rule = contents.method(RuleMethod)
    question = Question.of(
        context, tolerance=rule.tolerance, output=rule.output, survival_time=rule.survival_time
    )
    true_answers = truths(question, contents.y, X, len(frame))
    plan = Plan.row_by_row(_findings(context, contents), {}, ())  # type: ignore[type-var]
    found = explain_table(context, plan, X, n_jobs, progress)  # type: ignore[type-var]
    chances = inputs.probabilities(question, frame, [row.proved.prediction for row in found])
    review = Review(
        title=contents.title,
        description=contents.description,
        estimator=type(context.ensemble.estimator).__name__,
        n_trees=len(context.ensemble.trees.roots),
        n_background=len(context.ensemble.points),
        fingerprint=context.ensemble.fingerprint,
        caveats=context.caveats,
        class_names=context.class_names,
        options=contents.given,
        id_name=id_name,
        cases=tuple(map(Case, labels, found, chances, true_answers)),
        imitation=inputs.imitation(question, frame),
    )
    write_whole(destination, document(review).encode(errors="backslashreplace"))
    return destination


def _for_one_row(context: Context, method: Method[R]) -> Callable[[Row], R]:
    plan = method.plan(context)
    return lambda row: plan.explain(Rows.of(row, context.ensemble))[0]


def _findings(context: Context, contents: Contents) -> Callable[[Row], Findings]:
    """Check the options once, and return the function that applies every method to a row."""
    ensemble, rule = context.ensemble, contents.method(RuleMethod)
    prove = _for_one_row(context, rule)
    estimate = _for_one_row(
        context, replace(rule, precision=contents.precision, effort="balanced", by="column")
    )
    summarise = None
    if ensemble.samples is not None:
        summarise = _for_one_row(context, contents.method(PathsMethod))
    change = contents.method(CounterfactualMethod)

    def findings(row: Row) -> Findings:
        pairs = zip(ensemble.columns, row.values, strict=True)
        cells = {column.name: None if is_missing(value) else value for column, value in pairs}
        proved, short = prove(row), estimate(row)
        if short.status == "proved" and len(short) >= len(proved):
            short = proved
        changes = _ways_out(context, change, row, proved)
        return Findings(cells, proved, short, changes, summarise and summarise(row))

    return findings


def _ways_out(
    context: Context, method: CounterfactualMethod, row: Row, rule: Rule
) -> tuple[Counterfactual, ...]:
    """Reach another class or, for a number, each end of the range that the rule claims."""
    first, methods = rule.claim.promises[0], [method]
    if first.kind != "class":
        ranges = (first.upper, None), (None, first.lower)
        methods = [replace(method, between=limits, output=first.output) for limits in ranges]
    return tuple(_for_one_row(context, one)(row) for one in methods)
