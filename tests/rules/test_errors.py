"""Bad input gets a whytree error that names the cause."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import whytree
from tests.rules.test_soundness import fitted
from whytree.results import Condition

_, X, MODEL, _ = fitted("one-hot", 0)
NUMBERS, ROW = X[["a", "b"]].fillna(0), X.dropna().iloc[0]
Y = MODEL.predict(X)


@pytest.fixture(scope="module")
def explainer():
    return whytree.Explainer(MODEL, X)


def refused(message):
    return pytest.raises(whytree.WhytreeError, match=message)


@pytest.mark.parametrize(
    ("model", "background", "options", "message"),
    [
        (clone(MODEL), X, {}, "not fitted"),
        (LogisticRegression().fit(NUMBERS, Y), NUMBERS, {}, "LogisticRegression"),
        ("a model", X, {}, "str"),
        (MODEL, X.drop(columns="b"), {}, "lacks the column 'b'"),
        (MODEL, X.assign(b="high"), {}, "'b' must hold numbers"),
        (MODEL, X.head(0), {}, "empty"),
        (MODEL, X["a"], {}, "2-D"),
        (MODEL, pd.concat([X, X["a"]], axis=1), {}, "several columns named 'a'"),
        (MODEL, X, {"decision_threshold": 50}, "from 0 to 1"),
        (MODEL, X, {"class_names": ["one"]}, "class_names"),
        (MODEL, X, {"one_hot": {"g": ["a", "nope"]}}, "nope"),
        (MODEL, X, {"one_hot": {"g": ["a", "b"]}}, "only 0 and 1"),
        (MODEL, X, {"concepts": {"g": ["nope"]}}, "nope"),
        (fitted("one-hot", 0, classes=3)[2], X, {"decision_threshold": 0.3}, "binary"),
    ],
)
def test_explainers(model, background, options, message):
    with refused(message) as caught:
        whytree.Explainer(model, background, **options)
    assert isinstance(caught.value, ValueError | TypeError)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (ROW.drop("a"), {}, "lacks the column 'a'"),
        ({**ROW, "a": "3"}, {}, "'a' must hold numbers, but it holds '3'. That is text"),
        ({**ROW, "a": np.inf}, {}, "does not accept this row"),
        ({**ROW, "c": ["red"]}, {}, "'c' cannot hold"),
        (X.head(2), {}, "one row"),
        ([1, 2], {}, "2 columns"),
        (ROW, {"effort": "most"}, "effort"),
        (ROW, {"tolerance": 1}, "numeric outputs"),
        (ROW, {"between": (10, 90)}, "from 0 to 1"),
        (ROW, {"between": (0.9, 0.1)}, "above the upper"),
        (ROW, {"between": (0.123, 0.124)}, "row itself"),
        (ROW, {"between": (0, 1), "label": "cat"}, "no class 'cat'"),
        (ROW, {"label": 1}, "label"),
        (ROW, {"output": 1}, "output"),
        (ROW, {"survival_time": 3}, "survival forest"),
        (ROW, {"by": "concept"}, "concepts"),
        (ROW, {"time_limit": -1}, "time_limit"),
    ],
)
def test_rules(explainer, row, options, message):
    with refused(message):
        explainer.rule(row, **options)


def test_a_table_names_its_bad_row(explainer):
    table = X.astype({"a": object}).set_axis(X.index + 100)
    table.loc[107, "a"] = "n/a"
    with pytest.warns(UserWarning, match="Row 107: Column 'a'"):
        explainer.rules(table, n_jobs=2)


@pytest.mark.parametrize(
    ("rule", "options", "message"),
    [
        ({"z": (0, 1)}, {"prediction": 1}, "no column 'z'"),
        ({"a": (2, 1)}, {"prediction": 1}, "above the upper"),
        ({"a": ["high"]}, {"prediction": 1}, "holds numbers"),
        ({"c": (0, 1)}, {"prediction": 1}, "holds categories"),
        ({"c": []}, {"prediction": 1}, "No value"),
        ({"a": (90, 99)}, {"prediction": 1, "domain": "observed"}, "No value"),
        ({"a": (0, 1)}, {}, "prediction or between"),
        ({"a": (0, 1)}, {"prediction": 7}, "no class 7"),
        ("a > 1", {"prediction": 1}, "Conditions are a dictionary"),
    ],
)
def test_verify(explainer, rule, options, message):
    with refused(message):
        explainer.verify(rule, **options)


def test_a_verdict_cannot_pass_for_true_and_points_out_typos(explainer):
    verdict = explainer.verify([Condition("c", categories=("rde",))], prediction=1)
    assert "never saw 'rde'" in str(verdict)
    with pytest.raises(TypeError, match="status"):
        bool(verdict)


def test_a_stored_status_is_not_trusted(explainer):
    stored = explainer.rule(ROW).to_dict()
    assert explainer.verify(whytree.Rule.from_dict(stored | {"conditions": []})).status == "refuted"


def test_a_rule_for_another_task_or_cut_off(explainer):
    with refused("does not fit"):
        whytree.Explainer(RandomForestRegressor(2).fit(NUMBERS, Y), NUMBERS).verify(
            explainer.rule(ROW).to_dict() | {"conditions": []}
        )
    with refused("decision_threshold"):
        whytree.Explainer(MODEL, X, decision_threshold=0.2).verify(explainer.rule(ROW))


def damaged(value):
    """Yield copies of a JSON value with one part removed or of a wrong type."""
    yield from ([[]], float("nan"))
    for key in (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        if isinstance(value, dict):
            yield {k: v for k, v in value.items() if k != key}
        for part in damaged(value[key]):
            copy = value.copy()
            copy[key] = part
            yield copy


def test_malformed_rule_json(explainer):
    stored = json.loads(json.dumps(explainer.rule(ROW).to_dict()))
    copies = list(damaged(stored))
    assert len(copies) > 100
    for copy in copies:
        with refused("Malformed"):
            whytree.Rule.from_dict(copy)
    with refused("Upgrade"):
        whytree.Rule.from_dict(stored | {"version": 99})
    deep = []
    for _ in range(5000):
        deep = [deep]
    with refused("nests deeper"):
        whytree.Rule.from_dict(stored | {"caveats": deep})


def test_the_row_is_stored_only_when_asked(explainer):
    rule = explainer.rule(ROW)
    assert "row" not in rule.to_dict()
    with_row = json.loads(json.dumps(rule.to_dict(include_row=True)))
    assert [view["value"] for view in with_row["row"]] == [ROW[c.feature] for c in rule.conditions]
    assert whytree.Rule.from_dict(with_row).to_dict(include_row=True) == with_row


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ["z"]}, "no column 'z'"),
        ({"increase_only": ["c"]}, "categories"),
        ({"permitted": {"c": ["rde"]}}, "never saw 'rde'"),
        ({"weights": {"a": 0}}, "weight"),
        ({"max_changes": 1.5}, "whole number"),
        ({"prediction": 1, "between": (0, 1)}, "either"),
        ({"fix": ["a"]}, "no option 'fix'"),
    ],
)
def test_counterfactuals(explainer, options, message):
    with refused(message):
        explainer.counterfactuals(X.head(1), **options)


def test_a_low_cut_off_on_the_common_class_gets_a_warning():
    rows = pd.DataFrame({"calls": np.arange(10.0)})
    model = DecisionTreeClassifier().fit(rows, np.where(rows.calls > 8, "churns", "stays"))
    with pytest.warns(UserWarning, match="To answer 'churns' above a probability of 0.2, pass 0.8"):
        whytree.Explainer(model, rows, decision_threshold=0.2)
    with warnings.catch_warnings(action="error"):
        whytree.Explainer(model, rows, decision_threshold=0.8)
