"""The proved rule for one row."""

import math

import numpy as np

from whytree._engine.frontier import Frontier
from whytree._engine.greedy import Groups
from whytree._engine.prover import Prover
from whytree._engine.route import keep_paths
from whytree._methods.claims import ModelClaim, answer_for
from whytree._methods.conditions import rule_fields
from whytree._methods.context import Context, Row, once_per_explainer
from whytree._methods.questions import Question
from whytree._methods.rules import balanced, fast, shortest
from whytree._methods.rules.method import Effort, RuleMethod
from whytree._methods.rules.search import Search
from whytree._results.rule import Rule


def proved_rule(question: Question, options: RuleMethod, row: Row) -> Rule:
    """Find a short, wide box around the row on which the claim is proved, and word it."""
    effort, by, time_limit = options.effort, options.by, options.time_limit
    context, answer = question.context, answer_for(question, row)
    claim, stages = answer.claim, _stages(context, by)
    minimal, lower_bound = False, 0
    if answer.doubtful:
        box = claim.ensemble.whole.copy()
        keep_paths(claim.ensemble.trees, row.point, claim.ensemble.trees.roots, box)
        columns = ranked_columns(context, claim, box)
    elif effort == "fast":
        start = fast.own_box(claim, row.point)
        box, columns = fast.on_frontier(claim, start, lambda front: _fast(claim, front, stages))
    else:
        search, lower_bound = _searched(claim, row, stages, effort, time_limit)
        box, kept = search.box, search.kept()
        columns = ranked_columns(context, claim, box)
        groups = stages[0].lists()
        minimal = all(search.is_needed(group, kept) for group in groups if kept.intersection(group))
        lower_bound = max(lower_bound, bool(search.witnesses) * 1)
    fields = rule_fields(context, answer, row, box, columns)
    minimal = minimal or not columns
    return Rule(status="proved", minimal=minimal, length_lower_bound=lower_bound, by=by, **fields)


def ranked_columns(context: Context, claim: ModelClaim, box: np.ndarray) -> list[int]:
    """List the columns that have a condition, those whose loss would cost the most first."""
    singles = _stages(context, "column")[0]
    return fast.on_frontier(claim, box, lambda front: _ranked(claim, front, singles))


def _ranked(claim: ModelClaim, front: Frontier, singles: Groups) -> list[int]:
    loss = fast.losses(claim, front, singles).tolist()
    return sorted((i for i, lost in enumerate(loss) if lost >= 0), key=lambda i: -loss[i])


def _fast(claim: ModelClaim, front: Frontier, stages: list[Groups]) -> tuple[np.ndarray, list[int]]:
    for groups in stages:
        fast.drop(claim, front, groups)
    fast.widen(claim, front)
    return front.box, _ranked(claim, front, stages[-1])


def _searched(
    claim: ModelClaim, row: Row, stages: list[Groups], effort: Effort, time_limit: float | None
) -> tuple[Search, int]:
    own, prover = fast.own_box(claim, row.point), Prover(claim.ensemble.trees, time_limit)
    search, lower_bound = Search(claim, row.point, own, own, prover), 0
    for groups in stages:
        balanced.drop(search, groups)
        if effort == "shortest" and groups is stages[0]:
            budget = search.budget(shortest.BUDGET) if time_limit is None else math.inf
            lower_bound = shortest.shorten(search, groups, budget)
    balanced.widen(search)
    return search, lower_bound


@once_per_explainer
def _stages(context: Context, by: str) -> list[Groups]:
    """Return the groups of columns to drop: whole concepts first, if those are what is counted."""
    singles = Groups.of([[i] for i in range(len(context.ensemble.columns))])
    if by == "column":
        return [singles]
    concepts: dict[str | None, list[int]] = {}
    for i in range(len(context.ensemble.columns)):
        concepts.setdefault(context.concept_of(i), []).append(i)
    return [Groups.of(list(concepts.values())), singles]
