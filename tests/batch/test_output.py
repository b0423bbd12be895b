"""What `explain --out` writes, and what it refuses to replace."""

import csv
import json
import shutil
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

import whytree
from tests.cli import loans
from tests.cli.loans import MODEL, TABLE, X, refusal, succeed

EXPLAIN = ("explain", "data.csv", *MODEL)
SAMPLES = Path(__file__).parent / "samples"
COLUMNS = ["prediction", "status", "rule", "conditions", "length", "coverage"]


@pytest.mark.parametrize("out", ["a.parquet", "a.jsonl", "a.csv", "a.jsonl.gz", "a.csv.gz", "a"])
def test_every_format_loads_back_as_the_same_rules(out, folder):
    result = succeed(*EXPLAIN, "--out", out, "--part-rows", 50)
    assert list(whytree.read_rules(out)) == loans.rules()
    assert "comparable only within this run" in result.stderr
    assert {path.name for path in folder.iterdir()} == {"data.csv", "model.pkl", out}


def test_the_columns_are_the_documented_ones():
    succeed(*EXPLAIN, "--out", "out", "--id", "customer,age", "--part-rows", 50)
    out = pd.read_parquet("out")
    assert list(out) == ["row", "customer", "age", *COLUMNS, "result", "error", "version"]
    assert out["row"].tolist() == list(range(len(X)))
    assert out["customer"].tolist() == TABLE["customer"].tolist()
    assert out["prediction"].tolist() == loans.model.predict(X).tolist()
    assert out[COLUMNS].equals(loans.explainer().rules(X).to_frame())


@pytest.mark.parametrize(
    ("method", "plural"),
    [
        ("lionforests", "lionforests_rules"),
        ("paths", "path_summaries"),
        ("counterfactual", "counterfactuals"),
    ],
)
def test_other_methods_write_their_own_columns(method, plural):
    loans.save(TABLE[:10])
    succeed(*EXPLAIN, "--out", "out.parquet", "--method", method)
    out = pd.read_parquet("out.parquet")
    expected = getattr(whytree.Explainer(loans.model, X[:10]), plural)(X[:10])
    assert [*map(json.loads, out["result"])] == loans.stored(expected)
    frame = expected.to_frame()
    pd.testing.assert_frame_equal(out[list(frame)], frame, check_dtype=False)


@pytest.mark.parametrize("out", ["out.parquet", "out.jsonl", "out.csv"])
def test_only_the_rows_of_one_class_are_written(out):
    succeed(*EXPLAIN, "--out", out, "--only", "refuse", "--part-rows", 7)
    refused = X.index[loans.model.predict(X) == "refuse"].tolist()
    rules = whytree.read_rules(out)
    assert rules.index.tolist() == refused
    assert list(rules) == [loans.rules()[row] for row in refused]


def test_letters_go_to_the_refused_and_to_nobody_else():
    table = TABLE[:30].astype(object)
    table.loc[:11, "age"] = "unknown"
    loans.save(table)
    X.to_csv("past.csv", index=False)
    Path("columns.toml").write_text('income = { label = "Yearly pay" }')
    command = "--method reason,counterfactual --noun people --fixed age --id customer --only no"
    more = "--background past.csv --columns columns.toml --decision-threshold 0.2 --on-error record"
    done = succeed(*EXPLAIN, *f"{command} {more} --class-names yes,no --out out.csv".split())
    out = pd.read_csv("out.csv", index_col="row")
    refused = X[12:30][loans.model.predict_proba(X[12:30])[:, 1] >= 0.2]
    explainer = whytree.Explainer(
        loans.model, X, columns="columns.toml", decision_threshold=0.2, class_names=["yes", "no"]
    )
    reasons = explainer.reasons(refused, noun="people").to_frame()
    changes = explainer.counterfactuals(refused, fixed=["age"]).to_frame()
    own = ["customer", "prediction", "reason", "counterfactual"]
    assert list(out) == [*own, "status", "error", "version"]
    assert out["customer"].tolist() == TABLE["customer"][refused.index].tolist()
    assert out["reason"].tolist() == reasons["text"].tolist()
    assert out["counterfactual"].tolist() == changes["text"].tolist()
    assert all(f"{name}: Column 'age'" in done.stderr for name in TABLE["customer"][:12])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--only refuse --out folder", "an --out that is a file"),
        ("--only refused --out out.csv", "has no class 'refused'"),
        ("--method reason,contributions --out out.csv", "contributions writes no sentences"),
        ("--method reason,rule --json", "only sentences"),
    ],
)
def test_a_choice_of_rows_or_methods_that_cannot_work_is_refused(flags, message):
    assert message in refusal(*EXPLAIN, *flags.split())


@pytest.mark.parametrize("out", ["out.parquet", "out.jsonl", "out.csv"])
def test_ids_of_any_parquet_type_are_copied(out):
    ids = pd.DataFrame(
        {
            "large": range(2**62, 2**62 + len(X)),
            "group": pd.Categorical(TABLE["customer"]),
            "when": pd.date_range("2024-01-01", periods=len(X), freq="1001ns"),
            "batch": [0] * 60 + [1] * 60,
        }
    )
    pd.concat([X, ids], axis="columns").to_parquet("parts", partition_cols=["batch"])
    succeed("explain", "parts", *MODEL, "--out", out, "--id", ",".join(ids), "--part-rows", 50)
    read = {"out.parquet": pd.read_parquet, "out.csv": pd.read_csv}.get(out)
    found = read(out) if read else pd.DataFrame(map(json.loads, Path(out).read_text().splitlines()))
    found["when"] = pd.to_datetime(found["when"], format="ISO8601")
    assert found[list(ids)].to_dict("list") == ids.to_dict("list")


def test_several_targets_are_predicted_as_a_json_list():
    targets = X[["age", "income"]].fillna(0)
    model = loans.fit(RandomForestRegressor(3, max_depth=2, random_state=0), targets)
    loans.save(TABLE[:5], model)
    succeed(*EXPLAIN, "--out", "out.parquet")
    predictions = pd.read_parquet("out.parquet")["prediction"].map(json.loads)
    assert predictions.tolist() == model.predict(X[:5]).tolist()


@pytest.mark.parametrize("name", ["v1.parquet", "v1.jsonl", "v1.csv", "v1", "v2"])
def test_outputs_of_earlier_releases_still_load(name):
    rules = whytree.read_rules(SAMPLES / name)
    assert rules.index.tolist() == [0, 2]  # row 1 is an error record
    assert [rule.prediction for rule in rules] == ["refuse", "approve"]
    people = pd.DataFrame({"income": [1000, 5000, 5000], "city": ["Oslo", "Oslo", "Rome"]})
    assert rules[0].covers(people).tolist() == [True, False, False]
    assert rules[1].covers(people).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"version": 1}', '"version": 2}'), "needs a newer whytree"),
        (lambda text: text[:-40], "not a whole output"),
        (lambda text: "", "it has no rows"),
        (lambda text: text.replace('"claim"', '"other"'), "Row 0 of out.jsonl holds no rule"),
    ],
)
def test_a_damaged_or_newer_output_is_refused(change, message):
    Path("out.jsonl").write_text(change((SAMPLES / "v1.jsonl").read_text()))
    with pytest.raises(whytree.WhytreeError, match=message):
        whytree.read_rules("out.jsonl")


def part(number, folder="out"):
    return Path(folder, f"part-{number:08d}.parquet")


def edit_manifest(**changes):
    path = Path("out/_whytree.json")
    fields = json.loads(path.read_text()) | changes
    del fields["parts"]
    path.write_text(json.dumps(fields))


def part_of_another_model():
    loans.save(model=loans.fit(answers=loans.y[::-1]))
    succeed(*EXPLAIN, "--out", "other", "--part-rows", 40, "--effort", "fast")
    shutil.copy(part(1, "other"), part(1))


DAMAGE = {
    "lost": lambda: part(1).unlink(),
    "truncated": lambda: part(1).write_bytes(part(1).read_bytes()[:-50]),
    "copied": lambda: shutil.copy(part(1), "out/part-00000001 (1).parquet"),
    "added": lambda: shutil.copy(part(1), part(3)),
    "doubled": lambda: shutil.copy(part(0), part(1)),
    "foreign": part_of_another_model,
    "no manifest": lambda: Path("out/_whytree.json").unlink(),
}
UNSEEN_IN_VERSION_1 = {"lost the last": lambda: part(2).unlink(), "unfinished": edit_manifest}


@pytest.mark.parametrize(
    ("version", "damage"), [*product([1, 2], DAMAGE), *product([2], UNSEEN_IN_VERSION_1)]
)
def test_a_folder_passes_only_with_the_parts_that_its_run_wrote(version, damage):
    succeed(*EXPLAIN, "--out", "out", "--part-rows", 40, "--effort", "fast")
    if version == 1:
        edit_manifest(version=1)
    Path("out/.DS_Store").touch()
    assert len(whytree.read_rules("out")) == len(X)
    (DAMAGE | UNSEEN_IN_VERSION_1)[damage]()
    message = refusal("check", "out", *MODEL, "--background", "data.csv")
    assert "out is not a whole output" in message or "Cannot read out/part" in message


def test_csv_cells_cannot_act_as_formulas():
    ids = ["=1+1", "+A1", "-A1", "@SUM(A1)", "-12.5", "a=b"]
    loans.save(X[:6].assign(**{"=id": ids}), loans.fit(answers=[f"={x}" for x in loans.y]))
    succeed(*EXPLAIN, "--out", "out.csv", "--id", "=id")
    with open("out.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["'=id"] for row in rows] == [*(f"'{x}" for x in ids[:4]), *ids[4:]]
    assert {row["prediction"] for row in rows} <= {"'=approve", "'=refuse"}
    assert whytree.read_rules("out.csv")[0].prediction.startswith("=")


def test_an_unreadable_row_stops_the_run_or_becomes_a_record(folder):
    column, value = "age", "old"
    table, model = TABLE.astype(object), loans.fit(unknown="error")
    table.loc[70, column] = value
    loans.save(table, model)
    X.to_csv("typical.csv", index=False)
    flags = ("--out", "out.parquet", "--part-rows", 20)
    for background in [(), ("--background", "typical.csv")]:
        message = refusal(*EXPLAIN, *flags, *background)
        assert "Row 70 " in message
        assert f"Column {column!r}" in message
        assert not (folder / "out.parquet").exists()
        result = succeed(*EXPLAIN, *flags, *background, "--on-error", "record", "--resume")
        assert "119 proved, 1 error" in result.stderr
        out = pd.read_parquet("out.parquet")
        assert out.loc[70, "status"] == "error"
        assert repr(value) in out.loc[70, "error"]
        assert out["prediction"].drop(70).tolist() == model.predict(X.drop(70)).tolist()
        Path("out.parquet").unlink()


@pytest.mark.parametrize("out", ["out.csv", "out"])
def test_an_output_is_replaced_only_on_request(out):
    succeed(*EXPLAIN, "--out", out, "--part-rows", 50)
    loans.save(TABLE[:3])
    assert "--overwrite" in refusal(*EXPLAIN, "--out", out)
    refusal(*EXPLAIN, "--out", out, "--overwrite", "--effort", "great")
    assert len(whytree.read_rules(out)) == len(X)
    succeed(*EXPLAIN, "--out", out, "--overwrite")
    assert len(whytree.read_rules(out)) == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out data.csv", "would change the input"),
        ("--out .", "would change the input"),
        ("--out notes", "not an output that whytree can replace"),
        ("--out absent/out.csv", "does not exist"),
        ("--out out.xlsx", "must end in"),
        ("--out out.csv --id status", "--id cannot add it"),
    ],
)
def test_nothing_else_is_ever_replaced(flags, message, folder):
    loans.save(TABLE.assign(status="new"))
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("mine")
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    assert message in refusal(*EXPLAIN, "--overwrite", *flags.split())
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == before


def test_contributions_have_a_number_for_each_column():
    succeed(*EXPLAIN, "--method", "contributions", "--out", "out", "--part-rows", 50)
    out = pd.read_parquet("out")
    own = ["score", "base", "contribution_age", "contribution_income", "contribution_city"]
    assert list(out) == ["row", *own, "status", "result", "error", "version"]
    assert out[own].equals(loans.explainer().contributions(X).to_frame())
    alone = loans.explainer().contributions(X[70:71])
    assert whytree.results.Contributions.from_dict(json.loads(out["result"][70])) == alone
    assert str(alone) in succeed(*EXPLAIN, "--method", "contributions", "--rows", 70).output


def test_an_id_cannot_take_the_name_of_a_contribution():
    table = TABLE.rename(columns={"age": "Age", "customer": "contribution_Age"})
    loans.save(table, RandomForestRegressor(2).fit(table[["Age"]], table["Age"]))
    flags = ("--method", "contributions", "--out", "out", "--id", "contribution_Age")
    assert "so --id cannot add it" in refusal(*EXPLAIN, *flags)
