"""The three strategies for choosing which of a row's predicted labels each rule explains."""

from typing import Any

import numpy as np

from whytree._engine.route import sums_of
from whytree._errors import InputError
from whytree._methods.context import Context, once_per_explainer
from whytree._models.outputs import ClassOutput
from whytree._space.tables import as_frame, has_names, select

STRATEGIES = ("per_label", "all", "subsets")
_SUPPORT = 0.01


def is_multi_label(context: Context) -> bool:
    """Say whether the model has several outputs, and each is 0 or 1."""
    outputs = context.ensemble.outputs
    return len(outputs) > 1 and all(
        isinstance(output, ClassOutput) and set(output.classes) <= {0, 1} for output in outputs
    )


def predicted_labels(prediction: tuple[Any, ...]) -> tuple[int, ...]:
    """Return the outputs that are 1."""
    return tuple(output for output, answer in enumerate(prediction) if answer)


def label_table(context: Context, y: Any) -> np.ndarray:
    """Return the training labels as booleans or, without them, those of the background."""
    if y is None:
        return _background_labels(context)
    names = [*map(str, context.output_names)]
    frame = as_frame(y, "y")
    if has_names(y) and set(names) <= set(frame.columns):
        frame = select(frame, names, "y")
    if frame.shape[1] != len(names) or frame.empty or not frame.isin([0, 1]).all(axis=None):
        raise InputError(f"y must be a table of 0 and 1 with {len(names)} columns, one per label.")
    return frame.to_numpy(bool)


def frequent_subsets(
    table: np.ndarray, labels: tuple[int, ...], most: int
) -> list[tuple[int, ...]]:
    """List the most frequent subsets of these labels: single ones, and others with some support.

    A set is never more frequent than its subsets, so the best of those next in line comes next.
    """
    found: list[tuple[int, ...]] = []
    waiting: dict[tuple[int, ...], float] = {(label,): table[:, label].mean() for label in labels}
    while waiting and len(found) < most:
        best = min(waiting, key=lambda subset: (-waiting[subset], len(subset), subset))
        found.append(best)
        del waiting[best]
        for larger in ((*best, label) for label in labels if label > best[-1]):
            if (support := table[:, larger].all(axis=1).mean()) >= _SUPPORT:
                waiting[larger] = support
    return found


@once_per_explainer
def _background_labels(context: Context) -> np.ndarray:
    ensemble = context.ensemble
    sums = sums_of(ensemble.trees, ensemble.points)
    outputs = [output for output in ensemble.outputs if isinstance(output, ClassOutput)]
    columns = [np.array(output.classes, bool)[output.decision.of(sums)] for output in outputs]
    return np.column_stack(columns)
