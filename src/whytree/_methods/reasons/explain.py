"""The reasons for a block of rows. They are held as arrays, and built when they are asked for."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from whytree._columns.columns import Column
from whytree._columns.observed import WITHHELD
from whytree._columns.tables import or_none
from whytree._methods.reasons.options import MAX_FACTORS, ReasonOptions
from whytree._methods.reasons.request import Contrast, ReasonRequest
from whytree._methods.reasons.result import Factor, Reason, Status, table_columns
from whytree._methods.reasons.statements import (
    Decisive,
    boxes_between,
    decisive_rows,
    proved_claims,
    rule_between,
)
from whytree._models.context import Context
from whytree._models.goals import ModelClaim, clear, goals_together
from whytree._models.outputs import ClassOutput
from whytree._models.rows import ParsedRows
from whytree._models.scale import shown_probability
from whytree._proofs.contributions import block_rows
from whytree._proofs.plan import Plan
from whytree._proofs.questions import Answer, Question, answer_for, claims_for
from whytree._proofs.rule import Rule
from whytree._results.base import Block

_NOISE = 1e-12  # a contribution this small beside all the others is rounding


def plan(context: Context, options: ReasonOptions) -> Plan[Reason]:
    """See `Explainer.reason`."""
    request = ReasonRequest.of(context, options)
    n_factors = min(options.max_factors, max(len(request.players.names), MAX_FACTORS))
    return Plan(
        partial(Reasons, request),
        table_columns(n_factors),
        request.question.possible_answers,
        block_rows(request.question.ensemble),
        probabilities=bool(request.output.probabilities),
    )


class Reasons(Block[Reason]):
    """Contributions, factors and statements for every row."""

    def __init__(self, request: ReasonRequest, rows: ParsedRows) -> None:
        self.request = request
        self.rows = rows
        self.answers, self.sums = _answers(request.question, rows)
        self.sides = np.array([request.side_of(answer.prediction) for answer in self.answers])
        self.contrasts = {side: request.contrast(side) for side in set(self.sides.tolist())}
        self._contribute()
        self._rank()
        self._state()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> Reason:
        context = self.request.question.context
        decisive = self.decisive.get(position)
        factors = self.leading[position, : self.counts[position]].tolist()
        extras: dict[str, Any] = {
            "_views": tuple(context.view(i, self._value(self.rows, position, i)) for i in factors)
        }
        if decisive is not None:
            extras["_row"] = partial(decisive.row)
        if position in self.proved:
            extras["sufficient"] = partial(self._rule, position)
        return self._reason(position, **extras)

    def columns(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """See `Block`. A table needs neither the rules nor the decisive rows."""
        records = [self._reason(position)._record() for position in range(len(self))]
        return {name: [record.get(name) for record in records] for name in names}

    def _rule(self, row: int) -> Rule:
        context = self.request.question.context
        pair = _joined([rows.take(np.array([row])) for rows in (self.rows, self.far)])
        sizes = np.abs(self.values[row, self.request.players.of_column])
        order = np.lexsort((-sizes, self.ranks[row])).tolist()
        box = self.boxes[row]
        return rule_between(context, self.answers[row], self.proved[row], pair, box, order)

    def _contribute(self) -> None:
        """Find each player's contribution and each column's, and each row's score."""
        self.values = np.empty((len(self), len(self.request.players.names)))
        self.by_column = np.empty(self.rows.points.shape)
        self.scores = np.empty(len(self))
        for side, contrast in self.contrasts.items():
            chosen = self.sides == side
            points = self.rows.points[chosen]
            by_column = contrast.by_column
            self.values[chosen] = values = contrast.baseline.values(points)
            self.by_column[chosen] = (
                values if by_column is contrast.baseline else by_column.values(points)
            )
            self.scores[chosen] = contrast.scale.of(self.sums[chosen])

    def _rank(self) -> None:
        """Choose the factors, and the column that speaks for each."""
        request = self.request
        players = self.values.shape[1]
        strengths = self.values if isinstance(request.output, ClassOutput) else np.abs(self.values)
        self.order = np.argsort(-strengths, kind="stable")[:, : request.options.max_factors]
        noise = _NOISE * np.abs(self.values).sum(axis=1, keepdims=True)
        is_factor = np.take_along_axis(strengths, self.order, 1) > noise
        self.counts = is_factor.sum(axis=1)
        ranks = np.full(self.values.shape, players)
        np.put_along_axis(
            ranks, self.order, np.where(is_factor, is_factor.cumsum(1) - 1, players), 1
        )
        self.ranks = ranks[
            :, request.players.of_column
        ]  # per column; `players` where it is in no factor
        self.leading = self.order
        if request.options.by == "concept":
            pull = self.by_column * np.sign(self.values[:, request.players.of_column])
            members = (request.players.of_column == chosen[:, None] for chosen in self.order.T)
            self.leading = np.column_stack([np.where(m, pull, -np.inf).argmax(1) for m in members])

    def _state(self) -> None:
        """Find what is decisive and what is sufficient, where the factors speak for the answer."""
        request = self.request
        rows = self.rows
        sides = sorted(self.contrasts)
        typicals = _joined([self.contrasts[side].reference.typical for side in sides])
        typical = typicals.take(np.searchsorted(sides, self.sides))
        # Free text and identifiers have no typical value, only another row's. They stay.
        personal = np.array([bool(one.personal) for one in request.question.ensemble.observed])
        self.typical = typical = rows.where(np.tile(personal, (len(rows), 1)), typical)
        self.far = rows.where(self.ranks < self.counts[:, None], typical)
        points = self.far.points
        self.boxes = boxes_between(request.question.ensemble, rows, self.far)
        self.ends_only = _ends_only(request.question.ensemble.columns, rows, self.far)

        claims = [answer.claim for answer in self.answers]
        own = np.array([request.label in (None, answer.prediction) for answer in self.answers])
        counts = np.where(own, self.counts, 0)
        self.decisive = decisive_rows(claims, rows, typical, self.ranks, counts)
        tried = {row: claims[row] for row in np.flatnonzero(own).tolist()}
        self.proved = proved_claims(tried, self.boxes, points)
        for question in request.looser_questions():
            left = [row for row in tried if row not in self.decisive and row not in self.proved]
            stated = {row: question.claim([self.answers[row].prediction]) for row in left}
            tried = {row: ModelClaim.of(question.context, stated[row]) for row in left}
            self.proved |= proved_claims(tried, self.boxes, points)

    def _status(self, row: int) -> Status:
        if row not in self.proved:
            return "decisive" if row in self.decisive else "neither"
        if row in self.decisive:
            return "both"
        return "sufficient" if self.proved[row] == self.answers[row].claim.stated else "bounded"

    def _reason(self, row: int, **extras: Any) -> Reason:
        request = self.request
        answer = self.answers[row]
        decisive = self.decisive.get(row)
        contrast = self.contrasts[self.sides[row]]
        score = float(self.scores[row])
        contributions = self.values[row].tolist()
        count = self.counts[row]
        players = self.order[row, :count].tolist()
        columns = self.leading[row, :count].tolist()
        base = contrast.baseline.base
        effects = contrast.scale.effects([contributions[i] for i in players], base, score)
        context = request.question.context
        ensemble = request.question.ensemble
        factors = []
        has_derived = bool(ensemble.derivations)
        assumes = has_derived or ensemble.columnwise or ensemble.has_groups
        for player, i, effect in zip(players, columns, effects, strict=True):
            value = self._value(self.rows, row, i)
            typical = self._value(self.typical, row, i)
            if ensemble.observed[i].personal:
                typical = WITHHELD
            name = ensemble.columns[i].name
            shares = contrast.reference.spreads[i].shares(value)
            feature = request.players.names[player]
            contribution = contributions[player]
            factors.append(Factor(feature, value, typical, contribution, effect, name, *shares))
        return Reason(
            factors=tuple(factors),
            prediction=answer.prediction,
            claim=answer.claim.stated,
            score=score,
            base=base,
            decisive=tuple(f.feature for f in factors[: decisive.factors]) if decisive else (),
            decisive_prediction=decisive.prediction if decisive else None,
            status=self._status(row),
            by=request.options.by,
            reference=request.peers,
            noun=request.options.noun,
            reference_rows=len(contrast.reference.points),
            additive=contrast.scale.additive,
            used_rows=contrast.baseline.used_rows,
            reference_prediction=contrast.prediction,
            fingerprint=ensemble.fingerprint,
            _proved=self.proved.get(row),
            _caveats=request.question.context.caveats if assumes else (),
            _has_derived=has_derived,
            _held=context.held_caveat(ensemble.personal_columns),
            _ends_only=self.ends_only[row],
            _names=request.players.names,
            _contributions=tuple(contributions),
            **self._by_task(row, contrast, decisive),
            **extras,
        )

    def _by_task(self, row: int, contrast: Contrast, decisive: Decisive | None) -> dict[str, Any]:
        """Return the fields that differ between a class and a number."""
        output = self.request.output
        side = self.sides[row]
        if not isinstance(output, ClassOutput):
            return {"unit": contrast.scale.unit}
        fields = {"unit": "score", "label": output.classes[side]}
        if len(output.classes) == 2:
            fields["other_label"] = output.classes[1 - side]
        if output.probabilities:
            shown, fields["cut_off"] = shown_probability(output, side)
            sums = [self.sums[row], decisive.sums] if decisive else [self.sums[row]]
            found = output.probabilities[shown].of(np.array(sums)).tolist()
            fields |= dict(zip(("probability", "decisive_probability"), found, strict=False))
            fields["probability_of"] = output.classes[shown]
        return fields

    @staticmethod
    def _value(rows: ParsedRows, row: int, column: int) -> Any:
        return or_none(rows.values[column].item(row))


def _answers(question: Question, rows: ParsedRows) -> tuple[list[Answer], np.ndarray]:
    """Return each row's answer and its sums. Only a row on a limit is looked at alone."""
    predictions, claims, sums = claims_for(question, rows.points)
    answers = [Answer(*pair, False, False) for pair in zip(predictions, claims, strict=True)]
    for members, goals in goals_together(claims):
        for row in members[~clear(goals, sums[members])]:
            answers[row] = answer_for(question, rows.row(row))
    return answers, sums


def _ends_only(
    columns: Sequence[Column], rows: ParsedRows, far: ParsedRows
) -> list[tuple[str, ...] | None]:
    """Return `Reason._ends_only` for each row."""
    moved = (rows.points != far.points) & [not column.numeric for column in columns]
    coded: list[list[str]] = [[] for _ in range(len(rows))]
    for i in np.flatnonzero(moved.any(axis=0)).tolist():
        places = np.flatnonzero(moved[:, i])
        if any(map(_is_number, set(far.values[i][places]))):
            for row in places.tolist():
                if _is_number(rows.values[i][row]) and _is_number(far.values[i][row]):
                    coded[row].append(columns[i].name)
    pairs = zip(coded, moved.any(axis=1), strict=True)
    return [tuple(names) if differs else None for names, differs in pairs]


def _is_number(value: Any) -> bool:
    value = or_none(value)
    return isinstance(value, Real) and not isinstance(value, bool)


def _joined(parts: Sequence[ParsedRows]) -> ParsedRows:
    values = zip(*(part.values for part in parts), strict=True)
    return ParsedRows(
        [*map(np.concatenate, values)], np.concatenate([part.points for part in parts])
    )
