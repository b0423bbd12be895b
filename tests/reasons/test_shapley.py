"""Both routes to Shapley values against the definition, on trees too deep for the tiny tables."""

import itertools
import math

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

import whytree
from whytree._engine import shapley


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


@pytest.mark.parametrize("room", [shapley.ROOM, 0])
@pytest.mark.parametrize("player_of", [[0, 1, 2, 3, 4, 5], [2, 0, 0, 1, 2, 0]])
def test_values_are_those_of_the_definition(deep, room, player_of):
    model, X, ensemble = deep
    prepared = shapley.Shapley.of(ensemble.trees, np.ones(1), ensemble.points[3:], player_of, room)
    assert (prepared.tally is None) == (room == 0)
    found = prepared.values(ensemble.points[:40])
    for i in (0, 1, 39):
        assert np.allclose(found[i], by_definition(model.predict, X[i], X[3:], player_of))
        assert np.array_equal(found[i], prepared.values(ensemble.points[i : i + 1])[0])
