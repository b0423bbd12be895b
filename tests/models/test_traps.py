"""Where the libraries differ from one another, and what is refused."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import whytree
from tests import brute
from tests.models.test_libraries import cat, forest, gb, hgb, lgbm, xgb
from whytree._models.readers import xgboost_reader

pytestmark = pytest.mark.filterwarnings("ignore")


def table(text=None, classes=2, gaps=False):
    rng = np.random.default_rng(1)
    X = brute.small_table(rng, 120, gaps, text)
    return X, brute.noisy_classes(rng, X, classes)


def predictions(model, X, background=None):
    explainer = whytree.Explainer(model, X if background is None else background)
    return [rule.prediction for rule in explainer.rules(X, effort="fast")]


@pytest.mark.parametrize("scale", [1, 1e-6, 1e12])
@pytest.mark.parametrize("make", [gb, hgb, xgb, lgbm, cat])
def test_floats_beside_a_threshold(make, scale):
    x = np.repeat(np.arange(10.0), 4)[:, None] * scale
    model = make().fit(x, x[:, 0] > 4.5 * scale)
    low, high = 4.0 * scale, 5.0 * scale
    while (middle := (low + high) / 2) not in (low, high):
        low, high = (low, middle) if model.predict([[middle]])[0] else (middle, high)
    explainer = whytree.Explainer(model, x)
    for value, other, answer in [(low, high, False), (high, low, True)]:
        rule = explainer.rule([value])
        assert rule.prediction == answer
        assert [*rule.covers(np.array([[value], [other]]))] == [True, False]


@pytest.mark.parametrize("make", [hgb, xgb, lgbm, cat])
def test_gaps_and_infinities_that_training_never_saw(make):
    X, y = table()
    odd = X.mask(np.eye(len(X), 3, dtype=bool)).head(9)
    odd.iloc[3:, 0] = [np.inf, -np.inf, 1e300, -1e300, 1e-36, -1e-35]
    model = make().fit(X, y)
    assert predictions(model, odd, X) == [*model.predict(odd)]


@pytest.mark.parametrize("make", [gb, hgb, xgb, lgbm])
def test_a_model_without_a_split(make):
    X = pd.DataFrame({"a": np.ones(9)})
    model = make("Regressor").fit(X, np.arange(9.0))
    for options in ({}, {"precision": 0.9}):
        rule = whytree.Explainer(model, X).rule(X.iloc[0], **options)
        assert (len(rule), rule.prediction) == (0, model.predict(X)[0])


def test_early_stopping_follows_each_class_of_xgboost():
    X, y = table()
    model = xgb("Regressor", n_estimators=40, early_stopping_rounds=3)
    model.fit(X, y, eval_set=[(X, 1 - y)], verbose=False)
    booster = model.get_booster()
    assert predictions(model, X) == [*model.predict(X)]
    assert predictions(booster, X) == [*booster.inplace_predict(X)] != [*model.predict(X)]


def test_early_stopping_in_lightgbm():
    X, y = table()
    data, stop = lightgbm.Dataset(X, y), [lightgbm.early_stopping(3, verbose=False)]
    held = [lightgbm.Dataset(X, 1 - y, reference=data)]
    booster = lightgbm.train(
        {"verbose": -1}, data, 40, held, callbacks=stop, keep_training_booster=True
    )
    assert booster.best_iteration < booster.num_trees()
    assert predictions(booster, X) == [*booster.predict(X)]


@pytest.mark.parametrize("classes", [2, 3])
def test_native_boosters_answer_with_the_likeliest_class(classes):
    X, y = table("category", classes)
    for model, native in [
        (xgb(), lambda model: model.get_booster()),
        (lgbm(), lambda model: model.booster_),
    ]:
        assert predictions(native(model.fit(X, y)), X) == [*model.predict(X)]
    loss = "Logloss" if classes == 2 else "MultiClass"
    plain = catboost.CatBoost(cat(cat_features=["c"], loss_function=loss).get_params()).fit(X, y)
    assert predictions(plain, X) == [*plain.predict(X, "Class").ravel()]


def test_a_native_booster_can_end_a_pipeline():
    X, y = table()
    model = make_pipeline(StandardScaler(), lgbm()).fit(X, y)
    assert predictions(make_pipeline(model[0], model[1].booster_), X) == [*model.predict(X)]


def test_lightgbm_columns_are_matched_by_name():
    X, y = table()
    X = X.rename(columns={"a": "age (years)"})
    model = lgbm().fit(X, y)
    assert predictions(model, X.iloc[:, ::-1]) == [*model.predict(X)]
    rules = whytree.Explainer(model, X).rules(X)
    assert "age (years)" in {condition.feature for rule in rules for condition in rule.conditions}


@pytest.mark.parametrize("levels", [["é", "zèbre", "a", "ß"], [40, 7, 9, -2]])
@pytest.mark.parametrize("make", [hgb, xgb, lgbm, lambda: cat(cat_features=["c"])])
def test_unusual_category_names(make, levels):
    X, y = table("str")
    X["c"] = X["c"].map(dict(zip(brute.COLOURS, levels, strict=True))).astype("category")
    model = make().fit(X, y)
    assert predictions(model, X) == [*model.predict(X)]


def test_categories_given_as_codes():
    X, y = table()
    X = X.to_numpy()
    for model in (xgb(feature_types=["q", "q", "c"]), lgbm(categorical_feature=[2])):
        assert predictions(model.fit(X, y), X) == [*model.predict(X)]
        with pytest.raises(whytree.WhytreeError, match="has not seen"):
            whytree.Explainer(model, X).rule([1, 0, 1.5])


def test_xgboost_rules_say_that_unknown_categories_are_left_out():
    X, y = table("category")
    explainer = whytree.Explainer(xgb().fit(X, y), X)
    assert "leaves out unknown categories in: c" in str(explainer.rule(X.iloc[0]))
    with pytest.raises(whytree.WhytreeError, match="'c' holds 'mauve'"):
        explainer.rule({"a": 1, "b": 0, "c": "mauve"})


def test_many_float32_sums_of_large_numbers():
    X, y = table()
    model = xgb("Regressor", n_estimators=300).fit(X, 1e5 + 1e3 * y)
    explainer, axes = whytree.Explainer(model, X), brute.axes_of(X)
    lower = float(model.predict(X)[0]) - 0.01
    brute.check_rules(explainer, model, X, axes, [0], between=(lower, None))


@pytest.mark.parametrize(
    ("model", "text", "classes", "message"),
    [
        (AdaBoostClassifier(forest(), n_estimators=2), None, 2, "AdaBoostClassifier.*ConceptTree"),
        (gb("Regressor", init=LinearRegression()), None, 2, "LinearRegression.*default init"),
        (xgboost.XGBClassifier(booster="gblinear"), None, 2, "linear.*gbtree"),
        (lgbm(linear_tree=True), None, 2, "linear_tree=False"),
        (lgbm(objective="multiclassova"), None, 3, "multiclassova"),
        (lgbm(pred_early_stop=True), None, 2, "pred_early_stop"),
        (cat("Regressor", loss_function="RMSEWithUncertainty"), None, 2, "RMSEWithUncertainty"),
        (GridSearchCV(forest(), {"max_depth": [1]}, cv=2, refit=False), None, 2, "refit=True"),
    ],
)
def test_refusals_name_the_cause(model, text, classes, message):
    X, y = table(text, classes)
    with pytest.raises(whytree.WhytreeError, match=message):
        whytree.Explainer(model.fit(X, y), X)


@pytest.mark.parametrize("model", [gb(), hgb(), xgb(), lgbm(), cat(), CalibratedClassifierCV()])
def test_unfitted_models(model):
    with pytest.raises(whytree.WhytreeError, match="not fitted"):
        whytree.Explainer(model, table()[0])


def test_backgrounds_of_other_types_are_refused():
    X, y = table("category")
    for model in (xgb(), lgbm()):
        with pytest.raises(whytree.WhytreeError, match=r"categor|'c'"):
            whytree.Explainer(model.fit(X, y), X.astype({"c": str}))
    X = X.astype({"c": str})
    with pytest.raises(whytree.WhytreeError, match="lacks a category of 'c'"):
        whytree.Explainer(cat(cat_features=["c"], iterations=30).fit(X, y), X.head(1))


def test_a_library_that_compares_otherwise_is_refused(monkeypatch):
    tree = xgboost_reader._tree

    def at_most(stored, weight):  # x <= t in place of x < t
        found = tree(stored, weight)
        return found | {"threshold": np.nextafter(found["threshold"], np.inf)}

    X, y = table()
    model, beside = xgb().fit(X, y), X + 0.01  # no background row lies on a threshold
    monkeypatch.setattr(xgboost_reader, "_tree", at_most)
    with pytest.raises(whytree.WhytreeError, match="other raw scores"):
        whytree.Explainer(model, beside)
