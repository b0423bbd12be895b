"""The way that one row takes through a concept tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import in_use
from whytree._methods.concept_tree.nodes import (
    SPREAD,
    Response,
    answer_text,
    error_text,
    spread_text,
)
from whytree._methods.concept_tree.splits import (
    Feature,
    MofN,
    literal_text,
    quantifier_text,
    value_text,
)
from whytree._methods.concept_tree.tree import SurrogateTree
from whytree._render.panel import Wording
from whytree._results.base import Result
from whytree._statements.claims import surviving
from whytree._stored.codec import Stored
from whytree._stored.values import Category, Cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class ConceptStep:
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

    def _fault(self) -> str | None:
        fits = len(self.held) == len(self.test.literals)
        return None if fits else "a step's outcomes do not match its literals"


@dataclass(frozen=True, repr=False)
class ConceptPath(Result, format="concept_path", version=4):
    """Why a concept tree gives a row its answer.

    Attributes
    ----------
    steps : tuple of ConceptStep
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
    spread : tuple of float or None
        For a number, the range of the model's answers on the middle 90% of those rows.
    """

    steps: Annotated[tuple[ConceptStep, ...], Stored(last=True)]
    prediction: Category
    model_prediction: Any
    share: float
    fidelity: float | None
    error: Annotated[float | None, Stored(since=2)]
    response: Annotated[Response, Stored(since=3)]
    spread: Annotated[tuple[float, float] | None, Stored(since=4)] = None
    # Personal data, kept for display only.
    _values: Annotated[tuple[tuple[str, Cell], ...], Stored(since=3, personal=True)] = field(
        default=(), compare=False
    )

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

    @property
    def _unusual(self) -> bool:
        """Whether the model's number lies outside the leaf's spread, by enough to show."""
        if self.spread is None or self.model_prediction is None:
            return False
        nearest = min(max(self.model_prediction, self.spread[0]), self.spread[1])
        return len({answer_text(x, self.response) for x in (nearest, self.model_prediction)}) > 1

    @property
    def _differs(self) -> bool:
        return self.agrees is False or self._unusual

    def _wording(self) -> Wording:
        tests = [_test(step, self) for step in self.steps]
        return PathWording(self.concepts, self._differs, _verdict(self), tests, _leaf_note(self))

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.concept_tree.plot import ChartStep, draw_path

        steps = [
            ChartStep(step.test, step.concept, step.held, _values(step, self))
            for step in self.steps
        ]
        return draw_path(steps, _verdict(self), _leaf_note(self), self._differs, ax)

    @property
    def _features(self) -> Annotated[dict[int, Feature], Stored(since=3, personal=True)]:
        """The tested features by position. They list every category that was seen in training."""
        return {feature.position: feature for feature in _tested(self.steps)}

    @property
    def _one_hot(self) -> Annotated[list[str], Stored(since=3)]:
        return sorted({feature.name for feature in _tested(self.steps) if feature.one_hot})

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        if version < 3:  # which do not tell a probability from another number
            fields["response"] = Response("class" if version == 1 else "number")
        steps = fields["steps"]
        if fields["_features"] is None:
            groups = fields["_one_hot"] or ()
            features = [replace(one, one_hot=one.name in groups) for one in _tested(steps)]
        else:
            features = [replace(one, position=i) for i, one in fields["_features"].items()]
        named = {feature.name: feature for feature in features}
        fields["steps"] = tuple(replace(step, test=step.test.about(named)) for step in steps)


def trace(
    tree: SurrogateTree, row: np.ndarray, values: Mapping[str, Any], model_prediction: Any
) -> ConceptPath:
    """Follow a matrix of one encoded row down the tree. `values` are its features, for display."""
    node = tree.nodes[0]
    steps = []
    while node.test:
        passed = bool(node.test.holds(row)[0])
        test = node.test if passed else node.test.negated()
        held = tuple(bool(item.holds(row[:, item.feature.position])[0]) for item in test.literals)
        steps.append(ConceptStep(node.concept, test, held, passed))
        node = tree.nodes[node.children[0 if passed else 1]]
    return ConceptPath(
        steps=tuple(steps),
        prediction=node.prediction,
        model_prediction=model_prediction,
        share=node.rows / tree.nodes[0].rows,
        fidelity=node.fidelity,
        error=node.error,
        response=tree.response,
        spread=node.spread,
        _values=tuple({one.name: values[one.name] for one in _tested(steps)}.items()),
    )


def _tested(steps: Sequence[ConceptStep]) -> list[Feature]:
    return [literal.feature for step in steps for literal in step.test.literals]


def _verdict(path: ConceptPath) -> str:
    """Say what the tree predicts for a row, and whether the model agrees."""
    said = f"The tree predicts {answer_text(path.prediction, path.response)}"
    if path.response.kind == "probability":
        said += f" for {words.value(path.response.label)}"
    if path.response.time is not None:
        said += f" for {surviving(path.response.time)}"
    if path.model_prediction is None:
        return f"{said}. The model was not asked."
    theirs = answer_text(path.model_prediction, path.response)
    if path._unusual:
        return (
            f"{said}, but the model {theirs}, outside the leaf's range. This path does not "
            "explain the model's answer."
        )
    if path.agrees is None:
        return f"{said}, and the model {theirs}."
    if path.agrees:
        return f"{said}, as the model does."
    return (
        f"{said}, but the model predicts {theirs}. This path does not explain the model's answer."
    )


def _leaf_note(path: ConceptPath) -> str:
    """Say how many training rows share a path's leaf, and how well it fits them."""
    holds = f"This leaf holds {words.percent(path.share)} of the training rows"
    if path.spread:
        spread = spread_text(path.spread, path.response)
        return f"{holds}, and the model predicts {spread} for {SPREAD:.0%} of them."
    if path.error is not None:
        return f"{holds}, and is typically off by {error_text(path.error, path.response)} on them."
    if path.fidelity is None:
        return "No training row ends in this leaf: it rests on synthetic rows alone."
    return (
        f"{holds}, and the model predicts {words.value(path.prediction)} for "
        f"{words.percent(path.fidelity)} of them."
    )


class LiteralLine(NamedTuple):
    """A literal, whether it held, and the row's value if that is known."""

    text: str
    held: bool
    value: str


class StepLines(NamedTuple):
    """One test on the path."""

    concept: str | None
    quantifier: str
    outcome: str
    checks: list[LiteralLine]


@dataclass(frozen=True)
class PathWording(Wording):
    """The tree's answer, the tests that led to it, and the rows that share the leaf."""

    template: ClassVar[str] = "_methods/concept_tree/path.html"

    concepts: tuple[str, ...]
    differs: bool
    title: str
    tests: list[StepLines]
    note: str

    def text(self) -> str:
        """Write the path."""
        lines = [self.title]
        if self.concepts:
            names = (in_use().concept(name).label or name for name in self.concepts)
            lines.append(f"It looks at {', then '.join(map(words.value, names))}.")
        for number, test in enumerate(self.tests, start=1):
            concept = "" if test.concept is None else f"{test.concept}: "
            lines.append(f"{number:>3}. {concept}{test.outcome}")
            for check in test.checks:
                value = f"  (it is {check.value})" if check.value else ""
                lines.append(f"     [{'x' if check.held else ' '}] {check.text}{value}")
        return "\n".join([*lines, self.note])


def _test(step: ConceptStep, path: ConceptPath) -> StepLines:
    texts = map(literal_text, step.test.literals)
    checks = [*map(LiteralLine, texts, step.held, _values(step, path))]
    concept = None if step.concept is None else in_use().concept(step.concept).title
    return StepLines(concept, quantifier_text(step.test), _demand(step), checks)


def _values(step: ConceptStep, path: ConceptPath) -> list[str]:
    """Write the row's value for each literal, or nothing where it is not known."""
    values = path.values
    return [
        value_text(literal, values[name]) if (name := literal.feature.name) in values else ""
        for literal in step.test.literals
    ]


def _demand(step: ConceptStep) -> str:
    m = step.test.m
    n = len(step.held)
    held = sum(step.held)
    if m == n:
        return {1: "this holds", 2: "both of these hold"}.get(n, f"all {n} of these hold")
    return f"{held} of these {n} {'holds' if held == 1 else 'hold'}, and the test needs {m}"
