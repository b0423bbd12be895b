"""Estimated rules: propose some, certify one on fresh draws, and look for its exception."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import betaincinv

from whytree._columns.tables import or_none, plain
from whytree._engine.arrays import FAILS
from whytree._engine.branch import Prover
from whytree._engine.cheapest import excess, revert
from whytree._methods.rules.options import RuleOptions
from whytree._methods.rules.proposals import MARGINS, most_precise, widest
from whytree._methods.rules.proved import proved_rule
from whytree._methods.rules.result import EstimatedRule
from whytree._models.context import Context, ParsedRow, row_sums
from whytree._models.deciding import decide
from whytree._models.goals import ModelClaim
from whytree._models.raw_search import near_row
from whytree._models.regions import Region, region_of
from whytree._proofs.bins import Bins, BinTally
from whytree._proofs.conditions import condition_of, rule_fields
from whytree._proofs.draws import Pools
from whytree._proofs.questions import Answer, Question, answer_for
from whytree._proofs.rule import Rule
from whytree._running import NEVER, Deadline
from whytree._statements.conditions import Condition

_BUDGET = 200_000

_CONFIDENCE = 0.95


def exception_fields(
    context: Context,
    claim: ModelClaim,
    row: ParsedRow,
    conditions: Sequence[Condition],
    failures: np.ndarray,
) -> dict[str, Any]:
    """Start from the nearest of these failing draws, or ask the prover if there are none."""
    ensemble, time = claim.ensemble, claim.stated.promises[0].time
    if ensemble.front is not None:
        return _raw_exception(claim, row, region_of(context, time, conditions, True))
    region = None
    if len(failures):
        point = failures[(failures != row.point).sum(axis=1).argmin()].copy()
    else:
        region = region_of(context, time, conditions, False)
        prover = Prover(region.trees)
        prover.point[:] = row.point
        if decide(claim, prover, region.box, _BUDGET, None) != "refuted":
            return {}
        point = np.array(region.settle(prover.point), np.int32)
    if not _move_home(claim, point, row.point):
        return {}
    values, changed = list(row.values), np.flatnonzero(point != row.point).tolist()
    inside = None if region is None else region.values(point)
    for i in changed:  # a draw's cell holds a background value, and the rule's bounds lose none
        holder = np.argmax(ensemble.background.cells[i] == point[i])
        values[i] = plain(ensemble.values[i][holder] if inside is None else inside[i])
    shown = [(ensemble.columns[i].name, ensemble.observed[i].public(values[i])) for i in changed]
    return {
        "exception_prediction": claim.found(row_sums(ensemble, point)),
        "_changes": tuple((name, or_none(value)) for name, value in shown),
        "_exception": partial(ensemble.schema.row_frame, values),
    }


def _raw_exception(claim: ModelClaim, row: ParsedRow, region: Region) -> dict[str, Any]:
    """With derived columns a draw is no raw row, so search for one."""
    found = near_row(claim, region, row.values, NEVER)
    if found is None:
        return {}
    return {
        "exception_prediction": found.prediction,
        "_changes": tuple((edit.feature, edit.new) for edit in found.changes),
        "_exception": found.frame.copy,
    }


def _move_home(claim: ModelClaim, point: np.ndarray, home: np.ndarray) -> bool:
    """Put back all columns that can be. False if rounding leaves the failure in doubt."""
    if claim.mixed:
        return _move_home_slowly(claim, point, home)
    trees = claim.ensemble.trees
    sums = np.empty(len(trees.start))
    for goals in claim.singles:
        if excess(trees, goals, point, sums) >= 0:
            revert(trees, goals, point, home, np.ones(len(point)), sums)
            return True
    return False


def _move_home_slowly(claim: ModelClaim, point: np.ndarray, home: np.ndarray) -> bool:
    """Do the same where several ensembles give the answer, so that no one goal fails."""

    def fails() -> bool:
        return claim.judge(row_sums(claim.ensemble, point)) == FAILS

    if not fails():
        return False
    for column in np.flatnonzero(point != home):
        cell, point[column] = point[column], home[column]
        if not fails():
            point[column] = cell
    return True


def estimated_rule(question: Question, options: RuleOptions, row: ParsedRow) -> Rule:
    """Return the widest candidate that is certified or, failing that, the proved rule."""
    deadline = Deadline.after(options.time_limit)
    found = _certified(question, options, row, deadline, thorough=True)
    if isinstance(found, EstimatedRule):
        return found
    rule = proved_rule(question, replace(options, time_limit=deadline.left), row)
    return replace(rule, caveats=(found, *rule.caveats))


def wide_rule(question: Question, options: RuleOptions, row: ParsedRow) -> EstimatedRule | None:
    """Return the same rule if a wide one is certified. The search for a narrow one is slow."""
    found = _certified(question, options, row, Deadline.after(options.time_limit), thorough=False)
    return found if isinstance(found, EstimatedRule) else None


def _certified(
    question: Question, options: RuleOptions, row: ParsedRow, deadline: Deadline, thorough: bool
) -> EstimatedRule | str:
    """Return the first candidate that is certified, or a sentence that says there is none.

    Without a precision, the one candidate is the most precise, and any bound will do.
    """
    confidence = options.confidence or _CONFIDENCE
    context, answer = question.context, answer_for(question, row)
    bins, pools = Bins.of(context), Pools.of(context)
    searched = pools.search.meets(answer.claim, deadline.share(1 / 3))
    good = pools.certify.meets(answer.claim, deadline.share(1 / 2))
    tally = BinTally.of(bins, searched, bins.home(row.point))
    # Each candidate that may be tested has its share of the risk.
    risk = (1 - confidence) / (1 if options.precision is None else len(MARGINS))
    for masks in _candidates(context, options, tally, risk, len(good), deadline, thorough):
        box, columns = bins.box(context, masks)
        for i in columns:  # wording may narrow the box, and it is the words that are certified
            condition_of(context, row, box, i)
        inside = pools.certify.inside(context.ensemble, box, columns, len(good))
        bound = _lower_bound(int(good[inside].sum()), len(inside), risk)
        if options.precision is None or bound >= options.precision:
            fields = rule_fields(context, answer, row, box, _ranked(context, good, box, columns))
            failures = pools.certify.cells[:, inside[~good[inside]][:32]].T
            return EstimatedRule(
                status="estimated",
                precision_bound=bound,
                confidence=confidence,
                base_rate=float(good.mean()),
                background_precision=_real_precision(context, answer, box, columns, deadline),
                **fields,
                **exception_fields(context, answer.claim, row, fields["conditions"], failures),
            )
    return _unreached(options, hurried=min(len(searched), len(good)) < len(bins.table))


def _candidates(
    context: Context,
    options: RuleOptions,
    tally: BinTally,
    risk: float,
    n_certify: int,
    deadline: Deadline,
    thorough: bool,
) -> Iterator[np.ndarray]:
    """Yield the widest rules that may reach the precision and, if few do, the most precise."""
    longest, wide = options.max_conditions or len(tally.home), []
    if len(tally.home) == 0:  # no tree has a split
        yield tally.home
        return
    if options.precision is not None:
        wide = widest(tally, options.precision, longest, risk, n_certify, deadline.share(1 / 2))
    yield from wide
    if thorough and len(wide) < len(MARGINS):
        yield most_precise(tally, longest, len(context.ensemble.points), deadline)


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
    return float(good[inside].mean()) if complete and len(inside) else None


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
        f"{100 * options.precision:.10g}%{' in the time' if hurried else ''}, "
        "so this is the proved rule."
    )
