"""The results of the checks that measure, and give no verdict: influence and stability."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._methods.checks.verdict import OBSERVED, caveats, direct_use, example, names
from whytree._proofs.rule import Rule
from whytree._render.changes import ChangeEntry
from whytree._render.panel import Note, Panel
from whytree._render.strips import background_of
from whytree._results.base import Result
from whytree._statements.claims import (
    Claim,
    Promise,
    amount,
    by_more_than,
    event,
    given,
    percentage,
    subject,
)
from whytree._statements.conditions import Edit, Pair, old_and_new
from whytree._stored.codec import Stored
from whytree._stored.values import Flags, MalformedError, OneRow, Prediction, Via, restore_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 4


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Influence(Result, format="influence", version=3, discreet_since=2):
    """The direct use that a model makes of some columns. Others may still stand in for them.

    Attributes
    ----------
    columns : tuple of str
    flips : ndarray of bool
        For each row, whether these columns alone can change its answer.
    undecided : ndarray of bool
        The rows for which the search ended too soon. They count as flips.
    index : pandas.Index
        The rows' labels. A result that was stored without `include_row` has their positions.
    answer : Promise
        What counts as the answer: the class, or a number. It has no limits.
    tolerance : float or None
        How far that number may move and still be the same answer.
    subject : Promise
        The output, or the class, whose additive score has the largest effect.
    unit : str
        Of that score: "probability", "output", "log of the output", "log-odds" or "raw score".
        Under a softmax of several classes it is "mean pairwise log-odds", the mean of the class's
        log-odds against each other class. "raw lead" is its raw score less the others' mean.
    largest : float
        The largest difference in that score that was found.
    bound : float
        It is proved that no two inputs that differ in these columns alone differ by more.
    pair : Pair or None
        The two rows that show `largest`, as changes to a background row.
    domain : {"any", "observed"}
    caveats : tuple of str
    fingerprint : str
    """

    columns: tuple[str, ...]
    flips: Flags
    undecided: Flags
    index: Annotated[pd.Index, Stored(since=2, personal=True)]
    answer: Promise
    tolerance: float | None
    subject: Promise
    unit: str
    largest: float
    bound: float
    pair: Pair | None
    domain: Literal["any", "observed"]
    caveats: tuple[str, ...]
    fingerprint: str
    # On some background rows, for the picture.
    _effects: Annotated[tuple[float, ...], Stored(since=2, personal=True)] = ()
    _class_names: Annotated[dict[Any, str], Stored(since=2)] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.flips.flags.writeable = self.undecided.flags.writeable = False

    @property
    def example(self) -> pd.DataFrame | None:
        """Two rows that show the largest effect, as the live model confirmed; None if it is 0."""
        return None if self.pair is None else self.pair._frame()

    def _wording(self) -> Panel:
        """Word which rows can flip, the largest effect, and what this does not show."""
        columns = names(self.columns)
        total = words.count(len(self.flips), "row")
        undecided = int(self.undecided.sum())
        found = int(self.flips.sum()) - undecided
        share = f" ({words.percent(found / len(self.flips))})" if found else ""
        observed = self.domain == "observed"
        notes: list[Note] = []
        if undecided:
            notes.append(f"The search ended too soon for {undecided:,} more, which count as flips.")
        inputs = f"inputs {OBSERVED}" if observed else "any input"
        proved = f"Proved: for {inputs}, changing only {columns}"
        if self.bound == 0:
            notes.append(f"{proved} never moves {self._scale()}.")
        else:
            ceiling = self._move(self.bound, ROUND_CEILING)
            largest = self._move(self.largest, ROUND_FLOOR)
            notes.append(
                f"{proved} moves {self._scale()} by at most {ceiling}. "
                f"The largest move found is {largest}."
            )
        if self.pair is not None:
            notes.append(example("For example, ", self.pair, self.subject, self._class_names))
        notes += [*caveats(self.domain, self.caveats), direct_use(self.columns)]
        changed = f"{columns}, {OBSERVED}," if observed else columns
        by = by_more_than(self.answer, self.tolerance)
        return Panel(
            title=f"Changing only {changed} can change {subject(self.answer)}{by} for "
            f"{'at least ' if undecided else ''}{found:,} of {total}{share}.",
            notes=notes,
        )

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.checks.plot import draw_effects

        return draw_effects(
            self._wording(),
            ax,
            effects=self._effects,
            largest=(self.largest, self._move(self.largest, ROUND_FLOOR)),
            bound=(self.bound, self._move(self.bound, ROUND_CEILING)),
            scale=self._scale(),
            in_points=self.unit == "probability",
        )

    @property
    def _n_rows(self) -> Annotated[int, Stored(after="columns")]:
        return len(self.flips)

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        restore_rows(fields, "flips", "undecided")

    def _scale(self) -> str:
        """Name the score that an influence's bound is about."""
        about = self.subject
        of = subject(about) if about.label is None else event(about)
        return {
            "log-odds": f"the log-odds of {of}",
            "mean pairwise log-odds": f"the mean of the log-odds of {of} against each other class",
            "log of the output": f"the natural logarithm of {of}",
            "raw score": f"the raw score behind {of}",
            "raw lead": f"the lead of the raw score of {of} over the other classes' mean",
        }.get(self.unit, subject(about))

    def _move(self, size: float, rounding: str) -> str:
        size = words.shortened(size, rounding)
        has_unit = self.unit in ("probability", "output")
        return amount(self.subject, size) if has_unit else words.number(size)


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
        """Word the proved distance, and the changes that break the claim beyond it."""
        rule = self.rule
        claim = self._claim
        notes = []
        moving = names(self.columns)
        if len(self.columns) > _MOST_NAMED:
            notes.append(f"The columns that move: {moving}.")
            moving = f"{len(self.columns)} of its columns"
        verb = "moves" if len(self.columns) == 1 else "each move"
        proved = f"Proved for this row, with all else held: {claim}"
        if not self.columns:
            title = f"For this row {claim}, and none of the chosen numbers can move."
        elif math.isinf(self.radius):
            title = f"{proved} however far {moving} {verb}."
        else:
            radius = self._size(self.radius, ROUND_FLOOR)
            title = f"{proved} while {moving} {verb} up or down by at most {radius}."
        if not self.exact:
            notes.append("The search did not find the exact distance, which may be larger.")
        if self.held:
            cause = "zero, missing" if self.distance == "share" else "missing"
            if any(meaning(column).codes for column in self.held):
                cause += ", a code"
            notes.append(f"Held, as {cause} or infinite: {names(self.held)}.")
        lead = ""
        if self.changes:
            beyond = "Just beyond"
            if not self.exact:
                beyond = f"At about {self._size(self.limit, ROUND_CEILING)}"
            lead = f"{beyond}, it gives {given(claim, self.prediction)}:"
        conditions = {condition.feature: condition for condition in rule.conditions} if rule else {}
        moves = [
            ChangeEntry(
                meaning(edit.feature).title,
                " -> ".join(old_and_new(edit)),
                conditions.get(edit.feature),
                background_of(edit.feature, rule._views if rule else ()),
                {"row": edit.old, "new": edit.new},
                feature=edit.feature,
            )
            for edit in self.changes
        ]
        notes += map(words.name, self._caveats)
        return Panel(
            status="proved", title=title, lead=lead, entries=moves, notes=notes, moved="breaks it"
        )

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

    def _size(self, distance: float, rounding: str) -> str:
        distance = words.shortened(distance, rounding)
        return percentage(distance) if self.distance == "share" else words.number(distance)
