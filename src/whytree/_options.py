"""How a call declares its options, and the checks of their values.

Nothing heavy is imported here or in any `options.py`, so that the command's help is quick.
"""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from enum import Enum, auto
from functools import cache
from numbers import Integral, Real
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Self,
    TypeVar,
    get_args,
    get_origin,
)

from whytree._errors import InputError, MisuseError, listing

T = TypeVar("T")

Limits = tuple[float | None, float | None]
Domain = Literal["any", "observed"]
By = Literal["column", "concept"]


class Typed(Enum):
    """What an option holds, and so how it is typed on the command line."""

    WORD = auto()
    WORDS = auto()  # a,b or none
    SWITCH = auto()  # a flag without a value
    COUNT = auto()
    NUMBER = auto()
    NUMBERS = auto()  # one, or one per target
    GRID = auto()  # values to try: 2,5,none
    RANGE = auto()
    OUTPUT = auto()
    CLASS = auto()
    ANSWER = auto()  # a class, or one per target
    COLUMNS = auto()
    COLUMN_NUMBERS = auto()  # age=2, repeated
    CONDITIONS = auto()  # age=18,65 or job=clerk,nurse, repeated
    TABLE = auto()  # a file with the model's columns
    OBJECT = auto()  # a command that takes it declares the flag itself


class Option(NamedTuple):
    """An option's line of help, and the check that needs no model. A Literal checks itself."""

    help: str
    typed: Typed = Typed.WORD
    check: Callable[[str, Any], Any] | None = None
    metavar: str | None = None  # what help shows for the value, if not the usual for its type
    least: int | None = None  # a limit that help shows, and that the command enforces itself
    choices: tuple[str, ...] = ()  # filled in from the field's type
    default: Any = None  # filled in from the field


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of one call. Each field is annotated with an `Option`."""

    call: ClassVar[str]  # the method of `Explainer` that takes them

    def __post_init__(self) -> None:
        for name, option in self.declared().items():
            value = getattr(self, name)
            if value is None and option.default is None:
                continue
            if option.choices:
                check_choice(name, value, option.choices)
            elif option.check:
                object.__setattr__(self, name, option.check(name, value))

    @classmethod
    @cache
    def declared(cls) -> dict[str, Option]:
        """Return the options by name."""
        declared = {}
        for field in fields(cls):
            annotation = field.type
            if get_origin(annotation) is not Annotated:  # a shared option, with `| None`
                annotation = get_args(annotation)[0]
            kind, option = get_args(annotation)
            choices = get_args(kind) if get_origin(kind) is Literal else ()
            declared[field.name] = option._replace(choices=choices, default=field.default)
        return declared

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Take a user's keywords, and refuse any that is no option."""
        if unknown := given.keys() - cls.declared().keys():
            raise MisuseError(f"{cls.call} has no option {listing(unknown)}.")
        return cls(**given)

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """Pick the options from among other values, such as a function's `locals()`."""
        return cls(**{name: values[name] for name in cls.declared() if name in values})

    def holding(self, typed: Typed) -> dict[str, Any]:
        """Return the options of one type that are set."""
        names = [name for name, option in self.declared().items() if option.typed is typed]
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @property
    def joins_dummies(self) -> bool:
        """Whether a recognised group of dummies is one column, as it must be to make up rows."""
        return True


def whole_number(name: str, value: object, least: int = 0) -> int:
    """Check an option that counts something."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def at_least_one(name: str, value: object) -> int:
    """Check an option that counts something of which there must be some."""
    return whole_number(name, value, 1)


def finite_number(name: str, value: object, least: float = -math.inf) -> float:
    """Check a numeric option."""
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise InputError(f"{name} is too large a number.")
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if float(value) < least:
        raise InputError(f"{name} must be at least {least:g}, not {value!r}.")
    return float(value)


def seconds(name: str, value: object) -> float | None:
    """Check a time limit, which None leaves open."""
    return None if value is None else finite_number(name, value, 0)


def share(name: str, value: object, *, zero: bool = True, one: bool = True) -> float:
    """Check a share or a probability. `zero` and `one` say whether it may lie at these ends."""
    number = finite_number(name, value)
    if not 0 <= number <= 1 or (number == 0 and not zero) or (number == 1 and not one):
        ends = f"{'at least' if zero else 'above'} 0 and {'at most' if one else 'under'} 1"
        ends = "from 0 to 1" if zero and one else ends
        raise InputError(f"{name} must be a share, {ends}, not {number:g}.")
    return number


def limits_pair(name: str, pair: object) -> Limits:
    """Check inclusive limits, of which None or an infinity leaves one open."""
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{name} must be a pair (lower, upper), with None for an open side.")
    lower, upper = (
        None if value is None or value == end else finite_number(f"A limit of {name}", value)
        for value, end in zip(pair, (-math.inf, math.inf), strict=True)
    )
    if lower is not None and upper is not None and lower > upper:
        raise InputError(f"In {name}, the lower limit {lower:g} is above the upper, {upper:g}.")
    return lower, upper


def check_choice(name: str, value: T, choices: tuple[object, ...]) -> T:
    """Refuse an option that is none of its choices."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}.")
    return value


def switch(name: str, value: object) -> bool:
    """Refuse anything but True and False. A grid search may hand over NumPy's."""
    import numpy as np  # here, since the command's help loads this module

    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_keys(owner: str, keys: Iterable[object], known: Sequence[str]) -> None:
    """Refuse a key of a hand-written table that would otherwise be ignored."""
    for key in (key for key in keys if key not in known):
        close = get_close_matches(str(key), known, 1)
        advice = f"Did you mean {close[0]!r}?" if close else f"It takes {listing(known, 20)}."
        raise InputError(f"{owner} has no key {key!r}. {advice}")


# The options that several calls have.
BetweenOption = Annotated[
    Limits | None, Option("A range of the output. An empty side is open.", Typed.RANGE)
]
ToleranceOption = Annotated[
    float | Sequence[float] | None,
    Option("How far a numeric output may move; or one per target.", Typed.NUMBERS),
]
OutputOption = Annotated[int | str | None, Option("The one target to explain.", Typed.OUTPUT)]
ReferenceOption = Annotated[object, Option("A table of the rows to compare with.", Typed.TABLE)]
LabelOption = Annotated[object, Option("The class whose probability is explained.", Typed.CLASS)]
SurvivalTimeOption = Annotated[
    float | None, Option("Explain the probability of surviving this time.", Typed.NUMBER)
]
PredictionOption = Annotated[
    object, Option("The class to reach. By default, any other.", Typed.ANSWER)
]
NewValuesOption = Annotated[Literal["observed", "any"], Option("Where new values may lie.")]
DomainOption = Annotated[Domain, Option("All inputs, or only those like the background's.")]
TimeLimitOption = Annotated[
    float | None, Option("Seconds for each row's search.", Typed.NUMBER, seconds)
]
ByOption = Annotated[By, Option("What to name few of.")]
