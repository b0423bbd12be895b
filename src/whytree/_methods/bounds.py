"""The ends of a proved range as numbers that a person can read. They only ever move inwards."""

import math

from whytree._space.floats import before, shortest_decimal
from whytree._space.observed import Observed

_ROUNDING = 0.01  # a bound may give up this share of the column's spread to be a short decimal
# Libraries split at the edges of float32 to set missing values apart, and beside zero to keep it.
_HUGE, _TINY = 1e30, 1e-30


def short_end(observed: Observed, end: float, side: int, value: float = math.nan) -> float:
    """Return a lower (side -1) or an upper (1) end, losing no background row nor the value."""
    if math.isinf(end):
        return end
    at = observed.distinct.searchsorted(end if side > 0 else before(end), side="right")
    last = observed.distinct[max(at - 1, 0) : at] if side > 0 else observed.distinct[at : at + 1]
    held = [side * x for x in (*last.tolist(), value) if not math.isnan(x)]
    return side * _short_upper(observed, side * end, max(held, default=-math.inf)) + 0.0


def only_value(observed: Observed, lower: float, upper: float) -> float | None:
    """Return the one value of a column with few that a range holds, if the range says no more.

    "At least 4" says more of a count whose greatest value is 4.
    """
    inside = [value for value in observed.few or () if lower <= value <= upper]
    top_count = upper == math.inf and len(observed.few or ()) > 2
    return inside[0] if len(inside) == 1 and not top_count else None


def _short_upper(observed: Observed, end: float, held: float) -> float:
    if observed.few and math.isfinite(held):
        return min(held, end)
    if end > _HUGE and abs(held) < _HUGE:
        return min(end, 10.0 ** math.ceil(math.log10(2 * max(abs(held), 0.5))))
    least = end - _ROUNDING * observed.spread
    least = min(max(min(least, math.floor(end)) if observed.whole else least, held), end)
    if observed.whole and least <= math.floor(end):
        end = float(math.floor(end))
    if least <= 0 < end < _TINY:
        return 0.0
    if -_TINY < end < 0 and least < -_TINY:  # a tenth of the room, rather than "-2e-35"
        end = min(end, -(10.0 ** math.floor(math.log10(-least / 10))))
    return shortest_decimal(least, end, end)
