"""A reason's options checked against the model, and the rows that a row is compared with."""

import threading
from dataclasses import dataclass, field, replace

import numpy as np

from whytree._engine.build import Goal
from whytree._errors import InputError, listing
from whytree._methods.reasons.options import ReasonOptions
from whytree._methods.reasons.reference import Reference
from whytree._methods.reasons.setting import Peers
from whytree._models.context import Context, once_per_explainer, table_sums
from whytree._models.goals import clear
from whytree._models.outputs import ClassOutput, Output
from whytree._models.rows import ParsedRows
from whytree._models.scale import shown_probability
from whytree._options import By
from whytree._proofs.contributions import Baseline, Game, Players, players_of, read_reference
from whytree._proofs.questions import Question, default_tolerance, find_label
from whytree._types import Label

_LOOSER = (2, 4)  # times the default tolerance


@dataclass(frozen=True, eq=False)
class Contrast:
    """One score against one reference."""

    reference: Reference
    baseline: Baseline  # of columns, or of concepts
    by_column: Baseline  # to find a concept's leading column
    prediction: float | None  # the output at the base, or the mean probability

    @classmethod
    def of(cls, game: Game, rows: ParsedRows) -> "Contrast":
        """Prepare to compare with some rows."""
        output = game.output
        scale = game.scale
        baseline = by_column = game.against(rows.points, game.room, sizes=rows.sizes)
        if game.by == "concept":
            by_column = replace(game, by="column").against(rows.points, game.room, sizes=rows.sizes)
        prediction = None
        if isinstance(output, ClassOutput):
            if output.probabilities:
                shown = output.probabilities[shown_probability(output, game.side)[0]]
                prediction = baseline.mean(shown.of(baseline.sums))
        elif scale.additive:
            prediction = float(scale.link(np.array([baseline.base]))[0])
        else:
            prediction = baseline.mean(output.score.of(baseline.sums))
        return cls(Reference(game, rows), baseline, by_column, prediction)


@dataclass(frozen=True, eq=False)
class ReasonRequest:
    """What is asked of every row."""

    options: ReasonOptions
    question: Question
    label: Label  # the class to speak for, or None for each row's own
    given: ParsedRows | None  # the user's reference
    players: Players
    _contrasts: dict[int, Contrast] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def of(cls, context: Context, options: ReasonOptions) -> "ReasonRequest":
        """Refuse any option that does not go with the model."""
        players = players_of(context, options.by)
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
        given = None if options.reference is None else read_reference(context, options.reference)
        return cls(options, question, label, given, players)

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

    def contrast(self, side: int) -> Contrast:
        """Return the contrast for a side. The first thread to need it prepares it."""
        context = self.question.context
        key = (self.output.time, self.question.outputs[0], side, self.options.by)
        with self._lock:
            if self.given is None:
                return _usual_contrast(context, *key)
            if side not in self._contrasts:
                self._contrasts[side] = Contrast.of(Game(context, *key), self.given)
            return self._contrasts[side]


@once_per_explainer
def _usual_contrast(
    context: Context, time: float | None, index: int, side: int, by: By
) -> Contrast:
    ensemble = context.ensemble
    rows = ParsedRows.background(ensemble)
    output = ensemble.outputs[index]
    if isinstance(output, ClassOutput):
        label = output.classes[side]
        rows = rows.take(np.flatnonzero(_background_classes(context, index) != side))
        if len(rows) == 0:
            raise InputError(
                f"The model predicts {context.class_names.get(label, label)!r} for every "
                "background row, so none has another answer to compare with. Use a wider "
                "background, or pass reference."
            )
    return Contrast.of(Game(context, time, index, side, by), rows)


@once_per_explainer
def _background_classes(context: Context, index: int) -> np.ndarray:
    """Return the place of each background row's class. Only close calls are put to the model."""
    ensemble = context.ensemble
    background = ParsedRows.background(ensemble)
    output = ensemble.outputs[index]
    assert isinstance(output, ClassOutput)
    sums = table_sums(ensemble, background.points)
    places = output.decision.of(sums)
    sure = np.zeros(len(sums), bool)
    for place in range(len(output.classes)):
        limits = output.decision.limits(place)
        goals = [limit for limit in limits if isinstance(limit, Goal)]
        if len(goals) == len(limits):
            sure[places == place] = clear(ensemble.forest.goals(goals), sums[places == place])
    doubtful = np.flatnonzero(~sure)
    for start in range(0, len(doubtful), ensemble.block_rows):  # so that Ctrl-C is heard
        rows = doubtful[start : start + ensemble.block_rows]
        data = ensemble.schema.as_input(background.take(rows).values)
        places[rows] = [*map(output.classes.index, ensemble.live.answers(data)[index])]
    return places
