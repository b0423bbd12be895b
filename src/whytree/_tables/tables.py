"""Tables on disk, as a header and a stream of rows. A CSV file's cells are still text here."""

import codecs
import csv
import gzip
import heapq
import random
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from whytree._errors import InputError, first_line, listing

_PARQUET_BATCH = 1024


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

    def place(self) -> str:
        """Name this row for a message."""
        return f"Row {self.row}" + ("" if self.line is None else f" (line {self.line})")


def folded(text: str) -> str:
    """Return text without what typing may change: letter case, stray spaces and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


class TableFile:
    """A table that can be read several times."""

    path: Path
    dialect: CsvDialect
    header: list[str]
    types: list[pa.DataType]
    files: list[Path]

    def lines(self) -> Iterator[Line]:
        """Read the rows from the start."""
        raise NotImplementedError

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
        draw, total = random.Random(seed).random, 0
        kept: list[tuple[float, Line]] = []
        for line in self.lines():
            total += 1
            (heapq.heappush if total <= size else heapq.heappushpop)(kept, (draw(), line))
        return sorted(line for _, line in kept), total


def is_parquet(path: Path) -> bool:
    """Say whether a path names Parquet data."""
    return path.is_dir() or path.suffix.lower() in (".parquet", ".pq")


class CsvTable(TableFile):
    """A CSV file."""

    def __init__(self, path: Path, dialect: CsvDialect) -> None:
        self.path, self.dialect, self.files = path, dialect, [path]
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
        self.header, self.types = first[1], [pa.string()] * len(first[1])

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
        mark = max(sorted({",", ";", "\t", "|"} - {self.sep}), key=text.count)
        if text.count(mark) >= len(self.header):
            return f" If {mark!r} separates its columns, pass --sep {mark!r}."
        return " If a title stands above the header, pass --skip-rows."

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        encoding, skipped = self.dialect.encoding, self.dialect.skip_rows
        if codecs.lookup(encoding).name == "utf-8":
            encoding = "utf-8-sig"
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        line = skipped + 1
        try:
            with opener(self.path, "rt", encoding=encoding, newline="") as file:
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
        self.path, self.dialect = path, dialect
        with reading_parquet(path):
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
        self.header, self.types = schema.names, schema.types
        self.files = [Path(file) for file in found.files]

    def lines(self) -> Iterator[Line]:
        """Read the rows from the start."""
        row = 0
        with reading_parquet(self.path):
            for batch in self._dataset.to_batches(
                batch_size=_PARQUET_BATCH, batch_readahead=0, fragment_readahead=0
            ):
                for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    yield Line(row, None, cells)
                    row += 1


@contextmanager
def reading_parquet(path: Path) -> Iterator[None]:
    """Name the file in Arrow's errors."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        cause = first_line(error)
        raise InputError(f"Cannot read {path} as Parquet: {cause}") from error
