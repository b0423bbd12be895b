"""Say for which rows the live model contradicts our sums, beyond what rounding allows."""

from collections.abc import Sequence

import numpy as np

from whytree._engine.arrays import FAILS, HOLDS
from whytree._engine.build import Goal
from whytree._engine.route import judge
from whytree._models.combined.scores import Limit, MixedScore
from whytree._models.ensemble import Ensemble
from whytree._models.outputs import ClassOutput, Identity, Score

# Within this relative distance, a link's result counts as equal to the library's.
_NEAR = 1e-6


def other_answers(
    ensemble: Ensemble, sums: np.ndarray, answers: list[np.ndarray], exact: int = 0
) -> np.ndarray:
    """Flag the rows for which `Live.answers` gave something else.

    So many rows as `exact` says are held to the very limits that proofs use, however near they are.
    """
    differs = np.zeros(len(sums), bool)
    for output, live in zip(ensemble.outputs, answers, strict=True):
        if isinstance(output, ClassOutput):
            chosen = output.decision.of(sums)
            for row in np.flatnonzero(np.array(output.classes, object)[chosen] != live):
                verdicts = _judged(ensemble, output.decision.limits(chosen[row]), sums[row])
                differs[row] |= verdicts <= {HOLDS}
        else:
            differs |= _other_scores(ensemble, output.score, sums, live, exact)
    return differs


def other_probabilities(
    ensemble: Ensemble, sums: np.ndarray, tables: list[np.ndarray], exact: int = 0
) -> np.ndarray:
    """Flag the rows for which `Live.probabilities` gave something else."""
    differs = np.zeros(len(sums), bool)
    for output, table in zip(ensemble.outputs, tables, strict=True):
        for k, score in enumerate(output.probabilities):
            differs |= _other_scores(ensemble, score, sums, table[:, k], exact, _NEAR)
    return differs


def _other_scores(
    ensemble: Ensemble,
    score: Score | MixedScore,
    sums: np.ndarray,
    live: np.ndarray,
    exact: int,
    near: float = 0.0,
) -> np.ndarray:
    ours, forest = score.of(sums), ensemble.forest
    if isinstance(score, MixedScore):
        low, high = score.formula(score.around(sums, sums, forest.allowance))
        return ~((low[:, 0] <= live) & (live <= high[:, 0]))
    if score.link == Identity():
        slots = [slot for slot in (score.plus, score.minus) if slot >= 0]
        return ~(np.abs(ours - live) <= forest.allowance[slots].sum() / forest.trees.divisor)
    differs = ~np.isclose(ours, live, rtol=_NEAR, atol=near)
    spread = np.argsort(live)[np.linspace(0, len(live) - 1, exact).astype(np.intp)]
    for row in np.union1d(np.flatnonzero(differs), spread):
        if np.isfinite(level := float(live[row])):
            limits = [score.at_least(level), score.at_most(level)]
            differs[row] = FAILS in _judged(ensemble, limits, sums[row])
    return differs


def _judged(ensemble: Ensemble, limits: Sequence[Limit], sums: np.ndarray) -> set[int]:
    plain = [limit for limit in limits if isinstance(limit, Goal)]
    goals, allowance = ensemble.forest.goals(plain), ensemble.forest.allowance
    mixed = {limit.judge(sums, allowance) for limit in limits if not isinstance(limit, Goal)}
    return mixed | {judge(goals, goal, sums) for goal in range(len(plain))}
