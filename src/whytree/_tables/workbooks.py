"""Open a table by its ending: a CSV file with its own separator, Parquet, or a workbook."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa

from whytree import _limits
from whytree._errors import InputError, listing
from whytree._tables.tables import CsvDialect, CsvTable, Line, ParquetTable, TableFile, is_parquet

_SEPARATORS = ",;\t|"


class _Number(str):
    """The text of a cell that is stored as a number, so that its decimal mark is in no doubt."""


class WorkbookTable(TableFile):
    """The first visible sheet of an .xlsx file. Those of one column, such as notes, come last."""

    def __init__(self, path: Path, dialect: CsvDialect) -> None:
        self.path, self.dialect, self.files = path, dialect, [path]
        with self._opened() as book:
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            firsts = {sheet.title: next(self._records(sheet), None) for sheet in visible}
        headers = {title: first[1] for title, first in firsts.items() if first is not None}
        if not headers:
            raise InputError(f"{path} is empty. It needs a header and rows.")
        self._title, *self._others = sorted(headers, key=lambda title: len(headers[title]) == 1)
        self.header = headers[self._title]
        self.types = [pa.string()] * len(self.header)
        if len(alike := [title for title in headers if headers[title] == self.header]) > 1:
            raise InputError(
                f"The sheets {listing(alike)} of {path} have the same columns. Save the one that "
                "you mean as a file of its own, or hide the others."
            )
        self._check_formulas()

    def lines(self) -> Iterator[Line]:
        """Read the rows from the start."""
        with self._opened() as book:
            for row, (line, cells) in enumerate(islice(self._records(book[self._title]), 1, None)):
                yield Line(row, line, cells + [""] * (len(self.header) - len(cells)))

    def header_advice(self) -> str:
        """Name what mends a misread header."""
        advice = " If a title stands above the header, pass --skip-rows."
        if self._others:
            advice += f" Only the sheet {self._title!r} is read. Hide it to read the next."
        return advice

    def _records(self, sheet: Any) -> Iterator[tuple[int, list[str]]]:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table
        first = self.dialect.skip_rows + 1
        for line, values in enumerate(sheet.iter_rows(min_row=first, values_only=True), first):
            cells = [_text(value, self.dialect.decimal) for value in values]
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield line, cells

    def _check_formulas(self) -> None:
        """Refuse formulas that no spreadsheet has computed, since they would read as missing."""
        with self._opened() as values, self._opened(formulas=True) as formulas:
            sheets = values[self._title], formulas[self._title]
            for sheet in sheets:
                sheet.reset_dimensions()
            for pair in zip(*(sheet.iter_rows() for sheet in sheets), strict=True):
                for result, cell in zip(*pair, strict=True):
                    if cell.data_type == "f" and result.value is None and result.data_type == "n":
                        raise InputError(
                            f"Cell {cell.coordinate} of {self.path} holds a formula without its "
                            "value. Open the file in a spreadsheet, and save it again."
                        )

    @contextmanager
    def _opened(self, *, formulas: bool = False) -> Iterator[Any]:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = openpyxl.load_workbook(self.path, read_only=True, data_only=not formulas)
            with closing(book):
                yield book
        except InputError:
            raise
        except Exception as error:  # a damaged file fails in zip, in XML or in openpyxl
            raise InputError(
                f"Cannot read {self.path} as an Excel workbook: {error}. Save it again, without a "
                "password, as .xlsx or CSV."
            ) from error


def _text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return _Number(repr(value).replace(".", decimal))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def open_table(path: Path, dialect: CsvDialect) -> TableFile:
    """Open a CSV file, perhaps gzipped, an Excel workbook, or a Parquet file or folder."""
    (table,) = open_tables([path], dialect)
    return table


def open_tables(paths: list[Path], dialect: CsvDialect) -> list[TableFile]:
    """Open tables that share one set of flags, although they may not come from one program.

    A header that its separator does not split is tried with the other usual ones, unless `--sep`
    was meant for it. Among files that differ, a decimal comma is not for the comma-separated.
    """
    tables = [_open(path, dialect) for path in paths]
    if dialect.sep is None or any(len(table.header) > 1 for table in tables):
        tables = [*map(_with_own_separator, tables)]
    if len({table.sep for table in tables if isinstance(table, CsvTable)}) > 1:
        for table in tables:
            if isinstance(table, CsvTable) and table.sep == table.dialect.decimal == ",":
                table.dialect = replace(table.dialect, decimal=".", decimal_given=False)
    for table in tables:
        _limits.check_limit(f"columns in {table.path}", len(table.header), _limits.COLUMNS)
    return tables


def _open(path: Path, dialect: CsvDialect) -> TableFile:
    if not path.is_file() and not path.is_dir():
        cause = "is not a regular file. Save it first" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}.")
    if is_parquet(path):
        return ParquetTable(path, dialect)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        # DROP  # openpyxl is slow to import

        return WorkbookTable(path, dialect)
    if path.suffix.lower() in (".xls", ".ods", ".zip", ".json", ".jsonl"):
        raise InputError(
            f"whytree reads CSV and Parquet tables, and .xlsx files. Save {path} as one of them."
        )
    return CsvTable(path, dialect)


def _with_own_separator(table: TableFile) -> TableFile:
    if not isinstance(table, CsvTable) or len(table.header) > 1:
        return table
    marks = [mark for mark in _SEPARATORS if mark in table.header[0]]
    if len(marks) != 1:  # with several, a message names --sep
        return table
    return CsvTable(table.path, replace(table.dialect, sep=marks[0]))
