"""Whole weights act as repeated rows, and fractions as brute force says."""

import json
import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier

import whytree
from whytree._engine import shapley
from whytree._explainer import context_of
from whytree._proofs.draws import Pools
from whytree.exceptions import InputError

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.integers(0, 30, 150), "b": rng.normal(size=150).round(2)})
X["c"] = rng.integers(0, 2, 150)
Y = X["a"] / 10 + X["b"] * X["c"] + rng.normal(size=150) / 4
WHOLE = pd.Series(rng.integers(0, 4, 150) * (1 + 2 * (X["a"] > 20)), name="exposure")
FRACTIONS = rng.random(150) * np.exp(X["b"].to_numpy())


@pytest.fixture(scope="module")
def regressor():
    return GradientBoostingRegressor(n_estimators=8, learning_rate=0.4, random_state=0).fit(X, Y)


@pytest.fixture(scope="module", params=["number", "class"])
def pair(request, regressor):
    forest = RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, Y > 1.5)
    model = regressor if request.param == "number" else forest
    repeated = X.loc[X.index.repeat(WHOLE)]
    return whytree.Explainer(model, X, sample_weight=WHOLE), whytree.Explainer(model, repeated)


def test_reasons_are_those_of_repeated_rows(pair):
    for ours, theirs in zip(*(one.reasons(X[:25]) for one in pair), strict=True):
        assert ours.reference_prediction == pytest.approx(theirs.reference_prediction)
        assert ours.reference_rows <= np.count_nonzero(WHOLE)
        for factor, same in zip(ours.factors, theirs.factors, strict=True):
            assert factor._standing == same._standing
            assert factor.contribution == pytest.approx(same.contribution)


def test_effects_are_those_of_repeated_rows(pair):
    ours, theirs = (one.effects() for one in pair)
    pd.testing.assert_series_equal(ours.importance, theirs.importance)
    assert ours.additive_share == pytest.approx(theirs.additive_share)
    pd.testing.assert_frame_equal(ours["b", "c"].to_frame(), theirs["b", "c"].to_frame())
    for name in X:
        table, same = ours[name].to_frame(), theirs[name].to_frame()
        pd.testing.assert_frame_equal(table[["effect", "mean"]], same[["effect", "mean"]])
        np.testing.assert_allclose(table["share"], same["rows"] / WHOLE.sum())
        assert table["rows"].sum() == np.count_nonzero(WHOLE)


def test_draws_pictures_and_rescaled_values_are_those_of_repeated_rows(pair):
    ours, theirs = map(context_of, pair)
    draws = [
        [column.uppers[cells] for column, cells in zip(one.ensemble.columns, drawn, strict=True)]
        for one, drawn in ((one, Pools.of(one).certify.cells) for one in (ours, theirs))
    ]
    np.testing.assert_array_equal(*draws)
    assert ours.distributions["a"] == theirs.distributions["a"]
    ours, theirs = (one.contributions(X[:5], scale="output") for one in pair)
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame())


def test_coverage_is_a_share_of_the_weights(pair):
    explainer = pair[0]
    row = X.iloc[0]
    estimated = explainer.rule(row, precision=0.8)
    proofs = [one.sufficient for one in explainer.reasons(X[:5]) if one.sufficient]
    for rule in [estimated, *explainer.rules(X[:5], effort="fast"), *proofs]:
        assert rule.coverage == pytest.approx(np.average(rule.covers(X), weights=WHOLE))
        loaded = whytree.Rule.from_dict(json.loads(json.dumps(rule.to_dict())))
        assert "of the background rows by exposure" in str(loaded)


def mean_with(model, values):
    return np.average(model.predict(X.assign(**values)), weights=FRACTIONS)


@pytest.mark.parametrize("way", ["tally", "no room", "walk"])
def test_fractions_give_the_shapley_values_of_brute_force(regressor, way, monkeypatch):
    if way == "no room":
        monkeypatch.setattr(shapley.Tally, "of", lambda *_: None)
    if way == "walk":
        monkeypatch.setattr(shapley, "MOST_PLAYERS", 0)
    row = X.iloc[3]
    expected = dict.fromkeys(X, 0.0)
    for name in X:
        for size in range(3):
            for known in combinations(X.columns.drop(name), size):
                gain = mean_with(regressor, row[[*known, name]])
                gain -= mean_with(regressor, row[[*known]])
                expected[name] += gain / (3 * math.comb(2, size))
    found = whytree.Explainer(regressor, X, sample_weight=FRACTIONS).contributions(X[3:4])
    assert found.values.iloc[0].to_dict() == pytest.approx(expected, abs=1e-7)
    assert found.base == pytest.approx(mean_with(regressor, {}), abs=1e-7)
    assert found.exact


def test_fractions_give_the_partial_dependence_of_brute_force(regressor):
    effects = whytree.Explainer(regressor, X, sample_weight=FRACTIONS).effects()
    expected = [mean_with(regressor, {"b": b}) - mean_with(regressor, {}) for b in (-1, 0, 1)]
    assert effects["b"].at([-1, 0, 1]) == pytest.approx(expected, abs=1e-7)
    assert str(type(effects).from_dict(effects.to_dict())) == str(effects)


def test_a_sample_is_drawn_by_weight():
    sizes = np.repeat([1000, 9000], 5000)
    rows, times = shapley.seeded_sample(len(sizes), 2000, sizes)
    assert np.average(rows >= 5000, weights=times) == pytest.approx(0.9, abs=0.02)


def test_sentences_say_which_rows_are_weighted(regressor):
    explainer = whytree.Explainer(regressor, X, sample_weight=WHOLE)
    row = X.iloc[0]
    for result in explainer.reason(row), explainer.contributions(X), explainer.effects():
        assert "by exposure" in str(result)
    for result in [
        explainer.reason(row, reference=X),
        explainer.contributions(X, reference=X),
        explainer.effects(X),
        explainer.difference(X[:50], X[50:]),
    ]:
        assert "by exposure" not in str(result)
        assert "passed all count alike" in str(result)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (WHOLE.where(X.index != 7, -1), "row 7 has -1"),
        (WHOLE.where(X.index != 7), "row 7 has nan"),
        (WHOLE[1:], "each of the 150 background rows"),
        (WHOLE[::-1], "another index"),
        (0 * WHOLE, "0 in every row"),
        ("exposure", "a number for each"),
    ],
)
def test_bad_weights_are_refused(regressor, weights, message):
    with pytest.raises(InputError, match=message):
        whytree.Explainer(regressor, X, sample_weight=weights)
