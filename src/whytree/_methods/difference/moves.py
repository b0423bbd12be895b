"""Say how a column's values differ between two tables, in a way that fits its contribution.

A median can stand still while a tail moves, or move where the model does not care. So several sets
of values are tried: tails, categories and gaps. The one that is told is the one that accounts for
most of the contribution: the change in its share of the rows, times what it adds to the score.

A break is told whatever it adds: more gaps or codes, or a category that only one table has. It
often shows a fault in the data. Its rows are then set aside, or every tail would seem to shrink.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.columns import Column
from whytree._columns.floats import round_quantiles
from whytree._columns.meanings import meaning
from whytree._columns.observed import FEW_ROWS, are_quantities, codes_among, personal_values
from whytree._columns.tables import or_none
from whytree._methods.difference.result import percents_apart
from whytree._models.rows import ParsedRows
from whytree._proofs.contributions import Game

_TAILS = np.array([0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4])
_QUANTILES = (*_TAILS, 0.5, *(1 - _TAILS))
_FEW_VALUES = 6  # so few numbers are also tried one by one
_MOST_CATEGORIES = 50
_LEAST_PART = 0.1  # of the contribution, that a set must account for to be told
_LEAST_BREAK = 0.02  # of the rows
_MOST_BREAKS = 3  # in one column
_CLEAR = 3  # standard errors, beyond which a break is no chance
_MOST_MEMBERS = 3  # of a concept, whose values are told for a row


class Sample(NamedTuple):
    """A table, and the contributions of some of its rows."""

    name: str
    rows: ParsedRows
    chosen: np.ndarray  # those rows' positions
    values: np.ndarray  # (chosen, players)


class _Set(NamedTuple):
    """Some of a column's values."""

    text: str
    inside: np.ndarray  # for the first table's rows, and then the second's
    side: int = 0  # 1 for an upper tail, and -1 for a lower one
    is_gap: bool = False  # or a code, which stands for no quantity either


class Shifts:
    """How the columns' values differ between two tables."""

    def __init__(self, game: Game, samples: Sequence[Sample]) -> None:
        self.game = game
        self.samples = samples
        self.sizes = np.array([len(one.rows) for one in samples])
        self.in_first = np.repeat([True, False], self.sizes)
        tested = game.ensemble.tested_columns if self.sizes.min() > 1 else ()
        self.breaks = {i: found for i in tested if (found := self._breaks_in(i))}

    def describe(self, player: int, contribution: float) -> str:
        """Describe a column or, for a concept, the columns in it that tell most."""
        ensemble = self.game.ensemble
        columns = ensemble.columns
        shown = [
            i
            for i in np.flatnonzero(self.game.players.of_column == player).tolist()
            if i in ensemble.tested_columns
            and not (ensemble.observed[i].personal or personal_values(columns[i], self._pooled(i)))
        ]
        if not shown:
            return "Its values are free text or identifiers, and are not shown"
        if self.sizes.min() == 1:
            moves = _for_a_row(self.game, shown, self.samples)
        else:
            moves = self._for_tables(shown, player, contribution)
        if not moves:
            return "No one shift in its values accounts for this"
        if self.game.by == "column":
            return f"It is {moves[player]}"
        return "; ".join(f"{meaning(columns[i].name).title} is {x}" for i, x in moves.items())

    def _pooled(self, i: int) -> np.ndarray:
        return np.concatenate([one.rows.values[i] for one in self.samples])

    def _shares(self, one: _Set, among: np.ndarray | bool = True) -> list[float]:
        return [one.inside[own & among].mean() for own in (self.in_first, ~self.in_first)]

    def _told(self, one: _Set, among: np.ndarray | bool = True) -> str:
        here, there = percents_apart(*self._shares(one, among))
        first, second = self.samples
        return f"{one.text} in {here} of {first.name}, against {there} of {second.name}"

    def _breaks_in(self, i: int) -> list[_Set]:
        """Return a column's largest breaks. A renamed category makes two."""
        sets = _sets(self.game.ensemble.columns[i], self._pooled(i))
        found = []
        for one in takewhile(lambda one: not one.side, sets):
            shares = self._shares(one)
            change = np.ptp(shares)
            chance = _CLEAR * one.inside.std() * np.sqrt((1 / self.sizes).sum())
            one_sided = min(shares) == 0
            large = change > _LEAST_BREAK or (one_sided and one.inside.sum() >= FEW_ROWS)
            if (one.is_gap or one_sided) and large and change > chance:
                found.append((change, one))
        found.sort(key=lambda pair: -pair[0])
        distinct = {one.text: one for _, one in found}  # a code is also among a few values
        return [*distinct.values()][:_MOST_BREAKS]

    def _for_tables(self, shown: list[int], player: int, contribution: float) -> dict[int, str]:
        first, second = self.samples
        known = np.concatenate([first.chosen, len(first.rows) + second.chosen])
        effects = np.concatenate([one.values[:, player] for one in self.samples])
        broken = {i: "; ".join(map(self._told, self.breaks[i])) for i in shown if i in self.breaks}
        best = _LEAST_PART
        moves = {}
        for i in shown:
            column = self.game.ensemble.columns[i]
            values = self._pooled(i)
            rest = np.ones(len(values), bool)
            for one in self.breaks.get(i, ()):
                rest &= ~one.inside
            if not (contribution and rest[self.in_first].any() and rest[~self.in_first].any()):
                continue
            lead = f"{broken[i]}. Among the other rows, it is " if i in broken else ""
            for one in _sets(column, values):
                inside = effects[(rest & one.inside)[known]]
                outside = effects[(rest & ~one.inside)[known]]
                if not (len(inside) and len(outside)):
                    continue
                here, there = self._shares(one, rest)
                change = here - there
                part = rest.mean() * change * (inside.mean() - outside.mean()) / contribution
                # Of two sets that mirror each other, rounding must not choose the later.
                if part > best * (1 + 1e-9):
                    best = part
                    medians = _medians(column, values, self.in_first, one.side * change)
                    moves = {i: lead + self._told(one, rest) + medians}
        return broken | moves


def _sets(column: Column, values: np.ndarray) -> Iterator[_Set]:
    """Yield the sets to try, tails last. Of two that tell as much, the earlier reads better."""
    gaps = pd.isna(values)
    yield _Set("missing", gaps, is_gap=True)
    codes, distinct = pd.factorize(values)
    if not column.numeric or len(distinct) <= _FEW_VALUES:
        common = np.argsort(-np.bincount(codes[~gaps]), kind="stable")[:_MOST_CATEGORIES]
        for code in common[::-1]:
            yield _Set(_value(column, distinct[code]), codes == code)
    if not column.numeric:
        return
    for code in np.union1d(column.levels, codes_among(column, values)).tolist():
        yield _Set(_value(column, code), values == code, is_gap=code != 0)  # 0 is an amount
    values = _numbers(column, values)
    finite = values[np.isfinite(values)]
    if len(np.unique(finite)) < 2:
        return
    write = meaning(column.name).quantity
    for mark in round_quantiles(finite, _QUANTILES).tolist():
        for word, side in [("at least", 1), ("at most", -1)]:
            inside = side * values >= side * mark
            if inside.mean() <= 0.55:  # a tail, and not all but a tail
                alone = (values[inside] == mark).all()
                yield _Set(write(mark) if alone else f"{word} {write(mark)}", inside, side)
    # Where most rows share the least or the greatest value, as zeros do, the rest is the tail.
    for word, side, end in [("above", 1, finite.min()), ("below", -1, finite.max())]:
        if np.mean(values == end) > 0.5:
            yield _Set(f"{word} {write(end)}", side * values > side * end, side)


def _numbers(column: Column, values: np.ndarray) -> np.ndarray:
    """Return the values with NaN for codes, which belong to no tail and no median."""
    return np.where(are_quantities(column, values) | np.isinf(values), values, np.nan)


def _medians(column: Column, values: np.ndarray, in_first: np.ndarray, rise: float) -> str:
    """Write the medians, unless they point against the `rise` that a tail shows, or none does."""
    if not rise:
        return ""
    values = _numbers(column, values)
    write = meaning(column.name).rounded
    parts = [values[own & np.isfinite(values)] for own in (in_first, ~in_first)]
    if not all(map(len, parts)):
        return ""
    here, there = (float(np.median(part)) for part in parts)
    if write(here) == write(there):
        return f" (the median is {write(here)} in both)"
    return f" (medians {write(here)} and {write(there)})" if (here - there) * rise > 0 else ""


def _for_a_row(game: Game, shown: list[int], samples: Sequence[Sample]) -> dict[int, str]:
    """Tell a row's values, in the columns where they are rarest in the other table."""
    row, other = sorted(samples, key=lambda one: len(one.rows))
    alike = (other.rows.points == row.rows.points).mean(axis=0)
    differing = sorted((i for i in shown if alike[i] < 1), key=lambda i: alike[i])
    moves = {}
    for i in differing[:_MOST_MEMBERS]:
        column = game.ensemble.columns[i]
        value = row.rows.values[i][0]
        others = other.rows.values[i]
        if len(others) == 1:
            here, there = (_value(column, one) for one in (value, others[0]))
            if here == there:
                exact = meaning(column.name).exact
                here, there = (exact(or_none(one)) for one in (value, others[0]))
            moves[i] = f"{here} for {row.name}, against {there} for {other.name}"
        else:
            place = _place(column, value, others)
            moves[i] = f"{_value(column, value)} for {row.name}, {place} of {other.name}"
    return moves


def _place(column: Column, value: Any, others: np.ndarray) -> str:
    """Say where a value lies among a table's."""
    gaps = pd.isna(others)
    if or_none(value) is None:
        return f"as in {words.percent(gaps.mean())}"
    if not column.numeric:
        return f"as in {words.percent(np.sum(others[~gaps] == value) / len(others))}"
    numbers = _numbers(column, np.append(others, value))
    lower = float(np.mean(numbers[:-1] < numbers[-1]))
    higher = float(np.mean(numbers[:-1] > numbers[-1]))
    if not lower + higher:
        return f"as in {words.percent(np.mean(others == value))}"
    word = "higher" if lower >= higher else "lower"
    return f"{word} than in {words.percent(max(lower, higher))}"


def _value(column: Column, value: object) -> str:
    held = or_none(value)
    if column.dummies and held in column.unseen:
        return "none of its categories"
    return meaning(column.name).value(held)
