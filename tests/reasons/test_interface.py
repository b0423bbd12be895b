"""What users see of reasons: sentences, tables, files, pictures and errors."""

import json
import pickle
import re
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import whytree
from tests.cli import loans
from tests.display import awkward
from tests.reasons.test_shapley import by_definition
from whytree._engine import shapley
from whytree._methods.reasons.result import drivers_of

SAMPLE = Path(__file__).parents[1] / "samples" / "reason-v1.json"
X = loans.X


def refusal():
    """One tree that refuses on a high debt together with a rented home."""
    rows = pd.DataFrame({"debt": [5.0, 10, 20, 40, 50] * 2, "rents": [0.0] * 5 + [1.0] * 5})
    model = DecisionTreeClassifier(random_state=0).fit(rows, (rows.debt > 30) & (rows.rents > 0))
    explainer = whytree.Explainer(model, rows, class_names=["approved", "refused"])
    return explainer.reason({"debt": 45, "rents": 1}, noun="applicants")


def test_a_letter_can_do_without_the_proof():
    full = loans.explainer().reasons(X)
    plain = loans.explainer().reasons(X, prove=False)
    assert {"both", "sufficient"} & {reason.status for reason in full}
    for reason, letter in zip(full, plain, strict=True):
        assert letter.sufficient is None
        assert letter.decisive == reason.decisive
        assert letter.factors == reason.factors[: len(letter.factors)]
    assert not plain.to_frame()["text"].str.contains("Proved").any()


def test_the_sentences_and_the_stored_form():
    reason = refusal()
    assert str(reason).splitlines()[1:5] == [
        '  1. debt is 45, higher than 88% of "approved" applicants (typically 10)',
        '  2. rents is 1, while 62% of "approved" applicants have 0',
        "With a typical value for debt (10), that probability would fall to 0% and the model would "
        'predict "approved".',
        "These factors are enough, even if all else is typical. Proved: with them unchanged, and "
        "every other column anywhere from its actual value to the typical one, the answer stays "
        '"refused".',
    ]
    assert "not advice" in str(reason)
    assert reason.contributions.to_dict() == {"debt": 0.5625, "rents": 0.4375}
    stored, sample = reason.to_dict(include_row=True), json.loads(SAMPLE.read_text())
    same = sample.keys() - {"sufficient", "version", "factors"}
    assert all(stored[key] == sample[key] for key in same)
    for old, new in zip(sample["factors"], stored["factors"], strict=True):
        assert old.items() <= new.items()
    assert reason.to_dict() == json.loads(SAMPLE.with_name("reason-v2-unlike.json").read_text())
    assert whytree.Rule.from_dict(sample["sufficient"]).conditions == reason.sufficient.conditions
    assert pickle.loads(pickle.dumps(reason)) == reason


def test_only_the_factors_values_are_stored_unless_the_row_is_asked_for():
    rows = pd.DataFrame({"debt": [0.0, 0, 0, 0, 9, 9], "age": [20.0, 20, 20, 60, 20, 20]})
    model = DecisionTreeClassifier(random_state=0).fit(rows, [0, 0, 0, 1, 1, 1])
    reasons = whytree.Explainer(model, rows).reasons(rows + 0.123, max_factors=1)
    reason = reasons[-1]
    assert "20.123" in str(reason.sufficient)
    assert "20.123" not in json.dumps(reason.to_dict())
    assert reason.to_dict(include_row=True) in reasons.to_dict(include_row=True)["results"]
    assert reason.to_dict(include_row=True)["sufficient"] == reason.sufficient.to_dict()


def test_a_row_gets_the_same_reason_alone_in_a_table_and_on_threads():
    explainer = loans.explainer()
    reasons = explainer.reasons(X, max_factors=2)
    assert reasons == explainer.reasons(X, max_factors=2, n_jobs=2)
    frame = reasons.to_frame()
    assert "factor_3" not in frame
    for i in range(0, len(X), 17):
        reason = explainer.reason(X.iloc[i], max_factors=2)
        assert reason == reasons[i]
        assert frame["text"][i] == reason._wording().one_line()
        first = reason.factors[0]
        assert frame.loc[i, ["factor_1", "contribution_1"]].tolist() == [
            first.feature,
            first.contribution,
        ]


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_a_price_breakdown_adds_up_as_printed(loss):
    rows = pd.DataFrame(np.random.default_rng(0).random((200, 4)), columns=[*"abcd"])
    prices = 1e5 * np.exp(rows @ [1, -0.5, 0.3, 0.2])
    model = HistGradientBoostingRegressor(loss=loss, max_iter=20).fit(rows, prices)
    for reason in whytree.Explainer(model, rows).reasons(rows[:5], max_factors=2):
        text = str(reason).replace(",", "")
        price, usual = map(float, re.findall(r"\d{5,}", text)[:2])
        parts = np.array(re.findall(r": ([+-][\d.]*\d)", text), float)
        assert len(parts) == 3
        if loss == "gamma":
            assert usual * np.prod(1 + parts / 100) == pytest.approx(price, rel=0.01)
        else:
            assert usual + parts.sum() == price
        if reason.sufficient:
            lower, upper = map(float, re.findall(r"between (\d+) and (\d+)", text)[0])
            promise = reason.sufficient.claim.promises[0]
            assert lower <= promise.lower < promise.upper <= upper


def test_a_number_without_a_statement_gets_a_wider_range_unless_the_tolerance_is_given():
    rows = pd.DataFrame(np.random.default_rng(0).random((400, 6))).rename(columns=str)
    model = HistGradientBoostingRegressor(max_depth=1).fit(rows, rows @ 0.9 ** np.arange(6))
    explainer = whytree.Explainer(model, rows)
    rows = 0.35 + 0.3 * rows[:60]  # so near the middle that no one column moves the sum much
    reasons = explainer.reasons(rows, max_factors=1)
    at = [reason.status for reason in reasons].index("bounded")
    usual = reasons[at].claim.promises[0].tolerance
    assert reasons[at].sufficient.claim.promises[0].tolerance > usual
    assert explainer.verify(reasons[at].sufficient).status == "proved"
    assert "enough" not in str(reasons[at])
    reason = explainer.reason(rows.iloc[at], max_factors=1, tolerance=usual)
    assert reason.status == "neither"
    assert "alone would not" in str(reason)


def test_a_one_hot_group_is_one_factor_even_with_no_dummy_set():
    rows = pd.DataFrame({"job_a": [1.0, 0, 0, 0, 0], "job_b": [0, 1.0, 0, 0, 0]})
    model = DecisionTreeClassifier().fit(rows, [1, 1, 0, 0, 0])
    reasons = whytree.Explainer(model, rows, one_hot={"job": list(rows)}).reasons(rows)
    assert reasons[0].decisive_row.to_numpy().tolist() == [[0, 0]]
    assert reasons[2].sufficient.covers(rows).tolist() == [False, False, True, True, True]


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_an_infinite_value_can_be_stored(value):
    rows = pd.DataFrame({"ratio": np.arange(100.0)})
    explainer = whytree.Explainer(
        HistGradientBoostingRegressor(max_iter=3).fit(rows, rows.ratio), rows
    )
    reason = explainer.reason([value])
    assert reason.sufficient.covers(np.array([[value]])).all()
    assert explainer.verify(reason.sufficient).status == "proved"
    assert json.loads(json.dumps(reason.to_dict()))["factors"][0]["value"] == repr(value)


def test_a_sample_of_the_reference_is_declared(monkeypatch):
    for name, value in {"_TALLY_WORK": 0, "_WALK_WORK": 0, "_LEAST_SAMPLE": 10}.items():
        monkeypatch.setattr(shapley, name, value)
    reason = loans.explainer().reason(X.iloc[0], reference=X)
    assert not reason.exact
    assert "a sample of 10 of the 120 reference rows" in str(reason)
    assert "on average for a sample of the reference rows" in str(reason)
    assert reason.contributions.sum() == pytest.approx(reason.score - reason.base)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": X[:0]}, "reference has no rows"),
        ({"reference": X.drop(columns="age")}, "reference: .*lacks the column 'age'"),
        ({"reference": X.assign(age="old")}, "reference: .*'age'"),
        ({"max_factors": 0}, "max_factors must be"),
        ({"by": "concept"}, "given concepts"),
        ({"label": "maybe"}, "no class 'maybe'"),
        ({"tolerance": 1}, "numeric outputs"),
        ({"noun": ""}, "noun must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(whytree.WhytreeError, match=message):
        loans.explainer().reason(X.iloc[0], **options)


def test_what_the_model_or_the_background_cannot_give():
    approved = X[loans.model.predict(X) == "approve"]
    with pytest.raises(whytree.WhytreeError, match="'approve' for every background row"):
        whytree.Explainer(loans.model, approved).reason(approved.iloc[0])
    two = whytree.Explainer(DecisionTreeRegressor().fit(np.eye(2), np.eye(2)), np.eye(2))
    with pytest.raises(whytree.WhytreeError, match="about one target"):
        two.reason([0, 1])
    with pytest.raises(whytree.WhytreeError, match="predicts a number"):
        two.reason([0, 1], output=0, label=1)


def test_the_command_and_dask_give_plain_columns(tmp_path, monkeypatch):
    import dask.dataframe

    monkeypatch.chdir(tmp_path)
    loans.save()
    loans.TABLE[:30].to_csv("peers.csv", index=False)
    flags = ("--method", "reason", "--reference", "peers.csv", "--out", "reasons.parquet")
    loans.succeed("explain", "data.csv", *loans.MODEL, *flags)
    expected = loans.explainer().reasons(X, reference=X[:30]).to_frame()
    written = pd.read_parquet("reasons.parquet")
    lazy = whytree.explain_dask(
        loans.explainer(), dask.dataframe.from_pandas(X, 2), method="reason", reference=X[:30]
    )
    for found in (written, lazy.compute(scheduler="sync")):
        for column in ("factor_1", "factor_2", "text"):
            assert found[column].fillna("").tolist() == expected[column].fillna("").tolist()
    assert written["value_1"].dropna().tolist() == [*map(str, expected["value_1"].dropna())]


def test_pictures_and_html_keep_names_as_text():
    matplotlib.use("agg")
    model, rows, _ = awkward.classifier()
    reasons = whytree.Explainer(model, rows).reasons(rows[:30])
    assert "<img" not in reasons[0]._repr_html_() + reasons._repr_html_()
    for result in (reasons[0], reasons):
        ax = result.plot()
        ax.figure.canvas.draw()
        assert any("$x^$" in text.get_text() for text in ax.texts)
        matplotlib.pyplot.close(ax.figure)


def test_lionforests_can_order_by_contributions():
    rng = np.random.default_rng(1)
    rows = np.column_stack([rng.random((30, 2)), rng.integers(0, 2, 30)])
    model = RandomForestClassifier(9, random_state=0).fit(rows, rows @ [0.3, 1, 0.6] > 1)
    values = [
        by_definition(lambda x: model.predict_proba(x)[:, 0], r, rows, [0, 1, 2]) for r in rows
    ]
    explainer, sizes = whytree.Explainer(model, rows), np.abs(values).mean(axis=0)
    rule = explainer.lionforests_rule(rows[0], steps=[], importances="contributions")
    assert [c.position for c in rule.conditions] == np.argsort(-sizes).tolist()


def test_a_prediction_at_the_floor_has_a_range_with_both_limits():
    rows = pd.DataFrame({"a": [0.0, 1, 2, 3, 4] * 2, "b": [0.0] * 5 + [1.0] * 5})
    model = DecisionTreeRegressor(random_state=0).fit(rows, 10.0 * rows.a + 0.0 * rows.b)
    reason = whytree.Explainer(model, rows).reason({"a": 0, "b": 1})
    assert (reason.decisive, reason.decisive_prediction) == (("a",), 20)
    tolerance = round(model.predict(rows).std() / 4, 1)
    assert reason.sufficient.claim.promises[0].lower == -tolerance
    assert f"the prediction stays between -{tolerance} and {tolerance}." in str(reason)


def test_a_slice_of_reasons_with_few_factors_is_a_table():
    rows = pd.DataFrame({"a": [0.0, 1] * 3, "b": [0.0, 1, 2] * 2})
    reasons = whytree.Explainer(DecisionTreeClassifier().fit(rows, rows.a), rows).reasons(rows)
    pd.testing.assert_frame_equal(reasons[:4].to_frame(), reasons.to_frame()[:4])


@pytest.mark.parametrize(("size", "unit"), [(1000, "ratio"), (1, "approximate amount")])
def test_log1p_of_large_amounts_is_told_in_percent(size, unit):
    rows = pd.DataFrame({"garage": [0.0, 1] * 4})
    model = TransformedTargetRegressor(
        DecisionTreeRegressor(), func=np.log1p, inverse_func=np.expm1
    ).fit(rows, size * (1 + 3 * rows.garage))
    reason = whytree.Explainer(model, rows).reason({"garage": 1})
    assert reason.unit == unit
    assert ("+100%" in str(reason)) == (unit == "ratio")


def test_a_factor_of_few_reasons_shows_its_size_in_those_even_if_it_goes_both_ways():
    X = pd.DataFrame({"common": [0, 1] * 50, "rare": [-1, -1, 1, 1] * 2 + [0] * 92})
    model = DecisionTreeRegressor().fit(X, 2 * X.common + 30 * X.rare)
    reasons = whytree.Explainer(model, X).reasons(X, max_factors=1)
    drivers = drivers_of([replace(reason, prediction=0.0) for reason in reasons])  # one answer
    assert drivers.names == ["common", "rare"]
    assert drivers.shares.tolist() == [[0.92], [0.08]]
    assert drivers.sizes[1] == ["±30.0"]
