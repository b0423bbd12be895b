"""Users' rows, checked against the model. Every method reads them here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whytree._errors import InputError
from whytree._methods.context import Context, Row
from whytree._models.confirm import confirm_row, confirm_table
from whytree._models.ensemble import Ensemble, points_of
from whytree._space.tables import plain, select


@dataclass(frozen=True, eq=False)
class Rows:
    """A block of rows."""

    values: Sequence[np.ndarray]  # per raw column: floats, or objects for categories
    points: np.ndarray  # (rows, columns) their cells

    @classmethod
    def of(cls, row: Row, ensemble: Ensemble) -> "Rows":
        """Return the block that holds one row."""
        pairs = zip(ensemble.columns, row.values, strict=True)
        values = [np.fromiter([x], float if column.numeric else object, 1) for column, x in pairs]
        return cls(values, row.point[None])

    def __len__(self) -> int:
        return len(self.points)

    def __iter__(self) -> Iterator[Row]:
        return map(self.row, range(len(self)))

    def row(self, position: int) -> Row:
        """Return one of the rows."""
        return Row([plain(held.item(position)) for held in self.values], self.points[position])

    def take(self, positions: slice | np.ndarray) -> "Rows":
        """Return some of the rows."""
        return Rows([held[positions] for held in self.values], self.points[positions])


def read_row(context: Context, row: Any, probabilities: bool = False) -> Row:
    """Check one row against the model, and find its cells.

    With `probabilities`, its types must leave those unchanged too, and not only its class.
    """
    found = _row(context, row)
    confirm_row(context.ensemble, row, found.values, found.point, probabilities)
    return found


def read_table(context: Context, table: Any, probabilities: bool = False) -> tuple[Rows, pd.Index]:
    """Check a user's table against the model. Return its rows and their labels."""
    frame = select(table, context.ensemble.schema.names)
    try:
        rows = _rows(context, frame)
    except InputError:
        for label, values in zip(frame.index.tolist(), frame.to_numpy(dtype=object), strict=True):
            try:
                _row(context, values)
            except InputError as error:
                raise row_error(label, error) from error
        raise
    for at, cause in confirm_table(
        context.ensemble, table, rows.values, rows.points, probabilities
    ):
        raise row_error(frame.index.tolist()[at], cause)
    return rows, frame.index


def read_lists(
    context: Context, lists: Sequence[Sequence[Any]], probabilities: bool = False
) -> Rows:
    """Check rows that were parsed from a file, and so have no types of their own."""
    rows = _rows(context, pd.DataFrame(lists, columns=context.ensemble.schema.names, dtype=object))
    for _, cause in confirm_table(context.ensemble, None, rows.values, rows.points, probabilities):
        raise cause
    return rows


def row_error(label: object, error: InputError) -> InputError:
    """Return an error that names the row at fault."""
    return InputError(f"Row {label!r}: {error}")


def _row(context: Context, row: Any) -> Row:
    schema = context.ensemble.schema
    values = schema.read_row(row)
    cells = [column.cell_of(value) for column, value in zip(schema.columns, values, strict=True)]
    return Row(values, np.array(cells, np.int32))


def _rows(context: Context, frame: pd.DataFrame) -> Rows:
    schema = context.ensemble.schema
    values = [held.copy() for held in schema.read_table(frame)]  # results outlive the user's table
    return Rows(values, points_of(schema.columns, values))
