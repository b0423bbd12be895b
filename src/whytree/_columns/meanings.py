"""What the columns mean, and how their names and values are written.

Wording asks `meaning(name)`, which looks in the dictionary that is in use. A `Worded` object, such
as a result, keeps the dictionary under which it was made, and puts it in use whenever it speaks.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache, wraps
from inspect import isfunction
from itertools import chain
from typing import Any, Literal, Self, TypeVar, cast

from whytree import _words as words

Change = Literal["up", "down", "never"]
F = TypeVar("F", bound=Callable[..., Any])

MOST_DECIMALS = 15
_LEADING_UNITS = ("$", "£", "€", "¥")


@dataclass(frozen=True)
class Meaning:
    """What the user declared of a column, an output, the survival times or a concept."""

    name: str
    label: str | None = None
    unit: str | None = None
    decimals: int | None = None
    codes: dict[Any, str] = field(default_factory=dict)  # by the value that the column holds
    change: Change | None = None
    protected: bool = False
    formula: str | None = None
    answers: dict[str, str] = field(default_factory=dict)  # by class, or "higher" and "lower"

    def _fault(self) -> str | None:
        fits = 0 <= (self.decimals or 0) <= MOST_DECIMALS
        return None if fits else f"{self.name!r:.60} cannot have {self.decimals} decimals"

    @cached_property
    def title(self) -> str:
        """What sentences call it."""
        return words.name(self.label or self.name)

    @cached_property
    def heading(self) -> str:
        """What an axis calls it, whose ticks have no unit."""
        return f"{self.title} ({words.name(self.unit)})" if self.unit else self.title

    def value(self, item: Any, spelling: str | None = None) -> str:
        """Write a value that only informs, with the column's digits. None is a missing one."""
        if isinstance(item, float) and item not in self.codes:
            return self.quantity(words.tidy(item, self.decimals))
        return self.exact(item, spelling)

    def exact(self, item: Any, spelling: str | None = None) -> str:
        """Write a value that a claim rests on, with all its digits. None is a missing one."""
        if self.codes and item in self.codes:
            return words.value(self.codes[item])
        if isinstance(item, float) or (self.unit and type(item) is int):
            return self.quantity(item)
        return words.cell(item, spelling)

    def beside(self, item: Any, keeps: Callable[[Any], object], spelling: str | None = None) -> str:
        """Write a value as `value` does, but with more digits until `keeps` treats it the same."""
        if not isinstance(item, float) or not math.isfinite(item) or item in self.codes:
            return self.exact(item, spelling)
        short = words.tidy(item, self.decimals)
        longer = (words.significant(item, digits) for digits in range(4, 17))
        fitting = (x for x in chain([short], longer) if keeps(x) == keeps(item))
        return self.quantity(next((x for x in fitting if x not in self.codes), item))

    def quantity(self, number: float) -> str:
        """Write a bound or a distance with all its digits and the unit. It is never a code."""
        text = words.number(number, self.decimals or 0)
        if not self.unit:
            return text
        if self.unit in _LEADING_UNITS:
            return f"-{self.unit}{text[1:]}" if number < 0 else f"{self.unit}{text}"
        return f"{text}%" if self.unit == "%" else f"{text} {words.name(self.unit)}"

    def span(self, low: float, high: float) -> str:
        """Write two exact bounds, as in "20 to 33 months"."""
        repeats = self.unit in ("%", *_LEADING_UNITS)
        first = self.quantity(low) if repeats else words.number(low, self.decimals or 0)
        return f"{first} to {self.quantity(high)}"

    def rounded(self, number: float, digits: int = 4) -> str:
        """Write a mean or another figure that only informs, with the unit."""
        if self.decimals is not None:
            return self.quantity(words.tidy(number, self.decimals))
        return self.quantity(words.significant(number, digits))

    def bare(self, item: Any) -> str:
        """Write a value for a table or a picture, where text needs no quotes."""
        named = self.codes.get(item, item) if self.codes else item
        # Quotes keep a category that is spelled "missing" apart from the real thing.
        if isinstance(named, str) and named.strip() not in ("", "missing", "any other"):
            return words.name(named)
        return self.value(item)

    def answer(self, label: Any, name: str | None = None) -> str | None:
        """Return a concept's own words for a class, or for "higher" or "lower", if it has any."""
        found = self.answers.get(name or "") or self.answers.get(str(label))
        return found and words.name(found)


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Every declared meaning. A name that is not listed means no more than itself."""

    columns: tuple[Meaning, ...] = ()
    outputs: tuple[Meaning, ...] = ()  # an only output that has no name is listed under ""
    concepts: tuple[Meaning, ...] = ()
    time: Meaning = field(default_factory=lambda: Meaning("time"))
    weight: str | None = None  # what the background's weights are called, if it has any
    offset: str | None = None  # what the model is given, in words, if it is given one

    @property
    def by_weight(self) -> str:
        """What follows a share of the background, as in "5% of the rows by exposure"."""
        return "" if self.weight is None else f" by {words.name(self.weight)}"

    @property
    def offset_notes(self) -> tuple[str, ...]:
        """The sentence for every result that rests on an offset."""
        return () if self.offset is None else (f"The model is given {self.offset}.",)

    def notes(self, of_background: bool) -> tuple[str, ...]:
        """Return those notes and, if there are weights, how a result's rows count in its means."""
        if self.weight is None:
            return self.offset_notes
        weighed = f"The background's rows count{self.by_weight} in its shares and averages."
        alike = "The rows that were passed all count alike: only the background has weights."
        return (*self.offset_notes, weighed if of_background else alike)

    def column(self, name: str) -> Meaning:
        """Return a column's meaning."""
        return self.player(name, "column")

    def output(self, name: str | None) -> Meaning:
        """Return an output's meaning."""
        return self.player(name or "", "output")

    def player(self, name: str, by: str) -> Meaning:
        """Return the meaning of a "column", a "concept" or an "output"."""
        return self._index.get((by, name)) or _undeclared(name)

    def concept(self, name: str) -> Meaning:
        """Return a concept's meaning."""
        return self.player(name, "concept")

    @cached_property
    def _index(self) -> dict[tuple[str, str], Meaning]:
        kinds = {"column": self.columns, "output": self.outputs, "concept": self.concepts}
        return {(kind, one.name): one for kind, own in kinds.items() for one in own}

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self is UNDECLARED:
            return "UNDECLARED"
        return Dictionary, tuple(getattr(self, one.name) for one in fields(self))


_undeclared = lru_cache(100_000)(Meaning)  # kept, so that a name's title is written once
PLAIN = Meaning("")
UNDECLARED = Dictionary()
_IN_USE = ContextVar("dictionary", default=UNDECLARED)


def in_use() -> Dictionary:
    """Return the dictionary by which words are being written."""
    return _IN_USE.get()


def meaning(column: str) -> Meaning:
    """Return a column's meaning in the dictionary that is in use."""
    return _IN_USE.get().player(column, "column")


def titles(columns: Iterable[str]) -> list[str]:
    """Return what sentences call some columns."""
    return [meaning(column).title for column in columns]


@contextmanager
def using(dictionary: Dictionary) -> Iterator[None]:
    """Put a dictionary in use, for this thread."""
    token = _IN_USE.set(dictionary)
    try:
        yield
    finally:
        _IN_USE.reset(token)


def worded(method: F) -> F:
    """Run a method of a `Worded` object with its own dictionary in use."""

    @wraps(method)
    def speak(self: "Worded", /, *args: Any, **kwargs: Any) -> Any:
        if self._dictionary is _IN_USE.get():
            return method(self, *args, **kwargs)
        with using(self._dictionary):
            return method(self, *args, **kwargs)

    return cast(F, speak)


class Worded:
    """Keeps the dictionary that was in use when it was made. Its public methods are `worded`."""

    _dictionary = UNDECLARED

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Take the dictionary here, since dataclasses write their own `__init__`."""
        made = object.__new__(cls)
        if (dictionary := _IN_USE.get()) is not UNDECLARED:
            object.__setattr__(made, "_dictionary", dictionary)
        return made

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, member in list(vars(cls).items()):
            if isfunction(member) and (not name.startswith("_") or name in _SPEAKING):
                setattr(cls, name, worded(member))


_SPEAKING = ("__str__", "_repr_html_", "__getitem__")
