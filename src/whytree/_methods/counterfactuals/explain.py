"""The counterfactual for one row: its goal, the searches, and the live model's confirmation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from whytree._engine.arrays import Goals
from whytree._engine.prover import Prover
from whytree._engine.route import sums_of
from whytree._errors import InputError
from whytree._methods.claims import ModelClaim, answer_for, stale_model
from whytree._methods.context import Context, Row, once_per_explainer
from whytree._methods.counterfactuals.method import CounterfactualMethod
from whytree._methods.counterfactuals.prices import Constraints, Prices
from whytree._methods.counterfactuals.search import BUDGET, ChangeSearch
from whytree._methods.deadline import Deadline
from whytree._methods.derived import counterfactuals as derived
from whytree._methods.questions import Question
from whytree._methods.written import written_claim
from whytree._models.check import sample_rows
from whytree._results.claim import Claim
from whytree._results.counterfactual import Change, Counterfactual
from whytree._space.tables import is_missing, plain

_EXAMPLES = 2000


@dataclass(frozen=True)
class Request:
    """What the user asked for, apart from the row."""

    plain: Question  # about the same outputs, with no range
    goal: Claim | None  # None asks for any other class
    constraints: Constraints
    n_alternatives: int
    time_limit: float | None

    @classmethod
    def of(cls, context: Context, options: CounterfactualMethod) -> "Request":
        """Check the options against the model."""
        question = Question.of(
            context,
            between=options.between,
            output=options.output,
            label=options.label,
            survival_time=options.survival_time,
        )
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


def counterfactual(request: Request, row: Row) -> Counterfactual:
    """Find the cheapest change, and then others that change different columns."""
    deadline, context = Deadline.after(request.time_limit), request.plain.context
    if context.ensemble.front is None:
        return _among_cells(request, row, deadline)

    def exactly(constraints: Constraints) -> Counterfactual:
        return _among_cells(replace(request, constraints=constraints), row, deadline.share(0.5))

    return derived.counterfactual(
        context, request.constraints, row, request.n_alternatives, deadline, exactly
    )


def _among_cells(request: Request, row: Row, deadline: Deadline) -> Counterfactual:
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
        caveats=context.caveats,
        fingerprint=context.ensemble.fingerprint,
    )
    prices = Prices(claim.ensemble, constraints, row)
    if prices.empty:
        return blank
    found, proved = list[Counterfactual](), True
    for point, complete in _searches(request, claim, prices, deadline):
        proved = proved and complete
        if point is not None:
            result = _confirmed(context, claim, prices, point, blank)
            found.append(replace(result, status="optimal" if proved else "feasible"))
    if not found:
        return blank if proved else replace(blank, status="unknown")
    found.sort(key=lambda result: result.cost or 0.0)  # a later search may beat an unfinished one
    sets = [{change.feature for change in result.changes} for result in found]
    kept = [r for i, r in enumerate(found) if not any(other <= sets[i] for other in sets[:i])]
    return replace(kept[0], alternatives=tuple(replace(r, status="feasible") for r in kept[1:]))


def _searches(
    request: Request, claim: ModelClaim, prices: Prices, deadline: Deadline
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
        yield search.point, complete and not claim.mixed
        if search.point is None or deadline.passed:
            return
        taken = np.vstack([taken, search.point != prices.costs.own])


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


def _confirmed(
    context: Context, claim: ModelClaim, prices: Prices, point: np.ndarray, blank: Counterfactual
) -> Counterfactual:
    schema, values, costs = claim.ensemble.schema, prices.values(point), prices.of(point)
    holds, prediction = claim.ask(values)
    if holds == blank.away:
        raise stale_model()
    changed = [i for i in np.argsort(-costs, kind="stable").tolist() if costs[i] > 0]
    changes = []
    for i in changed:
        old, new = (None if is_missing(v) else plain(v) for v in (prices.options[i].old, values[i]))
        changes.append(Change(schema.columns[i].name, old, new, round(float(costs[i]), 12)))
    about_class = claim.stated.promises[0].kind == "class" and not isinstance(prediction, tuple)
    return replace(
        blank,
        changes=tuple(changes),
        cost=round(float(costs.sum()), 12),
        prediction=prediction,
        prediction_name=context.class_names.get(prediction) if about_class else None,
        _row=schema.row_frame(values, cast=not schema.is_unusual(values)),
        _views=tuple(context.view(i, prices.options[i].old) for i in changed),
    )
