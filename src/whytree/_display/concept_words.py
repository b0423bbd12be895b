"""The literals, tests and verdicts of a concept tree, in words."""

from typing import Any

from whytree._display import words
from whytree._display.wordings import concept_fidelity
from whytree._results.concept_features import Feature
from whytree._results.concept_path import ConceptPath
from whytree._results.concept_splits import Literal, MofN
from whytree._results.concept_tree import Response, SurrogateTree


def comparison(literal: Literal) -> str:
    """Write what a literal says of its feature, without the feature's name."""
    feature = literal.feature
    if literal.has_threshold:
        gap = " or missing" if literal.missing and feature.gaps else ""
        return f"{literal.operator} {words.number(literal.value)}{gap}"
    equal = literal.operator == "=="
    if feature.one_hot and literal.value is None:
        return f"has {'no' if equal else 'a'} column set"
    if isinstance(literal.value, bool) and set(feature.categories or ()) == {False, True}:
        return f"is {literal.value == equal}"
    return f"is {'' if equal else 'not '}{category(feature, literal.value)}"


def literal(item: Literal) -> str:
    """Write a literal."""
    return f"{words.name(item.feature.name)} {comparison(item)}"


def category(feature: Feature, value: Any) -> str:
    """Write one value of a feature."""
    if value is None:
        return "none of its columns" if feature.one_hot else "missing"
    return words.value(value)


def actual(item: Literal, value: Any) -> str:
    """Write a row's value beside a literal: briefly, unless that would cross the threshold."""
    if value is None or item.feature.categories is not None:
        return category(item.feature, value)
    short = words.rounded(float(value))
    crosses = item.has_threshold and (
        (float(short.replace(",", "")) <= item.value) != (float(value) <= item.value)
    )
    return words.number(float(value)) if crosses else short


def quantifier(test: MofN) -> str:
    """Write how many literals must hold. A single literal needs no such words."""
    n = len(test.literals)
    if n == 1:
        return ""
    if test.m == n:
        return "both of" if n == 2 else "all of"
    return "any of" if test.m == 1 else f"at least {test.m} of"


def headline(tree: SurrogateTree) -> str:
    """Say what kind of tree this is, and how large."""
    kind = "Concept tree" if tree.concepts else "TREPAN tree"
    return f"{kind} with {words.count(tree.n_splits, 'split')}"


def agreement(tree: SurrogateTree) -> str:
    """Say how well the tree follows the model, beside a constant answer."""
    root, share = tree.nodes[0], words.percent(max(tree.training_fidelity, 0))
    rows, report = words.count(root.rows, "training row"), tree.training_report
    if tree.response.kind != "class":
        return f"It explains {share} of the variance of {_number(tree.response)} on the {rows}."
    baseline = f"{words.percent(root.agreeing / root.rows)} for always answering "
    baseline += words.value(root.prediction)
    if report is not None:
        baseline = f"{words.percent(report.baseline)} for {concept_fidelity.commonest(report)}"
    cut = tree.response.threshold
    at = "" if cut is None else f" (at the cut-off {words.number(cut)})"
    return f"It gives the model's answer{at} on {share} of the {rows}, against {baseline}."


def details(tree: SurrogateTree) -> list[str]:
    """Say how well the tree follows the model on each class, or how far off it is."""
    return [] if tree.training_report is None else concept_fidelity.details(tree.training_report)


def answer(prediction: Any, response: Response) -> str:
    """Write a class, a number or a probability."""
    if response.kind == "class":
        return words.value(prediction)
    return words.rounded(prediction) if response.kind == "number" else words.percent(prediction)


def error(size: float, response: Response) -> str:
    """Write the size of an error in a number or a probability."""
    return words.rounded(size, 2) if response.kind == "number" else f"{100 * size:.1f} points"


def verdict(path: ConceptPath) -> str:
    """Say what the tree predicts for a row, and whether the model agrees."""
    said = f"The tree predicts {answer(path.prediction, path.response)}"
    if path.response.kind == "probability":
        said += f" for {words.value(path.response.label)}"
    if path.model_prediction is None:
        return f"{said}. The model was not asked."
    theirs = answer(path.model_prediction, path.response)
    if path.agrees is None:
        return f"{said}, and the model {theirs}."
    if path.agrees:
        return f"{said}, as the model does."
    return (
        f"{said}, but the model predicts {theirs}. This path does not explain the model's answer."
    )


def company(path: ConceptPath) -> str:
    """Say how many training rows share a path's leaf, and how well it fits them."""
    holds = f"This leaf holds {words.percent(path.share)} of the training rows"
    if path.error is not None:
        return f"{holds}, and is typically off by {error(path.error, path.response)} on them."
    if path.fidelity is None:
        return "No training row ends in this leaf: it rests on synthetic rows alone."
    return (
        f"{holds}, and the model predicts {words.value(path.prediction)} for "
        f"{words.percent(path.fidelity)} of them."
    )


def _number(response: Response) -> str:
    if response.kind == "number":
        return "the model's answer"
    return f"the model's probability of {words.value(response.label)}"
