"""The entry of the method: a proved rule for each row, or an estimated one."""

from collections.abc import Callable
from functools import cache, partial

from whytree._errors import InputError
from whytree._methods.rules.estimated import estimated_rule, wide_rule
from whytree._methods.rules.options import RuleOptions
from whytree._methods.rules.proved import block_rows, proved_rules
from whytree._models.context import Context, ParsedRow
from whytree._proofs.plan import Plan
from whytree._proofs.questions import Question
from whytree._proofs.rule import Rule


def plan(context: Context, options: RuleOptions) -> Plan[Rule]:
    """See `Explainer.rule`."""
    if options.by == "concept" and context.concepts is None:
        raise InputError('by="concept" needs an Explainer that was given concepts.')
    question = Question.of(context, options)
    if options.is_estimated:
        if options.by == "concept":
            raise InputError(
                'by="concept" is for proved rules, and does not go with precision or '
                "max_conditions."
            )
        estimate = partial(estimated_rule, question, options)
        return Plan.row_by_row(estimate, Rule._columns, question.possible_answers)
    if options.confidence is not None:
        raise InputError("confidence is for estimated rules. Give precision or max_conditions too.")
    return Plan(
        partial(proved_rules, question, options),
        Rule._columns,
        question.possible_answers,
        block_rows(context, options.effort),
        probabilities=not question.is_about_classes,
    )


def shorter_rules(options: RuleOptions) -> Callable[[Context, ParsedRow, Rule], Rule | None]:
    """Plan the estimated rule to show beside a proved one, where a shorter one is quickly found."""

    @cache
    def question_in(context: Context) -> Question:
        return Question.of(context, options)

    def shorter(context: Context, row: ParsedRow, proved: Rule) -> Rule | None:
        found = wide_rule(question_in(context), options, row) if len(proved) > 1 else None
        return found if found is not None and len(found) < len(proved) else None

    return shorter
