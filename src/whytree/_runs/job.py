"""One method with its options, as it runs over a table here or in another process."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from whytree._errors import InputError
from whytree._methods.calls import plan_of
from whytree._models.context import Context
from whytree._models.rows import read_lists
from whytree._options import Options
from whytree._proofs.plan import Plan, explain_table
from whytree._results.base import Block, Result
from whytree._results.batch import Batch
from whytree._types import Table

# The types are declared, so that they cannot change from one part of a table to the next.
_TYPES = {"text": pa.string(), "json": pa.string(), "count": pa.int64(), "number": pa.float64()}


@dataclass(frozen=True)
class Job:
    """What to do with each row. It can be pickled."""

    context: Context
    options: Options
    include_row: bool = False  # whether `records` stores the rows' own values

    def __post_init__(self) -> None:
        _ = self.plan  # so that bad options fail here, and not in a worker

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self.context, self.options, self.include_row)  # a plan may hold closures

    @cached_property
    def plan(self) -> Plan[Result]:
        """How rows are explained. Making it checks the options."""
        return plan_of(self.context, self.options)

    def batch(self, table: Table, n_jobs: int | None = None) -> Batch[Result]:
        """Explain a table in memory."""
        return explain_table(self.context, self.plan, table, n_jobs)

    def type_of(self, column: str) -> pa.DataType | None:
        """Return a column's type, or None for what no one type can hold."""
        kind = self.plan.columns[column]
        answers = self.plan.answers
        if kind == "value":
            return None
        if kind != "answer":
            return _TYPES[kind]
        return pa.array(answers).type if len(set(map(type, answers))) == 1 else None

    def json_columns(self) -> list[str]:
        """List the columns of `records` whose text is JSON."""
        return [*(name for name, kind in self.plan.columns.items() if kind == "json"), "result"]

    def schema(self) -> pa.Schema:
        """Return the schema of `records`."""
        own = {name: self.type_of(name) or pa.string() for name in self.plan.columns}
        return pa.schema(own | dict.fromkeys(("status", "result", "error"), pa.string()))

    def records(self, rows: Sequence[Sequence[Any] | InputError]) -> pa.Table:
        """Explain rows of values. A bad row, or an error in a row's place, gets an error record."""
        schema = self.schema()
        columns: dict[str, list[Any]] = {name: [] for name in schema.names}
        for found in self._attempts(rows):
            if isinstance(found, InputError):
                cells = {"status": ["error"], "error": [str(found)]}
                count = 1
            else:
                cells = self._cells(found)
                count = len(found)
            for name, column in columns.items():
                column += cells.get(name, [None] * count)
        return pa.table(columns, schema)

    def _attempts(
        self, rows: Sequence[Sequence[Any] | InputError]
    ) -> list[Block[Result] | InputError]:
        """Halve a block until its bad rows stand alone."""
        lists = [row for row in rows if not isinstance(row, InputError)]
        errors = [row for row in rows if isinstance(row, InputError)]
        if not errors:
            try:
                blocks = self.plan.blocks(read_lists(self.context, lists, self.plan.probabilities))
                return [found for block in blocks for found in self.plan.attempt(block)]
            except InputError as error:
                errors = [error]
        if len(rows) == 1:
            return [errors[0]]
        half = len(rows) // 2
        return self._attempts(rows[:half]) + self._attempts(rows[half:])

    def _cells(self, block: Block[Result]) -> dict[str, list[Any]]:
        cells = block.columns(list(self.plan.columns))
        for name, values in cells.items():
            if self.type_of(name) is None:
                write = _text if self.plan.columns[name] == "value" else json.dumps
                cells[name] = [None if value is None else write(value) for value in values]
        return {"status": ["ok"] * len(block), **cells, "result": block.stored(self.include_row)}


def _text(value: object) -> str:
    """Write a value for Arrow, which holds no lone surrogate, such as half of an emoji."""
    return str(value).encode(errors="backslashreplace").decode()
