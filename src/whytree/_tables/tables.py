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
from collections.abc import Collection, Iterable, Iterator, Sequence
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
from whytree._tables.header import HEAD_LINES, Header, Record, find_header

_PARQUET_BATCH = 1024
_SEPARATORS = ",;\t|"
_TITLE_ADVICE = " If the header is on another line, pass --skip-rows."


@dataclass(frozen=True)
class CsvDialect:
    """What the flags say of how a file is written. None leaves it to the file."""

    sep: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    missing: tuple[str, ...] = ()


class Note(UserWarning):
    """A choice that was made in reading a file."""


def note(message: str) -> None:
    """Tell the user how a file is read."""
    warnings.warn(message, Note, stacklevel=2)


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
        self.decimals: dict[int, str] = {}  # by position, once `settle_decimal_marks` has run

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

    def lines_at(self, rows: Collection[int]) -> list[Line]:
        """Read these rows in this order."""
        wanted = set(rows)
        lines = islice(self.lines(), max(rows, default=-1) + 1)
        found = {line.row: line for line in lines if line.row in wanted}
        return [found[row] for row in rows]

    def sample(self, size: int, seed: int) -> tuple[list[Line], int]:
        """Return a seeded sample of the rows, in order, and the number of all rows."""
        draw = random.Random(seed).random
        total = 0
        kept: list[tuple[float, Line]] = []
        for total, line in enumerate(self.lines(), 1):
            push = heapq.heappush if total <= size else heapq.heappushpop
            push(kept, (draw(), line))
        if not total:
            raise InputError(f"{self.path} has a header, but no rows.")
        return sorted(line for _, line in kept), total


def open_text(path: Path, mode: str, encoding: str = "utf-8") -> IO[str]:
    """Open a text file, through gzip if its name says so."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, encoding=encoding, newline="")


def is_parquet(path: Path) -> bool:
    """Say whether a path names Parquet data."""
    return path.is_dir() or path.suffix.lower() in (".parquet", ".pq")


class _TextTable(TableFile):
    """A table whose header must be found. `names` are those that it is expected to hold."""

    def __init__(self, path: Path, dialect: CsvDialect, names: Iterable[str]) -> None:
        super().__init__(path, dialect)
        self._names = set(map(_name_key, names))

    def _header_in(self, records: Iterator[Record]) -> Header | None:
        head = list(islice(records, HEAD_LINES))
        return find_header(head, self._count_names, self.dialect.skip_rows > 0) if head else None

    def _count_names(self, cells: list[str]) -> int:
        return len(self._names.intersection(map(_name_key, cells)))

    def _take(self, header: Header) -> None:
        self.header = header.cells
        self.types = [pa.string()] * len(self.header)
        self._above = header.line - 1
        self._header_rows = 1
        if header.above:
            note(f"The header of {self.path} is line {header.line}. What is above it is left out.")
        if header.has_second_row(self.dialect.missing):
            self._header_rows = 2
            line = header.below[0][0]
            note(
                f"Line {line} of {self.path} is left out, as units or labels. "
                f"If it is the header, pass --skip-rows {line - 1}."
            )

    def _rows(self, records: Iterator[Record]) -> Iterator[Line]:
        for row, (line, cells) in enumerate(islice(records, self._header_rows, None)):
            yield Line(row, line, cells)


def _name_key(name: str) -> str:
    return folded(name.replace("_", " "))  # LightGBM stores a space as an underscore


class CsvTable(_TextTable):
    """A CSV file. Its separator is the one that shows the expected names, or splits its rows."""

    def __init__(self, path: Path, dialect: CsvDialect, names: Iterable[str]) -> None:
        super().__init__(path, dialect, names)
        usual = "\t" if ".tsv" in path.suffixes else ","
        first = {None: usual, "\\t": "\t", "tab": "\t"}.get(dialect.sep, str(dialect.sep))
        if len(first) != 1 or first in '"\r\n':
            raise InputError(f"--sep must be one character, or 'tab', not {dialect.sep!r}.")
        try:
            "".encode(dialect.encoding)
        except LookupError:
            raise InputError(f"--encoding {dialect.encoding!r} is no known encoding.") from None
        headers = {
            sep: header
            for sep in dict.fromkeys(first + _SEPARATORS)
            if (header := self._header_in(self._records(sep, dialect.skip_rows, strict=False)))
        }
        if not headers:
            next(self._records(first, dialect.skip_rows), None)  # a line may be too long to read
            raise InputError(f"{path} is empty. It needs a header and rows.")

        def merit(sep: str) -> tuple[int, ...]:
            one = headers[sep]
            given = dialect.sep is not None and sep == first  # it may be meant for another file
            return one.named, one.splits_rows(), given, -one.above, len(one.cells)

        self.sep = max(headers, key=merit)
        self._take(headers[self.sep])

    def lines(self) -> Iterator[Line]:
        """Read the rows from the start."""
        return self._rows(self._records(self.sep, self._above))

    def header_advice(self) -> str:
        """Name the flags that mend a misread header."""
        if "\0" in "".join(self.header):
            return " If it was saved as UTF-16, pass --encoding utf-16-le or utf-16-be."
        if len(self.header) == 1:
            return " If another mark separates its columns, name it with --sep."
        return _TITLE_ADVICE

    def _records(self, sep: str, skipped: int, *, strict: bool = True) -> Iterator[Record]:
        """Yield each line that is not empty. Unless `strict`, the separator is only a guess."""
        encoding = self.dialect.encoding
        if codecs.lookup(encoding).name == "utf-8":
            encoding = "utf-8-sig"
        line = skipped + 1
        try:
            with open_text(self.path, "rt", encoding) as file:
                for _ in zip(range(skipped), file, strict=False):
                    pass
                spaces = sep != "\t"
                reader = csv.reader(file, delimiter=sep, skipinitialspace=spaces, strict=strict)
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
            if not strict:
                return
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


class NumberText(str):
    """The text of a cell that is stored as a number, so that its decimal mark is in no doubt."""


class WorkbookTable(_TextTable):
    """The visible sheet of an .xlsx file that has the expected names, or is by far the largest."""

    def __init__(self, path: Path, dialect: CsvDialect, names: Iterable[str]) -> None:
        super().__init__(path, dialect, names)
        with self._opened() as book:
            headers = {
                sheet.title: header
                for sheet in book.worksheets
                if sheet.sheet_state == "visible" or sheet.title == dialect.sheet
                if (header := self._header_in(self._records(sheet, dialect.skip_rows)))
            }
        if not headers:
            raise InputError(f"{path} is empty. It needs a header and rows.")
        self._title = self._sheet_among(headers)
        self._take(headers[self._title])
        self._check_formulas()

    def lines(self) -> Iterator[Line]:
        """Read the rows from the start."""
        with self._opened() as book:
            for row, line, cells in self._rows(self._records(book[self._title], self._above)):
                yield Line(row, line, [*cells, *[""] * (len(self.header) - len(cells))])

    def header_advice(self) -> str:
        """Name the flags that mend a misread header."""
        return f"{_TITLE_ADVICE} If the sheet is not {self._title!r}, pass --sheet."

    def _sheet_among(self, headers: dict[str, Header]) -> str:
        wanted = self.dialect.sheet
        if wanted in headers:
            return wanted
        if len(headers) == 1:  # --sheet may be meant for another file
            return next(iter(headers))
        if wanted is not None:
            raise InputError(f"{self.path} has no sheet {wanted!r}. It has {listing(headers)}.")
        title = max(headers, key=lambda title: (headers[title].named, headers[title].size()))
        best = headers[title]
        rivals = [
            other
            for other, one in headers.items()
            if one.named == best.named
            if one.named > 1 or one.cells == best.cells or 2 * one.size() > best.size()
        ]
        if len(rivals) > 1:
            raise InputError(
                f"Each of the sheets {listing(rivals)} of {self.path} could be the table. "
                f"Name one, as in --sheet {title!r}."
            )
        note(f"Reading the sheet {title!r} of {self.path}.")
        return title

    def _records(self, sheet: Any, skipped: int) -> Iterator[Record]:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table
        first = skipped + 1
        for line, values in enumerate(sheet.iter_rows(min_row=first, values_only=True), first):
            cells = [*map(_text, values)]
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


def _text(value: object) -> str:
    if isinstance(value, float):
        return NumberText(repr(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def open_tables(paths: list[Path], dialect: CsvDialect, names: Sequence[str]) -> list[TableFile]:
    """Open tables that share flags and expected names, although not always one program's style.

    Among files with different separators, `--decimal ,` is not for the comma-separated.
    """
    first = open_table(paths[0], dialect, names)
    tables = [first, *(open_table(path, dialect, [*names, *first.header]) for path in paths[1:])]
    if len({table.sep for table in tables if isinstance(table, CsvTable)}) > 1:
        for table in tables:
            if isinstance(table, CsvTable) and table.sep == table.dialect.decimal == ",":
                table.dialect = replace(table.dialect, decimal=None)
    for table in tables:
        _limits.check_limit(f"columns in {table.path}", len(table.header), _limits.COLUMNS)
    return tables


def open_table(path: Path, dialect: CsvDialect, names: Sequence[str] = ()) -> TableFile:
    """Open a CSV file, perhaps gzipped, an Excel workbook, or a Parquet file or folder."""
    if not path.is_file() and not path.is_dir():
        cause = "is not a regular file. Save it first" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}.")
    if is_parquet(path):
        return ParquetTable(path, dialect)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return WorkbookTable(path, dialect, names)
    if path.suffix.lower() in (".xls", ".ods", ".zip", ".json", ".jsonl"):
        raise InputError(
            f"whytree reads CSV and Parquet tables, and .xlsx files. Save {path} as one of them."
        )
    return CsvTable(path, dialect, names)
