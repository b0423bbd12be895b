"""What the methods for single rows find for each row of a report."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from whytree._columns.tables import or_none
from whytree._errors import InputError, UnsupportedModelError
from whytree._methods.calls import plan_of, with_conditions_read
from whytree._methods.counterfactuals.explain import ways_out
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._methods.counterfactuals.result import Counterfactual
from whytree._methods.paths.options import PathsOptions
from whytree._methods.paths.result import PathSummary
from whytree._methods.reasons.options import ReasonOptions
from whytree._methods.reasons.request import ReasonRequest
from whytree._methods.reasons.result import Reason
from whytree._methods.rules.explain import shorter_rules
from whytree._methods.rules.options import RuleOptions
from whytree._models.context import Context, ParsedRow
from whytree._models.outputs import ClassOutput
from whytree._models.rows import ParsedRows
from whytree._proofs.groups import runs
from whytree._proofs.plan import Plan, explain_blocks
from whytree._proofs.rule import Rule
from whytree._report.dials import Dials, dials_plan
from whytree._report.survival import Survival, curve_of
from whytree._results.base import Block, Listed
from whytree._types import Label, Table

_BLOCK_ROWS = 64
_REASON_ROWS = 1000  # in a deep forest, a block of reasons costs much the same at any size

# In a larger model of a number, long searches hardly shorten a rule, and seldom prove a change.
_MANY_NODES = 100_000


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


def findings_of(
    context: Context,
    options: Mapping[str, Any],
    precision: float,
    survival: Survival | None,
    X: Table,
    n_jobs: int | None,
    progress: bool,
) -> list[Findings]:
    """Apply every method for single rows."""
    reason_of = _reasons(context, options, X, n_jobs)
    plan = _plan(context, options, precision, survival, reason_of)
    blocks, *_ = explain_blocks(context, plan, X, n_jobs, progress)
    return [row for block in blocks for row in block]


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
        curve = survival and curve_of(ensemble, row.point, survival.moments, survival.time)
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
