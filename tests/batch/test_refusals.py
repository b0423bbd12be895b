"""A row that the model rejects stops only itself."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import whytree
from tests.cli.loans import succeed
from whytree.exceptions import InputError

X = pd.DataFrame({"job": np.resize(["a", "b", "c"], 30), "debt": np.arange(1.0, 31)})
Y = ((X.job == "b") | (X.debt > 20)).astype(int)
ROWS = X.assign(job=X.job.mask(X.index == 4, "pilot"), debt=X.debt.mask(X.index == 1, -3))
GOOD = ~X.index.isin([1, 4])


def fitted(*more):
    steps = (OneHotEncoder(), ["job"]), (FunctionTransformer(np.log), ["debt"])
    steps = make_column_transformer(*steps), *more
    return make_pipeline(*steps, DecisionTreeClassifier(random_state=0)).fit(X, Y)


MODEL = fitted(Normalizer())


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("method", ["rules", "reasons"])
def test_a_batch_has_a_refusal_in_the_rows_place(method):
    explain = getattr(whytree.Explainer(MODEL, X), method)
    with pytest.warns(UserWarning, match="2 of 30 rows could not be explained. Row 101: "):
        found = explain(ROWS.set_axis(X.index + 100))
    assert [one for one, good in zip(found, GOOD, strict=True) if good] == [*explain(X[GOOD])]
    assert "pilot" in found[4].error
    loaded = type(found).from_dict(json.loads(json.dumps(found.to_dict())))
    for frame in (found.to_frame(), loaded.to_frame()):
        assert (frame.error.isna() == GOOD).all()
        assert (frame.prediction[GOOD] == Y[GOOD].to_numpy()).all()
    assert "Not explained" in found._repr_html_()
    with pytest.raises(InputError, match="Row 1: "):
        explain(ROWS[~GOOD])


@pytest.mark.filterwarnings("ignore:invalid value")
def test_dask_goes_on_past_a_partition_of_such_rows():
    dd = pytest.importorskip("dask.dataframe")
    lazy = whytree.explain_dask(whytree.Explainer(MODEL, X), dd.from_pandas(ROWS[:5], chunksize=2))
    frame = lazy.compute(scheduler="sync")
    assert frame.error.isna().tolist() == [*GOOD[:5]]
    assert frame.prediction.dropna().tolist() == [*Y[:5][GOOD[:5]]]


def test_an_infinity_that_only_a_nullable_type_gets_through_is_refused():
    table = X.assign(debt=X.debt.astype("Float32"), age=Y * 99 + X.index, flag=X.index % 2)
    groups = (FunctionTransformer(np.floor), ["debt", "age"]), ("passthrough", ["flag"])
    steps = make_column_transformer(*groups), SelectKBest(k=1)
    model = make_pipeline(*steps, DecisionTreeClassifier()).fit(table, Y)
    rows = table[:2].assign(debt=pd.array([0, -np.inf], "Float32"))
    assert model.predict(rows).tolist() == [0, 1]
    with pytest.warns(UserWarning, match="Row 1: .* infinity only in a nullable"):
        found = whytree.Explainer(model, table).rules(rows)
    assert [one.status for one in found] == ["proved", "error"]


@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_command_goes_on_with_no_flag(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(MODEL))
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    flags = "explain", tmp_path / "rows.csv", "--model", tmp_path / "model.pkl", "--trust-pickle"
    done = succeed(*map(str, (*flags, "--out", tmp_path / "out.parquet", "--n-jobs", 1)))
    assert "2 rows could not be explained" in done.stderr
    frame = pd.read_parquet(tmp_path / "out.parquet")
    assert (frame.error.isna() == GOOD).all()
    assert (frame.prediction[GOOD] == Y[GOOD]).all()


def test_the_command_prints_the_rows_beside_one_that_xgboost_rejects(tmp_path):
    model = XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1)
    model.fit(X.astype({"job": "category"}), Y).save_model(tmp_path / "model.json")
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    paths = str(tmp_path / "rows.csv"), "--model", str(tmp_path / "model.json")
    results = json.loads(succeed("explain", *paths, "--rows", "3-5", "--json").stdout)["results"]
    assert ["error" in result for result in results] == [False, True, False]
