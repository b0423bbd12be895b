"""A short rule that holds for most inputs, with a measured bound on how many."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any, ClassVar, NamedTuple

import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._proofs.rule import IfThen, Rule, coverage, entries, if_then, remarks
from whytree._statements.claims import Writer, given, percentage
from whytree._stored.codec import NOT_STORED, Stored
from whytree._stored.values import Cell, OneRow, Prediction


class _StoredException(NamedTuple):
    row: OneRow
    changes: dict[str, Cell]


@dataclass(frozen=True, kw_only=True, repr=False)
class EstimatedRule(Rule):
    """A `Rule` whose status is "estimated": it is not proved, and may have exceptions.

    Attributes
    ----------
    precision_bound : float
        At least this share of the drawn inputs that meet the conditions also meet the claim.
        It speaks of inputs drawn from the background, not of future data.
    confidence : float
        The chance, over the draws, that such a bound is right.
    base_rate : float or None
        The share of all drawn inputs that meet the claim. A rule stored without it has None.
    background_precision : float or None
        The precision among the real background rows. It is None if none of them meets the
        conditions, or if a `time_limit` left no time to count.
    exception_prediction : object
        The model's answer for `exception`, or None if no exception was found.
    """

    _method: ClassVar[str] = "estimated"
    _statuses: ClassVar[tuple[str, ...]] = ("estimated",)

    precision_bound: float
    confidence: float
    background_precision: float | None
    exception_prediction: Prediction = None
    base_rate: Annotated[float | None, Stored(optional=True)] = None
    # The exception is the row with a few changes, and so is personal data too.
    _changes: Annotated[tuple[tuple[str, Any], ...], NOT_STORED] = field(default=(), compare=False)
    _exception: Annotated[Callable[[], pd.DataFrame] | None, NOT_STORED] = field(
        default=None, compare=False
    )

    @property
    def exception(self) -> pd.DataFrame | None:
        """One row that meets the conditions and breaks the claim, if one was found."""
        return None if self._exception is None else self._exception()

    def _wording(self) -> IfThen:
        return estimated_wording(self)

    @property
    def _stored_exception(
        self,
    ) -> Annotated[_StoredException | None, Stored("exception", personal=True, optional=True)]:
        row = self.exception
        return None if row is None else _StoredException(row, dict(self._changes))

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        if found := fields["_stored_exception"]:
            fields["_changes"] = tuple(found.changes.items())
            fields["_exception"] = found.row.copy

    def _fault(self) -> str | None:
        shares = self.precision_bound, self.confidence, self.background_precision, self.base_rate
        if not all(share is None or 0 <= share <= 1 for share in shares):
            return "its precision, confidence or base rate is not a share"
        return super()._fault()


def estimated_wording(rule: EstimatedRule, write: Writer = given) -> IfThen:
    """Word an estimated rule, and how far it can be trusted."""
    conditions = entries(rule.conditions, rule._views)
    but = "but perhaps not always" if rule.exception_prediction is None else "but not always"
    return if_then(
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
    real = coverage(rule, more)
    if share is not None and share < rule.precision_bound:
        real += " That can be under the bound, since drawn inputs mix the values of real rows."
    lines = [_status(rule), f"{real} The bound is not a promise about future data."]
    return [*lines, *_exception(rule, write), *remarks(rule, write)]


def _status(rule: EstimatedRule) -> str:
    base = "" if rule.base_rate is None else f", against {words.percent(rule.base_rate)} of all"
    return (
        f"Estimated, not proved: it holds for at least {_at_least(rule.precision_bound)} of such "
        f"inputs drawn from the background{rule._dictionary.by_weight} "
        f"({percentage(rule.confidence)} confidence){base}."
    )


def _exception(rule: EstimatedRule, write: Writer) -> list[str]:
    if rule.exception_prediction is None:
        return []
    found = write(rule.claim, rule.exception_prediction)
    changes = [
        f"{meaning(name).title} {'' if value is None else '= '}{meaning(name).exact(value)}"
        for name, value in rule._changes
    ]
    which = f"this row with {words.series(changes)}" if changes else "one such input"
    return [f"An exception: for {which}, the model gives {found}."]


def _at_least(share: float) -> str:
    """Round down, so that the text never claims more than was measured."""
    return f"{math.floor(1000 * Decimal(str(share))) / 10:g}%"
