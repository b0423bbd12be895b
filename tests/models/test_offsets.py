"""With an offset, whytree answers as each library does when it is given one."""

import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import whytree
from whytree.exceptions import WhytreeError

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.integers(0, 30, 200), "b": rng.normal(size=200).round(2)})
Y = rng.poisson(np.exp(X["a"] / 20 + X["b"] / 2 - 1))
OFFSET = -0.7
EACH = np.full(len(X), OFFSET)
XGB = {"n_estimators": 4, "max_depth": 2, "n_jobs": 1}
LGBM = {"n_estimators": 4, "num_leaves": 4, "learning_rate": 0.5, "n_jobs": 1, "verbose": -1}
CAT = {"iterations": 4, "depth": 2, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


def xgb(*steps, **options):
    model = make_pipeline(*steps, xgboost.XGBRegressor(objective="count:poisson", **XGB, **options))
    return model.fit(X, Y), model.predict(X, base_margin=EACH)


def xgb_booster():
    model = xgboost.XGBClassifier(**XGB).fit(X, Y > 0).get_booster()
    return model, model.predict(xgboost.DMatrix(X, base_margin=EACH)) > 0.5


def lgbm():
    model = lightgbm.LGBMRegressor(objective="poisson", **LGBM).fit(X, Y, init_score=EACH)
    return model.booster_, np.exp(model.predict(X, raw_score=True) + OFFSET)


def lgbm_classes():
    model = lightgbm.LGBMClassifier(**LGBM).fit(X, np.where(Y > 0, "yes", "no"), init_score=EACH)
    return model, np.where(expit(model.predict(X, raw_score=True) + OFFSET) > 0.5, "yes", "no")


def cat():
    model = catboost.CatBoostRegressor(loss_function="Poisson", **CAT).fit(X, Y, baseline=EACH)
    return model, np.exp(model.predict(X, "RawFormulaVal") + OFFSET)


MODELS = {
    "XGBoost behind a scaler": lambda: xgb(StandardScaler()),
    "XGBoost behind derived columns": lambda: xgb(PCA()),
    "XGBoost's Booster": xgb_booster,
    "LightGBM's Booster": lgbm,
    "LightGBM's classes": lgbm_classes,
    "CatBoost": cat,
}


@pytest.mark.parametrize("name", MODELS)
def test_answers_and_proofs_are_the_librarys_with_that_offset(name):
    model, expected = MODELS[name]()
    explainer = pickle.loads(pickle.dumps(whytree.Explainer(model, X, offset=OFFSET)))
    for rule, own in zip(explainer.rules(X[:10]), expected, strict=False):
        covered = expected[rule.covers(X)]
        if expected.dtype.kind != "f":
            assert {rule.prediction} == {own} == set(covered)
            continue
        [promise] = rule.claim.promises
        assert rule.prediction == pytest.approx(own, rel=1e-5)
        assert promise.lower <= covered.min() <= covered.max() <= promise.upper


def test_every_result_says_so_once_and_the_fingerprint_differs():
    model, _ = xgb()
    plain, zero, explainer = (whytree.Explainer(model, X, offset=x) for x in (None, 0, np.log(0.5)))
    assert len({plain.fingerprint, zero.fingerprint, explainer.fingerprint}) == 3
    row = X.iloc[0]
    for result in [
        explainer.reason(row),
        explainer.rule(row),
        explainer.rule(row, precision=0.8),
        explainer.counterfactual(row, between=(0.5, None)),
        explainer.what_if(row),
        explainer.contributions(X),
        explainer.effects(),
        explainer.difference(X[:50], X[50:]),
        explainer.verify_monotone("a", "increasing"),
        explainer.influence("a"),
        explainer.stability(row),
        explainer.segments(X, between=(0.5, None)),
        plain.compare(explainer, X),
    ]:
        for text in str(result), str(type(result).from_dict(result.to_dict())):
            assert text.count("an offset of -0.6931, as for an exposure of 0.5") == 1, text


def test_a_model_that_takes_none_is_refused():
    boosted = xgboost.XGBRegressor(**XGB)
    for model, message in [
        (RandomForestRegressor(2, max_depth=2).fit(X, Y), "takes no offset"),
        (VotingRegressor([("a", boosted), ("b", boosted)]).fit(X, Y), "among several"),
        (xgboost.XGBClassifier(**XGB).fit(X, Y.clip(0, 2)), "several scores"),
        (xgb(booster="dart", rate_drop=0.5)[0], "With dart"),
    ]:
        with pytest.raises(WhytreeError, match=message):
            whytree.Explainer(model, X, offset=0.0)


@pytest.mark.parametrize(("offset", "message"), [(EACH, "a finite number"), (365, "logarithm")])
def test_a_bad_offset_is_refused(offset, message):
    with pytest.raises(WhytreeError, match=message):
        whytree.Explainer(xgb()[0], X, offset=offset)
