"""What the front page says of the whole model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree._display import words
from whytree._display.report.entries import TableLine
from whytree._display.wording import Wording
from whytree._display.wordings import concept_fidelity, concept_tree
from whytree._display.wordings.reasons import Drivers
from whytree._display.wordings.segments import averages
from whytree._results.balance import Balance
from whytree._results.review import Imitation, Review

_MOST_MISTAKES = 8  # kinds of them


class Mistakes(NamedTuple):
    """How often or how far the model is wrong, and the commonest kinds."""

    summary: str
    kinds: list[str]


def drivers(review: Review) -> Drivers | None:
    """Sum up the rows' reasons, if they have any."""
    reasons = [case.findings.reason for case in review.cases if case.findings.reason is not None]
    return Drivers.of(reasons) if reasons else None


def mistakes(entries: Sequence[TableLine]) -> Mistakes | None:
    """Compare the answers with the true classes, or with the true values of one target."""
    judged = [entry for entry in entries if entry.wrong is not None]
    if judged:
        kinds = Counter((entry.answer, entry.truth) for entry in judged if entry.wrong)
        rows = words.count(len(judged), "row")
        return Mistakes(
            f"The model is wrong about {kinds.total():,} of the {rows} with a true answer.",
            [
                f"{words.count(count, 'row')}: it predicts {answer}, and the truth is {truth}"
                for (answer, truth), count in kinds.most_common(_MOST_MISTAKES)
            ],
        )
    known = [entry.case for entry in entries if isinstance(entry.case.truth, float | int)]
    if not known:
        return None
    predicted = np.array([case.findings.proved.prediction for case in known])
    actual = np.array([case.truth for case in known], float)
    misses = np.abs(predicted - actual)
    return Mistakes(
        f"On the {words.count(len(known), 'row')} with a true value, the model is typically off by "
        f"{words.rounded(np.median(misses), 3)} (the median), and by at most "
        f"{words.rounded_up(misses.max())}. {averages(*Balance.of(predicted, actual))}",
        [],
    )


def outline(imitation: Imitation) -> Wording:
    """Word the concept tree for readers who know neither its name nor "fidelity"."""
    tree, score = concept_tree.wording(imitation.tree, "the model agrees on"), imitation.fidelity
    rows = words.count(score.rows, "row")
    notes = [f"On the {rows} of this report: {line}" for line in concept_fidelity.details(score)]
    if score.error is None:
        notes = [
            f"On the {rows} of this report it agrees with the model for "
            f"{words.percent(score.overall)}, against {words.percent(score.baseline)} for "
            f"{concept_fidelity.commonest(score)}."
        ]
    title = f"A tree of {words.count(imitation.tree.n_splits, 'question')}"
    return replace(tree, title=title, notes=notes)
