"""Which number a check is about, and which additive score stands behind it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from whytree._columns.tables import sample_rows
from whytree._engine.arrays import LEAF
from whytree._engine.build import Goal
from whytree._engine.route import sums_of
from whytree._errors import InputError, listing
from whytree._methods.checks.options import InfluenceOptions
from whytree._models.context import Context, once_per_explainer
from whytree._models.ensemble import Ensemble
from whytree._models.formulas import Curves, Formula, Function, Linear, Responses, Shares, Winner
from whytree._models.goals import stale_model
from whytree._models.links import Exp, Identity, Link, Logistic
from whytree._models.outputs import (
    Argmax,
    ClassOutput,
    MixedScore,
    Output,
    Score,
    ValueOutput,
    one_sum,
)
from whytree._models.scale import Scale, scale_of
from whytree._proofs.questions import Question, find_label
from whytree._statements.claims import Promise

_PROBES = np.array([0.0, 1.0, -1e6, 1e6])  # the ends of a probability, and of a raw score

LINK_ERROR = 1e-4  # more than any link's rounding: of a probability, or else relative
_LEVELS = 2**16


def directions(formula: Formula, slots: int) -> tuple[np.ndarray, np.ndarray]:
    """Flag, for each of a formula's numbers, the sums that may raise it and that may lower it."""
    if isinstance(formula, Responses):
        rises = np.eye(slots, dtype=bool)[list(formula.slots)]
        return rises, np.zeros_like(rises)
    if isinstance(formula, Linear):
        parts = [directions(part, slots) for part in formula.parts]
        rises, falls = (np.vstack(side) for side in zip(*parts, strict=True))
        along, against = np.array(formula.weights) > 0, np.array(formula.weights) < 0
    elif isinstance(formula, Curves):
        rises, falls = directions(formula.part, slots)
        along, against = map(np.diag, zip(*map(_ways, formula.functions), strict=True))
    elif isinstance(formula, Shares | Winner):
        rises, falls = directions(formula.part, slots)
        along = np.eye(formula.width, dtype=bool)
        against = ~along
    else:
        return (np.ones((formula.width, slots), bool),) * 2
    return along @ rises | against @ falls, along @ falls | against @ rises


def _ways(forms: tuple[Function, ...]) -> tuple[bool, bool]:
    """Say whether a function that never turns round may rise, and whether it may fall."""
    with np.errstate(all="ignore"):
        ends = np.array([form(_PROBES) for form in forms])
    steps = ends[:, 1::2] - ends[:, ::2]
    rises, falls = bool((steps > 0).any()), bool((steps < 0).any())
    return rises or not falls, falls or not rises


@dataclass(frozen=True, eq=False)
class Quantity:
    """A numeric output, or one class's probability. It never falls unless one of `leads` does."""

    context: Context
    ensemble: Ensemble
    subject: Promise  # with no limits; of the kind "class" if there is no probability to follow
    index: int = 0  # of the class

    @classmethod
    def of(cls, context: Context, output: Any, label: Any, survival_time: Any) -> "list[Quantity]":
        """Return the quantity that the options name or, if they name no class, each class's."""
        question = Question.about(
            context, InfluenceOptions(output=output, survival_time=survival_time)
        )
        if len(question.outputs) > 1:
            names = listing(context.output_names)
            raise InputError(f"The model has several targets. Pick one of {names} with output.")
        place, ensemble = question.outputs[0], question.ensemble
        target, name = ensemble.outputs[place], context.output_names[place]
        if not isinstance(target, ClassOutput):
            if label is not None:
                raise InputError("label picks a class, and this model predicts a number.")
            return [
                _kind(target)(
                    context, ensemble, Promise(target.kind, place, name, time=target.time)
                )
            ]
        labels = target.classes[1:] if len(target.classes) == 2 else target.classes
        followed = bool(target.probabilities) or _is_softmax(context, place)
        about = Promise("probability" if followed else "class", place, name)
        return [
            _kind(target)(
                context,
                ensemble,
                replace(about, label=one, label_name=context.class_names.get(one)),
                target.classes.index(one),
            )
            for one in (labels if label is None else [find_label(context, target, label)])
        ]

    @classmethod
    def one(cls, context: Context, output: Any, label: Any, survival_time: Any) -> "Quantity":
        """Return the one number that the options name, or refuse them."""
        first, *others = cls.of(context, output, label, survival_time)
        if first.subject.kind == "class":
            raise InputError(
                "This model has no probability that whytree can follow. Fit it with a logistic or "
                "a softmax objective."
            )
        if others:
            raise InputError("With more than two classes, pick one's probability with label.")
        return first

    @property
    def output(self) -> Output:
        """The model's target."""
        return self.ensemble.outputs[self.subject.output]

    @cached_property
    def scale(self) -> Scale:
        """The additive score on which effects are measured, the same as for reasons."""
        return scale_of(self.output, self.ensemble, self.index)

    @property
    def unit(self) -> str:
        """What that score counts."""
        output = self.output
        own_score = self._score is not None and np.array_equal(self.scale.weights, self.leads[0])
        if isinstance(output, ClassOutput) and not own_score:
            if not isinstance(output.decision, Argmax):
                return "raw score"
            if output.probabilities or self.subject.kind == "class":
                return "raw lead"
            # Under a softmax, the lead over one rival is the log-odds between the two.
            return "log-odds" if len(output.classes) == 2 else "mean pairwise log-odds"
        assert self._score is not None
        link = self._score.link
        if isinstance(self.output, ClassOutput):
            link = one_sum(self.output.probabilities[-1]).link  # the first has its mirror
        if isinstance(link, Identity):
            return "probability" if self.is_share else "output"
        if isinstance(link, Logistic) and link.scale == 1:
            return "log-odds"
        return "log of the output" if isinstance(link, Exp) else "raw score"

    @property
    def is_share(self) -> bool:
        """Whether the quantity is a probability."""
        return self.subject.kind in ("probability", "survival")

    @cached_property
    def leads(self) -> list[np.ndarray]:
        """The slots' weights in the quantity's score or, under a softmax, in each rival's lag."""
        scores = [self._score] if self._score else self._leads_over_rivals()
        return [scale_of(ValueOutput(score), self.ensemble).weights for score in scores]

    def values(self, sums: np.ndarray) -> np.ndarray:
        """Return the quantity for each row of sums."""
        if self._score:
            return np.asarray(self._score.of(sums), np.float64)
        return softmax(sums[:, self._slots], axis=1)[:, self.index]

    def error(self, values: np.ndarray) -> np.ndarray:
        """Return more than the library's link can differ from ours at these values."""
        if self._score and isinstance(self._score.link, Identity):
            return np.abs(values) * 2.0**-50
        return LINK_ERROR * (np.ones_like(values) if self.is_share else np.abs(values))

    def range_of(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the most that the library can give for these sums."""
        return self._range(sums, sums)

    @cached_property
    def extent(self) -> tuple[float, float]:
        """Limits that no input passes, from each tree's lowest and highest leaf."""
        trees = self.ensemble.trees
        slots = trees.first_slot[:, None] + np.arange(trees.values.shape[1])
        leaves = np.where(trees.nodes[:, :1] == LEAF, trees.values, np.nan)
        low, high = (
            trees.start + np.bincount(slots.ravel(), ends.ravel(), len(trees.start))
            for ends in (
                np.fmin.reduceat(leaves, trees.roots),
                np.fmax.reduceat(leaves, trees.roots),
            )
        )
        least, most = self._range(low[None] / trees.divisor, high[None] / trees.divisor)
        return float(least[0]), float(most[0])

    def live(self, data: Any, points: np.ndarray) -> np.ndarray:
        """Ask the live model about rows, which lie at these points."""
        live, place = self.ensemble.live, self.subject.output
        if isinstance(self.output, ClassOutput):
            found = live.probabilities(data)[place][:, self.index]
        else:
            found = live.answers(data)[place]
        low, high = self.range_of(sums_of(self.ensemble.trees, points))
        if ((found < low) | (found > high)).any():
            raise stale_model()
        return found

    def slack(self, tolerance: float) -> float:
        """Return how far every lead may fall, at any level, with the quantity within tolerance."""
        if tolerance == 0:
            return 0.0
        link: Link = self._score.link if self._score else Logistic()
        if isinstance(link, Identity):
            return tolerance * (
                1 - 1e-9
            )  # a fall of just the tolerance is the live model's to judge
        trees = self.ensemble.trees
        reach = np.abs(trees.start).sum() + self._largest_leaves()
        reach = 1.01 * (reach / trees.divisor if self._score else 2 * reach + len(self._slots))
        raws = np.linspace(-reach, reach, _LEVELS)
        values = np.maximum.accumulate(np.asarray(link(raws), np.float64))
        if not np.isfinite(values).all():
            return 0.0
        # From anywhere between two levels, the score may fall to the first that is high enough.
        errors = self.error(values)
        enough = np.maximum.accumulate(values - errors).searchsorted(values + errors - tolerance)
        falls = np.where(enough[1:] > 0, np.arange(_LEVELS - 1) - enough[1:], math.inf)
        return float(np.clip(falls.min(), 0, _LEVELS) * (raws[1] - raws[0]))

    def _range(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the most that the library can give for sums between these."""
        forest, signs = self.ensemble.forest, np.sign(sum(self.leads))
        shift = signs * forest.allowance / forest.trees.divisor
        least = self.values(np.where(signs < 0, high, low) - shift)
        most = self.values(np.where(signs < 0, low, high) + shift)
        return least - self.error(least), most + self.error(most)

    def _largest_leaves(self) -> float:
        trees = self.ensemble.trees
        leaves = np.where(trees.nodes[:, :1] == LEAF, np.abs(trees.values), 0)
        return float(np.maximum.reduceat(leaves, trees.roots).sum())

    @property
    def _score(self) -> Score | None:
        output = self.output
        if not isinstance(output, ClassOutput):
            return one_sum(output.score)
        return one_sum(output.probabilities[self.index]) if output.probabilities else None

    @property
    def _slots(self) -> tuple[int, ...]:
        assert isinstance(self.output, ClassOutput)
        assert isinstance(self.output.decision, Argmax)
        return self.output.decision.slots

    def _leads_over_rivals(self) -> list[Score]:
        own = self._slots[self.index]
        return [Score(own, rival) for rival in self._slots if rival != own]


class MixedQuantity(Quantity):
    """A formula of several ensembles' sums. No additive score stands behind it."""

    @property
    def unit(self) -> str:
        """See `Quantity`."""
        return "raw score"

    @cached_property
    def leads(self) -> list[np.ndarray]:
        """Each sum, signed as it acts. One that can act either way must not move at all."""
        slots = len(self.ensemble.trees.start)
        rises, falls = directions(self._formula.formula, slots)
        return [*np.eye(slots)[rises[0]], *-np.eye(slots)[falls[0]]]

    def values(self, sums: np.ndarray) -> np.ndarray:
        """See `Quantity`."""
        return self._formula.of(sums)

    def slack(self, tolerance: float) -> float:
        """See `Quantity`."""
        return 0.0

    @property
    def spread(self) -> float:
        """More than the quantity can differ between any two inputs."""
        least, most = self.extent
        return min(most - least, 1.0 if self.is_share else math.inf)

    def _range(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        responses = self._formula.around(low, high, self.ensemble.forest.allowance)
        least, most = self._formula.formula(responses)
        return least[:, 0], most[:, 0]

    @cached_property
    def _formula(self) -> MixedScore:
        found = _score_of(self.output, self.index)
        assert isinstance(found, MixedScore)
        return found


def _kind(output: Output) -> type[Quantity]:
    return MixedQuantity if isinstance(_score_of(output, 0), MixedScore) else Quantity


def _score_of(output: Output, index: int) -> Score | MixedScore | None:
    """Return a number's score or a class's: its probability, or else what decides for it."""
    if not isinstance(output, ClassOutput):
        return output.score
    if output.probabilities:
        return output.probabilities[index]
    if isinstance(output.decision, Argmax):
        return None
    limit = output.decision.limits(index)[0]
    return None if isinstance(limit, Goal) else limit.score


@once_per_explainer
def _is_softmax(context: Context, place: int) -> bool:
    """Tell a softmax from one-against-all objectives, which decide alike, by the live model."""
    ensemble = context.ensemble
    output, rows = ensemble.outputs[place], sample_rows(len(ensemble.points))
    if not (isinstance(output, ClassOutput) and isinstance(output.decision, Argmax)):
        return False
    frame = ensemble.schema.frame([held[rows] for held in ensemble.values])
    theirs = ensemble.live.probabilities(ensemble.schema.model_input(frame))[place]
    ours = softmax(sums_of(ensemble.trees, ensemble.points[rows])[:, output.decision.slots], axis=1)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=LINK_ERROR / 4)
