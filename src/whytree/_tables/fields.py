"""Turn a file's cells into the values that a model takes. A column's type is fixed beforehand.

A cell such as 77.900 may be a decimal or a grouped number. `check_decimal_marks` refuses a table
in which nothing settles that.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from whytree._columns.tables import is_missing
from whytree._errors import InputError
from whytree._tables.tables import CsvDialect, Line, TableFile, folded

# The spellings that pandas reads as missing, so that a model trained through it never saw them.
MISSING_WORDS = frozenset(
    {
        "NA",
        "N/A",
        "n/a",
        "#N/A",
        "#NA",
        "<NA>",
        "NaN",
        "nan",
        "-NaN",
        "-nan",
        "NULL",
        "null",
        "None",
    }
)
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII | re.IGNORECASE)
_TEXT = pd.Series([""]).dtype  # as pandas reads text, so that fingerprints agree with Python's
_SMALL_INTEGERS = (pa.int8(), pa.int16(), pa.uint8(), pa.uint16())
_SWAP_MARKS = str.maketrans(",.", ".,")

_DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")  # as in 77.900
# Only a file with decimal commas holds these: 12,5 and 1.234,5 and 1.234.567.
_WITH_DECIMAL_COMMA = re.compile(r"[+-]?([\d.]*,\d+|\d{1,3}(\.\d{3}){2,})")
_ENOUGH_POINTS = 20  # to settle a column without reading on
_TYPICAL_ROWS = 10_000
_SLACK = 2  # the factor by which a plausible value may lie outside the typical ones


def number_of(text: str, decimal: str) -> float | None:
    """Return the float nearest to a decimal number, or None for any other text."""
    if decimal == ",":
        text = text.translate(_SWAP_MARKS)
    return float(text) if _NUMBER.fullmatch(text) else None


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

    def parse(self, cell: Any, dialect: CsvDialect) -> Any:
        """Return a cell's value, which is NaN if it is missing."""
        if self.levels is None:
            return self._number(cell, dialect)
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
            code = self._number(cell, dialect)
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

    def _number(self, cell: Any, dialect: CsvDialect) -> float:
        if isinstance(cell, str) and cell.strip() not in dialect.missing:
            number = number_of(cell.strip(), dialect.decimal)
            if number is not None:
                return number
        if is_gap(cell, dialect) or str(cell).strip() in MISSING_WORDS:
            return math.nan
        if isinstance(cell, int | float | Decimal):
            return float(cell)
        text = str(cell).strip()
        other = "," if dialect.decimal == "." else "."
        if number_of(text, other) is not None:
            remedy = f"If {other!r} is its decimal mark, pass --decimal {other!r}"
            remedy += "; if it groups thousands, save the numbers without it"
        elif any(map(str.isdigit, text)) and not text.startswith("#"):  # as in #DIV/0!
            remedy = "Save plain numbers such as -1200, without units or grouped thousands"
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
    unseen: Counter[tuple[str, Any]] = field(default_factory=Counter)  # by column and category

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

    def parse(self, line: Line) -> list[Any]:
        """Return one row's values."""
        self._check_width(line)
        dialect = self.table.dialect
        pairs = zip(self.fields, self.positions, strict=True)
        return [one.parse(line.cells[position], dialect) for one, position in pairs]

    def count_unseen(self, values: Sequence[Any]) -> None:
        """Tally a row's categories that are not among the levels."""
        for one, value in zip(self.fields, values, strict=True):
            if one.levels and value == value and value not in one.known:
                self.unseen[one.name, value] += 1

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
        if len(line.cells) < width or any(map(str.strip, line.cells[width:])):
            advice = self.table.header_advice() if line.row == 0 else ""
            raise InputError(
                f"It has {len(line.cells)} cells, but the header has {width}. Keep a separator for "
                f"each empty cell, and quote text that holds one.{advice}"
            )


def row_error(table: TableFile, line: Line, cause: object) -> InputError:
    """Return the error that stops a run at a bad row."""
    return InputError(f"{line.place()} of {table.path}: {cause}")


@dataclass
class _Marks:
    """What the cells of one column say of their decimal mark."""

    field: Field
    position: int
    points: int = 0  # as in 0.125 and 1.5
    commas: int = 0
    doubtful: int = 0
    first: Line | None = None  # of the doubtful
    least: float = math.inf
    most: float = 0.0
    whole: bool = True

    def add(self, line: Line, text: str) -> None:
        if _DOUBTFUL.fullmatch(text):
            size = abs(float(text))
            self.doubtful += 1
            self.first = self.first or line
            self.least = min(self.least, size)
            self.most = max(self.most, size)
            self.whole &= size.is_integer()
        elif _WITH_DECIMAL_COMMA.fullmatch(text):
            self.commas += 1
        elif number_of(text, ".") is not None:
            self.points += 1

    @property
    def settled(self) -> bool:
        return self.points >= _ENOUGH_POINTS and not self.commas


def check_decimal_marks(readers: Sequence[Reader], beside: TableFile | None = None) -> None:
    """Refuse a table with a doubtful decimal mark. `beside` has the same columns, as a guide."""
    columns = _marks(readers)
    for column in columns:
        if column.first is None or column.settled or column.points > column.doubtful:
            continue
        if not _has_decimal_points(column, columns, beside):
            text = column.first.cells[column.position].strip()
            raise row_error(
                readers[0].table,
                column.first,
                f"Column {column.field.name!r} holds {text!r}, which could be {float(text):g} or "
                f"{text.replace('.', '')}. If '.' is its decimal mark, pass --decimal '.'; if it "
                "groups thousands, save the numbers without it.",
            )


def _has_decimal_points(column: _Marks, columns: list[_Marks], beside: TableFile | None) -> bool:
    """Judge by the other table, else by the column's own cells, else by the other columns."""
    witnesses = [column] if column.points or column.commas else columns
    lead = sum(one.points - one.commas for one in witnesses)
    verdict = None if beside is None or lead < 0 else _judged_by(beside, column)
    return lead > 0 if verdict is None else verdict


def _marks(readers: Sequence[Reader]) -> list[_Marks]:
    table = readers[0].table
    columns = [
        _Marks(one, position)
        for reader in readers
        for one, position in zip(reader.fields, reader.positions, strict=True)
        if one.takes_numbers and _may_be_text(table.types[position])
    ]
    if table.dialect.decimal_given or not columns:
        return []
    unsettled = columns
    for line in table.lines():
        for column in unsettled:
            cell = line.cell(column.position)
            if type(cell) is str and ("." in cell or "," in cell):  # a workbook's number is no str
                column.add(line, cell.strip())
        if line.row % _ENOUGH_POINTS == 0:
            unsettled = [column for column in unsettled if not column.settled]
            if not unsettled:
                break
    return columns


def _may_be_text(stored: pa.DataType) -> bool:
    return not (pa.types.is_primitive(stored) or pa.types.is_decimal(stored))


def _judged_by(table: TableFile, column: _Marks) -> bool | None:
    """Say whether the cells fit another table only as decimals (True) or only as thousands."""
    if folded(column.field.name) not in map(folded, table.header):  # a target
        return None
    position = table.position(column.field.name, "the model")
    sizes = []
    sure = []  # the sizes of the cells that are not doubtful
    for line in table.sample(_TYPICAL_ROWS, 0)[0]:
        with suppress(InputError, IndexError):  # a bad row is reported where it is used
            cell = line.cells[position]
            if math.isfinite(size := abs(column.field.parse(cell, table.dialect))):
                sizes.append(size)
                if not (type(cell) is str and _DOUBTFUL.fullmatch(cell.strip())):
                    sure.append(size)
    fractions = any(size % 1 for size in sure)
    if not sure or (len(sure) < len(sizes) and not fractions):  # it is as doubtful
        return None
    as_decimals = column.most >= min(sizes) / _SLACK and (fractions or column.whole)
    if column.least * 1000 <= max(sizes) * _SLACK:
        return None if as_decimals else False
    return True if as_decimals and fractions else None
