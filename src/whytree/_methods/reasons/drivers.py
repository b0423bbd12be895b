"""What drives each answer over many reasons."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._results.usage import MOST_NAMES, commonest_outcomes


class RowFactors(NamedTuple):
    """What one row's reason adds to the sum."""

    answer: str
    contributions: Mapping[str, float]
    factors: set[str]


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
    def of(
        cls, rows: Sequence[RowFactors], *, by: str, ratios: bool, lead: str, summary: str
    ) -> "Drivers":
        """Sum up at least one row. With `ratios`, the contributions are their logarithms."""
        answers = np.array([row.answer for row in rows])
        counts = Counter(row.answer for row in rows)
        shown = commonest_outcomes(counts)
        # A row that breaks a group of dummies has other columns than the rest.
        frame = pd.DataFrame([row.contributions for row in rows]).fillna(0.0)
        names = frame.columns.tolist()
        values = frame.to_numpy()
        is_factor = np.array([[name in row.factors for name in names] for row in rows])

        def by_answer(table: np.ndarray) -> np.ndarray:
            return np.column_stack([table[answers == answer].mean(axis=0) for answer in shown])

        top = np.argsort(-by_answer(np.abs(values)).sum(axis=1), kind="stable")[:MOST_NAMES]
        means = by_answer(values)[top]
        notes = [summary]
        if len(top) < len(names):
            notes.append(f"The {len(top)} strongest of {len(names)} {by}s are shown.")
        if len(shown) < len(counts):
            notes.append(f"The {len(shown)} commonest of {len(counts)} answers are shown.")
        return cls(
            title=f"The {by}s that drive each answer",
            lead=lead,
            names=[words.name(names[i]) for i in top],
            answers=[(answer, counts[answer]) for answer in shown],
            means=means,
            sizes=_sizes(100 * np.expm1(means), "%") if ratios else _sizes(means, ""),
            shares=by_answer(is_factor)[top],
            notes=notes,
        )


def _sizes(means: np.ndarray, suffix: str) -> list[list[str]]:
    largest = float(np.abs(means).max()) or 1.0
    decimals = max(2 - math.floor(math.log10(largest)), 0)
    return [[f"{mean:+z,.{decimals}f}{suffix}" for mean in row] for row in means.tolist()]
