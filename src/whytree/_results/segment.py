"""One rule for the rows with some label, and what that label is."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from whytree._results import sql
from whytree._results.base import Result
from whytree._results.claim import Claim
from whytree._results.condition import Condition, Deriver, covered
from whytree._results.sql_dialects import DialectName
from whytree._results.stored import NONE, NUMBER, SCALAR, Fields, stamp, storable
from whytree._results.view import ColumnView

if TYPE_CHECKING:
    from whytree._display.wording import Panel

VERSION = 2  # it adds the means. A segment without them is still written as version 1
_MEANS = ("predicted_mean", "actual_mean")
# For classes, the true or old one and then the model's or the new one. For numbers, a word.
Direction = tuple[Any, Any] | Literal["higher", "lower"]


@dataclass(frozen=True)
class Subject:
    """Which rows have the label: those with an answer, a mistake, or an answer that changed."""

    kind: Literal["answer", "mistake", "change"]
    claim: Claim | None = None  # the answer; for mistakes, the one to which they are limited
    tolerance: float | None = None  # by more than which a number is wrong, or has changed
    output_name: str | None = None
    class_names: tuple[tuple[Any, str], ...] = ()

    def _stored(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "claim": None if self.claim is None else self.claim._stored(),
            "tolerance": self.tolerance,
            "output_name": self.output_name,
            "class_names": [{"label": storable(x), "name": name} for x, name in self.class_names],
        }

    @classmethod
    def _load(cls, stored: Fields) -> "Subject":
        kind, names = stored.choice("kind", ("answer", "mistake", "change")), []
        for entry in stored.children("class_names"):
            names.append((entry.get("label", *SCALAR), entry.get("name", str)))
        unclaimed = kind != "answer" and stored.get("claim", list, NONE) is None
        return cls(
            kind,
            None if unclaimed else Claim._load(stored),
            stored.get("tolerance", *NUMBER, NONE),
            stored.get("output_name", str, NONE),
            tuple(names),
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Segment(Result):
    """One rule of `Segments`. It is not proved: `Explainer.verify` looks for its exceptions.

    All figures are of the held-out rows, which the search did not see.

    Attributes
    ----------
    conditions : tuple of Condition
        One per raw column, most important first.
    rows : int
        How many rows meet the conditions.
    matching : int
        How many of those have the label.
    base_rate : float
        The share of all rows that have it.
    added_recall : float
        The share of the labelled rows that this segment holds and no earlier one does.
    actual_rate : float or None
        With `y`, the share of its rows whose true answer is the one described.
    direction : tuple, {"higher", "lower"} or None
        Its commonest mistake, as (true class, predicted class), or its commonest change, as
        (old class, new class). For changes of a number, whether most go higher or lower. For its
        mistakes, how `predicted_mean` compares with `actual_mean`, or None if chance can explain
        the gap. None for segments of an answer.
    direction_share : float or None
        The share of its matching rows that go in that direction.
    predicted_mean, actual_mean : float or None
        For mistakes in a number, the mean prediction and the mean true value of all its rows.
    """

    conditions: tuple[Condition, ...]
    rows: int
    matching: int
    base_rate: float
    added_recall: float
    actual_rate: float | None = None
    direction: Direction | None = None
    direction_share: float | None = None
    predicted_mean: float | None = None
    actual_mean: float | None = None
    _subject: Subject
    _n_inputs: int
    _front: Deriver | None = field(default=None, compare=False)  # derives columns for `covers`
    _views: tuple[ColumnView, ...] = field(default=(), compare=False)

    @property
    def precision(self) -> float:
        """The share of its rows that have the label."""
        return self.matching / self.rows

    @property
    def claim(self) -> Claim | None:
        """The answer that its rows tend to get. None for a segment of mistakes or of changes."""
        return self._subject.claim if self._subject.kind == "answer" else None

    def covers(self, X: Any) -> np.ndarray:
        """Say which rows meet all conditions.

        Parameters
        ----------
        X : DataFrame or 2-D array
            A frame needs only the segment's columns. An array needs all, in the model's order.

        Returns
        -------
        ndarray of bool, one per row
        """
        test = partial(covered, self.conditions, n_inputs=self._n_inputs)
        return test(X) if self._front is None else self._front.covers(X, test)

    def to_sql(self, *, dialect: DialectName | None = None) -> str:
        """Return the conditions as an SQL expression, to put after WHERE.

        Parameters
        ----------
        dialect : str, optional
            The database that will run it, as for `Rule.to_sql`.

        Returns
        -------
        str
            True only for rows that `covers` selects, and never NULL.
        """
        return sql.where(self.conditions, dialect)

    def to_dict(self) -> dict[str, Any]:
        """Return the segment as a versioned dictionary that `json.dumps` can write.

        Returns
        -------
        dict
        """
        direction = self.direction
        means = {} if self.actual_mean is None else {key: getattr(self, key) for key in _MEANS}
        return {
            **stamp("segment", VERSION if means else 1),
            "subject": self._subject._stored(),
            "conditions": [condition._stored() for condition in self.conditions],
            "rows": self.rows,
            "matching": self.matching,
            "base_rate": self.base_rate,
            "added_recall": self.added_recall,
            "actual_rate": self.actual_rate,
            "direction": [*map(storable, direction)] if isinstance(direction, tuple) else direction,
            "direction_share": self.direction_share,
            **means,
            "n_inputs": self._n_inputs,
        }

    @classmethod
    def from_dict(cls, data: Any) -> "Segment":
        """Load what `to_dict` returned, in this release or an earlier one.

        Parameters
        ----------
        data : dict

        Returns
        -------
        Segment
        """
        stored = Fields.open(data, "segment", VERSION)
        means = {key: stored.get(key, *NUMBER) for key in _MEANS if data["version"] > 1}
        segment = cls(
            conditions=tuple(map(Condition._load, stored.children("conditions"))),
            rows=stored.get("rows", int),
            matching=stored.get("matching", int),
            base_rate=stored.get("base_rate", *NUMBER),
            added_recall=stored.get("added_recall", *NUMBER),
            actual_rate=stored.get("actual_rate", *NUMBER, NONE),
            direction=_load_direction(stored),
            direction_share=stored.get("direction_share", *NUMBER, NONE),
            **means,
            _subject=Subject._load(stored.child("subject")),
            _n_inputs=stored.get("n_inputs", int),
        )
        if not 0 < segment.matching <= segment.rows:
            raise stored.error("its counts of rows are impossible")
        return segment

    def _wording(self) -> "Panel":
        from whytree._display.wordings.segments import segment_wording

        return segment_wording(self)


def _load_direction(stored: Fields) -> Direction | None:
    found = stored.get("direction", str, list, NONE)
    if found is None:
        return None
    if isinstance(found, str):
        return stored.choice("direction", ("higher", "lower"))
    if len(found) != 2:
        raise stored.error("its direction is not a pair of classes")
    return stored.items("direction", *SCALAR)
