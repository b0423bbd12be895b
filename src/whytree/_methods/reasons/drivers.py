"""How often many reasons name each factor, and how much it then counts, for each answer."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.meanings import in_use
from whytree._results.usage import MOST_NAMES, RowOutcome, commonest_outcomes, named


class Drivers(NamedTuple):
    """The commonest factors, in rows, by the commonest answers, in columns."""

    title: str
    lead: str  # what the sizes are
    names: list[str]
    answers: list[tuple[str, int]]  # with how many rows have each
    shares: np.ndarray  # of the rows in which it is a factor
    sizes: list[list[str]]  # its mean effect in those rows, or "" if there are none
    notes: list[str]

    @classmethod
    def of(
        cls,
        outcomes: Sequence[RowOutcome],
        factors: Sequence[Mapping[str, float]],
        *,
        by: str,
        suffix: str,
        lead: str,
        summary: str,
    ) -> "Drivers":
        """Sum up at least one row, given each one's factors with their effects."""
        answers = np.array([answer for (answer,) in named(outcomes)])
        counts = Counter(answers.tolist())
        shown = commonest_outcomes(counts)
        effects = pd.DataFrame(factors, index=answers, dtype=float)  # NaN where it is no factor

        def by_answer(table: pd.DataFrame) -> np.ndarray:
            return np.asarray(table.groupby(level=0).mean().loc[shown].T, float)

        shares = by_answer(effects.notna())
        sizes = by_answer(effects.abs())
        top = np.lexsort((-np.nansum(sizes, axis=1), -shares.sum(axis=1)))[:MOST_NAMES]
        # Effects that go both ways would cancel in a mean, so they get a size without a sign.
        rises = by_answer(effects > 0) > 0
        falls = by_answer(effects < 0) > 0
        signs = np.select([rises & falls, falls], ["±", "-"], "+")
        notes = [summary]
        if len(top) < len(shares):
            notes.append(f"The {len(top)} commonest of {len(shares)} factors are shown.")
        if len(shown) < len(counts):
            notes.append(f"The {len(shown)} commonest of {len(counts)} answers are shown.")
        return cls(
            title=f"The {by}s that the reasons name",
            lead=lead,
            names=[in_use().player(name, by).title for name in effects.columns[top]],
            answers=[(answer, counts[answer]) for answer in shown],
            shares=shares[top],
            sizes=_sizes(signs[top], sizes[top], suffix),
            notes=notes,
        )


def _sizes(signs: np.ndarray, sizes: np.ndarray, suffix: str) -> list[list[str]]:
    largest = float(np.nanmax(sizes, initial=0.0)) or 1.0
    decimals = max(2 - math.floor(math.log10(largest)), 0)

    def write(sign: str, size: float) -> str:
        return "" if math.isnan(size) else f"{sign}{size:,.{decimals}f}{suffix}"

    return [[*map(write, *row)] for row in zip(signs, sizes, strict=True)]
