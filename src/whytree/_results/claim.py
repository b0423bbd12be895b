"""What a rule promises about the model's answer."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal

from whytree._results.stored import NONE, NUMBER, SCALAR, Fields, storable

Kind = Literal["class", "probability", "value", "risk", "survival"]
KINDS = ("class", "probability", "value", "risk", "survival")
_NUMBERS = ("lower", "upper", "tolerance", "threshold", "time")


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

    def _kept_by(self, answer: Any) -> bool:
        if self.kind == "class":
            return bool(answer == self.label)
        above = self.lower is None or self.lower <= answer
        return bool(above and (self.upper is None or answer <= self.upper))

    @classmethod
    def _load(cls, stored: Fields) -> "Promise":
        numbers = {key: stored.get(key, *NUMBER, NONE) for key in _NUMBERS}
        promise = cls(
            stored.choice("kind", KINDS),
            stored.get("output", int),
            stored.get("output_name", str, NONE),
            stored.get("label", *SCALAR, NONE),
            stored.get("label_name", str, NONE),
            **{key: None if number is None else float(number) for key, number in numbers.items()},
        )
        if (
            (promise.label is None) == (promise.kind in ("class", "probability"))
            or (promise.lower is None and promise.upper is None) != (promise.kind == "class")
            or (promise.time is None) == (promise.kind == "survival")
        ):
            raise stored.error(f"its label, limits or time do not fit a {promise.kind} claim")
        return promise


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
        return self._text

    @cached_property
    def _text(self) -> str:
        from whytree._display.wordings.claim import clause

        return clause(self)

    def _stored(self) -> list[dict[str, Any]]:
        return [{f.name: storable(getattr(p, f.name)) for f in fields(p)} for p in self.promises]

    @classmethod
    def _load(cls, stored: Fields) -> "Claim":
        promises = tuple(map(Promise._load, stored.children("claim")))
        if not promises:
            raise stored.error("its claim is empty")
        return cls(promises)


def stored_prediction(prediction: Any) -> Any:
    """Return a prediction for JSON. That of a model with several outputs becomes a list."""
    return [*map(storable, prediction)] if isinstance(prediction, tuple) else storable(prediction)


def load_prediction(stored: Fields, key: str = "prediction") -> Any:
    """Invert `stored_prediction`."""
    found = stored.get(key, *SCALAR, list)
    return stored.items(key, *SCALAR) if isinstance(found, list) else found
