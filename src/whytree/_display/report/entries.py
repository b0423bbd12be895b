"""The lines of the report's table."""

from typing import Any, NamedTuple
from urllib.parse import quote

from whytree._display import words
from whytree._display.usage import classes
from whytree._display.wording import tone_of
from whytree._results.review import Case, Outcome, Review
from whytree._results.rule import Rule

_CONDITIONS = 3  # of a rule, in the table


class Entry(NamedTuple):
    """One row in words."""

    case: Case
    name: str
    link: str
    outcomes: list[str]
    answer: str
    truth: str
    wrong: bool | None  # None unless the row has a true class
    tone: str
    rule: str
    sort_keys: tuple[Any, ...]  # of the name, the answer and the truth; "" sorts by the text


def entries_of(review: Review, outcomes: list[list[str]]) -> list[Entry]:
    """Word every row. A link names its row if no two have one name, and else counts it."""
    names = [_name(case.label) for case in review.cases]
    unique = len(set(names)) == len(names)
    links = [f"row={quote(n, safe='')}" if unique else f"at={i}" for i, n in enumerate(names)]
    return [_entry(review, *row) for row in zip(review.cases, names, links, outcomes, strict=True)]


def answer_name(review: Review) -> str:
    """Say what the model's answer is."""
    promise = review.cases[0].findings.proved.claim.promises[0]
    if promise.time is not None:
        return f"Survival to time {words.number(promise.time)}"
    return "Risk score" if promise.kind == "risk" else "Prediction"


def _entry(review: Review, case: Case, name: str, link: str, outcomes: list[str]) -> Entry:
    proved, short = case.findings.proved, case.findings.short
    judged = proved.claim.promises[0].kind == "class" and case.truth is not None
    truth = case.truth.time if isinstance(case.truth, Outcome) else case.truth
    return Entry(
        case,
        name,
        link,
        outcomes,
        _answer(review, proved, proved.prediction),
        _answer(review, proved, case.truth),
        case.truth != proved.prediction if judged else None,
        tone_of(short.status),
        _brief(short),
        tuple(x if isinstance(x, float) else "" for x in (case.label, proved.prediction, truth)),
    )


def _name(label: Any) -> str:
    whole = isinstance(label, float) and label.is_integer()  # ids beside a gap become floats
    return words.name(int(label) if whole else label)


def _answer(review: Review, rule: Rule, answer: Any) -> str:
    """Write a prediction, or a true answer of the same shape."""
    if answer is None:
        return ""
    if isinstance(answer, Outcome):
        return f"{'event' if answer.event else 'censored'} at {words.rounded(answer.time)}"
    promises, parts = rule.claim.promises, answer if isinstance(answer, tuple) else (answer,)
    if promises[0].kind == "class":
        return ", ".join(classes(promises, parts, review.class_names))
    if promises[0].kind == "survival":
        return words.percent(answer)
    names = [f"{words.name(p.output_name)} " * (len(parts) > 1) for p in promises]
    return "; ".join(f"{name}{words.rounded(x)}" for name, x in zip(names, parts, strict=True))


def _brief(rule: Rule) -> str:
    texts, hidden = [*map(str, rule.conditions[:_CONDITIONS])], len(rule) - _CONDITIONS
    if hidden > 0:
        texts.append(f"and {words.count(hidden, 'more condition')}")
    return "; ".join(texts) or "no conditions"
