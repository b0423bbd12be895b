"""The releases, options and methods that whytree knows. Any other may change `predict`."""

import inspect
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from whytree._errors import UnsupportedModelError, listing

# The newest release of each library that the tests have run on.
TESTED = {
    "sklearn": (1, 10),
    "sksurv": (0, 28),
    "xgboost": (3, 4),
    "lightgbm": (4, 7),
    "catboost": (1, 2),
    "category_encoders": (2, 13),
    "feature_engine": (1, 9),
    "skrub": (0, 11),
}
_GROWTH = (
    "ccp_alpha class_weight criterion max_depth max_features max_leaf_nodes min_impurity_decrease "
    "min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst n_estimators "
    "warm_start "
)
_FOREST = _GROWTH + "bootstrap max_samples oob_score splitter "
_BOOSTING = _GROWTH + "learning_rate loss n_iter_no_change tol validation_fraction "
# The options of scikit-learn's and scikit-survival's classes, by a pattern for their names. A
# search or a selector has no entry: its options only choose the model or the columns that are read.
_OPTIONS = {
    "(Decision|Extra)Tree.+|RandomForest.+": _FOREST + "categorical_features",
    "GradientBoostingSurvivalAnalysis": _BOOSTING + "dropout_rate subsample",
    "AdaBoost.+": "algorithm learning_rate loss n_estimators",
    "Bagging.+|IsolationForest": _FOREST + "bootstrap_features contamination",
    "(Voting|Stacking|MultiOutput).+": "cv estimators final_estimator flatten_transform "
    "passthrough stack_method voting weights",
    "TransformedTargetRegressor": "check_inverse func inverse_func regressor transformer",
    ".*Survival.+": _FOREST + "low_memory",
    "GradientBoosting.+": _BOOSTING + "alpha init subsample",
    "HistGradientBoosting.+": _BOOSTING + "categorical_features early_stopping interaction_cst "
    "l2_regularization max_bins max_iter quantile scoring",
    ".+Scaler|Binarizer": "clip feature_range quantile_range threshold unit_variance "
    "with_centering with_mean with_scaling with_std",
    "PowerTransformer": "method standardize",
    "QuantileTransformer": "ignore_implicit_zeros n_quantiles output_distribution subsample",
    "KBinsDiscretizer": "dtype encode n_bins quantile_method strategy subsample",
    ".+Encoder": "categories cv drop dtype encoded_missing_value feature_name_combiner "
    "handle_unknown max_categories min_frequency shuffle smooth sparse_output target_type "
    "unknown_value",
    "SimpleImputer|MissingIndicator": "add_indicator error_on_new features fill_value "
    "keep_empty_features missing_values sparse strategy",
    "Pipeline": "memory steps transform_input",
    "FeatureUnion|ColumnTransformer": "force_int_remainder_cols remainder sparse_threshold "
    "transformer_list transformer_weights transformers verbose_feature_names_out",
    "FunctionTransformer": "accept_sparse check_inverse feature_names_out func inv_kw_args "
    "inverse_func kw_args validate",
    "CalibratedClassifierCV": "cv ensemble method",
    ".+ThresholdClassifier.*": "cv pos_label refit response_method scoring store_cv_results "
    "threshold thresholds",
}
_EVERYWHERE = "copy estimator n_jobs random_state verbose"
_LIBRARIES = ("sklearn", "sksurv", "imblearn", "xgboost", "lightgbm", "catboost")
# Methods that are never given the rows to predict, so a subclass may have its own.
_ASIDE = re.compile(
    r"_*(partial_)?fit(_.+)?|score|[gs]et_.*params|set_.+_request|get_metadata_routing|"
    r"(save|load)_model|feature_importances_|_repr_.+|_more_tags|"
    r"__(init|repr|str|[gs]etstate|reduce|(deep)?copy|sklearn_.+|dict|weakref|annotate.*)__"
)
# A library asks whether a model has these, so to add one is to override it.
_ASKED_FOR = re.compile(r"predict(_proba)?|decision_function|__getattr__|[a-z].*_")


def kind_of(model: Any) -> type:
    """Return the library's class that a model predicts as, or `object` if there is none."""
    return object if overridden(model) else _library_class(type(model))


def overridden(model: Any) -> list[str]:
    """Name a library's methods that a model replaces, and that `predict` may use."""
    base = _library_class(type(model))
    if base is object:
        return []
    own = getattr(model, "__dict__", {})
    names = [name for name in own if callable(own[name]) and callable(getattr(base, name, None))]
    for added in (kind for kind in type(model).__mro__ if kind not in base.__mro__):
        for name, value in vars(added).items():
            is_code = callable(value) or hasattr(value, "__get__")
            if is_code and (name in dir(base) or name in own or _ASKED_FOR.fullmatch(name)):
                names.append(name)
    return [name for name in dict.fromkeys(names) if not _ASIDE.fullmatch(name)]


def _library_class(kind: type) -> type:
    """Return the first of a library's finished classes that a class is or inherits from."""
    for base in kind.__mro__:
        is_finished = base is kind or hasattr(base, "predict")
        if is_finished and base.__module__.partition(".")[0] in _LIBRARIES:
            return base
    return object


def is_estimator(thing: object) -> bool:
    """Say whether something is a model or a step, of any library or of the user's own."""
    return any(hasattr(type(thing), name) for name in ("fit", "predict", "predict_proba"))


def estimators_in(thing: object, seen: set[int]) -> Iterator[Any]:
    """Yield an estimator and all that it holds, also inside classes that whytree cannot read."""
    inside: Iterable[object]
    if id(thing) in seen:
        return
    if isinstance(thing, list | tuple | dict):
        inside = thing.values() if isinstance(thing, dict) else thing
    elif is_estimator(thing) or type(thing).__module__.startswith("sklearn."):
        inside = getattr(thing, "__dict__", {}).values()
        yield thing
    else:
        return
    seen.add(id(thing))
    for item in inside:
        yield from estimators_in(item, seen)


def check_keys(what: str, found: Iterable[str], known: str) -> None:
    """Refuse a part of a model that has other fields than the words of `known`."""
    if unknown := sorted(set(found) - set(known.split())):
        raise UnsupportedModelError(
            f"{what} has {listing(unknown)}, which whytree does not know and which may change the "
            "model's answers. Upgrade whytree, or fit the model without it."
        )


def check_options(model: Any) -> None:
    """Refuse a scikit-learn object on which an unknown option was moved from its default."""
    defaults = _unknown_options(_library_class(model.__class__))
    moved = [name for name, value in defaults if repr(getattr(model, name, value)) != repr(value)]
    check_keys(f"This {type(model).__name__}", moved, "")


@cache
def _unknown_options(kind: type) -> list[tuple[str, object]]:
    if not kind.__module__.startswith(("sklearn.", "sksurv.")):
        return []
    for pattern, words in _OPTIONS.items():
        if re.fullmatch(pattern, kind.__name__):
            known = f"{words} {_EVERYWHERE}".split()
            options = inspect.signature(kind).parameters
            return [(name, option.default) for name, option in options.items() if name not in known]
    return []


def release_of(package: str) -> tuple[int, ...]:
    """Return the first two numbers of an imported library's version."""
    return tuple(map(int, re.findall(r"\d+", sys.modules[package].__version__)[:2]))


@cache
def warn_if_untested(package: str) -> None:
    """Warn, once in a process, of a library that is newer than any tested."""
    if package in TESTED and release_of(package) > TESTED[package]:
        tested = ".".join(map(str, TESTED[package]))
        warnings.warn(
            f"{package} {sys.modules[package].__version__} is newer than any release that whytree "
            f"was tested with ({tested}). The model is still checked "
            "against its own predict. Upgrade whytree if you can.",
            stacklevel=2,
        )
