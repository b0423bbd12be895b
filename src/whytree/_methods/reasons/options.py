"""The method `reason`: a few factors, and a statement that holds of them."""

from dataclasses import dataclass
from typing import Annotated

from whytree._errors import InputError
from whytree._options import (
    ByOption,
    LabelOption,
    Option,
    Options,
    OutputOption,
    ReferenceOption,
    SurvivalTimeOption,
    ToleranceOption,
    Typed,
    at_least_one,
    switch,
)

MAX_FACTORS = 4


def _noun(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f'{name} must be a word in the plural, such as "houses", not {value!r}.')
    return value


@dataclass(frozen=True, kw_only=True)
class ReasonOptions(Options):
    """See `Explainer.reason`."""

    call = "reason"

    max_factors: Annotated[int, Option("The most factors to name.", Typed.COUNT, at_least_one)] = (
        MAX_FACTORS
    )
    reference: ReferenceOption = None
    noun: Annotated[str, Option("What to call the rows, as in applicants.", check=_noun)] = "rows"
    prove: Annotated[
        bool, Option("Try to prove that the factors are enough.", Typed.SWITCH, switch)
    ] = True
    by: ByOption = "column"
    tolerance: ToleranceOption = None
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None
