"""Join the members of a voting, stacking, calibrated or multi-output model into one forest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from whytree._columns.columns import Column
from whytree._columns.floats import after
from whytree._columns.observed import Observed
from whytree._columns.schema import Schema
from whytree._columns.tables import is_missing, plain
from whytree._engine.arrays import COLUMN, CUT, LEAF, MASK, RIGHT, Layout, Trees
from whytree._engine.boxes import pack_bits
from whytree._engine.build import Forest, layout_of
from whytree._errors import UnsupportedModelError
from whytree._models import links
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.formulas import Formula, as_matrix, weighted
from whytree._models.importing import fingerprint
from whytree._models.importing.members import SIDE_BY_SIDE, Part, Slots
from whytree._models.importing.trees import with_threshold
from whytree._models.known import kind_of
from whytree._models.links import Identity
from whytree._models.live import Live
from whytree._models.outputs import (
    Argmax,
    ClassOutput,
    Cut,
    MixedArgmax,
    MixedScore,
    Output,
    Score,
    ValueOutput,
    both_classes,
    one_sum,
)
from whytree._models.readers import wrappers
from whytree._models.readers.wrappers import linked, reach_of
from whytree._types import Label


class _Joint(NamedTuple):
    """How the members' sums make the joint ones, and those the outputs."""

    members: list[Ensemble]
    weights: list[np.ndarray]  # for each member, the matrix from its sums to the joint ones
    constants: np.ndarray
    outputs: tuple[Output, ...]
    slots: Slots | None = None  # if the outputs hide the sums behind formulas


def join(
    model: Any, whole: Part, read: Mapping[Part, Ensemble], threshold: float | None
) -> tuple[Ensemble, Slots | None]:
    """Return the model as one ensemble, and any formulas for its parts, which need checking."""
    if not whole.combined:
        return read[whole], None
    if whole.side_by_side:
        joint = _side_by_side(whole, read)
    else:
        joint = _under_one_answer(whole, Slots(read))
    members = joint.members
    outputs = with_threshold(joint.outputs, threshold)
    schema = merged_schema(members)
    values = [
        next(m.values[i] for m in members if m.columns[i].numeric == column.numeric)
        for i, column in enumerate(schema.columns)
    ]
    points = points_of(schema.columns, values)
    hashes = [member.fingerprint for member in members]
    ensemble = replace(
        members[0],
        schema=schema,
        forest=merged_forest(members, schema.columns, joint.weights, joint.constants),
        live=Live(model, outputs, whole.varies_by_batch),
        estimator=whole.estimator,
        fingerprint=fingerprint.of_joined(hashes, joint.weights, joint.constants, outputs),
        values=values,
        points=points,
        observed=tuple(map(Observed.of, schema.columns, values, points.T)),
        feature_columns=np.concatenate([member.feature_columns for member in members]),
        samples=None,
        curves=None,
        block_rows=min(member.block_rows for member in members),
        by_position=any(member.by_position for member in members),
    )
    return ensemble, joint.slots


def _under_one_answer(whole: Part, slots: Slots) -> _Joint:
    estimator = whole.estimator
    if not hasattr(estimator, "classes_"):
        value = slots.value(whole)
        summed = _as_one_sum(slots, value, ValueOutput(Score(0)))
        return summed or _mixed(slots, ValueOutput(MixedScore(value, slots.links)))
    classes = tuple(map(plain, estimator.classes_))
    decider = whole.inner if wrappers.moves_cut_off(estimator) else whole
    chances = slots.probabilities(whole) if hasattr(estimator, "predict_proba") else None
    if chances is not None and hasattr(decider.estimator, "voting"):
        summed = _as_one_sum(slots, chances, _by_probability(classes, estimator))
        if summed is not None:
            return summed
    decision = MixedArgmax(slots.standings(whole), slots.links)
    scores: tuple[MixedScore, ...] = ()
    if chances is not None:
        each = weighted(chances, np.array([[-1], [1]]), [1, 0]) if len(classes) == 2 else chances
        rows = np.eye(len(classes))
        scores = tuple(MixedScore(weighted(each, row), slots.links) for row in rows)
    return _mixed(slots, ClassOutput(classes, decision, scores))


def _mixed(slots: Slots, output: Output) -> _Joint:
    return _Joint(slots.ensembles, slots.weights(), np.zeros(len(slots.links)), (output,), slots)


def _as_one_sum(slots: Slots, formula: Formula, output: Output) -> _Joint | None:
    """Treat an average of members without links as the larger sum of trees that it is."""
    matrix = as_matrix(formula, len(slots.links))
    if matrix is None or any(link != Identity() for link in slots.links):
        return None
    weights = [own @ matrix[:, :-1].T for own in slots.weights()]
    return _Joint(slots.ensembles, weights, matrix[:, -1], (output,))


def _by_probability(classes: tuple[Label, ...], estimator: Any) -> ClassOutput:
    """Return the output of a classifier whose sums are its probabilities."""
    if len(classes) > 2:
        slots = tuple(range(len(classes)))
        return ClassOutput(classes, Argmax(slots), tuple(map(Score, slots)))
    both = both_classes(Score(0), links.SINGLE)
    index = 1
    level = after(0.5)
    if wrappers.moves_cut_off(estimator):
        index, _, level = wrappers.cut_off(estimator, classes)
    return ClassOutput(classes, Cut(both[index], level, index), both)


def _side_by_side(whole: Part, read: Mapping[Part, Ensemble]) -> _Joint:
    """Give each target's member its own slots."""
    if kind_of(whole.estimator) not in SIDE_BY_SIDE:  # it transforms their targets
        inner = _side_by_side(whole.inner, read)
        single = any(member.trees.single for member in inner.members)
        extremes = np.hstack([*map(_extremes, inner.members)])
        return inner._replace(outputs=linked(whole.estimator, inner.outputs, single, extremes))
    members = [read[part] for part in whole.members()]
    ends = np.cumsum([0, *(len(member.trees.start) for member in members)])
    weights = np.vsplit(np.eye(ends[-1]), ends[1:-1])
    outputs = tuple(_moved(m.outputs[0], int(by)) for m, by in zip(members, ends, strict=False))
    return _Joint(members, weights, np.zeros(ends[-1]), outputs)


def _extremes(member: Ensemble) -> np.ndarray:
    """Return a row of sums that none is below, and a row that none is above."""
    trees = member.trees
    reach = reach_of(trees.values, trees.nodes[:, COLUMN] == LEAF, trees.roots)
    return (trees.start + reach) / trees.divisor


def _moved(output: Any, by: int) -> Output:
    def moved(given: Score | MixedScore) -> Score:
        score = one_sum(given)
        plus, minus = (slot + by if slot >= 0 else slot for slot in score[:2])
        return Score(plus, minus, score.link)

    if isinstance(output, ValueOutput):
        return replace(output, score=moved(output.score))
    decision = output.decision
    if isinstance(decision, Cut):
        decision = replace(decision, score=moved(decision.score))
    else:
        decision = replace(decision, slots=tuple(slot + by for slot in decision.slots))
    return replace(output, decision=decision, probabilities=tuple(map(moved, output.probabilities)))


def merged_schema(members: Sequence[Ensemble]) -> Schema:
    """Return the columns with every member's cuts and categories."""
    schemas = [member.schema for member in members]
    if len({tuple(column.name for column in schema.columns) for schema in schemas}) > 1:
        raise UnsupportedModelError("The members of this model do not all take the same columns.")
    columns = []
    dtypes = list(schemas[0].dtypes)
    for parts in zip(*(schema.columns for schema in schemas), strict=True):
        column = with_rejected(_merged_column(parts), parts)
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
    nodes: list[np.ndarray] = []
    masks = [np.zeros(1, np.int64)]
    roots = []
    first_slots = []
    values = []
    start = constants.astype(np.float64)
    allowance = np.zeros(len(constants))
    for member, own, span in zip(members, weights, spans, strict=True):
        trees = member.trees
        count = sum(map(len, nodes))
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


def over_columns(ensemble: Ensemble, columns: Sequence[Column]) -> Trees:
    """Return a model's trees, restated on other cells that none of their tests divides."""
    layout = _layout([ensemble], columns)
    masks = [np.zeros(1, np.int64)]
    nodes = _nodes(ensemble, columns, layout, masks)
    return ensemble.trees._replace(layout=layout, nodes=nodes, masks=np.concatenate(masks))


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


def with_rejected(column: Column, parts: Sequence[Column]) -> Column:
    """Mark the cells that some of these forms of the same column reject."""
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

    def cell_of(value: object) -> int:
        is_number = isinstance(value, int | float) or is_missing(value)
        return part.find(value) if is_number or not part.numeric or value in part.levels else -1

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
    trees = member.trees
    used = sum(map(len, masks))
    nodes = trees.nodes.copy()
    for i in np.setdiff1d(nodes[:, COLUMN], [LEAF]).tolist():
        at = nodes[:, COLUMN] == i
        cells = _cells_in(member.columns[i], columns[i])
        tests, which = np.unique(nodes[at][:, [CUT, MASK]], axis=0, return_inverse=True)
        ranged = layout.ranged[i]
        cuts = []
        words = []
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
    first = np.repeat(trees.first_slot, sizes)
    width = trees.values.shape[1]
    return np.sum([trees.values[:, [k]] * weights[first + k] for k in range(width)], axis=0)
