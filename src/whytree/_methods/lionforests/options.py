"""The method `lionforests`: the published rule from a row's paths through a forest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from whytree._options import (
    Option,
    Options,
    OutputOption,
    SurvivalTimeOption,
    TimeLimitOption,
    ToleranceOption,
    Typed,
    at_least_one,
    share,
    switch,
)


@dataclass(frozen=True, kw_only=True)
class LionForestsOptions(Options):
    """See `Explainer.lionforests_rule`."""

    call = "lionforests_rule"
    joins_dummies = False  # a path tests the model's own columns

    steps: Annotated[
        Sequence[str] | None,
        Option("The reductions, as in association,random, or none.", Typed.WORDS),
    ] = None
    guarantee: Annotated[Literal["sound", "quorum"], Option("How many paths are enough.")] = "sound"
    min_share: Annotated[
        float, Option("The least share of paths to keep.", Typed.NUMBER, share)
    ] = 0.0
    n_medoids: Annotated[
        int | None, Option("How many clusters of paths.", Typed.COUNT, at_least_one)
    ] = None
    importances: Annotated[
        Mapping[str, float] | Sequence[float] | Literal["contributions"] | None,
        Option("Order the conditions by these, or by: contributions.", Typed.COLUMN_NUMBERS),
    ] = None
    near_misses: Annotated[
        bool, Option("Seek another answer just outside each condition.", Typed.SWITCH, switch)
    ] = False
    tolerance: ToleranceOption = None
    output: OutputOption = None
    survival_time: SurvivalTimeOption = None
    time_limit: TimeLimitOption = None


@dataclass(frozen=True, kw_only=True)
class LabelRulesOptions(Options):
    """See `Explainer.lionforests_label_rules`, which also takes `LionForestsOptions`."""

    call = "lionforests_label_rules"

    strategy: Annotated[
        Literal["per_label", "all", "subsets"], Option("Which sets of labels get a rule.")
    ] = "per_label"
    y: Annotated[object, Option("The training labels.", Typed.OBJECT)] = None
    max_rules: Annotated[
        int | None, Option("How many subsets to explain.", Typed.COUNT, at_least_one)
    ] = None
