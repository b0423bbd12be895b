"""How well a concept tree follows its model, beside what a constant answer achieves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from whytree import _words as words
from whytree._methods.concept_tree.nodes import Response, error_text
from whytree._render.panel import Panel
from whytree._results.base import Result
from whytree._stored.codec import Stored
from whytree._stored.values import Category

_MOST_CLASSES = 12


class ClassFidelity(NamedTuple):
    """How many rows get one class from the model, from the tree, and from both."""

    label: Category
    model: int
    tree: int
    both: int

    @property
    def recall(self) -> float | None:
        """The share of the model's rows of this class that the tree finds."""
        return self.both / self.model if self.model else None

    @property
    def precision(self) -> float | None:
        """The share of the tree's rows of this class on which the model agrees."""
        return self.both / self.tree if self.tree else None


@dataclass(frozen=True, kw_only=True, repr=False)
class Fidelity(Result, format="fidelity"):
    """How well a concept tree follows its model on some rows.

    Attributes
    ----------
    rows : int
    classes : tuple
        For each class, its `label`, `recall` and `precision`, and the counts of rows that get it
        from the `model`, the `tree` and `both`. Empty for a number.
    error, baseline_error : float or None
        For a number, the root mean square distance from the model's answers of the tree's, and
        of their own mean.
    """

    rows: int
    classes: tuple[ClassFidelity, ...] = ()
    error: float | None = None
    baseline_error: float | None = None

    @property
    def overall(self) -> Annotated[float, Stored(after="rows")]:
        """The share of the rows on which tree and model agree, or for a number R²."""
        if self.error is None:
            return sum(one.both for one in self.classes) / self.rows
        if not self.baseline_error:  # the model is constant here
            return 0.0 if self.error else 1.0
        return 1 - (self.error / self.baseline_error) ** 2

    @property
    def baseline(self) -> Annotated[float, Stored(after="overall")]:
        """The same figure for always giving the model's commonest class, or its mean."""
        return max((one.model for one in self.classes), default=0) / self.rows

    def _fault(self) -> str | None:
        if self.rows < 1 or bool(self.classes) == (self.error is not None):
            return "it needs rows, and either classes or an error"
        return None

    @classmethod
    def _of(cls, tree: Sequence[Any], model: Sequence[Any], classes: Sequence[Any]) -> Self:
        if not classes:
            error = float(np.sqrt(np.mean(np.subtract(tree, model) ** 2)))
            spread = float(np.std(np.subtract(model, model[0])))
            return cls(rows=len(model), error=error, baseline_error=spread)
        theirs = Counter(model)
        ours = Counter(tree)
        both = Counter(a for a, b in zip(tree, model, strict=True) if a == b)
        labels = dict.fromkeys([*classes, *theirs])
        counted = tuple(ClassFidelity(x, theirs[x], ours[x], both[x]) for x in labels)
        return cls(rows=len(model), classes=counted)

    def _wording(self) -> "Panel":
        return wording(self)


def wording(fidelity: Fidelity, noun: str = "row", response: Response | None = None) -> Panel:
    """Word the figures, for rows that are called `noun`."""
    rows = words.count(fidelity.rows, noun)
    overall = _short_of_all(fidelity.overall)
    if fidelity.error is not None:
        notes = fidelity_details(fidelity, response)
        return Panel(title=f"R² on {rows}: {overall:.3f}.", notes=notes)
    title = f"Fidelity on {rows}: {overall:.1%},"
    lead = f"against {_short_of_all(fidelity.baseline):.1%} for {commonest(fidelity)}."
    return Panel(title=title, lead=lead, notes=fidelity_details(fidelity))


def _short_of_all(share: float) -> float:
    """Keep a share from being rounded up to 100%."""
    return share if share == 1 else min(share, 0.999)


def commonest(fidelity: Fidelity) -> str:
    """Name the baseline of a tree of classes."""
    return f"always answering {words.value(max(fidelity.classes, key=lambda c: c.model).label)}"


def fidelity_details(fidelity: Fidelity, response: Response | None = None) -> list[str]:
    """Write a line for each class or, for a number, the size of the errors."""
    if fidelity.error is not None and fidelity.baseline_error is not None:
        ours, constant = (
            words.rounded(size, 3) if response is None else error_text(size, response)
            for size in (fidelity.error, fidelity.baseline_error)
        )
        return [
            f"The tree is off by {ours} (root mean square), against {constant} for always "
            "answering the mean."
        ]
    classes = sorted((c for c in fidelity.classes if c.model or c.tree), key=lambda c: -c.model)
    lines = [*map(_line, classes[:_MOST_CLASSES])]
    if hidden := len(classes) - len(lines):
        lines.append(f"... and {hidden:,} more.")
    if any(2 * c.both < c.model < fidelity.rows / len(classes) for c in classes):
        lines.append(
            "It misses most of a rare answer. Try class weights, or a lower purity epsilon."
        )
    return lines


def _line(one: ClassFidelity) -> str:
    label = words.value(one.label)
    if one.recall is None:
        return f"{label}: the tree gives it to {words.count(one.tree, 'row')}, the model to none."
    found = f"{words.percent(one.recall)} of the model's {words.count(one.model, 'row')}"
    if one.precision is None:
        return f"{label}: the tree finds {found}."
    return (
        f"{label}: the tree finds {found}, and is right on {words.percent(one.precision)} of "
        f"its own {one.tree:,}."
    )
