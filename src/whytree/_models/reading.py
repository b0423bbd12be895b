"""What a library's reader returns: its trees, in terms of the final estimator's own inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from whytree._errors import InputError
from whytree._models.outputs import Output
from whytree._space.tables import as_frame, plain


def as_float64(values: Any) -> np.ndarray:
    """See a feature as a library that compares float64 does."""
    return np.asarray(values, np.float64)


def as_float32(values: Any) -> np.ndarray:
    """See a feature as a library that casts to float32 does."""
    with np.errstate(over="ignore"):
        return as_float64(values).astype(np.float32).astype(np.float64)


@dataclass(frozen=True)
class Feature:
    """How the trees see one of the estimator's inputs."""

    # From values to the float64 that splits compare: a cast, or a category's code. NaN takes the
    # split's missing side. Numbers must keep their order between breaks.
    see: Callable[[np.ndarray], np.ndarray]
    levels: tuple[Any, ...] | None = None  # the known categories, for a native categorical
    closed: bool = False  # unseen categories do not all behave alike
    partial: bool = False  # the model may have been fitted on categories that act as no level does
    spare: tuple[
        Any, ...
    ] = ()  # further levels, which act as those do that the model does not list
    breaks: tuple[float, ...] = ()  # `see` may jump between each of these and the next float
    objects: bool = False  # its categories were fitted as objects, so numbers must come as such


@dataclass(frozen=True, eq=False)
class EstimatorInput:
    """What a reader may need to know about the background as it reaches the estimator."""

    sparse: bool = False
    integers: bool = False  # it is an array of an integer type
    dtypes: tuple[Any, ...] | None = None  # of a frame's columns
    table: Callable[[], Any] | None = None  # None if there is no background yet
    also: tuple[Any, ...] = ()  # categories that the steps make of values outside the background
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


class Curves(Protocol):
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
    features: Sequence[Feature]
    outputs: tuple[Output, ...]
    # The library's own sums, (rows, slots) and divided, for input to the final estimator.
    library_sums: Callable[[Any], np.ndarray]
    divisor: float = 1.0
    single: bool = False  # the library adds in float32
    replayable: bool = False  # adding as described gives the library's sums bit for bit
    leaf_terms: int = 1  # rounded steps by which the library may reach a leaf's value its own way
    samples: np.ndarray | None = None  # training rows per node, if inner nodes have values too
    curves: Curves | None = None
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
    shift, leaves = np.repeat(roots, counts), joined["left"] == -1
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
