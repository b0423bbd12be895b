"""A result is about the model that the user holds now, and the rows as the user gave them."""

import copy
import pickle
import warnings

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import whytree
from tests.models.test_libraries import cat, encoded, forest, gb, hgb, lgbm, xgb
from tests.models.test_traps import table
from whytree._models.live import Live

pytestmark = pytest.mark.filterwarnings("ignore")
OTHER_TYPES = "changes when the row is cast"


def imputed():
    """NaN becomes 0, the commonest value. None passes the imputer, and takes the larger side."""
    X = pd.DataFrame({"b": 0.0, "a": [0.0] * 4 + [*range(1, 9), np.nan], "c": "red"})
    steps = make_column_transformer((SimpleImputer(strategy="most_frequent"), ["a"]))
    return make_pipeline(steps, DecisionTreeClassifier()).fit(X, X.a > 0), X


@pytest.fixture
def asked(monkeypatch):
    calls, answers = [], Live.answers
    monkeypatch.setattr(Live, "answers", lambda *args: calls.append(args[1]) or answers(*args))
    return calls


def test_none_is_not_nan_behind_an_imputer():
    model, X = imputed()
    explainer, row = whytree.Explainer(model, X), {"b": 0.0, "a": None, "c": "red"}
    assert model.predict(pd.DataFrame([row]))[0]
    assert explainer.rule(row | {"a": np.nan}).prediction is False
    for given in (row, pd.Series(row), pd.DataFrame([row]), [*row.values()]):
        with pytest.raises(whytree.WhytreeError, match=OTHER_TYPES):
            explainer.rule(given)
    with pytest.warns(UserWarning, match=f"Row 1: .*{OTHER_TYPES}"):
        explainer.counterfactuals(pd.DataFrame([row | {"a": 2}, row], dtype=object))


def test_float32_rows_and_a_float64_background():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(0, 400, 60) / 10})
    model = make_pipeline(StandardScaler(), hgb(min_samples_leaf=1, max_leaf_nodes=31))
    explainer = whytree.Explainer(model.fit(X, rng.integers(0, 2, 60)), X)
    rows = pd.DataFrame({"a": np.arange(400) / 10}, dtype="float32")
    narrow, wide = (model.predict_proba(frame)[:, 1] for frame in (rows, rows.astype(float)))
    flipped = (narrow > 0.5) != (wide > 0.5)
    at = flipped.argmax()
    for row in (rows.iloc[at], rows.iloc[[at]], {"a": rows.a[at]}, rows.to_numpy()[at]):
        with pytest.raises(whytree.WhytreeError, match=OTHER_TYPES):
            explainer.rule(row)
    with pytest.warns(UserWarning, match=f"Row {at}: "):
        explainer.rules(rows, effort="fast")
    kept = explainer.rules(rows[~flipped], effort="fast")
    assert [rule.prediction for rule in kept] == [*model.predict(rows[~flipped])]
    lenient = whytree.Explainer(model, X, decision_threshold=0)  # so that no class can change
    assert lenient.rule(rows.iloc[at]).prediction == 1
    with pytest.raises(whytree.WhytreeError, match=OTHER_TYPES):
        lenient.rule(rows.iloc[at], between=(0, 1))


def test_dense_rows_for_an_xgboost_that_was_given_sparse_ones():
    X, _ = table()
    dense = X.to_numpy()
    model = xgb().fit(scipy.sparse.csr_matrix(dense), X.a == 0)
    explainer, at = whytree.Explainer(model, scipy.sparse.csr_matrix(dense)), X.a.argmin()
    assert model.predict(dense)[at] != model.predict(scipy.sparse.csr_matrix(dense))[at]
    with pytest.raises(whytree.WhytreeError, match=OTHER_TYPES):
        explainer.rule(dense[at])
    with pytest.warns(UserWarning, match=OTHER_TYPES):
        assert explainer.rules(dense)[at].status == "error"


def test_how_often_the_model_is_asked(asked):
    X, y = table("str", gaps=True)
    explainer, row = whytree.Explainer(encoded(lgbm()).fit(X, y), X), X.dropna().iloc[0]
    asked.clear()
    for ordinary in (row, row.to_dict(), X.head(1), row.to_dict() | {"a": None, "c": np.nan}):
        explainer.rule(ordinary)
    assert not asked
    explainer.rules(pl.from_pandas(X.dropna()), effort="fast")
    assert [type(data) for data in asked] == [pl.DataFrame]
    model, X = imputed()
    explainer = whytree.Explainer(model, X)
    asked.clear()
    with pytest.raises(whytree.WhytreeError, match=OTHER_TYPES):
        explainer.rule({"b": 0, "a": None, "c": "red"})
    assert len(asked) == 1


def test_a_number_that_the_model_rejects_is_named():
    X, y = table()
    with pytest.warns(UserWarning, match="Row 7: The model does not accept"):
        whytree.Explainer(forest().fit(X, y), X).rules(X.assign(a=X.a.mask(X.index == 7, 1e300)))


def test_dask_gives_back_booleans_and_numbers():
    import dask.dataframe as dd

    X, _ = table()
    X["c"] = X.c.map({0: True, 1: False, 2: np.nan}).astype(object)
    model = encoded(forest()).fit(X, X.c.eq(True))
    parts = dd.from_pandas(X.astype({"a": object}), 2)
    found = whytree.explain_dask(whytree.Explainer(model, X), parts, effort="fast")
    assert [*found.compute(scheduler="sync").prediction] == [*model.predict(X)]


def booster_of(library, X, y):
    if library is xgboost:
        return xgboost.train({"nthread": 1}, xgboost.DMatrix(X, y), 2)
    return lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y), 2, keep_training_booster=True)


def refit(model, X, y):
    model.fit(X, 1 - y)


def shifted(table, by):
    return table + sum(by)


CHANGES = {
    **{f"{make.__name__} refitted": (make, refit) for make in (forest, hgb, xgb, lgbm, cat)},
    "more trees": (forest, lambda m, X, y: m.set_params(warm_start=True, n_estimators=9).fit(X, y)),
    "a tree less": (forest, lambda m, X, y: m.estimators_.pop()),
    "rate": (gb, lambda m, X, y: m.set_params(learning_rate=0.2)),
    "missing": (xgb, lambda m, X, y: m.set_params(missing=1.0)),
    "early stop": (lgbm, lambda m, X, y: m.set_params(pred_early_stop=True)),
    "own threshold": (cat, lambda m, X, y: m.set_probability_threshold(0.501)),
    "shrunk": (cat, lambda m, X, y: m.shrink(2)),
    "threshold": (
        lambda: FixedThresholdClassifier(forest()),
        lambda m, X, y: m.set_params(threshold=0.501),
    ),
    "step": (
        lambda: encoded(forest()),
        lambda m, X, y: m[0].transformers_[0][1].partial_fit(X[["a"]] * 2),
    ),
    "in a list": (
        lambda: VotingClassifier([("f", forest()), ("g", gb())], voting="soft", weights=[1, 5]),
        lambda m, X, y: m.weights.reverse(),
    ),
    "in an array of options": (
        lambda: VotingClassifier([("f", forest()), ("g", gb())], weights=np.array([1, 5])),
        lambda m, X, y: m.weights.fill(1),
    ),
    "in a list in a dict": (
        lambda: make_pipeline(FunctionTransformer(shifted, kw_args={"by": [0]}), forest()),
        lambda m, X, y: m[0].kw_args["by"].append(1),
    ),
    "in a fitted array": (
        lambda: make_pipeline(StandardScaler(), hgb()),
        lambda m, X, y: m[0].mean_.fill(3),
    ),
    "xgboost trained on": (xgboost, lambda m, X, y: m.update(xgboost.DMatrix(X, y), 2)),
    "lightgbm trained on": (lightgbm, lambda m, X, y: m.update()),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_model_is_noticed(name):
    (make, change), (X, y) = CHANGES[name], table()
    model = make().fit(X, y) if callable(make) else booster_of(make, X, y)
    explainer = whytree.Explainer(model, X)
    rule = explainer.rule(X.iloc[0], effort="fast")
    change(model, X, y)
    for held in (explainer, pickle.loads(pickle.dumps(explainer))):
        for call, given in [(held.rule, X.iloc[0]), (held.rules, X), (held.verify, rule)]:
            with pytest.raises(whytree.WhytreeError, match="Make a new Explainer"):
                call(given)


def test_harmless_changes_and_copies():
    X, y = table("str")
    model = encoded(forest()).fit(X, y)
    explainer = whytree.Explainer(model, X)
    rule = explainer.rule(X.iloc[0])
    model.set_params(randomforestclassifier__n_jobs=2).fit(X, y)
    assert explainer.rule(X.iloc[0]) == rule
    for twin, other in (
        copy.deepcopy((model, explainer)),
        pickle.loads(pickle.dumps((model, explainer))),
    ):
        assert other.rule(X.iloc[0]) == rule
        twin.fit(X, 1 - y)
        with pytest.raises(whytree.WhytreeError, match="Make a new Explainer"):
            other.rule(X.iloc[0])


def test_lightgbm_columns_in_another_order_get_a_warning():
    X, y = table()
    model, turned = lgbm().fit(X, y), X.iloc[:, ::-1]
    explainer = whytree.Explainer(model, X)
    for call in (
        explainer.rules,
        lambda X: explainer.rule(X[:1]),
        lambda X: whytree.Explainer(model, X),
    ):
        with pytest.warns(UserWarning, match="takes them by position"):
            call(turned)
        with warnings.catch_warnings(action="error"):
            call(X)


def test_covers_leaves_out_a_spelling_that_the_proof_does():
    model, X = imputed()
    rule = whytree.Explainer(model, X).rule(X.iloc[-1])
    rows = pd.DataFrame({"b": None, "a": [np.nan, None], "c": None}, dtype=object)
    assert [*model.predict(rows)] == [False, True]
    for held in (rule, whytree.Rule.from_dict(rule.to_dict())):
        for given in (rows, rows[["a"]], rows.to_numpy()):
            assert [*held.covers(given)] == [True, False]
        assert held.covers(rows[["a"]].astype("Float64")).all()


def test_covers_checks_columns_without_a_condition():
    X, _ = table("category")
    X = X.assign(flag=X.b < 0, p=(X.b > 0) * 1, q=0)
    explainer = whytree.Explainer(xgb().fit(X, X.a > 1), X, one_hot={"group": ["p", "q"]})
    rule = explainer.rule(X.iloc[0])
    assert [condition.feature for condition in rule.conditions] == ["a"]
    row = X.iloc[0].to_dict()
    changes = [{}, {"b": None, "c": None}, {"c": "mauve"}, {"flag": None}, {"p": 1, "q": 1}]
    rows = pd.DataFrame([row | change for change in changes])
    assert [*rule.covers(rows)] == [True, True, False, True, False]
    assert rule.covers(rows[["a"]]).all()
