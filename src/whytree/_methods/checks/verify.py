"""Prove or refute any rule."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Protocol, runtime_checkable

from whytree._engine.branch import Outcome
from whytree._errors import InputError
from whytree._methods.checks.narrowing import Weaker, narrowed, wider
from whytree._methods.checks.options import VerifyOptions
from whytree._methods.checks.procedure import (
    Scope,
    guessed_groups,
    refuse_wide_limits,
    run_check,
    unless_doubted,
    without_real_input,
)
from whytree._methods.checks.suggestion import suggesting
from whytree._methods.checks.unused import without_unused
from whytree._methods.checks.verdict import Verdict
from whytree._methods.checks.weighing import weighed_example
from whytree._models.context import Context
from whytree._models.deciding import decide_region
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
    guessed = guessed_groups(context, joined, {condition.feature for condition in conditions})
    apart = [name for group in guessed for name in group.dummy_names]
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
            decide_in = partial(_by_hand, stated=found.claim, known=found.region)
            weaker = run_check(context, options, found.conditions, decide_in, brief=True)
            if weaker.status == "proved":
                return weaker
    return None


def _verify(context: Context, options: VerifyOptions, rule: Any) -> Verdict:
    if isinstance(rule, Mapping) and rule.get("format") == "whytree.rule":
        rule = Rule.from_dict(dict(rule))
    if isinstance(rule, Rule):
        return _verify_rule(context, options, rule)
    where, own = rule._to_verify() if isinstance(rule, Verifiable) else (rule, None)
    if own is not None and not options.states_a_claim:
        decide_in = partial(_search, stated=Claim(own.promises, context.class_names))
        return run_check(context, _at_time_of(own, options), where, decide_in)

    def as_written(scope: Scope) -> Verdict:
        question = Question.of(scope.context, options)
        return _by_hand(scope, written_claim(question, options.prediction))

    return run_check(context, options, where, as_written)


def verify_claim(
    context: Context, conditions: Sequence[Condition], claim: Claim, time_limit: float | None
) -> Verdict:
    """Search alone, for a rule that prints its own assumptions."""
    options = _at_time_of(claim, VerifyOptions(time_limit=time_limit))
    return _search(Scope.of(context, options, conditions), claim, weighed=False)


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
        verdict = _search(scope, claim, proved_before=same_model and rule.status == "proved")
        verdict = unless_doubted(verdict, scope, rule._assumptions)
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


def _by_hand(scope: Scope, stated: Claim, known: Region | None = None) -> Verdict:
    """Check a claim that may be a slip. It has just been proved in the region `known`."""
    refuse_wide_limits(scope.context, stated, bool(scope.conditions))
    region = scope.region
    if known and known.ensemble is region.ensemble and (known.cells == region.cells).all():
        return _verdict(scope, stated, "proved")
    return _search(scope, stated)


def _search(
    scope: Scope, stated: Claim, *, proved_before: bool = False, weighed: bool = True
) -> Verdict:
    """Look for one input that breaks a claim. What this very model proved before has no budget."""
    claim = ModelClaim.of(scope.context, stated)
    budget = math.inf if proved_before or scope.deadline.left is not None else _BUDGET
    budget = scope.budget if scope.brief else budget
    status, witness = decide_region(claim, scope.region, budget, scope.deadline)
    if witness is None:
        return _verdict(scope, claim.stated, status)
    if weighed:
        found, weight = weighed_example(scope, claim, witness)
    else:
        found = scope.example(claim, witness)
        weight = None
    if found is None:
        return without_real_input(_verdict(scope, claim.stated, "unknown"))
    return replace(
        _verdict(scope, claim.stated, "refuted", found.values),
        prediction=found.prediction,
        realistic=found.realistic,
        source_row=found.source_row,
        source_label=scope.context.label_of(found.source_row),
        changes=found.changes,
        weight=weight,
        _row=found.frame(),
    )


def _verdict(scope: Scope, stated: Claim, status: Outcome, values: Sequence[Any] = ()) -> Verdict:
    """Return a verdict whose picture marks a counterexample's `values`, if there are any."""
    context = scope.context
    places = [column_index(context, condition.feature) for condition in scope.conditions]
    return Verdict(
        status=status,
        conditions=scope.conditions,
        claim=stated,
        domain=scope.domain,
        caveats=scope.caveats,
        fingerprint=context.ensemble.fingerprint,
        _views=tuple(context.view(i, values[i] if values else None) for i in places),
    )
