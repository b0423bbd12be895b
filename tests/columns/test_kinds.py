"""Dates, periods, bands and names of two levels, from a table to frames, SQL and stored results."""

import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from whytree import ConceptTree, Explainer

RNG = np.random.default_rng(0)
MONTH = RNG.integers(0, 4, 120)
DEBT = RNG.integers(0, 10, 120).astype(float)
Y = ((MONTH == 1) & (DEBT > 3)).astype(int)
AT = Y.argmax()
DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(31 * MONTH, "D"))
KINDS = {
    "2020-02-01": DAYS,
    "2020-02-01 00:00:00+01:00": DAYS.dt.tz_localize("Europe/Paris"),
    "31 days": DAYS - DAYS.min(),
    "2020-02": DAYS.dt.to_period("M"),
    "(0, 1]": pd.Series(pd.cut(MONTH, range(-1, 4))),
    "(1, 2]": pd.Series(pd.interval_range(0, 4)[MONTH]),
}


def tree():
    return DecisionTreeClassifier(random_state=0)


def reloaded(result):
    return type(result).from_dict(json.loads(json.dumps(result.to_dict(include_row=True))))


@pytest.mark.parametrize("text", KINDS)
def test_such_a_category_reads_well_loads_again_and_selects_its_rows_in_sql(text):
    X = pd.DataFrame({"opened": KINDS[text], "debt": DEBT})
    encoder = (OneHotEncoder(handle_unknown="ignore"), ["opened"])
    model = make_pipeline(make_column_transformer(encoder, remainder="passthrough"), tree())
    explainer = Explainer(model.fit(X, Y), X)
    rule = explainer.rule(X.iloc[AT])
    assert f"opened is {text}\n" in str(rule)
    assert (reloaded(rule).covers(X) == Y).all()
    reasons = reloaded(explainer.reasons(X.iloc[[AT]])).to_frame()
    assert reasons.value_1.tolist() == [X.opened[AT]]
    curves = explainer.what_if(X.iloc[AT])
    assert str(reloaded(curves)) == str(curves)

    typed = X if X.opened.dtype.kind in "Mm" else X.astype({"opened": str})
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("loans", typed)
        query = f"SELECT {rule.to_sql(dialect='duckdb')} FROM loans"
        assert [inside for (inside,) in database.execute(query).fetchall()] == [*Y]
    if X.opened.dtype.kind != "m":  # SQLite has no durations
        with closing(sqlite3.connect(":memory:")) as database:
            typed.to_sql("loans", database)
            query = f"SELECT {rule.to_sql()} FROM loans"
            assert [inside for (inside,) in database.execute(query)] == [*Y]


@pytest.mark.parametrize("model", [tree(), XGBClassifier(n_estimators=3, n_jobs=1)])
def test_a_column_with_two_levels_is_named_by_its_label(model):
    debt, month = ("money", "debt (EUR)"), ("time", "month")
    X = pd.DataFrame({debt: DEBT, month: MONTH})
    explainer = Explainer(model.fit(X, Y), X, columns={debt: {"label": "Arrears"}})
    rule = explainer.rule(X.iloc[AT])
    assert "Arrears is" in str(rule)
    assert (reloaded(rule).covers(X) == model.predict(X)).all()
    assert explainer.verify({debt: (None, 2)}, prediction=0).status == "proved"
    assert "Arrears" in str(explainer.influence(debt))
    assert "Arrears" in str(explainer.effects()[debt])
    assert "debt" in explainer.what_if(X.iloc[AT], debt)[debt].feature
    row = explainer.counterfactual(X.iloc[AT], fixed=month).row
    assert row.iloc[0, 1] == 1
    assert model.predict(row.set_axis(X.columns, axis="columns")) == [0]
    surrogate = ConceptTree(model, min_sample=200).fit(X)
    assert (surrogate.predict(X) == model.predict(X)).all()


def test_beside_a_date_skrub_leaves_the_other_columns_as_they_are():
    skrub = pytest.importorskip("skrub")
    X = pd.DataFrame({"debt": DEBT, "opened": DAYS, "job": np.resize(["a", "b", "c"], 120)})
    model = make_pipeline(skrub.TableVectorizer(), tree()).fit(X, Y & (X.job != "c"))
    explainer = Explainer(model, X)
    rule = explainer.rule(X[model.predict(X) == 1].iloc[0])
    assert {one.feature for one in rule.conditions if not one.derived_by} == {"debt", "job"}
    grid = X.assign(debt=np.linspace(3, 5, 120))
    assert set(model.predict(grid)[rule.covers(grid)]) == {True}
    assert explainer.verify_monotone("debt", "increasing").status == "proved"


def test_timestamps_between_close_splits_are_no_codes():
    X = pd.DataFrame({"time": 1.7e9 + 10 * np.arange(120.0)})
    model = HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=1, learning_rate=1)
    background = X[20:100]
    explainer = Explainer(model.fit(X, np.arange(120) // 10 % 2), background)
    found = explainer.counterfactual(X.iloc[54])
    distance = abs(found.row.time.item() - X.time[54]) / background.time.std(ddof=0)
    assert found.cost == pytest.approx(1 + distance, abs=0.011)
