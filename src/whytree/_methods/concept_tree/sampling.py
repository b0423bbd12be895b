"""Synthetic rows, like the training rows, that meet the tests on a path."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import kolmogorov, ndtri
from scipy.stats import chi2_contingency, rankdata

from whytree._methods.concept_tree.splits import Feature, Literal, MofN
from whytree._methods.concept_tree.training import Training

FEW_LEVELS = 32
FEWEST_LOCAL_ROWS = 5  # for a node to get a sampling model of its own
LOCAL_LEVEL = 0.10  # of the tests by which its rows differ from its parent's
# A difference that this many rows cannot show is too small to matter.
MOST_COMPARED_ROWS = 20_000

NUDGE = 0.5  # how far a correlated draw strays from its real row, in standard deviations

REJECTION_ROUNDS = 12
FORCING_ROUNDS = 5
POOL = 20_000  # draws that stand for a feature's distribution
SPARES = 256  # further values between each two thresholds, so that no interval is empty
# So light that a spare value is only chosen where the model has nothing to offer.
SPARE_WEIGHT = 1e-9


@dataclass(frozen=True, eq=False)
class Domain:
    """The values that a feature may be given."""

    feature: Feature
    low: float
    high: float
    whole: bool  # it holds only whole numbers
    levels: np.ndarray | None  # its only values, if they are categories or may be codes
    dtype: np.dtype

    def settle(self, values: np.ndarray) -> np.ndarray:
        """Move numbers to the nearest that the column can hold. NaN stays."""
        if self.levels is not None:
            nearest = np.searchsorted(self.levels[:-1] / 2 + self.levels[1:] / 2, values)
            return np.where(np.isnan(values), np.nan, self.levels[nearest])
        values = np.clip(values, self.low, self.high)
        # Rounded now, so that the constraints are checked on what the model will see.
        return (np.round(values) if self.whole else values).astype(self.dtype).astype(float)


def domains(training: Training) -> tuple[Domain, ...]:
    """Return each feature's domain."""
    dtypes = training.frame.dtypes.to_dict()
    return tuple(
        _domain(feature, training.rows[:, feature.position], dtypes[feature.columns[0]])
        for feature in training.features
    )


def _domain(feature: Feature, column: np.ndarray, dtype: object) -> Domain:
    present = column[~np.isnan(column)]
    seen = np.unique(present) if len(present) else np.zeros(1)
    whole = bool((seen == np.round(seen)).all())
    # A few numbers that keep recurring may be codes, and an encoder would refuse any others.
    coded = feature.categories is not None or len(seen) <= min(FEW_LEVELS, len(present) / 2)
    single = str(dtype).lower() in ("float32", "float[pyarrow]")
    precision = np.dtype(np.float32 if single else np.float64)
    return Domain(feature, seen[0], seen[-1], whole, seen if coded else None, precision)


@dataclass(frozen=True, eq=False)
class Density:
    """A sampling model, and the real rows that it is fitted on."""

    domains: tuple[Domain, ...]
    rows: np.ndarray

    def draw(self, position: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw values of one feature. A missing value is drawn as often as it was seen."""
        domain = self.domains[position]
        values = self.rows[rng.integers(len(self.rows), size=count), position]
        if domain.feature.categories is not None:
            return values
        return domain.settle(values + self._widths[position] * rng.standard_normal(count))

    @cached_property
    def _widths(self) -> np.ndarray:
        # With the training range instead, a local model of few rows would be mostly noise.
        spans = np.fmax.reduce(self.rows) - np.fmin.reduce(self.rows)
        return spans / np.sqrt(len(self.rows))

    def for_child(self, rows: np.ndarray, free: Sequence[int]) -> "Density":
        """Return a model of a child's real rows if an untested feature differs, else this one."""
        if len(rows) < FEWEST_LOCAL_ROWS:
            return self
        ours, theirs = (r[:: 1 + len(r) // MOST_COMPARED_ROWS] for r in (rows, self.rows))
        for position in free:
            numeric = self.domains[position].feature.categories is None
            compare = numbers_p_value if numeric else categories_p_value
            if compare(ours[:, position], theirs[:, position]) <= LOCAL_LEVEL / len(free):
                return Density(self.domains, rows)
        return self


def numbers_p_value(first: np.ndarray, second: np.ndarray) -> float:
    """Compare two samples by Kolmogorov and Smirnov's test. Missing sorts after every number.

    SciPy's own test costs more, on a wide table, than the rest of a fit.
    """
    first = np.sort(first)
    second = np.sort(second)
    points = np.concatenate([first, second])
    below = [np.searchsorted(s, points, side="right") / len(s) for s in (first, second)]
    size = len(first) * len(second) / len(points)
    return float(kolmogorov(np.sqrt(size) * np.abs(below[0] - below[1]).max()))


def categories_p_value(first: np.ndarray, second: np.ndarray) -> float:
    """Compare two samples of category codes by the chi-square test."""
    size = int(max(first.max(), second.max())) + 1
    table = np.array([np.bincount(s.astype(np.intp), minlength=size) for s in (first, second)])
    return float(chi2_contingency(table[:, table.any(axis=0)], correction=False).pvalue)


def draw_rows(
    density: Density, constraints: Sequence[MofN], count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return `count` encoded rows for which every constraint holds, or fewer if they are rare."""
    tested = _tested(constraints)
    kept = [np.empty((0, len(density.domains)))]
    missing = count
    # Rejection is exact, so it goes first. Features are independent: the untested ones can wait.
    for attempt in range(REJECTION_ROUNDS + FORCING_ROUNDS):
        if not missing:
            break
        batch = np.empty((max(count, 256), len(density.domains)), order="F")
        if attempt < REJECTION_ROUNDS:
            for position in tested:
                batch[:, position] = density.draw(position, len(batch), rng)
        else:
            _force(batch, density, constraints, rng)
        kept.append(batch[np.flatnonzero(meets(constraints, batch))[:missing]])
        missing -= len(kept[-1])
    rows = np.concatenate(kept)
    for position in range(rows.shape[1]):
        if position not in tested:
            rows[:, position] = density.draw(position, len(rows), rng)
    return rows


def draw_correlated(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return rows near the real ones, with their columns' values and rank correlations.

    The normal scores of one row are moved a little by those of another. That sum has the same
    correlations, and each column's real values are then dealt out in its order.
    """
    ranks = rankdata(rows, axis=0, nan_policy="omit")
    scores = ndtri(ranks / (np.isfinite(rows).sum(axis=0) + 1))
    first, second = rng.integers(len(rows), size=(2, count))
    moved = scores[first] + NUDGE * np.nan_to_num(scores[second])
    order = np.argsort(moved, axis=0, kind="stable")  # gaps sort last, so they stay in their rows
    drawn = np.empty((count, rows.shape[1]))
    np.put_along_axis(drawn, order, np.sort(rows[first], axis=0), axis=0)
    return drawn


def meets(constraints: Sequence[MofN], rows: np.ndarray) -> np.ndarray:
    """Say for each row whether all the constraints hold."""
    met = np.ones(len(rows), dtype=bool)
    for test in constraints:
        met &= test.holds(rows)
    return met


def _tested(constraints: Sequence[MofN]) -> dict[int, list[Literal]]:
    literals: dict[int, list[Literal]] = {}
    for test in constraints:
        for literal in test.literals:
            literals.setdefault(literal.feature.position, []).append(literal)
    return literals


class _OpenCells:
    """What each row of a batch may still hold in one feature.

    A pool of values stands for the feature's model. Values that no literal tells apart form a
    cell, and a row's allowed set is a mask over the cells.
    """

    def __init__(
        self, density: Density, literals: list[Literal], count: int, rng: np.random.Generator
    ) -> None:
        self.values, self.weights = _pool(density, literals, rng)
        self.cell = np.zeros(len(self.values), dtype=np.intp)
        for literal in literals:
            self.cell = pd.factorize(2 * self.cell + literal.holds(self.values))[0]
        self.examples = self.values[np.unique(self.cell, return_index=True)[1]]
        self.mass = np.bincount(self.cell, self.weights)
        self.open = np.ones((count, len(self.mass)), dtype=bool)

    def implies(self, literal: Literal) -> np.ndarray:
        return ~(self.open @ ~literal.holds(self.examples))

    def probability(self, literal: Literal) -> np.ndarray:
        return (self.open @ (self.mass * literal.holds(self.examples))) / (self.open @ self.mass)

    def narrow(self, literal: Literal, rows: np.ndarray) -> None:
        self.open[rows] &= literal.holds(self.examples)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        cells = _pick(self.open * self.mass, rng)
        drawn = np.empty(len(cells))
        for cell in np.unique(cells):
            inside = self.cell == cell
            wanted = cells == cell
            chances = self.weights[inside] / self.weights[inside].sum()
            drawn[wanted] = rng.choice(self.values[inside], size=wanted.sum(), p=chances)
        return drawn


def _pool(
    density: Density, literals: list[Literal], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return weighted values: draws from the model, and spares spread over the training range."""
    position = literals[0].feature.position
    domain = density.domains[position]
    if domain.levels is not None:
        spares = domain.levels
        lengths = np.ones(len(spares))
    else:
        cuts = [literal.value for literal in literals if literal.has_threshold]
        edges = np.sort(np.clip([domain.low, *cuts, domain.high], domain.low, domain.high))
        spares = domain.settle(rng.uniform(edges[:-1], edges[1:], (SPARES, len(cuts) + 1)).ravel())
        # An interval of no length still holds its one value.
        lengths = np.tile(np.diff(edges) / (np.ptp(edges) or 1.0) + SPARE_WEIGHT, SPARES)
    if domain.feature.gaps:
        spares = np.append(spares, np.nan)
        lengths = np.append(lengths, 1.0)
    values = np.concatenate([density.draw(position, POOL, rng), spares])
    return values, np.concatenate([np.ones(POOL), SPARE_WEIGHT * lengths])


def _force(
    batch: np.ndarray, density: Density, constraints: Sequence[MofN], rng: np.random.Generator
) -> None:
    """Fill the tested features of a batch by Craven's DrawSample. A row may still fail."""
    allowed = {
        position: _OpenCells(density, literals, len(batch), rng)
        for position, literals in _tested(constraints).items()
    }
    # Tests that leave no choice go first, so that no choice can contradict them.
    for test in sorted(constraints, key=lambda test: test.m < len(test.literals)):
        for _ in range(test.m):
            _force_one_literal(test, allowed, rng)
    for position, values in allowed.items():
        batch[:, position] = values.draw(rng)


def _force_one_literal(
    test: MofN, allowed: dict[int, _OpenCells], rng: np.random.Generator
) -> None:
    """In each row where too few literals are certain, make one more so, by its probability."""
    pairs = [(allowed[literal.feature.position], literal) for literal in test.literals]
    certain = np.column_stack([values.implies(literal) for values, literal in pairs])
    chances = np.column_stack([values.probability(literal) for values, literal in pairs]) * ~certain
    short = (certain.sum(axis=1) < test.m) & chances.any(axis=1)
    picked = _pick(chances, rng)
    for index, (values, literal) in enumerate(pairs):
        values.narrow(literal, short & (picked == index))


def _pick(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pick one column in each row, in proportion to its weight."""
    totals = weights.cumsum(axis=1)
    return (totals > rng.random((len(totals), 1)) * totals[:, -1:]).argmax(axis=1)
