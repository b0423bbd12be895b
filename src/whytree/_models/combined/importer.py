"""From a model made of several ensembles to one checked `Ensemble`."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from whytree._engine.arrays import COLUMN, LEAF
from whytree._errors import UnsupportedModelError, class_name
from whytree._models import fingerprint, importer, links, target, wrappers
from whytree._models.check import check_answers
from whytree._models.combined.formulas import Formula, as_matrix, weighted
from whytree._models.combined.members import SIDE_BY_SIDE, Members, Part
from whytree._models.combined.merge import merged_forest, merged_schema
from whytree._models.combined.scores import MixedArgmax, MixedScore
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.live import Live
from whytree._models.outputs import (
    Argmax,
    ClassOutput,
    Cut,
    Identity,
    Output,
    Score,
    ValueOutput,
    one_sum,
)
from whytree._models.registry import native_state
from whytree._models.steps.sources import Vouched
from whytree._models.watch import Watch
from whytree._space.floats import after
from whytree._space.observed import Observed
from whytree._space.tables import plain


def import_model(
    model: Any,
    background: Any,
    *,
    feature_names: Sequence[str] | None = None,
    one_hot: Any = None,
    threshold: float | None = None,
    vouched: Sequence[Vouched] = (),
) -> Ensemble:
    """Read a model of one ensemble or of several, and check the result against it."""
    read = partial(
        importer.import_ensemble,
        background=background,
        feature_names=feature_names,
        one_hot=one_hot,
        vouched=vouched,
    )
    whole = Part((), None).holding(model)
    if not whole.combined:
        return read(model, threshold=threshold)
    found = Members(read)
    joined = _side_by_side(whole, read) if whole.side_by_side else _under_one_answer(whole, found)
    members, weights, constants, outputs = joined
    outputs = importer.with_threshold(outputs, threshold)
    schema = merged_schema(members)
    values = [
        next(m.values[i] for m in members if m.columns[i].numeric == column.numeric)
        for i, column in enumerate(schema.columns)
    ]
    points = points_of(schema.columns, values)
    parts = [
        [m.fingerprint for m in members],
        [w.tolist() for w in weights],
        constants.tolist(),
        outputs,
    ]
    hashed = f"v{fingerprint.VERSION}:{hashlib.sha256(repr(parts).encode()).hexdigest()}"
    read = partial(
        import_model,
        model,
        feature_names=feature_names,
        one_hot=one_hot,
        threshold=threshold,
        vouched=vouched,
    )
    kept = importer.telling_rows(background, schema, points)
    again = partial(importer.fingerprint_now, read, kept)
    ensemble = replace(
        members[0],
        schema=schema,
        forest=merged_forest(members, schema.columns, weights, constants),
        live=Live(model, outputs, whole.varies_by_batch),
        estimator=whole.estimator,
        fingerprint=hashed,
        values=values,
        points=points,
        observed=tuple(map(Observed.of, schema.columns, values, points.T)),
        feature_columns=np.concatenate([member.feature_columns for member in members]),
        samples=None,
        curves=None,
        watch=Watch(model, hashed, again, native_state),
        block_rows=min(member.block_rows for member in members),
        by_position=any(member.by_position for member in members),
    )
    with importer.refusing_by_name():
        check_answers(ensemble, partial(found.check, ensemble.forest.allowance))
    return ensemble


# The members, the matrix from each one's sums to the joint ones, their constants, and the outputs.
Joined = tuple[list[Ensemble], list[np.ndarray], np.ndarray, tuple[Output, ...]]


def _under_one_answer(whole: Part, members: Members) -> Joined:
    estimator = whole.estimator
    if not hasattr(estimator, "classes_"):
        value = members.value(whole)
        return _as_one_sum(members, value, ValueOutput(Score(0))) or _mixed(
            members, ValueOutput(MixedScore(value, members.links))
        )
    if np.ndim(estimator.classes_[0]):
        raise UnsupportedModelError(f"whytree reads a {class_name(estimator)} for one target only.")
    classes = tuple(map(plain, estimator.classes_))
    decider = whole.inner if wrappers.moves_cut_off(estimator) else whole
    chances = members.probabilities(whole) if hasattr(estimator, "predict_proba") else None
    if chances is not None and hasattr(decider.estimator, "voting"):
        summed = _as_one_sum(members, chances, _by_probability(classes, estimator))
        if summed is not None:
            return summed
    decision = MixedArgmax(members.standings(whole), members.links)
    scores: tuple[MixedScore, ...] = ()
    if chances is not None:
        each = weighted(chances, np.array([[-1], [1]]), [1, 0]) if len(classes) == 2 else chances
        rows = np.eye(len(classes))
        scores = tuple(MixedScore(weighted(each, row), members.links) for row in rows)
    return _mixed(members, ClassOutput(classes, decision, scores))


def _mixed(members: Members, output: Output) -> Joined:
    return members.ensembles, members.weights(), np.zeros(len(members.links)), (output,)


def _as_one_sum(members: Members, formula: Formula, output: Output) -> Joined | None:
    """Treat an average of members without links as the larger sum of trees that it is."""
    matrix = as_matrix(formula, len(members.links))
    if matrix is None or any(link != Identity() for link in members.links):
        return None
    weights = [own @ matrix[:, :-1].T for own in members.weights()]
    members.forget_parts()
    return members.ensembles, weights, matrix[:, -1], (output,)


def _by_probability(classes: tuple[Any, ...], estimator: Any) -> ClassOutput:
    """Return the output of a classifier whose sums are its probabilities."""
    if len(classes) > 2:
        slots = tuple(range(len(classes)))
        return ClassOutput(classes, Argmax(slots), tuple(map(Score, slots)))
    both, index, level = links.both_classes(Score(0), links.SINGLE), 1, after(0.5)
    if wrappers.moves_cut_off(estimator):
        index, _, level = wrappers.cut_off(estimator, classes)
    return ClassOutput(classes, Cut(both[index], level, index), both)


def _side_by_side(whole: Part, read: Callable[[Any], Ensemble]) -> Joined:
    """Give each target's member its own slots."""
    if type(whole.estimator) not in SIDE_BY_SIDE:  # it transforms their targets
        members, weights, constants, inner = _side_by_side(whole.inner, read)
        single = any(member.trees.single for member in members)
        extremes = np.hstack([*map(_extremes, members)])
        return members, weights, constants, target.linked(whole.estimator, inner, single, extremes)
    parts = whole.members()
    if any(part.combined for part in parts):
        raise UnsupportedModelError(
            f"Each target of this {class_name(whole.estimator)} has several ensembles. Explain one "
            "target at a time, from estimators_."
        )
    members = [read(part.model) for part in parts]
    ends = np.cumsum([0, *(len(member.trees.start) for member in members)])
    weights = np.vsplit(np.eye(ends[-1]), ends[1:-1])
    outputs = tuple(_moved(m.outputs[0], int(by)) for m, by in zip(members, ends, strict=False))
    return members, weights, np.zeros(ends[-1]), outputs


def _extremes(member: Ensemble) -> np.ndarray:
    """Return a row of sums that none is below, and a row that none is above."""
    trees = member.trees
    reach = target.reach_of(trees.values, trees.nodes[:, COLUMN] == LEAF, trees.roots)
    return (trees.start + np.array([[-reach], [reach]])) / trees.divisor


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
