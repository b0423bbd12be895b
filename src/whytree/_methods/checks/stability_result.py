"""The distance within which a row's answer holds, and its wording."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Annotated, Any, Literal

import pandas as pd

from whytree import _words as words
from whytree._methods.checks.pair_verdict import names
from whytree._proofs.rule import Rule
from whytree._render.panel import Entry, Panel
from whytree._render.strips import background_of
from whytree._results.base import Result
from whytree._statements.claims import Claim, given, percentage
from whytree._statements.conditions import Edit
from whytree._stored.codec import Stored
from whytree._stored.values import MalformedError, OneRow, Prediction, Via

_MOST_NAMED = 4


def _write_distance(distance: float) -> float | None:
    return None if math.isinf(distance) else distance


_Distance = Annotated[float, Via(_write_distance, lambda x: math.inf if x is None else x)]


@dataclass(frozen=True, kw_only=True, repr=False)
class Stability(Result, format="stability", version=2, discreet_since=2):
    """The distance within which a row's answer is proved to hold.

    Attributes
    ----------
    radius : float
        The answer holds while every one of `columns` moves by at most this. It may be infinite.
    exact : bool
        Whether the answer changes just beyond the radius. If not, the search ended too soon, and
        the true radius lies between `radius` and `limit`.
    limit : float
        The least distance at which an input with another answer was found, or infinity.
    distance : {"share", "absolute"}
        Whether distances are shares of each value, or in the columns' own units.
    columns : tuple of str
        The columns that move.
    held : tuple of str
        The chosen columns that cannot move: they are missing or, for a share, zero.
    rule : Rule
        The proved box, which holds all inputs within the radius. It shows the row's values, so
        a result that was stored without `include_row` has None.
    changes : tuple of Edit
        How the counterexample differs from the row.
    prediction : object
        The live model's answer for the counterexample, or None.
    """

    radius: _Distance
    exact: bool
    limit: _Distance = math.inf
    distance: Literal["share", "absolute"]
    columns: tuple[str, ...]
    held: tuple[str, ...]
    rule: Annotated[Rule | None, Stored(personal=True, include_row=False)]
    changes: Annotated[tuple[Edit, ...], Stored(include_row=True)] = ()
    prediction: Prediction = None
    # Those of `rule`, which outlast it when the result is stored without the row.
    _claim: Annotated[Claim, Stored(since=2)]
    _caveats: Annotated[tuple[str, ...], Stored(since=2)]
    _fingerprint: Annotated[str, Stored(since=2)]
    _row: Annotated[OneRow | None, Stored("counterexample", personal=True)] = field(
        default=None, compare=False
    )

    @property
    def counterexample(self) -> pd.DataFrame | None:
        """One row, just beyond `limit`, to which the live model gives another answer."""
        return None if self._row is None else self._row.copy()

    def _wording(self) -> Panel:
        return wording(self)

    @property
    def _class_names(self) -> Annotated[dict[Any, str], Stored(since=2)]:
        return self._claim._class_names

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        if version > 1:
            fields["_claim"] = fields["_claim"]._named(fields["_class_names"])
        elif rule := fields["rule"]:
            fields.update(_claim=rule.claim, _caveats=rule.caveats, _fingerprint=rule.fingerprint)
        else:
            raise MalformedError("the field 'rule' is missing")


class Move(Entry):
    """A column's old and new value, over its proved range."""

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


def wording(result: Stability) -> Panel:
    """Word the proved distance, and the changes that break the claim beyond it."""
    rule = result.rule
    claim = result._claim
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
    conditions = {condition.feature: condition for condition in rule.conditions} if rule else {}
    moves = [
        Move(
            words.name(edit.feature),
            f"{words.cell(edit.old)} -> {words.cell(edit.new)}",
            conditions.get(edit.feature),
            background_of(edit.feature, rule._views if rule else ()),
            {"row": edit.old, "new": edit.new},
        )
        for edit in result.changes
    ]
    notes += map(words.name, result._caveats)
    return Panel(
        status="proved", title=title, lead=lead, entries=moves, notes=notes, moved="breaks it"
    )


def _size(result: Stability, distance: float, rounding: str) -> str:
    distance = words.shortened(distance, rounding)
    return percentage(distance) if result.distance == "share" else words.number(distance)
