"""What a model does on some rows when one player's values are set, or those of two."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.columns import Column
from whytree._columns.tables import sample_rows, spread_over
from whytree._columns.weights import rows_at, variance
from whytree._engine.dependence import Dependence, Strengths
from whytree._engine.neighbours import sums_after_moves
from whytree._methods.effects.bands import Banding, category_bands, concept_bands, number_bands
from whytree._models.rows import ParsedRows, completed
from whytree._proofs.bins import quantile_bins
from whytree._proofs.contributions import Game

_SCORED_ROWS = 2000  # on which pairs and the additive share are measured
_CURVES = 1000  # rows whose own curves are followed
_FEW_CURVES = 200  # where they are costly
_NUMBERS_AT_ONCE = 10**7
_CONCEPT_ROWS = 20_000
_TABLE_ROWS = 20_000  # beyond these, a pair's table is averaged over some rows of each cell
_MOST_TRIED = 32  # categories of a tied column
_PAIRED = 6  # the players that move rows most, among which pairs with a tied one are tried


class SampleCurves(NamedTuple):
    """The sample's answers with one player set to each of the places that rows hold."""

    places: np.ndarray  # of all rows
    scores: np.ndarray  # (sample, places)
    answers: np.ndarray


class Study:
    """A model's score over some rows.

    A player is tied if a step derives other columns from it. The trees' counts cannot follow that,
    so a sample is sent through the steps with the values of a few rows, which are called donors.
    """

    def __init__(self, game: Game, rows: ParsedRows) -> None:
        self.game = game
        self.ensemble = ensemble = game.ensemble
        self.members: dict[str, list[int]] = {}  # each player's settable columns
        for i in ensemble.settable_columns:
            self.members.setdefault(game.players.names[game.players.of_column[i]], []).append(i)
        self.names = list(self.members)
        self.tied = [name for name, own in self.members.items() if ensemble.tied_columns & {*own}]
        # The players that have no few values to try. Their rows are ranked by their effect.
        self.ranked = {
            name
            for name, (i, *others) in self.members.items()
            if others or (name in self.tied and _is_text(ensemble.columns[i], rows.values[i]))
        }
        if self.ranked:
            most = _CONCEPT_ROWS if self.ranked.isdisjoint(self.tied) else _FEW_CURVES
            if len(rows) > most:
                kept, times = np.unique(rows.sample(most), return_counts=True)
                rows = replace(rows.take(kept), sizes=None if rows.sizes is None else times)
        self.rows = rows
        self.sizes = np.ones(len(rows), int) if rows.sizes is None else rows.sizes
        self.scored = rows.sample(_SCORED_ROWS)
        numbers = max(column.size for column in ensemble.columns) * len(game.scale.weights)
        curves = np.clip(_NUMBERS_AT_ONCE // numbers, _FEW_CURVES, _CURVES)
        self.sample = rows.sample(_FEW_CURVES if self.tied else int(curves))
        self.rejected = False  # whether a step has refused a changed row
        player_of = np.full(len(ensemble.columns), len(self.names))  # the derived ones play apart
        for player, own in enumerate(self.members.values()):
            player_of[own] = player
        self.dependence = Dependence.of(
            ensemble.trees, game.scale.weights, rows.points, player_of, rows.sizes
        )
        self.bands = cache(self._bands)
        self.separate = cache(self._separate)
        self.sweep = lru_cache(None if self.tied else 1)(self._sweep)  # large, unless it is slow

    def count(self, sampled: int) -> str:
        """Write the size of a sample, in which a heavy row is drawn several times."""
        return words.count(sampled, "row" if self.rows.sizes is None else "draw")

    def column_of(self, name: str) -> int | None:
        """Return the column that is a player alone, or None for a player that is ranked."""
        return None if name in self.ranked else self.members[name][0]

    @cached_property
    def sums(self) -> np.ndarray:
        """The sample's summed leaves, with nothing changed."""
        return self.game.sums(self.rows.points[self.sample])

    def answers(self, sums: np.ndarray) -> np.ndarray:
        """Return the probability or the number for sums, or else their score."""
        named = self.game.answer_name is not None
        return self.game.quantity.values(sums) if named else self.game.scale.of(sums)

    def changed(self, donors: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the sample's sums, again and again, with players set as in these rows.

        Each player's donors broadcast to (settings, sample).
        """
        shape = np.broadcast_shapes(self.sample.shape, *(rows.shape for rows in donors.values()))
        own = np.broadcast_to(self.sample, shape).ravel()
        source = dict.fromkeys(range(len(self.ensemble.columns)), own)
        for name, rows in donors.items():
            source |= dict.fromkeys(self.members[name], np.broadcast_to(rows, shape).ravel())
        if not set(donors).intersection(self.tied):
            points = np.column_stack([self.rows.points[rows, i] for i, rows in source.items()])
            return self.game.sums(points)
        self.ensemble.watch.check()  # the steps are the user's own, and may have been fitted again
        values = [self.rows.values[i][rows] for i, rows in source.items()]
        taken, whole = completed(self.ensemble, values)
        self.rejected |= len(taken) < len(own)
        sums = np.tile(self.sums, (shape[0], 1))
        sums[taken] = self.game.sums(whole.points)
        return sums

    def grid(self, name: str) -> tuple[Column, np.ndarray]:
        """Return the cells over which a player is swept, and each row's cell."""
        i = self.column_of(name)
        if i is None:
            values = self.separate(name)
            column = _coarse(Column(name, 0, np.array([np.inf])), values)
        elif name in self.tied:
            values = self.rows.values[i]
            column = _coarse(self.ensemble.columns[i], values)
        else:
            return self.ensemble.columns[i], self.rows.points[:, i]
        return column, column.cells_of(values)

    def _sweep(self, name: str) -> SampleCurves:
        """Follow the sample's own curves."""
        column, cells = self.grid(name)
        held, places = np.unique(cells, return_inverse=True)
        i = self.column_of(name)
        if name in self.tied and not column.numeric:  # the rare categories share a place
            sums = self.changed({name: self._drawn(name, places)})
        elif i is None or name in self.tied:
            values = self.separate(name) if i is None else self.rows.values[i]
            order = np.lexsort([values, places])
            counts = np.bincount(places, self.sizes)
            middles = order[rows_at(np.cumsum(counts) - (counts + 1) // 2, self.sizes[order])]
            sums = self.changed({name: middles[:, None]})
        else:
            moved = sums_after_moves(self.ensemble.trees, self.rows.points[self.sample], [i])
            sums = np.concatenate(moved.swapaxes(0, 1)[held])
        scores = self.game.scale.of(sums).reshape(len(held), -1).T
        return SampleCurves(places, scores, self.answers(sums).reshape(len(held), -1).T)

    def curve(self, name: str) -> np.ndarray:
        """Return a column's effect in each cell of its grid, or NaN where that is not known."""
        column, cells = self.grid(name)
        if name not in self.tied:
            return np.where(column.accepted, self.dependence.curve(self.members[name][0]), np.nan)
        curve = np.full(column.size, np.nan)
        curve[np.unique(cells)] = self.sweep(name).scores.mean(axis=0) - self._sample_mean
        return curve

    def _separate(self, name: str) -> np.ndarray:
        """Return a player's effect at each row's own values."""
        if self.column_of(name) is not None:
            return self.curve(name)[self.grid(name)[1]]
        if name not in self.tied:
            return self._counted_separate[:, self.names.index(name)]
        return self._mean_effects({name: np.arange(len(self.rows))[:, None]})

    def band_effects(self, name: str) -> np.ndarray:
        """Return a player's mean effect in each of its bands."""
        of_row = self.bands(name).of_row
        sums = np.bincount(of_row, self.sizes * self.separate(name))
        return sums / np.bincount(of_row, self.sizes)

    def donors(self, name: str) -> np.ndarray:
        """Return (bands, sample): for each row of the sample, a random row of each band."""
        return self._drawn(name, self.bands(name).of_row)

    def _drawn(self, name: str, groups: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng([self.game.context.random_state, self.names.index(name)])
        rows = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
        if self.rows.sizes is not None:
            rows = [own[sample_rows(len(own), len(self.sample), self.sizes[own])] for own in rows]
        return np.array([np.resize(rng.permutation(own), len(self.sample)) for own in rows])

    def pair_table(self, first: str, second: str) -> tuple[np.ndarray, np.ndarray]:
        """Return, by pair of bands, the rows and their mean effect beyond the separate ones."""
        down = self.bands(first)
        across = self.bands(second)
        counts = np.zeros((len(down.labels), len(across.labels)), np.int64)
        np.add.at(counts, (down.of_row, across.of_row), 1)
        table = np.full(counts.shape, np.nan)
        if first in self.tied or second in self.tied:
            a, b = counts.nonzero()
            firsts = self.donors(first)
            seconds = self.donors(second)
            table[a, b] = self._mean_effects({first: firsts[a], second: seconds[b]})
            table -= self._mean_effects({first: firsts})[:, None]
            table -= self._mean_effects({second: seconds})
            return counts, table
        cells = pd.Series(np.ravel_multi_index((down.of_row, across.of_row), counts.shape))
        if len(cells) > _TABLE_ROWS:
            shuffled = cells.sample(frac=1, random_state=0)
            cells = shuffled.groupby(shuffled).head(_TABLE_ROWS // np.count_nonzero(counts))
        players = map(self.names.index, (first, second))
        effects = self.dependence.pair(self.rows.points[cells.index], *players)
        sizes = pd.Series(self.sizes[cells.index], cells.to_numpy())
        means = (sizes * effects).groupby(level=0).sum() / sizes.groupby(level=0).sum()
        table.flat[means.index] = means
        return counts, table

    @cached_property
    def counted_strengths(self) -> Strengths:
        """What the trees' counts say of all pairs, and on which of the scored rows."""
        return self.dependence.strengths(self.rows.points[self.scored])

    def strengths(self) -> dict[tuple[str, str], float]:
        """Return, for the pairs that act together, the standard deviation of that over the rows."""
        counted = {i: name for i, name in enumerate(self.names) if name not in self.tied}
        *pairs, _ = self.counted_strengths
        found = {
            (counted[first], counted[second]): float(strength)
            for first, second, strength in zip(*pairs, strict=True)
            if first in counted and second in counted
        }
        if not self.tied:
            return found
        busiest = sorted(self.names, key=self._movement, reverse=True)[:_PAIRED]
        for first, second in combinations(sorted(busiest, key=self.names.index), 2):
            if first in self.tied or second in self.tied:
                _, table = self.pair_table(first, second)
                of_rows = table[self.bands(first).of_row, self.bands(second).of_row]
                found[first, second] = variance(of_rows, self.rows.sizes) ** 0.5
        return found

    def _movement(self, name: str) -> float:
        """Return how much single rows' scores vary with a player, be it in opposite ways."""
        sweep = self.sweep(name)
        return float(sweep.scores[:, sweep.places[self.sample]].var(axis=1).mean())

    def _bands(self, name: str) -> Banding:
        sweep = self.sweep(name)
        told = sweep.scores if self.game.scale.multiplies else sweep.answers
        curves = spread_over(told, _FEW_CURVES)
        i = self.column_of(name)
        if i is None:
            return concept_bands(self.separate(name), sweep.places, curves, self.sizes)
        column = self.ensemble.columns[i]
        observed = self.ensemble.observed[i]
        values = self.rows.values[i]
        if column.numeric:
            return number_bands(column, observed, values, sweep.places, curves, self.sizes)
        dtype = self.ensemble.schema.dtypes[column.position]
        order = dtype.categories if getattr(dtype, "ordered", False) else None
        return category_bands(column, observed, values, self.sizes, order)

    def _mean_effects(self, donors: Mapping[str, np.ndarray]) -> np.ndarray:
        scores = self.game.scale.of(self.changed(donors))
        return scores.reshape(-1, len(self.sample)).mean(axis=1) - self._sample_mean

    @cached_property
    def _sample_mean(self) -> float:
        return float(self.game.scale.of(self.sums).mean())

    @cached_property
    def _counted_separate(self) -> np.ndarray:
        return self.dependence.separate(self.rows.points)


def _is_text(column: Column, values: np.ndarray) -> bool:
    """Say whether most rows hold none of the categories that would be tried."""
    if column.numeric:
        return False
    counts = pd.Series(values, dtype=object).value_counts()
    return bool(counts.iloc[_MOST_TRIED:].sum() > counts.sum() / 2)


def _coarse(column: Column, values: np.ndarray) -> Column:
    """Return a column with a few cells: ranges of about equal counts, or the common categories."""
    plain = replace(column, spellings=("NaN",), rejected=frozenset())
    if not column.numeric:
        common = pd.Series(values, dtype=object).value_counts().index[:_MOST_TRIED]
        return replace(plain, levels=tuple(common), unseen=(None,))
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    ends = np.flatnonzero(np.diff(quantile_bins(counts)))
    return replace(plain, uppers=np.append(distinct[ends], np.inf))
