"""What the user declares of the columns changes the words, and never what is true."""

import json
import pickle
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import whytree
from tests import brute
from tests.rules.test_errors import damaged
from whytree import _words as words
from whytree.exceptions import InputError

COLUMNS = {
    "z_pay": {"label": "Pay $a$ <b>", "unit": "EUR", "decimals": 0, "codes": {-999: "not given"}},
    "z_job": {"label": "Job", "codes": {0: "clerk", 1: "nurse", 2: "cook"}},
    "z_late": {"label": "Late", "unit": "days", "codes": {2: "disputed", 99: "never"}},
}
CODED = {"z_pay": -999, "z_job": 1, "z_late": 99}


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "z_pay": rng.choice([-999, 0.25, 1.25, 2.25, 3.25, 4.25, 5.25, 6.25], 200),
            "z_job": rng.integers(0, 3, 200),
            "z_late": rng.choice([0, 1, 2, 3, 4, 5, 6, 7, 99], 200),
        }
    )


@pytest.fixture(scope="module")
def model(X):
    score = (X["z_pay"] < 2) * 2 + (X["z_job"] == 1) + X["z_late"].between(3, 7)
    return RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, score > 1)


@pytest.fixture(scope="module")
def explainer(model, X):
    return whytree.Explainer(model, X, columns=COLUMNS)


@pytest.fixture(scope="module")
def inputs():
    axes = [[-1000, -999, -998, *np.arange(-1, 8, 0.25)], range(3), [*range(-1, 9), 98, 99, 100]]
    return pd.MultiIndex.from_product(axes, names=list(COLUMNS)).to_frame(index=False)


def test_rules_with_codes_hold_for_the_model(explainer, model, X, inputs):
    assert explainer.fingerprint == whytree.Explainer(model, X).fingerprint
    answers = model.predict(inputs)
    for position, rule in enumerate(explainer.rules(X[:40])):
        inside = rule.covers(inputs)
        assert rule.covers(X)[position]
        assert (answers[inside] == rule.prediction).all()
        assert rule.coverage == rule.covers(X).mean()
        assert rule.conditions == explainer.rule(X.iloc[position]).conditions


def test_a_range_names_just_the_codes_that_it_admits(explainer, X):
    conditions = {c for rule in explainer.rules(X) for c in rule.conditions if c._bounded}
    named = set()
    for condition in conditions:
        line = str(explainer.verify([condition], prediction=True)).splitlines()[0]
        admitted = line.partition(" but ")[0]
        for code, name in COLUMNS[condition.feature]["codes"].items():
            meets = brute.meets([condition], pd.DataFrame({condition.feature: [code]}))[0]
            assert (name in admitted) == meets
            named.add(bool(meets))
    assert named == {True, False}


def test_decimals_never_round_a_bound(explainer):
    verdict = explainer.verify({"z_pay": (2.25, 4.75)}, prediction=True)
    assert "Pay $a$ <b> is from 2.25 to 4.75 EUR" in str(verdict)


CALLS = {
    "rule": lambda e, X: e.rule(CODED),
    "verify": lambda e, X: e.verify({"z_pay": (None, 3)}, prediction=False),
    "monotone": lambda e, X: e.verify_monotone("z_pay", "increasing"),
    "influence": lambda e, X: e.influence(["z_pay"]),
    "stability": lambda e, X: e.stability(CODED | {"z_late": 4}),
    "segments": lambda e, X: e.segments(X, prediction=True),
    "effects": lambda e, X: e.effects(),
    "pair": lambda e, X: e.effects()["z_pay", "z_job"],
    "contributions": lambda e, X: e.contributions(X),
    "difference": lambda e, X: e.difference(X[X["z_pay"] < 0], X),
    "paths": lambda e, X: e.path_summary(CODED),
    "lionforests": lambda e, X: e.lionforests_rule(CODED),
    "batch": lambda e, X: e.rules(X[:3]),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_result_uses_the_words_and_keeps_them(name, explainer, X):
    result = CALLS[name](explainer, X)
    text = str(result)
    page = result._repr_html_()
    assert "Pay $a$ <b>" in text
    assert "Pay $a$ <b>" not in page
    assert not re.search("z_(pay|job|late)|-999", text + page)
    stored = json.loads(json.dumps(result.to_dict(include_row=True)))
    assert str(type(result).from_dict(stored)) == text
    assert str(pickle.loads(pickle.dumps(result))) == text


@pytest.mark.parametrize("name", ["rule", "monotone", "effects", "contributions"])
def test_pictures_use_the_words(name, explainer, X):
    figure = CALLS[name](explainer, X).plot().figure
    texts = [text for text in figure.findobj(Text) if "Pay" in text.get_text()]
    assert texts
    assert not any(text.get_parse_math() for text in texts)
    assert not any(re.search("z_|999", text.get_text()) for text in figure.findobj(Text))
    pyplot.close(figure)


def test_data_keeps_the_real_names_and_another_explainer_its_own_words(explainer, model, X):
    row = explainer.rules(X, n_jobs=2).to_frame().iloc[X["z_pay"].argmin()]
    assert "not given" in row["rule"]
    assert "z_pay" in row["conditions"]
    assert '"z_pay"' in explainer.rule(CODED).to_sql()
    assert "z_job" in explainer.effects().importance
    plain = whytree.Explainer(model, X).rule(CODED)
    assert "z_pay" in str(plain)
    assert "dictionary" not in plain.to_dict()


def test_a_code_has_no_place_in_the_order_and_no_distance():
    X = pd.DataFrame({"late": [0, 1, 2, 3, 4, 99] * 10})
    model = RandomForestRegressor(2, random_state=0).fit(X, X["late"] % 99)
    assert whytree.Explainer(model, X).verify_monotone("late", "increasing").status == "refuted"
    explainer = whytree.Explainer(model, X, columns={"late": {"codes": {99: "never"}}})
    verdict = explainer.verify_monotone("late", "increasing", domain="observed")
    assert verdict.status == "proved"
    assert 'the code "never"' in str(verdict)
    assert explainer.effects()["late"].at([99]) == pytest.approx(
        model.predict(X.iloc[[5]]) - model.predict(X).mean()
    )


def test_a_column_of_only_codes_is_one_of_categories(explainer):
    with pytest.raises(InputError, match="no order"):
        explainer.verify_monotone("z_job", "increasing")
    with pytest.raises(InputError, match=r"'z_job' holds 7.*none of its codes"):
        explainer.rule(CODED | {"z_job": 7})


def test_a_file_says_the_same_and_like_labels_are_told_apart(model, X, tmp_path):
    path = tmp_path / "columns.toml"
    path.write_text(
        '[z_pay]\nlabel = "Pay"\ncodes = { -999 = "not given" }\n[z_job]\nlabel = "pay"\n'
        'codes = { 0 = "other", 1 = "other", 2 = "cook" }'
    )
    explainer = whytree.Explainer(model, X, columns=path)
    text = str(explainer.verify({"z_pay": [-999], "z_job": [1]}, prediction=True))
    assert 'Pay (z_pay) is "not given"' in text
    assert 'pay (z_job) is "other (1)"' in text


def test_an_output_has_a_label_and_a_unit(X):
    model = RandomForestRegressor(2, max_depth=2, random_state=0).fit(X, X["z_job"] * 100)
    columns = {"prediction": {"label": "cost", "unit": "$", "decimals": 2}}
    text = str(whytree.Explainer(model, X, columns=columns).rule(CODED, tolerance=0.125))
    assert "the predicted cost is from $99.875 to $100.125" in text
    assert "the model gives $100.00." in text


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"pay": {"label": "Pay"}}, "unknown column 'pay'"),
        ({"survival_time": {"unit": "days"}}, "unknown column 'survival_time'"),
        ({"z_pay": {"lable": "Pay"}}, "'z_pay' has the unknown key 'lable'"),
        ({"z_pay": "Pay"}, "'z_pay' must have keys"),
        ({"z_pay": {"decimals": True}}, "decimals of 'z_pay' must be a whole number"),
        ({"z_pay": {"change": ["up"]}}, "change of 'z_pay' must be up, down or never"),
        ({"z_pay": {"codes": {"n/a": "none"}}}, "'n/a' of 'z_pay' is no finite number"),
        ({"z_pay": {"codes": {1: "a", "1.0": "b"}}}, "'z_pay' lists a code twice"),
        ({"z_pay": {"answers": {"True": "Low pay"}}}, "only a concept"),
        ({"prediction": {"protected": True}}, "'prediction' cannot have 'protected'"),
        ("absent.toml", "Cannot read the columns in absent.toml"),
    ],
)
def test_a_bad_dictionary_is_refused_by_name(columns, message, model, X):
    with pytest.raises(InputError, match=message):
        whytree.Explainer(model, X, columns=columns)


@pytest.mark.parametrize(
    ("value", "decimals", "text"),
    [
        (5.016666666666667, None, "5.017"),
        (0.704225, None, "0.7042"),
        (123456.78, None, "123,456.78"),
        (float(np.float32(1234.56)), None, "1234.56"),
        (0.1 + 0.2, None, "0.3"),
        (0.704225, 2, "0.70"),
        (0.004, 2, "0.004"),
    ],
)
def test_a_value_gets_the_digits_of_its_column(value, decimals, text):
    assert words.number(words.tidy(value, decimals), decimals or 0) == text


def test_a_stored_dictionary_still_gives_its_words():
    stored = json.loads((Path(__file__).parents[1] / "samples/dictionary-v1.json").read_text())
    assert "[Financial means] Income is" in str(whytree.Rule.from_dict(stored))
    for copy in damaged(stored["dictionary"]):
        with suppress(InputError):
            assert "predicted" in str(whytree.Rule.from_dict(stored | {"dictionary": copy}))


def test_an_exception_has_short_numbers_and_is_still_one():
    X = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["a", "b", "c"])
    model = RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, X.sum(axis=1) > 1.5)
    rules = whytree.Explainer(model, X).rules(X[:5], precision=0.8)
    rules = [rule for rule in rules if getattr(rule, "exception", None) is not None]
    assert rules
    for rule in rules:
        assert not re.search(r"\d{9}", str(rule))
        assert rule.covers(rule.exception)[0]
        assert model.predict(rule.exception)[0] != rule.prediction


def test_a_sample_that_shows_only_codes_does_not_narrow_a_proof(X):
    model = RandomForestClassifier(3, max_features=None, random_state=0).fit(X, X.z_late > 4)
    sample = X[X.z_late < 2]
    columns = {"z_late": {"codes": {0: "never", 1: "disputed"}}}
    verdict = whytree.Explainer(model, sample, columns=columns).verify({}, prediction=False)
    assert verdict.status == "refuted"
    assert model.predict(verdict.counterexample)[0]


def test_one_dictionary_serves_a_model_that_lacks_a_column(model, X):
    table = X.assign(sex=np.arange(len(X)) % 2, trade=X.z_job.map({0: "a", 1: "b", 2: "c"}))
    columns = {"sex": {"protected": True}, "trade": {"label": "Trade"}}
    rule = whytree.Explainer(model, table, columns=columns).rule(X.iloc[0])
    assert str(rule) == str(whytree.Explainer(model, X).rule(X.iloc[0]))
    with pytest.raises(InputError, match="limits 'trade', but the model takes 'z_job'"):
        whytree.Explainer(model, table, columns={"trade": {"protected": True}})
