"""The step "bound" and near misses, against brute force with the real `predict`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline

import whytree
from tests import brute
from tests.lionforests.test_brute_force import stumps, table
from tests.rules.test_soundness import fitted

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def numeric():
    rng, X, axes = table(2)
    y = 3 * X["b"] + X["a"].fillna(0) + rng.normal(size=len(X)) / 2
    return X, RandomForestRegressor(12, max_depth=4, random_state=0).fit(X, y), axes


@pytest.fixture(scope="module")
def classes():
    return fitted("one-hot", 0, n_estimators=7, max_depth=3)[1:]


def test_the_bound_drops_conditions_and_keeps_the_others_as_they_were(numeric):
    X, model, axes = numeric
    explainer = whytree.Explainer(model, X)
    rules = explainer.lionforests_rules(X[:8], tolerance=0.8)
    papers = explainer.lionforests_rules(X[:8], tolerance=0.8, steps=["association", "random"])
    assert any(rule.n_freed for rule in rules)
    frame = brute.grid(axes, X)
    for rule, paper in zip(rules, papers, strict=True):
        assert set(rule.conditions) <= set(paper.conditions)
        assert (rule.status, len(rule) + (rule.n_freed or 0)) == ("proved", len(paper))
        assert ("can do without" in str(rule)) == bool(rule.n_freed)
        brute.assert_rule_is_true(model, rule, axes, X)
        moves = model.predict(frame[rule.covers(frame)]) - rule.prediction
        assert np.abs(moves).max() <= rule.local_error + 1e-9
        assert whytree.Rule.from_dict(rule.to_dict()) == rule
    for options in ({"guarantee": "quorum"}, {"min_share": 0.5}):
        assert "bound" not in explainer.lionforests_rule(X.iloc[0], **options).steps


def check_example(model, rule, miss):
    met = [brute.meets([condition], miss.row)[0] for condition in rule.conditions]
    assert met == [condition.feature != miss.feature for condition in rule.conditions]
    assert not brute.keeps(model, miss.row, rule.claim)[0]
    assert miss.prediction == model.predict(miss.row)[0]


@pytest.mark.parametrize("case", ["numeric", "classes"])
def test_a_near_miss_is_found_just_where_there_is_one(case, request):
    X, model, axes = request.getfixturevalue(case)
    options = {"tolerance": 0.8} if case == "numeric" else {}
    explainer = whytree.Explainer(model, X)
    statuses = set()
    for rule in explainer.lionforests_rules(X[:6], steps=[], near_misses=True, **options):
        frame = brute.grid(axes, X)
        broken = frame[~brute.keeps(model, frame, rule.claim)]
        for condition, miss in zip(rule.conditions, rule.near_misses, strict=True):
            others = [other for other in rule.conditions if other != condition]
            assert miss.status == ("found" if brute.meets(others, broken).any() else "impossible")
            statuses.add(miss.status)
            if miss.status == "found":
                check_example(model, rule, miss)
        for include_row in (True, False):
            stored = json.loads(json.dumps(rule.to_dict(include_row=include_row)))
            loaded = whytree.Rule.from_dict(stored)
            assert (loaded, str(loaded)) == (rule, str(rule))
        assert '"old"' not in json.dumps(stored)
        assert all(miss.row is None for miss in loaded.near_misses)
    assert statuses == {"found", "impossible"}


def test_a_near_miss_is_the_nearest_value_in_its_column():
    X = pd.DataFrame({"age": range(20, 80)})
    model = RandomForestRegressor(5, random_state=0).fit(X, X["age"] ** 2)
    rule = whytree.Explainer(model, X).lionforests_rule([30], tolerance=300, near_misses=True)
    ages = X["age"][~brute.keeps(model, X, rule.claim)]
    assert abs(rule.near_misses[0].changes[0].new - 30) == (ages - 30).abs().min()


def test_a_search_that_gives_up_claims_nothing(monkeypatch):
    X, model = stumps(*[(1, 0)] * 3)
    explainer = whytree.Explainer(model, X)
    options = {"steps": [], "near_misses": True}
    assert str(explainer.lionforests_rule(X.iloc[-1], **options)).count("(proved)") == 3
    target = "whytree._methods.lionforests.near_misses.decide_region"
    monkeypatch.setattr(target, lambda *_: ("unknown", None))
    assert str(explainer.lionforests_rule(X.iloc[-1], **options)).count("there may be one") == 3


def test_a_refuted_rule_has_no_near_misses():
    X, model = stumps(*[(0.6, 0)] * 3)
    explainer = whytree.Explainer(model, X)
    rule = explainer.lionforests_rule(X.iloc[-1], guarantee="quorum", near_misses=True)
    assert (rule.status, rule.near_misses) == ("refuted", None)


def test_a_near_miss_never_clears_all_dummies():
    X = pd.get_dummies(pd.DataFrame({"arm": ["new", "old"] * 10}), dtype=float)
    model = RandomForestRegressor(2).fit(X, X["arm_new"])
    for tree, name in zip(model.estimators_, X, strict=True):  # each reads a dummy of its own
        tree.fit((X * (X.columns == name)).to_numpy(), X[name])
    rule = whytree.Explainer(model, X).lionforests_rule([1, 0], tolerance=0.1, near_misses=True)
    assert [miss.status for miss in rule.near_misses] == ["unknown", "unknown"]


@pytest.mark.parametrize("derived", [False, True])
def test_a_near_miss_is_a_row_that_can_exist(derived):
    rng = np.random.default_rng(0)
    raw = brute.small_table(rng, gaps=False)
    X = raw[["a", "b"]] if derived else pd.get_dummies(raw, dtype=float)
    model = RandomForestClassifier(5, max_depth=3, random_state=0)
    model = make_pipeline(PCA(), model) if derived else model
    model.fit(X, (raw["a"] > 1) if derived else (raw["a"] > 1) ^ (raw["c"] == "red"))
    rules = whytree.Explainer(model, X).lionforests_rules(X[:4], near_misses=True)
    found = [(rule, miss) for rule in rules for miss in rule.near_misses if miss.status == "found"]
    assert derived or any(miss.feature.startswith("c_") for _, miss in found)
    assert found
    for rule, miss in found:
        assert not rule.covers(miss.row)[0]
        assert model.predict(miss.row)[0] == miss.prediction != rule.prediction
        assert derived or miss.row.filter(like="c_").sum(axis=None) == 1
