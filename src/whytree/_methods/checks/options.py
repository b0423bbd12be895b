"""The options of the checks. They are also the keys of a policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from whytree._options import (
    BetweenOption,
    DomainOption,
    LabelOption,
    Option,
    Options,
    OutputOption,
    SurvivalTimeOption,
    TimeLimitOption,
    ToleranceOption,
    Typed,
    seconds,
)

WhereOption = Annotated[Any, Option("What both rows of a pair meet.", Typed.CONDITIONS)]


@dataclass(frozen=True, kw_only=True)
class _ScopeOptions(Options):
    """What a check is about, and how long it may take."""

    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None
    domain: DomainOption = "any"
    time_limit: TimeLimitOption = None


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(_ScopeOptions):
    """See `Explainer.verify`."""

    call = "verify"

    prediction: Annotated[object, Option("The answer to prove.", Typed.ANSWER)] = None
    between: BetweenOption = None
    tolerance: ToleranceOption = None

    @property
    def states_a_claim(self) -> bool:
        """Whether any option says what is to be proved."""
        search = ("domain", "time_limit")
        return any(value is not None for name, value in vars(self).items() if name not in search)


@dataclass(frozen=True, kw_only=True)
class MonotoneOptions(_ScopeOptions):
    """See `Explainer.verify_monotone`."""

    call = "verify_monotone"

    where: WhereOption = None
    tolerance: Annotated[float, Option("How far it may move the wrong way.", Typed.NUMBER)] = 0


@dataclass(frozen=True, kw_only=True)
class InfluenceOptions(_ScopeOptions):
    """See `Explainer.influence`."""

    call = "influence"

    tolerance: Annotated[float | None, Option("How far the output may move.", Typed.NUMBER)] = None


@dataclass(frozen=True, kw_only=True)
class NoInfluenceOptions(InfluenceOptions):
    """The options of a policy's `no_influence`."""

    where: WhereOption = None


@dataclass(frozen=True, kw_only=True)
class NoSwingOptions(_ScopeOptions):
    """See `Explainer.verify_no_swing`."""

    call = "verify_no_swing"

    below: Annotated[float | None, Option("The lower limit.", Typed.NUMBER)] = None
    above: Annotated[float | None, Option("The upper limit.", Typed.NUMBER)] = None
    where: WhereOption = None


@dataclass(frozen=True, kw_only=True)
class StabilityOptions(Options):
    """See `Explainer.stability`."""

    call = "stability"

    columns: Annotated[str | Sequence[str] | None, Option("What may move.", Typed.COLUMNS)] = None
    distance: Annotated[Literal["share", "absolute"], Option("How a move is measured.")] = "share"
    between: BetweenOption = None
    tolerance: ToleranceOption = None
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None
    time_limit: TimeLimitOption = None


@dataclass(frozen=True, kw_only=True)
class CheckOptions(Options):
    """See `Explainer.check`."""

    call = "check"

    time_limit: Annotated[
        float | None,
        Option(
            "For each check that sets none of its own.", Typed.NUMBER, seconds, "SECONDS", least=0
        ),
    ] = None
