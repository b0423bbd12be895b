"""Learn about an opaque step by calling it on trial rows, and find or replace it in a model."""

import copy
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from whytree._columns.columns import spelling_of
from whytree._columns.tables import Form, as_categories, as_frame, as_numbers, has_names
from whytree._errors import UnsupportedModelError
from whytree._models.known import is_estimator
from whytree._models.steps.pipeline import OwnStep
from whytree._types import Table

_ROWS = 4  # rows that get each odd value in a trial, and rows that are transformed alone
# Odd values for columns of numbers, and for other columns. Each group is one trial.
_NUMBERS = ((0, -1, 1, 10**9, -(10**9)), (0.123456789, 1e-30, 1e30, -1e30), (np.nan,), (np.inf,))
_OTHERS = ((" An Unseen Value ",), ("",), (np.nan,), (None,), (pd.NA,))
_ROUNDING = 1e-4  # relative. A product of matrices rounds otherwise for another number of rows


def read(table: Table) -> pd.DataFrame:
    """Return a table of any form as a frame whose rows and columns are numbered."""
    if isinstance(table, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(table)
    elif has_names(table) or scipy.sparse.issparse(table):
        frame = as_frame(table, "A step's output", categories=True)
    else:
        array = np.asarray(table)
        frame = as_frame(array[:, None] if array.ndim == 1 else array, "A step's output")
        for name in frame.columns[frame.dtypes == np.dtype(object)]:
            if (numbers := frame[name].infer_objects()).dtype.kind in "iuf":
                frame[name] = numbers
    return frame.set_axis(range(frame.shape[1]), axis="columns").reset_index(drop=True)


def cast(series: pd.Series, dtype: Any) -> pd.Series:
    """Give a column a type, unless that would change a value. Text among numbers is an error."""
    if series.dtype == dtype:
        return series
    if dtype.kind in "iuf":
        series = pd.Series(as_numbers(series), series.index, name=series.name)
    elif isinstance(dtype, pd.CategoricalDtype):
        listed = as_categories(series.to_numpy(object), dtype)
        return pd.Series(listed, series.index, name=series.name)
    try:
        with np.errstate(all="ignore"):
            typed = series.astype(dtype)
    except (TypeError, ValueError, OverflowError):
        return series
    return typed if same(typed, series).all() else series


def same(first: pd.Series, second: pd.Series) -> np.ndarray:
    """Say in which rows two columns hold equal values, or are both missing."""
    if first.equals(second):
        return np.ones(len(first), bool)
    gaps = first.isna().to_numpy()
    others = second.isna().to_numpy()
    alike = gaps & others
    full = ~(gaps | others)
    alike[full] = first.to_numpy(object)[full] == second.to_numpy(object)[full]
    return alike


def unchanged(after: pd.Series, before: pd.Series) -> np.ndarray:
    """Say in which rows a step left a column alone. Later steps may tell None from NaN."""
    alike = same(after, before)
    if before.dtype == object:
        gaps = np.flatnonzero(alike & before.isna().to_numpy())
        pairs = zip(after.to_numpy(object)[gaps], before.to_numpy()[gaps], strict=True)
        alike[gaps] = [spelling_of(new) == spelling_of(old) for new, old in pairs]
    return alike


def check_rows_apart(
    step: Any, label: str, form: Form, given: pd.DataFrame, outputs: pd.DataFrame
) -> None:
    """Refuse a step under which a row has no answer of its own."""
    gaps = np.argsort(-given.isna().sum(axis=1).to_numpy(), kind="stable")[:_ROWS]
    alone = np.union1d(gaps, np.linspace(0, len(given) - 1, _ROWS).astype(int))
    for rows in (*alone[:, None], np.arange(len(given))[::-3][:200]):
        with suppress(Exception):  # steps refuse with errors of their own classes
            found = read(step.transform(form.write(given.iloc[rows].reset_index(drop=True))))
            if len(outputs) == len(given) and _close(found, outputs, rows):
                continue
        raise UnsupportedModelError(
            f"What {label} makes of a row depends on chance or on the rows that come with it, so "
            "a row has no answer of its own to explain. Let the step learn its means, ranks or "
            "columns in fit, and return one row for each that it takes."
        )


def handed_on(
    step: Any, form: Form, given: pd.DataFrame, outputs: pd.DataFrame, own: Form
) -> dict[int, int]:
    """Return, for each output that was one of the inputs in every trial, that input."""
    if form.kind == "sparse":
        return {}
    if form.labels and own.labels:
        places = {label: i for i, label in enumerate(form.labels)}
        pairs = [(j, places[label]) for j, label in enumerate(own.labels) if label in places]
    else:
        pairs = _alike(given, outputs)
    pairs = [
        (j, i)
        for j, i in pairs
        if _keeps_type(given[i].dtype, outputs[j].dtype, own)
        and unchanged(outputs[j], given[i]).all()
    ]
    for column in given.columns:
        for odd, found in odd_trials(step, form, given, column) if pairs else ():
            pairs = [(j, i) for j, i in pairs if unchanged(found[j], odd[i]).all()]
    counts = np.bincount([j for j, _ in pairs])
    return {j: i for j, i in pairs if counts[j] == 1}


def _alike(given: pd.DataFrame, outputs: pd.DataFrame) -> list[tuple[int, int]]:
    """Pair the columns that begin alike."""

    def starts(frame: pd.DataFrame) -> list[tuple[Any, ...]]:
        head = frame.head(32).astype(object)
        return [*map(tuple, head.where(head.notna(), None).to_numpy().T)]

    places: dict[tuple[Any, ...], list[int]] = {}
    for i, start in enumerate(starts(given)):
        places.setdefault(start, []).append(i)
    return [(j, i) for j, start in enumerate(starts(outputs)) for i in places.get(start, ())]


def _keeps_type(before: Any, after: Any, own: Form) -> bool:
    """Later steps round by type, so a cast is a change unless the stand-in makes it too."""
    widened = before.kind in "biuf" if own.dtype == np.float64 else before == np.int64
    return bool(before == after or (widened and after == np.float64))


def odd_trials(
    step: Any, form: Form, given: pd.DataFrame, column: int, further: tuple[Any, ...] = ()
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield rows with odd values in a column, and the step's outputs, where it takes them."""
    dtype = given[column].dtype
    groups: list[tuple[Any, ...]] = [*(_NUMBERS if dtype.kind in "iuf" else _OTHERS)]
    groups += [further] if further else []
    for values in groups:
        rows = np.linspace(0, len(given) - 1, _ROWS).astype(int)
        odd = given.iloc[np.tile(rows, len(values))].reset_index(drop=True)
        new = pd.Series(np.repeat(np.array(values, object), _ROWS), dtype=object)
        try:
            odd[column] = new.astype(float).astype(dtype) if dtype.kind == "f" else cast(new, dtype)
            odd = read(form.write(odd))
            found = read(step.transform(form.write(odd)))
        except Exception:  # steps refuse with errors of their own classes
            groups += [(value,) for value in values] if len(values) > 1 else []
        else:
            if len(found) == len(odd):
                yield odd, found


def _close(found: pd.DataFrame, outputs: pd.DataFrame, rows: np.ndarray) -> bool:
    if found.shape != (len(rows), outputs.shape[1]):
        return False
    for place, whole in outputs.items():
        alike = same(found[place], whole.iloc[rows])
        if not alike.all() and whole.dtype.kind == "f":
            numbers = whole.to_numpy(float, na_value=np.nan)
            room = _ROUNDING * np.median(np.abs(numbers[np.isfinite(numbers)]))
            alike |= np.isclose(found[place].to_numpy(float), numbers[rows], _ROUNDING, room)
        if not alike.all():
            return False
    return True


def swapped(thing: Any, step: Any, other: Any) -> Any:
    """Return a model with `other` for `step`. Only what holds the step is copied."""
    if thing is step:
        return other
    parts = _parts(thing)
    changed = {
        key: new for key, old in parts.items() if (new := swapped(old, step, other)) is not old
    }
    if not changed:
        return thing
    if isinstance(thing, list | tuple):
        return type(thing)((parts | changed).values())
    twin = copy.copy(thing)
    (twin if isinstance(twin, dict) else vars(twin)).update(changed)
    return twin


def holds(model: Any, step: Any) -> bool:
    """Say whether a step is somewhere inside a model."""
    return _way(model, step) is not None


def name_of(model: Any, step: Any) -> str:
    """Return the nearest name that the user chose around a step, or else scikit-learn's."""
    pairs = _way(model, step) or []
    chosen = [name for name, part in pairs if re.sub(r"-\d+$", "", name) != _default(part)]
    return (chosen or [name for name, _ in pairs] or [_default(step)])[-1]


def _default(part: Any) -> str:
    return type(part).__name__.lower()


def _way(thing: Any, step: Any) -> list[tuple[str, Any]] | None:
    """List the (name, part) pairs on the way to a step."""
    if thing is step:
        return []
    for part in _parts(thing).values():
        if (rest := _way(part, step)) is not None:
            named = isinstance(thing, tuple) and isinstance(thing[0], str) and thing[0]
            return [(thing[0], part), *rest] if named else rest
    return None


def _parts(thing: Any) -> dict[Any, Any]:
    if type(thing) in (list, tuple):
        return dict(enumerate(thing))
    if type(thing) is dict:
        return thing
    is_users = is_estimator(thing) and not isinstance(thing, OwnStep)
    return getattr(thing, "__dict__", {}) if is_users else {}
