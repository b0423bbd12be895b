"""CatBoost's splits, which may test several inputs together, as trees of one-input tests.

Each path keeps the cells that are still possible in each input. So nothing is asked that the
path has settled, and categories that a split treats alike stay together.

A statistic counts the training rows that share a category, or a combination of categories and
sides of borders. The model stores the counts under a hash of the combination.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from whytree import _limits
from whytree._models.known import check_keys

# Fields of a node: its test, how far back its first child lies, and its row among the values.
# Nodes are in postorder, so the second child comes right before its parent.
_TEST, _BACK, _VALUE = range(3)
_LEAF = np.array([[-1, 0, 0]], np.int32)

_KEPT_STEPS = 50_000  # in the cache that trees share
_HEAD_START = 0.1  # the share of the limit on nodes that the first tree may use

_Cells = dict[int, np.ndarray]  # by input, flags for the cells that are still possible

Stored = Mapping[str, Any]  # a part of the model's JSON

_MULTIPLIER = np.uint64(0x4906BA494954CB65)
_NO_KEY = 2**64 - 1  # marks an empty bucket, whose counts mean nothing
_OTHER = -1  # the code of a cell for all the names that no one-hot split mentions
_MEANS = ("BinarizedTargetMeanValue", "FloatTargetMeanValue")
SHARES = ("Counter", "FeatureFreq")
_KNOWN = (
    f"FloatFeature OneHotFeature OnlineCtr Borders Buckets {' '.join(_MEANS + SHARES)} "
    "cat_feature_value cat_feature_exact_value float_feature "
    "borders ctr_type elements identifier prior_denomerator prior_numerator scale shift "
    "target_border_idx hash_map hash_stride counter_denominator"
)
_SIDES = np.array([False, True])


class TooLargeError(Exception):
    """The trees are past one of the limits on unrolling."""


class SplitAxis(NamedTuple):
    """What a split needs to know of one input: a side of a threshold, or a category."""

    place: int
    positions: np.ndarray  # for each of the input's cells, its position along the axis
    codes: np.ndarray | None = None  # each cell's, if they are categories
    threshold: float = 0.0  # if they are numbers, those up to this have position 0
    missing_left: bool = False


@dataclass(frozen=True, eq=False)
class Split:
    """A test, as a table of its outcomes. Axes are asked about in their order."""

    axes: Sequence[SplitAxis]
    outcomes: np.ndarray


@dataclass(frozen=True, eq=False)
class Fork:
    """A split and its two sides, of which None is a leaf. Sides may be shared."""

    split: Split
    no: "Fork | None"
    yes: "Fork | None"
    skip: int  # a leaf's number is the sum of these over the forks where it takes `yes`

    @cached_property
    def sizes(self) -> dict[int, int]:
        """How many cells each input has that is tested here or below."""
        sizes = {axis.place: len(axis.positions) for axis in self.split.axes}
        for side in (self.no, self.yes):
            sizes |= side.sizes if side else {}
        return sizes


class Tree(NamedTuple):
    """A tree's top and its leaves' values, one row each."""

    top: Fork | None
    values: np.ndarray


def unroll(trees: Sequence[Tree], share_sets: bool) -> dict[str, Any]:
    """Return the trees as fields of a `Reading`. Unless sets are shared, each node has its own."""
    work = _Unrolling()
    parts = []
    values = []
    added = 0  # nodes beyond the trees' own
    for done, tree in enumerate(trees):
        # The first trees get little more than their share, so that a refusal comes early.
        share = min(1, _HEAD_START + done / len(trees))
        own = 2 * len(tree.values)
        parts.append(work.tree(tree.top, own + int(share * _limits.UNROLLED_NODES) - added))
        added += len(parts[-1]) - own
        values.append(tree.values[parts[-1][:, _VALUE]])
    nodes = np.concatenate(parts)
    test = nodes[:, _TEST]
    inner = nodes[:, _TEST] >= 0
    tests = [*work.tests, _Test(0, 0.0, False, None)]  # the last is for leaves
    has_set = np.array([one.members is not None for one in tests])[test]
    sets = test[has_set]
    if share_sets:
        sets, numbers = np.unique(sets, return_inverse=True)
    category_set = np.full(len(nodes), -1)
    category_set[has_set] = numbers if share_sets else np.arange(len(sets))
    second = np.arange(len(nodes)) - 1
    first = second + 1 - nodes[:, _BACK]
    return {
        "left": np.where(inner, np.where(has_set, second, first), -1),
        "right": np.where(has_set, first, second),
        "feature": np.array([one.place for one in tests])[test],
        "threshold": np.array([one.threshold for one in tests])[test],
        "missing_left": np.array([one.missing_left for one in tests])[test],
        "category_set": category_set,
        "category_sets": [tests[number].members for number in sets.tolist()],
        "values": np.where(inner[:, None], 0.0, np.concatenate(values)),
        "roots": np.cumsum([*map(len, parts)]) - 1,
    }


# The outcome that all possible cells have, or else an axis and flags that divide its cells.
_Step = bool | tuple[SplitAxis, np.ndarray]


class _Test(NamedTuple):
    """A test of one input. The second child takes the members, or the numbers above."""

    place: int
    threshold: float
    missing_left: bool
    members: np.ndarray | None


class _Unrolling:
    """The tests that the trees have needed so far, and the subtrees of the present one."""

    def __init__(self) -> None:
        self.tests: list[_Test] = []
        self.numbers: dict[tuple[int, bytes], int] = {}
        self.subtrees: dict[tuple[object, ...], np.ndarray] = {}
        self.steps: dict[tuple[object, ...], _Step] = {}  # trees repeat each other's splits
        self.room = 0

    def tree(self, top: Fork | None, room: int) -> np.ndarray:
        """Return one tree's nodes, if there is room for them."""
        self.room = room
        sizes = top.sizes if top else {}
        nodes = self._below(top, {place: np.ones(size, bool) for place, size in sizes.items()})
        self.subtrees.clear()
        if len(self.steps) > _KEPT_STEPS:
            self.steps.clear()
        return nodes

    def _below(self, fork: Fork | None, cells: _Cells) -> np.ndarray:
        if fork is None:
            return _LEAF
        key = (fork, *[cells[place].tobytes() for place in fork.sizes])
        if key not in self.subtrees:
            self.subtrees[key] = self._decide(fork, cells)
        return self.subtrees[key]

    def _decide(self, fork: Fork, cells: _Cells) -> np.ndarray:
        """Go on to the side that all cells take, or else ask about one input and look again."""
        key = (fork.split, *[cells[axis.place].tobytes() for axis in fork.split.axes])
        if key not in self.steps:
            self.steps[key] = _next_step(fork.split, cells)
        step = self.steps[key]
        if step is False:
            return self._below(fork.no, cells)
        if step is True:
            return self._below(fork.yes, cells) + np.array([0, 0, fork.skip], np.int32)
        axis, flags = step
        first = self._below(fork, cells | {axis.place: cells[axis.place] & ~flags})
        second = self._below(fork, cells | {axis.place: cells[axis.place] & flags})
        if len(first) + len(second) >= self.room:
            raise TooLargeError(f"its trees would grow by over {_limits.UNROLLED_NODES:,} nodes")
        node = np.array([[self._number(axis, flags), len(second) + 1, 0]], np.int32)
        return np.concatenate([first, second, node])

    def _number(self, axis: SplitAxis, flags: np.ndarray) -> int:
        number = self.numbers.setdefault((axis.place, flags.tobytes()), len(self.tests))
        if number == len(self.tests):
            members = None if axis.codes is None else axis.codes[flags]
            self.tests.append(_Test(axis.place, axis.threshold, axis.missing_left, members))
        return number


def _next_step(split: Split, cells: _Cells) -> _Step:
    """Return the outcome if it is settled, or else divide the first axis that still matters."""
    possible = [np.bincount(axis.positions[cells[axis.place]]).nonzero()[0] for axis in split.axes]
    part = split.outcomes
    for k in sorted(range(part.ndim), key=lambda k: len(possible[k]) / max(part.shape[k], 1)):
        part = part.take(possible[k], k)
    if np.count_nonzero(part) in (0, part.size):
        return bool(part.any())
    k = 0
    while (part == part[0]).all():
        part = part[0]
        k += 1
    if split.outcomes.shape[k] == 2:
        chosen = np.array([False, True])
    elif part.ndim == 1:  # the split's own set, which other paths can share
        chosen = split.outcomes[tuple(positions[0] for positions in possible[:-1])]
    else:  # half of the kinds of category, which keeps the tree shallow
        slices = [outcomes.tobytes() for outcomes in part]
        kinds = sorted(set(slices))
        chosen = np.zeros(split.outcomes.shape[k], bool)
        chosen[possible[k]] = [one >= kinds[len(kinds) // 2] for one in slices]
    return split.axes[k], chosen[split.axes[k].positions]


class Splits:
    """A model's splits, for the categories with these hashes in each input."""

    def __init__(self, stored: Stored, hashes: Mapping[int, Iterable[int]]) -> None:
        info = stored["features_info"]
        self.counts = stored.get("ctr_data") or {}
        self.numeric = {one["feature_index"]: one for one in info.get("float_features") or ()}
        self.categorical = {
            one["feature_index"]: one for one in info.get("categorical_features") or ()
        }
        self.borders = {
            number: np.array(one["borders"] or (), np.float32)
            for number, one in self.numeric.items()
        }
        self.codes = {}
        for number, feature in self.categorical.items():
            tested = {value % 2**32 for value in feature.get("values", ())}
            codes = {*hashes[feature["flat_feature_index"]], *tested, *([_OTHER] if tested else ())}
            self.codes[number] = np.array(sorted(codes), np.int64)
        statistics = info.get("ctrs") or ()
        kinds = [statistic["ctr_type"] for statistic in statistics]
        kinds += [e["combination_element"] for one in statistics for e in one["elements"]]
        keys = set(kinds).union(*statistics, *self.counts.values())
        check_keys("This CatBoost model", keys, _KNOWN)
        # Splits are numbered through all borders, all one-hot values, and all statistics' borders.
        first = sum(map(len, self.borders.values()))
        first += sum(len(feature.get("values", ())) for feature in self.categorical.values())
        pairs = ((one, border) for one in statistics for border in one["borders"])
        self.statistics = dict(enumerate(pairs, first))
        self.read: dict[tuple[object, ...], Split] = {}
        options = stored["model_info"].get("params", {}).get("cat_feature_params", {})
        self.most_counts = options.get("ctr_leaf_count_limit", math.inf)
        self.complete: set[int] = set()  # inputs in which every training row has one of the names
        self.counted = set[int]().union(*map(self._counted, statistics))
        sizes = [self._size(statistic) for statistic, _ in self.statistics.values()]
        if (size := max(sizes, default=0)) > _limits.COMBINATIONS:
            raise TooLargeError(f"one split tells {size:,} combinations apart")
        if sum(sizes) > _limits.ALL_COMBINATIONS:
            raise TooLargeError(f"its splits tell {sum(sizes):,} combinations apart")

    def tree(self, stored: Stored, width: int) -> Tree:
        """Read a symmetric or a nested tree."""
        if "leaf_values" not in stored:
            values: list[Any] = []
            return Tree(self._nested(stored, values), np.reshape(values, (-1, width)))
        # Split i sets bit i of the leaf's number. Any order of the levels will do, and those on
        # several inputs unroll into less where the others have already narrowed them.
        levels = [(self._split(split), 2**i) for i, split in enumerate(stored["splits"] or ())]
        top = None
        levels.sort(key=lambda level: (-len(level[0].axes), level[0].outcomes.size))
        for split, skip in levels:
            top = Fork(split, top, top, skip)
        return Tree(top, np.reshape(stored["leaf_values"], (-1, width)))

    def _nested(self, node: Stored, values: list[Any]) -> Fork | None:
        if "split" not in node:
            values.append(np.ravel(node["value"]))
            return None
        start = len(values)
        no = self._nested(node["left"], values)
        skip = len(values) - start
        return Fork(self._split(node["split"]), no, self._nested(node["right"], values), skip)

    def _split(self, stored: Stored) -> Split:
        key = tuple(stored.items())
        if key not in self.read:
            self.read[key] = self._read(stored)
        return self.read[key]

    def _read(self, stored: Stored) -> Split:
        if stored["split_type"] == "FloatFeature":
            return Split([self._above(stored)], _SIDES)
        if stored["split_type"] == "OneHotFeature":
            return Split([self._equal(stored)], _SIDES)
        check_keys("This CatBoost model", [stored["split_type"]], _KNOWN)
        statistic, border = self.statistics[stored["split_index"]]
        if border != stored["border"]:
            raise LookupError("its splits are numbered in another way")
        return self._on_statistic(statistic, border)

    def _above(self, stored: Stored) -> SplitAxis:
        number = stored["float_feature_index"]
        feature = self.numeric[number]
        borders = self.borders[number]
        border = np.float32(stored["border"])
        above = np.arange(len(borders) + 1) > np.flatnonzero(borders == border)[0]
        missing_left = feature["nan_value_treatment"] != "AsTrue"
        place = feature["flat_feature_index"]
        return SplitAxis(place, above.astype(np.intp), None, float(border), missing_left)

    def _equal(self, stored: Stored) -> SplitAxis:
        axis = self._category(stored)
        return axis._replace(positions=(axis.codes == stored["value"] % 2**32).astype(np.intp))

    def _category(self, stored: Stored) -> SplitAxis:
        number = stored["cat_feature_index"]
        feature = self.categorical[number]
        codes = self.codes[number]
        return SplitAxis(
            feature["flat_feature_index"], np.arange(len(codes)), codes.astype(np.float64)
        )

    def _counted(self, statistic: Stored) -> frozenset[int]:
        """Return the inputs whose very names enter a statistic."""
        return frozenset(
            self.categorical[element["cat_feature_index"]]["flat_feature_index"]
            for element in statistic["elements"]
            if element["combination_element"] == "cat_feature_value"
        )

    def _size(self, statistic: Stored) -> int:
        return math.prod(len(self._element(element)[1]) for element in statistic["elements"])

    def _on_statistic(self, statistic: Stored, border: float) -> Split:
        axes, terms = zip(*map(self._element, statistic["elements"]), strict=True)
        keys = np.zeros(1, np.uint64)
        for term in terms:
            keys = (_MULTIPLIER * (keys[:, None] + _MULTIPLIER * term)).ravel()
        counts = self.counts[statistic["identifier"]]
        stored_keys, rows = _counts_by_key(counts)
        at = stored_keys.searchsorted(keys)
        at[stored_keys[at] != keys] = -1
        # A table at its limit has dropped the rarer keys.
        stored = np.count_nonzero(stored_keys != _NO_KEY)
        if np.count_nonzero(at >= 0) >= stored and stored < self.most_counts:
            self.complete |= self._counted(statistic)
        above = _values(statistic, rows, counts["counter_denominator"]) > np.float32(border)
        outcomes = above[at].reshape([*map(len, terms)])
        order = np.argsort(outcomes.shape, kind="stable")  # the widest axis then takes one test
        return Split([axes[k] for k in order], outcomes.transpose(order).copy())

    def _element(self, stored: Stored) -> tuple[SplitAxis, np.ndarray]:
        """Return an element of a combination, and what each of its positions adds to the hash."""
        if stored["combination_element"] == "float_feature":
            return self._above(stored), _SIDES.astype(np.uint64)
        if stored["combination_element"] == "cat_feature_exact_value":
            return self._equal(stored), _SIDES.astype(np.uint64)
        signed = self.codes[stored["cat_feature_index"]].astype(np.int32)
        return self._category(stored), signed.astype(np.uint64)


def _counts_by_key(counts: Stored) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys in order, and their counts. The last is for all keys that are absent."""
    flat = counts["hash_map"]
    stride = counts["hash_stride"]
    keys = np.array([*map(int, flat[::stride]), _NO_KEY], np.uint64)
    rows = np.array([[*flat[k::stride], 0] for k in range(1, stride)], np.float64).T
    rows[keys == _NO_KEY] = 0
    order = keys.argsort()
    return keys[order], rows[order]


def _values(statistic: Stored, rows: np.ndarray, denominator: int) -> np.ndarray:
    """Return the statistic for each row of counts, in CatBoost's own float32 steps."""
    kind = statistic["ctr_type"]
    target = statistic["target_border_idx"]
    if kind in SHARES:
        good, total = rows[:, 0], np.array(denominator)
    elif kind in _MEANS:
        good, total = rows[:, 0], rows[:, 1]
    elif kind == "Buckets":
        good, total = rows[:, target], rows.sum(axis=1)
    else:
        good, total = rows[:, target + 1 :].sum(axis=1), rows.sum(axis=1)
    names = ("prior_numerator", "prior_denomerator", "shift", "scale")
    above, below, shift, scale = (np.float32(statistic[name]) for name in names)
    with np.errstate(all="ignore"):
        share = (good.astype(np.float32) + above) / (total.astype(np.float32) + below)
        return (share + shift) * scale
