"""What drives each answer over many reasons."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._methods.reasons.result import Reason, class_name
from whytree._results.usage import MOST_NAMES, MOST_OUTCOMES, in_order, outcomes_of, summary


class Drivers(NamedTuple):
    """The strongest columns or concepts, in rows, by the commonest answers, in columns."""

    title: str
    lead: str
    names: list[str]
    answers: list[tuple[str, int]]  # with how many rows have each
    means: np.ndarray  # of the contributions
    sizes: list[list[str]]  # the same in words
    shares: np.ndarray  # of the rows in which it is a factor
    notes: list[str]

    @classmethod
    def of(cls, reasons: Sequence[Reason]) -> "Drivers":
        """Sum up some reasons, of which there is at least one, made with the same options."""
        first, outcomes = reasons[0], np.array(_outcomes(reasons))
        counts = Counter(outcomes.tolist())
        shown = sorted((answer for answer, _ in counts.most_common(MOST_OUTCOMES)), key=in_order)
        # A row that breaks a group of dummies has other columns than the rest.
        records = [dict(zip(one._names, one._contributions, strict=True)) for one in reasons]
        frame = pd.DataFrame(records).fillna(0.0)
        names, values = frame.columns.tolist(), frame.to_numpy()
        factors = ({factor.feature for factor in reason.factors} for reason in reasons)
        named = np.array([[name in held for name in names] for held in factors])
        means, shares, strengths = (
            np.column_stack([table[outcomes == answer].mean(axis=0) for answer in shown])
            for table in (values, named, np.abs(values))
        )
        top = np.argsort(-strengths.sum(axis=1), kind="stable")[:MOST_NAMES]
        notes = [summary(reasons)]
        if len(top) < len(names):
            notes.append(f"The {len(top)} strongest of {len(names)} {first.by}s are shown.")
        if len(shown) < len(counts):
            notes.append(f"The {len(shown)} commonest of {len(counts)} answers are shown.")
        return cls(
            f"The {first.by}s that drive each answer",
            _lead(reasons),
            [words.name(names[i]) for i in top],
            [(answer, counts[answer]) for answer in shown],
            means[top],
            _sizes(first, means[top]),
            shares[top],
            notes,
        )


def _outcomes(reasons: Sequence[Reason]) -> list[str]:
    if reasons[0].label is None:
        return [held[0] for held in outcomes_of(reasons)]
    return [class_name(reason, reason.prediction) for reason in reasons]


def _lead(reasons: Sequence[Reason]) -> str:
    first = reasons[0]
    if first.label is None:
        raw = " on the model's raw score" if first.unit == "approximate amount" else ""
        return f"Mean effect{raw}"
    own = all(reason.label == reason.prediction for reason in reasons)
    return f"Mean push towards {'that answer' if own else class_name(first, first.label)}"


def _sizes(first: Reason, means: np.ndarray) -> list[list[str]]:
    suffix = ""
    if first.unit == "ratio":
        means, suffix = 100 * np.expm1(means), "%"
    largest = float(np.abs(means).max()) or 1.0
    decimals = max(2 - math.floor(math.log10(largest)), 0)
    return [[f"{mean:+z,.{decimals}f}{suffix}" for mean in row] for row in means.tolist()]
