"""Prove a claim for all pairs of inputs that differ in some columns alone, or break it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.tables import plain, sample_rows
from whytree._engine.arrays import Trees
from whytree._engine.branch import Outcome, Prover
from whytree._engine.build import Goal
from whytree._engine.route import sums_of
from whytree._errors import InputError, first_line
from whytree._methods.checks.procedure import Scope, refuse_pinned, without_real_input
from whytree._methods.checks.verdict import PairVerdict
from whytree._methods.checks.weighing import with_example
from whytree._methods.checks.weight import Weight
from whytree._models.ensemble import Ensemble
from whytree._models.examples import (
    Climb,
    Example,
    edit_of,
    edited_row,
    likely_value,
    near_real_row,
)
from whytree._models.pair_claims import NoFall, NoSwing, PairClaim, real_refutation, try_rows
from whytree._models.regions import Region
from whytree._models.rows import completed, model_frame
from whytree._models.twin import Cells, PairTrees, Twin
from whytree._running import Deadline
from whytree._statements.conditions import Pair

_FIRST_BUDGET = 2_000_000  # work for each part, until all have been tried
_CANDIDATES = 256

Direction = Literal["increasing", "decreasing"]


@dataclass(frozen=True, eq=False)
class PairSearch(ABC):
    """What the checks about pairs share. Each adds its own way through the cells."""

    scope: Scope
    claim: PairClaim
    columns: Sequence[int]  # in which the two inputs may differ
    direction: Direction | None

    def refuse_vacuous(self) -> None:
        """Raise an error if the claim cannot fail in the scope."""
        refuse_pinned([self.scope.region.columns[i] for i in self.columns])

    def run(self) -> PairVerdict:
        """Prove or refute the claim, as far as the budget allows."""
        self.refuse_vacuous()
        found = self._search()
        if found.pair is None:
            return replace(found, weight=None)
        pair = labelled(self.scope, found.pair)
        weight = self._whole_weight(found, pair)
        # All inputs include the real rows, whose largest step a search may have missed.
        worst = None if found.worst is None else max(found.worst, weight.worst or 0.0)
        return replace(found, pair=pair, weight=weight, worst=worst)

    def _whole_weight(self, found: PairVerdict, pair: Pair) -> Weight:
        """Add the counts of rows, and the example's other answers, to what a search has weighed."""
        quantity = self.claim.quantity
        ensemble = quantity.ensemble
        weight = replace(
            found.weight or Weight(rows_covered=None),
            rows_covered=len(self.scope.covered),
            rows_tried=found.rows_tried,
            rows_broken=found.rows_broken,
        )
        values = ensemble.schema.read_table(model_frame(self.scope.context, pair._rows))
        rows = completed(ensemble, values)[1]
        shown = isinstance(self.claim, NoFall) or len(quantity.output.classes) == 2
        return with_example(weight, quantity, sums_of(ensemble.trees, rows.points), shown)

    def _search(self) -> PairVerdict:
        """Search the cells or, if the columns move others with them, try background rows."""
        scope = self.scope
        blank = self.blank()
        if not scope.region.ensemble.tied_columns.isdisjoint(self.columns):
            return self._by_trial(blank)
        found = self.among_cells(blank)
        if found.pair is None:
            return found
        pair = real_refutation(self.claim, self.direction, scope.region, found.pair)
        if pair is found.pair:
            return found
        if pair is None:
            return without_real_input(self._with_pair(replace(found, _curve=None), None))
        # The curve through a point is the model's own only if the point is a background row.
        curve = None if found.pair.changes else found._curve
        return self._with_pair(replace(found, _curve=curve), pair)

    @abstractmethod
    def among_cells(self, blank: PairVerdict) -> PairVerdict:
        """Fill in the verdict from a search of the trees."""

    def blank(self) -> PairVerdict:
        """Return the verdict as it stands before any search."""
        scope = self.scope
        ensemble = scope.region.ensemble
        claim = self.claim
        limits = (claim.below, claim.above) if isinstance(claim, NoSwing) else None
        return PairVerdict(
            status="unknown",
            columns=tuple(ensemble.columns[i].name for i in self.columns),
            direction=self.direction,
            subject=claim.subject,
            tolerance=None if limits else claim.tolerance,
            limits=limits,
            conditions=scope.conditions,
            domain=scope.domain,
            rows_tried=0,
            rows_broken=0,
            caveats=scope.caveats,
            fingerprint=ensemble.fingerprint,
            _class_names=scope.context.class_names,
        )

    def _by_trial(self, blank: PairVerdict) -> PairVerdict:
        scope = self.scope
        trials = try_rows(
            self.claim, self.direction, scope.region, scope.real_rows, self.columns, scope.deadline
        )
        counted = replace(blank, rows_tried=trials.tried, rows_broken=trials.broken)
        return self._with_pair(counted, trials.pair)

    def _with_pair(self, verdict: PairVerdict, pair: Pair | None) -> PairVerdict:
        if pair is None:
            return replace(verdict, status="unknown", pair=None, worst=None)
        first, second = pair.predictions
        worst = None if self.claim.tolerance is None else abs(first - second)
        return replace(verdict, status="refuted", pair=pair, worst=worst)


class NothingMoves(PairSearch):
    """The check of columns that the model does not take."""

    def among_cells(self, blank: PairVerdict) -> PairVerdict:
        """Both inputs are the same to the model."""
        return replace(blank, status="proved")


class PairCells(NamedTuple):
    """Some of the pairs: the first input's cells, and the second's, in the columns that differ."""

    first: Cells
    second: Cells


class Witness(NamedTuple):
    """A point of the twin that breaks the claim, and the part that it lies in."""

    point: np.ndarray
    part: PairCells


def labelled(scope: Scope, pair: Pair) -> Pair:
    """Give a pair the label of the row that it was made from."""
    return replace(pair, source_label=scope.context.label_of(pair.source_row))


def as_input(ensemble: Ensemble, rows: Sequence[Sequence[Any]]) -> Any:
    """Write rows of raw values in the model's own form."""
    return ensemble.schema.model_input(frame_of(ensemble, rows))


def frame_of(ensemble: Ensemble, rows: Sequence[Sequence[Any]]) -> pd.DataFrame:
    """Write rows of raw values as a frame, in the types that proofs assume."""
    columns = [np.fromiter(held, object, len(rows)) for held in zip(*rows, strict=True)]
    return ensemble.schema.frame(columns)


def real_starts(
    twin: Twin, region: Region, point: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows, starts and misses for `near_real_row`, with this point's two values."""
    ensemble = region.ensemble
    rows = sample_rows(len(ensemble.points), 16 * _CANDIDATES)
    misses = region.misses(rows)
    nearest = misses.argsort(kind="stable")[:_CANDIDATES]
    starts = np.tile(point, (len(nearest), 1))
    others = np.setdiff1d(np.arange(len(region.columns)), twin.columns)
    starts[:, others] = region.nearest(ensemble.points[rows[nearest]])[:, others]
    return rows[nearest], starts, misses[nearest]


def pair_of(twin: Twin, found: Example, claim: PairClaim) -> Pair:
    """Write a point of the twin as two rows, the one that is nearer the real row first."""
    region = twin.region
    points = twin.split(found.point)
    own = region.ensemble.points[found.row]
    if (points[1] == own).sum() > (points[0] == own).sum():
        points = points[::-1]
    values, edits = edited_row(region, Example(found.row, points[0]))
    moved = list(values)
    differing = [i for i in twin.columns if points[0, i] != points[1, i]]
    for i in differing:
        moved[i] = likely_value(region.columns[i], points[1, i], values[i])
    answers = claim.answers(as_input(region.ensemble, [values, moved]), points)
    return Pair(
        source_row=found.row,
        changes=tuple(edit for i, edit in edits.items() if i not in differing),
        moves=tuple(edit_of(region.columns[i], values[i], moved[i]) for i in differing),
        predictions=(plain(answers[0]), plain(answers[1])),
        _rows=frame_of(region.ensemble, [values, moved]),
    )


@dataclass(eq=False)
class PairProver:
    """The proof of one claim on twin trees. `witness` is set by a refutation."""

    twin: Twin
    claim: PairClaim
    deadline: Deadline
    work: int = 0
    witness: Witness | None = None

    def run(self, parts: Sequence[PairCells], budget: float) -> Outcome:
        """Try every part briefly, and then the undecided ones for longer and longer."""
        share: float = _FIRST_BUDGET
        while parts:
            undecided = []
            for part in parts:
                if self.work >= budget or self.deadline.passed:
                    return "unknown"
                alone = len(parts) == 1
                outcome = self._decide(part, min(math.inf if alone else share, budget - self.work))
                if outcome == "refuted" or (outcome == "unknown" and alone):
                    return outcome
                if outcome == "unknown":
                    undecided.append(part)
            parts = undecided
            share *= 8
        return "proved"

    def climb(self, part: PairCells, region: Region | None = None) -> Climb:
        """Return the local search among a part's pairs."""
        slots = self.twin.slots

        def margin(sums: np.ndarray) -> np.ndarray:
            return self.claim.margin(sums[:, :slots], sums[:, slots:])

        return Climb(self.twin.trees, self.twin.cells(*part, region), margin, self.deadline)

    def breaks(self, point: np.ndarray) -> bool:
        """Say whether the live model breaks the claim at a point of the twin."""
        pair = self.twin.split(point)
        if self.claim.surely_holds(sums_of(self.twin.region.ensemble.trees, pair)):
            return False
        return bool(self.claim.broken(*self._answers(pair)))

    def worst_fall(self, witness: Witness) -> float:
        """Return the largest fall of a number that a local search finds from a witness."""
        pair = self.twin.split(self.climb(witness.part).descend(witness.point, -math.inf)[0])
        first, second = self._answers(pair)
        return float(first - second)

    def for_people(self, witness: Witness, realistic: Region) -> Example:
        """Return a pair like the witness, as near to a background row as is easy to find."""
        twin = self.twin
        point = witness.point

        def search(region: Region, known: np.ndarray | None) -> Example | None:
            climb = self.climb(PairCells(*twin.held(point)), region)
            return near_real_row(climb, *real_starts(twin, region, point), self.breaks, known)

        found = (None if realistic.empty else search(realistic, None)) or search(twin.region, point)
        assert found is not None
        return found

    def _answers(self, pair: np.ndarray) -> np.ndarray:
        region = self.twin.region
        try:
            return self.claim.answers(as_input(region.ensemble, [*map(region.values, pair)]), pair)
        except InputError:
            raise
        except ValueError as error:  # as for an infinity that a split sets apart
            raise InputError(
                f"The model rejects inputs that this check covers ({first_line(error)}). Bound "
                'the columns in its conditions, or ask with domain="observed".'
            ) from error

    def _decide(self, part: PairCells, budget: float) -> Outcome:
        outcome: Outcome = "proved"
        for difference, level in self.claim.bounds(self.twin, self.twin.box(*part)):
            self.work += len(self.twin.trees.nodes) // 16  # for overlaying them
            if difference.least >= level:  # as where each tree is monotone by itself
                continue
            found = self._prove(difference, level, part, budget)
            if found == "refuted":
                return found
            if found == "unknown":
                outcome = found
        return outcome

    def _prove(
        self, difference: PairTrees, level: float, part: PairCells, budget: float
    ) -> Outcome:
        box = self.twin.box(*part)
        prover = self._prover(difference.forest.trees)
        outcome = prover.prove([difference.at_least(level)], box, budget)
        self.work += prover.work
        if outcome != "refuted":
            return outcome
        point = self.twin.join(self.twin.split(prover.point))
        if not self.breaks(point):  # the link is flat there, or rounding hides the difference
            point = self.climb(part).descend(point)[0]
            if not self.breaks(point):
                return self._prove_exactly(difference, level, part, budget)
        self.witness = Witness(point, part)
        return "refuted"

    def _prove_exactly(
        self, difference: PairTrees, level: float, part: PairCells, budget: float
    ) -> Outcome:
        """Go down to single leaves of both inputs wherever the difference proves nothing."""
        forest = self.twin.beside(difference)
        slots = self.twin.slots
        limit = difference.limit(level)
        enough = Goal(2 * slots, -1, limit, limit if self.claim.decisive else -math.inf)
        clauses = [forest.goals([enough, *others]) for others in self.claim.clauses(slots)]
        prover = self._prover(forest.trees)
        share = budget / max(len(clauses), 1)
        outcome = prover.prove(clauses, self.twin.box(*part), share, lambda p: not self.breaks(p))
        self.work += prover.work
        if outcome == "refuted":
            self.witness = Witness(self.twin.join(self.twin.split(prover.point)), part)
        return outcome

    def _prover(self, trees: Trees) -> Prover:
        prover = Prover(trees, self.deadline.left)
        typical = self.twin.region.typical
        prover.point[:] = self.twin.join(np.array([typical, typical]))
        return prover
