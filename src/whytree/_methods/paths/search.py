"""Pre-select, project and cluster for every setting of a grid, and keep the most faithful.

Arrays of points hold one point per column. That lets the inner loops run over points, where they
vectorise without fastmath.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from whytree._engine.jit import allocating_kernel, inline, int64, kernel, step

_NULL = 1e-12  # a component with less than this share of the first one's variance is rounding
_STARTS = 10  # of k-means
_ROUNDS = 300  # of each start, at most
_TIE = 1e-9  # squared distances this close, relatively, differ only by rounding
_SAME = 1e-20  # points whose squared distances add up to less than this coincide
_GAIN = 1e-12  # a later setting must be better by this much, so that rounding adds no path


@allocating_kernel
def principal_scores(points: np.ndarray, count: int) -> np.ndarray:
    """Project points on their first principal components.

    Components that do not exist are 0, and equal points get equal scores.
    """
    width, n = points.shape
    centred = np.empty((width, n))
    for j in range(width):
        mean = 0.0
        for i in range(n):
            mean += points[j, i]
        for i in range(n):
            centred[j, i] = points[j, i] - mean / n
    # The two products have the same eigenvalues, so take the smaller.
    variances, vectors = np.linalg.eigh(centred @ centred.T if width <= n else centred.T @ centred)
    scores = np.zeros((count, n))
    last = len(variances) - 1
    for c in range(min(count, last + 1)):
        if variances[last - c] <= _NULL * variances[last]:
            break
        for j in range(width):
            if width <= n:
                loading = vectors[j, last - c]
            else:
                loading = 0.0
                for i in range(n):
                    loading += centred[j, i] * vectors[i, last - c]
                loading /= np.sqrt(variances[last - c])
            for i in range(n):
                scores[c, i] += loading * centred[j, i]
    return scores


class Clusters(NamedTuple):
    """A partition of the points."""

    labels: np.ndarray  # (points)
    sizes: np.ndarray  # (clusters)
    representatives: np.ndarray  # (clusters) the member nearest the centre; the first on a tie


class _Lloyd(NamedTuple):
    """The state of one k-means run."""

    labels: np.ndarray  # (points)
    sizes: np.ndarray  # (k)
    sums: np.ndarray  # (k, width) of the members
    distances: np.ndarray  # (k, points) squared, to each centre
    nearest: np.ndarray  # (points) squared distance to the nearest seed


def random_draws(k: int, random_state: int) -> np.ndarray:
    """Return all the random numbers that a clustering needs, so that no row can affect another."""
    tries = 2 + int(math.log(k))  # per seed, as Arthur and Vassilvitskii suggest
    return np.random.default_rng(random_state).random((_STARTS if k > 1 else 1, k, tries))


def cluster(points: np.ndarray, draws: np.ndarray) -> Clusters:
    """Return the best of several k-means runs. Too few distinct points give fewer clusters."""
    width, n = points.shape
    k = draws.shape[1]
    found = Clusters(np.empty(n, np.int64), np.empty(k, np.int64), np.empty(k, np.int64))
    work = np.empty(n, np.int64), found.sizes, np.empty((k, width)), np.empty((k, n)), np.empty(n)
    count = _cluster(points, draws, _Lloyd(*work), found.labels, found.representatives)
    return Clusters(found.labels, found.sizes[:count], found.representatives[:count])


@kernel
def _cluster(
    points: np.ndarray, draws: np.ndarray, work: _Lloyd, best: np.ndarray, chosen: np.ndarray
) -> int:
    least = np.inf
    count = int64(0)
    for start in range(len(draws)):
        k = _seed(points, draws[start], work)
        inertia = _settle(points, k, work)
        if inertia < least * (1 - _TIE):
            least = inertia
            count = k
            for i in range(len(best)):
                best[i] = work.labels[i]
    _clear(work)
    for i in range(len(best)):
        _move(points, i, best[i], work)
    _measure(points, count, work)
    for c in range(count):
        least = np.inf
        for i in range(len(best)):
            if best[i] == c and work.distances[c, i] < least * (1 - _TIE) - _SAME:
                least = work.distances[c, i]
                chosen[c] = i
    return count


@step
def _seed(points: np.ndarray, draws: np.ndarray, work: _Lloyd) -> int:
    """Pick seeds by k-means++, leave the distances to them in `work`, and count them."""
    n = points.shape[1]
    nearest = work.nearest
    potential = np.inf
    for i in range(n):
        nearest[i] = np.inf
    for c in range(len(draws)):
        if potential <= _SAME:
            return c
        seed = int64(draws[0, 0] * n)
        least = np.inf
        for trial in range(draws.shape[1] if c else 0):
            candidate = _weighted_choice(nearest, draws[c, trial] * potential)
            left = _potential(points, candidate, nearest, work.distances[c])
            if left < least:
                seed = candidate
                least = left
        potential = _potential(points, seed, nearest, work.distances[c])
        for i in range(n):
            nearest[i] = min(nearest[i], work.distances[c, i])
    return len(draws)


@inline
def _weighted_choice(weights: np.ndarray, target: float) -> int:
    chosen = 0
    total = 0.0
    for i in range(len(weights)):
        if weights[i] > 0 and total <= target:
            chosen = i
        total += weights[i]
    return chosen


@step
def _potential(points: np.ndarray, seed: int, nearest: np.ndarray, distances: np.ndarray) -> float:
    """Fill in the distances to a new seed, and add up those to the nearest seeds."""
    _distances(points, points[:, seed], 1.0, distances)
    total = 0.0
    for i in range(len(distances)):
        total += min(nearest[i], distances[i])
    return total


@inline
def _distances(points: np.ndarray, sums: np.ndarray, size: float, distances: np.ndarray) -> None:
    for i in range(len(distances)):
        distances[i] = 0.0
    for j in range(len(points)):
        centre = sums[j] / size
        for i in range(len(distances)):
            gap = points[j, i] - centre
            distances[i] += gap * gap


@step
def _settle(points: np.ndarray, k: int, work: _Lloyd) -> float:
    """Run Lloyd's rounds until no point moves, and return the inertia."""
    _clear(work)
    inertia = 0.0
    for _ in range(_ROUNDS):
        moved = False
        inertia = 0.0
        for i in range(points.shape[1]):
            old = work.labels[i]
            new = max(old, 0)
            for c in range(k):
                if work.distances[c, i] < work.distances[new, i]:
                    new = c
            if new != old and (old < 0 or work.sizes[old] > 1):  # no cluster is ever emptied
                _move(points, i, new, work)
                moved = True
            inertia += work.distances[work.labels[i], i]
        if not moved:
            break
        _measure(points, k, work)
    return inertia


@step
def _clear(work: _Lloyd) -> None:
    for i in range(len(work.labels)):
        work.labels[i] = -1
    for c in range(len(work.sizes)):
        work.sizes[c] = 0
        for j in range(work.sums.shape[1]):
            work.sums[c, j] = 0.0


@inline
def _move(points: np.ndarray, i: int, new: int, work: _Lloyd) -> None:
    old = work.labels[i]
    work.labels[i] = new
    work.sizes[new] += 1
    for j in range(len(points)):
        work.sums[new, j] += points[j, i]
    if old >= 0:
        work.sizes[old] -= 1
        for j in range(len(points)):
            work.sums[old, j] -= points[j, i]


@step
def _measure(points: np.ndarray, k: int, work: _Lloyd) -> None:
    for c in range(k):
        _distances(points, work.sums[c], float(work.sizes[c]), work.distances[c])


@dataclass(frozen=True)
class Grid:
    """The settings to try. On a tie the earlier wins, in the order of these fields."""

    n_paths: tuple[int, ...]
    n_dimensions: tuple[int | None, ...]
    n_trees: tuple[int, ...]
    random_state: int

    @cached_property
    def draws(self) -> dict[int, np.ndarray]:
        """The random numbers for each number of clusters."""
        return {k: random_draws(k, self.random_state) for k in self.n_paths}


class Selection:
    """The pre-selected trees and their vectors, one per column."""

    def __init__(self, trees: np.ndarray, vectors: np.ndarray, components: int) -> None:
        self.trees = trees
        self._components = components
        chosen = vectors[trees]
        varies = (chosen != chosen[0]).any(axis=0)  # no other entry adds to a distance
        self._points = np.ascontiguousarray(chosen.T[varies])

    def points(self, n_dimensions: int | None) -> np.ndarray:
        """Return the vectors on their first principal components or, for None, as they are."""
        return self._points if n_dimensions is None else self._scores[:n_dimensions]

    @cached_property
    def _scores(self) -> np.ndarray:
        if not len(self._points):
            return np.zeros((self._components, len(self.trees)))
        return principal_scores(self._points, self._components)


class Choice(NamedTuple):
    """The outcome of one setting."""

    selection: Selection
    n_dimensions: int | None
    clusters: Clusters  # of positions in the selection
    prediction: np.ndarray
    error: float


def tree_count(share: float, trees: int) -> int:
    """Return how many trees a share means. It is at least one."""
    return max(1, math.floor(share * trees + 0.5))


def best_choice(
    grid: Grid, predictions: np.ndarray, forest: np.ndarray, vectors: np.ndarray
) -> Choice:
    """Return the setting whose weighted representatives come nearest the forest's prediction."""
    order = np.argsort(np.linalg.norm(predictions - forest, axis=1), kind="stable")
    # The overview needs two components, and no more can exist than there are trees.
    components = max(2, min(len(order), max(d or 0 for d in grid.n_dimensions)))
    selections = [Selection(order[:count], vectors, components) for count in grid.n_trees]
    best = None
    for k, n_dimensions, selection in product(grid.n_paths, grid.n_dimensions, selections):
        clusters = cluster(selection.points(n_dimensions), grid.draws[k])
        chosen = predictions[selection.trees[clusters.representatives]]
        prediction = clusters.sizes @ chosen / len(selection.trees)
        error = math.dist(prediction, forest)
        if best is None or error < best.error - _GAIN:
            best = Choice(selection, n_dimensions, clusters, prediction, error)
        if best.error <= _GAIN:
            break
    assert best is not None
    return best
