"""Checks on values that a model treats apart: a zero, a code, a gap, a row with no dummy set."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import whytree

TEXTS = pd.DataFrame({"job": ["clerk", np.nan, None] * 2}, dtype=object)
DUMMIES = pd.get_dummies(pd.DataFrame({"region": [*"ens"] * 40}), drop_first=True, dtype=float)


@cache
def likes_zero():
    X = pd.DataFrame({"a": np.tile(np.arange(-4.0, 5.0), 10)})
    model = LGBMClassifier(n_estimators=3, learning_rate=1, min_child_samples=1, verbose=-1)
    return model.set_params(zero_as_missing=True, n_jobs=1).fit(X, X.a == 0)


@cache
def likes_none():
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier(random_state=0))
    return model.fit(TEXTS, [0, 0, 1] * 2)


@pytest.mark.parametrize("numbers", [[-4, -1, 2], [-0.5, 3], [1, 4], [-4, -2]])
def test_a_range_holds_a_zero_that_the_background_lacks(numbers):
    background = pd.DataFrame({"a": numbers}, dtype=float)
    inside = pd.DataFrame({"a": np.arange(np.ceil(min(numbers)), max(numbers) + 1.0)})
    changes = bool(likes_zero().predict(inside).any())
    assert changes == (min(numbers) < 0 < max(numbers))
    explainer = whytree.Explainer(likes_zero(), background)
    verdict = explainer.verify({}, prediction=False, domain="observed")
    assert verdict.status == ("refuted" if changes else "proved")
    assert explainer.influence("a", domain="observed").flips.all() == changes
    found = explainer.counterfactual(background.iloc[0])
    assert found.status == ("optimal" if changes else "impossible")


def test_an_example_spells_a_missing_value_where_that_matters():
    assert likes_none().predict(TEXTS[:3]).tolist() == [0, 0, 1]
    explainer = whytree.Explainer(likes_none(), TEXTS.iloc[[1, 0]])
    verdict = explainer.verify({"job": [None]}, prediction=0)
    assert "job: missing (as NaN) -> missing (as None)" in str(verdict)
    assert verdict.to_dict()["changes"] == [{"feature": "job", "new": None, "new_as": "None"}]
    results = explainer.check({"check": [{"no_influence": ["job"], "if": {"job": [None]}}]})
    assert "job goes from missing (as NaN) to missing (as None)" in str(results)


def test_a_range_names_the_spellings_that_it_leaves_out():
    caveat = "It leaves out missing values other than NaN in: job."
    claim = {"prediction": 0, "domain": "observed"}
    verdict = whytree.Explainer(likes_none(), TEXTS[:2]).verify({}, **claim)
    assert verdict.status == "proved"
    assert caveat in verdict.caveats
    assert caveat not in whytree.Explainer(likes_none(), TEXTS[:1]).verify({}, **claim).caveats


def test_a_range_does_not_reach_out_to_a_code():
    X = pd.DataFrame({"a": [-999.0, 1, 3, 4, 8]})
    model = make_pipeline(SimpleImputer(missing_values=-999), DecisionTreeClassifier())
    model.fit(X, X.a == 1)
    verdict = whytree.Explainer(model, X[X.a != 1]).verify({}, prediction=False, domain="observed")
    assert verdict.status == "proved"
    assert "It leaves out numbers outside 3 to 8, other than -999, in: a." in verdict.caveats


def test_a_proof_says_that_it_leaves_out_a_dropped_level():
    unset = DUMMIES.sum(axis=1) == 0
    model = DecisionTreeClassifier(random_state=0).fit(DUMMIES, unset)
    explainer = whytree.Explainer(model, DUMMIES[~unset])
    verdict = explainer.verify({}, prediction=False, domain="observed")
    assert verdict.status == "proved"
    for result in (verdict, explainer.influence("region")):
        assert "It leaves out rows with no dummy column set in: region." in str(result)


def test_nothing_moves_between_a_model_and_itself_however_its_dummies_are_read():
    model = DecisionTreeClassifier(random_state=0).fit(DUMMIES, DUMMIES.region_n)
    joined, apart = (whytree.Explainer(model, DUMMIES, one_hot=way) for way in (None, {}))
    for older, newer in ((joined, apart), (apart, joined)):
        assert not older.compare(newer, DUMMIES).shifts.any()
