"""CatBoost's splits as tables of outcomes: on a border, a category, or a statistic (CTR).

A statistic counts the training rows that share a category, or a combination of categories and
sides of borders. The model stores the counts under a hash of the combination.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from whytree import _limits
from whytree._models.joint_splits import Axis, Fork, Split, TooLargeError, Tree
from whytree._models.known import check_keys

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


class Splits:
    """A model's splits, for the categories with these hashes in each input."""

    def __init__(self, stored: Stored, hashes: Mapping[int, Iterable[int]]) -> None:
        info = stored["features_info"]
        self.counts = stored.get("ctr_data") or {}
        self.numeric = info.get("float_features") or ()
        self.categorical = info.get("categorical_features") or ()
        self.borders = [np.array(one["borders"] or (), np.float32) for one in self.numeric]
        self.codes = []
        for feature in self.categorical:
            tested = {value % 2**32 for value in feature.get("values", ())}
            codes = {*hashes[feature["flat_feature_index"]], *tested, *([_OTHER] if tested else ())}
            self.codes.append(np.array(sorted(codes), np.int64))
        statistics = info.get("ctrs") or ()
        kinds = [statistic["ctr_type"] for statistic in statistics]
        kinds += [e["combination_element"] for one in statistics for e in one["elements"]]
        check_keys(
            "This CatBoost model", set(kinds).union(*statistics, *self.counts.values()), _KNOWN
        )
        # Splits are numbered through all borders, all one-hot values, and all statistics' borders.
        first = sum(map(len, self.borders))
        first += sum(len(feature.get("values", ())) for feature in self.categorical)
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

    def _above(self, stored: Stored) -> Axis:
        number = stored["float_feature_index"]
        feature, borders = self.numeric[number], self.borders[number]
        border = np.float32(stored["border"])
        above = np.arange(len(borders) + 1) > np.flatnonzero(borders == border)[0]
        missing_left = feature["nan_value_treatment"] != "AsTrue"
        place = feature["flat_feature_index"]
        return Axis(place, above.astype(np.intp), None, float(border), missing_left)

    def _equal(self, stored: Stored) -> Axis:
        axis = self._category(stored)
        return axis._replace(positions=(axis.codes == stored["value"] % 2**32).astype(np.intp))

    def _category(self, stored: Stored) -> Axis:
        number = stored["cat_feature_index"]
        feature, codes = self.categorical[number], self.codes[number]
        return Axis(feature["flat_feature_index"], np.arange(len(codes)), codes.astype(np.float64))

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

    def _element(self, stored: Stored) -> tuple[Axis, np.ndarray]:
        """Return an element of a combination, and what each of its positions adds to the hash."""
        if stored["combination_element"] == "float_feature":
            return self._above(stored), _SIDES.astype(np.uint64)
        if stored["combination_element"] == "cat_feature_exact_value":
            return self._equal(stored), _SIDES.astype(np.uint64)
        signed = self.codes[stored["cat_feature_index"]].astype(np.int32)
        return self._category(stored), signed.astype(np.uint64)


def _counts_by_key(counts: Stored) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys in order, and their counts. The last is for all keys that are absent."""
    flat, stride = counts["hash_map"], counts["hash_stride"]
    keys = np.array([*map(int, flat[::stride]), _NO_KEY], np.uint64)
    rows = np.array([[*flat[k::stride], 0] for k in range(1, stride)], np.float64).T
    rows[keys == _NO_KEY] = 0
    order = keys.argsort()
    return keys[order], rows[order]


def _values(statistic: Stored, rows: np.ndarray, denominator: int) -> np.ndarray:
    """Return the statistic for each row of counts, in CatBoost's own float32 steps."""
    kind, target = statistic["ctr_type"], statistic["target_border_idx"]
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
        return (
            (good.astype(np.float32) + above) / (total.astype(np.float32) + below) + shift
        ) * scale
