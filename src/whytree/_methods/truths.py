"""The true answers that a user gives beside a table."""

from typing import Any

import numpy as np
import pandas as pd

from whytree._errors import InputError
from whytree._methods.context import Context
from whytree._methods.questions import Question, find_label
from whytree._models.outputs import ClassOutput, Output
from whytree._options import finite_number
from whytree._results.review import SurvivalOutcome
from whytree._space.tables import as_frame, has_names, is_missing, plain


def truths(question: Question, y: Any, X: Any, n_rows: int) -> list[Any]:
    """Return each row's true answer, shaped like the prediction. None is not known."""
    if y is None:
        return [None] * n_rows
    outputs = question.ensemble.outputs
    survival = outputs[0].kind in ("risk", "survival")
    table, width = _table(y), 2 if survival else len(outputs)
    if table.shape != (n_rows, width):
        answers = "1 true answer" if width == 1 else f"{width} true answers"
        each = "an event flag and a time" if survival else answers
        raise InputError(f"y must hold {each} for each of {n_rows} rows, not shape {table.shape}.")
    labelled = isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)
    if labelled and not X.index.equals(y.index):
        raise InputError("X and y have different indexes. Align them, or pass y.to_numpy().")
    if survival:
        return [None if any(map(is_missing, row)) else _outcome(*row) for row in table]
    found = [
        tuple(_truth(question.context, outputs[i], row[i]) for i in question.outputs)
        for row in table
    ]
    return [None if None in row else row if len(row) > 1 else row[0] for row in found]


def _table(y: Any) -> np.ndarray:
    if has_names(y):
        return as_frame(y, "y").to_numpy(dtype=object)
    # A structured array, as scikit-survival uses, lists its rows as tuples.
    table = np.array(y.tolist() if isinstance(y, np.ndarray) else y, dtype=object)
    return table[:, None] if table.ndim == 1 else table


def _truth(context: Context, output: Output, value: Any) -> Any:
    if is_missing(value):
        return None
    if not isinstance(output, ClassOutput):
        return finite_number("Each value of y", value)
    try:
        return find_label(context, output, value)
    except InputError as error:
        raise InputError(f"In y: {error} Spell it so, or make it missing.") from error


def _outcome(event: Any, time: Any) -> SurvivalOutcome:
    if event not in (0, 1):
        raise InputError(f"y must hold the event flag, 0 or 1, before the time, not {event!r}.")
    return SurvivalOutcome(bool(event), finite_number("Each time in y", plain(time)))
