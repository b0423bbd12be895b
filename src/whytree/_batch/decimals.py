"""Refuse a number such as 77.900, unless something shows whether it means 77.9 or 77900."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from whytree._batch.fields import Field, Reader, number_of, row_error
from whytree._batch.tables import Line, Table, folded
from whytree._errors import InputError

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
# Only a file with decimal commas holds these: 12,5 and 1.234,5 and 1.234.567.
_WITH_DECIMAL_COMMA = re.compile(r"[+-]?([\d.]*,\d+|\d{1,3}(\.\d{3}){2,})")
_ENOUGH_POINTS = 20  # to settle a column without reading on
_TYPICAL_ROWS = 10_000
_SLACK = 2  # the factor by which a plausible value may lie outside the typical ones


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
        if _EITHER.fullmatch(text):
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


def check_decimal_marks(readers: Sequence[Reader], beside: Table | None = None) -> None:
    """Search all of one table's rows for what decides. `beside` is another with its columns."""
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


def _has_decimal_points(column: _Marks, columns: list[_Marks], beside: Table | None) -> bool:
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
            cell = line.cells[column.position] if column.position < len(line.cells) else None
            if type(cell) is str and ("." in cell or "," in cell):  # a workbook's number is no str
                column.add(line, cell.strip())
        if line.row % _ENOUGH_POINTS == 0:
            unsettled = [column for column in unsettled if not column.settled]
            if not unsettled:
                break
    return columns


def _may_be_text(stored: pa.DataType) -> bool:
    return not (pa.types.is_primitive(stored) or pa.types.is_decimal(stored))


def _judged_by(table: Table, column: _Marks) -> bool | None:
    """Say whether only decimals, or only thousands, resemble another table's values."""
    if folded(column.field.name) not in map(folded, table.header):  # a target
        return None
    position = table.position(column.field.name, "the model")
    sizes, sure = [], []
    for line in table.sample(_TYPICAL_ROWS, 0)[0]:
        with suppress(InputError, IndexError):  # a bad row is reported where it is used
            cell = line.cells[position]
            if math.isfinite(size := abs(column.field.parse(cell, table.dialect))):
                sizes.append(size)
                if not (type(cell) is str and _EITHER.fullmatch(cell.strip())):
                    sure.append(size)
    fractions = any(size % 1 for size in sure)
    if not sure or (len(sure) < len(sizes) and not fractions):  # it is as doubtful
        return None
    as_decimals = column.most >= min(sizes) / _SLACK and (fractions or column.whole)
    if column.least * 1000 <= max(sizes) * _SLACK:
        return None if as_decimals else False
    return True if as_decimals and fractions else None
