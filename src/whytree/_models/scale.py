"""Which additive score explains an answer."""

import math
from typing import NamedTuple

import numpy as np

from whytree._columns.tables import spread_over
from whytree._engine.route import sums_of
from whytree._models.ensemble import Ensemble
from whytree._models.formulas import weighted
from whytree._models.links import Exp, Identity, Link
from whytree._models.outputs import Argmax, ClassOutput, Cut, MixedArgmax, MixedScore, Output, Score
from whytree._statements.claims import Unit

_LEAST_STEP = 0.01  # of the largest contribution: a slope over less would be mostly rounding
_NEARLY = 0.01  # percents are printed to two digits


class Scale(NamedTuple):
    """The score `sums @ weights`, and the link that turns it into a numeric output."""

    weights: np.ndarray
    link: Link = Identity()
    additive: bool = True  # the answer follows this score alone; if not, the score approximates it
    multiplies: bool = False  # adding to the score multiplies the output

    def of(self, sums: np.ndarray) -> np.ndarray:
        """Return the score for each row of sums. A matrix product would round by the block."""
        terms = (sums[:, slot] * self.weights[slot] for slot in np.flatnonzero(self.weights))
        return sum(terms, np.zeros(len(sums)))

    @property
    def unit(self) -> Unit:
        """How a contribution is told in a numeric output's terms."""
        if not self.additive:
            return "approximate amount"
        if self.multiplies:
            return "ratio"
        return "amount" if isinstance(self.link, Identity) else "approximate amount"

    def effects(self, contributions: list[float], base: float, score: float) -> list[float]:
        """Return contributions in `unit`. A curved link counts as straight from base to score."""
        if self.unit == "ratio":
            return np.exp(contributions).tolist()
        if isinstance(self.link, Identity) or not contributions:
            return contributions
        step = score - base
        if abs(step) < _LEAST_STEP * abs(contributions[0]):
            step = _LEAST_STEP * contributions[0]
        slope = float(np.diff(self.link(np.array([base, base + step])))[0]) / step
        return [slope * contribution for contribution in contributions]


def scale_of(output: Output, ensemble: Ensemble, index: int = 1) -> Scale:
    """Return the score of a numeric output, or the one that rises towards the class at `index`.

    That is the class's averaged probability, or else the score that is cut in two. Under a softmax
    only differences mean anything, so it is the class's lead over the mean of its rivals. Where
    several ensembles answer together, each one's sum counts by its mean effect in the background.
    """
    slots = len(ensemble.trees.start)
    score, sign = _deciding_score(output, index)
    if isinstance(score, MixedScore):
        return Scale(sign * score.slopes(_sample_sums(ensemble)), additive=False)
    if score is not None:
        link = Identity() if isinstance(output, ClassOutput) else score.link
        scale = Scale(sign * _weights(score, slots), link)
        return scale._replace(multiplies=_multiplies(scale, ensemble))
    assert isinstance(output, ClassOutput)
    assert isinstance(output.decision, Argmax)
    weights = np.zeros(slots)
    weights[list(output.decision.slots)] = -1 / (len(output.decision.slots) - 1)
    weights[output.decision.slots[index]] = 1
    return Scale(weights)


def _sample_sums(ensemble: Ensemble) -> np.ndarray:
    return sums_of(ensemble.trees, spread_over(ensemble.points))


def _multiplies(scale: Scale, ensemble: Ensemble) -> bool:
    """Say whether the link is `exp` or, like `expm1` of prices, as good as that on real rows."""
    if isinstance(scale.link, Exp | Identity):
        return isinstance(scale.link, Exp)
    scores = scale.of(_sample_sums(ensemble))
    with np.errstate(over="ignore"):
        return np.allclose(scale.link(scores), np.exp(scores), rtol=_NEARLY, atol=0)


def _deciding_score(output: Output, index: int) -> tuple[Score | MixedScore | None, int]:
    """Return the one score that speaks for a class or against it, if there is such a score."""
    if not isinstance(output, ClassOutput):
        return output.score, 1
    chance = output.probabilities[index] if output.probabilities else None
    if isinstance(chance, MixedScore) or (chance is not None and chance.link == Identity()):
        return chance, 1
    decision = output.decision
    if isinstance(decision, Cut):
        return decision.score, 1 if index == decision.index else -1
    if isinstance(decision, MixedArgmax):
        votes = np.eye(len(output.classes))
        lead = weighted(decision.formula, votes[index] - votes.mean(0))
        return MixedScore(lead, decision.links), 1
    return None, 1


def shown_probability(output: ClassOutput, index: int) -> tuple[int, float | None]:
    """Return the class whose probability is told with the one at `index`, and any cut-off.

    Where a cut-off other than a half decides, it is always the class that the cut-off is for.
    """
    cut = output.decision
    if not (isinstance(cut, Cut) and output.probabilities):
        return index, None
    at_half = math.isclose(cut.level, 0.5, abs_tol=1e-6)
    if cut.score == output.probabilities[cut.index] and not at_half:
        return cut.index, cut.level
    return index, None


def _weights(score: Score, slots: int) -> np.ndarray:
    weights = np.zeros(slots + 1)  # the last stands for slot -1
    weights[score.plus] += 1
    weights[score.minus] -= 1
    return weights[:-1]
