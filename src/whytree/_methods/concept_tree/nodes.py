"""The nodes of a concept tree, and the words for what its leaves answer."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

from whytree import _words as words
from whytree._columns.meanings import in_use
from whytree._methods.concept_tree.splits import MofN
from whytree._render.panel import for_row
from whytree._statements.claims import percentage, surviving
from whytree._statements.conditions import Edit
from whytree._stored.codec import PERSONAL, Stored
from whytree._stored.values import Category, Cell

SPREAD = 0.9  # the share of a leaf's rows that its spread holds


class Response(NamedTuple):
    """Which of the model's answers a tree imitates.

    Attributes
    ----------
    kind : {"class", "number", "probability", "survival"}
    label : object
        The class whose probability it is.
    threshold : float or None
        The `decision_threshold` by which the class is decided.
    time : float or None
        The time of a survival probability.
    """

    kind: Literal["class", "number", "probability", "survival"] = "class"
    label: Any = None
    threshold: float | None = None
    time: Annotated[float | None, Stored(optional=True)] = None

    def _fault(self) -> str | None:
        fits = (self.kind == "survival") == (self.time is not None)
        return None if fits else "a time goes with a survival probability, and with nothing else"


@dataclass(frozen=True)
class LeafProof:
    """What the prover found among the inputs that reach a leaf, within the training rows' ranges.

    Attributes
    ----------
    status : {"proved", "refuted", "unknown"}
        "proved" if the model always gives the leaf's class, or always a number within `limits`.
    limits : tuple of float or None
        Inclusive. Narrower ones may hold too.
    prediction : object
        The live model's class for the exception, or None.
    source_row : int or None
        The position of the training row that the exception was made from.
    source_label : object
        That row's label in the table's index. `ConceptTree.to_dict` leaves it out.
    changes : tuple of Edit
        How the exception differs from that row.
    """

    status: Literal["proved", "refuted", "unknown"]
    limits: tuple[float, float] | None = None
    prediction: Any = None
    source_row: int | None = None
    source_label: Annotated[Cell, PERSONAL] = field(default=None, compare=False)
    changes: tuple[Edit, ...] = field(default=(), compare=False)

    def _fault(self) -> str | None:
        fits = (self.status == "refuted") == (self.prediction is not None)
        return None if fits else "a leaf's status does not fit its exception"


@dataclass(frozen=True)
class Node:
    """A split or a leaf.

    Attributes
    ----------
    prediction : object
        The model's commonest class here, after class weights, or its mean number.
    rows : int
        How many training rows reach it.
    agreeing : int
        How many of those the model gives `prediction`. 0 for a number.
    test : MofN or None
        None in a leaf.
    concept : str or None
        The concept that holds the test's features. None in a leaf and in a tree without concepts.
    children : tuple of int
        The nodes for when the test holds and for when it fails. Empty in a leaf.
    counts : tuple of int
        How many of its rows the model gives each class. Empty for a number, and in a tree that
        was stored in version 1.
    error : float or None
        For a number, the root mean square of its rows' distances from `prediction`.
    spread : tuple of float or None
        For a number, the range of the model's answers on the middle 90% of its rows.
    proof : LeafProof or None
        In a leaf of a tree that was fitted with `prove=True`.
    """

    prediction: Category
    rows: int
    agreeing: int
    test: MofN | None = None
    concept: str | None = None
    children: tuple[int, ...] = ()
    counts: Annotated[tuple[int, ...], Stored(since=2)] = ()
    error: Annotated[float | None, Stored(since=2)] = None
    spread: Annotated[tuple[float, float] | None, Stored(since=3)] = None
    proof: Annotated[LeafProof | None, Stored(since=3)] = None

    @property
    def fidelity(self) -> float | None:
        """The share of its training rows that agree, or None if there are none or for a number."""
        return self.agreeing / self.rows if self.rows and self.error is None else None


def subject(response: Response) -> str:
    """Name the number that a tree imitates."""
    if response.time is not None:
        return f"the model's probability of {surviving(response.time)}"
    if response.kind == "probability":
        return f"the model's probability of {words.value(response.label)}"
    title = in_use().output(None).title
    return f"the predicted {title}" if title else "the model's answer"


def answer_text(prediction: Any, response: Response) -> str:
    """Write a class, a number or a probability."""
    if response.kind == "class":
        return words.value(prediction)
    if response.kind == "number":
        return in_use().output(None).rounded(prediction)
    return words.percent(prediction)


def error_text(size: float, response: Response) -> str:
    """Write the size of an error in a number or a probability."""
    if response.kind == "number":
        return in_use().output(None).quantity(words.significant(size, 2))
    return f"{100 * size:.1f} points"


def spread_text(spread: tuple[float, float], response: Response) -> str:
    """Write the ends of a spread, or one number if they look the same."""
    return " to ".join(dict.fromkeys(answer_text(end, response) for end in spread))


def proof_text(proof: LeafProof, response: Response) -> str:
    """Write a leaf's verdict."""
    if proof.status == "unknown":
        return "Not proved."
    if proof.status == "refuted":
        found = f"Exception: the model gives {words.value(proof.prediction)}"
        return str(for_row(found, proof.source_row, proof.source_label, proof.changes, True))
    if proof.limits is None:
        return "Proved: the model always agrees."
    if response.kind == "number":
        return f"Proved: always within {in_use().output(None).span(*proof.limits)}."
    return f"Proved: always within {' to '.join(map(percentage, proof.limits))}."
