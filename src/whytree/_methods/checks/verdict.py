"""The outcome of checking a rule, or a statement about pairs of inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_FLOOR, Decimal
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, NoReturn, Self

import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import meaning, titles, worded
from whytree._columns.observed import ColumnView, Distribution
from whytree._errors import MisuseError
from whytree._methods.checks import weight as sentences
from whytree._methods.checks.weight import Weight, roundings
from whytree._proofs.rule import IfThen, entries, if_then
from whytree._render.panel import Entry, Note, for_row
from whytree._results.base import Result
from whytree._statements.claims import (
    Claim,
    Promise,
    amount,
    answer,
    by_more_than,
    given,
    is_share,
    measure,
    percentage,
    subject,
)
from whytree._statements.conditions import Condition, Edit, Pair, old_and_new
from whytree._stored.codec import NOT_STORED, Stored
from whytree._stored.values import Cell, OneRow, Prediction

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OBSERVED = "within each column's range in the background"
_RANGES = (
    "A column's range has only the background's categories, only whole numbers if it has no "
    "others, and missing values only if it has gaps."
)
_UNKNOWN = "Unknown: the search ended with neither a proof nor a counterexample."
_CHOSEN_DIGITS = 10  # a number that a search chose has no more, unless its cell is tiny


@dataclass
class Later:
    """A suggestion, or the search that is still to find it. Only the first is stored or pickled."""

    found: Any = None
    work: Callable[[], Any] | None = None

    def get(self) -> Any:
        """Search, if that is still to be done."""
        if (work := self.work) is not None:
            self.found = work()
            self.work = None
        return self.found

    def __reduce__(self) -> tuple[Any, ...]:
        return Later, (self.found,)

    def _to_stored(self) -> "Verdict | PairVerdict | None":
        found: Verdict | PairVerdict | None = self.found
        return found

    @classmethod
    def _from_stored(cls, found: Any) -> "Later":
        return cls(found)


@dataclass(frozen=True, kw_only=True, repr=False)
class Checked(Result):
    """What every verdict has."""

    status: Literal["proved", "refuted", "unknown"]
    conditions: tuple[Condition, ...]
    domain: Literal["any", "observed"]
    caveats: tuple[str, ...] = ()
    fingerprint: str
    weight: Annotated[Weight | None, Stored(since=3)] = None
    _suggestion: Annotated[Later, Stored(since=3)] = field(default_factory=Later, compare=False)

    def __bool__(self) -> NoReturn:
        raise MisuseError('A verdict has no truth value. Test verdict.status == "proved".')

    @property
    @worded
    def suggestion(self) -> Self | None:
        """The nearest weaker claim that was proved in place of a refuted one, or None.

        A rule gets few further conditions, chosen to keep many real rows. A range gets those too,
        or wider limits if a little will do. A claim about pairs gets the least tolerance, to two
        digits, or a larger one where that proof is too hard, and a swing likewise gets a higher
        upper limit. A nearer claim may exist.

        It is worked out when it is first asked for, shown or stored, within a budget of work and
        the check's `time_limit`. A pickled verdict keeps it only if that has happened.
        """
        found: Self | None = self._suggestion.get()
        return found

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return the verdict and its suggestion as a versioned dictionary.

        Parameters
        ----------
        include_row : bool, default False
            Also store the counterexample's rows, which are personal data.

        Returns
        -------
        dict
        """
        self._suggestion.get()
        return super().to_dict(include_row=include_row)

    def _premises(self, views: Sequence[ColumnView] = ()) -> list[Entry]:
        """Word the conditions. A narrowed domain is one of them."""
        listed = entries(self.conditions, views, marked=self.status == "refuted")
        if self.domain == "observed":
            listed.append(Entry("each column", "is within its range in the background"))
        return listed

    def _notes(self, discreet: bool = False, suggest: bool = True) -> list[Note]:
        """Write why the claim is not proved, if it is not, and what it leaves out."""
        notes: list[Note] = [_UNKNOWN] if self.status == "unknown" else []
        if self.status == "refuted":
            notes = self._refutation(discreet)
        own = self.caveats
        if suggest and (weaker := self.suggestion) is not None:
            notes.append(self._instead(weaker))
            further = [caveat for caveat in weaker.caveats if caveat not in own]
            own += tuple(f"For what is proved instead: {caveat}" for caveat in further)
        return [*notes, *caveats(self.domain, own)]

    def _refutation(self, discreet: bool) -> list[Note]:
        """Write its weight, and the counterexample as its changes to a real row."""
        raise NotImplementedError

    def _instead(self, weaker: Self) -> str:
        """Write how a suggestion differs."""
        raise NotImplementedError

    def _instead_that(self, claim: str) -> str:
        scope = ", under the same conditions" if self._premises() else ""
        return f"Proved instead{scope}: {claim}."

    def _fault(self) -> str | None:
        weaker = self._suggestion.found
        if weaker is not None and (type(weaker), weaker.status) != (type(self), "proved"):
            return "its suggestion is no proved verdict of its own kind"
        return None


@dataclass(frozen=True, kw_only=True, repr=False)
class Verdict(Checked, format="verdict", version=3, discreet_since=2):
    """Whether the model always does what a rule says.

    It has no truth value, so that a refutation cannot pass for a proof: compare `status`.

    Attributes
    ----------
    status : {"proved", "refuted", "unknown"}
    conditions : tuple of Condition
    claim : Claim
        The rule that was checked.
    domain : {"any", "observed"}
        The inputs that the verdict is about.
    prediction : object
        The live model's answer for the counterexample, or None.
    realistic : bool
        The counterexample lies within each column's range in the background. Whether its values
        can occur together is not checked.
    source_row : int or None
        The position of the background row that the counterexample was made from.
    source_label : object
        That row's label in the background's index. It is stored only with `include_row`.
    changes : tuple of Edit
        How it differs from that row.
    weight : Weight or None
        What a refutation comes to on the background's rows. A suggestion's has `rows_covered`.
    caveats : tuple of str
    fingerprint : str
        A hash of the model that the rule was checked against.
    """

    claim: Claim
    prediction: Prediction = None
    realistic: bool = False
    source_row: int | None = None
    source_label: Annotated[Cell, Stored(since=3, personal=True)] = field(
        default=None, compare=False
    )
    changes: tuple[Edit, ...] = ()
    _row: Annotated[OneRow | None, Stored("counterexample", personal=True)] = field(
        default=None, compare=False
    )
    # One per condition, with the counterexample's values if there is one.
    _views: Annotated[tuple[ColumnView, ...], NOT_STORED] = field(default=(), compare=False)

    @property
    def counterexample(self) -> pd.DataFrame | None:
        """One row that meets the conditions and breaks the claim, as the live model confirmed."""
        return None if self._row is None else self._row.copy()

    def _wording(self) -> IfThen:
        premises = self._premises(self._views)
        notes = self._notes()
        if self.status == "proved":
            which = " that meets these conditions" if premises else ""
            notes.insert(0, f"Proved for every input{which}.")
        return if_then(self.status, self.claim, premises, notes, marked="counterexample")

    def _refutation(self, discreet: bool) -> list[Note]:
        weight = self.weight
        claimed = self.claim.promises[0]
        found = f"The model gives {given(self.claim, self.prediction)}"
        shown = for_row(found, self.source_row, self.source_label, self.changes, discreet)
        notes: list[Note] = ["Refuted.", shown]
        if weight is not None:
            notes = [sentences.of_one_input(weight, claimed), shown]
            notes += sentences.before_and_after(weight, claimed, bool(self.changes))
            if claimed.kind != "class":
                notes += sentences.changed_decision(weight, self._class_names)
            if not discreet:
                notes += sentences.against(weight)
        if not self.realistic:
            notes.append(f"A search {OBSERVED} found no counterexample.")
        return notes

    def _instead(self, weaker: Self) -> str:
        further = [str(one) for one in weaker.conditions if one not in self.conditions]
        if weaker.claim != self.claim or not further:
            return self._instead_that(str(weaker.claim))
        found = f"Proved instead: the same, if also {'; and '.join(further)}."
        if self.weight is None or weaker.weight is None:
            return found
        rows = words.count(self.weight.rows_covered or 0, "real row")
        return f"{found} That keeps {weaker.weight.rows_covered or 0:,} of the {rows}."

    @property
    def _class_names(self) -> Annotated[dict[Any, str], Stored(since=2)]:
        return self.claim._class_names

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        fields["claim"] = fields["claim"]._named(fields["_class_names"] or {})

    def _fault(self) -> str | None:
        if (self.status == "refuted") == (self.prediction is None):
            return "its status does not fit its counterexample"
        return super()._fault()


class OutputCurve(NamedTuple):
    """The live model's output along one column, for the picture."""

    starts: tuple[Any, ...]  # of each step: its least number, or its category
    outputs: tuple[float, ...]
    background: Distribution


@dataclass(frozen=True, kw_only=True, repr=False)
class PairVerdict(Checked, format="pair_verdict", version=3, discreet_since=2):
    """Whether the model is monotone in a column, or whether some columns alone change its answer.

    It has no truth value, so that a refutation cannot pass for a proof: compare `status`.

    Attributes
    ----------
    status : {"proved", "refuted", "unknown"}
    columns : tuple of str
        The columns in which the two inputs of a pair may differ.
    direction : {"increasing", "decreasing"} or None
        None is the statement that the columns have no influence.
    subject : Promise
        The output, or the class's probability, that the statement is about. It has no limits.
    tolerance : float or None
        How far that number may move the wrong way. None for a class, and for a swing.
    limits : tuple of float or None
        Of a swing: the probability never goes from below the first to above the second, or back.
    conditions : tuple of Condition
        What both inputs of a pair meet.
    domain : {"any", "observed"}
    pair : Pair or None
        The counterexample, as its changes to a background row.
    worst : float or None
        The largest move the wrong way that was found, in the units of the subject. A larger one
        may exist.
    rows_tried, rows_broken : int
        How many background rows were tried, and for how many of them a failure was found.
    weight : Weight or None
        What a refutation comes to on the background's rows.
    caveats : tuple of str
    fingerprint : str
    """

    columns: tuple[str, ...]
    direction: Literal["increasing", "decreasing"] | None
    subject: Promise
    tolerance: float | None
    limits: Annotated[tuple[float, float] | None, Stored(since=3, optional=True)] = None
    pair: Pair | None = None
    worst: float | None = None
    rows_tried: int
    rows_broken: int
    _curve: Annotated[OutputCurve | None, NOT_STORED] = field(default=None, compare=False)
    _class_names: Annotated[dict[Any, str], Stored(since=2)] = field(
        default_factory=dict, compare=False
    )

    @property
    def counterexample(self) -> pd.DataFrame | None:
        """Two rows that differ in `columns` alone and break the statement on the live model."""
        return None if self.pair is None else self.pair._frame()

    @property
    def share(self) -> float:
        """The share of the background rows tried for which a failure was found."""
        return self.rows_broken / max(self.rows_tried, 1)

    def _wording(self) -> IfThen:
        premises = self._premises()
        notes = self._notes()
        if self.status == "proved":
            both = " and both meet these conditions" if premises else ""
            columns = names(self.columns)
            notes.insert(0, f"Proved for any two inputs that differ only in {columns}{both}.")
        return if_then(self.status, self._statement(), premises, notes)

    def _statement(self) -> str:
        """Write what was checked, as a clause."""
        about = subject(self.subject)
        by = by_more_than(self.subject, self.tolerance)
        if self.direction is not None:
            verb = "falls" if self.direction == "increasing" else "rises"
            column = names(self.columns)
            return f"{about} never {verb}{by} as {column} rises and all else is held"
        if self.limits is not None:
            below, above = map(percentage, self.limits)
            swing = f"from below {below} to above {above}, or back"
            return f"changing only {names(self.columns)} never takes {about} {swing}"
        return f"changing only {names(self.columns)} never changes {about}{by}"

    def _notes(self, discreet: bool = False, suggest: bool = True) -> list[Note]:
        notes = super()._notes(discreet, suggest)
        proves = self.status == "proved" or (suggest and self.suggestion is not None)
        if proves and self.direction is None:
            notes.append(direct_use(self.columns))
        return notes

    def _refutation(self, discreet: bool) -> list[Note]:
        assert self.pair is not None
        about = self.subject
        tolerance = self.tolerance or 0.0
        step = {"increasing": "fall", "decreasing": "rise", None: "change"}[self.direction]
        weight = self.weight or Weight(
            rows_covered=None, rows_tried=self.rows_tried, rows_broken=self.rows_broken
        )
        notes: list[Note] = []
        if self.limits is None:
            notes += sentences.of_pairs(weight, names(self.columns), step)
        else:
            notes += sentences.of_swings(weight, names(self.columns))
            about = replace(about, lower=self.limits[0], upper=self.limits[1])
        notes.append(
            example("For example, ", self.pair, about, self._class_names, tolerance, discreet)
        )
        if about.kind == "class":
            notes += sentences.before_and_after(weight, about, changed=True)
        else:
            notes += sentences.changed_decision(weight, self._class_names)
        if self.worst is not None:
            worst = amount(about, _beyond(self.worst, tolerance))
            notes.append(f"Among all inputs, the search found a {step} of {worst}.")
        return notes

    def _instead(self, weaker: Self) -> str:
        return self._instead_that(weaker._statement())

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.checks.plot import draw_curve

        if self._curve is None or self.pair is None:
            return super()._draw(ax)
        return draw_curve(
            self._wording(),
            ax,
            about=self.subject,
            move=self.pair.moves[0],
            predictions=self.pair.predictions,
            **self._curve._asdict(),
        )

    def _fault(self) -> str | None:
        if (self.status == "refuted") == (self.pair is None):
            return "its status does not fit its counterexample"
        return super()._fault() if self.columns else "it names no column"


def caveats(domain: str, own: Sequence[str]) -> list[str]:
    """Write what a statement leaves out."""
    ranges = [_RANGES] if domain == "observed" else []
    return [*ranges, *map(words.name, own)]


def direct_use(columns: Sequence[str]) -> str:
    """Say what a small influence does not show."""
    return (
        f"This is about direct use only. Other columns can stand in for {names(columns)}, so it "
        "does not show that groups are treated alike."
    )


def example(
    lead: str,
    pair: Pair,
    about: Promise,
    class_names: dict[Any, str],
    tolerance: float = 0.0,
    discreet: bool = False,
) -> Note:
    """Write a pair of rows as its moves, and as its changes to a real row."""
    moves = [f"{meaning(m.feature).title} goes from {' to '.join(_ends(m))}" for m in pair.moves]
    if about.kind == "class":
        first, second = (answer(class_names.get(found, found)) for found in pair.predictions)
    elif about.lower is not None:  # a swing's limits, which rounding must not cross
        first, second = (sentences.level(about, found, about) for found in pair.predictions)
    else:
        write = percentage if is_share(about) else measure(about).quantity
        first, second = map(write, _told_apart(pair.predictions, tolerance))
    sentence = f"{lead}when {words.series(moves)}, {subject(about)} goes from {first} to {second},"
    return for_row(sentence, pair.source_row, pair.source_label, pair.changes, discreet)


def _ends(move: Edit) -> tuple[str, str]:
    """Write a move's values in full, but for a long one, which is the row's own."""
    own = meaning(move.feature)
    old_is_long, new_is_long = (
        isinstance(x, float) and words.significant(x, _CHOSEN_DIGITS) != x
        for x in (move.old, move.new)
    )
    if old_is_long == new_is_long:
        return own.exact(move.old, move.old_as), own.exact(move.new, move.new_as)
    if old_is_long:
        return old_and_new(move)
    return old_and_new(Edit(move.feature, move.new, move.old, move.new_as, move.old_as))[::-1]


def names(columns: Sequence[str]) -> str:
    """List columns."""
    return words.series(titles(columns))


def _beyond(size: float, tolerance: float) -> float:
    """Round a move down, to as few digits as show that it exceeds a tolerance."""
    return next((short for short in roundings(size, ROUND_FLOOR) if short > tolerance), size)


def _told_apart(pair: tuple[float, float], tolerance: float) -> Sequence[float]:
    """Round two answers to as few digits as show that they differ by more than a tolerance."""
    for first, second in zip(*map(roundings, pair), strict=True):
        if abs(Decimal(str(first)) - Decimal(str(second))) > Decimal(str(tolerance)):
            return first, second
    return pair
