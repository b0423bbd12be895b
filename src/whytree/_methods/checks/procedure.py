"""The one way through a check, so that each kind supplies only its own search.

1. Read the conditions into a `Scope`.
2. Search, unless the claim cannot fail: that is a slip, such as a wrong unit.
3. Withhold a proof that rests on a guess from the background.

`influence` and `stability` measure and give no verdict, so they take these steps one by one.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from whytree._columns.columns import Column
from whytree._columns.tables import is_missing, spread_over
from whytree._errors import InputError, listing
from whytree._methods.checks.unused import without_unused
from whytree._methods.checks.verdict import Checked
from whytree._methods.checks.weight import Weight
from whytree._models.context import Context
from whytree._models.deciding import near_background
from whytree._models.examples import Counterexample
from whytree._models.goals import ModelClaim
from whytree._models.quantity import Quantity
from whytree._models.regions import ColumnRegion, Region, region_of
from whytree._options import Domain, Options
from whytree._proofs.assumptions import doubts, gaps_left_out, holes_in_ranges
from whytree._proofs.groups import groups_of, read_conditions, under_conditions
from whytree._proofs.questions import Question
from whytree._proofs.written import check_condition, column_index, listed
from whytree._running import Deadline
from whytree._statements.assumptions import Assumption
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition

V = TypeVar("V", bound=Checked)

_BUDGET = 150_000_000  # work: a few seconds, or about ten on the largest trees of a difference
_REAL_ROWS = 2000
_BRIEF_BUDGET = 50_000_000
_BRIEF_ROWS = 20


@dataclass(frozen=True, eq=False)
class Scope:
    """The inputs that a check is about, and how long it may take."""

    context: Context
    time: float | None  # of a survival probability
    conditions: tuple[Condition, ...]
    domain: Domain
    region: Region
    caveats: tuple[str, ...]
    deadline: Deadline
    brief: bool = False  # one of several tries for a suggestion

    @classmethod
    def of(
        cls,
        context: Context,
        options: Options,
        conditions: Sequence[Condition] = (),
        caveats: Sequence[str] = (),
    ) -> "Scope":
        """Refuse conditions that do not fit the model, or that no input meets."""
        time = Question.about(context, options).ensemble.outputs[0].time
        domain: Domain = getattr(options, "domain", "any")
        deadline = Deadline.after(getattr(options, "time_limit", None))
        caveats = [*caveats, *context.caveats]
        for condition in conditions:
            column = context.ensemble.columns[column_index(context, condition.feature)]
            caveats += check_condition(column, condition)
        if domain == "any":
            present = {condition.feature for condition in conditions if not condition.missing}
            caveats += gaps_left_out(context, present)
        region = region_of(context, time, conditions, domain == "observed")
        if region.empty:
            which = "the background shows" if domain == "observed" else "the model accepts"
            names = listing(region.empty)
            raise InputError(f"No value that {which} meets the condition on {names}.")
        caveats += holes_in_ranges(region)
        return cls(context, time, tuple(conditions), domain, region, tuple(caveats), deadline)

    @property
    def budget(self) -> float:
        """The work that a search may take. A time limit stands in for it."""
        if self.brief:
            return _BRIEF_BUDGET
        return _BUDGET if self.deadline.left is None else math.inf

    def meeting(self, conditions: Sequence[Condition]) -> Region:
        """Return the region of other conditions, in the same domain."""
        return region_of(self.context, self.time, conditions, self.domain == "observed")

    @cached_property
    def realistic(self) -> Region:
        """The part of the region within the background's ranges and categories. It may be empty."""
        if self.domain == "observed":
            return self.region
        return region_of(self.context, self.time, self.conditions, True)

    @cached_property
    def covered(self) -> np.ndarray:
        """The background rows that meet the conditions."""
        ensemble = self.region.ensemble
        rows = np.arange(len(ensemble.points))
        for i, allowed in enumerate(self.region.columns):
            if allowed.conditions:
                rows = rows[allowed.holds(ensemble.values[i][rows], ensemble.points[rows, i])]
        return rows

    @cached_property
    def real_rows(self) -> np.ndarray:
        """Those of them that a search starts from, evenly picked if there are many."""
        return spread_over(self.covered, _BRIEF_ROWS if self.brief else _REAL_ROWS)

    def example(self, claim: ModelClaim, witness: np.ndarray) -> Counterexample | None:
        """Turn cells that break a claim into a changed background row that does."""
        return near_background(
            self.context, claim, self.region, self.realistic, witness, self.deadline
        )


def run_check(
    context: Context,
    options: Options,
    where: Any,
    search: Callable[[Scope], V],
    moving: Sequence[Any] = (),
    brief: bool = False,
) -> V:
    """Check a claim under a user's conditions. `moving` names the columns that it compares.

    A counterexample should be a row that can exist, so it is sought with the recognised groups of
    dummies intact. But the background may be a sample in which two flags happen never to meet. So
    a proof assumes only the groups that the check names, unless its domain is the background's.
    """
    where, left_out = without_unused(context, where)

    def attempt(own: Context, conditions: Sequence[Condition]) -> V:
        scope = Scope.of(own, options, conditions, left_out)
        verdict = unless_doubted(search(replace(scope, brief=brief)), scope)
        if brief:  # a suggestion says how many real rows it keeps
            return replace(verdict, weight=Weight(rows_covered=len(scope.covered)))
        return verdict

    joined, conditions = under_conditions(context, where, moving)
    found = attempt(joined, conditions)
    named = {*moving, *(condition.feature for condition in read_conditions(context, where))}
    guessed = guessed_groups(context, joined, named)
    if found.status != "proved" or found.domain == "observed" or not guessed:
        return found
    apart = [name for group in guessed for name in group.dummy_names]
    sure = attempt(*under_conditions(context, where, [*moving, *apart]))
    if sure.status == "proved":
        return sure
    names = listing([group.name for group in guessed])
    doubt = (
        f"It holds if no row has two dummy columns of {names} set, "
        "which only the background suggests. If that is so, declare the groups with one_hot."
    )
    return _withheld(found, [doubt])


def guessed_groups(context: Context, joined: Context, named: Collection[object]) -> list[Column]:
    """List the groups of dummies that were joined though a check does not name them."""
    kept = [group for group in groups_of(context) if group in joined.ensemble.columns]
    return [group for group in kept if group.name not in named]


def unless_doubted(verdict: V, scope: Scope, assumed: Sequence[Assumption] = ()) -> V:
    """Withhold a proof that rests on a guess. `assumed` is what a rule itself is limited to."""
    if verdict.status == "proved" and (found := doubts(scope.region, assumed)):
        return _withheld(verdict, found)
    return verdict


def without_real_input(verdict: V) -> V:
    """Say why a claim is undecided, where cells break it that no row was found to have."""
    cause = (
        "It fails if derived columns may take any value, but no row that can exist was found to "
        "break it. Conditions on both those columns and their sources may decide it."
    )
    return _withheld(verdict, [cause])


def _withheld(verdict: V, causes: Sequence[str]) -> V:
    return replace(verdict, status="unknown", caveats=(*causes, *verdict.caveats))


def refuse_wide_limits(context: Context, claim: Claim, conditional: bool) -> None:
    """Refuse limits that hold every possible answer.

    That a number stays within limits for all inputs is worth proving, unless the claim is
    `conditional`: its conditions would then get the credit for what is always so.
    """
    for promise in claim.promises:
        if promise.kind in ("probability", "survival"):
            if promise._kept_by(0.0) and promise._kept_by(1.0):
                raise InputError(
                    "The limits hold every probability from 0 to 1, so the check could not fail. "
                    "Narrow between or tolerance, in which 0.05 is five percentage points."
                )
        elif promise.kind != "class" and conditional:
            least, most = Quantity.of(context, context.ensemble, promise.output).extent
            if least < most and promise._kept_by(least) and promise._kept_by(most):
                raise InputError(
                    "The limits hold every answer that the model can give, from about "
                    f"{least:.4g} to {most:.4g}. Narrow between or tolerance, in those units, "
                    "or verify the limits with no conditions."
                )


def refuse_pinned(columns: Sequence[ColumnRegion]) -> None:
    """Refuse to compare the values of a column that is left with a single one."""
    for allowed in columns:
        name = allowed.column.name
        value = allowed.value(allowed.typical)
        gap = is_missing(value)
        others = Condition(name, excluded=() if gap else (value,), missing=not gap)
        if len(allowed.listed_cells) == 1 and not allowed.meeting(others).cells.any():
            raise InputError(
                f"The conditions and the domain leave column {name!r} only the value {value!r}, "
                "so there is nothing to compare."
            )


def columns_named(context: Context, names: Any) -> list[int]:
    """Return the places of one raw column, or of several, that the user named."""
    places = [column_index(context, name) for name in listed(names)]
    if not places:
        raise InputError("Name at least one column.")
    return list(dict.fromkeys(places))
