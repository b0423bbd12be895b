"""Improve a grown tree, one test at a time.

Growth chooses each test before it knows the tests below. Once they are there, a test only has to
send each row to the side that answers it better, and the same search can look for such a test.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from whytree._methods.concept_tree.search import Finder
from whytree._methods.concept_tree.splits import MofN
from whytree._methods.concept_tree.targets import Target, saving

ROUNDS = 3
LITERAL_COST = 0.02  # a further literal must save this share of the loss under its node


@dataclass(eq=False)
class DraftTree:
    """A tree that may still change, as its root."""

    prediction: float  # a number, or the code of a class
    test: MofN | None = None
    concept: str | None = None
    children: Sequence["DraftTree"] = ()  # for when the test holds, and when it fails

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Return the answer for each encoded row."""
        if self.test is None:
            return np.full(len(rows), self.prediction)
        yes, no = (child.predict(rows) for child in self.children)
        return np.where(self.test.holds(rows), yes, no)

    def splits(self) -> Iterator["DraftTree"]:
        """Yield the nodes that have a test."""
        if self.test:
            yield self
        for child in self.children:
            yield from child.splits()

    def pruned(self) -> "DraftTree":
        """Return the tree without the splits that change no answer."""
        if self.test is None:
            return self
        yes, no = (child.pruned() for child in self.children)
        idle = yes.test is None and no.test is None and yes.prediction == no.prediction
        return yes if idle else replace(self, children=(yes, no))


@dataclass(frozen=True)
class Refiner:
    """Fits the tests and the answers of a tree anew. Its shape can only shrink."""

    finder: Finder
    target: Target

    def refined(self, tree: DraftTree, rows: np.ndarray, answers: np.ndarray) -> DraftTree:
        """Refit from the root down, until no test changes or the rounds are over."""
        for _ in range(ROUNDS):
            before = [node.test for node in tree.splits()]
            tree = self._refitted(tree, rows, answers, ()).pruned()
            if before == [node.test for node in tree.splits()]:
                break
        return tree

    def _refitted(
        self, node: DraftTree, rows: np.ndarray, answers: np.ndarray, above: tuple[str | None, ...]
    ) -> DraftTree:
        node = replace(node, prediction=self.target.predict(answers))
        if node.test is None:
            return node
        test, concept = self._best_test(node, node.test, rows, answers, above)
        holds = test.holds(rows)
        if holds.all() or not holds.any():
            return self._refitted(node.children[0 if holds[0] else 1], rows, answers, above)
        children = [
            self._refitted(child, rows[side], answers[side], (*above, concept))
            for child, side in zip(node.children, (holds, ~holds), strict=True)
        ]
        return DraftTree(node.prediction, test, concept, children)

    def _best_test(
        self,
        node: DraftTree,
        own: MofN,
        rows: np.ndarray,
        answers: np.ndarray,
        above: tuple[str | None, ...],
    ) -> tuple[MofN, str | None]:
        yes, no = (self.target.losses(answers, child.predict(rows)) for child in node.children)
        tests = [(own, node.concept)]
        matters = yes != no
        if matters.any():
            labels, gain = saving((no - yes)[matters])
            tests.append((self.finder.polished(own, rows[matters], labels, gain), node.concept))
            below = [split.concept for child in node.children for split in child.splits()]
            found = self.finder.find(rows[matters], labels, gain, (*above, *below))
            if found is not None:
                tests += [found, (found[0].negated(), found[1])]

        def cost(test: MofN) -> float:
            loss = np.where(test.holds(rows), yes, no).sum()
            return float(loss * (1 + LITERAL_COST * len(test.literals)))

        return min(((_trimmed(t, cost), name) for t, name in tests), key=lambda one: cost(one[0]))


def _trimmed(test: MofN, cost: Callable[[MofN], float]) -> MofN:
    """Drop literals for as long as that costs nothing."""
    count = len(test.literals) - 1
    shorter = [
        MofN(m, rest)
        for rest in combinations(test.literals, count)
        for m in (test.m, test.m - 1)
        if 1 <= m <= count
    ]
    best = min([*shorter, test], key=cost)
    return test if best is test else _trimmed(best, cost)
