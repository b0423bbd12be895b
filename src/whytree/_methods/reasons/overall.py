"""How much each column contributes overall."""

import numpy as np

from whytree._methods.context import Context, once_per_explainer
from whytree._methods.reasons.shapley import contributions
from whytree._methods.scale import scale_of
from whytree._models.check import sample_rows
from whytree._models.outputs import ClassOutput

_ROWS = 200


@once_per_explainer
def mean_contributions(
    context: Context, outputs: tuple[int, ...], time: float | None
) -> np.ndarray:
    """Return each column's mean absolute Shapley value, summed over the outputs' classes.

    A seeded sample of the background serves as both the rows and their reference.
    """
    ensemble = context.ensemble_at(time)
    points = ensemble.points[sample_rows(len(ensemble.points), _ROWS)]
    sizes = np.zeros(len(ensemble.columns))
    for output in (ensemble.outputs[index] for index in outputs):
        classes = len(output.classes) if isinstance(output, ClassOutput) else 1
        for side in range(classes if classes > 2 else 1):  # two classes mirror each other
            weights = scale_of(output, ensemble, side).weights
            sizes += np.abs(contributions(ensemble.trees, weights, points, points)).mean(axis=0)
    return sizes
