"""Effects against their definition: set columns in every row, and ask the live model."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import partial_dependence
from sklearn.tree import DecisionTreeRegressor

import whytree
from tests import brute
from tests.models.test_libraries import fitted, gb, hgb, lgbm, xgb

pytestmark = pytest.mark.filterwarnings("ignore")

CLOSE = 2e-5  # of the score's spread, since XGBoost answers in float32
COLUMNS = {"a": ["a"], "b": ["b"], "c": ["c"]}
CONCEPTS = {"outer": ["a", "c"], "inner": ["b"]}


def log_odds(model, X):
    return logit(model.predict_proba(X)[:, 1].astype(float))


def lead_of_last(model, X):
    logs = np.log(model.predict_proba(X).astype(float))
    return logs[:, 2] - logs[:, :2].mean(axis=1)


def log_value(model, X):
    return np.log(model.predict(X).astype(float))


# Each model's score, and the options that ask for it.
SCORES = {
    "gb": (log_odds, {}),
    "hgb": (log_odds, {}),
    "hgb text": (lead_of_last, {"label": 2}),
    "hgb poisson": (log_value, {}),
    "xgb": (log_odds, {}),
    "xgb partitions": (lead_of_last, {"label": 2}),
    "xgb sparse": (log_odds, {}),
    "xgb missing": (lambda model, X: -log_odds(model, X), {"label": 0}),
    "xgb vectors": (lambda model, X: model.predict(X)[:, 1].astype(float), {"output": 1}),
    "lgbm ordered": (lead_of_last, {"label": 3}),
    "lgbm zeros": (log_odds, {}),
    "lgbm gamma": (log_value, {}),
    "lgbm codes": (log_odds, {}),
    "cat": (log_odds, {}),
    "cat statistics": (lead_of_last, {"label": 2}),
    "cat encoded": (log_odds, {}),
    "fixed": (lambda model, X: model.predict_proba(X)[:, 1], {}),
    "forest outputs": (lambda model, X: model.predict_proba(X)[1][:, 2], {"output": 1, "label": 2}),
}


def dependence(score, X, settings):
    """For each row of `settings`, the mean score with those columns set in all of X."""
    blends = X.iloc[np.tile(np.arange(len(X)), len(settings))].reset_index(drop=True)
    for name, values in settings.items():
        blends[name] = values.repeat(len(X)).reset_index(drop=True)
    return score(blends).reshape(len(settings), -1).mean(axis=1) - score(X).mean()


def assert_curves_are_right(effects, score, X, axes):
    for name, values in axes.items():
        expected = dependence(score, X, brute.grid({name: values}, X))
        np.testing.assert_allclose(effects[name].at(values), expected, atol=CLOSE * score(X).std())


def assert_sizes_are_right(effects, score, X, players):
    scores = score(X)
    close = {"abs": CLOSE * scores.std()}
    alone = {name: dependence(score, X, X[columns]) for name, columns in players.items()}
    strengths = {frozenset(pair): size for *pair, size in effects.interactions.to_numpy()}
    variances = {name: values.var() for name, values in alone.items()}
    for first, second in itertools.combinations(players, 2):
        both = dependence(score, X, X[players[first] + players[second]])
        beyond = both - alone[first] - alone[second]
        assert strengths.get(frozenset([first, second]), 0) == pytest.approx(beyond.std(), **close)
        table = effects[first, second]
        mean = np.nansum(table.to_frame() * table.rows) / len(X)
        assert mean == pytest.approx(beyond.mean(), **close)
        variances[first] += beyond.var()
        variances[second] += beyond.var()

    for name in players:
        assert effects.importance[name] == pytest.approx(variances[name] ** 0.5, **close)
        bands = effects[name].to_frame()
        assert bands["effect"] @ bands["rows"] / len(X) == pytest.approx(
            alone[name].mean(), **close
        )
    unexplained = (scores - sum(alone.values())).var() / scores.var()
    assert effects.additive_share == pytest.approx(max(1 - unexplained, 0), abs=CLOSE)


def assert_all_is_right(model, score, X, axes, **options):
    explainer = whytree.Explainer(model, X, concepts=CONCEPTS)
    effects = explainer.effects(**options)
    assert_curves_are_right(effects, score, X, axes)
    assert_sizes_are_right(effects, score, X, COLUMNS)
    some = X.iloc[20:60]
    assert_sizes_are_right(explainer.effects(some, by="concept", **options), score, some, CONCEPTS)


@pytest.mark.parametrize("name", SCORES)
def test_every_library(name):
    _, X, _, model, axes = fitted(name)
    score, options = SCORES[name]
    assert_all_is_right(model, lambda rows: score(model, rows), X, axes, **options)


@pytest.mark.parametrize("time", [None, 9.0])
def test_survival(time):
    forests, util = (pytest.importorskip(f"sksurv.{name}") for name in ("ensemble", "util"))
    rng = np.random.default_rng(0)
    X = brute.small_table(rng, 70, text=None)
    y = util.Surv.from_arrays(rng.random(len(X)) < 0.7, 1.0 + brute.noisy_classes(rng, X, 20))
    model = forests.RandomSurvivalForest(3, random_state=0).fit(X, y)

    def score(rows):
        if time is None:
            return model.predict(rows)
        curves = model.predict_survival_function(rows, return_array=True)
        return curves[:, list(model.unique_times_).index(time)]

    assert_all_is_right(model, score, X, brute.axes_of(X), survival_time=time)


def correlated(rng, rows=400):
    shared = rng.normal(size=(rows, 1))
    return pd.DataFrame(shared + rng.normal(size=(rows, 5)) / 2, columns=list("abcde"))


@pytest.mark.parametrize("model", [RandomForestRegressor(5, random_state=0), gb("Regressor")])
def test_curves_are_those_of_scikit_learn(model):
    X = correlated(np.random.default_rng(0))
    model.fit(X, X.a * X.b + np.sin(X.c))
    effects = whytree.Explainer(model, X).effects()
    for name in X:
        theirs = partial_dependence(model, X, [name], method="brute", grid_resolution=15)
        ours = effects[name].at(theirs["grid_values"][0]) + model.predict(X).mean()
        np.testing.assert_allclose(ours, theirs["average"][0], atol=1e-9)


def test_a_planted_pair_ranks_above_stronger_columns_that_only_add():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (2000, 5)), columns=list("abcde"))
    y = 2 * X.a + 2 * X.c + 1.5 * X.b * X.e + rng.normal(size=len(X)) / 10
    model = lgbm("Regressor", n_estimators=150, learning_rate=0.2, num_leaves=16).fit(X, y)
    effects = whytree.Explainer(model, X).effects()
    pairs = effects.interactions
    assert {pairs["first"][0], pairs["second"][0]} == {"b", "e"}
    assert pairs["strength"][0] > 5 * pairs["strength"][1]
    assert set(effects.importance.index[:2]) == {"a", "c"}


@pytest.mark.parametrize(
    "model",
    [
        xgb("Regressor", max_depth=1, n_estimators=30),
        hgb("Regressor", interaction_cst="no_interactions"),
        DecisionTreeRegressor(random_state=0),  # its paths test several columns, which cancel
    ],
)
def test_an_additive_model_has_no_pairs_also_where_columns_are_correlated(model):
    every = pd.DataFrame(itertools.product([-1.0, 0.0, 1.0], repeat=5), columns=list("abcde"))
    model.fit(every, (every + every**2 / 3) @ [0.7, 1.1, -0.3, 0.2, 0.5])
    X = correlated(np.random.default_rng(0))
    effects = whytree.Explainer(model, X).effects()
    assert effects.interactions.empty
    assert effects.additive_share == pytest.approx(1)
