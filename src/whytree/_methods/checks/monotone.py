"""Prove that the model's output only rises, or only falls, as one column rises."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.floats import after, before
from whytree._columns.meanings import meaning
from whytree._engine.neighbours import sums_after_moves
from whytree._engine.route import sums_of
from whytree._errors import InputError, listing
from whytree._methods.checks.followers import followers_of
from whytree._methods.checks.options import MonotoneOptions
from whytree._methods.checks.pairs import (
    Direction,
    NothingMoves,
    PairCells,
    PairProver,
    PairSearch,
    Witness,
    as_input,
    frame_of,
)
from whytree._methods.checks.procedure import Scope, refuse_pinned, run_check
from whytree._methods.checks.suggestion import with_least_tolerance
from whytree._methods.checks.unused import Moving, is_unused
from whytree._methods.checks.verdict import OutputCurve, PairVerdict
from whytree._methods.checks.weighing import decisions_of, of_steps
from whytree._models.context import Context
from whytree._models.examples import Example, edit_of, edited_row, likely_value, row_blocks
from whytree._models.pair_claims import NoFall
from whytree._models.quantity import Quantity, checked_tolerance
from whytree._models.regions import ColumnRegion
from whytree._models.twin import Twin
from whytree._options import check_choice
from whytree._proofs.questions import Question
from whytree._proofs.written import column_index, named_quantities
from whytree._statements.claims import Promise
from whytree._statements.conditions import Condition, Pair

_ROUNDING = 1e-12  # relative, of the sums that guide the search
_BRIEF_BUDGET = 10_000_000  # work: a few tenths of a second


class Stretch(NamedTuple):
    """A stretch of a column in which the model does not change."""

    cell: int
    allowed: ColumnRegion  # narrowed to the stretch, if that is only a part of the cell


def monotone(
    context: Context, options: MonotoneOptions, column: str, direction: Direction
) -> PairVerdict:
    """See `Explainer.verify_monotone`."""

    def with_tolerance(tolerance: float, time_limit: float | None) -> PairVerdict:
        weaker = replace(options, tolerance=tolerance, time_limit=time_limit)
        return _monotone(context, weaker, column, direction, MonotoneSearch, brief=True)

    verdict = _monotone(context, options, column, direction, MonotoneSearch)
    return with_least_tolerance(verdict, context, options.time_limit, with_tolerance)


def _monotone(
    context: Context,
    options: MonotoneOptions,
    column: str,
    direction: Direction,
    search: "type[MonotoneSearch]",
    brief: bool = False,
) -> PairVerdict:
    def decide_in(scope: Scope) -> PairVerdict:
        check_choice("direction", direction, ("increasing", "decreasing"))
        quantity = _one_number(scope.context, options)
        claim = NoFall(quantity, checked_tolerance(options.tolerance, [quantity]))
        if is_unused(context, column):
            return NothingMoves(scope, claim, [], direction).run()
        i = column_index(scope.context, column)
        scope.context.ensemble.check_settable([i])
        rising = _steps(scope.region.columns[i])
        steps = rising if direction == "increasing" else rising[::-1]
        return search(scope, claim, [i], direction, steps).run()

    where = {} if options.where is None else options.where
    found = run_check(context, options, where, decide_in, [column], brief)
    if found.columns:
        return found
    moving = Moving.of(context, [column])
    found = replace(found, columns=moving.unused, caveats=(*moving.caveats, *found.caveats))
    if not moving.taken:
        return found
    remedy = "Nothing is proved. Check the direction of what the model takes."
    return replace(found, status="unknown", caveats=(*found.caveats, remedy))


def brief_monotone(
    context: Context, subject: Promise, column: str, direction: Direction
) -> PairVerdict:
    """Try for a proof with little work. A refutation comes without its example."""
    options = MonotoneOptions(
        output=subject.output, label=subject.label, survival_time=subject.time
    )
    return _monotone(context, options, column, direction, _BriefSearch)


def _one_number(context: Context, options: MonotoneOptions) -> Quantity:
    first, *others = named_quantities(Question.about(context, options), options.label)
    if first.subject.kind == "class":
        raise InputError(
            "This model has no probability that whytree can follow. Fit it with a logistic or "
            "a softmax objective."
        )
    if others:
        raise InputError("With more than two classes, pick one's probability with label.")
    return first


@dataclass(frozen=True, eq=False)
class MonotoneSearch(PairSearch):
    """A search for a fall of the output along `steps`."""

    claim: NoFall
    steps: Sequence[Stretch]  # downwards for "decreasing"

    @property
    def column(self) -> int:
        """The one column that moves."""
        return self.columns[0]

    def refuse_vacuous(self) -> None:
        """Count only the values that have a place in the column's order."""
        allowed = self.scope.region.columns[self.column]
        if self.steps:
            refuse_pinned([_in_order(allowed, self.steps)])
        elif self.column not in self.scope.region.ensemble.tied_columns:  # those are tried in rows
            name = allowed.column.name
            raise InputError(f"The conditions leave column {name!r} no values to put in order.")

    def blank(self) -> PairVerdict:
        """See `PairSearch`."""
        return replace(super().blank(), caveats=(*self.scope.caveats, *self._left_out()))

    def run(self) -> PairVerdict:
        """Where only formulas follow the column, go on from the trials to a proof."""
        found = super().run()
        by_formulas = self.scope.region.ensemble.tied_by_formulas(self.column)
        return self._through_formulas(found) if by_formulas and found.pair is None else found

    def _through_formulas(self, verdict: PairVerdict) -> PairVerdict:
        """Prove the column and each follower alone. A pair is then a chain of such moves."""
        scope = self.scope
        region = scope.region
        followers = followers_of(region, self.column)
        if causes := [one.caveat for one in followers if one.rises is None]:
            return replace(verdict, caveats=(*causes, *verdict.caveats))
        moves = {self.column: self.steps} if self.column in region.ensemble.tested_columns else {}
        for one in followers:
            rising = _steps(region.columns[one.column])
            upwards = one.rises == (self.direction == "increasing")
            moves[one.column] = rising if upwards else rising[::-1]
        claim = replace(self.claim, tolerance=self.claim.tolerance / len(moves))  # falls add up
        for i, steps in moves.items():
            prover = PairProver(Twin(region, [i]), claim, scope.deadline)
            parts = [*replace(self, claim=claim, steps=steps)._parts()]
            if prover.run(parts, scope.budget) != "proved":
                cause = (
                    "Nothing is proved, since the model could not be shown to keep to this in "
                    f"{scope.context.meaning(i).title} alone."
                )
                return replace(verdict, caveats=(cause, *verdict.caveats))
        caveats = (*(one.caveat for one in followers), *verdict.caveats)
        return replace(verdict, status="proved", caveats=caveats)

    def among_cells(self, blank: PairVerdict) -> PairVerdict:
        """Look for a fall in the real rows, and then among all inputs."""
        scope = self.scope
        ensemble = scope.region.ensemble
        prover = PairProver(Twin(scope.region, self.columns), self.claim, scope.deadline)
        usual = self._realistic()
        falls, decisive = usual._real_falls()
        broken = falls > self.claim.tolerance
        decisions = int((decisive > 0).sum()) if self.claim.quantity.output.classes else None
        weight = of_steps(self.claim.quantity, falls[broken], decisions)
        blank = replace(blank, rows_tried=len(falls), rows_broken=int(broken.sum()), weight=weight)
        if broken.any():
            row = int(scope.real_rows[decisive.argmax() if decisions else falls.argmax()])
            found = Example(row, ensemble.points[row])
            refuted = usual._refuted(blank, prover, found, from_own=bool(decisions))
            if refuted is not None:
                return refuted
        status = prover.run([*self._parts()], scope.budget)
        if prover.witness is None:
            return replace(blank, status=status, rows_broken=0)
        found = prover.for_people(prover.witness, scope.realistic)
        refuted = usual._refuted(blank, prover, found)
        refuted = self._refuted(blank, prover, found) if refuted is None else refuted
        return blank if refuted is None else refuted

    def _realistic(self) -> "MonotoneSearch":
        """Return the search of the steps within the background's range, if there are any."""
        cells = self.scope.realistic.columns[self.column].cells
        return replace(self, steps=[step for step in self.steps if cells[step.cell]] or self.steps)

    def _parts(self) -> Iterator[PairCells]:
        """Yield neighbouring steps or, since falls within a tolerance add up, halves of spans."""
        spans = [(0, len(self.steps))]
        for start, end in spans:
            middle = (start + end) // 2
            if start == middle:
                continue
            spans += [(start, middle), (middle, end)]
            if self.claim.tolerance > 0:
                yield self._part(start, middle, end)
            else:
                yield self._part(middle - 1, middle, middle + 1)

    def _part(self, start: int, middle: int, end: int) -> PairCells:
        flags = np.zeros((2, self.steps[0].allowed.column.size), bool)
        flags[0, [step.cell for step in self.steps[start:middle]]] = True
        flags[1, [step.cell for step in self.steps[middle:end]]] = True
        return PairCells([flags[0]], [flags[1]])

    def _real_falls(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each real row's largest fall along the steps, and its `_decisive_falls`.

        Rows for which no time is left are left out.
        """
        ensemble = self.scope.region.ensemble
        trees = ensemble.trees
        rows = self.scope.real_rows
        cells = [step.cell for step in self.steps]
        falls = [np.empty(0)]
        decisive = [np.empty(0)]
        for block in row_blocks(len(rows), trees, self.column, self.scope.deadline):
            points = ensemble.points[rows[block]]
            sums = sums_after_moves(trees, points, [self.column])[:, cells]
            curves = self.claim.quantity.values(sums.reshape(-1, sums.shape[2]))
            curves = curves.reshape(len(points), -1)
            peaks = np.maximum.accumulate(curves, axis=1)
            falls.append((peaks - curves - _ROUNDING * np.abs(peaks)).max(axis=1))
            decisive.append(self._decisive_falls(rows[block], curves))
        return np.concatenate(falls), np.concatenate(decisive)

    def _decisive_falls(self, rows: np.ndarray, curves: np.ndarray) -> np.ndarray:
        """Return the fall from or to each row's own value that changes its decision, or 0."""
        quantity = self.claim.quantity
        ensemble = quantity.ensemble
        found = np.zeros(len(rows))
        points = ensemble.points[rows]
        own = self._own_steps(rows)
        along = np.arange(len(self.steps)) - own[:, None]
        moves = curves - curves[np.arange(len(rows)), own][:, None]
        start = decisions_of(quantity, sums_of(ensemble.trees, points))
        for falls in (np.where(along > 0, -moves, 0), np.where(along < 0, moves, 0)):
            points[:, self.column] = [self.steps[at].cell for at in falls.argmax(axis=1)]
            moved = decisions_of(quantity, sums_of(ensemble.trees, points))
            changed = (own >= 0) & (moved != start)
            found = np.maximum(found, np.where(changed, falls.max(axis=1), 0))
        return np.where(found > self.claim.tolerance, found, 0)

    def _own_steps(self, rows: np.ndarray) -> np.ndarray:
        """Return the step that each background row's value lies in, or -1."""
        ensemble = self.scope.region.ensemble
        cells = ensemble.points[rows, self.column]
        values = ensemble.values[self.column][rows]
        own = np.full(len(rows), -1)
        for at, step in enumerate(self.steps):
            if len(inside := np.flatnonzero(cells == step.cell)):
                own[inside[step.allowed.holds(values[inside], cells[inside])]] = at
        return own

    def _refuted(
        self, blank: PairVerdict, prover: PairProver, found: Example, from_own: bool = False
    ) -> PairVerdict | None:
        """Return the refutation, if the live model's curve through this point falls.

        With `from_own`, its pair holds the row's own value, and changes the decision.
        """
        region = self.scope.region
        i = self.column
        values, edits = edited_row(region, found, [i])
        point = found.point[: len(values)]
        own = int(region.ensemble.points[found.row, i])
        places = [_value_of(step, own, values[i]) for step in self.steps]
        rows = [[*values[:i], place, *values[i + 1 :]] for place in places]
        points = np.tile(point, (len(rows), 1))
        points[:, i] = [step.cell for step in self.steps]
        curve = self.claim.answers(as_input(region.ensemble, rows), points)
        low = int((np.maximum.accumulate(curve) - curve).argmax())
        high = low - int(curve[low::-1].argmax())
        if from_own:
            at = int(self._own_steps(np.array([found.row]))[0])
            ways = [(at, at + int(curve[at:].argmin())), (at - int(curve[at::-1].argmax()), at)]
            classes = decisions_of(self.claim.quantity, sums_of(region.ensemble.trees, points))
            high, low = max(
                ways, key=lambda w: (classes[w[0]] != classes[w[1]], curve[w[0]] - curve[w[1]])
            )
        if not self.claim.broken(curve[high], curve[low]):
            return None
        witness = Witness(prover.twin.join(points[[high, low]]), self._part(0, low, len(rows)))
        a, b = (high, low) if self.direction == "increasing" else (low, high)
        pair = Pair(
            source_row=found.row,
            changes=tuple(edits.values()),
            moves=(edit_of(region.columns[i], places[a], places[b]),),
            predictions=(float(curve[a]), float(curve[b])),
            _rows=frame_of(region.ensemble, [rows[a], rows[b]]),
        )
        worst = max(float(curve[high] - curve[low]), prover.worst_fall(witness))
        shown = self._curve(places, curve)
        return replace(blank, status="refuted", pair=pair, worst=worst, _curve=shown)

    def _curve(self, places: list[Any], outputs: np.ndarray) -> OutputCurve:
        order = slice(None, None, 1 if self.direction == "increasing" else -1)
        column = self.steps[0].allowed.column
        starts = [
            float(step.allowed.ends[0][step.cell]) if step.cell < len(column.uppers) else place
            for step, place in zip(self.steps, places, strict=True)
        ]
        background = self.scope.context.view(self.column, None).distribution
        return OutputCurve(tuple(starts[order]), tuple(outputs[order].tolist()), background)

    def _left_out(self) -> list[str]:
        """Name the column's allowed values that have no place in its order."""
        allowed = self.scope.region.columns[self.column]
        column = allowed.column
        kinds = []
        if allowed.cells[column.missing_cell :].any():
            kinds.append("missing values")
        if allowed.cells[column.unseen_cell : column.missing_cell].any():
            kinds.append("unseen categories")
        placed = {step.cell for step in self.steps}
        levels = enumerate(column.levels, len(column.uppers))
        apart = [x for cell, x in levels if allowed.cells[cell] and cell not in placed]
        own = meaning(column.name)
        if codes := [own.exact(x) for x in apart if x in column.codes]:
            kinds.append(f"the {'codes' if len(codes) > 1 else 'code'} {words.series(codes)}")
        if unlisted := [x for x in apart if x not in column.codes]:
            kinds.append(f"categories that its type does not list ({listing(unlisted)})")
        if not kinds:
            return []
        verb = "has" if len(kinds) == len(codes) == 1 else "have"
        return [f"It leaves out {' and '.join(kinds)} in {own.title}, which {verb} no order."]


class _BriefSearch(MonotoneSearch):
    def among_cells(self, blank: PairVerdict) -> PairVerdict:
        prover = PairProver(Twin(self.scope.region, self.columns), self.claim, self.scope.deadline)
        return replace(blank, status=prover.run([*self._parts()], _BRIEF_BUDGET))

    def _left_out(self) -> list[str]:
        return []  # the caller says it once, for all columns


def _steps(allowed: ColumnRegion) -> list[Stretch]:
    """Put a column's allowed values in rising order."""
    column = allowed.column
    first = len(column.uppers)
    levels = {level: cell for cell, level in enumerate(column.levels, first) if allowed.cells[cell]}
    if not column.numeric:
        return [Stretch(levels[level], allowed) for level in allowed.order if level in levels]
    # A declared code has no place. Any other number that the model treats apart cuts an interval.
    levels = {level: cell for level, cell in levels.items() if level not in column.codes}
    cut = set(column.uppers.searchsorted(list(levels)).tolist())
    steps = [(level, Stretch(cell, allowed)) for level, cell in levels.items()]
    for cell in allowed.intervals.tolist():
        low = float(column.lowers[cell])
        high = float(column.uppers[cell])
        if cell not in cut:
            steps.append((low, Stretch(cell, allowed)))
            continue
        inside = sorted(level for level in levels if low <= level <= high)
        starts = [low, *map(after, inside)]
        ends = [*map(before, inside), high]
        for start, end in zip(starts, ends, strict=True):
            if start <= end:
                lower, upper = (None if math.isinf(x) else x for x in (start, end))
                piece = allowed.meeting(Condition(column.name, lower, upper))
                steps += [(start, Stretch(cell, piece))] if piece.cells[cell] else []
    return [step for _, step in sorted(steps, key=lambda item: item[0])]


def _in_order(allowed: ColumnRegion, steps: Sequence[Stretch]) -> ColumnRegion:
    """Keep to the values that have a place in the column's order."""
    column = allowed.column
    placed = None if column.numeric else tuple(column.levels[step.cell] for step in steps)
    excluded = column.codes if column.numeric else ()
    return allowed.meeting(Condition(column.name, categories=placed, excluded=excluded))


def _value_of(step: Stretch, own_cell: int, own: Any) -> Any:
    """Return a value of a step: the row's own, or one near it."""
    if step.cell == own_cell and step.allowed.admits(own):
        return own
    return likely_value(step.allowed, step.cell, own)
