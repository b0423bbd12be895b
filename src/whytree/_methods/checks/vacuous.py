"""Refuse checks that could not fail, which are slips: a wrong unit, or too tight a condition."""

from collections.abc import Sequence

from whytree._columns.tables import is_missing
from whytree._errors import InputError
from whytree._methods.checks.quantity import Quantity
from whytree._models.context import Context
from whytree._models.regions import ColumnRegion
from whytree._options import finite_number
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition


def checked_tolerance(given: object, *quantities: Quantity) -> float:
    """Check how far apart two values of these quantities may be."""
    tolerance = finite_number("tolerance", given, 0)
    if quantities[0].is_share:
        if tolerance >= 1:
            raise InputError(
                f"A tolerance of {tolerance:g} allows any change of a probability, which runs "
                "from 0 to 1. Write 0.05 for five percentage points."
            )
        return tolerance
    least = min(quantity.extent[0] for quantity in quantities)
    most = max(quantity.extent[1] for quantity in quantities)
    if tolerance >= most - least and tolerance > 0:
        raise InputError(
            f"A tolerance of {tolerance:g} allows any change of the output, which never leaves "
            f"the range from about {least:.4g} to {most:.4g}. Give a smaller one, in those units."
        )
    return tolerance


def refuse_idle_claim(context: Context, claim: Claim, conditional: bool) -> None:
    """Refuse limits that hold every possible answer.

    That a number stays within limits for all inputs is worth proving, unless the claim is
    `conditional`: its conditions would then get the credit for what is always so.
    """
    for promise in claim.promises:
        if promise.kind in ("probability", "survival"):
            if promise._kept_by(0.0) and promise._kept_by(1.0):
                raise InputError(
                    "The limits hold every probability from 0 to 1, so the check could not fail. "
                    "Narrow between or tolerance, in which 0.05 is five percentage points."
                )
        elif promise.kind != "class" and conditional:
            least, most = Quantity.one(context, promise.output, None, None).extent
            if least < most and promise._kept_by(least) and promise._kept_by(most):
                raise InputError(
                    "The limits hold every answer that the model can give, from about "
                    f"{least:.4g} to {most:.4g}. Narrow between or tolerance, in those units, "
                    "or verify the limits with no conditions."
                )


def refuse_pinned(columns: Sequence[ColumnRegion]) -> None:
    """Refuse to compare the values of a column that is left with a single one."""
    for allowed in columns:
        name, value = allowed.column.name, allowed.value(allowed.typical)
        gap = is_missing(value)
        others = Condition(name, excluded=() if gap else (value,), missing=not gap)
        if len(allowed.listed_cells) == 1 and not allowed.meeting(others).cells.any():
            raise InputError(
                f"The conditions and the domain leave column {name!r} only the value {value!r}, "
                "so there is nothing to compare."
            )
