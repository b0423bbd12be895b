"""The method `counterfactual`: the cheapest change that gives another answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from whytree._options import (
    BetweenOption,
    LabelOption,
    NewValuesOption,
    Option,
    Options,
    OutputOption,
    PredictionOption,
    SurvivalTimeOption,
    TimeLimitOption,
    Typed,
    share,
    whole_number,
)

FixedOption = Annotated[Sequence[str] | None, Option("What must not change.", Typed.COLUMNS)]
PermittedOption = Annotated[
    Mapping[str, object] | None,
    Option("What a column may hold: age=18,65 or job=clerk,nurse.", Typed.CONDITIONS),
]
IncreaseOnlyOption = Annotated[Sequence[str] | None, Option("What may only rise.", Typed.COLUMNS)]
DecreaseOnlyOption = Annotated[Sequence[str] | None, Option("What may only fall.", Typed.COLUMNS)]


@dataclass(frozen=True, kw_only=True)
class CounterfactualOptions(Options):
    """See `Explainer.counterfactual`."""

    call = "counterfactual"

    prediction: PredictionOption = None
    between: BetweenOption = None
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None
    fixed: FixedOption = None
    permitted: PermittedOption = None
    increase_only: IncreaseOnlyOption = None
    decrease_only: DecreaseOnlyOption = None
    max_changes: Annotated[
        int | None, Option("The most columns to change.", Typed.COUNT, whole_number)
    ] = None
    weights: Annotated[
        Mapping[str, float] | None, Option("A factor on a column's cost.", Typed.COLUMN_NUMBERS)
    ] = None
    n_alternatives: Annotated[
        int, Option("How many more ways to find, through other columns.", Typed.COUNT, whole_number)
    ] = 0
    leeway: Annotated[
        float,
        Option(
            "The share by which a change may cost more, if going further works too.",
            Typed.NUMBER,
            share,
        ),
    ] = 0.25
    domain: NewValuesOption = "observed"
    time_limit: TimeLimitOption = None
