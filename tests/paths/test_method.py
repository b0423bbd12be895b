"""Path summaries against the library's own trees, and a slow version of the method."""

from itertools import product

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_regression
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

import whytree
from tests import brute
from whytree._methods.paths.summary import dissimilarity, path_vectors, paths_of
from whytree._models.rows import read_row

X, Y = make_regression(150, 7, n_targets=3, noise=20, random_state=0)
TIMES = Surv.from_arrays(Y[:, 1] > -60, np.argsort(np.argsort(Y[:, 0])) // 3 + 1.0)
SMALL = {"n_estimators": 30, "min_samples_leaf": 4, "random_state": 0}
TASKS = {
    "binary": (RandomForestClassifier, np.where(Y[:, 0] > 0, "yes", "no")),
    "multiclass": (ExtraTreesClassifier, np.digitize(Y[:, 0], [-50, 50])),
    "multilabel": (RandomForestClassifier, (Y > 0).astype(int)),
    "regression": (RandomForestRegressor, Y[:, 0]),
    "multitarget": (RandomForestRegressor, Y),
    "survival": (RandomSurvivalForest, TIMES),
}


def fitted(task, **options):
    kind, y = TASKS[task]
    model = kind(**SMALL, **options).fit(X, y)
    return model, whytree.Explainer(model, X)


def estimate(model, row):
    if not hasattr(model, "predict_proba"):
        return model.predict([row]).ravel()
    found = model.predict_proba([row])
    if isinstance(found, list):
        return np.array([part[0, 1] for part in found])
    return found[0, 1:] if found.shape[1] == 2 else found[0]


def nodes_of(tree, row):
    return tree.decision_path(np.array([row], np.float32)).indices


def vector_of(tree, row, vectors="weighted", vectors_of="path"):
    nodes, vector = tree.tree_, np.zeros(len(row))
    for node in nodes_of(tree, row) if vectors_of == "path" else range(nodes.node_count):
        if nodes.children_left[node] >= 0:
            share = nodes.n_node_samples[node] / nodes.n_node_samples[0]
            vector[nodes.feature[node]] += share if vectors == "weighted" else 1
    return vector


def slow_points(model, row, count, n_dimensions, **kind):
    errors = [np.linalg.norm(estimate(t, row) - estimate(model, row)) for t in model.estimators_]
    selected = np.argsort(errors, kind="stable")[:count]
    points = np.array([vector_of(model.estimators_[t], row, **kind) for t in selected])
    return selected, PCA(n_dimensions).fit_transform(points) if n_dimensions else points


@pytest.mark.parametrize("task", TASKS)
def test_every_figure_follows_from_the_librarys_trees(task):
    model, explainer = fitted(task)
    for row, summary in zip(X, explainer.path_summaries(X[:6]), strict=False):
        trees = [model.estimators_[path.tree] for path in summary.paths]
        each, forest = np.array([estimate(tree, row) for tree in trees]), estimate(model, row)
        np.testing.assert_allclose(np.ravel([p.prediction for p in summary.paths]), each.ravel())
        np.testing.assert_allclose(summary.model_prediction, forest)
        np.testing.assert_allclose(summary.prediction, summary.weights @ each)
        assert isinstance(summary.prediction, float if len(forest) == 1 else tuple)
        assert sum(summary.weights) == pytest.approx(1)
        assert list(summary.weights) == sorted(summary.weights, reverse=True)
        assert summary.fidelity == pytest.approx(
            1 - np.linalg.norm(summary.weights @ each - forest)
        )
        assert summary.complexity == sum(len(nodes_of(tree, row)) - 1 for tree in trees)
        expected = dissimilarity(np.array([vector_of(tree, row) for tree in trees]))
        assert summary.dissimilarity == pytest.approx(expected)


@pytest.mark.parametrize("vectors", ["weighted", "simple"])
@pytest.mark.parametrize("vectors_of", ["path", "tree"])
@pytest.mark.parametrize("n_dimensions", [2, None])
def test_one_setting_agrees_with_a_slow_version(vectors, vectors_of, n_dimensions):
    model, explainer = fitted("multitarget")
    kind = {"vectors": vectors, "vectors_of": vectors_of}
    for row, k in zip(X, (1, 2, 3), strict=False):
        summary = explainer.path_summary(
            row, n_paths=k, n_dimensions=n_dimensions, tree_share=0.55, **kind
        )
        selected, points = slow_points(model, row, 17, n_dimensions, **kind)  # 16.5 rounds up
        labels = summary._surroundings.clusters
        assert (summary._surroundings.selected == selected).all()
        inertia = 0
        for c, path in enumerate(summary.paths):
            members = points[labels == c]
            distances = ((members - members.mean(axis=0)) ** 2).sum(axis=1)
            assert path.tree == selected[labels == c][distances.round(9).argmin()]
            assert path.weight == len(members) / 17
            inertia += distances.sum()
        assert inertia <= 1.1 * KMeans(k, n_init=10, random_state=0).fit(points).inertia_


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_the_search_keeps_the_first_of_the_best_settings(task):
    _, explainer = fitted(task)
    for row in X[:8]:
        tried = [
            explainer.path_summary(row, n_paths=k, n_dimensions=d, tree_share=share)
            for k, d, share in product((1, 2, 3), (2, 5, None), (0.2, 0.5, 0.8))
        ]
        best = max(summary.fidelity for summary in tried)
        first = next(summary for summary in tried if summary.fidelity > best - 1e-12)
        assert explainer.path_summary(row) == first
        assert explainer.path_summary(row, n_paths=[3, 1, 2], n_dimensions=[None, 5, 2]) == first


def test_vectors_of_a_known_path():
    # The row passes splits on columns 0, 2 and 0, at nodes of 100, 60 and 15 rows.
    groups = [
        [9, 0, 0, 1000],
        [9, 0, 1, 1000],
        [0, 0, 1, 100],
        [1, 0, 1, 100],
        [1, 0, 0, 10],
        [0, 0, 0, 0],
    ]
    table = np.repeat(np.array(groups, float), [20, 20, 25, 20, 10, 5], axis=0)
    model = DecisionTreeRegressor().fit(table[:, :3], table[:, 3])
    context = whytree.Explainer(model, table[:, :3])._context
    nodes = paths_of(context.ensemble.trees, read_row(context, [0, 0, 0]).point)
    assert path_vectors(context.ensemble, nodes, False).tolist() == [[2, 0, 1]]
    np.testing.assert_allclose(path_vectors(context.ensemble, nodes, True), [[1.15, 0, 0.6]])


def test_dissimilarity_of_known_vectors():
    a, b, zero = [1.15, 0, 0.6], [1, 0.5, 0], [0, 0, 0]
    assert dissimilarity(np.array([a, b])) == pytest.approx(1 - 1 / 2.25)
    assert dissimilarity(np.array([a, b, a])) == pytest.approx(2 / 3 * (1 - 1 / 2.25))
    assert dissimilarity(np.array([zero, zero])) == 0
    assert dissimilarity(np.array([a])) is None


@pytest.mark.parametrize("impute", [False, True])
def test_conditions_select_the_rows_of_each_node_through_a_pipeline(impute):
    rng = np.random.default_rng(0)
    table = brute.small_table(rng, 120)
    numbers = make_pipeline(*[SimpleImputer()] * impute, StandardScaler())
    steps = make_column_transformer(
        (numbers, ["a", "b"]), (OneHotEncoder(), ["c"]), sparse_threshold=0
    )
    model = make_pipeline(steps, RandomForestRegressor(12, random_state=0))
    model.fit(table, brute.noisy_score(rng, table))
    encoded, repeats = steps.transform(table), 0
    for i, summary in enumerate(whytree.Explainer(model, table).path_summaries(table[:25])):
        for path in summary.paths:
            tree = model[-1].estimators_[path.tree]
            visits = tree.decision_path(encoded).toarray().astype(bool)
            nodes, tests = np.flatnonzero(visits[i]), [step.condition for step in path.steps]
            running = [path.baseline, *(step.estimate for step in path.steps)]
            assert running == tree.tree_.value[nodes].ravel().tolist()
            for depth, node in enumerate(nodes):
                inside = brute.meets(tests[:depth], table)
                assert inside[i]
                assert not (inside & ~visits[:, node]).any()
                # A range cannot also admit numbers when it is the imputed value that passes.
                assert impute or (inside == visits[:, node]).all()
            assert (brute.meets(path.conditions, table) == inside).all()
            assert [c.feature for c in path.conditions] == [
                *dict.fromkeys(c.feature for c in tests)
            ]
            repeats += len(tests) - len(path.conditions)
    assert repeats > 20


def test_missing_is_mentioned_only_if_the_row_or_the_background_has_it():
    model, explainer = fitted("regression")
    assert "missing" not in str(explainer.path_summary(X[0]))
    summary = explainer.path_summary(np.full(7, np.nan))
    assert all(step.condition.missing for path in summary.paths for step in path.steps)
    assert summary.model_prediction == model.predict(np.full((1, 7), np.nan))[0]


def test_a_row_gets_the_same_summary_alone_and_on_threads():
    model, explainer = fitted("regression")
    batch = explainer.path_summaries(X[:20], n_jobs=2)
    fresh = whytree.Explainer(model, X)
    assert [fresh.path_summary(row) for row in X[19::-1]] == list(batch)[::-1]
    assert whytree.Explainer(model, X, random_state=1).path_summaries(X[:20]) != batch


def test_output_and_label_pick_one_quantity():
    model, explainer = fitted("multitarget")
    assert explainer.path_summary(X[0], output=2).model_prediction == model.predict(X[:1])[0, 2]
    model, explainer = fitted("multiclass")
    assert (
        explainer.path_summary(X[0], label=0).model_prediction == model.predict_proba(X[:1])[0, 0]
    )


def test_a_label_that_is_constant_in_training():
    labels = np.column_stack([Y[:, 0] > 0, np.zeros(len(X)), np.ones(len(X))]).astype(int)
    model = RandomForestClassifier(**SMALL).fit(X, labels)
    summary = whytree.Explainer(model, X).path_summary(X[0])
    assert summary.model_prediction == (model.predict_proba(X[:1])[0][0, 1], 0, 1)
    assert [quantity.label for quantity in summary.quantities] == [1, 1, 1]


def test_trees_without_splits_give_one_empty_path():
    model = RandomForestRegressor(5, min_samples_split=999, random_state=0).fit(X, Y[:, 0])
    summary = whytree.Explainer(model, X).path_summary(X[0], n_paths=3, tree_share=1)
    assert (summary.weights, summary.complexity, summary.dissimilarity) == ((1,), 0, None)
    assert summary.prediction == summary.paths[0].baseline


def test_survival_curves_are_the_librarys():
    model, explainer = fitted("survival")
    summary = explainer.path_summary(X[0], n_paths=3)
    models = [model, *(model.estimators_[path.tree] for path in summary.paths)]
    forest, *each = (m.predict_survival_function(X[:1], return_array=True)[0] for m in models)
    np.testing.assert_array_equal(summary.curves.times, model.unique_times_)
    np.testing.assert_allclose(summary.curves.forest, forest)
    np.testing.assert_allclose(summary.curves.paths, each)
    np.testing.assert_allclose(summary.curves.weighted, np.dot(summary.weights, each))
    at = explainer.path_summary(X[0], survival_time=25.5).model_prediction
    assert at == pytest.approx(model.predict_survival_function(X[:1])[0](25.5))
    assert fitted("survival", low_memory=True)[1].path_summary(X[0]).curves is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_paths": 0}, "n_paths must be a whole number"),
        ({"n_paths": []}, "at least one value"),
        ({"n_paths": None}, "n_paths must be a whole number"),
        ({"n_dimensions": [2, 1.5]}, "n_dimensions must be a whole number"),
        ({"tree_share": 20}, "share, above 0 and at most 1"),
        ({"tree_share": "all"}, "finite number"),
        ({"vectors": "heavy"}, "vectors must be one of"),
        ({"vectors_of": "forest"}, "vectors_of must be one of"),
        ({"label": 1}, "for classifiers"),
        ({"output": 1}, "output must be"),
        ({"survival_time": 3}, "survival forest"),
        ({"effort": "fast"}, "no option 'effort'"),
    ],
)
def test_bad_options_are_refused_even_without_rows(options, message):
    with pytest.raises(whytree.WhytreeError, match=message):
        fitted("regression")[1].path_summaries(X[:0], **options)


def test_a_boosted_model_is_pointed_to_rule():
    model = GradientBoostingRegressor(n_estimators=3).fit(X, Y[:, 0])
    with pytest.raises(whytree.WhytreeError, match="Use rule instead"):
        whytree.Explainer(model, X).path_summary(X[0])


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_a_calibrated_forest_is_refused(method):
    forest = RandomForestClassifier(**SMALL)
    model = CalibratedClassifierCV(forest, method=method, cv=2, ensemble=False)
    explainer = whytree.Explainer(model.fit(X, Y[:, 0] > 0), X)
    with pytest.raises(whytree.WhytreeError, match="Explain the forest inside it"):
        explainer.path_summary(X[0])
