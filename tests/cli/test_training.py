"""The default forest of `--target`."""

import numpy as np
import pandas as pd
import pytest

from tests.cli import loans
from tests.cli.loans import TABLE, X, refusal, succeed, y
from whytree._cli.flags import SourceFlags
from whytree._cli.inputs import load


def explain(flags):
    return succeed("explain", "data.csv", "--effort", "fast", *flags.split())


def test_it_says_what_it_trained_and_left_out(folder):
    dates = pd.date_range("2024-01-01", periods=len(X))
    loans.save(TABLE.assign(opened=dates, number=range(len(X))))
    notes = explain("--target answer").stderr
    assert "Left out 'customer', which looks like an identifier" in notes
    assert "Left out 'opened', which looks like dates" in notes
    assert "Warning: 'number' looks like an identifier" in notes
    assert "RandomForestClassifier for 'answer' on 96 rows and 4 columns" in notes


def test_a_class_with_one_row_is_pointed_out():
    assert "mistyped" not in explain("--target answer").stderr
    loans.save(TABLE.assign(answer=["aprove", *y[1:]]))
    assert "may be mistyped: 'aprove'." in explain("--target answer").stderr


def test_the_score_is_that_of_held_out_rows(folder, capsys):
    noise = np.random.default_rng(1).integers(2, size=len(X))
    loans.save(X.assign(noise=noise))
    inputs = load(SourceFlags(data=folder / "data.csv", target=["noise"]))
    wrong = (inputs.model.predict(inputs.background) != noise).sum()
    # The forest learns its training rows by heart, so nearly all its mistakes are held out.
    score = float(capsys.readouterr().err.rpartition(": ")[2].rstrip(".\n"))
    assert score == pytest.approx(1 - wrong / 24, abs=0.1)
    assert score < 0.8


@pytest.mark.parametrize(
    ("flags", "forest", "claim"),
    [
        ("--target age", "RandomForestRegressor", "age"),
        ("--target age,income --output income", "RandomForestRegressor", "income"),
        ("--target grade", "RandomForestClassifier", "grade = "),
        ("--target grade --task regression", "RandomForestRegressor", "grade"),
        ("--target grade,died", "RandomForestClassifier", "died = "),
        ("--event died --time age --survival-time 50", "RandomSurvivalForest", "surviv"),
    ],
)
def test_the_target_decides_the_task(flags, forest, claim):
    loans.save(X.assign(grade=X["age"] // 30, died=(y == "refuse").astype(int)))
    result = explain(flags)
    assert f"Trained a default {forest}" in result.stderr
    assert claim in result.stdout.partition("then ")[2]


def test_the_order_of_the_columns_changes_nothing():
    text = explain("--target answer --rows 0-9").stdout
    loans.save(TABLE.iloc[:, ::-1])
    assert explain("--target answer --rows 0-9").stdout == text


def test_a_numeric_column_becomes_categories_only_on_request():
    loans.save(TABLE.assign(age=["unknown", *X["age"][1:] // 20]))
    message = refusal("explain", "data.csv", "--target", "answer")
    assert "Row 0 (line 2) of data.csv: Column 'age' must hold numbers" in message
    assert "--categorical 'age'" in message
    assert "on 96 rows and 3 columns" in explain("--target answer --categorical age").stderr


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (TABLE, "--target outcome", "lacks the column 'outcome', which --target needs"),
        (TABLE[:5], "--target answer", "at least 10 rows"),
        (TABLE.assign(answer="no"), "--target answer", "needs 2 to 200 classes"),
        (TABLE[["answer"]], "--target answer", "no column left"),
        (TABLE.assign(age=np.inf), "--target answer", "'age' is infinite"),
        (TABLE, "--event age", "--event and --time go together"),
        (TABLE, "--event age --time income", "--event must be 1 for an event"),
    ],
)
def test_what_cannot_be_trained_gets_one_message(table, flags, message):
    loans.save(table)
    assert message in refusal("explain", "data.csv", *flags.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "segments --target age",
            "as in --between 100,200, or describe its mistakes with --errors.",
        ),
        ("explain --target age --method counterfactual", "should reach: --between lower,upper."),
        ("explain --target answer --by concept", "--by concept needs"),
    ],
)
def test_a_message_of_the_library_names_options_as_flags(arguments, message):
    assert message in refusal(*arguments.split(), "data.csv")
