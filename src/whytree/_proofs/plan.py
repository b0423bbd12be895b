"""A method made ready for one model, and how it runs over a row or a table."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from whytree._columns.meanings import Worded, using
from whytree._errors import InputError
from whytree._models.context import Context, ParsedRow
from whytree._models.rows import ParsedRows, read_row, read_table, row_error
from whytree._results.base import Block, ColumnKind, Joined, Listed, Result
from whytree._results.batch import Batch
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
    """Explain every row of a user's table."""
    done, _, index = explain_blocks(context, plan, table, n_jobs, progress)
    with using(context.dictionary):
        return Batch(Joined(done), index, plan.columns)


def explain_blocks(
    context: Context, plan: Plan[R], table: Table, n_jobs: int | None, progress: bool
) -> tuple[list[Block[R]], ParsedRows, pd.Index]:
    """Return a table's results, its rows and their labels. The kernels release the GIL."""
    threads = thread_count(n_jobs)
    rows, index = read_table(context, table, plan.probabilities)
    done: list[Block[R]] = []
    count = 0
    with thread_pool(threads) as pool, progress_bar(len(rows), progress) as advance:
        run = pool.map if threads > 1 else map
        for attempts in run(plan.attempt, plan.blocks(rows, threads)):
            for found in attempts:
                if isinstance(found, InputError):
                    raise row_error(index.tolist()[count], found) from found
                done.append(found)
                count += len(found)
                advance(len(found))
    return done, rows, index


def _blocks(rows: ParsedRows, size: int) -> Iterator[ParsedRows]:
    return (rows.take(slice(start, start + size)) for start in range(0, len(rows), size))
