"""`whytree explain --out`: every row of a table, into a file."""

import math
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import whytree
from whytree._batch import workers
from whytree._batch.job import Job
from whytree._batch.run import Run
from whytree._batch.staging import Staging, digest
from whytree._cli.explain_options import OnError, Writing
from whytree._cli.frame import say
from whytree._cli.inputs import Inputs, warn_of_unseen
from whytree._display import words
from whytree._errors import InputError
from whytree._parallel import progress_bar, thread_count

_FEWEST_ROWS_FOR_PROCESSES = 5000  # they take seconds to start


def write_table(
    inputs: Inputs, job: Job, out: Path, writing: Writing, n_jobs: int, settings: Mapping[str, Any]
) -> None:
    """Explain all rows. `settings` are the flags that a resumed run must repeat."""
    table = inputs.features.table
    ids = table.positions(writing.id or (), "--id")
    record = writing.on_error == OnError.record
    run = Run(job, inputs.features, inputs.n_rows, ids, record, writing.part_rows)
    run.schema()  # refuses a bad --id before anything is written
    identity = _identity(inputs, job, settings)
    staging = Staging(out, identity, resume=writing.resume)
    _introduce(inputs, staging, writing)
    try:
        _compile(job, inputs)
        with (
            _workers(job, inputs.n_rows, writing.scheduler, n_jobs) as started,
            progress_bar(inputs.n_rows, sys.stderr.isatty()) as advance,
        ):
            _write_parts(run, staging, started, advance)
        if digest(table.files) != identity["the input"]:
            staging.discard()
            raise InputError(f"{table.path} changed while it was read. Run again.")
        statuses = Counter(status for part in staging.column("status") for status in part)
        staging.publish(math.ceil(inputs.n_rows / writing.part_rows), overwrite=writing.overwrite)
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
    warn_of_unseen(inputs.features)
    tally = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    say(f"Wrote {words.count(inputs.n_rows, 'row')} to {out}: {tally}.")


def _write_parts(run: Run, staging: Staging, started: workers.Workers, advance: Any) -> None:
    try:
        run.write_parts(staging, started, advance)
    except InputError:
        staging.discard()  # the remedy changes the input or the options, so no part could be used
        raise


def _identity(inputs: Inputs, job: Job, settings: Mapping[str, Any]) -> dict[str, Any]:
    context = job.context
    return {
        "whytree's release": whytree.__version__,
        "the model": context.ensemble.fingerprint,
        "the input": digest(inputs.features.table.files),
        "the background": digest(inputs.background_table.files),
        "the concepts": None if context.concepts is None else context.concepts.groups,
        **settings,
    }


def _introduce(inputs: Inputs, staging: Staging, writing: Writing) -> None:
    if inputs.source.background is None:
        say(
            f"The background is a seeded sample of {words.count(len(inputs.background), 'row')} of "
            "the data, so results are comparable only within this run. --background FILE fixes it."
        )
    if writing.resume:
        say(f"Resuming with {words.count(len(staging.parts()), 'finished part')}.")


def _compile(job: Job, inputs: Inputs) -> None:
    """Explain one row here, so that workers find the kernels and the job's caches ready."""
    job.records(inputs.background.iloc[:1].to_numpy(dtype=object))


def _workers(
    job: Job, n_rows: int, scheduler: str | None, n_jobs: int
) -> AbstractContextManager[workers.Workers]:
    if scheduler is not None:
        return workers.cluster(job, scheduler)
    count = thread_count(n_jobs)
    worth_it = count > 1 and n_rows >= _FEWEST_ROWS_FOR_PROCESSES
    return (workers.processes if worth_it else workers.threads)(job, count)
