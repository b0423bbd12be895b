"""Wherever a model keeps its encoders, a CSV file gives the model's own predictions."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from tests.cli import loans
from tests.cli.loans import MODEL, printed, refusal, succeed
from whytree._cli import frame
from whytree._cli.flags import SourceFlags
from whytree._cli.inputs import load

NUMBERS = ["income", "age"]
LEVELS = [("EU", "NA", "AS"), ("01", "02", "10"), ("1", "2", "3")]


def people(levels):
    """The second level is in the last third only, which a fold may never see."""
    random = np.random.default_rng(0)
    city = [*random.choice(levels[::2], 60), *random.choice(levels, 30)]
    X = pd.DataFrame({name: random.integers(18, 70, 90) for name in NUMBERS}).assign(city=city)
    return X, ((X["city"] == levels[1]) | (X["age"] < 30)).astype(int)


def tree():
    return DecisionTreeClassifier(random_state=0)


def encoder():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def numbers():
    return make_column_transformer(("passthrough", NUMBERS))


def encode(*before, column="city"):
    branch = make_pipeline(*before, encoder())
    return make_column_transformer((branch, [column]), ("passthrough", NUMBERS))


def members(*second):
    return [("a", make_pipeline(numbers(), tree())), ("b", make_pipeline(*second))]


def vote(*second):
    return VotingClassifier(members(*second), voting="soft", weights=[1, 5])


def unchanged(table):
    return table.copy()


def renamed(table):
    return table.rename(columns={"city": "town"})


def as_category(table):
    return table.astype({"city": "category"})


def opaque(function=unchanged):
    return FunctionTransformer(function)


def folds():
    rows = np.arange(90)
    splits = [(rows[:60], rows[60:]), (rows[30:], rows[:30])]
    return CalibratedClassifierCV(make_pipeline(encode(), tree()), cv=splits)


def mixed_union():
    mixed = make_column_transformer((PCA(1), NUMBERS))
    return make_pipeline(make_union(mixed, encode()), tree())


def mixed_and_dropped():
    return make_pipeline(make_column_transformer((PCA(1), ["age"]), (encoder(), ["city"])), tree())


def catboost():
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(5, 0.8, 3, cat_features=("city",), one_hot_max_size=9, **quiet)


def lightgbm():
    return LGBMClassifier(n_estimators=9, min_child_samples=3, min_data_per_group=3, verbose=-1)


MODELS = {
    "vote": lambda: vote(encode(), tree()),
    "nested vote": lambda: vote(vote(encode(), tree())),
    "stack": lambda: StackingClassifier(members(encode(), tree()), cv=2),
    "folds": folds,
    "targets": lambda: MultiOutputClassifier(vote(encode(), tree())),
    "imputer": lambda: vote(encode(SimpleImputer(strategy="most_frequent")), tree()),
    "union": lambda: make_pipeline(make_union(numbers(), encode()), tree()),
    "opaque member": lambda: vote(opaque(), encode(), tree()),
    "opaque branch": lambda: make_pipeline(encode(opaque()), tree()),
    "opaque union": mixed_union,
    "dropped column": mixed_and_dropped,
    "renamed": lambda: make_pipeline(opaque(renamed), encode(column="town"), tree()),
    "nameless": lambda: make_pipeline(encode(opaque(np.asarray)), tree()),
    "opaque booster": lambda: make_pipeline(opaque(as_category), lightgbm()),
    "catboost": lambda: vote(catboost()),
    "no trees": lambda: vote(encode(), LogisticRegression(max_iter=999)),
}


@pytest.mark.parametrize("levels", LEVELS, ids="-".join)
@pytest.mark.parametrize("kind", MODELS)
def test_the_table_and_the_background_are_read_as_the_model_was_fitted(kind, levels, folder):
    X, y = people(levels)
    answers = np.column_stack([y, 1 - y]) if kind == "targets" else y
    loans.save(X[-1:], MODELS[kind]().fit(X, answers))
    X.to_csv("typical.csv", index=False)
    paths = {"data": "data.csv", "model": "model.pkl", "background": "typical.csv"}
    inputs = load(
        SourceFlags(**{key: folder / name for key, name in paths.items()}, trust_pickle=True)
    )
    assert inputs.background.to_numpy().tolist() == X.to_numpy().tolist()
    assert inputs.read([0])[0].to_numpy().tolist() == X[-1:].to_numpy().tolist()


@pytest.mark.parametrize("kind", ["vote", "folds", "opaque member", "renamed"])
def test_the_predictions_are_the_models(kind):
    X, y = people(LEVELS[0])
    model = MODELS[kind]().fit(X, y)
    loans.save(X, model)
    found = printed("data.csv", *MODEL, "--effort", "fast", "--rows", "60-89")
    assert [rule["prediction"] for rule in found] == model.predict(X[60:]).tolist()


def test_columns_that_could_both_be_the_text_are_refused():
    X, y = people(LEVELS[2])
    X["age"] = X["age"] % 3 + 1
    loans.save(X, MODELS["renamed"]().fit(X, y))
    assert "any of 'age', 'city'" in refusal("explain", "data.csv", *MODEL)


def test_piped_sql_keeps_every_character():
    X, _ = people(("EU", "\x1b[31mlate\r\n\x1b[0m€", "AS"))
    late = X["city"].str.contains("late")
    loans.save(X, make_pipeline(encode(), tree()).fit(X, late))
    sql = succeed("segments", "data.csv", *MODEL, "--sql").stdout_bytes.decode()
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("people", database)
        assert database.execute(f"SELECT count(*) FROM people WHERE {sql}").fetchone()[0] == sum(
            late
        )


def test_a_terminal_gets_no_control_characters(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    frame.print_exactly("a\n'\x1b]0;title\x07'")
    shown = capsys.readouterr()
    assert shown.out == "a\n'\\x1b]0;title\\x07'\n"
    assert "> FILE" in shown.err
