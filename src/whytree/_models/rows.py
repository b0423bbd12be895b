"""Users' rows, checked against the model. Every method reads them here."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.tables import SAMPLE_ROWS, has_names, plain, row_values, sample_rows, select
from whytree._columns.weights import sizes_of
from whytree._errors import InputError
from whytree._models.confirm import confirm_row, confirm_table, take_rows
from whytree._models.context import Context, ParsedRow
from whytree._models.ensemble import Ensemble, as_columns, points_of
from whytree._models.steps.front import Front, accepted
from whytree._running import Deadline
from whytree._types import Row, Table

_PARTS = 32  # a step's error costs at most this share of a block


@dataclass(frozen=True, eq=False)
class ParsedRows:
    """A block of rows."""

    values: Sequence[np.ndarray]  # per column: floats, or objects for categories
    points: np.ndarray  # (rows, columns) their cells
    sizes: np.ndarray | None = None  # how many rows each stands for. Only a background's have any

    @classmethod
    def background(cls, ensemble: Ensemble) -> "ParsedRows":
        """Return the background rows that count in shares and means."""
        rows = cls(ensemble.values, ensemble.points, ensemble.sizes)
        return rows if rows.sizes is None else rows.take(np.flatnonzero(rows.sizes))

    @classmethod
    def of(cls, row: ParsedRow, ensemble: Ensemble) -> "ParsedRows":
        """Return the block that holds one row."""
        return cls(as_columns(ensemble.columns, row.values), row.point[None])

    def __len__(self) -> int:
        return len(self.points)

    def __iter__(self) -> Iterator[ParsedRow]:
        return map(self.row, range(len(self)))

    def row(self, position: int) -> ParsedRow:
        """Return one of the rows."""
        values = [plain(held.item(position)) for held in self.values]
        return ParsedRow(values, self.points[position])

    def take(self, positions: slice | np.ndarray) -> "ParsedRows":
        """Return some of the rows."""
        values = [held[positions] for held in self.values]
        return ParsedRows(values, self.points[positions], sizes_of(positions, self.sizes))

    def sample(self, most: int) -> np.ndarray:
        """Return the positions of some rows that count alike. A heavy row may come repeatedly."""
        return sample_rows(len(self), most, self.sizes)

    def where(self, chosen: np.ndarray, others: "ParsedRows") -> "ParsedRows":
        """Return these values where `chosen`, by row and column, and elsewhere the others'."""
        values = list(others.values)
        for i in np.flatnonzero(chosen.any(axis=0)).tolist():
            values[i] = np.where(chosen[:, i], self.values[i], values[i])
        points = np.ascontiguousarray(np.where(chosen, self.points, others.points))
        return ParsedRows(values, points)


def read_row(context: Context, row: Row, probabilities: bool = False) -> ParsedRow:
    """Check one row against the model, and find its cells.

    With `probabilities`, its types must leave those unchanged too, and not only its class.
    """
    ensemble = context.ensemble
    if (front := ensemble._front) is not None:
        table = front.widen(_one_row(front, row))
        return _confirmed(context, _rows(context, table), table, probabilities).row(0)
    found = _row(context, row)
    confirm_row(ensemble, row, found.values, found.point, probabilities)
    return found


def read_table(
    context: Context, table: Table, probabilities: bool = False
) -> tuple[ParsedRows, pd.Index]:
    """Check a user's table against the model. Return its rows and their labels."""
    ensemble = context.ensemble
    frame = model_frame(context, table)
    if ensemble._front is not None:
        table = frame
    try:
        rows = _rows(context, frame)
    except InputError:  # find the first row at fault, to name it
        for at, cause in _value_faults(context, frame):
            raise row_error(frame.index.tolist()[at], cause) from cause
        raise
    for at, cause in confirm_table(ensemble, table, rows.values, rows.points, probabilities):
        raise row_error(frame.index.tolist()[at], cause)
    return rows, frame.index


def read_accepted(
    context: Context, table: Table, probabilities: bool = False
) -> tuple[ParsedRows, pd.Index, dict[int, InputError]]:
    """Return the rows that the model takes, all rows' labels, and by position what stops others."""
    with suppress(InputError):
        return *read_table(context, table, probabilities), {}
    index = select(table, context.ensemble.given_names).index
    refused: dict[int, InputError] = {}
    places = np.arange(len(index))
    while len(places):
        some = take_rows(table, places)
        faults = _faults(context, some, probabilities)
        if not faults:
            return read_table(context, some, probabilities)[0], index, refused
        refused |= {int(places[at]): cause for at, cause in faults}
        places = np.setdiff1d(places, [*refused])
    return _no_rows(context.ensemble), index, refused


def _faults(context: Context, table: Table, probabilities: bool) -> list[tuple[int, InputError]]:
    """List the rows that fail the first of `read_table`'s checks that any row fails."""
    front = context.ensemble._front
    frame = select(table, context.ensemble.given_names)
    if front is not None:
        if faults := [*_step_faults(front, frame)]:
            return faults
        table = frame = front.widen(frame)
    try:
        rows = _rows(context, frame)
    except InputError:
        return [*_value_faults(context, frame)]
    return [*confirm_table(context.ensemble, table, rows.values, rows.points, probabilities)]


def _value_faults(context: Context, frame: pd.DataFrame) -> Iterator[tuple[int, InputError]]:
    """Yield the rows that hold a value for which there is no cell."""
    for at, values in enumerate(frame.to_numpy(dtype=object)):
        try:
            _row(context, values)
        except InputError as error:
            yield at, error


def _step_faults(
    front: Front, frame: pd.DataFrame, start: int = 0
) -> Iterator[tuple[int, InputError]]:
    """Yield the rows that a step rejects, by halving."""
    try:
        front.widen(frame)
    except InputError as error:
        if len(frame) == 1:
            yield start, error
        elif half := len(frame) // 2:
            yield from _step_faults(front, frame.iloc[:half], start)
            yield from _step_faults(front, frame.iloc[half:], start + half)


def _no_rows(ensemble: Ensemble) -> ParsedRows:
    return ParsedRows(ensemble.values, ensemble.points).take(slice(0))


def read_in_time(
    context: Context, table: Table, probabilities: bool, deadline: Deadline
) -> tuple[ParsedRows, pd.Index]:
    """Check a table's first rows, until time is up. Return them, and the labels of all rows."""
    if deadline.left is not None:
        index = select(table, context.ensemble.given_names).index
        count = SAMPLE_ROWS
        while count < len(index):
            rows, _ = read_table(context, take_rows(table, np.arange(count)), probabilities)
            if deadline.passed:
                return rows, index
            count *= 2
    return read_table(context, table, probabilities)


def read_lists(
    context: Context, lists: Sequence[Sequence[Any]], probabilities: bool = False
) -> ParsedRows:
    """Check rows that were parsed from a file, and so have no types of their own."""
    frame = pd.DataFrame(lists, columns=context.ensemble.given_names, dtype=object)
    front = context.ensemble._front
    if front is None:
        return _confirmed(context, _rows(context, frame), None, probabilities)
    table = front.widen(front.typed(frame))
    return _confirmed(context, _rows(context, table), table, probabilities)


def model_frame(context: Context, table: Table, what: str = "The table") -> pd.DataFrame:
    """Return the model's columns of a user's table, with any derived ones after them."""
    front = context.ensemble._front
    frame = select(table, context.ensemble.given_names, what)
    if front is None:
        return frame
    try:
        return front.widen(frame)
    except InputError:  # find the first row that a step rejects, to name it
        for at, cause in _step_faults(front, frame):
            raise row_error(frame.index.tolist()[at], cause) from cause
        raise


def completed(
    ensemble: Ensemble, values: Sequence[np.ndarray], points: np.ndarray | None = None
) -> tuple[np.ndarray, ParsedRows]:
    """Make rows whole after a change, by deriving any columns afresh.

    Return the places of the rows that the model's steps take, and those rows. `points` are the
    cells of `values`, if they are known.
    """
    front = ensemble._front
    columns = ensemble.columns
    if ensemble.independent:
        rows = ParsedRows(values, points_of(columns, values) if points is None else points)
        return np.arange(len(rows)), rows

    def read(span: slice) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        held = [own[span] for own in values]
        if front is None:  # formulas need no frame, which would take most of the time
            held = ensemble.schema.cast(ensemble.followed(held))
        else:
            held = ensemble.schema.read_table(front.widen(ensemble.frame(held)))
        good = np.ones(span.stop - span.start, bool)
        for column, own in zip(columns, held, strict=True):
            if column.derived_by and column.numeric:  # a division by 0 gives no usable number
                good &= np.isfinite(own) | (np.isnan(own) & column.accepted[-1])
        held = [own[good] for own in held]
        return span.start + np.flatnonzero(good), held, points_of(columns, held)

    count = len(values[0])
    parts = [found for _, found in accepted(read, count, count // _PARTS + 1)]
    if not parts:
        return np.empty(0, np.intp), _no_rows(ensemble)
    places, blocks, cells = zip(*parts, strict=True)
    joined = [np.concatenate(pieces) for pieces in zip(*blocks, strict=True)]
    return np.concatenate(places), ParsedRows(joined, np.concatenate(cells))


def row_error(label: object, error: InputError) -> InputError:
    """Return an error that names the row at fault."""
    return InputError(f"Row {label!r}: {error}")


def _one_row(front: Front, row: Row) -> pd.DataFrame:
    """Return a row as a frame: in its own types if it is one, and else in the background's."""
    values = np.fromiter(row_values(row, front.names), object, len(front.names))
    if has_names(row):
        return select(row, front.names)
    return front.typed(pd.DataFrame(values[None], columns=front.names, dtype=object))


def _confirmed(
    context: Context, rows: ParsedRows, table: pd.DataFrame | None, probabilities: bool
) -> ParsedRows:
    """Return the rows, unless the user's model rejects one or answers it otherwise."""
    for _, cause in confirm_table(context.ensemble, table, rows.values, rows.points, probabilities):
        raise cause
    return rows


def _row(context: Context, row: Row) -> ParsedRow:
    schema = context.ensemble.schema
    values = schema.read_row(row)
    cells = [column.cell_of(value) for column, value in zip(schema.columns, values, strict=True)]
    if context.ensemble.computed:
        context.ensemble.check_formulas(as_columns(schema.columns, values))
    return ParsedRow(values, np.array(cells, np.int32))


def _rows(context: Context, frame: pd.DataFrame) -> ParsedRows:
    schema = context.ensemble.schema
    values = schema.read_table(frame)
    context.ensemble.check_formulas(values)
    return ParsedRows(values, points_of(schema.columns, values))
