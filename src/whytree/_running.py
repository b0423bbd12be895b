"""Threads, progress bars and time limits."""

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

from whytree._errors import InputError

_FIRST_ROWS = 8
_CALL_ENDS = ContextVar("call_ends", default=math.inf)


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


def fork_only_outside(*locks: Any) -> None:
    """Make a fork wait for these locks, since the thread that holds one is not in the child."""
    if not hasattr(os, "register_at_fork"):  # Windows has no fork
        return
    for lock in reversed(locks):  # the last to be registered is taken first
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    if sys.version_info < (3, 12):
        os.register_at_fork(after_in_child=_free_cached_properties)


def _free_cached_properties() -> None:
    """In Python 3.11 each has one lock for all objects, which is held while it is worked out."""
    modules = [module for name, module in [*sys.modules.items()] if name.startswith("whytree.")]
    classes = [x for module in modules for x in vars(module).values() if isinstance(x, type)]
    for kind in classes:
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = threading.RLock()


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


class Deadline(NamedTuple):
    """A moment on the monotonic clock."""

    at: float

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        """Start the clock, if there is a limit. It runs out no later than the whole call's."""
        if seconds is None:
            return cls(math.inf)
        return cls(min(time.monotonic() + seconds, _CALL_ENDS.get()))

    @property
    def left(self) -> float | None:
        """The seconds that remain, or None if there is no limit."""
        return None if self.at == math.inf else max(self.at - time.monotonic(), 0.0)

    @property
    def passed(self) -> bool:
        """Whether the time is up."""
        return time.monotonic() > self.at

    def share(self, share: float) -> "Deadline":
        """Return the moment at which a share of the remaining time will be used."""
        left = self.left
        return self if left is None else Deadline.after(share * left)

    def blocks(self, count: int, most: int) -> Iterator[slice]:
        """Yield blocks of at most so many rows, until time is up. The first are small."""
        start = 0
        while start < count and not self.passed:
            stop = min(start + min(max(start, _FIRST_ROWS), most), count)
            yield slice(start, stop)
            start = stop


NEVER = Deadline(math.inf)


@contextmanager
def one_clock(seconds: float | None) -> Iterator[None]:
    """Count a call's preparations, and all its searches, against its one time limit.

    A clock inside another takes its place, as for each check of a policy.
    """
    token = _CALL_ENDS.set(math.inf if seconds is None else time.monotonic() + seconds)
    try:
        yield
    finally:
        _CALL_ENDS.reset(token)
