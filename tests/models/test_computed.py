"""Columns with a declared formula, held to the pipeline that computes them and to brute force."""

import itertools
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from whytree import Explainer
from whytree.exceptions import InputError

VALUES = {"amount": range(10, 100, 10), "price": [30, 60, 90, 120, 150], "age": [20, 40, 60]}
RAW = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES), dtype=float)
LTV = {"ltv": {"formula": "amount / price"}}


def compute(table):
    return table.assign(ltv=(table.amount / table.price).round(2))


X = compute(RAW)
RISK = X.ltv + X.amount / 200 - X.age / 100


@cache
def built(kind="frame"):
    table = X if kind == "frame" else X.to_numpy()
    model = HistGradientBoostingClassifier(
        max_iter=10,
        max_depth=2,
        learning_rate=0.5,
        min_samples_leaf=3,
        monotonic_cst=[1, -1, -1, 1],
    ).fit(table, RISK > 0.5)
    explainer = Explainer(model, table, feature_names=list(X), columns=LTV)
    return (lambda rows: model.predict(rows if kind == "frame" else rows.to_numpy())), explainer


def tree_on(table, columns, y=RISK):
    model = DecisionTreeRegressor(max_depth=3, random_state=0).fit(table, y)
    return Explainer(model, table, columns=columns)


@pytest.mark.parametrize("kind", ["frame", "array"])
def test_every_shown_row_is_one_that_the_pipeline_computes(kind):
    predict, explainer = built(kind)
    shown = []
    for position in (20, 70, 120):
        found = explainer.counterfactual(X.iloc[position], fixed=["age"])
        assert {change.feature for change in found.changes} <= {"amount", "price"}
        assert predict(found.row) != predict(X.iloc[[position]])
        shown.append(found.row)
    shown += [reason.decisive_row for reason in explainer.reasons(X[::9]) if reason.decisive]
    shown += [
        explainer.verify({"amount": (None, 20)}, prediction=False).counterexample,
        explainer.verify_monotone("amount", "decreasing").counterexample,
        explainer.verify_monotone("age", "increasing").counterexample,
        explainer.influence("age").pair._rows,
    ]
    rows = pd.concat(shown)
    assert rows.ltv.tolist() == compute(rows).ltv.tolist()


def test_the_column_stays_an_input_of_the_same_model():
    predict, explainer = built()
    rule = pickle.loads(pickle.dumps(explainer)).rule(X.iloc[-15])
    assert "ltv" in rule.to_sql()
    assert "derived" not in rule.to_sql() + str(rule)
    assert (predict(X)[rule.covers(X)] == rule.prediction).all()
    assert tree_on(X, LTV).fingerprint == tree_on(X, None).fingerprint


def test_a_row_keeps_its_own_value_or_is_refused():
    _, explainer = built()
    exact = {"amount": 40.0, "price": 60.0, "age": 20.0, "ltv": 40 / 60}
    assert explainer.counterfactual(exact, fixed=["amount", "price"]).row.ltv.item() == 40 / 60
    with pytest.raises(InputError, match=r"'ltv' is 0\.5, but amount / price is 0\.67 where"):
        explainer.reason(exact | {"ltv": 0.5})
    with pytest.warns(UserWarning, match="Row 7: 'ltv' is missing"):
        explainer.rules(X.assign(ltv=X.ltv.drop(7)))
    with pytest.raises(InputError, match="derived by its formula"):
        explainer.counterfactual(exact, increase_only=["ltv"])


@pytest.mark.parametrize("signs", [(1, -1, 1), (1, 1, -1), (0, 0, 0)])
def test_monotonicity_in_a_source_agrees_with_brute_force(signs):
    amount, price, ltv = signs
    y = (ltv or np.sin(X.amount)) * X.ltv + amount * X.amount / 60 + price * X.price / 90
    model = HistGradientBoostingRegressor(
        max_iter=12, max_depth=2, min_samples_leaf=3, monotonic_cst=[amount, price, 0, ltv]
    ).fit(X, y)
    explainer = Explainer(model, X, columns=LTV)
    fine = itertools.product(range(0, 120, 2), range(10, 200, 3), [40])
    answers = model.predict(compute(pd.DataFrame(fine, columns=list(RAW)))).reshape(60, -1)
    for axis, (name, own, through) in enumerate([("amount", amount, ltv), ("price", price, -ltv)]):
        for way, direction in ((1, "increasing"), (-1, "decreasing")):
            verdict = explainer.verify_monotone(name, direction)
            holds = (way * np.diff(answers, axis=axis) >= 0).all()
            assert (verdict.status == "proved") == (own == through == way)
            assert holds or verdict.status == "refuted"


def test_a_proof_says_where_the_formula_keeps_its_direction():
    _, explainer = built()
    text = str(explainer.verify_monotone("amount", "increasing"))
    assert "where ltv rises or stays the same as amount rises" in text
    assert "need not be so where price is" in text
    assert "ltv = amount / price" in text
    assert "need not" not in str(
        explainer.verify_monotone("amount", "increasing", where={"price": (1, None)})
    )


def test_a_real_row_with_the_other_sign_stops_the_proof():
    table = compute(pd.concat([RAW, RAW.head(1).assign(price=-1000.0)]))
    explainer = tree_on(table, LTV, table.ltv > 0.5)
    assert explainer.verify_monotone("amount", "increasing").status == "unknown"
    positive = explainer.verify_monotone("amount", "increasing", where={"price": (1, None)})
    assert positive.status == "proved"


def test_falls_within_the_tolerance_do_not_add_up_unseen():
    y = -1.0 * (X.amount > 45) - 1.0 * (X.ltv > 0.5) + 9.0 * (X.age > 30)
    explainer = tree_on(X, LTV, y)
    assert explainer.verify_monotone("amount", "increasing", tolerance=1.5).status == "refuted"
    assert explainer.verify_monotone("amount", "increasing", tolerance=4.1).status == "proved"


ODD = RAW.assign(price=RAW.price.replace({30: np.nan, 60: -999, 90: 0}))
PLAIN = ODD.amount / ODD.price


@pytest.mark.parametrize(
    "ltv",
    [
        PLAIN.where(ODD.price > 0),
        PLAIN.where(ODD.price > 0, 0).round(3),
        PLAIN.where(ODD.price != 0).astype("float32"),
        PLAIN.where(ODD.price > 0, ODD.price).map(lambda x: float(f"{x:.6g}")),
    ],
)
def test_gaps_codes_and_zero_divisors_are_as_in_the_background(ltv):
    table = ODD.assign(ltv=ltv)
    explainer = tree_on(table, LTV | {"price": {"codes": {-999: "unknown"}}}, ODD.amount)
    ensemble = explainer._context.ensemble
    stale = [*ensemble.values[:3], np.full(len(table), 77.0)]
    np.testing.assert_allclose(ensemble.frame(stale).ltv, ltv, rtol=1e-5)


def test_halves_are_rounded_as_in_the_background():
    table = RAW.assign(price=RAW.price.replace(30, 80))
    table["ltv"] = (200 * table.amount + table.price) // (2 * table.price) / 100
    assert not table.equals(compute(table))
    ensemble = tree_on(table, LTV)._context.ensemble
    assert ensemble.frame([*ensemble.values[:3], np.zeros(len(table))]).equals(table)


def test_formulas_on_formulas_and_a_protected_source():
    table = X.assign(**{"per year": X.ltv / X.age}).rename(columns={"amount": "loan amount"})
    table["class"] = table["per year"] ** 2
    columns = {
        "class": {"formula": "`per year` ** 2"},
        "per year": {"formula": "ltv / age"},
        "ltv": {"formula": "`loan amount` / price"},
        "age": {"protected": True},
    }
    explainer = tree_on(table, columns, table["class"])
    row = explainer.verify_monotone("price", "increasing").counterexample.tail(1)
    assert row["class"].item() == ((row["loan amount"] / row.price).round(2) / row.age).item() ** 2
    hidden = [one.name for one in explainer._context.dictionary.columns if one.protected]
    assert sorted(hidden) == ["age", "class", "per year"]
    assert "age" not in " ".join(explainer._context.caveats)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("price / amount", r"'ltv' does not fit 1\d\d of the 135 background rows"),
        ("amount / price + 0.01", "'ltv' does not fit"),
        ("amount / cost", "'ltv' names 'cost'"),
        ("ltv * 1", "circle through 'ltv'"),
        ("2", "'ltv' names no column"),
        *[
            (text, "formula of 'ltv'.* is not plain arithmetic")
            for text in ("abs(amount)", "amount.real", "amount > 1", "amount ^ 2", "'a'", "1 +")
        ],
    ],
)
def test_a_bad_formula_is_named(formula, message):
    with pytest.raises(InputError, match=message):
        tree_on(X, {"ltv": {"formula": formula}})


def test_a_range_ends_before_a_half_that_the_table_rounds_up():
    table = pd.DataFrame({"amount": np.arange(5, 1000, 5), "price": 1000})
    table["ltv"] = (table.amount + 5) // 10 / 100
    model = DecisionTreeRegressor().fit(table, table.ltv > 0.42)
    explainer = Explainer(model, table, columns=LTV)
    highest = table.amount[model.predict(table) == 0].max()
    for method in (explainer.what_if, explainer.counterfactual):
        found = method(table.iloc[150], between=(None, 0.5))
        [works] = found.changes if method == explainer.what_if else found.ranges
        assert highest <= works.upper < highest + 5


@pytest.mark.parametrize("rises", [True, False])
@pytest.mark.parametrize("cut", [0.425, 0.435])
def test_a_change_works_however_a_half_is_rounded(cut, rises):
    """The background has no half, so it does not tell. The trees also cut within the ranges."""
    table = pd.DataFrame({"amount": np.arange(10, 1000, 10), "price": 1000})
    table.loc[0, "amount"] = 11  # which shows that the ratio is rounded
    table["ltv"] = (table.amount / 1000).round(2)
    y = 10.0 * (table.ltv > cut) + table.ltv // 0.2
    model = DecisionTreeRegressor().fit(table.assign(amount=0), y)
    explainer = Explainer(model, table, columns=LTV)
    half = round(1000 * cut)
    row = table.iloc[5 if rises else 90]
    goal = (9, None) if rises else (None, 9)
    found = explainer.what_if(row, ["amount"], between=goal)
    changed = explainer.counterfactual(row, between=goal, fixed=["price"])
    assert not found.only_tried
    for works in (*found.changes, *changed.ranges):
        if rises:
            assert half < works.lower <= half + 10
            assert works.upper is None or works.upper >= 990
        else:
            assert half - 10 <= works.upper < half
            assert works.lower is None or works.lower <= 11


def test_no_change_breaks_a_group_whose_dummy_is_in_a_formula():
    rng = np.random.default_rng(0)
    table = pd.get_dummies(pd.DataFrame({"area": rng.choice([*"abc"], 300)}), dtype=int)
    dummies = [*table]
    table["size"] = rng.integers(1, 100, 300)
    table["both"] = table["area_a"] * table["size"]
    y = table["both"] + 60 * table["area_b"] + table["size"] / 4 > 50
    model = HistGradientBoostingClassifier(max_iter=10, learning_rate=0.5).fit(table, y)
    columns = {"both": {"formula": "area_a * size"}}
    changes = Explainer(model, table, columns=columns).counterfactuals(table[:12])
    rows = pd.concat([one.row for one in changes if one.changes])
    assert (rows[dummies].sum(axis=1) == 1).all()
    with pytest.raises(InputError, match="'area_a', so leave that group out of one_hot"):
        Explainer(model, table, columns=columns, one_hot={"area": dummies})


def test_a_claim_that_only_impossible_rows_break_says_so():
    table = pd.DataFrame(itertools.product([1.0, 2.0, 3.0, 4.0], repeat=2), columns=["a", "b"])
    table["total"] = table["a"] + table["b"]
    model = DecisionTreeRegressor(random_state=0).fit(table, 1.0 * (table["total"] > 6))
    explainer = Explainer(model, table, columns={"total": {"formula": "a + b"}})
    small = {"a": (1, 2), "b": (1, 2)}
    verdict = explainer.verify(small, between=(None, 0.5))
    assert verdict.status == "unknown"
    assert "no row that can exist was found" in str(verdict)
    assert explainer.verify(small | {"total": (2, 4)}, between=(None, 0.5)).status == "proved"
