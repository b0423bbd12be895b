"""The few columns that count most for one prediction, and what is shown to be true of them."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from whytree._results.base import Result
from whytree._results.block import ColumnKind
from whytree._results.claim import Claim
from whytree._results.rule import Rule
from whytree._results.stored import stamp, storable, stored_cell, stored_row
from whytree._results.view import ColumnView

if TYPE_CHECKING:
    from whytree._display.wordings.reason import ReasonPanel

VERSION = 2

Status = Literal["decisive", "sufficient", "both", "bounded", "neither"]
Peers = Literal["other answers", "background", "given"]
Unit = Literal["score", "amount", "approximate amount", "ratio"]

_PER_FACTOR: dict[str, ColumnKind] = {
    "factor": "text",
    "value": "value",
    "contribution": "number",
    "text": "text",
}


@dataclass(frozen=True)
class Factor:
    """One column, or one concept, of a reason.

    Attributes
    ----------
    feature : str
        The column or the concept.
    value, typical : object
        What `column` holds in the row, and typically in the reference. None is missing. Free
        text and identifiers have "(withheld)" for their typical value.
    contribution : float
        Its Shapley value, on the scale of `Reason.score`.
    effect : float
        The same in `Reason.unit`.
    column : str
        The feature itself or, of a concept's columns, the one that contributes most.
    same : float
        The share of the reference that has the row's value.
    lower, higher : float or None
        The shares that have a lower and a higher one. None where order says nothing.
    """

    feature: str
    value: Any
    typical: Any
    contribution: float
    effect: float
    column: str
    same: float
    lower: float | None = None
    higher: float | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Reason(Result):
    """Why the model gives a row its answer rather than that of the reference, in a few factors.

    Attributes
    ----------
    factors : tuple of Factor
        Strongest first. For a class, only those that push towards it.
    prediction : object
        The model's answer for the row.
    claim : Claim
        What counts as the same answer: the class, or a number within the tolerance.
    label : object
        The class that the factors speak for, which is `prediction` unless another was asked for.
        None for a number.
    score, base : float
        The row's additive score, and the reference's mean. For a class they rise towards `label`.
    decisive : tuple of str
        The fewest leading factors whose typical values change the answer, or ().
    decisive_prediction : object
        The model's answer with those typical values, or None.
    sufficient : Rule or None
        Proved: the answer holds with the factors at the row's values, and each other column
        at the row's value or the typical one or, unless it holds categories, anywhere between.
    status : {"decisive", "sufficient", "both", "bounded", "neither"}
        Which of these two statements the reason makes. "bounded" is for a number that has neither
        at the default tolerance: `sufficient` then proves a wider range.
    by : {"column", "concept"}
    unit : {"score", "amount", "approximate amount", "ratio"}
        What the factors' effects are: a class's score; amounts of a numeric output, approximate
        if its link is curved; or, under a log link, the ratios that multiply it.
    reference : {"other answers", "background", "given"}
        The rows that the row is compared with.
    noun : str
        What the sentences call them.
    reference_rows, used_rows : int
        How many they are, and how many of them the contributions rest on. See `exact`.
    additive : bool
        False where several ensembles answer together. `score` is then a weighted sum of theirs,
        which the answer follows only roughly. The statements hold all the same.
    reference_prediction : float or None
        The numeric output at `base`, or the reference's mean of `probability`.
    probability, decisive_probability : float or None
        The probability of the class `probability_of`, for the row and for `decisive_row`. None
        unless it follows the score.
    probability_of : object
    cut_off : float or None
        The probability from which the model answers that class, unless it is one half.
    other_label : object
        Of two classes, the one that is not `label`.
    fingerprint : str
        A hash of the model.
    """

    factors: tuple[Factor, ...]
    prediction: Any
    claim: Claim
    label: Any = None
    score: float
    base: float
    decisive: tuple[str, ...] = ()
    decisive_prediction: Any = None
    sufficient: Rule | None = None
    status: Status
    by: Literal["column", "concept"]
    unit: Unit
    reference: Peers
    noun: str
    reference_rows: int
    used_rows: int
    additive: bool = True
    reference_prediction: float | None = None
    probability: float | None = None
    decisive_probability: float | None = None
    probability_of: Any = None
    cut_off: float | None = None
    other_label: Any = None
    fingerprint: str
    _names: tuple[str, ...]
    _contributions: tuple[float, ...]
    _proved: Claim | None = None  # that of `sufficient`, which a table does not build
    _caveats: tuple[str, ...] = ()  # of that proof, if it rests on steps that are not followed
    _has_derived: bool = False  # whether some columns are computed from others
    _held: tuple[str, ...] = ()  # a sentence about the free text that stays as it is, if any
    # The numbers that the model reads as categories, of which the proof holds only the two ends.
    # None if no category differs from the typical one.
    _ends_only: tuple[str, ...] | None = None
    _row: pd.DataFrame | None = field(default=None, compare=False)
    _views: tuple[ColumnView, ...] = field(default=(), compare=False)  # one per factor, or none

    @property
    def contributions(self) -> pd.Series:
        """Every column's, or concept's, Shapley value. They sum to ``score - base``."""
        return pd.Series(self._contributions, list(self._names), name="contribution")

    @property
    def exact(self) -> bool:
        """Whether the contributions rest on the whole reference, and not on a sample of it."""
        return self.used_rows == self.reference_rows

    @property
    def decisive_row(self) -> pd.DataFrame | None:
        """The row with typical values for `decisive`, as the live model confirmed it, or None."""
        return None if self._row is None else self._row.copy()

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return the reason as a versioned dictionary that `json.dumps` can write.

        Of the row's values it holds only the factors'.

        Parameters
        ----------
        include_row : bool, default False
            Also store `decisive_row` and `sufficient`, whose bounds are the row's values.

        Returns
        -------
        dict
        """
        nested = {
            "factors": [
                {name: stored_cell(value) for name, value in vars(factor).items()}
                for factor in self.factors
            ],
            "claim": self.claim._stored(),
            "decisive": [*self.decisive],
            "contributions": dict(zip(self._names, self._contributions, strict=True)),
            "class_names": [[storable(x), name] for x, name in self.claim._class_names.items()],
        }
        if include_row:
            nested["sufficient"] = None if self.sufficient is None else self.sufficient.to_dict()
            nested["row"] = None if self._row is None else stored_row(self._row)
        apart = {*nested, "sufficient"}
        flat = [f.name for f in fields(self) if f.name[0] != "_" and f.name not in apart]
        return stamp("reason", VERSION) | {x: storable(getattr(self, x)) for x in flat} | nested

    def _wording(self) -> "ReasonPanel":
        from whytree._display.wordings.reason import wording

        return wording(self)

    def _record(self) -> dict[str, Any]:
        panel = self._wording()
        record = {
            "prediction": self.prediction,
            "status": self.status,
            "n_decisive": len(self.decisive),
            "text": panel.one_line(),
        }
        for n, (factor, entry) in enumerate(zip(self.factors, panel.entries, strict=True), 1):
            cells = factor.feature, factor.value, factor.contribution, str(entry)
            record |= {f"{name}_{n}": x for name, x in zip(_PER_FACTOR, cells, strict=True)}
        return record


def table_columns(factors: int) -> dict[str, ColumnKind]:
    """Return the columns of a table of reasons. The factors' names come together, and early."""
    numbers = range(1, factors + 1)
    columns: dict[str, ColumnKind] = {"prediction": "answer", "status": "text"}
    columns |= {f"{name}_{n}": kind for name, kind in _PER_FACTOR.items() for n in numbers}
    return columns | {"n_decisive": "count", "text": "text"}
