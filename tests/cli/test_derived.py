"""A saved pipeline whose steps mix columns, from the command."""

import json

import joblib
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from tests.cli.loans import succeed
from tests.models.test_derived import X, Y, assign, boosted

# Codes that look like numbers, which only the steps behind or beside the opaque one can tell.
CODED = X.replace({"clerk": "01", "cook": "02", "nurse": "03"})
CODES = ("job", OneHotEncoder(handle_unknown="ignore"), ["job"])
MIXED = ("money", PCA(2), ["loan", "income"])
ADD = FunctionTransformer(assign)


@pytest.mark.parametrize(
    ("steps", "dtype"),
    [
        ([ADD, ColumnTransformer([CODES], remainder="passthrough"), boosted()], str),
        ([ColumnTransformer([CODES, MIXED], remainder="passthrough"), boosted()], str),
        ([ADD, LGBMClassifier(n_estimators=20, min_data_per_group=5, verbose=-1)], "category"),
    ],
)
def test_a_file_of_raw_rows(steps, dtype):
    table = CODED.astype({"job": dtype})
    model = make_pipeline(*steps).fit(table, Y)
    joblib.dump(model, "model.joblib")
    table.to_csv("rows.csv", index=False)
    command = "explain", "rows.csv", "--model", "model.joblib", "--trust-pickle"
    succeed(*command, "--effort", "fast", "--out", "rules.csv")
    found = pd.read_csv("rules.csv")
    assert found.prediction.tolist() == model.predict(table).tolist()
    assert any(c.get("derived_by") for c in json.loads(found.conditions[0]))
    assert "Derived by" in succeed(*command, "--rows", "0", "--method", "counterfactual").stdout
