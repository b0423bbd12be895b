"""Ask the live model about users' rows as they gave them, and hold its answers against our sums.

A proof is about inputs of the background's types. Rows of other types usually reach the same
leaves, but float32 for float64, None for NaN or a sparse matrix for a dense one may not.
"""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.utils import _safe_indexing

from whytree._columns.schema import Schema
from whytree._columns.tables import (
    column_names,
    form_of,
    has_names,
    row_items,
    select,
    spread_over,
)
from whytree._engine.arrays import FAILS, HOLDS
from whytree._engine.build import Goal
from whytree._engine.route import ROWS_AT_ONCE, judge, sums_by_column, sums_of
from whytree._errors import InputError, first_line
from whytree._models.ensemble import Ensemble
from whytree._models.links import Identity
from whytree._models.live import DisagreementError
from whytree._models.outputs import ClassOutput, Limit, MixedScore, Score, judge_all
from whytree._types import Table

# Within this relative distance, a link's result counts as equal to the library's.
_NEAR = 1e-6

_COMMON = 2 / 3  # a class is the common one if its mean probability is above this
_CAST = (
    "The model's answer for this row changes when the row is cast to the background's column "
    "types, which proofs assume (float32 for float64, NaN for None, or sparse for dense). Cast "
    "it first, or use a background like it."
)
_INFINITE = (
    "The model takes this row's infinity only in a nullable column type, and proofs assume "
    "NumPy's. Replace it with a finite number."
)


def other_answers(
    ensemble: Ensemble, sums: np.ndarray, answers: list[np.ndarray], exact: int = 0
) -> np.ndarray:
    """Flag the rows for which `Live.answers` gave something else.

    `exact` rows are also checked against the limits that proofs use, even if their numbers agree.
    """
    differs = np.zeros(len(sums), bool)
    for output, live in zip(ensemble.outputs, answers, strict=True):
        if isinstance(output, ClassOutput):
            chosen = output.decision.of(sums)
            for row in np.flatnonzero(np.array(output.classes, object)[chosen] != live):
                verdicts = _judged(ensemble, output.decision.limits(chosen[row]), sums[row])
                differs[row] |= verdicts <= {HOLDS}
        else:
            differs |= _other_scores(ensemble, output.score, sums, live, exact)
    return differs


def other_probabilities(
    ensemble: Ensemble, sums: np.ndarray, tables: list[np.ndarray], exact: int = 0
) -> np.ndarray:
    """Flag the rows for which `Live.probabilities` gave something else."""
    differs = np.zeros(len(sums), bool)
    for output, table in zip(ensemble.outputs, tables, strict=True):
        for k, score in enumerate(output.probabilities):
            differs |= _other_scores(ensemble, score, sums, table[:, k], exact, _NEAR)
    return differs


def _other_scores(
    ensemble: Ensemble,
    score: Score | MixedScore,
    sums: np.ndarray,
    live: np.ndarray,
    exact: int,
    near: float = 0.0,
) -> np.ndarray:
    ours = score.of(sums)
    forest = ensemble.forest
    if isinstance(score, MixedScore):
        low, high = score.formula(score.around(sums, sums, forest.allowance))
        return ~((low[:, 0] <= live) & (live <= high[:, 0]))
    if score.link == Identity():
        slots = [slot for slot in (score.plus, score.minus) if slot >= 0]
        return ~(np.abs(ours - live) <= forest.allowance[slots].sum() / forest.trees.divisor)
    differs = ~np.isclose(ours, live, rtol=_NEAR, atol=near)
    spread = np.argsort(live)[np.linspace(0, len(live) - 1, exact).astype(np.intp)]
    for row in np.union1d(np.flatnonzero(differs), spread):
        if np.isfinite(level := float(live[row])):
            limits = [score.at_least(level), score.at_most(level)]
            differs[row] = FAILS in _judged(ensemble, limits, sums[row])
    return differs


def _judged(ensemble: Ensemble, limits: Sequence[Limit], sums: np.ndarray) -> set[int]:
    """Return the verdicts of some limits on one row's sums."""
    plain = [limit for limit in limits if isinstance(limit, Goal)]
    goals = ensemble.forest.goals(plain)
    mixed = [limit for limit in limits if not isinstance(limit, Goal)]
    verdicts = {judge(goals, goal, sums) for goal in range(len(plain))}
    return verdicts | {judge_all(mixed, sums, ensemble.forest.allowance)}


def confirm_row(
    ensemble: Ensemble, row: Any, values: list[Any], point: np.ndarray, probabilities: bool = False
) -> None:
    """Refuse a row whose answer is another in its own types. An ordinary row needs no `predict`.

    With `probabilities`, those are compared in place of the class.
    """
    schema = ensemble.schema
    odd = {}
    # Among objects, rows of one form differ in how they spell a gap.
    if not scipy.sparse.issparse(row) and (not has_names(row) or _has_objects(schema)):
        odd = schema.odd_inputs(row_items(row, schema.names))
    unusual = bool(odd) or schema.is_unusual(values) or _is_extreme(ensemble, values)
    unusual |= bool(ensemble.wrappers)  # whose own code may single out any row
    if has_names(row) or scipy.sparse.issparse(row) or _is_own_array(schema, row):
        table = np.atleast_2d(row) if isinstance(row, np.ndarray) else row
        warn_of_order(ensemble, table)
        if not unusual and form_of(table, schema.names) == schema.form:
            return
        data = _block(schema, table, slice(None))
    elif unusual:
        data = schema.model_input(schema.row_frame(values, cast=not schema.rounds(values), own=odd))
    else:
        return
    columns = [np.fromiter([value], object, 1) for value in values]
    for _, error in _faults(ensemble, data, columns, point[None], probabilities):
        raise error


def confirm_table(
    ensemble: Ensemble,
    table: Any,
    values: Sequence[np.ndarray],
    points: np.ndarray,
    probabilities: bool = False,
) -> Iterator[tuple[int, InputError]]:
    """Yield the position of each row that must be refused, and why, from one `predict` a block.

    `table` is None for rows that have no types of their own, as from a text file.
    """
    ensemble.watch.check()
    warn_of_order(ensemble, table)
    for start in range(0, len(points), ensemble.block_rows):
        rows = slice(start, start + ensemble.block_rows)
        data = None if table is None else _block(ensemble.schema, table, rows)
        block = [held[rows] for held in values]
        for position, error in _faults(ensemble, data, block, points[rows], probabilities):
            yield start + position, error


def warn_of_order(ensemble: Ensemble, table: Any) -> None:
    """Warn of a frame whose columns the model's own `predict` would silently mix up."""
    names = ensemble.schema.names
    if ensemble.by_position and has_names(table):
        wanted = set(names)
        if tuple(name for name in column_names(table) if name in wanted) != names:
            warnings.warn(
                "The columns are not in the model's order. whytree matches them by name, but this "
                f"{ensemble.model_name} takes them by position, so its predict gives "
                "other answers for this frame. Put them in the training data's order.",
                stacklevel=2,
            )


def _faults(
    ensemble: Ensemble, data: Any, values: list[np.ndarray], points: np.ndarray, probabilities: bool
) -> Iterator[tuple[int, InputError]]:
    """Yield the rows that the model rejects or answers otherwise. Halving finds rejected ones."""
    try:
        asked = _untyped(ensemble.schema, values) if data is None else data
        differs = _differs(ensemble, asked, points, probabilities)
    except InputError as error:
        may_be_types = data is not None and not isinstance(error, DisagreementError)
        if may_be_types and not _takes_types(ensemble, data):  # so ask in the background's types
            yield from _faults(ensemble, None, values, points, probabilities)
        elif len(points) == 1:
            yield 0, error
        else:
            middle = len(points) // 2
            for rows in (slice(0, middle), slice(middle, None)):
                part = None if data is None else take_rows(data, np.arange(len(points))[rows])
                half = [held[rows] for held in values]
                for position, cause in _faults(ensemble, part, half, points[rows], probabilities):
                    yield rows.start + position, cause
    else:
        causes = dict.fromkeys(np.flatnonzero(differs).tolist(), _CAST)
        causes |= dict.fromkeys(_rejected_when_cast(ensemble, values), _INFINITE)
        yield from ((position, InputError(causes[position])) for position in sorted(causes))


def _rejected_when_cast(ensemble: Ensemble, values: list[np.ndarray]) -> list[int]:
    """List the rows whose infinity the model rejects in the types that searches ask it in.

    Nullable numbers may reach a step as objects, among which it does not look for infinities.
    """
    schema = ensemble.schema
    pairs = zip(schema.columns, values, strict=True)
    flags = [np.isinf(held.astype(float, copy=False)) for column, held in pairs if column.numeric]

    def rejected(rows: np.ndarray) -> bool:
        try:
            ensemble.live.answers(schema.as_input([x[rows] for x in values]))
        except Exception:  # libraries refuse with errors of their own classes
            return True
        return False

    rows = np.flatnonzero(np.any(flags, axis=0))
    if not len(rows) or not rejected(rows):
        return []
    return [at for at in rows.tolist() if rejected(np.array([at]))]


def _takes_types(ensemble: Ensemble, data: Any) -> bool:
    """Say whether the model takes a background row in these types. If so, values are at fault."""
    schema = ensemble.schema
    if schema.by_name and form_of(data, schema.names) == schema.form:
        return True
    usual = _untyped(schema, [held[:1] for held in ensemble.values])
    if type(usual) is not type(data):
        return False
    try:
        if isinstance(data, pd.DataFrame):
            ensemble.user_model.answers(usual.astype(data.dtypes))
        else:
            ensemble.user_model.answers(usual.astype(data.dtype))
    except Exception:  # libraries refuse with errors of their own classes
        return False
    return True


def _differs(ensemble: Ensemble, data: Any, points: np.ndarray, probabilities: bool) -> np.ndarray:
    live = ensemble.user_model
    probabilities &= all(output.probabilities for output in live.outputs)
    try:
        found = live.probabilities(data) if probabilities else live.answers(data)
    except DisagreementError:
        raise
    except Exception as error:  # libraries refuse with errors of their own classes
        cause = first_line(error)
        raise InputError(f"The model does not accept this row: {cause}") from error
    compare = other_probabilities if probabilities else other_answers
    many = len(points) >= ROWS_AT_ONCE
    sums = sums_by_column(ensemble.trees, points.T) if many else sums_of(ensemble.trees, points)
    return compare(ensemble, sums, found)


def _is_extreme(ensemble: Ensemble, values: list[Any]) -> bool:
    """Say whether a number lies beyond the background's, so that a step may overflow on it."""
    pairs = zip(ensemble.observed, values, strict=True)
    ranges = ((seen.distinct, x) for seen, x in pairs if len(seen.distinct))
    return any(x < numbers[0] or x > numbers[-1] for numbers, x in ranges)


def _has_objects(schema: Schema) -> bool:
    numeric = (column.position for column in schema.columns if column.numeric)
    return any(schema.given_dtypes[at] == np.dtype(object) for at in numeric)


def _is_own_array(schema: Schema, row: Any) -> bool:
    return isinstance(row, np.ndarray) and not schema.by_name and row.dtype != object


def _block(schema: Schema, table: Any, rows: slice) -> Any:
    """Return some rows of the model's columns, in the user's container and types."""
    if scipy.sparse.issparse(table):
        return table.tocsr()[rows]
    if isinstance(table, pd.DataFrame):
        return select(table.iloc[rows], schema.names)
    if has_names(table):
        return nw.from_native(table, eager_only=True)[rows, list(schema.names)].to_native()
    if isinstance(table, np.ndarray) and not schema.by_name:
        return table[rows]
    return schema.model_input(select(table[rows], schema.names))


def take_rows(table: Any, positions: np.ndarray) -> Table:
    """Return a copy of some rows, in the table's own container and types."""
    return _safe_indexing(table.tocsr() if scipy.sparse.issparse(table) else table, positions)


def _untyped(schema: Schema, values: list[np.ndarray]) -> Any:
    return schema.model_input(schema.frame(values, cast=False))


def warn_of_cut_off(ensemble: Ensemble) -> None:
    """Warn of a low cut-off on the common class, which was probably meant for the rare one."""
    output = ensemble.outputs[0]
    if not isinstance(output, ClassOutput) or output.threshold is None or output.threshold >= 0.5:
        return
    sums = sums_of(ensemble.trees, spread_over(ensemble.points))
    if output.probabilities[1].of(sums).mean() > _COMMON:
        rare, common = output.classes
        warnings.warn(
            f"decision_threshold is for the second class, which is the common one: {common!r}. "
            f"To answer {rare!r} above a probability of {output.threshold:g}, "
            f"pass {1 - output.threshold:.10g}.",
            stacklevel=3,
        )
