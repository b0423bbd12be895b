"""How members' responses make up the answer, in interval arithmetic.

A *response* is one number that a member gives, such as its probability of a class. Given a range
for each, a formula returns a range that holds whatever the library computes, rounding included.
Arrays have a row for each case. With no `error`, and ranges that are points, it is just the value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

Ranges = tuple[np.ndarray, np.ndarray]
Function = Callable[[np.ndarray], np.ndarray]

ERROR = 2e-6  # of one step, relative: a library may work in float32
FAR = 1e150  # the end of a range that is open
_LEAST = 1e-300
_TINY = 1e-12  # which temperature scaling adds before it takes logarithms
_NEARLY_ONE = 2e-5  # it takes numbers for probabilities if their sum is half as near to 1


class Formula(Protocol):
    """Some numbers that depend on the responses. Its `repr` goes into the fingerprint."""

    @property
    def width(self) -> int:
        """How many numbers."""

    def __call__(self, responses: Ranges, error: float = ERROR) -> Ranges:
        """Return the least and the greatest value of each."""


@dataclass(frozen=True)
class Responses:
    """Some of the responses themselves."""

    slots: tuple[int, ...]

    @property
    def width(self) -> int:
        """See `Formula`."""
        return len(self.slots)

    def __call__(self, responses: Ranges, error: float = ERROR) -> Ranges:
        """See `Formula`."""
        return responses[0][:, self.slots], responses[1][:, self.slots]


@dataclass(frozen=True)
class Linear:
    """Weighted sums of the parts' numbers, plus constants."""

    parts: tuple[Formula, ...]
    weights: tuple[tuple[float, ...], ...]  # a row for each result
    constants: tuple[float, ...]

    @classmethod
    def of(cls, parts: list[Formula], weights: np.ndarray, constants: object = 0.0) -> "Linear":
        """Take the weights as a matrix."""
        rows = np.atleast_2d(np.asarray(weights, np.float64))
        added = np.broadcast_to(np.asarray(constants, np.float64).ravel(), len(rows))
        return cls(tuple(parts), tuple(map(tuple, rows.tolist())), tuple(added.tolist()))

    @property
    def width(self) -> int:
        """See `Formula`."""
        return len(self.weights)

    def __call__(self, responses: Ranges, error: float = ERROR) -> Ranges:
        """See `Formula`."""
        return self.added(self.terms(responses, error), error)

    def terms(self, responses: Ranges, error: float = ERROR) -> Ranges:
        """Return the ranges of the parts' numbers."""
        lows, highs = zip(*(part(responses, error) for part in self.parts), strict=True)
        return np.hstack(lows), np.hstack(highs)

    def added(self, terms: Ranges, error: float = ERROR) -> Ranges:
        """Return the ranges of the sums, given those of the `terms`."""
        error *= 1 + terms[0].shape[1] / 8  # each term is rounded
        low, high = _widened(*terms, error)
        up, down, constants = self._arrays
        room = error * np.abs(constants)
        return low @ up + high @ down + constants - room, high @ up + low @ down + constants + room

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positive weights, the negative ones, and the constants."""
        weights = np.array(self.weights).T
        return np.maximum(weights, 0), np.minimum(weights, 0), np.array(self.constants)


@dataclass(frozen=True)
class _OnePart:
    """A formula that gives one number for each of its part's."""

    part: Formula

    @property
    def width(self) -> int:
        """See `Formula`."""
        return self.part.width


@dataclass(frozen=True)
class Curves(_OnePart):
    """For each of a part's numbers, a function that only rises or only falls."""

    # By number: the forms that the library's function may take. Proofs allow for all of them.
    functions: tuple[tuple[Function, ...], ...]
    error: float  # absolute
    relative_error: float = 0.0
    likeliest: int = field(default=0, repr=False)  # the form that gives estimates: 0 or -1

    @cached_property
    def _forms(self) -> list[tuple[Function, ...]]:
        """The distinct forms, each with a function for every number."""
        return list(dict.fromkeys(zip(*self.functions, strict=True)))

    def __call__(self, responses: Ranges, error: float = ERROR) -> Ranges:
        """See `Formula`."""
        both = np.vstack(self.part(responses, error)).T  # by number: the lows, then the highs
        found = [
            [function(numbers) for function, numbers in zip(form, both, strict=True)]
            for form in (self._forms if error else [self._forms[self.likeliest]])
        ]
        ends = np.array(found).clip(-FAR, FAR).reshape(len(found), self.width, 2, -1)
        low = ends.min(axis=(0, 2)).T
        high = ends.max(axis=(0, 2)).T
        if not error:
            return low, high
        below, above = (self.error + self.relative_error * np.abs(end) for end in (low, high))
        return low - below, high + above


@dataclass(frozen=True)
class Shares(_OnePart):
    """Each of a part's numbers as a share of their sum. With `softmax`, their exponentials'."""

    softmax: bool

    def __call__(self, responses: Ranges, error: float = ERROR) -> Ranges:
        """See `Formula`."""
        low, high = self.part(responses, error)
        if not self.softmax:  # where all are 0, they get equal shares
            low, high = np.log(np.maximum(low, _LEAST)), np.log(np.maximum(high, _LEAST))
        low, high = _widened(low, high, error)
        return _share(low, high) - error, _share(high, low) + error


@dataclass(frozen=True)
class Logits(_OnePart):
    """Raw scores as temperature scaling takes them.

    If all rows of a call happen to look like probabilities, it takes their logarithms instead.
    """

    def __repr__(self) -> str:
        return repr(self.part)  # it says nothing about the model that belongs in a fingerprint

    def __call__(self, responses: Ranges, error: float = ERROR) -> Ranges:
        """See `Formula`."""
        low, high = self.part(responses, error)
        if not error:
            return low, high
        least = np.maximum(low, 0)
        most = np.minimum(high, 1)
        alike = (least <= most).all(axis=1)
        alike &= (least.sum(axis=1) <= 1 + _NEARLY_ONE) & (most.sum(axis=1) >= 1 - _NEARLY_ONE)
        # A logarithm lies below its number, so only the lower ends move.
        return np.where(alike[:, None], np.minimum(low, tempered_log(low) - error), low), high


@dataclass(frozen=True)
class Winner(_OnePart):
    """A vote: 1 for the greatest of a part's numbers, and 0 for the others."""

    def __call__(self, responses: Ranges, error: float = ERROR) -> Ranges:
        """See `Formula`."""
        low, high = self.part(responses, error)
        if not error:
            return (np.eye(self.width)[low.argmax(axis=1)],) * 2
        surely = (_leads(low, high) > 0).all(axis=2)
        perhaps = (_leads(high, low) >= 0).all(axis=2)
        return np.asarray(surely, np.float64), np.asarray(perhaps, np.float64)


@dataclass(frozen=True)
class Median:
    """The least of a part's numbers up to which lies half of the weight."""

    part: Formula
    weights: tuple[float, ...]
    width: int = 1

    def __call__(self, responses: Ranges, error: float = ERROR) -> Ranges:
        """See `Formula`."""
        low, high = self.part(responses, error)
        return self._reaching(low, 0.5 - error), self._reaching(high, 0.5 + error)

    def _reaching(self, values: np.ndarray, share: float) -> np.ndarray:
        order = values.argsort(axis=1)
        weight = np.cumsum(np.array(self.weights)[order], axis=1)
        place = (weight >= share * weight[:, -1:]).argmax(axis=1)[:, None]
        return np.take_along_axis(values, np.take_along_axis(order, place, 1), 1)


def ranges_of(formulas: Sequence[Formula], responses: Ranges) -> list[Ranges]:
    """Return each formula's ranges. Sums of the same parts, such as leads, evaluate them once."""
    sums = [formula for formula in formulas if isinstance(formula, Linear)]
    if len(sums) < len(formulas) or any(each.parts != sums[0].parts for each in sums):
        return [formula(responses) for formula in formulas]
    terms = sums[0].terms(responses)
    return [each.added(terms) for each in sums]


def tempered_log(share: np.ndarray) -> np.ndarray:
    """Return the logarithm that temperature scaling takes of a probability."""
    return np.log(np.clip(share, 0, 1) + _TINY)


def weighted(formula: Formula, weights: np.ndarray, constants: object = 0.0) -> Linear:
    """Return weighted sums of a formula's numbers."""
    return Linear.of([formula], weights, constants)


def mean(parts: list[Formula], weights: np.ndarray) -> Linear:
    """Return the weighted mean of formulas of the same width."""
    return Linear.of(parts, np.kron(weights / weights.sum(), np.eye(parts[0].width)))


def as_matrix(formula: Formula, n_slots: int) -> np.ndarray | None:
    """Return a formula's weights on the responses and, last, its constants, if it is linear."""
    if isinstance(formula, Responses):
        return np.eye(n_slots + 1)[list(formula.slots)]
    if not isinstance(formula, Linear):
        return None
    parts = [as_matrix(part, n_slots) for part in formula.parts]
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    matrix = np.array(formula.weights) @ np.vstack(known)
    matrix[:, -1] += formula.constants
    return matrix


def _widened(low: np.ndarray, high: np.ndarray, error: float) -> Ranges:
    return low - error * np.abs(low), high + error * np.abs(high)


def _leads(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return how far each number is ahead of each other. It is infinitely ahead of itself."""
    leads = own[:, :, None] - others[:, None, :]
    each = np.arange(own.shape[1])
    leads[:, each, each] = np.inf
    return leads


def _share(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-_leads(own, others)).sum(axis=2))
