"""The few columns that count most for one prediction, and what is shown to be true of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pandas as pd

from whytree import _words as words
from whytree._columns.observed import WITHHELD, ColumnView
from whytree._proofs.rule import Rule
from whytree._render.panel import Entry, Panel
from whytree._render.strips import Values, background_of, shown
from whytree._results.base import ColumnKind, Result
from whytree._results.usage import Drivers, RowOutcome, summary
from whytree._statements.claims import Claim, Promise, Unit
from whytree._stored.codec import NOT_STORED, PERSONAL, Stored
from whytree._stored.values import Cell, OneRow
from whytree._types import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


Status = Literal["decisive", "sufficient", "both", "bounded", "neither"]
Peers = Literal["other answers", "background", "given"]

_PER_FACTOR: dict[str, ColumnKind] = {
    "factor": "text",
    "value": "value",
    "contribution": "number",
    "text": "text",
}

NO_ADVICE = "This describes the model. It is not advice, and says nothing of causes."


class _Deferred:
    """A field that may be given as a `partial`, which is called when the field is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, result: object, value: Any) -> None:
        vars(result)[self.name] = None if value is self else value

    def __get__(self, result: object, owner: type) -> Any:
        if result is None:
            return self
        value = vars(result)[self.name]
        if isinstance(value, partial):
            value = vars(result)[self.name] = value()
        return value


def _deferred() -> Any:
    """Return the default that makes a field `_Deferred`, whatever its type. It reads as None."""
    return _Deferred()


@dataclass(frozen=True)
class Factor:
    """One column, or one concept, of a reason.

    Attributes
    ----------
    feature : str
        The column or the concept.
    value, typical : object
        What `column` holds in the row, and typically in the reference. None is missing. Free
        text and identifiers have "(withheld)" for their typical value.
    contribution : float
        Its Shapley value, on the scale of `Reason.score`.
    effect : float
        The same in `Reason.unit`.
    column : str
        The feature itself or, of a concept's columns, the one that contributes most.
    same : float
        The share of the reference that has the row's value.
    lower, higher : float or None
        The shares that have a lower and a higher one. None where order says nothing.
    """

    feature: str
    value: Cell
    typical: Cell
    contribution: float
    effect: float
    column: str
    same: float
    lower: float | None = None
    higher: float | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Reason(Result, format="reason", version=2, discreet_since=2):
    """Why the model gives a row its answer rather than that of the reference, in a few factors.

    Attributes
    ----------
    factors : tuple of Factor
        Strongest first. For a class, only those that push towards it.
    prediction : object
        The model's answer for the row.
    claim : Claim
        What counts as the same answer: the class, or a number within the tolerance.
    label : object
        The class that the factors speak for, which is `prediction` unless another was asked for.
        None for a number.
    score, base : float
        The row's additive score, and the reference's mean. For a class they rise towards `label`.
    decisive : tuple of str
        The fewest leading factors whose typical values change the answer, or ().
    decisive_prediction : object
        The model's answer with those typical values, or None.
    sufficient : Rule or None
        Proved: the answer holds with the factors at the row's values, and each other column
        at the row's value or the typical one or, unless it holds categories, anywhere between.
    status : {"decisive", "sufficient", "both", "bounded", "neither"}
        Which of these two statements the reason makes. "bounded" is for a number that has neither
        at the default tolerance: `sufficient` then proves a wider range.
    by : {"column", "concept"}
    unit : {"score", "amount", "approximate amount", "ratio"}
        What the factors' effects are: a class's score; amounts of a numeric output, approximate
        if its link is curved; or, under a log link, the ratios that multiply it.
    reference : {"other answers", "background", "given"}
        The rows that the row is compared with.
    noun : str
        What the sentences call them.
    reference_rows, used_rows : int
        How many they are, and how many of them the contributions rest on. See `exact`.
    additive : bool
        False where several ensembles answer together. `score` is then a weighted sum of theirs,
        which the answer follows only roughly. The statements hold all the same.
    reference_prediction : float or None
        The numeric output at `base`, or the reference's mean of `probability`.
    probability, decisive_probability : float or None
        The probability of the class `probability_of`, for the row and for `decisive_row`. None
        unless it follows the score.
    probability_of : object
    cut_off : float or None
        The probability from which the model answers that class, unless it is one half.
    other_label : object
        Of two classes, the one that is not `label`.
    fingerprint : str
        A hash of the model.
    """

    prediction: Any
    label: Any = None
    score: float
    base: float
    decisive_prediction: Any = None
    sufficient: Annotated[Rule | None, Stored(personal=True, include_row=False)] = field(
        default=_deferred()
    )
    status: Status
    by: Literal["column", "concept"]
    unit: Unit
    reference: Peers
    noun: str
    reference_rows: int
    used_rows: int
    additive: bool = True
    reference_prediction: float | None = None
    probability: float | None = None
    decisive_probability: float | None = None
    probability_of: Any = None
    cut_off: float | None = None
    other_label: Any = None
    fingerprint: str
    factors: tuple[Factor, ...]
    claim: Claim
    decisive: tuple[str, ...] = ()
    _names: Annotated[tuple[str, ...], NOT_STORED]
    _contributions: Annotated[tuple[float, ...], NOT_STORED]
    # That of `sufficient`, which a table does not build.
    _proved: Annotated[Claim | None, Stored(since=2)] = None
    # Of that proof, if it rests on steps that are not followed.
    _caveats: Annotated[tuple[str, ...], Stored(since=2)] = ()
    # Whether some columns are computed from others. None if it was stored in version 1, which says
    # neither this nor which values the proof covers.
    _has_derived: Annotated[bool | None, Stored(since=2)] = False
    # A sentence about the free text that stays as it is, if any.
    _held: Annotated[tuple[str, ...], Stored(since=2)] = ()
    # The numbers that the model reads as categories, of which the proof holds only the two ends.
    # None if no category differs from the typical one.
    _ends_only: Annotated[tuple[str, ...] | None, Stored(since=2)] = None
    _row: Annotated[OneRow | None, PERSONAL] = field(default=_deferred(), compare=False)
    # One per factor, or none.
    _views: Annotated[tuple[ColumnView, ...], NOT_STORED] = field(default=(), compare=False)

    def __getstate__(self) -> dict[str, Any]:
        """Build what is deferred, or a pickle would hold the model and the batch's other rows."""
        return {name: getattr(self, name) for name in vars(self)}

    @property
    def contributions(self) -> pd.Series:
        """Every column's, or concept's, Shapley value. They sum to ``score - base``."""
        return pd.Series(self._contributions, list(self._names), name="contribution")

    @property
    def exact(self) -> bool:
        """Whether the contributions rest on the whole reference, and not on a sample of it."""
        return self.used_rows == self.reference_rows

    @property
    def decisive_row(self) -> pd.DataFrame | None:
        """The row with typical values for `decisive`, as the live model confirmed it, or None."""
        return None if self._row is None else self._row.copy()

    @property
    def _by_name(self) -> Annotated[dict[str, float], Stored("contributions")]:
        return dict(zip(self._names, self._contributions, strict=True))

    @property
    def _class_names(self) -> Annotated[dict[Any, str], Stored()]:
        return self.claim._class_names

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        fields["claim"] = fields["claim"]._named(fields["_class_names"])
        fields["_names"] = tuple(fields["_by_name"])
        fields["_contributions"] = tuple(fields["_by_name"].values())
        if version == 1:
            fields["_has_derived"] = None
            if rule := fields.get("sufficient"):
                fields.update(_proved=rule.claim, _caveats=rule.caveats)

    def _fault(self) -> str | None:
        if self.label is not None:
            return None if self.unit == "score" else "its unit does not fit a class"
        numbers = [self.prediction, self.reference_prediction]
        numbers += [self.decisive_prediction] if self.decisive else []
        if self._proved is not None:
            numbers += [self._proved.promises[0].lower, self._proved.promises[0].upper]
        if not all(isinstance(number, int | float) for number in numbers):
            return "it has neither a label nor the numbers of a numeric output"
        return None

    @classmethod
    def _table_columns(cls, results: Sequence["Reason"]) -> dict[str, ColumnKind]:
        return table_columns(max(len(reason.factors) for reason in results))

    def _wording(self) -> "ReasonPanel":
        return wording(self)

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.reasons.plot import draw_reason

        lengths = [factor.contribution for factor in self.factors]
        lengths.append(self.score - self.base - sum(lengths))
        measure = (
            "Effect" if self.label is None else f"Push towards {_class_name(self, self.label)}"
        )
        sizes = NumberWriter(self).sizes()
        return draw_reason(wording(self, sized=False), lengths, sizes, measure, _rest(self), ax)

    @classmethod
    def _draw_many(cls, results: Sequence["Reason"], ax: "Axes | None") -> "Axes":
        from whytree._methods.reasons.plot import draw_drivers

        return draw_drivers(drivers_of(results), ax)

    def _outcome(self) -> RowOutcome:
        classes = [] if self.label is None else [_class_name(self, self.prediction)]
        return RowOutcome(self.prediction, classes)

    def _record(self) -> dict[str, Any]:
        panel = self._wording()
        record = {
            "prediction": self.prediction,
            "status": self.status,
            "n_decisive": len(self.decisive),
            "text": panel.one_line(),
        }
        for n, (factor, entry) in enumerate(zip(self.factors, panel.entries, strict=True), 1):
            cells = factor.feature, factor.value, factor.contribution, str(entry)
            record |= {f"{name}_{n}": x for name, x in zip(_PER_FACTOR, cells, strict=True)}
        return record


def table_columns(factors: int) -> dict[str, ColumnKind]:
    """Return the columns of a table of reasons. The factors' names come together, and early."""
    numbers = range(1, factors + 1)
    columns: dict[str, ColumnKind] = {"prediction": "answer", "status": "text"}
    columns |= {f"{name}_{n}": kind for name, kind in _PER_FACTOR.items() for n in numbers}
    return columns | {"n_decisive": "count", "text": "text"}


def drivers_of(reasons: Sequence[Reason]) -> Drivers:
    """Sum up some reasons, of which there is at least one, made with the same options."""
    first = reasons[0]
    ratios = first.unit == "ratio"
    if first.label is None:
        size = "approximate effect" if first.unit == "approximate amount" else "effect"
    elif all(reason.label == reason.prediction for reason in reasons):
        size = "push towards that answer"
    else:
        size = f"push towards {_class_name(first, first.label)}"
    effects = [
        {f.feature: 100 * (f.effect - 1) if ratios else f.effect for f in reason.factors}
        for reason in reasons
    ]
    return Drivers.of(
        [reason._outcome() for reason in reasons],
        effects,
        by=first.by,
        suffix="%" if ratios else "",
        lead=f"its mean {size} in those rows",
        summary=summary(reasons),
    )


class ReasonPanel(Panel):
    """The factors, whose single line has the statements too."""

    def one_line(self) -> str:
        """Write all that `text` does."""
        return " ".join([super().one_line(), *self.small_print])


def wording(reason: Reason, sized: bool = True) -> ReasonPanel:
    """Word the answer, the factors, and what is shown to be true of them.

    A picture puts the sizes beside its bars, so it asks for words that are not `sized`.
    """
    numbers = NumberWriter(reason)
    peers = _peers(reason)
    sized = sized and reason.unit != "score"
    sizes = [f": {size}" for size in numbers.sizes()] if sized else [""] * len(reason.factors)
    entries = [*map(partial(_entry, reason, peers), reason.factors, sizes)]
    notes = _statements(reason, numbers)
    if sized and 0 < len(entries) < len(reason._names):
        notes.insert(0, f"{_rest(reason)}{sizes[-1]}.")
    if not reason.additive:
        notes.append("The model joins several ensembles. The factors are from their weighted sum.")
    if not reason.exact:
        notes.append(
            f"The model is so large that the factors rest on a sample of {reason.used_rows:,} of "
            f"the {reason.reference_rows:,} {peers}."
        )
    if reason.label is None:
        title = _number_title(reason, numbers, peers)
    else:
        title = _class_title(reason, peers)
    return ReasonPanel(
        title=title,
        lead=_lead(reason),
        entries=entries,
        numbered=True,
        notes=[*notes, NO_ADVICE],
        moved="typical",
    )


def _entry(reason: Reason, peers: str, factor: Factor, size: str) -> Entry:
    name = words.name(factor.column)
    text = _standing(factor, peers) + size
    if factor.feature != factor.column:  # a concept, which is told by its strongest column
        text = f"{name} {text}"
        name = f"{words.name(factor.feature)}:"
    values: Values = {"row": factor.value}
    if factor.typical != WITHHELD:
        values = {**values, "new": factor.typical}
    return Entry(name, text, None, background_of(factor.column, reason._views), values)


def _rest(reason: Reason) -> str:
    return f"All other {reason.by}s together"


class NumberWriter:
    """Writes a numeric output and its parts with the same decimals, so that they add up."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason
        self.promise = reason.claim.promises[0]
        self.scale = 100 if self.promise.kind == "survival" else 1  # chances are in percent
        largest = max((abs(factor.effect) for factor in reason.factors), default=0.0)
        if reason.unit == "ratio" or (reason.unit != "score" and largest == 0):
            largest = abs(reason.prediction)
        magnitude = math.log10(largest * self.scale) if 0 < largest < math.inf else 2
        self.decimals = min(max(2 - math.floor(magnitude), 0), 1 if self.scale > 1 else 12)

    def output(self, value: Any) -> str:
        """Write a value of the output. A chance reads as 0% or 100% only if it is that."""
        text = f"{value * self.scale:z,.{self.decimals}f}"
        if self.scale == 1:
            return text
        step = 10**-self.decimals
        if 0 < value < 1 and float(text) in (0, 100):
            return f"under {step:g}%" if value < 0.5 else f"over {100 - step:g}%"
        return f"{text}%"

    def sizes(self) -> list[str]:
        """Write each factor's effect and, last, that of all the rest."""
        reason = self.reason
        effects = [factor.effect for factor in reason.factors]
        rest = reason.score - reason.base - sum(factor.contribution for factor in reason.factors)
        if reason.unit == "ratio":
            changes = [100 * (ratio - 1) for ratio in [*effects, math.exp(rest)]]
            return [f"{change:+,.{0 if abs(change) >= 10 else 1}f}%" for change in changes]
        parts = [self._rounded(effect) for effect in effects]
        if reason.reference_prediction is not None and reason.unit != "score":
            total = self._rounded(reason.prediction) - self._rounded(reason.reference_prediction)
            parts.append(total - sum(parts))
        else:
            parts.append(rest)
        about = "about " if reason.unit == "approximate amount" else ""
        points = " points" if self.scale > 1 else ""
        return [f"{about}{part:+z,.{self.decimals}f}{points}" for part in parts]

    def _rounded(self, value: float) -> float:
        return round(value * self.scale, self.decimals)


def _class_name(reason: Reason, label: Label) -> str:
    """Write a class. A bare number would read as a count."""
    name = reason.claim._class_names.get(label, label)
    return words.value(name) if isinstance(name, str | bool) else f"class {words.value(name)}"


def _peers(reason: Reason) -> str:
    noun = words.name(reason.noun)
    if reason.reference == "given":
        return f"reference {noun}"
    if reason.reference == "background":
        return "background rows" if noun == "rows" else noun
    if reason.other_label is not None:
        return f"{_class_name(reason, reason.other_label)} {noun}"
    return f"{noun} with another answer" if reason.label == reason.prediction else f"other {noun}"


def _number_title(reason: Reason, numbers: NumberWriter, peers: str) -> str:
    promise = numbers.promise
    own = numbers.output(reason.prediction)
    if promise.time is not None:
        answer = f"puts the chance of surviving to time {words.number(promise.time)} at {own}"
    elif promise.kind == "risk":
        answer = f"gives a risk score of {own}"
    else:
        target = f" for {words.name(promise.output_name)}" if promise.output_name else ""
        answer = f"predicts {own}{target}"
    usual = numbers.output(reason.reference_prediction)
    usual = f"an average of {usual}" if reason.unit == "amount" else f"a typical {usual}"
    whom = "all" if reason.exact else "a sample of the"
    return f"The model {answer}, against {usual} for {whom} {peers}."


def _class_title(reason: Reason, peers: str) -> str:
    name = reason.claim.promises[0].output_name
    usual = reason.reference_prediction
    answer = f"The model predicts {_class_name(reason, reason.prediction)}"
    answer += f" for {words.name(name)}" if name else ""
    if reason.probability is None or usual is None:
        return f"{answer}."
    chance = chance_text(reason, reason.probability)
    if reason.cut_off is not None:
        chance += f" (the cut-off is {words.rounded(100 * reason.cut_off)}%)"
    whom = peers if reason.exact else f"a sample of the {peers}"
    against = f"against {words.percent(usual)} on average for {whom}"
    if reason.probability_of == reason.prediction:
        return f"{answer}, with a probability of {chance}, {against}."
    event = _class_name(reason, reason.probability_of)
    return f"{answer}. The probability of {event} is {chance}, {against}."


def chance_text(reason: Reason, probability: float) -> str:
    """Write a probability with enough digits to show on which side of the cut-off it lies."""
    cut_off = 0.5 if reason.cut_off is None else reason.cut_off
    gap = 100 * abs(probability - cut_off)
    if 1e-4 < gap <= 0.5:
        return f"{100 * probability:.{math.ceil(-math.log10(gap))}f}%"
    return words.percent(probability)


def _lead(reason: Reason) -> str:
    if reason.label is None:
        return (
            "The difference comes mainly from:" if reason.factors else f"No {reason.by} moves it."
        )
    label = _class_name(reason, reason.label)
    if not reason.factors:
        return f"Compared with the {_peers(reason)}, nothing speaks for {label}."
    return "Mainly because:" if reason.label == reason.prediction else f"What speaks for {label}:"


def _standing(factor: Factor, peers: str) -> str:
    """Say what a value is, and how it compares."""
    value, typical = _told_apart(factor.value, factor.typical)
    lower = factor.lower
    higher = factor.higher
    if factor.typical == WITHHELD:
        return f"is {value}, like {_share(factor.same, peers)}"
    if factor.value == factor.typical:
        return f"is {value}, {_usual(factor, peers)}"
    if lower is None or higher is None:
        only = "only " if 0 < factor.same < 0.25 else ""
        comparison = f"like {only}{_share(factor.same, peers)}"
    elif factor.typical is None:
        return f"is {value}, while it is missing for most {peers}"
    elif factor.value > factor.typical:
        comparison = f"higher than {_share(lower, peers)}"
    else:
        comparison = f"lower than {_share(higher, peers)}"
    return f"is {value}, {comparison} (typically {typical})"


def _usual(factor: Factor, peers: str) -> str:
    """Say why a typical value can count: part of the reference has another."""
    if factor.same == 1:
        return f"like all {peers}"
    lower = factor.lower
    higher = factor.higher
    if lower and higher:
        more = words.percent(higher)
        return f"the typical value, but {_share(lower, peers)} have less and {more} more"
    if lower or higher:
        side = "less" if lower else "more"
        return f"the typical value, but {_share(lower or higher or 0, peers)} have {side}"
    return f"the commonest case, like {_share(factor.same, peers)}"


def _told_apart(value: Any, typical: Any) -> tuple[str, str]:
    own = shown(value)
    usual = shown(typical)
    if own == usual and value != typical:
        return words.value(value), words.value(typical)
    return own, usual


def _share(share: float, peers: str) -> str:
    if share in (0, 1):
        return f"{'all' if share else 'none of the'} {peers}"
    return f"{words.percent(min(share, 0.99))} of {peers}"


def _statements(reason: Reason, numbers: NumberWriter) -> list[str]:
    statements = [_decisive(reason, numbers)] if reason.decisive else []
    if reason._proved is not None:
        statements.append(_sufficient(reason, reason._proved.promises[0], numbers))
        statements += map(words.name, (*reason._held, *reason._caveats))
    tried = (
        reason.label in (None, reason.prediction)
        and reason._has_derived is False
        and not reason._held
    )
    if not statements and reason.factors and tried:
        change = "move the prediction much" if reason.label is None else "change the answer"
        statements.append(f"Typical values for these alone would not {change}.")
    return statements


def _decisive(reason: Reason, numbers: NumberWriter) -> str:
    one = len(reason.decisive) == 1 and reason.by == "column"
    names = words.series(
        [*map(words.name if reason.by == "column" else words.value, reason.decisive)]
    )
    start = f"With {'a typical value' if one else 'typical values'} for {names},"
    if reason.label is None:
        return f"{start} the model would predict {numbers.output(reason.decisive_prediction)}."
    answer = f"the model would predict {_class_name(reason, reason.decisive_prediction)}"
    before = reason.probability
    after = reason.decisive_probability
    if before is None or after is None:
        return f"{start} {answer}."
    moves = "fall to" if after < before else "rise to" if after > before else "stay at"
    return f"{start} that probability would {moves} {chance_text(reason, after)} and {answer}."


def _sufficient(reason: Reason, promise: Promise, numbers: NumberWriter) -> str:
    if promise.kind == "class":
        holds = f"the answer stays {_class_name(reason, reason.prediction)}"
    else:
        holds = f"the prediction stays {_range(numbers, promise)}"
    where = _where(reason)
    column = "column, raw or derived," if reason._has_derived else "column"
    if not reason.factors:
        return f"Proved: with every {column} {where}, {holds}."
    one = len(reason.factors) == 1
    proof = f"unchanged, and every other {column} {where}, {holds}."
    if reason.status == "bounded":
        these = "this factor" if one else "these factors"
        return f"Proved: with {these} {proof}"
    if one:
        return f"This factor is enough. Proved: with it {proof}"
    return f"These factors are enough. Proved: with them {proof}"


def _where(reason: Reason) -> str:
    """Say which values the proof covers in a column that is no factor."""
    if reason._has_derived is None:
        return "within the limits that the proof set for it"
    if reason._ends_only is None:
        return "anywhere from its actual value to the typical one"
    coded = words.series([*map(words.name, reason._ends_only)])
    which = f"numbers other than {coded}" if coded else "numbers"
    return f"at its actual value or the typical one (or, for {which}, anywhere between)"


def _range(numbers: NumberWriter, promise: Promise) -> str:
    # A reason's range comes from a tolerance, so it has both limits.
    assert promise.lower is not None
    assert promise.upper is not None
    lower = _outwards(numbers, promise.lower, ROUND_FLOOR)
    upper = _outwards(numbers, promise.upper, ROUND_CEILING)
    return f"between {lower} and {upper}"


def _outwards(numbers: NumberWriter, limit: float, rounding: str) -> str:
    """Round a proved limit so that the printed range holds the proved one."""
    exact = Decimal(repr(limit)) * numbers.scale
    rounded = exact.quantize(Decimal(10) ** -numbers.decimals, rounding, Context(prec=400))
    return f"{rounded:z,f}{'%' if numbers.scale > 1 else ''}"
