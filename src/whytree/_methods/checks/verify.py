"""Prove or refute any rule."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whytree._columns.tables import sample_rows
from whytree._engine.arrays import DOUBTFUL, FAILS
from whytree._engine.branch import Outcome, Prover
from whytree._engine.route import sums_of
from whytree._errors import InputError
from whytree._methods.checks.options import VerifyOptions
from whytree._methods.checks.scope import Scope
from whytree._methods.checks.vacuous import refuse_idle_claim
from whytree._methods.checks.verdict import Verdict
from whytree._methods.segments.result import Segment, Segments
from whytree._models.context import Context, once_per_explainer, row_sums
from whytree._models.deciding import decide
from whytree._models.examples import Climb, Example, edited_row, near_real_row
from whytree._models.goals import ModelClaim, stale_model
from whytree._models.raw_search import from_background
from whytree._models.regions import Region, region_of
from whytree._options import Domain
from whytree._proofs.assumptions import unless_doubted
from whytree._proofs.questions import Question
from whytree._proofs.rule import Rule
from whytree._proofs.written import column_index, written_claim, written_conditions
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition

_CANDIDATES = 32
_ROWS = 20_000
_WALKS = 10_000_000
BUDGET = 1_000_000_000  # work: about ten seconds
_REALISTIC_BUDGET = 20_000_000


def verify_written(
    context: Context,
    options: VerifyOptions,
    rule: Rule | Segment | Mapping[str, Any] | Sequence[Condition],
) -> Verdict:
    """See `Explainer.verify`."""
    if isinstance(rule, Mapping) and rule.get("format") == "whytree.rule":
        rule = Rule.from_dict(dict(rule))
    if isinstance(rule, Segments):
        raise InputError("verify takes one segment at a time, such as segments[0].")
    unlimited = options.time_limit is not None
    if isinstance(rule, Segment) and rule.claim is not None and not options.states_a_claim:
        conditions, claim = list(rule.conditions), Claim(rule.claim.promises, context.class_names)
    elif isinstance(rule, Rule):
        if options.states_a_claim:
            raise InputError("A Rule has its own claim. For another, pass rule.conditions.")
        conditions = list(rule.conditions)
        claim = Claim(rule.claim.promises, context.class_names)
        # What was proved for this very model must not run out of budget.
        unlimited |= rule.status == "proved" and rule.fingerprint == context.ensemble.fingerprint
    else:
        conditions = written_conditions(
            context, rule.conditions if isinstance(rule, Segment) else rule
        )
        claim = written_claim(Question.of(context, options), options.prediction)
        refuse_idle_claim(context, claim, conditional=bool(conditions))
    budget = math.inf if unlimited else BUDGET
    verdict = verify(context, conditions, claim, options.domain, budget, options.time_limit)
    region = region_of(context, None, conditions, options.domain == "observed")
    verdict = unless_doubted(verdict, region, rule._assumptions if isinstance(rule, Rule) else ())
    if isinstance(rule, Rule) and rule.fingerprint != context.ensemble.fingerprint:
        return _for_another_model(verdict)
    return verdict


def _for_another_model(verdict: Verdict) -> Verdict:
    """A step that was fitted again, such as a PCA, gives the same names to other numbers."""
    derived = [condition.feature for condition in verdict.conditions if condition.derived_by]
    if not derived:
        return verdict
    caveat = (
        f"The rule was made for another model. It is checked with {', '.join(derived)} as "
        "derived in this one, so it may select other rows than it did."
    )
    return replace(verdict, caveats=(*verdict.caveats, caveat))


def verify(
    context: Context,
    conditions: Sequence[Condition],
    stated: Claim,
    domain: Domain,
    budget: float = BUDGET,
    time_limit: float | None = None,
) -> Verdict:
    """Search the inputs that meet the conditions for one that breaks the claim."""
    claim, ensemble = ModelClaim.of(context, stated), context.ensemble
    scope = Scope.of(context, stated.promises[0].time, conditions, domain, time_limit)
    status, witness = _search(scope, claim, scope.region, budget)
    indices = [column_index(context, condition.feature) for condition in scope.conditions]
    fields: dict[str, Any] = {}
    values: list[Any] = [None] * len(ensemble.columns)
    if witness is not None and ensemble.front is not None:
        fields, values = _raw_counterexample(scope, claim, witness) or (fields, values)
        status = "refuted" if fields else "unknown"
    elif witness is not None:
        region, found = _for_people(scope, claim, witness)
        values, edits = edited_row(region, found)
        fields = {
            "prediction": _confirm(claim, values),
            "realistic": not edits or region is scope.realistic,
            "source_row": found.row,
            "changes": tuple(edits.values()),
            "_row": ensemble.schema.row_frame(values, cast=not ensemble.schema.is_unusual(values)),
        }
    return Verdict(
        status=status,
        conditions=scope.conditions,
        claim=claim.stated,
        domain=scope.domain,
        caveats=scope.caveats,
        fingerprint=ensemble.fingerprint,
        _views=tuple(context.view(i, values[i]) for i in indices),
        **fields,
    )


def _search(
    scope: Scope, claim: ModelClaim, region: Region, budget: float
) -> tuple[Outcome, np.ndarray | None]:
    prover = Prover(region.trees, scope.deadline.left)
    prover.point[:] = region.typical

    def holds(point: np.ndarray) -> bool:
        return claim.ask(region.values(point))[0]

    outcome = decide(claim, prover, region.box, budget, holds if claim.steady else None)
    return outcome, region.settle(prover.point) if outcome == "refuted" else None


def _raw_counterexample(
    scope: Scope, claim: ModelClaim, witness: np.ndarray
) -> tuple[dict[str, Any], list[Any]] | None:
    """With derived columns, the witness may not exist. Return the fields of a row that does."""
    for region in dict.fromkeys([scope.realistic, scope.region]):
        example = scope.region.values(witness)
        if not region.empty and (found := from_background(claim, region, example, scope.deadline)):
            row, (values, frame, prediction, changes) = found
            fields = {"prediction": prediction, "realistic": region is scope.realistic}
            return fields | {"source_row": row, "changes": changes, "_row": frame}, values
    return None


def _for_people(scope: Scope, claim: ModelClaim, witness: np.ndarray) -> tuple[Region, Example]:
    """Start from the real rows that come nearest, and keep to realistic values if those will do."""
    ensemble, margin = claim.ensemble, claim.margin
    rows, sums = _sample(scope.context, scope.time)
    misses = scope.region.misses(rows)
    nearest = np.lexsort((margin(sums), misses))[:_CANDIDATES]
    rows, misses = rows[nearest], misses[nearest]

    def search(region: Region, known: np.ndarray | None) -> Example | None:
        def breaks(point: np.ndarray) -> bool:
            outcome = claim.judge(row_sums(ensemble, point))
            if outcome == DOUBTFUL and claim.steady:
                return not claim.ask(region.values(point))[0]
            return outcome == FAILS

        climb = Climb(ensemble.trees, region.cells, margin, scope.deadline)
        starts = region.nearest(ensemble.points[rows])
        return near_real_row(climb, rows, starts, misses, breaks, known)

    row, point = int(rows[0]), ensemble.points[rows[0]]
    if not misses[0] and claim.judge(row_sums(ensemble, point)) == FAILS:
        return scope.region, Example(row, point)
    realistic = scope.realistic
    if not realistic.empty:
        found = search(realistic, witness if realistic is scope.region else None)
        if found is None:
            known = _search(scope, claim, realistic, _REALISTIC_BUDGET)[1]
            found = None if known is None else search(realistic, known)
        if found is not None:
            return realistic, found
    found = search(scope.region, witness)
    assert found is not None
    return scope.region, found


@once_per_explainer
def _sample(context: Context, time: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Return as many background rows as are quick to predict, and their sums."""
    ensemble = context.ensemble_at(time)
    rows = sample_rows(len(ensemble.points), min(_ROWS, _WALKS // len(ensemble.trees.roots) + 1))
    return rows, sums_of(ensemble.trees, ensemble.points[rows])


def _confirm(claim: ModelClaim, values: list[Any]) -> Any:
    try:
        holds, answer = claim.ask(values)
    except ValueError as error:
        raise InputError(f"The model rejects inputs that meet this rule: {error}") from error
    if holds:
        raise stale_model()
    return answer
