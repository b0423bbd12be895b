"""Prove or refute any rule."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Protocol, runtime_checkable

import numpy as np

from whytree._engine.branch import Outcome
from whytree._errors import InputError
from whytree._methods.checks.narrowing import Weaker, narrowed, wider
from whytree._methods.checks.options import VerifyOptions
from whytree._methods.checks.procedure import (
    CheckSearch,
    Scope,
    refuse_wide_limits,
    run_check,
    verdict_of,
)
from whytree._methods.checks.suggestion import suggesting
from whytree._methods.checks.unused import without_unused
from whytree._methods.checks.verdict import Verdict
from whytree._methods.checks.weighing import weighed_example
from whytree._methods.checks.weight import Weight
from whytree._models.context import Context
from whytree._models.deciding import decide_region, near_background
from whytree._models.goals import ModelClaim
from whytree._models.regions import Region
from whytree._proofs.groups import grouped, groups_of, under_conditions
from whytree._proofs.questions import Question
from whytree._proofs.rule import Rule
from whytree._proofs.written import column_index, written_claim
from whytree._running import Deadline
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition

_BUDGET = 1_000_000_000  # work: about ten seconds


@runtime_checkable
class Verifiable(Protocol):
    """Another method's result that `verify` takes, such as a segment."""

    def _to_verify(self) -> tuple[Sequence[Condition], Claim | None]:
        """Return its conditions, and its claim if it has one."""


def verify(context: Context, options: VerifyOptions, rule: Any) -> Verdict:
    """See `Explainer.verify`."""
    verdict = _verify(context, options, rule)
    return suggesting(verdict, context, options.time_limit, partial(_weaker, context, verdict))


def _weaker(context: Context, verdict: Verdict, deadline: Deadline) -> Verdict | None:
    """Widen a range a little, or else add conditions, or else widen it as far as it takes.

    What is found goes the way of a check that was written by hand, so pasting it gives the same.
    """
    options = _at_time_of(verdict.claim, VerifyOptions(domain=verdict.domain))
    joined, conditions = under_conditions(context, verdict.conditions)
    guessed = [group for group in groups_of(context) if group in joined.ensemble.columns]
    named = {condition.feature for condition in conditions}
    apart = [name for group in guessed if group.name not in named for name in group.dummy_names]
    scopes = [
        replace(Scope.of(own, options, conditions), deadline=deadline)
        for own in ([joined, grouped(context, apart)] if apart else [joined])
    ]
    searches: list[Callable[[Scope, Claim], Weaker | None]] = [
        partial(wider, near=True),
        narrowed,
        partial(wider, near=False),
    ]
    for search, scope in product(searches, scopes):
        if (found := search(scope, verdict.claim)) is not None:
            search_in = partial(VerifySearch, claim=found.claim, by_hand=True, known=found.region)
            weaker = run_check(context, options, found.conditions, search_in, brief=True)
            if weaker.status == "proved":
                covered = replace(scope, region=found.region).covered
                return replace(weaker, weight=Weight(rows_covered=len(covered)))
    return None


def _verify(context: Context, options: VerifyOptions, rule: Any) -> Verdict:
    if isinstance(rule, Mapping) and rule.get("format") == "whytree.rule":
        rule = Rule.from_dict(dict(rule))
    if isinstance(rule, Rule):
        return _verify_rule(context, options, rule)
    where, own = rule._to_verify() if isinstance(rule, Verifiable) else (rule, None)
    if own is not None and not options.states_a_claim:
        search_in = partial(VerifySearch, claim=Claim(own.promises, context.class_names))
        return run_check(context, _at_time_of(own, options), where, search_in)

    def as_written(scope: Scope) -> VerifySearch:
        claim = written_claim(Question.of(scope.context, options), options.prediction)
        return VerifySearch(scope, claim, by_hand=True)

    return run_check(context, options, where, as_written)


def verify_claim(
    context: Context, conditions: Sequence[Condition], claim: Claim, time_limit: float | None
) -> Verdict:
    """Search alone, for a rule that prints its own assumptions."""
    options = _at_time_of(claim, VerifyOptions(time_limit=time_limit))
    return VerifySearch(Scope.of(context, options, conditions), claim, weighed=False).run()


def _at_time_of(claim: Claim, options: VerifyOptions) -> VerifyOptions:
    return replace(options, survival_time=claim.promises[0].time)


def _verify_rule(context: Context, options: VerifyOptions, rule: Rule) -> Verdict:
    """Judge a rule on all that it covers, whichever groups of dummies are recognised."""
    if options.states_a_claim:
        raise InputError("A Rule has its own claim. For another, pass rule.conditions.")
    claim = Claim(rule.claim.promises, context.class_names)
    kept, left_out = without_unused(context, rule.conditions)

    def attempt(own: Context, conditions: Sequence[Condition]) -> Verdict:
        scope = Scope.of(own, _at_time_of(claim, options), conditions, left_out)
        same_model = rule.fingerprint == own.ensemble.fingerprint
        search = VerifySearch(scope, claim, proved_before=same_model and rule.status == "proved")
        verdict = verdict_of(search, rule._assumptions)
        return verdict if same_model else _for_another_model(verdict)

    joined, conditions = under_conditions(context, kept)
    assumed = _assumed_by(context, rule)
    found = attempt(assumed, kept)
    if found.status != "refuted" or joined is assumed:
        return found
    real = attempt(joined, conditions)  # a row that keeps the groups is the better counterexample
    return real if real.status == "refuted" else found


def _assumed_by(context: Context, rule: Rule) -> Context:
    """Return the context with just those groups that a rule itself assumes."""
    assumed = [assumption.names for assumption in rule._assumptions if assumption.one_hot]
    others = [group for group in groups_of(context) if group.dummy_names not in assumed]
    return grouped(context, [group.dummy_names[0] for group in others])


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


@dataclass(frozen=True, eq=False)
class VerifySearch(CheckSearch[Verdict]):
    """A search for one input that breaks a claim."""

    scope: Scope
    claim: Claim
    by_hand: bool = False  # the user wrote the claim, so it may be a slip
    proved_before: bool = False  # for this very model, so it must not run out of budget
    weighed: bool = True
    known: Region | None = None  # in which the claim has just been proved

    def refuse_vacuous(self) -> None:
        """See `CheckSearch`."""
        if self.by_hand:
            refuse_wide_limits(self.scope.context, self.claim, bool(self.scope.conditions))

    def run(self) -> Verdict:
        """See `CheckSearch`."""
        scope = self.scope
        context = scope.context
        claim = ModelClaim.of(context, self.claim)
        unlimited = self.proved_before or scope.deadline.left is not None
        budget = math.inf if unlimited else _BUDGET
        status, witness = self._decide(claim, scope.budget if scope.brief else budget)
        found = weight = None
        if witness is not None and self.weighed:
            found, weight = weighed_example(scope, claim, witness)
        elif witness is not None:
            found = near_background(
                context, claim, scope.region, scope.realistic, witness, scope.deadline
            )
        values = [None] * len(context.ensemble.columns) if found is None else found.values
        places = [column_index(context, condition.feature) for condition in scope.conditions]
        verdict = Verdict(
            status="proved" if status == "proved" else "unknown",
            conditions=scope.conditions,
            claim=claim.stated,
            domain=scope.domain,
            caveats=scope.caveats,
            fingerprint=context.ensemble.fingerprint,
            _views=tuple(context.view(i, values[i]) for i in places),
        )
        if found is None:
            return verdict
        return replace(
            verdict,
            status="refuted",
            prediction=found.prediction,
            realistic=found.realistic,
            source_row=found.source_row,
            source_label=context.label_of(found.source_row),
            changes=found.changes,
            weight=weight,
            _row=found.frame(),
        )

    def _decide(self, claim: ModelClaim, budget: float) -> tuple[Outcome, np.ndarray | None]:
        region = self.scope.region
        known = self.known
        if known and known.ensemble is region.ensemble and (known.cells == region.cells).all():
            return "proved", None
        return decide_region(claim, region, budget, self.scope.deadline)
