"""A reason's options checked against the model, and the rows that a row is compared with."""

import threading
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.tables import is_missing, plain
from whytree._engine.route import sums_of
from whytree._engine.shapley import ROOM, Shapley
from whytree._errors import InputError, listing
from whytree._methods.reasons.options import ReasonOptions
from whytree._methods.reasons.result import Peers
from whytree._models.context import Context, once_per_explainer
from whytree._models.outputs import ClassOutput, Output
from whytree._models.rows import ParsedRows, read_table
from whytree._models.scale import Scale, scale_of, shown_probability
from whytree._proofs.questions import Question, default_tolerance, find_label
from whytree._types import Label, Table

_LOOSER = (2, 4)  # times the default tolerance
_BLOCK_ROWS = 1024
_BLOCK_NODES = 2 * 10**8  # rows times nodes: about a second's work
_DEEP_NODES = 1000  # per tree. Such trees are likely to be walked for each row, which is slow
_DEEP_BLOCK_ROWS = 8


@dataclass(frozen=True, eq=False)
class Spread:
    """One column of the reference."""

    typical_row: int  # a row that holds the typical value, so the model is sure to accept it
    rows: int
    gaps: int
    numbers: np.ndarray | None  # in order; None for categories and for flags
    counts: dict[Any, int]  # by value, where there are no `numbers`

    @classmethod
    def of(cls, values: np.ndarray) -> "Spread":
        """Find the lower median or the commonest category. Either may be "missing"."""
        gap = pd.isna(values)
        present = np.flatnonzero(~gap)
        gaps = int(gap.sum())
        if values.dtype == object:
            counts = Counter(map(plain, values[present]))
            value, most = max(counts.items(), key=lambda item: item[1], default=(None, 0))
            typical = gap.argmax() if gaps > most else present[(values[present] == value).argmax()]
            return cls(int(typical), len(values), gaps, None, counts)
        order = present[np.argsort(values[present], kind="stable")]
        typical = gap.argmax() if gaps > len(order) else order[(len(order) - 1) // 2]
        numbers = values[order]
        if np.isin(numbers, (0, 1)).all():
            return cls(int(typical), len(values), gaps, None, Counter(numbers.tolist()))
        return cls(int(typical), len(values), gaps, numbers, {})

    def shares(self, value: Any) -> tuple[float, float | None, float | None]:
        """Return the shares of the rows that have this value, a lower one and a higher one."""
        if is_missing(value):
            return self.gaps / self.rows, None, None
        if self.numbers is None:
            return self.counts.get(value, 0) / self.rows, None, None
        start, end = (int(self.numbers.searchsorted(value, side)) for side in ("left", "right"))
        return (end - start) / self.rows, start / self.rows, (len(self.numbers) - end) / self.rows


@dataclass(frozen=True, eq=False)
class Reference:
    """The reference's cells, and a row of its typical values."""

    points: np.ndarray
    spreads: list[Spread]
    typical: ParsedRows

    @classmethod
    def of(cls, rows: ParsedRows) -> "Reference":
        """Sum up some rows, of which there is at least one."""
        spreads = [*map(Spread.of, rows.values)]
        chosen = [spread.typical_row for spread in spreads]
        values = [held[row : row + 1].copy() for held, row in zip(rows.values, chosen, strict=True)]
        point = rows.points[chosen, np.arange(len(chosen))]
        return cls(rows.points, spreads, ParsedRows(values, point[None]))


@dataclass(frozen=True, eq=False)
class Baseline:
    """One score against one reference."""

    scale: Scale
    reference: Reference
    shapley: Shapley  # of columns, or of concepts
    by_column: Shapley  # to find a concept's leading column
    base: float
    prediction: float | None  # the output at `base`, or the mean probability

    @classmethod
    def of(
        cls, context: Context, time: float | None, index: int, side: int, by: str, rows: ParsedRows
    ) -> "Baseline":
        """Prepare for an output and, if it has classes, for the one at `side`."""
        ensemble = context.ensemble_at(time)
        trees = ensemble.trees
        output = ensemble.outputs[index]
        reference = Reference.of(rows)
        scale = scale_of(output, ensemble, side)
        # An explainer keeps a baseline for each class, so many classes share the room.
        sides = sum(max(len(each.classes), 1) for each in ensemble.outputs)
        room = min(ROOM, 4 * ROOM // sides)
        by_column = Shapley.of(trees, scale.weights, rows.points, None, room)
        shapley = by_column
        if by == "concept":
            concepts = _players(context, by)[1]
            shapley = Shapley.of(trees, scale.weights, rows.points, concepts, room)
        sums = sums_of(trees, rows.points[shapley.rows])
        base = float(scale.of(sums).mean())
        prediction = None
        if not isinstance(output, ClassOutput):
            at_base = scale.link(np.array([base])) if scale.additive else output.score.of(sums)
            prediction = float(at_base.mean())
        elif output.probabilities:
            shown = output.probabilities[shown_probability(output, side)[0]]
            prediction = float(shown.of(sums).mean())
        return cls(scale, reference, shapley, by_column, base, prediction)


@dataclass(frozen=True, eq=False)
class ReasonRequest:
    """What is asked of every row."""

    options: ReasonOptions
    question: Question
    label: Label  # the class to speak for, or None for each row's own
    given: ParsedRows | None  # the user's reference
    names: tuple[str, ...]  # of the players
    player_of: np.ndarray
    _baselines: dict[int, Baseline] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def of(cls, context: Context, options: ReasonOptions) -> "ReasonRequest":
        """Refuse any option that does not go with the model."""
        if options.by == "concept" and context.concepts is None:
            raise InputError('by="concept" needs an Explainer that was given concepts.')
        if options.output is None and len(context.output_names) > 1:
            names = listing(context.output_names)
            raise InputError(f"A reason is about one target. Pick one of {names} with output.")
        question = Question.of(context, options, without="label")
        output = question.ensemble.outputs[question.outputs[0]]
        label = options.label
        if label is not None:
            if not isinstance(output, ClassOutput):
                raise InputError("label picks a class, and this model predicts a number.")
            label = find_label(context, output, label)
        given = None if options.reference is None else _read(context, options.reference)
        return cls(options, question, label, given, *_players(context, options.by))

    @property
    def output(self) -> Output:
        """The one output that is explained."""
        return self.question.ensemble.outputs[self.question.outputs[0]]

    @property
    def peers(self) -> Peers:
        """What the reference is."""
        if self.given is not None:
            return "given"
        return "other answers" if isinstance(self.output, ClassOutput) else "background"

    @property
    def block_rows(self) -> int:
        """How many rows to explain at a time."""
        trees = self.question.ensemble.trees
        if len(trees.nodes) > _DEEP_NODES * len(trees.roots):
            return _DEEP_BLOCK_ROWS
        return min(1 + _BLOCK_NODES // len(trees.nodes), _BLOCK_ROWS)

    def side_of(self, prediction: Label) -> int:
        """Return the place of the class that a row's factors speak for, or 0 for a number."""
        if not isinstance(self.output, ClassOutput):
            return 0
        return self.output.classes.index(prediction if self.label is None else self.label)

    def looser_questions(self) -> list[Question]:
        """Return ever wider tolerances for a number, unless the user chose one."""
        question = self.question
        output = self.output
        if isinstance(output, ClassOutput) or question.tolerances is not None:
            return []
        usual = default_tolerance(question.context, question.outputs[0], output.time)
        return [replace(question, tolerances=(usual * times,)) for times in _LOOSER]

    def baseline(self, side: int) -> Baseline:
        """Return the baseline for a side. The first thread to need it prepares it."""
        context = self.question.context
        time = self.output.time
        key = (time, self.question.outputs[0], side, self.options.by)
        with self._lock:
            if self.given is None:
                return _usual_baseline(context, *key)
            if side not in self._baselines:
                self._baselines[side] = Baseline.of(context, *key, self.given)
            return self._baselines[side]


@once_per_explainer
def _players(context: Context, by: str) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the columns or concepts that share a score, and each column's place among them."""
    owners = [
        column.name if by == "column" else str(context.concept_of(i))
        for i, column in enumerate(context.ensemble.columns)
    ]
    places = {name: i for i, name in enumerate(dict.fromkeys(owners))}
    return tuple(places), np.array([places[name] for name in owners])


@once_per_explainer
def _usual_baseline(
    context: Context, time: float | None, index: int, side: int, by: str
) -> Baseline:
    ensemble = context.ensemble
    rows = ParsedRows(ensemble.values, ensemble.points)
    output = ensemble.outputs[index]
    if isinstance(output, ClassOutput):
        label = output.classes[side]
        rows = rows.take(np.flatnonzero(_background_answers(context)[index] != label))
        if len(rows) == 0:
            raise InputError(
                f"The model predicts {context.class_names.get(label, label)!r} for every "
                "background row, so none has another answer to compare with. Use a wider "
                "background, or pass reference."
            )
    return Baseline.of(context, time, index, side, by, rows)


@once_per_explainer
def _background_answers(context: Context) -> list[np.ndarray]:
    schema = context.ensemble.schema
    return context.ensemble.live.answers(schema.model_input(schema.frame(context.ensemble.values)))


def _read(context: Context, table: Table) -> ParsedRows:
    try:
        rows = read_table(context, table)[0]
    except InputError as error:
        raise InputError(f"reference: {error}") from error
    if len(rows) == 0:
        raise InputError("reference has no rows. Pass some to compare with, or leave it out.")
    return rows
