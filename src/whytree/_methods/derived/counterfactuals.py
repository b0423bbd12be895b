"""Counterfactuals in raw columns, which the derived ones follow."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from whytree._engine.route import sums_of
from whytree._methods.claims import ModelClaim
from whytree._methods.context import Context, Row
from whytree._methods.counterfactuals.prices import Constraints, Options, options_of
from whytree._methods.deadline import Deadline
from whytree._methods.derived.raw import ask_whole, feeding, raw_columns
from whytree._methods.derived.search import Menu, RawSearch, choices
from whytree._methods.rows import Rows
from whytree._models.check_rows import sample_rows
from whytree._results.counterfactual import Change, Counterfactual
from whytree._space.tables import or_none

_ROWS = 2000
_EXAMPLES = 32


def counterfactual(
    context: Context,
    constraints: Constraints,
    row: Row,
    n_alternatives: int,
    deadline: Deadline,
    exactly: Callable[[Constraints], Counterfactual],
) -> Counterfactual:
    """Search the columns that bypass the opaque steps `exactly`, and all raw ones by trial."""
    ensemble, unclear = context.ensemble, feeding(context)
    raw = raw_columns(ensemble)
    held = unclear | (set(range(len(ensemble.columns))) - set(raw))
    exact = exactly(replace(constraints, fixed=constraints.fixed | held))
    exact = replace(exact, constrained=constraints.any)
    claim = ModelClaim.of(context, exact.goal)
    options = {i: options_of(claim.ensemble, constraints, row, i) for i in raw}
    blank = replace(exact, status="unknown", changes=(), cost=None, alternatives=(), _views=())
    blank = replace(blank, prediction=None, prediction_name=None, _row=None)
    confirmed = partial(_confirmed, context, claim, options, blank)
    settled = not any(options[i].may_change for i in unclear)  # then nothing was left out
    if exact.cost is None and settled:
        return exact
    answers = [] if exact.cost is None else [exact, *exact.alternatives]
    found = [confirmed(_changed(context, row, answer)) for answer in answers]
    if not settled:
        tried = _tried(claim, options, row, exact.away, confirmed, constraints, deadline)
        found += islice(tried, n_alternatives + 1)
    kept: list[Counterfactual] = []
    for result in sorted((r for r in found if r is not None), key=lambda r: r.cost or 0.0):
        if not any(_features(other) <= _features(result) for other in kept):
            kept.append(result)
    if not kept:
        return blank
    # Any change to another column costs at least its weight.
    least = min((options[i].weight for i in unclear if options[i].may_change), default=np.inf)
    proved = exact.status == "optimal" and kept[0] is found[0] and (exact.cost or 0) <= least
    status = "optimal" if proved else "feasible"
    return replace(kept[0], status=status, alternatives=tuple(kept[1:][:n_alternatives]))  # type: ignore[arg-type]


def _tried(
    claim: ModelClaim,
    options: dict[int, Options],
    row: Row,
    away: bool,
    confirmed: Callable[[list[Any]], Counterfactual | None],
    constraints: Constraints,
    deadline: Deadline,
) -> Iterator[Counterfactual]:
    """Yield answers, each without the costliest change of those before it."""
    ensemble, margin = claim.ensemble, partial(_margin, claim, away)
    real = Rows(ensemble.values, ensemble.points).take(sample_rows(len(ensemble.points), _ROWS))
    real = real.take(np.flatnonzero(margin(real) < 0))
    costs = sum(own.price(real.values[i]) for i, own in options.items())
    examples = [real.row(i).values for i in np.argsort(costs, kind="stable")[:_EXAMPLES]]
    menus = {}
    for i, own in options.items():
        new = choices(own.allowed, ensemble.values[i], own.old)[: None if own.may_change else 0]
        menus[i] = Menu.of(new, own.price(new), own.old, own.may_stay)
    most = len(menus) if constraints.most_changes is None else constraints.most_changes
    while True:
        results = map(
            confirmed, RawSearch(ensemble, row.values, menus, margin, deadline).run(examples)
        )
        result = next((r for r in results if r is not None and len(r.changes) <= most), None)
        if result is None:
            return
        yield result
        places = {ensemble.columns[i].name: i for i in menus if options[i].may_stay}
        free = [places[change.feature] for change in result.changes if change.feature in places]
        if not free or deadline.passed:
            return
        del menus[free[0]]


def _margin(claim: ModelClaim, away: bool, rows: Rows) -> np.ndarray:
    sums = sums_of(claim.ensemble.trees, rows.points)
    return claim.margin(sums) if away else claim.shortfall(sums)


def _features(result: Counterfactual) -> set[str]:
    return {change.feature for change in result.changes}


def _changed(context: Context, row: Row, result: Counterfactual) -> list[Any]:
    new = {c.feature: np.nan if c.new is None else c.new for c in result.changes}
    pairs = zip(context.ensemble.columns, row.values, strict=True)
    return [new.get(column.name, old) for column, old in pairs]


def _confirmed(
    context: Context,
    claim: ModelClaim,
    options: dict[int, Options],
    blank: Counterfactual,
    values: list[Any],
) -> Counterfactual | None:
    holds, prediction, frame = ask_whole(claim, values)
    if holds is None or holds == blank.away:
        return None
    changes = {}
    for i, own in options.items():
        old, new = or_none(own.old), or_none(values[i])
        if old != new:
            cost = own.price(np.array([values[i]], object)).item()
            changes[i] = Change(own.allowed.column.name, old, new, round(cost, 12))
    order = sorted(changes, key=lambda i: -changes[i].cost)
    about_class = claim.stated.promises[0].kind == "class" and not isinstance(prediction, tuple)
    return replace(
        blank,
        status="feasible",
        changes=tuple(changes[i] for i in order),
        cost=round(float(sum(change.cost for change in changes.values())), 12),
        prediction=prediction,
        prediction_name=context.class_names.get(prediction) if about_class else None,
        _row=frame,
        _views=tuple(context.view(i, options[i].old) for i in order),
    )
