"""Rules and verdicts against brute force with the real `predict`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier

import whytree
from tests import brute
from tests.brute import check_rules, check_verdicts
from whytree._engine.build import Forest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def one_hot(**options):
    return OneHotEncoder(**{"handle_unknown": "ignore", "sparse_output": False, **options})


def ordinal():
    return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)


# Numeric steps, categorical steps, and the type of the text column.
PIPELINES = {
    "one-hot": ("passthrough", one_hot(), "str"),
    "scaled, ordinal": (StandardScaler(), ordinal(), "str"),
    "target": (RobustScaler(), TargetEncoder(cv=2), "category"),
    "imputed": (
        make_pipeline(SimpleImputer(strategy="most_frequent", add_indicator=True), MinMaxScaler()),
        make_pipeline(SimpleImputer(strategy="constant"), one_hot(drop="first")),
        object,
    ),
    "infrequent": (
        "passthrough",
        one_hot(handle_unknown="infrequent_if_exist", max_categories=3),
        object,
    ),
    "bins": (
        make_pipeline(
            SimpleImputer(strategy="most_frequent"),
            KBinsDiscretizer(3, strategy="uniform", encode="onehot-dense"),
        ),
        one_hot(),
        "str",
    ),
    "sentinel": (
        make_pipeline(
            SimpleImputer(strategy="most_frequent"),
            SimpleImputer(missing_values=0.0, strategy="constant", fill_value=3.0),
        ),
        one_hot(),
        "str",
    ),
}


def fitted(name, seed, classes=2, **options):
    """A small pipeline whose few deep trees often tie."""
    rng = np.random.default_rng(seed)
    numeric, categorical, text = PIPELINES[name]
    X = brute.small_table(rng, text=text)
    steps = make_column_transformer((numeric, ["a", "b"]), (categorical, ["c"]))
    options = {"n_estimators": 6, "min_samples_leaf": 1 + seed % 3, **options}
    model = make_pipeline(steps, RandomForestClassifier(random_state=seed, **options))
    model.fit(X, brute.noisy_classes(rng, X, classes))
    # The sentinel turns 0 into 3, which puts thresholds for b between 0.3 and 3.
    return rng, X, model, brute.axes_of(X, cuts={"b": [1.2, 1.35, 1.65, 3]})


@pytest.mark.parametrize(("seed", "name"), list(enumerate(PIPELINES)))
def test_pipelines(seed, name):
    classes = 2 + seed % 2
    rng, X, model, axes = fitted(name, seed, classes)
    explainer = whytree.Explainer(model, X)
    check_rules(explainer, model, X, axes)
    check_verdicts(explainer, model, X, axes, rng, lambda r: {"prediction": r.integers(classes)})


@pytest.mark.parametrize("seed", range(6))
def test_bare_models(seed):
    rng = np.random.default_rng(seed)
    X = brute.small_table(rng, text=None, gaps=seed < 4)
    model = [
        RandomForestClassifier(8, random_state=seed),
        ExtraTreesClassifier(4, max_depth=3, random_state=seed),
        DecisionTreeClassifier(max_leaf_nodes=9, random_state=seed),
    ][seed % 3].fit(X, brute.noisy_classes(rng, X, 2 + seed // 3))
    trees = [estimator.tree_ for estimator in getattr(model, "estimators_", [model])]
    cuts = {
        name: [t for tree in trees for t in tree.threshold[tree.feature == i] if t < np.inf]
        for i, name in enumerate(X)
    }
    axes, explainer = brute.axes_of(X, cuts=cuts), whytree.Explainer(model, X)
    check_rules(explainer, model, X, axes)
    statuses = check_verdicts(explainer, model, X, axes, rng, lambda r: {"prediction": 1}, 25)
    assert statuses == {"proved", "refuted"}


@pytest.mark.parametrize("threshold", [0.0, 1 / 3, 0.5, 1.0])
def test_decision_threshold(threshold):
    rng, X, model, axes = fitted("one-hot", 0)
    explainer = whytree.Explainer(model, X, decision_threshold=threshold)
    expected = model.predict_proba(X)[:, 1] >= threshold
    assert [rule.prediction for rule in explainer.rules(X, effort="fast")] == list(expected)
    check_rules(explainer, model, X, axes, range(2))
    check_verdicts(explainer, model, X, axes, rng, lambda r: {"prediction": r.integers(2)}, 5)


def test_probability_ranges_that_end_exactly_at_the_row():
    rng, X, model, axes = fitted("one-hot", 1, classes=3)
    explainer = whytree.Explainer(model, X)
    for i, p in enumerate(model.predict_proba(X)[:3, 2]):
        for between in [(p, None), (None, p), (p, p)]:
            check_rules(explainer, model, X, axes, [i], between=between, label=2)
    check_verdicts(explainer, model, X, axes, rng, lambda r: {"between": (0.1, 0.7), "label": 1})


@pytest.mark.parametrize("tolerance", [0, 0.5, None])
def test_regression_with_two_targets(tolerance):
    rng = np.random.default_rng(3)
    X = brute.small_table(rng, text=None)
    y = np.column_stack([brute.noisy_score(rng, X), 1e6 * brute.noisy_score(rng, X)])
    model = RandomForestRegressor(5, max_depth=3, random_state=0).fit(X, y)
    explainer = whytree.Explainer(model, X)
    assert explainer.rule(X.iloc[0]).prediction == tuple(model.predict(X)[0])
    check_rules(explainer, model, X, brute.axes_of(X), tolerance=tolerance)
    check_rules(explainer, model, X, brute.axes_of(X), tolerance=tolerance, output=0)


@pytest.mark.parametrize("seed", range(4))
def test_deep_searches_on_many_columns(seed):
    """Here proofs need real branching, which three columns hardly do."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 2, (300, 11)) * 1.0).add_prefix("x")
    model = RandomForestClassifier(20, min_samples_leaf=1 + seed, random_state=seed)
    model.fit(X, brute.noisy_classes(rng, X, 2 + seed % 2))
    frame = brute.grid({name: [0.0, 1.0] for name in X}, X)
    frame = pd.concat([frame, frame.mask(rng.random(frame.shape) < 0.3)])
    answers, explainer = model.predict(frame), whytree.Explainer(model, X)
    for rule in explainer.rules(X.head(25)):
        assert (answers[brute.meets(rule.conditions, frame)] == rule.prediction).all()
        assert rule.minimal
        for dropped in rule.conditions:
            rest = [condition for condition in rule.conditions if condition != dropped]
            verdict = explainer.verify(rest, prediction=rule.prediction)
            assert model.predict(verdict.counterexample)[0] != rule.prediction


def test_brute_force_catches_a_broken_bound(monkeypatch):
    levels = Forest._levels

    def too_lenient(forest, limit, n_units):
        proved_from, hopeless_below, *rest = levels(forest, limit, n_units)
        return proved_from - int(forest.scale), hopeless_below - int(forest.scale), *rest

    monkeypatch.setattr(Forest, "_levels", too_lenient)
    _, X, model, axes = fitted("one-hot", 0)
    explainer = whytree.Explainer(model, X)
    with pytest.raises(AssertionError, match="false rule"):
        check_rules(explainer, model, X, axes, range(20))

    def check_own_verdicts():
        for rule in explainer.rules(X.head(20)):
            brute.assert_verdict_is_right(model, explainer.verify(rule), axes, X)

    with pytest.raises(AssertionError, match="Proved for every input"):
        check_own_verdicts()
