"""The report as one HTML file: the front page, the table of rows, and their pages."""

import base64
import gzip
import hashlib
import json
import os
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from whytree import _words as words
from whytree._columns.meanings import in_use, meaning
from whytree._files import destination, write_whole
from whytree._models.context import Context
from whytree._proofs.questions import SurvivalOutcome
from whytree._render.html import Page, asset, fill, fragment, page_styles
from whytree._report.findings import Findings
from whytree._report.mistakes import wrong_classes, wrong_values
from whytree._report.options import ReportOptions
from whytree._report.review import Case, Review, review_of
from whytree._report.row_layout import RowPages
from whytree._report.row_page import AnswerWriter
from whytree._report.search import answer_unit, searched
from whytree._results.usage import classes, in_order, named
from whytree._statements.claims import measure, output_title, surviving
from whytree._types import Table

_CONDITIONS = 3  # of a rule, in the table, where a row has no reason
_PACK = 50  # rows that are compressed together, and unpacked when one of them is opened


class TableLine(NamedTuple):
    """One row in words."""

    case: Case
    name: str
    link: str
    outcomes: list[str]
    answer: str
    truth: str
    wrong: bool | None  # None unless the row has a true class
    chance: str  # of `event`, or ""
    event: str
    factors: list[tuple[str, str, str]]  # each a concept or "", a column, and its value
    sort_keys: tuple[Any, ...]  # of the name, the answer and the truth; "" sorts by the text


def write_report(
    context: Context,
    contents: ReportOptions,
    X: Table,
    path: str | os.PathLike[str],
    n_jobs: int | None,
    progress: bool,
) -> Path:
    """See `Explainer.report`."""
    place = destination(path)
    review = review_of(context, contents, X, n_jobs, progress)
    write_whole(place, _document(review).encode(errors="backslashreplace"))
    return place


def _document(review: Review) -> str:
    """Write the whole file."""
    page = Page()
    script = asset("_report/search.js") + asset("_report/report.js") + asset("_report/what_if.js")
    outcomes = named([case.findings.proved._outcome() for case in review.cases])
    entries = _entries_of(review, outcomes)
    packs = [entries[start : start + _PACK] for start in range(0, len(entries), _PACK)]
    judged = [entry for entry in entries if entry.wrong is not None]
    confused = [(entry.answer, entry.truth) for entry in judged if entry.wrong]
    answer_name = _answer_name(review)
    pages = RowPages(review, answer_name, page)
    return fill(
        "_report/report.html",
        review=review,
        answer_name=answer_name,
        entries=entries,
        searched=searched(review.cases),
        answer_unit=answer_unit(review.cases[0]),
        packs=[_packed([*map(pages.write, pack)]) for pack in packs],
        pack_size=_PACK,
        answers=_answers_to_pick(entries),
        judged=len(judged),
        right=len(judged) - len(confused),
        drivers=[fragment(panel, page) for panel in review.drivers],
        gaps=review.groups and [fragment(gap._wording(), page) for gap in review.groups.gaps],
        segments=[
            fragment(replace(found, caveats=())._wording(), page) for found in review.segments
        ],
        mistakes=wrong_classes(confused, len(judged)) if judged else wrong_values(review.cases),
        where_wrong=None if review.mistakes is None else fragment(review.mistakes._wording(), page),
        checks=None if review.checks is None else fragment(review.checks._wording(), page),
        tree=review.outline and fragment(review.outline, page),
        shapes=page.shapes,
        styles=page_styles() + asset("_report/front.css") + asset("_report/row_page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _entries_of(review: Review, outcomes: list[list[str]]) -> list[TableLine]:
    """Word every row. A link names its row if no two have one name, and else counts it."""
    names = [_name(case.label) for case in review.cases]
    unique = len(set(names)) == len(names)
    links = [f"row={quote(n, safe='')}" if unique else f"at={i}" for i, n in enumerate(names)]
    return [_entry(review, *row) for row in zip(review.cases, names, links, outcomes, strict=True)]


def _answers_to_pick(entries: list[TableLine]) -> dict[str, str]:
    """Label the filter's outcomes. A band of numbers shows its ends as the table writes them."""
    first, *others = entries[0].case.findings.proved.claim.promises
    if first.kind == "class" or others:
        outcomes = {outcome for entry in entries for outcome in entry.outcomes}
        return {outcome: outcome for outcome in sorted(outcomes, key=in_order)}
    bands: dict[str, list[str]] = {}
    for entry in sorted(entries, key=lambda entry: entry.case.findings.proved.prediction):
        bands.setdefault(entry.outcomes[0], []).append(entry.answer)
    return {band: " to ".join(dict.fromkeys([own[0], own[-1]])) for band, own in bands.items()}


def _answer_name(review: Review) -> str:
    """Say what the model's answer is."""
    promise = review.cases[0].findings.proved.claim.promises[0]
    if promise.time is not None:
        return f"Chance of {surviving(promise.time)}"
    return "Risk score" if promise.kind == "risk" else "Prediction"


def _entry(review: Review, case: Case, name: str, link: str, outcomes: list[str]) -> TableLine:
    found = case.findings
    proved = found.proved
    judged = proved.claim.promises[0].kind == "class" and case.truth is not None
    truth = case.truth.time if isinstance(case.truth, SurvivalOutcome) else case.truth
    return TableLine(
        case,
        name,
        link,
        outcomes,
        _answer(review, found, proved.prediction),
        _answer(review, found, case.truth),
        case.truth != proved.prediction if judged else None,
        "" if case.probability is None else AnswerWriter(found).number(case.probability),
        _answer(review, found, found.event),
        _factors(found),
        tuple(x if isinstance(x, float) else "" for x in (case.label, proved.prediction, truth)),
    )


def _name(label: Hashable) -> str:
    if isinstance(label, float) and label.is_integer():  # ids beside a gap become floats
        label = int(label)
    return words.name(label)


def _answer(review: Review, found: Findings, answer: Any) -> str:
    """Write a prediction, or a true answer of the same shape."""
    if answer is None:
        return ""
    if isinstance(answer, SurvivalOutcome):
        return f"{'event' if answer.event else 'censored'} at {in_use().time.rounded(answer.time)}"
    promises = found.proved.claim.promises
    parts = answer if isinstance(answer, tuple) else (answer,)
    if promises[0].kind == "class":
        return ", ".join(classes(promises, parts, review.class_names))
    if len(parts) == 1:
        return AnswerWriter(found).number(answer)
    pairs = zip(promises, parts, strict=True)
    return "; ".join(f"{output_title(p)} {measure(p).rounded(x)}" for p, x in pairs)


def _factors(found: Findings) -> list[tuple[str, str, str]]:
    """List the reason's factors or, without one, the values in the rule's leading columns."""
    if found.reason is None:
        pairs = [(c.feature, c.feature) for c in found.proved.conditions[:_CONDITIONS]]
    else:
        pairs = [(factor.feature, factor.column) for factor in found.reason.factors]
    factors = []
    for name, column in pairs:
        own = meaning(column)
        concept = ""
        if found.reason is not None and name != column:
            rises = found.reason.contributions[name] > 0
            concept = found.reason._writer().concept(name, rises)
        factors.append((concept, own.title, own.value(found.cells[column])))
    return factors


def _packed(pages: list[str]) -> str:
    """Compress some rows' pages. Sorting brings like lines within reach of gzip's short memory."""
    split = [str(page).split("\n") for page in pages]  # Markup would wrap every line
    distinct = sorted({line for lines in split for line in lines})
    numbers = {line: i for i, line in enumerate(distinct)}
    pack = {"lines": distinct, "pages": [[numbers[line] for line in lines] for lines in split]}
    text = json.dumps(pack, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
