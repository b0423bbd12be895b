import numpy as np
import pandas as pd
import pytest
from scipy import stats

from whytree._methods.concept_tree.sampling import (
    Density,
    categories_p_value,
    domains,
    draw_correlated,
    draw_rows,
    numbers_p_value,
)
from whytree._methods.concept_tree.splits import Literal, MofN
from whytree._methods.concept_tree.training import Training


@pytest.fixture(scope="module")
def training():
    rng = np.random.default_rng(0)
    columns = {
        "x": rng.normal(size=400),
        "single": rng.normal(size=400).astype(np.float32),
        "whole": rng.integers(1000, size=400),
        "gaps": np.where(rng.random(400) < 0.2, np.nan, rng.random(400)),
        "kind": rng.choice(list("pqr"), 400, p=[0.8, 0.15, 0.05]),
        "code": rng.choice([1, 3, 70], 400),
        "flat": 2.5,
    }
    return Training(pd.DataFrame(columns))


def draw(training, constraints, count=300, seed=0):
    density = Density(domains(training), training.rows)
    return training.decode(draw_rows(density, constraints, count, np.random.default_rng(seed)))


def count_true(test, frame):
    """Evaluate a test on the decoded frame, with pandas alone."""
    total = 0
    for literal in test.literals:
        column = frame[literal.feature.name]
        method = {"<=": "le", ">": "gt", "==": "eq", "!=": "ne"}[literal.operator]
        column = column if literal.feature.categories else column.astype(float)
        total += getattr(column, method)(literal.value) | (column.isna() & literal.missing)
    return total


def test_rows_look_like_the_training_rows(training):
    real, drawn = training.frame, draw(training, [], 5000)
    assert drawn.dtypes.equals(real.dtypes)
    assert drawn["x"].between(real["x"].min(), real["x"].max()).all()
    assert drawn["x"].nunique() > 4000
    widened = real["x"].var(ddof=0) + np.ptp(real["x"]) ** 2 / 400
    assert drawn["x"].var() == pytest.approx(widened, rel=0.05)
    assert set(drawn["code"]) == {1, 3, 70}
    assert set(drawn["flat"]) == {2.5}
    assert drawn["gaps"].isna().mean() == pytest.approx(real["gaps"].isna().mean(), abs=0.02)
    assert drawn["kind"].eq("p").mean() == pytest.approx(real["kind"].eq("p").mean(), abs=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_drawn_rows_meet_random_constraints(training, seed):
    rng = np.random.default_rng(seed)
    witness = training.rows[[seed]]

    def literal(feature):
        if feature.categories:
            return Literal(feature, "==", str(rng.choice(feature.categories)))
        value = float(np.nanquantile(training.rows[:, feature.position], rng.random()))
        return Literal(feature, "<=", value, feature.gaps and rng.random() < 0.5)

    constraints = []
    for n in rng.integers(1, 5, size=14):
        literals = [literal(training.features[i]) for i in rng.choice(6, n, replace=False)]
        test = MofN(int(rng.integers(1, n + 1)), tuple(literals))
        constraints.append(test if test.holds(witness)[0] else test.negated())
    drawn = draw(training, constraints, seed=seed)
    assert len(drawn) == 300
    assert all((count_true(test, drawn) >= test.m).all() for test in constraints)


def test_a_region_that_rejection_never_hits_is_still_filled(training):
    x, single, whole, _, kind = training.features[:5]
    sliver = MofN(2, (Literal(x, ">", 0.5), Literal(x, "<=", 0.5000001)))
    rare = MofN(2, (Literal(single, ">", 2.4), Literal(whole, ">", 990), Literal(kind, "==", "r")))
    drawn = draw(training, [rare, sliver])
    assert len(drawn) == 300
    assert (count_true(sliver, drawn) == 2).all()
    assert (count_true(rare, drawn) >= 2).all()
    assert 0 < drawn["kind"].eq("r").mean() < 1


def test_an_empty_region_gives_no_rows(training):
    whole = training.features[2]
    assert draw(training, [MofN(2, (Literal(whole, ">", 3.2), Literal(whole, "<=", 3.8)))]).empty


def test_a_local_model_stays_near_its_own_rows(training):
    rows = training.rows[np.abs(training.rows[:, 0]) < 0.05]
    drawn = Density(domains(training), rows).draw(0, 1000, np.random.default_rng(0))
    assert 0.05 < np.abs(drawn).max() < 0.2


def test_p_values_match_scipy():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=900).round(1), rng.normal(0.1, size=1200).round(1)
    expected = stats.ks_2samp(first, second).pvalue
    assert numbers_p_value(first, second) == pytest.approx(expected, rel=0.1)
    codes = np.repeat([0.0, 2.0], [30, 10]), np.repeat([0.0, 2.0], [20, 20])
    assert categories_p_value(*codes) == pytest.approx(stats.chi2.sf(16 / 3, 1))


def test_a_child_gets_a_local_model_only_if_an_untested_feature_differs(training):
    density = Density(domains(training), training.rows)
    positive = training.rows[training.rows[:, 0] > 0]
    assert density.for_child(positive, [1, 2, 3, 4]) is density
    assert density.for_child(positive, [0, 1]).rows is positive
    assert density.for_child(positive, []) is density
    assert density.for_child(positive[:4], [0]) is density


def test_correlated_draws_are_new_rows_with_the_real_values_and_correlations():
    rng = np.random.default_rng(0)
    a, b, c = rng.standard_normal((3, 500))
    rows = np.column_stack([a, np.exp(a + b / 2), np.where(c > 1, np.nan, c - a), c > 0])
    drawn = draw_correlated(rows, 4000, rng)
    real, made = pd.DataFrame(rows), pd.DataFrame(drawn)
    assert np.allclose(made.corr("spearman"), real.corr("spearman"), atol=0.1)
    assert all(made[column].isin(real[column]).all() for column in real)
    assert len(made.merge(real)) < 40
