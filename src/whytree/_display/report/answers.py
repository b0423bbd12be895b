"""One way to write a row's answer, for every part of its page."""

from dataclasses import dataclass, replace
from typing import Any

from whytree._display import words
from whytree._display.wordings.claim import given
from whytree._display.wordings.reason import Numbers, chance_text
from whytree._results.claim import Claim
from whytree._results.counterfactual import Counterfactual
from whytree._results.review import Findings


@dataclass(frozen=True)
class Answers:
    """Writes numbers as the row's reason does, whose parts must add up to them."""

    found: Findings

    def number(self, value: float) -> str:
        """Write a numeric output or, for a classifier, a probability."""
        reason, kind = self.found.reason, self.found.proved.claim.promises[0].kind
        if reason is None:
            return words.percent(value) if kind in ("class", "survival") else words.rounded(value)
        return chance_text(reason, value) if kind == "class" else Numbers(reason).output(value)

    def answer(self, claim: Claim, prediction: Any) -> str:
        """Write an answer. A number keeps its digits where it would read as a rule's limit."""
        first = self.found.proved.claim.promises[0]
        if first.kind == "class" or isinstance(prediction, tuple):
            return given(claim, prediction)
        text = self.number(prediction)
        limits = [self.number(x) for x in (first.lower, first.upper) if x is not None]
        if text in limits and prediction != self.found.proved.prediction:
            return given(claim, prediction)
        return f"a probability of {text}" if first.kind == "survival" else text

    def after(self, change: Counterfactual) -> str:
        """Write the answer for a changed row. Of several targets, name the one that it is for."""
        text, goal = self.answer(change.goal, change.prediction), change.goal.promises
        if len(goal) < len(self.found.proved.claim.promises):
            return f"{text} for {words.name(goal[0].output_name)}"
        return text


def plain(claim: Claim) -> Claim:
    """Return a claim that states its limits, and not the tolerance that they come from."""
    return replace(claim, promises=tuple(replace(p, tolerance=None) for p in claim.promises))
