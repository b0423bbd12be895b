"""One column's what-if curve, as plain data."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.columns import spelling_of
from whytree._columns.observed import Distribution
from whytree._columns.tables import as_number, is_missing
from whytree._errors import InputError
from whytree._render.strips import NO_BACKGROUND
from whytree._stored.codec import NOT_STORED, Stored
from whytree._stored.values import Cell, Prediction

UNSEEN = "unseen"


class LevelAnswer(NamedTuple):
    """What the model gives for a category, a code or a missing value."""

    value: Cell
    stands_for: str | None  # in place of a value: UNSEEN, or a spelling of missing
    number: float | None
    answer: Prediction


@dataclass(frozen=True, repr=False)
class Curve:
    """What the model gives for one row as one column changes, with all others held.

    Attributes
    ----------
    feature : str
    cuts : tuple of float
        Where the steps of a numeric column meet. A cut belongs to the step below it.
    numbers : tuple
        Each step's probability or number: one more than there are cuts, or none for a column of
        categories. None if the model has no probability to follow, or the step has no answer.
    answers : tuple
        Each step's class or number. None where the model rejects the values or, behind a step
        that mixes columns, where they were not tried.
    levels : tuple
        For each category, code and missing value: its `value`, or else what it `stands_for`
        ("unseen", "NaN", "None" or "NA"), and its `number` and `answer`.
    value : object
        The row's own value. None if it is missing, or was not stored.
    """

    feature: str
    cuts: tuple[float, ...]
    numbers: tuple[float | None, ...]
    answers: tuple[Prediction, ...]
    levels: tuple[LevelAnswer, ...]
    value: Annotated[Cell, Stored(personal=True)] = field(default=None, compare=False)
    _rows: Annotated[Distribution, NOT_STORED] = field(default=NO_BACKGROUND, compare=False)
    # Behind a step that mixes columns, it sends values that were not tried through that step.
    _ask: Annotated[Callable[[Any], Any] | None, NOT_STORED] = field(default=None, compare=False)
    # The background's least and greatest number.
    _ends: Annotated[tuple[float, float] | None, NOT_STORED] = field(default=None, compare=False)

    def __repr__(self) -> str:
        return self.to_frame().to_string(index=False, max_rows=30)

    def _fault(self) -> str | None:
        steps = len(self.cuts) + bool(self.cuts or self.answers)
        fits = len(self.numbers) == len(self.answers) == steps
        return None if fits else f"the steps of {self.feature!r:.60} do not match their cuts"

    def _observed(self) -> "Curve":
        """Return the curve without the steps and categories beyond the background's."""
        if self._ends is None:
            counts = zip(self._rows.categories, self._rows.counts, strict=False)
            absent = {value for value, count in counts if not count} - {self.value}
            return replace(self, levels=tuple(x for x in self.levels if x.value not in absent))
        first, last = (bisect_left(self.cuts, end) for end in self._ends)
        steps = slice(first, last + 1)
        cuts = self.cuts[first:last]
        return replace(self, cuts=cuts, numbers=self.numbers[steps], answers=self.answers[steps])

    def at(self, values: Iterable[Any]) -> np.ndarray:
        """Return the model's probability or number for some values of the column.

        It is the library's own, but for rounding in the last digits. A classifier whose
        probabilities whytree cannot follow, such as a hard vote, gives its classes.

        Parameters
        ----------
        values : list
            Numbers or categories. None is a missing value.

        Returns
        -------
        numpy.ndarray
        """
        given = values if pd.api.types.is_list_like(values) else [values]
        return np.array([*map(self._at, given)])

    def _at(self, value: Any) -> Any:
        if self.answers:
            value = as_number(value, self.feature)
        number, answer = self._step(value)
        if answer is not None:
            return answer if number is None else number
        found = self._ask(value) if self._ask else None
        if found is None:
            raise InputError(
                f"There is no answer for {value!r:.60} in {self.feature!r}. The model does not "
                "take that value, or it was not tried before the result was stored."
            )
        return found

    def _step(self, value: Any) -> tuple[float | None, Any]:
        """Return the number and the answer for a value."""
        if is_missing(value):
            found = [level for level in self.levels if level.stands_for == spelling_of(value)]
            found += [level for level in self.levels if level.stands_for not in (None, UNSEEN)]
        else:
            found = [x for x in self.levels if x.stands_for is None and x.value == value]
            found += [level for level in self.levels if level.stands_for == UNSEEN]
            if self.answers and not found:
                step = bisect_left(self.cuts, value)
                return self.numbers[step], self.answers[step]
        return (found[0].number, found[0].answer) if found else (None, None)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each step and level that has an answer.

        Returns
        -------
        pandas.DataFrame
            A step holds the values `above` one number, `up_to` another. A level has a `value`,
            or what it `stands_for`. Each has a `number` and an `answer`.
        """
        ends = [-np.inf, *self.cuts, np.inf]
        steps = zip(ends, ends[1:], self.numbers, self.answers, strict=False)
        rows = [(low, high, None, None, *given) for low, high, *given in steps]
        rows += [(np.nan, np.nan, *level) for level in self.levels]
        names = ["above", "up_to", *LevelAnswer._fields]
        return pd.DataFrame([row for row in rows if row[-1] is not None], columns=names)
