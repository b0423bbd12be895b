"""Whole rules against brute force with the real `predict`."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import whytree
from tests import brute
from tests.rules.test_soundness import PIPELINES, fitted

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

STEPS = ("association", "clustering", "random")
CHOICES = [steps for size in range(4) for steps in itertools.combinations(STEPS, size)]


def check(model, rule, axes, X, i):
    """The status is the true one, and a counterexample is real."""
    assert rule.covers(X)[i]
    assert rule.coverage == brute.meets(rule.conditions, X).mean()
    assert rule.status == "proved" or rule.guarantee == "quorum"
    brute.assert_verdict_is_right(model, rule, axes, X)


def table(seed):
    rng = np.random.default_rng(seed)
    X = brute.small_table(rng, text=None)
    return rng, X, brute.axes_of(X)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(PIPELINES)))
def test_pipelines(seed, name):
    _, X, model, axes = fitted(name, seed, 2 + seed % 2, n_estimators=8, max_depth=3)
    explainer = whytree.Explainer(model, X)
    for (i, steps), guarantee in itertools.product(enumerate(CHOICES), ("sound", "quorum")):
        rule = explainer.lionforests_rule(X.iloc[i], steps=steps, guarantee=guarantee)
        assert rule.prediction == model.predict(X.iloc[[i]])[0]
        check(model, rule, axes, X, i)
        assert explainer.verify(rule).status == rule.status


def stumps(*shares):
    """A forest whose tree t tests column t, and gives class 1 these shares at 1 and at 0."""
    X = pd.DataFrame(itertools.product([0.0, 1.0], repeat=len(shares))).add_prefix("x")
    model = RandomForestClassifier(len(shares)).fit(X, X["x0"].astype(int))
    for tree, name, (high, low) in zip(model.estimators_, X, shares, strict=True):
        tree.set_params(max_features=None).fit(X.to_numpy(), X[name].astype(int))
        tree.tree_.value[1:, 0] = [[1 - low, low], [1 - high, high]]
    return X, model


@pytest.mark.parametrize("shares", [[(1, 0)] * 4, [(0.9, 0.1), (0.9, 0.1), (0.8, 0.2), (0.8, 0.2)]])
def test_sound_rules_need_no_search_even_on_ties(monkeypatch, shares):
    monkeypatch.setattr("whytree._methods.lionforests.explain.verify_claim", None)
    X, model = stumps(*shares)
    rules = whytree.Explainer(model, X).lionforests_rules(X)
    assert any(rule.tie for rule in rules)
    assert any(rule.n_paths < rule.n_paths_before for rule in rules)
    for i, rule in enumerate(rules):
        check(model, rule, brute.axes_of(X), X, i)


def test_a_counterexample_keeps_dummies_and_prints_only_its_changes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=200), "region": rng.choice([*"NSEW"], 200)})
    y = table.x + table.region.isin([*"NE"]) + rng.normal(size=200)
    X = pd.get_dummies(table).assign(unused=0.125)
    model = RandomForestRegressor(6, max_depth=3, random_state=0).fit(X, y)
    rules = whytree.Explainer(model, X).lionforests_rules(X[:60], guarantee="quorum")
    refuted = [rule for rule in rules if rule.status == "refuted"]
    assert refuted
    for rule in refuted:
        found, kept = rule.counterexample, rule.claim.promises[0]._kept_by
        assert rule.covers(found)[0]
        assert not kept(model.predict(found)[0])
        assert "unused" not in str(rule)
        several = found.filter(like="region").sum(axis=None) > 1
        assert ("It fails only where" in str(rule)) == several


def test_a_quorum_of_soft_leaves_is_refuted():
    X, model = stumps((0.6, 0), (0.6, 0), (0.6, 0))
    explainer, row = whytree.Explainer(model, X), X.iloc[-1]
    published = explainer.lionforests_rule(row, guarantee="quorum")
    assert (published.status, published.n_paths, len(published)) == ("refuted", 2, 2)
    assert model.predict_proba(published.counterexample)[0, 1] == pytest.approx(0.4)
    assert "Refuted: the model gives 0 for row " in str(published)
    assert "Proved" not in str(published)
    whole = whytree.Rule.from_dict(published.to_dict(include_row=True))
    assert whole.counterexample.equals(published.counterexample)
    bare = whytree.Rule.from_dict(published.to_dict())
    assert (bare, bare.counterexample) == (published, None)
    assert "Refuted: the model gives 0 for an input" in str(bare)
    hurried = explainer.lionforests_rule(row, guarantee="quorum", time_limit=0)
    assert (hurried.status, hurried.counterexample) == ("unknown", None)
    assert "Not proved" in str(hurried)
    sound = explainer.lionforests_rule(row)
    assert (sound.status, sound.n_paths) == ("proved", 3)


def test_voters_short_of_a_quorum_are_joined_by_the_other_trees():
    X, model = stumps((0.9, 0), (0.45, 0), (0.45, 0))
    explainer, row = whytree.Explainer(model, X), X.iloc[-1]
    published, sound = (explainer.lionforests_rule(row, guarantee=g) for g in ("quorum", "sound"))
    assert (published.n_voters, published.n_paths, published.status) == (1, 1, "refuted")
    assert (sound.n_voters, sound.n_paths, sound.status) == (1, 3, "proved")


def test_a_plurality_keeps_the_runner_up_and_a_margin():
    rng, X, _ = table(1)
    model = RandomForestClassifier(20, random_state=0).fit(X, rng.integers(0, 4, len(X)))
    explainer, seen = whytree.Explainer(model, X), set()
    votes = np.array([tree.predict(X.to_numpy()) for tree in model.estimators_], int).T
    for rule, own in zip(explainer.lionforests_rules(X, guarantee="quorum"), votes, strict=True):
        counts = np.bincount(own, minlength=4)
        lead = counts[rule.prediction] - np.delete(counts, rule.prediction).max()
        if counts[rule.prediction] <= 10:
            assert rule.n_paths == min(20, 21 - lead)
            seen.add(rule.n_paths)
    assert len(seen) > 1


@pytest.mark.parametrize("guarantee", ["sound", "quorum"])
def test_a_decision_threshold(guarantee):
    _, X, model, axes = fitted("one-hot", 1, n_estimators=9, max_depth=2)
    explainer = whytree.Explainer(model, X, decision_threshold=0.3)
    for i, rule in enumerate(explainer.lionforests_rules(X[:8], guarantee=guarantee)):
        check(model, rule, axes, X, i)


@pytest.mark.parametrize("steps", [None, ["random"], ["inner"], ["outer"]])
@pytest.mark.parametrize("guarantee", ["sound", "quorum"])
def test_regression(steps, guarantee):
    rng, X, axes = table(2)
    model = RandomForestRegressor(16, max_depth=2, random_state=0).fit(X, brute.noisy_score(rng, X))
    rules = whytree.Explainer(model, X).lionforests_rules(
        X[:5], steps=steps, guarantee=guarantee, tolerance=1.5
    )
    assert any(rule.n_paths < 16 for rule in rules)
    for i, rule in enumerate(rules):
        check(model, rule, axes, X, i)
        assert rule.local_error <= 1.5
        if guarantee == "sound":
            frame = brute.grid(axes, X)
            moves = model.predict(frame[rule.covers(frame)]) - rule.prediction
            assert np.abs(moves).max() <= rule.local_error + 1e-9


def test_the_published_local_error_lets_moves_cancel():
    X = pd.DataFrame(itertools.product([0.0, 1.0], repeat=2), columns=["a", "b"])
    model = RandomForestRegressor(2).fit(X, X["a"])
    for tree, name in zip(model.estimators_, X, strict=True):
        tree.fit(X.to_numpy(), X[name])
    explainer, options = whytree.Explainer(model, X), {"steps": ["inner"], "tolerance": 0.1}
    published = explainer.lionforests_rule([0.0, 1.0], guarantee="quorum", **options)
    assert (published.n_paths, published.local_error, published.status) == (0, 0, "refuted")
    assert explainer.lionforests_rule([0.0, 1.0], **options).n_paths == 2


def test_several_targets():
    rng, X, axes = table(3)
    y = np.column_stack([brute.noisy_score(rng, X) for _ in range(2)])
    model = RandomForestRegressor(10, max_depth=2, random_state=0).fit(X, y)
    explainer = whytree.Explainer(model, X)
    for i, options in enumerate([{"tolerance": [1, 2]}, {"output": 1}, {"guarantee": "quorum"}]):
        check(model, explainer.lionforests_rule(X.iloc[i], **options), axes, X, i)


@pytest.mark.parametrize("options", [{}, {"survival_time": 20, "tolerance": 0.2}])
def test_survival(options):
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    rng, X, axes = table(4)
    y = Surv.from_arrays(rng.random(len(X)) < 0.8, 1.0 + brute.noisy_score(rng, X).argsort())
    model = RandomSurvivalForest(8, max_depth=2, random_state=0).fit(X, y)
    check(model, whytree.Explainer(model, X).lionforests_rule(X.iloc[0], **options), axes, X, 0)


@pytest.mark.parametrize("guarantee", ["sound", "quorum"])
def test_multi_label_strategies(guarantee):
    rng, X, axes = table(5)
    y = np.column_stack([brute.noisy_classes(rng, X, 3) > 0 for _ in range(4)]).astype(int)
    model = RandomForestClassifier(9, max_depth=3, random_state=0).fit(X, y)
    explainer = whytree.Explainer(model, X, output_names=list("pqrs"))
    predicted = model.predict(X)
    for i in np.flatnonzero(predicted.sum(axis=1) == 3)[:2]:
        names = tuple(np.array(list("pqrs"))[predicted[i] == 1])
        each, whole, subsets = (
            explainer.lionforests_label_rules(X.iloc[i], guarantee=guarantee, **options)
            for options in ({}, {"strategy": "all"}, {"strategy": "subsets", "max_rules": 5})
        )
        assert list(each) == [(name,) for name in names]
        assert whole == {names: explainer.lionforests_rule(X.iloc[i], guarantee=guarantee)}
        assert "no other" not in str(whole[names])  # the rule says nothing of the fourth label
        assert len(subsets) == 5
        for key, rule in (each | whole | subsets).items():
            assert tuple(promise.output_name for promise in rule.claim.promises) == key
            assert rule.prediction == tuple(predicted[i])
            check(model, rule, axes, X, i)
    given = explainer.lionforests_label_rules(
        X.iloc[i], strategy="subsets", y=[predicted[i]] * 3, max_rules=9
    )
    assert len(given) == 7


def test_a_row_without_labels():
    _, X, axes = table(6)
    y = np.column_stack([X["b"] > 0, X["b"] > -0.1]).astype(int)
    model = RandomForestClassifier(5, max_features=None, random_state=0).fit(X, y)
    explainer, i = whytree.Explainer(model, X), int(X["b"].argmin())
    assert explainer.lionforests_label_rules(X.iloc[i], strategy="all") == {}
    rule = explainer.lionforests_rule(X.iloc[i])
    assert [promise.label for promise in rule.claim.promises] == [0, 0]
    check(model, rule, axes, X, i)


def test_preserving_categories_preserve_the_answer():
    _, X, model, _ = fitted("one-hot", 0, n_estimators=7, max_depth=2)
    rules, sizes = whytree.Explainer(model, X).lionforests_rules(X[:15]), set()
    for i, rule in enumerate(rules):
        (choices,) = rule.alternatives
        assert sorted(choices.preserving + choices.may_change) == sorted(brute.COLOURS)
        rows = X.iloc[[i] * 4].assign(c=brute.COLOURS)
        assert rule.covers(rows).tolist() == [c in choices.preserving for c in brute.COLOURS]
        assert (model.predict(rows)[rule.covers(rows)] == rule.prediction).all()
        sizes.add(len(choices.preserving))
    assert len(sizes) > 1


def test_a_declared_one_hot_group_is_one_condition():
    rng = np.random.default_rng(0)
    raw = brute.small_table(rng, gaps=False)
    X, dummies = pd.get_dummies(raw, dtype=float), [f"c_{c}" for c in brute.COLOURS]
    model = RandomForestClassifier(7, max_depth=2, random_state=0)
    model.fit(X, brute.noisy_classes(rng, raw))
    frame = pd.get_dummies(brute.grid(brute.axes_of(raw, missing=False), raw), dtype=float)[[*X]]
    rules = whytree.Explainer(model, X, one_hot={"c": dummies}).lionforests_rules(X[:15])
    assert {c.feature for rule in rules for c in rule.conditions} == {"a", "b", "c"}
    for rule in rules:
        assert (model.predict(frame[rule.covers(frame)]) == rule.prediction).all()


@pytest.mark.parametrize("guarantee", ["sound", "quorum"])
def test_a_forest_with_one_class_needs_no_condition(guarantee):
    _, X, _ = table(7)
    model = RandomForestClassifier(5).fit(X, ["yes"] * len(X))
    rule = whytree.Explainer(model, X).lionforests_rule(X.iloc[0], guarantee=guarantee)
    assert (len(rule), rule.status) == (0, "proved")
