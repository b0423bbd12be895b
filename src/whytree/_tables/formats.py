"""The output as Parquet, JSON Lines, CSV or a folder with a manifest, and reading it back."""

import csv
import hashlib
import json
import math
import os
import re
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from whytree._errors import InputError, listing
from whytree._files import draft_of
from whytree._proofs.rule import Rule
from whytree._results.batch import Batch
from whytree._stored.codec import stamp, version_of
from whytree._tables.notation import NUMBER
from whytree._tables.tables import CsvDialect, ParquetTable, open_text

VERSION = 1  # of the output's columns
FOLDER = ""  # the format of a path without an ending
FORMATS = (".parquet", ".jsonl", ".csv", ".jsonl.gz", ".csv.gz")
_BATCH_ROWS = 512
_RULE_COLUMNS = ["row", "version", "result"]

MANIFEST = "_whytree.json"  # readers of Parquet folders skip names that start with an underscore
UNFINISHED = ".whytree-partial"
_MANIFEST_VERSION = 2  # version 1 does not list the parts


def format_of(path: Path) -> str:
    """Return the format that a path's ending asks for."""
    for ending in FORMATS:
        if path.name.lower().endswith(ending):
            return ending
    if path.suffix[1:2].isalpha():
        raise InputError(
            f"{path} must end in {', '.join(FORMATS)}, or in nothing for a Parquet folder."
        )
    return FOLDER


def write_parquet(path: Path, table: pa.Table) -> None:
    """Write one part."""
    pyarrow.parquet.write_table(table, path, compression="zstd")


def join(
    tables: Iterable[pa.Table], schema: pa.Schema, path: Path, json_columns: Container[str]
) -> None:
    """Write tables as one file."""
    ending = format_of(path)
    if ending == ".parquet":
        with pyarrow.parquet.ParquetWriter(path, schema, compression="zstd") as writer:
            for table in tables:
                writer.write_table(table)
        return
    batches = (batch for table in tables for batch in table.to_batches(_BATCH_ROWS))
    records = (record for batch in batches for record in batch.to_pylist())
    with open_text(path, "wt") as file:
        if ending.startswith(".jsonl"):
            file.writelines(_json_line(record, json_columns) for record in records)
        else:
            rows = csv.writer(file)
            rows.writerow(map(inert, schema.names))
            rows.writerows(map(inert, record.values()) for record in records)


def _json_line(record: dict[str, Any], json_columns: Container[str]) -> str:
    for name, value in record.items():
        if name in json_columns and value is not None:
            record[name] = json.loads(value)
        elif isinstance(value, float) and not math.isfinite(value):
            record[name] = None
    return json.dumps(record, default=str) + "\n"


def inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(cell, str) or (NUMBER.fullmatch(cell) and cell[-1] in "0123456789"):
        return cell
    risky = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def digest(files: Iterable[Path]) -> str:
    """Hash the contents of files."""
    whole = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def part_name(number: int) -> str:
    """Return the name of a part's file."""
    return f"part-{number:08d}.parquet"


def manifest_text(fields: Mapping[str, Any]) -> str:
    """Return a manifest as it is stored."""
    return json.dumps({**stamp("output", _MANIFEST_VERSION), **fields}, indent=1)


def write_manifest(folder: Path, fields: Mapping[str, Any]) -> None:
    """Store a folder's manifest, whole or not at all."""
    with draft_of(folder / MANIFEST, folder.parent) as draft:
        draft.write_text(manifest_text(fields), encoding="utf-8")


def _whole_folder(folder: Path) -> tuple[list[Path], str]:
    """Return a finished folder's parts, and its model's fingerprint. Refuse any other folder."""
    place = folder.resolve()
    if UNFINISHED in (place.suffix, place.parent.suffix):
        raise _not_whole(folder, "its run is unfinished, and --resume goes on with it")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise _not_whole(folder, f"its {MANIFEST} is missing or damaged") from error
    version = version_of(manifest, "output", _MANIFEST_VERSION)
    parts = manifest.get("parts", {})
    if not isinstance(parts, dict) or not isinstance(manifest.get("the model"), str):
        raise _not_whole(folder, f"its {MANIFEST} is missing or damaged")
    found = {path.name for path in folder.iterdir() if not path.name.startswith((".", "_"))}
    if version == 1:
        count = sum(bool(re.fullmatch(r"part-\d+\.parquet", name)) for name in found)
        hashes = dict.fromkeys(map(part_name, range(count)))
    elif "parts" in manifest:
        hashes = parts
    else:
        raise _not_whole(folder, "its run is unfinished")
    if lost := sorted(hashes.keys() - found):
        raise _not_whole(folder, f"it lacks {listing(lost)}")
    if foreign := sorted(found - hashes.keys()):
        raise _not_whole(folder, f"its run did not write {listing(foreign)}")
    for name, written in hashes.items():
        if written not in (None, digest([folder / name])):
            raise _not_whole(folder, f"{name} is damaged, or comes from another run")
    return [folder / name for name in hashes], manifest["the model"]


def _not_whole(path: Path, cause: object) -> InputError:
    """Return the error for an output that is not as it was written."""
    return InputError(f"{path} is not a whole output of whytree: {cause}.")


def read_rules(path: str | os.PathLike[str]) -> Batch[Rule]:
    """Load the rules that ``whytree explain --out`` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path
        A Parquet file or folder, a JSON Lines file or a CSV file.

    Returns
    -------
    Batch of Rule
        Its index holds the input's row numbers. Error records have no rule, and are left out.
        A loaded status is only a record; `Explainer.verify` proves afresh.

    Raises
    ------
    InputError
        If the output is damaged, or a folder does not hold just the parts that its run wrote.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    files, model = _whole_folder(path) if path.is_dir() else ([path], None)
    rows = []
    rules = []
    count = 0
    for row, version, result in chain.from_iterable(map(_stored_rules, files)):
        if path.is_dir() and row != count:
            raise _not_whole(path, f"row {row!s:.20} stands in the place of row {count}")
        count += 1
        if str(version) not in map(str, range(1, VERSION + 1)):
            raise InputError(
                f"{path} has version {version!r:.20}, but this release reads versions 1 to "
                f"{VERSION}. It is damaged, or needs a newer whytree."
            )
        if result in (None, ""):
            continue
        try:
            rules.append(Rule.from_dict(json.loads(result) if isinstance(result, str) else result))
            rows.append(int(row))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"Row {row!s:.20} of {path} holds no rule. {error}") from error
        if model not in (None, rules[-1].fingerprint):
            raise _not_whole(path, f"row {row} is about another model")
    if not count:
        raise _not_whole(path, "it has no rows")
    columns = rules[0]._columns if rules else Rule._columns
    return Batch(rules, pd.Index(rows, name="row", dtype="int64"), columns)


def _stored_rules(path: Path) -> Iterator[Sequence[Any]]:
    ending = format_of(path)
    try:
        if ending.startswith(".jsonl"):
            with open_text(path, "rt") as file:
                yield from map(itemgetter(*_RULE_COLUMNS), map(json.loads, filter(str.strip, file)))
        elif ending.startswith(".csv"):
            with open_text(path, "rt") as file:
                frame = pd.read_csv(file, usecols=_RULE_COLUMNS, dtype=str, keep_default_na=False)
            yield from frame[_RULE_COLUMNS].itertuples(index=False)
        else:
            table = ParquetTable(path, CsvDialect())
            needed = itemgetter(*map(table.header.index, _RULE_COLUMNS))
            yield from (needed(line.cells) for line in table.lines())
    except (ValueError, TypeError, KeyError, RecursionError, EOFError, zlib.error) as error:
        raise _not_whole(path, str(error).rstrip(".")) from error
