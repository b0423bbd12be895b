"""Pruned paths and shared tests, against the library's own trees."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import whytree
from tests.paths.test_display import drawn_text
from tests.paths.test_method import X, fitted, nodes_of


def splits_of(tree, row, prune):
    """Return the kept splits by place, each as its column, its side and the values after it."""
    nodes = nodes_of(tree, row)
    values = tree.tree_.value[nodes, :, 0]
    moves = np.linalg.norm(np.diff(values, axis=0), axis=1)
    places = sorted(range(len(moves)), key=moves.__getitem__)
    room = moves.sum() / 5
    while prune and moves[places[0]] <= room:
        room -= moves[places.pop(0)]
    left = tree.tree_.children_left[nodes[:-1]] == nodes[1:]
    return {
        at: (f"x{tree.tree_.feature[nodes[at]]}", "upper" if left[at] else "lower", values[at + 1])
        for at in sorted(places)
    }


@pytest.mark.parametrize("task", ["regression", "multitarget"])
@pytest.mark.parametrize("prune", [False, True])
def test_kept_and_shared_splits_follow_from_the_trees(task, prune):
    model, explainer = fitted(task)
    summaries = explainer.path_summaries(X[:5], prune=prune)
    assert any(path.cut for summary in summaries for path in summary.paths) == prune
    assert any(path.shared for summary in summaries for path in summary.paths)
    for row, summary in zip(X, summaries, strict=False):
        assert summary.prediction == explainer.path_summary(row).prediction
        assert whytree.PathSummary.from_dict(summary.to_dict()) == summary
        around = summary._surroundings
        for cluster, path in enumerate(summary.paths):
            tree = model.estimators_[path.tree]
            own = splits_of(tree, row, prune)
            assert sorted([*own, *path.cut]) == [*range(len(nodes_of(tree, row)) - 1)]
            np.testing.assert_allclose(path.prediction, tree.predict([row])[0])
            for step, (name, _, values) in zip(path.steps, own.values(), strict=True):
                assert step.condition.feature == name
                np.testing.assert_allclose(step.estimate, values)
            members = around.selected[around.clusters == cluster]
            counts = Counter()
            for member in members:
                splits = splits_of(model.estimators_[member], row, prune)
                counts.update({split[:2] for split in splits.values()})
            tests = {(*split[:2], counts[split[:2]]) for split in own.values()}
            assert set(path.shared) == {t for t in tests if t[2] > max(len(members) / 2, 1)}


def test_a_pruned_path_says_where_it_was_cut():
    table = pd.DataFrame({"age": [20, 30, 40, 50]})
    model = DecisionTreeRegressor().fit(table, [0, 2, 100, 100])
    summary = whytree.Explainer(model, table).path_summary([30], prune=True)
    lines = [" ".join(line.split()) for line in str(summary).splitlines()[4:6]]
    assert lines == ["age is at most 35 1.00", "... at the leaf 2.00"]
    short = summary.to_text(short=True)
    assert "gives 2.00 when age is at most 35; plus 1 condition not shown." in short
    for shown in (str(summary), summary._repr_html_(), " ".join(drawn_text(summary.plot()))):
        assert "... at the leaf" in shown
        assert "1 of 2 splits" in shown
    pyplot.close("all")


def test_a_missing_value_and_a_flag_have_no_side():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"flag": rng.integers(0, 2, 80), "age": rng.integers(20, 80, 80) * 1.0})
    y = 40 * table["flag"] + table["age"]
    table.loc[:9, "age"] = np.nan
    model = RandomForestRegressor(5, max_depth=2, random_state=0).fit(table, y)
    summary = whytree.Explainer(model, table).path_summary(table[:1], n_paths=1, tree_share=1.0)
    assert set(summary.paths[0].shared) == {("flag", "any", 5), ("age", "any", 5)}
    assert "Path 1 stands for 5 trees. Most have a test of " in str(summary)
