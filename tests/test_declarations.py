"""Signatures and flags follow from the declared options."""

import inspect
import subprocess
import sys

import pytest
import typer.main

from whytree import ConceptTree, Explainer
from whytree._cli.flags import flag_name
from whytree._cli.main import app
from whytree._methods.checks.options import CheckOptions
from whytree._methods.comparisons.options import CompareOptions
from whytree._methods.concept_tree.options import ConceptTreeOptions
from whytree._methods.difference.options import DifferenceOptions
from whytree._methods.effects.options import EffectsOptions
from whytree._methods.registry import METHODS, ROW_METHODS
from whytree._methods.segments.options import SegmentOptions
from whytree._options import Typed
from whytree._report.options import ReportOptions

CALLS = [*(method.options for method in METHODS.values()), ReportOptions]
HOW_TO_RUN = ("n_jobs", "progress")  # these change no result


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}


def defaults(kind):
    return {name: option.default for name, option in kind.declared().items()}


@pytest.mark.parametrize("kind", CALLS, ids=lambda kind: kind.call)
def test_a_signature_has_the_declared_names_and_defaults(kind):
    found = keywords(getattr(Explainer, kind.call))
    declared = defaults(kind)
    declared.pop("vary", None)  # the argument `columns` of `what_if`
    assert {name: x for name, x in found.items() if name not in HOW_TO_RUN} == declared


def test_every_call_with_keywords_declares_them():
    calls = {name: x for name, x in vars(Explainer).items() if inspect.isfunction(x)}
    with_options = {name for name, x in calls.items() if keywords(x).keys() - HOW_TO_RUN}
    assert with_options - {"__init__"} == {kind.call for kind in CALLS}


def test_a_concept_tree_has_the_declared_defaults():
    assert defaults(ConceptTreeOptions).items() <= keywords(ConceptTree).items()


@pytest.mark.parametrize("name", METHODS)
def test_an_entry_takes_its_own_options(name):
    method = METHODS[name]
    _, options, *_ = inspect.signature(method.load()).parameters.values()
    assert options.annotation is method.options


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        *(("explain", kind) for kind in ROW_METHODS.values()),
        ("effects", EffectsOptions),
        ("segments", SegmentOptions),
        ("difference", DifferenceOptions),
        ("compare", CompareOptions),
        ("report", ReportOptions),
        ("check", CheckOptions),
        ("concepts", ConceptTreeOptions),
    ],
)
def test_a_command_has_a_flag_for_each_option(command, kind):
    flags = {flag for p in typer.main.get_command(app).commands[command].params for flag in p.opts}
    names = [name for name, option in kind.declared().items() if option.typed is not Typed.OBJECT]
    assert set(map(flag_name, names)) <= flags


def test_methods_that_share_a_flag_type_it_alike():
    first = {}
    for kind in ROW_METHODS.values():
        for name, option in kind.declared().items():
            assert first.setdefault(name, option) == option


def test_declarations_load_nothing_heavy():
    code = "import sys, whytree._cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "whytree._methods.registry" in loaded
    assert not {"numpy", "pandas"} & set(loaded)


def test_an_explainer_loads_neither_templates_nor_plots():
    code = "import sys, whytree; whytree.Explainer; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "whytree._explainer" in loaded
    assert not {"jinja2", "matplotlib"} & set(loaded)
