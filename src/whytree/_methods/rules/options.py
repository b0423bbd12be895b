"""The method `rule`: proved rules and, given a precision or a length, estimated ones."""

from dataclasses import dataclass
from typing import Annotated, Literal

from whytree._errors import InputError
from whytree._options import (
    BetweenOption,
    ByOption,
    LabelOption,
    Option,
    Options,
    OutputOption,
    SurvivalTimeOption,
    TimeLimitOption,
    ToleranceOption,
    Typed,
    at_least_one,
    finite_number,
)

Effort = Literal["fast", "balanced", "shortest"]


def _level(name: str, value: object) -> float:
    level = finite_number(name, value)
    if not 0.5 <= level < 1:
        advice = " For certainty, leave precision out: the rule is then proved."
        message = f"{name} must be at least 0.5 and under 1, not {value!r}."
        raise InputError(message + advice if level == 1 else message)
    return level


EffortOption = Annotated[Effort, Option("More effort gives shorter rules.")]
PRECISION = Option("Estimate a shorter rule that is right this often.", Typed.NUMBER, _level)


@dataclass(frozen=True, kw_only=True)
class RuleOptions(Options):
    """See `Explainer.rule`."""

    call = "rule"

    effort: EffortOption = "balanced"
    precision: Annotated[float | None, PRECISION] = None
    confidence: Annotated[
        float | None, Option("The confidence in the precision.", Typed.NUMBER, _level)
    ] = None
    max_conditions: Annotated[
        int | None, Option("Estimate a rule of at most this length.", Typed.COUNT, at_least_one)
    ] = None
    between: BetweenOption = None
    tolerance: ToleranceOption = None
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None
    by: ByOption = "column"
    time_limit: TimeLimitOption = None

    @property
    def is_estimated(self) -> bool:
        """Whether the proof is given up for a shorter rule."""
        return self.precision is not None or self.max_conditions is not None

    @property
    def joins_dummies(self) -> bool:
        """A proved rule makes up no rows, and must rest on no guess."""
        return self.is_estimated
