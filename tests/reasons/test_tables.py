"""A table's reasons and rules are found by column, and are those of its rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

import whytree


@pytest.fixture(scope="module", params=[GradientBoostingClassifier, GradientBoostingRegressor])
def case(request):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "c"])
    y = np.digitize(X.a + X.b * X.c, [-0.5, 0.5])
    model = request.param(n_estimators=10, random_state=0).fit(X, y)
    return whytree.Explainer(model, X), model, X


def test_a_long_table_gives_what_its_rows_give_alone(case):
    explainer, model, X = case
    reasons = explainer.reasons(X, max_factors=2)
    rules = explainer.rules(X, effort="fast")
    assert reasons.to_frame().prediction.tolist() == pytest.approx(model.predict(X))
    for i in range(0, len(X), 7):
        assert reasons[i] == explainer.reason(X.iloc[i], max_factors=2)
        assert rules[i] == explainer.rule(X.iloc[i], effort="fast")


def test_a_pickled_reason_holds_its_rule_and_its_row_and_no_model(case):
    explainer, model, X = case
    reasons = explainer.reasons(X, max_factors=2)
    at = reasons.to_frame().status.tolist().index("both")
    pickled = pickle.dumps(reasons[at])
    assert b"sklearn" not in pickled
    loaded = pickle.loads(pickled)
    assert loaded.sufficient.covers(X)[at]
    assert model.predict(loaded.decisive_row)[0] == pytest.approx(loaded.decisive_prediction)
