"""A comparison's findings in sentences."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._columns.observed import FEW_ROWS
from whytree._methods.comparisons.findings import (
    ChangeFindings,
    Moves,
    Outcome,
    RisesAndFalls,
    Swap,
)
from whytree._render.panel import Listing, Note, Panel
from whytree._statements.claims import Promise, amount, answer, measure

_MOST_COLUMNS = 4
_LEVEL = 0.05  # the chance below which a difference is taken for real
_UNITS = {"output": "the output's units", "log of the output": "the log of the output"}


class Bar(NamedTuple):
    """A column's line: its words, and how far it reaches to each side of zero."""

    name: str
    text: str
    low: float
    high: float


class Section(NamedTuple):
    """What is said of one direction. Text and picture are both made from it."""

    title: str
    sentences: list[str]
    tables: dict[str, list[Bar]]  # by the sentence that leads to them

    def panel(self) -> Panel:
        """Return it as a part of the text."""
        notes: list[Note] = [*self.sentences]
        for lead, bars in self.tables.items():
            notes.append(Listing(lead, [f"{bar.name}: {bar.text}" for bar in bars]))
        return Panel(title=self.title, notes=notes)


def unit_name(unit: str, about: Promise) -> str:
    """Say what contributions count."""
    own = measure(about).unit if unit == "output" else None
    return words.name(own) if own else _UNITS.get(unit, unit)


def section(swap: Swap, found: ChangeFindings, about: Promise, names: Mapping[Any, str]) -> Section:
    """Word one direction: how near the cut-off its rows lay, how they turned out, what moved."""
    was, now = (answer(names.get(label, label)) for label in (swap.before, swap.after))
    classes = about.kind == "class"
    way = f"from {was} to {now}" if classes else swap.after
    sentences = []
    if swap.near and found.margin is not None:
        points = amount(Promise("probability", 0, None), found.margin)
        near = f"within {points} of {'a tie' if len(found.classes) > 2 else 'the cut-off'}"
        neither, one, both = swap.near
        sentences.append(
            f"{both:,} lay {near} in both models, {one:,} in one, {neither:,} in neither."
        )
    if swap.outcome is not None:
        sentences.append(_outcome(swap, swap.outcome, about, was, now))
    sign = f"+ is towards {now}" if classes else "+ is up"
    # Two models' own contributions are listed for the same columns.
    most = _MOST_COLUMNS if len(swap.moves) == 1 else _MOST_COLUMNS - 1
    tops = [one for moves in swap.moves[::-1] for one in moves.columns[:most]]
    shown = [*dict.fromkeys(one.name for one in tops if one.rises or one.falls)]
    tables = {}
    for moves in swap.moves:
        what = "What moved" if moves.of == "change" else f"The {moves.of} model's contributions"
        whom = "" if moves.rows == swap.rows else f" for {moves.rows:,} of them"
        if bars := _bars(moves, shown):
            tables[f"{what}{whom}, in {unit_name(moves.unit, about)} ({sign}):"] = bars
        elif moves.of == "change":
            sentences.append(f"No column's contribution moved{whom}.")
    goes = "goes" if swap.rows == 1 else "go"
    return Section(f"{words.count(swap.rows, 'row')} {goes} {way}.", sentences, tables)


def _bars(moves: Moves, shown: list[str]) -> list[Bar]:
    columns = {one.name: one for one in moves.columns}
    bars = [_bar(columns.get(name, RisesAndFalls(name, 0, 0, 0, 0)), moves.rows) for name in shown]
    others = [one for one in moves.columns if one.name not in shown and one.rises + one.falls]
    if others:
        net = sum(one.rises * one.rise + one.falls * one.fall for one in others) / moves.rows
        name = words.count(len(others), "other column")
        bars.append(Bar(name, f"{_signed(net)} in all, on average", *sorted([0, net])))
    if moves.base:
        bars.append(_for_every_row("the average score", moves.base))
    return [_for_every_row("the cut-off", moves.cut_off), *bars] if moves.cut_off else bars


def _for_every_row(name: str, size: float) -> Bar:
    return Bar(name, f"{_signed(size)} for every row", *sorted([0, size]))


def _bar(move: RisesAndFalls, rows: int) -> Bar:
    parts = [(move.rises, move.rise), (move.falls, move.fall)]
    parts.sort(key=lambda part: -abs(part[0] * part[1]))
    text = ", ".join(f"{_signed(x)} for {words.count(n, 'row')}" for n, x in parts if n)
    low = move.falls * move.fall / rows
    return Bar(meaning(move.name).title, text or "0", low, move.rises * move.rise / rows)


def _signed(size: float) -> str:
    return f"{'+' if size > 0 else ''}{words.rounded(size, 2)}"


def _outcome(swap: Swap, outcome: Outcome, about: Promise, was: str, now: str) -> str:
    known, older, newer = outcome
    if not known:
        return "Their true answers are not known."
    among = "" if known == swap.rows else f"Of the {known:,} with a true answer, "
    if about.kind != "class":
        return (
            f"{among}{'the' if among else 'Their'} mean absolute error {_errors(outcome, about)}."
        )
    neither = round(older + newer - known)
    rest = f", and neither for {neither:,}" if neither else ""
    truly = f"{among}the truth is" if among else "The truth is"
    return f"{truly} {now} for {round(known - newer):,}, {was} for {round(known - older):,}{rest}."


def _errors(outcome: Outcome, about: Promise) -> str:
    older, newer = (measure(about).rounded(loss / outcome.known) for loss in outcome[1:])
    return f"goes from {older} to {newer}"


def verdict(found: ChangeFindings, about: Promise, rows: int) -> list[str]:
    """Say whether the change helped, and claim no more than the rows can show."""
    if found.outcome is None or found.chance is None:
        return []
    known, older, newer = found.outcome
    if not known:
        return ["No row has a true answer, so nothing shows whether the change helped."]
    among = f"Of the {words.count(known, 'row')}" + (" with a true answer" if known < rows else "")
    if about.kind == "class":
        totals = f"the older model gets {round(older):,} wrong, and the newer {round(newer):,}"
    else:
        totals = f"the mean absolute error {_errors(found.outcome, about)}"
    if older == newer:
        return [f"{among}, {totals}."]
    if found.chance >= _LEVEL:
        return [f"{among}, {totals}. That could be chance: it does not show which is better."]
    chance = "p < 0.001" if found.chance < 0.001 else f"p = {words.rounded_up(found.chance, 2)}"
    alike = ", if all mistakes cost the same" if about.kind == "class" else ""
    return [
        f"{among}, {totals}. The {'newer' if newer < older else 'older'} does better here than "
        f"chance would explain ({chance}){alike}. Rows that a model was trained on flatter it."
    ]


def at_one_cut_off(found: ChangeFindings) -> list[str]:
    """Say what is left of the difference if both models decide at the newer's cut-off."""
    if found.one_cut_off is None:
        return []
    older, newer, changed, outcome = found.one_cut_off
    wrong = ""
    if outcome is not None and outcome.known:
        wrong = f", and the older would get {round(outcome.older):,} wrong"
    was, now = map(words.rounded, (older, newer))
    return [
        f"These figures include the cut-off's move from {was} to {now}.",
        f"With both models at {now}, {words.count(changed, 'row')} would change{wrong}.",
    ]


def small_print(found: ChangeFindings, about: Promise) -> list[str]:
    """Say what the figures are, and what could not be found."""
    notes = []
    if found.swaps and about.kind == "class" and found.margin is None:
        notes.append(
            "How near the cut-off the rows lay is not known: a model gives no probabilities, or "
            "decides at a cut-off that was not given."
        )
    if any(swap.moves for swap in found.swaps):
        reference = words.count(found.reference_rows, "row")
        notes.append(f"Each figure is a mean of Shapley values, against {reference} of the table.")
        notes += found.notes
    if found.withheld:
        notes.append(f"Figures of fewer than {FEW_ROWS} rows are stored only with include_row.")
    return notes
