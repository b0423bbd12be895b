"""Which additive score explains an answer."""

from typing import NamedTuple

import numpy as np

from whytree._models.outputs import ClassOutput, Cut, Identity, Link, Output, Score


class Scale(NamedTuple):
    """The score `sums @ weights`, and the link that turns it into a numeric output."""

    weights: np.ndarray
    link: Link = Identity()

    def of(self, sums: np.ndarray) -> np.ndarray:
        """Return the score for each row of sums. A matrix product would round by the block."""
        terms = (sums[:, slot] * self.weights[slot] for slot in np.flatnonzero(self.weights))
        return sum(terms, np.zeros(len(sums)))


def scale_of(output: Output, slots: int, index: int = 1) -> Scale:
    """Return the score of a numeric output, or the one that rises towards the class at `index`.

    That is the score that is cut in two, or else the class's averaged probability. Under a softmax
    only differences mean anything, so it is the class's lead over the mean of its rivals.
    """
    if not isinstance(output, ClassOutput):
        return Scale(_weights(output.score, slots), output.score.link)
    decision = output.decision
    if isinstance(decision, Cut):
        weights = _weights(decision.score, slots)
        return Scale(weights if index == decision.index else -weights)
    if output.probabilities:
        return Scale(_weights(output.probabilities[index], slots))
    weights = np.zeros(slots)
    weights[list(decision.slots)] = -1 / (len(decision.slots) - 1)
    weights[decision.slots[index]] = 1
    return Scale(weights)


def _weights(score: Score, slots: int) -> np.ndarray:
    weights = np.zeros(slots + 1)  # the last stands for slot -1
    weights[score.plus] += 1
    weights[score.minus] -= 1
    return weights[:-1]
