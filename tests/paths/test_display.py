"""Text, stored form and plots of path summaries."""

import io
import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

import whytree

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 3)), columns=["$a^$", "line\nbreak", "long name " * 30])
SCORE = X.sum(axis=1).to_numpy() + RNG.normal(size=120)
CASES = {
    "binary": (RandomForestClassifier, np.where(SCORE > 0, "$y^$", "no")),
    "multiclass": (RandomForestClassifier, SCORE.argsort().argsort() // 20),
    "multitarget": (RandomForestRegressor, np.column_stack([SCORE * 1e6, SCORE * 1e-9])),
    "constant": (RandomForestRegressor, np.full(120, 2.0**70)),
    "survival": (RandomSurvivalForest, Surv.from_arrays(SCORE < 2, np.exp(SCORE))),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def summary_of(case):
    kind, y = CASES[case]
    model = kind(n_estimators=20, random_state=0).fit(X, y)
    return whytree.Explainer(model, X).path_summary(X.iloc[0], n_paths=2, tree_share=0.8)


def drawn_text(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    return [item.get_text() for item in ax.figure.findobj(Text)]


def test_text_of_a_known_path():
    ages = pd.DataFrame({"age": [20, 21, 22, 30, 31, 40, 41, 42, 43, 44]})
    model = DecisionTreeClassifier().fit(ages, ["no"] * 3 + ["yes"] * 2 + ["no"] * 5)
    summary = whytree.Explainer(model, ages).path_summary({"age": 30})
    assert str(summary).splitlines()[:9] == [
        'The forest\'s probability of "yes" is 1.000. One path gives 1.000.',
        "",
        "Path 1 (weight 1.00, tree 0)",
        "  at the root                 0.200",
        "  age is at most 35           0.400",
        "  age is at least 27          1.000",
        "",
        "This row: age = 30.",
        "Gap to the forest 0, complexity 2 splits.",
    ]
    assert "gives 1.000 when age is from 27 to 35." in summary.to_text(short=True)


@pytest.mark.parametrize("case", CASES)
def test_the_stored_form_is_json_and_keeps_the_row_out(case):
    summary = summary_of(case)
    stored = json.loads(json.dumps(summary.to_dict(), allow_nan=False))
    assert (stored["format"], stored["version"]) == ("whytree.path_summary", 2)
    assert tuple(path["weight"] for path in stored["paths"]) == summary.weights
    assert sum(len(path["steps"]) for path in stored["paths"]) == summary.complexity
    assert (stored["curves"] is not None) == (case == "survival")
    row = summary.to_dict(include_row=True)["row"]
    assert row == {name: X.iloc[0][name] for name in row}
    assert bool(row) == (case != "constant")
    assert not any(repr(value) in json.dumps(stored) for value in row.values())
    assert hash(pickle.loads(pickle.dumps(summary))) == hash(summary)


def test_a_batch_becomes_a_frame_with_one_line_of_text():
    model = RandomForestRegressor(10, random_state=0).fit(X, SCORE)
    frame = whytree.Explainer(model, X).path_summaries(X[5:8], n_paths=1).to_frame()
    assert frame.index.tolist() == [5, 6, 7]
    np.testing.assert_array_equal(frame["model_prediction"], model.predict(X[5:8]))
    assert frame["dissimilarity"].isna().all()
    assert not frame["text"].str.contains("\n").any()


@pytest.mark.parametrize("case", CASES)
def test_plots_show_every_path(case):
    summary = summary_of(case)
    texts = drawn_text(summary.plot())
    assert sum("(weight " in text for text in texts) == len(summary.paths)
    ax = summary.plot_overview()
    assert str(len(summary.paths)) in drawn_text(ax)
    dots = sum(len(group.get_offsets()) for group in ax.child_axes[0].collections)
    assert dots == summary.n_trees + len(summary.paths)


def test_long_paths_are_cut_and_a_quantity_can_be_picked():
    summary, (_, ax) = summary_of("multiclass"), pyplot.subplots()
    assert summary.plot(ax, quantity=4, max_steps=2) is ax
    texts = drawn_text(ax)
    assert f"+ {len(summary.paths[0].steps) - 1} more splits" in texts
    assert "probability of class 4" in texts
    for options in ({"quantity": 6}, {"max_steps": 0}):
        with pytest.raises(whytree.WhytreeError, match=next(iter(options))):
            summary.plot(**options)


def test_the_survival_plot_draws_the_curves():
    summary = summary_of("survival")
    lines = {line.get_label(): line.get_ydata()[1:] for line in summary.plot_survival().lines}
    assert len(lines) == 4
    np.testing.assert_array_equal(lines["Forest"], summary.curves.forest)
    with pytest.raises(whytree.WhytreeError, match="survival forest"):
        summary_of("binary").plot_survival()


def test_the_gap_is_printed_in_the_outputs_units():
    X = np.random.default_rng(0).random((200, 2))
    model = RandomForestRegressor(20, max_depth=3, random_state=0).fit(X, 2e5 * (1 + X.sum(axis=1)))
    summary = whytree.Explainer(model, X).path_summary(X[0], n_paths=1, tree_share=1.0)
    gap = abs(summary.prediction - model.predict(X[:1])[0])
    printed = re.search(r"Gap to the forest ([\d,]+) \(([\d.]+)%\)", str(summary))
    assert float(printed[1].replace(",", "")) == round(gap) == round(1 - summary.fidelity)
    assert float(printed[2]) == pytest.approx(100 * gap / summary.model_prediction, rel=0.05)
