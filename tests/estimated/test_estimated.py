"""Estimated rules against the real `predict`, on inputs drawn by the documented recipe."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import whytree
from tests import brute
from tests.models import test_combined
from tests.models.test_libraries import encoded, fitted
from whytree._engine.route import sums_by_column, sums_of

pytestmark = pytest.mark.filterwarnings("ignore")


def fresh_draws(X, count, seed=123):
    rng = np.random.default_rng(seed)
    own, share = rng.integers(len(X), size=count), min(0.25, 2 / X.shape[1])
    picks = {
        name: np.where(rng.random(count) < share, rng.integers(len(X), size=count), own)
        for name in X
    }
    return pd.DataFrame(
        {name: X[name].iloc[rows].reset_index(drop=True) for name, rows in picks.items()}
    )


@pytest.fixture(scope="module")
def noisy():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)).round(2), columns=["a", "b", "d"])
    X["c"] = rng.choice([*brute.COLOURS, "pink", "teal"], len(X))
    y = X["a"] + X["b"] ** 2 + (X["c"] == "red") + 0.5 * rng.normal(size=len(X)) > 1
    X.loc[rng.random(len(X)) < 0.1, "a"] = np.nan
    return X, encoded(RandomForestClassifier(10, min_samples_leaf=3, random_state=0)).fit(X, y)


def test_bounds_hold_as_often_as_their_confidence_says(noisy):
    X, model = noisy
    draws = fresh_draws(X, 400_000)  # enough to stand for the distribution itself
    answers, slack = model.predict(draws), []
    for seed in range(12):
        explainer = whytree.Explainer(model, X, random_state=seed)
        for rule in explainer.rules(X.iloc[seed::50], precision=0.9, confidence=0.8):
            assert rule.status == "estimated"
            assert rule.precision_bound >= 0.9
            truth = (answers[rule.covers(draws)] == rule.prediction).mean()
            slack.append(truth - rule.precision_bound)
    wrong = int((np.array(slack) < 0).sum())
    assert binomtest(wrong, len(slack), 0.2, alternative="greater").pvalue > 0.05
    assert np.median(slack) < 0.02  # a bound of 0 would hold too


def check_facts(rule, model, X, row):
    inside = brute.meets(rule.conditions, X)
    assert inside[row]
    assert rule.coverage == inside.mean()
    assert rule.background_precision == brute.keeps(model, X[inside], rule.claim).mean()
    if rule.exception is not None:
        assert brute.meets(rule.conditions, rule.exception).all()
        assert not brute.keeps(model, rule.exception, rule.claim).any()


def test_what_a_rule_reports_is_so(noisy):
    X, model = noisy
    explainer = whytree.Explainer(model, X)
    rules = explainer.rules(X.head(25), precision=0.95)
    for row, rule in enumerate(rules):
        check_facts(rule, model, X, row)
        if rule.exception is not None:
            assert rule.exception_prediction == model.predict(rule.exception)[0]
    assert sum(rule.exception is not None for rule in rules) > 20
    assert list(explainer.rules(X.head(25)[::-1], precision=0.95, n_jobs=2))[::-1] == list(rules)
    proved = explainer.rules(X.head(25))
    assert rules.to_frame()["coverage"].mean() > 1.5 * proved.to_frame()["coverage"].mean()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("xgb partitions", {}),
        ("forest labels", {}),
        ("lgbm gamma", {"tolerance": 1}),
        ("cat values", {"output": 1}),
        ("isotonic", {"between": (0, 0.99)}),
    ],
)
def test_every_task(name, options):
    _, X, _, model, _ = fitted(name)
    draws = fresh_draws(X, 50_000)
    rules = whytree.Explainer(model, X).rules(X.head(3), precision=0.8, **options)
    for row, rule in enumerate(rules):
        check_facts(rule, model, X, row)
        assert brute.keeps(model, draws[rule.covers(draws)], rule.claim).mean() > 0.79


@pytest.mark.parametrize("name", ["isotonic folds", "hard with ties", "averaged with a link"])
def test_several_ensembles_under_one_answer(name):
    _, X, model, _, _ = test_combined.fitted(name)
    rules = whytree.Explainer(model, X).rules(X.head(6), max_conditions=1)
    for row, rule in enumerate(rules):
        check_facts(rule, model, X, row)
        assert rule.exception is not None or rule.background_precision == 1
    assert any(rule.exception is not None for rule in rules)


def test_a_planted_rule_is_found():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 10, (3000, 8))).add_prefix("x")
    model = DecisionTreeClassifier().fit(X, (X["x2"] >= 5) & (X["x6"] <= 3))
    row = X.iloc[0].to_dict() | {"x2": 7, "x6": 1}
    explainer = whytree.Explainer(model, X)
    rule = explainer.rule(row, precision=0.95)
    assert {*map(str, rule.conditions)} == {"x2 is at least 5", "x6 is at most 3"}
    assert rule.exception is None
    capped = explainer.rule(row, precision=0.95, max_conditions=1)
    assert (capped.status, len(capped)) == ("proved", 2)
    assert "max_conditions=1 could be shown to reach a precision of 95%" in str(capped)


def test_a_length_alone_gives_a_rule_that_short_with_a_bound_that_holds(noisy):
    X, model = noisy
    draws = fresh_draws(X, 100_000)
    answers, wrong, rules = model.predict(draws), 0, []
    for row in range(24):  # a seed each, since rules that share draws err together
        explainer, most = whytree.Explainer(model, X, random_state=row), 1 + row % 3
        rules.append(rule := explainer.rule(X.iloc[row], max_conditions=most, confidence=0.8))
        assert rule.status == "estimated"
        assert len(rule) <= most
        check_facts(rule, model, X, row)
        assert rule.base_rate == pytest.approx((answers == rule.prediction).mean(), abs=0.015)
        wrong += (answers[rule.covers(draws)] == rule.prediction).mean() < rule.precision_bound
    assert binomtest(int(wrong), len(rules), 0.2, alternative="greater").pvalue > 0.05
    assert np.mean([rule.precision_bound - rule.base_rate for rule in rules]) > 0.3


def test_a_short_rule_for_a_rare_class_is_about_as_precise_as_any():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (4000, 8))).add_prefix("x")
    model = DecisionTreeClassifier().fit(X, X @ [5, 4, 3, 3, 2, 1, 1, 1] > 16)
    draws = fresh_draws(X, 50_000)
    rare, explainer = model.predict(draws), whytree.Explainer(model, X)
    for _, row in X[model.predict(X)].drop_duplicates().iterrows():
        same = draws == row
        for most in 1, 3:
            rule = explainer.rule(row, max_conditions=most)
            best = max(rare[same[[*c]].all(axis=1)].mean() for c in itertools.combinations(X, most))
            assert rare[rule.covers(draws)].mean() > best - 0.03
            assert rule.base_rate < 0.1
            assert ("usually" in str(rule)) == (rule.precision_bound >= 0.5)
            assert ("then sometimes" in str(rule)) == (rule.precision_bound < 0.5)


def test_with_no_time_fewer_draws_give_a_weaker_bound_and_change_no_later_rule(noisy):
    X, model = noisy
    explainer, row = whytree.Explainer(model, X), X.iloc[0]
    hurried = explainer.rule(row, max_conditions=2, time_limit=0)
    check_facts(hurried, model, X, 0)
    fallback = explainer.rule(row, precision=0.999, time_limit=0)
    assert fallback.status == "proved"
    assert "99.9% in the time" in str(fallback)
    patient = explainer.rule(row, max_conditions=2)
    assert patient == whytree.Explainer(model, X).rule(row, max_conditions=2)
    assert hurried.precision_bound < patient.precision_bound


@pytest.mark.parametrize("name", ["xgb partitions", "forest labels", "lgbm gamma", "cat values"])
def test_sets_of_rows_sum_as_single_rows_do(name):
    _, X, _, model, _ = fitted(name)
    ensemble, rng = whytree.Explainer(model, X)._context.ensemble, np.random.default_rng(0)
    cells = np.array([rng.integers(column.size, size=1100) for column in ensemble.columns])
    found = sums_by_column(ensemble.trees, cells)
    np.testing.assert_array_equal(found, sums_of(ensemble.trees, cells.T))


def test_it_never_passes_for_proved(noisy):
    X, model = noisy
    rules = whytree.Explainer(model, X).rules(X.head(1), precision=0.9)
    for text in (str(rules[0]), rules.to_frame()["rule"].iloc[0]):
        assert "Estimated, not proved" in text
        assert "usually" in text
    stored = json.loads(json.dumps(rules[0].to_dict()))
    assert whytree.Rule.from_dict(stored) == rules[0]
    assert "exception" not in stored
    assert str(whytree.Rule.from_dict(rules[0].to_dict(include_row=True))) == str(rules[0])
    with pytest.raises(whytree.WhytreeError, match="status"):
        whytree.Rule.from_dict(stored | {"status": "proved"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 1}, "leave precision out"),
        ({"precision": 95}, "under 1"),
        ({"precision": 0.9, "confidence": 0}, "confidence"),
        ({"precision": 0.9, "max_conditions": 0}, "max_conditions"),
        ({"confidence": 0.9}, "Give precision or max_conditions"),
    ],
)
def test_bad_options(noisy, options, message):
    with pytest.raises(whytree.WhytreeError, match=message):
        whytree.Explainer(noisy[1], noisy[0]).rule(noisy[0].iloc[0], **options)
