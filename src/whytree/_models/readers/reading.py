"""What a library's reader returns: its trees, in terms of the final estimator's own inputs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from whytree import _limits
from whytree._columns.floats import as_float64
from whytree._columns.tables import as_frame, is_missing, plain
from whytree._errors import InputError, listing
from whytree._models.outputs import Output

DROPPED = "(dropped)"  # stands for the name of an input that a model no longer knows


@dataclass(frozen=True)
class EstimatorFeature:
    """How the trees see one of the estimator's inputs."""

    # From values to the float64 that splits compare: a cast, or a category's code. NaN takes the
    # split's missing side. Numbers must keep their order between breaks.
    see: Callable[[np.ndarray], np.ndarray]
    levels: tuple[Any, ...] | None = None  # the known categories, for a native categorical
    closed: bool = False  # unseen categories do not all behave alike
    partial: bool = False  # `levels` may lack categories that the model tells apart from them all
    spare: tuple[Any, ...] = ()  # further levels, which stand for all that the model does not list
    breaks: tuple[float, ...] = ()  # `see` may jump between each of these and the next float
    objects: bool = False  # its categories were fitted as objects, so numbers must come as such


@dataclass(frozen=True, eq=False)
class EstimatorInput:
    """What a reader may need to know about the background as it reaches the estimator."""

    sparse: bool = False
    integers: bool = False  # it is an array of an integer type
    dtypes: tuple[Any, ...] | None = None  # of a frame's columns
    table: Callable[[], Any] | None = None  # None if there is no background yet
    unlisted: tuple[Any, ...] = ()  # categories that the steps can make, but the background lacks
    objects: bool = False  # the background itself is an array of Python objects
    arrow: bool = False  # it is a frame of Polars or Arrow

    @property
    def known(self) -> bool:
        """Whether there is a background."""
        return self.table is not None

    def distinct(self, place: int) -> list[Any]:
        """List a column's categories, or else its values."""
        if self.table is None:
            return []
        column = as_frame(self.table()).iloc[:, place]
        named = isinstance(column.dtype, pd.CategoricalDtype)
        values = map(plain, column.cat.categories if named else column.dropna().unique())
        return sorted(values, key=lambda value: (isinstance(value, str), value))


class NodeCurves(Protocol):
    """A survival forest's curves, read from the model on demand. Nodes are the reader's."""

    @property
    def times(self) -> np.ndarray:
        """The times at which the curves step."""

    def at(self, time: float) -> np.ndarray:
        """Return every node's survival probability at a time."""

    def of(self, nodes: np.ndarray) -> np.ndarray:
        """Return these nodes' curves over `times`, one row each."""


@dataclass(frozen=True)
class Reading:
    """All trees' nodes in one set of arrays, in any order. A leaf has `left == -1`.

    A value goes left if it is NaN and `missing_left`; else if it is in the node's category set,
    where there is one; else if it is at most the threshold.
    """

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    category_set: np.ndarray  # per node, an index into `category_sets`, or -1
    category_sets: Sequence[np.ndarray]
    values: np.ndarray  # (nodes, width) tree t adds a leaf's to the sums from `first_slot[t]` on
    roots: np.ndarray  # in the order in which the library adds the trees
    first_slot: np.ndarray
    start: np.ndarray  # (slots) the sums before the first tree
    features: Sequence[EstimatorFeature]
    outputs: tuple[Output, ...]
    # The library's own sums, (rows, slots) and divided, for input to the final estimator.
    library_sums: Callable[[Any], np.ndarray]
    divisor: float = 1.0
    single: bool = False  # the library adds in float32
    replayable: bool = False  # adding as described gives the library's sums bit for bit
    leaf_terms: int = 1  # rounded steps by which the library may reach a leaf's value its own way
    samples: np.ndarray | None = None  # training rows per node, if inner nodes have values too
    curves: NodeCurves | None = None
    # Features that the library rounds to float32 in the background's type, but not as float64.
    rounded: Sequence[int] = ()
    tells_frames: bool = False  # the library reads a Polars or Arrow frame otherwise than pandas'


def join_trees(trees: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Join trees that each number their nodes from 0, as fields of a `Reading`.

    Each has `left`, `right` and other arrays, and may have `sets`: categories by node.
    """
    if not trees:
        raise InputError("The model has no trees.")
    counts = [len(tree["left"]) for tree in trees]
    roots = np.cumsum([0, *counts[:-1]])
    joined = {key: np.concatenate([t[key] for t in trees]) for key in trees[0] if key != "sets"}
    shift = np.repeat(roots, counts)
    leaves = joined["left"] == -1
    joined |= {
        "left": np.where(leaves, -1, joined["left"] + shift),
        "right": joined["right"] + shift,
    }
    sets = {
        root + node: codes
        for root, tree in zip(roots, trees, strict=True)
        for node, codes in tree.get("sets", {}).items()
    }
    which = np.full(len(shift), -1)
    which[list(sets)] = np.arange(len(sets))
    return {**joined, "roots": roots, "category_set": which, "category_sets": list(sets.values())}


def check_fitted(model: Any) -> Any:
    """Return a scikit-learn model, provided that it is fitted."""
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"The {type(model).__name__} is not fitted. Call fit first.") from None
    return model


@dataclass(frozen=True, eq=False)
class Codes:
    """Looks values up by name. Any other value is missing to the trees."""

    codes: Mapping[Any, float]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return each value's code."""
        return as_float64([self.codes.get(value, np.nan) for value in values.tolist()])


class UnlistedError(InputError):
    """The steps can hand the trees categories that the reader must be told of."""

    def __init__(self, names: list[Any]) -> None:
        super().__init__(f"The background lacks the categories {listing(names)}.")
        self.names = names


class OnlyCodes(Codes):
    """Looks values up by name, for trees that were read for these names alone."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return each value's code."""
        others = [v for v in values.tolist() if v not in self.codes and not is_missing(v)]
        if others:
            raise UnlistedError([*map(plain, dict.fromkeys(others))])
        return super().__call__(values)


def by_name(names: Iterable[Any], closed: bool = False) -> EstimatorFeature:
    """Return the feature whose code is a value's place among these names."""
    # NaN is missing to every library, but scikit-learn's encoder can take None for a category.
    codes = {plain(name): float(code) for code, name in enumerate(names) if not _is_nan(name)}
    levels = tuple(name for name in codes if not is_missing(name))
    return EstimatorFeature(Codes(codes), levels, closed)


def of_encoder(names: np.ndarray) -> EstimatorFeature:
    """Return the feature for one of the `categories_` of an estimator's own OrdinalEncoder."""
    return replace(by_name(names), objects=names.dtype == object)


def by_number(
    given: EstimatorInput, place: int, highest: int, negative: bool = False
) -> EstimatorFeature:
    """Return the feature whose values are the codes. Fractions are cut off, so it is closed.

    The training rows may have codes above the highest that the model lists, or `negative` ones.
    No split names those, so one on each side stands for all.
    """
    _limits.check_limit("categories", highest, _limits.CATEGORIES)
    found = [value for value in given.distinct(place) if isinstance(value, int | float)]
    levels = dict.fromkeys([*range(highest + 1), *found])
    beyond = (-1, highest + 1) if negative else (highest + 1,)
    spare = tuple(code for code in beyond if code not in levels)
    return EstimatorFeature(_whole, tuple(levels), closed=True, spare=spare)


def set_bits(words: np.ndarray) -> np.ndarray:
    """List the codes in a bitset of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def _whole(values: np.ndarray) -> np.ndarray:
    return np.trunc(as_float64(values))


def _is_nan(name: Any) -> bool:
    return isinstance(plain(name), float) and name != name
