"""What a proof takes for granted about columns, whether or not its rule has conditions on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whytree._columns.tables import as_frame, as_numbers, column_names, has_names, select
from whytree._statements.conditions import Condition, fault_in_spellings
from whytree._stored.values import Category
from whytree._types import Table


@dataclass(frozen=True)
class Assumption:
    """The values that the proof covers in some input columns."""

    names: tuple[str, ...]
    positions: tuple[int, ...]
    categories: tuple[Category, ...] | None  # the only values; None for any
    missing_as: tuple[str, ...]  # the only spellings of missing
    one_hot: bool = False  # at most one of the columns is set

    def holds(self, frame: pd.DataFrame) -> np.ndarray:
        """Say which rows meet it, in those of its columns that the frame has."""
        inside = np.ones(len(frame), bool)
        present = [name for name in self.names if name in frame]
        for name in present:
            column = frame[name]
            if column.dtype.kind in "iuf":  # libraries read any gap among numbers as NaN
                column = column.astype(np.float64) if column.hasnans else column
            allowed = Condition(
                name,
                categories=self.categories,
                missing=bool(self.missing_as),
                missing_as=self.missing_as,
            )
            inside &= allowed._covers(column.to_frame())
        if self.one_hot:
            inside &= sum(as_numbers(frame[name]) for name in present) <= 1
        return inside

    def _fault(self) -> str | None:
        if len(self.names) != len(self.positions):
            return "an assumption's names and positions do not match"
        return fault_in_spellings(self.missing_as)


def all_hold(assumptions: Sequence[Assumption], table: Table) -> np.ndarray:
    """Say which rows of a frame, or of an array of all the model's columns, meet them all."""
    places = {name: at for a in assumptions for name, at in zip(a.names, a.positions, strict=True)}
    if has_names(table):
        frame = select(table, [name for name in column_names(table) if name in places])
    else:
        frame = as_frame(table).iloc[:, [*places.values()]].set_axis([*places], axis="columns")
    return np.all([assumption.holds(frame) for assumption in assumptions], axis=0)
