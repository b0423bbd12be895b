"""The output's formats: Parquet, JSON Lines and CSV."""

import csv
import gzip
import json
import math
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from whytree._batch.fields import number_of
from whytree._errors import InputError

VERSION = 1
FOLDER = ""
_FORMATS = (".parquet", ".jsonl", ".csv", ".jsonl.gz", ".csv.gz")
_BATCH_ROWS = 512


def format_of(path: Path) -> str:
    """Return the format that a path's ending asks for."""
    for ending in _FORMATS:
        if path.name.lower().endswith(ending):
            return ending
    if path.suffix[1:2].isalpha():
        raise InputError(
            f"{path} must end in {', '.join(_FORMATS)}, or in nothing for a Parquet folder."
        )
    return FOLDER


def write_parquet(path: Path, table: pa.Table) -> None:
    """Write one part."""
    pyarrow.parquet.write_table(table, path, compression="zstd")


def join(parts: list[Path], path: Path, ending: str, json_columns: Container[str]) -> None:
    """Write Parquet parts as one file."""
    schema = pyarrow.parquet.read_schema(parts[0])
    if ending == ".parquet":
        with pyarrow.parquet.ParquetWriter(path, schema, compression="zstd") as writer:
            for part in parts:
                writer.write_table(pyarrow.parquet.read_table(part, partitioning=None))
        return
    with open_text(path, "wt") as file:
        if ending.startswith(".jsonl"):
            file.writelines(_json_line(record, json_columns) for record in _records(parts))
        else:
            rows = csv.writer(file)
            rows.writerow(map(_inert, schema.names))
            rows.writerows(map(_inert, record.values()) for record in _records(parts))


def open_text(path: Path, mode: str) -> IO[str]:
    """Open a UTF-8 file, through gzip if its name says so."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, encoding="utf-8", newline="")


def _records(parts: Iterable[Path]) -> Iterator[dict[str, Any]]:
    for part in parts:
        with pyarrow.parquet.ParquetFile(part) as file:
            for batch in file.iter_batches(_BATCH_ROWS):
                yield from batch.to_pylist()


def _json_line(record: dict[str, Any], json_columns: Container[str]) -> str:
    for name, value in record.items():
        if name in json_columns and value is not None:
            record[name] = json.loads(value)
        elif isinstance(value, float) and not math.isfinite(value):
            record[name] = None
    return json.dumps(record, default=str) + "\n"


def _inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(cell, str) or (number_of(cell, ".") is not None and cell[-1] in "0123456789"):
        return cell
    risky = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
