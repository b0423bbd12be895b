"""A counterfactual in sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

from whytree._display import words
from whytree._display.strips import NO_BACKGROUND
from whytree._display.wording import Entry, Panel
from whytree._display.wordings.claim import given
from whytree._results.counterfactual import Change, Counterfactual
from whytree._results.view import ColumnView

DOMAINS = {
    "observed": (
        "The proof is for new values within each column's range in the background: its categories, "
        "whole numbers where it has only those, and its own values where it has few. "
        "It is not checked that a row's values go together."
    ),
    "any": "The proof is for all new values that the model accepts and the columns' types hold.",
}


class ChangeEntry(Entry):
    """A column's old and new value. Text joins them with an arrow."""

    def __str__(self) -> str:
        return f"{self.name}: {words.cell(self.values['row'])} -> {words.cell(self.values['new'])}"


@dataclass(frozen=True, kw_only=True)
class Changes(Panel):
    """The changes that were found. Even a single line gives the alternatives."""

    alternatives: Sequence[str]

    def one_line(self) -> str:
        """Write the changes and the alternatives."""
        return " ".join([super().one_line(), *self.alternatives])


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
        return NoChanges(status=result.status, title=title, notes=[status(result), *caveats])
    alternatives = [*map(_alternative, result.alternatives)]
    proof = [status(result)] if result.changes else []
    return Changes(
        status=result.status,
        title=headline(result),
        entries=[change(item, result._views) for item in result.changes],
        notes=[*proof, *alternatives, *caveats],
        alternatives=alternatives,
    )


def _alternative(other: Counterfactual) -> str:
    changes = "; ".join(str(change(item)) for item in other.changes)
    return f"Or, for {outcome(other)}: {changes} (cost {words.rounded(other.cost or 0, 3)})."


def headline(result: Counterfactual) -> str:
    """Write what the changes achieve."""
    if not result.changes:
        return f"Nothing has to change: the model already gives {outcome(result)}."
    these = "this change" if len(result.changes) == 1 else "these changes"
    return f"The model would give {outcome(result)} after {these}:"


def outcome(result: Counterfactual) -> str:
    """Write the model's answer for the changed row."""
    return given(result.goal, result.prediction)


def change(item: Change, views: Sequence[ColumnView] = ()) -> Entry:
    """Word one change, such as "hours-per-week: 35 -> 42"."""
    return ChangeEntry(
        words.name(item.feature),
        f"from {words.cell(item.old)} to {words.cell(item.new)}",
        background=next(
            (v.distribution for v in views if v.feature == item.feature), NO_BACKGROUND
        ),
        values={"row": item.old, "new": item.new},
    )


def status(result: Counterfactual) -> str:
    """Write the status, with the inputs for which it is proved."""
    cost = words.rounded(result.cost or 0, 3)
    if result.status == "feasible":
        return f"Feasible, at a cost of {cost}. A cheaper change may exist."
    if result.status == "unknown":
        return "Unknown: the search ended with no change found, and no proof that there is none."
    change = "change under the constraints" if result.constrained else "change"
    aim = f"The goal is that {goal(result)}."
    if result.status == "optimal":
        least = words.rounded_down(result.cost or 0)
        proof = f"Optimal: it is proved that no {change} that reaches the goal"
        proof += f" costs less than {least}. {aim}"
    elif result.away:
        proof = f"Impossible: it is proved that after every {change}, {result.goal}."
    else:
        proof = f"Impossible: it is proved that no {change} reaches the goal. {aim}"
    return f"{proof} {DOMAINS[result.domain]}"


def goal(result: Counterfactual) -> str:
    """Write what a change must achieve."""
    return "the model gives another answer" if result.away else str(result.goal)
