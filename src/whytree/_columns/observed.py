"""What the background rows show of each column, and a row's value beside that."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.tables import plain

WITHHELD = "(withheld)"
FEW_ROWS = 5  # figures about fewer rows than this tell of single people
_SHARED = 5  # a value in this many rows is a category, as "none" may be among free text
_MANY_UNIQUE = 20  # values that occur once, for a column to count as free text
_FEWEST_ROWS = 10  # for it to count as free text because all its values differ

_CODE_GAP = 1e-3  # a code is this far from all other values, as a share of its size

_BINS = 40
_SQUASHED = 0.2  # a column is skewed if its middle 80% of rows fill no more of its range
_FEW_VALUES = 6
_ROWS_PER_VALUE = 20


def personal_values(column: Column, values: np.ndarray) -> frozenset[Any]:
    """Return the rare values of a column that holds free text or identifiers, and else none.

    In such a column, many rows have a value that no other row has.
    """
    if column.numeric or column.dummies:
        return frozenset()
    counts = Counter[Any]()
    typed = Counter(zip(map(type, values), values, strict=True))  # since 1 equals 1.0
    for (_, value), count in typed.items():
        if isinstance(plain(value), str | int):
            counts[plain(value)] += count
    rows = counts.total()
    alone = sum(count == 1 for count in counts.values())
    if alone < max(_MANY_UNIQUE, rows / 10) and not _FEWEST_ROWS <= alone == rows:
        return frozenset()
    return frozenset(value for value, count in counts.items() if count < _SHARED)


def nameable(column: Column, observed: "Observed", values: np.ndarray) -> Callable[[Any], bool]:
    """Return the test of whether a result about these rows may name a value of a column."""
    counts = Counter(() if column.numeric else values)
    many = len(counts) >= _FEWEST_ROWS and 1 in counts.values()  # or else they need no closer look
    personal = observed.personal or (many and personal_values(column, values))
    return lambda value: not personal or counts[value] >= _SHARED


@dataclass(frozen=True, eq=False)
class Observed:
    """One column of the background. Its summaries are worked out when they are asked for."""

    counts: np.ndarray  # rows per cell
    distinct: np.ndarray  # a numeric column's finite values, in order, without its codes
    repeats: np.ndarray  # the rows that hold each
    personal: frozenset[Any] = frozenset()  # the rows' free text or identifiers
    interval_codes: tuple[float, ...] = ()  # its codes that are no levels; see `are_quantities`

    @cached_property
    def whole(self) -> bool:
        """Whether it has numbers, and all are whole."""
        return len(self.distinct) > 0 and _are_whole(np.append(self.distinct, self.interval_codes))

    @cached_property
    def median(self) -> float:
        """The numbers' median, or 0 if there are none."""
        rows = int(self.repeats.sum())
        if rows == 0:
            return 0.0
        middle = _at_ranks(self.distinct, self.repeats, [(rows - 1) // 2, rows // 2])
        return 2 * float((middle / 2).mean()) if self._size > 1e300 else float(middle.mean())

    @cached_property
    def spread(self) -> float:
        """Their standard deviation, or 1 if they are all equal."""
        if len(self.distinct) < 2:
            return 1.0
        shares = self.repeats / self.repeats.sum()
        deviations = self.distinct / self._size  # squares of huge numbers overflow
        deviations -= (deviations * shares).sum()
        return math.sqrt((deviations**2 * shares).sum()) * self._size

    @property
    def _size(self) -> float:
        return float(max(-self.distinct[0], self.distinct[-1]))

    @cached_property
    def edges(self) -> tuple[float, ...]:
        """Those of the numbers' histogram."""
        return tuple(_edges(self.distinct, self.repeats).tolist()) if self.repeats.any() else ()

    @cached_property
    def heights(self) -> tuple[int, ...]:
        """The rows in each of its bars."""
        before = np.concatenate([[0], self.repeats.cumsum()])
        below = before[self.distinct.searchsorted(self.edges)]
        below[-1:] = before[-1]
        return tuple((below[1:] - below[:-1]).tolist())

    def public(self, value: Any) -> Any:
        """Return a value as a result about another row may show it."""
        return WITHHELD if self.personal and value in self.personal else value

    def spans(self, numbers: Sequence[float]) -> np.ndarray:
        """Say which numbers lie within the column's range, and are whole if its own are."""
        given = np.array(numbers, float)
        inside = given >= self.distinct.min(initial=np.inf)
        inside &= given <= self.distinct.max(initial=-np.inf)
        return inside & (given == np.round(given)) if self.whole else inside

    def limits(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """Return the column's range for each interval, widened for one that holds a code."""
        least = np.full(len(column.uppers), self.distinct.min(initial=np.inf))
        greatest = np.full(len(column.uppers), self.distinct.max(initial=-np.inf))
        cells = column.uppers.searchsorted(self.interval_codes)
        np.minimum.at(least, cells, self.interval_codes)
        np.maximum.at(greatest, cells, self.interval_codes)
        return least, greatest

    @cached_property
    def held(self) -> np.ndarray:
        """The numbers, in order, that a range must keep if it is to keep its rows."""
        places = self.distinct.searchsorted(self.interval_codes)
        return np.insert(self.distinct, places, self.interval_codes)

    @property
    def few(self) -> tuple[float, ...] | None:
        """The column's values, if they are so few and so frequent that it hardly has others."""
        enough = self.repeats.sum() >= _ROWS_PER_VALUE * len(self.distinct)
        few = 1 < len(self.held) <= _FEW_VALUES
        return tuple(self.held.tolist()) if enough and few else None

    @classmethod
    def of(
        cls, column: Column, values: np.ndarray, cells: np.ndarray, sizes: np.ndarray | None = None
    ) -> "Observed":
        """Sum up a column's background values. Only pictures ask for that with sizes."""
        counts = np.bincount(cells, sizes, column.size).astype(np.int64)
        if not column.numeric:
            return cls(counts, np.empty(0), np.empty(0, int), personal_values(column, values))
        distinct, repeats = np.unique(values, return_counts=True)
        finite = np.isfinite(distinct)
        distinct = distinct[finite]
        repeats = repeats[finite]
        if sizes is not None:
            repeats = pd.Series(sizes).groupby(values).sum().loc[distinct].to_numpy()
        ordinary = are_quantities(column, distinct)
        codes = tuple(x for x in distinct[~ordinary].tolist() if x not in column.levels)
        if not ordinary.all():
            distinct = distinct[ordinary]
            repeats = repeats[ordinary]
        narrow = np.min_scalar_type(-1 - int(repeats.max(initial=0)))  # signed, as sums must be
        return cls(counts, distinct, repeats.astype(narrow), interval_codes=codes)


def are_quantities(column: Column, values: np.ndarray) -> np.ndarray:
    """Say which of a numeric column's values are finite numbers, and no codes such as -999.

    A number that the model treats apart, as XGBoost does the zeros of a sparse matrix, is still
    a quantity to people. Unless declared, it is a code only if it is not 0 and lies beyond all
    others. It is a level or, if the library compares it as float32, has a very narrow interval.
    """
    finite = np.isfinite(values)
    if column.codes:
        finite &= ~np.isin(values, column.codes)
    if len(column.uppers) == 1 and not column.levels:  # as in most columns of a wide table
        return finite
    with np.errstate(over="ignore", invalid="ignore"):
        widths = column.uppers - column.lowers
    narrow = widths < np.abs(column.uppers) * np.finfo(np.float32).eps
    apart = np.isin(values, column.levels)
    if narrow.any():
        apart |= narrow.take(column.uppers.searchsorted(values), mode="clip") & _stand_alone(values)
    sure = values[finite & (~apart | (values == 0))]
    return finite & (values >= sure.min(initial=np.inf)) & (values <= sure.max(initial=-np.inf))


def _stand_alone(values: np.ndarray) -> np.ndarray:
    """Flag the values that are far from all others. Splits among timestamps are narrow too."""
    distinct, places = np.unique(values, return_inverse=True)
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
    close = np.fmin(gaps[:-1], gaps[1:]) < _CODE_GAP * np.abs(distinct)
    return np.asarray(~close[places])


def codes_among(column: Column, values: np.ndarray) -> tuple[float, ...]:
    """Return the distinct codes among a numeric column's values."""
    return tuple(np.unique(values[np.isfinite(values) & ~are_quantities(column, values)]).tolist())


def histogram_edges(numbers: np.ndarray) -> np.ndarray:
    """Cut some finite numbers into bars: of one width, unless a few would then hold most rows."""
    return _edges(*np.unique(numbers, return_counts=True))


def _are_whole(numbers: np.ndarray) -> bool:
    return bool((numbers == np.rint(numbers)).all())


def _at_ranks(distinct: np.ndarray, counts: np.ndarray, ranks: Sequence[int]) -> np.ndarray:
    """Return the numbers that would stand at these places if all were in order."""
    return distinct[counts.cumsum().searchsorted(ranks, side="right")]


def _edges(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    whole = _are_whole(distinct)
    even = _even_edges(distinct[0], distinct[-1], whole)
    last = int(counts.sum()) - 1
    bars = np.searchsorted(even, _at_ranks(distinct, counts, [round(last * q) for q in (0.1, 0.9)]))
    squashed = bars[1] - bars[0] <= _SQUASHED * (len(even) - 1)
    one_each = whole and even[1] - even[0] == 1
    if len(distinct) < 3 or one_each or not squashed or np.abs(distinct).max() >= 2**52:
        return even
    inner = _inner_edges(distinct, counts)
    if whole:
        return np.unique(np.floor([distinct[0] - 1, *inner, distinct[-1]])) + 0.5
    return np.unique([distinct[0], *inner, distinct[-1]])


def _inner_edges(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Space edges half by rank, and half by the logarithm of their distance from the median.

    Ranks alone would flatten every histogram, and logarithms alone give way to one wild value.
    """
    median = distinct[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
    distances = distinct - median
    usual = np.median(np.abs(distances[distances != 0]))
    logs = np.sign(distances) * (np.log(np.abs(distances) + usual) - np.log(usual))
    weights = np.minimum(counts, counts.sum() / _BINS)  # a common value needs no more room
    ranks = weights.cumsum() - weights / 2
    places = logs / np.ptp(logs) + ranks / np.ptp(ranks)
    inner = np.interp(np.linspace(places[0], places[-1], _BINS + 1)[1:-1], places, logs)
    edges = median + np.sign(inner) * (np.exp(np.abs(inner) + np.log(usual)) - usual)
    return np.asarray(edges.clip(distinct[0], distinct[-1]))


def _even_edges(low: float, high: float, whole: bool) -> np.ndarray:
    if max(-low, high) >= 2**52:  # halves are lost here, and the range itself may overflow
        inner = np.unique(np.linspace(low / 4, high / 4, _BINS + 1) * 4)
        return inner if len(inner) > 1 else np.sort([low, np.nextafter(low, 0)])
    if not whole and low < high:
        return np.unique(np.linspace(low, high, _BINS + 1))
    width = np.ceil((high - low + 1) / _BINS)  # each bar holds as many whole numbers
    return low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)


@dataclass(frozen=True)
class Distribution:
    """One column of the background: a histogram if it has edges, else counts of categories."""

    edges: tuple[float, ...]
    categories: tuple[Any, ...]  # most frequent first
    counts: tuple[int, ...]
    missing: int


@dataclass(frozen=True)
class ColumnView:
    """The row's value in one column, None if it is missing, and that column's background."""

    feature: str
    value: Any
    distribution: Distribution
