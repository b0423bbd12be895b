"""Prove or refute any rule."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from whytree._engine.prover import Outcome, Prover
from whytree._errors import InputError, listing
from whytree._methods.claims import ModelClaim, stale_model
from whytree._methods.context import Context
from whytree._methods.questions import Question
from whytree._methods.regions import Region
from whytree._methods.written import (
    check_condition,
    column_index,
    written_claim,
    written_conditions,
)
from whytree._options import check_choice, seconds
from whytree._results.claim import Claim
from whytree._results.condition import Condition
from whytree._results.rule import Rule
from whytree._results.segment import Segment
from whytree._results.segments import Segments
from whytree._results.verdict import Verdict

BUDGET = 1_000_000_000  # work: about ten seconds
_REALISTIC_BUDGET = 20_000_000


def verify_written(
    context: Context,
    rule: Rule | Segment | Mapping[str, Any] | Sequence[Condition],
    prediction: Any,
    options: Mapping[str, Any],
    domain: Literal["any", "observed"],
    time_limit: float | None,
) -> Verdict:
    """See `Explainer.verify`. `options` are those of `Question`."""
    check_choice("domain", domain, ("any", "observed"))
    if isinstance(rule, Mapping) and rule.get("format") == "whytree.rule":
        rule = Rule.from_dict(dict(rule))
    if isinstance(rule, Segments):
        raise InputError("verify takes one segment at a time, such as segments[0].")
    patient = time_limit is not None
    spelled_out = prediction is not None or any(value is not None for value in options.values())
    if isinstance(rule, Segment) and rule.claim is not None and not spelled_out:
        conditions, claim = list(rule.conditions), Claim(rule.claim.promises, context.class_names)
    elif isinstance(rule, Rule):
        if spelled_out:
            raise InputError("A Rule has its own claim. For another, pass rule.conditions.")
        conditions = list(rule.conditions)
        claim = Claim(rule.claim.promises, context.class_names)
        # What was proved for this very model must never come back "unknown".
        patient |= rule.status == "proved" and rule.fingerprint == context.ensemble.fingerprint
    else:
        conditions = written_conditions(
            context, rule.conditions if isinstance(rule, Segment) else rule
        )
        claim = written_claim(Question.of(context, **options), prediction)
    budget = math.inf if patient else BUDGET
    return verify(context, conditions, claim, domain, budget, seconds("time_limit", time_limit))


def verify(
    context: Context,
    conditions: Sequence[Condition],
    stated: Claim,
    domain: Literal["any", "observed"],
    budget: float = BUDGET,
    time_limit: float | None = None,
) -> Verdict:
    """Search the inputs that meet the conditions for one that breaks the claim."""
    claim, ensemble = ModelClaim.of(context, stated), context.ensemble
    indices = [column_index(context, condition.feature) for condition in conditions]
    caveats = [*context.caveats]
    for i, condition in zip(indices, conditions, strict=True):
        caveats += check_condition(ensemble.columns[i], condition)
    realistic = domain == "observed"
    region = Region.of(claim.ensemble, conditions, realistic)
    if region.empty:
        where = "that the background shows" if realistic else "that the model accepts"
        raise InputError(f"No value {where} meets the condition on {listing(region.empty)}.")
    status, values = _search(claim, region, budget, time_limit)
    if status == "refuted" and not realistic:
        region = Region.of(claim.ensemble, conditions, True)
        if not region.empty:
            found, better = _search(claim, region, _REALISTIC_BUDGET, time_limit)
            realistic, values = (True, better) if found == "refuted" else (False, values)
    verdict = Verdict(
        status=status,
        conditions=tuple(conditions),
        claim=stated,
        domain=domain,
        caveats=tuple(caveats),
        fingerprint=ensemble.fingerprint,
        _views=tuple(context.view(i, values[i] if values else None) for i in indices),
    )
    if status != "refuted":
        return verdict
    row = ensemble.schema.row_frame(values, cast=not ensemble.schema.is_unusual(values))
    return replace(verdict, prediction=_confirm(claim, values), realistic=realistic, _row=row)


def _search(
    claim: ModelClaim, region: Region, budget: float, time_limit: float | None
) -> tuple[Outcome, list[Any]]:
    prover = Prover(region.trees, time_limit)
    prover.point[:] = [_typical_cell(a.observed.counts * a.cells) for a in region.columns]

    def holds(point: np.ndarray) -> bool:
        return claim.ask(region.values(point))[0]

    outcome = prover.prove(claim.singles, region.box, budget, holds if claim.steady else None)
    return outcome, region.values(prover.point) if outcome == "refuted" else []


def _typical_cell(counts: np.ndarray) -> int:
    return int(counts.cumsum().searchsorted(math.ceil(counts.sum() / 2)))


def _confirm(claim: ModelClaim, values: list[Any]) -> Any:
    try:
        holds, answer = claim.ask(values)
    except ValueError as error:
        raise InputError(f"The model rejects inputs that meet this rule: {error}") from error
    if holds:
        raise stale_model()
    return answer
