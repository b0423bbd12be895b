"""What segments describe: one of a model's answers, its mistakes, or a change between models."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.tables import has_names, select
from whytree._engine.route import sums_of
from whytree._errors import InputError
from whytree._methods.segments.explain import Columns, Labels, find_segments
from whytree._methods.segments.options import SegmentOptions
from whytree._methods.segments.result import Segments
from whytree._methods.segments.segment import Direction, Subject
from whytree._models.context import Context
from whytree._models.ensemble import Ensemble
from whytree._models.goals import ModelClaim
from whytree._models.outputs import ClassOutput, ValueOutput
from whytree._models.rows import ParsedRows, model_frame, read_table
from whytree._options import finite_number
from whytree._proofs.conditions import condition_on
from whytree._proofs.draws import Pool
from whytree._proofs.questions import Question, truths
from whytree._proofs.written import written_claim
from whytree._statements.claims import Claim, Promise
from whytree._types import Table

_WORST = 0.1  # by default, this share of a number's predictions count as mistakes
_CHANGE_RULES = 5
_CHANGE_CONDITIONS = 4


def segments(context: Context, options: SegmentOptions, X: Table) -> Segments:
    """See `Explainer.segments`."""
    errors = options.errors
    question = Question.of(context, options, without="tolerance")
    _check_request(question, options.y, errors, options.tolerance)
    claim = _claim(question, options.prediction, errors)
    frame = model_frame(context, X, "X")
    rows = read_table(context, X)[0]
    true = truths(question, options.y, X, len(frame))
    if errors:  # a row whose true answer is not known is neither right nor wrong
        known = np.flatnonzero([answer is not None for answer in true])
        frame = frame.iloc[known]
        rows = rows.take(known)
        true = [true[i] for i in known]
    if len(rows) < 2:
        raise InputError(f"Segments need rows to search and to hold out, and got {len(rows)}.")
    if claim is not None and not errors:
        columns = context.ensemble.tested_columns  # the answer depends on no others
        labels = _answers(claim, rows, columns, true)
    else:
        columns = list(range(len(context.ensemble.columns)))
        labels = _mistakes(question, claim, rows, true, options.tolerance)
    table = Columns(
        frame,
        [condition_on(context, i) for i in columns],
        [rows.values[i] for i in columns],
        [context.view(i, None) for i in columns],
    )
    found = find_segments(
        table, labels, options.max_rules, options.max_conditions, context.random_state
    )
    ensemble = context.ensemble
    segments = tuple(replace(segment, _front=ensemble.deriver) for segment in found)
    notes = (*_caveats(context, rows), *ensemble.derivations)
    return replace(found, _segments=segments, caveats=notes)


def changed_segments(
    models: Sequence[tuple[Context, ParsedRows]],
    X: Table,
    subject: Subject,
    changed: np.ndarray,
    ways: Sequence[Direction],
    differ: Callable[[np.ndarray, np.ndarray], np.ndarray] | None,
) -> Segments:
    """Describe the rows on which two models differ, by the columns that either tests.

    `models` are the older and the newer, each with the table as it reads it. `differ` says which
    rows change, given their cells in both. It is None if only one model's trees are known, and
    the other may then test any of that one's columns.
    """

    def key(column: Column) -> tuple[Any, ...]:
        return column.name if has_names(X) else column.position, column.numeric, column.dummies

    contexts, tables = zip(*models, strict=True)
    keys = [[*map(key, context.ensemble.columns)] for context in contexts]
    tested = [_given_and_used(context.ensemble, differ is None) for context in contexts]
    owners: dict[tuple[Any, ...], tuple[int, int]] = {}  # a model, and the column's place in it
    for model, own_keys in enumerate(keys):
        for position, k in enumerate(own_keys):
            owners.setdefault(k, (model, position))  # of a shared column, the older model
    used = dict.fromkeys(own[i] for own, some in zip(keys, tested, strict=True) for i in some)
    places = {k: place for place, k in enumerate(used)}
    chosen = [owners[k] for k in used]

    def of_drawn(sources: np.ndarray) -> np.ndarray:
        older, newer = (
            _drawn_points(rows, some, sources[[places[own[i]] for i in some]])
            for rows, own, some in zip(tables, keys, tested, strict=True)
        )
        assert differ is not None
        return differ(older, newer)

    frame = pd.concat([select(X, context.ensemble.given_names) for context in contexts], axis=1)
    table = Columns(
        frame.loc[:, ~frame.columns.duplicated()],
        [condition_on(contexts[n], i) for n, i in chosen],
        [tables[n].values[i] for n, i in chosen],
        [contexts[n].view(i, None) for n, i in chosen],
    )
    # If the models read an input in two ways, a drawn row would give it two different values.
    inputs = [name for c in table.blanks for name in [d.name for d in c.dummies] or [c.feature]]
    independent = all(context.ensemble.independent for context in contexts)
    drawn = of_drawn if differ and len(set(inputs)) == len(inputs) and independent else None
    labels = Labels(subject, changed, drawn, ways)
    return find_segments(table, labels, _CHANGE_RULES, _CHANGE_CONDITIONS, contexts[0].random_state)


def _given_and_used(ensemble: Ensemble, unused_too: bool) -> list[int]:
    """List the users' own columns that a model uses.

    Derived columns are left out, since two models may derive different things under one name.
    """
    tested = set(ensemble.settable_columns)
    if not unused_too:
        tested &= set(ensemble.tested_columns)
    return sorted(tested | ensemble.tied_columns)


def _caveats(context: Context, rows: ParsedRows) -> tuple[str, ...]:
    """Warn if these are the background rows."""
    if not np.array_equal(rows.points, context.ensemble.points):
        return ()
    return (
        "These are the background rows. If the model was trained on them, new rows may differ.",
    )


def _drawn_points(rows: ParsedRows, columns: list[int], sources: np.ndarray) -> np.ndarray:
    """Return the cells of drawn rows, given the real row behind each of these columns' values."""
    points = np.repeat(rows.points[:1], sources.shape[1], axis=0)
    points[:, columns] = rows.points[sources.T, columns]
    return points


def directions(old: Sequence[Any], new: Sequence[Any], classes: bool) -> list[Direction]:
    """Say for each row how one answer differs from another."""
    pairs = zip(old, new, strict=True)
    return [*pairs] if classes else ["higher" if b > a else "lower" for a, b in pairs]


def _check_request(question: Question, y: Any, errors: bool, tolerance: float | None) -> None:
    output = question.ensemble.outputs[question.outputs[0]]
    if errors and y is None:
        raise InputError("errors=True needs the true answers, as y.")
    if y is not None and isinstance(output, ValueOutput) and output.kind != "value":
        raise InputError("A survival model has no true answer for each row, so leave y out.")
    if errors and len(question.outputs) > 1:
        raise InputError("errors=True is about one target. Pick it with output.")
    if tolerance is not None and (not errors or isinstance(output, ClassOutput)):
        raise InputError("tolerance goes with errors=True, for a numeric output.")


def _claim(question: Question, prediction: Any, errors: bool) -> ModelClaim | None:
    output = question.ensemble.outputs[question.outputs[0]]
    if prediction is None and question.between is None:
        if errors:
            return None
        if len(question.outputs) == 1 and len(output.classes) == 2:
            prediction = question.possible_answers[1]
    if question.between is None and not isinstance(output, ClassOutput):
        raise InputError(
            "For a numeric output, give the range to describe, as in between=(100, 200), or "
            "describe its mistakes with errors=True."
        )
    return ModelClaim.of(question.context, written_claim(question, prediction))


def _answers(claim: ModelClaim, rows: ParsedRows, columns: list[int], true: list[Any]) -> Labels:
    def of_drawn(sources: np.ndarray) -> np.ndarray:
        return Pool(_drawn_points(rows, columns, sources).T).meets(claim)

    actual = np.array([np.nan if x is None else _is_true(claim.stated, x) for x in true], float)
    flags = Pool(rows.points.T).meets(claim)
    return Labels(Subject("answer", claim.stated), flags, of_drawn, actual=actual)


def _is_true(claim: Claim, true: Any) -> bool:
    """Say whether a true answer is the class that a claim is about, or lies in its range."""
    answers = true if len(claim.promises) > 1 else [true]
    return all(map(_fits, claim.promises, answers))


def _fits(promise: Promise, true: Any) -> bool:
    return promise._kept_by(true) if promise.kind == "value" else bool(true == promise.label)


def _mistakes(
    question: Question,
    claim: ModelClaim | None,
    rows: ParsedRows,
    true: list[Any],
    tolerance: float | None,
) -> Labels:
    context = question.context
    index = question.outputs[0]
    output = context.ensemble.outputs[index]
    sums = sums_of(context.ensemble.trees, rows.points)
    if isinstance(output, ClassOutput):
        answers = [output.classes[i] for i in output.decision.of(sums)]
        flags = np.array([a != b for a, b in zip(answers, true, strict=True)])
    else:
        answers = output.score.of(sums).tolist()
        misses = np.abs(np.subtract(answers, true))
        if tolerance is None:
            tolerance = float(f"{np.quantile(misses, 1 - _WORST):.2g}")
        tolerance = finite_number("tolerance", tolerance, 0)
        flags = misses > tolerance
    if claim is not None:
        flags &= Pool(rows.points.T).meets(claim)
    stated = None if claim is None else claim.stated
    names = tuple(context.class_names.items())
    subject = Subject("mistake", stated, tolerance, context.output_names[index], names)
    classes = isinstance(output, ClassOutput)
    numbers = None if classes else (np.array(answers), np.array(true, float))
    return Labels(subject, flags, directions=directions(true, answers, classes), numbers=numbers)
