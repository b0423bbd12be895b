"""Influence, stability and a comparison, in sentences."""

import math
from collections import Counter
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import TYPE_CHECKING

from whytree._display import words
from whytree._display.strips import NO_BACKGROUND
from whytree._display.wording import Entry, Listing, Note, Panel
from whytree._display.wordings import verdict
from whytree._display.wordings.claim import answer, given, percentage
from whytree._display.wordings.pair_verdict import (
    amount,
    by_more_than,
    direct_use,
    event,
    example,
    names,
    subject,
)
from whytree._display.wordings.segments import where
from whytree._results.comparison import Comparison
from whytree._results.influence import Influence
from whytree._results.stability import Stability

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 4
_MOST_SHIFTS = 5
_MOST_BARS = 12


@dataclass(frozen=True, kw_only=True)
class Effects(Panel):
    """An influence, whose picture sets real rows' effects beside the ceiling."""

    result: Influence

    def draw(self, ax: "Axes | None") -> "Axes":
        """Draw the effects."""
        from whytree._display.plots.checks import effects

        result = self.result
        found = f"largest found: {_move(result, result.largest, ROUND_FLOOR)}"
        ceiling = f"proved at most: {_move(result, result.bound, ROUND_CEILING)}"
        return effects(self, result, (found, ceiling), f"change in {_scale(result)}", ax)


@dataclass(frozen=True, kw_only=True)
class Shifts(Panel):
    """A comparison, whose picture shows whose contributions moved."""

    result: Comparison

    def draw(self, ax: "Axes | None") -> "Axes":
        """Draw the shifts."""
        from whytree._display.plots.checks import bars

        shifts = self.result.shifts.head(_MOST_BARS)
        meaning = f"mean change of the contribution, in {_unit(self.result.unit)}"
        return bars(
            Panel(title=self.title, notes=[*_cut_offs(self.result), *_directions(self.result)]),
            [*shifts.index],
            [*shifts],
            meaning,
            ax,
        )


class Move(Entry):
    """A column's old and new value, over its proved range."""

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


def influence(result: Influence) -> Panel:
    """Word which rows can flip, the largest effect, and what this does not show."""
    columns = names(result.columns)
    total = words.count(len(result.flips), "row")
    undecided = int(result.undecided.sum())
    found = int(result.flips.sum()) - undecided
    share = f" ({words.percent(found / len(result.flips))})" if found else ""
    observed = result.domain == "observed"
    notes: list[Note] = []
    if undecided:
        notes.append(f"The search ended too soon for {undecided:,} more, which count as flips.")
    inputs = f"inputs {verdict.OBSERVED}" if observed else "any input"
    proved = f"Proved: for {inputs}, changing only {columns}"
    if result.bound == 0:
        notes.append(f"{proved} never moves {_scale(result)}.")
    else:
        ceiling = _move(result, result.bound, ROUND_CEILING)
        largest = _move(result, result.largest, ROUND_FLOOR)
        notes.append(
            f"{proved} moves {_scale(result)} by at most {ceiling}. "
            f"The largest move found is {largest}."
        )
    if result.pair is not None:
        notes.append(example("For example, ", result.pair, result.subject, result._class_names))
    notes += [*verdict.caveats(result.domain, result.caveats), direct_use(result.columns)]
    changed = f"{columns}, {verdict.OBSERVED}," if observed else columns
    by = by_more_than(result.answer, result.tolerance)
    return Effects(
        title=f"Changing only {changed} can change {subject(result.answer)}{by} for "
        f"{'at least ' if undecided else ''}{found:,} of {total}{share}.",
        notes=notes,
        result=result,
    )


def stability(result: Stability) -> Panel:
    """Word the proved distance, and the changes that break the claim beyond it."""
    rule, claim = result.rule, result.rule.claim
    notes = []
    moving = names(result.columns)
    if len(result.columns) > _MOST_NAMED:
        notes.append(f"The columns that move: {moving}.")
        moving = f"{len(result.columns)} of its columns"
    verb = "moves" if len(result.columns) == 1 else "each move"
    proved = f"Proved for this row, with all else held: {claim}"
    if not result.columns:
        title = f"For this row {claim}, and none of the chosen numbers can move."
    elif math.isinf(result.radius):
        title = f"{proved} however far {moving} {verb}."
    else:
        radius = _size(result, result.radius, ROUND_FLOOR)
        title = f"{proved} while {moving} {verb} up or down by at most {radius}."
    if not result.exact:
        notes.append("The search did not find the exact distance, which may be larger.")
    if result.held:
        cause = "zero, missing" if result.distance == "share" else "missing"
        notes.append(f"Held, as {cause} or infinite: {names(result.held)}.")
    lead = ""
    if result.changes:
        beyond = "Just beyond"
        if not result.exact:
            beyond = f"At about {_size(result, result.limit, ROUND_CEILING)}"
        lead = f"{beyond}, it gives {given(claim, result.prediction)}:"
    conditions = {condition.feature: condition for condition in rule.conditions}
    backgrounds = {view.feature: view.distribution for view in rule._views}
    moves = [
        Move(
            words.name(edit.feature),
            f"{words.cell(edit.old)} -> {words.cell(edit.new)}",
            conditions.get(edit.feature),
            backgrounds.get(edit.feature, NO_BACKGROUND),
            {"row": edit.old, "new": edit.new},
        )
        for edit in result.changes
    ]
    notes += map(words.name, rule.caveats)
    return Panel(
        status="proved", title=title, lead=lead, entries=moves, notes=notes, moved="breaks it"
    )


def comparison(result: Comparison) -> Panel:
    """Word how many rows change, which way, and the columns whose contributions moved most."""
    count, total = int(result.changed.sum()), len(result.changed)
    by = by_more_than(result.subject, result.tolerance)
    notes = [*_cut_offs(result), *_directions(result)]
    if count:
        notes.append(where(result.segments))
    sample = f" over {result._shifted_rows:,} of the rows" if result._shifted_rows < total else ""
    moved = [
        f"{words.name(n)}: {words.rounded(x, 3)}" for n, x in result._shifts[:_MOST_SHIFTS] if x
    ]
    lead = f"The contributions that moved most, on average{sample} and in {_unit(result.unit)}:"
    notes.append(Listing(lead, moved) if moved else f"No column's contribution moved{sample}.")
    return Shifts(
        title=f"The newer model changes {subject(result.subject)}{by} for {count:,} of "
        f"{words.count(total, 'row')} ({words.percent(count / total)}).",
        notes=notes,
        result=result,
    )


def _cut_offs(result: Comparison) -> list[Note]:
    if all(cut is None for cut in result._cut_offs):
        return []
    older, newer = (
        "by its own predict" if cut is None else f"at the cut-off {words.number(cut)}"
        for cut in result._cut_offs
    )
    if older == newer:
        return [f"Both models decide {older}."]
    return [f"The older model decides {older}, and the newer {newer}."]


def _directions(result: Comparison) -> list[Note]:
    pairs = zip(result.before[result.changed], result.after[result.changed], strict=True)
    if result.tolerance is None:
        name = result._class_names.get
        ways = Counter(f"from {answer(name(a, a))} to {answer(name(b, b))}" for a, b in pairs)
    else:
        ways = Counter("up" if b > a else "down" for a, b in pairs)
    counts = [f"{n:,} {way}" for way, n in ways.most_common()]
    return [Listing("By direction:", counts)] if counts else []


def _scale(result: Influence) -> str:
    """Name the score that an influence's bound is about."""
    about = result.subject
    of = subject(about) if about.label is None else event(about)
    return {
        "log-odds": f"the log-odds of {of}",
        "mean pairwise log-odds": f"the mean of the log-odds of {of} against each other class",
        "log of the output": f"the natural logarithm of {of}",
        "raw score": f"the raw score behind {of}",
        "raw lead": f"the lead of the raw score of {of} over the other classes' mean",
    }.get(result.unit, subject(about))


def _move(result: Influence, size: float, rounding: str) -> str:
    size = words.shortened(size, rounding)
    return amount(result.subject, size) if result.unit == "probability" else words.number(size)


def _unit(unit: str) -> str:
    return {"output": "the output's units", "log of the output": "the log of the output"}.get(
        unit, unit
    )


def _size(result: Stability, distance: float, rounding: str) -> str:
    distance = words.shortened(distance, rounding)
    return percentage(distance) if result.distance == "share" else words.number(distance)
