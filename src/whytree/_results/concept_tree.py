"""A fitted tree of m-of-n tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from whytree._results.base import Result
from whytree._results.concept_features import Feature
from whytree._results.concept_splits import MofN
from whytree._results.concepts import Concepts
from whytree._results.stored import NONE, SCALAR, Fields, stamp, storable

if TYPE_CHECKING:
    from whytree._display.wording import Wording

VERSION = 1


@dataclass(frozen=True)
class Node:
    """A split or a leaf.

    Attributes
    ----------
    prediction : object
        The model's commonest answer on the real and synthetic rows here.
    rows : int
        How many training rows reach it.
    agreeing : int
        How many of those the model gives `prediction`.
    test : MofN or None
        None in a leaf.
    concept : str or None
        The concept that holds the test's features. None in a leaf and in a tree without concepts.
    children : tuple of int
        The nodes for when the test holds and for when it fails. Empty in a leaf.
    """

    prediction: Any
    rows: int
    agreeing: int
    test: MofN | None = None
    concept: str | None = None
    children: tuple[int, ...] = ()

    @property
    def fidelity(self) -> float | None:
        """The share of its training rows that agree, or None if there are none."""
        return self.agreeing / self.rows if self.rows else None


@dataclass(frozen=True, repr=False)
class SurrogateTree(Result):
    """What `ConceptTree.fit` learns.

    Attributes
    ----------
    nodes : tuple of Node
        The root first, and every node before its children.
    classes : tuple
        The model's labels.
    columns : tuple of str
        The table's columns, in the model's order.
    features : tuple of Feature
    concepts : Concepts or None
    """

    _kind: ClassVar[str] = "concept_tree"

    nodes: tuple[Node, ...]
    classes: tuple[Any, ...]
    columns: tuple[str, ...]
    features: tuple[Feature, ...]
    concepts: Concepts | None

    @property
    def n_splits(self) -> int:
        """The number of tests."""
        return len(self.nodes) // 2

    @property
    def training_fidelity(self) -> float:
        """The share of the training rows on which tree and model agree."""
        return sum(node.agreeing for node in self.nodes if not node.test) / self.nodes[0].rows

    def walk(self) -> Iterator[tuple[int, int]]:
        """Yield each node's index and depth, depth first, with the side that holds first."""
        stack = [(0, 0)]
        while stack:
            index, depth = stack.pop()
            yield index, depth
            stack += [(child, depth + 1) for child in reversed(self.nodes[index].children)]

    def classify(self, rows: np.ndarray) -> np.ndarray:
        """Return for each encoded row the place of its prediction in `classes`."""
        at = np.zeros(len(rows), dtype=np.intp)
        for index, node in enumerate(self.nodes):
            if node.test:
                here = at == index
                at[here] = np.where(node.test.holds(rows)[here], *node.children)
        return np.array([self.classes.index(node.prediction) for node in self.nodes])[at]

    def _wording(self) -> "Wording":
        from whytree._display.wordings.concept_tree import wording

        return wording(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the tree as a versioned dictionary that JSON can hold."""
        return {
            **stamp(self._kind, VERSION),
            "classes": list(map(storable, self.classes)),
            "columns": list(self.columns),
            "features": [feature.to_dict() for feature in self.features],
            "concepts": self.concepts.to_list() if self.concepts else None,
            "nodes": [_stored_node(node) for node in self.nodes],
        }

    @classmethod
    def from_dict(cls, data: Any) -> "SurrogateTree":
        """Read and check what `to_dict` wrote."""
        fields = Fields.open(data, cls._kind, VERSION)
        features = [Feature.from_fields(f, i) for i, f in enumerate(fields.children("features"))]
        named = {feature.name: feature for feature in features}
        grouped = fields.get("concepts", list, NONE) is not None
        tree = cls(
            tuple(_read_node(node, named) for node in fields.children("nodes")),
            fields.items("classes", *SCALAR),
            fields.items("columns", str),
            tuple(features),
            Concepts.from_fields(fields.children("concepts")) if grouped else None,
        )
        if fault := _fault_in_nodes(tree) or _fault_in_names(tree):
            raise fields.error(fault)
        return tree


def _stored_node(node: Node) -> dict[str, Any]:
    return {
        "prediction": storable(node.prediction),
        "rows": node.rows,
        "agreeing": node.agreeing,
        "test": node.test.to_dict() if node.test else None,
        "concept": node.concept,
        "children": list(node.children),
    }


def _read_node(fields: Fields, features: dict[str, Feature]) -> Node:
    leaf = fields.get("test", dict, NONE) is None
    return Node(
        fields.get("prediction", *SCALAR),
        fields.get("rows", int),
        fields.get("agreeing", int),
        None if leaf else MofN.from_fields(fields.child("test"), features),
        fields.get("concept", str, NONE),
        fields.items("children", int),
    )


def _fault_in_nodes(tree: SurrogateTree) -> str | None:
    children = sorted(child for node in tree.nodes for child in node.children)
    if not tree.nodes or children != list(range(1, len(tree.nodes))):
        return "its nodes do not form one tree"
    for index, node in enumerate(tree.nodes):
        if len(node.children) != (2 if node.test else 0) or any(c <= index for c in node.children):
            return f"node {index} has the wrong children"
        if node.prediction not in tree.classes:
            return f"node {index} predicts {node.prediction!r:.60}, which is not a class"
        if not 0 <= node.agreeing <= node.rows or not tree.nodes[0].rows:
            return f"node {index} has impossible counts of rows"
    return None


def _fault_in_names(tree: SurrogateTree) -> str | None:
    names = sorted(feature.name for feature in tree.features)
    columns = sorted(column for feature in tree.features for column in feature.columns)
    if not names or len(set(names)) < len(names) or columns != sorted(set(tree.columns)):
        return "its features do not match its columns"
    groups = dict(tree.concepts.groups) if tree.concepts else {}
    if tree.concepts and sorted(c for members in groups.values() for c in members) != names:
        return "its concepts do not match its features"
    if any(node.concept not in (groups or [None]) for node in tree.nodes if node.test):
        return "a node names an unknown concept"
    return None
