"""What an opaque step does, as far as calling it can show."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from whytree._errors import UnsupportedModelError
from whytree._models.derived.forms import Form, cast, read, same, unchanged

_ROWS = 4  # into which each odd value is put, and which are tried alone
_NUMBERS = ((0, -1, 1, 10**9, -(10**9)), (0.123456789, 1e-30, 1e30, -1e30), (np.nan,), (np.inf,))
_OTHERS = ((" An Unseen Value ",), ("",), (np.nan,), (None,), (pd.NA,))
_ROUNDING = 1e-4  # relative. A product of matrices rounds otherwise for another number of rows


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
        for odd, found in _odd_trials(step, form, given, column) if pairs else ():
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


def _odd_trials(
    step: Any, form: Form, given: pd.DataFrame, column: int
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield rows with odd values in a column, and the step's outputs, where it takes them."""
    dtype = given[column].dtype
    groups: list[tuple[Any, ...]] = [*(_NUMBERS if dtype.kind in "iuf" else _OTHERS)]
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
