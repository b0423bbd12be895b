"""What some columns can do to the model's answer, with all others held."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whytree._engine.route import sums_of
from whytree._errors import InputError
from whytree._methods.assumptions import doubts, unless_doubted
from whytree._methods.checks.brackets import parts_of
from whytree._methods.checks.effect import in_real_rows, largest_effect
from whytree._methods.checks.flips import flips_of
from whytree._methods.checks.pairs import PairSearch, Part, Witness, pair_of
from whytree._methods.checks.quantity import Quantity
from whytree._methods.checks.statements import NoFall, SameClass, Statement
from whytree._methods.checks.twin import Twin
from whytree._methods.checks.vacuous import checked_tolerance, refuse_pinned
from whytree._methods.context import Context
from whytree._methods.derived.pairs import by_trial, confirmed
from whytree._methods.derived.raw import feeding, refuse_derived, refuse_feeding
from whytree._methods.examples import Example
from whytree._methods.questions import default_tolerance
from whytree._methods.rows import Rows, read_table
from whytree._methods.scope import Domain, Scope, columns_named
from whytree._methods.written import written_conditions
from whytree._models.outputs import ClassOutput
from whytree._results.influence import Influence
from whytree._results.pair_verdict import PairVerdict


def influence(
    context: Context,
    names: str | Sequence[str],
    X: Any,
    *,
    tolerance: float | None,
    output: int | str | None,
    label: Any,
    survival_time: float | None,
    domain: Domain,
    time_limit: float | None,
) -> Influence:
    """See `Explainer.influence`."""
    columns = columns_named(context, names)
    refuse_feeding(context, columns, "Influence")
    quantities = Quantity.of(context, output, label, survival_time)
    about = quantities[0].subject
    if tolerance is None and not isinstance(quantities[0].output, ClassOutput):
        tolerance = default_tolerance(context, about.output, about.time)
    statement = _unchanged(quantities, tolerance)
    scope = Scope.of(context, about.time, (), domain, time_limit)
    if causes := doubts(scope.region):
        raise InputError(" ".join(causes))
    ensemble = scope.region.ensemble
    if X is None:
        rows, index = Rows(ensemble.values, ensemble.points), pd.RangeIndex(len(ensemble.points))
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
        domain=domain,
        caveats=scope.caveats,
        fingerprint=ensemble.fingerprint,
        _effects=effect.on_rows,
        _class_names=context.class_names,
    )


def verify_no_influence(
    context: Context,
    names: str | Sequence[str],
    *,
    where: Any = None,
    tolerance: float | None = None,
    output: int | str | None = None,
    label: Any = None,
    survival_time: float | None = None,
    domain: Domain = "any",
    time_limit: float | None = None,
) -> PairVerdict:
    """Prove that these columns alone change no class, or move no number beyond a tolerance."""
    columns = columns_named(context, names)
    refuse_derived(context, columns)
    statement = _unchanged(Quantity.of(context, output, label, survival_time), tolerance)
    if label is not None and isinstance(statement, SameClass):
        raise InputError(
            "label picks the probability that a tolerance limits. Give both, or neither."
        )
    conditions = [] if where is None else written_conditions(context, where)
    scope = Scope.of(context, statement.subject.time, conditions, domain, time_limit)
    refuse_pinned([scope.region.columns[i] for i in columns])
    ensemble = scope.region.ensemble
    verdict = PairVerdict(
        status="refuted",
        columns=tuple(ensemble.columns[i].name for i in columns),
        direction=None,
        subject=statement.subject,
        tolerance=statement.tolerance,
        conditions=scope.conditions,
        domain=domain,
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
    rows = Rows(ensemble.values, ensemble.points).take(scope.real_rows)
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
    worst = search.worst_fall(Witness(falling, Part(twin.free, twin.free)))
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
