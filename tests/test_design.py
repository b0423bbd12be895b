"""Only the model layer knows what kind a model is, and no two classes share a name."""

import ast
from dataclasses import fields
from pathlib import Path

import pytest

import whytree
from whytree._models.ensemble import Ensemble
from whytree._models.goals import ModelClaim

PACKAGE = Path(whytree.__file__).parent
KIND_MODULES = {"whytree._models.formulas", "whytree._models.steps.front"}
KIND_CLASSES = ("Mixed", "RawSearch")  # how their names start
PRIVATE = {
    name
    for face in (Ensemble, ModelClaim)
    for name in [*vars(face), *(field.name for field in fields(face))]
    if name.startswith("_") and not name.startswith("__")
}


def looks_behind_the_face(source):
    """Yield the kind-specific names that some code uses."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            if node.attr in PRIVATE and ast.unparse(node.value) != "self":
                yield node.attr
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                modules = {node.module, f"{node.module}.{alias.name}"}
                if modules & KIND_MODULES or alias.name.startswith(KIND_CLASSES):
                    yield alias.name


def test_no_other_layer_looks_behind_the_face():
    found = [
        f"{path.relative_to(PACKAGE)}: {name}"
        for path in sorted(PACKAGE.rglob("*.py"))
        if not path.is_relative_to(PACKAGE / "_models")
        for name in looks_behind_the_face(path.read_text(encoding="utf-8"))
    ]
    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        "context.ensemble._front is None",
        "claim._mixed",
        "from whytree._models.outputs import MixedScore",
        "from whytree._models.steps.front import Front",
        "from whytree._models import formulas",
    ],
)
def test_a_look_behind_the_face_is_noticed(source):
    assert list(looks_behind_the_face(source))


def test_a_class_name_means_one_thing():
    modules = [ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")]
    names = [n.name for module in modules for n in module.body if isinstance(n, ast.ClassDef)]
    assert sorted({name for name in names if names.count(name) > 1}) == []
