"""One policy for several versions of a model, and the record of its results."""

import json
from xml.etree import ElementTree

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from typer.testing import CliRunner

import whytree
from whytree._cli.main import app
from whytree.exceptions import InputError
from whytree.results import CheckResults


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.lognormal(3, 1, 300), "debts": rng.integers(0, 4, 300)})
    X["sex"] = rng.choice(["f", "m"], 300)
    X["score"] = rng.normal(size=300)
    X["woman"] = (X.sex == "f") * 1
    X["log_pay"] = np.log(X.income)
    return X.assign(y=X.debts + 2 * X.woman - X.log_pay + rng.normal(size=300) > -0.5)


def fitted(table, *columns):
    model = GradientBoostingClassifier(n_estimators=8, max_depth=2, random_state=0)
    return model.fit(table[[*columns]], table.y)


@pytest.fixture(scope="module")
def blind(table):
    return whytree.Explainer(fitted(table, "income", "debts"), table, decision_threshold=0.4)


@pytest.fixture(scope="module")
def disguised(table):
    return whytree.Explainer(fitted(table, "log_pay", "debts", "woman"), table)


def verdict_of(explainer, **check):
    return explainer.check({"check": [check]})[0].verdict


def test_a_column_that_the_model_does_not_take_has_no_influence(blind):
    for verdict in (
        verdict_of(blind, no_influence=["sex", "score"]),
        verdict_of(blind, no_swing="sex", below=0.3, above=0.5),
        verdict_of(blind, monotone={"score": "increasing"}),
    ):
        assert verdict.status == "proved"
        assert f"does not take {verdict.columns[0]}" in str(verdict)
    influence = blind.influence("sex")
    assert (influence.bound, influence.flips.any()) == (0, False)
    mixed = verdict_of(blind, no_influence=["sex", "debts"])
    assert (mixed.status, mixed.columns) == ("refuted", ("sex", "debts"))
    assert mixed.weight == verdict_of(blind, no_influence=["debts"]).weight
    for check in ({"no_influence": ["sex", "sexx"]}, {"if": {"sexx": "f"}, "prediction": True}):
        with pytest.raises(InputError, match="no column 'sexx'"):
            verdict_of(blind, **check)


def test_a_column_that_was_made_from_it_moves_too(table, disguised):
    model = fitted(table, "log_pay", "debts", "woman")
    X = table[model.feature_names_in_]
    flips = model.predict(X) != model.predict(X.assign(woman=1 - X.woman))
    verdict = verdict_of(disguised, no_influence=["sex"])
    assert (verdict.status, verdict.columns) == ("refuted", ("sex", "woman"))
    assert verdict.rows_broken == flips.sum() > 0
    assert (disguised.influence("sex").flips == flips).all()
    assert verdict_of(disguised, no_influence=["income"]).columns == ("income", "log_pay")
    assert verdict_of(disguised, no_influence=["score"]).status == "proved"
    assert disguised.verify_monotone("income", "increasing").status == "unknown"
    with pytest.raises(InputError, match="takes 'woman'"):
        disguised.verify({"sex": "f"}, prediction=True)


def test_a_wrapper_or_an_own_step_may_see_the_column(table):
    class Wrapper:
        def __init__(self):
            self.model = fitted(table, "income", "debts")

        def predict(self, X):
            return self.model.predict(X[["income", "debts"]])

    explainer = whytree.Explainer(Wrapper(), table)
    assert verdict_of(explainer, no_influence=["sex"]).status == "unknown"
    step = FunctionTransformer(lambda X: (X.income * X.debts + X.get("woman", 0)).to_frame("a"))
    selected = make_column_transformer((step, ["income", "debts"]))
    X = table[["income", "debts"]]
    seeing, guarded = (
        whytree.Explainer(make_pipeline(first, fitted(table, "debts")).fit(X, table.y), table)
        for first in (step, selected)
    )
    assert verdict_of(guarded, no_influence=["woman"]).status == "proved"
    with pytest.raises(InputError, match="would see it"):
        verdict_of(seeing, no_influence=["woman"])


def test_a_condition_on_such_a_column_is_left_out(table, blind):
    model = fitted(table, "income", "debts", "woman")
    older = whytree.Explainer(model, table, decision_threshold=0.4)
    rule = older.rule(table.query("woman == 1 and debts == 1 and 15 < income < 30").iloc[0])
    kept = [one for one in rule.conditions if one.feature != "woman"]
    assert len(kept) < len(rule.conditions)
    assert list(blind.verify(rule).conditions) == kept
    for income, status in ((10, "proved"), (1000, "refuted")):
        where = {"sex": "f", "income": {"max": income}}
        verdict = verdict_of(blind, **{"if": where, "prediction": True})
        assert verdict.status == status
        assert "the condition on it is left out" in str(verdict)


def test_the_record_names_what_was_checked(table, blind, tmp_path):
    policy = {"check": [{"no_influence": ["debts"], "tolerance": 0.01}]}
    results = blind.check(policy)
    stored = json.dumps(results.to_dict())
    page = results.to_html(tmp_path / "page.html").read_text("utf-8")
    record = results.record
    assert (record.rows, record.columns, record.cut_off) == (300, ("income", "debts"), 0.4)
    for text in (str(results), page):
        for fact in (blind.fingerprint, record.digest, whytree.__version__, "Proved instead"):
            assert fact in text
    loaded = CheckResults.from_dict(json.loads(stored))
    assert loaded.record == record
    assert loaded[0].verdict.suggestion.status == "proved"
    model = fitted(table, "income", "debts")
    for other, same in ((table[["debts", "income"]], True), (table.replace({3: 2}), False)):
        assert (
            whytree.Explainer(model, other).check(policy).record.digest == record.digest
        ) == same


def test_junit_passes_only_what_is_proved(disguised, tmp_path):
    name = 'a\x00\x1b[2J\ud83d\uffff</testcase>]]>&"é'
    checks = [
        {"no_influence": ["score"]},
        {"no_influence": ["sex"]},
        {"monotone": {"income": "increasing"}},
    ]
    results = disguised.check({"check": [{"name": name, **check} for check in checks]})
    suite = ElementTree.parse(results.to_junit(tmp_path / "checks.xml")).find("testsuite")
    cases = suite.findall("testcase")
    assert [case[0].tag for case in cases] == ["system-out", "failure", "error"]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert cases[0].get("name") == r'a\x00\x1b[2J\ud83d\uffff</testcase>]]>&"é'
    assert len({case.get("name") for case in cases}) == 3


def test_the_command_knows_the_files_other_columns_and_takes_any_output(
    table, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    table[:5].to_csv("few.csv", index=False)
    table.to_csv("table.csv", index=False)
    joblib.dump(fitted(table, "log_pay", "debts", "woman"), "model.pkl")
    model = ["--model", "model.pkl", "--trust-pickle", "--background", "table.csv"]
    lines = [f'no_influence = ["{name}"]' for name in ("score", "sex", "income")]
    for out in ("rules.parquet", "rules.csv.gz", "rules.jsonl", "rules"):
        run = CliRunner().invoke(app, ["explain", "few.csv", *model, "--out", out])
        assert run.exit_code == 0, run.output
        lines.append(f'rules = "{out}"')
    (tmp_path / "policy.toml").write_text("".join(f"[[check]]\n{line}\n" for line in lines))
    run = CliRunner().invoke(app, ["check", "policy.toml", *model, "--json", "--junit", "a.xml"])
    results = CheckResults.from_dict(json.loads(run.stdout))
    assert run.exit_code == 3
    statuses = results.to_frame().status.tolist()
    assert statuses == ["proved", "refuted", "refuted"] + ["proved"] * 20
    assert ElementTree.parse("a.xml").getroot().get("failures") == "2"
    assert results.record.files["model"] == "model.pkl"


def test_the_command_words_a_policy_as_python_does(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("table.csv", index=False)
    joblib.dump(model := fitted(table, "income", "debts"), "model.pkl")
    (tmp_path / "c.toml").write_text('debts.label = "Open loans"\nsex.label = "Gender"')
    checks = '[[check]]\nmonotone = { debts = "decreasing" }\n[[check]]\nno_influence = "sex"'
    (tmp_path / "policy.toml").write_text(checks)
    flags = "--model model.pkl --trust-pickle --background table.csv --columns c.toml"
    run = CliRunner().invoke(app, ["check", "policy.toml", *flags.split()])
    results = whytree.Explainer(model, table, columns="c.toml").check("policy.toml")
    assert run.stdout.startswith(str(results).partition("Model:")[0])
    assert "as Open loans rises" in run.stdout
    assert "The model does not take Gender." in run.stdout
