"""Partial dependence from counts at the leaves, against setting cells in every row."""

import itertools

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

import whytree
from whytree._engine import dependence
from whytree._engine.dependence import Dependence
from whytree._engine.route import sums_of


def ensemble_of(model, X, y):
    return whytree.Explainer(model.fit(X, y), X)._context.ensemble


def boosted(rng):
    """Three classes, gaps, and more categories than one word holds."""
    X = pd.DataFrame(rng.integers(0, 9, (900, 4)) * 1.0).add_prefix("x")
    codes = rng.integers(0, 70, len(X))
    y = (X.x0 * X.x1 // 9 + X.x2 // 3 + (X.x3 > 4) + codes) % 3
    X = X.mask(rng.random(X.shape) < 0.1).assign(c=pd.Categorical([f"c{i}" for i in codes]))
    options = {"min_data_per_group": 2, "min_child_samples": 3, "cat_smooth": 1, "verbose": -1}
    return ensemble_of(LGBMClassifier(n_estimators=6, **options), X, y)


def forest(rng):
    """Leaves that hold a vector, and columns of many cells."""
    X = rng.normal(size=(200, 5))
    return ensemble_of(RandomForestClassifier(4, random_state=0), X, rng.integers(0, 3, len(X)))


def chain(rng):
    """A path that tests more players than one word holds."""
    X = np.eye(150)[:, :140].reshape(150, 70, 2) @ [1.0, -1.0]
    ensemble = ensemble_of(DecisionTreeRegressor(random_state=0), X, rng.permutation(150) % 2 * 1.0)
    assert ensemble.trees.depth > 64
    return ensemble


@pytest.fixture(scope="module", params=[boosted, forest, chain])
def case(request):
    rng = np.random.default_rng(0)
    ensemble = request.param(rng)
    return ensemble.trees, rng.normal(size=len(ensemble.trees.start)), ensemble.points[:150]


def mean_with(trees, weights, rows, columns, points):
    """For each point, the rows' mean score with these columns set as in the point."""
    blends = np.where(columns, points[:, None], rows).reshape(-1, rows.shape[1])
    return (sums_of(trees, blends) @ weights).reshape(len(points), -1).mean(axis=1)


def test_a_curve_has_the_mean_score_of_every_cell(case):
    trees, weights, rows = case
    found = Dependence.of(trees, weights, rows)
    assert found.mean == pytest.approx((sums_of(trees, rows) @ weights).mean())
    for column, size in enumerate(np.diff(trees.layout.first_cell)):
        chosen = np.arange(rows.shape[1]) == column
        expected = mean_with(trees, weights, rows, chosen, np.arange(size)[:, None] * chosen)
        np.testing.assert_allclose(found.mean + found.curve(column), expected, atol=1e-10)


@pytest.mark.parametrize("joined", [False, True])
def test_players_and_pairs_have_the_mean_scores_of_their_blends(case, joined, monkeypatch):
    trees, weights, rows = case
    player_of = np.arange(rows.shape[1]) % (3 if joined else rows.shape[1])
    points = rows[-70:]
    found = Dependence.of(trees, weights, rows, player_of)

    def effect(*players):
        return mean_with(trees, weights, rows, np.isin(player_of, players), points) - found.mean

    separate = np.array([effect(player) for player in np.unique(player_of)])
    np.testing.assert_allclose(found.separate(points), separate.T, atol=1e-10)

    monkeypatch.setattr(dependence, "ROOM", len(points) * len(separate) ** 2 // 8)
    firsts, seconds, strengths, _ = found.strengths(points)
    assert strengths[0] > 0
    assert (np.diff(strengths) <= 0).all()
    listed = dict(zip(zip(firsts, seconds, strict=True), strengths, strict=True))
    for pair in [*itertools.combinations(range(min(len(separate), 5)), 2), (firsts[0], seconds[0])]:
        expected = effect(*pair) - separate[list(pair)].sum(axis=0)
        np.testing.assert_allclose(found.pair(points, *pair), expected, atol=1e-10)
        assert listed.get(pair, 0) == pytest.approx(expected.std(), abs=1e-10)


def test_too_much_work_is_done_exactly_on_a_sample(case, monkeypatch):
    trees, weights, rows = case
    for name, value in {"COUNT_WORK": 1, "PAIR_WORK": 1, "_LEAST_SAMPLE": 100}.items():
        monkeypatch.setattr(dependence, name, value)
    found = Dependence.of(trees, weights, rows)
    assert len(found.rows) == 100
    assert found.mean == pytest.approx((sums_of(trees, rows[found.rows]) @ weights).mean())
    first, second, strength, used = found.strengths(rows)
    assert len(used) == 100
    assert strength[0] == pytest.approx(found.pair(rows[used], first[0], second[0]).std())
