"""LightGBM's wrappers and its Booster, read from their text."""

from dataclasses import replace
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from whytree._columns.floats import after, as_float64, before
from whytree._columns.tables import plain
from whytree._errors import InputError, UnsupportedModelError
from whytree._models import links
from whytree._models.known import check_keys
from whytree._models.links import Identity, Link
from whytree._models.outputs import Argmax, ClassOutput, Output, Score, ValueOutput, above
from whytree._models.readers.boosters import NativeClassifier, NativeRegressor
from whytree._models.readers.reading import (
    EstimatorFeature,
    EstimatorInput,
    Reading,
    by_name,
    by_number,
    check_fitted,
    join_trees,
    set_bits,
)

_ZERO = float(np.float32(1e-35))  # numbers this small are read as 0
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a decision type. The next two say what is missing:
_NOTHING, _ZEROS, _NAN = range(3)
_IDENTITY = (
    *("regression", "regression_l1", "huber", "fair", "quantile", "mape"),
    *("lambdarank", "rank_xendcg", "custom"),
)
_KEYS = (
    "version num_class num_tree_per_iteration label_index max_feature_idx objective "
    "average_output feature_names monotone_constraints feature_infos tree_sizes "
    "num_leaves num_cat split_feature split_gain threshold decision_type left_child right_child "
    "leaf_value leaf_weight leaf_count internal_value internal_weight internal_count "
    "cat_boundaries cat_threshold shrinkage "
    "is_linear leaf_const num_features leaf_features leaf_coeff"
)


def as_estimator(model: Any) -> Any:
    """Give a Booster the methods of a wrapper."""
    if not isinstance(model, lightgbm.Booster):
        return model
    head = _fields(model.model_to_string(num_iteration=1).partition("\nTree=")[0])
    objective = head.get("objective", "").partition(" ")[0]
    count = int(head["num_class"])
    if objective in ("binary", "multiclass"):
        return NativeClassifier(model, model.predict, np.arange(max(count, 2)), count > 1)
    return NativeRegressor(model, model.predict)


def inputs(model: Any) -> tuple[list[str] | None, int]:
    """Return the names, if any, and the number of the columns that the model takes."""
    names = _booster(model).feature_name()
    return None if names == [f"Column_{i}" for i in range(len(names))] else names, len(names)


def read(model: Any, given: EstimatorInput) -> Reading:
    """Read the trees that `predict` uses: the text ends at the best iteration."""
    booster = _booster(model)
    if isinstance(model, lightgbm.LGBMModel) and model.get_params().get("pred_early_stop"):
        raise UnsupportedModelError("pred_early_stop skips trees row by row. Switch it off.")
    text = booster.model_to_string().partition("\nend of trees")[0]
    head, *blocks = map(_fields, text.split("\nTree="))
    keys = {key for block in (head, *blocks) for key in block if not key.isdecimal()} - {""}
    check_keys("This LightGBM model", keys - {"tree"}, _KEYS)
    trees = [_tree(block) for block in blocks]
    width = int(head["num_tree_per_iteration"])
    rounds = len(trees) // width if "average_output" in head else 1
    arrays = join_trees(trees)
    missing = arrays.pop("missing")
    # A Booster casts an array of objects to float32. A wrapper first makes it float64.
    wrapped = isinstance(model, lightgbm.LGBMModel)
    raw_scores = partial(model.predict if wrapped else booster.predict, raw_score=True)
    rounded = _rounded(arrays) if given.integers else []
    if given.objects and not wrapped:
        rounded = list(range(booster.num_feature()))
    return Reading(
        **arrays,
        first_slot=np.arange(len(trees)) % width,
        start=np.zeros(width),
        features=_features(booster, head, given, arrays, missing),
        outputs=(_output(model, head.get("objective", "custom").split(), width),),
        library_sums=lambda data: raw_scores(data).reshape(-1, width) / rounds,
        divisor=rounds,
        rounded=rounded,
        tells_frames=True,
    )


def state(model: Any) -> tuple[object, ...]:
    """Return what training on changes inside a Booster."""
    return (model.current_iteration(),) if isinstance(model, lightgbm.Booster) else ()


def start_with_offset(model: Any, start: np.ndarray, offset: float) -> np.ndarray:
    """An `init_score` adds to the raw score."""
    return start + offset


def ask_with_offset(model: Any, offset: float, link: Link, method: str, X: Any) -> np.ndarray:
    """Stand in for `predict` or `predict_proba`, which leave it to users to add an `init_score`."""
    own = model if isinstance(model, lightgbm.LGBMModel) else model.booster
    found = link(own.predict(X, raw_score=True) + offset)
    if not hasattr(model, "classes_"):
        return found
    both = np.column_stack([1 - found, found])
    return both if method == "predict_proba" else model.classes_[both.argmax(axis=1)]


def _rounded(arrays: dict[str, Any]) -> list[int]:
    """List the features in which an integer array's cast to float32 can cross a threshold."""
    large = (np.abs(arrays["threshold"]) >= 2**24) & (np.abs(arrays["threshold"]) < 2**64)
    return np.unique(arrays["feature"][large]).tolist()


def _booster(model: Any) -> Any:
    return check_fitted(model).booster_ if isinstance(model, lightgbm.LGBMModel) else model.booster


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _tree(block: dict[str, str]) -> dict[str, Any]:
    """Put the splits first and the leaves after them. Child -k is leaf k - 1."""
    if block.get("is_linear", "0") != "0":
        raise UnsupportedModelError(
            "This LightGBM model has linear leaves, which are not constant. "
            "Fit it with linear_tree=False."
        )
    leaves = np.array(block["leaf_value"].split(), float)

    def column(name: str, kind: type, fill: int = 0) -> np.ndarray:
        return np.array([*block[name].split(), *[fill] * len(leaves)], kind)

    splits = len(leaves) - 1
    threshold = column("threshold", float)
    left, right, types = (column(n, int) for n in ("left_child", "right_child", "decision_type"))
    left, right = (np.where(child < 0, splits + ~child, child) for child in (left, right))
    left[splits:] = -1
    if (types >> 2 > _NAN).any():
        check_keys("This LightGBM model", [f"decision_type {types.max()}"], "")
    by_sets = types & _CATEGORICAL != 0
    missing = types >> 2 & 3
    default = np.where(missing == _NOTHING, threshold >= 0, types & _DEFAULT_LEFT != 0)
    words = np.array(block.get("cat_threshold", "").split(), np.int64)
    bitsets = np.split(words, np.array(block.get("cat_boundaries", "").split()[1:-1], int))
    sets = {i: set_bits(bitsets[int(threshold[i])]) for i in np.flatnonzero(by_sets)}
    return {
        "left": left,
        "right": right,
        "feature": column("split_feature", int, -1),
        "threshold": threshold,
        "missing_left": default & ~by_sets,
        "values": np.concatenate([np.zeros(splits), leaves])[:, None],
        "sets": sets,
        "missing": np.where(by_sets, _NOTHING, missing),
    }


def _features(
    booster: Any,
    head: dict[str, str],
    given: EstimatorInput,
    arrays: dict[str, Any],
    missing: np.ndarray,
) -> list[EstimatorFeature]:
    tested = arrays["feature"]
    infos = head["feature_infos"].split()
    zeros = set(tested[missing == _ZEROS].tolist())
    if zeros & set(tested[missing == _NAN].tolist()):
        raise UnsupportedModelError("Only some of the trees read 0 as missing. Fit it afresh.")
    coded = [place for place, info in enumerate(infos) if info[0] != "[" and info != "none"]
    named = _named(booster.pandas_categorical or [], coded, given)
    features = []
    for place, info in enumerate(infos):
        if place in coded and place not in named:
            highest = max(map(int, info.split(":")))
            features.append(by_number(given, place, highest, negative=True))
        else:
            feature = by_name(named[place]) if place in named else EstimatorFeature(as_float64)
            features.append(_with_zeros(feature, place in zeros, given.sparse or given.arrow))
    return features


def _with_zeros(feature: EstimatorFeature, missing: bool, keeps_tiny: bool) -> EstimatorFeature:
    # Sparse and Arrow rows keep tiny numbers. That shows only at -_ZERO, which can be a threshold.
    least = after(-_ZERO) if keeps_tiny and not missing else -_ZERO

    def see(values: np.ndarray) -> np.ndarray:
        values = feature.see(values)
        return np.where((least <= values) & (values <= _ZERO), np.nan if missing else 0.0, values)

    return replace(feature, see=see, breaks=(before(-_ZERO), _ZERO) if missing else ())


def _named(lists: list[list[Any]], coded: list[int], given: EstimatorInput) -> dict[int, list[Any]]:
    """LightGBM pairs its lists of names with a frame's category columns, in order."""
    if not given.known:
        return dict(zip(coded, lists, strict=True)) if len(coded) == len(lists) else {}
    dtypes = enumerate(given.dtypes or ())
    places = [place for place, dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)]
    if given.dtypes is not None and len(places) != len(lists):
        raise InputError(
            f"The model was fitted on {len(lists)} columns of dtype category, but the background "
            f"has {len(places)}. Give its columns the training data's types."
        )
    return dict(zip(places, lists, strict=False))


def _output(model: Any, objective: list[str], width: int) -> Output:
    name = objective[0]
    options = dict(word.partition(":")[::2] for word in objective[1:])
    check_keys("This LightGBM objective", options, "num_class sigmoid sqrt")
    scale = _sigmoid(_booster(model), options["sigmoid"]) if name == "binary" else 1.0
    logistic = links.Logistic(scale)
    link = _value_link(name, options)
    if hasattr(model, "classes_"):
        classes = tuple(map(plain, model.classes_))
        if name in ("binary", "cross_entropy") and len(classes) == 2:
            return above(classes, 0, logistic)
        if name == "multiclass" and len(classes) == width > 2:
            return ClassOutput(classes, Argmax(tuple(range(width)), 4 * links.DOUBLE))
    elif width == 1 and (link or name in ("binary", "cross_entropy")):
        return ValueOutput(Score(0, -1, link or logistic))
    raise UnsupportedModelError(
        f"whytree does not read a LightGBM model with the objective {name!r} and {width} outputs. "
        'Use "binary" for two classes, "multiclass" for more, or a regression objective.'
    )


def _sigmoid(booster: Any, written: str) -> float:
    """The text has six digits of it, but a Booster that was never reloaded uses them all."""
    stored = float(written)
    own = float(booster.params.get("sigmoid", written))
    if stored == own:
        return stored
    rows = np.repeat([[-1e9], [0.0], [1e9], [np.nan]], booster.num_feature(), axis=1)
    raw, shares = (booster.predict(rows, num_iteration=1, raw_score=r) for r in (True, False))
    return min(stored, own, key=lambda scale: np.abs(links.Logistic(scale)(raw) - shares).max())


def _value_link(name: str, options: dict[str, str]) -> Link | None:
    if name in ("poisson", "gamma", "tweedie"):
        return links.Exp()
    if name in _IDENTITY:
        return links.SignedSquare() if "sqrt" in options else Identity()
    return None
