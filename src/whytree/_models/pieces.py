"""Cut a source of formulas into pieces, in each of which all its followers keep to one cell.

Rounded arithmetic keeps order, so the corners of a piece bound each operation on it. A piece whose
bounds lie in different cells is split, down to single floats. Programs round a half in different
ways, so the floats at which that matters get pieces of their own.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from whytree._columns.arithmetic import Arithmetic
from whytree._columns.columns import Column
from whytree._columns.computed import ComputedColumn
from whytree._columns.floats import floats_of, ranks_of
from whytree._models.context import ParsedRow
from whytree._models.ensemble import Ensemble, as_columns
from whytree._models.rows import ParsedRows, completed

Bounds = Any  # a pair: the least and the greatest value in each piece, NaN if they are not known
_PARTS = 8  # into which a piece is split
_MOST_OPEN = 4000  # pieces to split at a time. The rest, furthest from usual values, stay unknown
_FAR = 100  # times the background's largest number: a piece beyond that is not split
_UNKNOWN = -1


class _Follower(NamedTuple):
    """A column that moves with the source, and the row's numbers in its other sources."""

    formula: ComputedColumn
    column: Column
    held: dict[str, Bounds]


def pieces(ensemble: Ensemble, row: ParsedRow, i: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the last float of each piece of a column, and whether the piece is settled."""
    source = ensemble.columns[i].name
    observed = ensemble.observed[i]
    ways = [*_ways_to_round(_followers(ensemble, row, i))]
    usual = float(ranks_of(np.array(observed.median)))
    far = _FAR * float(np.abs(observed.distinct).max(initial=1.0))
    low = ranks_of(np.array([-np.inf]))
    high = ranks_of(np.array([np.inf]))
    ends = []
    keys = []
    while len(low):
        least, greatest = floats_of(low), floats_of(high)
        cells = np.hstack([_cells(way, source, (least, greatest)) for way in ways])
        divisible = (low < high) & (least < far) & (greatest > -far)
        waiting = np.flatnonzero((cells == _UNKNOWN).any(axis=1) & divisible)
        waiting = waiting[np.abs(low[waiting] - usual).argsort(kind="stable")[:_MOST_OPEN]]
        ends.append(np.delete(greatest, waiting))
        keys.append(np.delete(cells, waiting, axis=0))
        low, high = _split(low[waiting], high[waiting])
    uppers = np.concatenate(ends)
    order = uppers.argsort()
    cells = np.vstack(keys)[order]
    last = np.append((cells[1:] != cells[:-1]).any(axis=1), True)
    return uppers[order[last]], (cells[last] != _UNKNOWN).all(axis=1)


def at_halves(
    ensemble: Ensemble, home: Sequence[Any], rows: ParsedRows
) -> tuple[np.ndarray, ParsedRows]:
    """Round the halves in some changes of a row in every way. Return the rows' places, too."""
    places = np.arange(len(rows))
    if all(one.decimals is None for one in ensemble.computed):
        return places[:0], rows.take(slice(0))
    unchanged = ensemble.by_name(as_columns(ensemble.columns, home))
    named = ensemble.by_name(rows.values)
    for one in ensemble.computed:
        down, up = (replace(one, halves=side).of(named) for side in (-1, 1))
        moved = one.moved(named, unchanged)
        twice = np.flatnonzero(moved & (np.abs(down) < np.abs(up)))
        own = np.append(np.where(moved, down, named[one.name]), up[twice])
        named = {name: np.append(held, held[twice]) for name, held in named.items()}
        named[one.name] = own
        places = np.append(places, places[twice])
    several = np.flatnonzero(np.bincount(places)[places] > 1)
    if not len(several):
        return several, rows.take(several)
    taken, found = completed(ensemble, [held[several] for held in named.values()])
    return places[several[taken]], found


def _ways_to_round(followers: list[_Follower]) -> Iterator[list[_Follower]]:
    """Yield the followers as they are, and then with halves rounded either way.

    One way serves for all those that no other formula takes, since each is bounded alone.
    """
    yield followers
    rounded = [one.formula.name for one in followers if one.formula.decimals is not None]
    taken = [name for name in rounded if any(name in one.formula.sources for one in followers)]
    for usual, *own in product((-1, 1), repeat=1 + len(taken)) if rounded else ():
        sides = dict(zip(taken, own, strict=True))
        yield [
            one._replace(formula=replace(one.formula, halves=sides.get(one.formula.name, usual)))
            for one in followers
        ]


def _followers(ensemble: Ensemble, row: ParsedRow, i: int) -> list[_Follower]:
    """List a source's followers, but none that a gap or a code in another source fixes."""
    values = as_columns(ensemble.columns, row.values)
    values[i] = np.array([ensemble.observed[i].median])
    named = ensemble.by_name(ensemble.followed(values))
    columns = {column.name: column for column in ensemble.columns}
    moving = {ensemble.columns[i].name}
    found = []
    for one in ensemble.computed:
        numbers = one._numbers(named)
        held = {name: (x, x) for name, x in numbers.items() if name not in moving}
        codes = dict(zip(one.sources, one.codes, strict=True))
        gaps = any(np.isnan(numbers[name][0]) or numbers[name][0] in codes[name] for name in held)
        exact, filled = one._exact(named)
        if len(held) < len(numbers) and not (gaps and (filled[0] or np.isnan(exact[0]))):
            found.append(_Follower(one, columns[one.name], held))
            moving.add(one.name)
    return found


def _split(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split ranges of ranks evenly."""
    stride = ((high - low) // np.uint64(_PARTS) + np.uint64(1))[:, None]
    starts = low[:, None] + stride * np.arange(_PARTS, dtype=np.uint64)
    inside = starts <= high[:, None]
    return starts[inside], np.minimum(starts + stride - np.uint64(1), high[:, None])[inside]


def _cells(followers: list[_Follower], source: str, ends: Bounds) -> np.ndarray:
    """Return, by piece and by follower, the one cell that it keeps to."""
    moving = {source: ends}
    cells = np.empty((len(ends[0]), len(followers)), np.intp)
    for (one, column, held), own in zip(followers, cells.T, strict=True):
        bounds = _bounds(one.arithmetic, held | moving)
        if one.cases.get((None,) * len(one.sources)) is not None:  # a value stands for infinity
            bounds = np.where(np.isfinite(bounds), bounds, np.nan)
        with np.errstate(over="ignore"):
            low, high = (one.as_held(end, np.zeros(1, bool)) for end in bounds)
        own[:] = _only_cell(column, low, high)
        moving[one.name] = low, high
    return cells


def _only_cell(column: Column, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the cell that holds all numbers between each pair of bounds, if one does."""
    if not column.numeric:
        return np.full(len(low), _UNKNOWN)
    cells = column.uppers.searchsorted(low)
    same = (cells == column.uppers.searchsorted(high)) & (low <= high)
    for cell, level in enumerate(column.levels, len(column.uppers)):
        cells[low == level] = cell
        same &= (level < low) | (high < level) | (low == high)
    return np.where(same, cells, _UNKNOWN)


def _bounds(arithmetic: Arithmetic, values: Mapping[str, Bounds]) -> Bounds:
    stack: list[Bounds] = []
    with np.errstate(all="ignore"):
        for step in arithmetic.steps:
            if not isinstance(step, np.ufunc):
                stack.append(values[step] if isinstance(step, str) else (step, step))
                continue
            operands = stack[-step.nin :]
            corners = np.array(
                np.broadcast_arrays(*(step(*xs) for xs in product(*map(_corners, operands))))
            )
            corners = np.where(_turns(step, operands), np.nan, corners)
            stack[-step.nin :] = [(corners.min(axis=0), corners.max(axis=0))]
    return stack.pop()


def _corners(bounds: Bounds) -> Bounds:
    return bounds[:1] if bounds[0] is bounds[1] else bounds


def _turns(operation: np.ufunc, operands: list[Bounds]) -> Any:
    """Flag the pieces in which an operation may have a pole or an extreme between the corners."""
    if operation is np.power:
        (low, high), (least, most) = operands
        has_extreme = (low < 0) & ((high > 0) | (least < most))
        has_pole = (low <= 0) & (high >= 0) & (least < 0)
        return has_extreme | has_pole
    if operation in (np.divide, np.floor_divide):
        low, high = operands[1]
        return (low <= 0) & (high >= 0)
    return False
