"""A row's page: a few sentences, and then each result, worded so that they all agree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._errors import InputError
from whytree._methods.counterfactuals.result import (
    Counterfactual,
    allowed_change,
    entries,
    goal,
    new_values,
)
from whytree._methods.paths.fields import numbers
from whytree._methods.paths.wording import NOTICE, SummaryWording, shown_quantities
from whytree._methods.reasons.wording import NO_ADVICE
from whytree._methods.rules.result import EstimatedRule, estimated_wording, often
from whytree._proofs.offers import LIMIT_LEADS
from whytree._proofs.rule import Rule, wording
from whytree._render.changes import DOMAINS
from whytree._render.panel import Panel
from whytree._report.findings import Findings
from whytree._statements.claims import Claim, given, measure, output_title
from whytree._statements.conditions import Edit, old_and_new
from whytree._statements.sql import comment

_MOST_NAMED = 3  # conditions or changes, in the opening
_RANGE = (
    "The range is about the model's own answer. It is not a margin of error: the true value may "
    "lie well outside it."
)
_RISK = "A risk score has no unit. It ranks rows: the higher, the earlier the event is expected."
_SIZE = (
    "A change's size is 1 for each column, plus how far it moves: a number in standard deviations, "
    "rounded up to a hundredth, and anything else by 1."
)


@dataclass(frozen=True)
class AnswerWriter:
    """Writes numbers as the row's reason does, whose parts must add up to them."""

    found: Findings

    @cached_property
    def number(self) -> Callable[[float], str]:
        """Writes a numeric output or, for a classifier, a probability."""
        reason = self.found.reason
        about = self.found.proved.claim.promises[0]
        if reason is None:
            return words.percent if about.kind in ("class", "survival") else measure(about).rounded
        if reason.label is None:
            return reason._writer().numbers(reason._facts()).output
        return reason._number

    def answer(self, claim: Claim, prediction: Any) -> str:
        """Write an answer. A number keeps its digits where it would read as a rule's limit."""
        first = self.found.proved.claim.promises[0]
        if first.kind == "class" or isinstance(prediction, tuple):
            return given(claim, prediction)
        text = self.number(prediction)
        limits = [self.number(x) for x in (first.lower, first.upper) if x is not None]
        if text in limits and prediction != self.found.proved.prediction:
            return given(claim, prediction)
        return f"a probability of {text}" if first.kind == "survival" else text

    def after(self, change: Counterfactual) -> str:
        """Write the answer for a changed row. Of several targets, name the one that it is for."""
        text = self.answer(change.goal, change.prediction)
        aims = change.goal.promises
        if len(aims) < len(self.found.proved.claim.promises):
            return f"{text} for {output_title(aims[0])}"
        return text


def _with_plain_limits(claim: Claim) -> Claim:
    """Return a claim that states its limits, and not the tolerance that they come from."""
    return replace(claim, promises=tuple(replace(p, tolerance=None) for p in claim.promises))


class Opening(NamedTuple):
    """The answer, why, and what would change it."""

    answer: str
    lead: str
    because: list[str]
    changes: list[str]


def opening(found: Findings) -> Opening:
    """Word the first screen. Without a reason, the rule's leading conditions stand in."""
    changes = [_change_in_short(found, change) for change in found.changes]
    if found.reason is not None:
        panel = found.reason._wording()
        scale = f" {_RISK}" if found.reason.claim.promises[0].kind == "risk" else ""
        return Opening(panel.title + scale, panel.lead, [*map(str, panel.entries)], changes)
    rule = found.proved
    answer = f"The model gives {AnswerWriter(found).answer(rule.claim, rule.prediction)}."
    lead = "Its proved rule needs no condition."
    if len(rule):
        lead = f"Its proved rule has {words.count(len(rule), 'condition')}"
        lead += ", of which these matter most:" if len(rule) > _MOST_NAMED else ":"
    return Opening(answer, lead, [*map(str, rule.conditions[:_MOST_NAMED])], changes)


def reason_panel(found: Findings) -> Panel | None:
    """Word the factors' pictures and statements. The opening has the answer and the warning."""
    if found.reason is None or not found.reason.factors:
        return None
    panel = found.reason._wording()
    notes = [note for note in panel.notes if note != NO_ADVICE]
    return replace(panel, title="Each factor beside its typical value", lead="", notes=notes)


def change_panel(found: Findings, change: Counterfactual) -> Panel:
    """Word a change, and how far it is proved to be the smallest."""
    if not change.changes:
        return Panel(title=_change_in_short(found, change))
    answer = AnswerWriter(found).after(change)
    these = "this change" if len(change.changes) == 1 else "these changes"
    these += ", with all else as it is"  # unlike a rule, which leaves the other columns free
    title = f"The model would give {answer} after {these}:"
    notes = []
    if not change.away:  # further into a range, the number is another
        title = f"After {these}, {goal(change)}:"
        notes.append(f"With {new_values(change)}, the model would give {answer}.")
    if change.status == "optimal":
        notes.append(f"Proved: no smaller {allowed_change(change)} does that.")
    elif change.least_cost is None:
        notes.append("A smaller change may do it too.")
    else:
        notes.append("A smaller change does it too, but was not shown to hold if taken further.")
    status = "proved" if change.status == "optimal" else ""
    return Panel(title=title, status=status, entries=entries(change), notes=notes)


def change_notes(found: Findings, limits: str) -> list[str]:
    """Say once what holds for all of a row's changes, starting with what they must keep to."""
    notes = [limits] if limits else []
    notes += [_SIZE] if any(change.changes for change in found.changes) else []
    notes += [DOMAINS[x.domain] for x in found.changes if x.status in ("optimal", "impossible")]
    caveats = [caveat for change in found.changes for caveat in change.caveats]
    # `limits` has the dictionary's already, together with the call's.
    notes += [words.name(x) for x in caveats if x.partition(":")[0] not in LIMIT_LEADS]
    return [*dict.fromkeys(notes)]


def rule_panel(found: Findings, rule: Rule) -> Panel:
    """Word a rule in the page's own numbers, and name the exceptions that the page shows."""
    rule = replace(rule, claim=_with_plain_limits(rule.claim))
    write = AnswerWriter(found).answer
    if isinstance(rule, EstimatedRule):
        panel = estimated_wording(rule, write)
        exceptions = _exceptions_shown(found, rule)
    else:
        panel = wording(rule, write)
        exceptions = []
    ranged = [] if rule.claim.promises[0].kind == "class" else [_RANGE]
    return replace(panel, notes=[*exceptions, *ranged, *panel.notes])


def sql(found: Findings, rule: Rule) -> str:
    """Write a rule's SQL. Once it is pasted elsewhere, only a comment can tell what it claims."""
    listed = {name for one in rule._assumptions if one.categories for name in one.names}
    if (listed & found.personal) - {condition.feature for condition in rule.conditions}:
        return "/* This rule's SQL lists other rows' identifiers. Get it from Rule.to_sql. */"
    status = "proved:"
    if isinstance(rule, EstimatedRule):
        status = f"estimated, not proved: {often(rule)}"
    claim = comment(f"{status} {_with_plain_limits(rule.claim)}")
    try:
        return f"{claim} {rule.to_sql()}"
    except InputError:  # the rule tells spellings of missing apart
        return "/* SQL cannot express this rule. */"


@dataclass(frozen=True)
class PagePaths(SummaryWording):
    """A forest's paths for one quantity, in the page's own numbers."""

    write: Callable[[float], str]

    def figure(self, quantity: int, value: float) -> str:
        """See `SummaryWording`."""
        return self.write(value)

    @property
    def title(self) -> str:
        """What the forest predicts, and what the paths do."""
        summary = self.summary
        quantity = shown_quantities(summary, 1)[0]
        forest, paths = (
            self.write(numbers(estimate)[quantity])
            for estimate in (summary.model_prediction, summary.prediction)
        )
        count = len(summary.paths)
        these = "One path gives" if count == 1 else f"Together, {count} paths give"
        return f"The forest's {self.quantity} is {forest}. {these} {paths}."

    @property
    def notes(self) -> list[str]:
        """What a path is, and what it does not prove."""
        return ["A path is one tree's questions, chosen to stand for many.", NOTICE]

    @property
    def chart(self) -> None:
        """The page opens with the row's own curve."""


def _change_in_short(found: Findings, change: Counterfactual) -> str:
    aim = goal(change)
    if change.status == "impossible":
        which = allowed_change(change)
        if change.domain == "observed":
            which += ", within each column's range in the background,"
        return f"There is no {which} after which {aim}. That is proved."
    if change.cost is None:
        return f"No change was found after which {aim}, but there may be one."
    if not change.changes:
        return f"Nothing has to change: already {aim}."
    edits = [Edit(item.feature, item.old, item.new) for item in change.changes]
    moves = [f"{meaning(e.feature).title} from {' to '.join(old_and_new(e))}" for e in edits]
    moves = words.at_most(moves, _MOST_NAMED, "columns (see below)")
    answer = AnswerWriter(found).after(change)
    return f"After changing {words.series(moves)}, the model would give {answer}."


def _exceptions_shown(found: Findings, rule: Rule) -> list[str]:
    """Name the changed rows on the page that meet an estimated rule and yet break its claim."""
    conditions = replace(rule, _assumptions=())
    names = [
        f"The change above, to {AnswerWriter(found).after(change)},"
        for change in found.changes
        if change.changes and _breaks(rule.claim, change.prediction) and _keeps(conditions, change)
    ]
    reason = found.reason
    if (
        reason is not None
        and (row := reason.decisive_row) is not None
        and _breaks(rule.claim, reason.decisive_prediction)
        and conditions.covers(row)[0]
    ):
        names.append("The row with typical values, above,")
    return [f"{x} is one of this rule's exceptions: it still meets the conditions." for x in names]


def _keeps(rule: Rule, change: Counterfactual) -> bool:
    """Say whether a row still meets its rule. Only derived columns need the whole changed row."""
    if any(one.derived_by or meaning(one.feature).formula for one in rule.conditions):
        return bool(rule.covers(change.row)[0])
    new = {item.feature: item.new for item in change.changes}
    return all(one._admits(new[one.feature]) for one in rule.conditions if one.feature in new)


def _breaks(claim: Claim, prediction: Any) -> bool:
    """Say whether a changed row's answer is outside a claim. A changed class always is."""
    first = claim.promises[0]
    return first.kind == "class" or not first._kept_by(prediction)
