"""One factor of a reason, and the sentence that sets its value beside the reference."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from whytree import _words as words
from whytree._columns.meanings import Meaning, meaning
from whytree._columns.observed import WITHHELD
from whytree._stored.codec import Stored
from whytree._stored.values import Cell

_RARE = 0.25  # a smaller share is "only"
_NEARLY_ALL = 0.9


class Unlike(NamedTuple):
    """The reference rows against which a value counts, and their share.

    They hold `low` or less, `high` or more, either of these, the `other` value, or any number.
    Lower or higher rows that all hold one value have that as `other` too.
    If the column alone sets the value apart from no rows, it counts "together" with others.
    """

    kind: Literal["lower", "higher", "either", "other", "number", "together"]
    share: float = 0.0
    low: Cell = None
    high: Cell = None
    other: Cell = None


class Standing(NamedTuple):
    """All that a factor's sentence rests on. Many rows share one. See `Factor`."""

    column: str
    value: Cell
    typical: Cell
    same: float
    lower: float | None
    higher: float | None
    unlike: Unlike | None
    commonest: bool | None


@dataclass(frozen=True)
class Factor:
    """One column, or one concept, of a reason.

    Attributes
    ----------
    feature : str
        The column or the concept.
    value, typical : object
        What `column` holds in the row, and its median or commonest value in the reference. None
        is missing. Free text and identifiers have "(withheld)" for their typical value.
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
    value: Cell
    typical: Cell
    contribution: float
    effect: float
    column: str
    same: float
    lower: float | None = None
    higher: float | None = None
    _unlike: Annotated[Unlike | None, Stored(since=2, optional=True)] = None
    # True if `typical` is only the commonest value, which at most half of the reference has.
    _commonest: Annotated[bool | None, Stored(since=2, optional=True)] = None

    @classmethod
    def _of(cls, feature: str, contribution: float, effect: float, standing: Standing) -> "Factor":
        column, value, typical, *compared = standing
        return cls(feature, value, typical, contribution, effect, column, *compared)  # type: ignore[arg-type]

    @property
    def _standing(self) -> Standing:
        shares = self.same, self.lower, self.higher
        return Standing(
            self.column, self.value, self.typical, *shares, self._unlike, self._commonest
        )


def _by_rank(standing: Standing) -> bool:
    """Say whether a percentile tells why a value counts: most rows lie on the side that matters."""
    unlike = standing.unlike
    if standing.lower is None or standing.higher is None or standing.typical is None:
        return False
    if unlike is None:  # an early version stored no more than the shares
        return standing.value != standing.typical
    beyond = {"lower": standing.lower, "higher": standing.higher}.get(unlike.kind, 0.0)
    return beyond >= 2 / 3


def sentence(standing: Standing, peers: str, direction: str) -> str:
    """Say what a value is, and whom that sets the row apart from.

    `direction` says what the factor does, as in "raises the prediction".
    """
    column = meaning(standing.column)
    unlike = standing.unlike
    if _by_rank(standing):
        assert standing.lower is not None
        assert standing.higher is not None
        value, typical = _told_apart(column, standing.value, standing.typical)
        side = "higher" if standing.lower > standing.higher else "lower"
        beyond = max(standing.lower, standing.higher)
        numbered = standing.lower + standing.same + standing.higher
        share = _share(beyond, peers)
        if numbered < _NEARLY_ALL:  # or the others would seem to lie on the far side
            share = _share(beyond / numbered, f"{peers} that have a number")
        return f"is {value}, {side} than {share} (typically {typical})"
    if unlike is None or standing.typical == WITHHELD:
        return f"is {column.value(standing.value)}, {_like(standing, peers)}"
    if unlike.kind == "together":
        return f"is {column.value(standing.value)}, which {direction} given the other columns"
    others = _share(unlike.share, peers)
    if unlike.kind == "either":
        value, low, high = _told_apart(column, standing.value, unlike.low, unlike.high)
        span = f"a range that {direction} (above {low}, below {high})"
        return f"is {value}, in {span}, unlike {others}"
    if unlike.kind == "lower" and unlike.other is None:
        value, low = _told_apart(column, standing.value, unlike.low)
        return f"is {value}, while {others} have {low} or less"
    if unlike.kind == "higher" and unlike.other is None:
        value, high = _told_apart(column, standing.value, unlike.high)
        return f"is {value}, while {others} have {high} or more"
    value, other = _told_apart(column, standing.value, unlike.other)
    if unlike.kind == "number":
        return f"is {value}, while {others} have a number"
    if unlike.other is None or (standing.lower is not None and unlike.other in column.codes):
        return f"is {value}, while it is {other} for {others}"
    # Named alone, a category that few have would read as the usual one.
    if standing.lower is None and standing.same > 0 and (_is_rare(standing) or unlike.share <= 0.5):
        return f"is {value}, {_like(standing, peers)}, while {_part(unlike.share)} have {other}"
    return f"is {value}, while {others} have {other}"


def _like(standing: Standing, peers: str) -> str:
    only = "only " if standing.same > 0 and _is_rare(standing) else ""
    return f"like {only}{_share(standing.same, peers)}"


def _is_rare(standing: Standing) -> bool:
    return standing.same < _RARE and standing.value != standing.typical


def _told_apart(column: Meaning, *values: Any) -> list[str]:
    """Write different values, with all their digits if they would read the same."""
    texts = [*map(column.value, values)]
    return texts if len(set(texts)) == len(texts) else [*map(column.exact, values)]


def _share(share: float, peers: str) -> str:
    if share in (0, 1):
        return f"{'all' if share else 'none of the'} {peers}"
    return f"{_part(share)} of {peers}"


def _part(share: float) -> str:
    return words.percent(min(share, 0.99))
