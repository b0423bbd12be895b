"""The method `reason`: a few factors, and a statement that holds of them."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from whytree._errors import InputError
from whytree._options import whole_number
from whytree._proofs.method import (
    By,
    LabelOption,
    Method,
    Option,
    OutputOption,
    SurvivalTime,
    Tolerance,
    Typed,
)

if TYPE_CHECKING:
    from whytree._methods.reasons.result import Reason
    from whytree._models.context import Context
    from whytree._proofs.plan import Plan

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
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTime = None

    def plan(self, context: "Context") -> "Plan[Reason]":
        """See `Method`."""
        from whytree._proofs.groups import by_groups, trusted

        return by_groups(trusted(context, self.reference), self._plan)

    def _plan(self, context: "Context") -> "Plan[Reason]":
        from whytree._methods.reasons.explain import Reasons
        from whytree._methods.reasons.request import ReasonRequest
        from whytree._methods.reasons.result import table_columns
        from whytree._proofs.plan import Plan

        request = ReasonRequest.of(context, self)
        columns = table_columns(min(self.max_factors, max(len(request.names), MAX_FACTORS)))
        answers = request.question.possible_answers
        probabilities = bool(request.output.probabilities)
        return Plan(partial(Reasons, request), columns, answers, request.block_rows, probabilities)
