"""The nearest input for which the model gives another answer."""

import json
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, NoReturn

import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._columns.observed import ColumnView
from whytree._errors import MisuseError
from whytree._render.changes import DOMAINS, beside_cut_off, chance, change_entry, is_wide
from whytree._render.panel import Entry, Panel
from whytree._render.strips import background_of
from whytree._results.base import ColumnKind, Result, deferred
from whytree._results.usage import RowOutcome
from whytree._statements.claims import Claim, given, subject
from whytree._statements.conditions import Condition
from whytree._stored.codec import NOT_STORED, PERSONAL, Stored, written
from whytree._stored.values import Cell, OneRow, Prediction

_COST = "A cost is not money: it counts the changed columns, and how far each moves."


class Change(NamedTuple):
    """One column's change in a counterfactual.

    Attributes
    ----------
    feature : str
    old, new : object
        None stands for a missing value.
    cost : float
        This change's share of the cost.
    """

    feature: str
    old: Cell
    new: Cell
    cost: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Counterfactual(Result, format="counterfactual", version=3):
    """What would have to change for the model to give another answer.

    It has no truth value: compare `status`, or test `row` for None.

    Attributes
    ----------
    status : {"optimal", "feasible", "impossible", "unknown"}
        "optimal" and "impossible" are proved, within the domain and the constraints. "feasible"
        and "unknown" mean that the search ran out of budget, with or without an answer. A change
        that was preferred to the cheapest, by `leeway`, is "feasible" too.
    changes : tuple of Change
        Each has `feature`, `old`, `new` and `cost`. The costliest comes first.
    ranges : tuple of Condition
        One for each change, which admits its new value. It is proved that any values in them,
        with all else held, give the new class, or a number that meets the goal.
    cost : float or None
        The sum of the changes' costs.
    least_cost : float or None
        The cost of the cheapest change, where that is proved.
    alternatives : tuple of Counterfactual
        Further answers. None changes all the columns that an earlier one changes.
    prediction : object
        The live model's answer for the changed row, or None.
    prediction_name : str or None
        That answer's name from `class_names`.
    probability : float or None
        The probability of that class for the changed row, where whytree can follow it.
    original_prediction : object
        The model's answer for the row as it is.
    goal : Claim
        What the answer should become or, if `away`, what it should no longer be.
    away : bool
    domain : {"observed", "any"}
        The inputs that were searched.
    constrained : bool
        Whether the user's constraints narrowed the search further.
    caveats : tuple of str
    fingerprint : str
        A hash of the model.
    """

    _usage_title: ClassVar[str] = "The columns that the counterfactuals change most"
    _columns: ClassVar[dict[str, ColumnKind]] = {
        "prediction": "answer",
        "status": "text",
        "text": "text",
        "changes": "json",
        "new_prediction": "answer",
        "cost": "number",
    }

    status: Literal["optimal", "feasible", "impossible", "unknown"]
    changes: tuple[Change, ...] = ()
    ranges: Annotated[tuple[Condition, ...], Stored(since=3)] = ()
    cost: float | None = None
    least_cost: Annotated[float | None, Stored(since=3)] = None
    prediction: Prediction = None
    prediction_name: str | None = None
    probability: Annotated[float | None, Stored(since=3)] = None
    original_prediction: Prediction
    goal: Claim
    away: bool
    domain: Literal["observed", "any"]
    constrained: bool
    caveats: tuple[str, ...] = ()
    fingerprint: str
    alternatives: tuple["Counterfactual", ...] = ()
    _row: Annotated[OneRow | None, PERSONAL] = field(default=deferred(), compare=False)
    _followers: Annotated[tuple[Change, ...], Stored(since=3)] = ()  # columns with a formula
    # If a cut-off other than a half decides: the class that it is for, and the cut-off.
    _event: Annotated[Prediction, Stored(since=3, optional=True)] = None
    _cut_off: Annotated[float | None, Stored(since=3, optional=True)] = None
    # The caveats that the new answer itself rests on. The others only limit the search.
    _assumed: Annotated[tuple[str, ...] | None, Stored(since=3, optional=True)] = None
    # Per change, its old value.
    _views: Annotated[tuple[ColumnView, ...], NOT_STORED] = field(default=(), compare=False)

    def __bool__(self) -> NoReturn:
        raise MisuseError("A counterfactual has no truth value. Test its status, or its row.")

    @property
    def row(self) -> pd.DataFrame | None:
        """The changed row as a one-row frame, confirmed by the live model, or None."""
        return None if self._row is None else self._row.copy()

    @property
    def _class_names(self) -> Annotated[dict[Any, str], Stored(since=2)]:
        return self.goal._class_names

    def _oldest_version(self, include_row: bool) -> int:
        """`prediction_name` names a single class. Only version 2 can name several."""
        if self.ranges or self.least_cost is not None or self.probability is not None:
            return 3
        return 2 if isinstance(self.prediction, tuple) and self._class_names else 1

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        name = fields["prediction_name"]
        own = {} if name is None else {fields["prediction"]: name}
        fields["goal"] = fields["goal"]._named(fields["_class_names"] or own)

    def _wording(self) -> Panel:
        return wording(self)

    def _columns_used(self) -> list[str]:
        return [change.feature for change in self.changes]

    def _outcome(self) -> RowOutcome:
        answer = self.original_prediction
        return RowOutcome(self._class_names.get(answer, answer))

    def _record(self) -> dict[str, Any]:
        return {
            "prediction": self.original_prediction,
            "status": self.status,
            "text": self._wording().one_line(),
            "changes": json.dumps([*map(written, self.changes)]),
            "new_prediction": self.prediction,
            "cost": self.cost,
        }


class NoChanges(Panel):
    """A search that found nothing. The first note says so in full, so text needs no title."""

    def text(self) -> str:
        """Write the status and the caveats."""
        return "\n".join(self.small_print)

    def one_line(self) -> str:
        """Write the same."""
        return " ".join(self.small_print)


def wording(result: Counterfactual) -> Panel:
    """Word the changes, how far they are proved to be the cheapest, and any alternatives."""
    caveats = [*map(words.name, result.caveats)]
    if result.cost is None:
        proved = result.status == "impossible"
        title = "No permitted change does it" if proved else "No change was found"
        return NoChanges(status=result.status, title=title, notes=[_status(result), *caveats])
    consequences = _consequences(result)
    alternatives = [*map(_alternative, result.alternatives)]
    proof = [_status(result)] if result.changes else []
    return Panel(
        status=result.status,
        title=_headline(result),
        entries=entries(result),
        notes=[*consequences, *_together(result), *proof, *alternatives, *caveats],
        essentials=[*consequences, *alternatives, *map(words.name, result._assumed or ())],
    )


def entries(result: Counterfactual) -> list[Entry]:
    """Word each change, with its range unless the result was stored without."""
    ranges = {condition.feature: condition for condition in result.ranges}
    return [
        change_entry(name, old, new, ranges.get(name), background_of(name, result._views))
        for name, old, new, _ in result.changes
    ]


def _consequences(result: Counterfactual) -> list[str]:
    """Say what the new values themselves lead to: in columns with a formula, and in probability."""
    facts = [
        f"{meaning(name).title} goes from {meaning(name).value(old)} to {meaning(name).value(new)}"
        for name, old, new, _ in result._followers
    ]
    if (probability := result.probability) is not None:
        label = result.prediction
        name = result.prediction_name
        if result._event not in (None, label):  # as in a reason, which may stand beside it
            label = result._event
            name = result._class_names.get(label)
            probability = 1 - probability
        about = replace(result.goal.promises[0], kind="probability", label=label, label_name=name)
        told = chance(probability, result._cut_off or 0.5) + beside_cut_off(result._cut_off)
        facts.append(f"{subject(about)} is {told}")
    return (
        [f"With {new_values(result)}, {words.series(facts)}."] if result.changes and facts else []
    )


def new_values(result: Counterfactual) -> str:
    """List the values that the columns change to."""
    return words.series([meaning(item.feature).exact(item.new) for item in result.changes])


def _together(result: Counterfactual) -> list[str]:
    """Say what is proved of the ranges, if any has more than its new value."""
    if not any(map(is_wide, result.ranges)):
        return []
    which = "each of these values" if len(result.ranges) == 1 else "every mix of these values"
    promise = result.goal.promises[0]
    kept = f"the model gives {_outcome(result)}" if promise.kind == "class" else result.goal
    return [f"It is proved for {which}, with all else as it is, that {kept}."]


def _alternative(other: Counterfactual) -> str:
    changes = "; ".join(map(str, entries(other)))
    return f"Or, for {_outcome(other)}: {changes} (cost {words.rounded(other.cost or 0, 3)})."


def _headline(result: Counterfactual) -> str:
    """Write what the changes achieve."""
    if not result.changes:
        return f"Nothing has to change: the model already gives {_outcome(result)}."
    these = "this change" if len(result.changes) == 1 else "these changes"
    return f"The model would give {_outcome(result)} after {these}:"


def _outcome(result: Counterfactual) -> str:
    """Write the model's answer for the changed row."""
    return given(result.goal, result.prediction)


def _status(result: Counterfactual) -> str:
    """Write the status, with the inputs for which it is proved."""
    if result.status == "feasible":
        cheaper = "A cheaper change may exist."
        if result.least_cost is not None:
            least = words.rounded(result.least_cost, 3)
            cheaper = (
                f"The cheapest change costs {least}, but was not shown to hold if taken further."
            )
        return f"Feasible, at a cost of {words.rounded(result.cost or 0, 3)}. {cheaper} {_COST}"
    if result.status == "unknown":
        return "Unknown: the search ended with no change found, and no proof that there is none."
    change = allowed_change(result)
    aim = f"The goal is that {goal(result)}."
    if result.status == "optimal":
        least = words.rounded_down(result.cost or 0)
        proof = f"Optimal: it is proved that no {change} that reaches the goal"
        proof += f" costs less than {least}. {_COST} {aim}"
    elif result.away:
        proof = f"Impossible: it is proved that after every {change}, {result.goal}."
    else:
        proof = f"Impossible: it is proved that no {change} reaches the goal. {aim}"
    return f"{proof} {DOMAINS[result.domain]}"


def allowed_change(result: Counterfactual) -> str:
    """Name the changes that a proof is about, after "no" or "every"."""
    return "change under the constraints" if result.constrained else "change"


def goal(result: Counterfactual) -> str:
    """Write what a change must achieve."""
    return "the model gives another answer" if result.away else str(result.goal)
