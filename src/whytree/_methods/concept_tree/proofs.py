"""Prove what a tree ensemble answers in each leaf of a concept tree, or find an exception.

"At least m of n" is a union of boxes, one for each choice of m literals. So a leaf is a union of
boxes too, and it is proved when each of them is. Proofs keep to the training rows' ranges,
categories and gaps: only there does a printed literal say all that it admits.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.meanings import in_use
from whytree._errors import InputError
from whytree._methods.concept_tree.nodes import LeafProof, Node
from whytree._methods.concept_tree.sampling import meets
from whytree._methods.concept_tree.splits import Literal, MofN
from whytree._methods.concept_tree.training import Training
from whytree._methods.concept_tree.tree import SurrogateTree
from whytree._models.context import Context
from whytree._models.deciding import decide_region, near_background
from whytree._models.goals import ModelClaim
from whytree._models.importing.importer import import_model
from whytree._models.outputs import ClassOutput
from whytree._models.regions import Region, region_of
from whytree._proofs.assumptions import doubts, holes_in_ranges
from whytree._proofs.conditions import condition_on
from whytree._proofs.questions import Question
from whytree._proofs.written import column_index
from whytree._running import NEVER
from whytree._statements.claims import is_share
from whytree._statements.conditions import Condition
from whytree._types import Table

_MOST_BOXES = 1000  # in a leaf
_CLASS_BUDGET = 50_000_000  # work for one box
_LIMIT_BUDGET = 5_000_000  # a limit that takes more is widened instead
_STRIDES = 25  # a limit that fails moves by the range of the model's answers, divided by this
_MOST_WIDENINGS = 40
_UNKNOWN = LeafProof("unknown")


def with_proofs(
    tree: SurrogateTree, model: Any, X: Table, training: Training, answers: list[Any]
) -> SurrogateTree:
    """Return the tree with a verdict in each leaf. The model gave `answers` for the rows of X."""
    groups = {feature.name: feature.columns for feature in tree.features if feature.one_hot}
    ensemble = import_model(model, X, one_hot=groups, threshold=tree.response.threshold)
    index = X.index if isinstance(X, pd.DataFrame) else None
    context = Context(ensemble, {}, (None,), None, 0, in_use(), index)
    whole = region_of(context, tree.response.time, (), realistic=True)
    question = Question(context, whole.ensemble, (0,), label=tree.response.label)
    _check_output(question, tree.response.kind)
    prover = _LeafProver(question, whole, training, np.array(answers, object))
    withheld = doubts(whole)
    nodes = list(tree.nodes)
    for leaf, tests in _leaves(tree):
        proof = prover.verdict(nodes[leaf], tests)
        if withheld and proof.status == "proved":
            proof = _UNKNOWN
        nodes[leaf] = replace(nodes[leaf], proof=proof)
    caveats = (*withheld, *context.caveats, *holes_in_ranges(whole))
    return replace(tree, nodes=tuple(nodes), caveats=caveats)


def _check_output(question: Question, kind: str) -> None:
    """Refuse a tree that imitates something other than what the prover would speak of."""
    output = question.ensemble.outputs[0]
    if isinstance(output, ClassOutput) != (kind in ("class", "probability")):
        raise InputError(
            f"prove needs a classifier's class or probability, or another model's number. "
            f"Here the tree imitates a {kind}."
        )
    if kind == "probability" and isinstance(output, ClassOutput) and not output.probabilities:
        raise InputError(
            "prove needs a probability that follows one sum of leaves, and this model's do not "
            "(a softmax mixes all classes). Imitate the class instead."
        )


def _leaves(tree: SurrogateTree) -> Iterator[tuple[int, tuple[MofN, ...]]]:
    """Yield each leaf's index, and the tests that hold in it."""
    paths: dict[int, tuple[MofN, ...]] = {0: ()}
    for index, node in enumerate(tree.nodes):
        if node.test is None:
            yield index, paths[index]
            continue
        for child, test in zip(node.children, (node.test, node.test.negated()), strict=True):
            paths[child] = (*paths[index], test)


@dataclass(frozen=True)
class _LeafProver:
    """The model, all the inputs that a proof is about, and the training rows with their answers."""

    question: Question
    whole: Region
    training: Training
    answers: np.ndarray

    def verdict(self, leaf: Node, tests: Sequence[MofN]) -> LeafProof:
        inside = meets(tests, self.training.rows)
        of_class = leaf.counts != ()
        if of_class and leaf.agreeing < leaf.rows:
            row = int(np.flatnonzero(inside & (self.answers != leaf.prediction))[0])
            label = self.question.context.label_of(row)
            return LeafProof("refuted", None, self.answers[row], row, label)
        boxes = self._boxes(tests)
        # The tree and the prover each read the table, and must agree on what the leaf holds.
        rows = np.arange(len(inside))
        if not boxes or (np.any([box.misses(rows) == 0 for box in boxes], 0) != inside).any():
            return _UNKNOWN
        if of_class:
            return self._of_class(leaf.prediction, boxes)
        seen = self.answers[inside].tolist() or [leaf.prediction]
        low = self._limit(boxes, min(seen), -1)
        high = self._limit(boxes, max(seen), 1)
        return _UNKNOWN if low is None or high is None else LeafProof("proved", (low, high))

    def _boxes(self, tests: Sequence[MofN]) -> list[Region]:
        """Return boxes whose union is where all the tests hold, or none if it takes too many."""
        boxes = [self.whole]
        for test in tests:
            if len(boxes) * math.comb(len(test.literals), test.m) > _MOST_BOXES:
                return []
            ways = [*combinations(map(self._condition, test.literals), test.m)]
            parts = (box.where(way) for box in boxes for way in ways)
            boxes = [part for part in parts if not part.empty]
        return boxes

    def _condition(self, literal: Literal) -> Condition:
        context = self.question.context
        blank = condition_on(context, column_index(context, literal.feature.name))
        value = literal.value
        if literal.operator == "<=":
            return replace(blank, upper=value, missing=literal.missing)
        if literal.operator == ">":
            return replace(blank, lower=value, lower_inclusive=False, missing=literal.missing)
        equal = literal.operator == "=="
        categories: Mapping[str, str] = {dummy.name: dummy.category for dummy in blank.dummies}
        if value is None and categories:  # no dummy is set
            values = tuple(categories.values())
            equal = not equal
        else:
            values = () if value is None else (categories.get(value, value),)
        missing = (value is None) == equal and not categories
        if equal:
            return replace(blank, categories=values, missing=missing)
        return replace(blank, excluded=values, missing=missing)

    def _of_class(self, label: Any, boxes: Sequence[Region]) -> LeafProof:
        context = self.question.context
        claim = ModelClaim.of(context, self.question.claim([label]))
        proof = LeafProof("proved")
        for box in boxes:
            outcome, witness = decide_region(claim, box, _CLASS_BUDGET, NEVER)
            if outcome != "proved":
                proof = _UNKNOWN
            if witness is None:
                continue
            if found := near_background(context, claim, box, box, witness, NEVER):
                row = found.source_row
                name = context.label_of(row)
                return LeafProof("refuted", None, found.prediction, row, name, found.changes)
        return proof

    def _limit(self, boxes: Sequence[Region], limit: float, side: int) -> float | None:
        """Move a lower (side -1) or an upper (side 1) limit outwards until it is proved."""
        span = float(np.ptp(self.answers)) or abs(limit) or 1.0
        decimals = -math.floor(math.log10(span / _STRIDES))
        stride = span / _STRIDES
        waiting = list(boxes)
        for _ in range(_MOST_WIDENINGS):
            rounded = round(math.ceil(side * limit * 10.0**decimals) / 10.0**decimals, decimals)
            limit = side * rounded + 0.0
            between = (limit, None) if side < 0 else (None, limit)
            stated = replace(self.question, between=between).claim([None])
            if is_share(stated.promises[0]) and (limit >= 1 if side > 0 else limit <= 0):
                return float(side > 0)
            claim = ModelClaim.of(self.question.context, stated)
            outcome = "proved"
            while waiting and outcome == "proved":
                box = waiting.pop()
                outcome, witness = decide_region(claim, box, _LIMIT_BUDGET, NEVER)
            if outcome == "proved":
                return limit
            waiting.append(box)
            if witness is None:
                stride *= 2
            limit += side * stride
        return None
