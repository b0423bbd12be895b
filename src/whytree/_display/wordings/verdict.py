"""A verdict in sentences."""

import pandas as pd

from whytree._display import words
from whytree._display.wording import Listing
from whytree._display.wordings.claim import given
from whytree._display.wordings.rule import IfThen, entries, if_then
from whytree._results.verdict import Verdict
from whytree._space.tables import is_missing, row_values

OBSERVED = "within the background's ranges and categories"


def wording(verdict: Verdict) -> IfThen:
    """Word the rule that was checked, and what came of it."""
    found = verdict.counterexample
    status = outcome(verdict) if found is None else Listing(outcome(verdict), cells(found))
    return if_then(
        verdict.status,
        verdict.claim,
        entries(verdict.conditions, verdict._views, marked=found is not None),
        [status, *map(words.name, verdict.caveats)],
        marked="counterexample",
    )


def outcome(verdict: Verdict) -> str:
    """Write the status as a sentence."""
    if verdict.status == "proved":
        where = f" {OBSERVED}" if verdict.domain == "observed" else ""
        return f"Proved for every input{where} that meets these conditions."
    if verdict.status == "unknown":
        return "Unknown: the search ended with neither a proof nor a counterexample."
    found = given(verdict.claim, verdict.prediction)
    where = "" if verdict.realistic else f", which is not {OBSERVED}"
    return f"Refuted: the model gives {found} for this input{where}:"


def cells(row: pd.DataFrame) -> list[str]:
    """Write each value of a one-row frame, as in "age = 30"."""
    pairs = zip(row.columns, row_values(row, list(row.columns)), strict=True)
    return [f"{words.name(n)} = {'missing' if is_missing(v) else words.value(v)}" for n, v in pairs]
