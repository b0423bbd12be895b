"""A block of rows, searched in one call and worded by lookup, against one row at a time."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

import whytree
from whytree._methods.rules import proved
from whytree._methods.rules.options import RuleOptions
from whytree._proofs.conditions import condition_of
from whytree._runs.job import Job


def table(seed, n=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "term": rng.choice([36.0, 60.0], n)})
    X["b"] = np.where(rng.random(n) < 0.2, np.nan, rng.integers(-20, 20, n))
    X["job"] = rng.choice(list("wxyz"), n)
    return X, X.a + (X.term == 60) + X.b.fillna(9) / 10 + (X.job == "x") + rng.normal(size=n) / 3


def fitted(estimator):
    X, score = table(0)
    y = score if isinstance(estimator, LGBMRegressor) else np.digitize(score, [0.5, 1.5])
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((encoder, ["job"]), remainder="passthrough")
    return whytree.Explainer(make_pipeline(steps, estimator).fit(X, y), X)


@pytest.fixture(
    scope="module",
    params=[
        RandomForestClassifier(4, random_state=0),  # which has many ties
        LGBMRegressor(n_estimators=10, verbose=-1),
        LGBMClassifier(n_estimators=5, zero_as_missing=True, verbose=-1),
    ],
    ids=["ties", "numbers", "zero as missing"],
)
def explainer(request):
    return fitted(request.param)


@pytest.fixture(scope="module")
def rows():
    X, _ = table(1, 80)
    X.loc[:3, "job"], X.loc[4:7, "term"] = "new", [40, 50, 70, 12]
    return X


def test_a_block_gives_each_rows_own_rule(explainer, rows, monkeypatch):
    batch = explainer.rules(rows, effort="fast", n_jobs=2)

    def one_by_one(context, rows, boxes, columns):
        triples = zip(rows, boxes, columns, strict=True)
        return [tuple(condition_of(context, r, b, i) for i in c[c >= 0]) for r, b, c in triples]

    monkeypatch.setattr(proved, "conditions_of", one_by_one)
    monkeypatch.setattr(proved, "_search_together", lambda _, __, rows, ___: range(len(rows)))
    assert list(batch) == [explainer.rule(row, effort="fast") for _, row in rows.iterrows()]
    assert all(rule.covers(rows.iloc[[i]])[0] for i, rule in enumerate(batch))
    assert [rule.coverage for rule in batch] == [r.covers(table(0)[0]).mean() for r in batch]


def test_columns_are_those_of_the_rules(explainer, rows):
    batch = explainer.rules(rows, effort="fast")
    assert batch.to_frame().to_dict("records") == [rule._record() for rule in batch]
    assert pickle.loads(pickle.dumps(batch)) == batch
    records = Job(explainer._context, {"rule": RuleOptions(effort="fast")}).records(
        rows.to_numpy().tolist()
    )
    assert [*map(json.loads, records["result"].to_pylist())] == [r.to_dict() for r in batch]


def test_a_column_with_few_values_is_spoken_of_in_them(explainer, rows):
    rules = explainer.rules(rows[8:], effort="fast")
    terms = {str(c) for rule in rules for c in rule.conditions if c.feature == "term"}
    assert {term.removesuffix(", or missing") for term in terms} == {"term is 36", "term is 60"}


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=20, verbose=-1),
        XGBClassifier(n_estimators=10),
        HistGradientBoostingClassifier(max_iter=10),
        RandomForestClassifier(5, random_state=0),
        CatBoostClassifier(20, depth=2, verbose=0, allow_writing_files=False, thread_count=1),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("label", ["positive", "negative", "missing"])
def test_no_bound_is_tiny_or_huge(model, label):
    rng = np.random.default_rng(0)
    a = np.r_[rng.normal(size=300).round(1), np.zeros(30), np.full(60, np.nan)]
    X = pd.DataFrame({"a": a})
    model.fit(X, {"positive": a > 0, "negative": a < 0, "missing": np.isnan(a)}[label] * 1)
    explainer = whytree.Explainer(model, X)
    for rule in explainer.rules(X.drop_duplicates()[::5], effort="fast"):
        assert "e-" not in repr(rule.conditions)
        assert "e+" not in repr(rule.conditions)
        assert explainer.verify(rule.conditions, prediction=rule.prediction).status == "proved"
