"""From a box of cells to conditions with short decimals, and on to a rule.

The conditions may describe less than the box, never more, and they always admit the row.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.columns import Column
from whytree._columns.floats import after, before, shortest_decimal
from whytree._columns.observed import Observed
from whytree._engine.boxes import add_cells, clear_column, holds_cell, loose_cells
from whytree._models.context import Context, ParsedRow, once_per_explainer
from whytree._models.rows import ParsedRows
from whytree._proofs.assumptions import assumptions_of, rule_caveats
from whytree._proofs.questions import Answer
from whytree._statements.conditions import Condition

_ROUNDING = 0.01  # a bound may give up this share of the column's spread to be a short decimal
# Libraries split at the ends of float32 to set missing values apart, and next to zero to set zero
# apart. Such bounds are replaced by readable ones.
_HUGE = 1e30
_TINY = 1e-30

_MOST_KEPT = 50_000  # conditions, at about a kilobyte each


def condition_on(context: Context, i: int, **fields: Any) -> Condition:
    """Return a condition on a column. Without `fields`, it only says which column that is."""
    column = context.ensemble.columns[i]
    return Condition(
        column.name,
        position=None if column.dummies else column.position,
        dummies=column.dummies,
        concept=context.concept_of(i),
        derived_by=None if context.ensemble.is_input(column) else column.derived_by,
        **fields,
    )


def short_end(observed: Observed, end: float, side: int, value: float = math.nan) -> float:
    """Round a lower (side -1) or an upper (side 1) end inwards, to a short decimal.

    The range keeps all its background rows, and the value.
    """
    if math.isinf(end):
        return end
    at = observed.held.searchsorted(end if side > 0 else before(end), side="right")
    last = observed.held[max(at - 1, 0) : at] if side > 0 else observed.held[at : at + 1]
    held = [side * x for x in (*last.tolist(), value) if not math.isnan(x)]
    return side * _short_upper(observed, side * end, max(held, default=-math.inf)) + 0.0


def readable_end(observed: Observed, end: float, side: int, value: float) -> float:
    """Round an end further inwards, but not past a value, if it looks computed.

    Libraries split on a row's own number, so a range that keeps that row needs all its digits.
    """
    if observed.few or words.tidy(end) == end:
        return end
    return side * _short_upper(observed, side * end, side * value) + 0.0


def _only_value(observed: Observed, lower: float, upper: float) -> float | None:
    """Return the only value in a range, for a column that has few values. Otherwise None.

    A count that has no upper bound stays a range: "at least 4" covers more than "is 4", even if 4
    is the greatest value seen.
    """
    inside = [value for value in observed.few or () if lower <= value <= upper]
    top_count = upper == math.inf and len(observed.few or ()) > 2
    return inside[0] if len(inside) == 1 and not top_count else None


def _short_upper(observed: Observed, end: float, held: float) -> float:
    """Return a short decimal that is at most `end`, and at least the value `held`."""
    if observed.few and math.isfinite(held):
        return min(held, end)
    if end > _HUGE and abs(held) < _HUGE:
        return min(end, 10.0 ** math.ceil(math.log10(2 * max(abs(held), 0.5))))
    least = end - _ROUNDING * observed.spread
    least = min(max(min(least, math.floor(end)) if observed.whole else least, held), end)
    if observed.whole and least <= math.floor(end):
        end = float(math.floor(end))
    if least <= 0 < end < _TINY:
        return 0.0
    if -_TINY < end < 0 and least < -_TINY:  # a tenth of the room, rather than "-2e-35"
        end = min(end, -(10.0 ** math.floor(math.log10(-least / 10))))
    return shortest_decimal(least, end, end)


class _Usual(NamedTuple):
    """A condition that rows can share: those whose boxes agree on its column.

    A row's number must also lie from `lower` to `upper`, or else the rounded bounds would exclude
    it.
    """

    condition: Condition
    narrowed: np.ndarray | None  # the box's entry, if the condition leaves out part of it
    lower: float
    upper: float


@once_per_explainer
def _usual_conditions(context: Context) -> dict[tuple[int, bytes, bool], _Usual]:
    """Return the conditions made so far, by column, entry and whether the value is missing."""
    return {}


def conditions_of(
    context: Context, rows: ParsedRows, boxes: np.ndarray, columns: np.ndarray
) -> list[tuple[Condition, ...]]:
    """Return each row's conditions, as `condition_of` makes them, and narrow the boxes likewise.

    `columns` lists each row's columns, padded with -1. Rows mostly repeat one another's conditions,
    so those are looked up.
    """
    ensemble = context.ensemble
    usual = _usual_conditions(context)
    if len(usual) > _MOST_KEPT:
        usual.clear()
    entry = ensemble.layout.entry.tolist()
    limits = _ordinary_cells(context)
    found: list[list[Condition]] = [[] for _ in range(len(rows))]
    places, ranks = np.nonzero(columns >= 0)
    kept = columns[places, ranks]
    cells = rows.points[places, kept]
    numbers = {
        i: rows.values[i].tolist() for i in set(kept.tolist()) if ensemble.columns[i].numeric
    }
    packed = boxes.tobytes()
    width = boxes.shape[1]
    ordinary = cells < limits[0, kept]
    gaps = cells >= limits[1, kept]
    items = zip(places.tolist(), kept.tolist(), ordinary.tolist(), gaps.tolist(), strict=True)
    for place, i, is_ordinary, gap in items:
        if is_ordinary or gap:
            start = place * width
            key = i, packed[8 * (start + entry[i]) : 8 * (start + entry[i + 1])], gap
            known = usual.get(key)
            if known is None:
                known = usual[key] = _usual(context, rows.points[place], boxes[place], i)
            if gap or i not in numbers or known.lower <= numbers[i][place] <= known.upper:
                found[place].append(known.condition)
                if known.narrowed is not None:
                    boxes[place, entry[i] : entry[i + 1]] = known.narrowed
                continue
        found[place].append(condition_of(context, rows.row(place), boxes[place], i))
    return [*map(tuple, found)]


@once_per_explainer
def _ordinary_cells(context: Context) -> np.ndarray:
    """Return where each column's ordinary cells end, and where its missing ones start.

    Rows in an ordinary cell can share a condition.
    """
    ensemble = context.ensemble
    ends = []
    for i, column in enumerate(ensemble.columns):
        simple = not column.numeric or ensemble.layout.ranged[i]
        end = len(column.uppers) or column.unseen_cell
        # A condition on identifiers names the row's own, so rows cannot share it.
        ends.append(end if simple and not ensemble.observed[i].personal else 0)
    return np.array([ends, [column.missing_cell for column in ensemble.columns]])


def _usual(context: Context, point: np.ndarray, box: np.ndarray, i: int) -> _Usual:
    entry = slice(*context.ensemble.layout.entry[i : i + 2])
    narrowed = box.copy()
    condition, (lower, upper) = _condition(context, narrowed, i, int(point[i]), math.nan)
    same = narrowed[entry].tobytes() == box[entry].tobytes()
    return _Usual(condition, None if same else narrowed[entry].copy(), lower, upper)


def rule_fields(
    context: Context, answer: Answer, row: ParsedRow, box: np.ndarray, columns: Sequence[int]
) -> dict[str, Any]:
    """Return the fields, other than the status, of the rule that keeps the box on these columns."""
    ensemble = context.ensemble
    box = box.copy()
    conditions = tuple(condition_of(context, row, box, column) for column in columns)
    return {
        "conditions": conditions,
        "prediction": answer.prediction,
        "claim": answer.claim.stated,
        "coverage": ensemble.coverage(box, columns),
        "tie": answer.tie,
        **model_fields(context),
        "_views": tuple(context.view(column, row.values[column]) for column in columns),
    }


def model_fields(context: Context) -> dict[str, Any]:
    """Return the fields that all rules about a model share."""
    return {
        "caveats": rule_caveats(context),
        "_assumptions": assumptions_of(context),
        "_front": context.ensemble.deriver,
        "fingerprint": context.ensemble.fingerprint,
        "n_inputs": len(context.ensemble.schema.names),
    }


def condition_of(context: Context, row: ParsedRow, box: np.ndarray, i: int) -> Condition:
    """Return one column's condition, and narrow the box in place to what that condition admits."""
    return _condition(context, box, i, int(row.point[i]), row.values[i])[0]


def _condition(
    context: Context, box: np.ndarray, i: int, own: int, value: Any
) -> tuple[Condition, tuple[float, float]]:
    """Return the condition, and the range of the row's number for which it would be the same."""
    layout = context.ensemble.layout
    column = context.ensemble.columns[i]
    held = loose_cells(layout, box, i)
    gaps, missing_as = _missing_cells(column, held, own)
    present = [cell for cell in held if cell < column.missing_cell]
    run = (0, -1)
    ends = (-math.inf, math.inf)
    if column.numeric:
        run = _run(context, box, i, own, value)
        if value in column.codes and not _has_rows(context, i, run):
            run = (0, -1)  # a range that holds no quantity of any row is no use beside a code
        fields, present, ends = _range(context, i, run, present, value)
    elif personal := context.ensemble.observed[i].personal:
        shared = [c for c in present if c < column.unseen_cell and column.levels[c] not in personal]
        present = sorted({*shared, own} & {*present})
        fields = {"categories": tuple(value if c == own else column.levels[c] for c in present)}
    else:
        fields = _categories(column, present, value, own)
    loose_numbers = column.numeric and (column.levels or not layout.ranged[i])
    if loose_numbers or len(present) + len(gaps) < len(held):
        clear_column(layout, box, i)
        if run[0] <= run[1]:
            add_cells(layout, box, i, *run)
        for cell in present + gaps:
            add_cells(layout, box, i, cell, cell)
    return condition_on(context, i, missing=bool(gaps), missing_as=missing_as, **fields), ends


def _missing_cells(column: Column, held: list[int], own: int) -> tuple[list[int], tuple[str, ...]]:
    """Return the missing cells that a condition admits, and their spellings if not all.

    It admits all spellings or none, unless the row itself is missing and the box holds only some.
    """
    gaps = [cell for cell in held if cell >= column.missing_cell]
    if not gaps or len(gaps) == column.accepted[column.missing_cell :].sum():
        return gaps, ()
    if own < column.missing_cell:
        return [], ()
    return gaps, tuple(column.spellings[cell - column.missing_cell] for cell in gaps)


def _categories(column: Column, present: list[int], value: Any, own: int) -> dict[str, Any]:
    """List the admitted categories, or the excluded ones if that is shorter and means the same."""
    inside = set(present)
    names = tuple(column.levels[cell] for cell in present if cell < column.unseen_cell)
    unseen = column.unseen_cell in inside
    if unseen or (names and column.unseen and column.unseen_cell in column.rejected):
        taken = inside | column.rejected
        others = tuple(level for cell, level in enumerate(column.levels) if cell not in taken)
        if len(others) < len(names) or column.dummies:
            return {"excluded": others}
    return {"categories": (*names, value) if unseen and own == column.unseen_cell else names}


def _run(context: Context, box: np.ndarray, i: int, own: int, value: float) -> tuple[int, int]:
    """Return the first and last of the box's intervals that adjoin the row's value."""
    layout = context.ensemble.layout
    column = context.ensemble.columns[i]
    if layout.ranged[i] and (own < len(column.uppers) or not column.levels):
        return int(box[layout.entry[i]]), int(box[layout.entry[i] + 1])
    low = high = column.interval_of(value)
    if math.isnan(value) or not holds_cell(layout, box, i, low):
        return 0, -1
    if layout.ranged[i]:
        return int(box[layout.entry[i]]), int(box[layout.entry[i] + 1])
    while low > 0 and holds_cell(layout, box, i, low - 1):
        low -= 1
    while high + 1 < len(column.uppers) and holds_cell(layout, box, i, high + 1):
        high += 1
    return low, high


def _has_rows(context: Context, i: int, run: tuple[int, int]) -> bool:
    return bool(context.ensemble.observed[i].counts[run[0] : run[1] + 1].any())


def _range(
    context: Context, i: int, run: tuple[int, int], present: list[int], value: float
) -> tuple[dict[str, Any], list[int], tuple[float, float]]:
    """Return a numeric condition's fields, the cells of the levels in it, and its short ends."""
    column = context.ensemble.columns[i]
    observed = context.ensemble.observed[i]
    levels = dict(enumerate(column.levels, len(column.uppers)))
    if run[0] > run[1]:
        categories = tuple(levels[cell] for cell in present)
        return {"categories": categories}, present, (-math.inf, math.inf)
    low = float(column.lowers[run[0]])
    high = float(column.uppers[run[1]])
    # A bound is needless where the model takes nothing beyond it.
    if column.rejected and not column.accepted[: run[0]].any():
        low = -math.inf
    if column.rejected and not column.accepted[run[1] + 1 : len(column.uppers)].any():
        high = math.inf
    if low in column.levels and column.cell_of(low) not in present:
        low = after(low)
    if after(high) in column.levels and column.cell_of(after(high)) in present:
        high = after(high)
    lower = _short_end(context, i, low, -1, value)
    upper = _short_end(context, i, high, 1, value)
    # A bound that parts only codes from the rows, as -499.5 does, would mean nothing to a reader.
    least = observed.distinct[0] if len(observed.distinct) else -math.inf
    below = [float(code) for code in column.codes if code < low < 0 <= least <= upper]
    if below and not value < 0:
        lower = 0.0
    only = _only_value(observed, lower, upper)
    if only is not None and (only == value or math.isnan(value)):
        lower = upper = only
    ends = lower, upper
    if lower > upper:  # with no row between them, the rounded ends may cross
        lower, upper = low, high
    within = {cell: level for cell, level in levels.items() if lower <= level <= upper}
    fields: dict[str, Any] = {
        "lower": None if lower == -math.inf else lower,
        "upper": None if upper == math.inf else upper,
        "excluded": (*(level for cell, level in within.items() if cell not in present), *below),
    }
    if low == after(0.0) and lower < upper and not (observed.whole or observed.few or levels):
        fields |= {"lower": 0.0, "lower_inclusive": False}
    return fields, [cell for cell in present if cell in within], ends


def _short_end(context: Context, i: int, end: float, side: int, value: float) -> float:
    """Return `short_end`, from the cache unless that would exclude the value."""
    usual = _usual_end(context, i, end, side)
    outside = side * value > side * usual
    return short_end(context.ensemble.observed[i], end, side, value) if outside else usual


@once_per_explainer
def _usual_end(context: Context, i: int, end: float, side: int) -> float:
    return short_end(context.ensemble.observed[i], end, side)
