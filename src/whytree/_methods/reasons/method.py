"""The method `reason`: a few factors, and a statement that holds of them."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from whytree._errors import InputError
from whytree._methods.method import (
    By,
    Label,
    Method,
    Option,
    Output,
    SurvivalTime,
    Tolerance,
    Typed,
)
from whytree._options import whole_number

if TYPE_CHECKING:
    from whytree._methods.context import Context
    from whytree._methods.plan import Plan
    from whytree._results.reason import Reason

MAX_FACTORS = 4


def _noun(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f'{name} must be a word in the plural, such as "houses", not {value!r}.')
    return value


@dataclass(frozen=True, kw_only=True)
class ReasonMethod(Method["Reason"]):
    """See `Explainer.reason`."""

    name = call = "reason"

    max_factors: Annotated[
        int, Option("The most factors to name.", Typed.COUNT, partial(whole_number, least=1))
    ] = MAX_FACTORS
    reference: Annotated[object, Option("A table of the rows to compare with.", Typed.TABLE)] = None
    noun: Annotated[str, Option("What to call the rows, as in applicants.", check=_noun)] = "rows"
    by: By = "column"
    tolerance: Tolerance = None
    output: Output = None
    label: Label = None
    survival_time: SurvivalTime = None

    def plan(self, context: "Context") -> "Plan[Reason]":
        """See `Method`."""
        from whytree._methods.groups import by_groups, trusted

        return by_groups(trusted(context, self.reference), self._plan)

    def _plan(self, context: "Context") -> "Plan[Reason]":
        from whytree._methods.plan import Plan
        from whytree._methods.reasons.explain import Reasons
        from whytree._methods.reasons.request import Request
        from whytree._results.reason import table_columns

        request = Request.of(context, self)
        columns = table_columns(min(self.max_factors, max(len(request.names), MAX_FACTORS)))
        answers = request.question.possible_answers
        probabilities = bool(request.output.probabilities)
        return Plan(partial(Reasons, request), columns, answers, request.block_rows, probabilities)
