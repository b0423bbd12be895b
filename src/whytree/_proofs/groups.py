"""Treat the dummy columns that were recognised in the background as one column each.

An explainer's own context has them apart, as the model does, so a proved rule rests on no guess.
A method that makes up rows works in a `grouped` context. A group stays apart there if the user
asks about one of its dummies alone, or gives a row that breaks it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise, starmap
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.concepts import divides, with_groups
from whytree._columns.dummies import dummy_cells
from whytree._columns.observed import Observed
from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, Trees
from whytree._engine.boxes import pack_bits
from whytree._engine.build import layout_of
from whytree._errors import InputError, listing
from whytree._models.context import Context, once_per_explainer
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.rows import ParsedRows, model_frame, read_row
from whytree._proofs.conditions import condition_on
from whytree._proofs.plan import Plan
from whytree._proofs.written import column_index, written_conditions
from whytree._results.base import Block, Joined, Result
from whytree._statements.conditions import Condition
from whytree._types import Row, Table

R = TypeVar("R", bound=Result)


@once_per_explainer
def groups_of(context: Context) -> tuple[Column, ...]:
    """Return the recognised groups, except those that the model or the concepts rule out."""
    ensemble = context.ensemble
    concepts = context.concepts
    return tuple(
        group
        for group in ensemble.recognised
        if _can_join(ensemble, group) and not (concepts and divides(concepts, group))
    )


def grouped(context: Context, apart: Iterable[Any] = ()) -> Context:
    """Return the context in which each group is one column, unless `apart` names a dummy of it."""
    names = set(map(str, apart))
    kept = tuple(group for group in groups_of(context) if names.isdisjoint(group.dummy_names))
    return _joined(context, kept) if kept else context


@once_per_explainer
def _joined(context: Context, groups: tuple[Column, ...]) -> Context:
    concepts = context.concepts and with_groups(context.concepts, groups)
    return replace(context, ensemble=_joined_model(context.ensemble, groups), concepts=concepts)


def grouped_for_table(
    context: Context, table: "Table | None", apart: Iterable[Any] = ()
) -> Context:
    """Return a grouped context without the groups that some row of a user's table breaks."""
    return grouped(context, [*apart, *_broken_by(context, table)])


def grouped_for_row(context: Context, row: Row, apart: Iterable[Any] = ()) -> Context:
    """Return a grouped context without the groups that a user's row breaks."""
    if not groups_of(context):
        return context
    values = ParsedRows.of(read_row(context, row), context.ensemble).values
    return grouped(context, [*apart, *_broken_in(context, values)])


def trusted(context: Context, table: Table) -> Context:
    """Return the context that no longer recognises the groups which a table breaks."""
    broken = _broken_by(context, table)
    if not broken:
        return context
    kept = tuple(group for group in groups_of(context) if group.dummy_names[0] not in broken)
    return replace(context, ensemble=replace(context.ensemble, recognised=kept))


def _broken_by(context: Context, table: "Table | None") -> list[str]:
    """List the dummies of the groups that some row of a table breaks."""
    if table is None or not groups_of(context):
        return []
    try:
        values = context.ensemble.schema.read_table(model_frame(context, table))
        return _broken_in(context, values)
    except InputError:  # the method reports it, when it reads the table
        return []


def _broken_in(context: Context, values: Sequence[np.ndarray]) -> list[str]:
    """List the dummies of the groups that some of these rows break."""
    broken = [g for g in groups_of(context) if (group_cells(context.ensemble, g, values) < 0).any()]
    return [name for group in broken for name in group.dummy_names]


def runs(context: Context, rows: ParsedRows) -> Iterator[tuple[Context, ParsedRows]]:
    """Yield runs of rows, each in the context of the groups that it does not break."""
    groups = groups_of(context)
    ensemble = context.ensemble
    if not groups:
        yield context, rows
        return
    breaks = np.column_stack([group_cells(ensemble, group, rows.values) < 0 for group in groups])
    starts = np.flatnonzero((breaks[1:] != breaks[:-1]).any(axis=1)) + 1
    for start, end in pairwise([0, *starts, len(rows)]):
        some = rows.take(slice(start, end))
        own = grouped(context, _broken_in(context, some.values))
        values = _joined_values(ensemble, own.ensemble.columns, some.values)
        yield own, ParsedRows(values, points_of(own.ensemble.columns, values))


def by_groups(context: Context, plan_in: Callable[[Context], Plan[R]]) -> Plan[R]:
    """Return a plan that explains each row with the groups that it does not break."""
    if not groups_of(context):
        return plan_in(context)
    plan_in = cache(plan_in)
    usual = plan_in(grouped(context))

    def explain(own: Context, rows: ParsedRows) -> Block[R]:
        try:
            plan = plan_in(own)
        except InputError as error:  # an option names the group
            broken = [g.name for g in groups_of(context) if g not in own.ensemble.columns]
            raise InputError(
                f"The dummies of {listing(broken)} do not hold zeros and at most one 1 in this "
                f"row, so they count one by one. {error}"
            ) from error
        return plan.explain(rows)

    return replace(usual, explain=lambda rows: Joined([*starmap(explain, runs(context, rows))]))


def read_conditions(context: Context, written: Any) -> list[Condition]:
    """Read a user's conditions, which may be on groups or on single dummies."""
    named = written if isinstance(written, Mapping) else ()
    return written_conditions(grouped(context, named), written)


def on_groups(context: Context, conditions: Iterable[Condition]) -> list[Condition]:
    """Restate conditions on dummies as conditions on the groups that a context has."""
    owners = dummies_of(context)
    return [
        _on_group(context, *owners[c.feature], c) if c.feature in owners else c for c in conditions
    ]


def under_conditions(
    context: Context, written: Any, apart: Iterable[Any] = ()
) -> tuple[Context, list[Condition]]:
    """Return a grouped context, and a user's conditions in it."""
    conditions = read_conditions(context, written)
    apart = [*apart]
    for group in groups_of(context):
        own = [condition for condition in conditions if condition.feature in group.dummy_names]
        ways = [*group.dummy_names, None]  # which dummy is set
        if not any(all(c._admits(int(c.feature == way)) for c in own) for way in ways):
            apart += group.dummy_names  # the conditions ask for rows that break it
    context = grouped(context, apart)
    return context, on_groups(context, conditions)


def dummies_of(context: Context) -> dict[str, tuple[int, str]]:
    """Return, for each dummy that is no column itself, its group's place and its category."""
    columns = context.ensemble.columns
    names = {column.name for column in columns}
    return {
        dummy.name: (i, dummy.category)
        for i, column in enumerate(columns)
        for dummy in column.dummies
        if dummy.name not in names
    }


def owner_index(context: Context, name: object) -> int:
    """Return the place of a column that the user named or, for a dummy, that of its group."""
    owner = dummies_of(context).get(str(name))
    return column_index(context, name) if owner is None else owner[0]


def always_set(ensemble: Ensemble, i: int) -> bool:
    """Say whether a column is a group in which every background row has a dummy set."""
    column = ensemble.columns[i]
    return bool(column.dummies) and not ensemble.observed[i].counts[column.unseen_cell]


def _on_group(context: Context, i: int, category: str, condition: Condition) -> Condition:
    blank = condition_on(context, i)
    if condition._admits(0):
        return replace(blank, excluded=() if condition._admits(1) else (category,))
    return replace(blank, categories=(category,) if condition._admits(1) else ())


def _can_join(ensemble: Ensemble, group: Column) -> bool:
    """Say whether a group's dummies are raw columns in which the model takes both 0 and 1."""
    for i in _places(ensemble, group):
        column = ensemble.columns[i]
        if column.derived_by or ensemble.schema.dtypes[column.position].kind not in "biuf":
            return False
        try:
            column.cells_of(np.array([0.0, 1.0]))
        except InputError:
            return False
    return True


def _joined_model(ensemble: Ensemble, groups: Sequence[Column]) -> Ensemble:
    """Return the same model, with the same fingerprint, in which each group is one column."""
    owners = list(ensemble.columns)
    for group in groups:
        for i in _places(ensemble, group):
            owners[i] = group
    places = {column: i for i, column in enumerate(dict.fromkeys(owners))}
    columns = tuple(places)
    moved = np.array([places[owner] for owner in owners])
    values = _joined_values(ensemble, columns, ensemble.values)
    # A group starts from its first dummy's place. The other columns stay as they are.
    sources = np.unique(moved, return_index=True)[1]
    points = ensemble.points.take(sources, axis=1)
    observed = [ensemble.observed[i] for i in sources]
    for group in groups:
        i = places[group]
        points[:, i] = group.cells_of(values[i])
        observed[i] = Observed.of(group, values[i], points[:, i])
    return replace(
        ensemble,
        schema=replace(ensemble.schema, columns=columns),
        forest=replace(ensemble.forest, trees=_trees(ensemble, columns, moved)),
        values=values,
        points=points,
        observed=tuple(observed),
        feature_columns=moved[ensemble.feature_columns],
        recognised=(),
    )


def _joined_values(
    ensemble: Ensemble, columns: Sequence[Column], values: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Restate rows of the model's own columns in the joined ones. No row may break a group."""
    own = dict(zip(ensemble.columns, values, strict=True))
    return [
        own[column] if column in own else column.loose_values[group_cells(ensemble, column, values)]
        for column in columns
    ]


def group_cells(ensemble: Ensemble, group: Column, values: Sequence[np.ndarray]) -> np.ndarray:
    """Return each row's cell in a group, or -1 if it has two set, or other values than 0 and 1."""
    flags = np.column_stack([values[i] for i in _places(ensemble, group)])
    return dummy_cells(np.where(pd.isna(flags), -1, flags))


def _places(ensemble: Ensemble, group: Column) -> list[int]:
    """Groups are recognised only where none is declared, so every input is a column."""
    assert len(ensemble.columns) == len(ensemble.schema.names)
    return [dummy.position for dummy in group.dummies]


def _trees(ensemble: Ensemble, columns: Sequence[Column], moved: np.ndarray) -> Trees:
    """Turn each test of a dummy into a test of its group's categories."""
    trees = ensemble.trees
    old = ensemble.layout
    tested = trees.nodes[:, COLUMN]
    nodes = trees.nodes.copy()
    nodes[:, COLUMN] = np.where(tested == LEAF, LEAF, moved[tested])
    masks = [trees.masks]
    used = len(trees.masks)
    ranged = np.zeros(len(columns), np.int64)
    ranged[moved] = old.ranged
    for place, group in enumerate(columns):
        for cell, i in enumerate(_places(ensemble, group)):
            ranged[place] = 0
            at = np.flatnonzero(tested == i)
            unset, is_set = ensemble.columns[i].cells_of(np.array([0.0, 1.0])).tolist()
            way = 2 * _go_left(trees, at, i, unset) + _go_left(trees, at, i, is_set)
            own = np.arange(group.size) == cell
            ways = [pack_bits(left) for left in (own & False, own, ~own, own | True)]
            nodes[at, CUT] = -1
            nodes[at, MASK] = used + way * len(ways[0])
            masks += ways
            used += sum(map(len, ways))
    layout = layout_of([c.size for c in columns], ranged.tolist(), [len(c.uppers) for c in columns])
    return trees._replace(layout=layout, nodes=nodes, masks=np.concatenate(masks))


def _go_left(trees: Trees, at: np.ndarray, column: int, cell: int) -> np.ndarray:
    """Say which of some nodes on one column send a cell left."""
    bit = cell - int(trees.layout.ranged[column])
    if bit < 0:
        return cell <= trees.nodes[at, CUT]
    return trees.masks[trees.nodes[at, MASK] + (bit >> 6)] >> (bit & 63) & 1 == 1
