"""From a user's options to a claim, and to a row's predicted and true answers in its terms."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.floats import shortest_decimal
from whytree._columns.tables import as_frame, has_names, is_missing, plain
from whytree._engine.arrays import DOUBTFUL, HOLDS
from whytree._errors import InputError, listing
from whytree._models.context import (
    Context,
    ParsedRow,
    once_per_explainer,
    row_sums,
    sampled_sums,
    table_sums,
)
from whytree._models.ensemble import Ensemble
from whytree._models.goals import ModelClaim, one_or_all, replayed_answer, replayed_answers
from whytree._models.outputs import ClassOutput, Output
from whytree._options import Limits, Options, finite_number, limits_pair
from whytree._statements.claims import Claim, Promise
from whytree._types import Label

_TOLERANCE_SHARE = 0.25  # of the standard deviation of the model's predictions
_TOLERANCE_ROWS = 2000
_ROUNDING = 0.01  # limits may give up this share of a tolerance to be short decimals


@dataclass(frozen=True)
class Question:
    """The options that choose a claim, checked against the model."""

    context: Context
    ensemble: Ensemble  # with survival at a time as its output, if that was asked
    outputs: tuple[int, ...]
    between: Limits | None = None
    tolerances: tuple[float, ...] | None = None
    label: Label | None = None

    @classmethod
    def about(cls, context: Context, options: Options | None = None) -> "Question":
        """Read only `output` and `survival_time`, which pick what is asked about."""
        time = getattr(options, "survival_time", None)
        if time is not None:
            time = finite_number("survival_time", time)
        ensemble = context.ensemble_at(time)
        return cls(context, ensemble, _outputs(context, getattr(options, "output", None)))

    @classmethod
    def of(cls, context: Context, options: Options, without: str = "") -> "Question":
        """Read the shared options that a call has, and refuse any that does not fit.

        `without` names one to which the call gives a meaning of its own.
        """
        question = cls.about(context, options)
        between, tolerance, label = (
            None if name == without else getattr(options, name, None)
            for name in ("between", "tolerance", "label")
        )
        outputs = question.outputs
        first = question.ensemble.outputs[outputs[0]]
        classifier = isinstance(first, ClassOutput)
        if tolerance is not None and (classifier or between is not None):
            raise InputError("tolerance is for numeric outputs, and does not go with between.")
        if label is not None and not (classifier and between is not None):
            raise InputError(
                "label picks the class whose probability a classifier's between limits."
            )
        if between is not None:
            between = _between(between, outputs, classifier or first.time is not None)
            if isinstance(first, ClassOutput) and not first.probabilities:
                raise InputError(
                    "between needs a probability that follows one sum of leaves, and this model's "
                    "do not (a softmax mixes all classes). Ask for the class instead."
                )
        if label is not None and isinstance(first, ClassOutput):
            label = find_label(context, first, label)
        tolerances = _tolerances(tolerance, outputs)
        return replace(question, between=between, tolerances=tolerances, label=label)

    @property
    def is_about_classes(self) -> bool:
        """Whether the claim is that the predicted class stays."""
        return self.between is None and isinstance(self.ensemble.outputs[0], ClassOutput)

    @property
    def possible_answers(self) -> tuple[object, ...]:
        """The classes, or a number that stands for all. Nothing, if answers are tuples."""
        first = self.ensemble.outputs[self.outputs[0]]
        if len(self.outputs) > 1:
            return ()
        return first.classes if isinstance(first, ClassOutput) else (0.0,)

    def claim(self, answers: list[Any]) -> Claim:
        """Return the claim around these answers, one for each chosen output."""
        promises = tuple(map(self._promise, range(len(self.outputs)), answers))
        return Claim(promises, self.context.class_names)

    def _promise(self, i: int, answer: Any) -> Promise:
        index = self.outputs[i]
        output = self.ensemble.outputs[index]
        name = self.context.output_names[index]
        lower, upper = self.between or (None, None)
        if isinstance(output, ClassOutput):
            if self.between is None:
                shown = self.context.class_names.get(answer)
                return Promise("class", index, name, answer, shown, threshold=output.threshold)
            usual = output.classes[1] if len(output.classes) == 2 else answer
            label = usual if self.label is None else self.label
            shown = self.context.class_names.get(label)
            return Promise("probability", index, name, label, shown, lower, upper)
        tolerance = None
        if self.between is None:
            lower, upper, tolerance = self._range(i, answer, output.time)
        return Promise(
            output.kind,
            index,
            name,
            lower=lower,
            upper=upper,
            tolerance=tolerance,
            time=output.time,
        )

    def _range(self, i: int, answer: float, time: float | None) -> tuple[float, float, float]:
        """Return the limits around a numeric answer, and the tolerance that they come from."""
        index = self.outputs[i]
        given = self.tolerances
        tolerance = default_tolerance(self.context, index, time) if given is None else given[i]
        lower, upper = (_limit(answer, side * tolerance) for side in (-1, 1))
        if time is not None:
            return max(lower, 0.0), min(upper, 1.0), tolerance
        # An output that reaches 0 keeps its negative limit, since 0 leaves no room for rounding.
        if given is None and lower < 0 < min(answer, _least_output(self.context, index)):
            lower = 0.0
        return lower, upper, tolerance


@once_per_explainer
def default_tolerance(context: Context, index: int, time: float | None) -> float:
    """Return a quarter of the spread of an output over the background, to two digits."""
    spread = np.std(_usual_outputs(context, index, time), dtype=np.float64)
    return float(f"{_TOLERANCE_SHARE * spread:.2g}")


@once_per_explainer
def _least_output(context: Context, index: int) -> float:
    return float(_usual_outputs(context, index, None).min())


def _usual_outputs(context: Context, index: int, time: float | None) -> np.ndarray:
    """Return a numeric output for a sample of the background."""
    output = context.ensemble_at(time).outputs[index]
    assert not isinstance(output, ClassOutput)
    _, sums = sampled_sums(context, time, _TOLERANCE_ROWS, weighted=True)
    return output.score.of(sums)


def find_label(context: Context, output: ClassOutput, label: object) -> Label:
    """Return the model's own spelling of a class, given that or its name."""
    for known in output.classes:
        if _same(known, plain(label)):
            return known
    for known in output.classes:
        if _same(context.class_names.get(known, known), label):
            return known
    raise InputError(
        f"The model has no class {label!r}. Its classes are {listing(output.classes)}."
    )


def _same(known: object, label: object) -> bool:
    return (known == label) is True


def _limit(answer: float, step: float) -> float:
    """Return a short decimal that lies at most a step from the answer, and nearly that far."""
    end = answer + step
    inner = answer + (1 - _ROUNDING) * step
    if abs(end - answer) > abs(step):  # the sum was rounded outwards
        end = math.nextafter(end, answer)
        inner = min(inner, end) if step > 0 else max(inner, end)
    return shortest_decimal(min(inner, end), max(inner, end), end)


def _outputs(context: Context, output: object) -> tuple[int, ...]:
    names = context.output_names
    output = plain(output)
    if output is None:
        return tuple(range(len(names)))
    if isinstance(output, str) and output in names:
        return (names.index(output),)
    if type(output) is int and 0 <= output < len(names):
        return (output,)
    known = f" or one of {listing(names)}" if names[0] else ""
    raise InputError(f"output must be from 0 to {len(names) - 1}{known}, not {output!r}.")


def _between(pair: object, outputs: tuple[int, ...], share: bool) -> Limits:
    limits = limits_pair("between", pair)
    if limits == (None, None):
        raise InputError("between needs at least one limit.")
    if len(outputs) > 1:
        raise InputError("between is about one target. Pick it with output.")
    if share and not all(limit is None or 0 <= limit <= 1 for limit in limits):
        raise InputError(f"between is a range of probability here, from 0 to 1, not {pair!r}.")
    return limits


def _tolerances(tolerance: Any, outputs: tuple[int, ...]) -> tuple[float, ...] | None:
    if tolerance is None:
        return None
    listed = hasattr(tolerance, "__len__") and not isinstance(tolerance, str)
    given = list(tolerance) if listed else [tolerance] * len(outputs)
    if len(given) != len(outputs):
        raise InputError(f"tolerance must be one number, or {len(outputs)}: one per target.")
    return tuple(finite_number("tolerance", value, 0) for value in given)


class Answer(NamedTuple):
    """The model's answer for a row, and the claim around it."""

    prediction: Any
    claim: ModelClaim
    tie: bool
    doubtful: bool  # so near a limit that only the live model could confirm the claim


def answer_for(question: Question, row: ParsedRow) -> Answer:
    """Find a row's answer by replaying the trees, asking the live model only when in doubt."""
    ensemble = question.ensemble
    sums = row_sums(ensemble, row.point)
    answers = [replayed_answer(ensemble.outputs[index], sums) for index in question.outputs]
    claim = ModelClaim.of(question.context, question.claim(answers)).around(sums, sums)
    doubtful = claim.sufficient.judge(sums) != HOLDS
    if not claim.steady and claim.judge(sums) == DOUBTFUL:
        raise InputError(
            f"The row's score, {claim.found(sums)!r}, is on a limit of the claim, and its last "
            "digits depend on how many rows are predicted at once. Leave some room around it."
        )
    if doubtful:
        data = ensemble.schema.model_input(ensemble.schema.row_frame(row.values))
        live = ensemble.live.answers(data)
        answers = [plain(live[index][0]) for index in question.outputs]
        claim = ModelClaim.of(question.context, question.claim(answers))
        holds, found = claim.ask(row.values)
        if not holds:
            raise InputError(
                f"The row itself does not meet the claim that {claim.stated}: "
                f"the model gives {found!r}. Choose limits that include it."
            )
    equal_sums = any(min(p, m) >= 0 and sums[p] == sums[m] for p, m, *_ in claim.exact)
    tie = question.is_about_classes and claim.goals_are_exact and (equal_sums or doubtful)
    return Answer(one_or_all(answers), claim, tie, doubtful)


def bare_answer(question: Question, row: ParsedRow) -> tuple[Any, ModelClaim]:
    """Return a row's answer and its claim. Unlike `answer_for`, it shares no members' margin."""
    (prediction,), (claim,), (sums,) = claims_for(question, row.point[None])
    if claim.judge(sums) != HOLDS:
        prediction, claim, *_ = answer_for(question, row)
    return prediction, claim


def claims_for(
    question: Question, points: np.ndarray
) -> tuple[list[Any], list[ModelClaim], np.ndarray]:
    """Return a block's answers by replaying the trees, the claims around them, and the sums.

    Where a row is not `clear` of its claim's limits, only `answer_for` is to be trusted.
    """
    sums = table_sums(question.ensemble, points)
    by_output = [
        replayed_answers(question.ensemble.outputs[index], sums) for index in question.outputs
    ]
    answers = list(zip(*by_output, strict=True))
    claims = {
        held: ModelClaim.of(question.context, question.claim([*held])) for held in set(answers)
    }
    each = [claims[held].around(own, own) for held, own in zip(answers, sums, strict=True)]
    return by_output[0] if len(by_output) == 1 else answers, each, sums


class SurvivalOutcome(NamedTuple):
    """What happened to a row, by a survival model's terms."""

    event: bool
    time: float


def truths(question: Question, y: Any, X: Any, n_rows: int) -> list[Any]:
    """Return each row's true answer, shaped like the prediction. None is not known."""
    if y is None:
        return [None] * n_rows
    outputs = question.ensemble.outputs
    survival = outputs[0].kind in ("risk", "survival")
    table = _table(y)
    width = 2 if survival else len(outputs)
    if table.shape != (n_rows, width):
        answers = "1 true answer" if width == 1 else f"{width} true answers"
        each = "an event flag and a time" if survival else answers
        raise InputError(f"y must hold {each} for each of {n_rows} rows, not shape {table.shape}.")
    labelled = isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)
    if labelled and not X.index.equals(y.index):
        raise InputError("X and y have different indexes. Align them, or pass y.to_numpy().")
    if survival:
        return [None if any(map(is_missing, row)) else _outcome(*row) for row in table]
    found = [
        tuple(_truth(question.context, outputs[i], row[i]) for i in question.outputs)
        for row in table
    ]
    return [None if None in row else row if len(row) > 1 else row[0] for row in found]


def _table(y: Any) -> np.ndarray:
    if has_names(y):
        return as_frame(y, "y").to_numpy(dtype=object)
    # A structured array, as scikit-survival uses, lists its rows as tuples.
    table = np.array(y.tolist() if isinstance(y, np.ndarray) else y, dtype=object)
    return table[:, None] if table.ndim == 1 else table


def _truth(context: Context, output: Output, value: Any) -> Any:
    if is_missing(value):
        return None
    if not isinstance(output, ClassOutput):
        return finite_number("Each value of y", value)
    try:
        return find_label(context, output, value)
    except InputError as error:
        raise InputError(f"In y: {error} Spell it so, or make it missing.") from error


def _outcome(event: Any, time: Any) -> SurvivalOutcome:
    if event not in (0, 1):
        raise InputError(f"y must hold the event flag, 0 or 1, before the time, not {event!r}.")
    return SurvivalOutcome(bool(event), finite_number("Each time in y", plain(time)))
