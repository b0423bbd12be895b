"""The steps that reduce a row's paths: association rules, clustering, chance and spread."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whytree._engine.boxes import pack_bits
from whytree._engine.jit import count_bits, kernel, step
from whytree._methods.lionforests.paths import Paths, Start, axes_of, tree_values
from whytree._models.context import Context, ParsedRow
from whytree._models.goals import ModelClaim

CLASS_STEPS = ("association", "clustering", "random")
NUMERIC_STEPS = ("association", "random")
SPREAD_STEPS = ("inner", "outer")

_SUPPORT_DIVISOR = 10  # an itemset is frequent if a tenth of the paths contain it
_LARGEST_ITEMSET = 4  # deep trees have exponentially many larger ones
_ROUNDS = 100  # of k-medoids, at most
# The steps "inner" and "outer" make normal draws, with the trees' spread divided by each of these.
_NARROWINGS = (0.1, 0.2, 0.5, 1, 2, 4, 5, 6, 7, 8, 9, 10, 20, 50, 100)
_DRAWS = 100


def least_confidences(tested: np.ndarray) -> np.ndarray:
    """Return each column's lowest confidence as part of an antecedent, or infinity.

    No antecedent has more support than one of its columns alone, so the rules need no listing.
    """
    least = math.ceil(len(tested) / _SUPPORT_DIVISOR)
    support = tested.sum(axis=0)
    frequent = np.flatnonzero(support >= least)
    holders = np.ascontiguousarray(pack_bits(tested.T[frequent]))
    rarest = np.full(len(frequent), np.inf)
    common = np.full((_LARGEST_ITEMSET + 1, holders.shape[1]), -1)
    _mine(holders, least, np.empty(_LARGEST_ITEMSET, np.int64), common, rarest)
    confidences = np.full(len(support), np.inf)
    confidences[frequent] = rarest / support[frequent]
    return confidences


def association_stages(tested: np.ndarray) -> np.ndarray:
    """Return how many columns must be taken, by ascending confidence, to make each path valid.

    It is infinite for a path with a column that is in no rule.
    """
    confidences = least_confidences(tested)
    order = np.lexsort((-tested.sum(axis=0), confidences))
    ranks = np.where(np.isinf(confidences), np.inf, np.argsort(order) + 1)
    return np.where(tested, ranks, ranks.min()).max(axis=1)


@kernel
def _mine(
    holders: np.ndarray, least: int, items: np.ndarray, common: np.ndarray, rarest: np.ndarray
) -> None:
    """Find, for each item, the least support of a frequent itemset of it and others.

    The search is depth first. `common[n]` has a bit for each path that holds `items[:n]`.
    """
    last = 0
    items[0] = -1
    while last >= 0:
        items[last] += 1
        if items[last] == len(holders):
            last -= 1
            continue
        support = 0
        for word in range(holders.shape[1]):
            common[last + 1, word] = common[last, word] & holders[items[last], word]
            support += count_bits(common[last + 1, word])
        if support < least:
            continue
        for i in range(last + 1 if last > 0 else 0):
            rarest[items[i]] = min(rarest[items[i]], support)
        if last + 1 < len(items):
            items[last + 1] = items[last]
            last += 1


def medoid_count(n_trees: int, quorum: int) -> int:
    """Return the published number of clusters."""
    return min(n_trees, 5) if n_trees < 100 else math.ceil(3 * quorum / 22)


def path_distances(
    context: Context, row: ParsedRow, paths: Paths, members: np.ndarray
) -> np.ndarray:
    """Return one minus the mean similarity, over the columns that these paths test.

    Two ranges are as similar as their overlap over their span, and two sets of categories
    likewise. A column counts 0 if one of the paths tests it, and 1 if neither does.
    """
    ensemble = context.ensemble
    observed = axes_of(context).observed
    tested = np.ascontiguousarray(paths.tested[members].T, np.float64)
    columns = np.flatnonzero(tested.any(axis=1)).tolist()
    distances = np.zeros((len(members), len(members)))
    for i in columns:
        if ensemble.columns[i].numeric:
            ends = _closed_ends(paths.ends[members, i], observed[i], row.values[i])
            _add_ranges(tested[i], ends[0], ends[1], distances)
        else:
            words = slice(ensemble.layout.entry[i] + 2, ensemble.layout.entry[i + 1])
            _add_sets(tested[i], np.ascontiguousarray(paths.boxes[members, words]), distances)
    _mirror(distances, max(len(columns), 1))
    return distances


def _closed_ends(ends: np.ndarray, observed: np.ndarray, value: float) -> np.ndarray:
    """Return the lower and the upper ends, within the background's range and the row's value."""
    least = np.fmin(observed[0], value)
    most = np.fmax(observed[1], value)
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
        own = distances[i]
        low, high = lows[i], highs[i]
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
                least = distances[medoids[k], path]
                labels[path] = k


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
            costs[labels[path]] = cost
            medoids[labels[path]] = path
            moved = True
    return moved


@step
def _cost(distances: np.ndarray, labels: np.ndarray, label: int) -> float:
    total = 0.0
    for path in range(len(labels)):
        if labels[path] == label:
            total += distances[path]
    return total


@dataclass(frozen=True)
class Reduction:
    """One row's paths, and the test that they must keep passing."""

    context: Context
    row: ParsedRow
    claim: ModelClaim
    paths: Paths
    start: Start
    n_medoids: int | None = None

    def run(self, steps: Sequence[str]) -> np.ndarray:
        """Return the trees whose paths are kept."""
        # The same seed for every row, so that a rule does not depend on the row's place in a table.
        rng = np.random.default_rng(self.context.random_state)
        members = self.start.members
        for name in steps:
            if len(members) > self.start.test.quorum:
                members = self._step(name, members, rng)
        return members

    def _step(self, step: str, members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        test = self.start.test
        if step == "association":
            return test.first_enough(members, association_stages(self.paths.tested[members]))
        if step == "clustering":
            return test.first_enough(members, self._cluster_stages(members, rng))
        if step == "random":
            return test.last_enough(members, rng.permutation(len(members)))
        return self._by_spread(members, rng, inner=step == "inner")

    def _cluster_stages(self, members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        distances = path_distances(self.context, self.row, self.paths, members)
        usual = medoid_count(len(self.paths.leaves), self.start.test.quorum)
        count = min(self.n_medoids or usual, len(members))
        labels = k_medoids(distances, count, rng.permutation(len(members)))
        return cluster_stages(labels)

    def _by_spread(self, members: np.ndarray, rng: np.random.Generator, inner: bool) -> np.ndarray:
        """Keep the trees whose values lie inside, or outside, the span of some normal draws."""
        values = tree_values(self.claim, self.paths.leaves[members])[:, 0]
        best = members
        for narrowing in _NARROWINGS:
            draws = rng.normal(values.mean(), values.std() / narrowing, _DRAWS)
            chosen = members[((draws.min() <= values) & (values <= draws.max())) == inner]
            if len(chosen) < len(best) and self.start.test.holds(chosen):
                best = chosen
        return best
