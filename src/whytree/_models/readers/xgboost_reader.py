"""XGBoost's wrappers and its Booster, read from their JSON."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from whytree._columns.floats import after, as_float32, before, first_reaching
from whytree._errors import UnsupportedModelError
from whytree._models import links
from whytree._models.known import check_keys
from whytree._models.links import Identity, Link
from whytree._models.outputs import Argmax, ClassOutput, Cut, Output, Score, ValueOutput, above
from whytree._models.readers.boosters import NativeClassifier, NativeRegressor
from whytree._models.readers.reading import (
    EstimatorFeature,
    EstimatorInput,
    Reading,
    by_name,
    by_number,
    check_fitted,
    join_trees,
)

_LOGISTIC = ("binary:logistic", "reg:logistic")
_EXP = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_MULTICLASS = ("multi:softprob", "multi:softmax")
_IDENTITY = (
    *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:quantileerror", "binary:logitraw", "rank:ndcg", "rank:map", "rank:pairwise"),
)
_KEYS = (
    "attributes feature_names feature_types gradient_booster learner_model_param objective "
    "base_score boost_from_average num_class num_feature num_target "
    "gbtree model name weight_drop cats enc feature_segments sorted_idx "
    "gbtree_model_param iteration_indptr tree_info trees "
    "base_weights categories categories_nodes categories_segments categories_sizes default_left "
    "id leaf_weights left_children loss_changes parents right_children split_conditions "
    "split_indices split_type sum_hessian tree_param num_deleted num_nodes size_leaf_vector"
)
READS_CATEGORIES = True  # a Polars or Arrow category column must stay one


def as_estimator(model: Any) -> Any:
    """Give a Booster the methods of a wrapper. Like its own `predict`, it uses all its trees."""
    if not isinstance(model, xgboost.Booster):
        return model
    learner = json.loads(model.save_config())["learner"]
    objective = learner["objective"]["name"]
    count = learner["learner_model_param"]["num_class"]
    if objective in ("binary:logistic", "binary:hinge", *_MULTICLASS):
        classes = np.arange(max(int(count), 2))
        return NativeClassifier(model, model.inplace_predict, classes, objective in _MULTICLASS)
    return NativeRegressor(model, model.inplace_predict)


def inputs(model: Any) -> tuple[list[str] | None, int]:
    """Return the names, if any, and the number of the columns that the model takes."""
    booster = _booster(model)
    return booster.feature_names, booster.num_features()


def read(model: Any, given: EstimatorInput) -> Reading:
    """Read the trees that `predict` uses."""
    booster = _booster(model)
    native = not isinstance(model, xgboost.XGBModel)
    learner = json.loads(booster.save_raw("json"))["learner"]
    kind = learner["gradient_booster"]
    objective = learner["objective"]["name"]
    if kind["name"] == "gblinear":
        raise UnsupportedModelError('This XGBoost model is linear. Fit it with booster="gbtree".')
    forest = kind.get("gbtree", kind)["model"]
    _check_keys(learner, kind, forest)
    stopped = not native and booster.attr("best_iteration") is not None
    count = forest["iteration_indptr"][booster.best_iteration + 1 if stopped else -1]
    dart = _dart_weights(kind)
    weights = dart or [1.0] * count
    trees = [_tree(tree, w) for tree, w in zip(forest["trees"][:count], weights, strict=False)]
    sizes = learner["learner_model_param"]
    width = max(int(sizes["num_class"]), int(sizes["num_target"]))
    if objective == "reg:quantileerror" and width > 1 and _sorts_outputs(booster, width):
        raise UnsupportedModelError(
            "This XGBoost sorts each row's quantiles, so an output is no sum of its own trees. "
            "Fit one model for each quantile_alpha."
        )
    margins = partial(booster.inplace_predict, predict_type="margin")
    margins = margins if native else partial(model.predict, output_margin=True)
    missing = np.nan if native else model.missing
    return Reading(
        **join_trees(trees),
        first_slot=np.array(forest["tree_info"][:count]),
        start=np.resize(_base_margin(json.loads(sizes["base_score"]), objective), width),
        features=_features(booster, forest, given, missing),
        outputs=_outputs(model, objective, width),
        library_sums=lambda data: margins(data).reshape(-1, width),
        single=True,
        # Dart adds the base to each tree's leaf, takes it off again, and then multiplies.
        leaf_terms=1 + 3 * count if dart else 1,
    )


def state(model: Any) -> tuple[object, ...]:
    """Return what training on, or loading, changes inside a Booster."""
    if not isinstance(model, xgboost.Booster):
        return ()
    return model.num_boosted_rounds(), model.attr("best_iteration")


def start_with_offset(model: Any, start: np.ndarray, offset: float) -> np.ndarray:
    """A `base_margin` takes the place of the base score."""
    if _dart_weights(json.loads(_booster(model).save_raw("json"))["learner"]["gradient_booster"]):
        raise UnsupportedModelError(
            "With dart, XGBoost's predict adds a base_margin otherwise than its training does, so "
            "whytree takes no offset. Fit the model without dropout."
        )
    return as_float32(np.full_like(start, offset))


def ask_with_offset(model: Any, offset: float, link: Link, method: str, X: Any) -> np.ndarray:
    """Call `predict` or `predict_proba` with a `base_margin`."""
    margins = np.full(X.shape[0], offset, np.float32)
    if isinstance(model, xgboost.XGBModel):
        return getattr(model, method)(X, base_margin=margins)
    native = replace(model, method=partial(model.method, base_margin=margins))
    return getattr(native, method)(X)


def _dart_weights(kind: dict[str, Any]) -> list[float] | None:
    forest = kind.get("gbtree", kind)["model"]
    return kind.get("weight_drop") or forest.get("weight_drop")  # it moved in 3.4


def _check_keys(learner: dict[str, Any], kind: dict[str, Any], forest: dict[str, Any]) -> None:
    found = {*learner, *learner["learner_model_param"], *kind, *kind.get("gbtree", ()), *forest}
    found.update(forest.get("cats", ()))
    for tree in forest["trees"]:
        found.update(tree, tree["tree_param"])
    check_keys("This XGBoost model", found, _KEYS)


def _sorts_outputs(booster: Any, width: int) -> bool:
    """Say whether `predict` puts a row's quantiles in order, as it does from 3.4 on."""
    row = np.zeros((1, booster.num_features()))
    falling = np.linspace(1e30, -1e30, width)
    found = booster.inplace_predict(row, base_margin=falling[None], validate_features=False)
    return bool(found[0, 0] < found[0, -1])


def _booster(model: Any) -> Any:
    if isinstance(model, xgboost.XGBModel):
        return check_fitted(model).get_booster()
    return model.booster


def _tree(tree: dict[str, Any], weight: float) -> dict[str, Any]:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions = as_float32(tree["split_conditions"])
    inner = left != -1
    width = int(tree["tree_param"]["size_leaf_vector"])
    values = conditions[:, None]
    if width > 1:
        values = as_float32(tree["leaf_weights"]).reshape(-1, width)[np.where(inner, 0, right)]
    spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    sets = [np.array(tree["categories"][start : start + size]) for start, size in spans]
    # A node's categories go right, so such a node's children change places.
    swapped = inner & (np.array(tree["split_type"]) != 0)
    return {
        "left": np.where(swapped, right, left),
        "right": np.where(swapped, left, right),
        "feature": np.array(tree["split_indices"]),
        "threshold": np.nextafter(conditions, -np.inf),  # its test is x < t
        "missing_left": np.array(tree["default_left"], bool) ^ swapped,
        "values": as_float32(np.where(inner[:, None], 0, values) * as_float32(weight)),
        "sets": dict(zip(tree["categories_nodes"], sets, strict=True)),
    }


def _base_margin(score: Any, objective: str) -> np.ndarray:
    score = np.array(score, np.float32).ravel()
    if objective in _LOGISTIC:
        score = -np.log(1 / np.clip(score, 1e-6, 1 - 1e-6) - 1)
    return (np.log(score) if objective in _EXP else score).astype(np.float64)


def _features(
    booster: Any, forest: dict[str, Any], given: EstimatorInput, missing: Any
) -> list[EstimatorFeature]:
    missing = np.nan if missing is None else float(as_float32(missing))
    features = [_numeric(missing, given.sparse)] * booster.num_features()
    stored = forest.get("cats", {}).get("enc") or [{"values": []}] * len(features)
    for place in [i for i, kind in enumerate(booster.feature_types or ()) if kind == "c"]:
        if missing == missing or given.sparse:
            raise UnsupportedModelError(
                "whytree reads XGBoost's own categories only from dense tables with missing=nan."
            )
        dtype = given.dtypes[place] if given.dtypes else None
        own = list(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) else None
        if stored[place]["values"] and (own is not None or not given.known):
            features[place] = by_name(_names(stored[place], own), closed=True)
        elif own is not None:
            # Without stored names, only its splits show that the model knows more than the dtype.
            short = max(_tested_codes(forest, place), default=0) >= len(own)
            features[place] = replace(by_name(own, closed=True), partial=short)
        else:
            highest = max(max(tree["categories"], default=0) for tree in forest["trees"])
            features[place] = by_number(given, place, highest)
    return features


def _tested_codes(forest: dict[str, Any], place: int) -> Iterator[int]:
    for tree in forest["trees"]:
        spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
        for node, (start, size) in zip(tree["categories_nodes"], spans, strict=True):
            if tree["split_indices"][node] == place:
                yield from tree["categories"][start : start + size]


def _names(stored: dict[str, Any], own: list[Any] | None) -> list[Any]:
    if "offsets" not in stored:
        return list(stored["values"])
    text = np.array(stored["values"]).astype(np.uint8).tobytes()
    if len(text.decode(errors="ignore")) == len(text):
        return [text[start:end].decode() for start, end in pairwise(stored["offsets"])]
    # Version 3.2 counts characters but stores bytes, which garbles names that are not ASCII.
    whole = "".join(map(str, own or ())).encode()
    if own is None or len(own) + 1 != len(stored["offsets"]) or not whole.startswith(text):
        raise UnsupportedModelError(
            "XGBoost has not kept this model's non-ASCII category names. Pass a background whose "
            "category columns have the training data's dtype, or fit on ASCII names."
        )
    return own


def _numeric(missing: float, sparse: bool) -> EstimatorFeature:
    breaks: tuple[float, ...] = (before(0.0), 0.0) if sparse else ()  # an absent entry is missing
    if missing == missing:
        breaks += tuple(before(first_reaching(as_float32, x)) for x in (missing, after(missing)))

    def see(values: np.ndarray) -> np.ndarray:
        cast = as_float32(values)
        return np.where((cast == missing) | (sparse & (values == 0)), np.nan, cast)

    return EstimatorFeature(see, breaks=breaks)


def _outputs(model: Any, objective: str, width: int) -> tuple[Output, ...]:
    slots = range(width)
    logistic = links.Logistic(error=links.SINGLE)
    if not hasattr(model, "predict_proba"):
        if objective in (*_LOGISTIC, *_EXP, *_IDENTITY):
            link = logistic if objective in _LOGISTIC else links.Exp(links.SINGLE)
            return tuple(
                ValueOutput(Score(slot, -1, Identity() if objective in _IDENTITY else link))
                for slot in slots
            )
    elif objective in _LOGISTIC:
        return tuple(above((0, 1), slot, logistic) for slot in slots)
    elif objective in ("binary:hinge", "binary:logitraw"):
        level = after(0.0 if objective == "binary:hinge" else 0.5)
        return tuple(ClassOutput((0, 1), Cut(Score(slot), level)) for slot in slots)
    elif objective in _MULTICLASS and (
        width > 2 or objective == "multi:softmax" or isinstance(model, NativeClassifier)
    ):
        return (ClassOutput(tuple(slots), Argmax(tuple(slots), 4 * links.SINGLE)),)
    raise UnsupportedModelError(
        f"whytree does not read a {type(model).__name__} with the objective {objective!r} and "
        f"{width} outputs. Use the default objective for the task."
    )
