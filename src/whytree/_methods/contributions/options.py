"""The method `contributions`: every column's Shapley value for every row."""

from dataclasses import dataclass
from typing import Annotated, Literal

from whytree._options import (
    ByOption,
    LabelOption,
    Option,
    Options,
    OutputOption,
    ReferenceOption,
    SurvivalTimeOption,
)

ScaleName = Literal["score", "output"]


@dataclass(frozen=True, kw_only=True)
class ContributionOptions(Options):
    """See `Explainer.contributions`."""

    call = "contributions"

    reference: ReferenceOption = None
    by: ByOption = "column"
    scale: Annotated[ScaleName, Option("What they add up to. The output is approximate.")] = "score"
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None

    @property
    def joins_dummies(self) -> bool:
        """A group's dummies stay apart and play as one, so a row that breaks it fits the table."""
        return False
