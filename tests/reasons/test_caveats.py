"""A reason's proof says what it takes on trust."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import whytree


@pytest.mark.parametrize(
    ("step", "options", "phrases"),
    [
        (lambda X: 2 * X, {"columnwise": ["own"]}, ["It takes your word"]),
        (lambda X: X.assign(both=X.a * X.b), {}, ["other column, raw or derived,", "Derived by"]),
    ],
)
def test_in_the_text_and_in_a_table(step, options, phrases):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    model = Pipeline([("own", FunctionTransformer(step)), ("tree", DecisionTreeClassifier())])
    explainer = whytree.Explainer(model.fit(X, X.a > 0), X, **options)
    for text in (str(explainer.reason(X.iloc[0])), explainer.reasons(X[:1]).to_frame().text[0]):
        assert all(phrase in " ".join(text.split()) for phrase in ["Proved", *phrases])
