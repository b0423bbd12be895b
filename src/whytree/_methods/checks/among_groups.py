"""Checks among inputs that keep the recognised groups of dummies, so that examples can exist."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from whytree._methods.checks.influence import influence as measure_influence
from whytree._methods.checks.influence import verify_no_influence
from whytree._methods.checks.monotone import Monotone
from whytree._methods.context import Context
from whytree._methods.groups import (
    always_set,
    assumed_by,
    broken_by,
    grouped,
    never_unset,
    under_conditions,
    whole_groups,
)
from whytree._methods.rows import read_table
from whytree._methods.rules.verify import verify_written
from whytree._methods.scope import Domain, columns_named
from whytree._results.influence import Influence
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


def influence(context: Context, names: Any, X: Any, **options: Any) -> Influence:
    """See `Explainer.influence`. A group that always has a dummy set moves only among those."""
    names = whole_groups(context, names)
    context = grouped(context, [*names, *broken_by(context, X)])
    ensemble = context.ensemble
    full = [i for i in columns_named(context, names) if always_set(ensemble, i)]
    if full and X is not None:
        points = read_table(context, X)[0].points
        full = [i for i in full if ensemble.columns[i].unseen_cell not in points[:, i]]
    if not full:
        return measure_influence(context, names, X, **options)
    columns = [*ensemble.columns]
    for i in full:
        columns[i] = replace(columns[i], rejected=columns[i].rejected | {columns[i].unseen_cell})
    narrowed = replace(ensemble, schema=replace(ensemble.schema, columns=tuple(columns)))
    found = measure_influence(replace(context, ensemble=narrowed), names, X, **options)
    return replace(found, caveats=(*found.caveats, never_unset(columns[i] for i in full)))


def no_influence(context: Context, names: Any, *, where: Any, **options: Any) -> PairVerdict:
    """Prove that these columns alone change no answer."""
    names = whole_groups(context, names)
    context, where = under_conditions(context, where, names)
    return verify_no_influence(context, names, where=where, **options)
