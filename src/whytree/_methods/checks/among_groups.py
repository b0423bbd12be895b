"""Checks among inputs that keep the recognised groups of dummies, so that examples can exist."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from whytree._errors import listing
from whytree._methods.checks.influence import influence as measure_influence
from whytree._methods.checks.influence import verify_no_influence
from whytree._methods.checks.influence_result import Influence
from whytree._methods.checks.monotone import Monotone
from whytree._methods.checks.options import (
    InfluenceOptions,
    MonotoneOptions,
    NoInfluenceOptions,
    VerifyOptions,
)
from whytree._methods.checks.pair_verdict import PairVerdict
from whytree._methods.checks.scope import columns_named, without_unset
from whytree._methods.checks.verdict import Checked, Verdict
from whytree._methods.checks.verify import verify_written
from whytree._methods.comparisons.compare import compare as compare_contexts
from whytree._methods.comparisons.options import CompareOptions
from whytree._methods.comparisons.result import Comparison
from whytree._methods.segments.result import Segment, Segments
from whytree._models.context import Context
from whytree._models.rows import read_table
from whytree._proofs.groups import (
    always_set,
    assumed_by,
    broken_by,
    grouped,
    groups_of,
    read_conditions,
    under_conditions,
    whole_groups,
)
from whytree._proofs.rule import Rule
from whytree._statements.conditions import Condition

V = TypeVar("V", bound=Checked)


def verify(context: Context, options: VerifyOptions, rule: Any) -> Verdict:
    """See `Explainer.verify`. A `Rule` is judged on all that it covers, whatever is recognised."""

    def verdict(own: Context, stated: Any) -> Verdict:
        return verify_written(own, options, stated)

    if isinstance(rule, Mapping) and rule.get("format") == "whytree.rule":
        rule = Rule.from_dict(dict(rule))
    if isinstance(rule, Segments):
        return verdict(context, rule)
    if isinstance(rule, Segment):
        return _beyond_the_guess(
            context,
            rule.conditions,
            [],
            lambda own, conditions: verdict(own, replace(rule, conditions=tuple(conditions))),
        )
    if not isinstance(rule, Rule):
        return _beyond_the_guess(context, rule, [], verdict)
    joined, conditions = under_conditions(context, rule.conditions)
    assumed = assumed_by(context, rule)
    found = verdict(assumed, rule)
    if found.status != "refuted" or joined is assumed:
        return found
    real = verdict(joined, replace(rule, conditions=tuple(conditions)))
    return real if real.status == "refuted" else found


def monotone(
    context: Context, options: MonotoneOptions, column: str, direction: Any
) -> PairVerdict:
    """See `Explainer.verify_monotone`."""

    def verdict(own: Context, conditions: list[Condition]) -> PairVerdict:
        return Monotone.of(own, replace(options, where=conditions), column, direction).verdict()

    where = {} if options.where is None else options.where
    return _beyond_the_guess(context, where, [column], verdict)


def influence(context: Context, options: InfluenceOptions, names: Any, X: Any) -> Influence:
    """See `Explainer.influence`. A group that always has a dummy set moves only among those."""
    names = whole_groups(context, names)
    context = grouped(context, [*names, *broken_by(context, X)])
    ensemble = context.ensemble
    full = [i for i in columns_named(context, names) if always_set(ensemble, i)]
    if full and X is not None:
        points = read_table(context, X)[0].points
        full = [i for i in full if ensemble.columns[i].unseen_cell not in points[:, i]]
    if not full:
        return measure_influence(context, options, names, X)
    columns = [*ensemble.columns]
    for i in full:
        columns[i] = replace(columns[i], rejected=columns[i].rejected | {columns[i].unseen_cell})
    narrowed = replace(ensemble, schema=replace(ensemble.schema, columns=tuple(columns)))
    found = measure_influence(replace(context, ensemble=narrowed), options, names, X)
    return replace(found, caveats=(*found.caveats, without_unset(columns[i] for i in full)))


def no_influence(context: Context, options: NoInfluenceOptions, names: Any) -> PairVerdict:
    """Prove that these columns alone change no answer."""
    names = whole_groups(context, names)

    def verdict(own: Context, conditions: list[Condition]) -> PairVerdict:
        return verify_no_influence(own, replace(options, where=conditions), names)

    return _beyond_the_guess(context, options.where, names, verdict)


def compare(older: Context, options: CompareOptions, newer: Context, X: Any) -> Comparison:
    """See `Explainer.compare`. Columns are matched by name, so both sides split a group alike."""
    sides = [grouped(context, broken_by(context, X)) for context in (older, newer)]
    apart = [column.name for side in sides for column in side.ensemble.columns]
    return compare_contexts(grouped(older, apart), grouped(newer, apart), X, **vars(options))


def _beyond_the_guess(
    context: Context,
    where: Any,
    names: list[Any],
    check: Callable[[Context, list[Condition]], V],
) -> V:
    """Refute among rows that keep the groups, but prove for the others too.

    The background may be a sample in which two flags happen never to meet. So a proof assumes
    only the groups that the check itself is about, unless it asks for the background's domain.
    """
    joined, conditions = under_conditions(context, where, names)
    found = check(joined, conditions)
    named = {*names, *(condition.feature for condition in read_conditions(context, where))}
    kept = [group for group in groups_of(context) if group in joined.ensemble.columns]
    guessed = [group for group in kept if group.name not in named]
    if found.status != "proved" or found.domain == "observed" or not guessed:
        return found
    apart = [name for group in guessed for name in group.dummy_names]
    sure = check(*under_conditions(context, where, [*names, *apart]))
    if sure.status == "proved":
        return sure
    doubt = (
        f"It holds if no row has two dummy columns of {listing([g.name for g in guessed])} set, "
        "which only the background suggests. If that is so, declare the groups with one_hot."
    )
    return replace(found, status="unknown", caveats=(doubt, *found.caveats))
