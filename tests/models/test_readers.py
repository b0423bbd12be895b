"""Options and column types that a reader once got wrong, against the model's own `predict`."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import whytree
from tests import brute
from tests.models.test_libraries import cat, encoded, forest, hgb, lgbm, xgb
from tests.models.test_traps import predictions, table
from whytree._models.importing import trees
from whytree._models.known import release_of

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("piped", [False, True])
def test_lightgbm_rounds_an_integer_array(piped):
    X = pd.DataFrame({"day": 1_600_000_000 + 1024 * np.arange(40), "id": np.arange(40)})
    rows = pd.DataFrame({"day": X.day[19] + np.arange(300, 700), "id": 0})
    model, y = lgbm(), X.id >= 20
    if piped:
        model = make_pipeline(make_column_transformer(("passthrough", ["day"])), model)
    else:
        X, rows = (frame[["day"]].to_numpy() for frame in (X, rows))
    answers = model.fit(X, y).predict(rows)
    assert (answers != model.predict(rows.astype(float))).any()
    assert predictions(model, rows, X) == [*answers]
    explainer, at = whytree.Explainer(model, X), answers.argmax()
    assert [*explainer.rule(np.asarray(rows)[at].tolist()).covers(rows)] == [*answers]


def test_each_column_is_asked_whether_it_takes_a_gap():
    rng = np.random.default_rng(0)
    flags = {name: pd.array(rng.random(200) < 0.5, "boolean") for name in ("member", "opted")}
    X = pd.DataFrame({**flags, "x": np.where(np.arange(200) < 50, np.nan, rng.random(200))})
    X = X[["member", "x", "opted"]]
    model = cat(iterations=20).fit(X, X.member.astype(bool) & X.x.notna())
    explainer = whytree.Explainer(model, X.dropna())
    assert (
        explainer.verify({"member": [True], "x": [None, 0.5]}, prediction=True).status == "refuted"
    )
    with pytest.raises(whytree.WhytreeError, match="'opted' is missing"):
        explainer.rule({"member": True, "x": 0.5, "opted": pd.NA})


def test_catboost_applies_its_threshold_to_every_label():
    X, _ = table()
    model = cat(loss_function="MultiLogloss").fit(X, np.c_[X.a + X.c > 2, X.b < 0] * 1)
    before = model.predict(X)
    model.set_probability_threshold(0.7)
    assert (model.predict(X) != before).any()
    assert predictions(model, X) == [*map(tuple, model.predict(X))]


@pytest.mark.parametrize("kept", [False, True])
def test_the_last_digits_of_lightgbms_sigmoid(kept):
    X, y = table()
    options = {"objective": "binary", "sigmoid": 2 / 3, "verbose": -1}
    booster = lightgbm.train(options, lightgbm.Dataset(X, y), 3, keep_training_booster=kept)
    explainer, share = whytree.Explainer(booster, X), booster.predict(X[:1])[0]
    row = {name: [value] for name, value in X.iloc[0].items()}
    for between, status in [
        ((share + 1e-11, None), "refuted"),
        ((None, share - 1e-11), "refuted"),
        ((share - 1e-11, share + 1e-11), "proved"),
    ]:
        assert explainer.verify(row, between=between).status == status


def test_xgboost_quantiles_are_read_unless_predict_sorts_them():
    X, y = table()
    model = xgb("Regressor", objective="reg:quantileerror", quantile_alpha=[0.1, 0.9])
    model.fit(X, X.a + y)
    if release_of("xgboost") >= (3, 4):
        with pytest.raises(whytree.WhytreeError, match="one model for each quantile_alpha"):
            whytree.Explainer(model, X)
    else:
        assert predictions(model, X) == [*map(tuple, model.predict(X))]


@pytest.mark.skipif(release_of(sklearn.__name__) < (1, 10), reason="needs scikit-learn 1.10")
@pytest.mark.parametrize("text", ["category", object, None])
@pytest.mark.parametrize(
    "kind", [DecisionTreeClassifier, ExtraTreesClassifier, RandomForestRegressor]
)
def test_scikit_learns_own_categories(kind, text):
    X, y = table(text, gaps=True)
    model = kind(categorical_features=["c"], random_state=0)
    model.set_params(**{"n_estimators": 3} if kind is not DecisionTreeClassifier else {}).fit(X, y)
    assert predictions(model, X) == pytest.approx([*model.predict(X)])
    brute.check_rules(whytree.Explainer(model, X), model, X, brute.axes_of(X), range(2))


@pytest.mark.parametrize("container", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
@pytest.mark.parametrize(
    "make", [xgb, lgbm, cat, forest, lambda: make_pipeline(MaxAbsScaler(), xgb())]
)
def test_sparse_input_keeps_each_librarys_meaning(make, container):
    X, y = table()
    sparse = scipy.sparse.csr_matrix(X.to_numpy())
    model = make().fit(sparse, y)
    explainer = whytree.Explainer(model, container(sparse))
    rules, answers = explainer.rules(container(sparse), effort="fast"), model.predict(sparse)
    assert [rule.prediction for rule in rules] == [*answers]
    assert explainer.rule(sparse[0], effort="fast") == rules[0]
    every = scipy.sparse.csr_matrix(brute.grid(brute.axes_of(X, missing=False), X).to_numpy())
    found = model.predict(every)
    assert all((found[rule.covers(every)] == rule.prediction).all() for rule in list(rules)[:9])


def test_lightgbm_splits_sparse_rows_just_below_zero():
    X, _ = table("str")
    model = encoded(lgbm(), sparse=1.0).fit(X, X.b >= 0)
    rows = X.head(5).assign(b=[-1e-30, -float(np.float32(1e-35)), -1e-36, 0, 1e-36])
    assert predictions(model, rows, X) == [*model.predict(rows)]


@pytest.mark.parametrize("dtype", [pl.Enum(brute.COLOURS), pl.Categorical])
def test_xgboost_on_polars_categories(dtype):
    if dtype is pl.Categorical and release_of("xgboost") >= (3, 4):
        pytest.skip("XGBoost cannot be fitted on this type")
    X, y = table("str", gaps=True)
    X = pl.from_pandas(X).with_columns(pl.col("c").cast(dtype))
    model = xgb().fit(X, y)
    assert predictions(model, X) == [*model.predict(X)]


@pytest.mark.parametrize(
    "convert",
    [
        lambda codes: pd.Timestamp("2020") + pd.to_timedelta(codes, "D"),
        lambda codes: pd.to_timedelta(codes, "D"),
        lambda codes: (codes > 0).astype("category"),
    ],
)
def test_one_hot_of_dates_and_boolean_categories(convert):
    X, y = table()
    X["c"] = convert(X["c"])
    if X["c"].dtype.kind == "m" and release_of("sklearn") >= (1, 10):
        pytest.skip("OneHotEncoder cannot be fitted on this type")
    model = encoded(forest()).fit(X, y)
    rules, answers = whytree.Explainer(model, X).rules(X, effort="fast"), model.predict(X)
    assert [rule.prediction for rule in rules] == [*answers]
    assert all(rule.covers(X)[i] and str(rule) for i, rule in enumerate(rules))
    assert all((answers[rule.covers(X)] == rule.prediction).all() for rule in rules)


def test_an_encoder_on_polars_text_beside_numbers():
    X, y = table("str")
    X = pl.from_pandas(X.assign(b=X.b > 0))
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), forest()).fit(X, y)
    assert predictions(model, X) == [*model.predict(X)]


def test_a_column_that_is_scaled_and_strictly_encoded():
    X, y = table()
    X = X.astype({"c": int})
    steps = make_column_transformer((OneHotEncoder(), ["c"]), (StandardScaler(), ["a", "c"]))
    model = make_pipeline(steps, forest()).fit(X, y)
    axes = brute.axes_of(X) | {"c": [0, 1, 2]}
    brute.check_rules(whytree.Explainer(model, X), model, X, axes)


def test_an_imputer_that_fills_numbers_with_text():
    X, y = table()
    X = X.to_numpy(dtype=object)
    model = make_pipeline(SimpleImputer(strategy="constant"), forest()).fit(X, y)
    assert predictions(model, X) == [*model.predict(X)]
    with pytest.raises(whytree.WhytreeError, match="is missing"):
        whytree.Explainer(model, X).rule([np.nan, 0, 0])


@pytest.mark.parametrize("ends", [(-np.inf, np.inf), (-1.7e308, 1.7e308), (1e308, 1e308)])
@pytest.mark.parametrize("make", [hgb, lgbm])
def test_columns_that_span_the_number_line(make, ends):
    X, y = table()
    X["a"] = np.where(X.a < 1, ends[0], np.where(X.a > 2, ends[1], X.a))
    X["b"] = ends[1]
    model = make().fit(X, y)
    explainer = whytree.Explainer(model, X)
    for i in range(6):
        rule = explainer.rule(X.iloc[i])
        assert rule.covers(X)[i]
        assert (model.predict(X)[rule.covers(X)] == rule.prediction).all()
        assert rule._repr_html_()


@pytest.mark.parametrize("sparse", [0.0, 1.0])
def test_many_dummies(sparse, monkeypatch):
    X, _ = table("str")
    X = X.sample(1200, replace=True, random_state=0, ignore_index=True)
    X["c"] = [f"shop {i}" for i in range(len(X))]
    model = encoded(forest(max_depth=6), sparse=sparse).fit(X, np.arange(len(X)) % 2 == 0)
    if sparse:
        monkeypatch.setattr(trees, "_MANY_INPUTS", 100)
    explainer, answers = whytree.Explainer(model, X), model.predict(X)
    for at in (answers.argmin(), answers.argmax()):
        rule = explainer.rule(X.iloc[at], effort="fast")
        assert set(answers[rule.covers(X)]) == {answers[at]} == {rule.prediction}
