"""Users' rows, checked against the model. Every method reads them here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whytree._errors import InputError
from whytree._methods.context import Context, Row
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


def read_row(context: Context, row: Any) -> Row:
    """Check one row against the model, and find its cells."""
    schema = context.ensemble.schema
    values = schema.read_row(row)
    cells = [column.cell_of(value) for column, value in zip(schema.columns, values, strict=True)]
    if schema.is_unusual(values):
        _check_cast(context.ensemble, values)
    return Row(values, np.array(cells, np.int32))


def read_table(context: Context, table: Any) -> tuple[Rows, pd.Index]:
    """Check a user's table against the model. Return its rows and their labels."""
    frame = select(table, context.ensemble.schema.names)
    try:
        return _rows(context, frame), frame.index
    except InputError:
        for label, values in zip(frame.index.tolist(), frame.to_numpy(dtype=object), strict=True):
            try:
                read_row(context, values)
            except InputError as error:
                raise row_error(label, error) from error
        raise


def read_lists(context: Context, lists: Sequence[Sequence[Any]]) -> Rows:
    """Check rows that were parsed from a file, and so have no types of their own."""
    return _rows(context, pd.DataFrame(lists, columns=context.ensemble.schema.names, dtype=object))


def row_error(label: object, error: InputError) -> InputError:
    """Return an error that names the row at fault."""
    return InputError(f"Row {label!r}: {error}")


def _rows(context: Context, frame: pd.DataFrame) -> Rows:
    schema = context.ensemble.schema
    values = [held.copy() for held in schema.read_table(frame)]  # results outlive the user's table
    rows = Rows(values, points_of(schema.columns, values))
    for row in rows:
        if schema.is_unusual(row.values):
            _check_cast(context.ensemble, row.values)
    return rows


def _check_cast(ensemble: Ensemble, values: list[Any]) -> None:
    schema, live = ensemble.schema, ensemble.live
    frames = [schema.row_frame(values, cast) for cast in (True, False)]
    try:
        cast, given = (live.answers(schema.model_input(frame)) for frame in frames)
    except Exception as error:  # libraries refuse with errors of their own classes
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"The model does not accept this row: {cause}") from error
    if not np.array_equal(cast, given):
        raise InputError(
            "The model's answer for this row changes when the row is cast to the background's "
            "column types, which proofs assume (float32 for float64, or NaN for None). Cast it "
            "first, or use a background like it."
        )
