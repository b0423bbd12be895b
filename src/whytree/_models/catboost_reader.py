"""CatBoost's models with numeric and one-hot splits, read from their JSON."""

import json
import math
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import catboost
import numpy as np
import pandas as pd

from whytree._errors import InputError, UnsupportedModelError
from whytree._models import links
from whytree._models.categories import Codes
from whytree._models.known import check_keys
from whytree._models.outputs import (
    Argmax,
    ClassOutput,
    Identity,
    Link,
    Output,
    Score,
    ValueOutput,
)
from whytree._models.reading import EstimatorInput, Feature, Reading, as_float32, join_trees
from whytree._space.tables import plain

_EXP_ERROR = 1e-12  # it has an exp of its own
_BINARY, _MULTICLASS = ("Logloss", "CrossEntropy"), ("MultiClass", "MultiClassOneVsAll")
_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
_KEYS = (
    "features_info model_info oblivious_trees trees scale_and_bias ctr_data "
    "float_features categorical_features cat_features_hash ctrs "
    "borders feature_id feature_index feature_name flat_feature_index has_nans values "
    "nan_value_treatment leaf_values leaf_weights splits left right split value weight"
)


class _Split(NamedTuple):
    """CatBoost's right child takes the numbers above a border, or one category's hash."""

    place: int
    level: float
    is_hash: bool
    missing_right: bool


def as_estimator(model: Any) -> Any:
    """Turn a plain `CatBoost`, as a file loads, into the classifier or regressor that it is."""
    if not model.is_fitted():
        raise InputError(f"The {type(model).__name__} is not fitted. Call fit first.")
    if type(model) is not catboost.CatBoost:
        return model
    if _loss(model) in (*_BINARY, *_MULTICLASS, *_MULTILABEL):
        return catboost.to_classifier(model.copy())
    return catboost.to_regressor(model.copy()) if _has_exp(model) else model


def inputs(model: Any) -> tuple[list[str] | None, int]:
    """Return the names, if any, and the number of the columns that the model takes."""
    names = model.feature_names_
    return None if names == [str(i) for i in range(len(names))] else names, len(names)


def read(model: Any, given: EstimatorInput) -> Reading:
    """Read symmetric or nested trees."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise UnsupportedModelError("whytree does not read CatBoost's text or embedding features.")
    names = {place: given.distinct(place) for place in model.get_cat_feature_indices()}
    stored = _export(model, names)
    info, (scale, bias) = stored["features_info"], stored["scale_and_bias"]
    if info.get("ctrs"):
        raise UnsupportedModelError(
            "This CatBoost model splits on statistics of categories (CTRs), which can mix columns. "
            "Fit it with one_hot_max_size above the number of categories (255 at most), or encode "
            "them in a Pipeline."
        )
    features = [*info.get("float_features", ()), *info.get("categorical_features", ())]
    trees = stored.get("oblivious_trees") or stored["trees"]
    check_keys("This CatBoost model", set().union(stored, info, *features, *trees), _KEYS)
    width = len(model.get_leaf_values()) // int(model.get_tree_leaf_counts().sum())
    arrays = join_trees([_Flat(info, width).tree(tree) for tree in trees])
    arrays["values"] *= scale
    return Reading(
        **arrays,
        first_slot=np.zeros(len(trees), np.int64),
        start=np.resize(np.array(bias, float), width),
        features=_features(model, info, names, given.known),
        outputs=_outputs(model, width),
        library_sums=lambda data: model.predict(data, "RawFormulaVal").reshape(-1, width),
    )


def state(model: Any) -> tuple[object, ...]:
    """Return what fitting, shrinking or a setter changes inside the model."""
    if not model.is_fitted():
        return ()
    metadata = model.get_metadata()
    stored = [metadata.get(key) for key in ("model_guid", "binclass_probability_threshold")]
    return *stored, model._object._get_tree_count(), model.get_scale_and_bias()


def _export(model: Any, names: dict[int, list[Any]]) -> dict[str, Any]:
    """The model holds only hashes, and writes their names only for the rows of a pool."""
    pool, count = None, max(map(len, names.values()), default=0)
    if count:
        columns = {
            name: np.resize(np.array(names[place] or [""], object), count)
            if place in names
            else 0.0
            for place, name in enumerate(model.feature_names_)
        }
        try:
            pool = catboost.Pool(pd.DataFrame(columns), cat_features=list(names))
        except catboost.CatBoostError as error:
            raise InputError(f"CatBoost does not take these categories: {error}") from error
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


class _Flat:
    """One tree as node arrays, without the branches that their own ancestors rule out.

    A symmetric tree repeats each split across its level, so it has many of those.
    """

    def __init__(self, info: dict[str, Any], width: int) -> None:
        self.info, self.width = info, width
        self.rows: list[list[Any]] = []
        self.values: list[Any] = []
        self.sets: dict[int, np.ndarray] = {}

    def tree(self, stored: dict[str, Any]) -> dict[str, Any]:
        """Return the fields that `join_trees` takes."""
        if "leaf_values" in stored:
            level = [{"value": v} for v in np.reshape(stored["leaf_values"], (-1, self.width))]
            for split in stored["splits"] or ():  # split i sets bit i of the leaf's index
                pairs = zip(level[::2], level[1::2], strict=True)
                level = [{"split": split, "left": left, "right": right} for left, right in pairs]
            stored = level[0]
        self._add(stored, ())
        names = ("left", "right", "feature", "threshold", "missing_left")
        fields = dict(zip(names, map(np.array, zip(*self.rows, strict=True)), strict=True))
        return {**fields, "values": np.reshape(self.values, (-1, self.width)), "sets": self.sets}

    def _add(self, node: dict[str, Any], path: tuple[tuple[_Split, bool], ...]) -> int:
        if "split" not in node:
            self.rows.append([-1, -1, 0, 0.0, False])
            self.values.append(np.reshape(node["value"], self.width))
            return len(self.rows) - 1
        split, index = self._split(node["split"]), len(self.rows)
        if (side := _settled(split, path)) is not None:
            return self._add(node["right" if side else "left"], path)
        self.rows.append([0, 0, split.place, split.level, not split.missing_right])
        self.values.append(np.zeros(self.width))
        sides = [self._add(node[k], (*path, (split, k == "right"))) for k in ("left", "right")]
        if split.is_hash:  # a reading sends a set's members left
            self.sets[index], sides = np.array([split.level]), sides[::-1]
        self.rows[index][:2] = sides
        return index

    def _split(self, stored: dict[str, Any]) -> _Split:
        if stored["split_type"] == "OneHotFeature":
            feature = self.info["categorical_features"][stored["cat_feature_index"]]
            return _Split(feature["flat_feature_index"], stored["value"] % 2**32, True, True)
        if stored["split_type"] != "FloatFeature":
            check_keys("This CatBoost model", [stored["split_type"]], "")
        feature = self.info["float_features"][stored["float_feature_index"]]
        is_high = feature["nan_value_treatment"] == "AsTrue"
        return _Split(feature["flat_feature_index"], _single(stored["border"]), False, is_high)


def _single(border: float) -> float:
    return float(np.float32(border))


def _settled(split: _Split, path: Iterable[tuple[_Split, bool]]) -> bool | None:
    """Say whether all that follows a path goes right at a split, or all left, or neither."""
    for earlier, right in path:
        if earlier.place == split.place:
            if earlier.level == split.level:
                return right
            if split.is_hash and right:
                return False
            if not split.is_hash and right == (earlier.level > split.level):
                return right
    return None


def _features(
    model: Any, info: dict[str, Any], names: dict[int, list[Any]], known: bool
) -> list[Feature]:
    features = [Feature(as_float32)] * len(model.feature_names_)
    hashes = {entry["value"]: entry["hash"] for entry in info.get("cat_features_hash") or ()}
    for feature in info.get("categorical_features") or ():
        place = feature["flat_feature_index"]
        codes = {name: hashes.get(str(name), math.nan) for name in names[place]}
        if known and not {value % 2**32 for value in feature.get("values", ())} <= {
            *codes.values()
        }:
            raise InputError(
                f"The background lacks a category of {model.feature_names_[place]!r} that the "
                "model tests, and CatBoost keeps no names. Pass a background with all of them."
            )
        # Two names can share a hash, so nothing is known of the names that were not tried.
        features[place] = Feature(Codes(codes), tuple(codes), closed=True)
    return features


def _loss(model: Any) -> str:
    return str(model.get_all_params().get("loss_function", "")).partition(":")[0]


def _has_exp(model: Any) -> bool:
    return _loss(model) in ("Poisson", "Tweedie")


def _outputs(model: Any, width: int) -> tuple[Output, ...]:
    loss, slots = _loss(model), range(width)
    if not isinstance(model, catboost.CatBoostClassifier):
        link: Link = links.Exp(_EXP_ERROR) if _has_exp(model) else Identity()
        if loss != "RMSEWithUncertainty":
            return tuple(ValueOutput(Score(slot, -1, link)) for slot in slots)
    elif loss in _MULTICLASS and len(model.classes_) == width:
        return (ClassOutput(tuple(map(plain, model.classes_)), Argmax(tuple(slots), links.DOUBLE)),)
    elif loss in (*_BINARY, *_MULTILABEL):
        classes = tuple(map(plain, model.classes_)) if loss in _BINARY else ()
        level = model.get_probability_threshold()
        logistic = links.Logistic(error=_EXP_ERROR)
        return tuple(links.above(classes or (0, 1), slot, logistic, level) for slot in slots)
    raise UnsupportedModelError(
        f"whytree does not read this CatBoost model with the loss {loss!r}. "
        "Use the default loss for the task."
    )
