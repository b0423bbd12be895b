"""A claim as a clause."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from whytree._display import words
from whytree._results.claim import Claim, Promise

Writer = Callable[[Claim, Any], str]  # writes an answer, as `given` does


def clause(claim: Claim) -> str:
    """Write a claim, such as 'the model predicts "approve"'."""
    promises = claim.promises
    if promises[0].kind != "class":
        return words.series([*map(_numeric, promises)])
    if _are_flags(promises):
        chosen = [_output(promise) for promise in promises if promise.label]
        rest = f"no other of its {len(promises)} labels" if chosen else "none of its labels"
        return f"the model predicts {words.series([*chosen, rest])}"
    answers = [f"{_output(p)} = {label(p)}" if p.output_name else label(p) for p in promises]
    cut = promises[0].threshold
    suffix = "" if cut is None else f" (at the cut-off {words.number(cut)})"
    return f"the model predicts {words.series(answers)}{suffix}"


def label(promise: Promise) -> str:
    """Write a promise's class, by its name if it has one."""
    return words.value(promise.label if promise.label_name is None else promise.label_name)


def answer(prediction: Any) -> str:
    """Write a model's answer: a label, a number, or one per output."""
    if isinstance(prediction, tuple):
        return ", ".join(map(answer, prediction))
    return (
        words.rounded(prediction, 6) if isinstance(prediction, float) else words.value(prediction)
    )


def given(claim: Claim, prediction: Any) -> str:
    """Write what the model gives for the things that a claim is about, naming several."""
    kind = claim.promises[0].kind
    names = claim._class_names if kind == "class" else {}
    if kind != "class" and isinstance(prediction, float):
        shown = _on_its_side(claim.promises[0], prediction)
        if kind in ("probability", "survival"):
            return f"a probability of {percentage(shown)}"
        return words.number(shown)
    if not isinstance(prediction, tuple) or len(prediction) != len(claim.promises):
        return answer(names.get(prediction, prediction))
    if kind != "class":
        rounded = map(_on_its_side, claim.promises, prediction)
        numbers = zip(map(_output, claim.promises), map(words.number, rounded), strict=True)
        return words.series([f"{name} = {number}" for name, number in numbers])
    pairs = list(zip(map(_output, claim.promises), prediction, strict=True))
    if _are_flags(claim.promises) and all(found in (0, 1) for found in prediction):
        return words.series([name for name, on in pairs if on]) or "none of its labels"
    return words.series([f"{name} = {answer(names.get(found, found))}" for name, found in pairs])


def percentage(share: float) -> str:
    """Write a share with all its digits. Multiplying the float by 100 would round it."""
    return f"{words.number(float(Decimal(str(share)).scaleb(2)))}%"


def _on_its_side(promise: Promise, value: float) -> float:
    """Round an answer, but not across one of the promise's limits."""
    for digits in range(6, 17):
        short = float(words.rounded(value, digits).replace(",", ""))
        if promise._kept_by(short) == promise._kept_by(value):
            return short
    return value


def _are_flags(promises: tuple[Promise, ...]) -> bool:
    """Say whether these are all of a model's yes-or-no labels, and not just the chosen ones."""
    flags = all(promise.label in (0, 1) and not promise.label_name for promise in promises)
    return len(promises) > 2 and flags and not all(promise.label for promise in promises)


def _output(promise: Promise) -> str:
    return words.name(promise.output_name)


def _numeric(promise: Promise) -> str:
    name = promise.output_name and _output(promise)
    if promise.kind == "probability":
        event = f"{name} = {label(promise)}" if name else label(promise)
        return f"the probability of {event} is {_limits(promise, _exact_percent)}"
    if promise.time is not None:
        subject = f"the probability of surviving to time {words.number(promise.time)}"
        return f"{subject} is {_limits(promise, _exact_percent)}"
    subject = "the risk score" if promise.kind == "risk" else f"the predicted {name or 'value'}"
    return f"{subject} is {_limits(promise, words.number)}"


def _limits(promise: Promise, write: Callable[[float], str]) -> str:
    lower, upper = (None if x is None else write(x) for x in (promise.lower, promise.upper))
    if lower is None or upper is None:
        return f"at most {upper}" if lower is None else f"at least {lower}"
    limits = lower if lower == upper else f"from {lower} to {upper}"
    return (
        limits if promise.tolerance is None else f"{limits} (tolerance {write(promise.tolerance)})"
    )


def _exact_percent(share: float) -> str:
    return f"{Decimal(repr(share)).scaleb(2):f}%"
