"""The text, `covers`, the JSON and the SQL all describe one set of rows."""

import json
import re
import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import whytree
from tests import brute
from tests.rules.test_soundness import fitted
from whytree import Condition, Rule

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

VALUE = r'"[^"]*"|-?\d[\d.]*(?:e[-+]?\d+)?'
RANGES = {
    rf"from ({VALUE}) to ({VALUE})": lambda x, low, high: low <= x <= high,
    rf"at least ({VALUE})": lambda x, low: x >= low,
    rf"at most ({VALUE})": lambda x, high: x <= high,
    rf"over ({VALUE})": lambda x, low: x > low,
    rf"under ({VALUE})": lambda x, high: x < high,
}


def as_a_reader_would(sentence, value):
    """Decide from the printed words alone whether a value meets a condition."""
    if pd.isna(value):
        return "missing" in sentence and sentence != "is not missing"
    wanted, unwanted = re.split("other than|but|$", sentence, maxsplit=1)
    if value in map(json.loads, re.findall(VALUE, unwanted)) or wanted == "is missing":
        return False
    found = [(test, re.search(pattern, wanted)) for pattern, test in RANGES.items()]
    limits = [test(value, *map(float, match.groups())) for test, match in found if match]
    listed = [*map(json.loads, re.findall(VALUE, wanted))]
    return all(limits) if limits else not listed or value in listed


def by_text(rule, frame):
    inside = np.ones(len(frame), bool)
    for name, sentence in re.findall(r"^ +(?:If|and) (\w+) (.*)$", str(rule), re.MULTILINE):
        inside &= [as_a_reader_would(sentence, value) for value in frame[name].tolist()]
    return inside


def by_sql(rule, frame):
    connection = sqlite3.connect(":memory:")
    frame.to_sql("rows", connection, index=False)
    found = [value for (value,) in connection.execute(f"SELECT {rule.to_sql()} FROM rows")]
    connection.close()
    assert None not in found
    return np.array(found, bool)


def assert_one_set(rule, frame):
    loaded = Rule.from_dict(json.loads(json.dumps(rule.to_dict(), allow_nan=False)))
    assert loaded == rule
    assert str(loaded) == str(rule)
    expected = brute.meets(rule.conditions, frame)
    for found in (
        rule.covers(frame),
        loaded.covers(frame),
        by_sql(rule, frame),
        by_text(rule, frame),
    ):
        np.testing.assert_array_equal(found, expected, str(rule))


@pytest.mark.parametrize("name", ["one-hot", "scaled, ordinal", "bins", "sentinel"])
def test_rules_of_pipelines(name):
    _, X, model, axes = fitted(name, 1)
    for rule in whytree.Explainer(model, X).rules(X.head(10)):
        assert_one_set(rule, brute.grid(brute.with_bounds(axes, rule.conditions), X))


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize(
    "condition",
    [
        Condition("a", 1.0, 2.0, lower_inclusive=False, upper_inclusive=False),
        Condition("a", 0.1 + 0.2, None, excluded=(1.0, 3.0)),
        Condition("a", 0.0, 3.0, excluded=(0.0, 1.0, 3.0)),
        Condition("a", None, -1e-7),
        Condition("a", excluded=(2.0,)),
        Condition("a", categories=(1.0, 3.0)),
        Condition("c", excluded=("red", "blue")),
        Condition("c", categories=("red", "never seen")),
    ],
    ids=str,
)
def test_every_form_of_condition(condition, missing):
    _, X, model, axes = fitted("one-hot", 0, n_estimators=1)
    rule = whytree.Explainer(model, X).rule(X.iloc[0], effort="fast")
    rule = replace(rule, conditions=(replace(condition, missing=missing),))
    assert_one_set(rule, brute.grid(brute.with_bounds(axes, rule.conditions), X))


@pytest.mark.parametrize("dtype", [bool, int])
def test_one_hot_groups_use_the_dummy_columns(dtype):
    rng = np.random.default_rng(0)
    raw = brute.small_table(rng, 120)
    X = pd.get_dummies(raw, dtype=dtype)
    dummies = [name for name in X if name.startswith("c_")]
    model = RandomForestClassifier(8, random_state=0).fit(X, brute.noisy_classes(rng, raw))
    explainer = whytree.Explainer(model, X, one_hot={"c": dummies})
    frame = brute.grid(brute.axes_of(X[["a", "b"]]) | dict.fromkeys(dummies, (0, 1)), X)
    valid, answers = frame[dummies].sum(axis=1) <= 1, model.predict(frame)
    forms = set()
    for i, rule in enumerate(explainer.rules(X.head(30))):
        inside = rule.covers(frame)
        assert rule.covers(X)[i]
        assert rule.coverage == rule.covers(X).mean()
        assert (answers[inside] == rule.prediction).all()
        assert not inside[~valid].any()
        np.testing.assert_array_equal(by_sql(rule, frame), inside)
        np.testing.assert_array_equal(
            Rule.from_dict(rule.to_dict()).covers(frame.to_numpy()), inside
        )
        assert explainer.verify(rule).status == "proved"
        for condition in (c for c in rule.conditions if c.feature == "c"):
            assert set(condition.categories or condition.excluded) <= set(brute.COLOURS)
            forms.add(condition.unseen)
    assert forms == {False, True}
