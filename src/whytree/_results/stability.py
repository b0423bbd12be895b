"""How far a row's numbers can all move before the model's answer does."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from whytree._results.base import Result
from whytree._results.claim import stored_prediction
from whytree._results.edit import Edit
from whytree._results.rule import Rule
from whytree._results.stored import stamp, stored_row

if TYPE_CHECKING:
    from whytree._display.wording import Wording

VERSION = 2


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
        from whytree._display.wordings.checks import stability

        return stability(self)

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
