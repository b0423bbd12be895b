"""Stream a table through threads, processes or a cluster, part by part, in bounded memory.

This module imports nothing heavy, so that new processes start side by side.
"""

import hashlib
import multiprocessing
import os
import pickle
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from concurrent.futures.process import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, NamedTuple

import pyarrow as pa

from whytree._errors import InputError
from whytree._running import thread_pool
from whytree._tables.fields import Reader, row_error
from whytree._tables.formats import VERSION
from whytree._tables.job import Job
from whytree._tables.staging import Staging
from whytree._tables.tables import Line, folded

_CONNECT_SECONDS = 10
_job: "Job"  # set only in a worker process

_CHUNK_ROWS = 128, 1024  # the least and the most. Each chunk costs a call of the live model.
_CHUNKS_PER_WORKER = 4

Values = list[Any] | InputError
Chunk = tuple[list[Line], list[Values]]


class Workers(NamedTuple):
    """A way to start `Job.records` on a chunk, and how many chunks can run at once."""

    submit: Callable[[Any], Any]  # returns a future
    size: Callable[[], int]


@contextmanager
def threads(job: "Job", count: int) -> Iterator[Workers]:
    """Run in this process, which costs nothing to start."""
    with thread_pool(count) as pool:
        yield Workers(lambda rows: pool.submit(job.records, rows), lambda: count)


@contextmanager
def processes(job: "Job", count: int) -> Iterator[Workers]:
    """Run in new processes, where wording and storing the results is parallel too."""
    context = multiprocessing.get_context("spawn")
    listening, lifeline = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _start_worker, (pickle.dumps(job), listening))
    try:
        # Children inherit this, so Ctrl-C reaches the parent alone.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            for _ in range(count):
                pool.submit(int)
        finally:
            signal.signal(signal.SIGINT, handler)
        yield Workers(lambda rows: pool.submit(_records, rows), lambda: count)
    except BrokenExecutor as error:
        raise ChildProcessError(
            "A worker process died, perhaps for lack of memory. Try --resume with fewer --n-jobs."
        ) from error
    finally:
        lifeline.close()
        pool.shutdown()


def _start_worker(pickled: bytes, listening: Any) -> None:
    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            listening.recv()
        os._exit(0)

    global _job
    threading.Thread(target=end_with_parent, daemon=True).start()
    _job = pickle.loads(pickled)


def _records(rows: Any) -> Any:
    return _job.records(rows)


@contextmanager
def cluster(job: "Job", address: str) -> Iterator[Workers]:
    """Run on the workers of a Dask scheduler."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from error
    with client:
        with warnings.catch_warnings():
            # Scattered data would be lost with its workers. A task's result is made again.
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(pickle.loads, pickle.dumps(job))
        try:
            yield Workers(
                lambda rows: client.submit(_remote, shared, pickle.dumps(rows), pure=False),
                lambda: max(1, sum(client.nthreads().values())),
            )
        except (KilledWorker, CancelledError, ImportError) as error:
            raise ConnectionError(
                f"The cluster failed: {error} Check that its workers have this release of whytree "
                "and the model's libraries, then pass --resume."
            ) from error


def _remote(job: "Job", rows: bytes) -> Any:
    return job.records(pickle.loads(rows))  # as bytes, Dask does not search each cell for a key


@dataclass(frozen=True)
class Run:
    """A job, the table that it runs over, and what goes into the output beside its results."""

    job: Job
    reader: Reader
    n_rows: int
    ids: Sequence[int]
    record_errors: bool
    part_rows: int

    def schema(self) -> pa.Schema:
        """Return the output's columns."""
        table, own = self.reader.table, [*self.job.schema(), pa.field("version", pa.int64())]
        ids = [pa.field(table.header[i].strip(), table.types[i]) for i in self.ids]
        taken = {"row", *(field.name for field in own)}
        for field in ids:
            if folded(field.name) in taken:
                raise InputError(f"The output has a column {field.name!r}, so --id cannot add it.")
        return pa.schema([("row", pa.int64()), *ids, *own])

    def write_parts(
        self, staging: Staging, workers: Workers, advance: Callable[[int], None]
    ) -> None:
        """Explain the rows of every part that is not there yet."""
        finished = self._finished(self._chunks(staging, workers.size(), advance), workers)
        part, read = list[pa.Table](), hashlib.sha256()
        for (lines, rows), records in finished:
            part.append(self._output(lines, records))
            for line, values in zip(lines, rows, strict=True):
                read.update(self._bytes_of(line, values))
            advance(len(lines))
            end = lines[-1].row + 1
            if end % self.part_rows == 0 or end == self.n_rows:
                staging.write(self._part_of(lines[0]), pa.concat_tables(part), read.hexdigest())
                part, read = [], hashlib.sha256()

    def drop_stale_parts(self, staging: Staging) -> None:
        """Keep only the parts that are whole, and were made from the rows that the table holds."""
        hashes = []
        if staging.parts():
            for _, lines in groupby(self.reader.table.lines(), self._part_of):
                read = hashlib.sha256()
                for line in lines:
                    read.update(self._bytes_of(line, self._values(line)))
                hashes.append(read.hexdigest())
        staging.keep_only(hashes)
        if not self.record_errors:
            staging.drop_errors()
        self.reader.unseen.clear()

    def _bytes_of(self, line: Line, values: Values) -> bytes:
        """Return all that a row's record takes from the table, however the file spells it."""
        return ascii((line.row, values, self._ids_of(line))).encode()

    def _ids_of(self, line: Line) -> list[Any]:
        return [line.cells[i] if i < len(line.cells) else None for i in self.ids]

    def _part_of(self, line: Line) -> int:
        return line.row // self.part_rows

    def _chunks(
        self, staging: Staging, count: int, advance: Callable[[int], None]
    ) -> Iterator[Chunk]:
        most = min(max(_CHUNK_ROWS[0], self.job.plan.block_rows), _CHUNK_ROWS[1])
        size = max(1, min(most, self.n_rows // (count * _CHUNKS_PER_WORKER**2)))
        total = 0
        for number, part in groupby(self.reader.table.lines(), self._part_of):
            done = staging.has(number)
            while lines := list(islice(part, size)):
                rows, total = [*map(self._values, lines)], total + len(lines)
                if done:
                    advance(len(lines))
                else:
                    yield lines, rows
        if total != self.n_rows:
            raise InputError(f"{self.reader.table.path} changed while it was read.")

    def _values(self, line: Line) -> Values:
        try:
            values = self.reader.parse(line)
        except InputError as error:
            return error
        self.reader.count_unseen(values)
        return values

    def _finished(
        self, chunks: Iterable[Chunk], workers: Workers
    ) -> Iterator[tuple[Chunk, pa.Table]]:
        running: deque[tuple[Chunk, Any]] = deque()
        for lines, rows in chunks:
            if not running or lines[0].row % self.part_rows == 0:  # a cluster may have grown
                most = _CHUNKS_PER_WORKER * workers.size()
            running.append(((lines, rows), workers.submit(rows)))
            while len(running) > most:
                chunk, future = running.popleft()
                yield chunk, future.result()
        for chunk, future in running:
            yield chunk, future.result()

    def _output(self, lines: list[Line], records: pa.Table) -> pa.Table:
        for line, error in zip(lines, records["error"].to_pylist(), strict=True):
            if error is not None and not self.record_errors:
                advice = "--on-error record goes on past such rows."
                raise row_error(self.reader.table, line, f"{error} {advice}")
        ids = map(list, zip(*map(self._ids_of, lines), strict=True))
        columns = [[line.row for line in lines], *ids, *records.columns, [VERSION] * len(lines)]
        return pa.table(columns, schema=self.schema())
