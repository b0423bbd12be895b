"""The default forest that `--target`, or `--event` with `--time`, trains."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from whytree import _words as words
from whytree._cli.flags import ForestTask, SourceFlags
from whytree._cli.frame import say
from whytree._errors import InputError, listing
from whytree._tables import column_types
from whytree._tables.decimal_marks import settle_decimal_marks
from whytree._tables.fields import Field, Reader, row_error
from whytree._tables.notation import number_of
from whytree._tables.tables import Line, TableFile, folded

ROWS = 100_000
SURVIVAL_ROWS = 5_000  # every node holds a curve over all times
_FEWEST_ROWS = 10
_MOST_NUMBERED_CLASSES = 10
_MOST_CLASSES = 200
_MOST_DUMMIES = 50
_LARGEST = float(np.finfo(np.float32).max)


class Trained(NamedTuple):
    """A fitted forest, with the readers of its inputs and of its targets."""

    model: Pipeline
    features: Reader
    targets: Reader
    rows: list[int]  # the numbers of those that it was fitted on


def train(
    source: SourceFlags,
    table: TableFile,
    sample: Sequence[Line],
    chosen: Sequence[int],
    skip_bad: bool,
    beside: TableFile | None = None,
) -> Trained:
    """Fit a forest on most of the sample, and say how well it does on the rest."""
    at = _target_positions(source, table)
    features = _features(source, table, sample, [i for i in chosen if i not in at])
    cells = {i: column_types.filled_cells(table, sample, i) for i in at}
    numeric = [i for i in at if column_types.holds_numbers(cells[i])]
    settle_decimal_marks([features, Reader.at(table, numeric)], beside)
    targets = _targets(source, table, cells, numeric)
    X, y = _examples(features, targets, sample, skip_bad)
    forest, answers, score_name = _forest(source, targets, y)
    text = [one.name for one in features.fields if one.levels is not None]
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=_MOST_DUMMIES, sparse_output=False
    )
    encode = ColumnTransformer([("categories", encoder, text)], remainder="passthrough")
    model = Pipeline([("encode", encode), ("forest", forest)])
    fit, held = train_test_split(np.arange(len(X)), test_size=0.2, random_state=source.random_state)
    model.fit(X.iloc[fit], answers[fit])
    forest.set_params(n_jobs=None)  # threads would add the trees in any order
    say(
        f"Trained a default {type(forest).__name__} for {listing(y.columns)} on {len(fit):,} rows "
        f"and {words.count(X.shape[1], 'column')}. {score_name} on {len(held):,} held-out rows: "
        f"{_score(model, X.iloc[held], answers[held])}."
    )
    return Trained(model, features, targets, X.index[fit].tolist())


def _target_positions(source: SourceFlags, table: TableFile) -> list[int]:
    if source.event is not None and source.time is not None:
        return [table.position(source.event, "--event"), table.position(source.time, "--time")]
    return table.positions(source.target or (), "--target")


def _targets(
    source: SourceFlags, table: TableFile, filled: dict[int, Counter[Any]], numeric: list[int]
) -> Reader:
    at = _target_positions(source, table)
    if source.event is not None:
        return Reader.at(table, at, [(False, True)])
    names = {i: table.header[i].strip() for i in at}
    columns = {names[i]: filled[i] for i in at}
    codes = {names[i]: _codes(filled[i], table.decimals.get(i, ".")) for i in numeric}
    few = all(found and len(found) <= _MOST_NUMBERED_CLASSES for found in codes.values())
    classes = few or len(codes) < len(columns)
    if not (classes if source.task is None else source.task == ForestTask.classification):
        return Reader.at(table, at)
    fields = [
        Field(name, codes[name])
        if codes.get(name) and len(codes) == len(columns)
        else column_types.category_field(name, cells, merge=True)
        for name, cells in columns.items()
    ]
    for one in fields:
        if not 2 <= len(one.known) <= _MOST_CLASSES:
            raise InputError(
                f"A classifier needs 2 to {_MOST_CLASSES} classes, but {one.name!r} has "
                f"{len(one.known):,}: {listing(one.known)}. Check --target and --task."
            )
    return Reader(table, fields, at)


def _codes(cells: Collection[object], decimal: str) -> tuple[int, ...] | None:
    """Return a column's numbers, if they are all whole."""
    numbers = {number_of(str(cell), decimal) for cell in cells}
    readable = sorted(number for number in numbers if number is not None)
    misread = None in numbers and any(mark in str(cell) for cell in cells for mark in ",.")
    return None if misread or not all(map(float.is_integer, readable)) else (*map(int, readable),)


def _features(
    source: SourceFlags, table: TableFile, sample: Sequence[Line], at: list[int]
) -> Reader:
    forced = table.positions(source.categorical or (), "--categorical")
    if unused := [table.header[position] for position in forced if position not in at]:
        raise InputError(f"--categorical names {listing(unused)}, which the forest does not take.")
    at = sorted(at, key=lambda i: folded(table.header[i]))  # the file's order changes nothing
    found = {i: _feature(table, sample, i, i in forced) for i in at}
    fields = {position: one for position, one in found.items() if one is not None}
    if not fields:
        raise InputError(f"{table.path} has no column left to train on.{table.header_advice()}")
    names = [one.name for one in fields.values()]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{table.path} has several columns named {listing(twice)}. Rename them.")
    return Reader(table, list(fields.values()), list(fields))


def _feature(table: TableFile, sample: Sequence[Line], position: int, forced: bool) -> Field | None:
    name = table.header[position].strip()
    cells = column_types.filled_cells(table, sample, position)
    keep = f"--categorical {name!r} makes categories of it."
    if forced:
        return column_types.category_field(name, cells, merge=False)
    if not name or not cells or name.startswith("__index_level_"):
        if name or cells:
            say(f"Left out column {name or position + 1!r}, which lacks a name or values.")
        return None
    numbers = column_types.holds_numbers(cells)
    if column_types.holds_dates(cells):
        say(f"Left out {name!r}, which looks like dates. {keep}")
        return None
    if column_types.holds_identifiers(name, cells):
        if not numbers:
            say(f"Left out {name!r}, which looks like an identifier. {keep}")
            return None
        say(f"Warning: {name!r} looks like an identifier. --ignore {name!r} leaves it out.")
    if numbers:
        return Field(name, advice=f" {keep}")
    one = column_types.category_field(name, cells, merge=True)
    if len(one.known) < len(cells):
        say(
            f"Merged the categories of {name!r} that differ only in case, spaces or Unicode form. "
            f"--categorical {name!r} keeps them apart."
        )
    # As text, True and False can share a column with missing values.
    return replace(one, levels=tuple(map(str, one.known)))


def _examples(
    features: Reader, targets: Reader, sample: Sequence[Line], skip_bad: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    X, y = (reader.frame(sample, skip_bad=skip_bad) for reader in (features, targets))
    X, y = X.align(y, join="inner", axis="index")
    huge = pd.concat([X, y], axis="columns").select_dtypes("float").abs() > _LARGEST
    if huge.any(axis=None) and not skip_bad:
        row = huge.any(axis="columns").idxmax()
        cause = f"Column {huge.loc[row].idxmax()!r} is infinite or too large for a forest."
        raise row_error(features.table, next(line for line in sample if line.row == row), cause)
    known = y.notna().all(axis="columns")
    if not known.all():
        say(f"Training leaves out {words.count(int((~known).sum()), 'row')} without a target.")
    usable = known & ~huge.any(axis="columns")
    if usable.sum() < _FEWEST_ROWS:
        raise InputError(
            f"Training needs at least {_FEWEST_ROWS} rows with a target, and "
            f"{features.table.path} has {usable.sum()}."
        )
    return X[usable], y[usable]


def _forest(source: SourceFlags, targets: Reader, y: pd.DataFrame) -> tuple[Any, np.ndarray, str]:
    """Return the forest to fit, the targets in its form, and the name of its score."""
    settings = {"max_depth": 10, "random_state": source.random_state, "n_jobs": -1}
    if source.event is not None:
        return *_survival_forest(y, settings), "Concordance"
    answers = np.array(y.to_numpy().tolist())
    answers = answers[:, 0] if y.shape[1] == 1 else answers
    if targets.fields[0].levels is None:
        return RandomForestRegressor(min_samples_leaf=3, **settings), answers, "R^2"
    if source.task is None and answers.dtype.kind in "if" and len(np.unique(answers)) > 2:
        say("The target's few whole numbers count as classes. --task regression changes that.")
    for name, column in y.items():
        if lone := column.drop_duplicates(keep=False).tolist():
            say(f"Warning: in {name!r}, a class with one row may be mistyped: {listing(lone, 5)}.")
    answers = answers.astype(np.int64) if answers.dtype.kind == "f" else answers
    name = "Accuracy" if y.shape[1] == 1 else "Mean accuracy"
    return RandomForestClassifier(**settings), answers, name


def _survival_forest(y: pd.DataFrame, settings: dict[str, Any]) -> tuple[Any, np.ndarray]:
    try:
        from sksurv.ensemble import RandomSurvivalForest
        from sksurv.util import Surv
    except ImportError as error:
        raise InputError("--event needs scikit-survival: pip install scikit-survival") from error
    event = y.iloc[:, 0]
    time = y.iloc[:, 1]
    if set(event) != {False, True} and set(event) != {True}:
        raise InputError(
            f"--event must be 1 for an event and 0 for a censored row, with at least one event, "
            f"but {event.name!r} holds {listing(event.drop_duplicates().tolist())}."
        )
    if (time < 0).any():
        raise InputError(f"Row {time.idxmin()}: the time {time.name!r} is negative.")
    answers = Surv.from_arrays(event.astype(bool), time)
    return RandomSurvivalForest(min_samples_leaf=10, **settings), answers


def _score(model: Pipeline, X: pd.DataFrame, answers: np.ndarray) -> str:
    if isinstance(model[-1], RandomForestClassifier):
        return f"{np.mean(model.predict(X) == answers):.3f}"
    try:
        return f"{model.score(X, answers):.3f}"
    except ValueError:  # concordance needs an event that another row outlives
        return "undefined"
