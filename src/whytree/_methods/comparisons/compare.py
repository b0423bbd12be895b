"""What a newer model does differently on the rows of a table."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.tables import has_names, plain, sample_rows, select
from whytree._engine.route import sums_of
from whytree._engine.shapley import contributions
from whytree._errors import InputError, listing
from whytree._methods.checks.quantity import Quantity
from whytree._methods.checks.vacuous import checked_tolerance
from whytree._methods.comparisons.result import Comparison
from whytree._methods.segments.explain import Columns, Labels, find_segments
from whytree._methods.segments.labels import directions, drawn_points
from whytree._methods.segments.result import Direction, Segments, Subject
from whytree._models.context import Context
from whytree._models.outputs import ClassOutput
from whytree._models.raw_rows import feeding, raw_columns
from whytree._models.rows import ParsedRows, read_table
from whytree._proofs.conditions import condition_on
from whytree._proofs.questions import default_tolerance
from whytree._statements.claims import Promise

_MAX_RULES = 5
_MAX_CONDITIONS = 4

_ROWS = 2000  # whose contributions are compared, and which are the reference for both models


class Side(NamedTuple):
    """One of the two models, and the table as it reads it."""

    context: Context
    rows: ParsedRows


def changed_segments(
    sides: Sequence[Side],
    X: Any,
    subject: Subject,
    changed: np.ndarray,
    ways: Sequence[Direction],
    differ: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Segments:
    """Describe the changed rows by the columns that either model tests.

    `differ` says which rows change, given their cells in the older model and in the newer.
    """

    def key(column: Column) -> tuple[Any, ...]:
        return column.name if has_names(X) else column.position, column.numeric, column.dummies

    keys = [[*map(key, side.context.ensemble.columns)] for side in sides]
    tested = [_raw_tested(side.context) for side in sides]
    owners = {k: (sides[n], i) for n in (1, 0) for i, k in enumerate(keys[n])}  # the older wins
    used = dict.fromkeys(own[i] for own, some in zip(keys, tested, strict=True) for i in some)
    places, chosen = {k: place for place, k in enumerate(used)}, [owners[k] for k in used]

    def of_drawn(sources: np.ndarray) -> np.ndarray:
        return differ(
            *(
                drawn_points(side.rows, some, sources[[places[own[i]] for i in some]])
                for side, own, some in zip(sides, keys, tested, strict=True)
            )
        )

    frame = pd.concat([select(X, side.context.ensemble.given_names) for side in sides], axis=1)
    table = Columns(
        frame.loc[:, ~frame.columns.duplicated()],
        [condition_on(side.context, i) for side, i in chosen],
        [side.rows.values[i] for side, i in chosen],
        [side.context.view(i, None) for side, i in chosen],
    )
    # If the models read an input in two ways, a drawn row would give it two different values.
    inputs = [name for c in table.blanks for name in [d.name for d in c.dummies] or [c.feature]]
    derives = any(side.context.ensemble.front is not None for side in sides)
    drawn = of_drawn if len(set(inputs)) == len(inputs) and not derives else None
    labels = Labels(subject, changed, drawn, ways)
    return find_segments(table, labels, _MAX_RULES, _MAX_CONDITIONS, sides[0].context.random_state)


def _raw_tested(context: Context) -> list[int]:
    """Two models may derive other things under one name, so only raw columns are shared."""
    return sorted(
        set(context.ensemble.tested_columns).intersection(raw_columns(context.ensemble))
        | feeding(context)
    )


def compare(
    older: Context,
    newer: Context,
    X: Any,
    *,
    tolerance: float | None,
    output: int | str | None,
    survival_time: float | None,
) -> Comparison:
    """See `Explainer.compare`."""
    old, new = (Quantity.of(context, output, None, survival_time)[0] for context in (older, newer))
    about, classifier = old.subject, isinstance(old.output, ClassOutput)
    if classifier != isinstance(new.output, ClassOutput) or (
        not classifier and about.kind != new.subject.kind
    ):
        raise InputError("The two models do not predict the same kind of thing.")
    (old_rows, index), (new_rows, _) = (_read(older, X, "older"), _read(newer, X, "newer"))
    before, after = _answers(old, old_rows), _answers(new, new_rows)
    same: dict[Any, Any] = {}
    cut_offs = tuple(getattr(side.output, "threshold", None) for side in (old, new))
    if classifier:
        if tolerance is not None:
            raise InputError("tolerance is for numeric outputs. Classes are compared as they are.")
        same = _same_classes(old, new)
        about = Promise("class", about.output, about.output_name)
        after = np.array([same[label] for label in after.tolist()], object)
        changed = np.asarray(before != after, bool)
        back = {own: other for other, own in same.items()}
        olds = Quantity.of(older, output, None, None)
        pairs = [(q, Quantity.of(newer, output, back[q.subject.label], None)[0]) for q in olds]
    else:
        if tolerance is None:
            tolerance = default_tolerance(older, about.output, about.time)
        tolerance = checked_tolerance(tolerance, old, new)
        changed, pairs = np.abs(after - before) > tolerance, [(old, new)]
    alike = old.unit == new.unit and old.unit not in ("raw score", "raw lead")
    shifts = [
        _shifts(_contributions(a, old_rows, alike), _contributions(b, new_rows, alike))
        for a, b in pairs
    ]
    mean = pd.concat(shifts, axis=1).mean(axis=1).sort_values(ascending=False, kind="stable")

    def differ(old_points: np.ndarray, new_points: np.ndarray) -> np.ndarray:
        first, second = _replayed(old, old_points), _replayed(new, new_points)
        if tolerance is not None:
            return np.abs(second - first) > tolerance
        return np.array([a != same[b] for a, b in zip(first, second, strict=True)])

    names = tuple(older.class_names.items())
    segments = changed_segments(
        [Side(older, old_rows), Side(newer, new_rows)],
        X,
        Subject("change", None, tolerance, about.output_name, names),
        changed,
        directions([*map(plain, before)], [*map(plain, after)], classifier),
        differ,
    )
    return Comparison(
        segments=segments,
        changed=changed,
        before=before,
        after=after,
        index=index,
        subject=about,
        tolerance=tolerance,
        unit=old.unit if alike else "standard deviations of each model's score",
        fingerprints=(older.ensemble.fingerprint, newer.ensemble.fingerprint),
        _shifts=tuple(zip(mean.index, mean.tolist(), strict=True)),
        _shifted_rows=min(len(old_rows), _ROWS),
        _cut_offs=cut_offs,
        _class_names=older.class_names,
    )


def _read(context: Context, X: Any, which: str) -> tuple[ParsedRows, pd.Index]:
    try:
        rows, index = read_table(context, X)
    except InputError as error:
        raise InputError(f"For the {which} model: {error}") from error
    if not len(rows):
        raise InputError("The table has no rows to compare the models on.")
    return rows, index


def _answers(quantity: Quantity, rows: ParsedRows) -> np.ndarray:
    schema = quantity.ensemble.schema
    data = schema.model_input(schema.frame(rows.values))
    return quantity.ensemble.live.answers(data)[quantity.subject.output]


def _replayed(quantity: Quantity, points: np.ndarray) -> np.ndarray:
    """Return the answers of the explainer's copy of the trees, which is quicker than the model."""
    output, sums = quantity.output, sums_of(quantity.ensemble.trees, points)
    if isinstance(output, ClassOutput):
        return np.array(output.classes, object)[output.decision.of(sums)]
    return output.score.of(sums)


def _same_classes(old: Quantity, new: Quantity) -> dict[Any, Any]:
    """Map the newer model's classes to the older's, by their names or else by their labels."""
    assert isinstance(old.output, ClassOutput)
    assert isinstance(new.output, ClassOutput)
    olds, news = old.output.classes, new.output.classes
    by_name = {old.context.class_names.get(label, label): label for label in olds}
    names = [new.context.class_names.get(label, label) for label in news]
    if len(by_name) == len(olds) == len(news) and set(names) == set(by_name):
        return {label: by_name[name] for label, name in zip(news, names, strict=True)}
    if set(olds) == set(news):
        return {label: olds[olds.index(label)] for label in news}
    raise InputError(
        f"The older model's classes are {listing(olds)}, and the newer's are {listing(news)}. "
        "If they mean the same, give both explainers the same class_names."
    )


def _contributions(quantity: Quantity, rows: ParsedRows, as_they_are: bool) -> pd.DataFrame:
    trees, points = quantity.ensemble.trees, rows.points[sample_rows(len(rows), _ROWS)]
    values = contributions(trees, quantity.scale.weights, points, points)
    if not as_they_are:
        values = values / (quantity.scale.of(sums_of(trees, points)).std() or 1.0)
    return pd.DataFrame(values, columns=[column.name for column in quantity.ensemble.columns])


def _shifts(before: pd.DataFrame, after: pd.DataFrame) -> pd.Series:
    """Return each column's mean absolute change. One that a model lacks contributes 0 to it."""
    return after.sub(before, fill_value=0.0).abs().mean()
