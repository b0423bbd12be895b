"""Conditions mean the same wherever they are written, and a check must be able to fail."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor, VotingRegressor

import whytree
from tests import brute
from tests.cli import loans
from whytree._cli.values import python_options
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree.exceptions import InputError
from whytree.results import Condition

ROWS = pd.DataFrame({"income": [0, 1, 2, np.nan], "city": ["NA", "Zürich", "New York", "Oslo"]})
NUMBERS = brute.grid({"a": [0.0, 1.0], "b": [1.0, 2.0, 3.0]}, pd.DataFrame(columns=["a", "b"]))
NUMBERS = NUMBERS.astype(float)


def check(table, explainer=None):
    (one,) = (explainer or loans.explainer()).check({"check": [table]})
    return one.verdict


@cache
def regression(kind):
    """Return an explainer, and the least and the most that its model gives."""
    boosted = GradientBoostingRegressor(n_estimators=4, max_depth=1, learning_rate=1)
    forest = RandomForestRegressor(3, bootstrap=False, random_state=0)
    vote = VotingRegressor([("boosted", boosted), ("forest", forest)])
    model = {"boosted": boosted, "forest": forest, "vote": vote}[kind]
    answers = model.fit(NUMBERS, 100 + 10 * NUMBERS.a + NUMBERS.b).predict(NUMBERS)
    return whytree.Explainer(model, NUMBERS), answers.min(), answers.max()


@pytest.mark.parametrize(
    ("column", "spec", "admitted"),
    [
        ("income", (1, None), [1, 2]),
        ("income", (None, None), [0, 1, 2]),
        ("income", {"min": 1, "max": 2}, [1, 2]),
        ("income", {"above": 0, "below": 2}, [1]),
        ("income", {"min": 2, "missing": True}, [2, 3]),
        ("income", {"missing": True}, [3]),
        ("income", {"missing": False}, [0, 1, 2]),
        ("income", {"not": [1]}, [0, 2]),
        ("income", {"not": [1, np.nan]}, [0, 2]),
        ("income", {"not": 1, "missing": True}, [0, 2, 3]),
        ("income", {"not": 1, "min": 1}, [2]),
        ("income", {"in": [0, 2]}, [0, 2]),
        ("income", {"in": [0], "missing": True}, [0, 3]),
        ("income", [0, np.nan], [0, 3]),
        ("income", 2, [2]),
        ("city", ("NA", "Zürich"), [0, 1]),
        ("city", {"not": "Zürich"}, [0, 2, 3]),
    ],
    ids=str,
)
def test_a_condition_means_the_same_everywhere(column, spec, admitted):
    explainer, written = loans.explainer(), {column: spec}
    verdicts = [
        explainer.verify(written, prediction="approve", time_limit=0),
        explainer.verify_monotone("age", "increasing", where=written, time_limit=0),
        check({"if": written, "prediction": "approve", "time_limit": 0}),
    ]
    for verdict in verdicts:
        assert np.flatnonzero(brute.meets(verdict.conditions, ROWS)).tolist() == admitted


def test_permitted_takes_a_table_in_python_and_as_a_flag():
    explainer, permitted = loans.explainer(), {"age": {"above": 75, "not": [76]}}
    flags = {"permitted": ["age={ above = 75, not = [76] }"]}
    assert python_options(CounterfactualOptions, flags, explainer._context) == {
        "permitted": permitted
    }
    row = {"age": 30, "income": 100, "city": "NA"}
    found = explainer.counterfactual(row, permitted=permitted, fixed=["income", "city"])
    assert [change.new for change in found.changes] == [77]
    with pytest.raises(InputError, match="not a condition"):
        python_options(
            CounterfactualOptions, {"permitted": ["age={ above: 75 }"]}, explainer._context
        )


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"age": {"not": {"min": 28, "max": 42}}}, "outside a range"),
        ({"age": {"not": (28, 42)}}, "outside a range"),
        ({"city": {"not": {"not": ["NA"]}}}, "list of values after 'not'"),
        ({"age": {"in": {"min": 28}}}, "single values"),
        ({"age": [[18, 30], [40, 50]]}, "single values"),
        ({"age": [18, 19, pd.Interval(40, 50)]}, "holds numbers"),
        ({"age": {"in": [18], "max": 65}}, "both 'in' and 'max'"),
        ({"age": {"min": 18, "above": 20}}, "both 'min' and 'above'"),
        ({"income": {"not": [np.nan], "missing": True}}, "both admits and excludes"),
        ({"income": {"in": [np.nan], "missing": False}}, "both admits and excludes"),
        ({"age": {}}, "is empty"),
        ({"age": {"not": []}}, "No value"),
        ({"age": {"min": 65, "max": 18}}, "is empty"),
        ({"age": {"min": 18, "below": 18}}, "is empty"),
        ({"age": "18"}, "holds numbers"),
        ({"age": True}, "holds numbers"),
        ({"age": [10**400]}, "too large"),
        ({"age": (10**400, None)}, "too large"),
        ({"city": ["NA", "new york"]}, "never saw 'new york'"),
        ({"city": {"not": ["Zurich"]}}, "never saw 'Zurich'"),
    ],
)
def test_a_faulty_condition_is_refused_everywhere(written, message):
    explainer = loans.explainer()
    for call in (
        lambda: explainer.verify(written, prediction="approve"),
        lambda: explainer.verify_monotone("age", "increasing", where=written),
        lambda: explainer.counterfactual(loans.X.iloc[0], permitted=written),
        lambda: check({"if": written, "prediction": "approve"}),
    ):
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("city", ["Oslo", "Zürich"])
def test_a_condition_from_another_model_may_name_a_new_category(city):
    row = {"age": 30, "income": 5000, "city": city}
    conditions = [Condition(name, categories=(value,)) for name, value in row.items()]
    (answer,) = loans.model.predict(pd.DataFrame([row]))
    for label in loans.model.classes_:
        verdict = loans.explainer().verify(conditions, prediction=label)
        assert verdict.status == ("proved" if label == answer else "refuted")


def test_two_numbers_in_a_policy():
    with pytest.raises(InputError, match=r"\{ min = 18, max = 65 \}.*\{ in = \[18, 65\] \}"):
        check({"if": {"age": [18, 65]}, "prediction": "approve"})
    with pytest.raises(InputError, match=r"\{ min = 18 \}.*\{ in = \[18, nan\] \}"):
        check({"if": {"age": [18, None]}, "prediction": "approve"})
    explainer = regression("boosted")[0]
    neighbours = check({"if": {"b": [1, 2]}, "between": [0, 105]}, explainer)
    assert neighbours.conditions[0].categories == (1, 2)
    in_python = explainer.verify({"b": [1, 3]}, between=(0, 105))
    assert in_python.conditions[0].categories == (1, 3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"monotone": {"age": "increasing"}, "tolerance": 5}, "any change of a probability"),
        ({"no_influence": "city", "tolerance": 1}, "any change of a probability"),
        ({"between": [0, 1]}, "every probability"),
        ({"between": {"min": 0}}, "every probability"),
        ({"monotone": {"age": "increasing"}, "if": {"age": 30}}, "only the value 30"),
        ({"monotone": {"income": "increasing"}, "if": {"income": [9, np.nan]}}, "only the value 9"),
        (
            {"monotone": {"age": "increasing"}, "if": {"age": (29.5, 30.5)}, "domain": "observed"},
            "only the value 30",
        ),
        ({"no_influence": ["age", "city"], "if": {"city": "NA"}}, "only the value 'NA'"),
        ({"no_influence": "income", "if": {"income": {"missing": True}}}, "only the value nan"),
        ({"no_influence": "city", "label": "approve"}, "Give both"),
        ({"no_influence": {"city": False}}, "names alone"),
    ],
)
def test_a_check_that_could_not_fail_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        check(table)


def test_two_values_that_the_model_treats_alike_are_still_compared():
    where = {"age": (30.1, 30.2)}
    assert loans.explainer().verify_monotone("age", "increasing", where=where).status == "proved"
    assert check({"no_influence": "age", "if": where}).status == "proved"


@pytest.mark.parametrize("kind", ["boosted", "forest", "vote"])
def test_limits_and_tolerances_as_wide_as_a_number_can_go(kind):
    explainer, least, most = regression(kind)
    calls = [
        lambda wide: explainer.verify_monotone("a", "decreasing", tolerance=wide),
        lambda wide: explainer.influence("a", tolerance=wide),
        lambda wide: explainer.compare(explainer, NUMBERS, tolerance=wide),
        lambda wide: explainer.stability(NUMBERS.iloc[0], tolerance=wide),
        lambda wide: explainer.verify({"a": 1}, prediction=least, tolerance=wide),
        lambda wide: explainer.verify({"a": 1}, between=(None, least + wide)),
    ]
    for call in calls:
        call(0.95 * (most - least))
        with pytest.raises(InputError, match="from about"):
            call(1.5 * (most - least))
    assert explainer.verify({}, between=(0, None)).status == "proved"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.toml", f"[[check]]\nif.age.min = {'9' * 400}\nprediction = 1", "too large"),
        ("p.toml", f"[[check]]\nname = 0x{'f' * 5000}\nprediction = 1", "too large"),
        ("p.toml", f"[[check]]\nname{'.a' * 1200} = 1\nprediction = 1", "nesting"),
        ("p.toml", '[[check]]\nrules = "a\\u0000.json"', "no such file"),
        ("p.toml", '[[check]]\nrules = "p.toml"', "stored rules"),
        ("p.json", '{"check": [{"if": {"age": 1, "age": 2}}]}', "'age' is given twice"),
        ("p.json", "[]", "nothing to check"),
    ],
    ids=["huge limit", "huge name", "deep", "NUL", "a policy", "repeated key", "no rules"],
)
def test_a_malformed_policy(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        loans.explainer().check(tmp_path / name)
