"""A rule on derived columns, checked against a model that derives them otherwise."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import whytree


def test_the_verdict_says_whose_columns_it_is_about():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["a", "b"])
    older, newer = (
        whytree.Explainer(
            make_pipeline(PCA(), DecisionTreeClassifier(max_depth=1)).fit(rows, rows.a > 0), X
        )
        for rows in (X[:40], X[40:])
    )
    rule = whytree.Rule.from_dict(older.rule(X.iloc[0]).to_dict())
    assert "made for another model" in newer.verify(rule).caveats[-1]
    assert older.verify(rule).caveats == rule.caveats
