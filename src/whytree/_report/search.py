"""The rows' values, as the table's search needs them."""

from collections.abc import Sequence
from typing import Any

from whytree import _words as words
from whytree._columns.meanings import Meaning, meaning
from whytree._report.review import Case
from whytree._statements.claims import is_share, measure


def searched(cases: Sequence[Case]) -> list[dict[str, Any]]:
    """List each column's spellings and distinct values, and which of those each row holds."""
    columns = []
    for name in dict.fromkeys(name for case in cases for name in case.findings.cells):
        own = meaning(name)
        values: dict[tuple[str, ...], int] = {}
        cells = (case.findings.cells for case in cases)
        spelled = (_spellings(own, row[name]) if name in row else () for row in cells)
        held = [values.setdefault(value, len(values)) for value in spelled]
        columns.append(
            {
                "spellings": [own.title, words.name(name)],
                "unit": words.name(own.unit or ""),
                "values": [*values],
                "held": held,
            }
        )
    return columns


def answer_unit(case: Case) -> str:
    """Return the unit in which the table writes an answer."""
    promise = case.findings.proved.claim.promises[0]
    return "%" if is_share(promise) else words.name(measure(promise).unit or "")


def _spellings(own: Meaning, value: Any) -> tuple[str, ...]:
    """Write a value as it is shown and, for a code or a rounded number, as the data has it."""
    return tuple(dict.fromkeys([own.value(value), words.cell(value)]))
