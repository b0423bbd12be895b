"""An estimated rule in sentences. Even its "then" must not read as a proof."""

import math
from decimal import Decimal

from whytree._display import words
from whytree._display.wordings import rule as plain
from whytree._display.wordings.claim import Writer, given
from whytree._results.estimated_rule import EstimatedRule


def wording(rule: EstimatedRule, write: Writer = given) -> plain.IfThen:
    """Word an estimated rule, and how far it can be trusted."""
    conditions = plain.entries(rule.conditions, rule._views)
    but = "but perhaps not always" if rule.exception_prediction is None else "but not always"
    return plain.if_then(
        rule.status,
        rule.claim,
        conditions,
        notes(rule, write),
        warning=_status(rule),
        often=often(rule),
        but=but,
    )


def often(rule: EstimatedRule) -> str:
    """Say in a word how often the rule is shown to hold."""
    return "usually" if rule.precision_bound > 0.5 else "sometimes"


def notes(rule: EstimatedRule, write: Writer) -> list[str]:
    """Write the bound, the real rows' agreement and the exception."""
    share = rule.background_precision
    more = "" if share is None else f", and holds for {_at_least(share)} of those"
    real = plain.coverage(rule, more)
    lines = [_status(rule), f"{real} The bound is not a promise about future data."]
    return [*lines, *_exception(rule, write), *plain.remarks(rule, write)]


def _status(rule: EstimatedRule) -> str:
    base = "" if rule.base_rate is None else f", against {words.percent(rule.base_rate)} of all"
    return (
        f"Estimated, not proved: it holds for at least {_at_least(rule.precision_bound)} of such "
        f"inputs drawn from the background ({100 * rule.confidence:.10g}% confidence){base}."
    )


def _exception(rule: EstimatedRule, write: Writer) -> list[str]:
    if rule.exception_prediction is None:
        return []
    found = write(rule.claim, rule.exception_prediction)
    changes = [
        f"{words.name(name)} {'missing' if value is None else '= ' + words.value(value)}"
        for name, value in rule._changes
    ]
    which = f"this row with {words.series(changes)}" if changes else "one such input"
    return [f"An exception: for {which}, the model gives {found}."]


def _at_least(share: float) -> str:
    """Round down, so that the text never claims more than was measured."""
    return f"{math.floor(1000 * Decimal(str(share))) / 10:g}%"
