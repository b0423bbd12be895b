"""The lines of the report's table."""

from typing import Any, NamedTuple
from urllib.parse import quote

from whytree._display import words
from whytree._display.report.answers import Answers
from whytree._display.strips import shown
from whytree._display.usage import classes
from whytree._results.review import Case, Findings, Review, SurvivalOutcome

_CONDITIONS = 3  # of a rule, in the table, where a row has no reason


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
    factors: list[tuple[str, str]]  # each a name and what is said of it
    values: list[str]  # as they are searched
    sort_keys: tuple[Any, ...]  # of the name, the answer and the truth; "" sorts by the text


def entries_of(review: Review, outcomes: list[list[str]]) -> list[TableLine]:
    """Word every row. A link names its row if no two have one name, and else counts it."""
    names = [_name(case.label) for case in review.cases]
    unique = len(set(names)) == len(names)
    links = [f"row={quote(n, safe='')}" if unique else f"at={i}" for i, n in enumerate(names)]
    return [_entry(review, *row) for row in zip(review.cases, names, links, outcomes, strict=True)]


def answer_name(review: Review) -> str:
    """Say what the model's answer is."""
    promise = review.cases[0].findings.proved.claim.promises[0]
    if promise.time is not None:
        return f"Chance of surviving to time {words.number(promise.time)}"
    return "Risk score" if promise.kind == "risk" else "Prediction"


def _entry(review: Review, case: Case, name: str, link: str, outcomes: list[str]) -> TableLine:
    found, proved = case.findings, case.findings.proved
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
        "" if case.probability is None else Answers(found).number(case.probability),
        _answer(review, found, found.event),
        _factors(found),
        [*map(_searched, found.cells.values())],
        tuple(x if isinstance(x, float) else "" for x in (case.label, proved.prediction, truth)),
    )


def _name(label: Any) -> str:
    whole = isinstance(label, float) and label.is_integer()  # ids beside a gap become floats
    return words.name(int(label) if whole else label)


def _answer(review: Review, found: Findings, answer: Any) -> str:
    """Write a prediction, or a true answer of the same shape."""
    if answer is None:
        return ""
    if isinstance(answer, SurvivalOutcome):
        return f"{'event' if answer.event else 'censored'} at {words.rounded(answer.time)}"
    promises = found.proved.claim.promises
    parts = answer if isinstance(answer, tuple) else (answer,)
    if promises[0].kind == "class":
        return ", ".join(classes(promises, parts, review.class_names))
    if len(parts) == 1:
        return Answers(found).number(answer)
    pairs = zip(promises, parts, strict=True)
    return "; ".join(f"{words.name(p.output_name)} {words.rounded(x)}" for p, x in pairs)


def _factors(found: Findings) -> list[tuple[str, str]]:
    """List the reason's factors or, without one, the values in the rule's leading columns."""
    if found.reason is None:
        pairs = [(c.feature, c.feature) for c in found.proved.conditions[:_CONDITIONS]]
    else:
        pairs = [(factor.feature, factor.column) for factor in found.reason.factors]
    return [
        (words.name(name if name == column else f"{name}: {column}"), shown(found.cells[column]))
        for name, column in pairs
    ]


def _searched(value: Any) -> str:
    if value is None:
        return "missing"
    return shown(value).replace(",", "") if isinstance(value, float) else words.name(value)
