"""The compiled PCA and K-means against scikit-learn's."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from whytree._methods.paths.search import cluster, principal_scores, random_draws


def scores_of(X, count):
    return principal_scores(np.ascontiguousarray(X.T), count).T


def clusters_of(X, k, seed=0):
    return cluster(np.ascontiguousarray(X.T, float), random_draws(k, seed))


def centres_of(X, labels):
    return np.array([X[labels == c].mean(axis=0) for c in range(labels.max() + 1)])


@pytest.mark.parametrize("shape", [(80, 30), (20, 200), (12, 12), (50, 5), (7, 6)])
def test_scores_are_scikit_learns_up_to_sign(shape):
    X = np.random.default_rng(0).exponential(size=shape)
    ours, theirs = scores_of(X, 5), PCA(5, svd_solver="full").fit_transform(X)
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=1e-9)


@pytest.mark.parametrize("width", [3, 40])
def test_absent_components_are_zero_and_equal_points_stay_equal(width):
    X = np.random.default_rng(1).random((3, width))[[0, 1, 2, 0, 1, 2, 0]]
    scores = scores_of(X, 5)
    assert scores[:, :2].all()
    assert not scores[:, 2:].any()
    assert (scores[:4] == scores[3:]).all()


@pytest.mark.parametrize("k", [1, 2, 3, 6])
def test_clear_clusters_are_scikit_learns(k):
    X, _ = make_blobs(90, 8, centers=k, random_state=k)
    theirs = KMeans(k, n_init=10, random_state=0).fit(X)
    assert adjusted_rand_score(clusters_of(X, k).labels, theirs.labels_) == 1


def test_unclear_clusters_are_settled_and_as_tight_as_scikit_learns():
    rng, ratios = np.random.default_rng(2), []
    for seed in range(40):
        X, k = rng.exponential(size=(rng.integers(20, 80), rng.integers(2, 12))), 2 + seed % 3
        labels, sizes, representatives = clusters_of(X, k, seed)
        centres = centres_of(X, labels)
        assert (KMeans(k, init=centres, n_init=1).fit(X).labels_ == labels).all()
        assert (sizes == np.bincount(labels)).all()
        distances = ((X - centres[labels]) ** 2).sum(axis=1)
        for c, chosen in enumerate(representatives):
            assert labels[chosen] == c
            assert distances[chosen] == pytest.approx(distances[labels == c].min())
        ratios.append(distances.sum() / KMeans(k, n_init=10, random_state=seed).fit(X).inertia_)
    assert np.mean(ratios) < 1.005
    assert max(ratios) < 1.1


def test_there_are_no_more_clusters_than_distinct_points():
    found = clusters_of(np.array([[0.1, 0.7], [0.3, 0.2]])[[1, 0, 1, 1, 0]], 4)
    assert sorted(zip(found.representatives, found.sizes, strict=True)) == [(0, 3), (1, 2)]
    assert clusters_of(np.empty((5, 0)), 3).sizes.tolist() == [5]


def test_a_tie_for_representative_goes_to_the_first():
    for X in np.random.default_rng(3).random((50, 2, 4)):
        assert clusters_of(X, 1).representatives.tolist() == [0]
