from itertools import product

import numpy as np
import pandas as pd
import pytest

from whytree._columns.observed import ColumnView, Distribution
from whytree._methods.segments.explain import Columns, Labels, find_segments
from whytree._methods.segments.search import BinnedColumn, GainTable, climb, cost
from whytree._methods.segments.segment import Subject
from whytree._proofs.bins import ANY, BinnedRule, set_mask
from whytree._statements.conditions import Condition


def people(count, seed=0):
    rng = np.random.default_rng(seed)
    income = rng.lognormal(10.5, 0.6, count)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, count).astype(float),
            "income": np.where(rng.random(count) < 0.1, np.nan, income),
            "job": pd.Series(rng.choice([*"abcdef", None], count), dtype=object),
            "noise": rng.normal(size=count),
        }
    )


def describe(X, flags, max_rules=5, max_conditions=4, seed=0):
    views = [ColumnView(name, None, Distribution((), (), (), 0)) for name in X]
    table = Columns(X, [*map(Condition, X)], [X[name].to_numpy() for name in X], views)
    labels = Labels(Subject("mistake"), np.asarray(flags))
    return find_segments(table, labels, max_rules, max_conditions, seed)


def rules_of(found):
    return {frozenset(segment.conditions) for segment in found}


@pytest.mark.parametrize("seed", range(20))
def test_a_move_is_the_best_condition_there_is(seed):
    rng = np.random.default_rng(seed)
    numbers, words = rng.choice([1, 2, 3, 4, 5, np.nan], 200), rng.choice([*"abcd", None], 200)
    words[:3] = "rare"
    columns = [BinnedColumn.of(Condition("x"), values) for values in (numbers, words)]
    table, gains = GainTable.of(columns, np.tile(np.arange(200), (2, 1))), rng.normal(size=200)
    ranges = [(2 << high) - (1 << low) for low in range(2, 7) for high in range(low, 7)]
    options = [[ANY, 1, *(a | b for a, b in product(ranges, (0, 1)))], [ANY, *range(1, 64)]]

    def worth(masks):
        inside = np.all(
            [m >> c.bins.astype(int) & 1 for m, c in zip(masks, columns, strict=True)], 0
        )
        return gains[inside].sum() - sum(cost(table, i, m) for i, m in enumerate(masks))

    column, other = seed % 2, 1 - seed % 2
    rule = BinnedRule.empty(200, 2)
    for i in 0, 1:
        set_mask(table.rows, rule, i, rng.choice(options[i]))
    climb(table, gains, 1.0, rule, np.arange(2) == column, 2, 1)
    trials = [np.where(np.arange(2) == other, rule.masks, mask) for mask in options[column]]
    assert worth(rule.masks) == pytest.approx(max(map(worth, trials)))


def test_planted_overlapping_rules_are_recovered_with_round_bounds():
    X = people(6000)
    older = (X.age >= 57) & X.job.isin(["a", "b"])
    poorer = ((X.income <= 25_000) | X.income.isna()) & X.age.between(30, 65)
    found = describe(X, older | poorer)
    rules = [{c.feature: c for c in segment.conditions} for segment in found]
    assert rules[0] == {
        "income": Condition("income", upper=25_000, missing=True),
        "age": Condition("age", 30, 65),
    }
    assert (rules[1]["age"], set(rules[1]["job"].categories)) == (Condition("age", 57), {"a", "b"})
    assert (len(found), found.precision, found.recall) == (2, 1, 1)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (lambda X: X.income.isna(), Condition("income", categories=(), missing=True)),
        (lambda X: X.income.notna(), Condition("income")),
        (lambda X: X.job.isna(), Condition("job", categories=(), missing=True)),
        (lambda X: X.job != "c", Condition("job", excluded=("c",), missing=True)),
        (lambda X: X.age > 20, Condition("age", lower=21)),  # nearly every row
    ],
)
def test_each_kind_of_condition(label, expected):
    X = people(2000)
    assert rules_of(describe(X, label(X))) == {frozenset([expected])}


def test_random_labels_give_nothing():
    X = people(600)
    for seed, rate in product(range(4), (0.05, 0.5, 0.9)):
        found = describe(X, np.random.default_rng(seed + 1).random(600) < rate, seed=seed)
        assert (len(found), found.precision, found.recall) == (0, None, 0)
    assert "no short rule" in str(found)
    assert not found.covers(X).any()


def test_the_limits_on_size_are_kept():
    X = people(3000)
    found = describe(X, X.age / 20 + X.noise - X.income.fillna(0) / 3e4 > 2.5, 2, 2)
    assert [len(segment.conditions) for segment in found] == [2, 2]


def test_a_rare_label_in_a_large_table_is_not_thinned_away():
    X = people(150_000)
    flags = (X.age == 44) & (X.job == "d") & (X.noise > 0.5)
    assert flags.mean() < 0.001
    found = describe(X, flags)
    assert min(found.precision, found.recall) > 0.9


def test_infinities_and_empty_columns_get_finite_bounds():
    X = people(1000).assign(noise=np.resize([-np.inf, 0, np.inf], 1000), income=np.nan, age=1.0)
    for value in -np.inf, 0, np.inf:
        found = describe(X, X.noise == value)
        np.testing.assert_array_equal(found.covers(X), X.noise == value)
        assert type(found).from_dict(found.to_dict()) == found
