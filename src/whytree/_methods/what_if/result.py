"""What the model would give for a row if one column alone were different."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import meaning, titles
from whytree._columns.tables import own_name
from whytree._errors import InputError, listing
from whytree._methods.what_if.curve import Curve
from whytree._render.changes import DOMAINS, beside_cut_off, chance, change_entry
from whytree._render.panel import Entry, Panel
from whytree._results.base import ColumnKind, Result
from whytree._results.usage import RowOutcome
from whytree._statements import claims
from whytree._statements.claims import Claim, Promise
from whytree._statements.conditions import Condition
from whytree._stored.codec import Stored, written
from whytree._stored.values import Cell, Prediction

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LISTED = 8  # columns, where there is no goal to pick them


class WorkingRange(NamedTuple):
    """A range that works, the row's value, the nearest in the range, and what that one gives."""

    condition: Condition
    old: Cell
    new: Cell
    number: float | None
    answer: Prediction


@dataclass(frozen=True, kw_only=True, repr=False)
class WhatIf(Result, format="what_if"):
    """What the model would give if one column alone were different.

    Index it by a column's name for that column's `Curve`.

    Attributes
    ----------
    prediction : object
        The model's answer for the row as it is.
    subject : Promise
        What the curves follow: a class's probability, or a numeric output. It has no limits.
    number : float or None
        That probability or number for the row as it is.
    goal : Claim or None
        What the answer should become or, if `away`, what it should no longer be. None for a
        numeric output without `between`.
    away : bool
    met : bool
        Whether the row already meets the goal. There are then no changes.
    only_tried : tuple of str
        The columns in which only some values were tried, since a step mixes them with others.
        For the rest, it is proved that no value in the domain is nearer, or that none works.
        A value does not work if it needs a formula's half to be rounded one way.
    curves : tuple of Curve
    chosen : bool
        Whether the call named the columns, so that nothing is said of the others.
    constrained : bool
        Whether some columns may not change, or only one way. The caveats name them.
    domain : {"observed", "any"}
        The values among which changes were sought.
    caveats : tuple of str
    fingerprint : str
        A hash of the model.
    """

    _usage_title: ClassVar[str] = "The columns that alone can change the answer"
    _columns: ClassVar[dict[str, ColumnKind]] = {
        "prediction": "answer",
        "text": "text",
        "changes": "json",
    }

    prediction: Prediction
    subject: Promise
    number: float | None
    goal: Claim | None
    away: bool
    met: bool
    _moves: tuple[WorkingRange, ...]  # a column's nearest, and then its nearest the other way
    only_tried: tuple[str, ...]
    curves: tuple[Curve, ...]
    chosen: bool
    constrained: bool
    domain: Literal["observed", "any"]
    caveats: tuple[str, ...]
    fingerprint: str
    _class_names: dict[Any, str] = field(compare=False)
    _cut_off: float | None
    _held: Annotated[tuple[str, ...] | None, Stored(optional=True)] = None  # they may not change

    def _fault(self) -> str | None:
        known = {curve.feature for curve in self.curves}
        return None if set(self._columns_used()) <= known else "a change has no curve"

    @property
    def changes(self) -> tuple[Condition, ...]:
        """For each column that alone can reach the goal, the nearest range proved to do so.

        The cheapest comes first, by the costs of `counterfactual`. Where a change the other way
        works too, the sentences also give that.
        """
        nearest: dict[str, Condition] = {}
        for move in self._moves:
            nearest.setdefault(move.condition.feature, move.condition)
        return tuple(nearest.values())

    def __getitem__(self, column: Any) -> Curve:
        for curve in self.curves:
            if curve.feature == own_name(column, [curve.feature]):
                return curve
        raise InputError(
            f"There is no curve for {column!r}: name it in columns. There are curves for "
            f"{listing(curve.feature for curve in self.curves)}."
        )

    def to_frame(self) -> pd.DataFrame:
        """Return the steps of all curves, as `Curve.to_frame` does, each with its `feature`.

        Returns
        -------
        pandas.DataFrame
        """
        frames = {curve.feature: curve.to_frame().astype(object) for curve in self.curves}
        if not frames:
            return pd.DataFrame(columns=["feature"])
        table = pd.concat(frames, names=["feature"]).reset_index("feature")
        return table.reset_index(drop=True).infer_objects()

    def _reaches(self, number: float | None, answer: Any) -> bool:
        """Say whether a step meets the goal."""
        if self.goal is None or answer is None:
            return False
        promise = self.goal.promises[0]
        return promise._kept_by(answer if promise.kind == "class" else number) != self.away

    def _ranked(self) -> list[Curve]:
        """Put the changes' curves first, and then the others by how far they move the number.

        A flat one is left out, unless the call named its column.
        """
        used = self._columns_used()
        spans = {curve.feature: _span(curve, self.number or 0) for curve in self.curves}
        moves = {name: span[1] - span[0] for name, span in spans.items() if span}
        rest = [name for name in moves if name not in used and (self.chosen or moves[name])]
        rest.sort(key=lambda name: -moves[name])
        curves = {curve.feature: curve for curve in self.curves}
        return [curves[name] for name in used + rest]

    def _wording(self) -> Panel:
        return _ranges(self) if self.goal is None or self.met else _changes(self)

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.what_if.plot import Caption, draw_what_if

        curves = self._ranked()
        if self.number is None or not curves:
            return super()._draw(ax)
        if self.goal and not self.met and self.domain == "observed":  # as the sentences are
            curves = [curve._observed() for curve in curves]
        aim = "the model gives another answer" if self.away else self.goal
        lead = f"Where the mark is thick and orange, {aim}." if aim else ""
        notes = _others(self)[:1] if self.only_tried else []
        notes += self._dictionary.offset_notes
        caption = Caption(_now(self), claims.subject(self.subject), notes, lead=lead)
        share = claims.is_share(self.subject)
        return draw_what_if(caption, curves, self.number, share, self._reaches, ax)

    def _columns_used(self) -> list[str]:
        return [condition.feature for condition in self.changes]

    def _outcome(self) -> RowOutcome:
        return RowOutcome(self._class_names.get(self.prediction, self.prediction))

    def _record(self) -> dict[str, Any]:
        return {
            "prediction": self.prediction,
            "text": self._wording().one_line(),
            "changes": json.dumps([*map(written, self.changes)]),
        }


def _changes(result: WhatIf) -> Panel:
    """Word the changes, and what is proved of the other columns."""
    assert result.goal is not None
    answers = {_class(result, move.answer) for move in result._moves}
    by_class = result.goal.promises[0].kind == "class"
    entries = []
    for move in result._moves:
        condition = move.condition
        name = condition.feature
        remarks = [f"gives {_class(result, move.answer)}"] if by_class and len(answers) > 1 else []
        if move.number is not None:
            shift = f"{_number(result, result.number or 0)} -> {_number(result, move.number)}"
            if by_class and move.answer != result.subject.label:  # the shift is another class's
                label = result.subject.label
                shift = f"{words.label(result._class_names.get(label, label))} {shift}"
            remarks.append(f"at {meaning(name).exact(move.new)}: {shift}")
        remark = f" ({'; '.join(remarks)})" if remarks else ""
        entries.append(
            change_entry(name, move.old, move.new, condition, result[name]._rows, remark)
        )
    aim = "the model gives another answer" if result.away else result.goal
    if by_class and len(answers) == 1:
        aim = f"the model gives {answers.pop()}"
    each = "this change" if len(entries) == 1 else "any one of these changes"
    notes = [*_others(result), *map(words.name, result.caveats)]
    return Panel(
        status="" if result.only_tried or (result.chosen and result._held) else "proved",
        title=_now(result),
        lead=f"After {each} alone, {aim}:" if entries else "",
        entries=entries,
        notes=notes,
        essentials=[note for note in notes if note not in DOMAINS.values()],
    )


def _others(result: WhatIf) -> list[str]:
    """Say for which columns it is proved that they cannot reach the goal."""
    used = result._columns_used()
    held = (result._held or ()) if result.chosen else ()
    named = (*used, *result.only_tried, *held)
    rest = [curve.feature for curve in result.curves if curve.feature not in named]
    aim = "changes the answer" if result.away else f"brings it about that {result.goal}"
    limits = ["the background's ranges"] if result.domain == "observed" else []
    limits += ["the limits on what may change"] if result.constrained else []
    aim += f", within {words.series(limits)}" if limits else ""
    notes = []
    if result.only_tried:
        notes.append(
            f"Only some values were tried for {_names(result.only_tried)}, so others may work too."
        )
    if held:
        notes.append(f"No change was sought in {_names(held, 'or')}, where none is allowed.")
    if not (result.chosen or result.only_tried):
        notes.append(f"No {'other column' if used else 'column'} alone {aim}.")
    elif not rest:
        return notes or ["No other column was varied."]
    elif result.chosen:
        notes.append(f"No change to {_names(rest, 'or')} alone {aim}.")
    else:
        notes.append(f"Apart from those named, no column alone {aim}.")
    return [*notes, DOMAINS[result.domain]]


def _ranges(result: WhatIf) -> Panel:
    """With no goal to reach, word how far each column alone moves the number."""
    ranked = result._ranked() if result.number is not None else []
    entries = []
    for curve in ranked[:_MOST_LISTED]:
        low, high = (_number(result, end) for end in _span(curve, result.number or 0))
        text = f"keeps it at {low}" if low == high else f"can move it between {low} and {high}"
        entries.append(Entry(meaning(curve.feature).title, text))
    notes = []
    if tried := [curve.feature for curve in ranked if None in curve.answers]:
        notes.append(f"Not every value has an answer, or was tried, for {_names(tried)}.")
    if more := ranked[_MOST_LISTED:]:
        notes.append(f"It moves less with {words.count(len(more), 'more column')}.")
    if entries and result.constrained:
        notes.append("These figures are for all of a column's values, whatever limits its changes.")
    notes += map(words.name, result.caveats)
    hint = "To find changes that reach a range, give between."
    return Panel(
        title=_now(result),
        lead="With the other columns held:" if entries else "",
        entries=entries,
        notes=[f"Already, {result.goal}." if result.met else hint, *notes],
        essentials=notes,
    )


def _span(curve: Curve, own: float) -> tuple[float, ...]:
    """Return the least and the greatest number, or nothing if the curve names no value.

    A gap, an unseen category or a declared code counts only if it gives the row's `own` number.
    """
    codes = meaning(curve.feature).codes if curve.numbers else {}
    levels = [level for level in curve.levels if level.number is not None]
    named = [x.number for x in levels if x.stands_for is None and x.value not in codes]
    numbers = [x for x in (*curve.numbers, *named) if x is not None]
    if not numbers:
        return ()
    # The curve's sums were added in another order, so `own` itself may differ in its last digits.
    numbers.append(min([*numbers, *(x.number or 0 for x in levels)], key=lambda x: abs(x - own)))
    return min(numbers), max(numbers)


def _now(result: WhatIf) -> str:
    """Write what the model gives for the row as it is."""
    if result.number is None:
        return f"The model gives {_class(result, result.prediction)}."
    number = f"{claims.subject(result.subject)} is {_number(result, result.number)}"
    if result.subject.kind == "probability":
        number += beside_cut_off(result._cut_off)
        return f"The model gives {_class(result, result.prediction)}, and {number}."
    return f"{number[0].upper()}{number[1:]}."


def _number(result: WhatIf, number: float) -> str:
    """Write a number with the digits that show its side of the goal."""
    promise = result.goal.promises[0] if result.goal else result.subject
    if not claims.is_share(result.subject):
        return claims.given(Claim((promise,)), number)
    cuts = [x for x in (promise.lower, promise.upper) if x is not None]
    if result._cut_off is not None:
        cuts.append(result._cut_off)
    return chance(number, min(cuts, key=lambda cut: abs(cut - number), default=0.5))


def _class(result: WhatIf, answer: Any) -> str:
    return claims.answer(result._class_names.get(answer, answer))


def _names(columns: Iterable[str], word: str = "and") -> str:
    return words.series(titles(columns), word)
