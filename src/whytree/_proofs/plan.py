"""A method made ready for one model, and how it runs over a row or a table."""

import math
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import Worded, using
from whytree._errors import InputError
from whytree._models.context import Context, ParsedRow
from whytree._models.rows import ParsedRows, read_accepted, read_row, read_table, row_error
from whytree._results.base import Block, ColumnKind, Joined, Listed, Reordered, Result
from whytree._results.batch import Batch, Refusal
from whytree._running import progress_bar, thread_count, thread_pool
from whytree._types import Row, Table

R = TypeVar("R", bound=Result)

_BLOCKS_PER_THREAD = 4  # so that all threads end at about the same time


@dataclass(frozen=True)
class Plan(Worded, Generic[R]):
    """How a block of rows is explained. No row's result may depend on the others in its block."""

    explain: Callable[[ParsedRows], Block[R]]
    columns: Mapping[str, ColumnKind]  # of the results as a table
    answers: Sequence[object]  # examples that give an "answer" column its type; none for tuples
    block_rows: int  # the most at a time: a second's work or so, between which Ctrl-C is heard
    probabilities: bool = False  # whether to check each row's probabilities against the model's

    @staticmethod
    def row_by_row(
        explain: Callable[[ParsedRow], R],
        columns: Mapping[str, ColumnKind],
        answers: Sequence[object],
    ) -> "Plan[R]":
        """Return the plan of a method whose search takes far longer than a call from Python."""
        return Plan(lambda rows: Listed([*map(explain, rows)]), columns, answers, 1)

    def attempt(self, rows: ParsedRows) -> list[Block[R] | InputError]:
        """Explain a block. A row that cannot be explained leaves an error in its place."""
        try:
            return [self.explain(rows)]
        except InputError as error:
            if len(rows) == 1:
                return [error]
        halves = _blocks(rows, math.ceil(len(rows) / 2))
        return [found for half in halves for found in self.attempt(half)]

    def blocks(self, rows: ParsedRows, threads: int = 1) -> Iterator[ParsedRows]:
        """Cut rows into blocks for some threads."""
        even = math.ceil(len(rows) / (threads * _BLOCKS_PER_THREAD)) if threads > 1 else len(rows)
        return _blocks(rows, max(1, min(self.block_rows, even)))


def explain_row(context: Context, plan: Plan[R], row: Row) -> R:
    """Explain a user's row."""
    parsed = read_row(context, row, plan.probabilities)
    with using(context.dictionary):
        return plan.explain(ParsedRows.of(parsed, context.ensemble))[0]


def explain_table(
    context: Context, plan: Plan[R], table: Table, n_jobs: int | None = None, progress: bool = False
) -> Batch[R]:
    """Explain a user's table, and warn of refused rows. If all are, the table is at fault."""
    batch, refused = explain_each(context, plan, table, n_jobs, progress)
    if refused:
        at = min(refused)
        first = row_error(batch.index.tolist()[at], refused[at])
        if len(refused) == len(batch):
            raise first from refused[at]
        count = f"{len(refused):,} of {words.count(len(batch), 'row')}"
        warnings.warn(f"{count} could not be explained. {first}", stacklevel=4)
    return batch


def explain_each(
    context: Context, plan: Plan[R], table: Table, n_jobs: int | None = None, progress: bool = False
) -> tuple[Batch[R], dict[int, InputError]]:
    """Return a result or a refusal for each row, and the refusals' causes by position."""
    threads = thread_count(n_jobs)
    rows, index, refused = read_accepted(context, table, plan.probabilities)
    places = np.setdiff1d(np.arange(len(index)), [*refused])
    done: list[Block[Any]] = []
    for start, found in _attempts(plan, rows, threads, progress):
        if isinstance(found, InputError):
            refused[int(places[start])] = found
        else:
            done.append(found)
    with using(context.dictionary):
        if not refused:
            return Batch(Joined(done), index, plan.columns), refused
        done.append(Listed([Refusal(str(cause)) for cause in refused.values()]))
        order = np.argsort([*np.setdiff1d(places, [*refused]), *refused])
        results = Reordered(Joined(done), order.tolist())
        return Batch(results, index, [*plan.columns, "error"]), refused


def explain_blocks(
    context: Context, plan: Plan[R], table: Table, n_jobs: int | None, progress: bool
) -> tuple[list[Block[R]], ParsedRows, pd.Index]:
    """Return a table's results, its rows and their labels, for a result that needs every row."""
    threads = thread_count(n_jobs)
    rows, index = read_table(context, table, plan.probabilities)
    done: list[Block[R]] = []
    with closing(_attempts(plan, rows, threads, progress)) as attempts:
        for start, found in attempts:
            if isinstance(found, InputError):
                raise row_error(index.tolist()[start], found) from found
            done.append(found)
    return done, rows, index


def _attempts(
    plan: Plan[R], rows: ParsedRows, threads: int, progress: bool
) -> Generator[tuple[int, Block[R] | InputError], None, None]:
    """Yield each block's first position and its results. The kernels release the GIL."""
    start = 0
    with thread_pool(threads) as pool, progress_bar(len(rows), progress) as advance:
        run = pool.map if threads > 1 else map
        for attempts in run(plan.attempt, plan.blocks(rows, threads)):
            for found in attempts:
                yield start, found
                count = 1 if isinstance(found, InputError) else len(found)
                start += count
                advance(count)


def _blocks(rows: ParsedRows, size: int) -> Iterator[ParsedRows]:
    return (rows.take(slice(start, start + size)) for start in range(0, len(rows), size))
