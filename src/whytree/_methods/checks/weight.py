"""How much a refutation matters on real rows, and the sentences that say so."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN
from typing import Annotated, Any

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._statements.claims import (
    Promise,
    amount,
    answer,
    is_share,
    measure,
    percentage,
    subject,
)
from whytree._stored.codec import PERSONAL
from whytree._stored.values import Cell, Prediction

_ALL_DIGITS = 17  # of a float


@dataclass(frozen=True, kw_only=True)
class Weight:
    """What a refuted claim comes to on the background's rows. It is counted, and proves nothing.

    Attributes
    ----------
    rows_covered : int or None
        How many rows meet the conditions. None in a verdict that an earlier release stored.
    rows_tried, rows_broken : int
        How many of those were tried, and how many of these break the claim: as they stand or, for
        a claim about pairs, at some values of its columns.
    decisions : int or None
        How many of the rows tried get a decision that the claim rules out. For a claim about
        pairs, that is after a move from the row's own values. None if the claim says nothing of
        decisions.
    subject : Promise or None
        The probability or the output that the remaining numbers are about, if there is one.
    usual, worst : float or None
        The median among the rows that break the claim, and the worst of all rows tried: of that
        number or, for a claim about pairs, of each row's largest wrong step in it.
    numbers, classes : tuple or None
        That number, and the decision, before and after the example's change.
    values : dict
        If the example is a row as it stands, those of its values that count most against the
        claim. They are stored only with `include_row`.
    """

    rows_covered: int | None
    rows_tried: int = 0
    rows_broken: int = 0
    decisions: int | None = None
    subject: Promise | None = None
    usual: float | None = None
    worst: float | None = None
    numbers: tuple[float, float] | None = None
    classes: tuple[Prediction, Prediction] | None = None
    values: Annotated[dict[str, Cell], PERSONAL] = field(default_factory=dict, compare=False)

    def _fault(self) -> str | None:
        if self.subject is None and (self.usual, self.worst, self.numbers) != (None,) * 3:
            return "its weight has numbers but no subject"
        return None


def of_one_input(weight: Weight, claimed: Promise) -> str:
    """Say how many real rows break a rule, and how far."""
    about = weight.subject
    if not weight.rows_tried:
        return "Refuted, but it covers no real row."
    if not weight.rows_broken:
        if about is None or weight.worst is None:
            return _by_none(weight)
        which = "that one" if weight.rows_tried == 1 else "the nearest of them"
        nearest = level(about, weight.worst, claimed)
        return f"{_by_none(weight)} For {which}, {subject(about)} is {nearest}."
    found = f"Refuted by {_some(weight.rows_broken, weight)}."
    if about is not None and weight.usual is not None and weight.worst is not None:
        usual, worst = (level(about, x, claimed) for x in (weight.usual, weight.worst))
        if weight.rows_broken > 1:
            found += f" For those, {subject(about)} is {_spread(usual, worst)}."
    if claimed.kind != "class" and weight.decisions is not None:
        count = f"{weight.decisions:,}" if weight.decisions else "none"
        found += f" The decision differs from that of the other rows for {count} of them."
    return found


def of_pairs(weight: Weight, columns: str, step: str) -> list[str]:
    """Say how many real decisions a move in some columns can change, and by what steps."""
    if not weight.rows_tried:
        return ["Refuted, but it covers no real row." if weight.rows_covered == 0 else "Refuted."]
    if not weight.rows_broken:
        return [_by_none(weight)]
    broken = _some(weight.rows_broken, weight)
    sizes = ""
    if weight.subject is not None and (steps := _steps(weight)):
        sizes = f"a row's largest {step} in {subject(weight.subject)} is {steps}."
    if weight.decisions is None:
        return [f"Refuted by {broken}. Among those, {sizes}" if sizes else f"Refuted by {broken}."]
    move = f"changing {columns}" if step == "change" else f"a wrong step in {columns}"
    found = f"Refuted: {move} can change the decision for {_some(weight.decisions, weight)}."
    if not weight.decisions:
        found = f"Refuted, but {move} changed the decision for none of {_tried(weight)}."
    if not sizes:
        return [found]
    if weight.rows_broken == weight.decisions:
        return [found, f"Among those, {sizes}"]
    return [found, f"Among the {weight.rows_broken:,} with any such {step}, {sizes}"]


def of_swings(weight: Weight, columns: str) -> list[str]:
    """Say how many real rows some columns can take from their own side to the other."""
    if not weight.rows_tried:
        return of_pairs(weight, columns, "change")
    swing = "from their own side of the limits to the other"
    if not weight.rows_broken:
        return [f"Refuted, but changing {columns} took none of {_tried(weight)} {swing}."]
    found = f"Refuted: changing {columns} can take {_some(weight.rows_broken, weight)} {swing}."
    if weight.decisions is not None:
        found += f" It can change the decision for {weight.decisions:,} of those."
    steps = _steps(weight)
    return [found, f"Such a row's largest change is {steps}."] if steps else [found]


def before_and_after(weight: Weight, claimed: Promise, changed: bool) -> list[str]:
    """Say what an example does to the probability or the output."""
    about = weight.subject
    if about is None or weight.numbers is None:
        return []
    before, after = (level(about, x, claimed) for x in weight.numbers)
    if changed and before == after:
        return [f"Before and after, {subject(about)} is {after}."]
    if changed:
        return [f"That takes {subject(about)} from {before} to {after}."]
    return [f"For that row, {subject(about)} is {after}."] if claimed.kind == "class" else []


def changed_decision(weight: Weight, class_names: dict[Any, str]) -> list[str]:
    """Say that an example changes the decision, if it does."""
    if weight.classes is None or weight.classes[0] == weight.classes[1]:
        return []
    before, after = (answer(class_names.get(found, found)) for found in weight.classes)
    return [f"The decision goes from {before} to {after}."]


def against(weight: Weight) -> list[str]:
    """Name the values that make a real row break a claim."""
    values = [f"{meaning(c).title} is {meaning(c).value(x)}" for c, x in weight.values.items()]
    return [f"What counts most against the claim is that {words.series(values)}."] if values else []


def _tried(weight: Weight) -> str:
    rows = words.count(weight.rows_tried, "real row")
    if weight.rows_tried == weight.rows_covered:
        return f"the {rows} that it covers"
    covers = f" (the claim covers {weight.rows_covered:,})" if weight.rows_covered else ""
    return f"the {rows} tried{covers}"


def _by_none(weight: Weight) -> str:
    by = "not by" if weight.rows_tried == 1 else "by none of"
    return f"Refuted, but {by} {_tried(weight)}."


def _spread(usual: str, worst: str) -> str:
    extreme = "never worse" if usual == worst else f"at worst {worst}"
    return f"usually {usual}, and {extreme}"


def _some(count: int, weight: Weight) -> str:
    return f"{count:,} of {_tried(weight)}"


def _steps(weight: Weight) -> str:
    """Write the sizes of the rows' wrong steps, if they were measured."""
    if weight.subject is None or weight.usual is None or weight.worst is None:
        return ""
    # They are rounded as the search's worst step is, which stands beside them.
    sizes = (next(roundings(x, ROUND_FLOOR)) for x in (weight.usual, weight.worst))
    return _spread(*(amount(weight.subject, size) for size in sizes))


def roundings(value: float, rounding: str = ROUND_HALF_EVEN) -> Iterator[float]:
    """Yield a number to three digits, and then to ever more."""
    return (words.shortened(value, rounding, digits) for digits in range(3, _ALL_DIGITS))


def level(about: Promise, value: float, claimed: Promise) -> str:
    """Round a probability or an output, but not onto or across a limit or the cut-off."""
    limits = [claimed.lower, claimed.upper]
    if claimed.kind == "class":
        limits = [0.5 if claimed.threshold is None else claimed.threshold]
    if is_share(about):
        limits += [0.0, 1.0]

    def sides(number: float) -> list[tuple[bool, bool]]:
        return [(number < limit, number > limit) for limit in limits if limit is not None]

    short = next((x for x in roundings(value) if sides(x) == sides(value)), value)
    return percentage(short) if is_share(about) else measure(about).quantity(short)
