"""The method `what_if`: what the model gives as one column changes alone."""

from collections.abc import Sequence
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
    Typed,
)


@dataclass(frozen=True, kw_only=True)
class WhatIfOptions(Options):
    """See `Explainer.what_if`."""

    call = "what_if"

    # The call's `columns`. In the command, that word is the dictionary's.
    vary: Annotated[
        Sequence[str] | None, Option("The columns to vary. By default, all.", Typed.COLUMNS)
    ] = None
    prediction: PredictionOption = None
    between: BetweenOption = None
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None
    domain: NewValuesOption = "observed"
