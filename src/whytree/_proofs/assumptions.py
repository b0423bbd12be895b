"""What proofs about a model leave out: a rule carries that, and a check must not pass on it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from whytree._columns.columns import SPELLINGS, Column
from whytree._columns.meanings import meaning, titles
from whytree._errors import listing
from whytree._models.context import Context, once_per_explainer
from whytree._models.regions import ColumnRegion, Region
from whytree._statements.assumptions import Assumption

_UNSET = "rows with no dummy column set"


@once_per_explainer
def assumptions_of(context: Context) -> tuple[Assumption, ...]:
    """Return one assumption for each one-hot group, and for each set of columns limited alike."""
    ensemble = context.ensemble
    found = []
    alike: dict[tuple[Any, ...], dict[str, int]] = {}
    for i in sorted(set(ensemble.feature_columns.tolist()) | ensemble.tied_columns):
        column = ensemble.columns[i]
        if column.dummies:
            _, names, positions = zip(*column.dummies, strict=True)
            found.append(Assumption(names, positions, (0, 1), (), one_hot=True))
            continue
        categories = None if column.numeric or column.unseen else column.levels
        gaps = ensemble.schema.proved_gaps(column)
        given = ensemble.schema.given_dtypes[column.position]
        # Among objects, None slips past scikit-learn's test for NaN. And the model may take a
        # flag's gap in another type than was tried.
        doubtful = (column.numeric and given == np.dtype(object)) or ensemble.schema.is_flag(column)
        if doubtful and not column.accepted[column.missing_cell]:
            gaps = ()
        if categories is not None or len(gaps) < len(SPELLINGS):
            alike.setdefault((categories, gaps), {})[column.name] = column.position
    for (categories, gaps), places in alike.items():
        found.append(Assumption(tuple(places), tuple(places.values()), categories, gaps))
    return tuple(found)


def gaps_left_out(context: Context, present: Collection[str] = ()) -> list[str]:
    """Name the missing values that the model may take, but that no proof covers.

    `present` are the columns in which a statement's own conditions allow no gap.
    """
    schema = context.ensemble.schema
    names: dict[str, list[str]] = {}
    flags = []
    for column in context.ensemble.columns:
        if column.dummies or column.derived_by or column.name in present:
            continue
        dtype = schema.given_dtypes[column.position]
        gaps = schema.proved_gaps(column)
        if schema.is_flag(column) and not column.accepted[column.missing_cell]:
            flags = ["It leaves out missing values in columns of type bool."]
        elif len(gaps) == 1 and dtype != np.dtype(object) and dtype.kind not in "iuf":
            names.setdefault(gaps[0], []).append(column.name)
    return flags + [
        _leaves_out(f"missing values other than {gap}", own) for gap, own in names.items()
    ]


@once_per_explainer
def rule_caveats(context: Context) -> tuple[str, ...]:
    """Return what every rule about a model leaves out."""
    return (*context.caveats, *gaps_left_out(context))


def holes_in_ranges(region: Region) -> list[str]:
    """Name what `domain="observed"` leaves out of tested columns, though it may seem in range."""
    tested = [region.columns[i] for i in region.ensemble.tested_columns]
    names: dict[str, list[str]] = defaultdict(list)
    for allowed in tested:
        if allowed.realistic and (hole := _hole(allowed)):
            names[hole].append(allowed.column.name)
    return [_leaves_out(hole, own) for hole, own in names.items()]


def without_unset(groups: Iterable[Column]) -> str:
    """Return the caveat of a result about rows that have a dummy of these groups set."""
    return _leaves_out(_UNSET, [group.name for group in groups])


def _hole(allowed: ColumnRegion) -> str | None:
    column = allowed.column
    observed = allowed.observed
    dropped = replace(allowed, realistic=False).cells & ~allowed.cells
    if column.dummies:
        return _UNSET if dropped[column.unseen_cell] else None
    if column.numeric:
        shown = observed.counts[len(column.uppers) : column.unseen_cell] > 0
        beyond = shown & ~observed.spans(column.levels)
        codes = [*compress(column.levels, beyond), *observed.interval_codes]
        if not codes or not len(observed.distinct):
            return None
        own = meaning(column.name)
        listed = " and ".join(map(own.exact, codes))
        span = own.span(*observed.distinct[[0, -1]].tolist())
        return f"numbers outside {span}, other than {listed},"
    gaps = [*compress(column.spellings, observed.counts[column.missing_cell :])]
    if gaps and column.tells_gaps and dropped[column.missing_cell :].any():
        return f"missing values other than {' and '.join(gaps)}"
    return None


def _leaves_out(what: str, names: list[str]) -> str:
    return f"It leaves out {what} in: {', '.join(titles(names))}."


def doubts(region: Region, assumed: Sequence[Assumption] = ()) -> list[str]:
    """Say what a proof in a region would take from the background alone, and what to do about it.

    `assumed` is what the statement itself is limited to, as a rule is.
    """
    return [*_of_categories(region, assumed), *_of_steps(region), *_of_wrappers(region)]


def _of_categories(region: Region, assumed: Sequence[Assumption]) -> list[str]:
    names = []
    for allowed in (one for one in region.columns if one.column.partial and not one.realistic):
        column = allowed.column
        lists = [condition.categories for condition in allowed.conditions]
        lists += [one.categories for one in assumed if column.name in one.names]
        if not any(listed is not None and {*listed} <= {*column.levels} for listed in lists):
            names.append(column.name)
    if not names:
        return []
    return [
        "Nothing is proved, since the model may have been fitted on categories of "
        f"{listing(names)} that the background lacks, and it keeps no names. Give CatBoost's "
        "background all of them, list those that matter in the conditions, or ask with "
        'domain="observed".'
    ]


def _of_wrappers(region: Region) -> list[str]:
    return [
        f"Nothing is proved, since trials cannot show that the {wrapper} always answers as the "
        f"model in its {path} does. Check that model itself."
        for wrapper, path in region.ensemble.wrappers
    ]


def _of_steps(region: Region) -> list[str]:
    ensemble = region.ensemble
    narrowed = [one.column for one in region.columns if one.conditions or one.realistic]
    positions = {column.position for column in narrowed}
    positions |= {dummy.position for column in narrowed for dummy in column.dummies}
    names: dict[str, list[str]] = defaultdict(list)
    for at, step in sorted(ensemble.doubted(positions).items()):
        names[step].append(ensemble.schema.names[at])
    return [
        f"Nothing is proved, since trials cannot show that {step} always leaves {listing(own)} "
        "unchanged. Let such columns bypass the step, or name it in columnwise if it works on one "
        "column at a time and keeps its order."
        for step, own in names.items()
    ]
