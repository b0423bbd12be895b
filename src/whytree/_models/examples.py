"""Local search among cells, for an example that is few changes away from a real row."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.columns import spelling_of
from whytree._columns.tables import is_missing, or_none, plain
from whytree._engine.arrays import Trees
from whytree._engine.neighbours import sums_after_moves
from whytree._engine.route import sums_of
from whytree._models.regions import ColumnRegion, Region
from whytree._running import Deadline
from whytree._statements.conditions import Edit

_STARTS = 3
_NUMBERS_AT_ONCE = 2**20
_ROWS_AT_ONCE = 256
_PROGRESS = 1e-12  # relative; a smaller gain is rounding


def row_blocks(count: int, trees: Trees, column: int, deadline: Deadline) -> Iterator[slice]:
    """Yield blocks of rows whose moves in a column take little memory, until time is up."""
    numbers = int(np.diff(trees.layout.first_cell)[column]) * len(trees.start)
    return deadline.blocks(count, min(_ROWS_AT_ONCE, _NUMBERS_AT_ONCE // numbers + 1))


@dataclass(frozen=True, eq=False)
class Climb:
    """A local search, one column at a time, for points whose margin is negative.

    Its arithmetic is not the library's, so what it finds has to be confirmed.
    """

    trees: Trees
    cells: np.ndarray  # over all columns' cells, whether a point may move there
    margin: Callable[[np.ndarray], np.ndarray]  # from rows of sums
    deadline: Deadline

    def descend(self, point: np.ndarray, enough: float = 0.0) -> tuple[np.ndarray, float]:
        """Make the best move until the margin is under `enough`, or no move helps."""
        point = point.copy()
        first_cell = self.trees.layout.first_cell
        margin = float(self.margin(sums_of(self.trees, point[None]))[0])
        while margin >= enough and not self.deadline.passed:
            margins = self._margins(point)
            best = margins.argmin()
            column = first_cell.searchsorted(best, side="right") - 1
            cell = best - first_cell[column]
            if cell == point[column] or not margins[best] < margin - _PROGRESS * abs(margin):
                break
            point[column] = cell
            margin = float(margins[best])
        return point, margin

    def simplify(self, point: np.ndarray, home: np.ndarray) -> np.ndarray:
        """Put columns back to `home`, then move the rest towards it, keeping the margin under 0."""
        point = point.copy()
        layout = self.trees.layout
        changed = np.flatnonzero(point != home).tolist()
        while changed and not self.deadline.passed:
            margins = self._margins(point)
            undone = margins[layout.first_cell[changed] + home[changed]]
            if undone.min() < 0:
                column = changed.pop(undone.argmin())
                point[column] = home[column]
            elif not self._approach(point, home, changed, margins):
                break
        return point

    def _approach(
        self, point: np.ndarray, home: np.ndarray, changed: list[int], margins: np.ndarray
    ) -> bool:
        """Move one column to an interval that is nearer to `home`, if one can be moved."""
        layout = self.trees.layout
        for column in changed:
            first = layout.first_cell[column]
            count = layout.ordered[column]
            if home[column] < count:
                cells = np.flatnonzero(margins[first : first + count] < 0)
                steps = np.abs(cells - home[column])
                now = abs(point[column] - home[column]) if point[column] < count else math.inf
                if len(cells) and 0 < steps.min() < now:
                    point[column] = cells[steps.argmin()]
                    return True
        return False

    def _margins(self, point: np.ndarray) -> np.ndarray:
        margins = self.margin(sums_after_moves(self.trees, point[None])[0])
        return np.where(self.cells, margins, np.inf)


class Counterexample(NamedTuple):
    """An input that breaks a claim, told as changes to a row."""

    values: list[Any]  # in all columns
    frame: Callable[[], pd.DataFrame]  # writes it as the user would give it, which takes a while
    prediction: Any
    changes: tuple[Edit, ...]
    source_row: int | None = None  # the background row that was changed, if it was one
    realistic: bool = True


class Example(NamedTuple):
    """Cells, and the background row that they were made from."""

    row: int
    point: np.ndarray


def near_real_row(
    climb: Climb,
    rows: np.ndarray,
    starts: np.ndarray,
    misses: np.ndarray,
    breaks: Callable[[np.ndarray], bool],
    witness: np.ndarray | None,
) -> Example | None:
    """Find a point that `breaks` a claim, few changes away from one of some background rows.

    `starts` are the rows' points, moved into the region by `misses` changes each. A `witness` is
    known to break the claim, so with one there is always an answer.
    """
    margins = climb.margin(sums_of(climb.trees, starts))
    least = misses + (margins >= 0)
    order = np.lexsort((margins, least))[:_STARTS]
    best: tuple[float, int, np.ndarray | None] = (math.inf, order[0], witness)

    def offer(i: int, point: np.ndarray) -> None:
        nonlocal best
        point = climb.simplify(point, starts[i])
        count = misses[i] + (point != starts[i]).sum()
        if count < best[0] and breaks(point):
            best = count, i, point

    for i in order:
        if least[i] < best[0]:
            point, margin = climb.descend(starts[i]) if margins[i] >= 0 else (starts[i], -1)
            if margin < 0:
                offer(i, point)
            elif witness is not None:
                offer(i, witness)
    count, i, point = best
    if point is not None and count > least.min():  # another row may already have some changes
        moved = np.where(point != starts[i], point, starts)
        counts = misses + (moved != starts).sum(axis=1)
        i = np.lexsort((counts, climb.margin(sums_of(climb.trees, moved)) >= 0))[0]
        offer(i, moved[i])
    return None if best[2] is None else Example(int(rows[best[1]]), best[2])


def edited_row(
    region: Region, found: Example, skipped: Sequence[int] = ()
) -> tuple[list[Any], dict[int, Edit]]:
    """Return a point's values, the background row's own wherever they will do, and the changes."""
    ensemble = region.ensemble
    values = [plain(held.item(found.row)) for held in ensemble.values]
    own = ensemble.points[found.row].tolist()
    edits = {}
    for i, (allowed, cell) in enumerate(zip(region.columns, found.point.tolist(), strict=False)):
        if i not in skipped and (cell != own[i] or not allowed.admits(values[i])):
            old = values[i]
            values[i] = likely_value(allowed, cell, values[i])
            edits[i] = edit_of(allowed, old, values[i])
    return values, edits


def likely_value(allowed: ColumnRegion, cell: int, near: Any, slack: float = 0.05) -> Any:
    """Return an allowed value in a cell, like the background's if the cell has such a one."""
    realistic = allowed if allowed.realistic else allowed.usual
    number = allowed.column.numeric and math.isfinite(near)
    source = realistic if realistic.cells[cell] else allowed
    return plain(source.value(cell, near if number else None, slack))


def edit_of(allowed: ColumnRegion, old: Any, new: Any) -> Edit:
    """Record the change of one column, without anyone's free text."""
    column = allowed.column
    told_apart = column.tells_gaps and len(column.spellings) > 1
    old_as, new_as = (spelling_of(x) if told_apart and is_missing(x) else None for x in (old, new))
    old, new = (allowed.observed.public(or_none(value)) for value in (old, new))
    return Edit(column.name, old, new, old_as, new_as)
