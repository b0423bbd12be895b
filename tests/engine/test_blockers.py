"""Counting the tests that block each leaf must give just what walking the trees gives."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import whytree
from whytree._engine import frontier

LIGHT = {"n_estimators": 6, "min_child_samples": 2, "min_data_per_group": 5, "verbose": -1}
FOREST = RandomForestClassifier(5, max_depth=5, random_state=0)
# An estimator, its number of categories, and whether counts can serve it.
CASES = {
    "a full word of leaves": (LGBMRegressor(num_leaves=64, **LIGHT), 6, True),
    "one leaf more": (LGBMRegressor(num_leaves=65, **LIGHT), 6, False),
    "many categories": (LGBMRegressor(num_leaves=8, **LIGHT), 70, False),
    "zero as missing": (LGBMClassifier(num_leaves=8, zero_as_missing=True, **LIGHT), 6, True),
    "sets of categories": (XGBClassifier(n_estimators=6, enable_categorical=True), 40, True),
    "a vector at each leaf": (FOREST, 6, True),
}


def table(categories):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(-9, 9, (900, 5)) * 1.0).add_prefix("x")
    codes = rng.integers(0, categories, len(X))
    score = X.sum(axis=1) / 9 + np.sin(X.x0 * X.x1) + rng.normal(size=categories)[codes]
    return X.mask(rng.random(X.shape) < 0.1).assign(c=pd.Categorical(codes)), score


@pytest.mark.parametrize("by", ["column", "concept"])
@pytest.mark.parametrize("name", CASES)
def test_counts_give_the_rules_that_walks_give(name, by, monkeypatch):
    estimator, categories, countable = CASES[name]
    X, score = table(categories)
    y = score if isinstance(estimator, LGBMRegressor) else np.digitize(score, [-1, 1])
    concepts = {"first": ["x0", "x1", "c"], "second": ["x2", "x3"], "third": ["x4"]}
    explainer = whytree.Explainer(estimator.fit(X, y), X, concepts=concepts)
    listed = []

    def noted(trees, units, of=frontier.Blockers.of):
        blockers = of(trees, units)
        listed.append(len(blockers.worst))
        return blockers

    monkeypatch.setattr(frontier.Blockers, "of", noted)
    monkeypatch.setattr(frontier, "_MANY_ROWS", np.inf)
    walked = list(explainer.rules(X.head(60), effort="fast", by=by))
    assert not any(listed)
    monkeypatch.setattr(frontier, "_MANY_ROWS", 2)
    assert list(explainer.rules(X.head(60), effort="fast", by=by)) == walked
    assert any(listed) == countable
