"""The manual's examples run, and print what the manual says. Run this module to rewrite that."""

import contextlib
import io
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)
FINGERPRINT = re.compile(r"^Fingerprint: .*", re.M)  # a fit's last digits differ between machines


def with_fresh_output(page, folder):
    names = {"__name__": "example"}

    def run(match):
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(match[1], names)
        if match[2] is None:
            return match[0]
        return f"```python\n{match[1]}```\n\n```text\n{printed.getvalue()}```\n"

    return EXAMPLE.sub(run, page.read_text("utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path):
    fresh = with_fresh_output(page, tmp_path)
    assert FINGERPRINT.sub("", fresh) == FINGERPRINT.sub("", page.read_text("utf-8"))


def test_our_calls_in_the_table_for_shap_users_run():
    page = (ROOT / "docs" / "from-shap.md").read_text("utf-8")
    names = {}
    exec(EXAMPLE.search(page)[1], names)
    ours = " ".join(re.findall(r"^\|.*\|(.*)\|$", page, re.M))
    calls = re.findall(r"`(.*?)`", ours)
    assert calls
    for call in calls:
        eval(call, names)
    plt.close("all")


def test_the_readme_shows_the_demos_reason_and_rule():
    from whytree._cli.demo import lender

    explainer, _, _, refused, _ = lender()
    readme = PAGES[0].read_text("utf-8")
    rule = explainer.rule(refused)
    assert str(rule) in readme
    assert rule.coverage > 0
    # The reason is a picture, whose description quotes it.
    reason = str(explainer.reason(refused, noun="applicants"))
    first, second, *_ = re.findall(r"^  \d\. (.*)", reason, re.M)
    assert f"{first}; {second};" in readme


if __name__ == "__main__":
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder:
            page.write_text(with_fresh_output(page, folder), "utf-8")
