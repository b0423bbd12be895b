"""One number that a model gives, and the additive score that stands behind it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from scipy.special import softmax

from whytree._columns.tables import sample_rows
from whytree._engine.arrays import LEAF
from whytree._engine.build import Goal
from whytree._engine.route import sums_of
from whytree._errors import InputError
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
from whytree._options import finite_number
from whytree._statements.claims import Promise
from whytree._types import Table

_PROBES = np.array([0.0, 1.0, -1e6, 1e6])  # the ends of a probability, and of a raw score
_LINK_ERROR = 1e-4  # more than any link's rounding: of a probability, or else relative
_LEVELS = 2**16  # scores at which a link is tried


@dataclass(frozen=True, eq=False)
class Quantity:
    """A numeric output, or one class's probability. It never falls unless one of `leads` does."""

    ensemble: Ensemble
    subject: Promise  # with no limits; of the kind "class" if there is no probability to follow
    index: int = 0  # of the class
    # Whether one sum of leaves stands behind it, so that the effect of a column can be bounded.
    additive: ClassVar[bool] = True

    @staticmethod
    def of(context: Context, ensemble: Ensemble, place: int, index: int = 0) -> "Quantity":
        """Return the output at a place or, for a classifier, its class at an index."""
        output = ensemble.outputs[place]
        name = context.output_names[place]
        if isinstance(output, ClassOutput):
            label = output.classes[index]
            followed = bool(output.probabilities) or _is_softmax(context, place)
            kind: Literal["probability", "class"] = "probability" if followed else "class"
            subject = Promise(kind, place, name, label, context.class_names.get(label))
        else:
            subject = Promise(output.kind, place, name, time=output.time)
        mixed = isinstance(_score_of(output, 0), MixedScore)
        return (_MixedQuantity if mixed else Quantity)(ensemble, subject, index)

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
            is_softmax = not output.probabilities and self.subject.kind != "class"
            if not is_softmax or output.decision.temperature != 1:
                return "raw lead"
            # Under a softmax, the lead over one rival is the log-odds between the two.
            return "log-odds" if len(output.classes) == 2 else "mean pairwise log-odds"
        assert self._score is not None
        link = self._score.link
        if isinstance(self.output, ClassOutput):
            link = one_sum(self.output.probabilities[-1]).link  # the first class mirrors it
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
        """The slots' weights in the quantity's score or, under a softmax, in each lead."""
        if self._score:
            scores = [self._score]
        else:
            own = self._softmax.slots[self.index]
            scores = [Score(own, rival) for rival in self._softmax.slots if rival != own]
        return [scale_of(ValueOutput(score), self.ensemble).weights for score in scores]

    def values(self, sums: np.ndarray) -> np.ndarray:
        """Return the quantity for each row of sums."""
        if self._score:
            return np.asarray(self._score.of(sums), np.float64)
        scores = sums[:, self._softmax.slots] / self._softmax.temperature
        return softmax(scores, axis=1)[:, self.index]

    def effect_scores(self, sums: np.ndarray) -> np.ndarray:
        """Return what effects are measured on: the additive score, or else the quantity itself."""
        return self.scale.of(sums) if self.additive else self.values(sums)

    def _error(self, values: np.ndarray) -> np.ndarray:
        """Return more than the library's link can differ from ours at these values."""
        if self._score and isinstance(self._score.link, Identity):
            return np.abs(values) * 2.0**-50
        return _LINK_ERROR * (np.ones_like(values) if self.is_share else np.abs(values))

    def range_of(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the most that the library can give for these sums."""
        return self._range(sums, sums)

    @cached_property
    def extent(self) -> tuple[float, float]:
        """Limits that no input passes, from each tree's lowest and highest leaf."""
        trees = self.ensemble.trees
        slots = trees.first_slot[:, None] + np.arange(trees.values.shape[1])
        leaves = np.where(trees.nodes[:, :1] == LEAF, trees.values, np.nan)
        lowest = np.fmin.reduceat(leaves, trees.roots).ravel()
        highest = np.fmax.reduceat(leaves, trees.roots).ravel()
        low = trees.start + np.bincount(slots.ravel(), lowest, len(trees.start))
        high = trees.start + np.bincount(slots.ravel(), highest, len(trees.start))
        least, most = self._range(low[None] / trees.divisor, high[None] / trees.divisor)
        return float(least[0]), float(most[0])

    @property
    def spread(self) -> float:
        """More than the quantity can differ between any two inputs."""
        least, most = self.extent
        return min(most - least, 1.0 if self.is_share else math.inf)

    def live(self, data: Table, points: np.ndarray) -> np.ndarray:
        """Ask the live model about rows, which lie at these points."""
        live = self.ensemble.live
        place = self.subject.output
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
        link: Link = self._score.link if self._score else Logistic(1 / self._softmax.temperature)
        if isinstance(link, Identity):
            # A fall of exactly the tolerance is left to the live model to judge.
            return tolerance * (1 - 1e-9)
        trees = self.ensemble.trees
        leaves = np.where(trees.nodes[:, :1] == LEAF, np.abs(trees.values), 0)
        reach = np.abs(trees.start).sum() + float(np.maximum.reduceat(leaves, trees.roots).sum())
        if self._score:
            reach = 1.01 * (reach / trees.divisor)
        else:
            reach = 1.01 * (2 * reach + len(self._softmax.slots) * self._softmax.temperature)
        raws = np.linspace(-reach, reach, _LEVELS)
        values = np.maximum.accumulate(np.asarray(link(raws), np.float64))
        if not np.isfinite(values).all():
            return 0.0
        # From anywhere between two levels, the score may fall to the first that is high enough.
        errors = self._error(values)
        enough = np.maximum.accumulate(values - errors).searchsorted(values + errors - tolerance)
        falls = np.where(enough[1:] > 0, np.arange(_LEVELS - 1) - enough[1:], math.inf)
        return float(np.clip(falls.min(), 0, _LEVELS) * (raws[1] - raws[0]))

    def _range(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the most that the library can give for sums between these."""
        forest = self.ensemble.forest
        signs = np.sign(sum(self.leads))
        shift = signs * forest.allowance / forest.trees.divisor
        least = self.values(np.where(signs < 0, high, low) - shift)
        most = self.values(np.where(signs < 0, low, high) + shift)
        return least - self._error(least), most + self._error(most)

    @property
    def _score(self) -> Score | None:
        output = self.output
        if not isinstance(output, ClassOutput):
            return one_sum(output.score)
        return one_sum(output.probabilities[self.index]) if output.probabilities else None

    @property
    def _softmax(self) -> Argmax:
        assert isinstance(self.output, ClassOutput)
        assert isinstance(self.output.decision, Argmax)
        return self.output.decision


class _MixedQuantity(Quantity):
    """A formula of several ensembles' sums. No additive score stands behind it."""

    additive = False

    @property
    def unit(self) -> str:
        """See `Quantity`."""
        return "raw score"

    @cached_property
    def leads(self) -> list[np.ndarray]:
        """Each sum, signed as it acts. One that can act either way must not move at all."""
        slots = len(self.ensemble.trees.start)
        rises, falls = _directions(self._formula.formula, slots)
        return [*np.eye(slots)[rises[0]], *-np.eye(slots)[falls[0]]]

    def values(self, sums: np.ndarray) -> np.ndarray:
        """See `Quantity`."""
        return self._formula.of(sums)

    def slack(self, tolerance: float) -> float:
        """See `Quantity`."""
        return 0.0

    def _range(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        responses = self._formula.around(low, high, self.ensemble.forest.allowance)
        least, most = self._formula.formula(responses)
        return least[:, 0], most[:, 0]

    @cached_property
    def _formula(self) -> MixedScore:
        found = _score_of(self.output, self.index)
        assert isinstance(found, MixedScore)
        return found


def checked_tolerance(given: object, quantities: Sequence[Quantity]) -> float:
    """Refuse a tolerance so wide that no two values of these quantities could exceed it."""
    tolerance = finite_number("tolerance", given, 0)
    if quantities[0].is_share:
        if tolerance >= 1:
            raise InputError(
                f"A tolerance of {tolerance:g} allows any change of a probability, which runs "
                "from 0 to 1. Write 0.05 for five percentage points."
            )
        return tolerance
    least = min(quantity.extent[0] for quantity in quantities)
    most = max(quantity.extent[1] for quantity in quantities)
    if tolerance >= most - least and tolerance > 0:
        raise InputError(
            f"A tolerance of {tolerance:g} allows any change of the output, which never leaves "
            f"the range from about {least:.4g} to {most:.4g}. Give a smaller one, in those units."
        )
    return tolerance


def _directions(formula: Formula, slots: int) -> tuple[np.ndarray, np.ndarray]:
    """Flag, for each of a formula's numbers, the sums that may raise it and that may lower it."""
    if isinstance(formula, Responses):
        rises = np.eye(slots, dtype=bool)[list(formula.slots)]
        return rises, np.zeros_like(rises)
    if isinstance(formula, Linear):
        parts = [_directions(part, slots) for part in formula.parts]
        rises, falls = (np.vstack(side) for side in zip(*parts, strict=True))
        along = np.array(formula.weights) > 0
        against = np.array(formula.weights) < 0
    elif isinstance(formula, Curves):
        rises, falls = _directions(formula.part, slots)
        along, against = map(np.diag, zip(*map(_ways, formula.functions), strict=True))
    elif isinstance(formula, Shares | Winner):
        rises, falls = _directions(formula.part, slots)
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
    rises = bool((steps > 0).any())
    falls = bool((steps < 0).any())
    return rises or not falls, falls or not rises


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
    output = ensemble.outputs[place]
    if not (isinstance(output, ClassOutput) and isinstance(output.decision, Argmax)):
        return False
    rows = sample_rows(len(ensemble.points))
    data = ensemble.schema.as_input([held[rows] for held in ensemble.values])
    theirs = ensemble.live.probabilities(data)[place]
    sums = sums_of(ensemble.trees, ensemble.points[rows])[:, output.decision.slots]
    ours = softmax(sums / output.decision.temperature, axis=1)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=_LINK_ERROR / 4)
