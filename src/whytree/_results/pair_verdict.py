"""The outcome of checking a statement about pairs of inputs, such as monotonicity."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pandas as pd

from whytree._results.claim import Claim, Promise
from whytree._results.edit import Edit
from whytree._results.stored import stamp, storable, stored_row
from whytree._results.verdict import Checked
from whytree._results.view import Distribution

if TYPE_CHECKING:
    from whytree._display.wording import Wording

VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Pair:
    """Two rows that differ in a few columns alone, and what the live model gives for them.

    Attributes
    ----------
    source_row : int
        The position of the background row that both were made from.
    changes : tuple of Edit
        How both differ from that row in other columns.
    moves : tuple of Edit
        How the second differs from the first.
    predictions : tuple
        The model's answer, or its probability, for each.
    """

    source_row: int
    changes: tuple[Edit, ...]
    moves: tuple[Edit, ...]
    predictions: tuple[Any, Any]
    _rows: pd.DataFrame = field(compare=False, repr=False)

    def _stored(self, include_row: bool) -> dict[str, Any]:
        stored = {
            "source_row": self.source_row,
            "changes": [edit._stored(include_row) for edit in self.changes],
            "moves": [edit._stored() for edit in self.moves],
            "predictions": [*map(storable, self.predictions)],
        }
        if include_row:
            stored["rows"] = [stored_row(self._rows.iloc[[i]]) for i in range(2)]
        return stored


class Curve(NamedTuple):
    """The live model's output along one column, for the picture."""

    starts: tuple[Any, ...]  # of each step: its least number, or its category
    outputs: tuple[float, ...]
    background: Distribution


@dataclass(frozen=True, kw_only=True, repr=False)
class PairVerdict(Checked):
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
    _curve: Curve | None = field(default=None, compare=False)
    _class_names: dict[Any, str] = field(default_factory=dict, compare=False)

    @property
    def counterexample(self) -> pd.DataFrame | None:
        """Two rows that differ in `columns` alone and break the statement on the live model."""
        return None if self.pair is None else self.pair._rows.copy()

    @property
    def share(self) -> float:
        """The share of the background rows tried for which a failure was found."""
        return self.rows_broken / max(self.rows_tried, 1)

    def _wording(self) -> "Wording":
        from whytree._display.wordings.pair_verdict import wording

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
        return {
            **stamp("pair_verdict", VERSION),
            "status": self.status,
            "columns": [*self.columns],
            "direction": self.direction,
            "subject": Claim((self.subject,))._stored()[0],
            "tolerance": self.tolerance,
            "domain": self.domain,
            "conditions": [condition._stored() for condition in self.conditions],
            "pair": None if self.pair is None else self.pair._stored(include_row),
            "worst": self.worst,
            "rows_tried": self.rows_tried,
            "rows_broken": self.rows_broken,
            "caveats": [*self.caveats],
            "fingerprint": self.fingerprint,
        }
