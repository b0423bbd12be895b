"""The method `rule`: proved rules and, given a precision or a length, estimated ones."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from whytree._errors import InputError
from whytree._options import finite_number, whole_number
from whytree._proofs.method import (
    Between,
    By,
    LabelOption,
    Method,
    Option,
    OutputOption,
    SurvivalTime,
    TimeLimit,
    Tolerance,
    Typed,
)

if TYPE_CHECKING:
    from whytree._models.context import Context
    from whytree._proofs.plan import Plan
    from whytree._proofs.rule import Rule

Effort = Literal["fast", "balanced", "shortest"]


def _level(name: str, value: object) -> float:
    level = finite_number(name, value)
    if not 0.5 <= level < 1:
        advice = " For certainty, leave precision out: the rule is then proved."
        message = f"{name} must be at least 0.5 and under 1, not {value!r}."
        raise InputError(message + advice if level == 1 else message)
    return level


@dataclass(frozen=True, kw_only=True)
class RuleMethod(Method["Rule"]):
    """See `Explainer.rule`."""

    name = call = "rule"

    effort: Annotated[Effort, Option("More effort gives shorter rules.")] = "balanced"
    precision: Annotated[
        float | None,
        Option("Estimate a shorter rule that is right this often.", Typed.NUMBER, _level),
    ] = None
    confidence: Annotated[
        float | None, Option("The confidence in the precision.", Typed.NUMBER, _level)
    ] = None
    max_conditions: Annotated[
        int | None,
        Option(
            "Estimate a rule of at most this length.", Typed.COUNT, partial(whole_number, least=1)
        ),
    ] = None
    between: Between = None
    tolerance: Tolerance = None
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTime = None
    by: By = "column"
    time_limit: TimeLimit = None

    def plan(self, context: "Context") -> "Plan[Rule]":
        """See `Method`. Only an estimated rule makes up rows, and so needs groups of dummies."""
        from whytree._proofs.groups import by_groups

        proved = self.precision is None and self.max_conditions is None
        return self._plan(context) if proved else by_groups(context, self._plan)

    def _plan(self, context: "Context") -> "Plan[Rule]":
        from whytree._methods.rules.estimated import estimated_rule
        from whytree._methods.rules.proved import block_rows, proved_rules
        from whytree._proofs.plan import Plan
        from whytree._proofs.questions import Question
        from whytree._proofs.rule import Rule

        if self.by == "concept" and context.concepts is None:
            raise InputError('by="concept" needs an Explainer that was given concepts.')
        question = Question.of(
            context,
            between=self.between,
            tolerance=self.tolerance,
            output=self.output,
            label=self.label,
            survival_time=self.survival_time,
        )
        if self.precision is None and self.max_conditions is None:
            if self.confidence is not None:
                raise InputError(
                    "confidence is for estimated rules. Give precision or max_conditions too."
                )
            explain, most = partial(proved_rules, question, self), block_rows(context, self.effort)
            finer = not question.is_about_classes
            return Plan(explain, Rule._columns, question.possible_answers, most, finer)
        if self.by == "concept":
            raise InputError(
                'by="concept" is for proved rules, and does not go with precision or '
                "max_conditions."
            )
        estimated = partial(estimated_rule, question, self)
        return Plan.row_by_row(estimated, Rule._columns, question.possible_answers)
