"""The way that one row takes through a concept tree."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from whytree._results.base import Result
from whytree._results.concept_splits import MofN
from whytree._results.concept_tree import Response, SurrogateTree
from whytree._results.stored import stamp, storable

if TYPE_CHECKING:
    from whytree._display.wording import Wording

VERSION = 2


@dataclass(frozen=True)
class Step:
    """One test on a path, worded so that it holds for the row.

    Attributes
    ----------
    concept : str or None
        None in a tree without concepts.
    test : MofN
        The node's test if the row passed it, and else the opposite test.
    held : tuple of bool
        Which literals of `test` hold for the row.
    passed : bool
        Whether the row passed the node's own test.
    """

    concept: str | None
    test: MofN
    held: tuple[bool, ...]
    passed: bool


@dataclass(frozen=True, repr=False)
class ConceptPath(Result):
    """Why a concept tree gives a row its answer.

    Attributes
    ----------
    steps : tuple of Step
        From the root down.
    prediction : object
        The tree's answer.
    model_prediction : object
        The model's answer, or None if the tree was loaded without its model.
    share : float
        The share of the training rows that end in the same leaf.
    fidelity : float or None
        The share of those that the model gives `prediction`, or None if there are none.
        None for a number.
    error : float or None
        For a number, the root mean square of their distances from `prediction`.
    response : Response
        Which of the model's answers the tree imitates.
    """

    _kind: ClassVar[str] = "concept_path"

    steps: tuple[Step, ...]
    prediction: Any
    model_prediction: Any
    share: float
    fidelity: float | None
    error: float | None
    response: Response
    # Personal data, kept for display only.
    _values: tuple[tuple[str, Any], ...] = field(default=(), compare=False)

    @property
    def values(self) -> Mapping[str, Any]:
        """The row's value of each feature on the path, with None for missing."""
        return MappingProxyType(dict(self._values))

    @property
    def concepts(self) -> tuple[str, ...]:
        """The concepts on the path, from the root down, each once."""
        return tuple(dict.fromkeys(s.concept for s in self.steps if s.concept is not None))

    @property
    def agrees(self) -> bool | None:
        """Whether tree and model give this row the same class. None without model or classes."""
        if self.model_prediction is None or self.response.kind != "class":
            return None
        return bool(self.prediction == self.model_prediction)

    def _wording(self) -> "Wording":
        from whytree._display.wordings.concept_path import wording

        return wording(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the path, without the row's values, as a versioned dictionary for JSON."""
        steps = [
            {"concept": s.concept, "test": s.test.to_dict(), "held": [*s.held], "passed": s.passed}
            for s in self.steps
        ]
        numeric = self.response.kind != "class"  # which version 1 cannot hold
        return {
            **stamp(self._kind, VERSION if numeric else 1),
            **({"error": self.error} if numeric else {}),
            "prediction": storable(self.prediction),
            "model_prediction": storable(self.model_prediction),
            "share": self.share,
            "fidelity": self.fidelity,
            "steps": steps,
        }


def trace(
    tree: SurrogateTree, row: np.ndarray, values: Mapping[str, Any], model_prediction: Any
) -> ConceptPath:
    """Follow a matrix of one encoded row down the tree. `values` are its features, for display."""
    node, steps = tree.nodes[0], []
    while node.test:
        passed = bool(node.test.holds(row)[0])
        test = node.test if passed else node.test.negated()
        held = tuple(bool(item.holds(row[:, item.feature.position])[0]) for item in test.literals)
        steps.append(Step(node.concept, test, held, passed))
        node = tree.nodes[node.children[0 if passed else 1]]
    names = [literal.feature.name for step in steps for literal in step.test.literals]
    shown = tuple((name, values[name]) for name in dict.fromkeys(names))
    share = node.rows / tree.nodes[0].rows
    figures = share, node.fidelity, node.error
    return ConceptPath(
        tuple(steps), node.prediction, model_prediction, *figures, tree.response, shown
    )
