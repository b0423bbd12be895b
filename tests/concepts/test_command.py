import errno
import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
import typer
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from typer.testing import CliRunner

from whytree import ConceptTree
from whytree._cli.concepts import concepts
from whytree._cli.flags import SourceFlags
from whytree._cli.inputs import load

app = typer.Typer()
app.command()(concepts)

X = pd.DataFrame(np.random.default_rng(0).random((200, 3)).round(3), columns=["a", "b", "[red]"])
y = np.where(X["a"] + X["b"] > 1, "high", "low")


def run(*arguments):
    return CliRunner().invoke(app, ["data.csv", "--min-sample", "100", *arguments])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(y=y).to_csv("data.csv", index=False)
    (tmp_path / "groups.csv").write_text("column,concept\na,[bold]Sum\nb,[bold]Sum\n")
    return tmp_path


def test_it_prints_the_tree_and_paths_and_draws(folder):
    result = run("--target", "y", "--concepts", "groups.csv", "--plot", "t.png", "--rows", "7")
    assert result.exit_code == 0, result.output
    assert "if [[bold]Sum] " in result.stdout
    assert "Fidelity on 40 held-out rows: " in result.stdout
    assert "Row 7: The tree predicts" in result.stdout
    assert (folder / "t.png").read_bytes().startswith(b"\x89PNG")


def test_fidelity_is_measured_on_rows_that_the_tree_did_not_see(folder):
    model = load(SourceFlags(data=folder / "data.csv", target=["y"])).model
    fitted, held = train_test_split(X, test_size=0.2, random_state=0)
    fitted.to_csv("fitted.csv", index=False)
    expected = ConceptTree(model, min_sample=100).fit(fitted)
    result = run("--target", "y", "--json")
    assert ConceptTree.from_dict(json.loads(result.stdout)).tree_ == expected.tree_
    assert f"40 held-out rows: {expected.fidelity(held):.1%}" in result.stderr
    result = run("--target", "y", "--background", "fitted.csv")
    assert f"200 held-out rows: {expected.fidelity(X):.1%}" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        (["--target", "a", "--ignore", "y"], "R² on 40 held-out rows: "),
        (["--target", "y", "--response", "probability", "--label", "high"], 'of "high"'),
        (["--target", "y", "--decision-threshold", "0.9", "--class-weight", "low=3"], "cut-off"),
    ],
)
def test_other_answers(arguments, printed):
    assert printed in run(*arguments, "--max-splits", "1").stdout


def test_a_saved_model_may_be_any_classifier(folder):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    fitted, _ = train_test_split(X, test_size=0.2, random_state=0)
    result = run("--model", "model.pkl", "--trust-pickle", "--json")
    expected = ConceptTree(model, min_sample=100).fit(fitted)
    assert ConceptTree.from_dict(json.loads(result.stdout)).tree_ == expected.tree_


def test_a_saved_pipeline_gets_its_categories_as_they_were(folder):
    table = X.assign(grade=np.arange(200) % 3, kind=["NA", "x"] * 100)
    steps = make_column_transformer((OneHotEncoder(), ["grade", "kind"]), remainder="passthrough")
    answers = (table["grade"] == 1) & (table["kind"] == "NA")
    model = make_pipeline(steps, LogisticRegression(C=100)).fit(table, answers)
    table.to_csv("data.csv", index=False)
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    result = run("--model", "model.pkl", "--trust-pickle")
    assert "Fidelity on 40 held-out rows: 100.0%" in result.stdout, result.output
    table.assign(kind="y").to_csv("data.csv", index=False)
    result = run("--model", "model.pkl", "--trust-pickle")
    assert "Error: The model does not accept the table's rows: Found unknown" in result.stderr


def test_a_plot_that_cannot_be_written_leaves_the_old_one(folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (folder / "t.svg").write_text("old")
    before = set(folder.iterdir())
    monkeypatch.setattr(os, "fsync", full)
    result = run("--target", "y", "--plot", "t.svg")
    assert (result.exit_code, (folder / "t.svg").read_text()) == (1, "old")
    assert "No space left" in result.stderr
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "y", "--plot", "tree.gif"], "ends in .png or .svg or .pdf"),
        (["--target", "y", "--plot", "nowhere/tree.png"], "no folder nowhere"),
        (["--target", "y", "--correlation", "spearman"], "need --concepts correlation"),
        (["--target", "y", "--no-once-per-path"], "only with --concepts"),
        (["--target", "y", "--ignore", "b", "--concepts", "groups.csv"], "unknown column 'b'"),
        (["--target", "y", "--class-weight", "high"], "CLASS=WEIGHT"),
    ],
)
def test_a_mistake_ends_in_one_message(arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_it_proves_leaves_in_the_dictionarys_words(folder):
    X.assign(cost=100 * X["a"]).head(40).to_csv("data.csv", index=False)
    (folder / "columns.toml").write_text('a = { label = "size" }\ncost = { unit = "$" }\n')
    flags = "--columns", "columns.toml", "--prove", "--no-refine", "--max-splits", "1"
    result = run("--target", "cost", *flags)
    assert result.exit_code == 0, result.output
    assert "size <= " in result.stdout
    assert result.stdout.count("Proved: always within $") == 2
