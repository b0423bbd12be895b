"""The largest effect of some columns: its bracket, and two rows that show it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree._engine.moves import sums_after_moves
from whytree._engine.route import sums_of
from whytree._methods.checks.brackets import Bracket, narrow, parts_of
from whytree._methods.checks.pairs import PairSearch, Part, pair_of, real_starts
from whytree._methods.checks.quantity import MixedQuantity, Quantity
from whytree._methods.checks.statements import NoFall, SameClass, Statement
from whytree._methods.checks.twin import Twin
from whytree._methods.derived.pairs import whole_pair
from whytree._methods.examples import Example, near_real_row, row_blocks
from whytree._methods.scope import Scope
from whytree._results.claim import Promise
from whytree._results.pair_verdict import Pair

_STARTS = 5


class Effect(NamedTuple):
    """The fields of `Influence` that are about the size of the effect."""

    subject: Promise
    unit: str
    largest: float
    bound: float
    pair: Pair | None
    on_rows: tuple[float, ...]


def largest_effect(scope: Scope, twin: Twin, quantities: Sequence[Quantity]) -> Effect:
    """Bracket the largest effect on any of these quantities' additive scores."""
    mixed = [_on_formula(scope, twin, q) for q in quantities if isinstance(q, MixedQuantity)]
    if mixed:
        bound = max(effect.bound for effect in mixed)
        return max(mixed, key=lambda effect: effect.largest)._replace(bound=bound)
    trees, parts = scope.region.ensemble.trees, parts_of(twin)
    brackets: list[Bracket] = []
    on_rows: dict[Quantity, np.ndarray] = {}
    for quantity in quantities:
        starts, on_rows[quantity] = _on_real_rows(scope, twin, quantity)
        for part in parts:
            bracket = Bracket.of(twin, quantity, part, scope.deadline)
            if len(bracket.difference.trees.roots):
                brackets.append(bracket)
                inside = twin.into(starts, *part)
                for row in sums_of(bracket.difference.trees, inside)[:, 0].argsort()[:_STARTS]:
                    bracket.offer(inside[row])
    narrow(twin, brackets, scope.budget, scope.deadline)
    best = max(brackets, key=lambda bracket: bracket.fall, default=None)
    quantity = quantities[0] if best is None else best.quantity
    pair, largest = (None, 0.0) if best is None else _example(scope, twin, best)
    ceilings = [b.ceiling + twin.allowance(b.quantity.scale.weights) for b in brackets]
    bound = max(largest, max(ceilings, default=0.0) / trees.divisor)
    effects = tuple(on_rows[quantity].tolist())
    return Effect(quantity.subject, quantity.unit, largest, bound, pair, effects)


def in_real_rows(
    scope: Scope, twin: Twin, quantities: Sequence[Quantity], effect: Effect
) -> Effect:
    """Keep the bound, but show the effect in a real row, whose derived values are its own."""
    found = [(quantity, *_on_real_rows(scope, twin, quantity)) for quantity in quantities]
    quantity, starts, effects = max(found, key=lambda one: one[2].max())
    row, statement = effects.argmax(), _shown(quantity)
    free = pair_of(twin, Example(int(scope.real_rows[row]), starts[row]), statement)
    fields = {"source_row": free.source_row, "changes": free.changes, "moves": free.moves}
    values = scope.region.ensemble.schema.read_table(free._rows)
    pair = whole_pair(statement, values, **fields) if effects[row] > 0 else None
    largest = 0.0 if pair is None else float(effects[row])
    on_rows = tuple(effects.tolist())
    return effect._replace(subject=quantity.subject, largest=largest, pair=pair, on_rows=on_rows)


def _on_formula(scope: Scope, twin: Twin, quantity: MixedQuantity) -> Effect:
    """Measure on the output itself. Unless no tree differs, only its whole range bounds it."""
    everything = Part(twin.free, twin.free)
    unit = "probability" if quantity.is_share else "output"
    unit = "raw score" if quantity.subject.kind == "class" else unit
    starts, effects = _on_real_rows(scope, twin, quantity)
    climb = PairSearch(twin, NoFall(quantity, 0.0), scope.deadline).climb(everything)
    ends = {row: climb.descend(starts[row], -math.inf) for row in (-effects).argsort()[:_STARTS]}
    row = min(ends, key=lambda row: ends[row][1])
    high, low = quantity.values(sums_of(quantity.ensemble.trees, twin.split(ends[row][0])))
    found, largest = Example(int(scope.real_rows[row]), ends[row][0]), max(float(high - low), 0.0)
    pair = pair_of(twin, found, _shown(quantity)) if largest else None
    differs = twin.agreement(twin.box(*everything), np.ones(twin.slots, bool)).least < 0
    bound = quantity.spread if differs else 0.0
    return Effect(quantity.subject, unit, largest, bound, pair, tuple(effects.tolist()))


def _on_real_rows(scope: Scope, twin: Twin, quantity: Quantity) -> tuple[np.ndarray, np.ndarray]:
    """Move each column in turn to a row's highest and lowest score. Return those, and the gaps."""
    ensemble = scope.region.ensemble
    score = quantity.values if isinstance(quantity, MixedQuantity) else quantity.scale.of
    highs = scope.region.nearest(ensemble.points[scope.real_rows])
    lows = highs.copy()
    for i in twin.columns:
        cells = scope.region.columns[i].listed_cells
        for block in row_blocks(len(highs), ensemble.trees, i, scope.deadline):
            for side, pick in ((highs, np.argmax), (lows, np.argmin)):
                sums = sums_after_moves(ensemble.trees, side[block], [i])[:, cells]
                scores = score(sums.reshape(-1, twin.slots)).reshape(-1, len(cells))
                side[block, i] = cells[pick(scores, axis=1)]
    gaps = score(sums_of(ensemble.trees, highs)) - score(sums_of(ensemble.trees, lows))
    return np.hstack([highs, lows[:, twin.columns]]), gaps


def _example(scope: Scope, twin: Twin, best: Bracket) -> tuple[Pair | None, float]:
    """Return the pair with the largest effect, as near to a real row as that allows."""
    if best.point is None:
        return None, 0.0
    quantity, limit = best.quantity, best.difference.grain / 2 - best.fall
    held = twin.cells(*twin.held(best.point))
    found = near_real_row(
        replace(best.climb, cells=held, margin=lambda sums: sums[:, 0] - limit),
        *real_starts(twin, scope.region, best.point),
        lambda point: sums_of(best.difference.trees, point[None])[0, 0] < limit,
        best.point,
    )
    assert found is not None
    high, low = quantity.scale.of(sums_of(scope.region.ensemble.trees, twin.split(found.point)))
    return pair_of(twin, found, _shown(quantity)), max(float(high - low), 0.0)


def _shown(quantity: Quantity) -> Statement:
    """Return a statement whose answers show an effect: numbers, if the model gives any."""
    return SameClass(quantity) if quantity.subject.kind == "class" else NoFall(quantity, 0.0)
