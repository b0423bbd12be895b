"""Inputs on which explainers are known to go wrong. The right value is the model's own."""

import pickle
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import whytree
from tests import brute
from tests.rules.test_soundness import fitted
from whytree._engine import branch
from whytree._engine.branch import Prover
from whytree._models.rows import read_row
from whytree._proofs.questions import Question, answer_for


def tree(X, y):
    return DecisionTreeClassifier(random_state=0).fit(X, y)


def encoded(X, y, text, estimator=None, **options):
    encoder = OneHotEncoder(**{"handle_unknown": "ignore", **options})
    steps = make_column_transformer((encoder, text), remainder="passthrough", sparse_threshold=0)
    last = DecisionTreeClassifier(random_state=0) if estimator is None else estimator
    return make_pipeline(steps, last).fit(X, y)


def assert_explains(model, X, rows=None, **options):
    """Each row's rule gives the model's answer, covers the row, and is true on all the rows."""
    rows = X if rows is None else rows
    rules, answers = whytree.Explainer(model, X, **options).rules(rows), model.predict(rows)
    for i, rule in enumerate(rules):
        assert rule.prediction == answers[i]
        assert rule.covers(rows)[i], rule
        assert (answers[rule.covers(rows)] == rule.prediction).all(), rule
    return rules


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(("start", "step"), [(0, 1), (0, 1e-6), (1e12, 1e6), (-7, 0.1)])
def test_rows_on_and_beside_a_threshold(start, step, scaled):
    X = (start + step * np.arange(10.0))[:, None]
    model = make_pipeline(StandardScaler() if scaled else "passthrough", DecisionTreeClassifier())
    model.fit(X, np.arange(10) > 4)
    low, high = X[4, 0], X[5, 0]
    while np.nextafter(low, high) < high:  # the model's own boundary
        middle = (low + high) / 2
        low, high = (low, middle) if model.predict([[middle]])[0] else (middle, high)
    rows = np.array([np.nextafter(low, -np.inf), low, high, (X[4, 0] + X[5, 0]) / 2, *X[:, 0]])
    rules = assert_explains(model, X, rows[:, None])
    assert rules[1].conditions[0].upper == low
    assert rules[2].conditions[0].lower == high


def test_missing_values_seen_and_unseen_in_training():
    X = np.array([[1.0], [np.nan], [100.0]])
    rules = assert_explains(tree(X, [1, 0, 0]), X)
    assert [rule.conditions[0].missing for rule in rules] == [False, True, True]
    assert "or missing" in str(rules[2])
    complete = np.arange(6.0)[:, None]
    assert_explains(tree(complete, [0, 0, 1, 1, 1, 1]), complete, X)


def test_a_missing_category_that_encodes_to_zeros_is_a_value():
    X = pd.DataFrame({"c": ["x", "y", np.nan] * 4})
    model = encoded(X, [0, 0, 1] * 4, ["c"], categories=[["x", "y"]])
    assert assert_explains(model, X)[2].conditions[0].missing


def test_none_and_nan_are_told_apart_when_the_model_does():
    X = pd.DataFrame({"c": pd.Series(["x", None, np.nan] * 4, dtype=object)})
    rules = assert_explains(encoded(X, [0, 0, 1] * 4, ["c"]), X)
    assert "missing (as NaN)" in str(rules[2])
    with pytest.raises(whytree.WhytreeError, match="SQL has only NULL"):
        rules[2].to_sql()


def test_a_category_that_the_background_lacks():
    X = pd.DataFrame({"c": list("abcd") * 3})
    model = encoded(X, [0, 1, 0, 1] * 3, ["c"])
    assert_explains(model, X[X.c != "b"], pd.DataFrame({"c": ["b", "new", "a"]}))


def test_hundreds_of_categories_and_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 150))).add_prefix("x")
    X["c"] = [f"c{i % 300}" for i in range(900)]
    model = encoded(
        X, np.arange(900) % 300 % 7 == 0, ["c"], RandomForestClassifier(5, random_state=0)
    )
    explainer, probes = whytree.Explainer(model, X), X.copy()
    for i, rule in enumerate(explainer.rules(X.head(3))):
        for condition in rule.conditions:
            probes[condition.feature] = (
                X[condition.feature] if condition.feature == "c" else X.at[i, condition.feature]
            )
        inside = probes[rule.covers(probes)]
        assert set(model.predict(inside)) == {rule.prediction}


@pytest.mark.parametrize("y", [[0, 0], [0, 1]])
def test_models_that_hardly_split(y):
    X = np.array([[0.0, 1.0], [1.0, 1.0]])
    rules = assert_explains(RandomForestClassifier(3, random_state=0).fit(X, y), X)
    if y == [0, 0]:
        assert (len(rules[0]), rules[0].coverage, bool(rules[0])) == (0, 1, True)
        assert str(rules[0]).startswith("For any input, the model predicts 0.")


@pytest.mark.parametrize("labels", [[1, 2, 3], ["no", "yes", "maybe"], [True, False, True]])
def test_labels_are_never_indices(labels):
    X = np.arange(9.0)[:, None]
    rules = assert_explains(tree(X, np.repeat(labels, 3)), X)
    assert [rule.prediction for rule in rules[::3]] == labels
    assert type(rules[0].prediction) is type(labels[0])


def test_averaged_probabilities_decide_and_ties_are_named():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), rng.integers(0, 2, 300)
    soft = RandomForestClassifier(9, min_samples_leaf=20, random_state=0).fit(X, y)
    votes = np.mean([estimator.predict(X) for estimator in soft.estimators_], axis=0) > 0.5
    assert len(assert_explains(soft, X, X[votes != soft.predict(X)])) > 5
    deep, fresh = RandomForestClassifier(10, random_state=0).fit(X, y), rng.normal(size=(60, 3))
    rules, ties = assert_explains(deep, X, fresh), deep.predict_proba(fresh)[:, 0] == 0.5
    assert ties.any()
    assert [rule.tie for rule in rules] == ["is a tie" in str(rule) for rule in rules] == list(ties)


def test_awkward_names_stay_as_they_are():
    names = ["age (years)", "age-years", "F01-F02", "âge", 'edu"cation', "edu'cation-num"]
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 3, (80, 6)), columns=names)
    X["</script>"] = rng.choice(["it's", '"q"', "$x$", "[red]", "=1+1", "a\x1b[2J\nb"], 80)
    rules = assert_explains(encoded(X, rng.integers(0, 2, 80), ["</script>"]), X)
    assert {c.feature for rule in rules for c in rule.conditions} == set(X)
    connection = sqlite3.connect(":memory:")
    X.to_sql("t", connection)
    for rule in rules:
        found = connection.execute(f'SELECT "index" FROM t WHERE {rule.to_sql()}').fetchall()
        assert [i for (i,) in found] == list(X.index[rule.covers(X)])
        assert "\x1b" not in str(rule)
        assert len(str(rule).splitlines()) == len(rule) + 2 + len(rule.caveats)
    connection.close()


def test_column_types():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 3, (6, 80))
    X = pd.DataFrame(
        {
            "flag": codes[0] == 1,
            "count": pd.Series(codes[1], dtype="Int64"),
            "word": pd.Series(np.array(["p", "q", "r"])[codes[2]], dtype="string"),
            "group": pd.Categorical(codes[3] * 10),
            "level": pd.Categorical(codes[4]),
            "small": codes[5].astype(np.float32) / 10,
        }
    )
    y = codes.sum(axis=0) > 6
    rules = assert_explains(encoded(X, y, ["word", "group"]), X)
    assert {c.feature for rule in rules for c in rule.conditions} == set(X)
    gappy = X[["flag", "count", "small"]].astype({"flag": "boolean"}).mask(codes[3:].T == 0)
    assert_explains(tree(gappy, y), gappy)


SCALERS = [
    StandardScaler(),
    make_column_transformer((make_pipeline(SimpleImputer(), StandardScaler()), ["a", "b"])),
    make_column_transformer((StandardScaler(), ["a"]), (StandardScaler(), ["b"])),
]


@pytest.mark.parametrize("scaler", SCALERS)
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize(
    ("whole", "other"),
    [*((whole, "float32") for whole in ("int8", "int32", "Int8", "float32")), ("int8", "Float32")],
)
def test_a_scaler_on_mixed_number_types(whole, other, library, scaler):
    rng = np.random.default_rng(0)
    X, grid = map(library, brute.rows_on_thresholds(rng, {"a": whole, "b": other}))
    model = make_pipeline(clone(scaler), DecisionTreeClassifier(random_state=0))
    answers = model.fit(X, rng.integers(0, 2, 60)).predict(grid)
    for rule in whytree.Explainer(model, X).rules(X, effort="fast"):
        assert (answers[rule.covers(grid)] == rule.prediction).all()


def test_a_scaler_whose_rounding_cannot_be_followed_is_refused():
    X = pd.DataFrame({"a": np.int8([1, 2, 3]), "b": np.float16([1, 2, 3])})
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(X, [0, 1, 0])
    with pytest.raises(whytree.WhytreeError, match="Cast the numeric columns to float64"):
        whytree.Explainer(model, X)


def test_a_row_that_the_cast_to_float32_changes_is_refused():
    X = pd.DataFrame({"x": np.float32([1000.1, 1000.2, 1000.3, 1000.4])})
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(X, [0, 0, 1, 1])
    rows = pd.DataFrame({"x": np.linspace(1000.2499, 1000.2501, 41)})
    differs, explainer = (
        model.predict(rows) != model.predict(rows.astype("float32")),
        whytree.Explainer(model, X),
    )
    assert differs.any()
    for i in range(len(rows)):
        if differs[i]:
            with pytest.raises(whytree.WhytreeError, match="cast"):
                explainer.rule(rows.iloc[i])
        else:
            assert explainer.rule(rows.iloc[i]).prediction == model.predict(rows)[i]


def test_a_row_gets_one_rule_however_it_is_passed():
    _, X, model, _ = fitted("one-hot", 1, n_estimators=20)
    X = X.dropna(subset="c")  # the encoder tells the nulls of Polars and Arrow from NaN
    explainer = whytree.Explainer(model, X)
    expected, shuffled = list(explainer.rules(X)), X[["c", "b", "a"]].assign(extra=1)
    assert list(explainer.rules(X).to_frame().index) == list(X.index)
    for table in (shuffled, X.to_numpy(), pl.from_pandas(shuffled), pa.table(shuffled)):
        assert list(explainer.rules(table, n_jobs=2)) == expected
    for row in (X.iloc[3], shuffled.iloc[[3]], shuffled.iloc[3].to_dict(), X.to_numpy()[3]):
        assert explainer.rule(row) == expected[3]
    assert list(explainer.rules(X[::-1])) == expected[::-1]
    assert list(pickle.loads(pickle.dumps(explainer)).rules(X)) == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(whytree.Explainer(model, X).rule, X.to_numpy())) == expected


def test_a_model_fitted_on_polars():
    rng = np.random.default_rng(0)
    X = brute.small_table(rng)
    table = pl.from_pandas(X)
    assert_explains(encoded(table, brute.noisy_classes(rng, X), ["c"]), table)


def test_the_fingerprint_follows_the_model_and_not_the_background():
    _, X, model, _ = fitted("one-hot", 0)
    own = whytree.Explainer(model, X).fingerprint
    other_rows = X[X.c != "red"].replace("blue", "violet")
    assert whytree.Explainer(pickle.loads(pickle.dumps(model)), other_rows).fingerprint == own
    assert whytree.Explainer(model, X, decision_threshold=0.4).fingerprint != own
    assert whytree.Explainer(fitted("one-hot", 0, max_depth=3)[2], X).fingerprint != own


def test_old_rules_against_a_retrained_model():
    _, X, old, axes = fitted("one-hot", 0)
    new = fitted("one-hot", 0, n_estimators=9, max_depth=3)[2]
    explainer = whytree.Explainer(new, X)
    verdicts = [
        explainer.verify(rule.to_dict()) for rule in whytree.Explainer(old, X).rules(X[:20])
    ]
    for verdict in verdicts:
        brute.assert_verdict_is_right(new, verdict, axes, X)
    assert {verdict.status for verdict in verdicts} == {"proved", "refuted"}


def test_the_observed_domain():
    X = pd.DataFrame({"n": [0, 2, 2, 4, 4, 4, 6], "z": [0, 0, 1, 0, 0, 0, 1]})
    explainer = whytree.Explainer(tree(X, [0, 0, 0, 1, 1, 1, 1]), X)
    # The split is at 3, and the only counterexamples lie between 3 and the next whole number.
    assert explainer.verify({"n": (None, 3.5)}, prediction=0, domain="observed").status == "proved"
    verdict = explainer.verify({"n": (None, 3.5)}, prediction=0)
    assert (verdict.status, verdict.realistic) == ("refuted", False)
    assert 3 < verdict.counterexample.at[0, "n"] <= 3.5
    verdict = explainer.verify({"n": (None, 5.5)}, prediction=0)
    assert verdict.realistic
    assert verdict.counterexample.at[0, "n"] in (4, 5)
    proved = explainer.verify({"n": (0, 3)}, prediction=0, domain="observed")
    assert "within its range in the background" in str(proved)


def test_hidden_conditions_are_counted():
    _, X, model, _ = fitted("one-hot", 0)
    rule = max(whytree.Explainer(model, X, class_names=["no", "yes"]).rules(X), key=len)
    lines = rule.to_text(max_conditions=1).splitlines()
    assert lines[:2] == [f"  If {rule.conditions[0]}", " and 2 more conditions"]
    assert lines[2] == f'then the model predicts "{["no", "yes"][rule.prediction]}".'


def test_a_refutation_gives_the_class_its_name():
    X = pd.DataFrame({"n": np.arange(10.0)})
    model = DecisionTreeClassifier().fit(X, (X.n > 3).astype(int))
    explainer = whytree.Explainer(model, X, class_names=["no", "yes"])
    assert 'The model gives "yes"' in str(explainer.verify({"n": (0, 9)}, prediction=0))


def test_the_most_important_condition_comes_first():
    X = pd.DataFrame(np.random.default_rng(0).random((500, 2)), columns=["minor", "major"])
    y = X.major + 0.5 * X.minor > 0.75
    model = RandomForestClassifier(20, max_depth=2, random_state=0).fit(X, y)
    rules = whytree.Explainer(model, X).rules(X[X.major > 0.5], effort="fast")
    firsts = [rule.conditions[0].feature for rule in rules if len(rule) == 2 and rule.prediction]
    assert set(firsts) == {"major"}


def test_a_fractional_budget_ends():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 8))
    model = RandomForestClassifier(30, random_state=0).fit(X, X[:, 0] + rng.normal(size=300) > 0)
    context = whytree.Explainer(model, X)._context
    target = answer_for(Question.about(context), read_row(context, X[0])).claim
    prover = Prover(context.ensemble.trees)
    prover.begin(target.goals, context.ensemble.whole)
    until = prover.work + 0.5  # rounded down, the search would pause at once and for ever
    next(prover.reports(branch.search, target.goals, until), None)
    assert prover.work > until


@pytest.mark.parametrize(("floor", "lower"), [(1, 0), (0, -1), (-1, -1)])
def test_a_default_range_has_both_limits_and_starts_at_0_for_a_positive_output(floor, lower):
    X = pd.DataFrame({"a": np.arange(100.0)})
    model = DecisionTreeRegressor(max_depth=4).fit(X, np.where(X["a"] < 50, floor, X["a"] ** 2))
    explainer = whytree.Explainer(model, X)
    for effort in "fast", "balanced":
        found = explainer.rule({"a": 3}, effort=effort).claim.promises[0].lower
        assert np.sign(found) == lower
    assert explainer.rule({"a": 3}, tolerance=10).claim.promises[0].lower == floor - 10
