"""What a reader would take to be within the background's ranges, but a proof leaves out."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

from whytree._methods.allowed import Allowed
from whytree._methods.regions import Region
from whytree._space.columns import Column

_UNSET = "rows with no dummy column set"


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


def _hole(allowed: Allowed) -> str | None:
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
