"""One raw column and its cells.

Cells are numbered: intervals, then levels, then "unseen", then the spellings of "missing".
A numeric column's levels are single numbers that the model treats apart from their neighbours,
and its declared codes.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.tables import is_missing
from whytree._errors import InputError

SPELLINGS = {"NaN": np.nan, "None": None, "NA": pd.NA}


def spelling_of(value: object) -> str:
    """Name the way in which a missing value is spelled."""
    return "None" if value is None else "NA" if value is pd.NA else "NaN"


class Dummy(NamedTuple):
    """One input column of a one-hot group."""

    category: str
    name: str
    position: int


@dataclass(frozen=True, eq=False)
class Column:
    """A column as users know it: one input column, or a one-hot group."""

    name: str
    position: int
    uppers: np.ndarray = field(default_factory=lambda: np.empty(0))  # intervals' last floats
    levels: tuple[Any, ...] = ()
    unseen: tuple[Any, ...] = ()  # a value that stands for all other categories, if there are any
    spellings: tuple[str, ...] = ()
    rejected: frozenset[int] = frozenset()  # cells for which the model raises an error
    closed: bool = False  # unseen categories are accepted, but cannot be enumerated
    partial: bool = False  # ... and the model may have been fitted on some of them
    spare: tuple[Any, ...] = ()  # the last levels, which only stand for unlisted ones like them
    tells_gaps: bool = False  # a step or the model may read None or pd.NA otherwise than NaN
    dummies: tuple[Dummy, ...] = ()  # for a group, "unseen" is the row in which none is set
    derived_by: str | None = None  # the step that computes it, if users do not give it
    codes: tuple[Any, ...] = ()  # the levels that the user declared to be names, and no quantities

    @cached_property
    def numeric(self) -> bool:
        """Whether the column holds numbers rather than categories."""
        return len(self.uppers) > 0

    @cached_property
    def dummy_names(self) -> tuple[str, ...]:
        """A group's input columns."""
        return tuple(dummy.name for dummy in self.dummies)

    @cached_property
    def unseen_cell(self) -> int:
        """The cell of unseen categories, if the column has one. The levels end here."""
        return len(self.uppers) + len(self.levels)

    @cached_property
    def missing_cell(self) -> int:
        """The first cell of missing values, if the column has any."""
        return self.unseen_cell + len(self.unseen)

    @cached_property
    def size(self) -> int:
        """The number of cells."""
        return self.missing_cell + len(self.spellings)

    @cached_property
    def lowers(self) -> np.ndarray:
        """The first float of each interval."""
        return np.concatenate([[-np.inf], np.nextafter(self.uppers[:-1], np.inf)])

    @cached_property
    def first_values(self) -> np.ndarray:
        """The first float of each interval, or the next if the first is a level of its own."""
        if not self.levels:
            return self.lowers
        is_level = np.isin(self.lowers, self.levels)
        return np.where(is_level, np.nextafter(self.lowers, np.inf), self.lowers)

    @cached_property
    def accepted(self) -> np.ndarray:
        """For each cell, whether the model takes it."""
        flags = np.ones(self.size, bool)
        flags[list(self.rejected)] = False
        return flags

    @cached_property
    def loose_values(self) -> np.ndarray:
        """One value for each cell that is no interval."""
        values = [*self.levels, *self.unseen, *(SPELLINGS[name] for name in self.spellings)]
        return np.fromiter(values, float if self.numeric else object, len(values))

    @cached_property
    def _level_cells(self) -> dict[Any, int]:
        return {level: len(self.uppers) + i for i, level in enumerate(self.levels)}

    @cached_property
    def _upper_list(self) -> list[float]:
        return self.uppers.tolist()

    def loose_cells(self, spelling: str | None) -> Sequence[int]:
        """List the cell of one spelling of missing or, for None, the levels and "unseen"."""
        if spelling is None:
            return range(len(self.uppers), self.missing_cell)
        return [self.missing_cell + i for i, name in enumerate(self.spellings) if name == spelling]

    def cell_of(self, value: Any) -> int:
        """Return the cell of a float, or of a category. A value the model rejects is an error."""
        try:
            cell = self.find(value)
        except (TypeError, ValueError):
            raise InputError(f"Column {self.name!r} cannot hold {value!r:.60}.") from None
        if cell < 0 or cell in self.rejected:
            raise self._refusal(value)
        return cell

    def find(self, value: Any) -> int:
        """Return a value's cell, even a rejected one, or -1 if it has none."""
        if is_missing(value):
            spelling = spelling_of(value)
            if spelling in self.spellings:
                return self.missing_cell + self.spellings.index(spelling)
            return self.missing_cell if self.spellings else -1
        if (cell := self._level_cells.get(value)) is not None:
            return cell
        if self.numeric:
            return self.interval_of(value)
        return self.unseen_cell if self.unseen else -1

    def interval_of(self, value: float) -> int:
        """Return the interval that holds a number. NumPy's search would give up the GIL."""
        return bisect_left(self._upper_list, value)

    def cells_of(self, values: np.ndarray) -> np.ndarray:
        """Return the cell of each value. Equal values, and gaps of one type, are looked up once."""
        if self.numeric:
            cells = self.uppers.searchsorted(values)
            gaps = np.isnan(values)
            if gaps.any():
                np.putmask(cells, gaps, self.cell_of(np.nan))
            if self.levels or self.rejected:
                odd = np.isin(values, self.levels) | ~self.accepted[cells]
                codes, distinct = pd.factorize(values[odd])
                cells[odd] = np.array([*map(self.cell_of, distinct.tolist())], np.intp)[codes]
            return cells
        codes, distinct = pd.factorize(values)
        cells = np.array([*map(self.cell_of, distinct), 0])[codes]
        absent = values[codes < 0].tolist()
        examples = dict(zip(map(type, absent), absent, strict=True))
        by_type = {kind: self.cell_of(gap) for kind, gap in examples.items()}
        cells[codes < 0] = [*map(by_type.get, map(type, absent))]
        return cells

    def _refusal(self, value: Any) -> InputError:
        if is_missing(value):
            return InputError(
                f"Column {self.name!r} is missing ({spelling_of(value)}), which the model or the "
                "background's column type does not allow. Fill it in, or add an imputer."
            )
        if self.numeric:
            return InputError(
                f"Column {self.name!r} holds {value!r}, for which the model raises an error. A "
                "step such as a logarithm takes only some numbers."
            )
        if self.closed and self.levels == self.codes:
            return InputError(
                f"Column {self.name!r} holds {value!r:.60}, which is none of its codes. Add it to "
                "them or, if it is a quantity, add such a row to the background."
            )
        cause = "cannot be proved for" if self.closed else "does not accept"
        remedy = " For CatBoost or skrub, add it to the background." if self.closed else ""
        return InputError(
            f"Column {self.name!r} holds {value!r:.60}, and the model {cause} a category that it "
            f"has not seen. Check the spelling.{remedy}"
        )
