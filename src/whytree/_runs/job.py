"""Methods with their options, as they run over a table here or in another process."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from whytree._columns.meanings import using
from whytree._errors import InputError
from whytree._methods.calls import plan_of
from whytree._models.context import Context
from whytree._models.rows import ParsedRows, read_lists
from whytree._options import Options
from whytree._proofs.plan import Plan
from whytree._results.base import Block, ColumnKind, Listed, Result
from whytree._types import Label

# The types are declared, so that they cannot change from one part of a table to the next.
_TYPES = {"text": pa.string(), "json": pa.string(), "count": pa.int64(), "number": pa.float64()}


@dataclass(frozen=True)
class Job:
    """What to do with each row. It can be pickled."""

    context: Context
    methods: Mapping[str, Options]  # by name. Of several, only the sentences are kept
    include_row: bool = False  # whether `records` stores the rows' own values
    only: Label | None = None  # the class of the rows to explain

    def __post_init__(self) -> None:
        _ = self.plan  # so that bad options fail here, and not in a worker

    def __reduce__(self) -> tuple[Any, ...]:
        # A plan may hold closures.
        return Job, (self.context, self.methods, self.include_row, self.only)

    @cached_property
    def plans(self) -> dict[str, Plan[Result]]:
        """How each method explains rows. Making them checks the options."""
        return {name: plan_of(self.context, options) for name, options in self.methods.items()}

    @cached_property
    def plan(self) -> Plan[Result]:
        """All the methods as one."""
        first, *others = self.plans.values()
        with using(self.context.dictionary):
            return _sentences(self.plans) if others else first

    @cached_property
    def schema(self) -> pa.Schema:
        """The columns of `records`."""
        own = {name: self.type_of(name) or pa.string() for name in self.plan.columns}
        last = ["status", "result", "error"] if len(self.methods) == 1 else ["status", "error"]
        return pa.schema(own | dict.fromkeys(last, pa.string()))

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

    def records(self, rows: Sequence[Sequence[Any] | InputError]) -> pa.Table:
        """Explain rows of values, and halve them until any bad ones stand alone.

        A bad row, or an error in a row's place, gets an error record. A row of another class than
        `only` gets nulls.
        """
        lists = [row for row in rows if not isinstance(row, InputError)]
        errors = [row for row in rows if isinstance(row, InputError)]
        if not errors:
            try:
                return self._explained(read_lists(self.context, lists, self.plan.probabilities))
            except InputError as error:
                errors = [error]
        if len(rows) == 1:
            return self._table(errors[0])
        half = len(rows) // 2
        return pa.concat_tables([self.records(rows[:half]), self.records(rows[half:])])

    def _explained(self, rows: ParsedRows) -> pa.Table:
        ensemble = self.context.ensemble
        wanted = np.ones(len(rows), bool)
        if self.only is not None:
            wanted = ensemble.live.answers(ensemble.schema.as_input(rows.values))[0] == self.only
        blocks = self.plan.blocks(rows.take(np.flatnonzero(wanted)))
        tables = [self._table(found) for block in blocks for found in self.plan.attempt(block)]
        places = pa.array(wanted.cumsum() - 1, mask=~wanted)
        return pa.concat_tables([self.schema.empty_table(), *tables]).take(places)

    def _table(self, found: Block[Result] | InputError) -> pa.Table:
        if isinstance(found, InputError):
            return pa.Table.from_pylist([{"status": "error", "error": str(found)}], self.schema)
        cells = {"status": ["ok"] * len(found), "error": [None] * len(found)}
        for name, values in found.columns(list(self.plan.columns)).items():
            if self.type_of(name) is None:
                write = _text if self.plan.columns[name] == "value" else json.dumps
                values = [None if value is None else write(value) for value in values]
            cells[name] = values
        if "result" in self.schema.names:
            cells["result"] = found.stored(self.include_row)
        return pa.table(cells, self.schema)


class _Cells(Listed[Any]):
    """Rows of a table, which stand in for results."""

    def columns(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """Return the rows as a table."""
        return {name: [row[i] for row in self] for i, name in enumerate(names)}


def _sentences(plans: Mapping[str, Plan[Result]]) -> Plan[Result]:
    """Join methods into one whose table has the prediction, and each one's text under its name."""
    texts = {name: "text" if "text" in plan.columns else "rule" for name, plan in plans.items()}
    for name, plan in plans.items():
        if texts[name] not in plan.columns:
            raise InputError(f"--method {name} writes no sentences, so it goes with no other.")

    def explain(rows: ParsedRows) -> _Cells:
        found = [plan.explain(rows).columns(["prediction", texts[x]]) for x, plan in plans.items()]
        said = [cells[text] for cells, text in zip(found, texts.values(), strict=True)]
        return _Cells([*zip(found[0]["prediction"], *said, strict=True)])

    first = next(iter(plans.values()))
    columns: dict[str, ColumnKind] = {"prediction": first.columns["prediction"]}
    columns |= dict.fromkeys(plans, "text")
    block_rows = min(plan.block_rows for plan in plans.values())
    probabilities = any(plan.probabilities for plan in plans.values())
    return Plan(explain, columns, first.answers, block_rows, probabilities)


def _text(value: object) -> str:
    """Write a value for Arrow, which holds no lone surrogate, such as half of an emoji."""
    return str(value).encode(errors="backslashreplace").decode()
