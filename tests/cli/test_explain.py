"""The command gives what Python gives."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import whytree
from tests.cli import loans
from tests.cli.loans import MODEL, TABLE, X, printed, refusal, stored, succeed, y
from whytree import Explainer

CHANGE = "--method counterfactual"


def test_rows_are_printed_as_sentences_in_the_order_asked():
    text = succeed("explain", "data.csv", *MODEL, "--rows", "5,0-1").stdout
    assert text == "\n\n".join(f"Row {i}\n{loans.rules()[i]}" for i in (5, 0, 1)) + "\n"


@pytest.mark.parametrize(
    ("flags", "method", "options"),
    [
        ("--effort fast", "rules", {"effort": "fast"}),
        ("--effort shortest", "rules", {"effort": "shortest"}),
        (
            "--precision 0.9 --confidence 0.99 --max-conditions 2",
            "rules",
            {"precision": 0.9, "confidence": 0.99, "max_conditions": 2},
        ),
        ("--between 0, --label approve", "rules", {"between": (0, None), "label": "approve"}),
        ("--method lionforests", "lionforests_rules", {}),
        ("--method lionforests --near-misses", "lionforests_rules", {"near_misses": True}),
        ("--method paths --prune", "path_summaries", {"prune": True}),
        (
            "--method lionforests --steps none --guarantee quorum --min-share 0.9",
            "lionforests_rules",
            {"steps": [], "guarantee": "quorum", "min_share": 0.9},
        ),
        (
            "--method lionforests --steps random --importances age=1 --importances city=3 "
            "--importances income=2",
            "lionforests_rules",
            {"steps": ["random"], "importances": {"age": 1, "city": 3, "income": 2}},
        ),
        (
            "--method paths --n-paths 2 --n-dimensions 2,none --tree-share 0.5,1 --vectors simple",
            "path_summaries",
            {"n_paths": 2, "n_dimensions": [2, None], "tree_share": [0.5, 1], "vectors": "simple"},
        ),
        (CHANGE, "counterfactuals", {}),
        (
            f"{CHANGE} --prediction refuse --fixed city --increase-only age --weights income=3",
            "counterfactuals",
            {
                "prediction": "refuse",
                "fixed": ["city"],
                "increase_only": ["age"],
                "weights": {"income": 3},
            },
        ),
        (
            f"{CHANGE} --permitted age=30, --permitted city=zürich,NA --n-alternatives 1",
            "counterfactuals",
            {"permitted": {"age": (30, None), "city": ["Zürich", "NA"]}, "n_alternatives": 1},
        ),
    ],
)
def test_flags_are_pythons_options(flags, method, options):
    expected = getattr(loans.explainer(), method)(X[:4], **options)
    assert printed("data.csv", *MODEL, "--rows", "0-3", *flags.split()) == stored(expected)


def test_the_explainers_options_are_flags_too():
    X[50:].to_parquet("typical.parquet")
    concepts = {"Person": ["age", "city"]}
    Path("concepts.json").write_text(json.dumps(concepts))
    explainer = Explainer(
        loans.model, X[50:], decision_threshold=0.8, concepts=concepts, class_names=["yes", "no"]
    )
    flags = "--background typical.parquet --decision-threshold 0.8 --concepts concepts.json"
    flags += " --class-names yes,no --by concept --rows 0-3"
    assert printed("data.csv", *MODEL, *flags.split()) == stored(
        explainer.rules(X[:4], by="concept")
    )


def test_a_regressor_takes_a_tolerance():
    model = loans.fit(RandomForestRegressor(5, max_depth=3, random_state=0), X["age"] * 2.5)
    loans.save(model=model)
    expected = Explainer(model, X).rules(X[:1], tolerance=20)
    assert printed("data.csv", *MODEL, "--tolerance", "20") == stored(expected)


def test_a_skops_file_needs_no_trust_but_a_pickle_does():
    skops.io.dump(loans.model, "model.skops")
    assert printed("data.csv", "--model", "model.skops") == stored(loans.rules()[:1])
    assert "--trust-pickle" in refusal("explain", "data.csv", "--model", "model.pkl")


def test_a_model_without_names_takes_columns_by_position():
    numbers = X[["income", "age"]]
    model = RandomForestClassifier(5, random_state=0).fit(numbers.to_numpy(), y)
    loans.save(TABLE, model)
    assert "--feature-names" in refusal("explain", "data.csv", *MODEL)
    found = printed("data.csv", *MODEL, "--feature-names", "income,age", "--rows", "0-3")
    assert found == stored(Explainer(model, numbers).rules(numbers[:4]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rows 120", "There is no row 120"),
        ("--rows 5-2", "--rows takes numbers and ranges"),
        ("--effort great", "effort must be one of"),
        ("--fixed age", "--fixed goes with --method counterfactual, not with rule"),
        (f"{CHANGE} --fixed height", "'height'"),
        (f"{CHANGE} --prediction maybe", "'maybe'"),
        (f"{CHANGE} --weights age=much", "--weights: 'much' is not a number"),
        ("--between 0.5", "LOW,HIGH"),
        ("--resume", "--resume goes only with --out"),
        ("--out a.csv --rows 0", "does not go with --rows"),
        ("--target answer", "Give one of --model"),
        ("--ignore age", "cannot change that"),
        ("--background absent.csv", "absent.csv does not exist"),
        ("--one-hot absent.json", "absent.json: No such file"),
        ("--n-jobs 0", "n_jobs must be"),
    ],
)
def test_a_mistake_ends_in_one_message(flags, message):
    assert message in refusal("explain", "data.csv", *MODEL, *flags.split())


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "whytree", "explain", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "numba", "sklearn", "pyarrow", "matplotlib"}


def test_the_demo_explains_real_predictions():
    text = succeed("demo", "--report", "loans.html").stdout
    assert "Simulated loan decisions" in Path("loans.html").read_text(encoding="utf-8")
    assert text.count("Mainly because:") == 2
    assert "Proved for every input" in text
    assert "What would change that answer?" in text


@pytest.mark.parametrize("method", ["rule", "reason"])
@pytest.mark.parametrize("include_row", [False, True])
def test_a_file_holds_the_rows_only_on_request(method, include_row):
    flags = ["--method", method, *["--include-row"] * include_row]
    succeed("explain", "data.csv", *MODEL, *flags, "--out", "out.parquet")
    found = [*map(json.loads, pd.read_parquet("out.parquet")["result"][:5])]
    assert found == printed("data.csv", *MODEL, *flags, "--rows", "0-4")
    assert all(("row" in result) == include_row for result in found)


def test_weights_and_an_offset():
    weights = (1 + X["age"] % 3).rename("years") / 2
    numbers = X[["age", "income"]]
    model = xgboost.XGBRegressor(n_estimators=3, max_depth=2).fit(numbers, X["age"] % 7)
    loans.save(TABLE.assign(years=weights), model)
    explainer = whytree.Explainer(model, numbers, sample_weight=weights, offset=-0.5)
    command = ("explain", "data.csv", *MODEL, "--rows", 0, "--sample-weight")
    assert (
        str(explainer.rule(numbers.iloc[0])) in succeed(*command, "years", "--offset", -0.5).stdout
    )
    assert "row 3 has nan" in refusal(*command, "income")
