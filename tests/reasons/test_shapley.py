"""Every route to Shapley values against the definition, on trees too deep for the tiny tables."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor

import whytree
from whytree._engine import patterns, shapley, tally


def by_definition(score, row, reference, player_of):
    players = max(player_of) + 1
    worth = {
        taken: score(np.where(np.array(taken)[player_of], row, reference)).mean()
        for taken in itertools.product([False, True], repeat=players)
    }
    values = np.zeros(players)
    for taken, i in itertools.product(worth, range(players)):
        if not taken[i]:
            gain = worth[(*taken[:i], True, *taken[i + 1 :])] - worth[taken]
            values[i] += gain / players / math.comb(players - 1, sum(taken))
    return values


@pytest.fixture(scope="module")
def deep():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6)).round(1)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=300)
    X[rng.random(X.shape) < 0.1] = np.nan
    model = RandomForestRegressor(3, random_state=0).fit(X, y)
    return model, X, whytree.Explainer(model, X)._context.ensemble


@pytest.mark.parametrize("most_players", [patterns.MOST_PLAYERS, 0], ids=["tally", "walk"])
@pytest.mark.parametrize("player_of", [[0, 1, 2, 3, 4, 5], [2, 0, 0, 1, 2, 0]])
def test_values_are_those_of_the_definition(deep, monkeypatch, most_players, player_of):
    monkeypatch.setattr(shapley, "MOST_PLAYERS", most_players)
    model, X, ensemble = deep
    prepared = shapley.Shapley.of(ensemble.trees, np.ones(1), ensemble.points[3:], player_of)
    assert (prepared.tally is None) == (most_players == 0)
    found = prepared.values(ensemble.points[:40])
    for i in (0, 1, 39):
        expected = by_definition(model.predict, X[i], X[3:], player_of)
        assert found[i] == pytest.approx(expected, abs=1e-12)
        assert np.array_equal(found[i], prepared.values(ensemble.points[i : i + 1])[0])


def test_neither_the_room_nor_the_block_changes_a_bit(deep, monkeypatch):
    monkeypatch.setattr(tally, "_WORK", 1)  # a call for each tree
    trees = deep[2].trees
    points = np.tile(deep[2].points, (4, 1))  # more than a block
    ample = shapley.Shapley.of(trees, np.ones(1), points)
    expected = ample.values(points)
    for room in (0, len(ample.tally.patterns), len(ample.tally.patterns) + 5000):
        prepared = shapley.Shapley.of(trees, np.ones(1), points, None, room)
        if room == 0:
            assert prepared.tally is None
        else:
            assert sum(part.nbytes for part in prepared.tally[1:]) <= 12 * room
            assert len(prepared.tally.tables) < len(ample.tally.tables)
        for size in (1, 2, 7, len(points)):
            assert np.array_equal(prepared.values(points[-size:]), expected[-size:])


@pytest.mark.parametrize("most_tests", [0, 9, 40])
@pytest.mark.parametrize("weighted", [False, True])
def test_trees_counted_in_parts_give_the_same_tally(deep, monkeypatch, most_tests, weighted):
    trees = deep[2].trees
    points = np.tile(deep[2].points, (4, 1))  # more than a block
    sizes = np.random.default_rng(0).integers(1, 9, len(points)) if weighted else None
    whole = shapley.Shapley.of(trees, np.ones(1), points, sizes=sizes)
    assert tally._most_tests(whole.score) > 100
    monkeypatch.setattr(tally, "_most_tests", lambda _: most_tests)
    in_parts = shapley.Shapley.of(trees, np.ones(1), points, sizes=sizes)
    for found, expected in zip(in_parts.tally, whole.tally, strict=True):
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("room", [shapley.ROOM, 0])
def test_columns_of_few_and_of_many_categories(room):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, [5, 63, 150, 20], (2500, 4))
    y = sum(rng.normal(size=150)[column] for column in codes.T)

    def frame(rows):
        kinds = {i: pd.CategoricalDtype(range(n)) for i, n in enumerate([5, 63, 150])}
        return pd.DataFrame(rows).astype(kinds).add_prefix("x")

    model = LGBMRegressor(n_estimators=4, min_data_per_group=1, cat_smooth=1, verbose=-1)
    ensemble = whytree.Explainer(model.fit(frame(codes), y), frame(codes))._context.ensemble
    prepared = shapley.Shapley.of(ensemble.trees, np.ones(1), ensemble.points, None, room)
    for i in range(2):
        expected = by_definition(lambda rows: model.predict(frame(rows)), codes[i], codes, range(4))
        assert prepared.values(ensemble.points[i : i + 1])[0] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("columns", [20, 62, 70])
def test_a_path_that_tests_every_column(columns):
    X = np.vstack([np.zeros(columns), np.eye(columns)])
    model = RandomForestRegressor(1, bootstrap=False).fit(X, 1.5 ** np.arange(columns + 1))
    ensemble = whytree.Explainer(model, X)._context.ensemble
    assert ensemble.trees.depth == columns
    found = shapley.Shapley.of(ensemble.trees, np.ones(1), ensemble.points).values(ensemble.points)
    for i in (0, 1, columns):
        expected = np.zeros(columns)
        for other in np.delete(X, i, axis=0):
            differ = np.flatnonzero(X[i] != other)
            player_of = np.zeros(columns, int)
            player_of[differ] = range(len(differ))
            expected[differ] += by_definition(model.predict, X[i], other[None], player_of)
        assert found[i] == pytest.approx(expected / len(X))
