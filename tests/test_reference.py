"""docs/reference.md is what the docstrings say, and their examples run. Run this to rewrite it."""

import doctest
import inspect
import re
from pathlib import Path

import pytest
from docstring_parser import numpydoc

import whytree

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
HEAD = """\
# API reference

Generated from the docstrings by `python -m tests.test_reference`. Edit those, not this page.
"""


def exported(module):
    return {name: getattr(module, name) for name in module.__all__}


RESULTS, ERRORS = exported(whytree.results), exported(whytree.exceptions)
CALLS = {name: x for name, x in exported(whytree).items() if name not in RESULTS | ERRORS}
MODULES = {"whytree": CALLS, "whytree.results": RESULTS, "whytree.exceptions": ERRORS}
PUBLIC = CALLS | RESULTS | ERRORS


def members(thing):
    """Return a class's public methods and properties, except those that a public base lists."""
    found = {}
    for owner in getattr(thing, "__mro__", ()):
        if owner is not thing and owner in PUBLIC.values():
            break
        if owner.__module__.startswith("whytree"):
            for name in vars(owner):
                member = getattr(thing, name, None)
                is_ours = inspect.isroutine(member) or isinstance(member, property)
                if is_ours and not name.startswith(("_", "set_")):  # scikit-learn adds set_*
                    found.setdefault(name, member)
    return found


def parsed(thing):
    return numpydoc.parse(inspect.getdoc(thing))


def entries(thing, kind):
    return [entry for entry in parsed(thing).params if entry.args[0] == kind]


def signature(name, function, width=None):
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    text = f"{name}{inspect.Signature(bare)}".replace("'", '"')
    if width is None:
        return text
    lines = [""]
    for part in re.split(r"(?<=,)(?= \*| \w+=)", text):
        if lines[-1] and len(lines[-1] + part) > width:
            lines.append("   ")
        lines[-1] += part
    return "\n".join(lines)


def prose(text):
    return " ".join((text or "").replace("``", "`").split())


def linked(kind):
    """Link the public classes that a type names. `Path` alone is ours, and `pathlib.Path` not."""
    return re.sub(
        rf"(?<![\w.])({'|'.join(PUBLIC)})\b", lambda m: f"[{m[0]}](#{m[0].lower()})", kind
    )


def item(names, kind, text):
    kind = f" ({linked(kind)})" if kind and kind != "optional" else ""
    return f"- {names}{kind}" + (f": {prose(text)}" if text else "")


def items(thing, kind):
    return [
        item("`" + entry.arg_name.replace(", ", "`, `") + "`", entry.type_name, entry.description)
        for entry in entries(thing, kind)
    ]


def description(thing):
    doc = parsed(thing)
    paragraphs = [doc.short_description, *(doc.long_description or "").split("\n\n")]
    return " ".join(prose(text) for text in paragraphs if text)


def listed(title, lines):
    return [f"{title}:", "\n".join(lines)] if lines else []


def blocks(name, thing, level):
    """Yield the paragraphs for a class or a function, and then for each method that needs some."""
    doc = parsed(thing)
    yield f"{'#' * level} {name}"
    if name not in RESULTS | ERRORS:
        yield f"```py\n{signature(name.rpartition('.')[2], thing, 100)}\n```"
    yield description(thing)
    bases = [
        base.__name__
        for base in getattr(thing, "__bases__", ())
        if base in PUBLIC.values() or issubclass(base, Exception)
    ]
    if bases:
        yield f"Derives from {linked(' and '.join(bases))}."
    if parameters := items(thing, "param"):
        yield "\n".join(parameters)
    if doc.returns:
        yield f"Returns {linked(doc.returns.type_name)}. {prose(doc.returns.description)}".strip()

    attributes, brief, links, full = items(thing, "attribute"), [], [], {}
    for key, member in members(thing).items():
        if isinstance(member, property):
            attributes.append(item(f"`{key}`", None, description(member)))
        elif key in vars(thing) and (parsed(member).params or parsed(member).examples):
            full[f"{name}.{key}"] = member
            links.append(f"[`{key}`](#{name.lower()}{key})")
        else:
            brief.append(item(f"`{signature(key, member)}`", None, description(member)))
    yield from listed("Attributes", attributes)
    if doc.examples:
        parts = [part for x in doc.examples for part in (x.snippet, x.description) if part]
        yield "\n".join(["```pycon", *parts, "```"])
    yield from listed("Methods", [*brief, f"- Below: {', '.join(links)}"] if links else brief)
    for key, member in full.items():
        yield from blocks(key, member, level + 1)


def page():
    index = [f"- `{module}`: {linked(', '.join(names))}" for module, names in MODULES.items()]
    parts = [HEAD.strip(), "\n".join(index)]
    for module, names in MODULES.items():
        parts.append(f"## Module {module}")
        for name in sorted(names, key=lambda name: name != "Explainer"):
            parts += blocks(name, names[name], 3)
    return "\n\n".join(parts) + "\n"


DOCUMENTED = PUBLIC | {
    f"{name}.{key}": member for name, x in PUBLIC.items() for key, member in members(x).items()
}


def test_the_page_is_up_to_date():
    assert PAGE.read_text("utf-8") == page(), "run python -m tests.test_reference"


def test_documented_parameters_are_the_signatures():
    for name, thing in DOCUMENTED.items():
        if name in CALLS or inspect.isroutine(thing):
            documented = re.findall(r"\w+", " ".join(x.arg_name for x in entries(thing, "param")))
            taken = [key for key in inspect.signature(thing).parameters if key != "self"]
            assert sorted(documented) == sorted(taken), name


def run_example(name, names):
    text = inspect.getdoc(DOCUMENTED[name])
    test = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test, clear_globs=False).failed == 0
    return test.globs


@pytest.fixture(scope="module")
def first_example():
    return run_example("Explainer", {})


@pytest.mark.parametrize("name", [name for name, x in DOCUMENTED.items() if parsed(x).examples])
def test_examples(name, first_example, tmp_path, monkeypatch):
    """Every other example may continue that of `Explainer`."""
    monkeypatch.chdir(tmp_path)
    run_example(name, first_example)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
