"""Counterfactuals for rows: the goal, the searches, and the live model's confirmation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from whytree._columns.tables import or_none, sample_rows
from whytree._engine.arrays import FAILS, HOLDS, Goals
from whytree._engine.branch import Prover
from whytree._engine.route import sums_of
from whytree._errors import InputError
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._methods.counterfactuals.prices import Constraints, Prices
from whytree._methods.counterfactuals.result import Change, Counterfactual
from whytree._methods.counterfactuals.search import BUDGET, ChangeSearch, counterfactual
from whytree._models.context import Context, ParsedRow, once_per_explainer
from whytree._models.goals import ModelClaim, ask_each, stale_model
from whytree._models.raw_rows import held_caveat, personal_columns
from whytree._proofs.groups import always_set, never_unset
from whytree._proofs.plan import Plan
from whytree._proofs.questions import Question, answer_for
from whytree._proofs.written import written_claim
from whytree._results.base import Listed
from whytree._running import Deadline
from whytree._statements.claims import Claim

_EXAMPLES = 2000
_BLOCK_ROWS = 16  # whose changes one call of the model confirms


def plan(context: Context, options: CounterfactualOptions) -> Plan[Counterfactual]:
    """See `Explainer.counterfactual`."""
    request = ChangeRequest.of(context, options)
    return Plan(
        lambda rows: Listed(counterfactuals(context, [(request, row) for row in rows])),
        Counterfactual._columns,
        request.plain.possible_answers,
        _BLOCK_ROWS if options.time_limit is None else 1,
    )


@dataclass(frozen=True)
class ChangeRequest:
    """What the user asked for, apart from the row."""

    plain: Question  # about the same outputs, with no range
    goal: Claim | None  # None asks for any other class
    constraints: Constraints
    n_alternatives: int
    time_limit: float | None

    @classmethod
    def of(cls, context: Context, options: CounterfactualOptions) -> "ChangeRequest":
        """Check the options against the model."""
        question = Question.of(context, options)
        if options.between is None and not question.is_about_classes:
            raise InputError("Say which range the output should reach: between=(lower, upper).")
        stated = options.prediction is not None or options.between is not None
        return cls(
            replace(question, between=None, label=None),
            written_claim(question, options.prediction) if stated else None,
            Constraints.of(context, options),
            options.n_alternatives,
            options.time_limit,
        )


class _Draft(NamedTuple):
    """A change that the live model has yet to confirm."""

    result: Counterfactual
    claim: ModelClaim
    values: list[Any]


def counterfactuals(
    context: Context, asked: Sequence[tuple[ChangeRequest, ParsedRow]]
) -> list[Counterfactual]:
    """Find each row's cheapest change, and then others that change different columns.

    The requests may differ in their goals' limits only.
    """
    if context.ensemble.front is not None:
        return [_among_raw_rows(request, row) for request, row in asked]
    searched = [_among_cells(r, row, Deadline.after(r.time_limit)) for r, row in asked]
    return _confirmed(context, searched)


def _among_raw_rows(request: ChangeRequest, row: ParsedRow) -> Counterfactual:
    deadline, context = Deadline.after(request.time_limit), request.plain.context

    def exactly(constraints: Constraints) -> Counterfactual:
        narrowed = replace(request, constraints=constraints)
        return _confirmed(context, [_among_cells(narrowed, row, deadline.share(0.5))])[0]

    return counterfactual(
        context, request.constraints, row, request.n_alternatives, deadline, exactly
    )


def _among_cells(
    request: ChangeRequest, row: ParsedRow, deadline: Deadline
) -> tuple[Counterfactual, list[_Draft]]:
    """Return the result if there is no change, and the changes, the cheapest first."""
    context, constraints = request.plain.context, request.constraints
    answer, away = answer_for(request.plain, row), request.goal is None
    claim = answer.claim if request.goal is None else ModelClaim.of(context, request.goal)
    blank = Counterfactual(
        status="impossible",
        original_prediction=answer.prediction,
        goal=claim.stated,
        away=away,
        domain="observed" if constraints.realistic else "any",
        constrained=constraints.any,
        caveats=(
            *_caveats(context),
            *held_caveat(context, personal_columns(context) & constraints.fixed),
        ),
        fingerprint=context.ensemble.fingerprint,
    )
    prices = Prices(claim.ensemble, constraints, row)
    if prices.empty:
        return blank, []
    found, proved = list[_Draft](), True
    for point, complete in _searches(request, claim, prices, deadline):
        proved = proved and complete
        if point is not None:
            stated = replace(blank, status="optimal" if proved else "feasible")
            found.append(_draft(context, claim, prices, point, stated))
    found.sort(key=lambda d: d.result.cost or 0.0)  # a later search may beat an unfinished one
    sets = [{change.feature for change in draft.result.changes} for draft in found]
    kept = [d for i, d in enumerate(found) if not any(other <= sets[i] for other in sets[:i])]
    return blank if proved else replace(blank, status="unknown"), kept


@once_per_explainer
def _caveats(context: Context) -> tuple[str, ...]:
    ensemble = context.ensemble
    full = [column for i, column in enumerate(ensemble.columns) if always_set(ensemble, i)]
    return (*context.caveats, never_unset(full)) if full else context.caveats


def _searches(
    request: ChangeRequest, claim: ModelClaim, prices: Prices, deadline: Deadline
) -> Iterator[tuple[np.ndarray | None, bool]]:
    """Yield each search's cheapest point, if it finds one, and whether it was complete."""
    away = request.goal is None
    clauses = claim.ways_out if away else [claim.way_in]
    examples = [_examples(request.plain.context, claim, clause) for clause in clauses]
    prover, taken = Prover(prices.trees), np.zeros((0, len(prices.home)), bool)
    budget = BUDGET * max(len(prices.trees.roots), 100) if request.time_limit is None else math.inf
    for to_come in range(request.n_alternatives, -1, -1):
        search = ChangeSearch(
            prices, clauses, lambda p: claim.ask(prices.values(p))[0] != away, prover, taken
        )
        complete = search.run(examples, budget, deadline, 0.5 if to_come else 1.0)
        if claim.mixed:
            search.descend(partial(_reaching, claim, away), deadline)
        yield search.point, complete and not claim.mixed
        if search.point is None or deadline.passed:
            return
        taken = np.vstack([taken, search.point != prices.costs.own])


def _reaching(claim: ModelClaim, away: bool, points: np.ndarray) -> Iterator[np.ndarray]:
    """Yield, in order, those of some points that are sure to get the wanted answer."""
    sums = sums_of(claim.ensemble.trees, points)
    near = np.flatnonzero((claim.margin(sums) if away else claim.shortfall(sums)) < 0)
    return (points[i] for i in near if claim.judge(sums[i]) == (FAILS if away else HOLDS))


def _examples(context: Context, claim: ModelClaim, clause: Goals) -> np.ndarray:
    """Return background rows at which all of a clause's goals fail."""
    points, sums = _sample(context, claim.stated.promises[0].time)
    leads = sums[:, clause.slots[:, 0]] - sums[:, clause.slots[:, 1]]
    return points[(leads < clause.fails_below).all(axis=1)]


@once_per_explainer
def _sample(context: Context, time: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Return some background rows and their sums, padded with the 0 that slot -1 reads."""
    ensemble = context.ensemble_at(time)
    points = ensemble.points[sample_rows(len(ensemble.points), _EXAMPLES)]
    return points, np.pad(sums_of(ensemble.trees, points), ((0, 0), (0, 1)))


def _draft(
    context: Context, claim: ModelClaim, prices: Prices, point: np.ndarray, blank: Counterfactual
) -> _Draft:
    schema, values, costs = claim.ensemble.schema, prices.values(point), prices.of(point)
    changed = [i for i in np.argsort(-costs, kind="stable").tolist() if costs[i] > 0]
    changes = []
    for i in changed:
        old, new = or_none(prices.options[i].old), or_none(values[i])
        changes.append(Change(schema.columns[i].name, old, new, round(float(costs[i]), 12)))
    result = replace(
        blank,
        changes=tuple(changes),
        cost=round(float(costs.sum()), 12),
        _row=schema.row_frame(values, cast=not schema.is_unusual(values)),
        _views=tuple(context.view(i, prices.options[i].old) for i in changed),
    )
    return _Draft(result, claim, values)


def _confirmed(
    context: Context, searched: Sequence[tuple[Counterfactual, list[_Draft]]]
) -> list[Counterfactual]:
    """Give every change the live model's answer, and each row its result."""
    replies = iter(_replies([draft for _, drafts in searched for draft in drafts]))

    def answered(draft: _Draft) -> Counterfactual:
        (holds, prediction), result = next(replies), draft.result
        if holds == result.away:
            raise stale_model()
        about_class = result.goal.promises[0].kind == "class" and not isinstance(prediction, tuple)
        name = context.class_names.get(prediction) if about_class else None
        return replace(result, prediction=prediction, prediction_name=name)

    results = []
    for blank, drafts in searched:
        best, *others = [*map(answered, drafts)] or [blank]
        alternatives = tuple(replace(other, status="feasible") for other in others)
        results.append(replace(best, alternatives=alternatives))
    return results


def _replies(drafts: Sequence[_Draft]) -> list[tuple[bool, Any]]:
    """Ask about all rows in one call, unless a row's last digits depend on the others."""
    if len(drafts) < 2 or not drafts[0].claim.steady:
        return [draft.claim.ask(draft.values) for draft in drafts]
    ensemble, columns = drafts[0].claim.ensemble, zip(*(d.values for d in drafts), strict=True)
    frame = ensemble.schema.frame([np.fromiter(column, object) for column in columns])
    claims = [draft.claim for draft in drafts]
    return ask_each(claims, ensemble.live, ensemble.schema.model_input(frame))
