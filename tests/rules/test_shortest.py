import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import whytree
from tests import brute
from whytree._methods.rules import search as shortest

CONCEPTS = {"first": ["x0", "x1", "x2"], "second": ["x3", "x4"], "third": ["x5", "x6"]}


def fitted(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 2, (300, 8)) * 1.0).add_prefix("x")
    model = RandomForestClassifier(15, min_samples_leaf=2, random_state=seed)
    model.fit(X, X @ rng.uniform(0.3, 1, 8) + rng.normal(0, 0.3, 300) > 2.5)
    frame = brute.grid({name: [0.0, 1.0, np.nan] for name in X}, X)
    return X, model, frame, model.predict(frame)


def fewest(frame, answers, row, prediction, groups):
    same = frame[answers != prediction] == row
    agrees = np.column_stack([same[group].all(axis=1) for group in groups])
    for size in range(len(groups) + 1):
        for kept in itertools.combinations(range(len(groups)), size):
            if not agrees[:, kept].all(axis=1).any():
                return size
    raise AssertionError


@pytest.mark.parametrize("seed", range(3))
def test_no_proved_rule_is_shorter(seed):
    X, model, frame, answers = fitted(seed)
    for i, rule in enumerate(whytree.Explainer(model, X).rules(X.head(15), effort="shortest")):
        least = fewest(frame, answers, X.iloc[i], rule.prediction, [[name] for name in X])
        assert len(rule) == rule.length_lower_bound == least
        assert rule.minimal
        assert (answers[brute.meets(rule.conditions, frame)] == rule.prediction).all()


def test_fewest_concepts():
    X, model, frame, answers = fitted(0)
    explainer = whytree.Explainer(model, X, concepts=CONCEPTS)
    for i, effort in itertools.product(range(10), ("fast", "balanced", "shortest")):
        rule = explainer.rule(X.iloc[i], by="concept", effort=effort)
        least = fewest(frame, answers, X.iloc[i], rule.prediction, [*CONCEPTS.values(), ["x7"]])
        used = {condition.concept for condition in rule.conditions}
        assert rule.length_lower_bound <= least <= len(used)
        assert effort != "shortest" or rule.length_lower_bound == len(used)
        assert (answers[brute.meets(rule.conditions, frame)] == rule.prediction).all()
        assert all(str(rule).count(f"[{concept}]") == 1 for concept in used)


@pytest.mark.parametrize("stop", ["budget", "time"])
def test_stopping_early_gives_a_true_rule_and_a_true_bound(stop, monkeypatch):
    X, model, frame, answers = fitted(1)
    monkeypatch.setattr(shortest, "BUDGET", 20)
    options = {"time_limit": 0} if stop == "time" else {}
    rules = whytree.Explainer(model, X).rules(X.head(10), effort="shortest", **options)
    for i, rule in enumerate(rules):
        least = fewest(frame, answers, X.iloc[i], rule.prediction, [[name] for name in X])
        assert rule.length_lower_bound <= least <= len(rule)
        assert (answers[brute.meets(rule.conditions, frame)] == rule.prediction).all()
    assert any(rule.length_lower_bound < len(rule) for rule in rules)
