"""The estimated rule for one row: search on some draws, and certify on others."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtri

from whytree._methods.claims import ModelClaim, answer_for
from whytree._methods.conditions import condition_of, rule_fields
from whytree._methods.context import Row
from whytree._methods.estimated.bins import Bins
from whytree._methods.estimated.climb import LENGTH_COST, Climb, climb
from whytree._methods.estimated.draws import DRAWS, Pools
from whytree._methods.estimated.exception import exception_fields
from whytree._methods.questions import Question
from whytree._results.estimated_rule import EstimatedRule
from whytree._results.rule import Rule

# One candidate is sought for each of these safety margins, in standard errors of the search.
_MARGINS = (0.5, 1.5, 2.5, 4.0)
_FIRST_DRAWS = 4096
_ENOUGH = 300  # rows in a rule, below which the search is repeated on all draws
_CLIMBS = 2


@dataclass(frozen=True)
class Level:
    """What the user asks of an estimated rule."""

    precision: float
    confidence: float
    max_conditions: int | None

    @property
    def risk(self) -> float:
        """The chance that one candidate's bound is wrong. Each has its share, tested or not."""
        return (1 - self.confidence) / len(_MARGINS)

    def bound(self, agreeing: int, rows: int) -> float:
        """Return the exact (Clopper-Pearson) lower bound on a precision."""
        return float(betaincinv(agreeing, rows - agreeing + 1, self.risk)) if agreeing else 0.0

    @cached_property
    def allowed(self) -> list[np.ndarray]:
        """For each size of search, margin and number of rows, the errors that may still pass."""
        tables = []
        for size in (_FIRST_DRAWS, DRAWS):
            expected = np.arange(size + 1) * (1 - self.precision)
            margins = np.array(_MARGINS)[:, None] - ndtri(self.risk) * np.sqrt(size / DRAWS)
            tables.append(np.floor(expected - margins * np.sqrt(expected * self.precision)))
        return [table.astype(np.int32) for table in tables]


def estimated_rule(
    question: Question, row: Row, level: Level, proved: Callable[[Row], Rule]
) -> Rule:
    """Return the widest candidate that is certified or, failing that, the proved rule."""
    context, answer = question.context, answer_for(question, row)
    claim, bins, pools = answer.claim, Bins.of(context), Pools.of(context)
    good = pools.certify.meets(claim)
    for masks in _candidates(bins, pools, claim, row, level):
        box, columns = bins.box(context, masks)
        for i in columns:  # wording may narrow the box, and it is the words that are certified
            condition_of(context, row, box, i)
        inside = pools.certify.inside(context.ensemble, box, columns)
        bound = level.bound(int(good[inside].sum()), len(inside))
        if bound >= level.precision:
            real = pools.real.meets(claim)[pools.real.inside(context.ensemble, box, columns)]
            columns = _ranked(question, pools, good, box, columns)
            fields = rule_fields(context, answer, row, box, columns)
            failures = pools.certify.cells[:, inside[~good[inside]][:32]].T
            return EstimatedRule(
                status="estimated",
                precision_bound=bound,
                confidence=level.confidence,
                background_precision=float(real.mean()) if len(real) else None,
                **fields,
                **exception_fields(claim, row, fields["conditions"], failures),
            )
    rule = proved(row)
    return replace(rule, caveats=(_unreached(level), *rule.caveats))


def _candidates(
    bins: Bins, pools: Pools, claim: ModelClaim, row: Row, level: Level
) -> list[np.ndarray]:
    """Return the best rule found for each margin, widest first."""
    good, home = pools.search.meets(claim), bins.home(row.point)
    if len(home) == 0:  # no tree has a split
        return [home]
    prices = _prices(good.mean(), level.precision)
    for allowed in level.allowed:
        longest = level.max_conditions or len(home)
        state = Climb.of(bins, good[: allowed.shape[1] - 1], home, allowed, longest)
        avoided = np.zeros(len(home), bool)
        for _ in range(_CLIMBS):
            climb(state, prices, avoided)
        if state.scores[1] >= _ENOUGH * LENGTH_COST ** (state.best[1] != -1).sum():
            break
    return list({masks.tobytes(): masks for masks in state.best[state.scores > 0]}.values())


def _prices(start: float, goal: float) -> np.ndarray:
    """Prices of an error at which the odds of being right double, up to past the goal's."""
    last = 2.5 * goal / (1 - goal)
    first = min(max(1.5 * start / (1 - start + 1e-9), 1e-3), last / 4)
    return 1 + np.geomspace(first, last, 1 + int(np.log2(last / first)))


def _ranked(
    question: Question, pools: Pools, good: np.ndarray, box: np.ndarray, columns: list[int]
) -> list[int]:
    """Put first the condition without which the rule would err the most."""

    def precision_without(column: int) -> float:
        others = [i for i in columns if i != column]
        return float(good[pools.certify.inside(question.ensemble, box, others)].mean())

    return sorted(columns, key=precision_without) if len(columns) > 1 else columns


def _unreached(level: Level) -> str:
    cap = "" if level.max_conditions is None else f" with max_conditions={level.max_conditions}"
    return (
        f"No estimated rule{cap} could be shown to reach a precision of "
        f"{100 * level.precision:.10g}%, so this is the proved rule."
    )
