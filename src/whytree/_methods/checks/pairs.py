"""Prove a statement for all pairs of inputs that differ in some columns alone, or break it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from whytree._columns.tables import plain, sample_rows
from whytree._engine.arrays import Trees
from whytree._engine.branch import Outcome, Prover
from whytree._engine.build import Goal
from whytree._engine.route import sums_of
from whytree._methods.checks.pair_verdict import PairVerdict
from whytree._methods.checks.scope import Scope
from whytree._methods.checks.twin import Cells, Difference, NoFall, Statement, Twin
from whytree._models.ensemble import Ensemble
from whytree._models.examples import (
    Climb,
    Example,
    edit_of,
    edited_row,
    likely_value,
    near_real_row,
)
from whytree._models.raw_rows import raw_frame, refreshed
from whytree._models.raw_search import choices, outside, spread_over
from whytree._models.regions import Region
from whytree._running import Deadline
from whytree._statements.conditions import Pair

_FIRST_BUDGET = 2_000_000  # work for each part, until all have been tried
_CANDIDATES = 256

_ROWS = 256
_VALUES = 24
_CONFIRMED = 8  # pairs that the whole pipeline is asked about, at most


class PairCells(NamedTuple):
    """Some of the pairs: the first input's cells, and the second's, in the columns that differ."""

    first: Cells
    second: Cells


class Witness(NamedTuple):
    """A point of the twin that breaks the statement, and the part that it lies in."""

    point: np.ndarray
    part: PairCells


def as_input(ensemble: Ensemble, rows: Sequence[Sequence[Any]]) -> Any:
    """Write rows of raw values in the model's own form."""
    return ensemble.schema.model_input(frame_of(ensemble, rows))


def frame_of(ensemble: Ensemble, rows: Sequence[Sequence[Any]]) -> Any:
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


def pair_of(twin: Twin, found: Example, statement: Statement) -> Pair:
    """Write a point of the twin as two rows, the one that is nearer the real row first."""
    region, points = twin.region, twin.split(found.point)
    own = region.ensemble.points[found.row]
    if (points[1] == own).sum() > (points[0] == own).sum():
        points = points[::-1]
    values, edits = edited_row(region, Example(found.row, points[0]))
    moved = list(values)
    differing = [i for i in twin.columns if points[0, i] != points[1, i]]
    for i in differing:
        moved[i] = likely_value(region.columns[i], points[1, i], values[i])
    answers = statement.answers(as_input(region.ensemble, [values, moved]), points)
    return Pair(
        source_row=found.row,
        changes=tuple(edit for i, edit in edits.items() if i not in differing),
        moves=tuple(edit_of(region.columns[i], values[i], moved[i]) for i in differing),
        predictions=(plain(answers[0]), plain(answers[1])),
        _rows=frame_of(region.ensemble, [values, moved]),
    )


@dataclass(eq=False)
class PairSearch:
    """One statement's search. `witness` is set by a refutation."""

    twin: Twin
    statement: Statement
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
            parts, share = undecided, 8 * share
        return "proved"

    def climb(self, part: PairCells, region: Region | None = None) -> Climb:
        """Return the local search among a part's pairs."""
        slots, statement = self.twin.slots, self.statement

        def margin(sums: np.ndarray) -> np.ndarray:
            return statement.margin(sums[:, :slots], sums[:, slots:])

        return Climb(self.twin.trees, self.twin.cells(*part, region), margin, self.deadline)

    def breaks(self, point: np.ndarray) -> bool:
        """Say whether the live model breaks the statement at a point of the twin."""
        pair, region = self.twin.split(point), self.twin.region
        if self.statement.surely_holds(sums_of(region.ensemble.trees, pair)):
            return False
        return bool(self.statement.broken(*self._answers(pair)))

    def worst_fall(self, witness: Witness) -> float:
        """Return the largest fall of a number that a local search finds from a witness."""
        pair = self.twin.split(self.climb(witness.part).descend(witness.point, -math.inf)[0])
        first, second = self._answers(pair)
        return float(first - second)

    def for_people(self, witness: Witness, realistic: Region) -> Example:
        """Return a pair like the witness, as near to a background row as is easy to find."""
        twin, point = self.twin, witness.point

        def search(region: Region, known: np.ndarray | None) -> Example | None:
            climb = self.climb(PairCells(*twin.held(point)), region)
            return near_real_row(climb, *real_starts(twin, region, point), self.breaks, known)

        found = (None if realistic.empty else search(realistic, None)) or search(twin.region, point)
        assert found is not None
        return found

    def _answers(self, pair: np.ndarray) -> np.ndarray:
        region = self.twin.region
        return self.statement.answers(as_input(region.ensemble, [*map(region.values, pair)]), pair)

    def _decide(self, part: PairCells, budget: float) -> Outcome:
        outcome: Outcome = "proved"
        for difference, level in self.statement.bounds(self.twin, self.twin.box(*part)):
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
        self, difference: Difference, level: float, part: PairCells, budget: float
    ) -> Outcome:
        box, prover = self.twin.box(*part), self._prover(difference.forest.trees)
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
        self, difference: Difference, level: float, part: PairCells, budget: float
    ) -> Outcome:
        """Go down to single leaves of both inputs wherever the difference proves nothing."""
        forest, slots, limit = (
            self.twin.beside(difference),
            self.twin.slots,
            difference.limit(level),
        )
        enough = Goal(2 * slots, -1, limit, limit if self.statement.decisive else -math.inf)
        clauses = [forest.goals([enough, *others]) for others in self.statement.clauses(slots)]
        prover = self._prover(forest.trees)
        share = budget / max(len(clauses), 1)
        outcome = prover.prove(clauses, self.twin.box(*part), share, lambda p: not self.breaks(p))
        self.work += prover.work
        if outcome == "refuted":
            self.witness = Witness(self.twin.join(self.twin.split(prover.point)), part)
        return outcome

    def _prover(self, trees: Trees) -> Prover:
        prover, typical = Prover(trees, self.deadline.left), self.twin.region.typical
        prover.point[:] = self.twin.join(np.array([typical, typical]))
        return prover


def by_trial(
    scope: Scope, statement: Statement, columns: Sequence[int], blank: PairVerdict
) -> PairVerdict:
    """Move each column through its values in real rows. That can refute, but never prove."""
    ensemble, real = scope.region.ensemble, spread_over(scope.real_rows, _ROWS)
    verdict, broken = replace(blank, status="unknown"), np.zeros(len(real), bool)
    for i in columns if len(real) else ():
        allowed = replace(scope.region.columns[i], realistic=True)
        tried = choices(allowed, ensemble.values[i], allowed.observed.median)
        if blank.direction is not None and not allowed.column.numeric:
            tried = np.array([x for x in allowed.order if x in set(tried)], object)
        tried = spread_over(tried, _VALUES)
        if len(tried) < 2 or scope.deadline.passed:
            continue
        values = [np.repeat(held[real], len(tried)) for held in ensemble.values]
        values[i] = np.tile(tried, len(real))
        margins, places = _margins(scope, statement, values, len(tried), blank.direction)
        broken |= margins < 0
        for row in margins.argsort(kind="stable")[:_CONFIRMED].tolist():
            if verdict.pair is None and margins[row] < 0:
                both = [held[row * len(tried) + np.sort(places[row])] for held in values]
                moves = (edit_of(allowed, *both[i].tolist()),)
                fields = {"source_row": int(real[row]), "changes": (), "moves": moves}
                verdict = _judged(verdict, statement, both, fields)
    if verdict.pair is None:
        return replace(verdict, rows_tried=len(real), rows_broken=0)
    return replace(verdict, rows_tried=len(real), rows_broken=int(broken.sum()))


def confirmed(scope: Scope, statement: Statement, verdict: PairVerdict) -> PairVerdict:
    """Keep a refutation only if it stands when its rows get their own derived values."""
    ensemble, pair = scope.region.ensemble, verdict.pair
    if ensemble.front is None or pair is None:
        return verdict
    values = ensemble.schema.read_table(pair._rows)
    places, rows = refreshed(ensemble, values)
    blank = replace(verdict, status="unknown", pair=None, worst=None, _curve=None)
    if len(places) < 2 or outside(scope.region, rows).any():
        return blank
    changes = tuple(edit for edit in pair.changes if edit.feature not in ensemble.front.steps)
    fields = {"source_row": pair.source_row, "changes": changes, "moves": pair.moves}
    found = _judged(blank, statement, values, fields)
    is_real = found.pair is not None and not pair.changes
    return replace(found, _curve=verdict._curve) if is_real else found


def whole_pair(statement: Statement, values: Sequence[np.ndarray], **fields: Any) -> Pair | None:
    """Return two raw rows with the whole pipeline's answers, if it takes them."""
    ensemble = statement.quantity.ensemble
    places, rows = refreshed(ensemble, values)
    if len(places) < 2:
        return None
    whole = replace(statement, quantity=replace(statement.quantity, ensemble=ensemble.as_whole))
    frame = raw_frame(ensemble, values)
    try:
        first, second = map(plain, whole.answers(frame, rows.points))
    except Exception:  # steps refuse with errors of their own classes
        return None
    return Pair(predictions=(first, second), _rows=frame, **fields)


def _judged(
    blank: PairVerdict, statement: Statement, values: Sequence[np.ndarray], fields: dict[str, Any]
) -> PairVerdict:
    """Refute the statement with two rows, the lower first, if the whole pipeline agrees."""
    pair = whole_pair(statement, values, **fields)
    if pair is None:
        return blank
    first, second = pair.predictions
    falls, rises = statement.broken(first, second), statement.broken(second, first)
    if not {"increasing": falls, "decreasing": rises, None: falls or rises}[blank.direction]:
        return blank
    worst = abs(first - second) if isinstance(statement, NoFall) else None
    return replace(blank, status="refuted", pair=pair, worst=worst)


def _margins(
    scope: Scope, statement: Statement, values: list[np.ndarray], count: int, direction: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each run of `count` rows, the least margin of two, and which those are."""
    trees = scope.region.ensemble.trees
    places, rows = refreshed(scope.region.ensemble, values)
    sums = np.full((len(values[0]), len(trees.start)), np.nan)
    inside = np.flatnonzero(outside(scope.region, rows) == 0)
    sums[places[inside]] = sums_of(trees, rows.points[inside])
    runs = sums.reshape(-1, count, sums.shape[1])
    rising = np.transpose(np.triu_indices(count, 1))
    pairs = {"increasing": rising, "decreasing": rising[:, ::-1]}.get(
        direction or "", np.vstack([rising, rising[:, ::-1]])
    )
    first, second = (runs[:, side].reshape(-1, sums.shape[1]) for side in pairs.T)
    known, margins = ~np.isnan(first + second).any(axis=1), np.full(len(first), np.inf)
    margins[known] = statement.margin(first[known], second[known])
    by_run = margins.reshape(len(runs), -1)
    return by_run.min(axis=1), pairs[by_run.argmin(axis=1)]
