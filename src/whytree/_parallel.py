"""Threads and progress bars, for all that works through a table."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from numbers import Integral

from whytree._errors import InputError


def thread_count(n_jobs: object) -> int:
    """Read `n_jobs` as scikit-learn does: None is one thread, and -1 is all cores."""
    import joblib

    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of threads, or -1 for all, not {n_jobs!r}.")
    count = int(n_jobs)
    return count if count > 0 else max(1, joblib.cpu_count() + 1 + count)


@contextmanager
def thread_pool(count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool that does not wait for its work after an error or Ctrl-C."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def progress_bar(n_rows: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of rows just finished. The bar goes to stderr."""
    if not shown:
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("Explaining", total=n_rows)
        yield lambda rows: bar.advance(task, rows)
