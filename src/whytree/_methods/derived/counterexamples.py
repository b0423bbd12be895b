"""A raw row that meets some conditions and breaks a claim."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._engine.route import sums_of
from whytree._methods.allowed import Allowed
from whytree._methods.claims import ModelClaim
from whytree._methods.deadline import Deadline
from whytree._methods.derived.raw import ask_whole, raw_columns
from whytree._methods.derived.search import Menu, RawSearch, choices
from whytree._methods.examples import edit_of
from whytree._methods.regions import Region
from whytree._methods.rows import Rows
from whytree._models.check_rows import sample_rows
from whytree._results.edit import Edit
from whytree._space.tables import is_missing, or_none

_ROWS = 5000
_STARTS = 3
_OUTSIDE = 1e6  # times the largest lead: meeting the conditions comes first


class Counterexample(NamedTuple):
    """What the whole pipeline confirmed."""

    values: list[Any]  # in all columns
    frame: pd.DataFrame  # the raw ones
    prediction: Any
    changes: tuple[Edit, ...]


def from_background(
    claim: ModelClaim, region: Region, witness: Sequence[Any], deadline: Deadline
) -> tuple[int, Counterexample] | None:
    """Start from the real rows that come nearest. `witness` breaks the claim, if it exists."""
    for position, row in _nearest(claim, region):
        if (found := near_row(claim, region, row, deadline, [witness])) is not None:
            return position, found
    return None


def near_row(
    claim: ModelClaim,
    region: Region,
    home: Sequence[Any],
    deadline: Deadline,
    examples: Sequence[Sequence[Any]] | None = None,
) -> Counterexample | None:
    """Change a row as little as the search manages."""
    ensemble, menus = claim.ensemble, {}
    if examples is None:
        examples = [row for _, row in _nearest(claim, region)]
    for i in raw_columns(ensemble):
        allowed, old = region.columns[i], home[i]
        new = choices(allowed, ensemble.values[i], old, [row[i] for row in examples])
        if not len(new) and len(allowed.listed_cells):
            new = np.fromiter([allowed.value(allowed.typical)], new.dtype)
        menus[i] = Menu.of(new, 1 + _distances(allowed, new, old), old, allowed.admits(old))
    search = RawSearch(ensemble, home, menus, partial(_margin, claim, region), deadline)
    for values in search.run(examples):
        holds, prediction, frame = ask_whole(claim, values)
        if holds is False and all(map(Allowed.admits, region.columns, values)):
            changed = [i for i in menus if or_none(home[i]) != or_none(values[i])]
            changes = tuple(edit_of(region.columns[i], home[i], values[i]) for i in changed)
            return Counterexample(values, frame, prediction, changes)
    return None


def outside(region: Region, rows: Rows) -> np.ndarray:
    """Count the conditions that each row misses, with a fraction for how far it is from them."""
    total = np.zeros(len(rows))
    for allowed, values, cells in zip(region.columns, rows.values, rows.points.T, strict=True):
        if allowed.conditions:
            misses, far = ~allowed.holds(values, cells), np.ones(len(rows))
            if len(allowed.intervals):
                lows, highs = (end[allowed.intervals] for end in allowed.ends)
                gaps = np.abs(values - np.clip(values, lows[0], highs[-1]))
                far = np.nan_to_num(gaps / (gaps + allowed.observed.spread), nan=1.0)
            total[misses] += 1 + far[misses]
    return total


def _margin(claim: ModelClaim, region: Region, rows: Rows) -> np.ndarray:
    leads = claim.margin(sums_of(claim.ensemble.trees, rows.points))
    leads = leads / (np.abs(leads) + _scale(claim))
    misses = outside(region, rows)
    return np.where(misses > 0, _OUTSIDE * misses + leads, leads)


def _scale(claim: ModelClaim) -> float:
    """Return about the most that one tree adds, so that leads can be kept between -1 and 1."""
    return float(np.abs(claim.ensemble.trees.values[:_ROWS]).max()) or 1.0


def _nearest(claim: ModelClaim, region: Region) -> list[tuple[int, list[Any]]]:
    ensemble = claim.ensemble
    sample = sample_rows(len(ensemble.points), _ROWS)
    rows = Rows(ensemble.values, ensemble.points).take(sample)
    order = _margin(claim, region, rows).argsort(kind="stable")[:_STARTS].tolist()
    return [(int(sample[i]), rows.row(i).values) for i in order]


def _distances(allowed: Allowed, new: np.ndarray, old: Any) -> np.ndarray:
    if not allowed.column.numeric or is_missing(old):
        return np.ones(len(new))
    return np.nan_to_num(np.abs(new - old) / allowed.observed.spread, nan=1.0, posinf=1.0)
