"""A reason can be sent as a letter: each factor gives a reason, and nothing protected is named."""

import json
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import whytree


def explainer_of(X, y, **options):
    tree = DecisionTreeClassifier if y.dtype == bool else DecisionTreeRegressor
    return whytree.Explainer(tree(random_state=0).fit(X, y), X, **options)


def grid(**columns):
    return pd.MultiIndex.from_product(columns.values(), names=[*columns]).to_frame(index=False)


def texts(reason):
    return re.findall(r"^  \d\. (.*)", str(reason), re.MULTILINE)


@pytest.mark.parametrize(
    ("target", "age", "expected"),
    [
        ("age >= 70", 89, "is 89, higher than 89% of background rows (typically 49): +7.00"),
        ("age >= 70", 49, "is 49, while 30% of background rows have 70 or more: -3.00"),
        ("age >= 70", 60, "is 60, while 30% of background rows have 70 or more: -3.00"),
        ("age >= 20", 49, "is 49, while 20% of background rows have 19 or less: +2.00"),
        (
            "40 <= age < 80",
            75,
            "is 75, in a range that raises the prediction (above 39, below 80), "
            "unlike 60% of background rows: +6.00",
        ),
    ],
)
def test_a_sentence_names_the_rows_against_which_a_value_counts(target, age, expected):
    X = pd.DataFrame({"age": np.arange(100.0)})
    assert texts(explainer_of(X, 10.0 * X.eval(target)).reason([age])) == [f"age {expected}"]


def test_a_value_that_counts_only_with_another_says_so():
    X = grid(a=[1.0, 2, 3], b=[1.0, 2, 3])
    y = np.where(X.a == 3, np.where(X.b == 3, 1.0, -50.0), 0.0)
    reference = X[(X.a == 1) & (X.b == 3)]
    reason = explainer_of(X, y).reason({"a": 3, "b": 3}, reference=reference)
    assert texts(reason) == ["a is 3, which raises the prediction given the other columns: +1.00"]


def test_the_commonest_of_many_categories_is_not_called_typical():
    X = pd.DataFrame({"job": [*"aaabbccdde"]})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, X.job == "e")
    reason = whytree.Explainer(model, X).reason({"job": "e"})
    assert texts(reason) == ['job is "e", while 33% of False rows have "a"']
    assert 'With the commonest value for job ("a"),' in str(reason)


def test_a_category_that_is_common_in_the_reference_is_not_made_to_look_unusual():
    X = pd.DataFrame({"home": ["rents"] * 6 + ["owns"] * 4})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, X.home == "rents")
    reason = whytree.Explainer(model, X).reason({"home": "rents"}, reference=X)
    assert texts(reason) == ['home is "rents", like 60% of reference rows, while 40% have "owns"']


def test_a_negligible_factor_is_named_only_if_a_statement_needs_it():
    X = grid(large=[0.0, 1, 1], tiny=[0.0, 0, 1])
    explainer = explainer_of(X, 100 * X.large + X.tiny)
    row = {"large": 0, "tiny": 1}
    assert [f.feature for f in explainer.reason(row).factors] == ["large"]
    strict = explainer.reason(row, tolerance=0.5)
    assert ([f.feature for f in strict.factors], strict.status) == (["large", "tiny"], "both")


def test_mainly_is_not_said_where_the_rest_outweighs_the_factors():
    X = grid(a=[0.0, 1], b=[0.0, 1], c=[0.0, 1])
    explainer = explainer_of(X, X.sum(axis=1) == 3)
    assert "Partly because" in str(explainer.reason([1, 1, 1], max_factors=1))
    assert "Mainly because" in str(explainer.reason([1, 1, 1], max_factors=2))


def test_a_close_call_names_the_runner_up():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(300), "b": rng.random(300)})
    y = np.digitize(X.a + rng.normal(0, 0.05, 300), [0.25, 0.5, 0.75])
    model = GradientBoostingClassifier(n_estimators=15, random_state=0).fit(X, y)
    reasons = whytree.Explainer(model, X).reasons(X)
    chances = model.predict_proba(X)
    second, first = np.sort(chances)[:, -2:].T
    expected = np.where(first <= 1.5 * second, chances.argsort()[:, -2], None).tolist()
    assert [reason.runner_up for reason in reasons] == expected
    close = next(reason for reason in reasons if reason.runner_up is not None)
    assert f"close call, with class {close.runner_up} next" in str(close)
    assert whytree.Reason.from_dict(close.to_dict()).runner_up == close.runner_up


def test_a_picture_shows_the_shares_of_the_sentence():
    X = pd.DataFrame({"job": [*"aaaaaaabbb"], "debt": [0.0] * 7 + [0, 9, 9]})
    encode = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    model = make_pipeline(encode, DecisionTreeClassifier()).fit(X, X.job == "b")
    panel = whytree.Explainer(model, X).reason(X.iloc[-1], reference=X[3:8])._wording()
    assert "like only 20% of reference rows, while 80% have" in panel.entries[0].text
    assert [chip.share for chip in panel.entries[0].strip.chips] == ["80%", "20%"]
    assert panel.key["share"] == "% = share of reference rows"


@pytest.fixture(scope="module")
def lender():
    X = grid(income=[-999.0, 10, 20, 30, 40], records=[0.0, 0, 1], born_1=[0.0, 1], debt=[0.0, 5])
    X["born_0"] = 1 - X.born_1
    y = 2 * (X.income < 15) + 2 * X.records + X.born_1 + (X.debt > 0) >= 3
    columns = {
        "income": {"label": "Income", "unit": "EUR", "codes": {-999: "not reported"}},
        "born": {"label": "Origin", "protected": True},
        "Record": {"answers": {"approved": "Clean record"}},
    }
    explainer = explainer_of(
        X,
        y,
        columns=columns,
        one_hot={"born": ["born_0", "born_1"]},
        concepts={"Record": ["records"], "Person": ["born", "debt"]},
        class_names=["approved", "refused"],
    )
    return explainer, X


@pytest.mark.parametrize("by", ["column", "concept"])
def test_a_protected_column_is_withheld_and_the_proofs_hold_without_it(lender, by):
    explainer, X = lender
    reasons = explainer.reasons(X, by=by)
    frame = reasons.to_frame()
    assert frame.withheld.notna().tolist() == [r.withheld == ("born",) for r in reasons]
    assert frame.withheld.notna().equals(frame.text.str.contains("A factor is left out"))
    assert 0 < frame.withheld.count() < len(X)
    loaded_frame = whytree.Batch.from_dict(reasons.to_dict()).to_frame()
    assert loaded_frame.equals(frame[loaded_frame.columns])
    assert "withheld" in loaded_frame
    for i, reason in {
        (r.status, r.withheld, r.label): (i, r) for i, r in enumerate(reasons)
    }.values():
        assert not re.search("born|Origin", f"{reason} {reason._repr_html_()} {reason.sufficient}")
        loaded = whytree.Reason.from_dict(json.loads(json.dumps(reason.to_dict())))
        assert (loaded.withheld, str(loaded)) == (reason.withheld, str(reason))
        if reason.sufficient:
            assert explainer.verify(reason.sufficient).status == "proved"
        if reason.decisive:
            assert reason.decisive_row.born_1[0] == X.born_1[i]
    matplotlib.use("agg")
    ax = reasons.plot()
    assert not any(re.search("born|Origin", text.get_text()) for text in ax.texts)
    matplotlib.pyplot.close(ax.figure)


def test_a_code_is_a_name_and_a_concept_has_words_for_each_answer(lender):
    explainer, X = lender
    reasons = explainer.reasons(X, by="concept")
    frame = reasons.to_frame()
    assert not any("999" in f"{reason} {reason.sufficient}" for reason in reasons)
    assert frame.text[X.income == -999].str.contains('Income is "not reported", ').any()
    approved = frame.text.str.startswith('The model predicts "approved"')
    assert frame.text[approved].str.contains("Clean record: records is 0").any()
    assert not frame.text[approved].str.contains("Record").any()
    assert not frame.text[~approved].str.contains("Clean record").any()
    reason = explainer.reason(X.iloc[-1].replace({40: 10}), reference=X)
    [income] = [factor for factor in reason.factors if factor.feature == "income"]
    assert (income.typical, income.lower, income.higher) == (20, 0, 0.6)


def test_nothing_lies_between_a_code_and_the_typical_value():
    X = grid(income=[-999.0, 10, 20, 20, 30], records=[0.0, 1])
    columns = {"income": {"codes": {-999: "not reported"}}}
    explainer = explainer_of(X, (X.records > 0) & (X.income != 10), columns=columns)
    rule = explainer.reason([-999, 1], reference=X[X.records == 0], max_factors=1).sufficient
    assert 'income is "not reported" or 20' in str(rule)
    assert rule.covers(X).tolist() == ((X.records > 0) & X.income.isin([-999, 20])).tolist()
    assert explainer.verify(rule).status == "proved"
