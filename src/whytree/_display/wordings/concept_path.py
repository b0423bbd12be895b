"""A row's path at two levels: its concepts, and then the literals that held."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from whytree._display import concept_words, words
from whytree._display.wording import Wording
from whytree._results.concept_path import ConceptPath, Step

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class LiteralLine(NamedTuple):
    """A literal, whether it held, and the row's value if that is known."""

    text: str
    held: bool
    value: str


class Test(NamedTuple):
    """One test on the path."""

    concept: str | None
    quantifier: str
    outcome: str
    checks: list[LiteralLine]


@dataclass(frozen=True)
class PathWording(Wording):
    """The tree's answer, the tests that led to it, and the rows that share the leaf."""

    template: ClassVar[str] = "concept_path.html"

    path: ConceptPath
    title: str
    tests: list[Test]
    note: str

    def text(self) -> str:
        """Write the path."""
        lines = [self.title]
        if self.path.concepts:
            lines.append(f"It looks at {', then '.join(map(words.value, self.path.concepts))}.")
        for number, test in enumerate(self.tests, start=1):
            concept = "" if test.concept is None else f"{test.concept}: "
            lines.append(f"{number:>3}. {concept}{test.outcome}")
            for check in test.checks:
                value = f"  (it is {check.value})" if check.value else ""
                lines.append(f"     [{'x' if check.held else ' '}] {check.text}{value}")
        return "\n".join([*lines, self.note])

    def draw(self, ax: "Axes | None") -> "Axes":
        """Draw the path."""
        from whytree._display.plots import concept_path

        return concept_path.draw(self.path, ax)


def wording(path: ConceptPath) -> PathWording:
    """Word a path."""
    tests = [_test(step, path) for step in path.steps]
    return PathWording(path, concept_words.verdict(path), tests, concept_words.company(path))


def _test(step: Step, path: ConceptPath) -> Test:
    checks = []
    for literal, held in zip(step.test.literals, step.held, strict=True):
        name = literal.feature.name
        value = concept_words.actual(literal, path.values[name]) if name in path.values else ""
        checks.append(LiteralLine(concept_words.literal(literal), held, value))
    concept = None if step.concept is None else words.name(step.concept)
    return Test(concept, concept_words.quantifier(step.test), _demand(step), checks)


def _demand(step: Step) -> str:
    m, n, held = step.test.m, len(step.held), sum(step.held)
    if m == n:
        return {1: "this holds", 2: "both of these hold"}.get(n, f"all {n} of these hold")
    return f"{held} of these {n} {'holds' if held == 1 else 'hold'}, and the test needs {m}"
