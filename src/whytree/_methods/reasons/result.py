"""The few columns that count most for one prediction, and what is shown to be true of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._columns.observed import WITHHELD, ColumnView
from whytree._methods.reasons.drivers import Drivers
from whytree._methods.reasons.factors import Factor
from whytree._methods.reasons.setting import Setting, chance_text
from whytree._methods.reasons.wording import Facts, Status, Writer, table, table_columns
from whytree._proofs.rule import Rule
from whytree._render.panel import Entry, Panel
from whytree._render.strips import Values, background_of
from whytree._results.base import ColumnKind, Result, deferred
from whytree._results.usage import RowOutcome, summary
from whytree._statements.claims import Claim
from whytree._stored.codec import NOT_STORED, PERSONAL, Stored
from whytree._stored.values import OneRow

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True, repr=False)
class Reason(Setting, Result, format="reason", version=2, discreet_since=2):
    """Why the model gives a row its answer rather than that of the reference, in a few factors.

    Attributes
    ----------
    factors : tuple of Factor
        Strongest first. For a class, only those that push towards it. One with less than a tenth
        of the strongest's contribution is left out, unless a statement needs it.
    withheld : tuple of str
        The protected columns that would have been factors.
    prediction : object
        The model's answer for the row.
    runner_up : object
        Of more than two classes, the second, if the call is close. Otherwise None.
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
        A protected column may have any value.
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
    score: float
    decisive_prediction: Any = None
    sufficient: Annotated[Rule | None, Stored(personal=True, include_row=False)] = field(
        default=deferred()
    )
    status: Status
    probability: float | None = None
    decisive_probability: float | None = None
    factors: tuple[Factor, ...]
    claim: Claim
    decisive: tuple[str, ...] = ()
    withheld: Annotated[tuple[str, ...], NOT_STORED] = ()
    runner_up: Annotated[Any, Stored(since=2, optional=True)] = None
    _contributions: Annotated[tuple[float, ...], NOT_STORED]
    # That of `sufficient`, which a table does not build.
    _proved: Annotated[Claim | None, Stored(since=2)] = None
    # The numbers that the model reads as categories, of which the proof holds only the two ends.
    # None if no category differs from the typical one.
    _ends_only: Annotated[tuple[str, ...] | None, Stored(since=2)] = None
    _row: Annotated[OneRow | None, PERSONAL] = field(default=deferred(), compare=False)
    # One per factor, or none.
    _views: Annotated[tuple[ColumnView, ...], NOT_STORED] = field(default=(), compare=False)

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

    @property
    def _withheld(self) -> Annotated[tuple[str, ...] | None, Stored(since=2, optional=True)]:
        return self.withheld or None

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        fields["withheld"] = fields.get("_withheld") or ()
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
        protects = any(column.protected for column in results[0]._dictionary.columns)
        return table_columns(max(len(reason.factors) for reason in results), protects)

    def _writer(self) -> Writer:
        return Writer(self, self.claim)

    def _facts(self) -> Facts:
        return Facts(
            self.prediction,
            self.status,
            self.score,
            [factor.feature for factor in self.factors],
            [factor._standing for factor in self.factors],
            [factor.contribution for factor in self.factors],
            [factor.effect for factor in self.factors],
            len(self.decisive),
            self.decisive_prediction,
            self.probability,
            self.decisive_probability,
            self._proved,
            self._ends_only,
            self.withheld,
            self.runner_up,
        )

    def _number(self, value: float) -> str:
        """Write a value of the output, or a class's probability, as the sentences do."""
        if self.label is not None:
            return chance_text(self, value)
        return self._writer().numbers(self._facts()).output(value)

    def _wording(self, sized: bool = True) -> "ReasonPanel":
        said = self._writer().words(self._facts(), sized)
        pairs = zip(self.factors, said.entries, strict=True)
        entries = [self._entry(factor, *entry) for factor, entry in pairs]
        commonest = any(factor._commonest for factor in self.factors)
        return ReasonPanel(
            title=said.title,
            lead=said.lead,
            entries=entries,
            numbered=True,
            notes=said.notes,
            essentials=said.notes,
            moved="typical or commonest" if commonest else "typical",
            peers=said.peers,
        )

    def _entry(self, factor: Factor, name: str, text: str) -> Entry:
        background = background_of(factor.column, self._views)
        column = meaning(factor.column)
        typical = factor.typical
        if background.edges and isinstance(typical, float) and typical not in column.codes:
            typical = words.tidy(typical, column.decimals)  # as the sentence has it
        values: Values = {"row": factor.value}
        if typical != WITHHELD:
            values = {**values, "new": typical}
        return Entry(name, text, None, background, values, feature=factor.column)

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.reasons.plot import draw_reason

        writer = self._writer()
        facts = self._facts()
        rest = writer.rest(facts)
        sizes = writer.numbers(facts).sizes(self.prediction, facts.effects, rest)
        measure = "Effect"
        if self.label is not None:
            measure = f"Push towards {writer.class_name(self.label)}"
        lengths = [*facts.contributions, rest]
        panel = self._wording(sized=False)
        return draw_reason(panel, lengths, sizes, measure, writer.rest_name, ax)

    @classmethod
    def _draw_many(cls, results: Sequence["Reason"], ax: "Axes | None") -> "Axes":
        from whytree._methods.reasons.plot import draw_drivers

        return draw_drivers(drivers_of(results), ax)

    def _outcome(self) -> RowOutcome:
        classes = [] if self.label is None else [self._writer().class_name(self.prediction)]
        return RowOutcome(self.prediction, classes)

    def _record(self) -> dict[str, Any]:
        columns = table([self._facts()], [self._writer()])
        return {name: cells[0] for name, cells in columns.items()}


def drivers_of(reasons: Sequence[Reason]) -> Drivers:
    """Sum up some reasons, of which there is at least one, made with the same options."""
    first = reasons[0]
    ratios = first.unit == "ratio"
    if first.label is None:
        size = "approximate effect" if first.unit == "approximate amount" else "effect"
    elif all(reason.label == reason.prediction for reason in reasons):
        size = "push towards that answer"
    else:
        size = f"push towards {first._writer().class_name(first.label)}"
    effects = [
        {_heading(reason, f): 100 * (f.effect - 1) if ratios else f.effect for f in reason.factors}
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


def _heading(reason: Reason, factor: Factor) -> str:
    """Return a factor's name or, for a concept, its words for this answer."""
    if reason.by == "column":
        return factor.feature
    return reason._writer().concept(factor.feature, factor.contribution > 0)


@dataclass(frozen=True, kw_only=True)
class ReasonPanel(Panel):
    """The factors, whose pictures show the rows that the sentences speak of."""

    peers: str

    @property
    def key(self) -> dict[str, str]:
        """See `Panel`."""
        own = {"bars": self.peers, "share": f"% = share of {self.peers}"}
        return {mark: own.get(mark, text) for mark, text in super().key.items()}
