"""A changed row holds values that its columns really take, and that their types can store."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import whytree


@pytest.fixture(scope="module")
def terms():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=300), "term": rng.choice([12, 36, 60], 300)})
    return X, whytree.Explainer(DecisionTreeClassifier().fit(X, X["term"] == 60), X)


@pytest.mark.parametrize(
    ("options", "new"),
    [
        ({}, 36),
        ({"decrease_only": "term"}, 36),
        ({"permitted": {"term": (20, 60)}}, 36),
        ({"permitted": {"term": (0, 30)}}, 12),
        ({"permitted": {"term": [42, 60]}}, 42),  # the user's own values count
        ({"permitted": {"term": (40, 45)}}, 45),
        ({"domain": "any"}, 48),
    ],
)
def test_a_column_with_few_values_keeps_to_them(terms, options, new):
    X, explainer = terms
    result = explainer.counterfactual({"a": 0.0, "term": 60}, **options)
    assert (result.status, result.row["term"].item()) == ("optimal", new)
    assert result.cost == pytest.approx(1 + (60 - new) / X["term"].std(ddof=0), abs=0.01)
    assert ("its own values where it has few" in str(result)) == (result.domain == "observed")


def test_a_row_may_keep_a_value_that_the_background_lacks(terms):
    result = terms[1].counterfactual({"a": 0.0, "term": 50}, prediction=True)
    assert (result.changes, result.row["term"].item()) == ((), 50)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("domain", ["observed", "any"])
@pytest.mark.parametrize(
    "dtype",
    ["float[pyarrow]", "Float32", "float16", "uint8", "Int64", "int16[pyarrow]", "polars"],
)
def test_a_change_works_in_the_columns_own_type(dtype, domain):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.gamma(2, 20, (200, 2)).clip(0, 255), columns=["a", "b"])
    y = X["a"] + X["b"] + rng.normal(0, 20, len(X)) > 80

    def stored(frame):
        return pl.from_pandas(frame).cast(pl.Float32) if dtype == "polars" else frame.astype(dtype)

    X = stored(X.round() if "int" in dtype.lower() else X)
    forest = RandomForestClassifier(8, random_state=0)
    model = make_pipeline(StandardScaler(), forest).fit(X, y)
    results = whytree.Explainer(model, X).counterfactuals(X.head(25), domain=domain)
    rows = stored(pd.concat([result.row for result in results]))
    assert (model.predict(rows) != model.predict(X.head(25))).all()


@pytest.mark.parametrize("dtype", ["float[pyarrow]", "Float32"])
@pytest.mark.parametrize("mixed", [False, True])
def test_a_large_number_works_as_float32_behind_a_step_in_float64(dtype, mixed):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"a": rng.uniform(1e9, 9e9, 200), "b": rng.normal(size=200)})
    X = X.assign(c=rng.normal(size=200)).astype({"a": dtype})
    y = X["a"].to_numpy(float) + rng.normal(0, 1e9, len(X)) > 5e9
    steps = [(StandardScaler(), ["a", "b"]), (PCA(1) if mixed else "passthrough", ["b", "c"])]
    forest = RandomForestClassifier(8, random_state=0)
    model = make_pipeline(make_column_transformer(*steps), forest).fit(X, y)
    results = whytree.Explainer(model, X).counterfactuals(X.head(25), fixed=["b", "c"])
    found = [i for i, result in enumerate(results) if result.changes]
    rows = pd.concat([results[i].row[list(X)] for i in found]).astype({"a": dtype})
    assert len(found) > 20
    assert (model.predict(rows) != model.predict(X.iloc[found])).all()


@pytest.mark.parametrize(
    ("dtype", "new"), [("int8", "impossible"), ("int16", 200), ("Int8", None), ("float64", None)]
)
def test_no_change_needs_a_value_that_the_type_lacks(dtype, new):
    X = pd.DataFrame({"n": [*range(100), 299, np.nan] * 2})
    model = DecisionTreeClassifier().fit(X, ~(X["n"] < 256))
    explainer = whytree.Explainer(model, X.head(100).astype(dtype))
    result = explainer.counterfactual({"n": 5}, domain="any")
    assert (result.changes[0].new if result.changes else result.status) == new


def test_with_no_time_the_first_guess_is_all(terms):
    X = terms[0].assign(b=np.arange(300.0))
    model = RandomForestClassifier(10, random_state=0).fit(X, X["a"] + X["b"] / 100 > 2)
    explainer, row = whytree.Explainer(model, X), {"a": 0.0, "term": 36, "b": 150}
    hurried, patient = (
        explainer.counterfactual(row, n_alternatives=2, time_limit=limit) for limit in (0, 3600)
    )
    assert (hurried.status, hurried.alternatives) == ("feasible", ())
    assert model.predict(hurried.row)[0] != hurried.original_prediction
    assert patient.alternatives
    assert patient == explainer.counterfactual(row, n_alternatives=2)


def test_a_table_gets_the_changes_that_its_rows_get_alone(terms):
    X, explainer = terms
    together = explainer.counterfactuals(X[:20], n_alternatives=1)
    assert [*together] == [explainer.counterfactual(X.iloc[i], n_alternatives=1) for i in range(20)]


def test_behind_several_ensembles_no_single_move_is_cheaper():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 6, (200, 4)).astype(float), columns=[*"abcd"])
    y = X.sum(axis=1) + rng.normal(0, 3, len(X)) > 10
    model = CalibratedClassifierCV(RandomForestClassifier(3, random_state=0), cv=4).fit(X, y)
    found = whytree.Explainer(model, X).counterfactuals(X[:12])
    for (_, row), result in zip(X[:12].iterrows(), found, strict=True):
        moves = pd.DataFrame([row.to_dict() | {name: x} for name in X for x in range(6)])
        flipping = moves[model.predict(moves) != result.original_prediction]
        costs = 1 + ((flipping - row).abs() / X.std(ddof=0)).sum(axis=1)
        assert model.predict(result.row)[0] != result.original_prediction
        assert result.cost <= min(costs, default=np.inf) + 0.01


@pytest.mark.parametrize("apart", [0.0, 5100.0])
def test_a_number_that_the_model_treats_apart_counts_in_the_range_and_the_spread(apart):
    xgboost = pytest.importorskip("xgboost")
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"gain": np.where(rng.random(500) < 0.8, apart, rng.integers(5000, 5200, 500))}
    )
    model = xgboost.XGBClassifier(n_estimators=5, missing=apart, n_jobs=1)
    explainer = whytree.Explainer(model.fit(X, (X.gain != apart) & (X.gain < 5050)), X)
    found = explainer.counterfactual({"gain": 5190.0}, permitted={"gain": (5000, None)})
    steps = (5190 - found.row.gain.item()) / X.gain.std(ddof=0)
    assert found.cost == pytest.approx(1 + steps, abs=0.01)
    if apart == 0:
        assert model.predict(pd.DataFrame({"gain": [50.0]})) == 1
        verdict = explainer.verify({"gain": (None, 100)}, prediction=0, domain="observed")
        assert verdict.status == "refuted"
