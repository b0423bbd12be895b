"""A concept tree as nested if and else. Each side states its own condition."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from whytree._display import concept_words, words
from whytree._display.wording import Wording
from whytree._results.concept_splits import MofN
from whytree._results.concept_tree import Node, SurrogateTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INDENT = "    "


class Leaf(NamedTuple):
    """A leaf's answer, and the training rows behind it."""

    prediction: str
    support: str


class Branch(NamedTuple):
    """One side of a test, and the leaf that it leads to, if any."""

    depth: int
    word: str
    concept: str | None
    quantifier: str
    literals: list[str]
    leaf: Leaf | None


@dataclass(frozen=True)
class TreeWording(Wording):
    """The branches of a tree, from the top down."""

    template: ClassVar[str] = "concept_tree.html"

    tree: SurrogateTree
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
        return "\n".join([*lines, "", *self.notes] if self.notes else lines)

    def draw(self, ax: "Axes | None") -> "Axes":
        """Draw the tree."""
        from whytree._display.plots import concept_tree

        return concept_tree.draw(self.tree, ax)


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
            literals = [*map(concept_words.literal, test.literals)]
            leaf = None if node.test else leaf_of(node)
            quantifier = concept_words.quantifier(test)
            branches.append(Branch(depth - 1, word, concept, quantifier, literals, leaf))
        if node.test:
            obvious = all(node.concept == item.feature.name for item in node.test.literals)
            concept = None if obvious or node.concept is None else words.name(node.concept)
            ways_in[node.children[0]] = "if", concept, node.test
            ways_in[node.children[1]] = "else", concept, node.test.negated()
    title, lead = concept_words.headline(tree), concept_words.agreement(tree)
    return TreeWording(tree, title, lead, branches, concept_words.details(tree))


def _condition(branch: Branch) -> str:
    text = "; ".join(branch.literals)
    if branch.quantifier:
        text = f"{branch.quantifier} ({text})"
    return text if branch.concept is None else f"[{branch.concept}] {text}"


def _leaf(tree: SurrogateTree, agreement: str, node: Node) -> Leaf:
    support, share = "no training rows", words.percent(node.rows / tree.nodes[0].rows)
    if node.fidelity is not None:
        support = f"{share} of rows, {agreement} {words.percent(node.fidelity)}"
    elif node.error is not None:
        support = f"{share} of rows, off by {concept_words.error(node.error, tree.response)}"
    return Leaf(concept_words.answer(node.prediction, tree.response), support)
