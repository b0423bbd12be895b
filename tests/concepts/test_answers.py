import json
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import is_regressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mutual_info_score, precision_score, r2_score, recall_score
from sklearn.tree import DecisionTreeRegressor

from whytree import ConceptTree
from whytree._methods.concept_tree.fidelity import Fidelity
from whytree._methods.concept_tree.growth import best_subtrees
from whytree._methods.concept_tree.targets import ClassTarget, NumberTarget

pytestmark = pytest.mark.filterwarnings("error")

SAMPLES = Path(__file__).parents[1] / "samples"
X, NEW = (
    pd.DataFrame(np.random.default_rng(seed).random((1200, 4)), columns=list("abcd"))
    for seed in (0, 1)
)


def rare(X):
    return np.where(X["a"] + X["b"] + X["c"] + X["d"] > 3, "leave", "stay")


@pytest.mark.parametrize(("epsilon", "delta"), [(0.05, 0.05), (0.01, 0.2), (0.3, 0.01)])
def test_purity_is_wilsons_lower_bound(epsilon, delta):
    for size in 51, 52, 300:
        for wrong in range(0, size // 2, 3):
            test = stats.binomtest(size - wrong, size, alternative="greater")
            bound = test.proportion_ci(1 - delta, "wilson").low
            answers = (np.arange(size) < wrong).astype(int)
            assert ClassTarget(epsilon, delta).is_pure(answers, 0) == (bound >= 1 - epsilon)


def test_synthetic_rows_cannot_outvote_real_ones_on_purity():
    answers = (np.arange(1000) < 10).astype(int)
    assert [ClassTarget(0.05, 0.05).is_pure(answers, real) for real in (100, 300)] == [False, True]


def test_both_purity_options_stop_splits():
    def size(**options):
        return ConceptTree(lambda X: X.a + X.b > 1, max_splits=8, **options).fit(X).tree_.n_splits

    assert size(purity_epsilon=0.01) > size(purity_epsilon=0.2) > size(purity_epsilon=0.99) == 0
    assert size(purity_epsilon=0.52, purity_delta=0.5) == 0
    assert size(purity_epsilon=0.52, purity_delta=1e-6) > 0


def test_gains_are_those_of_weighted_rows_and_of_variance():
    rng = np.random.default_rng(0)
    answers, inside = rng.integers(3, size=200), rng.random(200) < 0.3
    inside |= answers == 2
    labels, gain = ClassTarget(0.05, 0.05, {0: 3.0, 2: 2.0}).scoring(answers)
    counts = np.bincount(labels[inside])[:, None]
    copies = np.array([3, 1, 2])[answers]
    expected = mutual_info_score(answers.repeat(copies), inside.repeat(copies)) / np.log(2)
    assert gain(counts)[0] == pytest.approx(expected)
    numbers = np.array([1.0, 5.0, 40.0])[answers]
    means = np.where(inside, numbers[inside].mean(), numbers[~inside].mean())
    assert NumberTarget().scoring(numbers)[1](counts)[0] == pytest.approx(r2_score(numbers, means))


def test_the_best_subtree_of_each_size_is_found():
    rng = np.random.default_rng(0)
    nodes = [type("Node", (), {"loss": rng.random() / (1 + i)})() for i in range(15)]
    for i in range(7):
        nodes[i].children = nodes[2 * i + 1 : 2 * i + 3]
    found = best_subtrees(nodes[0], nodes[:7], 5)
    for size, (loss, splits) in enumerate(found):
        whole = [c for c in combinations(range(7), size) if all((i - 1) // 2 in c for i in c if i)]
        leaves = [{0, *(2 * i + k for i in c for k in (1, 2))} - set(c) for c in whole]
        assert loss == pytest.approx(min(sum(nodes[i].loss for i in own) for own in leaves))
        assert len(splits) == size
    assert len(found) == 6


def test_a_split_goes_where_it_mends_the_most():
    def model(X):  # the larger half has more errors, and no split helps it
        return np.where(X.a > 0.3, np.sin(1e6 * X.b) > 0, 2 + (X.c > 0.5))

    tree = ConceptTree(model, max_splits=2, max_literals=1).fit(X)
    assert [n.test.literals[0].feature.name for n in tree.tree_.nodes if n.test] == ["a", "c"]


def test_a_single_miss_is_not_rounded_to_full_fidelity():
    model = ["no"] * 9_999 + ["yes"]
    assert "100.0%" not in str(Fidelity._of(["no"] * 10_000, model, ["no", "yes"]))
    assert ": 100.0%, against 99.9%" in str(Fidelity._of(model, model, ["no", "yes"]))


def test_fidelity_stands_beside_the_commonest_answer_and_each_class():
    tree = ConceptTree(rare, max_splits=2, purity_epsilon=0.01).fit(X)
    report, ours, theirs = tree.fidelity_report(NEW), tree.predict(NEW), rare(NEW)
    assert (report.overall, report.baseline) == (np.mean(ours == theirs), np.mean(theirs == "stay"))
    for one in report.classes:
        assert one.recall == recall_score(theirs, ours, pos_label=one.label)
        assert one.precision == precision_score(theirs, ours, pos_label=one.label)
    assert tree.tree_.training_report == tree.fidelity_report(X)
    assert f'against {report.baseline:.1%} for always answering "stay"' in str(report)
    drawn = " ".join(text.get_text() for text in tree.plot().texts)
    for text in str(tree), tree.tree_._repr_html_(), drawn:
        assert "always answering" in text
        assert "the tree finds" in text
    assert json.loads(json.dumps(report.to_dict()))["baseline"] == report.baseline


def test_class_weights_find_a_rare_answer():
    def recall(weight):
        return ConceptTree(rare, class_weight=weight).fit(X).fidelity_report(NEW).classes[0].recall

    assert recall(None) < 0.6 < 0.8 < min(recall("balanced"), recall({"leave": 20}))
    assert "misses most of a rare answer" in str(ConceptTree(rare, max_splits=0).fit(X))


def test_a_threshold_and_a_probability_survive_storing():
    model = LogisticRegression().fit(X, np.where(X.a + X.b / 2 > 1, "yes", "no"))
    chances = model.predict_proba(NEW)
    cut = ConceptTree(model, decision_threshold=0.1).fit(X)
    assert cut.fidelity(NEW) == np.mean((cut.predict(NEW) == "yes") == (chances[:, 1] >= 0.1)) > 0.9
    chance = ConceptTree(model, response="probability", label="no").fit(X)
    assert (
        0.85 < chance.fidelity(NEW) == pytest.approx(r2_score(chances[:, 0], chance.predict(NEW)))
    )
    for tree in cut, chance:
        loaded = ConceptTree.from_dict(json.loads(json.dumps(tree.to_dict())), model=model)
        assert (loaded.tree_, loaded.fidelity(NEW)) == (tree.tree_, tree.fidelity(NEW))


def test_a_regressor_is_imitated_at_least_as_well_as_by_cart():
    model = LinearRegression().fit(X, 1e5 * (X.a + X.b + X.c / 2))
    tree = ConceptTree(model).fit(X)
    cart = DecisionTreeRegressor(max_leaf_nodes=6).fit(X, model.predict(X))
    assert is_regressor(tree)
    assert tree.score(NEW, model.predict(NEW)) == pytest.approx(tree.fidelity(NEW))
    assert tree.fidelity(NEW) > cart.score(NEW, model.predict(NEW))
    assert tree.tree_.training_fidelity == pytest.approx(tree.fidelity(X))
    path = tree.explain(NEW.iloc[0])
    assert (path.prediction, path.agrees) == (tree.predict(NEW)[0], None)
    assert path.to_dict()["error"] == path.error > 0
    assert "Range" in [text.get_text() for text in tree.plot().texts]


def test_a_risk_score_gets_m_of_n_tests_within_concepts():
    def risk(X):
        return 0.5 + 10 * ((X[["a", "b", "c"]] > 0.5).sum(axis=1) >= 2) + 2 * (X.d > 0.3)

    tree = ConceptTree(SimpleNamespace(predict=risk), concepts={"Signs": list("abc")}).fit(X)
    root = tree.tree_.nodes[0]
    assert (root.concept, root.test.m, len(root.test.literals)) == ("Signs", 2, 3)
    assert tree.fidelity(NEW) == pytest.approx(1)


def test_a_constant_number_is_one_leaf():
    tree = ConceptTree(lambda X: np.full(len(X), 0.1)).fit(X)
    assert (tree.tree_.n_splits, tree.fidelity(NEW), tree.predict(NEW)[0]) == (0, 1, 0.1)


@pytest.mark.parametrize("name", ["class", "number"])
def test_stored_samples_of_version_2_open_whole(name):
    sample = json.loads((SAMPLES / f"concept-tree-v2-{name}.json").read_text())
    tree = ConceptTree.from_dict(sample["stored"])
    assert tree.predict(X.head(20)).tolist() == sample["predicts"]
    assert tree.to_dict() == sample["stored"]


def test_a_tree_of_version_1_still_prints_and_draws():
    tree = ConceptTree.from_dict(
        json.loads((SAMPLES / "concept-tree-v1.json").read_text())["stored"]
    )
    assert "for always answering" in str(tree)
    assert "Fidelity" in [text.get_text() for text in tree.plot().texts]


def test_refining_moves_a_split_to_where_the_splits_below_need_it():
    # Growth halves a ramp and then one half, for an R² of 27/32. Thirds would give 8/9.
    def fidelity(**options):
        tree = ConceptTree(lambda X: X["a"], max_splits=2, max_literals=1, **options).fit(X)
        return tree.fidelity(NEW)

    assert fidelity() == pytest.approx(8 / 9, abs=0.015)
    assert fidelity(refine=False) == pytest.approx(27 / 32, abs=0.015)
