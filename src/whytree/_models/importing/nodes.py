"""Put a reader's nodes in preorder, and restate their tests as sets of cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whytree import _limits
from whytree._columns.columns import Column
from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Trees
from whytree._engine.boxes import pack_bits
from whytree._engine.build import layout_of, walk_preorder
from whytree._errors import InputError, UnsupportedModelError
from whytree._models.importing.cells import CellValues, TreeInput
from whytree._models.readers.reading import Reading

_BLOCK = 2**22  # tests times cells that are compared at once


def in_preorder(reading: Reading) -> tuple[Reading, np.ndarray, int]:
    """Check and reorder the nodes. Returns them, their former numbers and the greatest depth."""
    left, right, roots = (
        np.asarray(a, np.int64) for a in (reading.left, reading.right, reading.roots)
    )
    _limits.check_limit("nodes", len(left), _limits.NODES)
    place = np.full(len(left), -1)
    depth = walk_preorder(left, right, roots, place, np.empty((len(left) + 2, 2), np.int64))
    if depth < 0 or len(roots) == 0:
        raise InputError("The model is damaged: its nodes do not form trees.")
    order = np.empty(place.max() + 1, np.int64)
    order[place[place >= 0]] = np.flatnonzero(place >= 0)
    inner = left[order] != LEAF
    sets = reading.category_set
    ordered = replace(
        reading,
        left=np.where(inner, np.arange(1, len(order) + 1), LEAF),
        right=np.where(inner, place[np.where(inner, right[order], 0)], LEAF),
        feature=np.where(inner, reading.feature[order], LEAF).astype(np.int64),
        threshold=np.where(inner & (sets[order] < 0), reading.threshold[order], 0).astype(float),
        missing_left=inner & reading.missing_left[order].astype(bool),
        values=np.ascontiguousarray(reading.values[order], np.float64),
        roots=place[roots],
        category_set=np.where(inner, sets[order], -1).astype(np.int64),
        samples=None if reading.samples is None else reading.samples[order],
    )
    _check_numbers(ordered, inner)
    return ordered, order, depth


def _check_numbers(reading: Reading, inner: np.ndarray) -> None:
    features = reading.feature[inner]
    slots = np.asarray(reading.first_slot)
    if not (
        ((features >= 0) & (features < len(reading.features))).all()
        and len(slots) == len(reading.roots)
        and ((slots >= 0) & (slots + reading.values.shape[1] <= len(reading.start))).all()
        and np.max(reading.category_set) < len(reading.category_sets)
        and np.isfinite(reading.values[~inner]).all()
        and np.isfinite(reading.start).all()
        and not np.isnan(reading.threshold).any()
    ):
        raise InputError(
            "The model is damaged: it has an unknown feature, or a leaf that is no number."
        )


def nodes_by_feature(reading: Reading) -> dict[int, np.ndarray]:
    """List the nodes that test each feature in use."""
    order = np.argsort(reading.feature, kind="stable")
    features, starts = np.unique(reading.feature[order], return_index=True)
    groups = zip(features.tolist(), np.split(order, starts[1:]), strict=True)
    return {feature: nodes for feature, nodes in groups if feature != LEAF}


def over_cells(
    reading: Reading,
    depth: int,
    columns: Sequence[Column],
    inputs: Sequence[TreeInput],
) -> Trees:
    """Return the engine's trees, still without their floors."""
    ranged = [len(column.uppers) for column in columns]
    for one in inputs:
        if ranged[one.column]:
            seen = one.values().cells[: ranged[one.column]]
            rising = (seen[:-1] <= seen[1:]).all() and not np.isnan(seen).any()
            if one.feature.levels is not None or not rising:
                ranged[one.column] = 0
    nodes = np.full((len(reading.left), 4), LEAF, np.int32)
    nodes[:, RIGHT] = reading.right
    masks = [np.zeros(1, np.int64)]
    used = 1
    testing = nodes_by_feature(reading)
    for one in inputs:
        if one.place in testing:
            at = testing[one.place]
            values = one.values()
            _check_cells(reading, at, values, columns[one.column])
            cuts, words, which = _tests(reading, at, values.cells, ranged[one.column])
            nodes[at, COLUMN] = one.column
            nodes[at, CUT] = cuts
            nodes[at, MASK] = used + which * words.shape[1]
            masks.append(words.ravel())
            used += words.size
    return Trees(
        layout_of([c.size for c in columns], ranged, [len(c.uppers) for c in columns]),
        nodes,
        np.concatenate(masks),
        reading.roots,
        np.ascontiguousarray(reading.first_slot, np.int64),
        reading.values,
        np.empty((0, 0), np.int64),
        np.array(reading.start, np.float64),
        float(reading.divisor),
        bool(reading.single),
        depth,
    )


def _check_cells(reading: Reading, at: np.ndarray, seen: CellValues, column: Column) -> None:
    """Make sure that no threshold falls inside an interval."""
    thresholds = np.unique(reading.threshold[at])
    ends = np.array([seen.lowers, seen.cells[: len(seen.lowers)]])
    low, high = np.where(np.isnan(ends), -1, thresholds.searchsorted(ends))
    if (low != high).any():
        raise UnsupportedModelError(
            f"The preprocessing of column {column.name!r} does not behave as whytree expects, so "
            "nothing can be proved."
        )


def _tests(
    reading: Reading, at: np.ndarray, seen: np.ndarray, ranged: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return these nodes' cuts, their distinct masks, and which mask each has."""
    thresholds = reading.threshold[at]
    sets = reading.category_set[at]
    loose = seen[ranged:]
    # Thresholds between the same two values send the same cells left.
    rank = np.unique(loose[~np.isnan(loose)]).searchsorted(thresholds, side="right")
    keys = 2 * np.where(sets < 0, rank, -1 - sets) + reading.missing_left[at]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    words = []
    for block in np.array_split(first, 1 + len(first) * len(loose) // _BLOCK):
        left = loose <= thresholds[block, None]
        for i in np.flatnonzero(sets[block] >= 0):
            left[i] = np.isin(loose, reading.category_sets[sets[block[i]]])
        left[:, np.isnan(loose)] = reading.missing_left[at[block], None]
        words.append(pack_bits(left))
    return seen[:ranged].searchsorted(thresholds, side="right") - 1, np.concatenate(words), which
