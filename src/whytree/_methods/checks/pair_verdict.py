"""The outcome of checking a statement about pairs of inputs, such as monotonicity."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import pandas as pd

from whytree import _words as words
from whytree._columns.observed import Distribution
from whytree._methods.checks import verdict
from whytree._methods.checks.verdict import Checked
from whytree._proofs.rule import IfThen, if_then
from whytree._render.panel import Note, for_row
from whytree._statements.claims import (
    Promise,
    amount,
    answer,
    by_more_than,
    is_share,
    percentage,
    subject,
)
from whytree._statements.conditions import Pair
from whytree._stored.codec import NOT_STORED, Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_ALL_DIGITS = 17  # of a float


class OutputCurve(NamedTuple):
    """The live model's output along one column, for the picture."""

    starts: tuple[Any, ...]  # of each step: its least number, or its category
    outputs: tuple[float, ...]
    background: Distribution


@dataclass(frozen=True, kw_only=True, repr=False)
class PairVerdict(Checked, format="pair_verdict", version=2, discreet_since=2):
    """Whether the model is monotone in a column, or whether some columns alone change its answer.

    It has no truth value, so that a refutation cannot pass for a proof: compare `status`.

    Attributes
    ----------
    status : {"proved", "refuted", "unknown"}
    columns : tuple of str
        The columns in which the two inputs of a pair may differ.
    direction : {"increasing", "decreasing"} or None
        None is the statement that the columns have no influence.
    subject : Promise
        The output, or the class's probability, that the statement is about. It has no limits.
    tolerance : float or None
        How far that number may move the wrong way. None if the statement is about the class.
    conditions : tuple of Condition
        What both inputs of a pair meet.
    domain : {"any", "observed"}
    pair : Pair or None
        The counterexample, as its changes to a background row.
    worst : float or None
        The largest move the wrong way that was found, in the units of the subject. A larger one
        may exist.
    rows_tried, rows_broken : int
        How many background rows were tried, and for how many of them a failure was found.
    caveats : tuple of str
    fingerprint : str
    """

    columns: tuple[str, ...]
    direction: Literal["increasing", "decreasing"] | None
    subject: Promise
    tolerance: float | None
    pair: Pair | None = None
    worst: float | None = None
    rows_tried: int
    rows_broken: int
    _curve: Annotated[OutputCurve | None, NOT_STORED] = field(default=None, compare=False)
    _class_names: Annotated[dict[Any, str], Stored(since=2)] = field(
        default_factory=dict, compare=False
    )

    @property
    def counterexample(self) -> pd.DataFrame | None:
        """Two rows that differ in `columns` alone and break the statement on the live model."""
        return None if self.pair is None else self.pair._frame()

    @property
    def share(self) -> float:
        """The share of the background rows tried for which a failure was found."""
        return self.rows_broken / max(self.rows_tried, 1)

    def _wording(self) -> IfThen:
        return wording(self)

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.checks.plot import draw_curve

        if self._curve is None or self.pair is None:
            return super()._draw(ax)
        return draw_curve(
            wording(self),
            ax,
            about=self.subject,
            move=self.pair.moves[0],
            predictions=self.pair.predictions,
            **self._curve._asdict(),
        )

    def _fault(self) -> str | None:
        if (self.status == "refuted") == (self.pair is None):
            return "its status does not fit its counterexample"
        return None if self.columns else "it names no column"


def wording(result: PairVerdict) -> IfThen:
    """Word the statement, and what came of it."""
    notes = [*outcome(result), *caveats(result)]
    return if_then(result.status, statement(result), verdict.premises(result), notes)


def statement(result: PairVerdict) -> str:
    """Write what was checked, as a clause."""
    about = subject(result.subject)
    by = by_more_than(result.subject, result.tolerance)
    if result.direction is not None:
        verb = "falls" if result.direction == "increasing" else "rises"
        column = words.name(result.columns[0])
        return f"{about} never {verb}{by} as {column} rises and all else is held"
    return f"changing only {names(result.columns)} never changes {about}{by}"


def caveats(result: PairVerdict) -> list[str]:
    """Write what the statement leaves out."""
    notes = verdict.caveats(result.domain, result.caveats)
    if result.status == "proved" and result.direction is None:
        notes.append(direct_use(result.columns))
    return notes


def direct_use(columns: Sequence[str]) -> str:
    """Say what a small influence does not show."""
    return (
        f"This is about direct use only. Other columns can stand in for {names(columns)}, so it "
        "does not show that groups are treated alike."
    )


def outcome(result: PairVerdict) -> list[Note]:
    """Write the status."""
    if result.status == "proved":
        both = " and both meet these conditions" if verdict.premises(result) else ""
        return [f"Proved for any two inputs that differ only in {names(result.columns)}{both}."]
    return [verdict.UNKNOWN] if result.pair is None else refutation(result, verdict.REFUTED)


def refutation(result: PairVerdict, lead: str, discreet: bool = False) -> list[Note]:
    """Write the pair that breaks the statement, and how much it matters."""
    assert result.pair is not None
    about = result.subject
    tolerance = result.tolerance or 0.0
    notes = [example(lead, result.pair, about, result._class_names, tolerance, discreet)]
    if result.rows_tried:
        notes.append(_on_real_rows(result))
    if result.worst is not None:
        worst = amount(about, _beyond(result.worst, tolerance))
        move = {"increasing": "fall", "decreasing": "rise", None: "change"}[result.direction]
        notes.append(f"The search found a {move} of {worst}. A larger one may exist.")
    return notes


def example(
    lead: str,
    pair: Pair,
    about: Promise,
    class_names: dict[Any, str],
    tolerance: float = 0.0,
    discreet: bool = False,
) -> Note:
    """Write a pair of rows as its moves, and as its changes to a real row."""
    moves = [
        f"{words.name(m.feature)} goes from {words.cell(m.old, m.old_as)} "
        f"to {words.cell(m.new, m.new_as)}"
        for m in pair.moves
    ]
    if about.kind == "class":
        first, second = (answer(class_names.get(found, found)) for found in pair.predictions)
    else:
        write = percentage if is_share(about) else words.number
        first, second = map(write, _told_apart(pair.predictions, tolerance))
    sentence = f"{lead}when {words.series(moves)}, {subject(about)} goes from {first} to {second},"
    return for_row(sentence, pair.source_row, pair.changes, discreet)


def names(columns: Sequence[str]) -> str:
    """List columns."""
    return words.series([*map(words.name, columns)])


def _on_real_rows(result: PairVerdict) -> str:
    """Write for how many background rows a failure was found. The others are not proved."""
    rows = words.count(result.rows_tried, "background row")
    broken = "none"
    if result.rows_broken:
        broken = f"{result.rows_broken:,} ({words.percent(result.share)})"
    if result.direction is None:
        return f"Trials on {rows} broke it for {broken}."
    return (
        f"Trials on {rows}, within their range of {names(result.columns)}, broke it for {broken}."
    )


def _beyond(size: float, tolerance: float) -> float:
    """Round a move down, to as few digits as show that it exceeds a tolerance."""
    shorts = (words.shortened(size, ROUND_FLOOR, digits) for digits in range(3, _ALL_DIGITS))
    return next((short for short in shorts if short > tolerance), size)


def _told_apart(pair: tuple[float, float], tolerance: float) -> Sequence[float]:
    """Round two answers to as few digits as show that they differ by more than a tolerance."""
    for digits in range(3, _ALL_DIGITS):
        first, second = (words.shortened(found, ROUND_HALF_EVEN, digits) for found in pair)
        if abs(Decimal(str(first)) - Decimal(str(second))) > Decimal(str(tolerance)):
            return first, second
    return pair
