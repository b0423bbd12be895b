"""Say how a column's values differ between two tables, in a way that fits its contribution.

A median can stand still while a tail moves, or move where the model does not care. So several sets
of values are tried: tails, categories and gaps. The one that is told is the one that accounts for
most of the contribution: the change in its share of the rows, times what it adds to the score.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.columns import Column
from whytree._columns.floats import round_quantiles
from whytree._columns.meanings import meaning
from whytree._columns.observed import are_quantities, codes_among, personal_values
from whytree._columns.tables import or_none
from whytree._methods.difference.result import percents_apart
from whytree._models.rows import ParsedRows
from whytree._proofs.contributions import Game

_TAILS = np.array([0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4])
_QUANTILES = (*_TAILS, 0.5, *(1 - _TAILS))
_FEW_VALUES = 6  # so few numbers are also tried one by one
_MOST_CATEGORIES = 50
_LEAST_PART = 0.1  # of the contribution, that a set must account for to be told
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
    is_tail: bool = False


def describe_move(game: Game, player: int, contribution: float, samples: Sequence[Sample]) -> str:
    """Describe a column or, for a concept, the columns in it that tell most."""
    ensemble = game.ensemble
    members = np.flatnonzero(game.players.of_column == player).tolist()
    pooled = {i: np.concatenate([one.rows.values[i] for one in samples]) for i in members}
    shown = {
        i: values
        for i, values in pooled.items()
        if i in ensemble.tested_columns
        and not (ensemble.observed[i].personal or personal_values(ensemble.columns[i], values))
    }
    if not shown:
        return "Its values are free text or identifiers, and are not shown"
    if min(len(one.rows) for one in samples) == 1:
        moves = _for_a_row(game, shown, samples)
    else:
        moves = _for_tables(game, shown, samples, player, contribution)
    if not moves:
        return "No one shift in its values accounts for this"
    if game.by == "column":
        return f"It is {moves[player]}"
    return "; ".join(f"{meaning(ensemble.columns[i].name).title} is {x}" for i, x in moves.items())


def _for_tables(
    game: Game,
    pooled: dict[int, np.ndarray],
    samples: Sequence[Sample],
    player: int,
    contribution: float,
) -> dict[int, str]:
    first, second = samples
    split = len(first.rows)
    known = np.concatenate([first.chosen, split + second.chosen])
    effects = np.concatenate([one.values[:, player] for one in samples])
    best = _LEAST_PART
    moves = {}
    for i, values in pooled.items():
        column = game.ensemble.columns[i]
        for one in _sets(column, values):
            inside = one.inside[known]
            if inside.all() or not inside.any():
                continue
            shares = [part.mean() for part in np.split(one.inside, [split])]
            effect = effects[inside].mean() - effects[~inside].mean()
            part = (shares[0] - shares[1]) * effect / contribution
            # Of two sets that mirror each other, rounding must not choose the later.
            if part > best * (1 + 1e-9):
                best = part
                here, there = percents_apart(*shares)
                text = f"{one.text} in {here} of {first.name}, against {there} of {second.name}"
                moves = {i: text + (_medians(column, values, split, one) if one.is_tail else "")}
    return moves


def _sets(column: Column, values: np.ndarray) -> Iterator[_Set]:
    """Yield the sets to try. Of two that tell as much, the earlier reads better."""
    gaps = pd.isna(values)
    yield _Set("missing", gaps)
    codes, distinct = pd.factorize(values)
    if not column.numeric or len(distinct) <= _FEW_VALUES:
        counts = np.bincount(codes[~gaps])
        common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        for code in common[::-1]:
            yield _Set(_value(column, distinct[code]), codes == code)
    if not column.numeric:
        return
    for code in np.union1d(column.levels, codes_among(column, values)).tolist():
        yield _Set(_value(column, code), values == code)
    values = _numbers(column, values)
    finite = values[np.isfinite(values)]
    if len(np.unique(finite)) < 2:
        return
    for mark in round_quantiles(finite, _QUANTILES).tolist():
        for word, inside in [("at least", values >= mark), ("at most", values <= mark)]:
            if inside.mean() <= 0.55:  # a tail, and not all but a tail
                yield _Set(f"{word} {meaning(column.name).quantity(mark)}", inside, is_tail=True)
    # Where most rows share the least or the greatest value, as zeros do, the rest is the tail.
    for word, end in [("above", finite.min()), ("below", finite.max())]:
        if np.mean(values == end) > 0.5:
            rest = values > end if word == "above" else values < end
            yield _Set(f"{word} {meaning(column.name).quantity(end)}", rest, is_tail=True)


def _numbers(column: Column, values: np.ndarray) -> np.ndarray:
    """Return the values with NaN for codes, which belong to no tail and no median."""
    return np.where(are_quantities(column, values) | np.isinf(values), values, np.nan)


def _medians(column: Column, values: np.ndarray, split: int, tail: _Set) -> str:
    """Write the medians, unless they moved against the tail and would point the wrong way."""
    values = _numbers(column, values)
    write = meaning(column.name).rounded
    parts = [part[np.isfinite(part)] for part in np.split(values, [split])]
    if not all(map(len, parts)):
        return ""
    here, there = (float(np.median(part)) for part in parts)
    if write(here) == write(there):
        return f" (the median is {write(here)} in both)"
    is_upper = values[tail.inside].max() == np.nanmax(values)
    grew = tail.inside[:split].mean() > tail.inside[split:].mean()
    if (here > there) != (is_upper == grew):
        return ""
    return f" (medians {write(here)} and {write(there)})"


def _for_a_row(
    game: Game, pooled: dict[int, np.ndarray], samples: Sequence[Sample]
) -> dict[int, str]:
    """Tell a row's values, in the columns where they are rarest in the other table."""
    row, other = sorted(samples, key=lambda one: len(one.rows))
    alike = (other.rows.points == row.rows.points).mean(axis=0)
    differing = sorted((i for i in pooled if alike[i] < 1), key=lambda i: alike[i])
    moves = {}
    for i in differing[:_MOST_MEMBERS]:
        column = game.ensemble.columns[i]
        value = row.rows.values[i][0]
        others = other.rows.values[i]
        if len(others) == 1:
            here, there = (_value(column, one) for one in (value, others[0]))
            if here == there:
                here, there = (
                    meaning(column.name).exact(or_none(one)) for one in (value, others[0])
                )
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
