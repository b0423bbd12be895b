import pickle
import re
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

import whytree
from whytree import Condition
from whytree import _words as words
from whytree._columns.columns import Dummy
from whytree._render.html import fragment
from whytree._render.panel import Entry, Listing, Panel
from whytree._render.picture import draw_panel


def test_results_load_and_print_without_matplotlib(results):
    program = (
        "import pickle, sys\n"
        "for result in pickle.load(sys.stdin.buffer): str(result), result._repr_html_()\n"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps([*results.values()]), check=True
    )


def test_every_medium_says_all_that_a_panel_holds():
    part = Panel(title="A part", status="refuted", entries=[Entry("debt", "is high")])
    panel = Panel(
        title="Refused.",
        lead="Because:",
        entries=[Entry("age", "is 30"), Entry("job", "is missing")],
        numbered=True,
        parts=[part],
        notes=[Listing("For example:", ["one", "two"]), "The end."],
    )
    assert panel.text() == (
        "Refused. Because:\n  1. age is 30\n  2. job is missing\n\n"
        "A part\n  debt is high\n\nFor example:\n  one\n  two\nThe end."
    )
    assert panel.one_line() == "Refused. Because: age is 30; job is missing."
    drawn = " ".join(text.get_text() for text in draw_panel(panel).texts)
    for said in "Refused.", "Because:", "2. ", "is missing", "A part", "is high":
        assert said in drawn
        assert said in fragment(panel)
    assert "For example: one; two" in drawn
    assert "<li>one</li> <li>two</li>" in fragment(panel)


GROUP = (Dummy("a", "x_a", 0),)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"excluded": ("a", "b")}, 'has a value other than "a" and "b"'),
        ({"excluded": ("a",), "missing": True}, 'is missing or has a value other than "a"'),
        ({"categories": ("a", "b"), "missing": True}, 'is "a", "b" or missing'),
        ({"categories": ("missing",)}, 'is "missing"'),
        ({"categories": (), "missing": True, "missing_as": ("NA",)}, "is missing (as NA)"),
        ({"excluded": ("a", "b"), "dummies": GROUP}, 'is neither "a" nor "b"'),
        ({"excluded": ("a", "b", "c"), "dummies": GROUP}, 'is none of "a", "b" and "c"'),
        ({"upper": 7, "missing": True}, "is at most 7, or missing"),
        ({"upper": 7, "excluded": (0,), "missing": True}, "is missing or is at most 7 but not 0"),
        ({}, "is not missing"),
    ],
)
def test_a_condition_can_be_read_out(fields, said):
    assert str(Condition("x", **fields)) == f"x {said}"


def test_thousands_are_grouped_alike_with_and_without_cents():
    said = str(Condition("pay", 12_000.0, 26_181.07))
    assert said == "pay is from 12,000 to 26,181.07"


def test_stability_prints_a_change_to_a_column_that_its_rule_leaves_free():
    rows = pd.DataFrame({"a": [0.0, 2] * 2, "b": [0.0, 0, 2, 2]})
    model = GradientBoostingClassifier(n_estimators=9).fit(rows, (rows.a > 1) & (rows.b > 1))
    found = whytree.Explainer(model, rows).stability({"a": 0.95, "b": 0.5}, distance="absolute")
    assert [condition.feature for condition in found.rule.conditions] == ["b"]
    assert "a: 0.95 -> " in str(found)


def test_a_least_cost_is_rounded_down():
    X = pd.DataFrame({"gain": [0.0] * 199 + [1000.0]})
    explainer = whytree.Explainer(DecisionTreeClassifier().fit(X, X.gain > 0), X)
    for start in (-200.0, -202.0, -204.0, -206.0):
        found = explainer.counterfactual({"gain": start})
        printed = float(re.search(r"costs less than ([\d.]*\d)", str(found))[1])
        assert found.cost - 0.1 < printed <= found.cost


def test_nearly_all_does_not_read_as_all():
    shares = [0, 0.0004, 0.5, 0.9996, 1]
    assert [*map(words.whole_percent, shares)] == ["0%", "<1%", "50%", ">99%", "100%"]


def test_a_rule_in_a_table_keeps_its_caveats():
    X = pd.DataFrame({"age": [20, 30, 50, 60], "c_a": [1, 0, 1, 0], "c_b": [0, 1, 0, 1]})
    model = DecisionTreeClassifier().fit(X, X.age > 40)
    rules = whytree.Explainer(model, X, one_hot={"c": ["c_a", "c_b"]}).rules(X)
    assert rules[0].caveats
    for text in (rules.to_frame().rule[0], rules[0]._wording().one_line()):
        assert text.endswith(" ".join(rules[0].caveats))
