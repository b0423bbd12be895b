"""Counterfactuals for rows: the goal, the searches, and the live model's confirmation."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from whytree._columns.tables import or_none
from whytree._engine.arrays import FAILS, HOLDS, Goals
from whytree._engine.branch import Prover
from whytree._engine.route import sums_of
from whytree._errors import InputError
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._methods.counterfactuals.prices import Constraints, Prices, offer_of
from whytree._methods.counterfactuals.result import Change, Counterfactual
from whytree._methods.counterfactuals.search import BUDGET, ChangeSearch
from whytree._models.context import Context, ParsedRow, once_per_explainer, sampled_sums
from whytree._models.goals import ModelClaim, confirm_each, leads_of, stale_model
from whytree._models.raw_search import cheap_changes
from whytree._models.rows import ParsedRows
from whytree._proofs.groups import always_set, grouped, runs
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


def ways_out(
    context: Context, options: CounterfactualOptions
) -> Callable[[ParsedRows, Sequence[Claim]], list[tuple[Counterfactual, ...]]]:
    """Plan the changes that take each row out of its own claim. A block is confirmed at once."""
    Constraints.of(grouped(context), options)  # so that a misspelt column is not blamed on a row

    def explain(rows: ParsedRows, claims: Sequence[Claim]) -> list[tuple[Counterfactual, ...]]:
        results: list[tuple[Counterfactual, ...]] = []
        for own, some in runs(context, rows):
            goals = [_outside(claim, options) for claim in claims[len(results) :][: len(some)]]
            pairs = zip(some, goals, strict=True)
            asked = [(ChangeRequest.of(own, goal), row) for row, ways in pairs for goal in ways]
            found = iter(counterfactuals(own, asked))
            results += [tuple(islice(found, len(ways))) for ways in goals]
        return results

    return explain


def _outside(claim: Claim, options: CounterfactualOptions) -> list[CounterfactualOptions]:
    """Ask for another class or, for a number, for each end of the claimed range."""
    first = claim.promises[0]
    if first.kind == "class":
        return [options]
    ranges = [x for x in ((first.upper, None), (None, first.lower)) if x != (None, None)]
    return [replace(options, between=limits, output=first.output) for limits in ranges]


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
    searched = [_drafts(request, row) for request, row in asked]
    confirmed = iter(_confirmed(context, [draft for _, drafts in searched for draft in drafts]))
    results = []
    for (request, _), (blank, drafts) in zip(asked, searched, strict=True):
        best = _cheapest(islice(confirmed, len(drafts)), request.n_alternatives)
        results.append(blank if best is None else best)
    return results


def _drafts(request: ChangeRequest, row: ParsedRow) -> tuple[Counterfactual, list[_Draft]]:
    """Return the result if there is no change, and the changes that were found.

    Columns that move alone are searched exactly. Changes to tied ones can only be tried.
    """
    context = request.plain.context
    constraints = request.constraints
    deadline = Deadline.after(request.time_limit)
    answer = answer_for(request.plain, row)
    away = request.goal is None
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
            *context.held_caveat(context.ensemble.personal_columns & constraints.fixed),
        ),
        fingerprint=context.ensemble.fingerprint,
    )
    ensemble = claim.ensemble
    offer_at = partial(offer_of, ensemble, constraints, row)
    tied = [offer for offer in map(offer_at, ensemble.tied_columns) if offer.may_change]
    least = min((offer.weight for offer in tied), default=math.inf)  # that changing one costs
    held = frozenset(range(len(ensemble.columns))).difference(ensemble.movable_columns)
    prices = Prices(ensemble, replace(constraints, fixed=constraints.fixed | held), row)
    drafts: list[_Draft] = []
    proved = True
    draft = partial(_draft, context, claim, row, blank)
    exact_deadline = deadline.share(0.5) if tied else deadline
    for point, complete in _searches(request, claim, prices, exact_deadline):
        proved = proved and complete
        if point is not None:
            costs = prices.of(point)
            optimal = proved and not drafts and _rounded(costs.sum()) <= least
            drafts.append(draft(prices.values(point), costs, optimal))
    if tied:
        offers = {i: offer_at(i) for i in ensemble.settable_columns}
        tried = cheap_changes(claim, away, row.values, offers, constraints.most_changes, deadline)
        for values, costs in islice(tried, request.n_alternatives + 1):
            drafts.append(draft(values, costs, False))
    impossible = proved and not (tied or drafts)
    return blank if impossible else replace(blank, status="unknown"), drafts


@once_per_explainer
def _caveats(context: Context) -> tuple[str, ...]:
    ensemble = context.ensemble
    full = [column.name for i, column in enumerate(ensemble.columns) if always_set(ensemble, i)]
    if not full:
        return context.caveats
    return (*context.caveats, f"No change leaves all dummy columns unset in: {', '.join(full)}.")


def _searches(
    request: ChangeRequest, claim: ModelClaim, prices: Prices, deadline: Deadline
) -> Iterator[tuple[np.ndarray | None, bool]]:
    """Yield each search's cheapest point, if it finds one, and whether it was complete."""
    if prices.empty:
        return
    away = request.goal is None
    clauses = claim.ways_out if away else [claim.way_in]
    examples = [_examples(request.plain.context, claim, clause) for clause in clauses]
    prover = Prover(prices.trees)
    taken = np.zeros((0, len(prices.home)), bool)
    budget = BUDGET * max(len(prices.trees.roots), 100) if request.time_limit is None else math.inf
    for to_come in range(request.n_alternatives, -1, -1):
        search = ChangeSearch(
            prices, clauses, lambda p: claim.ask(prices.values(p))[0] != away, prover, taken
        )
        complete = search.run(examples, budget, deadline, 0.5 if to_come else 1.0)
        if not claim.goals_are_exact:
            search.descend(partial(_reaching, claim, away), deadline)
        yield search.point, complete and claim.goals_are_exact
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
    rows, sums = sampled_sums(context, claim.stated.promises[0].time, _EXAMPLES)
    failing = (leads_of(clause, sums) < clause.fails_below).all(axis=1)
    return claim.ensemble.points[rows[failing]]


def _draft(
    context: Context,
    claim: ModelClaim,
    row: ParsedRow,
    blank: Counterfactual,
    values: list[Any],
    costs: np.ndarray,
    optimal: bool,
) -> _Draft:
    changed = [i for i in np.argsort(-costs, kind="stable").tolist() if costs[i] > 0]
    changes = []
    for i in changed:
        name = claim.ensemble.columns[i].name
        changes.append(Change(name, or_none(row.values[i]), or_none(values[i]), _rounded(costs[i])))
    result = replace(
        blank,
        status="optimal" if optimal else "feasible",
        changes=tuple(changes),
        cost=_rounded(costs.sum()),
        _views=tuple(context.view(i, row.values[i]) for i in changed),
    )
    return _Draft(result, claim, values)


def _rounded(cost: float) -> float:
    return round(float(cost), 12)


def _confirmed(context: Context, drafts: Sequence[_Draft]) -> list[Counterfactual | None]:
    """Give each change the answer of the user's model, or None if it does not get there."""
    replies = confirm_each([draft.claim for draft in drafts], [draft.values for draft in drafts])
    results: list[Counterfactual | None] = []
    for (result, claim, values), (holds, prediction, frame) in zip(drafts, replies, strict=True):
        if holds == (not result.away):
            promises = result.goal.promises
            one_class = len(promises) == 1 and promises[0].kind == "class"
            name = context.class_names.get(prediction) if one_class else None
            results.append(replace(result, prediction=prediction, prediction_name=name, _row=frame))
        elif claim.ask(values)[0] == result.away:
            raise stale_model()
        else:  # the trees agree, but a step in front of them rejects or alters the row
            results.append(None)
    return results


def _cheapest(found: Iterable[Counterfactual | None], n_alternatives: int) -> Counterfactual | None:
    """Return the cheapest change, with the next ones that do not just add to a cheaper one."""
    kept: list[Counterfactual] = []
    changes = [result for result in found if result is not None]
    for result in sorted(changes, key=lambda result: result.cost or 0.0):
        if not any(_features(other) <= _features(result) for other in kept):
            kept.append(result)
    if not kept:
        return None
    others = [replace(other, status="feasible") for other in kept[1:]]
    return replace(kept[0], alternatives=tuple(others[:n_alternatives]))


def _features(result: Counterfactual) -> set[str]:
    return {change.feature for change in result.changes}
