"""The paper's worked examples, and each step against a slow, obvious version."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import whytree
from whytree._methods.lionforests import reduction as clustering
from whytree._methods.lionforests.explain import frequent_subsets
from whytree._methods.lionforests.paths import Paths, Sufficiency, least_paths, votes_needed
from whytree._methods.lionforests.reduction import association_stages, least_confidences
from whytree._models.rows import read_row

PAPER_PATHS = np.array([[1, 1, 0, 1], [1, 0, 1, 1], [1, 1, 0, 1], [0, 0, 1, 1], [0, 0, 0, 1]], bool)
CUBE = pd.DataFrame(
    [[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 1]], columns=["f1", "f2", "f3"], dtype=float
)


def counting(quorum, n):
    return Sufficiency(quorum, np.empty((n, 0)), np.empty(0))


def box_tree(**ranges):
    """A tree that predicts 1 in just this box of the unit cube."""
    axes = [
        [x + side for x in ranges.get(name, ()) if x is not None for side in (-1e-4, 1e-4)] or [0.5]
        for name in CUBE
    ]
    X = pd.DataFrame(itertools.product(*axes), columns=CUBE.columns)
    inside = [X[n].between(-1 if a is None else a, b or 2) for n, (a, b) in ranges.items()]
    return DecisionTreeClassifier().fit(X.to_numpy(), np.all(inside, axis=0).astype(int))


def forest_of(*trees):
    forest = RandomForestClassifier(len(trees)).fit(CUBE, [0, 1, 0])
    forest.estimators_ = list(trees)
    return forest


def test_ranges_intersect_as_in_the_paper():
    ranges = [(None, 0.6), (0.469, 0.6), (0, 1)]
    explainer = whytree.Explainer(forest_of(*(box_tree(f1=r) for r in ranges)), CUBE)
    rule = explainer.lionforests_rule([0.5, 0.5, 0.5], steps=())
    (condition,) = rule.conditions
    assert 0.469 < condition.lower <= 0.475  # bounds are rounded inwards
    assert 0.595 <= condition.upper <= 0.6


def test_association_rules_of_the_paper():
    assert least_confidences(PAPER_PATHS) == pytest.approx([1 / 3, 1, 1 / 2, 1 / 5])
    stages = association_stages(PAPER_PATHS)
    assert stages.tolist() == [4, 3, 4, 3, 1]
    assert counting(3, 5).first_enough(np.arange(5), stages).tolist() == [1, 3, 4]


def listed_rules(tested):
    """Every association rule's confidence and antecedent, among itemsets of up to four."""

    def support(items):
        return tested[:, list(items)].all(axis=1).sum()

    columns = range(tested.shape[1])
    return [
        (support(items) / support(antecedent), antecedent)
        for size in (2, 3, 4)
        for items in itertools.combinations(columns, size)
        if 10 * support(items) >= len(tested)
        for part in range(1, size)
        for antecedent in itertools.combinations(items, part)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_shortcut_agrees_with_listing_every_rule(seed):
    assert len(listed_rules(PAPER_PATHS)) == 22
    rng = np.random.default_rng(seed)
    tested = rng.random((30 + 40 * seed, 8)) < rng.uniform(0.03, 0.9, 8)
    rules = listed_rules(tested)
    expected = [min([c for c, items in rules if i in items], default=np.inf) for i in range(8)]
    assert least_confidences(tested) == pytest.approx(expected)


def test_without_association_rules_nothing_is_dropped():
    stages = association_stages(np.eye(5, dtype=bool))
    assert len(counting(3, 5).first_enough(np.arange(5), stages)) == 5


def distances(explainer, row):
    context = explainer._context
    row = read_row(context, row)
    paths = Paths.of(context, row)
    return clustering.path_distances(context, row, paths, np.arange(len(paths.leaves)))


def test_similarity_of_two_paths():
    trees = box_tree(f1=(None, 0.6), f2=(0.5, None)), box_tree(f1=(0.2, 0.8))
    explainer = whytree.Explainer(forest_of(*trees, box_tree(f3=(0.1, None))), CUBE)
    assert 1 - distances(explainer, [0.5, 0.7, 0.5])[0, 1] == pytest.approx(0.5, abs=1e-6)


def test_similarity_of_sets_of_categories():
    X = pd.DataFrame({"c": list("pqrs")})
    model = make_pipeline(OneHotEncoder(sparse_output=False), RandomForestClassifier(3))
    model.fit(X, [0, 1, 0, 1])
    # For "p" the paths admit all but "q", all but "r", and "p" alone.
    for tree, dummy in zip(model[-1].estimators_, (1, 2, 0), strict=True):
        tree.set_params(max_features=None).fit(np.eye(4), np.eye(4, dtype=int)[dummy])
    found = distances(whytree.Explainer(model, X), {"c": "p"})
    assert 1 - found[0] == pytest.approx([1, 2 / 4, 1 / 3])


def slow_path(tree, row, X):
    """A path's interval per feature, from scikit-learn's own arrays."""
    found = {}
    for node in tree.decision_path(row[None]).indices[:-1]:
        i, cut = tree.tree_.feature[node], tree.tree_.threshold[node]
        low, high = found.get(i, (X[:, i].min(), X[:, i].max()))
        left = np.float32(row[i]) <= cut
        found[i] = (low, min(high, cut)) if left else (max(low, cut), high)
    return found


def slow_similarity(a, b, features):
    def score(i):
        if i not in a or i not in b:
            return (i in a) == (i in b)
        lows, highs = zip(a[i], b[i], strict=True)
        return max(min(highs) - max(lows), 0) / (max(highs) - min(lows))

    return np.mean([score(i) for i in features])


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    model = RandomForestClassifier(25, max_depth=3, random_state=0).fit(X, y)
    return X, model, whytree.Explainer(model, X)


@pytest.mark.parametrize("i", [0, 70, 150])
def test_distances_agree_with_the_trees(wine, i):
    X, model, explainer = wine
    paths = [slow_path(tree, X[i], X) for tree in model.estimators_]
    features = set().union(*paths)
    expected = [[1 - slow_similarity(a, b, features) for a in paths] for b in paths]
    assert distances(explainer, X[i]) == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("i", [0, 70, 150])
def test_the_unreduced_rule_is_the_intersection_of_the_voters(wine, i):
    X, model, explainer = wine
    answer = model.predict(X[[i]])[0]
    paths = [slow_path(t, X[i], X) for t in model.estimators_ if t.predict(X[[i]])[0] == answer]
    rule = explainer.lionforests_rule(X[i], steps=[], guarantee="quorum")
    assert rule.n_voters == rule.n_paths == rule.n_paths_before == len(paths)
    assert {c.position for c in rule.conditions} == set().union(*paths)
    for c in rule.conditions:
        lows, highs = zip(*(path[c.position] for path in paths if c.position in path), strict=True)
        column = X[:, c.position]
        ends = column.min() if c.lower is None else c.lower, c.upper or column.max()
        rounding = max(0.011 * column.std(), 1.0 * (column % 1 == 0).all())
        assert ends == pytest.approx((max(lows), min(highs)), abs=rounding)


@pytest.mark.parametrize("seed", range(4))
def test_k_medoids_agrees_with_a_slow_version(seed):
    rng = np.random.default_rng(seed)
    points, order = rng.random((60, 2)), rng.permutation(60)
    table = np.abs(points[:, None] - points).sum(axis=2)
    medoids = order[:4]
    for _ in range(100):
        labels = table[medoids].argmin(axis=0)
        groups = [np.flatnonzero(labels == k) for k in range(4)]
        medoids = [group[table[np.ix_(group, group)].mean(axis=1).argmin()] for group in groups]
    assert clustering.k_medoids(table, 4, order).tolist() == labels.tolist()


def test_equal_paths_share_a_cluster_and_the_largest_comes_first():
    kinds = np.array([0, 1, 1, 2, 1, 2])
    labels = clustering.k_medoids(1.0 * (kinds[:, None] != kinds), 5, np.arange(6))
    stages = clustering.cluster_stages(labels)
    assert stages.tolist() == [2, 0, 0, 1, 0, 1]
    assert counting(4, 6).first_enough(np.arange(6), stages).tolist() == [1, 2, 3, 4, 5]


def test_published_counts():
    sizes = [(3, 2), (50, 26), (100, 51), (500, 251)]
    assert [clustering.medoid_count(*size) for size in sizes] == [3, 5, 7, 35]
    assert votes_needed(np.array([45, 35, 20]), 0) == (1, 91)
    assert votes_needed(np.array([30, 30, 40]), 1) == (2, 100)
    assert least_paths(0.55, 100) == 55


def test_random_selection_keeps_each_path_with_its_own_gain():
    test = Sufficiency(2, np.array([[5], [0], [1], [0], [4]]), np.array([9]))
    assert test.last_enough(np.arange(5), np.array([0, 4, 1, 3, 2])).tolist() == [0, 2, 4]


@pytest.mark.parametrize("most", [1, 3, 40])
def test_frequent_subsets_agree_with_counting_them_all(most):
    table = np.random.default_rng(0).random((300, 6)) < [0.9, 0.8, 0.5, 0.1, 0.004, 0.7]
    labels = (0, 1, 2, 3, 4)
    sets = [s for size in range(1, 6) for s in itertools.combinations(labels, size)]
    support = {s: table[:, s].all(axis=1).mean() for s in sets}
    frequent = [s for s in sets if len(s) == 1 or support[s] >= 0.01]
    assert (
        frequent_subsets(table, labels, most) == sorted(frequent, key=lambda s: -support[s])[:most]
    )
