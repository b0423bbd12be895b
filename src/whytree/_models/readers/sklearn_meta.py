"""scikit-learn's bagging, AdaBoost and isolation forest, over single trees."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble._iforest import _average_path_length
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

from whytree._columns.floats import after
from whytree._columns.tables import plain
from whytree._errors import UnsupportedModelError, class_name
from whytree._models import links
from whytree._models.formulas import Median, Responses
from whytree._models.known import check_options
from whytree._models.links import Identity
from whytree._models.outputs import (
    Argmax,
    ClassOutput,
    Cut,
    MixedScore,
    Score,
    ValueOutput,
    both_classes,
)
from whytree._models.readers.reading import EstimatorInput, Reading
from whytree._models.readers.sklearn_forest import features_of, node_arrays

_TREES = (DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor)


def read(model: Any, given: EstimatorInput) -> Reading:
    """Read a fitted model of any of these kinds."""
    members = [_tree_in(member, model) for member in model.estimators_]
    if hasattr(model, "offset_"):
        fields = _isolation(model, members)
    elif not hasattr(model, "estimator_weights_"):
        fields = _bagging(model, members)
    else:
        fields = _votes(model, members) if is_classifier(model) else _median(model, members)
    defaults: dict[str, Any] = {
        "first_slot": np.zeros(len(members), np.int64),
        "start": np.zeros(fields["values"].shape[1]),
    }
    return Reading(**_splits(model, members), features=features_of(model), **defaults | fields)


def _tree_in(member: Any, model: Any) -> Any:
    """Return a member's tree. imbalanced-learn puts a sampler in front, which only fitting uses."""
    *samplers, tree = (step for _, step in getattr(member, "steps", [("", member)]))
    plain_tree = type(tree) in _TREES and getattr(tree, "is_categorical_", None) is None
    if not plain_tree or not all(hasattr(step, "fit_resample") for step in samplers):
        raise UnsupportedModelError(
            f"whytree reads a {class_name(model)} over single trees on numbers, and this one holds "
            f"a {class_name(member)}. For an approximate picture: ConceptTree(model).fit(X)."
        )
    check_options(tree)
    return tree


def _splits(model: Any, members: list[Any]) -> dict[str, Any]:
    """Join the trees, each of which may have been given only some of the features."""
    arrays = node_arrays([member.tree_ for member in members])
    # An isolation forest that uses all features hands them on as they are, whatever it drew.
    as_given = hasattr(model, "offset_") and model._max_features == model.n_features_in_
    if hasattr(model, "estimators_features_") and not as_given:
        pairs = zip(members, model.estimators_features_, strict=True)
        arrays["feature"] = np.concatenate([own[m.tree_.feature.clip(0)] for m, own in pairs])
    return arrays


def _classes(model: Any) -> tuple[Any, ...]:
    return tuple(map(plain, model.classes_))


def _bagging(model: Any, members: list[Any]) -> dict[str, Any]:
    # Each job adds up its own trees first.
    fields = {"divisor": len(members), "replayable": model.n_jobs in (None, 1)}
    if not is_classifier(model):
        return fields | {
            "values": np.concatenate([member.tree_.value[:, 0] for member in members]),
            "outputs": (ValueOutput(Score(0)),),
            "library_sums": lambda data: model.predict(data)[:, None],
        }
    slots = tuple(range(len(model.classes_)))
    placed = [m.tree_.value[:, 0] @ np.eye(len(slots))[m.classes_.astype(int)] for m in members]
    return fields | {
        "values": np.concatenate(placed),
        "outputs": (ClassOutput(_classes(model), Argmax(slots), tuple(map(Score, slots))),),
        "library_sums": model.predict_proba,
    }


def _votes(model: Any, members: list[Any]) -> dict[str, Any]:
    """Each tree adds its weight to the class that it predicts, and takes it from the others."""
    classes = _classes(model)
    weights = model.estimator_weights_ / model.estimator_weights_.sum()
    ballots = []
    for member, weight in zip(members, weights, strict=False):  # boosting may have stopped early
        chosen = member.classes_[member.tree_.value[:, 0].argmax(axis=1)][:, None] == model.classes_
        ballots.append(np.where(chosen, weight, -weight / max(len(classes) - 1, 1)))
    values = np.concatenate(ballots)
    output = ClassOutput(classes, Argmax((*range(len(classes)),), temperature=len(classes) - 1))
    if len(classes) == 2:
        chances = both_classes(Score(0, -1, links.Logistic()))
        values = 2 * values[:, 1:]
        output = ClassOutput(classes, Cut(Score(0), after(0.0)), chances)
    return {
        "values": values,
        "outputs": (output,),
        "library_sums": lambda data: model.decision_function(data).reshape(-1, values.shape[1]),
    }


def _median(model: Any, members: list[Any]) -> dict[str, Any]:
    """The answer is no sum but a weighted median, so each tree has a slot of its own."""
    count = len(members)
    median = Median(Responses(tuple(range(count))), (*model.estimator_weights_[:count].tolist(),))
    return {
        "values": np.concatenate([member.tree_.value[:, 0] for member in members]),
        "first_slot": np.arange(count),
        "start": np.zeros(count),
        "outputs": (ValueOutput(MixedScore(median, (Identity(),) * count)),),
        "library_sums": partial(_each_tree, model, members),
        "replayable": True,
    }


def _each_tree(model: Any, members: list[Any], data: Any) -> np.ndarray:
    checked = model._check_X(data)
    return np.column_stack([member.predict(checked) for member in members])


def _isolation(model: Any, members: list[Any]) -> dict[str, Any]:
    """The sum is the mean length of a row's paths. A row that is soon set apart is an anomaly."""
    link = _Normality(float(_average_path_length([model._max_samples])[0]))
    pairs = zip(model._decision_path_lengths, model._average_path_length_per_tree, strict=True)
    return {
        "values": np.concatenate([depth + rest - 1.0 for depth, rest in pairs])[:, None],
        "outputs": (ClassOutput((-1, 1), Cut(Score(0, -1, link), float(model.offset_))),),
        "library_sums": lambda data: -link.usual * np.log2(-model.score_samples(data))[:, None],
        "divisor": len(members),
        "leaf_terms": 16,
    }


@dataclass(frozen=True)
class _Normality:
    """`score_samples`, from the mean length of a row's paths."""

    usual: float

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return -(2 ** (-raw / self.usual))

    def reach(self, level: float) -> tuple[float, float]:
        return links.reach_within(self, level, 4 * links.DOUBLE)
