"""What programs and stored files rely on. Add to the samples; never change what is in them."""

import dataclasses
import inspect
import json
from pathlib import Path

import pandas as pd
import pytest
import typer.main

import whytree
from whytree._cli.main import app

SAMPLES = Path(__file__).parent / "samples"
ROWS = pd.DataFrame(
    {
        "age": [25, 40, 40, 70, None, 55],
        "job": ["clerk", "nurse", None, "retired", "clerk", "never seen"],
        "debt": [0.0, 12.5, 30.0, 2.0, 45.0, 20.0],
    }
)


def parameters(name, function):
    yield name
    for place, p in enumerate(inspect.signature(function).parameters.values()):
        where = f" at {place}" if p.kind == p.POSITIONAL_OR_KEYWORD else ""
        default = "" if p.default is p.empty else f"={p.default!r}"
        if p.name != "self" and not p.name.startswith("_"):
            yield f"{name}({p.name}{default}){where}"


def members(name, cls):
    is_value = dataclasses.is_dataclass(cls)
    if is_value:
        yield from (f"{name}.{f.name}" for f in dataclasses.fields(cls) if f.name[0] != "_")
    elif cls in (whytree.Explainer, whytree.ConceptTree):
        yield from parameters(name, cls)
    for owner in (base for base in cls.__mro__ if base.__module__.startswith("whytree")):
        for key in (key for key in vars(owner) if not key.startswith(("_", "set_"))):
            member = getattr(cls, key)
            yield from (
                parameters(f"{name}.{key}", member) if callable(member) else [f"{name}.{key}"]
            )


def surface():
    for name in whytree.__all__:
        found = getattr(whytree, name)
        yield name
        yield from members(name, found) if inspect.isclass(found) else parameters(name, found)
    for name in whytree.exceptions.__all__:
        for base in getattr(whytree.exceptions, name).__mro__[:-3]:  # up to Exception
            yield f"exceptions.{name} is caught as {base.__name__}"
    for name in whytree.results.__all__:
        yield f"results.{name}"
        if name not in whytree.__all__:
            yield from members(f"results.{name}", getattr(whytree.results, name))
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"whytree {name} {flag}" for p in command.params for flag in p.opts)


def test_names_arguments_and_flags():
    promised = set((SAMPLES / "public.txt").read_text().splitlines())
    assert sorted(promised - set(surface())) == [], "released names must keep working"
    assert sorted(set(surface()) - promised) == [], "list a new public name in public.txt"


def test_every_exported_result_is_in_the_results_module():
    for name in whytree.__all__:
        found = getattr(whytree, name)
        if dataclasses.is_dataclass(found) or found is whytree.Batch:
            assert getattr(whytree.results, name) is found


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("rule-*.json")), ids=lambda path: path.stem)
def test_stored_rules_open_whole(path):
    sample = json.loads(path.read_text())
    rule = whytree.Rule.from_dict(sample["stored"])
    assert type(rule).__name__ == sample["type"]
    assert rule.covers(ROWS).tolist() == sample["covers"]
    assert rule.to_dict(include_row=sample["include_row"]) == sample["stored"]


def test_a_stored_concept_tree_opens_whole():
    sample = json.loads((SAMPLES / "concept-tree-v1.json").read_text())
    tree = whytree.ConceptTree.from_dict(sample["stored"])
    assert tree.predict(ROWS).tolist() == sample["predicts"]
    assert tree.to_dict() == sample["stored"]
