"""A reason's proof says what it takes on trust."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import whytree


@pytest.mark.parametrize(
    ("step", "options", "phrases"),
    [
        (lambda X: 2 * X, {"columnwise": ["own"]}, ["It takes your word"]),
        (
            lambda X: X.assign(both=X.a * X.b),
            {},
            ["other column, given or computed,", "Derived by"],
        ),
    ],
)
def test_in_the_text_and_in_a_table(step, options, phrases):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    model = Pipeline([("own", FunctionTransformer(step)), ("tree", DecisionTreeClassifier())])
    explainer = whytree.Explainer(model.fit(X, X.a > 0), X, **options)
    for text in (str(explainer.reason(X.iloc[0])), explainer.reasons(X[:1]).to_frame().text[0]):
        assert all(phrase in " ".join(text.split()) for phrase in ["Proved", *phrases])


def test_nothing_is_promised_between_two_encoded_numbers():
    rng = np.random.default_rng(0)
    children = rng.choice([0, 1, 2], 600, p=[0.6, 0.1, 0.3])
    X = pd.DataFrame({"income": rng.integers(0, 100, 600).astype(float), "children": children})
    steps = make_column_transformer((OneHotEncoder(), ["children"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeClassifier()).fit(X, (X.income > 70) & (children != 1))
    rows = pd.DataFrame({"income": 90.0, "children": [0, 1, 2]})
    assert model.predict(rows).tolist() == [True, False, True]
    reasons = whytree.Explainer(model, X).reasons(rows[2:], max_factors=1)
    assert reasons[0].sufficient.covers(rows).tolist() == [True, False, True]
    for text in (str(reasons[0]), reasons.to_frame().text.iloc[0]):
        assert "for numbers other than children, anywhere between" in text
