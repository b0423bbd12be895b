"""Optimal costs, "impossible" and constraints, against all rows of a whole-number grid."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import whytree
from tests import brute

NUMERIC = ["a", "b", "d", "e"]


def fitted(seed, estimator, classes):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {name: rng.integers(0, n, 150) for name, n in zip("abde", (9, 5, 2, 3), strict=True)}
    )
    X["c"] = rng.choice(brute.COLOURS, len(X))
    X["b"] = X["b"].mask(rng.random(len(X)) < 0.15)
    steps = make_column_transformer((OneHotEncoder(), ["c"]), remainder=StandardScaler())
    y = brute.noisy_classes(rng, X, classes) if classes else brute.noisy_score(rng, X)
    return rng, X, make_pipeline(steps, estimator).fit(X, y)


def random_constraints(rng):
    options = {
        "fixed": list(rng.choice([*NUMERIC, "c"], rng.integers(1, 4), replace=False)),
        "permitted": {"a": (2, 6), "c": ["red", "blue", "grey"]},
        "increase_only": ["a"],
        "decrease_only": ["b", "e"],
        "max_changes": int(rng.integers(1, 3)),
        "weights": {"a": 0.3, "c": 2.5},
    }
    return {name: value for name, value in options.items() if rng.random() < 0.35}


def candidates(X, row, options):
    """Every row that the constraints allow, with its cost by the documented formula."""
    axes = {name: list(dict.fromkeys([row[name], *X[name].dropna().unique()])) for name in X}
    frame = brute.grid(axes, X)
    changed = pd.DataFrame({n: ~(frame[n].eq(row[n]) | frame[n].isna()) for n in X})
    allowed = changed.sum(axis=1) <= options.get("max_changes", 99)
    allowed &= ~changed[options.get("fixed", [])].any(axis=1)
    if "permitted" in options:
        allowed &= frame["a"].between(2, 6) & (frame["c"] != "green")
    for name in options.get("increase_only", []):
        allowed &= ~changed[name] | (frame[name] > row[name])
    for name in options.get("decrease_only", []):
        allowed &= ~changed[name] | (frame[name] < row[name])
    cost = 0
    for name in X:
        distance = 1
        if name in NUMERIC and not pd.isna(row[name]):
            distance = np.ceil((frame[name] - row[name]).abs() / X[name].std(ddof=0) * 100) / 100
        cost += changed[name] * (1 + distance) * options.get("weights", {}).get(name, 1)
    return frame[allowed], cost[allowed], changed[allowed]


def check(result, frame, cost, reached):
    if not reached.any():
        assert (result.status, result.row, result.cost) == ("impossible", None, None)
        return
    assert result.status == "optimal"
    assert result.cost == pytest.approx(cost[reached].min())
    same = ((frame == result.row.iloc[0]) | (frame.isna() & result.row.iloc[0].isna())).all(axis=1)
    assert (same & reached).sum() == 1
    assert cost[same].item() == pytest.approx(result.cost)


@pytest.mark.parametrize(
    ("seed", "estimator", "classes"),
    [
        (0, RandomForestClassifier(10, random_state=0), 2),
        (1, RandomForestClassifier(15, min_samples_leaf=4, random_state=0), 3),
        (2, ExtraTreesClassifier(8, max_depth=6, random_state=0), 2),
        (3, XGBClassifier(n_estimators=12, max_depth=3, n_jobs=1), 3),
    ],
)
def test_classes(seed, estimator, classes):
    rng, X, model = fitted(seed, estimator, classes)
    explainer, statuses = whytree.Explainer(model, X), set()
    for i, own in enumerate(model.predict(X.head(25))):
        options, wanted = random_constraints(rng), [None, (own + 1) % classes][i % 2]
        result = explainer.counterfactual(X.iloc[i], leeway=0, prediction=wanted, **options)
        frame, cost, _ = candidates(X, X.iloc[i], options)
        answers = model.predict(frame) if len(frame) else np.array([])
        check(result, frame, cost, answers != own if wanted is None else answers == wanted)
        statuses.add(result.status)
    assert statuses == {"optimal", "impossible"}


def test_ranges():
    rng, X, model = fitted(4, RandomForestRegressor(8, max_depth=5, random_state=0), 0)
    explainer, predictions = whytree.Explainer(model, X), model.predict(X)
    for i in range(20):
        low, high = np.sort(rng.choice(predictions, 2))
        high, options = low if i % 5 == 0 else high, random_constraints(rng)
        result = explainer.counterfactual(X.iloc[i], leeway=0, between=(low, high), **options)
        frame, cost, _ = candidates(X, X.iloc[i], options)
        answers = model.predict(frame) if len(frame) else np.array([])
        check(result, frame, cost, (low <= answers) & (answers <= high))


def test_each_alternative_is_the_cheapest_that_changes_other_columns():
    _, X, model = fitted(5, RandomForestClassifier(10, random_state=0), 2)
    explainer, counts = whytree.Explainer(model, X), []
    for i, own in enumerate(model.predict(X.head(6))):
        result = explainer.counterfactual(X.iloc[i], leeway=0, n_alternatives=3)
        frame, cost, changed = candidates(X, X.iloc[i], {})
        reached = model.predict(frame) != own
        for found in [result, *result.alternatives]:
            assert found.cost == pytest.approx(cost[reached].min())
            assert model.predict(found.row)[0] != own
            reached &= ~changed[[change.feature for change in found.changes]].all(axis=1)
        assert len(result.alternatives) == 3 or not reached.any()
        counts.append(len(result.alternatives))
    assert max(counts) == 3


@pytest.mark.parametrize("seed", range(3))
def test_many_columns(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 2, (400, 12))).add_prefix("x")
    model = RandomForestClassifier(25, min_samples_leaf=1 + seed, random_state=0)
    model.fit(X, X @ rng.uniform(0.5, 1, 12) > 6)
    frame = pd.DataFrame(itertools.product((0, 1), repeat=12), columns=X.columns)
    answers, weights = model.predict(frame), dict(zip(X, rng.uniform(1, 3, 12), strict=True))
    price = (1 + np.ceil(100 / X.std(ddof=0)) / 100) * pd.Series(weights)
    results = whytree.Explainer(model, X).counterfactuals(X.head(30), weights=weights)
    for i, result in enumerate(results):
        others = frame[answers != model.predict(X.iloc[[i]])[0]]
        assert result.status == "optimal"
        assert result.cost == pytest.approx(((others != X.iloc[i]) @ price).min())
    assert max(len(result.changes) for result in results) >= 4
