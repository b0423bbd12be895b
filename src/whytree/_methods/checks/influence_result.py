"""What some columns can do to a model's answer, with all others held."""

from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pandas as pd

from whytree import _words as words
from whytree._methods.checks import verdict
from whytree._methods.checks.pair_verdict import (
    direct_use,
    example,
    names,
)
from whytree._render.panel import Note, Panel
from whytree._results.base import Result
from whytree._statements.claims import Promise, amount, by_more_than, event, subject
from whytree._statements.conditions import Pair
from whytree._stored.codec import Stored
from whytree._stored.values import Flags, restore_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Influence(Result, format="influence", version=2, discreet_since=2):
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
        return wording(self)

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.checks.plot import draw_effects

        return draw_effects(
            wording(self),
            ax,
            effects=self._effects,
            largest=(self.largest, _move(self, self.largest, ROUND_FLOOR)),
            bound=(self.bound, _move(self, self.bound, ROUND_CEILING)),
            scale=_scale(self),
            in_points=self.unit == "probability",
        )

    @property
    def _n_rows(self) -> Annotated[int, Stored(after="columns")]:
        return len(self.flips)

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        restore_rows(fields, "flips", "undecided")


def wording(result: Influence) -> Panel:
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
    return Panel(
        title=f"Changing only {changed} can change {subject(result.answer)}{by} for "
        f"{'at least ' if undecided else ''}{found:,} of {total}{share}.",
        notes=notes,
    )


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
