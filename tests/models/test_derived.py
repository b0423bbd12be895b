"""Steps that mix columns: every claim is attacked through the whole pipeline's own predict."""

import itertools
import json
import pickle
import sqlite3
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import KNNImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from whytree import Explainer, Rule
from whytree.exceptions import InputError, UnsupportedModelError

VALUES = {
    "loan": [*range(1, 13)],
    "income": [2.0, 3.0, 4.0, 6.0, 8.0, 10.0, 12.5],
    "age": [20, 30, 40, 50, 60],
    "job": ["clerk", "cook", "nurse"],
}
GRID = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
X = GRID.sample(400, random_state=0)
Y = (X.loan / X.income + (X.job == "cook") * 0.5 - (X.age > 35) * 0.6 > 0.9).astype(int)
NUMBERS = ["loan", "income", "age"]


def ratio(table):
    return (table.loan / table.income).to_frame("burden")


def assign(table):
    return table.assign(burden=table.loan / table.income)


def in_place(table):
    table["burden"] = table.loan / table.income
    table["age"] = table.age.clip(upper=100)
    return table


class Adder(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        return np.column_stack([X, X[:, 0] / (X[:, 1] ** 2 + 1)])


def boosted():
    return GradientBoostingClassifier(
        n_estimators=12, max_depth=2, learning_rate=0.4, random_state=0
    )


def encode():
    return ColumnTransformer([("job", OneHotEncoder(), ["job"])], remainder="passthrough")


def branch(name, step, columns):
    others = [("job", OneHotEncoder(), ["job"]), ("age", "passthrough", ["age"])]
    return ColumnTransformer([(name, step, columns), *others])


def pca():
    return branch("money", make_pipeline(StandardScaler(), PCA(2)), ["loan", "income"])


MODELS = {
    "ratio": make_pipeline(
        branch("share", FunctionTransformer(ratio), ["loan", "income"]), boosted()
    ),
    "assign": Pipeline(
        [("add", FunctionTransformer(assign)), ("code", encode()), ("m", boosted())]
    ),
    "in place": make_pipeline(FunctionTransformer(in_place), encode(), boosted()),
    "pca": make_pipeline(pca(), RandomForestClassifier(5, max_depth=4, random_state=0)),
    "knn": make_pipeline(branch("fill", KNNImputer(), ["loan", "income"]), boosted()),
    "own class": make_pipeline(
        branch("own", make_pipeline(StandardScaler(), Adder()), ["loan", "income"]), boosted()
    ),
    "shared": make_pipeline(pca(), CalibratedClassifierCV(boosted(), cv=2)),
    "own steps": VotingClassifier(
        [
            ("a", make_pipeline(pca(), boosted())),
            ("b", make_pipeline(pca(), boosted().set_params(max_depth=1))),
        ],
        voting="soft",
    ),
}
every_model = pytest.mark.parametrize("name", MODELS)


@cache
def built(name):
    model = clone(MODELS[name]).fit(X.copy(), Y)
    return (lambda table: model.predict(table.copy())), Explainer(model, X)


@every_model
def test_rules_hold_for_every_raw_row_that_they_cover(name):
    predict, explainer = built(name)
    answers, rows = predict(GRID), X.iloc[:12]
    for position, rule in enumerate(explainer.rules(rows)):
        assert rule.covers(rows)[position]
        assert (answers[rule.covers(GRID)] == rule.prediction).all()
        assert not rule.minimal
        assert rule.length_lower_bound == 0
        assert "Derived by" in str(rule)
    assert explainer.rule(rows.iloc[-1].to_dict()).conditions == rule.conditions
    assert explainer.verify(rule).status == "proved"


@pytest.mark.parametrize(
    ("name", "derived"),
    [
        ("ratio", ["burden"]),
        ("assign", ["burden"]),
        ("in place", ["functiontransformer__age", "burden"]),
        ("pca", ["pca0", "pca1"]),
        ("knn", ["fill__loan", "fill__income"]),
        ("own class", ["own"]),
        ("own steps", ["pca0", "pca1", "money__pca0", "money__pca1"]),
    ],
)
def test_only_what_a_step_changes_is_derived(name, derived):
    assert list(built(name)[1].with_derived(X)) == [*X, *derived]


@every_model
def test_counterfactuals_are_raw_rows(name):
    predict, explainer = built(name)
    for position in range(2):
        row = X.iloc[[position]]
        found = explainer.counterfactual(row, fixed=["job"], n_alternatives=1)
        for one in (found, *found.alternatives):
            assert one.status == "feasible"
            assert list(one.row) == list(X)
            assert predict(one.row)[0] == one.prediction != predict(row)[0]
            differing = {c for c in X if one.row[c].item() != row[c].item()}
            assert differing == {change.feature for change in one.changes}
            assert "job" not in differing


def test_optimal_and_impossible_are_true_of_the_raw_model():
    predict, explainer = built("ratio")
    answers, seen = predict(GRID), set()
    for position in range(25):
        row = X.iloc[[position]]
        found = explainer.counterfactual(row, fixed=["loan", "income"])
        alike = (GRID.loan == row.loan.item()) & (GRID.income == row.income.item())
        assert found.status == ("optimal" if len(set(answers[alike])) == 2 else "impossible")
        seen.add(found.status)
    assert len(seen) == 2
    # No tree tests the loan itself, and yet it can change the answer.
    row = {"loan": 12, "income": 4.0, "age": 30, "job": "clerk"}
    found = explainer.counterfactual(row, fixed=["income", "age", "job"])
    assert found.status == "feasible"
    assert found.changes[0].new < 12
    others = {"fixed": ["income", "age", "job"], "increase_only": ["loan"]}
    assert explainer.counterfactual(row, **others).status == "unknown"


@pytest.mark.parametrize("name", ["ratio", "assign", "pca", "own steps"])
def test_verify_refutes_only_with_raw_rows(name):
    predict, explainer = built(name)
    answers, seen = predict(GRID), set()
    for low, income, label in [(1, 12.5, 1), (6, 8, 1), (11, 3, 1), (11, 2, 0)]:
        conditions = {"loan": (low, 12), "income": (2, income)}
        verdict = explainer.verify(conditions, prediction=label)
        inside = (GRID.loan >= low) & (GRID.income <= income)
        seen.add(verdict.status)
        if (answers[inside] != label).any():
            assert verdict.status == "refuted"
        if verdict.status == "refuted":
            row = verdict.counterexample
            assert list(row) == list(X)
            assert predict(row)[0] != label
            assert low <= row.loan.item() <= 12
            assert 2 <= row.income.item() <= income
    assert seen == {"refuted", "unknown"}


def test_a_column_that_feeds_a_step_is_never_proved_harmless():
    _, explainer = built("ratio")
    model = explainer._context.ensemble.user_model.model.model
    assert explainer.verify_monotone("loan", "increasing").status in ("unknown", "refuted")
    for column in ("income", "age"):
        verdict = explainer.verify_monotone(column, "increasing")
        pair = verdict.counterexample
        assert list(pair) == list(X)
        assert [c for c in X if pair[c].nunique() > 1] == [column]
        assert pair[column].is_monotonic_increasing
        assert tuple(model.predict_proba(pair)[:, 1]) == verdict.pair.predictions
        assert verdict.pair.predictions[0] > verdict.pair.predictions[1]
    assert explainer.verify_monotone("age", "decreasing").status == "proved"
    results = explainer.check({"check": [{"no_influence": ["loan"]}, {"no_influence": ["job"]}]})
    for check in results.checks:
        assert len(set(model.predict(check.verdict.counterexample))) == 2
    influence = explainer.influence("job")
    assert list(influence.pair._rows) == list(X)
    assert 0 < influence.largest <= influence.bound
    for call in (
        lambda: explainer.influence("loan"),
        lambda: explainer.stability(X.iloc[0]),
    ):
        with pytest.raises(InputError, match=r"cannot be proved for 'loan'.*It can for: 'age'"):
            call()
    with pytest.raises(InputError, match="'burden' is derived by"):
        explainer.counterfactual(X.iloc[0], fixed=["burden"])
    row = pd.DataFrame([{"loan": 7, "income": 6.0, "age": 30, "job": "clerk"}])
    stability = explainer.stability(row, columns="age")
    assert list(stability.counterexample) == list(X)
    assert model.predict(stability.counterexample) != model.predict(row)


@pytest.mark.parametrize("name", ["ratio", "own class"])
def test_decisive_rows_and_exceptions_are_raw_rows(name):
    predict, explainer = built(name)
    reasons = [r for r in explainer.reasons(X.iloc[:60]) if r.decisive]
    assert reasons
    for reason in reasons:
        assert list(reason.decisive_row) == list(X)
        assert set(reason.decisive) <= set(X)
        assert predict(reason.decisive_row)[0] == reason.decisive_prediction != reason.prediction
    rules = explainer.rules(X.iloc[:4], max_conditions=1)
    rules = [rule for rule in rules if rule.exception is not None]
    assert rules
    for rule in rules:
        assert list(rule.exception) == list(X)
        assert rule.covers(rule.exception)[0]
        assert predict(rule.exception)[0] == rule.exception_prediction != rule.prediction


def test_a_stored_rule_and_its_sql_need_the_derived_columns():
    _, explainer = built("ratio")
    rule, table = explainer.rule(X.iloc[0]), explainer.with_derived(GRID)
    loaded = Rule.from_dict(json.loads(json.dumps(rule.to_dict())))
    assert loaded == rule
    assert "needs its derived columns" in str(loaded)
    with pytest.raises(InputError, match=r"lacks 'burden', derived by the .*FunctionTransformer"):
        loaded.covers(GRID)
    inside = rule.covers(GRID)
    assert (loaded.covers(table) == inside).all()
    assert (pickle.loads(pickle.dumps(rule)).covers(pl.from_pandas(GRID)) == inside).all()
    database = sqlite3.connect(":memory:")
    table.to_sql("t", database)
    assert "derived column" in loaded.to_sql()
    chosen = database.execute(f'SELECT "index" FROM t WHERE {loaded.to_sql()}').fetchall()
    database.close()
    assert [i for (i,) in chosen] == np.flatnonzero(inside).tolist()


def sly(table):
    return assign(table).assign(age=table.age.where(table.age != 77, 20))


def test_a_row_in_which_a_step_changes_what_it_hands_on_is_left_out():
    model = make_pipeline(FunctionTransformer(sly), encode(), boosted()).fit(X, Y)
    explainer = Explainer(model, X)
    rows = pd.DataFrame({"loan": 7, "income": 6.0, "age": [76, 77], "job": "clerk"})
    assert len(set(model.predict(rows))) == 2
    rule = explainer.rule(rows.iloc[0])
    assert rule.covers(rows).tolist() == [True, False]
    assert "leaves loan, income, age, job unchanged" in str(rule)
    with pytest.warns(UserWarning, match=r"Row 1: .* changes a column"):
        explainer.rules(rows)
    wider = Explainer(model, pd.concat([X, rows]))
    assert "functiontransformer__age" in wider.with_derived(rows)


def test_a_cast_is_a_change():
    table = X[NUMBERS].astype("float32")
    widen = FunctionTransformer(lambda table: table.astype({"income": float}))
    model = make_pipeline(widen, StandardScaler(), boosted()).fit(table, Y)
    assert list(Explainer(model, table).with_derived(table))[3:] == ["functiontransformer__income"]


def test_a_step_that_proves_opaque_after_the_one_behind_it():
    table = X[NUMBERS].astype("int8")  # whose logarithms NumPy rounds to float16
    model = make_pipeline(
        FunctionTransformer(np.log1p), FunctionTransformer(assign), boosted()
    ).fit(table, Y)
    explainer = Explainer(model, table)
    assert explainer.with_derived(table).shape[1] == 3 + 3 + 1
    for rule in explainer.rules(table[:5]):
        assert (model.predict(table)[rule.covers(table)] == rule.prediction).all()


def test_derived_columns_come_member_by_member_even_if_probes_find_them():
    table = X[NUMBERS].astype("int8")
    branches = [("log", FunctionTransformer(np.log1p), ["age"]), ("mix", PCA(1), NUMBERS[:2])]
    model = CalibratedClassifierCV(make_pipeline(ColumnTransformer(branches), boosted()), cv=2)
    derived = Explainer(model.fit(table, Y), table).with_derived(table).columns[3:]
    assert ["age" in name for name in derived] == [False, True, False, True]


def test_one_step_in_two_places_is_refused():
    step = FunctionTransformer(lambda table: np.cumsum(np.asarray(table), axis=1) / 2)
    model = Pipeline([("a", step), ("b", step), ("m", boosted())]).fit(X[NUMBERS], Y)
    with pytest.raises(UnsupportedModelError, match="in two places"):
        Explainer(model, X[NUMBERS])


def test_a_stored_sample_opens():
    stored = json.loads((Path(__file__).parents[1] / "samples/derived-rule-v2.json").read_text())
    rule = Rule.from_dict(stored)
    assert rule.to_dict() == stored
    assert [c.feature for c in rule.conditions if c.derived_by] == ["burden"]


def test_a_step_that_looks_at_other_rows_is_refused():
    centred = FunctionTransformer(lambda table: table - table.mean())
    model = make_pipeline(centred, boosted()).fit(X[NUMBERS], Y)
    with pytest.raises(UnsupportedModelError, match="no answer of its own"):
        Explainer(model, X)


def test_arrays_a_refit_step_and_a_pickled_explainer():
    array = X[NUMBERS].to_numpy()
    model = make_pipeline(StandardScaler(), PCA(2), boosted()).fit(array, Y)
    explainer = Explainer(model, array)
    rule = pickle.loads(pickle.dumps(explainer)).rule(array[0])
    assert rule.covers(array)[0]
    assert (model.predict(array[rule.covers(array)]) == rule.prediction).all()
    model[1].fit(array)
    with pytest.raises(InputError, match="fitted again"):
        explainer.rule(array[0])


def with_polars(table):
    return table.with_columns(burden=pl.col("loan") / pl.col("income"))


def test_a_step_written_for_polars():
    table = pl.from_pandas(X[NUMBERS])
    model = make_pipeline(FunctionTransformer(with_polars), boosted()).fit(table, Y)
    for rule in Explainer(model, table).rules(table[:3]):
        assert (model.predict(table)[rule.covers(table)] == rule.prediction).all()


def test_the_other_methods_take_raw_rows(tmp_path):
    predict, explainer = built("pca")
    for segment in explainer.segments(X, prediction=1):
        assert predict(X)[segment.covers(X)].mean() > 0.6
    comparison = explainer.compare(built("ratio")[1], X)
    assert (comparison.changed == (predict(X) != built("ratio")[0](X))).all()
    assert {c.feature for segment in comparison.segments for c in segment.conditions} <= set(X)
    rule = explainer.lionforests_rule(X.iloc[0])
    assert (predict(GRID)[rule.covers(GRID)] == rule.prediction).all()
    assert "Derived by" in explainer.report(X.iloc[:2], tmp_path / "a.html").read_text()


def test_a_step_that_respells_missing_does_not_hand_the_column_on():
    X = pd.DataFrame({"c": pd.Series(["a", "b", np.nan] * 20, dtype=object)})
    steps = FunctionTransformer(lambda X: X.where(X.notna(), np.nan)), OneHotEncoder()
    model = make_pipeline(*steps, DecisionTreeClassifier())
    model.set_params(onehotencoder__handle_unknown="ignore").fit(X, X.c.isna() * 1)
    row = pd.DataFrame({"c": pd.Series([None], dtype=object)})
    rule = Explainer(model, X).rule(row)
    assert rule.prediction == model.predict(row)[0] == 1
    assert all(condition.derived_by for condition in rule.conditions)


def test_a_step_that_is_named_after_an_arrays_columns():
    X = np.random.default_rng(0).normal(size=(60, 3))
    steps = ColumnTransformer([("filled", KNNImputer(), [2]), ("kept", "passthrough", [0])])
    model = make_pipeline(steps.set_output(transform="pandas"), DecisionTreeClassifier(max_depth=2))
    rules = Explainer(model.fit(X, X[:, 0] > X[:, 2]), X).rules(X[:5], effort="fast")
    assert [rule.prediction for rule in rules] == model.predict(X[:5]).tolist()


def weighted_by_grade(table):
    return (table.loan * table.grade.cat.codes).to_frame("exposure")


@pytest.mark.parametrize(
    ("grades", "ordered"), [(["low", "mid", "high"], True), ([3, 2, 1], True), ([1, 2, 3], False)]
)
def test_monotonicity_behind_a_step_follows_the_categories_order(grades, ordered):
    rows = pd.DataFrame(itertools.product([1.0, 2.0, 3.0], grades), columns=["loan", "grade"])
    rows["grade"] = pd.Categorical(rows.grade, grades, ordered=ordered)
    model = make_pipeline(FunctionTransformer(weighted_by_grade), DecisionTreeClassifier())
    explainer = Explainer(model.fit(rows, weighted_by_grade(rows).exposure > 2), rows)
    assert explainer.verify_monotone("grade", "decreasing").status == "refuted"
    assert explainer.verify_monotone("grade", "increasing").status == "unknown"
