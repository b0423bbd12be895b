"""A LionForests rule in sentences."""

from collections.abc import Sequence
from typing import Any

from whytree._display import words
from whytree._display.wording import Note
from whytree._display.wordings import rule as plain
from whytree._display.wordings.claim import given
from whytree._display.wordings.verdict import for_row
from whytree._results.lionforests_rule import LionForestsRule

_MOST_CATEGORIES = 5
_NOT_PROVED = {"refuted": "(Refuted.)", "unknown": "(Not proved.)"}


def wording(rule: LionForestsRule) -> plain.IfThen:
    """Word the rule, how far it can be trusted, and how it was reduced."""
    return plain.if_then(
        rule.status,
        rule.claim,
        plain.entries(rule.conditions, rule._views),
        [*outcome(rule), *reduction(rule), *alternatives(rule)],
        warning=_NOT_PROVED.get(rule.status) or plain.caveats_line(rule.caveats),
    )


def outcome(rule: LionForestsRule) -> Sequence[Note]:
    """Write the status, with the counterexample of a refuted rule."""
    if rule.status == "proved":
        return plain.notes(rule)
    status: Note = "Not proved: the search ended with neither a proof nor a counterexample."
    if rule.status == "refuted":
        found = f"Refuted: the model gives {given(rule.claim, rule.counterexample_prediction)}"
        status = f"{found} for an input that meets the conditions."
        if rule._source_row is not None:
            status = for_row(found, rule._source_row, rule._changes, discreet=True)
    return [status, plain.coverage(rule), *plain.remarks(rule)]


def reduction(rule: LionForestsRule) -> list[str]:
    """Write the counts before and after, and a numeric output's local error."""
    paths = f"{rule.n_paths:,} of {words.count(rule.n_paths_before, 'path')}"
    columns = f"{len(rule):,} of {words.count(rule.n_columns_before, 'column')}"
    line = f"LionForests kept {paths} and {columns}"
    if rule.n_voters is not None:
        return [
            f"{line}; this answer has {rule.n_voters:,} of {words.count(rule.n_trees, 'vote')}."
        ]
    error = words.rounded_up(rule.local_error or 0.0)
    if rule.guarantee == "quorum":
        return [f"{line}. Its published local error, which is no bound, is {error}."]
    return [
        f"{line}. The local error, the most that the other trees can move it, is about {error}."
    ]


def alternatives(rule: LionForestsRule) -> list[str]:
    """Write the categories that may change the answer. The conditions give the others."""
    return [
        f"In {words.name(choices.feature)}, {_some(choices.may_change)} may change the answer."
        for choices in rule.alternatives
        if choices.may_change
    ]


def _some(categories: Sequence[Any]) -> str:
    if len(categories) <= _MOST_CATEGORIES:
        return words.series([*map(words.value, categories)], "or")
    shown = categories[: _MOST_CATEGORIES - 1]
    rest = f"{len(categories) - len(shown):,} others"
    return words.series([*map(words.value, shown), rest], "or")
