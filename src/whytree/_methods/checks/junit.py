"""A policy's results as JUnit XML, which the pages of release pipelines show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from whytree import _words as words
from whytree._render.panel import Panel

# Readers count a skipped test as passed, so an unknown check is an error.
_TAGS = {"refuted": "failure", "unknown": "error"}


def as_junit(names: Sequence[str], checks: Sequence[Panel], facts: Mapping[str, str]) -> bytes:
    """Write a test for each check. XML holds no control characters, so they become escapes."""
    statuses = Counter(check.status for check in checks)
    totals = {
        "name": "whytree check",
        "tests": str(len(checks)),
        "failures": str(statuses["refuted"]),
        "errors": str(statuses["unknown"]),
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped="0")
    properties = SubElement(suite, "properties")
    for name, text in facts.items():
        SubElement(properties, "property", name=name, value=text)
    used: set[str] = set()
    for number, (name, check) in enumerate(zip(names, checks, strict=True), 1):
        while name in used or not name:  # some readers keep only one test of each name
            name = f"{name} #{number}"
        used.add(name)
        case = SubElement(suite, "testcase", classname="policy", name=name)
        claim, *notes = map(words.name, [check.lead, *check.small_print])
        if check.status == "proved":
            outcome = SubElement(case, "system-out")
        else:
            outcome = SubElement(case, _TAGS[check.status], type=check.status, message=notes[0])
        outcome.text = "\n".join([claim, *notes])
    indent(root)
    written: bytes = tostring(root, "utf-8", xml_declaration=True)
    return written + b"\n"
