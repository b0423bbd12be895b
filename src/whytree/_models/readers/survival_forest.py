"""scikit-survival's survival trees, random survival forests and extra survival trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whytree._models.outputs import Score, ValueOutput
from whytree._models.readers.reading import EstimatorInput, Reading
from whytree._models.readers.sklearn_forest import features_of, node_arrays

_HAZARD, _SURVIVAL = 0, 1


@dataclass(frozen=True, eq=False)
class _Curves:
    """Views of the trees' own node-by-time arrays, which can take gigabytes."""

    times: np.ndarray
    trees: list[Any]
    roots: np.ndarray

    def at(self, time: float) -> np.ndarray:
        # A curve is a step function, which keeps its first value before the first time.
        step = max(int(self.times.searchsorted(time, side="right")) - 1, 0)
        return np.concatenate([tree.value[:, step, _SURVIVAL] for tree in self.trees])

    def of(self, nodes: np.ndarray) -> np.ndarray:
        owners = self.roots.searchsorted(nodes, side="right") - 1
        pairs = zip(owners, nodes - self.roots[owners], strict=True)
        return np.array([self.trees[tree].value[node, :, _SURVIVAL] for tree, node in pairs])


def read(model: Any, given: EstimatorInput) -> Reading:
    """Read a fitted tree or forest. Its output is the risk score."""
    estimators = getattr(model, "estimators_", [model])
    trees = [estimator.tree_ for estimator in estimators]
    arrays = node_arrays(trees)
    return Reading(
        **arrays,
        values=np.concatenate([_risks(estimator) for estimator in estimators])[:, None],
        first_slot=np.zeros(len(trees), np.int64),
        start=np.zeros(1),
        features=features_of(model),
        outputs=(ValueOutput(Score(0), "risk"),),
        library_sums=lambda features: model.predict(features)[:, None],
        divisor=len(trees),
        samples=np.concatenate([tree.n_node_samples for tree in trees]),
        curves=None if model.low_memory else _Curves(model.unique_times_, trees, arrays["roots"]),
        # NumPy adds a leaf's hazards in an order that depends on the number of rows.
        leaf_terms=1 if model.low_memory else len(model.unique_times_),
    )


def _risks(estimator: Any) -> np.ndarray:
    hazards = estimator.tree_.value[:, :, _HAZARD]
    return hazards[:, 0] if estimator.low_memory else hazards[:, estimator.is_event_time_].sum(1)
