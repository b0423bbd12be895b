"""CSV files, Parquet and workbooks, each as a header and a stream of rows.

The cells of CSV files and workbooks are still text here.
"""

import codecs
import csv
import gzip
import heapq
import random
import unicodedata
import warnings
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.dataset

from whytree import _limits
from whytree._errors import InputError, first_line, listing

_PARQUET_BATCH = 1024
_SEPARATORS = ",;\t|"
_TITLE_ADVICE = " If a title stands above the header, pass --skip-rows."


@dataclass(frozen=True)
class CsvDialect:
    """How a CSV file is written."""

    sep: str | None = None  # by default a tab in a .tsv file, and else a comma
    decimal: str = "."
    decimal_given: bool = False  # else 77.900 might be a grouped number
    encoding: str = "utf-8"
    skip_rows: int = 0
    missing: tuple[str, ...] = ()


class Line(NamedTuple):
    """One row as the file has it."""

    row: int  # from 0, without the header and empty rows
    line: int | None  # from 1, as an editor counts
    cells: Sequence[Any]

    def cell(self, position: int) -> Any:
        """Return a cell, or None if the row is too short to have it."""
        return self.cells[position] if position < len(self.cells) else None

    def place(self) -> str:
        """Name this row for a message."""
        return f"Row {self.row}" + ("" if self.line is None else f" (line {self.line})")


def folded(text: str) -> str:
    """Return text without what typing may change: letter case, stray spaces and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


class TableFile(ABC):
    """A table that can be read several times."""

    header: list[str]
    types: list[pa.DataType]

    def __init__(self, path: Path, dialect: CsvDialect) -> None:
        self.path = path
        self.dialect = dialect
        self.files = [path]

    @abstractmethod
    def lines(self) -> Iterator[Line]:
        """Read the rows from the start."""

    def position(self, name: str, wanted_by: str) -> int:
        """Find a column by its name, or else by the name in another case or with other spaces."""
        if self.header.count(name) == 1:
            return self.header.index(name)
        found = [i for i, own in enumerate(self.header) if folded(own) == folded(name)]
        if len(found) > 1:
            raise InputError(f"{self.path} has several columns named {name!r}. Rename them.")
        if not found:
            raise InputError(
                f"{self.path} lacks the column {name!r}, which {wanted_by} needs. "
                f"It has {listing(self.header)}.{self.header_advice()}"
            )
        return found[0]

    def positions(self, names: Iterable[str], flag: str) -> list[int]:
        """Find the columns that a flag names. A name that is no column may list several."""
        known = set(map(folded, self.header))
        groups = ([name] if folded(name) in known else name.split(",") for name in names)
        return list(dict.fromkeys(self.position(name, flag) for group in groups for name in group))

    def header_advice(self) -> str:
        """Name the flags that mend a misread header."""
        return ""

    def sample(self, size: int, seed: int) -> tuple[list[Line], int]:
        """Return a seeded sample of the rows, in order, and the number of all rows."""
        draw = random.Random(seed).random
        total = 0
        kept: list[tuple[float, Line]] = []
        for line in self.lines():
            total += 1
            push = heapq.heappush if total <= size else heapq.heappushpop
            push(kept, (draw(), line))
        return sorted(line for _, line in kept), total


def open_text(path: Path, mode: str, encoding: str = "utf-8") -> IO[str]:
    """Open a text file, through gzip if its name says so."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, encoding=encoding, newline="")


def is_parquet(path: Path) -> bool:
    """Say whether a path names Parquet data."""
    return path.is_dir() or path.suffix.lower() in (".parquet", ".pq")


class CsvTable(TableFile):
    """A CSV file."""

    def __init__(self, path: Path, dialect: CsvDialect) -> None:
        super().__init__(path, dialect)
        usual = "\t" if ".tsv" in path.suffixes else ","
        self.sep = {None: usual, "\\t": "\t", "tab": "\t"}.get(dialect.sep, str(dialect.sep))
        if len(self.sep) != 1 or self.sep in '"\r\n':
            raise InputError(f"--sep must be one character, or 'tab', not {dialect.sep!r}.")
        try:
            "".encode(dialect.encoding)
        except LookupError:
            raise InputError(f"--encoding {dialect.encoding!r} is no known encoding.") from None
        first = next(self._records(), None)
        if first is None:
            raise InputError(f"{path} is empty. It needs a header and rows.")
        self.header = first[1]
        self.types = [pa.string()] * len(self.header)

    def lines(self) -> Iterator[Line]:
        """Read the rows from the start."""
        records = self._records()
        next(records)
        return (Line(row, line, cells) for row, (line, cells) in enumerate(records))

    def header_advice(self) -> str:
        """Name the flags that mend a misread header."""
        text = "".join(self.header)
        if "\0" in text:
            return " If it was saved as UTF-16, pass --encoding utf-16-le or utf-16-be."
        mark = max(sorted(set(_SEPARATORS) - {self.sep}), key=text.count)
        if text.count(mark) >= len(self.header):
            return f" If {mark!r} separates its columns, pass --sep {mark!r}."
        return _TITLE_ADVICE

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the number and the cells of each line that is not empty."""
        encoding = self.dialect.encoding
        skipped = self.dialect.skip_rows
        if codecs.lookup(encoding).name == "utf-8":
            encoding = "utf-8-sig"
        line = skipped + 1
        try:
            with open_text(self.path, "rt", encoding) as file:
                for _ in zip(range(skipped), file, strict=False):
                    pass
                spaces = self.sep != "\t"
                reader = csv.reader(file, delimiter=self.sep, skipinitialspace=spaces, strict=True)
                for cells in reader:
                    if any(map(str.strip, cells)):
                        yield line, cells
                    line = skipped + reader.line_num + 1
        except UnicodeError as error:
            raise InputError(
                f"{self.path} is not {self.dialect.encoding} text. Name its encoding, as in "
                "--encoding cp1252 or --encoding utf-16."
            ) from error
        except csv.Error as error:
            raise InputError(
                f"Line {line} of {self.path} is not CSV ({error}). Check its quotes, and --sep."
            ) from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self.path} is not a whole gzip file: {error}") from error


class ParquetTable(TableFile):
    """A Parquet file, or a folder of them, perhaps partitioned as Hive and Spark do."""

    def __init__(self, path: Path, dialect: CsvDialect) -> None:
        super().__init__(path, dialect)
        with _reading_parquet(path):
            found = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
            schemas = [fragment.physical_schema for fragment in found.get_fragments()]
            if not schemas:
                raise InputError(f"The folder {path} has no Parquet files.")
            for file, schema in zip(found.files, schemas, strict=True):
                if differing := set(schema.names) ^ set(schemas[0].names):
                    raise InputError(
                        f"Only one of {found.files[0]} and {file} has the column "
                        f"{listing(sorted(differing))}. A folder's files need the same columns."
                    )
            schema = pa.unify_schemas([found.schema, *schemas], promote_options="permissive")
            self._dataset = pyarrow.dataset.dataset(path, schema, "parquet", partitioning="hive")
        self.header = schema.names
        self.types = schema.types
        self.files = [Path(file) for file in found.files]

    def lines(self) -> Iterator[Line]:
        """Read the rows from the start."""
        row = 0
        with _reading_parquet(self.path):
            for batch in self._dataset.to_batches(
                batch_size=_PARQUET_BATCH, batch_readahead=0, fragment_readahead=0
            ):
                for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    yield Line(row, None, cells)
                    row += 1


@contextmanager
def _reading_parquet(path: Path) -> Iterator[None]:
    """Name the file in Arrow's errors."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {first_line(error)}") from error


class _NumberText(str):
    """The text of a cell that is stored as a number, so that its decimal mark is in no doubt."""


class WorkbookTable(TableFile):
    """The first visible sheet of an .xlsx file. Sheets of one column, like notes, count last."""

    def __init__(self, path: Path, dialect: CsvDialect) -> None:
        super().__init__(path, dialect)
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
        if not self._others:
            return _TITLE_ADVICE
        return f"{_TITLE_ADVICE} Only the sheet {self._title!r} is read. Hide it to read the next."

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
        import openpyxl  # slow to import, and only workbooks need it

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
        return _NumberText(repr(value).replace(".", decimal))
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
