"""The fuzzer must pass sound code, and notice each kind of fault that is planted in it."""

from dataclasses import replace
from pkgutil import resolve_name

import pytest

import whytree
from tests.fuzz import kinds
from tests.fuzz.run import run_case
from whytree._engine.build import Forest

FORESTS = "RandomForestClassifier"


def failures(count=12):
    return (run_case(number, FORESTS).failure for number in range(count))


def plant_in_rules(monkeypatch, change):
    rules = whytree.Explainer.rules

    def changed(*arguments, **options):
        found = rules(*arguments, **options)
        return [replace(x, conditions=tuple(map(change, x.conditions))) for x in found]

    monkeypatch.setattr(whytree.Explainer, "rules", changed)


def test_every_path_names_a_class():
    tables = [x for x in vars(kinds).values() if isinstance(x, list)]
    listed = [x for table in tables for x in table if isinstance(x, kinds.Kind) and x.installed]
    assert len(listed) > 30
    assert all(callable(resolve_name(kind.path)) for kind in listed)


def test_a_case_is_fixed_by_its_number():
    outcome = run_case(1, FORESTS)
    assert outcome.failure is None
    assert outcome.rules > 0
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


@pytest.mark.parametrize(
    ("error", "failure"), [(whytree.WhytreeError, "refusal"), (IndexError, "exception")]
)
def test_it_counts_errors_as_failures(monkeypatch, error, failure):
    def fail(*arguments, **options):
        raise error("planted")

    monkeypatch.setattr(whytree.Explainer, "rules", fail)
    assert run_case(1, FORESTS).failure.startswith(failure)
