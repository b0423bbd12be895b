from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from whytree._methods.concept_tree.options import ConceptTreeOptions
from whytree._methods.concept_tree.search import (
    Candidates,
    Trial,
    best_test,
    prune_literals,
    thresholds,
)
from whytree._methods.concept_tree.splits import Feature, Literal, MofN
from whytree._methods.concept_tree.targets import ClassTarget, change, differs

CLASSES = ClassTarget(0.05, 0.05)
FLAGS = [Feature(name, i, (False, True)) for i, name in enumerate("abcd")]
TRUTH_TABLE = np.array(list(product([0.0, 1.0], repeat=4)) * 40)


def settings(**changes):
    defaults = {
        "max_literals": 3,
        "max_required": None,
        "max_splits": 5,
        "min_sample": 100,
        "beam_width": 2,
        "significance": 0.05,
        "once_per_path": True,
        "purity_epsilon": 0.05,
        "purity_delta": 0.05,
        "validation_fraction": None,
    }
    return ConceptTreeOptions(**defaults | changes)


def as_test(candidates, trial):
    return MofN(trial.m, tuple(map(candidates.literal, trial.literals)))


def over_flags(labels):
    return Candidates(FLAGS, np.zeros(4), TRUTH_TABLE, *CLASSES.scoring(labels.astype(int)))


def mixed_candidates():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(300, 2)), rng.integers(4, size=300)])
    labels = (rows[:, 0] > 0) * 1 + (rows[:, 1] + (rows[:, 2] == 1) > rng.normal(size=300))
    rows[rng.random(300) < 0.2, 1] = np.nan
    features = [Feature("x", 0), Feature("y", 1, gaps=True), Feature("k", 2, (*"pqr", None))]
    return Candidates(features, np.zeros(3), rows, *CLASSES.scoring(labels)), rows, labels


def test_two_of_three_is_the_papers_formula_and_its_negation_the_rest():
    a, b, c = (Literal(feature, "==", True) for feature in FLAGS[:3])
    test = MofN(2, (a, b.negated(), c))
    A, B, C, _ = TRUTH_TABLE.T.astype(bool)
    expected = (A | ~B) & (A | C) & (~B | C)
    np.testing.assert_array_equal(test.holds(TRUTH_TABLE), expected)
    np.testing.assert_array_equal(test.negated().holds(TRUTH_TABLE), ~expected)


def test_significance_of_a_change():
    before, after = np.array([40, 20]), np.array([[38, 39], [5, 19]])
    statistic, freedom = change(before, after)
    assert statistic[0] == pytest.approx(9.05, abs=0.005)
    assert stats.chi2.sf(statistic[0], freedom[0]) == pytest.approx(0.011, abs=0.0005)
    assert differs(before, after, 0.05).tolist() == [True, False]
    assert not differs(before, after, 0.01).any()


def test_rows_needed_for_purity():
    assert settings().pure == 52
    assert settings(purity_epsilon=0.01, purity_delta=0.01).pure == 536


def test_no_threshold_inside_a_run_of_one_class():
    values, labels = np.array([1, 2, 3, 3, 4, np.nan, 5, 6]), np.array([0, 0, 0, 1, 1, 0, 1, 0])
    assert thresholds(values, labels).tolist() == [2.5, 3.5, 5.5]


def test_every_gain_is_the_mutual_information():
    candidates, rows, labels = mixed_candidates()
    checked = np.flatnonzero(candidates.alone >= 0)[::-3]
    trials = [Trial(1, (i,), candidates.alone[i]) for i in checked]
    trials.append(
        best_test(candidates, np.zeros(3, bool), settings(max_literals=5, significance=None))
    )
    assert len(trials) > 100
    assert len(trials[-1].literals) > 1
    for trial in trials:
        expected = mutual_info_score(labels, as_test(candidates, trial).holds(rows)) / np.log(2)
        assert trial.gain == pytest.approx(expected, abs=1e-9)


def test_a_literal_is_not_joined_by_one_that_implies_it_or_that_it_implies():
    candidates, rows, _ = mixed_candidates()
    truth = np.array([MofN(1, (candidates.literal(i),)).holds(rows) for i in range(20)])
    for other in np.flatnonzero(candidates.compatible([10])[:20]):
        assert (truth[10] & ~truth[other]).any()
        assert (truth[other] & ~truth[10]).any()
    assert candidates.compatible([10])[:20].sum() == 9


@pytest.mark.parametrize(("m", "n"), [(1, 3), (2, 3), (3, 3), (2, 4), (3, 4)])
def test_both_operators_reach_any_m_of_n(m, n):
    labels = TRUTH_TABLE[:, :n].sum(axis=1) >= m
    candidates = over_flags(labels)
    found = as_test(candidates, best_test(candidates, np.zeros(4, bool), settings(max_literals=4)))
    assert len(found.literals) == n
    assert len(set(found.holds(TRUTH_TABLE) == labels)) == 1


def test_bounds_and_spent_features_are_respected():
    candidates = over_flags(TRUTH_TABLE[:, :3].sum(axis=1) >= 2)
    nothing = np.zeros(4, bool)
    assert best_test(candidates, nothing, settings(max_required=1)).m == 1
    assert len(best_test(candidates, nothing, settings(max_literals=2)).literals) <= 2
    assert len(best_test(candidates, nothing, settings(significance=1e-200)).literals) == 1
    spent = np.array([True, False, False, False])
    found = as_test(candidates, best_test(candidates, spent, settings()))
    assert {literal.feature.name for literal in found.literals} == {"b", "c"}


def test_a_useless_literal_is_pruned():
    labels = TRUTH_TABLE[:, :2].all(axis=1)
    candidates = over_flags(labels)
    d, a, b = (2 * position + 1 for position in (3, 0, 1))
    padded = as_test(candidates, Trial(3, (d, a, b), 0)).holds(TRUTH_TABLE)
    gain = mutual_info_score(labels, padded) / np.log(2)
    assert prune_literals(candidates, Trial(3, (d, a, b), gain))[:2] == (2, (a, b))
