"""The reasons for a block of rows. They are held as arrays, and built when they are asked for."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from whytree._columns.meanings import using
from whytree._columns.observed import WITHHELD, ColumnView
from whytree._columns.tables import or_none
from whytree._engine.arrays import FAILS
from whytree._methods.reasons.between import boxes_between
from whytree._methods.reasons.choosing import ranking, runners_up
from whytree._methods.reasons.factors import Factor
from whytree._methods.reasons.options import MAX_FACTORS, ReasonOptions
from whytree._methods.reasons.request import ReasonRequest
from whytree._methods.reasons.result import Reason
from whytree._methods.reasons.setting import Setting
from whytree._methods.reasons.statements import Claims, decisive_rows, rule_between
from whytree._methods.reasons.wording import Facts, Status, Writer, table, table_columns
from whytree._models.context import Context, table_sums
from whytree._models.goals import ModelClaim
from whytree._models.outputs import ClassOutput
from whytree._models.rows import ParsedRows
from whytree._models.scale import shown_probability
from whytree._proofs.contributions import block_rows
from whytree._proofs.plan import Plan
from whytree._proofs.questions import Answer, Question, answer_for, claims_for
from whytree._proofs.rule import Rule
from whytree._results.base import Block
from whytree._statements.claims import Claim


def plan(context: Context, options: ReasonOptions) -> Plan[Reason]:
    """See `Explainer.reason`."""
    request = ReasonRequest.of(context, options)
    n_factors = min(options.max_factors, max(len(request.players.names), MAX_FACTORS))
    return Plan(
        partial(Reasons, request),
        table_columns(n_factors, bool(context.protected.any())),
        request.question.possible_answers,
        block_rows(request.question.ensemble),
        probabilities=bool(request.output.probabilities),
    )


class Reasons(Block[Reason]):
    """Contributions, factors and statements for every row."""

    def __init__(self, request: ReasonRequest, rows: ParsedRows) -> None:
        self.request = request
        self.context = request.question.context
        self.ensemble = request.question.ensemble
        self.protected = self.context.protected
        self.rows = rows
        self.answers, self.claims, self.sums = _answers(request.question, rows)
        self.predictions = [answer.prediction for answer in self.answers]
        self.sides = np.array([*map(request.side_of, self.predictions)])
        self.contrasts = {side: request.contrast(side) for side in set(self.sides.tolist())}
        self._contribute()
        self._state()
        self.settings = {side: self._setting(side) for side in self.contrasts}
        self.facts = self._facts()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> Reason:
        facts = self.facts[position]
        side = self.sides[position]
        each = facts.features, facts.contributions, facts.effects, facts.standings
        spreads = self.contrasts[side].reference.spreads
        shown = zip(self.ranking.columns[position].tolist(), facts.standings, strict=False)
        decisive = self.decisive.get(position)
        later: dict[str, Any] = {
            "sufficient": None if facts.proved is None else partial(self._rule, position),
            "_row": None if decisive is None else partial(decisive.row),
        }
        return Reason(
            **vars(self.settings[side]),
            **later,
            factors=tuple(map(Factor._of, *each)),
            prediction=facts.prediction,
            claim=self.answers[position].claim.stated,
            score=facts.score,
            status=facts.status,
            decisive=tuple(facts.features[: facts.decisive]),
            decisive_prediction=facts.decisive_prediction,
            probability=facts.probability,
            decisive_probability=facts.decisive_probability,
            withheld=facts.withheld,
            runner_up=facts.runner_up,
            _proved=facts.proved,
            _ends_only=facts.ends_only,
            _contributions=tuple(self.values[position].tolist()),
            _views=tuple(
                ColumnView(one.column, one.value, spreads[i].distribution)
                for i, one in shown
                if one.typical != WITHHELD  # other rows' free text is not shown
            ),
        )

    def columns(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """See `Block`. A table needs no `Reason`, no rule and no decisive row."""
        claim = self.answers[0].claim.stated
        writers = {side: Writer(setting, claim) for side, setting in self.settings.items()}
        found = table(self.facts, [*map(writers.__getitem__, self.sides.tolist())])
        return {name: found.get(name) or [None] * len(self) for name in names}

    def _rule(self, row: int) -> Rule:
        rows = np.array([row])
        own, far = self._ends(rows, self.counts)
        sizes = np.abs(self.values[row, self.request.players.of_column])
        order = np.lexsort((-sizes, self.ranking.ranks[row])).tolist()
        [box] = boxes_between(self.ensemble, own, far, self.protected)
        pair = _joined([own, far])
        with using(self._dictionary):
            rule = rule_between(self.context, self.answers[row], self.proved[row], pair, box, order)
            return replace(rule, caveats=self.context.discreet(rule.caveats))

    def _contribute(self) -> None:
        """Find each row's score and its players' contributions, and rank those."""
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
            self.scores[chosen] = contrast.baseline.scale.of(self.sums[chosen])
        self.ranking = ranking(self.request, self.values, self.by_column)

    @cached_property
    def typical(self) -> ParsedRows:
        """Each row's typical values. Free text and identifiers have none, so they stay."""
        sides = sorted(self.contrasts)
        typicals = _joined([self.contrasts[side].reference.typical for side in sides])
        typical = typicals.take(np.searchsorted(sides, self.sides))
        personal = [bool(one.personal) for one in self.ensemble.observed]
        return self.rows.where(np.tile(personal, (len(self), 1)), typical)

    def _ends(self, rows: np.ndarray, counts: np.ndarray) -> tuple[ParsedRows, ParsedRows]:
        """Return some rows, and the same with typical values in all but so many factors."""
        own = self.rows.take(rows)
        kept = self.ranking.ranks[rows] < counts[rows, None]
        return own, own.where(kept, self.typical.take(rows))

    def _state(self) -> None:
        """Find what is decisive and what is sufficient, where the factors speak for the answer."""
        request = self.request
        ranking = self.ranking
        claims = self.claims
        own = np.array([request.label in (None, answer) for answer in self.predictions])
        most = np.where(own, ranking.most, 0)
        self.decisive = decisive_rows(
            claims, self.rows, self.typical, ranking.ranks, most, self.protected
        )
        self.counts = ranking.least.copy()
        for row, found in self.decisive.items():
            self.counts[row] = max(self.counts[row], found.factors)
        self.proved: dict[int, Claim] = {}
        if not request.options.prove:
            return
        self._prove(np.flatnonzero(own), claims, np.flatnonzero(own))
        for question in request.looser_questions():
            left = sorted(set(range(len(self))).difference(self.decisive, self.proved))
            stated = [question.claim([self.predictions[row]]) for row in left]
            claims = Claims([ModelClaim.of(self.context, claim) for claim in stated])
            self._prove(np.array(left, int), claims, np.arange(len(left)))

    def _prove(self, rows: np.ndarray, claims: Claims, places: np.ndarray) -> None:
        """Prove the claims at some places for their rows, with the fewest negligible factors."""
        counts = self.counts.copy()
        while len(rows):
            proved = self._unbroken(rows, counts, claims, places)
            if proved.any():
                own, far = self._ends(rows[proved], counts)
                boxes = boxes_between(self.ensemble, own, far, self.protected)
                proved[proved] = claims.proved(places[proved], boxes, far.points)
            for row, place in zip(rows[proved].tolist(), places[proved].tolist(), strict=True):
                self.proved[row] = claims.each[place].stated
            self.counts[rows[proved]] = counts[rows[proved]]
            going_on = ~proved & (counts[rows] < self.ranking.most[rows])
            rows = rows[going_on]
            places = places[going_on]
            counts[rows] += 1

    def _unbroken(
        self, rows: np.ndarray, counts: np.ndarray, claims: Claims, places: np.ndarray
    ) -> np.ndarray:
        """Say which claims hold at the corners of their boxes that are likeliest to break them.

        In such a corner, the columns that push one way are typical, and the others stay.
        """
        unbroken = np.ones(len(rows), bool)
        for sign in (1,) if isinstance(self.request.output, ClassOutput) else (1, -1):
            left = rows[unbroken]
            moved = self.ranking.ranks[left] >= counts[left, None]
            moved &= sign * self.by_column[left] > 0
            corners = np.where(moved, self.typical.points[left], self.rows.points[left])
            sums = table_sums(self.ensemble, np.ascontiguousarray(corners))
            unbroken[unbroken] = claims.verdicts(places[unbroken], sums) != FAILS
        return unbroken

    def _setting(self, side: int) -> Setting:
        request = self.request
        context = self.context
        ensemble = self.ensemble
        contrast = self.contrasts[side]
        output = request.output
        by_task: dict[str, Any] = {"unit": contrast.baseline.scale.unit}
        if isinstance(output, ClassOutput):
            by_task = {"unit": "score", "label": output.classes[side]}
            if len(output.classes) == 2:
                by_task["other_label"] = output.classes[1 - side]
            if output.probabilities:
                shown, by_task["cut_off"] = shown_probability(output, side)
                by_task["probability_of"] = output.classes[shown]
        steps = ensemble.derivations or ensemble.columnwise or ensemble.wrappers
        assumes = steps or ensemble.has_groups or ensemble.folds
        return Setting(
            **by_task,
            base=contrast.baseline.base,
            by=request.options.by,
            reference=request.peers,
            noun=request.options.noun,
            reference_rows=contrast.baseline.reference_rows,
            used_rows=contrast.baseline.used_rows,
            additive=contrast.baseline.scale.additive,
            reference_prediction=contrast.prediction,
            fingerprint=ensemble.fingerprint,
            _names=request.players.names,
            _caveats=context.discreet(context.caveats) if assumes else (),
            _has_derived=bool(ensemble.derivations),
            _held=context.held_caveat(
                i for i in ensemble.personal_columns if not self.protected[i]
            ),
        )

    def _facts(self) -> list[Facts]:
        """Gather what the sentences say, one field at a time."""
        rows = range(len(self))
        players = self.ranking.players
        contributions = np.take_along_axis(self.values, players, 1)
        named = self._named(contributions)
        scores = self.scores.tolist()
        contrasts = map(self.contrasts.__getitem__, self.sides.tolist())
        effects = [
            contrast.baseline.scale.effects(own, contrast.baseline.base, score)
            for contrast, own, score in zip(contrasts, named, scores, strict=True)
        ]
        decisive = [*map(self.decisive.get, rows)]
        fields = (
            self.predictions,
            map(self._status, rows),
            scores,
            self._named(np.array(self.request.players.names, object)[players]),
            self._named(self._standings(np.sign(contributions).astype(int))),
            named,
            effects,
            [found.factors if found else 0 for found in decisive],
            [found and found.prediction for found in decisive],
            self._probabilities(np.arange(len(self)), self.sums),
            self._probabilities(
                np.array([*self.decisive], int),
                np.array([found.sums for found in self.decisive.values()]),
            ),
            map(self.proved.get, rows),
            self._ends_only(),
            [self.ranking.withheld.get(row, ()) for row in rows],
            runners_up(self.request, self.sums, self.predictions),
        )
        return [*map(Facts._make, zip(*fields, strict=True))]

    def _named(self, cells: np.ndarray) -> list[list[Any]]:
        """Cut (rows, possible factors) to the factors that each row names."""
        return [
            row[:count] for row, count in zip(cells.tolist(), self.counts.tolist(), strict=True)
        ]

    def _standings(self, signs: np.ndarray) -> np.ndarray:
        """Set each factor's value beside the reference, a column at a time."""
        columns = self.ranking.columns
        named = np.arange(columns.shape[1]) < self.counts[:, None]
        found = np.empty(columns.shape, object)
        for side, contrast in self.contrasts.items():
            chosen = named & (self.sides == side)[:, None]
            for i in set(columns[chosen].tolist()):
                at = (chosen & (columns == i)).nonzero()
                values = self.rows.values[i][at[0]]
                own = contrast.reference.standings(i, values, self.rows.points[at[0], i], signs[at])
                found[at] = np.fromiter(own, object, len(own))
        return found

    def _status(self, row: int) -> Status:
        if row not in self.proved:
            return "decisive" if row in self.decisive else "neither"
        if row in self.decisive:
            return "both"
        return "sufficient" if self.proved[row] == self.answers[row].claim.stated else "bounded"

    def _probabilities(self, rows: np.ndarray, sums: np.ndarray) -> list[float | None]:
        """Return the probability that each row tells, given the sums of some. Others have None."""
        output = self.request.output
        found = np.full(len(self), None)
        if isinstance(output, ClassOutput) and output.probabilities:
            for side in set(self.sides[rows].tolist()):
                chosen = self.sides[rows] == side
                chance = output.probabilities[shown_probability(output, side)[0]]
                found[rows[chosen]] = chance.of(sums[chosen]).tolist()
        return list(found)

    def _ends_only(self) -> list[tuple[str, ...] | None]:
        """Return `Reason._ends_only` for each row."""
        columns = self.ensemble.columns
        moved = (self.rows.points != self.typical.points) & ~self.protected
        moved &= self.ranking.ranks >= self.counts[:, None]
        moved &= [not column.numeric for column in columns]
        found: list[Any] = [() if differs else None for differs in moved.any(axis=1).tolist()]
        for i in np.flatnonzero(moved.any(axis=0)).tolist():
            places = np.flatnonzero(moved[:, i])
            typical = self.typical.values[i]
            reads_as_number = partial(_is_number, codes=self.context.meaning(i).codes)
            if any(map(reads_as_number, set(typical[places]))):
                for row in places.tolist():
                    if reads_as_number(self.rows.values[i][row]) and reads_as_number(typical[row]):
                        found[row] += (columns[i].name,)
        return found


def _answers(question: Question, rows: ParsedRows) -> tuple[list[Answer], Claims, np.ndarray]:
    """Return each row's answer, claim and sums. Only a row on a limit is looked at alone."""
    predictions, each, sums = claims_for(question, rows.points)
    answers = [Answer(*pair, False, False) for pair in zip(predictions, each, strict=True)]
    claims = Claims(each)
    unclear = claims.unclear(sums)
    for row in unclear:
        answers[row] = answer_for(question, rows.row(row))
    return answers, Claims([answer.claim for answer in answers]) if unclear else claims, sums


def _is_number(value: Any, codes: Container[Any]) -> bool:
    value = or_none(value)
    return isinstance(value, Real) and not isinstance(value, bool) and value not in codes


def _joined(parts: Sequence[ParsedRows]) -> ParsedRows:
    values = zip(*(part.values for part in parts), strict=True)
    return ParsedRows(
        [*map(np.concatenate, values)], np.concatenate([part.points for part in parts])
    )
