"""Bounding many boxes at once must give the worst leaves, and the reasons that searches give."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor

import whytree
from tests.engine.test_blockers import CASES, table
from whytree._engine.arrays import COLUMN, GOAL, LEAF, MINUS, PLUS, ROOT
from whytree._engine.bounds import bounds_of
from whytree._methods.reasons import statements


def worst_leaf(trees, unit, box, node):
    if trees.nodes[node, COLUMN] == LEAF:
        return trees.floors[node, unit[PLUS]] + trees.floors[node, unit[MINUS]]
    entry = trees.layout.entry[trees.nodes[node, COLUMN] :]
    low, high, *words = box[entry[0] : entry[1]]
    _, cut, mask, right = trees.nodes[node]
    masks = trees.masks[mask : mask + len(words)]
    sides = [node + 1] if low <= cut or (words & masks).any() else []
    sides += [right] if high > cut or (words & ~masks).any() else []
    return min(worst_leaf(trees, unit, box, side) for side in sides)


@pytest.mark.parametrize("name", CASES)
def test_a_block_gets_the_reasons_that_searches_give(name, monkeypatch):
    estimator, categories, _ = CASES[name]
    X, score = table(categories)
    y = score if isinstance(estimator, LGBMRegressor) else np.digitize(score, [-1, 1])
    explainer = whytree.Explainer(estimator.fit(X, y), X)
    bounded = []

    def checked(trees, goals, boxes):
        bounds = bounds_of(trees, goals, boxes)
        expected = np.zeros_like(bounds)
        for box, totals in zip(boxes, expected, strict=True):
            for unit in goals.units:
                totals[unit[GOAL]] += worst_leaf(trees, unit, box, unit[ROOT])
        np.testing.assert_array_equal(bounds, expected)
        bounded.append(len(boxes))
        return bounds

    monkeypatch.setattr(statements, "bounds_of", checked)
    monkeypatch.setattr(statements, "_MOST_NODES", 0)
    searched = explainer.reasons(X.head(80)).to_frame()
    assert not bounded
    monkeypatch.setattr(statements, "_MOST_NODES", np.inf)
    monkeypatch.setattr("whytree._engine.bounds._BOXES_IN_CACHE", 11)
    assert explainer.reasons(X.head(80)).to_frame().equals(searched)
    assert bounded
