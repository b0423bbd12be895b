"""The options of a comparison of two models."""

from dataclasses import dataclass
from typing import Annotated

from whytree._options import Option, Options, OutputOption, SurvivalTimeOption, Typed


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Options):
    """See `Explainer.compare`."""

    call = "compare"

    tolerance: Annotated[
        float | None, Option("How far a number may move and count as unchanged.", Typed.NUMBER)
    ] = None
    output: OutputOption = None
    survival_time: SurvivalTimeOption = None
