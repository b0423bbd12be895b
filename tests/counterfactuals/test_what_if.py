"""What-if curves and the ranges of counterfactuals, against the real model on a fine grid."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from matplotlib.figure import Figure
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

import whytree
from tests import brute
from whytree._render import style
from whytree.exceptions import InputError

KINDS = {
    "forest with ties": (RandomForestClassifier(6, random_state=0), 2),
    "three classes": (XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1), 3),
    "calibrated": (
        CalibratedClassifierCV(DecisionTreeClassifier(max_depth=4, random_state=0), cv=2),
        3,
    ),
    "number": (GradientBoostingRegressor(n_estimators=10, random_state=0), 0),
}


@cache
def fitted(kind):
    estimator, classes = KINDS[kind]
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"a": rng.integers(0, 12, 200), "b": rng.integers(0, 9, 200)})
    X["c"] = rng.choice(brute.COLOURS, len(X))
    y = brute.noisy_classes(rng, X, classes) if classes else brute.noisy_score(rng, X)
    steps = make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough")
    model = make_pipeline(steps, estimator).fit(X, y)
    goal = {} if classes else {"between": (float(np.quantile(y, 0.6)), None)}
    return model, X, whytree.Explainer(model, X), goal


def varied(X, row, axes):
    return brute.grid({name: axes.get(name, [row[name]]) for name in X}, X)


@pytest.mark.parametrize("kind", KINDS)
def test_curves_and_changes_are_the_models_own(kind):
    model, X, explainer, goal = fitted(kind)
    axes = brute.axes_of(X, missing=False, unseen=False)
    outcomes = set()
    for _, row in X.head(5).iterrows():
        found = explainer.what_if(row, **goal)
        changes = {condition.feature: condition for condition in found.changes}
        for name, values in brute.with_bounds(axes, found.changes).items():
            frame = varied(X, row, {name: values})
            answers = model.predict(frame)
            numbers = answers if goal else model.predict_proba(frame)[:, found.subject.label]
            assert found[name].at(values) == pytest.approx(numbers, abs=1e-6)
            assert [found[name]._step(x)[1] for x in values] == pytest.approx(answers)
            works = (brute.keeps(model, frame, found.goal) != found.away) & (not found.met)
            seen = works & frame[name].isin(X[name])
            assert (name in changes) == seen.any()
            outcomes.add(name in changes)
            if name in changes:
                inside = brute.meets([changes[name]], frame)
                assert works[inside].all()
                assert goal or len(set(answers[inside])) == 1
                if name != "c":
                    distances = (frame[name] - row[name]).abs()
                    assert distances[inside].min() == distances[seen].min()
    assert outcomes == {True, False}


@pytest.mark.parametrize("kind", KINDS)
def test_every_mix_of_values_in_the_ranges_gives_the_new_answer(kind):
    model, X, explainer, goal = fitted(kind)
    axes = brute.axes_of(X, missing=False, unseen=False)
    widths = []
    for _, row in X.head(5).iterrows():
        others = [colour for colour in brute.COLOURS if colour != row["c"]]
        limits = {"c": others, "b": (5, None) if row["b"] < 5 else (None, 4)}
        found = explainer.counterfactual(row, permitted=limits, **goal)
        if found.changes:
            fine = brute.with_bounds(axes, found.ranges)
            frame = varied(X, row, {one.feature: fine[one.feature] for one in found.ranges})
            frame = frame[brute.meets(found.ranges, frame)]
            assert brute.meets(found.ranges, found.row).all()
            assert frame["c"].isin(others).all()
            assert ((frame["b"] >= 5) == (row["b"] < 5)).all()
            if goal:
                assert brute.keeps(model, frame, found.goal).all()
            else:
                assert (model.predict(frame) == found.prediction).all()
                chance = model.predict_proba(found.row)[0, found.prediction]
                assert found.probability == pytest.approx(chance, abs=1e-6)
            widths.append((frame.nunique() > 1).sum())
    assert max(widths) > 1


@cache
def islands():
    """A model that approves amounts from 40 to 44, and from 47 on."""
    X = pd.DataFrame({"amount": np.arange(100), "age": 30})
    model = DecisionTreeClassifier().fit(X, X["amount"].between(40, 44) | (X["amount"] >= 47))
    return X, whytree.Explainer(model, X)


def test_a_change_that_lasts_is_preferred_but_not_called_optimal():
    X, explainer = islands()
    cheapest = explainer.counterfactual(X.iloc[30], leeway=0)
    assert cheapest.status == "optimal"
    assert "amount: 30 -> 40, or up to 44\n" in str(cheapest)
    lasting = explainer.counterfactual(X.iloc[30])
    assert (lasting.status, lasting.least_cost) == ("feasible", cheapest.cost)
    assert "amount: 30 -> 47 or more\n" in str(lasting)


def test_the_sentences_give_both_ways_and_the_frame_gives_the_steps():
    X, explainer = islands()
    found = explainer.what_if(X.iloc[45])
    assert [*map(str, found.changes)] == ["amount is from 40 to 44"]
    assert "amount: 45 -> 47 or more" in str(found)
    assert "No other column alone changes the answer, within" in str(found)
    assert "No other column alone" not in str(explainer.what_if(X.iloc[45], ["amount"]))
    steps = found.to_frame().query("feature == 'amount' and up_to == up_to")
    assert steps["up_to"].round(1).tolist() == [39.5, 44.5, 46.5, np.inf]
    assert steps["answer"].tolist() == [False, True, False, True]


def test_behind_a_step_only_what_was_tried_is_claimed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
    steps = make_column_transformer((PCA(2), ["a", "b"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeClassifier(random_state=0)).fit(X, X.sum(axis=1) > 0)
    row = X.iloc[0]
    found = whytree.Explainer(model, X).what_if(row)
    assert found.only_tried == ("a", "b")
    assert "No other column" not in str(found)
    values = rng.normal(size=5)
    assert (found["a"].at(values) == model.predict_proba(varied(X, row, {"a": values}))[:, 1]).all()
    assert {"a", "b"} <= {condition.feature for condition in found.changes}
    for one in (one for one in found.changes if one.feature != "c"):
        assert len(one.categories) == 1
        assert model.predict(varied(X, row, {one.feature: one.categories})) != found.prediction
    loaded = type(found).from_dict(json.loads(json.dumps(found.to_dict())))
    with pytest.raises(InputError, match="not tried"):
        loaded["a"].at(values)


@pytest.mark.parametrize("formula", ["amount / price", "amount / (amount + price) ** 2 * 1000"])
def test_a_formula_follows_its_source_through_every_value(formula):
    def whole(frame):
        return frame.assign(ratio=frame.eval(formula).round(2))

    rng = np.random.default_rng(0)
    X = whole(pd.DataFrame({name: rng.integers(10, 400, 300) for name in ("amount", "price")}))
    y = X["ratio"] * rng.uniform(0.7, 1.3, len(X)) > X["ratio"].median()
    model = RandomForestClassifier(5, max_depth=5, random_state=0).fit(X, y)
    explainer = whytree.Explainer(model, X, columns={"ratio": {"formula": formula}})
    for _, row in X.head(2).iterrows():
        found = explainer.what_if(row)
        assert not found.only_tried
        changes = {condition.feature: condition for condition in found.changes}
        for name in ("amount", "price"):
            values = np.arange(X[name].min(), X[name].max() + 0.1, 0.25)
            frame = whole(varied(X, row, {name: values}))
            assert found[name].at(values) == pytest.approx(model.predict_proba(frame)[:, 1])
            works = model.predict(frame) != found.prediction
            assert (name in changes) == works[::4].any()
            assert name not in changes or works[brute.meets([changes[name]], frame)].all()
        change = explainer.counterfactual(row)
        assert change.row["ratio"].item() == whole(change.row)["ratio"].item()
        assert "ratio goes from" in str(change)
        frame = whole(varied(X, row, {one.feature: np.arange(10, 400) for one in change.ranges}))
        assert (model.predict(frame)[brute.meets(change.ranges, frame)] == change.prediction).all()


@cache
def lender():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.integers(20, 90, 600) for name in ("income", "age", "debt")})
    X.loc[::6, "income"] = -999
    y = (X["income"].abs() + X["age"] - X["debt"]) > 70
    model = LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1).fit(X, y)
    columns = {
        "income": {"label": "Pay", "unit": "EUR", "codes": {-999: "not reported"}},
        "age": {"protected": True},
        "debt": {"change": "down"},
    }
    return X, model.predict(X), whytree.Explainer(model, X, columns=columns)


@pytest.mark.parametrize("domain", ["observed", "any"])
def test_changes_keep_to_the_dictionary(domain):
    X, _, explainer = lender()
    moved = set()
    for _, row in X.head(13).iterrows():
        change = explainer.counterfactual(row, domain=domain)
        found = explainer.what_if(row, domain=domain)
        for one in (*change.ranges, *found.changes):
            moved.add(one.feature)
            assert not one._admits(-999.0) or one.feature == "debt"
            assert one.feature != "debt" or max(one.categories or [one.upper]) < row["debt"]
        assert all(one.cost == 2 for one in change.changes if one.old == -999)
        for text in (str(change), str(found)):
            assert "No protected column is changed." in text
            assert "age" not in text.replace(".", " ").split()
    assert moved == {"income", "debt"}


def test_a_call_overrules_a_declared_change_but_not_protection():
    X, approved, explainer = lender()
    row = X[approved & (X["income"] > 0) & (X["debt"] < 50)].iloc[0]
    assert explainer.counterfactual(row, fixed=["income"]).status == "impossible"
    assert explainer.counterfactual(row, fixed=["income"], increase_only=["debt"]).changes
    assert f"Pay: {row['income']} EUR -> " in str(explainer.what_if(row))
    assert not explainer.what_if(row, ["age"]).changes
    with pytest.raises(InputError, match="'age' is protected"):
        explainer.counterfactual(row, permitted={"age": (20, 30)})


def test_it_does_not_rule_out_what_it_did_not_seek():
    X = pd.DataFrame({"sex": [0, 1] * 10, "pay": [np.nan] * 4 + [*range(16)]})
    model = DecisionTreeClassifier(random_state=0).fit(X, (X.sex == 1) | X.pay.isna())
    explainer = whytree.Explainer(model, X, columns={"sex": {"protected": True}})
    row = X.iloc[[10]]
    assert model.predict(row.assign(sex=1)) != model.predict(row)
    assert model.predict(row.assign(pay=np.nan)) != model.predict(row)
    named = explainer.what_if(row, ["sex"])
    for found in (named, type(named).from_dict(named.to_dict())):
        assert "No change was sought in sex" in str(found)
        assert "alone changes" not in str(found)
    line = explainer.what_if(row)._record()["text"]
    assert "A missing value in pay would do it" in line
    assert explainer.what_if(row).caveats[-1] in line


def test_a_single_line_gives_the_offset():
    X = pd.DataFrame({"age": np.arange(40.0)})
    model = LGBMRegressor(n_estimators=3, min_child_samples=2, verbose=-1).fit(X, X.age)
    explainer = whytree.Explainer(model, X, offset=0.5)
    changed = explainer.counterfactual(X.iloc[0], between=(20, None))
    assert changed.changes
    for found in (changed, explainer.what_if(X.iloc[0])):
        assert "The model is given" in found._record()["text"]


def test_a_single_line_of_changes_leaves_out_what_only_limits_the_search():
    X = pd.DataFrame({"age": np.arange(40.0), "pay": np.arange(40.0) % 7})
    model = LGBMRegressor(n_estimators=3, min_child_samples=2, verbose=-1).fit(X, X.age)
    explainer = whytree.Explainer(model, X, columns={"pay": {"change": "never"}})
    changed = explainer.counterfactual(X.iloc[0], between=(20, None))
    assert changed.changes
    assert "Cannot change: pay" in str(changed)
    assert "Cannot change" not in changed._record()["text"]


def test_a_span_starts_at_the_rows_own_number_and_needs_a_named_value():
    X = pd.DataFrame({"id": [f"p{i}" for i in range(40)], "pay": [np.nan] * 8 + [*range(32)]})
    steps = make_column_transformer((OrdinalEncoder(), ["id"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeRegressor()).fit(X, 5 + 10 * X.pay.isna())
    explainer = whytree.Explainer(model, X)
    for columns in (None, ["id", "pay"]):
        entries = explainer.what_if(X.iloc[0], columns)._wording().entries
        assert [*map(str, entries)] == ["pay can move it between 5 and 15"]


@pytest.mark.parametrize("dtype", [int, "category"])
def test_the_picture_marks_no_value_beyond_those_that_the_text_covers(dtype):
    X = pd.DataFrame({"grade": np.arange(100) // 25}).astype(dtype)
    steps = [OneHotEncoder()] if dtype == "category" else []
    model = make_pipeline(*steps, DecisionTreeRegressor()).fit(X, X.grade.astype(int))
    explainer = whytree.Explainer(model, X[:75])
    for domain in ("observed", "any"):
        found = explainer.what_if(X.iloc[[0]], between=(2.5, None), domain=domain)
        lines = found.plot(Figure().add_subplot()).lines
        orange = [line.get_ydata() for line in lines if line.get_color() == style.ORANGE]
        assert np.isfinite(orange).any() == bool(found.changes) == (domain == "any")


@pytest.mark.parametrize("limit", [{"protected": True}, {"change": "never"}])
def test_a_limit_on_a_broken_group_holds_its_dummies_and_no_namesake(limit):
    rng = np.random.default_rng(0)
    raw = pd.DataFrame({"job": rng.choice([*"abc"], 200), "job_years": rng.integers(0, 30, 200)})
    X = pd.get_dummies(raw, dtype=int)
    model = DecisionTreeClassifier(random_state=0).fit(X, (X.job_years > 20) | (X.job_c == 1))
    explainer = whytree.Explainer(model, X, columns={"job": limit})
    whole = X.iloc[[0]].assign(job_years=2, job_a=1, job_b=0, job_c=0)
    for row in (whole, whole.assign(job_b=1)):
        found = explainer.counterfactual(row)
        assert [(one.feature, one.new) for one in found.changes] == [("job_years", 21)]
    assert "job_a" not in " ".join(explainer.counterfactual(whole).caveats)


def test_a_range_for_a_probability_goes_on_where_the_class_changes():
    X = pd.DataFrame({"a": np.repeat([*range(30)], 10)})
    y = np.tile(np.arange(10), 30) < np.repeat([1, 4, 9], 100)
    model = DecisionTreeClassifier(max_depth=2).fit(X, y.astype(int))
    found = whytree.Explainer(model, X).what_if(X.head(1), between=(0.3, None), label=1)
    [works] = found.changes
    assert (brute.meets([works], X) == (model.predict_proba(X)[:, 1] >= 0.3)).all()


def test_a_class_is_not_written_as_a_bare_number_before_its_probability():
    X = pd.DataFrame({"a": range(10)})
    model = DecisionTreeClassifier().fit(X, (X.a > 4).astype(int))
    assert "class 1 100% -> 0%" in str(whytree.Explainer(model, X).what_if(X.tail(1)))


def test_a_range_ends_at_a_short_number_where_the_model_splits_on_a_rows_long_one():
    X = pd.DataFrame({"ratio": np.arange(1, 200) / 199})
    model = XGBClassifier(n_estimators=3, n_jobs=1).fit(X, X.ratio.between(0.3, 0.6))
    explainer = whytree.Explainer(model, X)
    for works in (
        *explainer.what_if(X.tail(1)).changes,
        *explainer.counterfactual(X.tail(1)).ranges,
    ):
        assert len(str(works.lower)) <= 5
        assert works.lower < 0.31
        assert model.predict(pd.DataFrame({"ratio": [works.lower, works.upper]})).all()
