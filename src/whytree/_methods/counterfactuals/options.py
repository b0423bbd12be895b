"""The method `counterfactual`: the cheapest change that gives another answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

from whytree._options import whole_number
from whytree._proofs.method import (
    Between,
    LabelOption,
    Method,
    Option,
    OutputOption,
    SurvivalTime,
    TimeLimit,
    Typed,
)

if TYPE_CHECKING:
    from whytree._methods.counterfactuals.result import Counterfactual
    from whytree._models.context import Context
    from whytree._proofs.plan import Plan

Names = Sequence[str] | None

_BLOCK_ROWS = 16  # whose changes one call of the model confirms


@dataclass(frozen=True, kw_only=True)
class CounterfactualMethod(Method["Counterfactual"]):
    """See `Explainer.counterfactual`."""

    name = call = "counterfactual"

    prediction: Annotated[
        object, Option("The class to reach. By default, any other.", Typed.ANSWER)
    ] = None
    between: Between = None
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTime = None
    fixed: Annotated[Names, Option("What must not change.", Typed.COLUMNS)] = None
    permitted: Annotated[
        Mapping[str, object] | None,
        Option("What a column may hold: age=18,65 or job=clerk,nurse.", Typed.COLUMN_VALUES),
    ] = None
    increase_only: Annotated[Names, Option("What may only rise.", Typed.COLUMNS)] = None
    decrease_only: Annotated[Names, Option("What may only fall.", Typed.COLUMNS)] = None
    max_changes: Annotated[
        int | None, Option("The most columns to change.", Typed.COUNT, whole_number)
    ] = None
    weights: Annotated[
        Mapping[str, float] | None, Option("A factor on a column's cost.", Typed.COLUMN_NUMBERS)
    ] = None
    n_alternatives: Annotated[
        int, Option("How many more ways to find, through other columns.", Typed.COUNT, whole_number)
    ] = 0
    domain: Annotated[Literal["observed", "any"], Option("Where new values may lie.")] = "observed"
    time_limit: TimeLimit = None

    def plan(self, context: "Context") -> "Plan[Counterfactual]":
        """See `Method`."""
        from whytree._proofs.groups import by_groups

        return by_groups(context, self.read_in(context)._plan)

    def read_in(self, context: "Context") -> "CounterfactualMethod":
        """Return the options with `permitted` read, since it may name groups or their dummies."""
        from whytree._proofs.groups import read_conditions

        permitted = {} if self.permitted is None else self.permitted
        return replace(self, permitted=read_conditions(context, permitted))  # type: ignore[arg-type]

    def _plan(self, context: "Context") -> "Plan[Counterfactual]":
        from whytree._methods.counterfactuals.explain import ChangeRequest, counterfactuals
        from whytree._methods.counterfactuals.result import Counterfactual
        from whytree._proofs.plan import Plan
        from whytree._results.base import Listed

        request = ChangeRequest.of(context, self)
        return Plan(
            lambda rows: Listed(counterfactuals(context, [(request, row) for row in rows])),
            Counterfactual._columns,
            request.plain.possible_answers,
            _BLOCK_ROWS if self.time_limit is None else 1,
        )
