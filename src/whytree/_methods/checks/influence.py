"""What some columns can do to the model's answer, with all others held."""

from collections.abc import Sequence
from dataclasses import replace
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
from whytree._methods.checks.effect import in_real_rows, largest_effect, parts_of
from whytree._methods.checks.influence_result import Influence
from whytree._methods.checks.options import InfluenceOptions, NoInfluenceOptions
from whytree._methods.checks.pair_verdict import PairVerdict
from whytree._methods.checks.pairs import (
    PairCells,
    PairSearch,
    Witness,
    by_trial,
    confirmed,
    pair_of,
)
from whytree._methods.checks.quantity import Quantity
from whytree._methods.checks.scope import Scope, columns_named
from whytree._methods.checks.twin import NoFall, SameClass, Statement, Twin
from whytree._methods.checks.vacuous import checked_tolerance, refuse_pinned
from whytree._models.context import Context, row_sums
from whytree._models.deciding import decide
from whytree._models.ensemble import Ensemble
from whytree._models.examples import Example, likely_value
from whytree._models.goals import ModelClaim
from whytree._models.outputs import ClassOutput
from whytree._models.raw_rows import feeding, refuse_derived, refuse_feeding
from whytree._models.rows import ParsedRows, read_table
from whytree._proofs.assumptions import doubts, unless_doubted
from whytree._proofs.questions import default_tolerance
from whytree._proofs.written import written_conditions


class Flips(NamedTuple):
    """Per row: whether a change was confirmed, whether the search ended too soon, and its point."""

    found: np.ndarray
    undecided: np.ndarray
    points: np.ndarray


def flips_of(scope: Scope, statement: Statement, columns: Sequence[int], rows: ParsedRows) -> Flips:
    """Search, row by row, the box in which only these columns are free."""
    region, ensemble = scope.region, scope.region.ensemble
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
        return statement.answers(ensemble.schema.model_input(ensemble.schema.frame(values)), points)

    def changes(places: np.ndarray, points: np.ndarray) -> np.ndarray:
        values = [held[places] for held in rows.values]
        for i in columns:
            values[i][:] = [value_of(i, cell) for cell in points[:, i].tolist()]
        own, moved = answers[places], ask(values, points)
        return statement.broken(own, moved) | statement.broken(moved, own)

    def holds(place: int, point: np.ndarray) -> bool:
        point = settled(point)
        alike = _surely_alike(ensemble, rows.points[place], point)
        return alike or not changes(np.array([place]), point[None])[0]

    points, (found, proved) = rows.points.copy(), np.zeros((2, len(rows)), bool)
    answers = ask(rows.values, rows.points) if len(rows) else np.empty(0)
    for place, point in enumerate(rows.points):
        if prover.late:
            break
        claim = ModelClaim.of(scope.context, statement.around(plain(answers[place])))
        box = point_box(ensemble.layout, point)
        box[free], prover.point[:] = region.box[free], point
        outcome = decide(claim, prover, box, scope.budget, partial(holds, place))
        found[place], proved[place] = outcome == "refuted", outcome == "proved"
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


def influence(
    context: Context, options: InfluenceOptions, names: str | Sequence[str], X: Any
) -> Influence:
    """See `Explainer.influence`."""
    columns = columns_named(context, names)
    refuse_feeding(context, columns, "Influence")
    quantities = Quantity.of(context, options.output, options.label, options.survival_time)
    tolerance = options.tolerance
    about = quantities[0].subject
    if tolerance is None and not isinstance(quantities[0].output, ClassOutput):
        tolerance = default_tolerance(context, about.output, about.time)
    statement = _unchanged(quantities, tolerance)
    scope = Scope.of(context, about.time, (), options.domain, options.time_limit)
    if causes := doubts(scope.region):
        raise InputError(" ".join(causes))
    ensemble = scope.region.ensemble
    if X is None:
        rows, index = (
            ParsedRows(ensemble.values, ensemble.points),
            pd.RangeIndex(len(ensemble.points)),
        )
    else:
        rows, index = read_table(context, X, probabilities=statement.subject.kind == "probability")
    # The flips get most of any time limit, and the largest effect what is left.
    flips = flips_of(replace(scope, deadline=scope.deadline.share(0.8)), statement, columns, rows)
    twin = Twin(scope.region, columns)
    effect = largest_effect(scope, twin, quantities)
    if ensemble.front is not None:
        effect = in_real_rows(scope, twin, quantities, effect)
    return Influence(
        columns=tuple(ensemble.columns[i].name for i in columns),
        flips=flips.found | flips.undecided,
        undecided=flips.undecided,
        index=index,
        answer=statement.subject,
        tolerance=statement.tolerance,
        subject=effect.subject,
        unit=effect.unit,
        largest=effect.largest,
        bound=effect.bound,
        pair=effect.pair,
        domain=options.domain,
        caveats=scope.caveats,
        fingerprint=ensemble.fingerprint,
        _effects=effect.on_rows,
        _class_names=context.class_names,
    )


def verify_no_influence(
    context: Context, options: NoInfluenceOptions, names: str | Sequence[str]
) -> PairVerdict:
    """Prove that these columns alone change no class, or move no number beyond a tolerance."""
    columns = columns_named(context, names)
    refuse_derived(context, columns)
    statement = _unchanged(
        Quantity.of(context, options.output, options.label, options.survival_time),
        options.tolerance,
    )
    if options.label is not None and isinstance(statement, SameClass):
        raise InputError(
            "label picks the probability that a tolerance limits. Give both, or neither."
        )
    conditions = [] if options.where is None else written_conditions(context, options.where)
    scope = Scope.of(
        context, statement.subject.time, conditions, options.domain, options.time_limit
    )
    refuse_pinned([scope.region.columns[i] for i in columns])
    ensemble = scope.region.ensemble
    verdict = PairVerdict(
        status="refuted",
        columns=tuple(ensemble.columns[i].name for i in columns),
        direction=None,
        subject=statement.subject,
        tolerance=statement.tolerance,
        conditions=scope.conditions,
        domain=options.domain,
        rows_tried=0,
        rows_broken=0,
        caveats=scope.caveats,
        fingerprint=ensemble.fingerprint,
        _class_names=context.class_names,
    )
    if not feeding(context).isdisjoint(columns):
        return by_trial(scope, statement, columns, verdict)
    found = confirmed(scope, statement, _among_cells(scope, statement, columns, verdict))
    return unless_doubted(found, scope.region)


def _among_cells(
    scope: Scope, statement: Statement, columns: list[int], verdict: PairVerdict
) -> PairVerdict:
    ensemble, twin = scope.region.ensemble, Twin(scope.region, columns)
    rows = ParsedRows(ensemble.values, ensemble.points).take(scope.real_rows)
    flips = flips_of(scope, statement, columns, rows)
    tried, broken = int((~flips.undecided).sum()), int(flips.found.sum())
    verdict = replace(verdict, rows_tried=tried, rows_broken=broken)
    search = PairSearch(twin, statement, scope.deadline)
    if flips.found.any():
        places = np.flatnonzero(flips.found)
        seen = [ensemble.observed[i].counts[flips.points[places, i]] for i in columns]
        place = places[np.min(seen, axis=0).argmax()]  # a change to common values says the most
        point = twin.join(np.array([rows.points[place], flips.points[place]]))
        found = Example(int(scope.real_rows[place]), point)
    else:
        status = search.run(parts_of(twin), scope.budget)
        if search.witness is None:
            return replace(verdict, status=status)
        found = search.for_people(search.witness, scope.realistic)
    pair = pair_of(twin, found, statement)
    if isinstance(statement, SameClass):
        return replace(verdict, pair=pair)
    first, second = pair.predictions
    inputs = twin.split(found.point)
    falling = twin.join(
        inputs[np.argsort(-statement.quantity.values(sums_of(ensemble.trees, inputs)))]
    )
    worst = search.worst_fall(Witness(falling, PairCells(twin.free, twin.free)))
    return replace(verdict, pair=pair, worst=max(worst, abs(first - second)))


def _unchanged(quantities: Sequence[Quantity], tolerance: float | None) -> Statement:
    """Return the statement that the answer stays. Taken both ways, "no fall" says that."""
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
    return NoFall(quantity, checked_tolerance(0 if tolerance is None else tolerance, quantity))
