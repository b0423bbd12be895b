"""`whytree explain --out`: every row of a table, into a file."""

import hashlib
import math
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

import whytree
from whytree import _words as words
from whytree._cli.flags import OnError, Writing, flag_name
from whytree._cli.frame import say
from whytree._cli.inputs import Inputs, warn_of_categories
from whytree._errors import InputError
from whytree._running import progress_bar, thread_count
from whytree._runs.job import Job
from whytree._runs.run import Run
from whytree._runs.staging import Staging
from whytree._runs.workers import Workers, cluster, processes, threads
from whytree._stored.codec import stored_dictionary
from whytree._tables.formats import FOLDER, format_of
from whytree._tables.tables import CsvDialect

_FEWEST_ROWS_FOR_PROCESSES = 5000  # they take seconds to start
_LISTED_ERRORS = 10
# A resumed run may change these, since what they do shows in the rows and the background as read.
_READING_FLAGS = {"--on-error", *(flag_name(one.name) for one in fields(CsvDialect))}


def write_table(
    inputs: Inputs, job: Job, out: Path, writing: Writing, n_jobs: int, settings: Mapping[str, Any]
) -> None:
    """Explain all rows. `settings` are the flags that the result depends on."""
    if job.only is not None and format_of(out) == FOLDER:
        raise InputError("--only needs an --out that is a file, such as letters.csv.")
    table = inputs.features.table
    ids = table.positions(writing.id or (), "--id")
    record = writing.on_error == OnError.record
    run = Run(job, inputs.features, inputs.n_rows, ids, record, writing.part_rows)
    staging = Staging(out, _identity(inputs, run, settings), resume=writing.resume)
    if inputs.source.background is None:
        say(
            f"The background is a seeded sample of {words.count(len(inputs.background), 'row')} of "
            "the data, so results are comparable only within this run. --background FILE fixes it."
        )
    try:
        run.drop_stale_parts(staging)
        if writing.resume:
            say(f"Resuming with {words.count(len(staging.parts()), 'finished part')}.")
        # Explain one row here, so that workers find the kernels and the job's caches ready.
        job.records(inputs.background.iloc[:1].to_numpy(dtype=object))
        with (
            _workers(job, inputs.n_rows, writing.scheduler, n_jobs) as started,
            progress_bar(inputs.n_rows, sys.stderr.isatty()) as advance,
        ):
            run.write_parts(staging, started, advance)
        staging.check_whole(math.ceil(inputs.n_rows / writing.part_rows))
        statuses = Counter(one["status"] for one in staging.records("status"))
        failed = statuses["error"]
        listed = _LISTED_ERRORS if job.only is None else failed  # which the output then lacks
        errors = [*islice(staging.records("row", "error"), listed)]
        if failed == inputs.n_rows and not record:
            raise InputError(f"No row can be explained. {errors[0]['error']}")
        staging.publish(job, {"the input": run.digest, **settings}, overwrite=writing.overwrite)
    except InputError as error:
        if not staging.parts():
            raise
        raise InputError(
            f"{error} The finished parts are kept in {staging.work}. Once the cause is mended, "
            "--resume goes on from them."
        ) from error
    except (OSError, KeyboardInterrupt) as error:
        kept = f"The finished parts are kept in {staging.work}, and --resume goes on from them."
        kept = kept if staging.parts() else "Nothing was written."
        if isinstance(error, OSError):
            raise OSError(f"{str(error).rstrip('.')}. {kept}") from error
        say(f"Interrupted. {kept}")
        raise
    finally:
        if not staging.parts():
            staging.discard()
    warn_of_categories(inputs.features)
    if failed:
        fate = "see the column 'error'" if job.only is None else f"{out} leaves them out"
        say(f"Warning: {words.count(failed, 'row')} could not be explained; {fate}.")
    for one, line in zip(errors, table.lines_at([one["row"] for one in errors]), strict=True):
        names = [line.place(), *(str(line.cell(position)) for position in ids[:1])]
        say(f"  {', '.join(names)}: {one['error']}")
    if job.only is not None:
        del statuses["error"]
    tally = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    say(f"Wrote {words.count(statuses.total(), 'row')} to {out}: {tally or 'none to write'}.")


def _identity(inputs: Inputs, run: Run, settings: Mapping[str, Any]) -> dict[str, Any]:
    context = run.job.context
    weights = inputs.weights
    return {
        "whytree's release": whytree.__version__,
        "the model": context.ensemble.fingerprint,
        "the background": digest_of_values(inputs.background),
        "the weights": None if weights is None else digest_of_values(weights.to_frame()),
        "the columns' meanings": stored_dictionary(context.dictionary),
        "the concepts": None if context.concepts is None else context.concepts.groups,
        "the output's columns": [f"{column.name}: {column.type}" for column in run.schema()],
        **{name: value for name, value in settings.items() if name not in _READING_FLAGS},
    }


def digest_of_values(frame: pd.DataFrame) -> str:
    """Hash a table as it was read, however its file spells it."""
    types = ascii([(name, str(dtype)) for name, dtype in frame.dtypes.items()])
    rows = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return hashlib.sha256(types.encode() + rows.tobytes()).hexdigest()


def _workers(
    job: Job, n_rows: int, scheduler: str | None, n_jobs: int
) -> AbstractContextManager[Workers]:
    if scheduler is not None:
        return cluster(job, scheduler)
    count = thread_count(n_jobs)
    worth_it = count > 1 and n_rows >= _FEWEST_ROWS_FOR_PROCESSES
    return (processes if worth_it else threads)(job, count)
