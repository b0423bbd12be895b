"""From the cells that give a wanted answer to a change, and to the range around it that works."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whytree._columns.columns import Column, spelling_of
from whytree._columns.floats import up_to_decimals
from whytree._columns.tables import is_missing, plain
from whytree._engine.arrays import HOLDS
from whytree._engine.boxes import fill_point
from whytree._engine.branch import Prover
from whytree._models.context import Context, ParsedRow
from whytree._models.deciding import decide
from whytree._models.goals import ModelClaim
from whytree._models.regions import put_cells
from whytree._proofs.conditions import condition_on, readable_end, short_end
from whytree._proofs.offers import Offer
from whytree._proofs.sweeps import Sweep
from whytree._running import Deadline
from whytree._statements.conditions import Condition

_BUDGET = 400_000  # the prover's work on all the ranges of one counterfactual


@dataclass(frozen=True, eq=False)
class SweptColumn:
    """One column of a sweep: what it may change to, and the cells that work."""

    context: Context
    place: int
    offer: Offer
    works: np.ndarray
    sampled: bool  # only single values were tried, so a number has no range around it

    @classmethod
    def of(cls, sweep: Sweep, i: int, offer: Offer, works: np.ndarray) -> "SweptColumn":
        """Take a column from flags for the whole sweep."""
        sampled = i in sweep.trials and not sweep.ensemble.tied_by_formulas(i)
        return cls(sweep.context, i, sweep.restated(i, offer), works[sweep.spans[i]], sampled)

    @cached_property
    def open(self) -> np.ndarray:
        """For each cell, whether a change may go there."""
        return np.isfinite(self.offer.costs) & (self.offer.costs > 0)

    def nearest(self) -> list[int]:
        """List the cheapest cell that works, if any, and then the nearest the other way."""
        cells = np.flatnonzero(self.works & self.open)
        home = self.offer.cell
        if self._column.numeric and math.isnan(self.offer.start):  # every number costs the same
            home = self._column.interval_of(self.offer.allowed.observed.median)
        # Costs are rounded, so neighbours may tie.
        cells = cells[np.lexsort((np.abs(cells - home), self.offer.costs[cells]))]
        ways = np.zeros(len(cells))
        if not math.isnan(self.offer.start):
            own = self._column.interval_of(self.offer.start)
            ways = np.sign(cells - own) * (cells < len(self._column.uppers))
        return [*cells[:1].tolist(), *cells[ways * ways[:1] < 0][:1].tolist()]

    def lasting(self) -> list[int]:
        """List, for each way, the nearest interval from which on all further changes work."""
        if math.isnan(self.offer.start):
            return []
        intervals = np.flatnonzero(self.open[: len(self._column.uppers)])
        own = self._column.interval_of(self.offer.start)
        found = []
        for side, cells in (
            (1, intervals[intervals > own]),
            (-1, intervals[intervals < own][::-1]),
        ):
            back = self._run(int(cells[-1]), -side) if len(cells) else []
            found += cells[np.isin(cells, back)][:1].tolist()
        return found

    def onward(self, new: Any) -> list[int]:
        """List the cell of a new value, then the others that its range can take in, in order."""
        column = self._column
        cell = column.cell_of(new)
        if cell >= len(column.uppers):
            count = column.unseen_cell + bool(column.dummies)  # "no dummy set" can be named too
            if column.numeric or cell >= count:
                return [cell]
            named = np.flatnonzero((self.works & self.open)[:count])
            return [cell, *named[named != cell].tolist()]
        intervals = [other for side in self._sides(new) for other in self._run(cell, side)[1:]]
        levels = enumerate(column.levels, len(column.uppers))
        apart = [other for other, x in levels if self.works[other] and x not in self.offer.codes]
        return [cell, *intervals, *apart]

    def lasts(self, new: Any, cells: list[int]) -> bool:
        """Say whether these cells hold every further change in the same direction."""
        return set(self._further(new)) <= set(cells)

    def condition(self, new: Any, cells: list[int]) -> Condition:
        """Write some of the `onward` cells as a condition. A range starts at the new value."""
        column = self._column
        fields: dict[str, Any] = {"categories": (new,)}
        if is_missing(new):
            spellings = (spelling_of(new),) if len(column.spellings) > 1 else ()
            fields = {"categories": (), "missing": True, "missing_as": spellings}
        elif column.dummies and column.unseen_cell in cells:
            fields = {"excluded": tuple(x for c, x in enumerate(column.levels) if c not in cells)}
        elif not column.numeric:
            fields = {"categories": (new, *(plain(column.levels[cell]) for cell in cells[1:]))}
        elif cells[0] < len(column.uppers) and not (self.sampled or self._is_last(new)):
            fields = self._range(new, cells)
        return condition_on(self.context, self.place, **fields)

    def _range(self, new: float, cells: list[int]) -> dict[str, Any]:
        column = self._column
        allowed = self.offer.allowed
        intervals = [cell for cell in cells if cell < len(column.uppers)]
        ends = {-1: column.lowers[min(intervals)], 1: column.uppers[max(intervals)]}
        bounds = {-1: new, 1: new}
        for side in self._sides(new):
            limits = [side * condition._span[side > 0] for condition in allowed.conditions]
            last = (side * allowed.observed.distinct).max(initial=side * new)
            # "Or more" must not take in a code, and an end far beyond all rows tells nothing.
            coded = any(side * code > last for code in self.offer.codes)
            if coded or (allowed.realistic and math.isfinite(ends[side])):
                limits.append(last)
            end = side * min([side * ends[side], *limits])
            end = short_end(allowed.observed, float(end), side, new)
            if allowed.decimals is None:
                end = readable_end(allowed.observed, end, side, new)
            else:  # inwards, but not past the new value
                inner = -float(up_to_decimals(-side * end, allowed.decimals))
                end = side * max(inner, side * new) + 0.0
            bounds[side] = end
        levels = enumerate(column.levels, len(column.uppers))
        holes = [x for cell, x in levels if cell not in cells]
        holes += [x for condition in allowed.conditions for x in condition.excluded]
        lower, upper = (None if math.isinf(x) else float(x) for x in bounds.values())
        excluded = tuple(x for x in dict.fromkeys(holes) if bounds[-1] <= x <= bounds[1])
        return {"lower": lower, "upper": upper, "excluded": excluded}

    @property
    def _column(self) -> Column:
        return self.offer.allowed.column

    def _sides(self, new: float) -> tuple[int, ...]:
        """Return the way in which a change goes. From a missing value or a code, it is either."""
        start = self.offer.start
        if math.isnan(start):
            return (1, -1)
        return (1,) if new > start else (-1,)

    def _run(self, cell: int, side: int) -> list[int]:
        """List the intervals that work, from one of them on, up to the first that does not."""
        cells = np.arange(cell, len(self._column.uppers) if side > 0 else -1, side)
        return list(cells[: np.append(self.works[cells], False).argmin()].tolist())

    def _further(self, new: Any) -> list[int]:
        """List the open intervals beyond a new quantity."""
        if math.isnan(self.offer.start) or is_missing(new) or new in self.offer.codes:
            return []
        cells = np.flatnonzero(self.open[: len(self._column.uppers)])
        beyond = self._sides(new)[0] * (cells - self._column.interval_of(new)) > 0
        return list(cells[beyond].tolist())

    def _is_last(self, new: float) -> bool:
        """Say whether the domain ends at a new value, so that no one could go further."""
        allowed = self.offer.allowed
        ends = {
            -1: allowed.ends[0][allowed.intervals[0]],
            1: allowed.ends[1][allowed.intervals[-1]],
        }
        return all(ends[side] == new for side in self._sides(new))


def joint_ranges(
    context: Context,
    claim: ModelClaim,
    changed: ParsedRow,
    offers: Mapping[int, Offer],
    deadline: Deadline,
) -> tuple[dict[int, Condition], bool]:
    """Widen the new values of a changed row, so that a claim holds for all their combinations.

    `offers` are the changed columns' own, for the row as it was. Also say whether every range
    holds all further changes in its direction.
    """
    ensemble = claim.ensemble
    layout = ensemble.layout
    sweep = Sweep.of(context, ensemble, changed, offers)
    works = sweep.verdicts(claim) == HOLDS
    lines = {i: SweptColumn.of(sweep, i, offer, works) for i, offer in offers.items()}
    cells = {i: line.onward(changed.values[i]) for i, line in lines.items()}

    def lasts(i: int) -> bool:
        return lines[i].lasts(changed.values[i], cells[i])

    def widened(i: int, count: int) -> np.ndarray:
        wider = box.copy()
        points = sweep.reached(i, np.array(cells[i][:count]))
        for j in np.flatnonzero((points != changed.point).any(axis=0)).tolist():
            put_cells(layout, wider, j, np.bincount([*points[:, j], changed.point[j]]) > 0)
        return wider

    box = ensemble.whole.copy()
    fill_point(layout, changed.point, box)
    # The first column keeps all that works for it alone. Tied ones may share a derived column,
    # which only one of them can then move.
    order = sorted(offers, key=lambda i: (i not in sweep.trials, len(cells[i]) == 1, not lasts(i)))
    prover = Prover(ensemble.trees, deadline.left)
    for rank, i in enumerate(order):  # bisect for how many of a column's cells can be proved
        proved = len(cells[i]) if rank == 0 else 1
        most = proved if i in sweep.trials else len(cells[i])
        count = most
        while proved < most and not prover.spent(_BUDGET):
            prover.point[:] = changed.point
            if decide(claim, prover, widened(i, count), _BUDGET / 4, None) == "proved":
                proved = count
            else:
                most = count - 1
            count = (proved + most + 1) // 2
        if proved > 1:
            box = widened(i, proved)
        cells[i] = cells[i][:proved]
    conditions = {i: lines[i].condition(changed.values[i], cells[i]) for i in offers}
    return conditions, all(map(lasts, offers))
