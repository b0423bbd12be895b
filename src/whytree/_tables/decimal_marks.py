"""Settle each column's decimal mark, since 77.900 and 1,234 may be decimals or grouped numbers.

The column's other cells tell, or the other columns, or the values of another table. If nothing
does, or if they disagree, the table is refused.
"""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa

from whytree._errors import InputError
from whytree._tables.fields import Field, Reader, row_error
from whytree._tables.notation import OTHER_MARK, number_of
from whytree._tables.tables import Line, TableFile, folded, note

_ENOUGH = 20  # cells that show a mark, to outweigh any other table
_TYPICAL_ROWS = 10_000
_SLACK = 2  # the factor by which a plausible value may lie outside the typical ones
_NEAR_THOUSANDS = 100


@dataclass
class _Column:
    """What the cells of one column say of their decimal mark."""

    name: str
    position: int
    plain: bool = False  # it began with enough decimal points, so only commas are worth a look
    sure: Counter[str] = field(default_factory=Counter)  # by decimal mark: 0.125 or 1.234,5
    largest: float = 0.0  # of those
    doubtful: Counter[str] = field(default_factory=Counter)  # by the one mark that they hold
    first: dict[str, Line] = field(default_factory=dict)  # of those, by mark
    least: float = math.inf  # of those, as decimals
    most: float = 0.0
    whole: bool = True

    def add(self, line: Line) -> None:
        cell = line.cell(self.position)
        if type(cell) is not str:  # such as a workbook's number
            return
        if "," not in cell and (self.plain or "." not in cell):
            return
        read = {mark: number_of(cell.strip(), mark) for mark in OTHER_MARK}
        sizes = {mark: abs(number) for mark, number in read.items() if number is not None}
        if len(sizes) == 1:
            self.sure.update(sizes.keys())
            self.largest = max(self.largest, *sizes.values())
            self.plain |= self.sure == {".": _ENOUGH}
        elif sizes:
            mark = "," if "," in cell else "."
            self.doubtful[mark] += 1
            self.first.setdefault(mark, line)
            self.least = min(self.least, sizes[mark])
            self.most = max(self.most, sizes[mark])
            self.whole &= sizes[mark].is_integer()

    def is_clear(self) -> bool:
        """Say whether enough cells show their mark to speak for the doubtful ones."""
        return self.sure.total() >= min(_ENOUGH, self.doubtful.total())

    def leading(self) -> set[str]:
        """Return the decimal mark of most cells that show one."""
        return {"."} if self.plain else {mark for mark, _ in self.sure.most_common(1)}


def settle_decimal_marks(readers: Sequence[Reader], beside: TableFile | None = None) -> None:
    """Record the decimal marks in the readers' table. `beside` has typical values, as a guide."""
    table = readers[0].table
    columns = [
        _Column(one.name, position)
        for reader in readers
        for one, position in zip(reader.fields, reader.positions, strict=True)
        if one.takes_numbers and _may_be_text(table.types[position])
    ]
    for line in table.lines() if columns else ():
        for column in columns:
            column.add(line)
    given = table.dialect.decimal
    usual = {mark for column in columns for mark in column.leading()}
    usual.update(table.decimals.values())  # of the columns that were read earlier
    if given is not None:
        usual.add(given)
    typical = []
    if beside is not None and any(column.doubtful for column in columns):
        typical = beside.sample(_TYPICAL_ROWS, 0)[0]
    for column in columns:
        if not column.doubtful and not column.sure:
            continue
        if usual == {given}:
            marks = set(usual)
        elif not column.doubtful:
            marks = column.leading()
        else:
            marks = _likely_marks(column, usual, _sizes(beside, typical, column.name))
            if given is not None and column.sure and not column.is_clear():
                marks &= {given}
        # Where some cells show a mark to be decimal, it cannot be trusted to group the others.
        marks -= {OTHER_MARK[mark] for mark in column.doubtful if mark in column.sure}
        if len(marks) != 1:
            raise _doubt(table, column)
        (mark,) = marks
        table.decimals[column.position] = mark
        if mark != given and (first := column.first.get(OTHER_MARK[mark])):
            text = first.cells[column.position].strip()
            note(f"In {column.name!r} of {table.path}, {text} is read as {_digits(text)}.")


def _may_be_text(stored: pa.DataType) -> bool:
    return not (pa.types.is_primitive(stored) or pa.types.is_decimal(stored))


def _likely_marks(column: _Column, usual: set[str], sizes: list[float]) -> set[str]:
    """Return the decimal marks that both the file and another table's values allow."""
    marks = column.leading() or usual or set(OTHER_MARK)
    if column.sure and column.largest < _NEAR_THOUSANDS:  # a 1,234 among these is rather a slip
        marks = marks - {OTHER_MARK[mark] for mark in column.doubtful}
    if column.is_clear() or not sizes or len(column.doubtful) > 1:
        return marks
    (held,) = column.doubtful
    fractions = any(size % 1 for size in sizes)
    plausible = set()
    if column.most >= min(sizes) / _SLACK and (fractions or column.whole):
        plausible.add(held)
    if column.least * 1000 <= max(sizes) * _SLACK:
        plausible.add(OTHER_MARK[held])
    return marks & plausible if plausible else marks


def _sizes(table: TableFile | None, lines: list[Line], name: str) -> list[float]:
    """Return the sizes of a column's values in another table, unless they are in doubt too."""
    if table is None or not lines or folded(name) not in map(folded, table.header):
        return []
    position = table.position(name, "the model")
    column = _Column(name, position)
    for line in lines:
        column.add(line)
    known = table.decimals.get(position) or min(column.leading(), default=None)
    if column.doubtful and known is None:
        return []
    decimal = known or "."
    numbers = Field(name)
    sizes = []
    for line in lines:
        with suppress(InputError):  # a bad row is reported where it is used
            sizes.append(abs(numbers.parse(line.cell(position), table.dialect, decimal)))
    return list(filter(math.isfinite, sizes))


def _digits(text: str) -> str:
    return text.replace(",", "").replace(".", "")


def _doubt(table: TableFile, column: _Column) -> InputError:
    mark = min(column.doubtful, key=column.doubtful.__getitem__)
    line = column.first[mark]
    text = line.cells[column.position].strip()
    remedy = (
        f"If {mark!r} is its decimal mark, pass --decimal {mark!r}; if it groups thousands, "
        f"pass --decimal {OTHER_MARK[mark]!r}."
    )
    if len(column.sure) > 1:
        remedy = "Its other cells have both decimal marks. Write them all with one."
    elif table.dialect.decimal is not None:
        remedy = "Other cells disagree with --decimal. Write all numbers with one decimal mark."
    return row_error(
        table,
        line,
        f"Column {column.name!r} holds {text!r}, which could be {number_of(text, mark):g} or "
        f"{_digits(text)}. {remedy}",
    )
