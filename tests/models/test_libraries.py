"""Every library and task against brute force with the real `predict`."""

import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import whytree
from tests import brute

pytestmark = pytest.mark.filterwarnings("ignore")

TARGETS = {
    "binary": lambda rng, X: brute.noisy_classes(rng, X),
    "words": lambda rng, X: np.array(["no", "yes"])[brute.noisy_classes(rng, X)],
    "three": lambda rng, X: brute.noisy_classes(rng, X, 3),
    "from one": lambda rng, X: brute.noisy_classes(rng, X, 3) + 1,
    "labels": lambda rng, X: np.column_stack([brute.noisy_classes(rng, X) for _ in range(3)]),
    "outputs": lambda rng, X: np.column_stack([brute.noisy_classes(rng, X, k) for k in (2, 3)]),
    "value": lambda rng, X: 1e5 + 1e4 * brute.noisy_score(rng, X),
    "count": lambda rng, X: brute.noisy_classes(rng, X, 9) + 1.0,
    "values": lambda rng, X: np.column_stack([brute.noisy_score(rng, X) for _ in range(2)]),
}


def xgb(kind="Classifier", **options):
    options = {"n_estimators": 5, "max_depth": 3, "enable_categorical": True, **options}
    return getattr(xgboost, f"XGB{kind}")(n_jobs=1, **options)


def lgbm(kind="Classifier", **options):
    small = {"min_child_samples": 3, "min_data_per_group": 2, "min_data_in_bin": 1, "cat_smooth": 1}
    options = {"n_estimators": 5, "num_leaves": 6, "learning_rate": 0.5, **small, **options}
    return getattr(lightgbm, f"LGBM{kind}")(n_jobs=1, verbose=-1, **options)


def cat(kind="Classifier", **options):
    options = {"iterations": 5, "depth": 4, "one_hot_max_size": 9, **options}
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return getattr(catboost, f"CatBoost{kind}")(**quiet, **options)


def gb(kind="Classifier", **options):
    return getattr(ensemble, f"GradientBoosting{kind}")(n_estimators=5, random_state=0, **options)


def hgb(kind="Classifier", **options):
    options = {"max_iter": 5, "min_samples_leaf": 3, "max_leaf_nodes": 6, **options}
    return getattr(ensemble, f"HistGradientBoosting{kind}")(learning_rate=0.5, **options)


def forest(**options):
    return ensemble.RandomForestClassifier(6, random_state=0, **options)


def encoded(model, encoder=None, sparse=0.0):
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    steps = (StandardScaler(with_mean=False), ["a"]), ("passthrough", ["b"]), (encoder, ["c"])
    return make_pipeline(make_column_transformer(*steps, sparse_threshold=sparse), model)


def calibrated(model, method):
    return CalibratedClassifierCV(model, method=method, ensemble=False, cv=2)


CODES = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
ORDERED = pd.CategoricalDtype(brute.COLOURS, ordered=True)
RF = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
# The model, its target, and the type of column c.
COMBINING = {"one_hot_max_size": 1, "max_ctr_complexity": 3, "model_size_reg": 0, "iterations": 9}
MODELS = {
    "gb": (gb(), "words", None),
    "gb exponential": (gb(loss="exponential"), "binary", None),
    "gb three": (gb(), "from one", None),
    "gb stopped": (gb("Regressor", loss="huber", n_iter_no_change=1, tol=1e7), "value", None),
    "hgb": (hgb(), "words", "category"),
    "hgb text": (hgb(categorical_features=["c"]), "three", object),
    "hgb poisson": (hgb("Regressor", loss="poisson"), "count", None),
    "xgb": (xgb(), "binary", "category"),
    "xgb partitions": (xgb(max_cat_to_onehot=1), "three", "category"),
    "xgb softmax": (xgb(objective="multi:softmax"), "three", None),
    "xgb dart": (xgb(booster="dart", rate_drop=0.5), "binary", None),
    "xgb forest": (xgb("RFRegressor"), "value", None),
    "xgb tweedie": (xgb("Regressor", objective="reg:tweedie"), "count", "category"),
    "xgb logitraw": (xgb(objective="binary:logitraw"), "binary", None),
    "xgb hinge": (xgb(objective="binary:hinge"), "binary", None),
    "xgb labels": (xgb(), "labels", None),
    "xgb vectors": (xgb("Regressor", multi_strategy="multi_output_tree"), "values", None),
    "xgb missing": (xgb(missing=1.0), "binary", None),
    "xgb sparse": (encoded(xgb(), sparse=1.0), "binary", "str"),
    "lgbm": (lgbm(sigmoid=0.7), "words", "category"),
    "lgbm ordered": (lgbm(), "from one", ORDERED),
    "lgbm zeros": (lgbm(zero_as_missing=True), "binary", None),
    "lgbm no missing": (lgbm(use_missing=False, boosting_type="dart"), "binary", None),
    "lgbm forest": (lgbm(**RF), "binary", None),
    "lgbm sqrt": (lgbm("Regressor", reg_sqrt=True), "value", None),
    "lgbm gamma": (lgbm("Regressor", objective="gamma"), "count", "category"),
    "lgbm codes": (encoded(lgbm(categorical_feature=[2]), CODES), "binary", "str"),
    "cat": (cat(cat_features=["c"]), "words", "str"),
    "cat nested": (cat(cat_features=["c"], grow_policy="Lossguide"), "from one", "category"),
    "cat statistics": (cat(cat_features=["c"], **COMBINING), "three", "str"),
    "cat high gaps": (cat(nan_mode="Max"), "binary", None),
    "cat labels": (cat(loss_function="MultiLogloss"), "labels", None),
    "cat poisson": (cat("Regressor", loss_function="Poisson", learning_rate=0.1), "count", None),
    "cat values": (cat("Regressor", loss_function="MultiRMSE"), "values", None),
    "cat encoded": (encoded(cat()), "binary", "str"),
    "forest labels": (forest(), "labels", None),
    "forest outputs": (forest(min_samples_leaf=3), "outputs", None),
    "search": (GridSearchCV(encoded(xgb()), {"xgbclassifier__eta": [0.5]}, cv=2), "binary", "str"),
    "fixed": (FixedThresholdClassifier(forest(), threshold=1 / 3), "words", None),
    "fixed first": (FixedThresholdClassifier(xgb(), threshold=0.4, pos_label=0), "binary", None),
    "fixed margin": (
        FixedThresholdClassifier(hgb(), pos_label="no", response_method="decision_function"),
        "words",
        None,
    ),
    "tuned": (TunedThresholdClassifierCV(encoded(lgbm()), cv=2), "binary", "str"),
    "sigmoid": (calibrated(encoded(forest()), "sigmoid"), "words", "str"),
    "sigmoid xgb": (calibrated(xgb(), "sigmoid"), "binary", None),
    "isotonic": (calibrated(forest(), "isotonic"), "binary", None),
    "isotonic margin": (encoded(calibrated(hgb(), "isotonic")), "binary", "str"),
    "isotonic xgb": (calibrated(xgb(), "isotonic"), "binary", None),
    "temperature": (calibrated(forest(), "temperature"), "binary", None),
    "temperature margin": (calibrated(gb(), "temperature"), "binary", None),
}


def fitted(name):
    model, target, text = MODELS[name]
    rng = np.random.default_rng(len(name))
    gaps = not (name.startswith("gb") or name == "temperature margin")
    X = brute.small_table(rng, 90, gaps, text)
    names = name.startswith("cat") and text is not None and "encoded" not in name
    if names:  # CatBoost takes no missing category
        X["c"] = X["c"].fillna("red")
    closed = names or (name.startswith("xgb") and text == "category")
    axes = brute.axes_of(X, missing=gaps, unseen=not closed)
    axes["c"] = axes["c"][:-1] if names else axes["c"]
    y = TARGETS[target](rng, X)
    return rng, X, y, model.fit(X, y), axes


@pytest.mark.parametrize("name", MODELS)
def test_rules_and_verdicts(name):
    rng, X, y, model, axes = fitted(name)
    explainer = pickle.loads(pickle.dumps(whytree.Explainer(model, X)))
    rules, answers = explainer.rules(X, effort="fast"), model.predict(X).reshape(len(X), -1)
    found = np.array([rule.prediction for rule in rules]).reshape(answers.shape)
    brute.check_rules(explainer, model, X, axes, range(2))
    if y.dtype.kind == "f":
        np.testing.assert_allclose(found, answers, rtol=1e-6)
        brute.check_rules(explainer, model, X, axes, [2], tolerance=0)
        limits = {"between": (None, float(np.median(answers[:, 0]))), "output": 0}
        brute.check_verdicts(explainer, model, X, axes, rng, lambda r: limits, 5)
    else:
        np.testing.assert_array_equal(found, answers)
        claim = {"prediction": answers[0, 0], "output": 0}
        brute.check_verdicts(explainer, model, X, axes, rng, lambda r: claim, 5)


@pytest.mark.parametrize(
    "name", ["gb exponential", "xgb", "lgbm forest", "cat", "isotonic", "sigmoid xgb", "fixed"]
)
def test_probabilities(name):
    rng, X, _, model, axes = fitted(name)
    explainer, shares = whytree.Explainer(model, X), model.predict_proba(X).astype(float)
    for index, label in enumerate(model.classes_):
        share = shares[index, index]
        for between in [(share, 1), (0, min(share + 0.1, 1))]:
            brute.check_rules(explainer, model, X, axes, [index], between=between, label=label)
    brute.check_verdicts(explainer, model, X, axes, rng, lambda r: {"between": (0.3, 0.8)}, 3)
    explainer = whytree.Explainer(model, X, decision_threshold=shares[0, 1])
    brute.check_rules(explainer, model, X, axes, range(2))


@pytest.mark.parametrize("low_memory", [False, True])
@pytest.mark.parametrize("kind", ["RandomSurvivalForest", "ExtraSurvivalTrees"])
def test_survival(kind, low_memory):
    forests, util = (pytest.importorskip(f"sksurv.{name}") for name in ("ensemble", "util"))
    rng = np.random.default_rng(0)
    X = brute.small_table(rng, 80, kind == "RandomSurvivalForest", None)
    y = util.Surv.from_arrays(rng.random(len(X)) < 0.7, 1.0 + brute.noisy_classes(rng, X, 20))
    model = getattr(forests, kind)(3, max_depth=2, low_memory=low_memory, random_state=0).fit(X, y)
    trees = [estimator.tree_ for estimator in model.estimators_]
    cuts = {
        name: [t for tree in trees for t in tree.threshold[tree.feature == i] if t < np.inf]
        for i, name in enumerate(X)
    }
    explainer, axes = whytree.Explainer(model, X), brute.axes_of(X, cuts=cuts)
    assert explainer.rule(X.iloc[0]).prediction == pytest.approx(model.predict(X)[0], rel=1e-12)
    brute.check_rules(explainer, model, X, axes, [0])
    brute.check_rules(explainer, model, X, axes, [1], tolerance=1e-9)
    with pytest.raises(whytree.WhytreeError, match="Leave some room"):
        explainer.rule(X.iloc[1], tolerance=0)
    if low_memory:
        with pytest.raises(whytree.WhytreeError, match="low_memory"):
            explainer.rule(X.iloc[0], survival_time=5)
        return
    for time in (0.5, 7, 7.5):
        share = model.predict_survival_function(X)[0](time)
        assert explainer.rule(X.iloc[0], survival_time=time).prediction == share
    brute.check_rules(explainer, model, X, axes, [0], survival_time=7.5, between=(share, None))
    claim = {"survival_time": 7, "between": (0.6, None)}
    brute.check_verdicts(explainer, model, X, axes, rng, lambda r: claim, 3)


def test_a_frozen_model_can_be_calibrated():
    _, X, y, model, axes = fitted("lgbm")
    model = CalibratedClassifierCV(FrozenEstimator(model)).fit(X, y)
    brute.check_rules(whytree.Explainer(model, X), model, X, axes)


def test_catboost_keeps_its_own_threshold():
    _, X, _, model, axes = fitted("cat high gaps")
    model = model.copy()
    model.set_probability_threshold(float(np.quantile(model.predict_proba(X)[:, 1], 0.8)))
    explainer = whytree.Explainer(model, X)
    assert [rule.prediction for rule in explainer.rules(X, effort="fast")] == [*model.predict(X)]
    brute.check_rules(explainer, model, X, axes)
