"""What some columns can do to a model's answer, with all others held."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from whytree._results.base import Result
from whytree._results.claim import Claim, Promise
from whytree._results.pair_verdict import Pair
from whytree._results.stored import stamp

if TYPE_CHECKING:
    from whytree._display.wording import Wording

VERSION = 2


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Influence(Result):
    """The direct use that a model makes of some columns. Others may still stand in for them.

    Attributes
    ----------
    columns : tuple of str
    flips : ndarray of bool
        For each row, whether these columns alone can change its answer.
    undecided : ndarray of bool
        The rows for which the search ended too soon. They count as flips.
    index : pandas.Index
        The rows' labels.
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
    flips: np.ndarray
    undecided: np.ndarray
    index: pd.Index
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
    _effects: tuple[float, ...] = ()  # on some background rows, for the picture
    _class_names: dict[Any, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.flips.flags.writeable = self.undecided.flags.writeable = False

    @property
    def example(self) -> pd.DataFrame | None:
        """Two rows that show the largest effect, as the live model confirmed; None if it is 0."""
        return None if self.pair is None else self.pair._rows.copy()

    def _wording(self) -> "Wording":
        from whytree._display.wordings.checks import influence

        return influence(self)

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return the result as a versioned dictionary that `json.dumps` can write.

        Parameters
        ----------
        include_row : bool, default False
            Also store `example` and the old values in `changes`: a background row's data.

        Returns
        -------
        dict
            `flips` and `undecided` list the positions of their rows.
        """
        answer, subject = Claim((self.answer, self.subject))._stored()
        return {
            **stamp("influence", VERSION),
            "columns": [*self.columns],
            "n_rows": len(self.flips),
            "flips": np.flatnonzero(self.flips).tolist(),
            "undecided": np.flatnonzero(self.undecided).tolist(),
            "answer": answer,
            "tolerance": self.tolerance,
            "subject": subject,
            "unit": self.unit,
            "largest": self.largest,
            "bound": self.bound,
            "pair": None if self.pair is None else self.pair._stored(include_row),
            "domain": self.domain,
            "caveats": [*self.caveats],
            "fingerprint": self.fingerprint,
        }
