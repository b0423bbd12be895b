"""A verdict in sentences."""

from collections.abc import Sequence

import pandas as pd

from whytree._display import words
from whytree._display.wording import Listing, Note
from whytree._display.wordings.claim import given
from whytree._display.wordings.rule import IfThen, entries, if_then
from whytree._results.edit import Edit
from whytree._results.verdict import Verdict
from whytree._space.tables import or_none, row_values

OBSERVED = "within the background's ranges and categories"
REFUTED = "Refuted: "
UNKNOWN = "Unknown: the search ended with neither a proof nor a counterexample."


def wording(verdict: Verdict) -> IfThen:
    """Word the rule that was checked, and what came of it."""
    return if_then(
        verdict.status,
        verdict.claim,
        entries(verdict.conditions, verdict._views, marked=verdict.status == "refuted"),
        [outcome(verdict), *map(words.name, verdict.caveats)],
        marked="counterexample",
    )


def outcome(verdict: Verdict, lead: str = REFUTED) -> Note:
    """Write the status, with the counterexample as its changes to a real row."""
    if verdict.status == "proved":
        return proved(verdict.domain, "input", "that meets these conditions")
    if verdict.status == "unknown":
        return UNKNOWN
    found = f"{lead}the model gives {given(verdict.claim, verdict.prediction)} for"
    beyond = "" if verdict.realistic else f" (not {OBSERVED})"
    return after_changes(f"{found} {source(verdict.source_row)}", verdict.changes, beyond)


def proved(domain: str, noun: str, which: str = "") -> str:
    """Say for which inputs a statement is proved."""
    where = OBSERVED if domain == "observed" else ""
    return " ".join(filter(None, [f"Proved for every {noun}", where, which])) + "."


def source(row: int | None) -> str:
    """Name the row that a counterexample was made from."""
    return f"the background's row {row}"


def after_changes(sentence: str, changes: Sequence[Edit], remark: str = "") -> Note:
    """End a sentence about a row with the changes made to it, if there are any."""
    if not changes:
        return f"{sentence}."
    these = "this change" if len(changes) == 1 else "these changes"
    return Listing(f"{sentence} after {these}{remark}:", [*map(change, changes)])


def change(edit: Edit) -> str:
    """Write one change, such as "age: 35 -> 42"."""
    return f"{words.name(edit.feature)}: {words.cell(edit.old)} -> {words.cell(edit.new)}"


def cells(row: pd.DataFrame) -> list[str]:
    """Write each value of a one-row frame, as in "age = 30"."""
    pairs = zip(row.columns, row_values(row, list(row.columns)), strict=True)
    return [f"{words.name(n)} = {words.cell(or_none(v))}" for n, v in pairs]
