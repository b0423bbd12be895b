"""At which values of a column a player's contributions are high and low."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.floats import round_quantiles
from whytree._columns.meanings import Meaning, meaning
from whytree._columns.observed import WITHHELD

_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_FEWEST_ROWS = 5  # in a group that is named, so that it points to no one
_LEAST_SHARE = 0.01  # of the rows, likewise
_LEAST_FIT = 0.25  # the share of the contributions' variance that the groups must explain


class Trend(NamedTuple):
    """Two groups of rows by their values in a column, each with its mean contribution."""

    column: str
    highest: tuple[str, float]
    lowest: tuple[str, float]


def trend_of(
    contributions: np.ndarray,
    columns: Mapping[str, np.ndarray],
    codes: Mapping[str, tuple[float, ...]],
) -> Trend | None:
    """Return the trend in whichever of a player's columns tells most, if any tells enough."""
    centred = contributions - contributions.mean()
    best = _LEAST_FIT * float(centred @ centred)
    trend = None
    for column, values in columns.items():
        groups, names = _groups(meaning(column), values, codes.get(column, ()))
        rows = np.bincount(groups, minlength=len(names))
        large = np.flatnonzero(rows >= _fewest(len(groups)))
        named = [group for group in large if names[group] != words.value(WITHHELD)]
        if len(named) < 2:
            continue
        means = np.bincount(groups, contributions)[named] / rows[named]
        explained = float(rows[named] @ (means - contributions.mean()) ** 2)
        if explained > best and np.ptp(means) > 0:
            best = explained
            ends = [(names[named[at]], float(means[at])) for at in (means.argmax(), means.argmin())]
            trend = Trend(column, *ends)
    return trend


def _groups(
    own: Meaning, values: np.ndarray, codes: tuple[float, ...]
) -> tuple[np.ndarray, list[str]]:
    """Return each row's group, and the groups' names: ranges, categories or codes, and gaps."""
    groups = np.zeros(len(values), np.intp)
    names = []
    ordinary = np.zeros(len(values), bool)
    if values.dtype.kind == "f":
        ordinary = np.isfinite(values) & ~np.isin(values, codes)
    if ordinary.any():
        numbers = values[ordinary]
        cuts = _cuts(numbers, _fewest(len(values)))
        groups[ordinary] = ranges = cuts.searchsorted(numbers)
        edges = pairwise([-math.inf, *cuts.tolist(), math.inf])
        names = [_band(own, numbers[ranges == i], *ends) for i, ends in enumerate(edges)]
    others, distinct = pd.factorize(values[~ordinary])
    groups[~ordinary] = len(names) + np.where(others < 0, len(distinct), others)
    return groups, [*names, *map(own.exact, distinct.tolist()), "missing"]


def _fewest(rows: int) -> float:
    return max(_FEWEST_ROWS, _LEAST_SHARE * rows)


def _cuts(numbers: np.ndarray, fewest: float) -> np.ndarray:
    """Cut numbers into ranges that are all large enough to be named, so that no end is lost."""
    cuts = []
    below = 0
    for cut in round_quantiles(numbers, _QUANTILES):
        up_to = int(np.count_nonzero(numbers <= cut))
        if min(up_to - below, len(numbers) - up_to) >= fewest:
            cuts.append(cut)
            below = up_to
    return np.array(cuts)


def _band(own: Meaning, held: np.ndarray, above: float, up_to: float) -> str:
    if len(held) and held.min() == held.max():
        return own.value(float(held[0]))
    limits = [f"above {own.quantity(above)}"] if above > -math.inf else []
    limits += [f"at most {own.quantity(up_to)}"] if up_to < math.inf else []
    return " and ".join(limits)
