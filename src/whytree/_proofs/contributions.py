"""Which score is explained, which players share it, and their Shapley values."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whytree import _words as words
from whytree._engine.shapley import ROOM, Shapley
from whytree._errors import InputError, listing
from whytree._models.context import Context, once_per_explainer, table_sums
from whytree._models.ensemble import Ensemble
from whytree._models.outputs import ClassOutput, Output
from whytree._models.quantity import Quantity
from whytree._models.rows import ParsedRows, read_table
from whytree._models.scale import Scale, scale_of
from whytree._options import By, Options
from whytree._proofs.questions import Question
from whytree._proofs.written import named_quantities
from whytree._statements.claims import class_name, quantity_name
from whytree._types import Table

_BLOCK_ROWS = 1024
_BLOCK_NODES = 2 * 10**8  # rows times nodes: a second's work, or ten for deep trees without a tally


class Players(NamedTuple):
    """The columns, or the concepts, that share a score."""

    names: tuple[str, ...]
    of_column: np.ndarray  # each column's place among them


@once_per_explainer
def players_of(context: Context, by: By) -> Players:
    """Return the players, in the order of their first columns."""
    if by == "concept" and context.concepts is None:
        raise InputError('by="concept" needs an Explainer that was given concepts.')
    owners = [
        column.name if by == "column" else str(context.concept_of(i))
        for i, column in enumerate(context.ensemble.columns)
    ]
    places = {name: i for i, name in enumerate(dict.fromkeys(owners))}
    return Players(tuple(places), np.array([places[name] for name in owners]))


@dataclass(frozen=True, eq=False)
class Baseline:
    """A game against one reference, ready for any number of rows and threads."""

    shapley: Shapley
    reference_rows: int
    sums: np.ndarray  # of the reference rows in use
    scale: Scale

    @cached_property
    def base(self) -> float:
        """Their mean score."""
        return self.mean(self.scale.of(self.sums))

    def mean(self, values: np.ndarray) -> float:
        """Return the mean of a number for each of them."""
        return float(np.average(values, weights=self.shapley.sizes))

    @property
    def used_rows(self) -> int:
        """How many reference rows are in use: all, unless that would be too much work."""
        return len(self.sums)

    def values(self, points: np.ndarray) -> np.ndarray:
        """Return (rows, players). A row adds up to its score less `base`."""
        return self.shapley.values(points)


@dataclass(frozen=True, eq=False)
class Game:
    """One additive score of a model, and the players that share it."""

    context: Context
    time: float | None  # of a survival probability
    place: int  # of the output
    side: int  # the place of the class towards which the score rises, or 0 for a number
    by: By = "column"

    @classmethod
    def of(cls, context: Context, options: Options) -> "Game":
        """Read whichever of `output`, `survival_time`, `label` and `by` a call has."""
        question = Question.about(context, options)
        first, *others = named_quantities(question, getattr(options, "label", None))
        if others:
            names = [context.class_names.get(label, label) for label in first.output.classes]
            raise InputError(
                f"Each class has its own score. Pick one of {listing(names)} with label."
            )
        return cls.behind(context, first, getattr(options, "by", "column"))

    @classmethod
    def behind(cls, context: Context, quantity: Quantity, by: By = "column") -> "Game":
        """Return the game whose score stands behind a number that the model gives."""
        return cls(context, quantity.subject.time, quantity.subject.output, quantity.index, by)

    def __post_init__(self) -> None:
        players_of(self.context, self.by)  # refuses concepts that were not given

    @cached_property
    def ensemble(self) -> Ensemble:
        """The model, with survival at a time as its output if that was asked."""
        return self.context.ensemble_at(self.time)

    @property
    def output(self) -> Output:
        """The target that is explained."""
        return self.ensemble.outputs[self.place]

    @cached_property
    def quantity(self) -> Quantity:
        """The number or the probability that follows the score."""
        return Quantity.of(self.context, self.ensemble, self.place, self.side)

    @cached_property
    def scale(self) -> Scale:
        """The score."""
        return scale_of(self.output, self.ensemble, self.side)

    @property
    def players(self) -> Players:
        """Who shares it."""
        return players_of(self.context, self.by)

    @property
    def answer_name(self) -> str | None:
        """What sentences call `quantity`. None for a class that has no probability to follow."""
        subject = self.quantity.subject
        return None if subject.kind == "class" else quantity_name(subject)

    @property
    def score_is_answer(self) -> bool:
        """Whether the score is `quantity` itself, with no curve between them."""
        return self.quantity.unit in ("output", "probability")

    @property
    def score_name(self) -> str:
        """What sentences call the score, after "the model's"."""
        unit = self.quantity.unit
        if self.score_is_answer:
            return str(self.answer_name)
        if not isinstance(self.output, ClassOutput):
            kind = "log of" if self.scale.multiplies else "score for"
            return f"{kind} the {self.answer_name}"
        towards = class_name(self.quantity.subject)
        if unit == "mean pairwise log-odds":
            return f"mean log-odds of {towards} against each other class"
        return f"log-odds of {towards}" if unit == "log-odds" else f"score for {towards}"

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on where the score, or the players, are not quite what a reader would think."""
        if self.scale.additive:
            return self.derived_notes
        joined = (
            "The model's answer is no plain sum of its trees. This is about a weighted sum of "
            "them, which it follows only roughly."
        )
        return (joined, *self.derived_notes)

    @property
    def derived_notes(self) -> tuple[str, ...]:
        """Those of `notes` that are about the players."""
        if not self.ensemble.derivations:
            return ()
        alone = (
            "A column that is computed from others counts on its own, and its share is not "
            "passed on to them."
        )
        return (alone, *map(words.name, self.ensemble.derivations))

    @property
    def room(self) -> int:
        """For a baseline that an explainer keeps. It keeps one for each class, so many share."""
        sides = sum(max(len(output.classes), 1) for output in self.ensemble.outputs)
        return min(ROOM, 4 * ROOM // sides)

    def sums(self, points: np.ndarray) -> np.ndarray:
        """Return rows' summed leaves, which `scale.of` and `quantity.values` take."""
        return table_sums(self.ensemble, points)

    def against(
        self,
        reference: np.ndarray,
        room: int = ROOM,
        player_of: np.ndarray | None = None,
        sizes: np.ndarray | None = None,
    ) -> Baseline:
        """Prepare to compare rows with a reference, which is given by its cells."""
        player_of = self.players.of_column if player_of is None else player_of
        trees = self.ensemble.trees
        shapley = Shapley.of(trees, self.scale.weights, reference, player_of, room, sizes)
        sums = self.sums(reference[shapley.rows])
        return Baseline(shapley, len(reference), sums, self.scale)


def block_rows(ensemble: Ensemble) -> int:
    """Return how many rows' Shapley values to work out at a time."""
    trees = ensemble.trees
    return min(1 + _BLOCK_NODES // len(trees.nodes), _BLOCK_ROWS)


def read_reference(context: Context, table: Table) -> ParsedRows:
    """Check the rows that a user wants to compare with."""
    try:
        rows = read_table(context, table)[0]
    except InputError as error:
        raise InputError(f"reference: {error}") from error
    if len(rows) == 0:
        raise InputError("reference has no rows. Pass some to compare with, or leave it out.")
    return rows
