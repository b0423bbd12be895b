"""An input column that is computed from others before the model sees it, by a declared formula.

The formula tells the arithmetic. The background tells the rest: how the result was rounded, and
what became of it where a source is missing or a code, or where a divisor is 0.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.arithmetic import Arithmetic
from whytree._columns.tables import as_numbers
from whytree._errors import InputError

Values = Mapping[str, np.ndarray]  # by column
# Why a row has no plain result: each source's code, "missing" or None. All None is a division by 0.
Case = tuple[float | str | None, ...]

_SLACKS = (1e-12, 1e-9, 1e-6, 1e-5)  # relative: float64, ten digits, float32, and six digits
_MOST_DECIMALS = 10


@dataclass(frozen=True, eq=False)
class ComputedColumn:
    """A column with a formula."""

    name: str
    arithmetic: Arithmetic
    codes: tuple[tuple[float, ...], ...]  # of each source
    dtype: np.dtype  # the float type that holds it
    equation: str | None  # as sentences write it. None if it is protected.
    decimals: int | None = None  # to which it was rounded
    # A half is rounded away from 0 (1) as spreadsheets do, towards it (-1), or as NumPy does (0).
    halves: int = 0
    slack: float = 0.0  # how far its last digits may be off, as a share of a value ...
    size: float = 0.0  # ... and of this typical one, since a difference may cancel
    # What it holds in each case that the background shows. None: a code is taken for a number.
    cases: Mapping[Case, float | None] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The formula as the user wrote it."""
        return self.arithmetic.text

    @property
    def sources(self) -> tuple[str, ...]:
        """The columns that the formula names."""
        return self.arithmetic.columns

    def fitted(self, background: Values, narrow: bool) -> "ComputedColumn":
        """Return the strictest reading that every background row meets, or refuse the formula.

        `narrow` says that it may have been worked out in float32.
        """
        held = background[self.name]
        finite = np.abs(held[np.isfinite(held)])
        size = float(np.median(finite)) if len(finite) else 0.0
        plain = self.arithmetic.of_values(self._numbers(background))
        for rows in self._cases(background).values():
            plain[rows] = np.nan
        decimals = _decimals(held[np.isfinite(plain)], self.dtype)
        readings = [
            replace(self, decimals=digits, slack=slack, size=size)._with_cases(background)
            for slack in _SLACKS[2 * narrow :]
            for digits in (None, decimals)
        ]
        best = min(readings, key=lambda reading: reading._contradicts(background).sum())
        wrong = best._contradicts(background)
        if wrong.any():
            raise InputError(
                f"The formula of {self.name!r} does not fit {wrong.sum():,} of the {len(wrong):,} "
                f"background rows. In the row at position {wrong.argmax()}, "
                f"{best._contradiction(background, int(wrong.argmax()))} Correct the formula or "
                "the rows, or declare a source's codes."
            )
        ways = (best, replace(best, halves=1))
        return max(ways, key=lambda reading: (reading.of(background) == held).sum())

    def check(self, values: Values) -> None:
        """Refuse rows that contradict the formula."""
        wrong = self._contradicts(values)
        if wrong.any():
            raise InputError(
                f"{self._contradiction(values, int(wrong.argmax()))} A column with a formula must "
                "agree with its sources as it does in the background."
            )

    def followed(self, values: Values) -> np.ndarray:
        """Return the column after a change. A row keeps its own value while that still fits."""
        return np.where(self._contradicts(values), self.of(values), values[self.name])

    def of(self, values: Values) -> np.ndarray:
        """Work the column out afresh, rounded as the background's is."""
        return self.as_held(*self._exact(values))

    def as_held(self, exact: np.ndarray, filled: np.ndarray) -> np.ndarray:
        """Round results as the background's are, but not the fixed values that are `filled` in."""
        if self.halves and self.decimals is not None:
            exact = np.where(filled, exact, exact * (1 + self.halves * self.slack))
        return self._rounded(exact, filled)

    def moved(self, values: Values, row: Values) -> np.ndarray:
        """Flag the rows in which a source differs from one row's."""
        own = self._numbers(row)
        same = [
            (held == own[name]) | (np.isnan(held) & np.isnan(own[name]))
            for name, held in self._numbers(values).items()
        ]
        return ~np.all(same, axis=0)

    def _contradicts(self, values: Values) -> np.ndarray:
        """Flag the rows whose value is neither the exact one, nor that one rounded."""
        held = values[self.name]
        exact, filled = self._exact(values)
        room = self.slack * (np.abs(np.where(np.isfinite(exact), exact, 0.0)) + self.size)
        room[filled] = 0.0
        # Programs round a half in different ways, so either neighbour will do there.
        rounded = [self._rounded(exact + side * room, filled) for side in (-1, 1)]
        with np.errstate(invalid="ignore"):
            fits = [(held == one) | (np.abs(held - one) <= room) for one in (exact, *rounded)]
        return ~(np.any(fits, axis=0) | (np.isnan(held) & np.isnan(exact)))

    def _exact(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the result before rounding, and the rows in which a fixed value stands for it."""
        exact = self.arithmetic.of_values(self._numbers(values))
        filled = np.zeros(len(exact), bool)
        for case, rows in self._cases(values).items():
            fill = self.cases.get(case, np.nan if any(x is not None for x in case) else None)
            if fill is not None:
                exact[rows] = fill
                filled[rows] = True
        return exact, filled

    def _rounded(self, exact: np.ndarray, filled: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            if self.decimals is not None:
                exact = np.where(filled, exact, np.round(exact, self.decimals))
            return exact.astype(self.dtype).astype(float)

    def _numbers(self, values: Values) -> dict[str, np.ndarray]:
        """Return copies of the sources as floats. The model may treat some as categories."""
        return {
            name: as_numbers(pd.Series(values[name], name=name)).copy()
            if values[name].dtype == object
            else values[name].astype(float)
            for name in self.sources
        }

    def _cases(self, values: Values) -> dict[Case, np.ndarray]:
        """Return the rows that have no plain result, by their case."""
        numbers = self._numbers(values)
        pairs = zip(numbers.values(), self.codes, strict=True)
        marks = [np.isnan(held) | np.isin(held, codes) for held, codes in pairs]
        odd = np.any([*marks, ~np.isfinite(self.arithmetic.of_values(numbers))], axis=0)
        found: dict[Case, list[int]] = {}
        for row in np.flatnonzero(odd).tolist():
            found.setdefault(tuple(_states(numbers, marks, row)), []).append(row)
        return {case: np.array(rows) for case, rows in found.items()}

    def _with_cases(self, background: Values) -> "ComputedColumn":
        """Learn each case: the arithmetic goes on regardless, or the commonest value stands in."""
        cases = self._cases(background)
        wrong = replace(self, cases=dict.fromkeys(cases))._contradicts(background)
        held = pd.Series(background[self.name])
        fills = {
            case: float(held[rows].value_counts(dropna=False).idxmax())
            if wrong[rows].any()
            else None
            for case, rows in cases.items()
        }
        return replace(self, cases=fills)

    def _contradiction(self, values: Values, row: int) -> str:
        numbers = self._numbers(values)
        given = [f"{name!r} is {_number(held[row])}" for name, held in numbers.items()]
        return (
            f"{self.name!r} is {_number(values[self.name][row])}, but {words.name(self.text)} is "
            f"{_number(self.of(values)[row])} where {words.series(given)}."
        )


def described(computed: Sequence[ComputedColumn]) -> list[str]:
    """Write the sentence that gives the formulas, if there are any."""
    if shown := [one.equation for one in computed if one.equation]:
        return [f"Computed from other columns: {'; '.join(shown)}."]
    return ["Some columns are computed from others."] if computed else []


def _states(numbers: Values, marks: list[np.ndarray], row: int) -> Iterator[float | str | None]:
    for held, marked in zip(numbers.values(), marks, strict=True):
        if marked[row]:
            yield "missing" if np.isnan(held[row]) else float(held[row])
        else:
            yield None


def _decimals(held: np.ndarray, dtype: np.dtype) -> int | None:
    """Return the fewest decimals that write all these values, if few do."""
    held = held[np.isfinite(held)]
    for decimals in range(_MOST_DECIMALS + 1):
        if np.allclose(held, np.round(held, decimals), rtol=2 * np.finfo(dtype).eps, atol=0):
            return decimals
    return None


def _number(value: Any) -> str:
    return "missing" if np.isnan(value) else repr(float(value)).removesuffix(".0")
