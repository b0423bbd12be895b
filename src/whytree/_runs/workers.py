"""Where chunks of rows are explained: on threads, in processes or on a Dask cluster.

This module imports nothing heavy. A new process imports it while its parent waits to hand over
the job, so heavy imports would make the processes start one after another.
"""

import multiprocessing
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from concurrent.futures.process import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, NamedTuple

from whytree._errors import InputError
from whytree._running import thread_pool

if TYPE_CHECKING:
    import pyarrow as pa

    from whytree._runs.job import Job

Values = list[Any] | InputError  # one row's, or why they cannot be read

_CONNECT_SECONDS = 10
_job: "Job"  # set only in a worker process


class Workers(NamedTuple):
    """A way to start `Job.records` on a chunk, and how many chunks can run at once."""

    submit: Callable[[Sequence[Values]], "Future[pa.Table]"]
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
    # The workers end when this pipe closes, even if the parent is killed.
    listening, lifeline = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _start_worker, (pickle.dumps(job), listening))
    try:
        # Children inherit this, so Ctrl-C reaches the parent alone.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            for _ in range(count):
                pool.submit(int)  # an idle task, which makes the pool start a process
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


def _start_worker(pickled: bytes, listening: Connection) -> None:
    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            listening.recv()
        os._exit(0)

    global _job
    threading.Thread(target=end_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")  # the parent has loaded the model and explained a row
    _job = pickle.loads(pickled)


def _records(rows: Sequence[Values]) -> "pa.Table":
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


def _remote(job: "Job", rows: bytes) -> "pa.Table":
    return job.records(pickle.loads(rows))  # as bytes, Dask does not search each cell for a key
