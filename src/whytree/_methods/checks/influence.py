"""What some columns can do to the model's answer, with all others held.

There are two measures: the rows whose answer they can flip, and the most that they can move a
score, which is bracketed between a pair of rows that shows it and a proved bound.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.tables import plain
from whytree._engine.arrays import COLUMN, CUT, MASK
from whytree._engine.boxes import holds_cell, point_box
from whytree._engine.branch import Prover
from whytree._engine.build import skipping
from whytree._engine.neighbours import sums_after_moves
from whytree._engine.route import keep_paths, sums_of
from whytree._errors import InputError
from whytree._methods.checks.measures import Influence
from whytree._methods.checks.options import InfluenceOptions, NoInfluenceOptions
from whytree._methods.checks.pairs import (
    PairCells,
    PairProver,
    PairSearch,
    Witness,
    pair_of,
    real_starts,
)
from whytree._methods.checks.procedure import Scope, columns_named, run_check
from whytree._methods.checks.verdict import PairVerdict
from whytree._models.context import Context, row_sums
from whytree._models.deciding import decide
from whytree._models.ensemble import Ensemble
from whytree._models.examples import Climb, Example, likely_value, near_real_row, row_blocks
from whytree._models.goals import ModelClaim
from whytree._models.outputs import ClassOutput
from whytree._models.pair_claims import NoFall, PairClaim, SameClass, as_raw_rows
from whytree._models.quantity import Quantity, checked_tolerance
from whytree._models.rows import ParsedRows, read_table
from whytree._models.twin import PairTrees, Twin
from whytree._proofs.assumptions import doubts, without_unset
from whytree._proofs.groups import always_set, grouped_for_table, groups_of
from whytree._proofs.questions import Question, default_tolerance
from whytree._proofs.written import listed, named_quantities
from whytree._running import Deadline
from whytree._statements.claims import Promise
from whytree._statements.conditions import Pair
from whytree._types import Table

_FEW = 4  # with no more distinct values than this, each pair of them gets its own trees
_QUICK = 5_000_000  # work that is always spent to make the bracket exact
_CLOSE = 0.01  # after that, a bracket this narrow will do
_CACHED_NODES = 200_000  # on trees this large, work takes about twice as long
_STRIDE = 0.35  # the share of the bracket that one proof tries to cut off
_STARTS = 5  # rows from which a local search starts


def influence(
    context: Context, options: InfluenceOptions, names: str | Sequence[str], X: "Table | None"
) -> Influence:
    """See `Explainer.influence`."""
    moving = _whole_groups(context, names)
    context = grouped_for_table(context, X, moving)
    columns = columns_named(context, moving)
    context, left_out = _without_unset_groups(context, columns, X)
    context.ensemble.check_move_alone(columns, "Influence")
    quantities = named_quantities(Question.about(context, options), options.label)
    tolerance = options.tolerance
    about = quantities[0].subject
    if tolerance is None and not isinstance(quantities[0].output, ClassOutput):
        tolerance = default_tolerance(context, about.output, about.time)
    claim = _unchanged(quantities, tolerance)
    scope = Scope.of(context, options)
    if causes := doubts(scope.region):
        raise InputError(" ".join(causes))
    ensemble = scope.region.ensemble
    if X is None:
        rows = ParsedRows(ensemble.values, ensemble.points)
        index = pd.RangeIndex(len(rows))
    else:
        rows, index = read_table(context, X, probabilities=claim.subject.kind == "probability")
    # The flips get most of any time limit, and the largest effect what is left.
    flips = _flips(replace(scope, deadline=scope.deadline.share(0.8)), claim, columns, rows)
    twin = Twin(scope.region, columns)
    effect = _largest_effect(scope, twin, quantities)
    if not ensemble.independent:
        effect = _in_real_rows(scope, twin, quantities, effect)
    return Influence(
        columns=tuple(ensemble.columns[i].name for i in columns),
        flips=flips.found | flips.undecided,
        undecided=flips.undecided,
        index=index,
        answer=claim.subject,
        tolerance=claim.tolerance,
        subject=effect.subject,
        unit=effect.unit,
        largest=effect.largest,
        bound=effect.bound,
        pair=effect.pair,
        domain=options.domain,
        caveats=(*scope.caveats, *left_out),
        fingerprint=ensemble.fingerprint,
        _effects=effect.on_rows,
        _class_names=context.class_names,
    )


def _whole_groups(context: Context, names: Any) -> list[Any]:
    """List the columns that a user named, with a group in place of all its dummies."""
    found = listed(names)
    for group in groups_of(context):
        if set(group.dummy_names) <= set(map(str, found)):
            found = [group.name if name in group.dummy_names else name for name in found]
    return found


def _without_unset_groups(
    context: Context, moving: Sequence[int], X: "Table | None"
) -> tuple[Context, list[str]]:
    """Let a group that always has a dummy set move only among those. Return the caveat, too."""
    ensemble = context.ensemble
    full = [i for i in moving if always_set(ensemble, i)]
    if full and X is not None:
        points = read_table(context, X)[0].points
        full = [i for i in full if ensemble.columns[i].unseen_cell not in points[:, i]]
    if not full:
        return context, []
    columns = [*ensemble.columns]
    for i in full:
        columns[i] = replace(columns[i], rejected=columns[i].rejected | {columns[i].unseen_cell})
    narrowed = replace(ensemble, schema=replace(ensemble.schema, columns=tuple(columns)))
    return replace(context, ensemble=narrowed), [without_unset(columns[i] for i in full)]


def no_influence(
    context: Context, options: NoInfluenceOptions, names: str | Sequence[str]
) -> PairVerdict:
    """Prove that these columns alone change no class, or move no number beyond a tolerance."""
    moving = _whole_groups(context, names)

    def search_in(scope: Scope) -> NoInfluenceSearch:
        columns = columns_named(scope.context, moving)
        scope.context.ensemble.check_settable(columns)
        quantities = named_quantities(Question.about(scope.context, options), options.label)
        claim = _unchanged(quantities, options.tolerance)
        if options.label is not None and isinstance(claim, SameClass):
            raise InputError(
                "label picks the probability that a tolerance limits. Give both, or neither."
            )
        return NoInfluenceSearch(scope, claim, columns, None)

    where = {} if options.where is None else options.where
    return run_check(context, options, where, search_in, moving)


@dataclass(frozen=True, eq=False)
class NoInfluenceSearch(PairSearch):
    """A search for two inputs with different answers."""

    def blank(self) -> PairVerdict:
        """See `PairSearch`."""
        return replace(super().blank(), _class_names=self.scope.context.class_names)

    def among_cells(self, blank: PairVerdict) -> PairVerdict:
        """Look for a change in the real rows, and then among all inputs."""
        scope = self.scope
        claim = self.claim
        columns = self.columns
        ensemble = scope.region.ensemble
        twin = Twin(scope.region, columns)
        rows = ParsedRows(ensemble.values, ensemble.points).take(scope.real_rows)
        flips = _flips(scope, claim, columns, rows)
        tried = int((~flips.undecided).sum())
        verdict = replace(blank, rows_tried=tried, rows_broken=int(flips.found.sum()))
        prover = PairProver(twin, claim, scope.deadline)
        if flips.found.any():
            places = np.flatnonzero(flips.found)
            seen = [ensemble.observed[i].counts[flips.points[places, i]] for i in columns]
            place = places[np.min(seen, axis=0).argmax()]  # a change to common values says the most
            point = twin.join(np.array([rows.points[place], flips.points[place]]))
            found = Example(int(scope.real_rows[place]), point)
        else:
            status = prover.run(_parts_of(twin), scope.budget)
            if prover.witness is None:
                return replace(verdict, status=status)
            found = prover.for_people(prover.witness, scope.realistic)
        pair = pair_of(twin, found, claim)
        if isinstance(claim, SameClass):
            return replace(verdict, status="refuted", pair=pair)
        first, second = pair.predictions
        inputs = twin.split(found.point)
        falling = twin.join(
            inputs[np.argsort(-claim.quantity.values(sums_of(ensemble.trees, inputs)))]
        )
        worst = prover.worst_fall(Witness(falling, PairCells(twin.free, twin.free)))
        return replace(verdict, status="refuted", pair=pair, worst=max(worst, abs(first - second)))


def _unchanged(quantities: Sequence[Quantity], tolerance: float | None) -> PairClaim:
    """Return the claim that the answer stays. Taken both ways, "no fall" says that."""
    quantity = quantities[0]
    if isinstance(quantity.output, ClassOutput):
        if tolerance is None:
            return SameClass(quantity)
        if not quantity.output.probabilities:
            raise InputError(
                "tolerance needs a probability that follows one sum of leaves, and this model's do "
                "not (a softmax mixes all classes). Leave it out, to ask about the class."
            )
        if len(quantities) > 1:
            raise InputError("With more than two classes, tolerance needs a label.")
    return NoFall(quantity, checked_tolerance(0 if tolerance is None else tolerance, [quantity]))


class Flips(NamedTuple):
    """Per row: whether a change was confirmed, whether the search ended too soon, and its point."""

    found: np.ndarray
    undecided: np.ndarray
    points: np.ndarray


def _flips(scope: Scope, claim: PairClaim, columns: Sequence[int], rows: ParsedRows) -> Flips:
    """Search, row by row, the box in which only these columns are free."""
    region = scope.region
    ensemble = region.ensemble
    flags = [
        a.cells if i in columns else np.ones_like(a.cells) for i, a in enumerate(region.columns)
    ]
    prover = Prover(skipping(ensemble.trees, flags), scope.deadline.left)
    entry = ensemble.layout.entry
    free = np.concatenate([np.arange(entry[i], entry[i + 1]) for i in columns])

    @cache
    def value_of(i: int, cell: int) -> Any:
        return likely_value(region.columns[i], cell, region.columns[i].observed.median)

    def settled(point: np.ndarray) -> np.ndarray:
        point = point.copy()
        for i in columns:
            point[i] += flags[i][point[i] :].argmax()
        return point

    def ask(values: Sequence[np.ndarray], points: np.ndarray) -> np.ndarray:
        return claim.answers(ensemble.schema.model_input(ensemble.schema.frame(values)), points)

    def changes(places: np.ndarray, points: np.ndarray) -> np.ndarray:
        values = [held[places] for held in rows.values]
        for i in columns:
            values[i][:] = [value_of(i, cell) for cell in points[:, i].tolist()]
        own = answers[places]
        moved = ask(values, points)
        return claim.broken(own, moved) | claim.broken(moved, own)

    def holds(place: int, point: np.ndarray) -> bool:
        point = settled(point)
        alike = _surely_alike(ensemble, rows.points[place], point)
        return alike or not changes(np.array([place]), point[None])[0]

    points = rows.points.copy()
    found, proved = np.zeros((2, len(rows)), bool)
    answers = ask(rows.values, rows.points) if len(rows) else np.empty(0)
    for place, point in enumerate(rows.points):
        if prover.late:
            break
        same = ModelClaim.of(scope.context, claim.around(plain(answers[place])))
        box = point_box(ensemble.layout, point)
        box[free] = region.box[free]
        prover.point[:] = point
        outcome = decide(same, prover, box, scope.budget, partial(holds, place))
        found[place] = outcome == "refuted"
        proved[place] = outcome == "proved"
        if found[place]:
            points[place] = settled(prover.point)
    if found.any():
        found[found] = changes(np.flatnonzero(found), points[found])
    return Flips(found, ~(found | proved), points)


def _surely_alike(ensemble: Ensemble, point: np.ndarray, other: np.ndarray) -> bool:
    """Equal sums show that the answers are equal only where they are the library's, bit for bit."""
    if ensemble.forest.replayable:
        return np.array_equal(row_sums(ensemble, point), row_sums(ensemble, other))
    same_leaves = ensemble.whole.copy()
    keep_paths(ensemble.trees, point, ensemble.trees.roots, same_leaves)
    moved = np.flatnonzero(point != other).tolist()
    return all(holds_cell(ensemble.layout, same_leaves, i, int(other[i])) for i in moved)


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


def _parts_of(twin: Twin) -> list[PairCells]:
    """Return parts that hold all pairs. Between few values, the trees of a difference are small."""
    choices = [_distinct_cells(twin, i) for i in twin.columns]
    if math.prod(map(len, choices)) > _FEW:
        return [PairCells(twin.free, twin.free)]
    pairs = [*combinations(map(twin.only, product(*choices)), 2)]
    return [
        PairCells(a, b) for first, second in pairs for a, b in ((first, second), (second, first))
    ]


def _narrow(twin: Twin, brackets: Sequence[Bracket], budget: float, deadline: Deadline) -> None:
    """Lower the highest ceiling, or raise the largest fall, until they meet or the budget ends."""
    work = 0.0
    quick = True
    while brackets and work < budget and not deadline.passed:
        top = max(brackets, key=lambda bracket: bracket.ceiling)
        found = max(bracket.fall for bracket in brackets)
        gap = top.ceiling - found
        if gap <= 0 or (work > _QUICK and gap <= _CLOSE * found):
            return
        exact = quick or gap <= _CLOSE * found
        level = found if exact else top.ceiling - _STRIDE * gap
        prover = Prover(top.difference.forest.trees, deadline.left)
        if top.point is not None:
            prover.point[:] = top.point
        slowness = 1 + len(top.difference.trees.nodes) / _CACHED_NODES
        allowed = (min(_QUICK, budget - work) if exact else budget - work) / slowness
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
    cells = allowed.listed_cells[
        np.argsort(-allowed.observed.counts[allowed.listed_cells], kind="stable")
    ]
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


def _largest_effect(scope: Scope, twin: Twin, quantities: Sequence[Quantity]) -> EffectSize:
    """Bracket the largest effect on any of these quantities' additive scores."""
    if not quantities[0].additive:
        each = [_on_output(scope, twin, quantity) for quantity in quantities]
        bound = max(effect.bound for effect in each)
        return max(each, key=lambda effect: effect.largest)._replace(bound=bound)
    trees = scope.region.ensemble.trees
    parts = _parts_of(twin)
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
    _narrow(twin, brackets, scope.budget, scope.deadline)
    best = max(brackets, key=lambda bracket: bracket.fall, default=None)
    quantity = quantities[0] if best is None else best.quantity
    pair, largest = (None, 0.0) if best is None else _example(scope, twin, best)
    ceilings = [b.ceiling + twin.allowance(b.quantity.scale.weights) for b in brackets]
    bound = max(largest, max(ceilings, default=0.0) / trees.divisor)
    effects = tuple(on_rows[quantity].tolist())
    return EffectSize(quantity.subject, quantity.unit, largest, bound, pair, effects)


def _in_real_rows(
    scope: Scope, twin: Twin, quantities: Sequence[Quantity], effect: EffectSize
) -> EffectSize:
    """Keep the bound, but show the effect in a real row, whose derived values are its own."""
    found = [(quantity, *_on_real_rows(scope, twin, quantity)) for quantity in quantities]
    quantity, starts, effects = max(found, key=lambda one: one[2].max())
    row = effects.argmax()
    claim = _shown(quantity)
    on_cells = pair_of(twin, Example(int(scope.real_rows[row]), starts[row]), claim)
    pair = as_raw_rows(claim, on_cells) if effects[row] > 0 else None
    largest = 0.0 if pair is None else float(effects[row])
    on_rows = tuple(effects.tolist())
    return effect._replace(subject=quantity.subject, largest=largest, pair=pair, on_rows=on_rows)


def _on_output(scope: Scope, twin: Twin, quantity: Quantity) -> EffectSize:
    """Measure on the output itself. Unless no tree differs, only its whole range bounds it."""
    everything = PairCells(twin.free, twin.free)
    unit = "probability" if quantity.is_share else "output"
    unit = "raw score" if quantity.subject.kind == "class" else unit
    starts, effects = _on_real_rows(scope, twin, quantity)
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


def _on_real_rows(scope: Scope, twin: Twin, quantity: Quantity) -> tuple[np.ndarray, np.ndarray]:
    """Move each column in turn to a row's highest and lowest score. Return those, and the gaps."""
    ensemble = scope.region.ensemble
    score = quantity.effect_scores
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
