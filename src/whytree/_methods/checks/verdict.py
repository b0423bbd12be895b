"""The outcome of checking a rule, a statement about pairs of inputs, or a policy of those."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, NoReturn

import pandas as pd

from whytree import _words as words
from whytree._columns.observed import ColumnView, Distribution
from whytree._errors import MisuseError
from whytree._proofs.rule import IfThen, entries, if_then
from whytree._render.panel import Entry, Note, Panel, for_row
from whytree._results.base import Result
from whytree._statements.claims import (
    Claim,
    Promise,
    amount,
    answer,
    by_more_than,
    given,
    is_share,
    percentage,
    subject,
)
from whytree._statements.conditions import Condition, Edit, Pair
from whytree._stored.codec import NOT_STORED, Stored
from whytree._stored.values import OneRow, Prediction

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OBSERVED = "within each column's range in the background"
_RANGES = (
    "A column's range has only the background's categories, only whole numbers if it has no "
    "others, and missing values only if it has gaps."
)
_UNKNOWN = "Unknown: the search ended with neither a proof nor a counterexample."
_ALL_DIGITS = 17  # of a float
_MOST_DRAWN = 30


@dataclass(frozen=True, kw_only=True, repr=False)
class Checked(Result):
    """What every verdict has."""

    status: Literal["proved", "refuted", "unknown"]
    conditions: tuple[Condition, ...]
    domain: Literal["any", "observed"]
    caveats: tuple[str, ...] = ()
    fingerprint: str

    def __bool__(self) -> NoReturn:
        raise MisuseError('A verdict has no truth value. Test verdict.status == "proved".')

    def _premises(self, views: Sequence[ColumnView] = ()) -> list[Entry]:
        """Word the conditions. A narrowed domain is one of them."""
        listed = entries(self.conditions, views, marked=self.status == "refuted")
        if self.domain == "observed":
            listed.append(Entry("each column", "is within its range in the background"))
        return listed

    def _notes(self, lead: str = "Refuted: ", discreet: bool = False) -> list[Note]:
        """Write why the claim is not proved, if it is not, and what it leaves out."""
        notes: list[Note] = [_UNKNOWN] if self.status == "unknown" else []
        if self.status == "refuted":
            notes = self._refutation(lead, discreet)
        return [*notes, *caveats(self.domain, self.caveats)]

    def _refutation(self, lead: str, discreet: bool) -> list[Note]:
        """Write the counterexample as its changes to a real row."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True, repr=False)
class Verdict(Checked, format="verdict", version=2, discreet_since=2):
    """Whether the model always does what a rule says.

    It has no truth value, so that a refutation cannot pass for a proof: compare `status`.

    Attributes
    ----------
    status : {"proved", "refuted", "unknown"}
    conditions : tuple of Condition
    claim : Claim
        The rule that was checked.
    domain : {"any", "observed"}
        The inputs that the verdict is about.
    prediction : object
        The live model's answer for the counterexample, or None.
    realistic : bool
        The counterexample lies within each column's range in the background. Whether its values
        can occur together is not checked.
    source_row : int or None
        The position of the background row that the counterexample was made from.
    changes : tuple of Edit
        How it differs from that row.
    caveats : tuple of str
    fingerprint : str
        A hash of the model that the rule was checked against.
    """

    claim: Claim
    prediction: Prediction = None
    realistic: bool = False
    source_row: int | None = None
    changes: tuple[Edit, ...] = ()
    _row: Annotated[OneRow | None, Stored("counterexample", personal=True)] = field(
        default=None, compare=False
    )
    # One per condition, with the counterexample's values if there is one.
    _views: Annotated[tuple[ColumnView, ...], NOT_STORED] = field(default=(), compare=False)

    @property
    def counterexample(self) -> pd.DataFrame | None:
        """One row that meets the conditions and breaks the claim, as the live model confirmed."""
        return None if self._row is None else self._row.copy()

    def _wording(self) -> IfThen:
        premises = self._premises(self._views)
        notes = self._notes()
        if self.status == "proved":
            which = " that meets these conditions" if premises else ""
            notes.insert(0, f"Proved for every input{which}.")
        return if_then(self.status, self.claim, premises, notes, marked="counterexample")

    def _refutation(self, lead: str, discreet: bool) -> list[Note]:
        found = f"{lead}the model gives {given(self.claim, self.prediction)}"
        notes = [for_row(found, self.source_row, self.changes, discreet)]
        if not self.realistic:
            notes.append(f"A search {OBSERVED} found no counterexample.")
        return notes

    @property
    def _class_names(self) -> Annotated[dict[Any, str], Stored(since=2)]:
        return self.claim._class_names

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        fields["claim"] = fields["claim"]._named(fields["_class_names"] or {})

    def _fault(self) -> str | None:
        if (self.status == "refuted") == (self.prediction is None):
            return "its status does not fit its counterexample"
        return None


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
        premises = self._premises()
        notes = self._notes()
        if self.status == "proved":
            both = " and both meet these conditions" if premises else ""
            columns = names(self.columns)
            notes.insert(0, f"Proved for any two inputs that differ only in {columns}{both}.")
        return if_then(self.status, self._statement(), premises, notes)

    def _statement(self) -> str:
        """Write what was checked, as a clause."""
        about = subject(self.subject)
        by = by_more_than(self.subject, self.tolerance)
        if self.direction is not None:
            verb = "falls" if self.direction == "increasing" else "rises"
            column = words.name(self.columns[0])
            return f"{about} never {verb}{by} as {column} rises and all else is held"
        return f"changing only {names(self.columns)} never changes {about}{by}"

    def _notes(self, lead: str = "Refuted: ", discreet: bool = False) -> list[Note]:
        notes = super()._notes(lead, discreet)
        if self.status == "proved" and self.direction is None:
            notes.append(direct_use(self.columns))
        return notes

    def _refutation(self, lead: str, discreet: bool) -> list[Note]:
        """Write the pair that breaks the statement, and how much it matters."""
        assert self.pair is not None
        about = self.subject
        tolerance = self.tolerance or 0.0
        notes = [example(lead, self.pair, about, self._class_names, tolerance, discreet)]
        if self.rows_tried:
            notes.append(self._on_real_rows())
        if self.worst is not None:
            worst = amount(about, _beyond(self.worst, tolerance))
            move = {"increasing": "fall", "decreasing": "rise", None: "change"}[self.direction]
            notes.append(f"The search found a {move} of {worst}. A larger one may exist.")
        return notes

    def _on_real_rows(self) -> str:
        """Write for how many background rows a failure was found. The others are not proved."""
        rows = words.count(self.rows_tried, "background row")
        broken = "none"
        if self.rows_broken:
            broken = f"{self.rows_broken:,} ({words.percent(self.share)})"
        if self.direction is None:
            return f"Trials on {rows} broke it for {broken}."
        return (
            f"Trials on {rows}, within their range of {names(self.columns)}, broke it for {broken}."
        )

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.checks.plot import draw_curve

        if self._curve is None or self.pair is None:
            return super()._draw(ax)
        return draw_curve(
            self._wording(),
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


def caveats(domain: str, own: Sequence[str]) -> list[str]:
    """Write what a statement leaves out."""
    ranges = [_RANGES] if domain == "observed" else []
    return [*ranges, *map(words.name, own)]


def direct_use(columns: Sequence[str]) -> str:
    """Say what a small influence does not show."""
    return (
        f"This is about direct use only. Other columns can stand in for {names(columns)}, so it "
        "does not show that groups are treated alike."
    )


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


class Check(NamedTuple):
    """One check of a policy, and its outcome.

    Attributes
    ----------
    name : str
    verdict : Verdict or PairVerdict
    """

    name: str
    verdict: Verdict | PairVerdict

    @property
    def _status(self) -> Annotated[str, Stored(after="name")]:
        return self.verdict.status


@dataclass(frozen=True, kw_only=True, repr=False)
class CheckResults(Result, format="check_results", version=2, discreet_since=2):
    """A verdict for each check of a policy. It has no truth value: test `passed`.

    Attributes
    ----------
    checks : tuple of Check
        In the policy's order. Indexing and iterating give these too.
    fingerprint : str
        A hash of the model that was checked.
    """

    checks: tuple[Check, ...]
    fingerprint: str

    def __bool__(self) -> NoReturn:
        raise MisuseError("The results of a policy have no truth value. Test results.passed.")

    def __len__(self) -> int:
        return len(self.checks)

    def __getitem__(self, position: int) -> Check:
        return self.checks[position]

    @property
    def status(self) -> Annotated[Literal["proved", "refuted", "unknown"], Stored(after="")]:
        """The worst of the checks' statuses, where "refuted" is worse than "unknown"."""
        statuses = {check.verdict.status for check in self.checks}
        if "refuted" in statuses:
            return "refuted"
        return "proved" if statuses == {"proved"} else "unknown"

    @property
    def passed(self) -> Annotated[bool, Stored(after="")]:
        """True only if every check is proved."""
        return self.status == "proved"

    def to_frame(self) -> pd.DataFrame:
        """Return each check's name and status.

        Returns
        -------
        pandas.DataFrame
        """
        rows = [(name, verdict.status) for name, verdict in self.checks]
        return pd.DataFrame(rows, columns=["name", "status"])

    def to_html(self, path: str | os.PathLike[str]) -> Path:
        """Write a page that works offline. It shows what `print` does.

        Parameters
        ----------
        path : str or path
            A name that ends in ".html". An earlier file is replaced once the new one is whole.

        Returns
        -------
        pathlib.Path
        """
        from whytree._render.html import write_page

        facts = {"Model": self.fingerprint}
        return write_page(path, "The policy's checks", self._wording(), facts)

    def _wording(self) -> Panel:
        """Word each check, and count the statuses."""
        counts = Counter(check.verdict.status for check in self.checks)
        tally = words.series(
            [f"{counts[s]:,} {s}" for s in ("proved", "refuted", "unknown") if counts[s]]
        )
        return Checklist(
            status=self.status,
            title=f"{'Passed' if self.passed else 'Not passed'}: {tally}.",
            parts=[*map(_check_panel, self.checks)],
        )

    def _draw(self, ax: "Axes | None") -> "Axes":
        """Draw the checks or, of many, the first few, starting with those that are not proved."""
        from whytree._render.picture import draw_panel

        panel = self._wording()
        if len(self) > _MOST_DRAWN:
            parts = sorted(panel.parts, key=lambda part: part.status == "proved")[:_MOST_DRAWN]
            panel = replace(panel, parts=parts, notes=[f"And {len(self) - _MOST_DRAWN:,} more."])
        return draw_panel(panel, ax)


class Checklist(Panel):
    """A panel with one part for each check."""

    def text(self) -> str:
        """Write each check's status and name, its sentences below them, and last the count."""
        lines = []
        for part in self.parts:
            lines.append(f"{part.status.upper():8}{part.title}")
            lines += [f"  {sentence}" for sentence in [part.lead, *part.small_print]]
        return "\n".join([*lines, self.title])


def _check_panel(check: Check) -> Panel:
    """Word a check. Its name is the user's and proves nothing, so the claim stands beside it.

    This goes into logs, so a refutation names its background row and keeps that row's values back.
    """
    found = check.verdict
    premises = "; and ".join(map(str, found._premises()))
    if isinstance(found, PairVerdict):
        claim = found._statement()
        scope = f"among inputs where {premises}:"
    else:
        claim = str(found.claim)
        scope = f"if {premises}; then"
    return Panel(
        status=found.status,
        title=words.name(check.name).rstrip(".") + ".",
        lead=f"Claim: {scope if premises else 'for any input,'} {claim}.",
        notes=found._notes("But ", discreet=True),
    )
