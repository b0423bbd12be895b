"""scikit-learn's decision trees, random forests and extra trees."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from whytree._columns.floats import as_float32
from whytree._columns.tables import plain
from whytree._errors import UnsupportedModelError
from whytree._models.known import check_keys
from whytree._models.outputs import Argmax, ClassOutput, Output, Score, ValueOutput
from whytree._models.readers.reading import (
    EstimatorFeature,
    EstimatorInput,
    Reading,
    join_trees,
    of_encoder,
    set_bits,
)

_NODE_FIELDS = (
    "left_child right_child feature threshold left_cat_bitset impurity n_node_samples "
    "weighted_n_node_samples missing_go_to_left split_kind"
)
_NUMERIC, _BITSET, _HASH = range(3)  # kinds of split


def read(model: Any, given: EstimatorInput) -> Reading:
    """Read a fitted tree or forest. Sparse input means the same to it as dense."""
    trees = [estimator.tree_ for estimator in getattr(model, "estimators_", [model])]
    if len({tree.value.shape[1:] for tree in trees}) != 1:
        raise UnsupportedModelError(
            "The forest's trees were fitted on different sets of classes. Fit it afresh."
        )
    values = np.concatenate([tree.value.reshape(tree.node_count, -1) for tree in trees])
    return Reading(
        **node_arrays(trees),
        values=values,
        first_slot=np.zeros(len(trees), np.int64),
        start=np.zeros(values.shape[1]),
        features=features_of(model),
        outputs=_outputs(model, trees[0].value.shape[2]),
        library_sums=partial(_library_sums, model),
        divisor=len(trees),
        replayable=True,
        samples=np.concatenate([tree.n_node_samples for tree in trees]),
    )


def node_arrays(trees: list[Any]) -> dict[str, Any]:
    """Join the splits of scikit-learn `Tree` objects, as fields of a `Reading`."""
    return join_trees([_tree(tree) for tree in trees])


def features_of(model: Any) -> list[EstimatorFeature]:
    """Return the features of a model that is built of `Tree` objects."""
    features = [EstimatorFeature(as_float32)] * model.n_features_in_
    if getattr(model, "is_categorical_", None) is not None:
        places = np.flatnonzero(model.is_categorical_)
        for place, names in zip(places, model._categorical_encoder.categories_, strict=True):
            features[place] = of_encoder(names)
    return features


def _tree(tree: Any) -> dict[str, Any]:
    nodes = tree.__getstate__()["nodes"]
    check_keys("A tree's node", nodes.dtype.names, _NODE_FIELDS)
    sets = {}
    if "split_kind" in nodes.dtype.names:
        for node in np.flatnonzero((nodes["left_child"] != -1) & (nodes["split_kind"] != _NUMERIC)):
            sets[node] = _left_codes(nodes[node], tree._n_categories[nodes["feature"][node]])
    # A threshold drawn between -inf and inf is NaN, which sends every number to the right.
    swapped = np.isnan(nodes["threshold"]) & ~np.isin(np.arange(len(nodes)), [*sets])
    return {
        "left": np.where(swapped, nodes["right_child"], nodes["left_child"]),
        "right": np.where(swapped, nodes["left_child"], nodes["right_child"]),
        "feature": nodes["feature"],
        "threshold": np.where(swapped, np.inf, nodes["threshold"]),
        "missing_left": nodes["missing_go_to_left"].astype(bool) ^ swapped,
        "sets": sets,
    }


def _left_codes(node: np.void, count: int) -> np.ndarray:
    """List the categories that go left: those of a bitset, or those whose seeded hash is odd."""
    if node["split_kind"] == _BITSET:
        return set_bits(node["left_cat_bitset"])
    if node["split_kind"] != _HASH:
        check_keys("A tree's node", [f"split_kind {node['split_kind']}"], "")
    mixed = np.arange(count, dtype=np.uint32) ^ node["left_cat_bitset"][0]
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ mixed >> shift) * np.uint32(factor)
    return np.flatnonzero(mixed & 1)


def _outputs(model: Any, width: int) -> tuple[Output, ...]:
    if not is_classifier(model):
        return tuple(ValueOutput(Score(slot)) for slot in range(model.n_outputs_))
    outputs = []
    for i, classes in enumerate(model.classes_ if model.n_outputs_ > 1 else [model.classes_]):
        slots = tuple(range(i * width, i * width + len(classes)))
        scores = tuple(Score(slot) for slot in slots)
        outputs.append(ClassOutput(tuple(map(plain, classes)), Argmax(slots), scores))
    return tuple(outputs)


def _library_sums(model: Any, features: Any) -> np.ndarray:
    if not is_classifier(model):
        return model.predict(features).reshape(-1, model.n_outputs_)
    found = model.predict_proba(features)
    parts = found if model.n_outputs_ > 1 else [found]
    width = max(part.shape[1] for part in parts)
    return np.hstack([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts])
