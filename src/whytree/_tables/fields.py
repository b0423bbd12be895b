"""Turn a file's cells into the values that a model takes. A column's type is fixed beforehand."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from whytree._columns.tables import is_missing
from whytree._errors import InputError
from whytree._tables.header import fits
from whytree._tables.notation import MISSING_WORDS, OTHER_MARK, number_of
from whytree._tables.tables import CsvDialect, Line, NumberText, TableFile, folded

_TEXT = pd.Series([""]).dtype  # as pandas reads text, so that fingerprints agree with Python's
_SMALL_INTEGERS = (pa.int8(), pa.int16(), pa.uint8(), pa.uint16())


def is_gap(cell: Any, dialect: CsvDialect) -> bool:
    """Say whether a cell is missing in any kind of column."""
    if isinstance(cell, str):
        return not cell.strip() or cell.strip() in dialect.missing
    return is_missing(cell)


@dataclass(frozen=True)
class Field:
    """A column of numbers or, if it has levels, of categories."""

    name: str
    levels: tuple[Any, ...] | None = None
    native: bool = False  # the model wants pandas' category type
    advice: str = ""  # another way out of a cell that is no number

    def parse(self, cell: Any, dialect: CsvDialect, decimal: str = ".") -> Any:
        """Return a cell's value, which is NaN if it is missing."""
        if self.levels is None:
            return self._number(cell, dialect, decimal)
        if isinstance(cell, list | dict):
            raise InputError(f"Column {self.name!r} cannot hold {cell!r:.60}.")
        if cell in self.known and cell not in dialect.missing:
            return self.known[cell]
        if is_gap(cell, dialect):
            return math.nan
        text = str(cell).strip()
        if folded(text) in self._alike and text not in MISSING_WORDS:
            return self.known.get(text, self._alike[folded(text)])
        if text in MISSING_WORDS:
            hashed = self.native and not self.levels  # CatBoost, which takes no missing category
            return text if hashed else self.known.get(text, math.nan)
        if self._coded:
            code = self._number(cell, dialect, decimal)
            return self.known.get(code, int(code) if code.is_integer() else code)
        return text

    def series(self, values: Sequence[Any], stored: pa.DataType) -> pd.Series:
        """Return parsed values in the type that the model was most likely fitted on."""
        if self.levels is None:
            numbers = pd.Series(values, dtype=np.float64)
            # Narrow types change how a scaler rounds. pandas widens integers that have gaps.
            narrow = stored == pa.float32() or (stored in _SMALL_INTEGERS and not numbers.hasnans)
            return numbers.astype(stored.to_pandas_dtype()) if narrow else numbers
        series = pd.Series(values, dtype=object)
        if self.native:
            levels = dict.fromkeys([*self.levels, *series.dropna()])
            return series.astype(pd.CategoricalDtype(list(levels)))
        if all(isinstance(level, str) for level in self.levels):
            return series.astype(_TEXT)
        return series.infer_objects() if self._coded else series

    @property
    def takes_numbers(self) -> bool:
        """Whether its cells are read as numbers, which may be codes of categories."""
        return self.levels is None or self._coded

    @cached_property
    def known(self) -> dict[Any, Any]:
        """Each level under itself, so that a value that equals it finds the model's own."""
        return {level: level for level in self.levels or ()}

    @cached_property
    def _alike(self) -> dict[str, Any]:
        """The levels that their folded text tells apart."""
        counts = Counter(folded(str(level)) for level in self.known)
        return {folded(str(x)): x for x in self.known if counts[folded(str(x))] == 1}

    @cached_property
    def _coded(self) -> bool:
        return bool(self.levels) and all(isinstance(level, int | float) for level in self.known)

    def _number(self, cell: Any, dialect: CsvDialect, decimal: str) -> float:
        if isinstance(cell, str) and cell.strip() not in dialect.missing:
            number = number_of(cell.strip(), "." if isinstance(cell, NumberText) else decimal)
            if number is not None:
                return number
        if is_gap(cell, dialect) or str(cell).strip() in MISSING_WORDS:
            return math.nan
        if isinstance(cell, int | float | Decimal):
            return float(cell)
        text = str(cell).strip()
        if number_of(text, OTHER_MARK[decimal]) is not None:
            remedy = f"Correct it, since the column's decimal mark is {decimal!r}"
        elif any(map(str.isdigit, text)) and not text.startswith("#"):  # as in #DIV/0!
            remedy = "Save plain numbers such as -1200, without units or brackets"
        else:
            remedy = f"Correct it, or pass --missing {text[:60]!r} if it stands for no value"
        raise InputError(
            f"Column {self.name!r} must hold numbers, but it holds {text[:60]!r}. "
            f"{remedy}.{self.advice}"
        )


@dataclass(frozen=True)
class Reader:
    """Some of a table's columns, with their types."""

    table: TableFile
    fields: Sequence[Field]
    positions: Sequence[int]
    # Counts of rows: by column and category, and by column, cell and the level that it became.
    unseen: Counter[tuple[str, Any]] = field(default_factory=Counter)
    respelled: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    @classmethod
    def of(cls, table: TableFile, fields: Sequence[Field]) -> "Reader":
        """Find the fields in a table, by name."""
        positions = [table.position(one.name, "the model") for one in fields]
        for position, count in Counter(positions).items():
            if count > 1:
                raise InputError(
                    f"The column {table.header[position]!r} of {table.path} could be several of "
                    "the model's. Spell the header exactly as the model does."
                )
        return cls(table, fields, positions)

    @classmethod
    def at(cls, table: TableFile, positions: Sequence[int], levels: Iterable[Any] = ()) -> "Reader":
        """Take columns under the table's own names. Those without `levels` hold numbers."""
        pairs = zip_longest(positions, levels)
        return cls(table, [Field(table.header[i].strip(), known) for i, known in pairs], positions)

    def parse(self, line: Line) -> list[Any]:
        """Return one row's values."""
        self._check_width(line)
        table = self.table
        return [
            one.parse(line.cells[position], table.dialect, table.decimals.get(position, "."))
            for one, position in zip(self.fields, self.positions, strict=True)
        ]

    def count_odd(self, line: Line, values: Sequence[Any]) -> None:
        """Tally a row's categories that are no level, or are one in another spelling."""
        for one, position, value in zip(self.fields, self.positions, values, strict=True):
            if not one.levels or value != value:
                continue
            cell = line.cells[position]
            if value not in one.known:
                self.unseen[one.name, value] += 1
            elif isinstance(value, str) and isinstance(cell, str) and cell != value:
                self.respelled[one.name, cell, value] += 1

    def forget_odd(self) -> None:
        """Start that tally again."""
        self.unseen.clear()
        self.respelled.clear()

    def frame(self, lines: Iterable[Line], *, skip_bad: bool = False) -> pd.DataFrame:
        """Return a frame of rows, with their numbers as its index."""
        rows = {}
        for line in lines:
            try:
                rows[line.row] = self.parse(line)
            except InputError as error:
                if not skip_bad:
                    raise row_error(self.table, line, error) from error
        columns = {
            one.name: one.series([values[i] for values in rows.values()], self.table.types[at])
            for i, (one, at) in enumerate(zip(self.fields, self.positions, strict=True))
        }
        return pd.DataFrame(columns).set_axis(list(rows))

    def _check_width(self, line: Line) -> None:
        """Refuse a row whose cells cannot be lined up with the header."""
        width = len(self.table.header)
        if not fits(line.cells, width):
            advice = self.table.header_advice() if line.row == 0 else ""
            raise InputError(
                f"It has {len(line.cells)} cells, but the header has {width}. Keep a separator for "
                f"each empty cell, and quote text that holds one.{advice}"
            )


def row_error(table: TableFile, line: Line, cause: object) -> InputError:
    """Return the error that stops a run at a bad row."""
    return InputError(f"{line.place()} of {table.path}: {cause}")
