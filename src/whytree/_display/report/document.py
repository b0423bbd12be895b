"""Put the report together."""

import base64
import gzip
import hashlib
import json
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from whytree._display import words
from whytree._display.html import Page, asset, fill
from whytree._display.report import front, row
from whytree._display.report.answers import Answers
from whytree._display.report.curve import curve
from whytree._display.report.entries import TableLine, answer_name, entries_of
from whytree._display.strips import shown
from whytree._display.usage import Usage, in_order, outcomes_of, usage
from whytree._results.review import Review

_PACK = 50  # rows that are compressed together, and unpacked when one of them is opened


def document(review: Review) -> str:
    """Write the whole file."""
    page, script = Page(), asset("report.js")
    outcomes = outcomes_of([case.findings.proved for case in review.cases])
    entries = entries_of(review, outcomes)
    groups = [entries[start : start + _PACK] for start in range(0, len(entries), _PACK)]
    judged = [entry.wrong for entry in entries if entry.wrong is not None]
    return fill(
        "report.html",
        review=review,
        answer_name=answer_name(review),
        version=version("whytree"),
        entries=entries,
        packs=[_packed([_detail(review, entry, page) for entry in group]) for group in groups],
        pack_size=_PACK,
        answers=sorted({outcome for held in outcomes for outcome in held}, key=in_order),
        judged=judged,
        usages=_usages(review, outcomes),
        drivers=front.drivers(review),
        segments=[replace(found, caveats=())._wording().html(page) for found in review.segments],
        mistakes=front.mistakes(entries),
        where_wrong=None if review.mistakes is None else review.mistakes._wording().html(page),
        checks=None if review.checks is None else review.checks._wording().html(page),
        tree=review.imitation and front.outline(review.imitation).html(page),
        shapes=page.shapes,
        styles=asset("results.css") + asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _usages(review: Review, outcomes: list[list[str]]) -> dict[str, Usage]:
    rules = [case.findings.proved.conditions for case in review.cases]
    used: dict[str, Any] = {"Columns": [[c.feature for c in rule] for rule in rules]}
    if any(c.concept is not None for rule in rules for c in rule):
        used["Concepts"] = [[c.concept for c in rule] for rule in rules]
    return {title: usage(outcomes, names) for title, names in used.items()}


def _detail(review: Review, entry: TableLine, page: Page) -> str:
    found, survival = entry.case.findings, review.survival
    rules = []
    for name, rule in ("The short rule", found.short), ("The proved rule", found.proved):
        if rule is not None:
            panel = row.rule_panel(found, rule)
            rules.append((name, panel.html(page), panel.text(), row.sql(found, rule)))
    reason = row.reason_panel(found)
    return fill(
        "report_row.html",
        review=review,
        answer_name=answer_name(review),
        entry=entry,
        opening=row.opening(found),
        curve=None if survival is None or found.curve is None else curve(survival, found.curve),
        reason=reason and reason.html(page),
        changes=[row.change_panel(found, change).html(page) for change in found.changes],
        rules=rules,
        paths=found.paths and row.Paths(found.paths, Answers(found).number).html(page),
        values=[(words.name(name), shown(value)) for name, value in found.cells.items()],
    )


def _packed(pages: list[str]) -> str:
    """Compress some rows' pages. Sorting brings like lines within reach of gzip's short memory."""
    split = [page.split("\n") for page in pages]
    numbers = {
        line: i for i, line in enumerate(sorted({line for lines in split for line in lines}))
    }
    pack = {"lines": list(numbers), "pages": [[numbers[line] for line in lines] for lines in split]}
    text = json.dumps(pack, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
