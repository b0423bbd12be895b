"""Put the trees of several checked ensembles over one set of cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Layout, Trees
from whytree._engine.boxes import pack_bits
from whytree._engine.build import Forest, layout_of
from whytree._errors import UnsupportedModelError
from whytree._models.ensemble import Ensemble
from whytree._space.columns import Column, spelling_of
from whytree._space.schema import Schema
from whytree._space.tables import is_missing


def merged_schema(members: Sequence[Ensemble]) -> Schema:
    """Return the columns with every member's cuts and categories."""
    schemas = [member.schema for member in members]
    if len({tuple(column.name for column in schema.columns) for schema in schemas}) > 1:
        raise UnsupportedModelError(
            "The members of this model do not all take the same columns. Explain one of them."
        )
    columns, dtypes = [], list(schemas[0].dtypes)
    for parts in zip(*(schema.columns for schema in schemas), strict=True):
        column = _with_rejected(_merged_column(parts), parts)
        column = replace(column, tells_gaps=any(part.tells_gaps for part in parts))
        pairs = zip(schemas, parts, strict=True)
        own = [s.dtypes[column.position] for s, part in pairs if part.numeric == column.numeric]
        dtypes[column.position] = min(own, key=lambda t: t.itemsize) if column.numeric else own[0]
        columns.append(column)
    library = next((schema.library for schema in schemas if schema.library is not None), None)
    return replace(schemas[0], columns=tuple(columns), dtypes=tuple(dtypes), library=library)


def merged_forest(
    members: Sequence[Ensemble],
    columns: Sequence[Column],
    weights: Sequence[np.ndarray],
    constants: np.ndarray,
) -> Forest:
    """Return trees whose sums are `constants` plus each member's sums times its `weights`."""
    layout = _layout(members, columns)
    spans = [np.flatnonzero(own.any(axis=0)) for own in weights]
    width = max(1, *(int(span[-1] - span[0]) + 1 for span in spans if len(span)))
    nodes, masks = list[np.ndarray](), [np.zeros(1, np.int64)]
    roots, first_slots, values = [], [], []
    start, allowance = constants.astype(np.float64), np.zeros(len(constants))
    for member, own, span in zip(members, weights, spans, strict=True):
        trees, count = member.trees, sum(map(len, nodes))
        first = min(int(span[0]) if len(span) else 0, len(constants) - width)
        nodes.append(_nodes(member, columns, layout, masks))
        nodes[-1][:, RIGHT] += np.where(trees.nodes[:, COLUMN] == LEAF, 0, count)
        roots.append(trees.roots + count)
        first_slots.append(np.full(len(trees.roots), first))
        values.append(_values(trees, own[:, first : first + width] / trees.divisor))
        start = start + trees.start @ own / trees.divisor
        allowance += member.forest.allowance @ np.abs(own) / trees.divisor
    merged = Trees(
        layout,
        np.concatenate(nodes),
        np.concatenate(masks),
        np.concatenate(roots),
        np.concatenate(first_slots),
        np.concatenate(values),
        np.empty((0, 0), np.int64),
        start,
        1.0,
        False,
        max(member.trees.depth for member in members),
    )
    forest = Forest.of(merged, replayable=False, leaf_terms=4)
    # A member's allowance is for at least eight roundings, and combining adds two per member.
    single = np.finfo(np.float32).eps if any(member.trees.single for member in members) else 0.0
    allowance = (allowance + 8 * single * np.abs(constants)) * (2 + len(members) / 4)
    return replace(forest, allowance=forest.allowance + allowance)


def _merged_column(parts: Sequence[Column]) -> Column:
    first = parts[0]
    if first.dummies:
        return replace(first, rejected=frozenset())
    numeric = [part for part in parts if part.numeric]
    named = [part for part in parts if not part.numeric]
    # A category is inside the proof only if every member has a cell for it.
    listed = [set(part.levels) for part in named if not part.unseen]
    met = dict.fromkeys(level for part in parts for level in part.levels)
    levels = tuple(level for level in met if all(level in own for own in listed))
    if numeric and all(part.numeric or _takes_any_number(part) for part in parts):
        uppers = np.unique(np.concatenate([part.uppers for part in numeric]))
        numbers = tuple(sorted(map(float, levels)))
        return Column(first.name, first.position, uppers, numbers, spellings=("NaN",))
    others = [part.unseen[0] for part in named if part.unseen and part.unseen[0] not in levels]
    everywhere = not numeric and all(part.unseen for part in parts)
    if everywhere and not others:
        raise UnsupportedModelError(f"The members disagree on the categories of {first.name!r}.")
    # Numbers that are no category to one member may still be told apart by another.
    open_ended = bool(numeric) and all(map(_takes_unseen, named))
    # A member's closed list may cut off values that another was fitted on, and tells apart.
    is_closed = any(part.closed for part in parts)
    cut_off = is_closed and (bool(numeric) or len(levels) < len(met))
    return Column(
        first.name,
        first.position,
        levels=levels,
        spare=first.spare if levels == first.levels else (),
        unseen=(others[0],) if everywhere else (),
        spellings=max((part.spellings for part in named), key=len),
        closed=open_ended or is_closed,
        partial=cut_off or any(part.partial for part in parts),
    )


def _takes_any_number(column: Column) -> bool:
    coded = all(isinstance(level, int | float) for level in column.levels)
    return coded and _takes_unseen(column)


def _takes_unseen(column: Column) -> bool:
    return bool(column.unseen) and column.unseen_cell not in column.rejected


def _with_rejected(column: Column, parts: Sequence[Column]) -> Column:
    rejected = np.zeros(column.size, bool)
    for part in parts:
        cells = _cells_in(part, column)
        rejected |= (cells < 0) | ~part.accepted[cells]
    return replace(column, rejected=frozenset(np.flatnonzero(rejected).tolist()))


def _cells_in(part: Column, column: Column) -> np.ndarray:
    """Return a member's cell for each of the merged column's, or -1 where it has none."""
    if part.numeric:
        intervals = part.uppers.searchsorted(column.uppers).tolist()
    else:
        intervals = [part.unseen_cell] * len(column.uppers)
    own = {level: len(part.uppers) + i for i, level in enumerate(part.levels)}

    def cell_of(value: object) -> int:
        if is_missing(value):
            usual = part.missing_cell if part.spellings else -1
            return next(iter(part.loose_cells(spelling_of(value))), usual)
        if value in own:
            return own[value]
        if part.numeric:
            return part.interval_of(value) if isinstance(value, int | float) else -1
        return part.unseen_cell if part.unseen else -1

    return np.array([*intervals, *map(cell_of, column.loose_values.tolist())], np.int64)


def _layout(members: Sequence[Ensemble], columns: Sequence[Column]) -> Layout:
    """A column's intervals are a range unless some member's splits do not keep their order."""
    ordered = [len(column.uppers) for column in columns]
    in_order = np.all([m.layout.ranged == m.layout.ordered for m in members], axis=0)
    return layout_of([c.size for c in columns], np.where(in_order, ordered, 0).tolist(), ordered)


def _nodes(
    member: Ensemble, columns: Sequence[Column], layout: Layout, masks: list[np.ndarray]
) -> np.ndarray:
    """Restate a member's tests on the merged cells, adding to `masks`."""
    trees, used = member.trees, sum(map(len, masks))
    nodes = trees.nodes.copy()
    for i in np.setdiff1d(nodes[:, COLUMN], [LEAF]).tolist():
        at, cells = nodes[:, COLUMN] == i, _cells_in(member.columns[i], columns[i])
        tests, which = np.unique(nodes[at][:, [CUT, MASK]], axis=0, return_inverse=True)
        ranged, cuts, words = layout.ranged[i], [], []
        bits = np.maximum(cells - trees.layout.ranged[i], 0)
        for cut, mask in tests.tolist():
            in_mask = trees.masks[mask + (bits >> 6)] >> (bits & 63) & 1 == 1
            left = np.where(cells < trees.layout.ranged[i], cells <= cut, in_mask)
            cuts.append(left[:ranged].sum() - 1)
            words.append(pack_bits(left[ranged:]))
        nodes[at, CUT] = np.array(cuts)[which.ravel()]
        nodes[at, MASK] = used + which.ravel() * len(words[0])
        masks += words
        used += len(words) * len(words[0])
    return nodes


def _values(trees: Trees, weights: np.ndarray) -> np.ndarray:
    """Return each node's vector times the weights of the slots that its tree feeds."""
    sizes = np.diff(trees.roots, append=len(trees.nodes))
    first, width = np.repeat(trees.first_slot, sizes), trees.values.shape[1]
    return np.sum([trees.values[:, [k]] * weights[first + k] for k in range(width)], axis=0)
