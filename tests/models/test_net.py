"""The checks that catch a fault which nobody has thought of yet."""

import json
import warnings
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import whytree
from tests import brute
from tests.models.test_libraries import encoded, forest, lgbm, xgb
from tests.models.test_traps import table
from whytree._models import known
from whytree._models.importing import check as check_rows
from whytree._models.importing.importer import import_model
from whytree._models.readers import lightgbm_reader, sklearn_forest, survival_forest

pytestmark = pytest.mark.filterwarnings("ignore")


def rows_at_leaves(model, background):
    ensemble = import_model(model, background)
    tables = check_rows.at_leaves(ensemble, np.random.default_rng(0))
    return [ensemble.schema.frame(values) for values in tables]


def test_the_check_reaches_every_leaf_from_one_background_row():
    X, y = table(object, gaps=True)
    X.loc[:9, "c"] = None
    model = encoded(forest(), OneHotEncoder(handle_unknown="ignore")).fit(X, y)
    frames = rows_at_leaves(model, X.dropna().head(1))
    leaves = np.vstack([model[-1].apply(model[0].transform(frame)) for frame in frames])
    for tree, reached in zip(model[-1].estimators_, leaves.T, strict=True):
        assert len(set(reached)) == tree.get_n_leaves()
    assert len(leaves) < sum(tree.get_n_leaves() for tree in model[-1].estimators_) / 2


def test_too_few_rows_go_to_leaves_that_the_background_misses(monkeypatch):
    X, _ = table()
    model = DecisionTreeRegressor().fit(X, np.arange(len(X)))
    monkeypatch.setattr(check_rows, "_MOST", 9)
    (frame,) = rows_at_leaves(model, X.head(9))
    assert len(set(model.apply(frame)) - set(model.apply(X.head(9)))) == 9


def test_one_wrong_leaf_far_from_the_background_is_refused(monkeypatch):
    X = pd.DataFrame(np.indices([2] * 8).reshape(8, -1).T * 1.0).add_prefix("x")
    model, read = DecisionTreeRegressor().fit(X, X.all(axis=1)), sklearn_forest.read

    def wrong(model, given):
        reading = read(model, given)
        return replace(reading, values=np.where(reading.values == 1, 0.9, reading.values))

    monkeypatch.setattr(sklearn_forest, "read", wrong)
    with pytest.raises(whytree.WhytreeError, match="other raw scores"):
        whytree.Explainer(model, X.head(1))


def test_a_link_that_is_wrong_in_its_ninth_digit_is_refused(monkeypatch):
    monkeypatch.setattr(lightgbm_reader, "_sigmoid", lambda booster, written: 1 + 1e-9)
    with pytest.raises(whytree.WhytreeError, match="other probabilities"):
        whytree.Explainer(lgbm().fit(*table()), table()[0])


@pytest.mark.parametrize(
    ("pattern", "option", "value"),
    [("Decision", "min_samples_leaf", 3), ("Scaler", "with_mean", False)],
)
def test_an_unknown_option_is_refused_unless_at_its_default(monkeypatch, pattern, option, value):
    key = next(key for key in known._OPTIONS if pattern in key)
    monkeypatch.setitem(known._OPTIONS, key, known._OPTIONS[key].replace(option, ""))
    monkeypatch.setattr(known, "_unknown_options", known._unknown_options.__wrapped__)
    (X, y), model = table(), make_pipeline(StandardScaler(), DecisionTreeClassifier())
    whytree.Explainer(model.fit(X, y), X)
    setattr(model[pattern == "Decision"], option, value)
    with pytest.raises(whytree.WhytreeError, match=f"'{option}', which whytree does not know"):
        whytree.Explainer(model.fit(X, y), X)


def test_unknown_fields_and_keys_are_refused(monkeypatch):
    X, y = table()
    models = [make().fit(X, y) for make in (forest, xgb, lgbm)]
    stored = json.loads(models[1].get_booster().save_raw("json"))
    stored["learner"]["gradient_booster"]["model"]["trees"][3]["novel"] = []
    text = models[2].booster_.model_to_string().replace("shrinkage=", "novel=1\nshrinkage=")
    monkeypatch.setattr(xgboost.Booster, "save_raw", lambda *_: json.dumps(stored))
    monkeypatch.setattr(lightgbm.Booster, "model_to_string", lambda *_: text)
    fields = sklearn_forest._NODE_FIELDS.replace("impurity", "")
    monkeypatch.setattr(sklearn_forest, "_NODE_FIELDS", fields)
    for model in models:
        with pytest.raises(whytree.WhytreeError, match=r"'(novel|impurity)', which whytree does"):
            whytree.Explainer(model, X)


def test_a_newer_library_gets_one_warning(monkeypatch):
    X, y = table()
    model = lgbm().fit(X, y)
    known.warn_if_untested.cache_clear()
    monkeypatch.setattr(lightgbm, "__version__", "99.0.0")
    with warnings.catch_warnings(record=True, action="always") as caught:
        whytree.Explainer(model, X), whytree.Explainer(model.booster_, X)
    assert sum("lightgbm 99.0.0 is newer" in str(warning.message) for warning in caught) == 1


def test_a_fingerprint_is_as_version_1_made_it():
    X = pd.DataFrame({"a": [0, 1, np.nan, 3] * 4, "c": np.repeat(brute.COLOURS, 4)})
    steps = (SimpleImputer(), ["a"]), (OneHotEncoder(handle_unknown="ignore"), ["c"])
    model = make_pipeline(make_column_transformer(*steps), DecisionTreeClassifier(random_state=0))
    model.fit(X, (X.a > 2) & (X.c != "red"))
    assert whytree.Explainer(model, X).fingerprint == (
        "v1:8864d93e01bd27489c420b17677c4096c27b5f0a3876478b9ee3b298322fbe24"
    )


def test_a_misread_survival_curve_is_refused(monkeypatch):
    forests, util = (pytest.importorskip(f"sksurv.{name}") for name in ("ensemble", "util"))
    X = pd.DataFrame({"x": np.arange(40.0)})
    y = util.Surv.from_arrays(np.ones(40, bool), X.x + 1)
    model = forests.RandomSurvivalForest(3, random_state=0).fit(X, y)
    at = survival_forest._Curves.at
    monkeypatch.setattr(survival_forest._Curves, "at", lambda curves, time: at(curves, time - 3))
    with pytest.raises(whytree.WhytreeError, match="other survival curves"):
        whytree.Explainer(model, X).rule(X.iloc[39], survival_time=20)


def test_a_rule_names_the_gaps_that_break_it():
    X = pd.DataFrame({"job": pd.Categorical(["a", "a", "b"])})
    filled = SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(*filled, DecisionTreeClassifier()).fit(X, [0, 0, 1])
    explainer, odd = whytree.Explainer(model, X), pd.DataFrame({"job": [None]}, dtype=object)
    gap = pd.DataFrame({"job": pd.Categorical([None], ["a", "b"])})
    assert not np.array_equal(model[:-1].transform(odd).data, model[:-1].transform(gap).data)
    rule = explainer.rule(gap)
    assert not rule.covers(odd)[0]
    assert "leaves out missing values other than NaN in: job." in str(rule)


def test_a_gap_in_a_flag_is_said_to_be_left_out_only_if_it_is():
    X, y = pd.DataFrame({"flag": [False, True]}), [0, 1]
    gap = pd.DataFrame({"flag": [np.nan]})
    taking = whytree.Explainer(DecisionTreeClassifier().fit(X, y), X)
    assert taking.verify(taking.rule(gap)).caveats == ()
    strict = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, y)
    assert "missing values in columns of type bool" in str(whytree.Explainer(strict, X).rule(X[:1]))
