"""Swings against brute force with the real `predict_proba`."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import whytree
from tests import brute
from tests.checks.test_brute_force import case_of, differing
from whytree.exceptions import InputError
from whytree.results import PairVerdict

pytestmark = pytest.mark.filterwarnings("ignore")


def ends(case, columns, conditions=()):
    """The least and the most that these columns can make of each input."""
    inside = brute.meets(conditions, case.frame).reshape(case.shape)
    numbers = np.where(inside, case.numbers, np.nan)
    axes = tuple(list(case.axes).index(name) for name in columns)
    return np.nanmin(numbers, axes), np.nanmax(numbers, axes)


def check(case, columns, below, above, where=None):
    options = {"below": below, "above": above, "where": where, **case.output, **case.label}
    verdict = case.explainer.verify_no_swing(columns, **options)
    lows, highs = ends(case, columns, verdict.conditions)
    assert verdict.status == ("refuted" if ((lows < below) & (highs > above)).any() else "proved")
    if verdict.status == "refuted":
        pair = verdict.counterexample
        low, high = sorted(case.number(pair))
        assert low < below <= above < high
        assert differing(pair) <= set(columns)
        assert brute.meets(verdict.conditions, pair).all()
    return verdict


@pytest.mark.parametrize("name", ["xgb", "lgbm zeros", "cat", "forest outputs", "isotonic"])
def test_a_swing_is_decided_on_both_sides_of_the_widest(name):
    case = case_of(name)
    statuses = set()
    for columns, where in ((["a"], None), (["b", "c"], None), (["b"], {"a": (1.0, None)})):
        conditions = check(case, columns, 0.5, 0.5, where).conditions
        lows, highs = ends(case, columns, conditions)
        widest = np.nanargmax(highs - lows)
        low = float(lows.flat[widest])
        for below in (low, low + 1e-3):
            high = float(np.max(highs[lows < below], initial=below))
            for above in (high - 1e-3, high):  # a limit itself is not passed
                if 0 < below <= above < 1:
                    statuses.add(check(case, columns, below, above, where).status)
    assert statuses == {"proved", "refuted"}


def test_a_swing_of_several_ensembles_is_found():
    assert check(case_of("isotonic folds"), ["a"], 0.5, 0.5).status == "refuted"


def test_the_weight_and_the_suggestion_of_a_swing():
    case = case_of("xgb")
    lows, highs = ends(case, ["a"])
    verdict = check(case, ["a"], 0.45, 0.55)
    own = case.number(case.X)
    curves = np.column_stack([case.number(case.X.assign(a=x)) for x in case.axes["a"]])
    swung = ((own < 0.45) & (curves.max(1) > 0.55)) | ((own > 0.55) & (curves.min(1) < 0.45))
    weight = verdict.weight
    assert weight.rows_broken == weight.decisions == swung.sum() > 0
    assert verdict.suggestion.limits == (0.45, np.ceil(100 * highs[lows < 0.45].max()) / 100)
    loaded = PairVerdict.from_dict(json.loads(json.dumps(verdict.to_dict(include_row=True))))
    assert str(loaded) == str(verdict)
    assert "from below 45% to above 55%" in str(loaded)
    results = case.explainer.check({"check": [{"no_swing": ["a"], "below": 0.45, "above": 0.55}]})
    pasted = case.explainer.check(tomllib.loads(results.to_toml()))
    assert pasted.passed
    assert pasted[0].verdict.limits == verdict.suggestion.limits


def test_a_large_move_on_one_side_is_no_swing():
    X = pd.DataFrame({"a": [0, 1] * 20, "b": [0] * 20 + [1] * 20})
    ones = {(0, 0): 0, (1, 0): 4, (0, 1): 6, (1, 1): 10}
    y = X.groupby(["a", "b"]).cumcount() < [ones[a, b] for a, b in X.to_numpy()]
    explainer = whytree.Explainer(DecisionTreeClassifier().fit(X, y), X)
    assert explainer.verify_no_swing("a", below=0.45, above=0.55).status == "proved"
    assert explainer.verify_no_swing("b", below=0.45, above=0.55).status == "refuted"


@pytest.mark.parametrize(
    ("name", "limits", "message"),
    [
        ("xgb", {"below": 0.2}, "both limits"),
        ("xgb", {"below": 20, "above": 40}, "must be a share"),
        ("xgb", {"below": 0, "above": 0.4}, "must be a share"),
        ("xgb", {"below": 0.4, "above": 0.2}, "lower limit"),
        ("hgb poisson", {"below": 0.2, "above": 0.4}, "gives a number"),
        ("gb three", {"below": 0.2, "above": 0.4}, "softmax"),
    ],
)
def test_a_swing_that_makes_no_sense_is_refused(name, limits, message):
    with pytest.raises(InputError, match=message):
        case_of(name).explainer.verify_no_swing("a", **limits)
