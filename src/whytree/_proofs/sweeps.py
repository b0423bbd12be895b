"""What the model gives as each column of a row runs through its values, with the others held.

A column that moves alone is swept cell by cell, which covers every value. Behind a derived column
the model may also change inside a cell, so a tied column gets cells of its own:
exact ones for the source of a formula, and otherwise a cell for each value that is tried.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.floats import before
from whytree._columns.observed import Observed
from whytree._columns.tables import plain
from whytree._engine.arrays import DOUBTFUL, FAILS, HOLDS
from whytree._engine.neighbours import sums_after_moves
from whytree._engine.route import sums_of
from whytree._models.context import Context, ParsedRow, once_per_explainer
from whytree._models.ensemble import Ensemble, as_columns
from whytree._models.goals import ModelClaim, confirm_each
from whytree._models.pieces import at_halves, pieces
from whytree._models.raw_search import choices
from whytree._models.regions import ColumnRegion, region_of
from whytree._models.rows import ParsedRows, completed
from whytree._proofs.offers import Offer

_MOST_CATEGORIES = 500  # of a tied column, to try
_VERDICTS = {True: HOLDS, False: FAILS, None: DOUBTFUL}
_BORDER = -1  # a half between a value that keeps a claim and one that breaks it


class TiedCells(NamedTuple):
    """A tied column, cut so that the model is constant on some of its cells, and a row in each."""

    column: Column
    observed: Observed
    cells: np.ndarray
    rows: ParsedRows
    halves: np.ndarray  # the cells in which a formula comes to a half, once for each rounding ...
    half_points: np.ndarray  # ... and the model's point under that rounding


@dataclass(frozen=True, eq=False)
class Sweep:
    """The sums of leaves for every cell of some columns, which lie end to end."""

    context: Context
    ensemble: Ensemble
    row: ParsedRow
    spans: Mapping[int, slice]  # by column
    trials: Mapping[int, TiedCells]
    sums: np.ndarray  # added in another order than the library's
    known: np.ndarray  # False where the model rejects the cell, or it was not tried

    @classmethod
    def of(
        cls, context: Context, ensemble: Ensemble, row: ParsedRow, offers: Mapping[int, Offer]
    ) -> "Sweep":
        """Sweep the columns that have an offer. In a tied one, its values are those to try."""
        alone = [i for i in offers if i not in ensemble.tied_columns]
        tied = [i for i in offers if i in ensemble.tied_columns]
        trials = {i: _trial(context, row, i, offers[i]) for i in tied}
        sums = [np.empty((0, len(ensemble.trees.start)))]
        if alone:
            sums.append(sums_after_moves(ensemble.trees, row.point[None], alone)[0])
        known = [ensemble.columns[i].accepted for i in alone]
        for trial in trials.values():
            sums.append(np.zeros((trial.column.size, len(ensemble.trees.start))))
            sums[-1][trial.cells] = sums_of(ensemble.trees, trial.rows.points)
            known.append(np.isin(np.arange(trial.column.size), trial.cells))
        edges = np.cumsum([0, *map(len, known)]).tolist()
        spans = {i: slice(*edges[at : at + 2]) for at, i in enumerate([*alone, *tied])}
        flags = np.concatenate([np.empty(0, bool), *known])
        return cls(context, ensemble, row, spans, trials, np.vstack(sums), flags)

    def column(self, i: int) -> Column:
        """Return a column with the cells by which it is swept."""
        return self.trials[i].column if i in self.trials else self.ensemble.columns[i]

    def restated(self, i: int, offer: Offer) -> Offer:
        """Return a column's offer in those cells."""
        if i not in self.trials:
            return offer
        column, observed, *_ = self.trials[i]
        allowed = replace(offer.allowed, column=column, observed=observed)
        return replace(offer, allowed=allowed, cell=column.cell_of(offer.old))

    def points(self, i: int, cells: np.ndarray) -> np.ndarray:
        """Return the model's points for some known cells of a column."""
        if i in self.trials:
            trial = self.trials[i]
            return trial.rows.points[trial.cells.searchsorted(cells)]
        points = np.tile(self.row.point, (len(cells), 1))
        points[:, i] = cells
        return points

    def reached(self, i: int, cells: np.ndarray) -> np.ndarray:
        """Return those points, and all that another rounding of halves would give."""
        points = self.points(i, cells)
        if i not in self.trials:
            return points
        trial = self.trials[i]
        return np.vstack([points, trial.half_points[np.isin(trial.halves, cells)]])

    def verdicts(self, claim: ModelClaim, among: np.ndarray | None = None) -> np.ndarray:
        """Say for each cell whether a claim HOLDS or FAILS. An unknown one is DOUBTFUL.

        Near a limit, the library's own sums decide, and then the live model. Unless only some
        cells are asked about, a verdict stands only if it does however a half is rounded.
        """
        places = np.flatnonzero(self.known if among is None else among)
        verdicts = np.full(len(self.known), DOUBTFUL)
        verdicts[places] = claim.judge_roughly(self.sums[places])
        close = places[verdicts[places] == DOUBTFUL]
        if len(close):
            points = np.vstack([self.points(*own) for own in self._by_column(close)])
            sums, same = np.unique(
                sums_of(self.ensemble.trees, points), axis=0, return_inverse=True
            )
            verdicts[close] = np.array([*map(claim.judge, sums)])[same.ravel()]
        close = places[verdicts[places] == DOUBTFUL]
        if len(close) and claim.steady:
            rows = [self._values(i, cell) for i, own in self._by_column(close) for cell in own]
            replies = confirm_each([claim] * len(rows), rows)
            verdicts[close] = [_VERDICTS[reply.holds] for reply in replies]
        for i, trial in self.trials.items() if among is None else ():
            _doubt_halves(claim, trial, verdicts[self.spans[i]])
        return verdicts

    def _by_column(self, places: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Turn places, in order, into the cells of each column."""
        return [
            (i, places[(span.start <= places) & (places < span.stop)] - span.start)
            for i, span in self.spans.items()
        ]

    def _values(self, i: int, cell: int) -> Sequence[Any]:
        """Return a row in a known cell."""
        if i in self.trials:
            trial = self.trials[i]
            return trial.rows.row(int(trial.cells.searchsorted(cell))).values
        values = list(self.row.values)
        values[i] = self._anywhere[i].value(cell)
        return values

    @cached_property
    def _anywhere(self) -> Sequence[ColumnRegion]:
        return region_of(self.context, None, (), realistic=False).columns


def _doubt_halves(claim: ModelClaim, trial: TiedCells, verdicts: np.ndarray) -> None:
    """Take back a column's verdicts that depend on how a half is rounded."""
    others = [*map(claim.judge, sums_of(claim.ensemble.trees, trial.half_points))]
    unsure = np.unique(trial.halves[verdicts[trial.halves] != others])
    sure = np.delete(np.arange(len(verdicts)), unsure)  # never empty: the row's own is among them
    above = sure.searchsorted(unsure)
    sides = verdicts[sure.take([above - 1, above], mode="clip")]
    verdicts[unsure] = np.where(sides[0] != sides[1], _BORDER, DOUBTFUL)


def with_value(ensemble: Ensemble, row: ParsedRow, i: int, value: object) -> ParsedRow | None:
    """Put a value into a row, and derive the rest. Return None if a step rejects that."""
    values = np.fromiter([value], float if ensemble.columns[i].numeric else object)
    _, rows = _with_values(ensemble, row, i, values)
    return next(iter(rows), None)


def _with_values(
    ensemble: Ensemble, row: ParsedRow, i: int, values: np.ndarray
) -> tuple[np.ndarray, ParsedRows]:
    """Put each of some values into a row, and derive the rest. See `completed`."""
    table = [np.repeat(own, len(values)) for own in as_columns(ensemble.columns, row.values)]
    table[i] = values
    if ensemble.independent:  # so the other columns keep their cells
        points = np.tile(row.point, (len(values), 1))
        points[:, i] = ensemble.columns[i].cells_of(values)
        return completed(ensemble, table, points)
    for j in ensemble.followers(i):  # where rounding allows two values, do not keep the row's own
        table[j] = np.where(values == row.values[i], table[j], np.inf)
    return completed(ensemble, table)


def _trial(context: Context, row: ParsedRow, i: int, offer: Offer) -> TiedCells:
    """Cut a tied column afresh, and send a value of each known cell through the steps."""
    ensemble = context.ensemble
    column = ensemble.columns[i]
    if column.numeric:
        cut = _between_cuts if ensemble.tied_by_formulas(i) else _around_choices
        uppers, numbers = cut(ensemble, row, i, offer)
        counts = ensemble.observed[i].counts[len(column.uppers) :]
        observed = replace(ensemble.observed[i], counts=np.r_[np.zeros(len(uppers), int), counts])
        accepted = np.r_[
            column.accepted[column.uppers.searchsorted(uppers)],
            column.accepted[len(column.uppers) :],
        ]
        column = replace(
            column, uppers=uppers, rejected=frozenset(np.flatnonzero(~accepted).tolist())
        )
        numbers = numbers[accepted[uppers.searchsorted(numbers)] & ~np.isin(numbers, column.levels)]
        values = np.append(numbers, column.loose_values[accepted[len(uppers) :]])
    else:
        column, observed = _categories(context, i)
        cells = np.arange(column.size)
        # A step may tell apart the categories that "unseen" stands for.
        real = (cells != column.unseen_cell) | bool(column.dummies or not column.unseen)
        values = column.loose_values[column.accepted & real]
    places, rows = _with_values(ensemble, row, i, values)
    cells = column.cells_of(values)[places]
    places, rounded = at_halves(ensemble, row.values, rows)
    other = (rounded.points != rows.points[places]).any(axis=1)
    return TiedCells(column, observed, cells, rows, cells[places[other]], rounded.points[other])


def _around_choices(
    ensemble: Ensemble, row: ParsedRow, i: int, offer: Offer
) -> tuple[np.ndarray, np.ndarray]:
    """Give each number worth trying an interval of its own. Return the ends, and the numbers."""
    own = row.values[i]
    tried = np.union1d(choices(offer.allowed, ensemble.values[i], own), [own])
    tried = tried[np.isfinite(tried)]
    return np.union1d(ensemble.columns[i].uppers, [*np.nextafter(tried, -np.inf), *tried]), tried


def _between_cuts(
    ensemble: Ensemble, row: ParsedRow, i: int, offer: Offer
) -> tuple[np.ndarray, np.ndarray]:
    """Cut wherever a source or its formulas cross a cut. Return the ends, and a number of each."""
    ends, settled = pieces(ensemble, row, i)
    own = [x for x in (before(row.values[i]), row.values[i]) if np.isfinite(row.values[i])]
    uppers = np.unique([*ends, *ensemble.columns[i].uppers, *own])
    column = replace(ensemble.columns[i], uppers=uppers)
    observed = ensemble.observed[i]
    with np.errstate(all="ignore"):
        # Well inside, and not on a round number, which may be a code.
        inset = np.fmin(uppers / np.pi - column.lowers / np.pi, observed.spread / np.pi)
        numbers = np.clip(observed.median, column.lowers + inset, uppers - inset)
    numbers = np.clip(numbers, column.lowers, uppers)
    return uppers, numbers[settled[ends.searchsorted(uppers)] & np.isfinite(numbers)]


@once_per_explainer
def _categories(context: Context, i: int) -> tuple[Column, Observed]:
    """Return a tied column whose levels include the background's, which only a step may know."""
    ensemble = context.ensemble
    column = ensemble.columns[i]
    if column.dummies or not column.unseen or column.unseen_cell in column.rejected:
        return column, ensemble.observed[i]
    seen = pd.Series(ensemble.values[i], dtype=object).value_counts().index[:_MOST_CATEGORIES]
    levels = tuple(dict.fromkeys([*column.levels, *map(plain, seen)]))
    added = len(levels) - len(column.levels)
    rejected = frozenset(cell + added * (cell >= column.unseen_cell) for cell in column.rejected)
    column = replace(column, levels=levels, rejected=rejected)
    return column, Observed.of(column, ensemble.values[i], column.cells_of(ensemble.values[i]))
