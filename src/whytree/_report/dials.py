"""A row's what-if curves, cut down to the values that each column may change to."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from whytree._columns.floats import before
from whytree._columns.observed import Observed
from whytree._methods.calls import with_conditions_read
from whytree._methods.counterfactuals.explain import constraints_of
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._methods.what_if import explain
from whytree._methods.what_if.curve import Curve
from whytree._methods.what_if.options import WhatIfOptions
from whytree._methods.what_if.result import WhatIf
from whytree._models.context import Context, ParsedRow
from whytree._models.rows import ParsedRows
from whytree._proofs.offers import Constraints, Offer
from whytree._proofs.plan import Plan
from whytree._proofs.rule import Rule
from whytree._statements.claims import Promise
from whytree._types import Label

_COUNTABLE = 1e15  # up to here, a script can add whole numbers exactly


class Dial(NamedTuple):
    """One column's steps: either the ranges between some `ends`, or single `choices`."""

    feature: str
    value: Any  # the row's own
    numbers: np.ndarray  # NaN where there is no probability to follow, or no answer
    answers: np.ndarray  # None where there is no answer
    observed: Observed
    choices: tuple[Any, ...] = ()
    ends: np.ndarray = np.empty(0)  # the least value of all, and then each step's greatest
    whole: bool = False
    only_tried: bool = False  # other values may give something else


class Dials(NamedTuple):
    """All that one row's reader may move."""

    subject: Promise
    number: float | None  # for the row as it is
    columns: list[Dial]
    complete: bool  # they hold every value that a single change may take
    constraints: Constraints
    options: CounterfactualOptions  # as the user gave the constraints


def dials_plan(
    context: Context, options: Mapping[str, Any]
) -> Callable[[Context, ParsedRow, Rule, Label], Dials]:
    """Plan the curves of the answer that the changes are for. Several labels at once have none."""
    limits = with_conditions_read(context, CounterfactualOptions.among(options))

    @cache
    def planned(own: Context, output: int, label: Label) -> tuple[Constraints, Plan[WhatIf]]:
        constraints = constraints_of(own, limits)
        ensemble = own.ensemble
        free = [i for i in ensemble.settable_columns if i not in constraints.fixed]
        asked = WhatIfOptions(
            vary=[ensemble.columns[i].name for i in free],
            output=output,
            label=label,
            survival_time=limits.survival_time,
        )
        return constraints, explain.plan(own, asked)

    def dials(own: Context, row: ParsedRow, proved: Rule, event: Label) -> Dials:
        first, *others = proved.claim.promises
        if first.kind == "class" and others:
            return Dials(first, None, [], False, constraints_of(own, limits), limits)
        constraints, plan = planned(own, first.output, event if first.kind == "class" else None)
        found = plan.explain(ParsedRows.of(row, own.ensemble))[0]
        places = {column.name: i for i, column in enumerate(own.ensemble.columns)}
        columns = []
        complete = True
        for curve in found.curves:
            i = places[curve.feature]
            offer = constraints.offer(row, i)
            tried = i in own.ensemble.tied_columns and not own.ensemble.tied_by_formulas(i)
            if offer.may_change and (dial := _dial(curve, offer, tried)):
                columns.append(dial)
            complete &= not (tried or offer.may_go_missing)
        return Dials(found.subject, found.number, columns, complete, constraints, limits)

    return dials


def _dial(curve: Curve, offer: Offer, tried: bool) -> Dial | None:
    allowed = offer.allowed
    if not curve.answers:
        named = [level.value for level in curve.levels if level.stands_for is None]
        values = dict.fromkeys([*curve._rows.categories, *named])
        taken = [x for x in values if curve._step(x)[1] is not None]
        shown = [x for x in taken if allowed.cells[allowed.column.cell_of(x)]]
        return _choices(curve, offer, shown, only_tried=tried and len(taken) < len(values))
    if allowed._listed is not None:
        return _choices(curve, offer, sorted(allowed._listed), only_tried=False)
    if not len(allowed.intervals):
        return None
    low = allowed.ends[0][allowed.intervals[0]]
    high = allowed.ends[1][allowed.intervals[-1]]
    if tried:  # each tried number has a step to itself
        numbers = [x for x in curve.cuts if low <= x <= high]
        return _choices(curve, offer, numbers, only_tried=True)
    return None if low == high == curve.value else _ranges(curve, offer, low, high)


def _choices(curve: Curve, offer: Offer, values: list[Any], only_tried: bool) -> Dial | None:
    steps = {x: curve._step(x) for x in values if offer.allowed.admits(x)}
    steps = {x: step for x, step in steps.items() if step[1] is not None}
    if not steps.keys() - {curve.value}:
        return None
    numbers, answers = zip(*steps.values(), strict=True)
    return Dial(
        curve.feature,
        curve.value,
        np.array(numbers, float),
        np.array(answers, object),
        offer.allowed.observed,
        choices=tuple(steps),
        only_tried=only_tried,
    )


def _ranges(curve: Curve, offer: Offer, low: float, high: float) -> Dial:
    """Keep the steps between two values. A code, or a number treated apart, gets its own."""
    allowed = offer.allowed
    apart = [level.value for level in curve.levels if level.stands_for is None]
    apart += [x for condition in allowed.conditions for x in condition.excluded]
    cuts = np.array(curve.cuts)
    tops = np.append(cuts, [*apart, *map(before, apart), high])
    whole = bool(allowed._whole and max(-low, high) < _COUNTABLE)
    tops = np.unique(np.floor(tops) if whole else tops)
    tops = tops[(low <= tops) & (tops <= high)]
    steps = cuts.searchsorted(tops)
    numbers = np.array(curve.numbers, float)[steps]
    answers = np.array(curve.answers, object)[steps]
    for value in apart:
        number, answer = curve._step(value) if allowed.admits(value) else (None, None)
        numbers[tops == value] = number
        answers[tops == value] = answer
    ends = np.append(low, tops)
    return Dial(
        curve.feature, curve.value, numbers, answers, allowed.observed, ends=ends, whole=whole
    )
