"""The outcome of checking a rule against a model."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import pandas as pd

from whytree._errors import MisuseError
from whytree._results.base import Result
from whytree._results.claim import Claim, stored_prediction
from whytree._results.condition import Condition
from whytree._results.edit import Edit
from whytree._results.stored import stamp, stored_row
from whytree._results.view import ColumnView

if TYPE_CHECKING:
    from whytree._display.wording import Panel

VERSION = 2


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
class Verdict(Checked):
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
    prediction: Any = None
    realistic: bool = False
    source_row: int | None = None
    changes: tuple[Edit, ...] = ()
    _row: pd.DataFrame | None = field(default=None, compare=False)
    # One per condition, with the counterexample's values if there is one.
    _views: tuple[ColumnView, ...] = field(default=(), compare=False)

    @property
    def counterexample(self) -> pd.DataFrame | None:
        """One row that meets the conditions and breaks the claim, as the live model confirmed."""
        return None if self._row is None else self._row.copy()

    def _wording(self) -> "Panel":
        from whytree._display.wordings.verdict import wording

        return wording(self)

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return the verdict as a versioned dictionary that `json.dumps` can write.

        Parameters
        ----------
        include_row : bool, default False
            Also store `counterexample` and the old values in `changes`: a background row's data.

        Returns
        -------
        dict
        """
        stored = {
            **stamp("verdict", VERSION),
            "status": self.status,
            "domain": self.domain,
            "claim": self.claim._stored(),
            "conditions": [condition._stored() for condition in self.conditions],
            "prediction": stored_prediction(self.prediction),
            "realistic": self.realistic,
            "source_row": self.source_row,
            "changes": [edit._stored(include_row) for edit in self.changes],
            "caveats": [*self.caveats],
            "fingerprint": self.fingerprint,
        }
        if include_row:
            stored["counterexample"] = None if self._row is None else stored_row(self._row)
        return stored
