"""The most that some columns can move a score: between a pair that shows it, and a proved bound."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, MASK
from whytree._engine.branch import Prover
from whytree._engine.neighbours import sums_after_moves
from whytree._engine.route import sums_of
from whytree._methods.checks.pairs import PairCells, PairProver, pair_of, real_starts
from whytree._methods.checks.procedure import Scope
from whytree._models.examples import Climb, Example, near_real_row, row_blocks
from whytree._models.pair_claims import NoFall, PairClaim, SameClass, as_raw_rows
from whytree._models.quantity import Quantity
from whytree._models.twin import PairTrees, Twin
from whytree._running import Deadline
from whytree._statements.claims import Promise
from whytree._statements.conditions import Pair

_FEW = 4  # with no more distinct values than this, each pair of them gets its own trees
_QUICK = 5_000_000  # work that is always spent to make the bracket exact
_CLOSE = 0.01  # after that, a bracket this narrow will do
_CACHED_NODES = 200_000  # on trees this large, work takes about twice as long
_STRIDE = 0.6  # the share of the bracket that one proof tries to cut off
_AIM = 0.098  # the bracket to aim for. A proof that would end a little short of it goes for it
_OVERTIME = 2.5  # until the bracket is that narrow, the budget is so many times larger
_SPLIT_NODES = 150_000  # a part with larger trees is halved, since most halves need little proof
_STARTS = 5  # rows from which a local search starts


@dataclass(eq=False)
class Bracket:
    """One quantity's fall from the first input to the second, within one part of the pairs."""

    quantity: Quantity
    part: PairCells
    difference: PairTrees
    climb: Climb
    ceiling: float  # of the undivided fall
    fall: float = 0.0  # at `point`
    point: np.ndarray | None = None

    @classmethod
    def of(cls, twin: Twin, quantity: Quantity, part: PairCells, deadline: Deadline) -> "Bracket":
        """Start from the sum of each tree's largest fall."""
        difference = twin.rise(twin.box(*part), quantity.scale.weights)
        climb = Climb(difference.trees, twin.cells(*part), lambda sums: sums[:, 0], deadline)
        return cls(quantity, part, difference, climb, -difference.least)

    def offer(self, point: np.ndarray) -> None:
        """Climb from a point, and keep the end if it is the best so far."""
        point = self.climb.descend(point, -math.inf)[0]
        fall = -float(sums_of(self.difference.trees, point[None])[0, 0])
        if fall > self.fall:
            self.point = point
            self.fall = fall

    def halves(self, twin: Twin) -> "list[Bracket]":
        """Split the longest run of intervals, if the trees are large and there is one."""
        ordered = twin.trees.layout.ordered[twin.columns]
        runs = {
            (side, at): np.flatnonzero(flags[: ordered[at]])
            for side, cells in enumerate(self.part)
            for at, flags in enumerate(cells)
        }
        side, at = max(runs, key=lambda place: len(runs[place]))
        run = runs[side, at]
        if len(run) < 2 or len(self.difference.trees.nodes) <= _SPLIT_NODES:
            return []
        flags = self.part[side][at]
        lower = np.arange(len(flags)) < run[len(run) // 2]
        found = []
        for half in (lower, ~lower):
            sides = [list(cells) for cells in self.part]
            sides[side][at] = flags & half
            new = Bracket.of(twin, self.quantity, PairCells(*sides), self.climb.deadline)
            found.append(replace(new, ceiling=min(new.ceiling, self.ceiling)))
        return found


def parts_of(twin: Twin) -> list[PairCells]:
    """Return parts that hold all pairs. Between few values, the trees of a difference are small."""
    choices = [_distinct_cells(twin, i) for i in twin.columns]
    if math.prod(map(len, choices)) > _FEW:
        return [PairCells(twin.free, twin.free)]
    parts = []
    for first, second in combinations(map(twin.only, product(*choices)), 2):
        parts += [PairCells(first, second), PairCells(second, first)]
    return parts


def _narrow(twin: Twin, brackets: list[Bracket], budget: float, deadline: Deadline) -> None:
    """Lower the highest ceiling, or raise the largest fall, until they meet or the budget ends."""
    work = 0.0
    quick = True
    while brackets and not deadline.passed:
        top = max(brackets, key=lambda bracket: bracket.ceiling)
        found = max(bracket.fall for bracket in brackets)
        gap = top.ceiling - found
        wide = top.ceiling > (1 + _AIM) * found
        left = (_OVERTIME if wide else 1) * budget - work
        if gap <= 0 or left <= 0 or (work > _QUICK and gap <= _CLOSE * found):
            return
        if not quick and (halves := top.halves(twin)):
            top.ceiling = 0.0  # it stays for its example, and its halves take over the proof
            brackets += halves
            work += len(twin.trees.nodes)
            continue
        exact = quick or gap <= _CLOSE * found
        level = found if exact else top.ceiling - _STRIDE * gap
        if wide and not exact and level < (1 + 1.5 * _AIM) * found:
            level = (1 + _AIM) * found
        prover = Prover(top.difference.forest.trees, deadline.left)
        if top.point is not None:
            prover.point[:] = top.point
        slowness = 1 + len(top.difference.trees.nodes) / _CACHED_NODES
        allowed = (min(_QUICK, left) if exact else left) / slowness
        outcome = prover.prove([top.difference.at_least(-level)], twin.box(*top.part), allowed)
        work += slowness * prover.work
        if outcome == "proved":
            top.ceiling = level
        elif outcome == "refuted":
            top.offer(twin.join(twin.split(prover.point)))
        else:
            quick = False


def _distinct_cells(twin: Twin, column: int) -> list[int]:
    """List allowed cells of which no two go the same way at every node, the commonest first."""
    trees = twin.region.ensemble.trees
    allowed = twin.region.columns[column]
    counts = allowed.observed.counts[allowed.listed_cells]
    cells = allowed.listed_cells[np.argsort(-counts, kind="stable")]
    tests = np.unique(trees.nodes[trees.nodes[:, COLUMN] == column][:, [CUT, MASK]], axis=0)
    distinct: dict[bytes, int] = {}
    for cell in cells.tolist():
        bit = cell - int(trees.layout.ranged[column])
        if bit < 0:
            left = cell <= tests[:, 0]
        else:
            left = (trees.masks[tests[:, 1] + (bit >> 6)] >> (bit & 63)) & 1 == 1
        distinct.setdefault(left.tobytes(), cell)
        if len(distinct) > _FEW:
            break
    return [*distinct.values()]


class EffectSize(NamedTuple):
    """The fields of `Influence` that are about the size of the effect."""

    subject: Promise
    unit: str
    largest: float
    bound: float
    pair: Pair | None
    on_rows: tuple[float, ...]


def largest_effect(scope: Scope, twin: Twin, quantities: Sequence[Quantity]) -> EffectSize:
    """Bracket the largest effect on any of these quantities' additive scores."""
    if not quantities[0].additive:
        each = [_on_output(scope, twin, quantity, 1 / len(quantities)) for quantity in quantities]
        bound = max(effect.bound for effect in each)
        return max(each, key=lambda effect: effect.largest)._replace(bound=bound)
    trees = scope.region.ensemble.trees
    parts = parts_of(twin)
    brackets: list[Bracket] = []
    on_rows: dict[Quantity, np.ndarray] = {}
    for quantity in quantities:
        starts, on_rows[quantity] = on_real_rows(scope, twin, quantity, 0.5 / len(quantities))
        starts = starts[: len(on_rows[quantity])]
        for part in parts:
            bracket = Bracket.of(twin, quantity, part, scope.deadline)
            if len(bracket.difference.trees.roots):
                brackets.append(bracket)
                inside = twin.into(starts, *part)
                for row in sums_of(bracket.difference.trees, inside)[:, 0].argsort()[:_STARTS]:
                    bracket.offer(inside[row])
    _narrow(twin, brackets, scope.budget, scope.deadline)
    best = max(brackets, key=lambda bracket: bracket.fall, default=None)
    quantity = quantities[0] if best is None else best.quantity
    pair, largest = (None, 0.0) if best is None else _example(scope, twin, best)
    ceilings = [b.ceiling + twin.allowance(b.quantity.scale.weights) for b in brackets]
    bound = max(largest, max(ceilings, default=0.0) / trees.divisor)
    effects = tuple(on_rows[quantity].tolist())
    return EffectSize(quantity.subject, quantity.unit, largest, bound, pair, effects)


def in_real_rows(
    scope: Scope, twin: Twin, quantities: Sequence[Quantity], effect: EffectSize
) -> EffectSize:
    """Keep the bound, but show the effect in a real row, whose derived values are its own."""
    found = [(one, *on_real_rows(scope, twin, one, 1 / len(quantities))) for one in quantities]
    quantity, starts, effects = max(found, key=lambda one: one[2].max())
    row = effects.argmax()
    claim = _shown(quantity)
    on_cells = pair_of(twin, Example(int(scope.real_rows[row]), starts[row]), claim)
    pair = as_raw_rows(claim, on_cells) if effects[row] > 0 else None
    largest = 0.0 if pair is None else float(effects[row])
    on_rows = tuple(effects.tolist())
    return effect._replace(subject=quantity.subject, largest=largest, pair=pair, on_rows=on_rows)


def _on_output(scope: Scope, twin: Twin, quantity: Quantity, share: float) -> EffectSize:
    """Measure on the output itself. Unless no tree differs, only its whole range bounds it."""
    everything = PairCells(twin.free, twin.free)
    unit = "probability" if quantity.is_share else "output"
    unit = "raw score" if quantity.subject.kind == "class" else unit
    starts, effects = on_real_rows(scope, twin, quantity, share / 2)
    climb = PairProver(twin, NoFall(quantity, 0.0), scope.deadline).climb(everything)
    ends = {row: climb.descend(starts[row], -math.inf) for row in (-effects).argsort()[:_STARTS]}
    row = min(ends, key=lambda row: ends[row][1])
    high, low = quantity.values(sums_of(quantity.ensemble.trees, twin.split(ends[row][0])))
    found = Example(int(scope.real_rows[row]), ends[row][0])
    largest = max(float(high - low), 0.0)
    pair = pair_of(twin, found, _shown(quantity)) if largest else None
    differs = twin.agreement(twin.box(*everything), np.ones(twin.slots, bool)).least < 0
    bound = quantity.spread if differs else 0.0
    return EffectSize(quantity.subject, unit, largest, bound, pair, tuple(effects.tolist()))


def on_real_rows(
    scope: Scope, twin: Twin, quantity: Quantity, share: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Move each column in turn to a row's highest and lowest score. Return those, and the gaps.

    There are gaps only for the rows that a share of the time was enough for, and for the first.
    """
    ensemble = scope.region.ensemble
    score = quantity.effect_scores
    highs = scope.region.nearest(ensemble.points[scope.real_rows])
    lows = highs.copy()
    gaps = np.zeros(len(highs))
    done = 1
    widest = max(twin.columns, key=lambda i: ensemble.columns[i].size)
    for block in row_blocks(len(highs), ensemble.trees, widest, scope.deadline.share(share)):
        for i in twin.columns:
            cells = scope.region.columns[i].listed_cells
            for side, pick in ((highs, np.argmax), (lows, np.argmin)):
                sums = sums_after_moves(ensemble.trees, side[block], [i])[:, cells]
                scores = score(sums.reshape(-1, twin.slots)).reshape(-1, len(cells))
                side[block, i] = cells[pick(scores, axis=1)]
        high, low = (score(sums_of(ensemble.trees, side[block])) for side in (highs, lows))
        gaps[block] = high - low
        done = block.stop
    return np.hstack([highs, lows[:, twin.columns]]), gaps[:done]


def _example(scope: Scope, twin: Twin, best: Bracket) -> tuple[Pair | None, float]:
    """Return the pair with the largest effect, as near to a real row as that allows."""
    if best.point is None:
        return None, 0.0
    quantity = best.quantity
    limit = best.difference.grain / 2 - best.fall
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


def _shown(quantity: Quantity) -> PairClaim:
    """Return a claim whose answers show an effect: numbers, if the model gives any."""
    return SameClass(quantity) if quantity.subject.kind == "class" else NoFall(quantity, 0.0)
