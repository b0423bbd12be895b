"""Model files, whole and damaged."""

import json

import joblib
import lightgbm
import numpy as np
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import whytree
from tests.models.test_libraries import cat, encoded, forest, hgb, lgbm, xgb
from tests.models.test_traps import predictions, table
from whytree._models.importing.files import _skops, load_model

pytestmark = pytest.mark.filterwarnings("ignore")

CALIBRATED = CalibratedClassifierCV(encoded(forest()), cv=2, ensemble=False)
FILES = {
    "m.json": (xgb(), lambda model, path: model.save_model(path)),
    "m.ubj": (xgb(), lambda model, path: model.get_booster().save_model(path)),
    "m.txt": (lgbm(), lambda model, path: model.booster_.save_model(path)),
    "m.cbm": (cat(cat_features=["c"]), lambda model, path: model.save_model(str(path))),
    "hgb.skops": (hgb(), skops.io.dump),
    "forest.skops": (CALIBRATED, skops.io.dump),
}


def saved(folder, name):
    (model, save), (X, y) = FILES[name], table("category")
    save(model.fit(X, y), folder / name)
    return folder / name, model, X


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_the_same_model(tmp_path, name):
    path, model, X = saved(tmp_path, name)
    loaded = load_model(path)
    assert predictions(loaded, X) == [*model.predict(X)]
    assert whytree.Explainer(loaded, X).fingerprint == whytree.Explainer(model, X).fingerprint


@pytest.mark.parametrize("name", ["m.ubj", "m.txt", "m.cbm", "hgb.skops"])
def test_a_file_that_was_cut_short(tmp_path, name):
    path, _, _ = saved(tmp_path, name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(whytree.WhytreeError, match="cut short"):
        load_model(path)


def test_a_rankers_file_keeps_its_best_iteration(tmp_path):
    (X, y), query = table(classes=3), np.arange(120) // 10
    model = xgb("Ranker", n_estimators=40, early_stopping_rounds=3)
    model.fit(X, y, qid=query, eval_set=[(X, 2 - y)], eval_qid=[query], verbose=False)
    model.save_model(tmp_path / "m.json")
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert predictions(load_model(tmp_path / "m.json"), X) == [*model.predict(X)]


@pytest.mark.parametrize("scoring", ["roc_auc", {"a": "f1", "b": "neg_log_loss"}])
def test_an_everyday_skops_file(tmp_path, scoring):
    X, y = table("str")
    steps = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    model = make_pipeline(steps, SelectKBest(k=4), forest())
    grid = {"selectkbest__k": [3, 4]}
    model = GridSearchCV(model, grid, scoring=scoring, cv=StratifiedKFold(2), refit="a").fit(X, y)
    skops.io.dump(model, tmp_path / "m.skops")
    assert predictions(_skops(tmp_path / "m.skops"), X) == [*model.predict(X)]


def test_lightgbm_warnings_stay_out_of_the_output(tmp_path, capsys):
    path, model, X = saved(tmp_path, "m.txt")
    old_option = "[boosting: gbdt]\n[max_conflict_rate: 0]"
    path.write_text(path.read_text().replace("[boosting: gbdt]", old_option))
    lightgbm.train({"verbose": 0}, lightgbm.Dataset(X, X.a), 1)  # the level is global
    capsys.readouterr()
    assert predictions(load_model(path), X) == [*model.predict(X)]
    printed = capsys.readouterr()
    assert (printed.out, "max_conflict_rate" in printed.err) == ("", True)


def test_a_loader_that_aborts(tmp_path):
    path, _, _ = saved(tmp_path, "m.txt")
    path.write_text(path.read_text().replace("left_child=", "lost_child="))
    with pytest.raises(whytree.WhytreeError, match="no lightgbm model"):
        load_model(path)


def test_wild_indices_never_reach_compiled_code(tmp_path):
    path, _, _ = saved(tmp_path, "m.json")
    stored = json.loads(path.read_text())
    stored["learner"]["gradient_booster"]["model"]["trees"][0]["split_indices"][0] = 10**8
    path.write_text(json.dumps(stored))
    with pytest.raises(whytree.WhytreeError, match="damaged"):
        load_model(path)
    model = forest().fit(*table())
    model.estimators_[2].tree_.children_right[0] = 10**8
    joblib.dump(model, tmp_path / "m.joblib")
    with pytest.raises(whytree.WhytreeError, match="damaged"):
        load_model(tmp_path / "m.joblib", trust_pickle=True)


def test_code_runs_only_on_trust(tmp_path):
    X, y = table()
    model = forest().fit(X, y)
    joblib.dump(model, tmp_path / "m.pkl")
    with pytest.raises(whytree.WhytreeError, match="--trust-pickle"):
        load_model(tmp_path / "m.pkl")
    assert [*load_model(tmp_path / "m.pkl", trust_pickle=True).predict(X)] == [*model.predict(X)]
    skops.io.dump(FunctionTransformer(json.dumps), tmp_path / "m.skops")
    with pytest.raises(whytree.WhytreeError, match=r"holds 'json\.dumps'"):
        load_model(tmp_path / "m.skops", trust_pickle=True)


def test_catboosts_json_is_told_from_xgboosts(tmp_path):
    X, y = table("category")
    model = cat(cat_features=["c"]).fit(X, y)
    model.save_model(str(tmp_path / "m.json"), "json")
    assert predictions(load_model(tmp_path / "m.json"), X) == [*model.predict(X)]


def test_a_folder_of_mlflows_is_its_model_file(tmp_path):
    (tmp_path / "MLmodel").write_text("flavors: {}")
    with pytest.raises(whytree.WhytreeError, match="holds no model"):
        load_model(tmp_path)
    path, model, X = saved(tmp_path, "m.txt")
    path.rename(tmp_path / "model.lgb")
    assert predictions(load_model(tmp_path), X) == [*model.predict(X)]
    (tmp_path / "python_model.pkl").touch()  # a wrapper, which may answer otherwise
    with pytest.raises(whytree.WhytreeError, match="--trust-pickle"):
        load_model(tmp_path)


def test_names_that_are_no_model_file(tmp_path):
    with pytest.raises(whytree.WhytreeError, match="--model-format"):
        load_model(tmp_path / "m.csv")
    with pytest.raises(whytree.WhytreeError, match="There is no model file"):
        load_model(tmp_path / "m.json")
