"""A verdict in sentences."""

from collections.abc import Sequence

from whytree._display import words
from whytree._display.wording import Entry, Listing, Note
from whytree._display.wordings.claim import given
from whytree._display.wordings.rule import IfThen, entries, if_then
from whytree._results.edit import Edit
from whytree._results.verdict import Checked, Verdict
from whytree._results.view import ColumnView

OBSERVED = "within each column's range in the background"
RANGES = (
    "A column's range has only the background's categories, only whole numbers if it has no "
    "others, and missing values only if it has gaps."
)
REFUTED = "Refuted: "
UNKNOWN = "Unknown: the search ended with neither a proof nor a counterexample."


def wording(verdict: Verdict) -> IfThen:
    """Word the rule that was checked, and what came of it."""
    return if_then(
        verdict.status,
        verdict.claim,
        premises(verdict, verdict._views),
        [*outcome(verdict), *caveats(verdict.domain, verdict.caveats)],
        marked="counterexample",
    )


def premises(verdict: Checked, views: Sequence[ColumnView] = ()) -> list[Entry]:
    """Word the conditions. A narrowed domain is one of them."""
    listed = entries(verdict.conditions, views, marked=verdict.status == "refuted")
    if verdict.domain == "observed":
        listed.append(Entry("each column", "is within its range in the background"))
    return listed


def caveats(domain: str, own: Sequence[str]) -> list[str]:
    """Write what a statement leaves out."""
    ranges = [RANGES] if domain == "observed" else []
    return [*ranges, *map(words.name, own)]


def outcome(verdict: Verdict) -> list[Note]:
    """Write the status."""
    if verdict.status == "proved":
        which = " that meets these conditions" if premises(verdict) else ""
        return [f"Proved for every input{which}."]
    return [UNKNOWN] if verdict.status == "unknown" else refutation(verdict, REFUTED)


def refutation(verdict: Verdict, lead: str, discreet: bool = False) -> list[Note]:
    """Write the counterexample as its changes to a real row."""
    found = f"{lead}the model gives {given(verdict.claim, verdict.prediction)}"
    notes = [for_row(found, verdict.source_row, verdict.changes, discreet)]
    if not verdict.realistic:
        notes.append(f"A search {OBSERVED} found no counterexample.")
    return notes


def for_row(sentence: str, row: int | None, changes: Sequence[Edit], discreet: bool) -> Note:
    """End a sentence with a real row and its changes: if `discreet`, without its old values."""
    sentence = f"{sentence} for the background's row {row}"
    if not changes:
        return f"{sentence}."
    if discreet:
        settings = [
            f"{words.name(edit.feature)} set to {words.cell(edit.new, edit.new_as)}"
            for edit in changes
        ]
        return f"{sentence} with {words.series(settings)}."
    these = "this change" if len(changes) == 1 else "these changes"
    return Listing(f"{sentence} after {these}:", [*map(change, changes)])


def change(edit: Edit) -> str:
    """Write one change, such as "age: 35 -> 42"."""
    old, new = words.cell(edit.old, edit.old_as), words.cell(edit.new, edit.new_as)
    return f"{words.name(edit.feature)}: {old} -> {new}"
