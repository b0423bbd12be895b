"""A short rule that holds for most inputs, with a measured bound on how many."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from whytree._results.claim import load_prediction, stored_prediction
from whytree._results.rule import Rule
from whytree._results.stored import NONE, NUMBER, SCALAR, Fields, stored_cell, stored_row

if TYPE_CHECKING:
    from whytree._display.wordings.rule import IfThen


@dataclass(frozen=True, kw_only=True, repr=False)
class EstimatedRule(Rule):
    """A `Rule` whose status is "estimated": it is not proved, and may have exceptions.

    Attributes
    ----------
    precision_bound : float
        At least this share of the drawn inputs that meet the conditions also meet the claim.
        It speaks of inputs drawn from the background, not of future data.
    confidence : float
        The chance, over the draws, that such a bound is right.
    base_rate : float or None
        The share of all drawn inputs that meet the claim. A rule stored without it has None.
    background_precision : float or None
        The precision among the real background rows. It is None if none of them meets the
        conditions, or if a `time_limit` left no time to count.
    exception_prediction : object
        The model's answer for `exception`, or None if no exception was found.
    """

    _method: ClassVar[str] = "estimated"
    _statuses: ClassVar[tuple[str, ...]] = ("estimated",)

    precision_bound: float
    confidence: float
    background_precision: float | None
    exception_prediction: Any = None
    base_rate: float | None = None
    # The exception is the row with a few changes, and so is personal data too.
    _changes: tuple[tuple[str, Any], ...] = field(default=(), compare=False)
    _exception: Callable[[], pd.DataFrame] | None = field(default=None, compare=False)

    @property
    def exception(self) -> pd.DataFrame | None:
        """One row that meets the conditions and breaks the claim, if one was found."""
        return None if self._exception is None else self._exception()

    def _wording(self) -> "IfThen":
        from whytree._display.wordings.estimated_rule import wording

        return wording(self)

    def _stored_extras(self, include_row: bool) -> dict[str, Any]:
        found = self.exception_prediction
        stored = {
            "precision_bound": self.precision_bound,
            "confidence": self.confidence,
            "background_precision": self.background_precision,
            "exception_prediction": stored_prediction(found),
        }
        if self.base_rate is not None:
            stored["base_rate"] = self.base_rate
        if include_row and self.exception is not None:
            changes = {name: stored_cell(value) for name, value in self._changes}
            stored["exception"] = {"row": stored_row(self.exception), "changes": changes}
        return stored

    @classmethod
    def _load_extras(cls, stored: Fields) -> dict[str, Any]:
        extras = {key: stored.get(key, *NUMBER) for key in ("precision_bound", "confidence")}
        extras["background_precision"] = stored.get("background_precision", *NUMBER, NONE)
        if "base_rate" in stored.data:
            extras["base_rate"] = stored.get("base_rate", *NUMBER)
        if not all(share is None or 0 <= share <= 1 for share in extras.values()):
            raise stored.error("its precision, confidence or base rate is not a share")
        if stored.get("exception_prediction", *SCALAR, list, NONE) is not None:
            extras["exception_prediction"] = load_prediction(stored, "exception_prediction")
        if "exception" in stored.data:
            row, changes = (_cells(stored.child("exception").child(k)) for k in ("row", "changes"))
            extras |= {"_changes": (*changes.items(),), "_exception": partial(pd.DataFrame, [row])}
        return extras


def _cells(stored: Fields) -> dict[str, Any]:
    return {str(name): stored.get(name, *SCALAR, NONE) for name in stored.data}
