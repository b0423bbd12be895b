"""Small forms of the faults that the fuzzer found."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import whytree

pytestmark = pytest.mark.filterwarnings("ignore")
X = np.random.default_rng(0).normal(size=(60, 2))
Y = X @ [1.0, 2.0]


def trees(count):
    return [(str(i), DecisionTreeRegressor(max_depth=1 + i % 3)) for i in range(count)]


def assert_explains(model, table, predictions):
    rules = whytree.Explainer(model, table).rules(table, effort="fast")
    assert [rule.prediction for rule in rules] == pytest.approx(predictions)


@pytest.mark.parametrize("kind", [ensemble.StackingRegressor, ensemble.VotingRegressor])
def test_a_limit_on_digits_that_vary_with_the_batch_is_refused(kind):
    model = kind(trees(9)).fit(X, Y)
    explainer, own = whytree.Explainer(model, X), model.predict(X[:1])[0]
    for claim in ({"tolerance": 0}, {"between": (own, None)}):
        with pytest.raises(whytree.WhytreeError, match="how many rows are predicted at once"):
            explainer.rule(X[0], **claim)
    assert explainer.rule(X[0], tolerance=0.01).status == "proved"


def test_a_catboost_regressor_in_a_stack():
    member = CatBoostRegressor(iterations=3, depth=2, verbose=0, allow_writing_files=False)
    model = ensemble.StackingRegressor([("cat", member), *trees(1)], cv=2).fit(X, Y)
    assert_explains(model, X[:5], model.predict(X[:5]))


@pytest.mark.parametrize("native", [False, True])
def test_lightgbm_on_an_array_of_objects(native):
    table = (1_700_000_000 + 300 * X).astype(object)  # which float32 cannot tell apart
    model = LGBMRegressor(n_estimators=3, min_child_samples=2, verbose=-1).fit(table, Y)
    model = model.booster_ if native else model
    assert_explains(model, table, model.predict(table))


def test_a_harmless_change_with_a_polars_background():
    table = pl.DataFrame({"a": X[:, 0].astype(np.float32), "b": (9 * X[:, 1]).astype(np.int8)})
    model = make_pipeline(StandardScaler(), ensemble.RandomForestRegressor(2)).fit(table, Y)
    explainer = whytree.Explainer(model, table)
    rule = explainer.rule(table[:1])
    model[-1].n_jobs = 2
    assert explainer.rule(table[:1]) == rule


def test_a_harmless_change_where_one_row_of_many_names_a_category():
    table = np.array([["rare" if i == 1 else "ab"[i % 2]] for i in range(1000)], object)
    model = CatBoostRegressor(iterations=2, cat_features=[0], verbose=0, allow_writing_files=False)
    explainer = whytree.Explainer(model.fit(table, np.arange(1000) % 2), table)
    rule = explainer.rule(table[0])
    model.note = "unchanged"
    assert explainer.rule(table[0]) == rule


def test_native_codes_beside_text_in_a_polars_frame():
    table = pl.DataFrame({"code": [0.5, 2.0, None] * 20, "c": ["a", "b"] * 30})
    model = ensemble.HistGradientBoostingRegressor(max_iter=2, categorical_features=["code", "c"])
    assert_explains(model.fit(table, Y), table, model.predict(table))


def test_none_is_not_covered_where_the_model_rejects_nan():
    table = X.astype(object)
    model = ensemble.AdaBoostClassifier(n_estimators=1).fit(table, X[:, 0] > 0)
    rule = whytree.Explainer(model, table).rule(table[0])
    rows = np.array([table[0], [table[0, 0], None]])
    assert len(model.predict(rows)) == 2
    assert rule.covers(rows).tolist() == [True, False]


def test_catboosts_statistics_on_several_targets_are_refused():
    table = np.array([[str(i % 8)] for i in range(200)], object)
    model = CatBoostRegressor(
        iterations=20, loss_function="MultiRMSE", verbose=0, allow_writing_files=False
    ).fit(table, np.column_stack([np.arange(200) % 2, np.arange(200) % 8 > 3]), cat_features=[0])
    with pytest.raises(whytree.WhytreeError, match="only one of this model's targets"):
        whytree.Explainer(model, table)


def test_dates_that_an_encoder_took_as_numbers_are_named():
    table = pl.DataFrame({"day": [datetime(2020, 1, 1), datetime(2020, 1, 2)], "code": [3, 4]})
    encoder = OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(encoder, DecisionTreeRegressor()).fit(table, [0, 1])
    with pytest.raises(whytree.WhytreeError, match="dates in column 'day'"):
        whytree.Explainer(model, table)


@pytest.mark.parametrize("nested", [False, True])
def test_a_step_that_cannot_name_its_outputs(nested):
    table, step = pd.DataFrame(X, columns=["a", "b"]), FunctionTransformer(np.sin)
    branches = [("wave", make_pipeline(step) if nested else step, ["a"])]
    steps = ColumnTransformer(branches, remainder="passthrough").set_output(transform="pandas")
    model = make_pipeline(steps, DecisionTreeRegressor(max_depth=2)).fit(table, Y)
    assert_explains(model, table[:5], model.predict(table[:5]))


@pytest.mark.parametrize(
    ("wrap", "classes"),
    [
        (lambda m: CalibratedClassifierCV(m, cv=2, ensemble=False), 2),
        (lambda m: CalibratedClassifierCV(m, cv=2), 3),
        (
            lambda m: FixedThresholdClassifier(m, threshold=2, response_method="decision_function"),
            2,
        ),
        (lambda m: ensemble.StackingClassifier([("m", m)], stack_method="decision_function"), 2),
    ],
)
def test_the_raw_score_of_lightgbms_forest_is_a_sum(wrap, classes):
    options = {"subsample": 0.7, "subsample_freq": 1, "min_child_samples": 3, "verbose": -1}
    forest = LGBMClassifier(boosting_type="rf", n_estimators=4, num_leaves=3, n_jobs=1, **options)
    model = wrap(forest).fit(X, Y.argsort().argsort() * classes // len(Y))
    rows = np.random.default_rng(1).normal(size=(500, 2))
    answers = model.predict(rows)
    for rule in whytree.Explainer(model, X).rules(X[:10], effort="fast"):
        assert (answers[rule.covers(rows)] == rule.prediction).all()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("fitted", ["alone", "behind a step", "on an array"])
def test_lightgbm_reads_a_tiny_number_as_zero_except_in_arrow(frame, fitted):
    table = frame({"a": [-1.0, 0.0, 1.0] * 20})
    model = LGBMClassifier(n_estimators=9, min_child_samples=1, n_jobs=1, verbose=-1)
    model = make_pipeline(FunctionTransformer(), model) if fitted == "behind a step" else model
    model.fit(np.asarray(table) if fitted == "on an array" else table, [0, 1, 1] * 20)
    explainer, tiny = whytree.Explainer(model, table), float(np.float32(-1e-35))
    row = frame({"a": [tiny]})
    assert explainer.rule(row).prediction == model.predict(row)[0] == (frame is pd.DataFrame)
    verdict = explainer.verify({"a": (tiny, None)}, prediction=1)
    assert verdict.status == ("proved" if frame is pd.DataFrame else "refuted")


def test_a_narrow_column_that_reaches_no_scaler_beside_a_derived_one():
    table = pd.DataFrame(X, columns=["a", "b"]).astype({"a": "float[pyarrow]"})
    branches = [("wave", FunctionTransformer(np.sin), ["a"]), ("scaled", StandardScaler(), ["b"])]
    model = make_pipeline(ColumnTransformer(branches), DecisionTreeRegressor(max_depth=2))
    assert_explains(model.fit(table, Y), table[:5], model.predict(table[:5]))


def test_an_isolation_forest_that_was_fitted_on_infinities():
    table = np.column_stack([X[:, 0], np.resize([-np.inf, 0, 1, np.inf, np.nan], len(X))])
    model = ensemble.IsolationForest(n_estimators=5, contamination=0.3, random_state=0).fit(table)
    assert any(np.isnan(tree.tree_.threshold).any() for tree in model.estimators_)
    assert_explains(model, table, model.predict(table))


@pytest.mark.parametrize("dtype", ["int8", "Int8", "Int16"])
def test_a_curve_that_is_computed_in_a_narrower_type_than_it_is_stored_in(dtype):
    every = pd.DataFrame({"a": np.arange(1, 120)}).astype(dtype)
    table = every[::2]
    model = make_pipeline(FunctionTransformer(np.cbrt), XGBRegressor(n_estimators=3, n_jobs=1))
    model.fit(table, np.sin(np.arange(len(table))))
    assert_explains(model, every, model.predict(every))


@pytest.mark.parametrize(
    "values", [pd.date_range("2020-01-01", periods=2), pd.array([True, False]), pd.array([3, 4])]
)
def test_a_condition_may_exclude_any_value_of_a_column_that_the_model_drops(values):
    table = pd.DataFrame({"a": X[:, 0], "other": values.repeat(30)})
    steps = ColumnTransformer([("kept", "passthrough", ["a"])])
    model = make_pipeline(steps, DecisionTreeRegressor(max_depth=2)).fit(table, Y)
    explainer = whytree.Explainer(model, table)
    for value in values:
        check = {"no_influence": ["a"], "if": {"other": {"not": [value]}}}
        pair = explainer.check({"check": [check]})[0].verdict.counterexample
        assert (pair["other"] != value).all()
        assert np.ptp(model.predict(pair)) > 0
