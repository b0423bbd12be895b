"""What-if curves for rows, and the nearest range of each column that changes the answer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from whytree import _words as words
from whytree._columns.tables import or_none, plain
from whytree._engine.arrays import DOUBTFUL, FAILS, HOLDS
from whytree._errors import InputError
from whytree._methods.what_if.curve import UNSEEN, Curve, LevelAnswer
from whytree._methods.what_if.options import WhatIfOptions
from whytree._methods.what_if.result import WhatIf, WorkingRange
from whytree._models.context import Context, ParsedRow, row_sums
from whytree._models.goals import ModelClaim, replayed_answer
from whytree._models.outputs import ClassOutput
from whytree._models.quantity import Quantity
from whytree._models.scale import shown_probability
from whytree._proofs.groups import owner_index
from whytree._proofs.offers import Constraints, Offer
from whytree._proofs.plan import Plan
from whytree._proofs.questions import Question, bare_answer
from whytree._proofs.ranges import SweptColumn
from whytree._proofs.sweeps import Sweep, with_value
from whytree._proofs.written import listed, named_quantities, written_claim
from whytree._statements.claims import Claim


def plan(context: Context, options: WhatIfOptions) -> Plan[WhatIf]:
    """See `Explainer.what_if`."""
    ensemble = context.ensemble
    question = Question.of(context, options, without="label" if options.between is None else "")
    plain_question = Question.about(context, options)
    stated = options.prediction is not None or options.between is not None
    goal = written_claim(question, options.prediction) if stated else None
    if goal and options.between is None and not question.is_about_classes:
        raise InputError("Say which range the output should reach: between=(lower, upper).")
    label = goal.promises[0].label if goal and len(question.possible_answers) > 2 else None
    named = [owner_index(context, name) for name in listed(options.vary)]
    ensemble.check_settable(named)
    constraints = Constraints.of(context, options.domain, freed=named)
    usual = [i for i in ensemble.settable_columns if i not in constraints.fixed]
    request = _Request(
        plain_question,
        goal,
        named_quantities(plain_question, label if options.label is None else options.label),
        constraints,
        usual if options.vary is None else [*dict.fromkeys(named)],
        options,
    )
    return Plan.row_by_row(request.explain, WhatIf._columns, plain_question.possible_answers)


@dataclass(frozen=True)
class _Request:
    """What the user asked for, apart from the row."""

    question: Question  # about the answer as it is, with no range
    goal: Claim | None  # None asks for any other class
    quantities: list[Quantity]  # one, or each class's
    constraints: Constraints
    columns: list[int]
    options: WhatIfOptions

    def explain(self, row: ParsedRow) -> WhatIf:
        """Sweep the row's columns, and read the changes off their curves."""
        context = self.question.context
        ensemble = self.question.ensemble
        prediction, own = bare_answer(self.question, row)
        quantity = self.quantities[0]
        if len(self.quantities) > 1:
            quantity = self.quantities[quantity.output.classes.index(prediction)]
        offers = {i: self.constraints.offer(row, i) for i in self.columns}
        sweep = Sweep.of(context, ensemble, row, offers)
        numbers, answers = self._given(sweep, quantity)
        sums = row_sums(ensemble, row.point)

        away = self.goal is None and self.question.is_about_classes
        claim = own if away else self.goal and ModelClaim.of(context, self.goal)
        met = bool(claim and not away and _meets(claim, row, sums))
        moves: list[WorkingRange] = []
        tried: list[str] = []
        caveats = self.constraints.caveats
        if claim and not met:
            verdicts = sweep.verdicts(claim)
            works = verdicts == (FAILS if away else HOLDS)
            moves = _moves(sweep, offers, works, numbers, answers, away)
            tried = _only_tried(sweep, offers, verdicts == DOUBTFUL)
            caveats = (*_gaps_that_work(sweep, offers, works), *caveats)
        held = [ensemble.columns[i].name for i in offers if not offers[i].may_change]
        return WhatIf(
            prediction=prediction,
            subject=quantity.subject,
            number=_number(quantity, sums),
            goal=claim.stated if claim else None,
            away=away,
            met=met,
            _moves=tuple(moves),
            only_tried=tuple(tried),
            curves=tuple(_curve(sweep, i, quantity, numbers, answers) for i in self.columns),
            chosen=self.options.vary is not None,
            constrained=self.constraints.any,
            domain=self.options.domain,
            caveats=caveats,
            fingerprint=context.ensemble.fingerprint,
            _class_names=context.class_names,
            _cut_off=_cut_off(quantity),
            _held=tuple(held) or None,
        )

    def _given(self, sweep: Sweep, quantity: Quantity) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's number and answer, as objects: None where there is none."""
        numbers = np.full(len(sweep.known), None)
        if quantity.subject.kind != "class":
            numbers[sweep.known] = quantity.values(sweep.sums[sweep.known])
        output = quantity.output
        if not isinstance(output, ClassOutput):
            return numbers, numbers
        answers = np.full(len(sweep.known), None)
        left = sweep.known.copy()
        likely = np.bincount(output.decision.of(sweep.sums[left]), minlength=len(output.classes))
        for index in np.argsort(-likely, kind="stable").tolist():
            if left.any():
                label = output.classes[index]
                claim = ModelClaim.of(sweep.context, self.question.claim([label]))
                holds = sweep.verdicts(claim, left) == HOLDS
                answers[holds] = label
                left &= ~holds
        return numbers, answers


def _number(quantity: Quantity, sums: np.ndarray) -> float | None:
    """Return a row's probability or number, or None for a class that has no probability."""
    return None if quantity.subject.kind == "class" else float(quantity.values(sums[None])[0])


def _cut_off(quantity: Quantity) -> float | None:
    """Return where a class's probability decides, unless that is at a half."""
    if not (isinstance(quantity.output, ClassOutput) and quantity.is_share):
        return None
    shown, cut_off = shown_probability(quantity.output, quantity.index)
    return cut_off if cut_off is None or shown == quantity.index else 1 - cut_off


def _meets(claim: ModelClaim, row: ParsedRow, sums: np.ndarray) -> bool:
    verdict = claim.judge(sums)
    return claim.ask(row.values)[0] if verdict == DOUBTFUL else verdict == HOLDS


def _moves(
    sweep: Sweep,
    offers: Mapping[int, Offer],
    works: np.ndarray,
    numbers: np.ndarray,
    answers: np.ndarray,
    away: bool,
) -> list[WorkingRange]:
    """List each column's nearest changes that work, the cheapest column first."""
    found = []
    for i, span in sweep.spans.items():
        if not works[span].any():
            continue
        line = SweptColumn.of(sweep, i, offers[i], works)
        cells = line.nearest()
        for cell in cells:
            number = numbers[span][cell]
            answer = answers[span][cell]
            # A range keeps the new class, and not just any other than the row's.
            same = replace(line, works=line.works & (answers[span] == answer)) if away else line
            new = plain(line.offer.value(cell))
            works_for = same.condition(new, same.onward(new))
            move = WorkingRange(works_for, or_none(line.offer.old), or_none(new), number, answer)
            found.append((line.offer.costs[cells[0]], move))
    return [move for _, move in sorted(found, key=lambda pair: pair[0])]


def _gaps_that_work(sweep: Sweep, offers: Mapping[int, Offer], works: np.ndarray) -> list[str]:
    """Say where the goal is reached by a gap such as the background has, which is not offered."""
    names = []
    for i, span in sweep.spans.items():
        first = sweep.ensemble.columns[i].missing_cell
        shown = sweep.ensemble.observed[i].counts[first:] > 0
        reached = works[span][sweep.column(i).missing_cell :] & shown
        if reached.any() and offers[i].may_change and not offers[i].may_go_missing:
            names.append(sweep.context.meaning(i).title)
    where = words.series(names, "or")
    return [f"A missing value in {where} would do it, but counts as no change."] if names else []


def _only_tried(sweep: Sweep, offers: Mapping[int, Offer], doubted: np.ndarray) -> list[str]:
    """List the columns that may change to some value for which the answer is not known."""
    names = []
    for i, span in sweep.spans.items():
        column = sweep.column(i)
        unknown = doubted[span] & column.accepted
        if unknown.any() and (unknown & SweptColumn.of(sweep, i, offers[i], doubted).open).any():
            names.append(column.name)
    return names


def _curve(
    sweep: Sweep, i: int, quantity: Quantity, numbers: np.ndarray, answers: np.ndarray
) -> Curve:
    """Join a column's neighbouring intervals for which the model gives the same."""
    column = sweep.column(i)
    count = len(column.uppers)
    numbers = numbers[sweep.spans[i]]
    answers = answers[sweep.spans[i]]
    differs = (numbers[1:] != numbers[:-1]) | (answers[1:] != answers[:-1])
    ends = np.flatnonzero(differs[: max(count - 1, 0)])
    steps = np.append(ends, count - 1) if count else ends
    named: list[tuple[Any, str | None]] = [(plain(level), None) for level in column.levels]
    named += [(value, None) if column.dummies else (None, UNSEEN) for value in column.unseen]
    named += [(None, spelling) for spelling in column.spellings]
    pairs = zip(named, numbers[count:], answers[count:], strict=True)
    levels = [LevelAnswer(*name, number, answer) for name, number, answer in pairs]
    observed = sweep.ensemble.observed[i]
    if personal := observed.personal:  # without them, "unseen" would be wrong
        levels = [x for x in levels if x.value not in personal and x.stands_for != UNSEEN]
    return Curve(
        column.name,
        tuple(column.uppers[ends].tolist()),
        tuple(numbers[steps]),
        tuple(answers[steps]),
        tuple(levels),
        or_none(sweep.row.values[i]),
        sweep.context.distributions[column.name],
        partial(_tried, quantity, sweep.row, i) if i in sweep.trials else None,
        tuple(observed.distinct[[0, -1]].tolist()) if len(observed.distinct) else None,
    )


def _tried(quantity: Quantity, row: ParsedRow, i: int, value: Any) -> Any:
    """Return what the model gives for a value of a tied column, or None if a step rejects it."""
    changed = with_value(quantity.ensemble, row, i, value)
    if changed is None:
        return None
    sums = row_sums(quantity.ensemble, changed.point)
    number = _number(quantity, sums)
    return replayed_answer(quantity.output, sums) if number is None else number
