"""Sums of trees under other names, and transformed targets, against the real `predict`."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn import ensemble, preprocessing
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import whytree
from tests import brute

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def light():
    return LGBMRegressor(n_estimators=4, min_child_samples=3, min_data_in_bin=1, verbose=-1)


def extreme():
    return XGBRegressor(n_estimators=3, max_depth=2)


def through(regressor, **way):
    return TransformedTargetRegressor(regressor, **way)


def optional(package, name, **options):
    return lambda: getattr(pytest.importorskip(f"{package}.ensemble"), name)(**FEW, **options)


FEW = {"n_estimators": 4, "random_state": 0}
LOG, LOG1P = {"func": np.log, "inverse_func": np.exp}, {"func": np.log1p, "inverse_func": np.expm1}
# Each model, and its number of classes: 0 for numbers, and None for survival.
MODELS = {
    "AdaBoost": (
        lambda: ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), **FEW),
        2,
    ),
    "AdaBoost, three classes": (lambda: ensemble.AdaBoostClassifier(**FEW), 3),
    "AdaBoost's median": (lambda: ensemble.AdaBoostRegressor(**FEW), 0),
    "bags": (lambda: ensemble.BaggingClassifier(max_features=2, max_samples=6, **FEW), 3),
    "bags of numbers": (
        lambda: ensemble.BaggingRegressor(
            DecisionTreeRegressor(max_depth=3), bootstrap_features=True, **FEW
        ),
        0,
    ),
    "isolation": (lambda: ensemble.IsolationForest(max_samples=8, contamination=0.3, **FEW), 2),
    "isolation on some columns": (
        lambda: ensemble.IsolationForest(max_samples=8, max_features=2, **FEW),
        2,
    ),
    "balanced forest": (optional("imblearn", "BalancedRandomForestClassifier"), 2),
    "balanced bags": (optional("imblearn", "BalancedBaggingClassifier"), 2),
    "boosted hazards": (
        optional("sksurv", "GradientBoostingSurvivalAnalysis", dropout_rate=0.3),
        None,
    ),
    "boosted times": (optional("sksurv", "GradientBoostingSurvivalAnalysis", loss="squared"), None),
    "log": (lambda: through(extreme(), **LOG), 0),
    "log1p": (lambda: through(light(), **LOG1P), 0),
    "scaled": (lambda: through(extreme(), transformer=preprocessing.StandardScaler()), 0),
    "power": (lambda: through(light(), transformer=preprocessing.PowerTransformer()), 0),
    "quantiles": (
        lambda: through(light(), transformer=preprocessing.QuantileTransformer(n_quantiles=9)),
        0,
    ),
    "log of an average": (
        lambda: through(ensemble.VotingRegressor([("l", light()), ("x", extreme())]), **LOG),
        0,
    ),
}


def fitted(name):
    rng = np.random.default_rng(len(name))
    X, (make, classes) = brute.small_table(rng, text=None, gaps=False), MODELS[name]
    y = brute.noisy_classes(rng, X, classes) if classes else np.exp(brute.noisy_score(rng, X) / 4)
    if classes is None:
        y = np.rec.fromarrays([rng.random(len(X)) < 0.8, y], names="event,time")
    model = make().fit(X, y)
    cuts = {"b": [-1e-9, 1e-9]}
    if name.startswith("isolation"):  # its thresholds are drawn at random
        drawn = [t for tree in model.estimators_ for t in tree.tree_.threshold]
        cuts = {n: [t for t in drawn if X[n].min() < t < X[n].max()] for n in X}
    return rng, X, model, brute.axes_of(X, missing=False, cuts=cuts), classes


@pytest.mark.parametrize("name", MODELS)
def test_rules_and_verdicts(name):
    rng, X, model, axes, classes = fitted(name)
    explainer, answers = whytree.Explainer(model, X), model.predict(X)
    rules = explainer.rules(X[:4])
    assert np.allclose([rule.prediction for rule in rules], answers[:4])
    for rule in rules:
        brute.assert_rule_is_true(model, rule, axes, X)

    def claim(rng):
        answer = rng.choice(answers)
        return {"prediction": answer} if classes else {"between": (answer - 1e-3, None)}

    brute.check_verdicts(explainer, model, X, axes, rng, claim, 5)


def test_an_anomaly_has_a_reason():
    X = np.random.default_rng(0).normal(size=(300, 3))
    explainer = whytree.Explainer(
        ensemble.IsolationForest(n_estimators=30, contamination=0.05, random_state=0).fit(X), X
    )
    reason = explainer.reason([1.0, 9.0, 1.5])
    assert (reason.prediction, reason.factors[0].feature) == (-1, "x1")
    assert '"anomaly"' in str(reason)


def test_a_change_is_in_the_targets_own_units():
    _, X, model, *_ = fitted("log")
    answers = model.predict(X)
    goal = float(np.median(answers))
    change = whytree.Explainer(model, X).counterfactual(
        X.iloc[answers.argmin()], between=(goal, None)
    )
    assert change.prediction == model.predict(change.row)[0] >= goal


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (
            through(light(), func=np.negative, inverse_func=np.negative),
            "sklearn.FunctionTransformer",
        ),
        (ensemble.BaggingRegressor(light(), 2), "lightgbm.LGBMRegressor"),
        (LinearRegression(), "sklearn.LinearRegression"),
    ],
)
def test_a_refusal_names_the_class_and_a_remedy_that_works(model, named):
    X = brute.small_table(np.random.default_rng(0), text=None, gaps=False)
    model.fit(X, X.a + 1)
    with pytest.raises(whytree.WhytreeError, match=named) as refusal:
        whytree.Explainer(model, X)
    remedy = str(refusal.value).rpartition(": ")[2].rstrip(".")
    names = {"Explainer": whytree.Explainer, "ConceptTree": whytree.ConceptTree}
    assert isinstance(eval(remedy, names | {"model": model, "X": X}), tuple(names.values()))
