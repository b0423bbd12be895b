"""The rows that a row is compared with, column by column, and where a value stands among them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.observed import WITHHELD, Distribution, codes_among, histogram_edges
from whytree._columns.tables import or_none
from whytree._columns.weights import repeated_count, rows_at
from whytree._methods.reasons.factors import Standing, Unlike
from whytree._models.context import Context, sampled_sums, table_sums
from whytree._models.outputs import ClassOutput
from whytree._models.rows import ParsedRows
from whytree._proofs.contributions import Game

_SAMPLE = 1000  # background rows among which to find some with the answer
_MIXTURES = (4, 48)  # the fewest and the most rows on which a column's values are tried ...
_MIXTURE_WORK = 24_000  # ... so that rows times trees, or times columns, stay near this
_QUANTILES = np.linspace(0, 1, 17)  # of the reference and of the background, at which to try it
_MOST_CATEGORIES = 64
_BOTH_SIDES = 0.25  # if the weaker side counts this much of the stronger, the effect has a peak


class RowsWithValue(NamedTuple):
    """The rows that hold one category, one code, or a gap."""

    rows: int  # that they stand for
    first: int  # one of them


@dataclass(frozen=True, eq=False)
class Spread:
    """One column of the reference."""

    cells: np.ndarray
    numbers: np.ndarray  # in order. Flags and codes are names, not numbers
    order: np.ndarray  # the rows that hold them
    before: np.ndarray  # how many rows come before each number, and before the end
    rows: int  # of all kinds. Like every count here, it takes a row as often as its size
    named: dict[Any, RowsWithValue]  # by every other value; None is missing
    codes: frozenset[Any] | None  # None unless the column holds numbers

    @classmethod
    def of(cls, rows: ParsedRows, i: int, codes: Iterable[Any]) -> "Spread":
        """Sort a column's numbers, and count its other values."""
        values = rows.values[i]
        sizes = np.ones(len(rows), int) if rows.sizes is None else rows.sizes
        gap = pd.isna(values)
        ordered = values.dtype != object and not np.isin(values[~gap], (0, 1)).all()
        is_number = ~gap & ~np.isin(values, [*codes]) if ordered else np.zeros(len(values), bool)
        order = np.flatnonzero(is_number)
        order = order[np.argsort(values[order])]
        rest = np.flatnonzero(~is_number)
        kinds = pd.factorize(values[rest])[0]
        _, firsts, places = np.unique(kinds, return_index=True, return_inverse=True)
        counts = np.bincount(places, sizes[rest]).astype(int)
        groups = map(RowsWithValue, counts.tolist(), rest[firsts].tolist())
        named = {or_none(values[group.first]): group for group in groups}
        numbers = values[order].astype(float)
        before = np.append(0, sizes[order].cumsum())
        coded = frozenset(codes) if ordered else None
        return cls(rows.points[:, i], numbers, order, before, int(sizes.sum()), named, coded)

    @cached_property
    def typical_row(self) -> int:
        """A row that holds the lower median or the commonest value, which the model accepts."""
        # Of two that are as common, "missing" comes last.
        names = sorted(self.named, key=lambda name: name is None)
        commonest = max(map(self.named.__getitem__, names), key=lambda one: one.rows, default=None)
        if commonest is not None and commonest.rows > self.before[-1]:
            return commonest.first
        middle = (self.before[-1] - 1) // 2
        return int(self.order[self.before[1:].searchsorted(middle, "right")])

    def is_number(self, value: Any) -> bool:
        """Say whether a value has a place among `numbers`."""
        return self.codes is not None and value is not None and value not in self.codes

    def shares(self, value: Any) -> tuple[float, float | None, float | None]:
        """Return the shares of the rows that have this value, a lower one and a higher one."""
        rows = self.rows
        if not self.is_number(value):
            return self.named[value].rows / rows if value in self.named else 0.0, None, None
        start = self.before.item(self.numbers.searchsorted(value, "left"))
        end = self.before.item(self.numbers.searchsorted(value, "right"))
        return (end - start) / rows, start / rows, (self.before.item(-1) - end) / rows

    @cached_property
    def runs(self) -> np.ndarray:
        """Where each run of `numbers` in one cell starts, and where the last ends."""
        return np.flatnonzero(np.diff(self.cells[self.order], prepend=-1, append=-2))

    def unlike(self, value: Any, own: float, levels: np.ndarray) -> Unlike:
        """Find the rows against which a value counts most.

        `levels` say how far each cell pushes the factor's way, and `own` is the value's level.
        """
        rows = self.rows
        options = [(0.0, Unlike("together"))]
        for name, group in self.named.items():
            gain = group.rows * (own - levels[self.cells[group.first]])
            options.append((gain, Unlike("other", group.rows / rows, other=name)))
        if len(self.numbers):
            gaps = own - levels[self.cells[self.order[self.runs[:-1]]]]
            if self.is_number(value):
                options.append(self._sides(value, gaps))
            else:
                gain = gaps @ np.diff(self.before[self.runs])
                options.append((gain, Unlike("number", self.before.item(-1) / rows)))
        return max(options, key=lambda option: option[0])[1]

    def place(self, value: Any) -> int:
        """Count the runs that start at or below a number. With its cell, that fixes `unlike`."""
        return int(self._starts.searchsorted(value, "right")) if self.is_number(value) else -1

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.asarray(self.numbers[self.runs[:-1]])

    def _sides(self, value: float, gaps: np.ndarray) -> tuple[float, Unlike]:
        """Compare a number with the lower and the higher ones, given its lead over each run."""
        runs = self.runs
        counts = np.diff(self.before[runs])
        at = self.place(value)
        below, inner_below = _gain(gaps[:at][::-1], counts[:at][::-1])
        above, inner_above = _gain(gaps[at:], counts[at:])
        least = max(_BOTH_SIDES * max(below, above), 0)
        lower = int(runs[at - inner_below]) if below > least else 0
        higher = len(self.numbers) - int(runs[at + inner_above]) if above > least else 0
        low = float(self.numbers[lower - 1]) if lower else None
        high = float(self.numbers[-higher]) if higher else None
        share = int(self.before[lower] + self.before[-1] - self.before[-1 - higher]) / self.rows
        if lower and higher:
            return below + above, Unlike("either", share, low, high)
        only = low if low == self.numbers[0] else high if high == self.numbers[-1] else None
        return max(below, above), Unlike("lower" if lower else "higher", share, low, high, only)

    @cached_property
    def distribution(self) -> Distribution:
        """What a picture shows, so that it has the same shares as the sentence."""
        counts = Counter({name: group.rows for name, group in self.named.items()})
        missing = counts.pop(None, 0)
        finite = self.numbers[np.isfinite(self.numbers)]
        if len(finite) == 0:
            ranked = dict(counts.most_common())
            return Distribution((), tuple(ranked), tuple(ranked.values()), missing)
        edges = histogram_edges(finite)
        starts = self.numbers.searchsorted([*edges[:-1], np.inf])
        heights = np.diff(self.before[starts])
        return Distribution(tuple(edges.tolist()), (), tuple(heights.tolist()), missing)


def _gain(gaps: np.ndarray, counts: np.ndarray) -> tuple[float, int]:
    """Return a value's summed lead over the runs on one side, which are listed outwards.

    Also count the nearest runs that are much like it, with less than half of the mean lead.
    """
    gain = float(gaps @ counts)
    if gain <= 0:
        return 0.0, 0
    return gain, int(np.argmax(gaps >= gain / counts[gaps > 0].sum() / 2))


@dataclass(frozen=True, eq=False)
class Reference:
    """The rows that one score is compared with. A column is looked at when it is first a factor."""

    game: Game
    rows: ParsedRows
    _levels: dict[int, np.ndarray] = field(default_factory=dict)
    _unlike: dict[tuple[int, int, int, int], Unlike] = field(default_factory=dict)

    @cached_property
    def spreads(self) -> list[Spread]:
        """Every column."""
        context = self.game.context
        return [Spread.of(self.rows, i, _codes(context, i)) for i in range(len(self.rows.values))]

    @cached_property
    def typical(self) -> ParsedRows:
        """One row of typical values."""
        chosen = [spread.typical_row for spread in self.spreads]
        pairs = zip(self.rows.values, chosen, strict=True)
        values = [held[row : row + 1].copy() for held, row in pairs]
        return ParsedRows(values, self.rows.points[chosen, np.arange(len(chosen))][None])

    def standings(
        self, i: int, values: np.ndarray, cells: np.ndarray, signs: np.ndarray
    ) -> list[Standing]:
        """Place some values of a column, each of which pushes the score the way of its sign."""
        ensemble = self.game.ensemble
        name = ensemble.columns[i].name
        spread = self.spreads[i]
        typical = or_none(self.typical.values[i].item(0))
        commonest = not spread.is_number(typical) and spread.shares(typical)[0] <= 0.5
        personal = bool(ensemble.observed[i].personal)

        def standing(value: Any, cell: int, sign: int) -> Standing:
            if personal:  # there is no typical value to show, only another row's
                return Standing(name, value, WITHHELD, *spread.shares(value), None, None)
            unlike = self._unlike_of(i, value, cell, sign)
            return Standing(name, value, typical, *spread.shares(value), unlike, commonest or None)

        plain = [*map(or_none, values.tolist())]
        # The type is part of the key, since 1 equals 1.0 and True.
        keys = [*zip(plain, cells.tolist(), signs.tolist(), map(type, plain), strict=True)]
        found = {key: standing(*key[:3]) for key in set(keys)}
        return [*map(found.__getitem__, keys)]

    def _unlike_of(self, i: int, value: Any, cell: int, sign: int) -> Unlike:
        spread = self.spreads[i]
        key = (i, cell, spread.place(value), sign)
        if key not in self._unlike:
            if i not in self._levels:
                self._levels[i] = self._levels_of(i)
            levels = sign * self._levels[i]
            self._unlike[key] = spread.unlike(value, levels[cell], levels)
        return self._unlike[key]

    def _levels_of(self, i: int) -> np.ndarray:
        """Estimate the mean score with a column in each of its cells."""
        ensemble = self.game.ensemble
        column = ensemble.columns[i]
        counts = np.bincount(self.rows.points[:, i], minlength=column.size)
        tried = np.union1d(*(_chosen(column, n) for n in (counts, ensemble.observed[i].counts)))
        points = np.tile(self._mixtures, (len(tried), 1))
        points[:, i] = tried.repeat(len(self._mixtures))
        scores = self.game.scale.of(table_sums(ensemble, points))
        means = scores.reshape(len(tried), -1).mean(axis=1)
        levels = np.full(column.size, means.mean())
        ranged = tried < len(column.uppers)
        if ranged.any():
            intervals = np.arange(len(column.uppers))
            levels[intervals] = np.interp(intervals, tried[ranged], means[ranged])
        levels[tried] = means
        return levels

    @cached_property
    def _mixtures(self) -> np.ndarray:
        """Rows with the answer, mixed with the reference's, as they are in a Shapley value."""
        game = self.game
        ensemble = game.ensemble
        own, sums = sampled_sums(game.context, game.time, _SAMPLE, weighted=True)
        if isinstance(game.output, ClassOutput):
            answers = game.output.decision.of(sums) == game.side
            own = own[answers] if answers.any() else own
        size = max(len(ensemble.trees.roots), len(ensemble.columns))
        count = int(np.clip(_MIXTURE_WORK // size, *_MIXTURES))
        rng = np.random.default_rng(0)
        shares = (np.arange(count)[:, None] + 0.5) / count
        from_own = rng.random((count, len(ensemble.columns))) < shares
        places = rng.integers(repeated_count(len(self.rows), self.rows.sizes), size=count)
        others = self.rows.points[rows_at(places, self.rows.sizes)]
        return np.where(from_own, ensemble.points[rng.choice(own, count)], others)


def _chosen(column: Column, counts: np.ndarray) -> np.ndarray:
    """Choose the cells to try: intervals at some quantiles, and the commonest of the others."""
    ranged = len(column.uppers)
    loose = ranged + np.argsort(-counts[ranged:], kind="stable")[:_MOST_CATEGORIES]
    if ranged <= 2 * len(_QUANTILES):
        return np.append(np.arange(ranged), loose)
    below = counts[:ranged].cumsum()
    by_rows = below.searchsorted(np.maximum(_QUANTILES * below[-1], min(below[-1], 1)))
    evenly = np.round(_QUANTILES * (ranged - 1)).astype(int)  # for the tails of a skewed column
    return np.concatenate([by_rows, evenly, loose])


def _codes(context: Context, i: int) -> list[Any]:
    """List the numbers of a column that are names, such as -999."""
    column = context.ensemble.columns[i]
    if not column.numeric:
        return []
    return [*column.codes, *codes_among(column, context.ensemble.values[i])]
