"""What some columns can do to the model's answer, with all others held.

There are two measures: the rows whose answer they can flip, and the most that they can move a
score, which is bracketed between a pair of rows that shows it and a proved bound. And there are two
claims: that they change no answer, and that they cannot swing a probability past two limits.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.tables import plain
from whytree._engine.boxes import holds_cell, point_box
from whytree._engine.branch import Prover
from whytree._engine.build import skipping
from whytree._engine.route import keep_paths, sums_of
from whytree._errors import InputError
from whytree._methods.checks.largest import (
    EffectSize,
    in_real_rows,
    largest_effect,
    on_real_rows,
    parts_of,
)
from whytree._methods.checks.measures import Influence
from whytree._methods.checks.options import InfluenceOptions, NoInfluenceOptions, NoSwingOptions
from whytree._methods.checks.pairs import (
    NothingMoves,
    PairCells,
    PairProver,
    PairSearch,
    Witness,
    labelled,
    pair_of,
)
from whytree._methods.checks.procedure import Scope, columns_named, run_check
from whytree._methods.checks.suggestion import suggesting, with_least_tolerance
from whytree._methods.checks.unused import Moving
from whytree._methods.checks.verdict import PairVerdict
from whytree._methods.checks.weighing import of_steps
from whytree._methods.checks.weight import Weight
from whytree._models.context import Context, row_sums
from whytree._models.deciding import decide
from whytree._models.ensemble import Ensemble
from whytree._models.examples import Example, likely_value
from whytree._models.goals import ModelClaim
from whytree._models.outputs import ClassOutput
from whytree._models.pair_claims import NoFall, NoSwing, PairClaim, SameClass
from whytree._models.quantity import Quantity, checked_tolerance
from whytree._models.rows import ParsedRows, model_frame, read_in_time
from whytree._models.twin import Twin
from whytree._options import share
from whytree._proofs.assumptions import doubts, without_unset
from whytree._proofs.groups import always_set, grouped_for_table
from whytree._proofs.questions import Question, default_tolerance
from whytree._proofs.written import named_quantities
from whytree._running import Deadline
from whytree._types import Table

_WALKS = 1_000_000  # rows times trees, in one question to the live model
_ROUNDING = 1e-4  # more than our probability can differ from the library's


def influence(
    context: Context, options: InfluenceOptions, names: str | Sequence[str], X: "Table | None"
) -> Influence:
    """See `Explainer.influence`."""
    moving = Moving.of(context, names)
    context = grouped_for_table(context, X, moving.taken)
    columns = columns_named(context, moving.taken) if moving.taken else []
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
        probabilities = claim.subject.kind == "probability"
        rows, index = read_in_time(context, X, probabilities, scope.deadline.share(0.1))
    flips, effect = _measured(scope, claim, quantities, columns, rows)
    undecided = np.pad(flips.undecided, (0, len(index) - len(rows)), constant_values=True)
    return Influence(
        columns=(*moving.unused, *(ensemble.columns[i].name for i in columns)),
        flips=np.pad(flips.found, (0, len(index) - len(rows))) | undecided,
        undecided=undecided,
        index=index,
        answer=claim.subject,
        tolerance=claim.tolerance,
        subject=effect.subject,
        unit=effect.unit,
        largest=effect.largest,
        bound=effect.bound,
        pair=effect.pair and labelled(scope, effect.pair),
        domain=options.domain,
        caveats=(*moving.caveats, *scope.caveats, *left_out),
        fingerprint=ensemble.fingerprint,
        _effects=effect.on_rows,
        _class_names=context.class_names,
    )


def _measured(
    scope: Scope,
    claim: PairClaim,
    quantities: Sequence[Quantity],
    columns: Sequence[int],
    rows: ParsedRows,
) -> tuple["Flips", EffectSize]:
    """Give the flips most of any time limit, and the largest effect what is left."""
    if not columns:
        none = np.zeros(len(rows), bool)
        nothing = EffectSize(quantities[0].subject, quantities[0].unit, 0.0, 0.0, None, ())
        return Flips(none, none, rows.points), nothing
    flips = _flips(replace(scope, deadline=scope.deadline.share(0.7)), claim, columns, rows)
    twin = Twin(scope.region, columns)
    effect = largest_effect(scope, twin, quantities)
    if not scope.region.ensemble.independent:
        effect = in_real_rows(scope, twin, quantities, effect)
    return flips, effect


def _without_unset_groups(
    context: Context, moving: Sequence[int], X: "Table | None"
) -> tuple[Context, list[str]]:
    """Let a group that always has a dummy set move only among those. Return the caveat, too."""
    ensemble = context.ensemble
    full = [i for i in moving if always_set(ensemble, i)]
    if full and X is not None:
        values = ensemble.schema.read_table(model_frame(context, X))
        full = [i for i in full if ensemble.columns[i].unseen[0] not in values[i]]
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

    def with_tolerance(tolerance: float, time_limit: float | None) -> PairVerdict:
        hurried = replace(options, time_limit=time_limit)
        claim_of = partial(_unchanged, tolerance=tolerance)
        return _unmoved(context, hurried, names, claim_of, brief=True)

    verdict = _unmoved(context, options, names, partial(_unchanged, tolerance=options.tolerance))
    if options.label is not None and verdict.tolerance is None:
        raise InputError(
            "label picks the probability that a tolerance limits. Give both, or neither."
        )
    return with_least_tolerance(verdict, context, options.time_limit, with_tolerance)


def no_swing(context: Context, options: NoSwingOptions, names: str | Sequence[str]) -> PairVerdict:
    """See `Explainer.verify_no_swing`."""
    if options.below is None or options.above is None:
        raise InputError("A swing needs both limits, as in below = 0.2 and above = 0.4.")
    below = share("below", options.below, zero=False, one=False)
    above = share("above", options.above, zero=False, one=False)
    if below > above:
        raise InputError(f"below is the lower limit, so it cannot exceed above, {above:g}.")
    verdict = _unmoved(context, options, names, partial(_swing, below, above))

    def with_least_upper_limit(deadline: Deadline) -> PairVerdict | None:
        @cache
        def up_to(percent: int) -> PairVerdict:
            hurried = replace(options, time_limit=deadline.left)
            claim_of = partial(_swing, below, percent / 100)
            return _unmoved(context, hurried, names, claim_of, brief=True)

        assert verdict.pair is not None
        percents = range(math.ceil(100 * max(verdict.pair.predictions)), 100)
        least = bisect_left(percents, True, key=lambda one: up_to(one).status == "proved")
        return up_to(percents[least]) if least < len(percents) else None

    return suggesting(verdict, context, options.time_limit, with_least_upper_limit)


def _swing(below: float, above: float, quantities: Sequence[Quantity]) -> NoSwing:
    quantity = quantities[0]
    if quantity.output.classes:
        quantity = _one_probability(quantities, "A swing")
    if not quantity.is_share:
        raise InputError(
            "A swing is about a probability, and this model gives a number. Use no_influence "
            "with a tolerance or, for a survival forest, give survival_time."
        )
    return NoSwing(quantity, above - below, below, above)


def _unmoved(
    context: Context,
    options: NoInfluenceOptions | NoSwingOptions,
    names: str | Sequence[str],
    claim_of: Callable[[Sequence[Quantity]], PairClaim],
    brief: bool = False,
) -> PairVerdict:
    """Check a claim for all pairs of inputs that differ only in these columns, either way round."""
    moving = Moving.of(context, names)

    def decide_in(scope: Scope) -> PairVerdict:
        quantities = named_quantities(Question.about(scope.context, options), options.label)
        if not moving.taken:
            return NothingMoves(scope, claim_of(quantities), [], None).run()
        columns = columns_named(scope.context, moving.taken)
        scope.context.ensemble.check_settable(columns)
        return NoInfluenceSearch(scope, claim_of(quantities), columns, None).run()

    where = {} if options.where is None else options.where
    found = run_check(context, options, where, decide_in, moving.taken, brief)
    columns = (*moving.unused, *found.columns)
    return replace(found, columns=columns, caveats=(*moving.caveats, *found.caveats))


@dataclass(frozen=True, eq=False)
class NoInfluenceSearch(PairSearch):
    """A search for two inputs with different answers."""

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
            flips, weight = self._weighed(twin, rows, flips)
            verdict = replace(verdict, weight=weight)
            places = np.flatnonzero(flips.found)
            seen = [ensemble.observed[i].counts[flips.points[places, i]] for i in columns]
            place = places[np.min(seen, axis=0).argmax()]  # a change to common values says the most
            point = twin.join(np.array([rows.points[place], flips.points[place]]))
            found = Example(int(scope.real_rows[place]), point)
        else:
            status = prover.run(parts_of(twin), scope.budget)
            if prover.witness is None:
                return replace(verdict, status=status)
            found = prover.for_people(prover.witness, scope.realistic)
        pair = pair_of(twin, found, claim)
        if isinstance(claim, SameClass):
            return replace(verdict, status="refuted", pair=pair)
        first, second = pair.predictions
        inputs = twin.split(found.point)
        values = claim.quantity.values(sums_of(ensemble.trees, inputs))
        falling = twin.join(inputs[np.argsort(-values)])
        worst = prover.worst_fall(Witness(falling, PairCells(twin.free, twin.free)))
        worst = max(worst, abs(first - second))
        return replace(verdict, status="refuted", pair=pair, worst=worst)

    def _weighed(self, twin: Twin, rows: ParsedRows, flips: "Flips") -> tuple["Flips", Weight]:
        """Weigh the rows that break the claim. Keep the changes of a decision, if there are any."""
        scope = self.scope
        claim = self.claim
        quantity = claim.quantity
        has_number = quantity.subject.kind != "class" and len(quantity.output.classes) == 2
        if isinstance(claim, SameClass) and not has_number:
            return flips, Weight(rows_covered=None, decisions=int(flips.found.sum()))
        trees = quantity.ensemble.trees
        highs = on_real_rows(scope, twin, quantity)[0]
        lows = highs.copy()
        lows[:, twin.columns] = highs[:, twin.copies]
        width = len(scope.region.columns)
        own, *others = (
            quantity.values(sums_of(trees, points[flips.found, :width]))
            for points in (rows.points, highs, lows, flips.points)
        )
        steps = np.abs(np.array(others) - own).max(axis=0)
        if isinstance(claim, SameClass):
            return flips, of_steps(quantity, steps, len(steps))
        if not quantity.output.classes:
            return flips, of_steps(quantity, steps, None)
        decisive = _flips(scope, SameClass(quantity), self.columns, rows)
        weight = of_steps(quantity, steps, int((decisive.found & flips.found).sum()))
        before, after = (sums_of(trees, points) for points in (rows.points, decisive.points))
        margins = np.minimum(claim.margin(before, after), claim.margin(after, before))
        both = flips.found & decisive.found & (margins < -_ROUNDING)
        return decisive._replace(found=both) if both.any() else flips, weight


def _unchanged(quantities: Sequence[Quantity], tolerance: float | None) -> PairClaim:
    """Return the claim that the answer stays. Taken both ways, "no fall" says that."""
    quantity = quantities[0]
    if isinstance(quantity.output, ClassOutput):
        if tolerance is None:
            return SameClass(quantity)
        quantity = _one_probability(quantities, "tolerance")
    return NoFall(quantity, checked_tolerance(0 if tolerance is None else tolerance, [quantity]))


def _one_probability(quantities: Sequence[Quantity], what: str) -> Quantity:
    """Return the one class's probability that a user means, if a claim can limit it."""
    if not quantities[0].output.probabilities:
        raise InputError(
            f"{what} needs a probability that follows one sum of leaves, and this model's do not "
            "(a softmax mixes all classes). Ask about the class instead, with no limit."
        )
    if len(quantities) > 1:
        raise InputError(f"With more than two classes, {what.lower()} needs a label.")
    return quantities[0]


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
        return claim.answers(ensemble.schema.as_input(values), points)

    def changes(places: np.ndarray, points: np.ndarray, own: np.ndarray) -> np.ndarray:
        values = [held[places] for held in rows.values]
        for i in columns:
            values[i][:] = [value_of(i, cell) for cell in points[:, i].tolist()]
        moved = ask(values, points)
        return claim.broken(own, moved) | claim.broken(moved, own)

    def holds(place: int, own: np.ndarray, point: np.ndarray) -> bool:
        point = settled(point)
        alike = _surely_alike(ensemble, rows.points[place], point)
        return alike or not changes(np.array([place]), point[None], own)[0]

    points = rows.points.copy()
    found, proved = np.zeros((2, len(rows)), bool)
    for block in scope.deadline.blocks(len(rows), _WALKS // len(ensemble.trees.roots) + 1):
        some = rows.take(block)
        answers = ask(some.values, some.points)
        for k, place in enumerate(range(block.start, block.stop)):
            if prover.late:
                break
            same = ModelClaim.of(scope.context, claim.around(plain(answers[k])))
            box = point_box(ensemble.layout, points[place])
            box[free] = region.box[free]
            prover.point[:] = points[place]
            settles = partial(holds, place, answers[k : k + 1])
            outcome = decide(same, prover, box, scope.budget, settles)
            found[place] = outcome == "refuted"
            proved[place] = outcome == "proved"
            if found[place]:
                points[place] = settled(prover.point)
        places = block.start + np.flatnonzero(found[block])
        if len(places):
            found[places] = changes(places, points[places], answers[found[block]])
    return Flips(found, ~(found | proved), points)


def _surely_alike(ensemble: Ensemble, point: np.ndarray, other: np.ndarray) -> bool:
    """Equal sums show that the answers are equal only where they are the library's, bit for bit."""
    if ensemble.forest.replayable:
        return np.array_equal(row_sums(ensemble, point), row_sums(ensemble, other))
    same_leaves = ensemble.whole.copy()
    keep_paths(ensemble.trees, point, ensemble.trees.roots, same_leaves)
    moved = np.flatnonzero(point != other).tolist()
    return all(holds_cell(ensemble.layout, same_leaves, i, int(other[i])) for i in moved)
