"""Segments for any label: search on half of the rows, and count on the other half."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from whytree._columns.floats import before, shortest_decimal
from whytree._columns.meanings import meaning
from whytree._columns.observed import ColumnView
from whytree._methods.segments.balance import Balance
from whytree._methods.segments.result import Segments
from whytree._methods.segments.search import (
    FIRST,
    MISSING,
    OTHER,
    BinnedColumn,
    GainTable,
    SegmentSearch,
)
from whytree._methods.segments.segment import Direction, Segment, Subject
from whytree._proofs.bins import BinnedRule, admits
from whytree._proofs.draws import draw_rows
from whytree._statements.conditions import Condition, covered

_ROUNDING = 0.3  # the share of a condition's fee that a bound may give up to be a round number

_MOST_ROWS = 32_768  # in a search, real and drawn
_MOST_DRAWS = 16_384
_MOST_DRAWN_VALUES = 20_000_000
_REAL_WEIGHT = 0.25  # the real rows weigh at least this much beside all the drawn ones
_FOUND_LEVEL = 0.002  # the chance of reporting anything when the labels are random
_SEGMENT_LEVEL = 0.05  # the level at which each segment must then beat the base rate


@dataclass(frozen=True, eq=False)
class Columns:
    """A table, as a frame for `covers` and as the columns that conditions may use."""

    frame: pd.DataFrame
    blanks: Sequence[Condition]  # each says which column it is, and nothing else
    values: Sequence[np.ndarray]  # floats, or objects for categories
    views: Sequence[ColumnView]


@dataclass(frozen=True, eq=False)
class Labels:
    """Which rows to describe.

    If the label can be worked out for any row, `of_drawn` does so for rows that are given as a
    (columns, rows) array of the real row that each value comes from.
    """

    subject: Subject
    flags: np.ndarray
    of_drawn: Callable[[np.ndarray], np.ndarray] | None = None
    directions: Sequence[Direction] | None = None
    actual: np.ndarray | None = None  # 1 or 0 as the true answer meets the claim, or NaN
    numbers: tuple[np.ndarray, np.ndarray] | None = None  # predicted and true, for their mistakes


def find_segments(
    table: Columns, labels: Labels, max_rules: int, max_conditions: int, seed: int
) -> Segments:
    """Find rules, and keep those that the held-out rows confirm."""
    rng = np.random.default_rng(seed)
    searched, held = halves(labels.flags, rng)
    rules = []
    if table.blanks and 0 < labels.flags[searched].sum() < len(searched):
        rules = _search(table, labels, searched, max_rules, max_conditions, rng)
    frame = table.frame.iloc[held]
    flags = labels.flags[held]
    inside = _confirmed({rule: covered(rule, frame, frame.shape[1]) for rule in rules}, flags)
    segments = []
    taken = np.zeros(len(held), bool)
    while added := {rule: int((own & flags & ~taken).sum()) for rule, own in inside.items()}:
        rule = max(added, key=added.__getitem__)
        own = inside.pop(rule)
        if added[rule]:
            segments.append(_segment(table, labels, rule, held, held[own], added[rule]))
            taken |= own
    return Segments(
        _segments=tuple(segments),
        _subject=labels.subject,
        held_out=len(held),
        labelled=int(flags.sum()),
        rows=int(taken.sum()),
        matching=int((taken & flags).sum()),
        actual_rate=_actual_rate(labels, held[taken]),
        actual_base_rate=_actual_rate(labels, held),
    )


def halves(flags: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to search and those to hold out. Each gets half of the labelled ones."""
    shuffled = rng.permutation(len(flags))
    labelled_first = shuffled[np.argsort(~flags[shuffled], kind="stable")]
    return labelled_first[1::2], labelled_first[::2]


def _search(
    table: Columns,
    labels: Labels,
    searched: np.ndarray,
    max_rules: int,
    max_conditions: int,
    rng: np.random.Generator,
) -> list[tuple[Condition, ...]]:
    real, weights = _thinned(searched, labels.flags[searched])
    pairs = zip(table.blanks, table.values, strict=True)
    columns = [BinnedColumn.of(blank, values[real]) for blank, values in pairs]
    sources = np.tile(np.arange(len(real), dtype=np.int32), (len(columns), 1))
    flags = labels.flags[real]
    draws = min(_MOST_DRAWS, _MOST_ROWS - len(searched), _MOST_DRAWN_VALUES // table.frame.shape[1])
    if labels.of_drawn is not None and draws > 0:
        drawn = draw_rows(len(real), len(columns), draws, rng)
        sources = np.hstack([sources, drawn])
        flags = np.append(flags, labels.of_drawn(real[drawn]))
        weights = np.append(weights * max(1, _REAL_WEIGHT * draws / len(real)), np.ones(draws))
    search = SegmentSearch(GainTable.of(columns, sources), flags, weights, max_conditions, rng)
    rules = search.run(max_rules)
    worded = []
    for rule in rules:
        gains = search.gains([other for other in rules if other is not rule])
        worded.append(_worded(search, rule, gains, columns, sources))
    return worded


def _worded(
    search: SegmentSearch,
    rule: BinnedRule,
    gains: np.ndarray,
    columns: list[BinnedColumn],
    sources: np.ndarray,
) -> tuple[Condition, ...]:
    """Return a rule's conditions. The one without which it would lose the most comes first."""
    held = {i: admits(rule.masks[i], search.table.rows.by_column[i]) for i in rule.columns}
    conditions = {}
    losses = {}
    for i in rule.columns:
        column = columns[i]
        mask = int(rule.masks[i])
        # Only the rows that meet the other conditions depend on this one.
        decided = np.all([held[j] | (j == i) for j in held], axis=0) & (gains != 0)
        losses[i] = gains[decided & ~held[i]].sum()
        if column.numeric:
            values = column.values[sources[i, decided]]
            conditions[i] = _range(column, mask, values, gains[decided], _ROUNDING * search.fee)
        else:
            conditions[i] = _categories(column, mask)
    return tuple(conditions[i] for i in sorted(losses, key=losses.__getitem__))


def _taken(column: BinnedColumn, mask: int) -> np.ndarray:
    return admits(mask, np.arange(FIRST, column.size))


def _categories(column: BinnedColumn, mask: int) -> Condition:
    condition = replace(column.blank, missing=bool(mask >> MISSING & 1))
    if mask >> OTHER & 1:
        return replace(condition, excluded=tuple(column.names[~_taken(column, mask)]))
    return replace(condition, categories=tuple(column.names[_taken(column, mask)]))


def _range(
    column: BinnedColumn, mask: int, values: np.ndarray, gains: np.ndarray, slack: float
) -> Condition:
    condition = replace(column.blank, missing=bool(mask >> MISSING & 1))
    taken = FIRST + np.flatnonzero(_taken(column, mask))
    if len(taken) == 0:
        return replace(condition, categories=())
    inside = column.values[np.isin(column.bins, taken)]
    low = float(inside.min())
    high = float(inside.max())
    lower = upper = None
    if taken[-1] < column.size - 1:
        rest = values >= (low if taken[0] > FIRST else -np.inf)
        upper = _upper_bound(values[rest], gains[rest], high, slack)
    if taken[0] > FIRST:
        rest = values <= (np.inf if upper is None else upper)
        lower = 0.0 - _upper_bound(-values[rest], gains[rest], -low, slack)
    ranged = replace(condition, lower=lower, upper=upper)
    if codes := meaning(condition.feature).codes:
        held = np.unique(
            column.values[ranged._covers(pd.DataFrame({ranged.feature: column.values}))]
        )
        held = held[~np.isnan(held)].tolist()
        if held and codes.keys() >= {*held}:  # so its bounds would mean nothing
            return replace(condition, categories=tuple(held))
    return ranged


def _upper_bound(values: np.ndarray, gains: np.ndarray, start: float, slack: float) -> float:
    """Return the roundest upper bound that gains within `slack` of the most, or else `start`."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return start
    totals = np.bincount(places, gains).cumsum()[:-1]
    best = totals.argmax()
    worse = np.flatnonzero(totals < totals[best] - slack)
    first = worse[worse < best].max(initial=-1) + 1
    end = worse[worse > best].min(initial=len(totals))
    return shortest_decimal(float(distinct[first]), before(distinct[end]), float(distinct[best]))


def _thinned(shuffled: np.ndarray, flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return some of a large table's rows and their weights, keeping all of a rare kind."""
    rare, common = sorted([shuffled[flags], shuffled[~flags]], key=len)
    some = rare[: _MOST_ROWS // 2]
    others = common[: _MOST_ROWS - len(some)]
    weights = [len(rare) / len(some), len(common) / len(others)]
    return np.append(some, others), np.repeat(weights, [len(some), len(others)])


def _confirmed(
    inside: dict[tuple[Condition, ...], np.ndarray], flags: np.ndarray
) -> dict[tuple[Condition, ...], np.ndarray]:
    """Keep the rules whose rows have the label more often than chance allows (Fisher's test)."""

    def chance(own: np.ndarray) -> float:
        return float(hypergeom.sf((own & flags).sum() - 1, len(flags), flags.sum(), own.sum()))

    if not inside:
        return {}
    chances = [*map(chance, inside.values()), chance(np.any([*inside.values()], axis=0))]
    if min(chances) > _FOUND_LEVEL / len(chances):
        return {}
    return {rule: own for rule, own in inside.items() if chance(own) <= _SEGMENT_LEVEL}


def _segment(
    table: Columns,
    labels: Labels,
    rule: tuple[Condition, ...],
    held: np.ndarray,
    own: np.ndarray,
    added: int,
) -> Segment:
    matching = own[labels.flags[own]]
    views = {view.feature: view for view in table.views}
    labelled = int(labels.flags[held].sum())
    segment = Segment(
        conditions=rule,
        rows=len(own),
        matching=len(matching),
        added_recall=added / labelled,
        base_rate=labelled / len(held),
        actual_rate=_actual_rate(labels, own),
        _subject=labels.subject,
        _n_inputs=table.frame.shape[1],
        _views=tuple(views[condition.feature] for condition in rule),
    )
    if labels.directions is None:
        return segment
    counts = Counter(labels.directions[row] for row in matching)
    direction: Direction | None = counts.most_common(1)[0][0]
    if labels.numbers is not None:
        predicted, actual, direction = Balance.of(*(side[own] for side in labels.numbers))
        segment = replace(segment, predicted_mean=predicted, actual_mean=actual)
    share = None if direction is None else counts[direction] / len(matching)
    return replace(segment, direction=direction, direction_share=share)


def _actual_rate(labels: Labels, rows: np.ndarray) -> float | None:
    if labels.actual is None or np.isnan(labels.actual[rows]).all():
        return None
    return float(np.nanmean(labels.actual[rows]))
