"""`whytree compare` gives what Python gives."""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from tests.cli import loans
from tests.cli.loans import MODEL, TABLE, X, refusal, succeed, y

COMMAND = ("compare", "data.csv", *MODEL)


def test_a_logistic_predecessor_that_takes_another_column():
    table = TABLE.assign(branch=["north", "south", "east"] * 40, customer="=" + TABLE.customer)
    loans.save(table)
    steps = make_column_transformer((OneHotEncoder(), ["city", "branch"]))
    old = make_pipeline(steps, LogisticRegression()).fit(table[["branch", "city"]], y)
    Path("old.pkl").write_bytes(pickle.dumps(old))
    files = ("--out", "rows.csv", "--report", "page.html", "--plot", "moves.png")
    flags = ("--older", "old.pkl", "--labels", "answer", "--id", "customer", *files)
    text = succeed(*COMMAND, *flags).stdout
    rows = table.set_index("customer")
    assert text == f"{loans.explainer().compare(old, rows, y=y, other_is='older')}\n"
    changed = table[old.predict(table[["branch", "city"]]) != loans.model.predict(X)]
    written = pd.read_csv("rows.csv")
    assert written.customer.tolist() == ("'" + changed.customer).tolist()
    assert written.true.tolist() == changed.answer.tolist()
    assert "Pass --overwrite" in refusal(*COMMAND, *flags)


def test_a_newer_tree_model():
    new = loans.fit(DecisionTreeClassifier(max_depth=1))
    Path("new.pkl").write_bytes(pickle.dumps(new))
    printed = succeed(*COMMAND, "--newer", "new.pkl", "--json").stdout
    assert json.loads(printed) == loans.explainer().compare(new, X).to_dict()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "either --older FILE or --newer FILE"),
        ("--older model.pkl --newer model.pkl", "either --older FILE or --newer FILE"),
        ("--older absent.pkl", "no model file absent.pkl"),
        ("--older model.pkl --out data.csv --overwrite", "would replace DATA"),
    ],
)
def test_refusals(flags, message):
    assert message in refusal(*COMMAND, *flags.split())


def test_the_other_model_needs_the_same_trust():
    LGBMClassifier(n_estimators=2, verbose=-1).fit(X[["age"]], y).booster_.save_model("model.txt")
    flags = ("--model", "model.txt", "--older", "model.pkl")
    assert "add --trust-pickle" in refusal("compare", "data.csv", *flags)
