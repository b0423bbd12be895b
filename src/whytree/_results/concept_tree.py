"""A fitted tree of m-of-n tests."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from whytree._results.base import Result
from whytree._results.concept_features import Feature
from whytree._results.concept_fidelity import ClassFidelity, Fidelity
from whytree._results.concept_splits import MofN
from whytree._results.concepts import Concepts
from whytree._results.stored import NONE, NUMBER, SCALAR, Fields, stamp, storable

if TYPE_CHECKING:
    from whytree._display.wording import Wording

VERSION = 2


class Response(NamedTuple):
    """Which of the model's answers a tree imitates.

    Attributes
    ----------
    kind : {"class", "number", "probability"}
    label : object
        The class whose probability it is.
    threshold : float or None
        The `decision_threshold` by which the class is decided.
    """

    kind: str = "class"
    label: Any = None
    threshold: float | None = None


@dataclass(frozen=True)
class Node:
    """A split or a leaf.

    Attributes
    ----------
    prediction : object
        The model's commonest class here, after class weights, or its mean number.
    rows : int
        How many training rows reach it.
    agreeing : int
        How many of those the model gives `prediction`. 0 for a number.
    test : MofN or None
        None in a leaf.
    concept : str or None
        The concept that holds the test's features. None in a leaf and in a tree without concepts.
    children : tuple of int
        The nodes for when the test holds and for when it fails. Empty in a leaf.
    counts : tuple of int
        How many of its rows the model gives each class. Empty for a number, and in a tree that
        was stored in version 1.
    error : float or None
        For a number, the root mean square of its rows' distances from `prediction`.
    """

    prediction: Any
    rows: int
    agreeing: int
    test: MofN | None = None
    concept: str | None = None
    children: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()
    error: float | None = None

    @property
    def fidelity(self) -> float | None:
        """The share of its training rows that agree, or None if there are none or for a number."""
        return self.agreeing / self.rows if self.rows and self.error is None else None


@dataclass(frozen=True, repr=False)
class SurrogateTree(Result):
    """What `ConceptTree.fit` learns.

    Attributes
    ----------
    nodes : tuple of Node
        The root first, and every node before its children.
    classes : tuple
        The model's labels. Empty for a number.
    columns : tuple of str
        The table's columns, in the model's order.
    features : tuple of Feature
    concepts : Concepts or None
    response : Response
    """

    _kind: ClassVar[str] = "concept_tree"

    nodes: tuple[Node, ...]
    classes: tuple[Any, ...]
    columns: tuple[str, ...]
    features: tuple[Feature, ...]
    concepts: Concepts | None
    response: Response

    @property
    def n_splits(self) -> int:
        """The number of tests."""
        return len(self.nodes) // 2

    @property
    def training_fidelity(self) -> float:
        """The share of the training rows on which tree and model agree, or for a number R²."""
        if self.training_report is not None:
            return self.training_report.overall
        return sum(node.agreeing for node in self.nodes if not node.test) / self.nodes[0].rows

    @cached_property
    def training_report(self) -> Fidelity | None:
        """The fidelity on the training rows in detail. None if it was stored in version 1."""
        root, leaves = self.nodes[0], [node for node in self.nodes if not node.test]
        if root.error is not None:
            squares = sum(leaf.rows * (leaf.error or 0) ** 2 for leaf in leaves)
            error = math.sqrt(squares / root.rows)
            return Fidelity(rows=root.rows, error=error, baseline_error=root.error)
        if not root.counts:
            return None
        classes = []
        for label, count in zip(self.classes, root.counts, strict=True):
            own = [leaf for leaf in leaves if leaf.prediction == label]
            predicted, agreeing = sum(x.rows for x in own), sum(x.agreeing for x in own)
            classes.append(ClassFidelity(label, count, predicted, agreeing))
        return Fidelity(rows=root.rows, classes=tuple(classes))

    def walk(self) -> Iterator[tuple[int, int]]:
        """Yield each node's index and depth, depth first, with the side that holds first."""
        stack = [(0, 0)]
        while stack:
            index, depth = stack.pop()
            yield index, depth
            stack += [(child, depth + 1) for child in reversed(self.nodes[index].children)]

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Return for each encoded row its number, or the place of its class in `classes`."""
        at = np.zeros(len(rows), dtype=np.intp)
        for index, node in enumerate(self.nodes):
            if node.test:
                here = at == index
                at[here] = np.where(node.test.holds(rows)[here], *node.children)
        answers = [node.prediction for node in self.nodes]
        return np.array([*map(self.classes.index, answers)] if self.classes else answers)[at]

    def _wording(self) -> "Wording":
        from whytree._display.wordings.concept_tree import wording

        return wording(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the tree as a versioned dictionary that JSON can hold."""
        # A tree that came from version 1 lacks the counts of version 2, and so stays as it was.
        detailed = self.training_report is not None
        response = {key: storable(value) for key, value in self.response._asdict().items()}
        return {
            **stamp("concept_tree", VERSION if detailed else 1),
            **({"response": response} if detailed else {}),
            "classes": list(map(storable, self.classes)),
            "columns": list(self.columns),
            "features": [feature.to_dict() for feature in self.features],
            "concepts": self.concepts.to_list() if self.concepts else None,
            "nodes": [_stored_node(node, detailed) for node in self.nodes],
        }

    @classmethod
    def from_dict(cls, data: Any) -> "SurrogateTree":
        """Read and check what `to_dict` wrote."""
        fields = Fields.open(data, cls._kind, VERSION)
        features = [Feature.from_fields(f, i) for i, f in enumerate(fields.children("features"))]
        named = {feature.name: feature for feature in features}
        grouped = fields.get("concepts", list, NONE) is not None
        detailed = fields.get("version", int) > 1
        tree = cls(
            tuple(_read_node(node, named, detailed) for node in fields.children("nodes")),
            fields.items("classes", *SCALAR),
            fields.items("columns", str),
            tuple(features),
            Concepts.from_fields(fields.children("concepts")) if grouped else None,
            _read_response(fields.child("response")) if detailed else Response(),
        )
        if (
            fault := _fault_in_nodes(tree)
            or _fault_in_answers(tree, detailed)
            or _fault_in_names(tree)
        ):
            raise fields.error(fault)
        return tree


def _stored_node(node: Node, detailed: bool) -> dict[str, Any]:
    return {
        "prediction": storable(node.prediction),
        "rows": node.rows,
        "agreeing": node.agreeing,
        "test": node.test.to_dict() if node.test else None,
        "concept": node.concept,
        "children": list(node.children),
        **({"counts": list(node.counts), "error": node.error} if detailed else {}),
    }


def _read_response(fields: Fields) -> Response:
    return Response(
        fields.choice("kind", ("class", "number", "probability")),
        fields.get("label", *SCALAR, NONE),
        fields.get("threshold", *NUMBER, NONE),
    )


def _read_node(fields: Fields, features: dict[str, Feature], detailed: bool) -> Node:
    leaf = fields.get("test", dict, NONE) is None
    return Node(
        fields.get("prediction", *SCALAR),
        fields.get("rows", int),
        fields.get("agreeing", int),
        None if leaf else MofN.from_fields(fields.child("test"), features),
        fields.get("concept", str, NONE),
        fields.items("children", int),
        fields.items("counts", int) if detailed else (),
        fields.get("error", *NUMBER, NONE) if detailed else None,
    )


def _fault_in_nodes(tree: SurrogateTree) -> str | None:
    children = sorted(child for node in tree.nodes for child in node.children)
    if not tree.nodes or children != list(range(1, len(tree.nodes))):
        return "its nodes do not form one tree"
    for index, node in enumerate(tree.nodes):
        if len(node.children) != (2 if node.test else 0) or any(c <= index for c in node.children):
            return f"node {index} has the wrong children"
        if not 0 <= node.agreeing <= node.rows or not tree.nodes[0].rows:
            return f"node {index} has impossible counts of rows"
    return None


def _fault_in_answers(tree: SurrogateTree, detailed: bool) -> str | None:
    for index, node in enumerate(tree.nodes):
        if tree.response.kind != "class":
            measured = node.error is not None or not node.rows
            if tree.classes or not isinstance(node.prediction, NUMBER) or not measured:
                return f"node {index} does not fit a tree of numbers"
        elif node.prediction not in tree.classes:
            return f"node {index} predicts {node.prediction!r:.60}, which is not a class"
        elif detailed and (len(node.counts), sum(node.counts)) != (len(tree.classes), node.rows):
            return f"node {index} has impossible counts of classes"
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
