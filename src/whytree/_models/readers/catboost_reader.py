"""CatBoost's models, read from their JSON."""

import json
import math
import tempfile
from itertools import chain
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd

from whytree._columns.floats import as_float32
from whytree._columns.tables import column_names, has_names, plain
from whytree._errors import InputError, UnsupportedModelError
from whytree._models import links
from whytree._models.known import check_keys, kind_of
from whytree._models.links import Identity, Link
from whytree._models.outputs import Argmax, ClassOutput, Output, Score, ValueOutput, above
from whytree._models.readers.catboost_splits import SHARES, Splits, TooLargeError, unroll
from whytree._models.readers.reading import (
    DROPPED,
    Codes,
    EstimatorFeature,
    EstimatorInput,
    OnlyCodes,
    Reading,
)

_EXP_ERROR = 1e-12  # it has an exp of its own
_BINARY = ("Logloss", "CrossEntropy")
_MULTICLASS = ("MultiClass", "MultiClassOneVsAll")
_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
_KEYS = (
    "features_info model_info oblivious_trees trees scale_and_bias ctr_data "
    "float_features categorical_features cat_features_hash ctrs "
    "borders feature_id feature_index feature_name flat_feature_index has_nans values "
    "nan_value_treatment leaf_values leaf_weights splits left right split value weight"
)


def as_estimator(model: Any) -> Any:
    """Turn a plain `CatBoost`, as a file loads, into the classifier or regressor that it is."""
    if not model.is_fitted():
        raise InputError(f"The {type(model).__name__} is not fitted. Call fit first.")
    if kind_of(model) is not catboost.CatBoost:
        return model
    if _loss(model) in (*_BINARY, *_MULTICLASS, *_MULTILABEL):
        return catboost.to_classifier(model.copy())
    return catboost.to_regressor(model.copy()) if _has_exp(model) else model


def inputs(model: Any) -> tuple[list[str] | None, int | None]:
    """Return the names, if any, and the number of the columns that the model takes."""
    named = _names_by_place(model)
    is_whole = max(named) < len(named)
    if all(name == str(place) for place, name in named.items()):
        return None, model.n_features_in_ or (len(named) if is_whole else None)
    if model.get_cat_feature_indices():  # it looks for those in their old places
        names = [named.get(place, DROPPED) for place in range(max(named) + 1)]
        return names, len(names)
    return [*named.values()], len(named)


def _names_by_place(model: Any) -> dict[int, str]:
    """After `drop_unused_features`, the others keep the places that they had."""
    places = sorted([*model.get_borders(), *model.get_cat_feature_indices()])
    names = model.feature_names_
    return dict(zip(places, names, strict=True) if len(places) == len(names) else enumerate(names))


def _place_inputs(model: Any, features: list[dict[str, Any]], given: EstimatorInput) -> int:
    """Give each feature the place that it has in the background, and count the columns there."""
    named = _names_by_place(model)
    names, width = inputs(model)
    if given.table is not None and (max(named) >= len(named) or width != len(named)):
        table = given.table()
        names = column_names(table) if names and has_names(table) else None
        width = table.shape[1]
    if names:
        for feature in features:
            feature["flat_feature_index"] = names.index(named[feature["flat_feature_index"]])
    return max(width or 0, *(feature["flat_feature_index"] + 1 for feature in features))


def read(model: Any, given: EstimatorInput) -> Reading:
    """Read symmetric or nested trees."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise UnsupportedModelError("whytree does not read CatBoost's text or embedding features.")
    names = {place: given.distinct(place) for place in model.get_cat_feature_indices()}
    wanted = sorted({*map(_text, chain(*names.values(), given.unlisted))})
    stored = _export(model, wanted)
    info = stored["features_info"]
    scale, bias = stored["scale_and_bias"]
    features = [*info.get("float_features", ()), *info.get("categorical_features", ())]
    trees = stored.get("oblivious_trees") or stored["trees"]
    check_keys("This CatBoost model", set().union(stored, info, *features, *trees), _KEYS)
    n_inputs = _place_inputs(model, features, given)
    on_target = any(one["ctr_type"] not in SHARES for one in info.get("ctrs") or ())
    if on_target and _loss(model).startswith(("MultiRMSE", *_MULTILABEL)):
        raise UnsupportedModelError(
            "CatBoost writes out the category statistics of only one of this model's targets. Fit "
            "it with one_hot_max_size=255, or one model for each target."
        )
    width = len(model.get_leaf_values()) // int(model.get_tree_leaf_counts().sum())
    hashes = _hashes(model, info, wanted)
    codes = {
        place: {name: hashes[_text(name)] for name in (*own, *given.unlisted)}
        for place, own in names.items()
    }
    try:
        splits = Splits(stored, {place: own.values() for place, own in codes.items()})
        # Fingerprints of models without statistics count a set for each node.
        arrays = unroll([splits.tree(tree, width) for tree in trees], bool(info.get("ctrs")))
    except TooLargeError as error:
        raise UnsupportedModelError(
            f"This CatBoost model combines columns with so many categories that {error}. Pass a "
            "background with fewer of them (proofs then cover only those), or fit the model with "
            "max_ctr_complexity=1."
        ) from None
    arrays["values"] *= scale
    return Reading(
        **arrays,
        first_slot=np.zeros(len(trees), np.int64),
        start=np.resize(np.array(bias, float), width),
        features=_features(model, n_inputs, info, names, codes, splits, given.known),
        outputs=_outputs(model, width),
        library_sums=lambda data: _raw_scores(model, data).reshape(-1, width),
    )


def state(model: Any) -> tuple[object, ...]:
    """Return what fitting, shrinking or a setter changes inside the model."""
    if not model.is_fitted():
        return ()
    metadata = model.get_metadata()
    stored = [metadata.get(key) for key in ("model_guid", "binclass_probability_threshold")]
    return *stored, model._object._get_tree_count(), model.get_scale_and_bias()


def start_with_offset(model: Any, start: np.ndarray, offset: float) -> np.ndarray:
    """A `baseline` adds to the bias. A pool holds it as float32."""
    return start + as_float32(np.full_like(start, offset))


def ask_with_offset(model: Any, offset: float, link: Link, method: str, X: Any) -> np.ndarray:
    """Call `predict` or `predict_proba` on a pool with a `baseline`."""
    baseline = np.full(X.shape[0], offset)
    pool = catboost.Pool(X, cat_features=model.get_cat_feature_indices(), baseline=baseline)
    return getattr(model, method)(pool)


def _raw_scores(model: Any, data: Any) -> np.ndarray:
    return catboost.CatBoost.predict(model, data, "RawFormulaVal")  # a ranker's lacks the option


def _text(name: object) -> str:
    """Return the text that CatBoost hashes for a category."""
    if isinstance(name, bytes):
        return name.decode()
    return str(int(name) if isinstance(name, bool) else name)


def _export(model: Any, names: list[str]) -> dict[str, Any]:
    """The model holds only hashes, and writes their names only for the rows of a pool."""
    pool = None
    places = model.get_cat_feature_indices()
    if names:
        rows = math.ceil(len(names) / len(places))
        grid = np.resize(np.array(names, object), (len(places), rows))
        spread = dict(zip(places, grid, strict=True))
        named = _names_by_place(model)
        columns = {named.get(i, f"{DROPPED}{i}"): spread.get(i, 0.0) for i in range(max(named) + 1)}
        pool = catboost.Pool(pd.DataFrame(columns), cat_features=places)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        try:
            model.save_model(str(path), format="json", pool=pool)
        except catboost.CatBoostError as error:
            raise UnsupportedModelError(
                f"CatBoost cannot write this model out for whytree to read ({error}). That happens "
                "if it was fitted on infinite values: replace those with large numbers."
            ) from error
        return json.loads(path.read_bytes())


def _hashes(model: Any, info: dict[str, Any], names: list[str]) -> dict[str, int]:
    """Return each name's hash. An export lists only one of the names that share a hash."""
    found = {entry["value"]: entry["hash"] for entry in info.get("cat_features_hash") or ()}
    if rest := [name for name in names if name not in found]:
        if len(rest) == len(names):
            raise LookupError(f"it gives no hash for the category {rest[0]!r}")
        found |= _hashes(model, _export(model, rest)["features_info"], rest)
    return found


def _features(
    model: Any,
    n_inputs: int,
    info: dict[str, Any],
    names: dict[int, list[Any]],
    codes: dict[int, dict[Any, int]],
    splits: Splits,
    known: bool,
) -> list[EstimatorFeature]:
    features = [EstimatorFeature(as_float32)] * n_inputs
    for feature in info.get("categorical_features") or ():
        place = feature["flat_feature_index"]
        tested = {value % 2**32 for value in feature.get("values", ())}
        if known and not tested <= {*codes[place].values()}:
            raise InputError(
                f"The background lacks a category of {_names_by_place(model)[place]!r} that the "
                "model tests, and CatBoost keeps no names. Pass a background with all of them."
            )
        # Two names can share a hash, so nothing is known of the names that were not tried.
        see = (OnlyCodes if place in splits.counted else Codes)(codes[place])
        partial = place in splits.counted - splits.complete
        # One-hot splits treat alike all names that they do not test, so one must stand for those.
        if 0 < len(tested) < model.get_all_params().get("one_hot_max_size", np.inf):
            partial |= {codes[place][name] for name in names[place]} <= tested
        features[place] = EstimatorFeature(see, tuple(names[place]), closed=True, partial=partial)
    return features


def _loss(model: Any) -> str:
    return str(model.get_all_params().get("loss_function", "")).partition(":")[0]


def _has_exp(model: Any) -> bool:
    return _loss(model) in ("Poisson", "Tweedie")


def _outputs(model: Any, width: int) -> tuple[Output, ...]:
    loss = _loss(model)
    slots = range(width)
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
        return tuple(above(classes or (0, 1), slot, logistic, level) for slot in slots)
    raise UnsupportedModelError(
        f"whytree does not read this CatBoost model with the loss {loss!r}. "
        "Use the default loss for the task."
    )
