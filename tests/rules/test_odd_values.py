"""Bands, dates and broken text pass through results, and stored rules keep their meaning."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import whytree

HALF = "Paris \ud83d"
KINDS = {
    "bands": pd.interval_range(0, 3).tolist(),
    "open bands": pd.IntervalIndex.from_breaks([-np.inf, 0.1, 1 / 3, np.inf], "left").tolist(),
    "bands of dates": pd.interval_range(pd.Timestamp("2020-01-01"), periods=3).tolist(),
    "moments": pd.date_range("2020-01-01", periods=3, freq="ns", tz="Europe/Paris").tolist(),
    "dates": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
    "times": [datetime.time(hour) for hour in (1, 2, 3)],
    "durations": [datetime.timedelta(days) for days in (-1, 0.5, 3)],
    "quarters": pd.period_range("2020Q1", periods=3, freq="Q").tolist(),
    "decimals": [Decimal(text) for text in ("0.1", "0.2", "0.3")],
}
SAMPLE = Path(__file__).parents[1] / "samples" / "value-v1.json"


def fitted(levels, dtype=object, numbers="passthrough"):
    """Return a model that answers True for the second level, and drops a column of dates."""
    X = pd.DataFrame({"c": pd.Series(levels * 10, dtype=dtype), "x": np.arange(30.0)})
    X["opened"] = pd.date_range("2020-01-01", periods=30)
    steps = (OneHotEncoder(handle_unknown="ignore"), ["c"]), (numbers, ["x"])
    model = make_pipeline(make_column_transformer(*steps), DecisionTreeClassifier(random_state=0))
    return model.fit(X, np.arange(30) % 3 == 1), X


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_rule_selects_the_same_rows(kind):
    model, X = fitted(KINDS[kind])
    for rule in whytree.Explainer(model, X).rules(X[:2], effort="fast"):
        loaded = whytree.Rule.from_dict(json.loads(json.dumps(rule.to_dict(), allow_nan=False)))
        assert loaded == rule
        assert (loaded.covers(X) == (model.predict(X) == rule.prediction)).all()
        if kind in ("moments", "durations", "decimals"):  # too fine, or not in every database
            with pytest.raises(whytree.WhytreeError, match="SQL cannot hold"):
                rule.to_sql()


def test_stored_values_open_whole():
    for kind, stored in json.loads(SAMPLE.read_text()).items():
        rule = whytree.Rule.from_dict(stored)
        assert rule.conditions[0].categories == (KINDS[kind][1],)
        assert rule.to_dict() == stored


@pytest.mark.parametrize("damage", [{"type": "date"}, {"closed": 3}, {"left": None}])
def test_a_damaged_value_is_refused(damage):
    stored = json.loads(SAMPLE.read_text())["bands"]
    stored["conditions"][0]["categories"][0] |= damage
    with pytest.raises(whytree.WhytreeError, match="Malformed"):
        whytree.Rule.from_dict(stored)


def test_a_category_that_cannot_be_written_exactly_is_refused():
    model, X = fitted([b"a", b"b", b"c"])
    rule = whytree.Explainer(model, X).rule(X.iloc[1], effort="fast")
    with pytest.raises(whytree.WhytreeError, match="Cannot store b'b'"):
        rule.to_dict()


@pytest.mark.parametrize("method", ["reasons", "rules", "counterfactuals"])
@pytest.mark.parametrize("levels", [KINDS["open bands"], ["Lyon", HALF, "Rome"]], ids=ascii)
def test_results_go_into_frames_and_json(method, levels):
    model, X = fitted(levels)
    results = getattr(whytree.Explainer(model, X), method)(X[:3])
    assert len(results.to_frame()) == 3
    assert len(json.loads(json.dumps(results.to_dict(), allow_nan=False))["results"]) == 3
    assert json.dumps(results[1].to_dict(include_row=True), allow_nan=False)


@pytest.mark.parametrize("dtype", ["str", "string", "category", object])
@pytest.mark.parametrize("numbers", ["passthrough", Normalizer()], ids=["raw", "derived"])
def test_half_an_emoji_is_an_unseen_category(dtype, numbers):
    model, X = fitted(["Lyon", "Paris", "Rome"], dtype, numbers)
    explainer = whytree.Explainer(model, X)
    row = dict(X.iloc[1]) | {"c": HALF}
    for call in (explainer.reason, explainer.rule, explainer.counterfactual):
        result = call(row)
        assert getattr(result, "original_prediction", result.prediction) is False
        assert str(result).encode()
        assert result._repr_html_().encode()
    assert explainer.reason(row).factors[0].value == HALF
    table = X[:2].assign(c=pd.Series([HALF, HALF], dtype=object))
    assert not explainer.compare(explainer, table).changed.any()
