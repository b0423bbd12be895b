"""Checks among inputs that keep the recognised groups of dummies, so that examples can exist."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from whytree._methods.checks.influence import verify_no_influence
from whytree._methods.checks.monotone import Monotone
from whytree._methods.context import Context
from whytree._methods.groups import assumed_by, under_conditions, whole_groups
from whytree._methods.rules.verify import verify_written
from whytree._methods.scope import Domain
from whytree._results.pair_verdict import PairVerdict
from whytree._results.rule import Rule
from whytree._results.segment import Segment
from whytree._results.segments import Segments
from whytree._results.verdict import Verdict


def verify(
    context: Context,
    rule: Any,
    prediction: Any,
    options: Mapping[str, Any],
    domain: Domain,
    time_limit: float | None,
) -> Verdict:
    """See `Explainer.verify`. A `Rule` is judged on all that it covers, whatever is recognised."""

    def verdict(own: Context, stated: Any) -> Verdict:
        return verify_written(own, stated, prediction, options, domain, time_limit)

    if isinstance(rule, Mapping) and rule.get("format") == "whytree.rule":
        rule = Rule.from_dict(dict(rule))
    if isinstance(rule, Segments):
        return verdict(context, rule)
    if not isinstance(rule, Rule | Segment):
        return verdict(*under_conditions(context, rule))
    joined, conditions = under_conditions(context, rule.conditions)
    if isinstance(rule, Segment):
        return verdict(joined, replace(rule, conditions=tuple(conditions)))
    assumed = assumed_by(context, rule)
    found = verdict(assumed, rule)
    if found.status != "refuted" or joined is assumed:
        return found
    real = verdict(joined, replace(rule, conditions=tuple(conditions)))
    return real if real.status == "refuted" else found


def monotone(
    context: Context, column: str, direction: Any, *, where: Any, **options: Any
) -> PairVerdict:
    """See `Explainer.verify_monotone`."""
    context, where = under_conditions(context, {} if where is None else where, [column])
    return Monotone.of(context, column, direction, where=where, **options).verdict()


def no_influence(context: Context, names: Any, *, where: Any, **options: Any) -> PairVerdict:
    """Prove that these columns alone change no answer."""
    names = whole_groups(context, names)
    context, where = under_conditions(context, where, names)
    return verify_no_influence(context, names, where=where, **options)
