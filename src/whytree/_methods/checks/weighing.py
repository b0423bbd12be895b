"""Count what a refutation comes to on the background's rows, and choose an example that matters."""

from dataclasses import replace

import numpy as np

from whytree._columns.tables import or_none, plain, spread_over
from whytree._engine.neighbours import sums_after_moves
from whytree._engine.route import sums_of
from whytree._methods.checks.procedure import Scope
from whytree._methods.checks.weight import Weight
from whytree._models.context import Context, table_sums
from whytree._models.deciding import decide_region
from whytree._models.examples import Counterexample
from whytree._models.goals import ModelClaim, confirm_each
from whytree._models.outputs import ClassOutput
from whytree._models.quantity import Quantity
from whytree._statements.claims import Claim, Promise

_ROWS = 20_000  # the most that are tried against a rule
_TIE = 1e-6  # a margin this small is left to the live model
_DECISIVE_BUDGET = 10_000_000  # work in search of an example that changes the decision
_VALUES = 3  # the most that are named, of a row that breaks a claim ...
_MINOR = 0.2  # ... and none that counts less than this share of the first


def measure_of(context: Context, promise: Promise) -> Quantity:
    """Return the number behind a promise. Of two classes, the second has the cut-off."""
    ensemble = context.ensemble_at(promise.time)
    classes = ensemble.outputs[promise.output].classes
    index = classes.index(promise.label) if classes else 0
    two = promise.kind == "class" and len(classes) == 2
    return Quantity.of(context, ensemble, promise.output, 1 if two else index)


def decisions_of(quantity: Quantity, sums: np.ndarray) -> np.ndarray:
    """Return the class's index for rows of sums, which is always 0 if the model gives numbers."""
    if isinstance(quantity.output, ClassOutput):
        return quantity.output.decision.of(sums)
    return np.zeros(len(sums), np.intp)


def of_steps(quantity: Quantity, steps: np.ndarray, decisions: int | None) -> Weight:
    """Weigh the largest wrong step of each row that breaks a claim about pairs."""
    weight = Weight(rows_covered=None, decisions=decisions)
    if not len(steps) or quantity.subject.kind == "class":
        return weight
    usual = float(np.median(steps))
    return replace(weight, subject=quantity.subject, usual=usual, worst=float(steps.max()))


def with_example(weight: Weight, quantity: Quantity, sums: np.ndarray, shown: bool) -> Weight:
    """Add the decisions and, if they are `shown`, the numbers of an example's two rows."""
    if classes := quantity.output.classes:
        first, second = (plain(classes[at]) for at in decisions_of(quantity, sums))
        weight = replace(weight, classes=(first, second))
    if shown and quantity.subject.kind != "class":
        first, second = quantity.values(sums).tolist()
        weight = replace(weight, subject=quantity.subject, numbers=(first, second))
    return weight


def weighed_example(
    scope: Scope, claim: ModelClaim, witness: np.ndarray
) -> tuple[Counterexample | None, Weight]:
    """Weigh a rule that some cells break. The example is the worst real row, if one breaks it."""
    ensemble = claim.ensemble
    promise, *others = claim.stated.promises
    quantity = measure_of(scope.context, promise)
    rows = spread_over(scope.covered, _ROWS)
    sums = table_sums(ensemble, ensemble.points[rows])
    margins = claim.margin(sums)
    broken = _broken(claim, rows, sums)
    decisions = decisions_of(quantity, sums)
    # A range speaks of the decision where all rows that keep it get the same one.
    kept = np.unique(decisions[~broken])
    implied = len(kept) == 1 and bool(quantity.output.classes) and not others
    decisive = broken & (decisions != kept[0]) if implied else None
    if promise.kind == "class":
        decisive = broken
    weight = Weight(
        rows_covered=len(scope.covered),
        rows_tried=len(rows),
        rows_broken=int(broken.sum()),
        decisions=None if decisive is None else int(decisive.sum()),
    )
    shown = not others and quantity.subject.kind != "class"
    if shown and len(rows):
        numbers = quantity.values(sums)
        usual = float(np.median(numbers[broken])) if broken.any() else None
        worst = float(numbers[margins.argmin()])
        weight = replace(weight, subject=quantity.subject, usual=usual, worst=worst)
    found = None
    if broken.any():
        found = _as_it_stands(claim, int(rows[np.where(broken, margins, np.inf).argmin()]))
    elif promise.kind != "class" and implied and not scope.realistic.empty:
        found = _with_another_decision(scope, claim, quantity.output.classes[kept[0]])
    found = found or scope.example(claim, witness)
    if found is None or found.source_row is None:
        return found, weight
    before = ensemble.points[found.source_row]
    after = [column.cell_of(x) for column, x in zip(ensemble.columns, found.values, strict=True)]
    if not found.changes and not broken.all():
        weight = replace(weight, values=_against(claim, found, ensemble.points[rows[~broken]]))
    if others:
        return found, weight
    both = sums_of(ensemble.trees, np.array([before, after], np.int32))
    return found, with_example(weight, quantity, both, shown)


def _broken(claim: ModelClaim, rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Flag the background rows that break a claim. The live model judges those near a limit."""
    margins = claim.margin(sums)
    broken = margins < 0
    unsure = np.flatnonzero((margins > -_TIE) & (claim.shortfall(sums) > -_TIE))
    values = [_values(claim, row) for row in rows[unsure].tolist()]
    broken[unsure] = [reply.holds is False for reply in confirm_each([claim] * len(values), values)]
    return broken


def _values(claim: ModelClaim, row: int) -> list[object]:
    return [plain(held.item(row)) for held in claim.ensemble.values]


def _as_it_stands(claim: ModelClaim, row: int) -> Counterexample | None:
    values = _values(claim, row)
    holds, prediction, frame = claim.confirm(values)
    return Counterexample(values, frame.copy, prediction, (), row) if holds is False else None


def _with_another_decision(scope: Scope, claim: ModelClaim, label: object) -> Counterexample | None:
    """Look for a realistic input that breaks a range so far that its decision is not `label`."""
    promise = claim.stated.promises[0]
    output = claim.ensemble.outputs[promise.output]
    assert isinstance(output, ClassOutput)
    stays = Promise("class", promise.output, label=label, threshold=output.threshold)
    same = ModelClaim.of(scope.context, Claim((stays,)))
    witness = decide_region(same, scope.realistic, _DECISIVE_BUDGET, scope.deadline)[1]
    found = None if witness is None else scope.example(same, witness)
    if found is None:
        return None
    holds, prediction, _ = claim.confirm(found.values)
    return found._replace(prediction=prediction) if holds is False else None


def _against(claim: ModelClaim, found: Counterexample, others: np.ndarray) -> dict[str, object]:
    """Return the values of a row that it would help most to swap for those of other points."""
    ensemble = claim.ensemble
    point = ensemble.points[found.source_row]
    moved = claim.margin(sums_after_moves(ensemble.trees, point[None])[0])
    first = ensemble.layout.first_cell[:-1]
    gains = moved[others + first].mean(axis=0) - moved[point + first]
    most = np.argsort(-gains, kind="stable")[:_VALUES].tolist()
    return {
        ensemble.columns[i].name: ensemble.observed[i].public(or_none(found.values[i]))
        for i in most
        if gains[i] > max(_TIE, _MINOR * gains.max())
    }
