"""Load the rules that `whytree explain --out` stored."""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd

from whytree._batch import formats, manifest
from whytree._batch.tables import Dialect, ParquetTable
from whytree._errors import InputError
from whytree._results.batch import Batch
from whytree._results.rule import Rule

_NEEDED = ["row", "version", "result"]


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
    path, rows, rules = Path(path), [], []
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    files, model = manifest.whole_folder(path) if path.is_dir() else ([path], None)
    count = 0
    for row, version, result in chain.from_iterable(map(_records, files)):
        if path.is_dir() and row != count:
            raise manifest.not_whole(path, f"row {row!s:.20} stands in the place of row {count}")
        count += 1
        if str(version) not in map(str, range(1, formats.VERSION + 1)):
            raise InputError(
                f"{path} has version {version!r:.20}, but this release reads versions 1 to "
                f"{formats.VERSION}. It is damaged, or needs a newer whytree."
            )
        if result in (None, ""):
            continue
        try:
            rules.append(Rule.from_dict(json.loads(result) if isinstance(result, str) else result))
            rows.append(int(row))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"Row {row!s:.20} of {path} holds no rule. {error}") from error
        if model not in (None, rules[-1].fingerprint):
            raise manifest.not_whole(path, f"row {row} is about another model")
    if not count:
        raise manifest.not_whole(path, "it has no rows")
    columns = rules[0]._columns if rules else Rule._columns
    return Batch(rules, pd.Index(rows, name="row", dtype="int64"), columns)


def _records(path: Path) -> Iterator[Sequence[Any]]:
    ending = formats.format_of(path)
    try:
        if ending.startswith(".jsonl"):
            with formats.open_text(path, "rt") as file:
                yield from map(itemgetter(*_NEEDED), map(json.loads, filter(str.strip, file)))
        elif ending.startswith(".csv"):
            with formats.open_text(path, "rt") as file:
                frame = pd.read_csv(file, usecols=_NEEDED, dtype=str, keep_default_na=False)
            yield from frame[_NEEDED].itertuples(index=False)
        else:
            table = ParquetTable(path, Dialect())
            needed = itemgetter(*map(table.header.index, _NEEDED))
            yield from (needed(line.cells) for line in table.lines())
    except (ValueError, TypeError, KeyError, RecursionError, EOFError, zlib.error) as error:
        raise manifest.not_whole(path, str(error).rstrip(".")) from error
