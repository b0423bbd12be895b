"""The weight of a refutation, and its suggestion, against brute force with the real `predict`."""

import json
import pickle
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

import whytree
from tests import brute
from tests.checks.test_brute_force import case_of
from tests.cli import loans

pytestmark = pytest.mark.filterwarnings("ignore")

JOB = 'job "x"\n'
X = pd.DataFrame(
    [(debt, job) for debt in range(0, 100, 10) for job in (0, 1)],
    columns=["debt", JOB],
    dtype=float,
).rename(index=lambda row: f"A{100 + row}")
y = (X.debt > 75) | ((X.debt > 55) & (X[JOB] == 1))
model = DecisionTreeClassifier(random_state=0).fit(X, y)


def pasted(explainer, check):
    """Return a check's verdict, once its suggestion has passed as a policy with the same terms."""
    results = explainer.check({"check": [check]})
    verdict = results[0].verdict
    [(_, again)] = explainer.check(tomllib.loads(results.to_toml()))
    assert again.status == verdict.suggestion.status == "proved"
    assert str(again) == str(verdict.suggestion)
    return verdict


def assert_true_and_weaker(case, verdict):
    weaker = verdict.suggestion
    brute.assert_verdict_is_right(case.model, weaker, case.axes, case.X)
    frame = brute.grid(brute.with_bounds(case.axes, verdict.conditions + weaker.conditions), case.X)
    assert (brute.meets(weaker.conditions, frame) <= brute.meets(verdict.conditions, frame)).all()
    assert weaker.weight.rows_covered == brute.meets(weaker.conditions, case.X).sum() > 0


@pytest.mark.parametrize("name", ["xgb", "gb three", "lgbm zeros", "sentinel"])
def test_a_rule(name):
    case = case_of(name)
    column = case.X.select_dtypes("number").columns[0]
    limit = float(case.X[column].median())
    covered = case.X[case.X[column] <= limit]
    answers = case.answer(covered)
    label = pd.Series(answers).mode().tolist()[0]
    verdict = pasted(case.explainer, {"if": {column: {"max": limit}}, "prediction": label})
    assert_true_and_weaker(case, verdict)
    weight = verdict.weight
    assert (weight.rows_covered, weight.rows_broken) == (len(covered), (answers != label).sum())


@pytest.mark.parametrize("name", ["xgb", "hgb poisson"])
def test_a_range_gets_a_near_limit_or_else_conditions(name):
    case = case_of(name)
    numbers = case.number(case.X)
    top = case.numbers.max()
    near = pasted(case.explainer, {"between": {"max": float(top - 0.02 * numbers.std())}})
    assert not near.suggestion.conditions
    assert top <= near.suggestion.claim.promises[0].upper <= top + 0.003 * numbers.std()
    least = case.numbers.min()
    low = pasted(case.explainer, {"between": {"min": float(least + 0.02 * numbers.std())}})
    assert least - 0.003 * numbers.std() <= low.suggestion.claim.promises[0].lower <= least
    limit = float(np.mean(numbers))
    far = pasted(case.explainer, {"between": {"max": limit}})
    assert far.suggestion.claim == far.claim
    assert_true_and_weaker(case, far)
    beyond = numbers[numbers > limit]
    found = (far.weight.rows_broken, far.weight.usual, far.weight.worst)
    assert found == pytest.approx((len(beyond), np.median(beyond), beyond.max()))


@pytest.mark.parametrize("name", ["xgb", "hgb poisson", "lgbm zeros"])
def test_monotonicity_gets_the_least_tolerance(name):
    case = case_of(name)
    worst, direction = max((case.worst_fall("b", way), way) for way in ("increasing", "decreasing"))
    verdict = pasted(case.explainer, {"monotone": {"b": direction}})
    assert worst <= verdict.suggestion.tolerance <= 1.1 * worst
    values = sorted(
        (x for x in case.axes["b"] if not pd.isna(x)), reverse=direction != "increasing"
    )
    curves = np.column_stack([case.number(case.X.assign(b=x)) for x in values])
    falls = (np.maximum.accumulate(curves, axis=1) - curves).max(axis=1)
    found = (verdict.weight.usual, verdict.weight.worst)
    assert found == pytest.approx((np.median(falls[falls > 0]), falls.max()), abs=1e-6)


@pytest.mark.parametrize("name", ["xgb", "lgbm zeros"])
@pytest.mark.parametrize("direction", ["increasing", "decreasing"])
def test_the_decisions_that_a_wrong_step_changes(name, direction):
    case = case_of(name)
    own = case.model.classes_.searchsorted(case.answer(case.X))
    changed = np.zeros(len(own), bool)
    for value in case.X.b.dropna().unique():
        moved = case.model.classes_.searchsorted(case.answer(case.X.assign(b=value)))
        along = (moved - own) * (value - case.X.b.to_numpy())
        changed |= along < 0 if direction == "increasing" else along > 0
    verdict = case.explainer.verify_monotone("b", direction)
    assert verdict.weight.decisions == changed.sum()
    if changed.any():
        first, second = case.answer(verdict.counterexample)
        assert first != second
        assert verdict.weight.classes == (first, second)


@pytest.mark.parametrize("tolerance", [{}, {"tolerance": 0.001}])
def test_no_influence_gets_the_least_tolerance(tolerance):
    case = case_of("xgb")
    verdict = pasted(case.explainer, {"no_influence": ["b"], **tolerance})
    worst = np.ptp(case.numbers, axis=list(case.axes).index("b")).max()
    assert worst <= verdict.suggestion.tolerance <= 1.1 * worst
    answers = np.column_stack([case.answer(case.X.assign(b=x)) for x in case.axes["b"]])
    assert verdict.weight.decisions == (answers != answers[:, :1]).any(axis=1).sum() > 0
    assert verdict.weight.numbers == pytest.approx(case.number(verdict.counterexample))
    assert len(set(case.answer(verdict.counterexample))) == 2


def test_a_claim_that_real_rows_keep_reads_differently_from_a_fault():
    check = {"if": {"debt": {"max": 70}}, "prediction": False}
    fault = pasted(whytree.Explainer(model, X), check)
    assert "Refuted by 2 of the 16 real rows" in str(fault)
    assert 'for row "A113".' in str(fault)
    assert fault.suggestion.weight.rows_covered == 12
    results = whytree.Explainer(model, X[~y]).check({"check": [check]})
    assert "Refuted, but by none of the 14 real rows" in str(results)
    assert "of True from 0% to 100%" in str(results)
    assert "No real row was found to break 1 of the refuted" in str(results)


def test_a_model_with_no_probability_is_weighed_by_its_decisions():
    forest = IsolationForest(n_estimators=4, random_state=0).fit(X)
    verdict = whytree.Explainer(forest, X).check({"check": [{"no_influence": ["debt"]}]})[0].verdict
    answers = np.column_stack([forest.predict(X.assign(debt=x / 2)) for x in range(-2, 200, 3)])
    assert verdict.weight.decisions == (np.ptp(answers, axis=1) > 0).sum()
    assert verdict.suggestion is None


def test_any_name_can_be_pasted():
    pasted(whytree.Explainer(model, X), {"name": JOB, "if": {JOB: [1]}, "prediction": False})


def test_what_is_stored():
    verdict = whytree.Explainer(model, X).verify({"debt": (None, 70)}, prediction=False)
    assert verdict.to_dict()["suggestion"]["status"] == "proved"
    assert verdict.suggestion is not None
    assert verdict.weight.values
    discreet = json.dumps(verdict.to_dict())
    assert "A113" not in discreet
    assert "values" not in discreet
    loaded = whytree.Verdict.from_dict(json.loads(discreet))
    assert loaded.suggestion == verdict.suggestion
    assert "at position 13" in str(loaded)
    assert str(whytree.Verdict.from_dict(verdict.to_dict(include_row=True))) == str(verdict)
    unasked = whytree.Explainer(model, X).verify({"debt": (None, 70)}, prediction=False)
    assert b"A119" not in pickle.dumps(unasked)


def test_a_model_that_has_changed_gets_no_suggestion():
    own = DecisionTreeClassifier(random_state=0).fit(X, y)
    verdict = whytree.Explainer(own, X).verify({"debt": (None, 70)}, prediction=False)
    own.fit(X, ~y)
    assert verdict.suggestion is None


def test_the_command_prints_a_policy_that_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans.save()
    flags = (*loans.MODEL, "--background", "data.csv")
    label = json.dumps(pd.Series(loans.y).mode().tolist()[0])
    Path("bad.toml").write_text(
        f"[[check]]\nno_influence = ['city']\n[[check]]\nprediction = {label}"
    )
    refuted = loans.run("check", "bad.toml", *flags, "--suggest")
    assert refuted.exit_code == 3
    Path("good.toml").write_text(refuted.stdout)
    assert loans.succeed("check", "good.toml", *flags).stdout.count("PROVED") == 2


def test_a_further_condition_is_short_where_the_model_splits_on_a_rows_long_number():
    table = pd.DataFrame({"ratio": np.arange(1, 200) / 199})
    boosted = XGBClassifier(n_estimators=3, n_jobs=1).fit(table, table.ratio > 0.3)
    verdict = pasted(whytree.Explainer(boosted, table), {"prediction": 1})
    [condition] = verdict.suggestion.conditions
    assert len(str(condition.lower)) <= 5
    assert boosted.predict(pd.DataFrame({"ratio": [condition.lower]})) == 1
    assert verdict.suggestion.weight.rows_covered == (table.ratio >= condition.lower).sum() >= 139


def test_the_worst_of_all_inputs_is_no_less_than_a_real_rows_beside_a_formula():
    table = pd.DataFrame([(a, sex) for a in range(4) for sex in (0, 1)], columns=["a", "sex"])
    table["twice"] = 2 * table.a
    tree = DecisionTreeRegressor(random_state=0).fit(table, table.sex * (1 + table.a))
    explainer = whytree.Explainer(tree, table, columns={"twice": {"formula": "2 * a"}})
    verdict = explainer.check({"check": [{"no_influence": ["sex"]}]})[0].verdict
    steps = tree.predict(table.assign(sex=1)) - tree.predict(table.assign(sex=0))
    assert verdict.worst == steps.max()
