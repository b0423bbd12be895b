"""Influence, stability and a comparison, in sentences."""

import math
from collections import Counter
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import TYPE_CHECKING

from whytree._display import words
from whytree._display.strips import NO_BACKGROUND
from whytree._display.wording import Entry, Listing, Note, Panel
from whytree._display.wordings import verdict
from whytree._display.wordings.claim import answer, given, label
from whytree._display.wordings.pair_verdict import amount, example, names, subject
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
        return effects(self, result._effects, result.largest, result.bound, _scale(result), ax)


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
            Panel(title=self.title, notes=self.notes[:-1][:1]),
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
    columns, total = names(result.columns), words.count(len(result.flips), "row")
    by = f" by more than {amount(result.answer, result.tolerance)}" if result.tolerance else ""
    found, undecided = int(result.flips.sum() - result.undecided.sum()), int(result.undecided.sum())
    share = f" ({words.percent(found / len(result.flips))})" if found else ""
    notes: list[Note] = []
    if undecided:
        notes.append(f"The search ended too soon for {undecided:,} more, which count as flips.")
    where = f" {verdict.OBSERVED}" if result.domain == "observed" else ""
    if result.bound == 0:
        notes.append(
            f"Proved: it has no effect at all on {subject(result.subject)}, for any input{where}."
        )
    else:
        notes.append(
            f"The largest effect found is {words.rounded(result.largest, 3)}, in {_scale(result)}. "
            f"Proved: it is at most {_directed(result.bound, ROUND_CEILING)} for any input{where}."
        )
    if result.pair is not None:
        notes.append(example("For example, ", result.pair, result.subject, result._class_names))
    notes.append(
        f"This is about direct use only. Other columns can stand in for {columns}, so it does not "
        "show that groups are treated alike."
    )
    return Effects(
        title=f"Changing only {columns} can change {subject(result.answer)}{by} for "
        f"{'at least ' if undecided else ''}{found:,} of {total}{share}.",
        notes=[*notes, *map(words.name, result.caveats)],
        result=result,
    )


def stability(result: Stability) -> Panel:
    """Word the proved distance, and the changes that break the claim beyond it."""
    rule, claim = result.rule, result.rule.claim
    few = len(result.columns) <= _MOST_NAMED
    moving = names(result.columns) if few else f"its {len(result.columns)} numbers"
    verb = (
        "moves"
        if len(result.columns) == 1
        else "all move"
        if len(result.columns) > 2
        else "both move"
    )
    if not result.columns:
        title = f"For this row {claim}, and none of the chosen numbers can move."
    elif math.isinf(result.radius):
        title = f"Proved: {claim} however far {moving} {verb}."
    else:
        radius = _size(result, result.radius, ROUND_FLOOR)
        title = f"Proved: {claim} while {moving} {verb} by up to {radius}."
    notes = []
    if not result.exact:
        notes.append("The search ended too soon to find the exact distance, which may be larger.")
    if result.held:
        held = (
            names(result.held) if len(result.held) <= _MOST_NAMED else f"{len(result.held)} numbers"
        )
        cause = "zero or missing" if result.distance == "share" else "missing"
        notes.append(f"Held, as {cause}: {held}.")
    lead = ""
    if result.changes:
        beyond = (
            "Just beyond" if result.exact else f"At {_size(result, result.limit, ROUND_CEILING)}"
        )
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
    by = f" by more than {amount(result.subject, result.tolerance)}" if result.tolerance else ""
    pairs = zip(result.before[result.changed], result.after[result.changed], strict=True)
    if result.tolerance is None:
        name = result._class_names.get
        ways = Counter(f"from {answer(name(a, a))} to {answer(name(b, b))}" for a, b in pairs)
    else:
        ways = Counter("up" if b > a else "down" for a, b in pairs)
    notes: list[Note] = []
    if count:
        notes.append(Listing("By direction:", [f"{n:,} {way}" for way, n in ways.most_common()]))
        notes.append(where(result.segments))
    moved = [
        f"{words.name(n)}: {words.rounded(x, 3)}" for n, x in result._shifts[:_MOST_SHIFTS] if x
    ]
    lead = f"The contributions that moved most, on average and in {_unit(result.unit)}:"
    notes.append(Listing(lead, moved) if moved else "No column's contribution moved.")
    return Shifts(
        title=f"The newer model changes {subject(result.subject)}{by} for {count:,} of "
        f"{words.count(total, 'row')} ({words.percent(count / total)}).",
        notes=notes,
        result=result,
    )


def _scale(result: Influence) -> str:
    about = result.subject
    return _unit(result.unit) + ("" if about.label is None else f" of {label(about)}")


def _unit(unit: str) -> str:
    return {"output": "the output's units", "log of the output": "the log of the output"}.get(
        unit, unit
    )


def _size(result: Stability, distance: float, rounding: str) -> str:
    if result.distance == "share":
        return f"{_directed(100 * distance, rounding)}%"
    return _directed(distance, rounding)


def _directed(value: float, rounding: str) -> str:
    """Write three digits, rounded in the direction that keeps a proved statement true."""
    return words.number(float(Context(3, rounding).plus(Decimal(value))))
