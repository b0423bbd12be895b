"""Options, errors, storage and display."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)

import whytree
from tests.rules.test_soundness import fitted

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X = X.iloc[:, :8]
ROW = X.iloc[0]


@pytest.fixture(scope="module")
def model():
    return RandomForestClassifier(40, max_depth=4, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def explainer(model):
    return whytree.Explainer(model, X)


@pytest.fixture(scope="module")
def mixed():
    """Rules with numbers, categories and missing values."""
    _, table, pipeline, _ = fitted("one-hot", 0, n_estimators=7, max_depth=3)
    rows = pd.concat([table[:3], table[table["a"].isna()][:1], table[table["c"].isna()][:1]])
    rows = pd.concat([rows, table[:1].assign(c="$never_seen$")])
    return whytree.Explainer(pipeline, table).lionforests_rules(rows)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_the_quorum_and_the_share_to_keep(explainer):
    row = X.iloc[2]
    for share, kept in [(0, 21), (0.7, 28), (1, 40)]:
        rule = explainer.lionforests_rule(row, guarantee="quorum", min_share=share)
        assert (rule.n_trees, rule.n_paths) == (40, kept)
    for guarantee in ("sound", "quorum"):
        rules = explainer.lionforests_rules(X[:60], guarantee=guarantee, min_share=0.9)
        assert min(rule.n_voters for rule in rules) < 36 == min(rule.n_paths for rule in rules)


@pytest.mark.parametrize("step", ["association", "clustering", "random"])
def test_each_step_widens_the_unreduced_rule(explainer, step):
    whole, reduced = (explainer.lionforests_rules(X[:30], steps=s) for s in ([], [step]))
    for before, after in zip(whole, reduced, strict=True):
        assert (after.n_paths_before, after.n_columns_before) == (before.n_paths, len(before))
        assert (after.covers(X) >= before.covers(X)).all()
    assert sum(rule.n_paths for rule in reduced) < sum(rule.n_paths for rule in whole)


def test_conditions_follow_the_importances(explainer, model):
    def order(**options):
        return [c.feature for c in explainer.lionforests_rule(ROW, steps=[], **options).conditions]

    own = pd.Series(model.feature_importances_, X.columns)
    assert order() == own.sort_values(ascending=False).index.tolist()
    assert order(importances=1 / own) == order(importances=-1 / own.to_numpy()) == order()[::-1]
    assert order(importances={order()[-1]: 1})[0] == order()[-1]


def test_a_row_gets_the_same_rule_anywhere(explainer, model):
    batch = explainer.lionforests_rules(X[:12], n_jobs=2)
    assert list(batch) == [explainer.lionforests_rule(X.iloc[i]) for i in range(12)]
    assert list(pickle.loads(pickle.dumps(explainer)).lionforests_rules(X[11::-1]))[::-1] == [
        *batch
    ]
    assert whytree.Explainer(model, X, random_state=1).lionforests_rules(X[:12]) != batch
    assert batch.to_frame()["length"].tolist() == [*map(len, batch)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": "random"}, "steps must list"),
        ({"steps": ["random", "random"]}, "each once"),
        ({"steps": ["inner"]}, "For a classifier"),
        ({"steps": ["bound", "random"]}, "must come last"),
        ({"steps": ["bound"], "min_share": 0.6}, "Leave out min_share"),
        ({"near_misses": "yes"}, "near_misses must be"),
        ({"guarantee": "maybe"}, "guarantee must be"),
        ({"min_share": 60}, "from 0 to 1"),
        ({"min_share": np.nan}, "finite"),
        ({"importances": [1, 2]}, "list 8 numbers"),
        ({"importances": [[1], 2]}, "list 8 numbers"),
        ({"importances": np.ones((8, 2))}, "finite number"),
        ({"importances": {"age": 1}}, "names 'age'"),
        ({"tolerance": 1}, "numeric outputs"),
        ({"time_limit": 1}, "quorum"),
        ({"effort": "fast"}, "no option 'effort'"),
    ],
)
def test_options_that_do_not_fit(explainer, options, message):
    with pytest.raises(whytree.WhytreeError, match=message):
        explainer.lionforests_rules(X[:1], **options)


def test_options_that_do_not_fit_the_task(explainer):
    two = np.column_stack([y, 1 - y])
    numeric = whytree.Explainer(RandomForestRegressor(2, max_depth=2).fit(X, two), X)
    labels = whytree.Explainer(RandomForestClassifier(2, max_depth=2).fit(X, two), X)
    for call, options, message in [
        (numeric.lionforests_rule, {"steps": ["clustering"]}, "For a numeric output"),
        (numeric.lionforests_rule, {"steps": ["inner"]}, "one target"),
        (explainer.lionforests_label_rules, {}, "no set of 0/1 labels"),
        (labels.lionforests_label_rules, {"max_rules": 2}, "go with"),
        (labels.lionforests_label_rules, {"output": 0}, "no option 'output'"),
        (labels.lionforests_label_rules, {"strategy": "subsets", "y": 2 * two}, "0 and 1"),
    ]:
        with pytest.raises(whytree.WhytreeError, match=message):
            call(ROW, **options)


def test_a_boosted_model_is_pointed_to_rule():
    boosted = whytree.Explainer(GradientBoostingClassifier(n_estimators=3).fit(X, y), X)
    with pytest.raises(whytree.WhytreeError, match="Use `rule`"):
        boosted.lionforests_rule(ROW)


def test_storage(mixed):
    for rule in mixed:
        bare, full = (
            json.dumps(rule.to_dict(include_row=x), allow_nan=False) for x in (False, True)
        )
        loaded = whytree.Rule.from_dict(json.loads(full))
        assert loaded == whytree.Rule.from_dict(json.loads(bare)) == rule
        assert str(loaded) == str(rule)
        for got, own in zip(loaded._ranges, rule._ranges, strict=True):
            np.testing.assert_equal(vars(got), vars(own))
    with pytest.raises(whytree.WhytreeError, match="include_row"):
        whytree.Rule.from_dict(json.loads(bare)).plot_paths()
    with pytest.raises(whytree.WhytreeError, match="counterexample"):
        whytree.Rule.from_dict(json.loads(bare) | {"status": "refuted"})


def test_text(explainer, mixed):
    rule = explainer.lionforests_rule(ROW)
    assert f"kept {rule.n_paths} of {rule.n_paths_before} paths" in str(rule)
    assert f"and {len(rule) - 2} more conditions" in rule.to_text(max_conditions=2)
    assert any("may change the answer" in str(rule) for rule in mixed)


def test_the_bars_are_the_paths_and_the_area_counts_them(explainer, model):
    rule = explainer.lionforests_rule(X.iloc[2])
    assert rule.n_paths_before == 40
    condition, row = rule.conditions[0], X.iloc[[2]].to_numpy()
    testing = sum(
        condition.position in tree.tree_.feature[tree.decision_path(row).indices]
        for tree in model.estimators_
    )
    bars = [path.vertices[:, 0] for path in rule.plot_paths().collections[0].get_paths()]
    assert len(bars) == testing
    assert all(x.min() <= row[0, condition.position] <= x.max() for x in bars)
    heights, edges, _ = rule.plot_paths(kind="area").patches[0].get_data()
    middles = (edges[1:] + edges[:-1]) / 2
    assert heights.tolist() == [sum(x.min() < m < x.max() for x in bars) for m in middles]
    with pytest.raises(whytree.WhytreeError, match="feature must be"):
        rule.plot_paths("age")


def test_every_kind_of_column_can_be_drawn(mixed):
    for rule in mixed[2:]:
        figure, axes = pyplot.subplots(len(rule), 2, squeeze=False)
        for condition, (left, right) in zip(rule.conditions, axes, strict=True):
            assert rule.plot_paths(condition.feature, ax=left) is left
            rule.plot_paths(condition.feature, kind="area", ax=right)
            assert left.get_xlabel() == right.get_xlabel() == condition.feature
        figure.canvas.draw()


def test_no_view_calls_a_refuted_rule_proved():
    _, table, pipeline, _ = fitted("one-hot", 2, n_estimators=5, max_depth=1)
    batch = whytree.Explainer(pipeline, table).lionforests_rules(table, guarantee="quorum")
    i = [rule.status for rule in batch].index("refuted")
    drawn = " ".join(text.get_text() for text in batch[i].plot().texts)
    for shown in (drawn, batch[i]._repr_html_(), batch.to_frame()["rule"].iloc[i]):
        assert "Refuted" in shown
        assert "Proved" not in shown


def test_the_number_of_medoids_is_an_option():
    X = np.random.default_rng(0).random((200, 3))
    model = RandomForestClassifier(30, random_state=0).fit(X, X[:, 0] > 0.5)
    explainer = whytree.Explainer(model, X)

    def kept(**options):
        rule = explainer.lionforests_rule([0.9, 0.5, 0.5], steps=["clustering"], **options)
        return rule.n_paths, rule.n_paths_before

    assert kept(n_medoids=5) == kept()
    assert kept(n_medoids=1)[0] == kept()[1] > kept(n_medoids=10**12)[0]  # one cluster drops none
    with pytest.raises(whytree.WhytreeError, match="n_medoids goes only"):
        explainer.lionforests_rule(X[0], steps=["random"], n_medoids=3)
