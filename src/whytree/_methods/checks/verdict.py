"""The outcome of checking a rule against a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NoReturn

import pandas as pd

from whytree import _words as words
from whytree._columns.observed import ColumnView
from whytree._errors import MisuseError
from whytree._proofs.rule import IfThen, entries, if_then
from whytree._render.panel import Entry, Note, for_row
from whytree._results.base import Result
from whytree._statements.claims import Claim, given
from whytree._statements.conditions import Condition, Edit
from whytree._stored.codec import NOT_STORED, Stored
from whytree._stored.values import OneRow, Prediction

OBSERVED = "within each column's range in the background"
RANGES = (
    "A column's range has only the background's categories, only whole numbers if it has no "
    "others, and missing values only if it has gaps."
)
REFUTED = "Refuted: "
UNKNOWN = "Unknown: the search ended with neither a proof nor a counterexample."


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
        return wording(self)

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


def wording(verdict: Verdict) -> IfThen:
    """Word the rule that was checked, and what came of it."""
    return if_then(
        verdict.status,
        verdict.claim,
        premises(verdict, verdict._views),
        [*outcome(verdict), *caveats(verdict.domain, verdict.caveats)],
        marked="counterexample",
    )


def premises(verdict: Checked, views: Sequence[ColumnView] = ()) -> list[Entry]:
    """Word the conditions. A narrowed domain is one of them."""
    listed = entries(verdict.conditions, views, marked=verdict.status == "refuted")
    if verdict.domain == "observed":
        listed.append(Entry("each column", "is within its range in the background"))
    return listed


def caveats(domain: str, own: Sequence[str]) -> list[str]:
    """Write what a statement leaves out."""
    ranges = [RANGES] if domain == "observed" else []
    return [*ranges, *map(words.name, own)]


def outcome(verdict: Verdict) -> list[Note]:
    """Write the status."""
    if verdict.status == "proved":
        which = " that meets these conditions" if premises(verdict) else ""
        return [f"Proved for every input{which}."]
    return [UNKNOWN] if verdict.status == "unknown" else refutation(verdict, REFUTED)


def refutation(verdict: Verdict, lead: str, discreet: bool = False) -> list[Note]:
    """Write the counterexample as its changes to a real row."""
    found = f"{lead}the model gives {given(verdict.claim, verdict.prediction)}"
    notes = [for_row(found, verdict.source_row, verdict.changes, discreet)]
    if not verdict.realistic:
        notes.append(f"A search {OBSERVED} found no counterexample.")
    return notes
