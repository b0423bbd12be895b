"""The distance within which a row's answer holds, and its wording."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from whytree import _words as words
from whytree._methods.checks.pair_verdict import names
from whytree._proofs.rule import Rule
from whytree._render.panel import Entry, Panel
from whytree._render.strips import NO_BACKGROUND
from whytree._results.base import Result
from whytree._statements.claims import given, percentage, stored_prediction
from whytree._statements.conditions import Edit
from whytree._stored import stamp, stored_row

if TYPE_CHECKING:
    from whytree._render.panel import Wording

VERSION = 2

_MOST_NAMED = 4


@dataclass(frozen=True, kw_only=True, repr=False)
class Stability(Result):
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
        The proved box, which holds all inputs within the radius.
    changes : tuple of Edit
        How the counterexample differs from the row.
    prediction : object
        The live model's answer for the counterexample, or None.
    """

    radius: float
    exact: bool
    limit: float = math.inf
    distance: Literal["share", "absolute"]
    columns: tuple[str, ...]
    held: tuple[str, ...]
    rule: Rule
    changes: tuple[Edit, ...] = ()
    prediction: Any = None
    _row: pd.DataFrame | None = field(default=None, compare=False)

    @property
    def counterexample(self) -> pd.DataFrame | None:
        """One row, just beyond `limit`, to which the live model gives another answer."""
        return None if self._row is None else self._row.copy()

    def _wording(self) -> "Wording":
        return stability_wording(self)

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return the result as a versioned dictionary that `json.dumps` can write.

        Parameters
        ----------
        include_row : bool, default False
            Also store `counterexample` and `rule`, which show the rest of the row.

        Returns
        -------
        dict
            An infinite `radius` or `limit` is None.
        """
        stored = {
            **stamp("stability", VERSION),
            "radius": None if math.isinf(self.radius) else self.radius,
            "exact": self.exact,
            "limit": None if math.isinf(self.limit) else self.limit,
            "distance": self.distance,
            "columns": [*self.columns],
            "held": [*self.held],
            "claim": self.rule.claim._stored(),
            "changes": [edit._stored() for edit in self.changes],
            "prediction": stored_prediction(self.prediction),
            "caveats": [*self.rule.caveats],
            "fingerprint": self.rule.fingerprint,
        }
        if include_row:
            stored["rule"] = self.rule.to_dict()
            stored["counterexample"] = None if self._row is None else stored_row(self._row)
        return stored


class Move(Entry):
    """A column's old and new value, over its proved range."""

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


def stability_wording(result: Stability) -> Panel:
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


def _size(result: Stability, distance: float, rounding: str) -> str:
    distance = words.shortened(distance, rounding)
    return percentage(distance) if result.distance == "share" else words.number(distance)
