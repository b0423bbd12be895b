"""Counterfactuals for rows: the goal, the searches, and the live model's confirmation."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, starmap
from typing import Any

import numpy as np

from whytree._engine.arrays import FAILS, HOLDS, Goals
from whytree._engine.branch import Prover
from whytree._engine.route import sums_of
from whytree._errors import InputError
from whytree._methods.counterfactuals.drafts import Draft, Drafter, rounded_cost
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._methods.counterfactuals.prices import Prices
from whytree._methods.counterfactuals.result import Counterfactual
from whytree._methods.counterfactuals.search import BUDGET, ChangeSearch
from whytree._models.context import Context, ParsedRow, row_sums, sampled_sums
from whytree._models.goals import ModelClaim, confirm_each, leads_of, stale_model
from whytree._models.raw_search import cheap_changes
from whytree._models.rows import ParsedRows
from whytree._proofs.groups import grouped, runs
from whytree._proofs.offers import Constraints
from whytree._proofs.plan import Plan
from whytree._proofs.questions import Question, bare_answer
from whytree._proofs.written import written_claim
from whytree._results.base import Listed
from whytree._running import Deadline
from whytree._statements.claims import Claim

_EXAMPLES = 2000
_BLOCK_ROWS = 16  # whose changes one call of the model confirms
_GRACE = 0.25  # seconds after the time limit, for the ranges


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
    context: Context, options: CounterfactualOptions, quick: bool
) -> Callable[[ParsedRows, Sequence[Claim]], list[tuple[Counterfactual, ...]]]:
    """Plan the changes that take each row out of its own claim. A block is confirmed at once."""
    constraints_of(grouped(context), options)  # so that a misspelt column is not blamed on a row

    def explain(rows: ParsedRows, claims: Sequence[Claim]) -> list[tuple[Counterfactual, ...]]:
        results: list[tuple[Counterfactual, ...]] = []
        for own, some in runs(context, rows):
            goals = [_outside(claim, options) for claim in claims[len(results) :][: len(some)]]
            asked = [
                (ChangeRequest.of(own, goal, quick), row)
                for row, ways in zip(some, goals, strict=True)
                for goal in ways
            ]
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
    options: CounterfactualOptions
    quick: bool  # settle for a change to one column, or else for a good guess

    @classmethod
    def of(
        cls, context: Context, options: CounterfactualOptions, quick: bool = False
    ) -> "ChangeRequest":
        """Check the options against the model."""
        question = Question.of(context, options)
        if options.between is None and not question.is_about_classes:
            raise InputError("Say which range the output should reach: between=(lower, upper).")
        stated = options.prediction is not None or options.between is not None
        return cls(
            replace(question, between=None, label=None),
            written_claim(question, options.prediction) if stated else None,
            constraints_of(context, options),
            options,
            quick,
        )


def constraints_of(context: Context, options: CounterfactualOptions) -> Constraints:
    """Check a call's constraints against the model."""
    return Constraints.of(
        context,
        options.domain,
        fixed=options.fixed,
        permitted=options.permitted,
        increase_only=options.increase_only,
        decrease_only=options.decrease_only,
        weights=options.weights,
    )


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
        best = _best(islice(confirmed, len(drafts)), request.options.n_alternatives)
        results.append(blank if best is None else best)
    return results


def _drafts(request: ChangeRequest, row: ParsedRow) -> tuple[Counterfactual, list[Draft]]:
    """Return the result if there is no change, and the changes that were found.

    Columns that move alone are searched exactly. Changes to tied ones can only be tried.
    """
    context = request.plain.context
    options = request.options
    constraints = request.constraints
    deadline = Deadline.after(options.time_limit)
    prediction, own = bare_answer(request.plain, row)
    claim = own if request.goal is None else ModelClaim.of(context, request.goal)
    assumed = [x for x in context.caveats_for(()) if x not in context.ensemble.derivations]
    blank = Counterfactual(
        status="impossible",
        original_prediction=prediction,
        goal=claim.stated,
        away=request.goal is None,
        domain=options.domain,
        constrained=constraints.any or options.max_changes is not None,
        caveats=constraints.caveats,
        _assumed=context.discreet(assumed) or None,
        fingerprint=context.ensemble.fingerprint,
    )
    ensemble = claim.ensemble
    offers = [constraints.offer(row, i) for i in range(len(ensemble.columns))]
    with_grace = Deadline(deadline.at + _GRACE)
    drafter = Drafter(request.plain, options, claim, row, offers, blank, with_grace)
    if request.quick and (single := [*islice(drafter.rivals(None), 1)]):
        return replace(blank, status="unknown"), single
    tied = [offers[i] for i in ensemble.tied_columns if offers[i].may_change]
    least_tied = min((offer.weight for offer in tied), default=math.inf)  # that one can cost
    movable = set(ensemble.movable_columns)
    alone = [x if i in movable else replace(x, may_change=False) for i, x in enumerate(offers)]
    prices = Prices(ensemble, alone, options.max_changes)
    drafts: list[Draft] = []
    proved = True
    exact_deadline = deadline.share(0.5) if tied else deadline
    for point, complete in _searches(request, claim, prices, exact_deadline):
        proved = proved and complete
        if point is not None:
            costs = prices.of(point)
            cost = rounded_cost(costs.sum())
            if proved and not drafts and cost <= least_tied:
                drafter = replace(drafter, blank=replace(blank, least_cost=cost))
            drafts.append(drafter.draft(prices.values(point), costs))
    if tied:
        settable = {i: offers[i] for i in ensemble.settable_columns}
        most = options.max_changes
        tried = cheap_changes(claim, blank.away, row.values, settable, most, deadline)
        drafts += starmap(drafter.draft, islice(tried, options.n_alternatives + 1))
    best = min(drafts, key=lambda draft: draft.rank, default=None)
    range_ends = best is not None and best.rank != best.result.cost
    if tied or (range_ends and not request.quick):
        drafts += drafter.rivals(best)
    impossible = proved and not (tied or drafts)
    return blank if impossible else replace(blank, status="unknown"), drafts


def _searches(
    request: ChangeRequest, claim: ModelClaim, prices: Prices, deadline: Deadline
) -> Iterator[tuple[np.ndarray | None, bool]]:
    """Yield each search's cheapest point, if it finds one, and whether it was complete."""
    if prices.empty:
        return
    away = request.goal is None
    options = request.options
    clauses = _ways_out(claim, prices.home, deadline.share(0.5)) if away else [claim.way_in]
    examples = [_examples(request.plain.context, claim, clause) for clause in clauses]
    prover = Prover(prices.trees)
    taken = np.zeros((0, len(prices.home)), bool)
    budget = BUDGET * max(len(prices.trees.roots), 100) if options.time_limit is None else math.inf
    for to_come in range(options.n_alternatives, -1, -1):
        search = ChangeSearch(
            prices, clauses, lambda p: claim.ask(prices.values(p))[0] != away, prover, taken
        )
        if request.quick and search.guess(examples):
            yield search.point, False
            return
        complete = search.run(examples, budget, deadline, 0.5 if to_come else 1.0)
        if not claim.goals_are_exact:
            search.descend(partial(_reaching, claim, away), deadline)
        yield search.point, complete and claim.goals_are_exact
        if search.point is None or deadline.passed:
            return
        taken = np.vstack([taken, search.point != prices.costs.own])


def _ways_out(claim: ModelClaim, home: np.ndarray, deadline: Deadline) -> list[Goals]:
    """List clauses that break a claim. A mixed limit's is slow to make, so the nearest go first."""
    if claim.goals_are_exact:
        return claim.ways_out
    clauses: list[Goals] = []
    for part in claim.parts(row_sums(claim.ensemble, home)):
        clauses += part.ways_out
        if clauses and deadline.passed:
            break
    return clauses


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


def _confirmed(context: Context, drafts: Sequence[Draft]) -> list[Draft | None]:
    """Give each change the answer of the user's model, or None if it does not get there."""
    replies = confirm_each([draft.claim for draft in drafts], [draft.values for draft in drafts])
    confirmed: list[Draft | None] = []
    for draft, (holds, prediction) in zip(drafts, replies, strict=True):
        result = draft.result
        if holds == (not result.away):
            promises = result.goal.promises
            one_class = len(promises) == 1 and promises[0].kind == "class"
            name = context.class_names.get(prediction) if one_class else None
            result = replace(result, prediction=prediction, prediction_name=name)
            confirmed.append(draft._replace(result=result))
        elif draft.claim.ask(draft.values)[0] == result.away:
            raise stale_model()
        else:  # the trees agree, but a step in front of them rejects or alters the row
            confirmed.append(None)
    return confirmed


def _best(found: Iterable[Draft | None], n_alternatives: int) -> Counterfactual | None:
    """Return the change that ranks first, with others that leave out one of its columns."""
    kept: list[Draft] = []
    for draft in sorted(filter(None, found), key=lambda draft: draft.rank):
        if not any(_features(other.result) <= _features(draft.result) for other in kept):
            kept.append(draft)
    if not kept:
        return None
    others = [_finished(other, status="feasible", least_cost=None) for other in kept[1:]]
    return _finished(kept[0], alternatives=tuple(others[:n_alternatives]))


def _finished(draft: Draft, **fields: Any) -> Counterfactual:
    """Return a draft's result, whose changed row is built when it is first asked for."""
    fields["_row"] = partial(draft.claim.ensemble.row_frame, draft.values)
    return replace(draft.result, **fields)


def _features(result: Counterfactual) -> set[str]:
    return {change.feature for change in result.changes}
