"""The method `lionforests`: the published rule from a row's paths through a forest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from whytree._options import share, whole_number
from whytree._proofs.method import (
    Method,
    Option,
    OutputOption,
    SurvivalTime,
    TimeLimit,
    Tolerance,
    Typed,
)

if TYPE_CHECKING:
    from whytree._methods.lionforests.result import LionForestsRule
    from whytree._models.context import Context
    from whytree._proofs.plan import Plan


@dataclass(frozen=True, kw_only=True)
class LionForestsMethod(Method["LionForestsRule"]):
    """See `Explainer.lionforests_rule`."""

    name, call = "lionforests", "lionforests_rule"

    steps: Annotated[
        Sequence[str] | None,
        Option("The reductions, as in association,random, or none.", Typed.WORDS),
    ] = None
    guarantee: Annotated[Literal["sound", "quorum"], Option("How many paths are enough.")] = "sound"
    min_share: Annotated[
        float, Option("The least share of paths to keep.", Typed.NUMBER, share)
    ] = 0.0
    n_medoids: Annotated[
        int | None,
        Option("How many clusters of paths.", Typed.COUNT, partial(whole_number, least=1)),
    ] = None
    importances: Annotated[
        Mapping[str, float] | Sequence[float] | Literal["contributions"] | None,
        Option("Order the conditions by these, or by: contributions.", Typed.COLUMN_NUMBERS),
    ] = None
    tolerance: Tolerance = None
    output: OutputOption = None
    survival_time: SurvivalTime = None
    time_limit: TimeLimit = None

    def plan(self, context: "Context") -> "Plan[LionForestsRule]":
        """See `Method`."""
        from whytree._methods.lionforests.explain import lionforests_rule
        from whytree._methods.lionforests.result import LionForestsRule
        from whytree._methods.lionforests.settings import Settings
        from whytree._proofs.plan import Plan

        settings = Settings.of(context, self)
        explain, answers = partial(lionforests_rule, settings), settings.question.possible_answers
        return Plan.row_by_row(explain, LionForestsRule._columns, answers)
