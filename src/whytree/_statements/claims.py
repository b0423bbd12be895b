"""What a rule promises about the model's answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from whytree import _words as words
from whytree._columns.meanings import PLAIN, Meaning, in_use
from whytree._stored.values import MalformedError

Kind = Literal["class", "probability", "value", "risk", "survival"]
# What a column's effect on the answer is measured in.
Unit = Literal["score", "amount", "approximate amount", "ratio"]


@dataclass(frozen=True)
class Promise:
    """A statement about one of the model's outputs.

    Attributes
    ----------
    kind : {"class", "probability", "value", "risk", "survival"}
        The predicted class is `label`; or the probability of `label`, the predicted value, the
        risk score or the probability of surviving `time` lies between `lower` and `upper`.
    output, output_name : int, str or None
        The target's place among the model's outputs, and its name if it has one.
    label, label_name : object, str or None
        The class as the model spells it, and its name from `class_names`.
    lower, upper : float or None
        Inclusive limits. None leaves that side open.
    tolerance : float or None
        The tolerance that the limits were made from.
    threshold : float or None
        The `decision_threshold` by which the class is decided.
    time : float or None
        The time of a survival probability.
    """

    kind: Kind
    output: int = 0
    output_name: str | None = None
    label: Any = None
    label_name: str | None = None
    lower: float | None = None
    upper: float | None = None
    tolerance: float | None = None
    threshold: float | None = None
    time: float | None = None

    @property
    def _shown_label(self) -> Any:
        """The class's name if it has one, or else the class."""
        return self.label if self.label_name is None else self.label_name

    def _kept_by(self, answer: Any) -> bool:
        if self.kind == "class":
            return bool(answer == self.label)
        above = self.lower is None or self.lower <= answer
        return bool(above and (self.upper is None or answer <= self.upper))


@dataclass(frozen=True, repr=False)
class Claim:
    """All that a rule promises, with absolute limits.

    Attributes
    ----------
    promises : tuple of Promise
        One for each output that the rule speaks of.
    """

    promises: tuple[Promise, ...]
    # For display only: a counterexample's class is not the promised one.
    _class_names: dict[Any, str] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        return clause(self)

    @cached_property
    def _text(self) -> str:
        return clause(self)

    def _named(self, class_names: dict[Any, str]) -> "Claim":
        """Return a loaded claim with the names of the classes, which are stored beside it."""
        return Claim(self.promises, class_names)

    def _to_stored(self) -> tuple[Promise, ...]:
        return self.promises

    @classmethod
    def _from_stored(cls, promises: tuple[Promise, ...]) -> "Claim":
        if not promises:
            raise MalformedError("its claim is empty")
        for promise in promises:
            if (
                (promise.label is None) == (promise.kind in ("class", "probability"))
                or (promise.lower is None and promise.upper is None) != (promise.kind == "class")
                or (promise.time is None) == (promise.kind == "survival")
            ):
                raise MalformedError(f"its label, limits or time do not fit a {promise.kind} claim")
        return cls(promises)


Writer = Callable[[Claim, Any], str]  # writes an answer, as `given` does


def clause(claim: Claim) -> str:
    """Write a claim, such as 'the model predicts "approve"'."""
    promises = claim.promises
    if promises[0].kind != "class":
        return words.series([*map(_numeric, promises)])
    if _are_flags(promises):
        chosen = [output_title(promise) for promise in promises if promise.label]
        rest = f"no other of its {len(promises)} labels" if chosen else "none of its labels"
        return f"the model predicts {words.series([*chosen, rest])}"
    answers = [f"{output_title(p)} = {label(p)}" if output_title(p) else label(p) for p in promises]
    cut = promises[0].threshold
    suffix = "" if cut is None else f" (at the cut-off {words.number(cut)})"
    return f"the model predicts {words.series(answers)}{suffix}"


def label(promise: Promise) -> str:
    """Write a promise's class, by its name if it has one."""
    return words.value(promise._shown_label)


def answer(prediction: Any) -> str:
    """Write a model's answer: a label, a number, or one per output."""
    if isinstance(prediction, tuple):
        return ", ".join(map(answer, prediction))
    if isinstance(prediction, float):
        return words.rounded(prediction, 6)
    return words.value(prediction)


def given(claim: Claim, prediction: Any) -> str:
    """Write what the model gives for the things that a claim is about, naming several."""
    kind = claim.promises[0].kind
    names = claim._class_names if kind == "class" else {}
    if kind != "class" and isinstance(prediction, float):
        shown = _on_its_side(claim.promises[0], prediction)
        if is_share(claim.promises[0]):
            return f"a probability of {percentage(shown)}"
        return measure(claim.promises[0]).quantity(shown)
    if not isinstance(prediction, tuple) or len(prediction) != len(claim.promises):
        return answer(names.get(prediction, prediction))
    if kind != "class":
        numbers = [
            f"{output_title(one)} = {measure(one).quantity(_on_its_side(one, found))}"
            for one, found in zip(claim.promises, prediction, strict=True)
        ]
        return words.series(numbers)
    pairs = list(zip(map(output_title, claim.promises), prediction, strict=True))
    if _are_flags(claim.promises) and all(found in (0, 1) for found in prediction):
        return words.series([name for name, on in pairs if on]) or "none of its labels"
    return words.series([f"{name} = {answer(names.get(found, found))}" for name, found in pairs])


def percentage(share: float) -> str:
    """Write a share with all its digits. Multiplying the float by 100 would round it."""
    return f"{Decimal(str(share)).scaleb(2):f}%"


def subject(about: Promise) -> str:
    """Name an output, or a class's probability."""
    name = output_title(about)
    if about.kind == "class":
        cut = "" if about.threshold is None else f" at the cut-off {words.number(about.threshold)}"
        return f"the decision on {name}{cut}" if name else f"the decision{cut}"
    if about.kind == "probability":
        return f"the probability of {event(about)}"
    if about.time is not None:
        return f"the probability of {surviving(about.time)}"
    return "the risk score" if about.kind == "risk" else f"the predicted {name or 'value'}"


def event(about: Promise) -> str:
    """Name a class, with its output if that has a name. A bare number would read as an amount."""
    if name := output_title(about):
        return f"{name} = {label(about)}"
    return words.label(about._shown_label)


def quantity_name(about: Promise) -> str:
    """Name a number that the model gives, with its unit, as an axis or a table would."""
    if about.kind == "probability":
        return f"probability of {class_name(about)}"
    if about.time is not None:
        return f"chance of {surviving(about.time)}"
    if about.kind == "risk":
        return "risk score"
    own = measure(about)
    name = f"predicted {own.title}" if own.title else "prediction"
    return f"{name} in {words.name(own.unit)}" if own.unit else name


def class_name(about: Promise) -> str:
    """Write a class, and its target if that has a name."""
    text = words.label(about._shown_label)
    return f"{text} for {output_title(about)}" if output_title(about) else text


def is_share(about: Promise) -> bool:
    """Say whether the subject is a probability."""
    return about.kind in ("probability", "survival")


def by_more_than(about: Promise, tolerance: float | None) -> str:
    """Write a tolerance as the end of a clause, if there is one."""
    return f" by more than {amount(about, tolerance)}" if tolerance else ""


def amount(about: Promise, size: float) -> str:
    """Write a difference between two values of the subject, exactly."""
    if not is_share(about):
        return measure(about).quantity(size)
    points = percentage(size).removesuffix("%")
    return f"{points} percentage point{'' if points == '1' else 's'}"


def _on_its_side(promise: Promise, value: float) -> float:
    """Round an answer, but not across one of the promise's limits."""
    decimals = measure(promise).decimals
    declared = [] if decimals is None else [words.tidy(value, decimals)]
    for short in (*declared, *(words.significant(value, digits) for digits in range(6, 17))):
        if promise._kept_by(short) == promise._kept_by(value):
            return short
    return value


def _are_flags(promises: tuple[Promise, ...]) -> bool:
    """Say whether these are all of a model's yes-or-no labels, and not just the chosen ones."""
    flags = all(promise.label in (0, 1) and not promise.label_name for promise in promises)
    return len(promises) > 2 and flags and not all(promise.label for promise in promises)


def output_title(about: Promise) -> str:
    """Return what sentences call an output, or "" if it has neither a label nor a name."""
    return in_use().output(about.output_name).title


def measure(about: Promise) -> Meaning:
    """Return how the subject's numbers are written. Only a predicted value has a unit."""
    return in_use().output(about.output_name) if about.kind == "value" else PLAIN


def surviving(time: float) -> str:
    """Write "surviving to time 365", or with a declared unit "surviving to 365 days"."""
    own = in_use().time
    name = "" if own.unit and not own.label else f"{own.title} "
    return f"surviving to {name}{own.quantity(time)}"


def _numeric(promise: Promise) -> str:
    write = percentage if is_share(promise) else measure(promise).quantity
    lower, upper = (None if x is None else write(x) for x in (promise.lower, promise.upper))
    if lower is None:
        limits = f"at most {upper}"
    elif upper is None:
        limits = f"at least {lower}"
    else:
        limits = lower if lower == upper else f"from {lower} to {upper}"
        if promise.tolerance is not None:
            limits += f" (tolerance {write(promise.tolerance)})"
    return f"{subject(promise)} is {limits}"
