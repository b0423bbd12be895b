"""A difference equals brute force through the live model, and its words fit its numbers."""

import itertools
import json
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv
from xgboost import XGBClassifier

from tests import snapshot
from tests.rules.test_errors import damaged
from tests.snapshot import boosted, encoded, forest
from whytree import Explainer
from whytree._methods.difference import explain
from whytree.exceptions import InputError
from whytree.results import Difference

X, RISK = snapshot.table()
BAD = (RISK > 0.3).astype(int)
TYPED = X.astype({"job": "category"})
QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}


def lead(model, frame):
    margins = model.predict(frame, output_margin=True)
    return margins[:, 2] - margins[:, :2].mean(axis=1)


# A model, its table, its targets, the options, and its score.
MODELS = {
    "forest": (encoded(forest()), X, BAD, {}, lambda m, f: m.predict_proba(f)[:, 1]),
    "first class": (encoded(boosted()), X, BAD, {"label": 0}, lambda m, f: -m.decision_function(f)),
    "xgboost": (
        XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1),
        TYPED,
        np.digitize(RISK, [0, 0.5]),
        {"label": 2},
        lead,
    ),
    "lightgbm": (
        LGBMRegressor(n_estimators=8, num_leaves=6, objective="poisson", verbose=-1, n_jobs=1),
        TYPED,
        np.exp(RISK),
        {},
        lambda m, f: np.log(m.predict(f)),
    ),
    "catboost": (
        CatBoostClassifier(8, depth=3, cat_features=["job"], **QUIET),
        X,
        BAD,
        {},
        lambda m, f: m.predict(f, prediction_type="RawFormulaVal"),
    ),
    "targets": (
        encoded(forest(ensemble.RandomForestRegressor)),
        X,
        np.column_stack([X.age / 50, RISK]),
        {"output": 1},
        lambda m, f: m.predict(f)[:, 1],
    ),
    "survival": (
        encoded(RandomSurvivalForest(6, max_depth=3, random_state=0)),
        X,
        Surv.from_arrays(BAD, np.exp(2 - RISK).round()),
        {"survival_time": 4},
        lambda m, f: np.array([curve(4) for curve in m.predict_survival_function(f)]),
    ),
}


def brute_force(score, first, second, players):
    """Bring the players over from the second table to the first, in every order."""
    pairs = np.indices([len(first), len(second)]).reshape(2, -1)
    ours = first.iloc[pairs[0]].reset_index(drop=True)
    theirs = second.iloc[pairs[1]].reset_index(drop=True)

    @cache
    def worth(chosen):
        return score(theirs.assign(**{c: ours[c] for p in chosen for c in players[p]})).mean()

    orders = list(itertools.permutations(players))
    totals = pd.Series(0.0, list(players))
    for order in orders:
        for i, player in enumerate(order):
            totals[player] += worth(frozenset(order[: i + 1])) - worth(frozenset(order[:i]))
    return totals / len(orders)


def assert_equal(difference, expected):
    assert difference.contributions.to_dict() == pytest.approx(expected.to_dict(), abs=1e-5)
    assert difference.gap == pytest.approx(expected.sum(), abs=1e-5)
    assert difference.contributions.sum() == pytest.approx(difference.gap, abs=1e-10)


@cache
def lender():
    model = encoded(boosted()).fit(X, BAD)
    names = {0: "approve", 1: "refuse"}
    options = {"class_names": names, "concepts": snapshot.CONCEPTS, "decision_threshold": 0.3}
    return model, Explainer(model, X, **options)


def explainer_of(frame, y):
    return Explainer(DecisionTreeRegressor(max_depth=4, random_state=0).fit(frame, y), frame)


@pytest.mark.parametrize("name", MODELS)
def test_it_equals_brute_force(name):
    model, table, y, options, score = MODELS[name]
    explainer = Explainer(model.fit(table, y), table)
    players = {column: [column] for column in table}
    young = table[table.age < 35][:9]
    for first, second in [(young, table[:14]), (table[:1], table[1:2]), (young, table[3:4])]:
        expected = brute_force(lambda frame: score(model, frame), first, second, players)
        assert_equal(explainer.difference(first, second, **options), expected)


def test_concepts_and_groups_of_dummies_are_one_player():
    model, explainer = lender()
    expected = brute_force(model.decision_function, X[:9], X[9:20], snapshot.CONCEPTS)
    difference = explainer.difference(X[:9], X[9:20], by="concept")
    assert_equal(difference, expected)
    assert "By concept:" in str(difference)

    table = pd.get_dummies(X.fillna(0.5))
    model = boosted().fit(table, BAD)
    players = {name: [c for c in table if c.startswith(name)] for name in X}
    expected = brute_force(model.decision_function, table[:1], table[9:20], players)
    assert_equal(Explainer(model, table).difference(table.iloc[0], table[9:20]), expected)


def test_means_and_rates_are_the_live_models():
    model, explainer = lender()
    young = X.age < 40
    difference = explainer.difference(X[young], X[~young], names=("June", "May"))
    chances = model.predict_proba(X)[:, 1]
    refused = chances >= 0.3
    ratio = refused[young].mean() / refused[~young].mean()
    assert difference.first.mean == pytest.approx(chances[young].mean())
    assert difference.second.mean == pytest.approx(chances[~young].mean())
    assert difference.rates.loc["refuse", "ratio"] == pytest.approx(ratio)
    assert "at the cut-off 0.3, for June against May:" in str(difference)
    assert f"({refused[~young].sum()} of {sum(~young)}), a ratio of {ratio:.3g}" in str(difference)


def test_probabilities_differ_by_points_and_no_ratio_is_rounded_onto_four_fifths():
    table = pd.DataFrame({"a": [0.0, 1.0]})
    explainer = Explainer(DecisionTreeClassifier().fit(table, ["no", "yes"]), table)
    first = table.iloc[[1] * 62 + [0] * 43]
    second = table.iloc[[1] * 144 + [0] * 51]
    text = str(explainer.difference(first, second))
    assert "(144 of 195), a ratio of 0.799603\n" in text
    assert "is 14.8 percentage points lower" in text
    assert "a: -14.8 points, 100% of the gap" in text


def test_a_row_may_come_in_any_form():
    _, explainer = lender()
    expected = explainer.difference(X[:1], X[1:])
    for row in (X.iloc[0], X.iloc[0].to_dict(), X.iloc[0].tolist(), pl.from_pandas(X[:1])):
        assert explainer.difference(row, X[1:]) == expected


def test_a_column_that_did_not_move_carries_almost_none():
    _, explainer = lender()
    difference = explainer.difference(X.assign(income=X.income / 2), X)
    assert difference.contributions.drop("income").abs().max() < 0.05 * difference.gap
    # Where the moved column is independent of the others, they carry exactly none.
    rich, poor = (X.assign(income=income) for income in (80_000.0, 20_000.0))
    assert not explainer.difference(poor, rich).contributions.drop("income").any()
    same = explainer.difference(X, X[::-1])
    assert (same.gap, same.contributions.any()) == (0, False)
    assert "is the same for both.\n" in str(same)


A = np.arange(1000.0)


@pytest.mark.parametrize(
    ("june", "told"),
    [
        (
            np.where(A >= 700, A + 200, A),
            "in 30% of June, against 10% of May (the median is 499.5 in both)",
        ),
        (np.where(A < 250, np.nan, A), "is missing in 25% of June, against 0% of May."),
        # The median falls, where the model does not care, and the tail grows.
        (np.where(A >= 700, A + 200, A / 2), "at least 900 in 30% of June, against 10% of May."),
    ],
)
def test_the_move_that_is_told_is_the_one_that_counts(june, told):
    values = np.append(A, [np.nan] * 50)
    explainer = explainer_of(pd.DataFrame({"a": values}), ~(values < 900) * 1.0)
    tables = (pd.DataFrame({"a": own}) for own in (june, A))
    assert told in str(explainer.difference(*tables, names=("June", "May")))


def test_gaps_that_the_model_reads_as_numbers_do_not_pass_for_a_tail():
    may = pd.DataFrame({"a": A})
    model = LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1).fit(may, A < 500)
    explainer = Explainer(model, may)
    gaps = "It is missing in 25% of June, against 0% of May."
    june = may.where(may % 4 > 0)
    assert f"{gaps}\n" in str(explainer.difference(june, may, names=("June", "May")))
    told = str(explainer.difference(june / 2, may, names=("June", "May")))
    assert f"{gaps} Among the other rows, it is at least 490 in 2% of June, against 51%" in told


def test_a_new_category_is_told_though_it_carries_nothing():
    may = pd.DataFrame({"a": A, "b": A % 7, "c": A % 9, "shop": np.where(A % 2, "town", "web")})
    may = may.astype({"shop": pd.CategoricalDtype(["town", "web", "phone"])})
    y = (A > 500) + (A % 2) / 1000 + (A % 7) / 1000
    explainer = Explainer(LGBMRegressor(verbose=-1, n_jobs=1).fit(may, y), may)
    june = may.assign(a=A + 200, shop=may.shop.mask(A % 10 < 2, "phone"))
    difference = explainer.difference(june, may, names=("June", "May"))
    assert abs(difference.contributions["shop"]) < difference.gap / 100
    assert 'It is "phone" in 20% of June, against 0% of May.' in str(difference)
    assert str(Difference.from_dict(difference.to_dict())) == str(difference)
    few = explainer.difference(june[400:410], may[400:410])  # two rows of ten may be chance
    assert "phone" not in str(few)
    rare = explainer.difference(may.assign(shop=may.shop.mask(A % 80 == 0, "phone")), may)
    assert 'It is "phone" in 1.3% of the first table, against 0%' in str(rare)
    renamed = str(explainer.difference(may.assign(shop=may.shop.mask(A % 2 == 0, "phone")), may))
    assert '"phone" in 50% of the first table, against 0%' in renamed
    assert '"web" in 0% of the first table, against 50%' in renamed


def test_columns_that_only_pair_up_otherwise_are_not_said_to_move():
    table = pd.DataFrame(itertools.product([0.0, 1.0], repeat=2), columns=["a", "b"])
    table = pd.concat([table] * 50, ignore_index=True)
    together = table.a == table.b
    text = str(explainer_of(table, table.a * table.b).difference(table[together], table[~together]))
    assert text.count("50% of the gap. No one shift in its values accounts for this.") == 2


def test_shares_are_withheld_where_they_would_mislead():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (4000, 3)), columns=[*"abc"])
    explainer = explainer_of(table, table.a + table.b * 0.9 + table.c * 0.001)
    for first, second, doubt in [
        (table[:30], table[30:60], "may be chance"),
        (table.assign(a=1)[:2] * [1, 0, 0], table[:2] * 0, "may be chance"),
        (table.assign(a=1, b=0), table.assign(a=0, b=1), "some add 1 in all, and others take"),
        ([0, 0, 1], [0, 0, 0], "tiny"),
    ]:
        text = str(explainer.difference(first, second))
        assert doubt in text
        assert "% of the gap" not in text
    assert "a: +0.5, 100% of the gap" in str(
        explainer.difference(table.assign(a=1), pd.concat([table.assign(a=0), table.assign(a=1)]))
    )


def test_random_halves_seldom_pass_for_different():
    _, explainer = lender()
    orders = (X.sample(frac=1, random_state=seed) for seed in range(60))
    found = [explainer.difference(order[:20], order[20:100]) for order in orders]
    assert sum(abs(one.gap) > one.margin for one in found) <= 6
    assert np.std([one.gap for one in found]) > np.mean([one.margin for one in found]) / 3


def test_a_mean_answer_that_differs_the_other_way_is_pointed_out():
    table = pd.DataFrame({"a": np.repeat([0.0, 1.0, 2.0], 40)})
    model = LGBMRegressor(objective="poisson", learning_rate=0.5, verbose=-1, n_jobs=1)
    explainer = Explainer(model.fit(table, np.repeat([1, 6, 16], 40)), table)
    difference = explainer.difference(table[table.a != 1], table[table.a == 1])
    assert difference.gap < 0 < difference.first.mean - difference.second.mean
    assert "differs the other way" in str(difference)


def test_a_rate_that_differs_the_other_way_is_pointed_out():
    table = pd.DataFrame({"a": np.repeat([0.0, 1.0, 2.0], 40)})
    y = np.arange(120) % 40 < np.repeat([18, 22, 38], 40)
    model = LGBMClassifier(learning_rate=0.5, verbose=-1, n_jobs=1).fit(table, y)
    explainer = Explainer(model, table)
    mixed, middle, low = table[table.a != 1], table[table.a == 1], table[table.a == 0]
    assert model.predict(mixed).mean() < model.predict(middle).mean()
    assert "The rate of True differs the other way" in str(explainer.difference(mixed, middle))
    assert "other way" not in str(explainer.difference(mixed, low))


@pytest.mark.parametrize("walked", [False, True])
def test_a_sample_is_declared_and_still_adds_up(monkeypatch, walked):
    model, explainer = lender()
    second = pd.concat([X] * 4)
    first = second.assign(income=second.income / 2)
    whole = explainer.difference(first, second)
    monkeypatch.setattr(
        explain, "_WALK_WORK" if walked else "_TALLY_WORK", 6 * 200 * 200 * walked + 6
    )
    if walked:
        against = explain.Game.against
        monkeypatch.setattr(explain.Game, "against", lambda game, rows: against(game, rows, 0))
    sampled = explainer.difference(first, second)
    assert "those of 200 rows of the first table and 200 rows of the second" in str(sampled)
    assert sampled.contributions.sum() == pytest.approx(sampled.gap, abs=1e-10)
    assert sampled.gap == pytest.approx(whole.gap, rel=0.02)
    assert sampled.first.mean == pytest.approx(model.predict_proba(first)[:, 1].mean())


def test_bad_input_is_named():
    _, explainer = lender()
    for first, second, options, message in [
        (X, X[:0], {}, "The second table has no rows"),
        (X.drop(columns="age"), X, {}, "In the first table: .* lacks the column 'age'"),
        (X, {"age": 3}, {}, "In the second row: .* lacks the column"),
        (X, "May", {}, "In the second table: .* not a str"),
        (X, X, {"names": "ab"}, "two different names"),
        (X, X, {"names": ("May", "May")}, "two different names"),
        (X, X, {"by": "row"}, "by must be one of"),
    ]:
        with pytest.raises(InputError, match=message):
            explainer.difference(first, second, **options)


def test_a_rows_values_are_stored_only_on_request():
    _, explainer = lender()
    difference = explainer.difference(X.iloc[0].to_dict() | {"income": 1234.0}, X)
    assert "It is 1234 for the first row, lower than in 100% of" in str(difference)
    assert "It is 1234" not in json.dumps(difference.to_dict())
    assert Difference.from_dict(difference.to_dict()).contributions.equals(difference.contributions)
    stored = json.loads(json.dumps(difference.to_dict(include_row=True)))
    assert str(Difference.from_dict(stored)) == str(difference)


def test_identifiers_are_not_shown():
    table = X.assign(job=[f"person {i}" for i in range(len(X))])
    model = encoded(DecisionTreeRegressor(max_depth=2)).fit(table, table.index == 0)
    text = str(Explainer(model, table).difference(table[:10], table[10:]))
    assert "job: +0.1" in text
    assert "person" not in text


def test_a_damaged_record_is_refused_or_still_prints():
    refused = 0
    for copy in damaged(lender()[1].difference(X[:99], X[99:]).to_dict()):
        try:
            str(Difference.from_dict(copy))
        except InputError:
            refused += 1
    assert refused > 30
