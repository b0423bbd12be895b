"""A reason's sentences. What many rows say alike is written once."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from whytree import _words as words
from whytree._columns.meanings import in_use, meaning, titles
from whytree._methods.reasons.factors import Standing, sentence
from whytree._methods.reasons.setting import NumberWriter, Setting, chance_text
from whytree._render.changes import beside_cut_off
from whytree._results.base import ColumnKind
from whytree._statements.claims import Claim, Promise, output_title, surviving
from whytree._types import Label

Status = Literal["decisive", "sufficient", "both", "bounded", "neither"]

NO_ADVICE = "This describes the model. It is not advice, and says nothing of causes."

_PER_FACTOR: dict[str, ColumnKind] = {
    "factor": "text",
    "value": "value",
    "contribution": "number",
    "text": "text",
}


class Facts(NamedTuple):
    """What the sentences say of one row. See `Reason`. The lists have an item for each factor."""

    prediction: Any
    status: Status
    score: float
    features: Sequence[str]
    standings: Sequence[Standing]
    contributions: Sequence[float]
    effects: Sequence[float]
    decisive: int  # how many of the factors are
    decisive_prediction: Any
    probability: float | None
    decisive_probability: float | None
    proved: Claim | None
    ends_only: tuple[str, ...] | None
    withheld: tuple[str, ...]
    runner_up: Any


class Words(NamedTuple):
    """One row's sentences."""

    title: str
    lead: str
    entries: list[tuple[str, str]]  # each factor's name, and what is said of it
    notes: list[str]
    peers: str  # what they call the reference


class Writer:
    """Words the reasons of one setting, by the dictionary that is in use."""

    def __init__(self, setting: Setting, claim: Claim) -> None:
        self.setting = setting
        self.promise = claim.promises[0]  # only what it is about is read
        self._class_names = claim._class_names
        self.class_name = cache(self._class_name)
        self._entry: Callable[..., tuple[str, str]] = cache(self._write_entry)
        self._numbers = cache(lambda decimals: NumberWriter(setting, self.promise, decimals))
        self._peers = cache(self._write_peers)
        self._typical = cache(self._write_typical)
        self._where = cache(self._write_where)

    def words(self, facts: Facts, sized: bool = True) -> Words:
        """Word the answer, the factors, and what is shown to be true of them.

        A picture puts the sizes beside its bars, so it asks for words that are not `sized`.
        """
        setting = self.setting
        own = setting.label in (None, facts.prediction)
        peers = self._peers(own)
        each = zip(facts.features, facts.standings, facts.contributions, strict=True)
        entries = [
            self._entry(name, one, type(one.value), size > 0, peers) for name, one, size in each
        ]
        notes = []
        if setting.label is None:
            numbers = self.numbers(facts)
            title = self._number_title(facts, numbers, peers)
            if sized:
                *sizes, rest = numbers.sizes(facts.prediction, facts.effects, self.rest(facts))
                pairs = zip(entries, sizes, strict=True)
                entries = [(name, f"{text}: {size}") for (name, text), size in pairs]
                if 0 < len(entries) < len(setting._names):
                    notes.append(f"{self.rest_name}: {rest}.")
        else:
            numbers = None
            title = self._class_title(facts, peers)
        if facts.withheld:
            notes.append(_left_out(len(facts.withheld)))
        notes += self._statements(facts, numbers, own)
        if not setting.additive:
            notes.append(
                "The model's answer is no plain sum of its trees. The factors are from a weighted "
                "sum of them."
            )
        if setting.used_rows < setting.reference_rows:
            notes.append(
                f"The model is so large that the factors rest on a sample of {setting.used_rows:,} "
                f"of the {setting.reference_rows:,} {peers}."
            )
        stated = in_use().notes(of_background=setting.reference != "given")
        notes += [note for note in stated if note not in notes]  # a proof's caveats may have one
        return Words(title, self._lead(facts, peers, own), entries, [*notes, NO_ADVICE], peers)

    def numbers(self, facts: Facts) -> NumberWriter:
        """Return the writer of a row's output and effects."""
        return self._numbers(
            NumberWriter.decimals_for(self.setting, self.promise, facts.prediction, facts.effects)
        )

    def rest(self, facts: Facts) -> float:
        """Return the contribution of all that is no factor."""
        return facts.score - self.setting.base - sum(facts.contributions)

    @cached_property
    def rest_name(self) -> str:
        """What that is called."""
        return f"All other {self.setting.by}s together"

    def _class_name(self, label: Label) -> str:
        return words.label(self._class_names.get(label, label))

    def _write_peers(self, own: bool) -> str:
        setting = self.setting
        noun = words.name(setting.noun)
        if setting.reference == "given":
            return f"reference {noun}"
        if setting.reference == "background":
            return "background rows" if noun == "rows" else noun
        if setting.other_label is not None:
            return f"{self.class_name(setting.other_label)} {noun}"
        return f"{noun} with another answer" if own else f"other {noun}"

    def _write_entry(
        self, feature: str, standing: Standing, _: type, rises: bool, peers: str
    ) -> tuple[str, str]:
        """Word a factor. Its value's type keeps 1 and True apart in the cache."""
        label = self.setting.label
        if label is None:
            direction = f"{'raises' if rises else 'lowers'} the prediction"
        else:
            direction = f"speaks for {self.class_name(label)}"
        name = meaning(standing.column).title
        weighed = "" if self.setting.reference == "given" else in_use().by_weight
        text = sentence(standing, peers + weighed, direction)
        if feature == standing.column:
            return name, text
        # A concept is told by its strongest column.
        return f"{self.concept(feature, rises)}:", f"{name} {text}"

    def concept(self, name: str, rises: bool) -> str:
        """Write a concept in its own words for this answer, if it has any."""
        label = self.setting.label
        concept = in_use().concept(name)
        if label is None:
            return concept.answer("higher" if rises else "lower") or concept.title
        return concept.answer(label, self._class_names.get(label)) or concept.title

    @cached_property
    def _target(self) -> str:
        name = output_title(self.promise)
        return f" for {name}" if name else ""

    def _number_title(self, facts: Facts, numbers: NumberWriter, peers: str) -> str:
        setting = self.setting
        own = numbers.output(facts.prediction)
        if self.promise.time is not None:
            answer = f"puts the chance of {surviving(self.promise.time)} at {own}"
        elif self.promise.kind == "risk":
            answer = f"gives a risk score of {own}"
        else:
            answer = f"predicts {own}{self._target}"
        assert setting.reference_prediction is not None
        usual = numbers.output(setting.reference_prediction)
        usual = f"an average of {usual}" if setting.unit == "amount" else f"a typical {usual}"
        whom = "all" if setting.used_rows == setting.reference_rows else "a sample of the"
        return f"The model {answer}, against {usual} for {whom} {peers}."

    def _class_title(self, facts: Facts, peers: str) -> str:
        setting = self.setting
        answer = f"The model predicts {self.class_name(facts.prediction)}{self._target}"
        close = ""
        if facts.runner_up is not None:
            close = f" It is a close call, with {self.class_name(facts.runner_up)} next."
        if facts.probability is None or setting.reference_prediction is None:
            return f"{answer}.{close}"
        whom = peers if setting.used_rows == setting.reference_rows else f"a sample of the {peers}"
        chance = f"{chance_text(setting, facts.probability)}{self._against} {whom}"
        if setting.probability_of == facts.prediction:
            return f"{answer}, with a probability of {chance}.{close}"
        event = self.class_name(setting.probability_of)
        return f"{answer}.{close} The probability of {event} is {chance}."

    @cached_property
    def _against(self) -> str:
        setting = self.setting
        assert setting.reference_prediction is not None
        against = f", against {words.percent(setting.reference_prediction)} on average for"
        return beside_cut_off(setting.cut_off) + against

    def _lead(self, facts: Facts, peers: str, own: bool) -> str:
        setting = self.setting
        named = sum(facts.contributions)
        if facts.withheld and not facts.features:
            return "No factor can be named."
        if setting.label is None:
            if not facts.features:
                return f"No {setting.by} moves it."
            if abs(self.rest(facts)) > abs(named):
                return "Part of the difference comes from:"
            return "The difference comes mainly from:"
        label = self.class_name(setting.label)
        if not facts.features:
            return f"Compared with the {peers}, nothing speaks for {label}."
        if not own:
            return f"What speaks for {label}:"
        return "Partly because:" if self.rest(facts) > named else "Mainly because:"

    def _statements(self, facts: Facts, numbers: NumberWriter | None, own: bool) -> list[str]:
        setting = self.setting
        statements = [self._decisive(facts, numbers)] if facts.decisive else []
        if facts.proved is not None:
            statements.append(self._sufficient(facts, facts.proved.promises[0], numbers))
            statements += map(words.name, (*setting._held, *setting._caveats))
        # A protected column of a concept is not moved, so that factor was not tried.
        untried = setting._held or (setting.by == "concept" and self._protects)
        untried = untried or setting._has_derived is not False
        if facts.features and own and not (statements or untried):
            change = "change the answer" if numbers is None else "move the prediction much"
            return [f"Typical values for these alone would not {change}."]
        return statements

    @cached_property
    def _protects(self) -> bool:
        return any(column.protected for column in in_use().columns)

    def _decisive(self, facts: Facts, numbers: NumberWriter | None) -> str:
        count = facts.decisive
        if self.setting.by == "column":
            moved = [one for one in facts.standings[:count] if one.value != one.typical]
            names = words.series([self._typical(one.column, one.typical) for one in moved])
            start = f"With {_typical_values(moved)} for {names},"
        else:
            pairs = zip(facts.features[:count], facts.contributions, strict=False)
            told = {self.concept(name, size > 0): name for name, size in pairs}
            # A concept's own words are a finding, such as "Too many loans", which has no values.
            plain = all(text == in_use().concept(name).title for text, name in told.items())
            names = words.series([f'"{text}"' for text in told])
            start = f"With typical values {'for' if plain else 'in place of'} {names},"
        if numbers is not None:
            return f"{start} the model would predict {numbers.output(facts.decisive_prediction)}."
        answer = f"the model would predict {self.class_name(facts.decisive_prediction)}"
        before = facts.probability
        after = facts.decisive_probability
        if before is None or after is None:
            return f"{start} {answer}."
        moves = "fall to" if after < before else "rise to" if after > before else "stay at"
        chance = chance_text(self.setting, after)
        return f"{start} that probability would {moves} {chance} and {answer}."

    def _write_typical(self, name: str, typical: Any) -> str:
        column = meaning(name)
        return f"{column.title} ({column.value(typical)})"

    def _sufficient(self, facts: Facts, promise: Promise, numbers: NumberWriter | None) -> str:
        if numbers is None:
            holds = f"the answer stays {self.class_name(facts.prediction)}"
        else:
            holds = f"the prediction stays {numbers.range(promise)}"
        where = self._where(facts.ends_only)
        if not facts.features:
            return f"Proved: with every {where}, {holds}."
        one = len(facts.features) == 1
        proof = f"unchanged, and every other {where}, {holds}."
        if facts.status == "bounded":
            return f"Proved: with {'this factor' if one else 'these factors'} {proof}"
        if one:
            return f"This factor is enough, even if all else is typical. Proved: with it {proof}"
        return f"These factors are enough, even if all else is typical. Proved: with them {proof}"

    def _write_where(self, ends_only: tuple[str, ...] | None) -> str:
        """Say which values the proof covers in a column that is no factor."""
        has_derived = self.setting._has_derived
        column = "column, given or computed," if has_derived else "column"
        if has_derived is None:
            return f"{column} within the limits that the proof set for it"
        if ends_only is None:
            return f"{column} anywhere from its actual value to the typical one"
        coded = words.series(titles(ends_only))
        which = f"numbers other than {coded}" if coded else "numbers"
        ends = "at its actual value or the typical or commonest one"
        return f"{column} {ends} (or, for {which}, anywhere between)"


def _typical_values(standings: Sequence[Standing]) -> str:
    """Name the values that some columns move to. The commonest of many is not typical."""
    commonest = [bool(one.commonest) for one in standings]
    if len(standings) == 1:
        return "the commonest value" if commonest[0] else "a typical value"
    if all(commonest):
        return "the commonest values"
    return "typical or commonest values" if any(commonest) else "typical values"


def _left_out(count: int) -> str:
    if count == 1:
        return "A factor is left out, because its column is protected."
    return f"{count} factors are left out, because their columns are protected."


def table_columns(factors: int, protects: bool) -> dict[str, ColumnKind]:
    """Return the columns of a table of reasons. The factors' names come together, and early."""
    numbers = range(1, factors + 1)
    columns: dict[str, ColumnKind] = {"prediction": "answer", "status": "text"}
    columns |= {f"{name}_{n}": kind for name, kind in _PER_FACTOR.items() for n in numbers}
    columns["n_decisive"] = "count"
    if protects:
        columns["withheld"] = "text"
    return columns | {"text": "text"}


def one_line(said: Words, entries: Sequence[str]) -> str:
    """Write a whole reason for a cell of a table."""
    factors = [f"{'; '.join(entries)}."] if entries else []
    return " ".join([said.title, said.lead, *factors, *said.notes])


def table(facts: Sequence[Facts], writers: Sequence[Writer]) -> dict[str, list[Any]]:
    """Return the columns of some reasons' table, as far as they have factors."""
    said = [*map(Writer.words, writers, facts)]
    texts = [[*map(" ".join, one.entries)] for one in said]
    columns: dict[str, list[Any]] = {
        "prediction": [one.prediction for one in facts],
        "status": [one.status for one in facts],
        "n_decisive": [one.decisive for one in facts],
        "withheld": [", ".join(one.withheld) or None for one in facts],
        "text": [*map(one_line, said, texts)],
    }
    per_factor: dict[str, Sequence[Sequence[Any]]] = {
        "factor": [one.features for one in facts],
        "value": [[standing.value for standing in one.standings] for one in facts],
        "contribution": [one.contributions for one in facts],
        "text": texts,
    }
    for name, rows in per_factor.items():
        columns |= {f"{name}_{n}": [*cells] for n, cells in enumerate(zip_longest(*rows), 1)}
    return columns
