"""Put each row's page together, with what its parts must say of one another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import in_use, meaning, titles
from whytree._proofs.written import listed
from whytree._render.html import Page, fill, fragment
from whytree._render.panel import Panel
from whytree._report.dials import Dials
from whytree._report.findings import Findings
from whytree._report.mistakes import expected_error
from whytree._report.review import Review
from whytree._report.row_page import (
    AnswerWriter,
    PagePaths,
    change_notes,
    change_panel,
    opening,
    reason_panel,
    rule_panel,
    sql,
)
from whytree._report.survival import drawn_curve
from whytree._report.what_if import WhatIfWriter
from whytree._statements.claims import measure
from whytree._statements.conditions import clause

_MOST_NAMED = 6  # columns, in a sentence that only sums up


@dataclass(frozen=True)
class RowPages:
    """Writes the pages of one report."""

    review: Review
    answer_name: str
    page: Page

    def write(self, entry: Any) -> str:
        """Write the page for a line of the front page's table."""
        found: Findings = entry.case.findings
        survival = self.review.survival
        curve = None
        if survival is not None and found.curve is not None:
            curve = drawn_curve(survival, found.curve)
        number = AnswerWriter(found).number
        rules = []
        for name, rule in ("The short rule", found.short), ("The proved rule", found.proved):
            if rule is not None:
                panel = rule_panel(found, rule)
                rules.append((name, fragment(panel, self.page), panel.text(), sql(found, rule)))
        what_if = self._what_if(found)
        reason = _with_limits_of_proof(found, what_if)
        limits = _limits(found.dials) if found.dials else ""
        return fill(
            "_report/row_page.html",
            review=self.review,
            answer_name=self.answer_name,
            entry=entry,
            opening=opening(found),
            held=limits,
            offset=in_use().offset_notes,
            error=self._error,
            curve=curve,
            reason=reason and fragment(reason, self.page),
            changes=[fragment(change_panel(found, change), self.page) for change in found.changes],
            change_notes=change_notes(found, limits),
            what_if=fill("_report/what_if.html", it=what_if, held=limits) if what_if else "",
            rules=rules,
            paths=found.paths and fragment(PagePaths(found.paths, number), self.page),
            values=[_value(found, name) for name in found.cells],
            peers=found.reason and found.reason._wording().peers + in_use().by_weight,
        )

    def _what_if(self, found: Findings) -> WhatIfWriter | None:
        if found.dials is None or not found.dials.columns:
            return None
        proposed: dict[str, list[Any]] = {}
        for change in found.changes:
            for item in change.changes:
                proposed.setdefault(item.feature, []).append(item.new)
        return WhatIfWriter(
            found.dials,
            found.proved.prediction,
            *_numbers(found),
            self.review.class_names,
            proposed,
        )

    @cached_property
    def _error(self) -> str:
        return expected_error(self.review.cases)


def _numbers(found: Findings) -> tuple[Callable[[float], str], int]:
    """Return how to write the curves' numbers, and a numeric output's decimals."""
    assert found.dials is not None
    if found.reason is not None:
        if found.reason.label is not None:
            return found.reason._number, 0
        numbers = found.reason._writer().numbers(found.reason._facts())
        return numbers.output, numbers.decimals
    own = measure(found.dials.subject)
    if found.dials.subject.kind in ("class", "probability", "survival"):
        return words.percent, 0
    size = abs(found.dials.number or 1.0)
    decimals = int(np.clip(3 - np.floor(np.log10(size)), 0, 12))
    own = replace(own, decimals=decimals if own.decimals is None else own.decimals)
    return own.rounded, own.decimals or 0


def _with_limits_of_proof(found: Findings, what_if: WhatIfWriter | None) -> Panel | None:
    """Word the reason. If its factors are "enough", say how other columns can still matter."""
    panel = reason_panel(found)
    reason = found.reason
    if panel is None or reason is None or reason._proved is None:
        return panel
    changed = [item.feature for change in found.changes for item in change.changes]
    if what_if is not None:
        changed += what_if.breaking(reason._proved.promises[0])
    factors = {factor.column for factor in reason.factors}
    others = [x for x in dict.fromkeys(changed) if x not in factors]
    named = [
        f"{meaning(name).title} (typically {meaning(name).value(found.typical[name])})"
        for name in others
        if name in found.typical
    ]
    if not named:
        return panel
    columns = words.series(words.at_most(named, _MOST_NAMED, "columns"))
    note = (
        "That proof says nothing of values other than those. So a column that is no factor can "
        f"still change the answer, as shown below for {columns}."
    )
    at = next(i for i, text in enumerate(panel.notes) if "Proved:" in text) + 1
    return replace(panel, notes=[*panel.notes[:at], note, *panel.notes[at:]])


def _limits(dials: Dials) -> str:
    """Say what the call and the dictionary leave open. The changes and the curves keep to it."""
    constraints = dials.constraints
    names = [column.name for column in constraints.context.ensemble.columns]
    fixed = [names[i] for i in sorted(constraints.fixed)]
    fixed += map(str, listed(dials.options.fixed))  # which may name single dummies
    ways = constraints.direction.items()
    groups = {
        "Held fixed": titles(dict.fromkeys(fixed)),
        "Can only rise": titles(names[i] for i, way in sorted(ways) if way > 0),
        "Can only fall": titles(names[i] for i, way in sorted(ways) if way < 0),
        "Required": [clause(one) for some in constraints.permitted.values() for one in some],
        "Computed again after a change": titles(name for name in names if meaning(name).formula),
    }
    return " ".join(f"{lead}: {words.series(items)}." for lead, items in groups.items() if items)


def _value(found: Findings, name: str) -> tuple[str, str, str]:
    """Return a column's title, the row's value, and a remark."""
    column = meaning(name)
    own = column.value(found.cells[name])
    typical = column.value(found.typical[name]) if name in found.typical else own
    remark = "" if typical == own else f"typical: {typical}"
    return column.title, own, "protected" if column.protected else remark
