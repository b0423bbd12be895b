"""Each library's own file, with native categories, gives that library's predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tests import brute
from tests.cli import loans
from tests.cli.loans import X, printed, succeed, y

FRAME = X.assign(grade=(X["age"] % 3) * 10).rename(columns={"age": "age in years"})
FRAME = FRAME.replace({"Zürich": "Bern"})  # XGBoost garbles names that are not ASCII
TYPED = FRAME.astype({"city": "category", "grade": "category"})
ANSWERS = ((y == "approve") ^ (FRAME["grade"] == 10)).astype(int)


def xgboost():
    from xgboost import XGBClassifier

    model = XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1).fit(TYPED, ANSWERS)
    model.save_model("model.json")
    return "model.json", model.predict(TYPED)


def lightgbm(table=TYPED, coded="auto"):
    from lightgbm import LGBMClassifier

    small = {"min_child_samples": 3, "min_data_per_group": 3}
    model = LGBMClassifier(n_estimators=5, learning_rate=0.5, verbose=-1, n_jobs=1, **small)
    model.fit(table, ANSWERS, categorical_feature=coded).booster_.save_model("model.txt")
    return "model.txt", model.predict(table)


def lightgbm_on_codes():
    return lightgbm(FRAME.drop(columns="city"), ["grade"])


def catboost(one_hot_max_size=9):
    from catboost import CatBoostClassifier

    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    model = CatBoostClassifier(
        5, 0.5, 4, one_hot_max_size=one_hot_max_size, max_ctr_complexity=3, **quiet
    )
    model.fit(FRAME, ANSWERS, cat_features=["city", "grade"]).save_model("model.cbm")
    return "model.cbm", model.predict(FRAME)


def catboost_on_statistics():
    return catboost(1)


def histogram():
    import skops.io
    from sklearn.ensemble import HistGradientBoostingClassifier

    model = HistGradientBoostingClassifier(max_iter=5, learning_rate=0.5, min_samples_leaf=3)
    skops.io.dump(model.fit(TYPED, ANSWERS), "model.skops")
    return "model.skops", model.predict(TYPED)


@pytest.mark.parametrize(
    "save", [xgboost, lightgbm, lightgbm_on_codes, catboost, catboost_on_statistics, histogram]
)
def test_rules_and_concept_trees(save):
    path, predictions = save()
    assert set(predictions) == {0, 1}
    loans.save(FRAME.iloc[:, ::-1].assign(answer=ANSWERS))
    rules = printed("data.csv", "--model", path, "--rows", f"0-{len(X) - 1}", "--effort", "fast")
    assert [rule["prediction"] for rule in rules] == predictions.tolist()
    tree = succeed("concepts", "data.csv", "--model", path, "--min-sample", 100, "--json")
    assert json.loads(tree.stdout)["classes"] == [0, 1]


@pytest.mark.parametrize(
    ("save", "status"), [(xgboost, "error"), (lightgbm, "proved"), (catboost, "proved")]
)
def test_an_unseen_category_spoils_no_other_row(save, status):
    path, predictions = save()
    loans.save(FRAME.assign(city=["Oslo", *FRAME["city"][1:]]))
    flags = ("--out", "out.parquet", "--on-error", "record", "--effort", "fast")
    succeed("explain", "data.csv", "--model", path, *flags)
    out = pd.read_parquet("out.parquet")
    assert out["status"][0] == status
    assert out["prediction"][1:].tolist() == predictions[1:].tolist()


def test_parquet_keeps_the_narrow_types_that_a_scaler_rounds_in():
    rng = np.random.default_rng(0)
    train, grid = brute.rows_on_thresholds(rng, {"a": "int8", "b": "float32"})
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier(random_state=0))
    loans.save(model=model.fit(train, rng.integers(0, 2, 60)))
    grid.to_parquet("grid.parquet")
    rules = printed("grid.parquet", *loans.MODEL, "--rows", "0-539", "--effort", "fast")
    assert [rule["prediction"] for rule in rules] == model.predict(grid).tolist()


def test_a_file_whose_ending_says_nothing_and_that_is_old():
    file, answers = lightgbm()
    text = Path(file).read_text().replace("end of trees\n\nfeature_", "\nfeature ")
    Path("old.model").write_text(text)
    loans.save(FRAME)
    arguments = "data.csv", "--model", "old.model", "--rows", "0-9"
    assert "--model-format" in loans.refusal("explain", *arguments)
    rules = printed(*arguments, "--model-format", "lightgbm")
    assert [rule["prediction"] for rule in rules] == answers[:10].tolist()


def test_several_ensembles_in_a_file():
    import skops.io
    from sklearn.calibration import CalibratedClassifierCV

    model = CalibratedClassifierCV(loans.fit(), cv=2).fit(X, y)
    loans.save()
    skops.io.dump(model, "model.skops")
    rules = printed("data.csv", "--model", "model.skops", "--rows", "0-9", "--effort", "fast")
    assert [rule["prediction"] for rule in rules] == model.predict(X[:10]).tolist()
