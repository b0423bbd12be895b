"""The options of segments: which rows to describe, and in how many words."""

from dataclasses import dataclass
from typing import Annotated

from whytree._options import (
    BetweenOption,
    LabelOption,
    Option,
    Options,
    OutputOption,
    SurvivalTimeOption,
    Typed,
    at_least_one,
    switch,
)


@dataclass(frozen=True, kw_only=True)
class SegmentOptions(Options):
    """See `Explainer.segments`."""

    call = "segments"

    prediction: Annotated[
        object, Option("Those with this answer. Default: the second of two.", Typed.ANSWER)
    ] = None
    errors: Annotated[bool, Option("Those where the model is wrong.", Typed.SWITCH, switch)] = False
    tolerance: Annotated[
        float | None, Option("With --errors, how far off a number may be.", Typed.NUMBER)
    ] = None
    y: Annotated[object, Option("The true answers.", Typed.OBJECT)] = None
    between: BetweenOption = None
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None
    max_rules: Annotated[int, Option("The most segments.", Typed.COUNT, at_least_one, least=1)] = 5
    max_conditions: Annotated[
        int, Option("The most conditions in each.", Typed.COUNT, at_least_one, least=1)
    ] = 4
