"""Contributions against all subsets of the columns, asking the real model each time."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import whytree
from tests import snapshot
from tests.models import test_libraries
from tests.reasons.test_brute_force import CLASSIFIERS, class_score, shapley_values
from tests.rules import test_soundness

pytestmark = pytest.mark.filterwarnings("ignore")


@cache
def fitted(name):
    [(model, X, y)] = [rest for kind, *rest in snapshot.models() if kind == name]
    return model.fit(X, y), X


def check(found, score, rows, reference, groups=None):
    """Compare a few rows' values with the definition, and every row's sum with its score."""
    groups = groups or {name: [name] for name in rows}
    assert sorted(found.values) == sorted(groups)
    for i in (0, len(rows) - 1):
        values, base = shapley_values(score, rows.iloc[[i]], reference, [*groups.values()])
        room = 2e-5 * max(np.abs(values).max(), abs(base), 1)
        np.testing.assert_allclose(found.values.iloc[i][list(groups)], values, atol=room)
        assert found.base == pytest.approx(base, abs=room)
    np.testing.assert_allclose(found.values.sum(axis=1), score(rows) - found.base, atol=10 * room)
    np.testing.assert_allclose(found.to_frame()["score"], score(rows), atol=10 * room)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(test_soundness.PIPELINES)))
def test_pipelines(seed, name):
    _, X, model, _ = test_soundness.fitted(name, seed, 2 + seed % 2)
    label = model.classes_[1]
    found = whytree.Explainer(model, X).contributions(X, label=label if seed % 2 else None)
    check(found, class_score(model, label), X, X)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers_against_a_reference(name):
    _, X, _, model, _ = test_libraries.fitted(name)
    label = model.classes_[0]
    found = whytree.Explainer(model, X).contributions(X, reference=X[:30], label=label)
    check(found, class_score(model, label), X, X[:30])


@pytest.mark.parametrize(
    ("name", "output", "scale"),
    [("lgbm gamma", None, np.log), ("xgb vectors", 1, np.asarray), ("cat values", 0, np.asarray)],
)
def test_numbers(name, output, scale):
    _, X, _, model, _ = test_libraries.fitted(name)

    def score(frame):
        return scale(model.predict(frame).reshape(len(frame), -1)[:, output or 0])

    check(whytree.Explainer(model, X).contributions(X, output=output), score, X, X)


def test_survival():
    model, X = fitted("plain survival")
    explainer = whytree.Explainer(model, X[:40])

    def surviving(frame):
        return np.array([curve(6) for curve in model.predict_survival_function(frame)])

    check(explainer.contributions(X), model.predict, X, X[:40])
    check(explainer.contributions(X, survival_time=6), surviving, X, X[:40])


def test_concepts():
    model, X = fitted("plain forest")
    found = whytree.Explainer(model, X, concepts=snapshot.CONCEPTS).contributions(X, by="concept")
    check(found, class_score(model, 1), X, X, snapshot.CONCEPTS)


def test_dummies_play_as_one_even_in_a_row_that_breaks_their_group():
    model, X = fitted("plain dummies")
    jobs = [name for name in X if name.startswith("job")]
    rows = pd.concat([X[:5], X[5:6].assign(**dict.fromkeys(jobs, True))])
    groups = {name: [name] for name in snapshot.NUMBERS} | {"job": jobs}
    check(whytree.Explainer(model, X).contributions(rows), class_score(model, 1), rows, X, groups)


@pytest.mark.parametrize(
    ("name", "label"),
    [("plain catboost", 0), ("plain softmax", 2), ("combined vote", 1), ("combined calibrated", 0)],
)
def test_rescaled_values_add_up_to_the_probability_and_are_near_its_own(name, label):
    model, X = fitted(name)
    found = whytree.Explainer(model, X).contributions(X, scale="output", label=label)

    def chance(frame):
        return model.predict_proba(frame)[:, label]

    np.testing.assert_allclose(found.values.sum(axis=1) + found.base, chance(X), atol=1e-5)
    true = [shapley_values(chance, X.iloc[[i]], X[:100], [[c] for c in X])[0] for i in range(12)]
    assert np.abs(found.values[:12].to_numpy() - true).mean() < np.abs(true).mean() / 3
    assert not found.exact
    assert "approximate" in str(found)


def test_rescaling_one_score_keeps_the_signs():
    model, X = fitted("plain catboost")
    explainer = whytree.Explainer(model, X)
    scores = explainer.contributions(X)
    chances = explainer.contributions(X, scale="output")
    assert chances.base == pytest.approx(expit(scores.base))
    assert np.sign(chances.values).equals(np.sign(scores.values))


def test_a_forests_probability_needs_no_rescaling():
    model, X = fitted("plain forest")
    found = whytree.Explainer(model, X).contributions(X, scale="output")
    check(found, class_score(model, 1), X, X)
    assert found.exact
    assert "approximate" not in str(found)
