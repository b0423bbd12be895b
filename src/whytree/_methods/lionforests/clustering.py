"""Reduction by k-medoids on the similarity of paths."""

import math

import numpy as np

from whytree._engine.jit import count_bits, kernel, step
from whytree._methods.context import Context, Row
from whytree._methods.lionforests.paths import Paths, axes_of

_ROUNDS = 100


def medoid_count(n_trees: int, quorum: int) -> int:
    """Return the published number of clusters."""
    return min(n_trees, 5) if n_trees < 100 else math.ceil(3 * quorum / 22)


def path_distances(context: Context, row: Row, paths: Paths, members: np.ndarray) -> np.ndarray:
    """Return one minus the mean similarity, over the columns that these paths test.

    Two ranges are as similar as their overlap over their span, and two sets of categories
    likewise. A column counts 0 if one of the paths tests it, and 1 if neither does.
    """
    ensemble, observed = context.ensemble, axes_of(context).observed
    tested = np.ascontiguousarray(paths.tested[members].T, np.float64)
    columns = np.flatnonzero(tested.any(axis=1)).tolist()
    distances = np.zeros((len(members), len(members)))
    for i in columns:
        if ensemble.columns[i].numeric:
            ends = closed_ends(paths.ends[members, i], observed[i], row.values[i])
            _add_ranges(tested[i], ends[0], ends[1], distances)
        else:
            words = slice(ensemble.layout.entry[i] + 2, ensemble.layout.entry[i + 1])
            _add_sets(tested[i], np.ascontiguousarray(paths.boxes[members, words]), distances)
    _mirror(distances, max(len(columns), 1))
    return distances


def closed_ends(ends: np.ndarray, observed: np.ndarray, value: float) -> np.ndarray:
    """Return the lower and the upper ends, within the background's range and the row's value."""
    least, most = np.fmin(observed[0], value), np.fmax(observed[1], value)
    return np.minimum(np.maximum(ends.T, least, order="C"), most)


def k_medoids(distances: np.ndarray, count: int, order: np.ndarray) -> np.ndarray:
    """Return each path's cluster, starting from the first paths in `order` that differ."""
    labels = np.empty(len(distances), np.int64)
    _cluster(distances, order, np.empty(count, np.int64), np.empty(count), labels)
    return labels


def cluster_stages(labels: np.ndarray) -> np.ndarray:
    """Return each path's place when whole clusters are taken, largest first."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


@kernel
def _add_ranges(
    tested: np.ndarray, lows: np.ndarray, highs: np.ndarray, distances: np.ndarray
) -> None:
    for i in range(len(tested)):
        own, low, high = distances[i], lows[i], highs[i]
        if not tested[i]:
            for j in range(i):
                own[j] += tested[j]
            continue
        for j in range(i):  # without branches, so that it is vectorised
            overlap = (high if high < highs[j] else highs[j]) - (low if low > lows[j] else lows[j])
            share = overlap / (high - low + highs[j] - lows[j] - overlap)
            own[j] += 1.0 - (share * tested[j] if (overlap > 0) & (share > 0) else 0.0)


@kernel
def _add_sets(tested: np.ndarray, words: np.ndarray, distances: np.ndarray) -> None:
    for i in range(len(tested)):
        for j in range(i):
            if not (tested[i] and tested[j]):
                distances[i, j] += tested[i] + tested[j]
                continue
            both = either = 0
            for word in range(words.shape[1]):
                both += count_bits(words[i, word] & words[j, word])
                either += count_bits(words[i, word] | words[j, word])
            distances[i, j] += 1.0 - both / either


@kernel
def _mirror(distances: np.ndarray, divisor: int) -> None:
    for i in range(len(distances)):
        for j in range(i):
            distances[j, i] = distances[i, j] = distances[i, j] / divisor


@kernel
def _cluster(
    distances: np.ndarray,
    order: np.ndarray,
    medoids: np.ndarray,
    costs: np.ndarray,
    labels: np.ndarray,
) -> None:
    medoids = medoids[: _seed(distances, order, medoids)]
    for _ in range(_ROUNDS):
        _assign(distances, medoids, labels)
        if not _recentre(distances, labels, medoids, costs):
            return


@step
def _seed(distances: np.ndarray, order: np.ndarray, medoids: np.ndarray) -> int:
    count = 0
    for path in order:
        fresh = count < len(medoids)
        for k in range(count):
            fresh &= distances[path, medoids[k]] > 0
        if fresh:
            medoids[count] = path
            count += 1
    return count


@step
def _assign(distances: np.ndarray, medoids: np.ndarray, labels: np.ndarray) -> None:
    for path in range(len(labels)):
        least = np.inf
        for k in range(len(medoids)):
            if distances[medoids[k], path] < least:
                least, labels[path] = distances[medoids[k], path], k


@step
def _recentre(
    distances: np.ndarray, labels: np.ndarray, medoids: np.ndarray, costs: np.ndarray
) -> bool:
    """Move each medoid to its cluster's most central member, and say whether any moved."""
    for k in range(len(medoids)):
        costs[k] = _cost(distances[medoids[k]], labels, k)
    moved = False
    for path in range(len(labels)):
        cost = _cost(distances[path], labels, labels[path])
        if cost < costs[labels[path]]:
            costs[labels[path]], medoids[labels[path]], moved = cost, path, True
    return moved


@step
def _cost(distances: np.ndarray, labels: np.ndarray, label: int) -> float:
    total = 0.0
    for path in range(len(labels)):
        if labels[path] == label:
            total += distances[path]
    return total
