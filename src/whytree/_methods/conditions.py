"""From a box of cells to conditions with short decimals, and on to a rule.

The conditions may describe less than the box, never more, and they always admit the row.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from whytree._engine.boxes import (
    add_cells,
    clear_column,
    holds_cell,
    loose_cells,
    rows_inside,
)
from whytree._methods.claims import Answer
from whytree._methods.context import Context, Row, once_per_explainer
from whytree._results.condition import Condition
from whytree._space.columns import Column
from whytree._space.floats import after, before, shortest_decimal
from whytree._space.observed import Observed

_ROUNDING = 0.01  # a bound may give up this share of the column's spread to be a short decimal


def rule_fields(
    context: Context, answer: Answer, row: Row, box: np.ndarray, columns: Sequence[int]
) -> dict[str, Any]:
    """Return the fields, other than the status, of the rule that keeps the box on these columns."""
    ensemble, box = context.ensemble, box.copy()
    conditions = tuple(condition_of(context, row, box, column) for column in columns)
    rows = np.empty(len(ensemble.points), np.int32)
    inside = rows_inside(
        ensemble.layout, ensemble.background, box, np.array(columns, np.int64), rows
    )
    return {
        "conditions": conditions,
        "prediction": answer.prediction,
        "claim": answer.claim.stated,
        "coverage": inside / len(rows),
        "tie": answer.tie,
        "caveats": context.caveats,
        "fingerprint": ensemble.fingerprint,
        "n_inputs": len(ensemble.schema.names),
        "_views": tuple(context.view(column, row.values[column]) for column in columns),
    }


def condition_of(context: Context, row: Row, box: np.ndarray, i: int) -> Condition:
    """Return one column's condition, and take from the box what that leaves out."""
    ensemble, own = context.ensemble, int(row.point[i])
    layout, column = ensemble.layout, ensemble.columns[i]
    held = loose_cells(layout, box, i)
    gaps, missing_as = _missing_cells(column, held, own)
    present = [cell for cell in held if cell < column.missing_cell]
    run = (0, -1)
    if column.numeric:
        run = _run(context, row, box, i)
        fields, present = _range(context, i, run, present, row.values[i])
    else:
        fields = _categories(column, present, row.values[i], own)
    if len(present) + len(gaps) < len(held) or (
        column.numeric and (column.levels or not layout.ranged[i])
    ):
        clear_column(layout, box, i)
        for first, last in [run] * (run[0] <= run[1]) + [(cell, cell) for cell in present + gaps]:
            add_cells(layout, box, i, first, last)
    return Condition(
        column.name,
        missing=bool(gaps),
        missing_as=missing_as,
        position=None if column.dummies else column.position,
        dummies=column.dummies,
        concept=context.concept_of(i),
        **fields,
    )


def _missing_cells(column: Column, held: list[int], own: int) -> tuple[list[int], tuple[str, ...]]:
    """Admit all spellings of missing or none, unless the row needs just some."""
    gaps = [cell for cell in held if cell >= column.missing_cell]
    if not gaps or len(gaps) == column.accepted[column.missing_cell :].sum():
        return gaps, ()
    if own < column.missing_cell:
        return [], ()
    return gaps, tuple(column.spellings[cell - column.missing_cell] for cell in gaps)


def _categories(column: Column, present: list[int], value: Any, own: int) -> dict[str, Any]:
    inside = set(present)
    names = tuple(column.levels[cell] for cell in present if cell < column.unseen_cell)
    unseen = column.unseen_cell in inside
    if unseen or (names and column.unseen and column.unseen_cell in column.rejected):
        taken = inside | column.rejected
        others = tuple(level for cell, level in enumerate(column.levels) if cell not in taken)
        if len(others) < len(names) or column.dummies:
            return {"excluded": others}
    return {"categories": (*names, value) if unseen and own == column.unseen_cell else names}


def _run(context: Context, row: Row, box: np.ndarray, i: int) -> tuple[int, int]:
    """Return the first and last of the box's intervals that adjoin the row's value."""
    layout, column, value = context.ensemble.layout, context.ensemble.columns[i], row.values[i]
    if layout.ranged[i] and not column.levels:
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


def _range(
    context: Context, i: int, run: tuple[int, int], present: list[int], value: float
) -> tuple[dict[str, Any], list[int]]:
    """Return a numeric condition's fields, and the cells of the levels that it admits."""
    column = context.ensemble.columns[i]
    levels = dict(enumerate(column.levels, len(column.uppers)))
    if run[0] > run[1]:
        return {"categories": tuple(levels[cell] for cell in present)}, present
    low, high = float(column.lowers[run[0]]), float(column.uppers[run[1]])
    if low in column.levels and column.cell_of(low) not in present:
        low = after(low)
    if after(high) in column.levels and column.cell_of(after(high)) in present:
        high = after(high)
    lower, upper = _short_end(context, i, low, -1, value), _short_end(context, i, high, 1, value)
    if lower > upper:  # there is no row inside to hold them apart
        lower, upper = low, high
    within = {cell: level for cell, level in levels.items() if lower <= level <= upper}
    return {
        "lower": None if lower == -math.inf else lower,
        "upper": None if upper == math.inf else upper,
        "excluded": tuple(level for cell, level in within.items() if cell not in present),
    }, [cell for cell in present if cell in within]


def _short_end(context: Context, i: int, end: float, side: int, value: float) -> float:
    """Move an end of a range inwards to a short decimal, losing no background row nor the row."""
    if math.isinf(end):
        return end
    short, observed = _usual_end(context, i, end, side), context.ensemble.observed[i]
    return _shortest_end(observed, end, side, value) if side * value > side * short else short


@once_per_explainer
def _usual_end(context: Context, i: int, end: float, side: int) -> float:
    return _shortest_end(context.ensemble.observed[i], end, side, math.nan)


def _shortest_end(observed: Observed, end: float, side: int, value: float) -> float:
    # Worked out for an upper end. A lower end is mirrored.
    at = observed.distinct.searchsorted(end if side > 0 else before(end), side="right")
    last = observed.distinct[max(at - 1, 0) : at] if side > 0 else observed.distinct[at : at + 1]
    end = side * end
    least = end - _ROUNDING * observed.spread
    least = max(
        min(least, math.floor(end)) if observed.whole else least, *(side * last).tolist(), -math.inf
    )
    least = max(least, side * value) if value == value else least
    if observed.whole and least <= math.floor(end):
        end = float(math.floor(end))
    return side * shortest_decimal(min(least, end), end, end) + 0.0
