"""Estimated rules: propose some, certify one on fresh draws, and look for its exception."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import betaincinv

from whytree import _words as words
from whytree._columns.columns import Column
from whytree._columns.floats import as_float32
from whytree._columns.weights import sizes_of
from whytree._methods.rules.counts import CellBins, ErrorCounts
from whytree._methods.rules.options import RuleOptions
from whytree._methods.rules.proposals import MARGINS, most_precise, widest
from whytree._methods.rules.proved import proved_rule
from whytree._methods.rules.result import EstimatedRule
from whytree._models.context import Context, ParsedRow
from whytree._models.deciding import near_row
from whytree._models.goals import ModelClaim
from whytree._proofs.conditions import condition_of, rule_fields
from whytree._proofs.draws import DRAWS, Pools
from whytree._proofs.questions import Answer, Question, answer_for
from whytree._proofs.rule import Rule
from whytree._running import Deadline
from whytree._statements.claims import percentage
from whytree._statements.conditions import Condition

_CONFIDENCE = 0.95
_MOST_FAILURES = 32  # failing draws among which the search for an exception picks its start


def _exception_fields(
    context: Context,
    claim: ModelClaim,
    row: ParsedRow,
    conditions: Sequence[Condition],
    failures: np.ndarray,
) -> dict[str, Any]:
    """Describe an exception near the row, starting from the nearest of these failing draws."""
    found = near_row(context, claim, conditions, row, failures)
    if found is None:
        return {}
    changes = {edit.feature: edit.new for edit in found.changes}
    frame = found.frame
    ensemble = claim.ensemble
    if ensemble.independent:  # so a number borrowed from another row can lose its needless digits
        values = list(found.values)
        for i, column in enumerate(ensemble.columns):
            if column.numeric and isinstance(changes.get(column.name), float):
                values[i] = changes[column.name] = _shortened(column, values[i], conditions)
        frame = partial(ensemble.schema.row_frame, values)
    return {
        "exception_prediction": found.prediction,
        "_changes": tuple(changes.items()),
        "_exception": frame,
    }


def _shortened(column: Column, value: float, conditions: Sequence[Condition]) -> float:
    """Return a number with few digits that the model and the rule treat as they do this one."""
    own = [condition for condition in conditions if condition.feature == column.name]
    cell = column.cell_of(value)
    for short in (words.tidy(value), *(words.significant(value, n) for n in range(5, 9))):
        # A column of float32 holds the number only as the cast leaves it.
        held = (short, float(as_float32(short)))
        same = all(x not in column.levels and column.interval_of(x) == cell for x in held)
        if same and all(condition._admits(x) for condition in own for x in held):
            return short
    return value


def estimated_rule(question: Question, options: RuleOptions, row: ParsedRow) -> Rule:
    """Return the widest candidate that is certified or, failing that, the proved rule."""
    deadline = Deadline.after(options.time_limit)
    found = _certified(question, options, row, deadline, thorough=True)
    if isinstance(found, EstimatedRule):
        return found
    rule = proved_rule(question, replace(options, time_limit=deadline.left), row)
    return replace(rule, caveats=(found, *rule.caveats))


def wide_rule(question: Question, options: RuleOptions, row: ParsedRow) -> EstimatedRule | None:
    """Return what `estimated_rule` does if a wide rule is certified, without its slow fallbacks."""
    found = _certified(question, options, row, Deadline.after(options.time_limit), thorough=False)
    return found if isinstance(found, EstimatedRule) else None


def _certified(
    question: Question, options: RuleOptions, row: ParsedRow, deadline: Deadline, thorough: bool
) -> EstimatedRule | str:
    """Return the first candidate that is certified, or a sentence that says there is none.

    Without a precision, the one candidate is the most precise, and any bound will do.
    """
    confidence = options.confidence or _CONFIDENCE
    context = question.context
    answer = answer_for(question, row)
    bins = CellBins.of(context)
    pools = Pools.of(context)
    searched = pools.search.meets(answer.claim, deadline.share(1 / 3))
    good = pools.certify.meets(answer.claim, deadline.share(1 / 2))
    counts = bins.counts(row.point, searched)
    # Each candidate that may be tested has its share of the risk.
    risk = (1 - confidence) / (1 if options.precision is None else len(MARGINS))
    for masks in _candidates(context, options, counts, risk, len(good), deadline, thorough):
        box, columns = bins.box(context, masks)
        for i in columns:  # short bounds may narrow the box, and the stated rule is certified
            condition_of(context, row, box, i)
        inside = pools.certify.inside(context.ensemble, box, columns, len(good))
        bound = _lower_bound(int(good[inside].sum()), len(inside), risk)
        if options.precision is None or bound >= options.precision:
            fields = rule_fields(context, answer, row, box, _ranked(context, good, box, columns))
            failures = pools.certify.cells[:, inside[~good[inside]][:_MOST_FAILURES]].T
            return EstimatedRule(
                status="estimated",
                precision_bound=bound,
                confidence=confidence,
                base_rate=float(good.mean()),
                background_precision=_real_precision(context, answer, box, columns, deadline),
                **fields,
                **_exception_fields(context, answer.claim, row, fields["conditions"], failures),
            )
    return _unreached(options, hurried=min(len(searched), len(good)) < DRAWS)


def _candidates(
    context: Context,
    options: RuleOptions,
    counts: ErrorCounts,
    risk: float,
    n_certify: int,
    deadline: Deadline,
    thorough: bool,
) -> Iterator[np.ndarray]:
    """Yield the widest rules that may reach the precision and, if few do, the most precise."""
    longest = options.max_conditions or len(counts.home)
    wide = []
    if len(counts.home) == 0:  # no tree has a split
        yield counts.home
        return
    if options.precision is not None:
        wide = widest(counts, options.precision, longest, risk, n_certify, deadline.share(1 / 2))
    yield from wide
    if thorough and len(wide) < len(MARGINS):
        yield most_precise(counts, longest, len(context.ensemble.points), deadline)


def _lower_bound(agreeing: int, rows: int, risk: float) -> float:
    """Return the exact (Clopper-Pearson) lower bound on a precision."""
    return float(betaincinv(agreeing, rows - agreeing + 1, risk)) if agreeing else 0.0


def _real_precision(
    context: Context, answer: Answer, box: np.ndarray, columns: list[int], deadline: Deadline
) -> float | None:
    """Return the precision on the background, if the rule has rows there and time allows."""
    pool = Pools.of(context).real
    good = pool.meets(answer.claim, deadline)
    inside = pool.inside(context.ensemble, box, columns, len(good))
    complete = len(good) == len(context.ensemble.points)
    if not complete or not context.ensemble.share_of(inside):
        return None
    return float(np.average(good[inside], weights=sizes_of(inside, context.ensemble.sizes)))


def _ranked(context: Context, good: np.ndarray, box: np.ndarray, columns: list[int]) -> list[int]:
    """Put first the condition without which the rule would err the most."""

    def precision_without(column: int) -> float:
        others = [i for i in columns if i != column]
        inside = Pools.of(context).certify.inside(context.ensemble, box, others, len(good))
        return good[inside].sum() / max(len(inside), 1)

    return sorted(columns, key=precision_without) if len(columns) > 1 else columns


def _unreached(options: RuleOptions, hurried: bool) -> str:
    assert options.precision is not None
    cap = "" if options.max_conditions is None else f" with max_conditions={options.max_conditions}"
    return (
        f"No estimated rule{cap} could be shown to reach a precision of "
        f"{percentage(options.precision)}{' in the time' if hurried else ''}, "
        "so this is the proved rule."
    )
