"""The flags of `whytree explain --out`. This module imports nothing heavy."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from whytree._cli.options import Names, flag

PART_ROWS = 10_000
_OUT = "Every row, into a file"


class OnError(StrEnum):
    """What a bad row does."""

    stop = "stop"
    record = "record"


@dataclass(frozen=True, kw_only=True)
class Writing:
    """The flags that go with --out."""

    out: Annotated[
        Path | None,
        flag(_OUT, "A .parquet, .jsonl or .csv file, or a folder of Parquet parts.", "PATH"),
    ] = None
    id: Annotated[Names, flag(_OUT, "Copy these into the output.", "COLUMNS")] = None
    on_error: Annotated[
        OnError, flag(_OUT, "At a bad row: stop, or record an error and go on.", "ACTION")
    ] = OnError.stop
    overwrite: Annotated[bool, flag(_OUT, "Replace an earlier output.", None, "--overwrite")] = (
        False
    )
    resume: Annotated[bool, flag(_OUT, "Finish a run that was cut off.", None, "--resume")] = False
    part_rows: Annotated[
        int, flag(_OUT, "Rows per part, which is the most that a kill loses.", "N", min=1)
    ] = PART_ROWS
    scheduler: Annotated[str | None, flag(_OUT, "Run on this Dask scheduler.", "ADDRESS")] = None
