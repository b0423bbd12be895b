"""Compare an imported model with the live one, so that a misreading cannot yield a false proof."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
import pandas as pd

from whytree._columns.columns import SPELLINGS, Column
from whytree._columns.tables import SAMPLE_ROWS, sample_rows, spread_over
from whytree._engine.arrays import COLUMN, CUT, LEAF
from whytree._engine.boxes import box_of
from whytree._engine.reach import KEPT, UPPER_END, aim_points, mark_leaves
from whytree._engine.route import path_of, sums_of
from whytree._errors import UnsupportedModelError, WhytreeError, first_line
from whytree._models.confirm import confirm_table, other_answers, other_probabilities
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.importing.members import Slots
from whytree._models.links import Identity
from whytree._models.live import on_one_thread
from whytree._models.outputs import one_sum
from whytree._types import Table

Values = list[np.ndarray]  # a table, as one array per raw column
_LARGEST = 1e30  # a library may reject larger numbers, or overflow on them
# Rows that aim at leaves: as many as take this many walks through a tree, within these bounds.
_WALKS = 4_000_000
_FEWEST = 500
_MOST = 20_000
_ROWS_PER_NODE = 4
_EXACT = 4  # rows on which a link is held to its stated error


def near_the_background(ensemble: Ensemble, rng: np.random.Generator) -> Iterator[Values]:
    """Yield background rows that were moved to thresholds, categories and missing values."""
    rows = sample_rows(len(ensemble.points))
    # A row of a very wide table is dear, and a few small trees are covered by fewer.
    most = max(ensemble.block_rows, _ROWS_PER_NODE * len(ensemble.trees.nodes))
    yield _at_thresholds(ensemble, rng.choice(rows, min(2 * SAMPLE_ROWS, most)), rng)
    for spelling in (None, *SPELLINGS):
        chosen = rng.choice(rows, min(SAMPLE_ROWS, most))
        if values := _with_loose_cells(ensemble, chosen, spelling, rng):
            yield values


def at_leaves(ensemble: Ensemble, rng: np.random.Generator) -> Iterator[Values]:
    """Yield rows that reach every leaf, as far as the budget of rows allows.

    Leaves that the background misses go first. Each table has one spelling of missing per column,
    since a mix upsets some encoders.
    """
    trees = ensemble.trees
    columns = ensemble.columns
    budget = int(np.clip(_WALKS // (len(trees.roots) + len(columns)), _FEWEST, _MOST))
    usual, reached = np.zeros((2, len(trees.nodes)), bool)
    mark_leaves(trees, spread_over(ensemble.points, budget), usual)
    priority = np.where(trees.nodes[:, COLUMN] == LEAF, np.where(usual, 1, 2), 0).astype(np.int8)
    for spelling in range(max(1, *(len(column.spellings) for column in columns))):
        rows = rng.choice(sample_rows(len(ensemble.points)), budget)
        points = ensemble.points[rows]
        ends = np.full((budget, len(columns)), KEPT, np.int8)
        whole = box_of(ensemble.layout, [_usable(column, spelling) for column in columns])
        wanted = np.where(reached, np.int8(0), priority)
        path = np.empty(trees.depth + 1, np.int64)
        count = aim_points(trees, whole, wanted, points, ends, whole.copy(), path)
        if count:
            kept = [held[rows[:count]] for held in ensemble.values]
            values = [*map(_moved, columns, kept, points[:count].T, ends[:count].T)]
            mark_leaves(trees, points_of(columns, values), reached)
            budget -= count
            yield values


def _usable(column: Column, spelling: int) -> np.ndarray:
    flags = column.accepted.copy()
    intervals = len(column.uppers)
    if intervals > 1:
        flags[:intervals] &= (column.lowers < _LARGEST) & (column.uppers > -_LARGEST)
    gaps = [cell for cell in range(column.missing_cell, column.size) if flags[cell]]
    for i, cell in enumerate(gaps):
        flags[cell] = i == spelling % len(gaps)
    return flags


def _moved(column: Column, values: np.ndarray, cells: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return a value in each cell: the one given, or else one at an end of the cell."""
    if (ends == KEPT).all():
        return values
    lower = upper = column.loose_values
    if column.numeric:
        high = column.uppers
        open_low = column.first_values < -_LARGEST
        open_high = high > _LARGEST
        low = np.where(open_low, np.where(open_high, 0.0, high), column.first_values)
        lower = np.append(low, lower)
        upper = np.append(np.where(open_high, low, high), upper)
    return np.where(ends == KEPT, values, np.where(ends == UPPER_END, upper[cells], lower[cells]))


def _at_thresholds(ensemble: Ensemble, rows: np.ndarray, rng: np.random.Generator) -> Values:
    """Move each row onto, or one float past, a threshold on one of its own paths."""
    trees = ensemble.trees
    values = [held[rows] for held in ensemble.values]
    path = np.empty(trees.depth + 1, np.int64)
    for i, (row, root) in enumerate(zip(rows, rng.choice(trees.roots, len(rows)), strict=True)):
        length = path_of(trees, root, ensemble.points[row], path)
        node = trees.nodes[path[rng.integers(max(length - 1, 1))]]
        column = ensemble.columns[node[COLUMN]]
        if length > 1 and len(column.uppers) > 1:
            cut = node[CUT] if node[CUT] >= 0 else rng.integers(len(column.uppers))
            value = column.uppers[cut] if i % 2 else np.nextafter(column.uppers[cut], np.inf)
            if abs(value) < _LARGEST and column.accepted[column.interval_of(value)]:
                values[node[COLUMN]][i] = value
    return values


def _with_loose_cells(
    ensemble: Ensemble, rows: np.ndarray, spelling: str | None, rng: np.random.Generator
) -> Values:
    """Put categories, or one spelling of missing, into a third of each column's rows."""
    columns = ensemble.columns
    loose = [[c for c in column.loose_cells(spelling) if column.accepted[c]] for column in columns]
    if not any(loose):
        return []
    values = [held[rows] for held in ensemble.values]
    for column, held, own in zip(columns, values, loose, strict=True):
        if own:
            chosen = np.flatnonzero(rng.random(len(rows)) < 1 / 3)
            cells = rng.permutation(own)[np.arange(len(chosen)) % len(own)]
            held[chosen] = column.loose_values[cells - len(column.uppers)]
    return values


@contextmanager
def refusing_by_name() -> Iterator[None]:
    """Turn a library's error on one of our own probes into a refusal."""
    try:
        yield
    except (WhytreeError, MemoryError):
        raise
    except Exception as error:  # libraries refuse with errors of their own classes
        cause = first_line(error)
        raise UnsupportedModelError(
            f"The model fails on an input that whytree took it to accept, so nothing is proved "
            f"({type(error).__name__}: {cause}). Give the background plain column types."
        ) from error


@refusing_by_name()
def check_member(
    ensemble: Ensemble, library_sums: Callable[[Table], np.ndarray], given: Table
) -> None:
    """Refuse a member unless it agrees on background rows, at its leaves and on special values.

    `given` is the sample of the background in the user's own types.
    """
    points = spread_over(ensemble.points)
    _compare(ensemble, library_sums, given, points, _EXACT)
    for data, points in trials(ensemble):
        _compare(ensemble, library_sums, data, points, 0)


def trials(ensemble: Ensemble, *first: Values) -> Iterator[tuple[Table, np.ndarray]]:
    """Yield blocks of the model's input, with their cells, on which a wrong copy would show."""
    schema = ensemble.schema
    rng = np.random.default_rng(0)
    for values in chain(first, near_the_background(ensemble, rng), at_leaves(ensemble, rng)):
        frame = schema.frame(values)
        points = points_of(schema.columns, values)
        for start in range(0, len(points), ensemble.block_rows):
            rows = slice(start, start + ensemble.block_rows)
            yield schema.model_input(frame.iloc[rows].reset_index(drop=True)), points[rows]


def _compare(
    ensemble: Ensemble,
    library_sums: Callable[[Table], np.ndarray],
    data: Table,
    points: np.ndarray,
    exact: int,
) -> None:
    forest = ensemble.forest
    live = ensemble.live
    ours = sums_of(ensemble.trees, points)
    with on_one_thread():
        theirs = np.asarray(library_sums(data), np.float64)
    allowed = 0 if forest.replayable else forest.allowance / forest.trees.divisor
    if theirs.shape != ours.shape or not (np.abs(ours - theirs) <= allowed).all():
        raise _mismatch(ensemble, "raw scores")
    scores = [score for output in live.outputs for score in output.probabilities]
    # Without a link, the probabilities are the raw scores.
    linked = any(one_sum(score).link != Identity() for score in scores)
    _compare_answers(ensemble, data, theirs, exact, linked)


@refusing_by_name()
def check_joined(ensemble: Ensemble, slots: Slots | None) -> None:
    """Refuse a model of several ensembles, each checked already, unless they are joined rightly.

    The formulas in `slots` are checked too, since a vote hides the numbers under it.
    """
    rows = sample_rows(len(ensemble.points))
    linked = any(output.probabilities for output in ensemble.outputs)
    exact = _EXACT
    for data, points in trials(ensemble, [held[rows] for held in ensemble.values]):
        sums = sums_of(ensemble.trees, points)
        _compare_answers(ensemble, data, sums, exact, linked)
        if slots is not None:
            slots.check(ensemble.forest.allowance, data, sums)
        exact = 0


def check_front(ensemble: Ensemble, sample: pd.DataFrame) -> None:
    """Refuse a model with derived columns unless the whole of it agrees with its two halves."""
    values = ensemble.schema.read_table(sample)
    points = points_of(ensemble.columns, values)
    for _, error in confirm_table(ensemble, sample, values, points, True):
        raise UnsupportedModelError(
            "whytree's copy of this pipeline, with derived columns, gives other answers than the "
            "pipeline itself, so it will prove nothing."
        ) from error


def check_at_time(ensemble: Ensemble) -> None:
    """Refuse a survival forest whose curves were misread. Its trees were checked already."""
    rows = sample_rows(len(ensemble.points))[: ensemble.block_rows]
    data = ensemble.schema.as_input([held[rows] for held in ensemble.values])
    sums = sums_of(ensemble.trees, ensemble.points[rows])
    if other_answers(ensemble, sums, ensemble.live.answers(data)).any():
        raise _mismatch(ensemble, "survival curves")


def _compare_answers(
    ensemble: Ensemble, data: Table, sums: np.ndarray, exact: int, linked: bool
) -> None:
    live = ensemble.live
    if other_answers(ensemble, sums, live.answers(data), exact).any():
        raise _mismatch(ensemble, "predictions")
    if linked and other_probabilities(ensemble, sums, live.probabilities(data), exact).any():
        raise _mismatch(ensemble, "probabilities")


def _mismatch(ensemble: Ensemble, what: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"whytree's copy of the {ensemble.model_name} gives other {what} than the "
        "model itself, so it will prove nothing. The library's version or one of the model's "
        "options is not supported, or the background's column types are not the training data's."
    )
