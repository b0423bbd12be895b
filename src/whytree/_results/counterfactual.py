"""The nearest input for which the model gives another answer."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, NoReturn

import pandas as pd

from whytree._errors import MisuseError
from whytree._results.base import Result
from whytree._results.block import ColumnKind
from whytree._results.claim import Claim, stored_prediction
from whytree._results.stored import stamp, stored_cell, stored_row
from whytree._results.view import ColumnView

if TYPE_CHECKING:
    from whytree._display.wording import Panel

VERSION = 1


class Change(NamedTuple):
    """One column's change in a counterfactual.

    Attributes
    ----------
    feature : str
    old, new : object
        None stands for a missing value.
    cost : float
        This change's share of the cost.
    """

    feature: str
    old: Any
    new: Any
    cost: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Counterfactual(Result):
    """What would have to change for the model to give another answer.

    It has no truth value: compare `status`, or test `row` for None.

    Attributes
    ----------
    status : {"optimal", "feasible", "impossible", "unknown"}
        "optimal" and "impossible" are proved, within the domain and the constraints. "feasible"
        and "unknown" mean that the search ran out of budget, with or without an answer.
    changes : tuple of Change
        Each has `feature`, `old`, `new` and `cost`. The costliest comes first.
    cost : float or None
        The sum of the changes' costs.
    alternatives : tuple of Counterfactual
        Further answers. None changes all the columns that an earlier one changes.
    prediction : object
        The live model's answer for the changed row, or None.
    prediction_name : str or None
        That answer's name from `class_names`.
    original_prediction : object
        The model's answer for the row as it is.
    goal : Claim
        What the answer should become or, if `away`, what it should no longer be.
    away : bool
    domain : {"observed", "any"}
        The inputs that were searched.
    constrained : bool
        Whether the user's constraints narrowed the search further.
    caveats : tuple of str
    fingerprint : str
        A hash of the model.
    """

    _columns: ClassVar[dict[str, ColumnKind]] = {
        "prediction": "answer",
        "status": "text",
        "text": "text",
        "changes": "json",
        "new_prediction": "answer",
        "cost": "number",
    }

    status: Literal["optimal", "feasible", "impossible", "unknown"]
    changes: tuple[Change, ...] = ()
    cost: float | None = None
    alternatives: tuple["Counterfactual", ...] = ()
    prediction: Any = None
    prediction_name: str | None = None
    original_prediction: Any
    goal: Claim
    away: bool
    domain: Literal["observed", "any"]
    constrained: bool
    caveats: tuple[str, ...] = ()
    fingerprint: str
    _row: pd.DataFrame | None = field(default=None, compare=False)
    _views: tuple[ColumnView, ...] = field(default=(), compare=False)  # per change, its old value

    def __bool__(self) -> NoReturn:
        raise MisuseError("A counterfactual has no truth value. Test its status, or its row.")

    @property
    def row(self) -> pd.DataFrame | None:
        """The changed row as a one-row frame, confirmed by the live model, or None."""
        return None if self._row is None else self._row.copy()

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return the result as a versioned dictionary that `json.dumps` can write.

        Parameters
        ----------
        include_row : bool, default False
            Also store the whole changed row. The changed columns' old values are always stored.

        Returns
        -------
        dict
        """
        row = None if self._row is None or not include_row else stored_row(self._row)
        return {
            **stamp("counterfactual", VERSION),
            "status": self.status,
            "changes": self._stored_changes(),
            "cost": self.cost,
            "prediction": stored_prediction(self.prediction),
            "prediction_name": self.prediction_name,
            "original_prediction": stored_prediction(self.original_prediction),
            "goal": self.goal._stored(),
            "away": self.away,
            "domain": self.domain,
            "constrained": self.constrained,
            "caveats": [*self.caveats],
            "fingerprint": self.fingerprint,
            "alternatives": [other.to_dict(include_row=include_row) for other in self.alternatives],
            **({"row": row} if include_row else {}),
        }

    def _wording(self) -> "Panel":
        from whytree._display.wordings.counterfactual import wording

        return wording(self)

    def _stored_changes(self) -> list[dict[str, Any]]:
        return [dict(zip(Change._fields, map(stored_cell, c), strict=True)) for c in self.changes]

    def _record(self) -> dict[str, Any]:
        return {
            "prediction": self.original_prediction,
            "status": self.status,
            "text": self._wording().one_line(),
            "changes": json.dumps(self._stored_changes()),
            "new_prediction": self.prediction,
            "cost": self.cost,
        }
