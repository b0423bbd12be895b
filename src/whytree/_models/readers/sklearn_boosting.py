"""scikit-learn's GradientBoosting and HistGradientBoosting, and scikit-survival's boosting."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import check_array

from whytree._columns.floats import after, as_float64
from whytree._columns.tables import plain
from whytree._errors import UnsupportedModelError, class_name
from whytree._models import links
from whytree._models.known import check_keys
from whytree._models.links import Identity, Link
from whytree._models.outputs import (
    Argmax,
    ClassOutput,
    Cut,
    Output,
    Score,
    ValueOutput,
    both_classes,
)
from whytree._models.readers.reading import (
    EstimatorFeature,
    EstimatorInput,
    Reading,
    join_trees,
    of_encoder,
    set_bits,
)
from whytree._models.readers.sklearn_forest import features_of, node_arrays

_VALUE_LINKS: dict[str, Link] = {"IdentityLink": Identity(), "LogLink": links.Exp()}
_NODE_FIELDS = (
    "value count feature_idx num_threshold missing_go_to_left left right gain depth is_leaf "
    "bin_threshold is_categorical bitset_idx"
)
_CLASS_SCALES = {"LogitLink": 1.0, "HalfLogitLink": 2.0}


def read(model: Any, given: EstimatorInput) -> Reading:
    """Read a fitted model of either kind."""
    return _read_histogram(model) if hasattr(model, "_predictors") else _read_plain(model)


def _read_plain(model: Any) -> Reading:
    init = model.init_
    is_prior = type(init) is DummyClassifier and init.strategy != "stratified"
    is_zero = isinstance(init, str) or class_name(init) == "sksurv.DummySurvivalEstimator"
    if not (is_prior or type(init) is DummyRegressor or is_zero):
        raise UnsupportedModelError(
            f"This model starts from a {type(init).__name__} (init=), which is no tree. "
            "Fit it with the default init."
        )
    trees = [estimator.tree_ for estimator in model.estimators_.ravel()]
    width = model.estimators_.shape[1]
    rates = model.learning_rate * getattr(model, "_scale", np.ones(len(trees)))  # after dropout
    return Reading(
        **node_arrays(trees),
        values=np.concatenate(
            [rate * tree.value[:, 0] for rate, tree in zip(rates, trees, strict=False)]
        ),
        first_slot=np.arange(len(trees)) % width,
        start=model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0],
        features=features_of(model),
        outputs=(_output(model, 0.0),),
        library_sums=lambda data: _raw(model, data).reshape(-1, width),
    )


def _raw(model: Any, data: Any) -> np.ndarray:
    if _predicts_time(model):
        checked = check_array(data, accept_sparse="csr", dtype=np.float32, order="C")
        return model._raw_predict(checked)
    return model.decision_function(data) if is_classifier(model) else model.predict(data)


def _predicts_time(model: Any) -> bool:
    return model.loss in ("squared", "ipcwls")


def _read_histogram(model: Any) -> Reading:
    features = [EstimatorFeature(as_float64)] * model.n_features_in_
    order = np.arange(model.n_features_in_)
    if model._preprocessor is not None:  # it moves the categorical columns to the front
        order = np.argsort(~model.is_categorical_, kind="stable")
        encoder = model._preprocessor.named_transformers_["encoder"]
        for place, names in zip(order, encoder.categories_, strict=False):
            features[place] = of_encoder(names)
    trees = [_histogram_tree(tree, order) for stage in model._predictors for tree in stage]
    return Reading(
        **join_trees(trees),
        first_slot=np.arange(len(trees)) % model.n_trees_per_iteration_,
        start=model._baseline_prediction.ravel(),
        features=features,
        outputs=(_output(model, after(0.0)),),
        library_sums=model._raw_predict,
    )


def _histogram_tree(tree: Any, order: np.ndarray) -> dict[str, Any]:
    nodes = tree.nodes
    check_keys("A tree's node", nodes.dtype.names, _NODE_FIELDS)
    inner = nodes["is_leaf"] == 0
    return {
        "left": np.where(inner, nodes["left"].astype(np.int64), -1),
        "right": nodes["right"].astype(np.int64),
        "feature": order[np.where(inner, nodes["feature_idx"], 0)],
        "threshold": nodes["num_threshold"],
        "missing_left": nodes["missing_go_to_left"],
        "values": nodes["value"][:, None],
        "sets": {
            node: set_bits(tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(inner & (nodes["is_categorical"] != 0))
        },
    }


def _output(model: Any, level: float) -> Output:
    """`level` is the least raw score that gives the second of two classes."""
    if model.loss == "coxph":
        return ValueOutput(Score(0), "risk")
    if _predicts_time(model):
        return ValueOutput(Score(0, -1, links.Exp()))
    link = type(model._loss.link).__name__
    if not is_classifier(model) and link in _VALUE_LINKS:
        return ValueOutput(Score(0, -1, _VALUE_LINKS[link]))
    classes = tuple(map(plain, getattr(model, "classes_", ())))
    if link == "MultinomialLogit":
        return ClassOutput(classes, Argmax(tuple(range(len(classes)))))
    if len(classes) == 2 and link in _CLASS_SCALES:
        second = Score(0, -1, links.Logistic(_CLASS_SCALES[link]))
        return ClassOutput(classes, Cut(Score(0), level), both_classes(second))
    raise UnsupportedModelError(
        f"whytree does not know the loss {model.loss!r}. Use a built-in one."
    )
