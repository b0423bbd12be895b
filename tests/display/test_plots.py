import io
from dataclasses import replace
from itertools import combinations

import matplotlib
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

from tests.display import awkward
from whytree import Condition, Explainer, Rule
from whytree._columns.observed import ColumnView, Distribution
from whytree._methods.checks.checklist import Check, CheckResults
from whytree._render import style
from whytree._render.charts import framed
from whytree._render.panel import Panel

KINDS = ["rule", "estimated", "lionforests", "proved verdict", "refuted verdict"]
KINDS += ["counterfactual", "impossible", "rules", "counterfactuals", "summaries", "empty batch"]


def said(ax):
    return " ".join(text.get_text() for text in ax.texts)


def assert_legible(ax):
    ax.figure.canvas.draw()
    boxes = [(t.get_text(), t.get_window_extent()) for t in ax.texts if t.get_text().strip()]
    assert boxes
    for text, box in boxes:
        assert ax.bbox.contains(*box.min), text
        assert ax.bbox.contains(*box.max), text
    shrunk = [(text, box.padded(-1)) for text, box in boxes]
    assert [(a[0], b[0]) for a, b in combinations(shrunk, 2) if a[1].overlaps(b[1])] == []


@pytest.mark.parametrize("kind", KINDS)
def test_no_text_is_clipped_or_overlaps(results, kind):
    before = dict(matplotlib.rcParams)
    assert_legible(results[kind].plot())
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize("n", [0, 1, 25])
def test_long_rules_and_long_names_stay_legible(results, n):
    background = Distribution((0.0, 1e12, 2e12), (), (5, 1), 0)
    names = [f"{i} " + "a_very_long_name_" * (i % 12) for i in range(n)]
    lows = [2e12 * i / 25 + 1 for i in range(n)]
    conditions = [Condition(name, low, low + 2) for name, low in zip(names, lows, strict=True)]
    views = [ColumnView(c.feature, c.lower + 1, background) for c in conditions]
    ax = replace(results["rule"], conditions=tuple(conditions), _views=tuple(views)).plot()
    assert_legible(ax)
    assert min(text.get_fontsize() for text in ax.texts) == pytest.approx(style.TINY, abs=1.1)


def test_the_users_axes_are_used(results):
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 4))
    assert results["rule"].plot(left) is left
    assert_legible(left)
    assert not right.texts
    assert pyplot.get_fignums() == [figure.number]


def test_names_stay_text(results):
    ax = results["refuted verdict"].plot()
    ax.figure.savefig(io.BytesIO(), format="svg")  # neither "$x^$" nor "$\y$" is valid mathtext
    assert set(awkward.CATEGORIES[:3]) <= {text.get_text() for text in ax.texts}


@pytest.mark.parametrize("kind", ["estimated", "refuted verdict", "unknown", "refuted"])
def test_only_a_proof_looks_like_one(results, kind):
    result = results[kind] if kind in results else replace(results["lionforests"], status=kind)
    proved, other = results["rule"].plot(), result.plot()
    for sign in "PROVED", "Proved", "proved range", "whenever":
        assert sign in said(proved)
        assert sign not in said(other).replace("Proved instead:", "")  # which is another claim
    assert result.status.upper() in said(other)
    for ax, blue in (proved, True), (other, False):
        assert (style.BLUE in {to_hex(patch.get_edgecolor()) for patch in ax.patches}) is blue


def test_a_loaded_rule_draws_its_ranges_alone(results):
    rule = results["rule"]
    bare, full = (Rule.from_dict(rule.to_dict(include_row=row)).plot() for row in (False, True))
    assert_legible(bare)
    assert "this row" not in said(bare)
    assert "this row" in said(full)
    assert said(full) == said(rule.plot())


def test_a_long_policy_draws_its_failures_and_counts_the_rest(results):
    checks = [Check(f"Check {i}", results["proved verdict"]) for i in range(31)]
    checks.append(Check("The last", results["refuted verdict"]))
    drawn = said(CheckResults(checks=tuple(checks), fingerprint="").plot())
    assert drawn.index("The last.") < drawn.index("Check 0.")
    assert "Check 29." not in drawn
    assert "And 2 more." in drawn


def test_a_caption_is_wrapped_by_its_width_and_not_by_its_letters():
    wide = "WWW 88,888 MMM " * 20
    ax = framed(Panel(title=wide, notes=[wide]), None)
    ax.figure.canvas.draw()
    assert ax.get_tightbbox().x1 <= ax.figure.bbox.x1


def test_a_batch_of_changes_is_drawn_under_the_names_of_the_classes(fitted):
    model, X, _ = fitted
    explainer = Explainer(model, X, class_names=["first", "second"])
    drawn = {text.get_text() for text in explainer.counterfactuals(X.head(3)).plot().texts}
    assert drawn & {"first", "second"}
