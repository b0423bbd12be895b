"""A reason, a counterfactual and a what-if stand in one letter, so they must agree."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import whytree

NAMES = ["approved", "refused"]


@pytest.fixture(scope="module")
def lender():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"inc": rng.uniform(0, 9, 400).round(3), "debt": rng.uniform(0, 9, 400)})
    X.loc[::5, "inc"] = -999
    y = X["inc"] + rng.normal(size=400) < X["debt"] - 2
    model = DecisionTreeClassifier(min_samples_leaf=15, random_state=0).fit(X, y)
    columns = {
        "inc": {"decimals": 0, "codes": {-999: "not reported"}, "change": "up"},
        "debt": {"decimals": 1, "change": "down"},
    }
    options = {"columns": columns, "class_names": NAMES, "decision_threshold": 0.3}
    return whytree.Explainer(model, X, **options), model, X


def test_the_cheapest_change_with_the_declared_decimals(lender):
    explainer, model, X = lender
    for _, row in X[(model.predict_proba(X)[:, 1] >= 0.3) & (X["inc"] > 0)].head(8).iterrows():
        change = explainer.counterfactual(row, fixed=["inc"])
        lower = pd.DataFrame({"inc": row["inc"], "debt": np.arange(1, 90) / 10})
        works = lower["debt"][(model.predict_proba(lower)[:, 1] < 0.3) & (lower.debt < row.debt)]
        assert [one.new for one in change.changes] == works.tail(1).tolist()
        for one in explainer.what_if(row).changes:
            bounds = [x for x in (one.lower, one.upper, *(one.categories or ())) if x is not None]
            assert bounds == [round(x, {"inc": 0, "debt": 1}[one.feature]) for x in bounds]


def test_a_declared_direction_does_not_hold_a_code(lender):
    explainer, model, X = lender
    row = {"inc": -999, "debt": 5.0}
    near = re.search(r'inc: "not reported" -> (\d+)', str(explainer.what_if(row)))
    assert abs(int(near[1]) - X["inc"][X["inc"] > 0].median()) < 2
    change = explainer.counterfactual(row, fixed=["debt"])
    assert model.predict_proba(change.row)[0, 1] < 0.3
    held = explainer.counterfactual(row, fixed=["debt"], increase_only=["inc"])
    assert held.status == "impossible"


def test_all_tell_the_probability_that_the_cut_off_is_for(lender):
    explainer, model, _ = lender
    row = {"inc": 1.0, "debt": 8.0}
    change = explainer.counterfactual(row)
    loaded = type(change).from_dict(change.to_dict())
    told = re.search(r'of "refused" is ([\d.]+)% \(the cut-off is 30%\)', str(loaded))
    assert float(told[1]) == pytest.approx(100 * model.predict_proba(change.row)[0, 1], abs=0.5)
    assert "(the cut-off is 30%)" in str(explainer.what_if(row))
    assert "(the cut-off is 70%)" in str(explainer.what_if(row, label=False))


def test_a_rank_leaves_out_the_rows_without_a_number():
    X = pd.DataFrame({"inc": [-999.0] * 5 + [*range(1, 16)] + [50.0] * 10})
    model = DecisionTreeClassifier().fit(X, X["inc"] < 30)
    explainer = whytree.Explainer(model, X, columns={"inc": {"codes": {-999: "not reported"}}})
    assert "higher than all True rows that have a number" in str(explainer.reason({"inc": 50}))


def test_a_step_is_told_with_labels_and_without_what_is_protected():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 4)), columns=["age", *"xyz"])
    cubed = FunctionTransformer(lambda X: X[["y"]] ** 3)
    steps = make_column_transformer((PCA(1), ["age", "x"]), (cubed, ["y", "z"]))
    model = make_pipeline(steps, DecisionTreeClassifier(max_depth=3, random_state=0))
    model.fit(X, X.sum(axis=1) > 0)
    columns = {"age": {"protected": True}, "y": {"label": "Savings"}}
    explainer = whytree.Explainer(model, X, columns=columns)
    row = X.iloc[0]
    for result in (explainer.reason(row), explainer.counterfactual(row), explainer.what_if(row)):
        assert not re.search(r"\bage\b|pca0", str(result))
    assert "from Savings alone" in str(explainer.rule(row))
    assert any(reason.withheld for reason in explainer.reasons(X.head(8)))


@pytest.mark.parametrize("columns", [None, {"a": {"decimals": 2}}])
def test_a_new_float32_is_a_short_decimal(columns):
    X = pd.DataFrame({"a": np.random.default_rng(0).uniform(size=200).round(3)}, dtype="float32")
    model = DecisionTreeClassifier().fit(X, X["a"] > 0.4)
    change = whytree.Explainer(model, X, columns=columns).counterfactual({"a": 0.25})
    [(_, _, new, _)] = change.changes
    assert new == round(new, 2 if columns else 5)
    assert model.predict(pd.DataFrame({"a": [new]}, dtype="float32"))[0]
    assert change.row["a"].dtype == np.float32
