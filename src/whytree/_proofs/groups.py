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

from whytree._columns.columns import Column
from whytree._columns.concepts import divides, with_groups
from whytree._errors import InputError, listing
from whytree._models.context import Context, once_per_explainer
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.groups import can_join, group_cells, joined, joined_values
from whytree._models.rows import ParsedRows, model_frame, read_row
from whytree._proofs.conditions import condition_on
from whytree._proofs.plan import Plan
from whytree._proofs.written import written_conditions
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
        if can_join(ensemble, group) and not (concepts and divides(concepts, group))
    )


def grouped(context: Context, apart: Iterable[Any] = ()) -> Context:
    """Return the context in which each group is one column, unless `apart` names a dummy of it."""
    names = set(map(str, apart))
    kept = tuple(group for group in groups_of(context) if names.isdisjoint(group.dummy_names))
    return _joined(context, kept) if kept else context


@once_per_explainer
def _joined(context: Context, groups: tuple[Column, ...]) -> Context:
    concepts = context.concepts and with_groups(context.concepts, groups)
    return replace(context, ensemble=joined(context.ensemble, groups), concepts=concepts)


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
        values = joined_values(ensemble, own.ensemble.columns, some.values)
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


def always_set(ensemble: Ensemble, i: int) -> bool:
    """Say whether a column is a group in which every background row has a dummy set."""
    column = ensemble.columns[i]
    return bool(column.dummies) and not ensemble.observed[i].counts[column.unseen_cell]


def _on_group(context: Context, i: int, category: str, condition: Condition) -> Condition:
    blank = condition_on(context, i)
    if condition._admits(0):
        return replace(blank, excluded=() if condition._admits(1) else (category,))
    return replace(blank, categories=(category,) if condition._admits(1) else ())
