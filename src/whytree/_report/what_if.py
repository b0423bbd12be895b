"""The what-if part of a row's page: the curves in words, and as data for its script."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import sub
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from whytree import _words as words
from whytree._columns.floats import after, round_quantiles, shortest_decimal
from whytree._columns.meanings import Meaning, meaning
from whytree._columns.observed import Observed
from whytree._proofs.conditions import short_end
from whytree._report.dials import Dial, Dials
from whytree._statements import claims

_MOST_LISTED = 8  # columns, unless more than these turn the answer
_MOST_RANGES = 5  # named for one answer
_MOST_VALUES = 10
_STOPS = 60  # of a slider, among the background's values
_KNOWN_STOPS = WeakKeyDictionary[Observed, list[float]]()


class MovableColumn(NamedTuple):
    """One column. What rows have in common stands apart, so that the file holds it once."""

    title: str
    text: str  # "" unless the column is listed
    common: dict[str, Any]
    own: dict[str, Any]


@dataclass(frozen=True)
class WhatIfWriter:
    """Writes one row's curves in the page's own numbers."""

    dials: Dials
    prediction: Any
    write: Callable[[float], str]
    decimals: int  # of a numeric output
    class_names: dict[Any, str]
    proposed: dict[str, list[Any]]  # the new values that the page names elsewhere, by column

    @cached_property
    def by_class(self) -> bool:
        """Whether the answer is a class."""
        return self.dials.subject.kind in ("class", "probability")

    @cached_property
    def turning(self) -> list[str]:
        """The columns that alone can change the class."""
        columns = self.dials.columns if self.by_class else []
        return [dial.feature for dial in columns if set(dial.answers) - {None, self.prediction}]

    def breaking(self, promise: claims.Promise) -> list[str]:
        """List the columns that alone can take the answer out of a promise."""
        if self.by_class:
            return self.turning
        return [
            dial.feature
            for dial in sorted(self.dials.columns, key=_span, reverse=True)
            if not all(promise._kept_by(float(dial.numbers[step])) for step in _extremes(dial))
        ]

    @cached_property
    def options(self) -> list[MovableColumn]:
        """Every column. Those of the page's changes come first, then those that do the most."""
        ranked = sorted(
            self.dials.columns,
            key=lambda d: (
                d.feature not in self.proposed,
                d.feature not in self.turning,
                -_span(d),
            ),
        )
        count = max(_MOST_LISTED, len({*self.turning, *self.proposed}))
        return [self._option(dial, listed=i < count) for i, dial in enumerate(ranked)]

    @property
    def lead(self) -> str:
        """What the list's figures are."""
        if self.dials.number is None:
            return "What each column alone can do:"
        now = self.write(self.dials.number)
        return f"What each column alone can do to {claims.subject(self.dials.subject)}, now {now}:"

    @property
    def notes(self) -> list[str]:
        """What is known of the columns that are not listed, and of all values."""
        tried = [meaning(dial.feature).title for dial in self.dials.columns if dial.only_tried]
        rest = sum(not option.text for option in self.options)
        notes = []
        if self.by_class and self.dials.complete and not any(map(_has_gaps, self.dials.columns)):
            other = "other " * bool(self.turning)
            notes.append(f"No {other}column that may change can turn the answer alone.")
        if rest:
            notes.append(f"Not listed: {words.count(rest, 'more column')}.")
        if tried:
            notes.append(
                f"Only some values were tried for {words.series(tried)}. Nothing is known of "
                "the others."
            )
        notes.append(
            "Each column keeps within its range in the background. "
            "Changes to several columns do not add up."
        )
        return notes

    @cached_property
    def scale(self) -> dict[str, Any]:
        """How the script writes a step's number and its answer."""
        subject = self.dials.subject
        scale = {"subject": claims.subject(subject), "answers": [*map(self._class, self._classes)]}
        if self.dials.number is None:
            return scale
        scale["now"] = self.write(self.dials.number)
        if claims.is_share(subject):
            return scale | {"texts": [*self._texts]}
        return scale | {"decimals": self.decimals, "unit": _unit(claims.measure(subject))}

    @cached_property
    def _classes(self) -> list[Any]:
        """The row's own comes first."""
        others = (x for dial in self.dials.columns for x in dial.answers if x is not None)
        return [*dict.fromkeys([self.prediction, *others])] if self.by_class else []

    @cached_property
    def _shares(self) -> np.ndarray:
        return np.unique(np.concatenate([[0.0], *(dial.numbers for dial in self.dials.columns)]))

    @cached_property
    def _written_shares(self) -> list[str]:
        return [self.write(x) for x in self._shares.tolist() if not math.isnan(x)]

    @cached_property
    def _texts(self) -> dict[str, int]:
        return {text: i for i, text in enumerate(dict.fromkeys(self._written_shares))}

    @cached_property
    def _places(self) -> np.ndarray:
        return np.array([*map(self._texts.__getitem__, self._written_shares), 0])

    def _option(self, dial: Dial, listed: bool) -> MovableColumn:
        column = meaning(dial.feature)
        known = np.not_equal(dial.answers, None)  # type: ignore[call-overload]
        kinds = np.where(known, 0, -1)
        for index, label in enumerate(self._classes[1:], 1):
            kinds[[answer == label for answer in dial.answers]] = index
        if claims.is_share(self.dials.subject):
            levels = self._places[self._shares.searchsorted(dial.numbers)]
        else:
            numbers = np.where(np.isnan(dial.numbers), 0, dial.numbers)
            levels = np.rint(numbers * 10.0**self.decimals)
        own: dict[str, Any] = {"was": column.value(dial.value)}
        if dial.choices:
            kept = np.ones(len(levels), bool)
            common: dict[str, Any] = {"choices": [*map(column.exact, dial.choices)]}
            common["ordered"] = dial.only_tried and isinstance(dial.choices[0], float)
            own["start"] = dial.choices.index(dial.value) if dial.value in dial.choices else None
        else:
            kept = np.append((np.diff(levels) != 0) | (np.diff(kinds) != 0), True)
            ends = dial.ends[np.append(True, kept)]
            common = {"stops": _stops(dial.observed), "unit": _unit(column), "whole": dial.whole}
            own["ends"] = _differences(ends) if dial.whole else ends.tolist()
            own["start"] = None if dial.value in column.codes else _finite(dial.value)
            own["limits"] = self._bounds(dial, 0, len(levels) - 1)
            own["marks"] = self._marks(dial) if listed else []
        own["levels"] = _differences(levels[kept])
        if kinds.any():
            own["kinds"] = kinds[kept].tolist()
        return MovableColumn(column.title, self._text(dial) if listed else "", common, own)

    def _marks(self, dial: Dial) -> list[float]:
        """List the values that the words name, so that the slider stops at them."""
        runs = _runs(dial) if self.by_class else []
        if dial.feature not in self.turning:
            runs += [(step, step) for step in _extremes(dial)]
        steepest = [] if self.by_class else self._steepest(dial)
        return [*steepest, *(x for run in runs for x in self._bounds(dial, *run))]

    def _text(self, dial: Dial) -> str:
        if dial.feature in self.turning:
            others = [x for x in self._classes[1:] if x in set(dial.answers)]
            turns = [
                f"{self._where(dial, x)}, the answer turns to {self._class(x)}" for x in others
            ]
            return f"{'; '.join(turns)}."
        steps = _extremes(dial)
        clauses = ["for the values tried"] if dial.only_tried or _has_gaps(dial) else []
        if self.by_class:
            clauses.append(f"it stays {self._class(self.prediction)}")
        stays = ", ".join(clauses)
        texts = [self.write(float(dial.numbers[step])) for step in steps]
        if not texts:
            return f"{stays}."
        if len(set(texts)) == 1:
            return f"{stays}, at {texts[0]}." if stays else f"always {texts[0]}."
        low, high = (
            f"{text} ({self._at(dial, step, step)})"
            for text, step in zip(texts, steps, strict=True)
        )
        extremes = f"lowest {low}, highest {high}.{self._jump(dial)}"
        return f"{stays}: {extremes}" if stays else extremes

    def _jump(self, dial: Dial) -> str:
        """Say where a number moves the most at once, since it has no answer to turn."""
        if self.by_class or not (sides := self._steepest(dial)):
            return ""
        below, above = map(meaning(dial.feature).quantity, sides)
        return f" Its largest step lies between {below} and {above}."

    def _steepest(self, dial: Dial) -> list[float]:
        rises = np.nan_to_num(np.abs(np.diff(dial.numbers)))
        if dial.choices or not rises.any():
            return []
        step = int(rises.argmax())
        return [self._bounds(dial, step, step)[1], self._bounds(dial, step + 1, step + 1)[0]]

    def _where(self, dial: Dial, answer: Any) -> str:
        """Write the values that give an answer, the nearest first."""
        runs = [run for run in _runs(dial) if dial.answers[run[0]] == answer]
        if dial.choices:
            values = [meaning(dial.feature).exact(dial.choices[step]) for step, _ in runs]
            return f"at {words.series(words.at_most(values, _MOST_VALUES, 'values'), 'or')}"
        if _finite(dial.value) is not None:
            own = dial.ends[1:].searchsorted(dial.value)
            runs.sort(key=lambda run: min(abs(run[0] - own), abs(run[1] - own)))
        ranges = [self._at(dial, *run) for run in runs]
        return words.series(words.at_most(ranges, _MOST_RANGES, "ranges"), "or")

    def _at(self, dial: Dial, first: int, last: int) -> str:
        column = meaning(dial.feature)
        if dial.choices:
            return f"at {column.exact(dial.choices[first])}"
        low, high = self._bounds(dial, first, last)
        return f"at {column.quantity(low)}" if low == high else f"from {column.span(low, high)}"

    def _bounds(self, dial: Dial, first: int, last: int) -> tuple[float, float]:
        """Return short numbers just inside the ends of some steps."""
        low = float(dial.ends[first])
        high = float(dial.ends[last + 1])
        if first:
            low = low + 1 if dial.whole else after(low)
        if dial.whole:
            return low, high
        named = [dial.value, *self.proposed.get(dial.feature, ())]
        inside = [x for x in named if x is not None and low <= x <= high] or [low / 2 + high / 2]
        room = dial.observed.spread / 1000
        if first:
            low = short_end(dial.observed, low, -1, min(inside))
        elif words.tidy(low) != low:
            low = shortest_decimal(low, min(low + room, *inside), low)
        if last + 2 < len(dial.ends):
            high = short_end(dial.observed, high, 1, max(inside))
        elif words.tidy(high) != high:
            high = shortest_decimal(max(high - room, *inside), high, high)
        return low, high

    def _class(self, answer: Any) -> str:
        return claims.answer(self.class_names.get(answer, answer))


def _runs(dial: Dial) -> list[tuple[int, int]]:
    """List the first and last step of each stretch with one answer. A choice stands alone."""
    steps = range(len(dial.answers))
    key = None if dial.choices else dial.answers.__getitem__
    runs = [[*run] for _, run in groupby(steps, key)]
    return [(run[0], run[-1]) for run in runs if dial.answers[run[0]] is not None]


def _extremes(dial: Dial) -> list[int]:
    known = np.flatnonzero(~np.isnan(dial.numbers))
    numbers = dial.numbers[known]
    return known[[numbers.argmin(), numbers.argmax()]].tolist() if len(known) else []


def _span(dial: Dial) -> float:
    span = float(np.fmax.reduce(dial.numbers) - np.fmin.reduce(dial.numbers))
    return 0.0 if math.isnan(span) else span


def _has_gaps(dial: Dial) -> bool:
    """Say whether a range of values has no answer. A code's single value does not count."""
    if dial.choices:
        return False
    codes = meaning(dial.feature).codes
    return any(
        x is None and top not in codes for x, top in zip(dial.answers, dial.ends[1:], strict=True)
    )


def _stops(observed: Observed) -> list[float]:
    """Return round values that lie closer together where the background's do."""
    if observed not in _KNOWN_STOPS:
        values = observed.distinct
        if len(values) > _STOPS or not observed.whole:
            values = round_quantiles(values, np.linspace(0, 1, _STOPS).tolist())
        _KNOWN_STOPS[observed] = np.unique(np.round(values) if observed.whole else values).tolist()
    return _KNOWN_STOPS[observed]


def _differences(numbers: np.ndarray) -> list[int]:
    """Write whole numbers as their differences, which are shorter."""
    whole = [*map(int, numbers.tolist())]
    return [*map(sub, whole, [0, *whole])]


def _finite(value: Any) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _unit(own: Meaning) -> list[str]:
    """Return what stands before a number, and after it."""
    return replace(own, decimals=None).quantity(1).split("1", 1)
