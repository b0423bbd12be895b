"""The options of a comparison of two models."""

from dataclasses import dataclass
from typing import Annotated, Literal

from whytree._options import Option, Options, OutputOption, SurvivalTimeOption, Typed, share


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Options):
    """See `Explainer.compare`."""

    call = "compare"

    y: Annotated[object, Option("The true answers.", Typed.OBJECT)] = None
    other_is: Annotated[
        Literal["newer", "older"], Option("Which of the two the other model is.", Typed.OBJECT)
    ] = "newer"
    other_threshold: Annotated[
        float | None,
        Option("The other model's cut-off. By default, its predict.", Typed.NUMBER, share),
    ] = None
    tolerance: Annotated[
        float | None, Option("How far a number may move and count as unchanged.", Typed.NUMBER)
    ] = None
    output: OutputOption = None
    survival_time: SurvivalTimeOption = None
