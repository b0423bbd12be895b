"""What a comparison finds of the changed rows, as plain records."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

from whytree._columns.observed import FEW_ROWS
from whytree._stored.codec import Stored


class RisesAndFalls(NamedTuple):
    """One column's rises and falls among some rows, kept apart so that they cannot cancel."""

    name: str
    rises: int  # rows
    rise: float  # their mean
    falls: int
    fall: float


class Moves(NamedTuple):
    """How contributions changed or, where they cannot be subtracted, one model's own."""

    of: Literal["change", "older", "newer"]
    unit: str
    rows: int  # all of a direction's, or a sample
    columns: tuple[RisesAndFalls, ...]  # the largest first
    base: float  # of a change: how far the table's mean score moved
    # Of a change: what the move of the cut-off is worth, if it moved.
    cut_off: Annotated[float | None, Stored(optional=True)] = None

    def _fault(self) -> str | None:
        return None if self.rows > 0 else "its moves are of no rows"


class Outcome(NamedTuple):
    """Each model's loss on the rows whose true answer is known: mistakes, or absolute errors."""

    known: int
    older: float  # in total
    newer: float


class OneCutOff(NamedTuple):
    """Two models' different cut-offs, and how they compare if the older takes the newer's."""

    older: float
    newer: float
    changed: int  # rows
    outcome: Outcome | None


class Swap(NamedTuple):
    """The rows that changed in one direction."""

    before: Any  # a class, or None for a number
    after: Any  # a class, or "up" or "down"
    rows: int
    near: tuple[int, ...] = ()  # how many lay near the cut-off in no model, in one, and in both
    outcome: Outcome | None = None
    moves: tuple[Moves, ...] = ()

    def _fault(self) -> str | None:
        return None if len(self.near) in (0, 3) else "'near' must hold three counts"


def ways(old: Iterable[Any], new: Iterable[Any], tolerance: float | None) -> list[tuple[Any, Any]]:
    """Return the direction of each change, as a `Swap` has it. Only numbers have a tolerance."""
    pairs = zip(old, new, strict=True)
    if tolerance is None:
        return [*pairs]
    return [(None, "up" if after > before else "down") for before, after in pairs]


class ChangeFindings(NamedTuple):
    """For whom the answer changed, why, and whether that helped."""

    swaps: tuple[Swap, ...]  # the commonest first
    margin: float | None  # of probability, that counts as near. None if that is not known
    classes: tuple[Any, ...]
    outcome: Outcome | None  # of all rows
    chance: float | None  # of so large a difference in loss between two equally good models
    reference_rows: int
    notes: tuple[str, ...]
    withheld: bool = False
    one_cut_off: Annotated[OneCutOff | None, Stored(optional=True)] = None

    def discreet(self) -> "ChangeFindings":
        """Leave out what would tell of single rows."""
        few = [swap for swap in self.swaps if swap.rows < FEW_ROWS]
        if not few:
            return self
        swaps = tuple(Swap(*swap[:3]) if swap in few else swap for swap in self.swaps)
        # The totals, less the other directions, would give these away.
        alike = self.one_cut_off and self.one_cut_off._replace(outcome=None)
        return self._replace(
            swaps=swaps, outcome=None, chance=None, withheld=True, one_cut_off=alike
        )
