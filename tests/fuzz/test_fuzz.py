"""The fuzzer must pass sound code, and notice each kind of fault that is planted in it."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pytest

import whytree
from tests.fuzz import forms, kinds
from tests.fuzz.attack import Inputs, WrongAnswerError
from tests.fuzz.cases import draw_case
from tests.fuzz.run import run_case
from whytree._engine.build import Forest
from whytree._methods.checks.checklist import CheckResults
from whytree._methods.checks.verdict import Later, PairVerdict, Verdict
from whytree._methods.effects import explain as effects

FORESTS = "RandomForestClassifier"


def failures(kind="rules"):
    return (fault for number in range(25) for fault in run_case(number, FORESTS, [kind]).failures)


def plant(monkeypatch, owner, method, change):
    """Pass what a method returns through `change`."""
    sound = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *given, **options: change(sound(*given, **options)))


def plant_in_rules(monkeypatch, change):
    def changed(found):
        return [replace(x, conditions=tuple(map(change, x.conditions))) for x in found]

    plant(monkeypatch, whytree.Explainer, "rules", changed)


def test_every_path_names_a_class():
    tables = [x for x in vars(kinds).values() if isinstance(x, list)]
    listed = [x for table in tables for x in table if isinstance(x, kinds.Kind) and x.installed]
    assert len(listed) > 30
    assert all(callable(resolve_name(kind.path)) for kind in listed)


def test_a_case_is_fixed_by_its_number():
    outcome = run_case(1, FORESTS)
    assert outcome.failures == {}
    assert outcome.statements["rules"] > 0
    assert outcome == run_case(1, FORESTS)


def test_it_catches_a_bound_that_is_too_lenient(monkeypatch):
    levels = Forest._levels

    def too_lenient(forest, *arguments):
        proved_from, hopeless_below, *rest = levels(forest, *arguments)
        slack = int(forest.scale / 4)  # a quarter of one tree's vote
        return proved_from - slack, hopeless_below - slack, *rest

    monkeypatch.setattr(Forest, "_levels", too_lenient)
    assert "false proof" in failures()


def test_it_catches_a_rule_that_admits_missing_values(monkeypatch):
    plant_in_rules(monkeypatch, lambda condition: replace(condition, missing=True))
    assert "false proof" in failures()


def test_it_catches_a_bound_that_is_a_little_too_wide(monkeypatch):
    def widened(x):
        return x if x.upper is None else replace(x, upper=x.upper + abs(x.upper) / 1000)

    plant_in_rules(monkeypatch, widened)
    assert "false proof" in failures()


def proved(verdict):
    return replace(verdict, status="proved")


def passed(results):
    return replace(results, checks=tuple(x._replace(verdict=proved(x.verdict)) for x in results))


def unchanged(found):
    return replace(found, changes=tuple(x._replace(new=x.old) for x in found.changes))


def dearer(found):
    return replace(found, cost=found.cost + 1) if found.changes else found


def another_class(reason):
    """Claim of a decisive row that it leaves the class which it has in fact reached."""
    (promise,) = reason.claim.promises
    if not reason.decisive:
        return reason
    promises = (replace(promise, label=reason.decisive_prediction),)
    return replace(reason, claim=replace(reason.claim, promises=promises))


def first_condition(rule):
    return replace(rule, conditions=rule.conditions[:1])


@pytest.mark.parametrize(
    ("kind", "method", "change", "fault"),
    [
        ("reasons", "reason", another_class, "false decisive row"),
        (
            "reasons",
            "reason",
            lambda x: replace(x, sufficient=x.sufficient and first_condition(x.sufficient)),
            "false reason",
        ),
        ("reasons", "reason", lambda x: replace(x, factors=x.factors[1:]), "false reason"),
        ("counterfactuals", "counterfactual", unchanged, "false counterfactual"),
        ("counterfactuals", "counterfactual", dearer, "falsely optimal"),
        (
            "counterfactuals",
            "counterfactual",
            lambda x: replace(x, status="impossible", changes=(), cost=None),
            "falsely impossible",
        ),
        ("stability", "stability", lambda x: replace(x, radius=x.radius * 1.01), "false radius"),
        ("verify", "verify", proved, "false verdict"),
        ("policies", "check", passed, "false verdict"),
        ("monotonicity", "verify_monotone", proved, "falsely monotone"),
        ("no_influence", "check", passed, "false lack of influence"),
        ("swings", "verify_no_swing", proved, "missed swing"),
        ("influence", "influence", lambda x: replace(x, bound=x.bound / 2), "false bound"),
        ("influence", "influence", lambda x: replace(x, flips=x.undecided), "missed flip"),
    ],
)
def test_it_catches_a_false_statement(monkeypatch, kind, method, change, fault):
    plant(monkeypatch, whytree.Explainer, method, change)
    assert fault in failures(kind)


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (Verdict, lambda x: replace(x, conditions=x.conditions[:-1])),
        (PairVerdict, lambda x: replace(x, tolerance=x.tolerance and x.tolerance / 2)),
    ],
)
def test_it_catches_a_suggestion_that_claims_too_much(monkeypatch, kind, change):
    plant(monkeypatch, Later, "get", lambda x: change(x) if isinstance(x, kind) else x)
    assert "false suggestion" in failures("suggestions")


def test_it_catches_toml_that_says_something_else(monkeypatch):
    plant(monkeypatch, CheckResults, "to_toml", lambda x: x.replace("\nif.", "\n# if."))
    assert "false TOML" in failures("suggestions")


def test_it_catches_a_direction_that_is_only_seen_in_the_rows(monkeypatch):
    plant(monkeypatch, effects, "brief_monotone", proved)
    assert "false direction" in failures("directions")


def test_it_catches_sql_that_selects_too_much(monkeypatch):
    plant(monkeypatch, whytree.Rule, "to_sql", lambda where: f'{where} OR "x0" IS NULL')
    assert "false SQL" in failures("SQL")


def test_it_catches_a_rule_that_loses_conditions_when_stored(monkeypatch):
    plant(monkeypatch, whytree.Rule, "to_dict", lambda x: x | {"conditions": x["conditions"][:1]})
    assert "false stored rule" in failures("stored rules")


def test_it_catches_a_misread_file(monkeypatch):
    plant(monkeypatch, forms, "cell", lambda text: text.removeprefix("-"))
    assert "false answer of the command" in failures("command")


@pytest.mark.filterwarnings("ignore")
def test_it_catches_a_row_in_two_categories():
    cases = (draw_case(np.random.default_rng(number), FORESTS) for number in range(99))
    case = next(case for case in cases if case and "group" in case.columns)
    row = case.given(case.training.head(1))
    assert Inputs.shown_by(case, row).frame["group"][0] == case.training["group"][0]
    with pytest.raises(WrongAnswerError, match="broken dummies"):
        Inputs.shown_by(case, row.assign(group_red=True, group_pink=True))


@pytest.mark.parametrize(
    ("error", "failure"), [(whytree.WhytreeError, "refusal"), (IndexError, "exception")]
)
def test_it_counts_errors_as_failures(monkeypatch, error, failure):
    def fail(*arguments, **options):
        raise error("planted")

    monkeypatch.setattr(whytree.Explainer, "rules", fail)
    assert next(failures()).startswith(failure)
