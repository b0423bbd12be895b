"""Prove or refute any rule."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from whytree._errors import InputError
from whytree._methods.checks.options import VerifyOptions
from whytree._methods.checks.scope import Scope
from whytree._methods.checks.vacuous import refuse_idle_claim
from whytree._methods.checks.verdict import Verdict
from whytree._methods.segments.result import Segment, Segments
from whytree._models.context import Context
from whytree._models.counterexamples import near_background
from whytree._models.deciding import decide_region
from whytree._models.goals import ModelClaim
from whytree._models.regions import region_of
from whytree._options import Domain
from whytree._proofs.assumptions import unless_doubted
from whytree._proofs.questions import Question
from whytree._proofs.rule import Rule
from whytree._proofs.written import column_index, written_claim, written_conditions
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition

BUDGET = 1_000_000_000  # work: about ten seconds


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
    status, witness = decide_region(claim, scope.region, budget, scope.deadline)
    indices = [column_index(context, condition.feature) for condition in scope.conditions]
    fields: dict[str, Any] = {}
    values: list[Any] = [None] * len(ensemble.columns)
    if witness is not None:
        found = near_background(
            context, claim, scope.region, scope.realistic, witness, scope.deadline
        )
        if found is None:
            status = "unknown"
        else:
            values = found.values
            fields = {
                "prediction": found.prediction,
                "realistic": found.realistic,
                "source_row": found.source_row,
                "changes": found.changes,
                "_row": found.frame(),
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
