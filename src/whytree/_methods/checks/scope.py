"""The inputs that a check is about, and how long it may take."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._errors import InputError, listing
from whytree._models.context import Context
from whytree._models.regions import ColumnRegion, Region, region_of
from whytree._options import Domain
from whytree._proofs.assumptions import gaps_left_out
from whytree._proofs.written import check_condition, column_index
from whytree._running import Deadline
from whytree._statements.conditions import Condition

_BUDGET = 150_000_000  # work: a few seconds, or about ten on the largest trees of a difference
_UNSET = "rows with no dummy column set"
_REAL_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Scope:
    """The user's `where`, `domain` and `time_limit`, checked."""

    context: Context
    time: float | None  # of a survival probability
    conditions: tuple[Condition, ...]
    domain: Domain
    region: Region
    caveats: tuple[str, ...]
    deadline: Deadline

    @classmethod
    def of(
        cls,
        context: Context,
        time: float | None,
        conditions: Sequence[Condition],
        domain: Domain,
        time_limit: float | None,
    ) -> "Scope":
        """Refuse conditions that do not fit the model, or that no input meets."""
        deadline = Deadline.after(time_limit)
        caveats = [*context.caveats]
        for condition in conditions:
            column = context.ensemble.columns[column_index(context, condition.feature)]
            caveats += check_condition(column, condition)
        if domain == "any":
            present = {condition.feature for condition in conditions if not condition.missing}
            caveats += gaps_left_out(context, present)
        region = region_of(context, time, conditions, domain == "observed")
        if region.empty:
            where = (
                "that the background shows" if domain == "observed" else "that the model accepts"
            )
            raise InputError(f"No value {where} meets the condition on {listing(region.empty)}.")
        caveats += holes_in_ranges(region)
        return cls(context, time, tuple(conditions), domain, region, tuple(caveats), deadline)

    @property
    def budget(self) -> float:
        """The work that a search may take. A time limit stands in for it."""
        return _BUDGET if self.deadline.left is None else math.inf

    @cached_property
    def realistic(self) -> Region:
        """The part of the region within the background's ranges and categories. It may be empty."""
        if self.domain == "observed":
            return self.region
        return region_of(self.context, self.time, self.conditions, True)

    @cached_property
    def real_rows(self) -> np.ndarray:
        """Background rows that meet the conditions, evenly picked if there are many."""
        rows = np.arange(len(self.region.ensemble.points))
        rows = rows[self.region.misses(rows) == 0]
        return rows[np.linspace(0, len(rows) - 1, min(len(rows), _REAL_ROWS)).astype(np.intp)]


def columns_named(context: Context, names: Any) -> list[int]:
    """Return the places of one raw column, or of several, that the user named."""
    listed = list(names) if pd.api.types.is_list_like(names) else [names]
    if not listed:
        raise InputError("Name at least one column.")
    return list(dict.fromkeys(column_index(context, name) for name in listed))


def holes_in_ranges(region: Region) -> list[str]:
    """Name such values, in the columns that the trees test."""
    tested = [region.columns[i] for i in region.ensemble.tested_columns]
    names: dict[str, list[str]] = defaultdict(list)
    for allowed in tested:
        if allowed.realistic and (hole := _hole(allowed)):
            names[hole].append(allowed.column.name)
    return [_leaves_out(hole, own) for hole, own in names.items()]


def without_unset(groups: Iterable[Column]) -> str:
    """Return the caveat of a statement about rows that have a dummy of these groups set."""
    return _leaves_out(_UNSET, [group.name for group in groups])


def _hole(allowed: ColumnRegion) -> str | None:
    column, observed = allowed.column, allowed.observed
    dropped = replace(allowed, realistic=False).cells & ~allowed.cells
    if column.dummies:
        return _UNSET if dropped[column.unseen_cell] else None
    if column.numeric:
        shown = observed.counts[len(column.uppers) : column.unseen_cell] > 0
        codes = shown & ~observed.spans(column.levels)
        if not codes.any() or not len(observed.distinct):
            return None
        listed = " and ".join(map(_number, compress(column.levels, codes)))
        low, high = map(_number, observed.distinct[[0, -1]])
        return f"numbers outside {low} to {high}, other than {listed},"
    gaps = [*compress(column.spellings, observed.counts[column.missing_cell :])]
    if gaps and column.tells_gaps and dropped[column.missing_cell :].any():
        return f"missing values other than {' and '.join(gaps)}"
    return None


def _number(value: float) -> str:
    return str(float(value)).removesuffix(".0")


def _leaves_out(what: str, names: list[str]) -> str:
    return f"It leaves out {what} in: {', '.join(names)}."
