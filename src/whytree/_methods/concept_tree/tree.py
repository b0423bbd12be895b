"""A fitted tree of m-of-n tests."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.concepts import Concepts
from whytree._columns.meanings import in_use
from whytree._methods.concept_tree.fidelity import (
    ClassFidelity,
    Fidelity,
    commonest,
    fidelity_details,
)
from whytree._methods.concept_tree.nodes import (
    SPREAD,
    Node,
    Response,
    answer_text,
    error_text,
    proof_text,
    spread_text,
    subject,
)
from whytree._methods.concept_tree.splits import Feature, MofN, literal_text, quantifier_text
from whytree._render.panel import Wording
from whytree._results.base import Result
from whytree._stored.codec import Stored
from whytree._stored.values import Category, Via

if TYPE_CHECKING:
    from matplotlib.axes import Axes


INDENT = "    "
_PROVED = (
    "A proof covers every input that reaches the leaf and keeps to each column's range in the "
    "training rows: only their categories, only whole numbers if they have no others, and missing "
    "values only if they have gaps."
)


class _StoredConcept(NamedTuple):
    name: str
    columns: tuple[str, ...]


def _write_concepts(concepts: Concepts) -> tuple[_StoredConcept, ...]:
    return tuple(_StoredConcept(*group) for group in concepts.groups)


@dataclass(frozen=True, repr=False)
class SurrogateTree(Result, format="concept_tree", version=3):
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
    caveats : tuple of str
        What the leaves' proofs leave out.
    """

    nodes: Annotated[tuple[Node, ...], Stored(last=True)]
    classes: tuple[Category, ...]
    columns: tuple[str, ...]
    features: tuple[Feature, ...]
    concepts: Annotated[Concepts, Via(_write_concepts, Concepts)] | None
    response: Annotated[Response, Stored(since=2, absent=Response(), after="")]
    caveats: Annotated[tuple[str, ...], Stored(since=3)] = ()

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
        root = self.nodes[0]
        leaves = [node for node in self.nodes if not node.test]
        if root.error is not None:
            squares = sum(leaf.rows * (leaf.error or 0) ** 2 for leaf in leaves)
            error = math.sqrt(squares / root.rows)
            return Fidelity(rows=root.rows, error=error, baseline_error=root.error)
        if not root.counts:
            return None
        classes = []
        for label, count in zip(self.classes, root.counts, strict=True):
            own = [leaf for leaf in leaves if leaf.prediction == label]
            predicted = sum(leaf.rows for leaf in own)
            agreeing = sum(leaf.agreeing for leaf in own)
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

    def _wording(self) -> Wording:
        return wording(self)

    def _draw(self, ax: "Axes | None", concepts: Concepts | None = None) -> "Axes":
        from whytree._methods.concept_tree.plot import ChartNode, TreeChart, draw_tree

        nodes = []
        for node in self.nodes:
            if self.classes:
                answer = node.prediction
                figure = words.percent(node.fidelity or 0)
            else:
                answer = answer_text(node.prediction, self.response)
                figure = error_text(node.error or 0, self.response)
                figure = spread_text(node.spread, self.response) if node.spread else figure
            share = node.rows / self.nodes[0].rows
            note = proof_text(node.proof, self.response) if node.proof else ""
            nodes.append(
                ChartNode(node.test, node.concept, node.children, answer, share, figure, note)
            )
        measure = "Range" if self.nodes[0].spread else "Fidelity" if self.classes else "Off by"
        chart = TreeChart(
            nodes, self.concepts, _headline(self), _agreement(self), measure, _details(self)
        )
        return draw_tree(chart, ax, concepts)

    def _oldest_version(self, include_row: bool) -> int:
        """A tree that came from an older version lacks what later ones add, and stays as it was."""
        if any(node.spread or node.proof for node in self.nodes):
            return 3
        return 1 if self.training_report is None else 2

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        features = tuple(replace(one, position=i) for i, one in enumerate(fields["features"]))
        named = {feature.name: feature for feature in features}
        fields["features"] = features
        fields["nodes"] = tuple(
            replace(node, test=node.test and node.test.about(named)) for node in fields["nodes"]
        )

    def _fault(self) -> str | None:
        literals = [one for node in self.nodes if node.test for one in node.test.literals]
        misfit = next((one.misfit for one in literals if not one.fits()), None)
        return misfit or _fault_in_nodes(self) or _fault_in_answers(self) or _fault_in_names(self)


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


def _fault_in_answers(tree: SurrogateTree) -> str | None:
    detailed = any(node.counts for node in tree.nodes)
    for index, node in enumerate(tree.nodes):
        if node.proof and node.proof.status == "proved" and bool(node.proof.limits) == detailed:
            return f"the proof of node {index} does not fit its answer"
        if tree.response.kind != "class":
            measured = node.error is not None or not node.rows
            if tree.classes or not isinstance(node.prediction, int | float) or not measured:
                return f"node {index} does not fit a tree of numbers"
        elif node.error is not None:
            return f"node {index} does not fit a tree of classes"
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


def _headline(tree: SurrogateTree) -> str:
    """Say what kind of tree this is, and how large."""
    kind = "Concept tree" if tree.concepts else "TREPAN tree"
    return f"{kind} with {words.count(tree.n_splits, 'split')}"


def _agreement(tree: SurrogateTree) -> str:
    """Say how well the tree follows the model, beside a constant answer."""
    root = tree.nodes[0]
    share = words.percent(max(tree.training_fidelity, 0))
    rows = words.count(root.rows, "training row")
    report = tree.training_report
    if tree.response.kind != "class":
        return f"It explains {share} of the variance of {subject(tree.response)} on the {rows}."
    baseline = f"{words.percent(root.agreeing / root.rows)} for always answering "
    baseline += words.value(root.prediction)
    if report is not None:
        baseline = f"{words.percent(report.baseline)} for {commonest(report)}"
    cut = tree.response.threshold
    at = "" if cut is None else f" (at the cut-off {words.number(cut)})"
    return f"It gives the model's answer{at} on {share} of the {rows}, against {baseline}."


def _details(tree: SurrogateTree) -> list[str]:
    """Say how well the tree follows the model in detail, and how to read its leaves."""
    report = tree.training_report
    notes = [] if report is None else fidelity_details(report, tree.response)
    if tree.nodes[0].spread:
        notes.append(f"A leaf's range holds the model's answers for {SPREAD:.0%} of its rows.")
    if any(node.proof and node.proof.status == "proved" for node in tree.nodes):
        notes.append(_PROVED)
    return [*notes, *tree.caveats]


class LeafLine(NamedTuple):
    """A leaf's answer, and the training rows behind it."""

    prediction: str
    support: str
    proof: str


class Branch(NamedTuple):
    """One side of a test, and the leaf that it leads to, if any."""

    depth: int
    word: str
    concept: str | None
    quantifier: str
    literals: list[str]
    leaf: LeafLine | None


@dataclass(frozen=True)
class TreeWording(Wording):
    """The branches of a tree, from the top down."""

    template: ClassVar[str] = "_methods/concept_tree/tree.html"

    title: str
    lead: str
    branches: list[Branch]
    notes: list[str]

    def text(self) -> str:
        """Write the whole tree."""
        lines = [f"{self.title}. {self.lead}", ""]
        for branch in self.branches:
            indent = INDENT * branch.depth
            if branch.literals:
                lines.append(f"{indent}{branch.word} {_condition(branch)}:")
                indent += INDENT
            if branch.leaf:
                lines.append(f"{indent}predict {branch.leaf.prediction}  ({branch.leaf.support})")
                if branch.leaf.proof:
                    lines.append(f"{indent}  {branch.leaf.proof}")
        return "\n".join([*lines, "", *self.notes] if self.notes else lines)


def wording(tree: SurrogateTree, agreement: str = "fidelity") -> TreeWording:
    """Word a tree. `agreement` introduces the share of a leaf's rows that the model agrees on."""
    leaf_of = partial(_leaf, tree, agreement)
    root = tree.nodes[0]
    ways_in: dict[int, tuple[str, str | None, MofN]] = {}
    branches = [] if tree.n_splits else [Branch(0, "always", None, "", [], leaf_of(root))]
    for index, depth in tree.walk():
        node = tree.nodes[index]
        if depth:
            word, concept, test = ways_in[index]
            literals = [*map(literal_text, test.literals)]
            leaf = None if node.test else leaf_of(node)
            quantifier = quantifier_text(test)
            branches.append(Branch(depth - 1, word, concept, quantifier, literals, leaf))
        if node.test:
            obvious = all(node.concept == item.feature.name for item in node.test.literals)
            concept = (
                None if obvious or node.concept is None else in_use().concept(node.concept).title
            )
            ways_in[node.children[0]] = "if", concept, node.test
            ways_in[node.children[1]] = "else", concept, node.test.negated()
    return TreeWording(_headline(tree), _agreement(tree), branches, _details(tree))


def _condition(branch: Branch) -> str:
    text = "; ".join(branch.literals)
    if branch.quantifier:
        text = f"{branch.quantifier} ({text})"
    return text if branch.concept is None else f"[{branch.concept}] {text}"


def _leaf(tree: SurrogateTree, agreement: str, node: Node) -> LeafLine:
    support = "no training rows"
    share = words.percent(node.rows / tree.nodes[0].rows)
    if node.fidelity is not None:
        support = f"{share} of rows, {agreement} {words.percent(node.fidelity)}"
    elif node.spread:
        support = f"{share} of rows, range {spread_text(node.spread, tree.response)}"
    elif node.error is not None:
        support = f"{share} of rows, off by {error_text(node.error, tree.response)}"
    proof = proof_text(node.proof, tree.response) if node.proof else ""
    return LeafLine(answer_text(node.prediction, tree.response), support, proof)
