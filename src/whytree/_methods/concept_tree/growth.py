"""From a model and a table to a finished tree: grow, choose a size, refine and count."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from whytree._columns.concepts import Concepts
from whytree._columns.tables import sample_rows
from whytree._errors import InputError, WhytreeError
from whytree._methods.concept_tree.nodes import SPREAD, Node
from whytree._methods.concept_tree.options import ConceptTreeOptions
from whytree._methods.concept_tree.oracle import Labeller, Oracle, in_order
from whytree._methods.concept_tree.refining import DraftTree, Refiner
from whytree._methods.concept_tree.sampling import (
    Density,
    domains,
    draw_correlated,
    draw_rows,
    meets,
)
from whytree._methods.concept_tree.search import Finder, Groups
from whytree._methods.concept_tree.splits import MofN
from whytree._methods.concept_tree.targets import ClassTarget, NumberTarget, Target, class_weights
from whytree._methods.concept_tree.training import Training
from whytree._methods.concept_tree.tree import SurrogateTree

# More rows than this do not change a node's test, and the search's memory grows with them.
MOST_SEARCH_ROWS = 100_000
# A leaf's loss does not say how much a split will gain. So the tree grows to this many times its
# size, and its best part is kept.
OVERGROWTH = 2
# Synthetic rows ignore correlations, so in a leaf's answer and loss they count only as this many
# rows of the whole table, however many are drawn.
SYNTHETIC_WEIGHT = 300
# A tree is refined on at most so many real rows, and so many times `min_sample` correlated draws.
MOST_REFINED_ROWS = 20_000
POOL_FACTOR = 3


@dataclass(eq=False)
class GrowingNode:
    """A node while the tree grows: a region of the inputs, and rows that lie in it."""

    rows: np.ndarray  # the real ones, then the synthetic
    answers: np.ndarray
    real: int  # how many rows are real
    density: Density
    constraints: tuple[MofN, ...]  # the tests on its path, each worded so that it holds
    concepts_above: tuple[str | None, ...]
    reach: float  # the estimated share of all inputs that it gets
    prediction: float  # a number, or the code of a class
    loss: float
    test: MofN | None = None
    concept: str | None = None
    children: list["GrowingNode"] = field(default_factory=list)


@dataclass(frozen=True)
class Grower:
    """Grows one tree, best first."""

    density: Density
    finder: Finder
    ask: Callable[[np.ndarray], np.ndarray]  # the model, about encoded rows
    target: Target
    settings: ConceptTreeOptions
    rng: np.random.Generator

    def grow(self, answers: np.ndarray) -> tuple[GrowingNode, list[GrowingNode]]:
        """Return the root, and the nodes that were split, in the order of their splitting."""
        root = self._region(self.density.rows, answers, self.density, (), (), 1.0)
        queue = [(-root.loss, 0, root)]
        split: list[GrowingNode] = []
        while queue and len(split) < OVERGROWTH * self.settings.max_splits:
            region = heapq.heappop(queue)[2]
            if self._may_split(region) and self._split(region):
                split.append(region)
                for age, child in enumerate(region.children, start=2 * len(split)):
                    heapq.heappush(queue, (-child.loss, age, child))
        return root, split

    def _region(
        self,
        rows: np.ndarray,
        answers: np.ndarray,
        density: Density,
        constraints: tuple[MofN, ...],
        concepts: tuple[str | None, ...],
        reach: float,
        fallback: float = 0,
    ) -> GrowingNode:
        real = len(rows)
        for wanted in self.settings.min_sample, self.settings.pure:
            if len(rows) < wanted:
                drawn = draw_rows(density, constraints, wanted - len(rows), self.rng)
                if len(drawn):
                    rows = np.vstack([rows, drawn])
                    answers = np.append(answers, self.ask(drawn))
            # Only a node whose rows all agree needs more of them, to show that it is pure.
            if len(np.unique(answers)) > 1:
                break
        if not len(rows):
            return GrowingNode(rows, answers, 0, density, constraints, concepts, 0, fallback, 0)
        weights = (np.arange(len(rows)) < real) + SYNTHETIC_WEIGHT * reach / len(rows)
        prediction = self.target.predict(answers, weights)
        loss = float(weights @ self.target.losses(answers, prediction))
        return GrowingNode(
            rows, answers, real, density, constraints, concepts, reach, prediction, loss
        )

    def _may_split(self, region: GrowingNode) -> bool:
        within_reach = len(region.constraints) < self.settings.max_splits
        if not within_reach or region.loss == 0:
            return False
        return not self.target.is_pure(region.answers, region.real)

    def _split(self, region: GrowingNode) -> bool:
        found = self._find_test(region)
        if found is None:
            return False
        test, region.concept = found
        region.test = test
        region.children = [self._child(region, test), self._child(region, test.negated())]
        # Only leaves need their rows.
        region.rows = region.rows[:0].copy()
        region.answers = region.answers[:0].copy()
        return True

    def _child(self, parent: GrowingNode, test: MofN) -> GrowingNode:
        inside = test.holds(parent.rows)
        real = np.flatnonzero(inside[: parent.real])
        constraints = (*parent.constraints, test)
        tested = {literal.feature.position for c in constraints for literal in c.literals}
        free = [position for position in range(len(self.density.domains)) if position not in tested]
        rows = parent.rows[real]
        return self._region(
            rows,
            parent.answers[real],
            parent.density.for_child(rows, free),
            constraints,
            (*parent.concepts_above, parent.concept),
            parent.reach * float(inside.mean()),
            fallback=self.target.predict(parent.answers[inside]),
        )

    def _find_test(self, region: GrowingNode) -> tuple[MofN, str | None] | None:
        count = len(region.rows)
        sample: slice | np.ndarray = slice(None)
        if count > MOST_SEARCH_ROWS:
            sample = self.rng.choice(count, MOST_SEARCH_ROWS, replace=False)
        labels, score = self.target.scoring(region.answers[sample])
        rows = region.rows[sample]
        return self.finder.find(rows, labels, score, region.concepts_above, region.constraints)


Subtree = tuple[float, tuple[GrowingNode, ...]]  # its loss, and its splits with parents first


def best_subtrees(root: GrowingNode, splits: Sequence[GrowingNode], most: int) -> list[Subtree]:
    """Return the subtree with the least loss for each number of splits, from 0 to `most`."""
    best: dict[GrowingNode, list[Subtree]] = {}

    def options(region: GrowingNode) -> list[Subtree]:
        return best.pop(region, [(region.loss, ())])

    for region in reversed(splits):  # a node is split after its parent
        by_size: dict[int, Subtree] = {0: (region.loss, ())}
        for (yes_loss, yes), (no_loss, no) in product(*map(options, region.children)):
            size = 1 + len(yes) + len(no)
            loss = yes_loss + no_loss
            if size <= most and (size not in by_size or loss < by_size[size][0]):
                by_size[size] = loss, (region, *yes, *no)
        best[region] = [by_size[size] for size in sorted(by_size)]
    return options(root)


def held_out_loss(
    splits: Sequence[GrowingNode], target: Target, rows: np.ndarray, answers: np.ndarray
) -> float:
    """Return what a subtree's splits add to the loss on some rows."""

    def loss(region: GrowingNode) -> float:
        return target.losses(answers[meets(region.constraints, rows)], region.prediction).sum()

    return sum(sum(map(loss, region.children)) - loss(region) for region in splits)


def _draft(region: GrowingNode, splits: Sequence[GrowingNode]) -> DraftTree:
    if region not in splits:
        return DraftTree(region.prediction)
    children = [_draft(child, splits) for child in region.children]
    return DraftTree(region.prediction, region.test, region.concept, children)


def fit_tree(
    oracle: Oracle,
    training: Training,
    given: list[Any],
    concepts: Concepts | None,
    settings: ConceptTreeOptions,
    rng: np.random.Generator,
) -> SurrogateTree:
    """Learn a tree that imitates the oracle, which has `given` these answers for the table."""
    labeller = Labeller(oracle.model) if oracle.response.kind == "class" else None
    encode = partial(np.array, dtype=float) if labeller is None else labeller.codes
    rows = training.rows
    answers = encode(given)
    target = _target(labeller, answers, settings)
    held = _held_out(len(rows), settings.validation_fraction, rng)

    def ask(synthetic: np.ndarray) -> np.ndarray:
        try:
            return encode(oracle.ask(training.decode(synthetic)))
        except WhytreeError:
            raise
        except ValueError as error:
            raise InputError(
                f"The model refused a synthetic row: {error}. If it reads a numeric column as "
                "codes, give that column the 'category' type; declare dummy columns in one_hot."
            ) from error

    density = Density(domains(training), rows[~held])
    finder = Finder(density, _groups(training, concepts), settings)
    root, grown = Grower(density, finder, ask, target, settings, rng).grow(answers[~held])
    subtrees = best_subtrees(root, grown, settings.max_splits)
    if held.any():
        subtrees = [(held_out_loss(s, target, rows[held], answers[held]), s) for _, s in subtrees]
    splits = min(subtrees, key=lambda subtree: subtree[0])[1]  # the smallest on a tie
    tree = _draft(root, splits).pruned()
    if settings.refine and tree.test:
        real = np.flatnonzero(~held)[sample_rows(len(density.rows), MOST_REFINED_ROWS)]
        drawn = draw_correlated(rows[real], POOL_FACTOR * settings.min_sample, rng)
        known = np.append(answers[real], ask(drawn)) if len(drawn) else answers[real]
        tree = Refiner(finder, target).refined(tree, np.vstack([rows[real], drawn]), known)
    classes = () if labeller is None else tuple(in_order(labeller.classes))

    def node_of(draft: DraftTree, inside: np.ndarray) -> Node:
        here = answers[inside]
        if labeller is None:
            # The root holds the plain mean, which is the baseline for the tree's error.
            mean = target.predict(here) if draft is tree else draft.prediction
            return _number_node(mean, here)
        counts = dict(zip(labeller.classes, np.bincount(here, minlength=len(classes)), strict=True))
        label = labeller.classes[int(draft.prediction)]
        ordered = tuple(int(counts[x]) for x in classes)
        return Node(label, len(here), int(counts[label]), counts=ordered)

    nodes = _laid_out(tree, rows, node_of)
    return SurrogateTree(
        nodes, classes, oracle.columns, training.features, concepts, oracle.response
    )


def _target(labeller: Labeller | None, answers: np.ndarray, settings: ConceptTreeOptions) -> Target:
    if labeller is not None:
        weights = class_weights(settings.class_weight, labeller.classes, answers)
        return ClassTarget(settings.purity_epsilon, settings.purity_delta, weights)
    if settings.class_weight is not None:
        raise InputError("class_weight is for classes, and this tree imitates a number.")
    return NumberTarget()


def _groups(training: Training, concepts: Concepts | None) -> Groups:
    position = {feature.name: feature.position for feature in training.features}
    if concepts is None:
        return [(None, list(position.values()))]
    return [(name, [position[member] for member in members]) for name, members in concepts.groups]


def _held_out(count: int, fraction: float | None, rng: np.random.Generator) -> np.ndarray:
    if fraction is None:
        return np.zeros(count, dtype=bool)
    size = round(fraction * count)
    if not 0 < size < count:
        raise InputError(
            f"validation_fraction={fraction} holds out {size} of {count} rows. "
            "Choose one that leaves rows on both sides, or None."
        )
    return rng.permutation(count) < size


def _number_node(mean: float, answers: np.ndarray) -> Node:
    if not len(answers):
        return Node(mean, 0, 0)
    error = math.sqrt(np.mean((answers - mean) ** 2))
    tail = int(len(answers) * (1 - SPREAD) / 2)
    low, high = np.sort(answers)[[tail, -1 - tail]].tolist()
    return Node(mean, len(answers), 0, error=error, spread=(low, high))


def _laid_out(
    root: DraftTree, rows: np.ndarray, node_of: Callable[[DraftTree, np.ndarray], Node]
) -> tuple[Node, ...]:
    """Lay the tree out level by level. `node_of` also gets the rows that reach a node."""
    reached = [(root, np.ones(len(rows), dtype=bool))]
    nodes = []
    for draft, inside in reached:
        node = node_of(draft, inside)
        if draft.test:
            children = len(reached), len(reached) + 1
            node = replace(node, test=draft.test, concept=draft.concept, children=children)
            holds = draft.test.holds(rows)
            reached += zip(draft.children, (inside & holds, inside & ~holds), strict=True)
        nodes.append(node)
    return tuple(nodes)
