"""A tree's fidelity in sentences: beside a constant answer's, and for each class."""

from whytree._display import words
from whytree._display.wording import Panel
from whytree._results.concept_fidelity import ClassFidelity, Fidelity

_MOST_CLASSES = 12


def wording(fidelity: Fidelity, noun: str = "row") -> Panel:
    """Word the figures, for rows that are called `noun`."""
    rows = words.count(fidelity.rows, noun)
    if fidelity.error is not None:
        return Panel(title=f"R² on {rows}: {fidelity.overall:.3f}.", notes=details(fidelity))
    title = f"Fidelity on {rows}: {fidelity.overall:.1%},"
    lead = f"against {fidelity.baseline:.1%} for {commonest(fidelity)}."
    return Panel(title=title, lead=lead, notes=details(fidelity))


def commonest(fidelity: Fidelity) -> str:
    """Name the baseline of a tree of classes."""
    return f"always answering {words.value(max(fidelity.classes, key=lambda c: c.model).label)}"


def details(fidelity: Fidelity) -> list[str]:
    """Write a line for each class or, for a number, the size of the errors."""
    if fidelity.error is not None and fidelity.baseline_error is not None:
        return [
            f"The tree is off by {words.rounded(fidelity.error, 3)} (root mean square), against "
            f"{words.rounded(fidelity.baseline_error, 3)} for always answering the mean."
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
