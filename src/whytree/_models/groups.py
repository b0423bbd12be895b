"""Restate a checked model with some of its 0/1 columns as one-hot groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.dummies import dummy_cells
from whytree._columns.observed import Observed
from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, Trees
from whytree._engine.boxes import pack_bits
from whytree._engine.build import layout_of
from whytree._errors import InputError
from whytree._models.ensemble import Ensemble, points_of


def can_join(ensemble: Ensemble, group: Column) -> bool:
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


def joined(ensemble: Ensemble, groups: Sequence[Column]) -> Ensemble:
    """Return the same model, with the same fingerprint, in which each group is one column."""
    owners = list(ensemble.columns)
    for group in groups:
        for i in _places(ensemble, group):
            owners[i] = group
    places = {column: i for i, column in enumerate(dict.fromkeys(owners))}
    columns = tuple(places)
    moved = np.array([places[owner] for owner in owners])
    values = joined_values(ensemble, columns, ensemble.values)
    points = points_of(columns, values)
    return replace(
        ensemble,
        schema=replace(ensemble.schema, columns=columns),
        forest=replace(ensemble.forest, trees=_trees(ensemble, columns, moved)),
        values=values,
        points=points,
        observed=tuple(map(Observed.of, columns, values, points.T)),
        feature_columns=moved[ensemble.feature_columns],
        recognised=(),
    )


def joined_values(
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
