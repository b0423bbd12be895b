"""A claim as the engine's goals, and as a test of the live model.

A goal limits one sum of leaves, or the difference of two. Where several ensembles give an answer
together, its margin is shared among them, as one goal for each.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.tables import plain
from whytree._engine.arrays import DOUBTFUL, FAILS, HOLDS, Goals
from whytree._engine.branch import each_goal
from whytree._engine.build import Goal
from whytree._engine.route import judge
from whytree._errors import InputError, listing
from whytree._models.context import Context, once_per_explainer, sampled_sums
from whytree._models.ensemble import Ensemble
from whytree._models.formulas import FAR, Ranges
from whytree._models.live import Live
from whytree._models.outputs import (
    ClassOutput,
    Limit,
    MixedLimit,
    MixedScore,
    Output,
    Score,
    ValueOutput,
    judge_all,
    margins_of,
    opposite,
)
from whytree._statements.claims import Claim, Promise
from whytree._types import Table

_DRIFT = 1e-9  # relative: more than float64 loses in a running sum over a column's cells
_NEVER = Goal(-1, -1, math.inf, -math.inf)  # always in doubt
_SAMPLE = 1000  # background rows that show how each member's sum varies
_STEPS = np.concatenate([[0], np.geomspace(1e-3, 1e3, 31)])  # distances to try at first ...
_FINER = np.linspace(0, 1, 32)  # ... and then between two of those


def least_lead(limits: Sequence[Limit], sums: np.ndarray) -> np.ndarray:
    """Return, for rows of sums, how far the nearest of some limits is from failing."""
    least = np.full(len(sums), np.inf)
    for limit in limits:
        if isinstance(limit, Goal):
            lead = Score(limit.plus, limit.minus).of(sums) - limit.fails_below
        else:
            lead = limit.score.of(sums) - limit.level
        np.minimum(least, lead, out=least)
    return least


class Judged(NamedTuple):
    """A `Reply` without its frame, which takes longer to build than the model takes to answer."""

    holds: bool | None
    prediction: Any


class Reply(NamedTuple):
    """What the user's own model says about one row."""

    holds: bool | None  # None if one of its steps rejects the row
    prediction: Any
    frame: pd.DataFrame  # the row, as the user would give it


@dataclass(frozen=True, eq=False)
class ModelClaim:
    """A claim about one model. It holds where all its limits do.

    A mixed limit is on a formula of several ensembles, and becomes one goal for each. Those goals
    are enough for the claim but not needed for it, so where one fails the claim is in doubt.
    """

    ensemble: Ensemble
    stated: Claim
    exact: tuple[Goal, ...]
    _mixed: tuple[MixedLimit, ...] = ()
    _sample: np.ndarray | None = None  # with mixed limits, the sums of some background rows
    _near: Ranges | None = None  # the sums around which their margin is shared

    @classmethod
    def of(cls, context: Context, stated: Claim) -> "ModelClaim":
        """Restate any claim, perhaps one made for another model, or refuse it."""
        one_class = len(stated.promises) == 1 and stated.promises[0].kind == "class"
        return _class_claim(context, stated) if one_class else _restated(context, stated)

    @property
    def goals_are_exact(self) -> bool:
        """Whether the goals are needed for the claim, and not only enough for it."""
        return not self._mixed

    @property
    def goals_refute(self) -> bool:
        """Whether cells that fail a goal show that some input breaks the claim."""
        return self.goals_are_exact and self.ensemble.independent

    def around(self, low: np.ndarray, high: np.ndarray) -> "ModelClaim":
        """Return the claim with goals that hold for these ranges of sums, if there are such."""
        return replace(self, _near=(low, high)) if self._mixed else self

    @cached_property
    def _shares(self) -> list[Goal] | None:
        """Goals that imply the mixed limits, or None if none were found."""
        if not self._mixed:
            return []
        assert self._sample is not None
        return _shared_goals(self._mixed, self._near, self._sample, self.ensemble.forest.allowance)

    @cached_property
    def limits(self) -> tuple[Goal, ...]:
        """Goals that prove the claim where all hold, and refute it where one fails."""
        shares = [_NEVER] if self._shares is None else self._shares
        return (*self.exact, *(goal._replace(fails_below=-math.inf) for goal in shares))

    @cached_property
    def sufficient(self) -> "ModelClaim":
        """A claim that implies this one, with no mixed limits. A failed proof of it ends sooner."""
        if not self._mixed:
            return self
        shares = [_NEVER] if self._shares is None else self._shares
        return ModelClaim(self.ensemble, self.stated, (*self.exact, *shares))

    @cached_property
    def ways_out(self) -> list[Goals]:
        """Sets of goals that break the claim where all fail. Mixed limits have more ways out."""
        ways = ModelClaim(self.ensemble, self.stated, self.exact).singles
        for limit in self._mixed:
            broken = replace(self, exact=(), _mixed=(limit.opposite(),), _near=None)
            if broken._shares is not None:
                ways = [*ways, broken.way_in]
        return ways

    def parts(self, sums: np.ndarray) -> list["ModelClaim"]:
        """Split the claim: its exact goals, then each mixed limit, the nearest to a row first."""
        nearest = sorted(self._mixed, key=lambda limit: least_lead([limit], sums[None])[0])
        exact = [replace(self, _mixed=())] if self.exact else []
        return exact + [replace(self, exact=(), _mixed=(limit,)) for limit in nearest]

    @cached_property
    def way_in(self) -> Goals:
        """Goals such that the claim holds where all of them fail."""
        return self.ensemble.forest.goals([*map(opposite, self.sufficient.limits)])

    @cached_property
    def goals(self) -> Goals:
        """The limits in the engine's form."""
        return self.ensemble.forest.goals(self.limits)

    @cached_property
    def slots(self) -> tuple[tuple[int, int], ...]:
        """The sums that it limits. Claims on the same ones differ only in their levels."""
        return tuple((limit.plus, limit.minus) for limit in self.limits)

    @cached_property
    def singles(self) -> list[Goals]:
        """Each goal alone, as the prover takes them."""
        return each_goal(self.goals)

    @property
    def steady(self) -> bool:
        """Whether the live model can settle a doubt. Some numbers vary with the batch."""
        kind = self.stated.promises[0].kind
        return kind == "class" or not (kind == "risk" or self.ensemble.live.varies_by_batch)

    def judge(self, sums: np.ndarray) -> int:
        """Say whether the claim HOLDS or FAILS for one row's sums, or is DOUBTFUL."""
        verdicts = {judge_all(self._mixed, sums, self.ensemble.forest.allowance)}
        verdicts |= {judge(self.goals, goal, sums) for goal in range(len(self.exact))}
        return FAILS if FAILS in verdicts else max(verdicts)

    def judge_roughly(self, sums: np.ndarray) -> np.ndarray:
        """Judge rows of sums that carry their own rounding, besides the library's."""
        forest = self.ensemble.forest
        room = 2 * forest.allowance / forest.trees.divisor + _DRIFT * np.abs(sums).max(initial=0.0)
        holds = np.ones(len(sums), bool)
        fails = np.zeros(len(sums), bool)
        for goal in self.exact:
            lead = Score(goal.plus, goal.minus).of(sums)
            slack = sum(room[slot] for slot in (goal.plus, goal.minus) if slot >= 0)
            holds &= lead - slack > goal.holds_from
            fails |= lead + slack < goal.fails_below
        if self._mixed and len(sums):
            responses = self._mixed[0].score.around(sums - room, sums + room, forest.allowance)
            low, high = margins_of(self._mixed, responses)
            holds &= (low >= 0).all(axis=1)
            fails |= (high < 0).any(axis=1)
        return np.where(fails, FAILS, np.where(holds, HOLDS, DOUBTFUL))

    def margin(self, sums: np.ndarray) -> np.ndarray:
        """Return, for rows of sums, roughly how far the claim is from failing."""
        return least_lead((*self.exact, *self._mixed), sums)

    def shortfall(self, sums: np.ndarray) -> np.ndarray:
        """Return, for rows of sums, roughly how far the claim is from holding for sure."""
        surely = [goal._replace(fails_below=goal.holds_from) for goal in self.exact]
        return -least_lead((*surely, *self._mixed), sums)

    def found(self, sums: np.ndarray) -> Any:
        """Return what the claim is about, for one row's sums."""
        found = []
        for promise in self.stated.promises:
            output = self.ensemble.outputs[promise.output]
            if isinstance(output, ClassOutput) and promise.kind == "probability":
                output = ValueOutput(output.probabilities[_class_index(output, promise)])
            found.append(replayed_answer(output, sums))
        return one_or_all(found)

    def ask(self, values: Sequence[Any]) -> tuple[bool, Any]:
        """Ask the live trees whether the claim holds for some values, and for their answer.

        Derived values are taken as they are, so this settles a doubt about rounding in a proof.
        """
        schema = self.ensemble.schema
        data = schema.model_input(schema.row_frame(values))
        return _ask_each([self], self.ensemble.live, data)[0]

    def confirm(self, values: Sequence[Any]) -> Reply:
        """Ask the user's own model about a row that is to be shown."""
        frame = self.ensemble.row_frame(values)
        if self.ensemble.independent:
            return Reply(*self.ask(values), frame)
        data = self.ensemble.schema.model_input(frame)
        try:
            return Reply(*_ask_each([self], self.ensemble.user_model, data)[0], frame)
        except Exception:  # steps refuse with errors of their own classes
            return Reply(None, None, frame)


def confirm_each(claims: Sequence[ModelClaim], rows: Sequence[Sequence[Any]]) -> list[Judged]:
    """Confirm claims of one kind, each for its row, in one call of the model where that is safe.

    It is not if a step may reject a row, or if a row's last digits depend on the others.
    """
    if len(claims) < 2 or not (claims[0].steady and claims[0].ensemble.independent):
        return [Judged(*reply[:2]) for reply in map(ModelClaim.confirm, claims, rows)]
    ensemble = claims[0].ensemble
    frame = ensemble.frame([np.fromiter(column, object) for column in zip(*rows, strict=True)])
    answers = _ask_each(claims, ensemble.live, ensemble.schema.model_input(frame))
    return [Judged(*answer) for answer in answers]


def _ask_each(claims: Sequence[ModelClaim], live: Live, data: Table) -> list[tuple[bool, Any]]:
    """Return, from one call of the model, whether each row keeps its claim, and its answer."""
    chances = claims[0].stated.promises[0].kind == "probability"
    outputs = live.probabilities(data) if chances else live.answers(data)
    replies = []
    for row, claim in enumerate(claims):
        promises = claim.stated.promises
        found = []
        for promise in promises:
            held = outputs[promise.output][row]
            if chances:
                held = held[_class_index(live.outputs[promise.output], promise)]
            found.append(plain(held))
        replies.append((all(map(Promise._kept_by, promises, found)), one_or_all(found)))
    return replies


def _restated(context: Context, stated: Claim) -> ModelClaim:
    ensemble = context.ensemble_at(stated.promises[0].time)
    limits = [limit for promise in stated.promises for limit in _limits(ensemble, promise)]
    exact = tuple(limit for limit in limits if isinstance(limit, Goal))
    mixed = tuple(limit for limit in limits if not isinstance(limit, Goal))
    sample = sampled_sums(context, None, _SAMPLE)[1] if mixed else None
    return ModelClaim(ensemble, stated, exact, mixed, sample)


_class_claim = once_per_explainer(_restated)  # there are few of these, so they are kept


def goals_together(claims: Sequence[ModelClaim]) -> list[tuple[np.ndarray, Goals]]:
    """Group claims by the sums that they limit. Return their places, and goals with levels by row.

    Each claim takes its `goals` from these, so that the trees are listed once for a whole group.
    """
    alike: dict[object, list[int]] = {}
    for place, claim in enumerate(claims):
        alike.setdefault(claim.slots, []).append(place)
    groups = []
    for places in alike.values():
        members = [claims[place] for place in places]
        goals = members[0].ensemble.forest.goals_by_row([claim.limits for claim in members])
        for claim, *levels in zip(members, *goals[3:], strict=True):
            vars(claim).setdefault("goals", Goals(*goals[:3], *levels))
        groups.append((np.array(places), goals))
    return groups


def leads_of(goals: Goals, sums: np.ndarray) -> np.ndarray:
    """Return, by row of sums and by goal, the difference that the goal limits."""
    sides = np.where(goals.slots >= 0, sums[:, goals.slots], 0.0)
    return sides[..., 0] - sides[..., 1]


def clear(goals: Goals, sums: np.ndarray) -> np.ndarray:
    """Say for each row of sums whether all goals hold, with no tie and no doubt about rounding."""
    leads = leads_of(goals, sums)
    ties = (leads == 0) & (goals.slots >= 0).all(axis=1)
    return ((leads >= goals.holds_from) & ~ties).all(axis=1)


def stale_model() -> InputError:
    """Return the error for a live model that contradicts the explainer's trees."""
    return InputError(
        "The model no longer agrees with this explainer's copy of it. If it was fitted again, "
        "make a new Explainer."
    )


def one_or_all(answers: list[Any]) -> Any:
    """Return a single output's answer as it is, and several as a tuple."""
    return answers[0] if len(answers) == 1 else tuple(answers)


def replayed_answer(output: Output, sums: np.ndarray) -> Any:
    """Return the answer that one row's sums of leaves give."""
    return replayed_answers(output, sums[None])[0]


def replayed_answers(output: Output, sums: np.ndarray) -> list[Any]:
    """Return the answers that some rows' sums of leaves give."""
    if isinstance(output, ClassOutput):
        return [output.classes[index] for index in output.decision.of(sums).tolist()]
    return output.score.of(sums).astype(np.float64).tolist()


def _limits(ensemble: Ensemble, promise: Promise) -> Sequence[Limit]:
    if not 0 <= promise.output < len(ensemble.outputs):
        raise InputError(f"The rule is about output {promise.output}, which this model lacks.")
    output = ensemble.outputs[promise.output]
    if not isinstance(output, ClassOutput):
        if (promise.kind, promise.time) == (output.kind, output.time):
            return _range_limits(output.score, promise)
    elif promise.kind == "probability" and output.probabilities:
        return _range_limits(output.probabilities[_class_index(output, promise)], promise)
    elif promise.kind == "class":
        if promise.threshold != output.threshold:
            raise InputError(
                f"The rule has decision_threshold={promise.threshold}, but this explainer "
                f"has {output.threshold}. Use the same, or pass rule.conditions and prediction."
            )
        return output.decision.limits(_class_index(output, promise))
    raise InputError(f"The rule makes a {promise.kind} claim, which does not fit this model.")


def _class_index(output: Output, promise: Promise) -> int:
    assert isinstance(output, ClassOutput)
    if promise.label not in output.classes:
        raise InputError(
            f"The model has no class {promise.label!r}. Its classes are {listing(output.classes)}."
        )
    return output.classes.index(promise.label)


def _range_limits(score: Score | MixedScore, promise: Promise) -> Sequence[Limit]:
    limits: list[Limit] = [] if promise.lower is None else [score.at_least(promise.lower)]
    return limits if promise.upper is None else [*limits, score.at_most(promise.upper)]


def _shared_goals(
    limits: Sequence[MixedLimit], near: Ranges | None, sample: np.ndarray, allowance: np.ndarray
) -> list[Goal] | None:
    """Return goals that imply the limits and hold `near` some sums, by default typical ones.

    Each member's response may fall and rise by some distance, in standard deviations of its sum
    over the background. The distances grow for as long as the formula's range meets the limits.
    """
    if near is None:
        responses = limits[0].score.around(sample, sample, allowance)
        met = sample[(margins_of(limits, responses)[0] >= 0).all(axis=1)]
        if len(met) == 0:
            return None
        typical = met[np.abs(met - np.median(met, axis=0)).sum(axis=1).argmin()]
        near = typical, typical
    spread = sample.std(axis=0)
    return _Margin(limits, near, np.where(spread > 0, spread, 1.0), allowance).goals()


@dataclass(frozen=True)
class _Margin:
    """Limits, and the ranges of the sums for which they are to hold."""

    limits: Sequence[MixedLimit]
    sums: Ranges  # (slots) each
    spread: np.ndarray
    allowance: np.ndarray

    def goals(self) -> list[Goal] | None:
        """Return goals that hold on the ranges and imply the limits, or None if there are none."""
        n_slots = len(self.spread)
        distances = np.zeros(2 * n_slots)  # downwards for each slot, then upwards
        before = self._margins(distances[None])[0]
        if not (before >= 0).all():
            return None
        idle = (self._margins(np.diag(np.full(2 * n_slots, np.inf))) == before).all(axis=1)
        if (self._margins(np.where(idle, np.inf, 0.0)[None]) >= 0).all():
            distances[idle] = np.inf
        moving = np.isfinite(distances)
        distances = self._furthest(distances, moving)
        waiting = np.eye(len(moving), dtype=bool)[moving]  # a lost vote, say, needs no goal
        while len(waiting := self._with_room(distances, waiting)):
            distances = self._furthest(distances, waiting[0])
            waiting = waiting[1:]
        (low,), (high,) = self._responses(distances[None])
        scores = [Score(slot, -1, link) for slot, link in enumerate(self.limits[0].score.links)]
        goals = [s.at_least(x) for s, x in zip(scores, low.tolist(), strict=True) if x > -FAR]
        goals += [s.at_most(x) for s, x in zip(scores, high.tolist(), strict=True) if x < FAR]
        return [goal for goal in goals if goal.holds_from > -np.finfo(float).max]

    def _with_room(self, distances: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Keep the moves that can take the least step. Margins only shrink, so no other will."""
        if len(moves) < 2:
            return moves
        tried = distances + moves * (_STEPS[1] * _FINER[1])
        return moves[(self._margins(tried) >= 0).all(axis=1)]

    def _furthest(self, distances: np.ndarray, moving: np.ndarray) -> np.ndarray:
        """Add to some distances as much as the limits allow."""
        steps = np.append(_STEPS, math.inf)
        for _ in range(2):
            tried = distances + np.where(moving, steps[:, None], 0.0)
            met = np.append((self._margins(tried) >= 0).all(axis=1), False)
            last = max(int(met.argmin()) - 1, 0)
            if last >= len(steps) - 2:
                break
            steps = steps[last] + (steps[last + 1] - steps[last]) * _FINER
        return tried[last]

    def _margins(self, distances: np.ndarray) -> np.ndarray:
        return margins_of(self.limits, self._responses(distances))[0]

    def _responses(self, distances: np.ndarray) -> Ranges:
        down, up = np.hsplit(np.where(np.isinf(distances), 0.0, distances), 2)
        low, high = self.limits[0].score.around(
            self.sums[0] - down * self.spread, self.sums[1] + up * self.spread, self.allowance
        )
        no_floor, no_ceiling = np.hsplit(np.isinf(distances), 2)
        low, high = (np.nan_to_num(x, posinf=FAR, neginf=-FAR).clip(-FAR, FAR) for x in (low, high))
        return np.where(no_floor, -FAR, low), np.where(no_ceiling, FAR, high)
