"""Policies, comparisons, counterexamples for people, errors, and how the results show and store."""

import html
import json
import pickle
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from matplotlib import pyplot
from sklearn.impute import MissingIndicator
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import whytree
from tests import brute
from tests.cli import loans
from tests.models import test_libraries as libraries
from whytree.exceptions import InputError

SAMPLES = Path(__file__).parents[1] / "samples"
JOB = "job <b>$x$"
X = brute.grid(
    {"age": [20.0, 40.0, 70.0], "debt": [0.0, 10.0, 30.0], JOB: [0.0, 1.0], "shoe": [1.0, 2.0]},
    pd.DataFrame(columns=["age", "debt", JOB, "shoe"], dtype=float),
)
y = (X.debt > 20) | ((X.age == 40) & (X.debt > 5) & (X[JOB] == 1))
model = DecisionTreeClassifier(random_state=0).fit(X, y)
POLICY = """
[[check]]
name = "No debt"
if = { debt = { max = 0 } }
prediction = "approve"

[[check]]
name = "Rising"
monotone = { debt = "increasing", age = "increasing" }

[[check]]
no_influence = ["shoe"]
"""


@cache
def explainer():
    return whytree.Explainer(model, X, class_names=["approve", "refuse"])


def statuses(results):
    return [check.verdict.status for check in results]


def results():
    return {
        "verdict": explainer().verify({"debt": (6, 7), "age": [41]}, prediction="approve"),
        "pair-verdict": explainer().verify_monotone("age", "increasing"),
        "influence": explainer().influence(JOB),
        "stability": explainer().stability({"age": 40, "debt": 10, JOB: 1, "shoe": 1}),
        "check-results": explainer().check({"check": [{"name": JOB, "no_influence": [JOB]}]}),
    }


def sample_text(name, version):
    """A sample, with today's radius of five digits and the bound that follows from that."""
    text = (SAMPLES / f"{name}-v{version}.json").read_text()
    return text.replace("0.2499999761578912", "0.24999").replace("30.00000095368", "30.0001")


def holds(stored, sample):
    """Whether a stored result has all that the sample has. It may have gained fields."""
    if isinstance(sample, dict):
        return all(key in stored and holds(stored[key], sample[key]) for key in sample)
    if isinstance(sample, list):
        return len(stored) == len(sample) and all(map(holds, stored, sample))
    return stored == (pytest.approx(sample) if isinstance(sample, float) else sample)


def test_results_print_draw_and_store():
    for name, result in results().items():
        stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        sample = json.loads(sample_text(name, stored["version"]))
        assert holds(stored, sample), name
        assert str(result) == str(pickle.loads(pickle.dumps(result)))
        assert "<b>$x$" not in result._repr_html_()
        result.plot().figure.canvas.draw()
        pyplot.close("all")
        with pytest.raises(AttributeError):
            result.fingerprint = ""
    with pytest.raises(ValueError, match="read-only"):
        explainer().influence(JOB).flips[0] = True


@pytest.mark.parametrize(
    "name", ["verdict", "pair-verdict", "influence", "stability", "check-results"]
)
def test_a_row_is_stored_only_on_request(name):
    result = results()[name]
    assert "shoe" not in json.dumps(result.to_dict() | {"columns": None, "record": None})
    first = sample_text(name, 1)
    newest = f'"version": {result.to_dict()["version"]}'
    first = first.replace('"version": 1', newest, 2 if name == "check-results" else 1)
    sample = json.loads(first)
    if name == "pair-verdict":  # its example is now a row whose own decision changes
        sample["pair"] = {"source_row": 18, "rows": [{"age": 40, "shoe": 1}, {"shoe": 1}]}
    assert holds(result.to_dict(include_row=True), sample)


def test_logs_get_no_value_of_the_background_row():
    table = X[~y].assign(debt=lambda rows: rows.debt + 0.125, age=lambda rows: rows.age + 0.125)
    policy = {"check": [{"if": {"debt": {"min": 25}}, "prediction": False}]}
    checked = whytree.Explainer(model, table).check(policy)
    assert checked[0].verdict.changes
    for text in (str(checked), checked._repr_html_(), json.dumps(checked.to_dict())):
        assert ".125" not in text
    assert "0.125" in json.dumps(checked.to_dict(include_row=True))


def test_a_check_states_its_whole_claim_with_its_own_caveats():
    loose = {
        "name": "Age has no influence",
        "no_influence": ["age"],
        "tolerance": 0.07,
        "if": {"debt": {"max": 5}},
        "domain": "observed",
    }
    many = {"age": list(range(100, 400))}
    checked = explainer().check({"check": [loose, {"if": many, "prediction": "refuse"}]})
    first, second = str(checked).split("\nREFUTED")
    assert first.startswith("PROVED  Age has no influence.")
    assert "direct use only" in first
    assert "background's categories" not in second
    drawn = " ".join(text.get_text() for text in checked.plot().texts)
    pyplot.close("all")
    for text in (str(checked), html.unescape(checked._repr_html_()), drawn):
        assert (
            "where debt is at most 5; and each column is within its range in the background: "
            'changing only age never changes the probability of "refuse" by more than 7 percentage '
            "points."
        ) in text
        assert '399; then the model predicts "refuse".' in text


def test_a_narrowed_domain_is_never_called_any_input():
    verdict = explainer().verify_monotone("debt", "increasing", domain="observed")
    for result in (verdict, explainer().influence("debt", domain="observed")):
        for text in (str(result), result._repr_html_()):
            assert "range in the background" in text
            assert not re.search("any input|no condition", text)


def test_a_verdict_names_the_missing_values_that_it_leaves_out():
    table = pd.DataFrame({"flag": [False, True], "job": pd.Categorical(["a", "b"])})
    steps = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier())
    found = whytree.Explainer(steps.fit(table, [0, 1]), table)
    text = str(found.check({"check": [{"prediction": 1}]}))
    assert "leaves out missing values other than NaN in: flag, job." in text
    assert found.verify({"flag": [True], "job": ["b"]}, prediction=1).caveats == ()


def test_a_stored_rule_is_checked_in_its_own_words():
    rule = explainer().rule(X.iloc[0])
    text = str(explainer().check(rule.to_dict()))
    assert all(str(part) in text for part in (*rule.conditions, rule.claim))


@pytest.mark.parametrize("step", [0.31841, 0.31869, 12_345.6])
def test_printed_figures_are_rounded_to_their_safe_side(step):
    table = pd.DataFrame({"a": [0.0, 1.0]})
    found = whytree.Explainer(DecisionTreeRegressor().fit(table, [step, 0]), table)

    def printed(lead, result):
        return float(re.search(rf"{lead} ([\d,.]*\d)", str(result))[1].replace(",", ""))

    influence = found.influence("a")
    assert printed("found is", influence) <= step <= printed("by at most", influence)
    close = step * (1 - 1e-8)
    fall = found.verify_monotone("a", "increasing", tolerance=close)
    assert printed("by more than", fall) == close
    assert close < printed("a fall of", fall) <= step
    assert close < printed("value goes from", fall)
    limit = step * (1 + 1e-9)
    assert printed("gives", found.verify({"a": [0]}, between=(limit, None))) < limit


@pytest.mark.parametrize("objective", ["MultiClass", "MultiClassOneVsAll"])
def test_the_bound_for_several_classes_is_on_the_scale_that_it_names(objective):
    rivals = libraries.cat(loss_function=objective, iterations=4, learning_rate=1)
    rivals.fit(X, np.where(X.age > 50, 2, X.debt > 5))
    found = whytree.Explainer(rivals, X).influence("debt", label=1)
    tables = [X.assign(debt=debt) for debt in (0.0, 10.0, 30.0)]
    if objective == "MultiClass":
        assert "the log-odds of class 1 against each other class" in str(found)
        scores = np.log([rivals.predict_proba(table) for table in tables])
    else:
        assert "raw score of class 1 over the other classes' mean" in str(found)
        scores = np.array([rivals.predict(table, "RawFormulaVal") for table in tables])
    leads = scores[..., 1] - scores[..., [0, 2]].mean(axis=-1)
    assert found.bound == pytest.approx(np.ptp(leads, axis=0).max())


def test_a_comparison_names_both_cut_offs():
    older, newer = (whytree.Explainer(model, X, decision_threshold=cut) for cut in (0.3, 0.6))
    assert "cut-off 0.3, and the newer at the cut-off 0.6" in str(older.compare(newer, X))


def test_a_counterexample_is_a_real_row_with_few_changes():
    verdict = explainer().verify({"debt": (6, 15)}, prediction="approve")
    assert verdict.changes == ()
    assert verdict.counterexample.iloc[0].equals(X.iloc[verdict.source_row])
    verdict = whytree.Explainer(model, X[~y]).verify({"debt": (6, 15)}, prediction=False)
    (change,) = verdict.changes
    expected = X[~y].iloc[verdict.source_row].to_dict() | {change.feature: change.new}
    assert verdict.counterexample.iloc[0].to_dict() == expected
    assert model.predict(verdict.counterexample)[0]
    assert "shoe" not in str(verdict)


def test_ordered_categories_and_those_with_no_order():
    _, table, _, ordered, _ = libraries.fitted("lgbm ordered")
    found = whytree.Explainer(ordered, table)
    verdicts = [found.verify_monotone("c", way, label=1) for way in ("increasing", "decreasing")]
    refuted = next(verdict for verdict in verdicts if verdict.status == "refuted")
    assert refuted.counterexample["c"].is_monotonic_increasing
    refuted.plot().figure.canvas.draw()
    pyplot.close("all")
    with pytest.raises(InputError, match="label"):
        found.verify_monotone("a", "increasing")
    with pytest.raises(InputError, match="no order"):
        loans.explainer().verify_monotone("city", "increasing")


def test_a_category_that_the_order_lacks_is_named():
    table = pd.DataFrame({"grade": pd.Categorical(["a", "b", "c"], ordered=True)})
    graded = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(table, [0, 1, 0])
    background = pd.DataFrame({"grade": pd.Categorical(["a", "b"], ordered=True)})
    verdict = whytree.Explainer(graded, background).verify_monotone("grade", "increasing")
    assert verdict.status == "proved"
    assert "does not list ('c')" in verdict.caveats[-1]


def test_one_against_all_is_not_taken_for_a_softmax():
    rivals = libraries.cat(loss_function="MultiClassOneVsAll", iterations=20, learning_rate=1)
    found = whytree.Explainer(rivals.fit(X, X.debt // 10), X)
    with pytest.raises(InputError, match="no probability"):
        found.verify_monotone("debt", "increasing", label=1)
    assert found.influence("debt").flips.all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.verify_monotone("agee", "increasing"), "no column 'agee'"),
        (lambda e: e.verify_monotone("age", "up"), "direction must be"),
        (lambda e: e.verify_monotone("age", "increasing", tolerance=-1), "at least 0"),
        (lambda e: e.verify_monotone("age", "increasing", where={"age": [None]}), "no values"),
        (lambda e: e.influence([]), "at least one"),
        (lambda e: e.influence("age", X[["age"]]), "lacks the column"),
        (lambda e: e.stability(X.iloc[0], distance="far"), "distance must be"),
        (lambda e: e.compare(e, X, other_threshold=0.3), "its own cut-off"),
        (lambda e: e.compare(e, X[:0]), "no rows"),
        (lambda e: e.compare(e, X, tolerance=1), "numeric outputs"),
        (lambda e: bool(e.verify_monotone("age", "increasing")), "no truth value"),
        (lambda e: bool(e.check(e.rule(X.iloc[0]))), "no truth value"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(whytree.WhytreeError, match=message):
        call(explainer())


def test_a_radius_and_its_box_do_not_show_the_rounding_of_float32():
    row = {"age": 40, "debt": 10, JOB: 1, "shoe": 1}
    stability = explainer().stability(row, columns="age", distance="absolute")
    assert stability.radius == 9.9999  # the tree splits at 30, and takes 30.0000009 for 30
    assert "age is from 30.0001 to 5" in str(stability.rule)


def test_no_time_is_no_proof():
    assert explainer().verify_monotone("debt", "increasing", time_limit=0).status == "unknown"
    influence = explainer().influence("debt", time_limit=0)
    assert influence.flips.all()
    assert influence.undecided.all()
    assert influence.largest <= 1 <= influence.bound
    stability = explainer().stability(X.iloc[-1], time_limit=0)
    assert not stability.exact
    assert stability.radius <= explainer().stability(X.iloc[-1]).radius
    checked = explainer().check({"check": [{"no_influence": ["age"]}]}, time_limit=0)
    assert (checked.status, checked.passed) == ("unknown", False)


def test_compare_across_libraries_labels_and_columns():
    words = np.where(X.debt > 5, "refuse", "approve")
    newer = LGBMClassifier(n_estimators=9, min_child_samples=2, verbose=-1).fit(X[["debt"]], words)
    comparison = explainer().compare(whytree.Explainer(newer, X[["debt"]]), X.set_axis(X.index + 7))
    expected = model.predict(X) != (newer.predict(X[["debt"]]) == "refuse")
    assert comparison.changed.tolist() == expected.tolist()
    assert set(comparison.directions[expected]) == {"approve -> refuse"}
    assert comparison.to_frame().index[0] == 7
    with pytest.raises(InputError, match="same class_names"):
        whytree.Explainer(model, X).compare(whytree.Explainer(newer, X[["debt"]]), X)


def test_compare_numbers():
    old, new = (DecisionTreeRegressor().fit(X, X.age + k * X.debt) for k in (0, 1))
    comparison = whytree.Explainer(old, X).compare(whytree.Explainer(new, X), X, tolerance=10)
    assert comparison.directions.tolist() == np.where(X.debt > 10, "up", "").tolist()
    assert comparison.shifts["debt"] == pytest.approx(30 - X.debt.mean())
    assert comparison.shifts["age"] == pytest.approx(0, abs=1e-9)
    with pytest.raises(InputError, match="same kind"):
        explainer().compare(whytree.Explainer(new, X), X)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_file(tmp_path, encoding):
    (tmp_path / "policy.toml").write_bytes(POLICY.replace("\n", "\r\n").encode(encoding))
    checked = explainer().check(tmp_path / "policy.toml")
    assert statuses(checked) == ["proved", "proved", "refuted", "proved"]
    assert [c.name for c in checked] == ["No debt", "Rising (debt)", "Rising (age)", "Check 3"]
    assert not checked.passed
    assert re.findall("^[A-Z]+ ", str(checked), re.M) == [
        f"{s.upper()} " for s in statuses(checked)
    ]


def test_no_influence_on_a_number():
    number = LGBMRegressor(n_estimators=1, learning_rate=1, min_child_samples=1, verbose=-1)
    found = whytree.Explainer(number.fit(X, X.age + X.shoe), X)
    checks = [{"no_influence": "shoe", "tolerance": limit} for limit in (0, 0.9, 1.1)]
    checked = found.check({"check": checks})
    assert statuses(checked) == ["refuted", "refuted", "proved"]
    assert checked[0].verdict.worst == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "nothing to check"),
        ("[[check]\n", r"not valid TOML.*line 1"),
        ("[check]\nprediction = 1", "double brackets"),
        ("[[checks]]\nprediction = 1", "no key 'checks'. Did you mean 'check'"),
        ("[[check]]\nname = 'x'\nmonotonic = 1", "check 'x'.*no key 'monotonic'"),
        ("[[check]]\nname = 'x'", "exactly one of"),
        ("[[check]]\nprediction = 'refuse'\nno_influence = ['age']", "exactly one of"),
        ("[[check]]\nprediction = 'maybe'", "no class 'maybe'"),
        ("[[check]]\nno_influence = ['sex']", "no column 'sex'"),
        ("[[check]]\nmonotone = 'age'", "maps columns to directions"),
        ("[[check]]\nmonotone = 'age'\ndirection = 'increasing'", "maps columns to directions"),
        ("[[check]]\nno_influence = ['age']\ndirection = 1", "no key 'direction'. It takes"),
        ("[[check]]\nmonotone = { age = 'up' }", "direction must be"),
        ("[[check]]\nprediction = 'refuse'\nif = { age = { mini = 1 } }", "no key 'mini'"),
        ("[[check]]\nprediction = 'refuse'\nif = { age = { min = '1' } }", "finite number"),
        ("[[check]]\nprediction = 'refuse'\nif = { age = 2020-01-01 }", "holds numbers"),
        ("[[check]]\nprediction = 'refuse'\nif = { city = ['Zurich'] }", "never saw 'Zurich'"),
        ("[[check]]\nprediction = 'refuse'\nif = { city = [] }", "No value"),
        ("[[check]]\nrules = 'absent.json'", "Cannot read"),
    ],
)
def test_a_faulty_policy(tmp_path, text, message):
    (tmp_path / "policy.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        loans.explainer().check(tmp_path / "policy.toml")


def test_the_command_says_that_a_domain_is_only_a_samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("whytree._cli.training.ROWS", 30)
    monkeypatch.setattr("whytree._cli.inputs.BACKGROUND_ROWS", 30)
    loans.save()
    check = "[[check]]\nno_influence = ['city']\n"
    Path("policy.toml").write_text(f"{check}domain = 'observed'\n{check}")
    found = loans.run("check", "policy.toml", *loans.MODEL, "--background", "data.csv", "--json")
    narrowed, whole = (one["verdict"]["caveats"] for one in json.loads(found.stdout)["checks"])
    assert f"a sample of 30 of {len(loans.X)} rows" in narrowed[-1]
    assert "sample" not in str(whole)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans.save()
    flags = (*loans.MODEL, "--background", "data.csv")
    Path("rules.json").write_text(json.dumps(loans.explainer().rules(loans.X[:2]).to_dict()))
    Path("good.toml").write_text("[[check]]\nrules = 'rules.json'")
    Path("bad.toml").write_text("[[check]]\nno_influence = ['city']")
    assert loans.succeed("check", "good.toml", *flags).stdout.count("PROVED") == 2
    assert loans.run("check", "good.toml", *flags, "--time-limit", 0).exit_code == 4
    refuted = loans.run("check", "bad.toml", *flags, "--json", "--report", "page.html")
    assert "Not passed: 1 refuted." in Path("page.html").read_text("utf-8")
    pair = json.loads(refuted.stdout)["checks"][0]["verdict"]["pair"]
    assert refuted.exit_code == 3
    assert "rows" not in pair
    assert "only with --json" in loans.refusal("check", "bad.toml", *flags, "--include-row")
    whole = loans.run("check", "bad.toml", *flags, "--json", "--include-row")
    pair = json.loads(whole.stdout)["checks"][0]["verdict"]["pair"]
    assert pair["rows"][0]["age"] == loans.X.age[pair["source_row"]]
    assert "Cannot read" in loans.refusal("check", "absent.toml", *flags)
    loans.X[:3].to_csv("few.csv", index=False)
    loans.succeed("explain", "few.csv", *flags, "--out", "rules.jsonl", "--n-jobs", 1)
    assert loans.succeed("check", "rules.jsonl", *flags).stdout.count("PROVED") == 3
    loans.save(model=loans.fit(answers=loans.y[::-1]))
    assert loans.run("check", "rules.json", *flags).exit_code == 3


def test_an_input_that_only_a_step_rejects_is_a_clear_error():
    # With gaps at the top, CatBoost has a split that sets infinity apart.
    table = pd.DataFrame({"a": np.tile([1, 2, 3, np.nan], 20)}, dtype=np.float32)
    trees = CatBoostRegressor(iterations=5, nan_mode="Max", verbose=0, allow_writing_files=False)
    steps = make_union("passthrough", MissingIndicator())
    explainer = whytree.Explainer(
        make_pipeline(steps, trees).fit(table, table["a"].fillna(-5)), table
    )
    with pytest.raises(whytree.WhytreeError, match="rejects inputs that this check covers"):
        explainer.verify_monotone("a", "increasing")
    assert explainer.verify_monotone("a", "increasing", domain="observed").status == "proved"
    assert explainer.effects()["a"].direction is None
