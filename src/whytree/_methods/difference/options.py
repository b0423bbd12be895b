"""The options of a difference between two tables or rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from whytree._errors import InputError
from whytree._options import (
    By,
    LabelOption,
    Option,
    Options,
    OutputOption,
    SurvivalTimeOption,
    Typed,
)


def _names(name: str, value: object) -> tuple[str, ...]:
    names = tuple(str(one).strip() for one in value) if isinstance(value, tuple | list) else ()
    if len(names) != 2 or names[0] == names[1] or not all(names):
        raise InputError(f"{name} must be two different names, as June and May, not {value!r}.")
    return names


@dataclass(frozen=True, kw_only=True)
class DifferenceOptions(Options):
    """See `Explainer.difference`."""

    call = "difference"

    names: Annotated[
        Sequence[str] | None, Option("What to call the two, as in June,May.", Typed.WORDS, _names)
    ] = None
    by: Annotated[By, Option("What shares the gap.")] = "column"
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None
