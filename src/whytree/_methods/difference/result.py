"""Why the model answers two tables, or two rows, differently."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, NamedTuple

import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import in_use
from whytree._options import By
from whytree._render.panel import Listing, Note, Panel
from whytree._results.base import Result
from whytree._statements.claims import Promise, is_share
from whytree._stored.codec import Stored
from whytree._stored.values import Category

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CARRIERS = 6
_LEAST_CARRIER = 0.02  # of all contributions' sizes. Less than this is told among the rest
_TINY = 0.02  # a gap of this many standard deviations of the background's scores
_FOUR_FIFTHS = ("0.8", "1.25")  # reviewers ask on which side of these a ratio lies
_MOST_AGAINST = 0.5  # the pull against the gap, as a share of it, up to which shares are told


@dataclass(frozen=True)
class Group:
    """One of the two tables of a `Difference`, as the live model answers it.

    Attributes
    ----------
    name : str
    n_rows, used_rows : int
        All its rows, and those behind the gap: all, unless that would be too much work.
    mean : float or None
        Of the predictions, or of the class's probability. None for a class that has none.
    counts : tuple of int
        For a classifier, the rows that get each class.
    """

    name: str
    n_rows: int
    used_rows: int
    mean: float | None
    counts: tuple[int, ...]


class GapPart(NamedTuple):
    """What one column or concept adds to the gap."""

    name: str
    contribution: float


class Carrier(NamedTuple):
    """A part of the gap, as it is told and drawn."""

    name: str
    contribution: float
    size: str
    move: str = ""


@dataclass(frozen=True, kw_only=True, repr=False)
class Difference(Result, format="difference", version=1):
    """The gap between two tables' mean scores, shared among the columns.

    Attributes
    ----------
    gap : float
        The first's mean score less the second's, over their `used_rows`.
    margin : float or None
        Two random samples of these sizes from one population show a larger gap about one time in
        twenty, or less often. None if either is a single row.
    first, second : Group
    score_name : str
        What the gap and the contributions count, such as 'log-odds of "refuse"'.
    subject : Promise
        The output, and the class towards which the score rises. It has no limits.
    by : {"column", "concept"}
    fingerprint : str
    """

    gap: float
    margin: float | None
    first: Group
    second: Group
    score_name: str
    subject: Promise
    by: By
    fingerprint: str
    _parts: tuple[GapPart, ...]  # the largest first
    _moves: tuple[str, ...]  # how the parts' values differ, as far as any is told
    # The same, in its place, where a table is so small that this gives its rows' values away.
    _row_moves: Annotated[tuple[str, ...], Stored(personal=True, absent=())]
    _answer_name: str | None
    _classes: tuple[Category, ...]  # by their names, if they have any
    _cut_off: float | None
    _spread: float  # the standard deviation of the background's scores
    _notes: tuple[str, ...]
    # The parts that are told however small they are, for a break in their values.
    _broken: Annotated[tuple[str, ...] | None, Stored(optional=True)] = None

    @property
    def contributions(self) -> pd.Series:
        """Each column's or concept's part of the gap, the largest in size first."""
        return pd.Series(dict(self._parts), name="contribution", dtype=float)

    @property
    def rates(self) -> pd.DataFrame:
        """By class, its share of the rows in `first` and `second`, and their `ratio`."""
        groups = {"first": self.first, "second": self.second}
        shares = {key: [n / one.n_rows for n in one.counts] for key, one in groups.items()}
        rates = pd.DataFrame(shares, list(self._classes), dtype=float)
        return rates.assign(ratio=rates["first"] / rates["second"])

    def _wording(self) -> Panel:
        """Word the two answers, the gap, and the columns that carry it."""
        items = [
            f"{one.name}: {one.size}. {one.move}." if one.move else f"{one.name}: {one.size}"
            for one in self._carriers()
        ]
        gap = Listing(f"{self._gap()} By {self.by}:", items) if items else self._gap()
        return Panel(title=self._title(), notes=[*self._answers(), gap, *self._small_print()])

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.difference.plot import draw_difference

        panel = Panel(title=self._title(), lead=self._gap(), notes=self._small_print())
        whole = Carrier("The whole gap", self.gap, self._signed(self.gap))
        return draw_difference(panel, [*self._carriers(), whole], ax)

    def _fault(self) -> str | None:
        for one in (self.first, self.second):
            if not 0 < one.used_rows <= one.n_rows:
                return "its numbers of rows are impossible"
            if len(one.counts) != len(self._classes) or min(one.counts, default=0) < 0:
                return "its counts do not match its classes"
            if one.counts and sum(one.counts) != one.n_rows:
                return "its counts do not match its rows"
        return None

    def _title(self) -> str:
        first, second = map(_with_size, (self.first, self.second))
        if self.first.mean is None or self.second.mean is None:
            return f"The model's answers for {first}, against {second}."
        write = percents_apart if is_share(self.subject) else _numbers_apart
        here, there = write(self.first.mean, self.second.mean)
        mean = "" if self._two_rows else "mean "
        return f"The {mean}{self._answer_name} is {here} for {first}, and {there} for {second}."

    def _answers(self) -> list[Note]:
        """Word each class's two rates, or two rows' classes."""
        if not self._classes:
            return []
        first = words.name(self.first.name)
        second = words.name(self.second.name)
        cut = "" if self._cut_off is None else f" at the cut-off {words.number(self._cut_off)}"
        labels = [words.label(one) for one in self._classes]
        if self._two_rows:
            here, there = (labels[one.counts.index(1)] for one in (self.first, self.second))
            return [f"The model predicts {here} for {first}, and {there} for {second}{cut}."]
        counts = zip(labels, self.first.counts, self.second.counts, strict=True)
        items = [f"{label}: {self._rates(a, b)}" for label, a, b in counts if a or b]
        return [Listing(f"Its decisions{cut}, for {first} against {second}:", items)]

    def _rates(self, first: int, second: int) -> str:
        shares = (first / self.first.n_rows, second / self.second.n_rows)
        here, there = percents_apart(*shares)
        text = (
            f"{here} ({first:,} of {self.first.n_rows:,}) against "
            f"{there} ({second:,} of {self.second.n_rows:,})"
        )
        if not second or self.margin is None:
            return text
        ratio = shares[0] / shares[1]
        digits = 6 if words.rounded(ratio, 3) in _FOUR_FIFTHS else 3
        return f"{text}, a ratio of {words.rounded(ratio, digits)}"

    def _gap(self) -> str:
        first = words.name(self.first.name)
        score = f"{'The' if self._two_rows else 'On average, the'} model's {self.score_name} is"
        if not self.gap:
            return f"{score} the same for both."
        way = "higher" if self.gap > 0 else "lower"
        gap = f"{score} {self._amount(abs(self.gap))} {way} for {first}"
        if not self._multiplies:
            return f"{gap}."
        typical = "" if self._two_rows else "typical "
        return f"{gap}: a change of {_change(self.gap)} in the {typical}{self._answer_name}."

    @property
    def _two_rows(self) -> bool:
        return self.first.n_rows == self.second.n_rows == 1

    @property
    def _multiplies(self) -> bool:
        return self.score_name == f"log of the {self._answer_name}"

    def _carriers(self) -> list[Carrier]:
        """List the largest parts and those with a break, and then the rest as one."""
        sizes = [abs(part.contribution) for part in self._parts]
        count = sum(size > _LEAST_CARRIER * sum(sizes) for size in sizes[:MOST_CARRIERS])
        count = count or (MOST_CARRIERS if any(sizes) else 0)
        rest = [part for part in self._parts[count:] if part.name not in (self._broken or ())]
        if len(rest) == 1 and rest[0].contribution:  # a rest of one has a name
            rest = []
        moves = dict(zip(self._parts, self._moves or self._row_moves, strict=False))
        untold = set(rest)
        lines = [
            (in_use().player(part.name, self.by).title, part.contribution, moves.get(part, ""))
            for part in self._parts
            if part not in untold
        ]
        if any(small := [part.contribution for part in rest]):
            lines.append((words.count(len(rest), f"other {self.by}"), sum(small), ""))
        return [Carrier(name, size, self._size(size), move) for name, size, move in lines]

    def _size(self, contribution: float) -> str:
        if not self.gap or self._doubts():
            return self._signed(contribution)
        share = contribution / self.gap
        percent = f"{abs(share):.0%}" if abs(share) >= 0.01 else "under 1%"
        way = "" if share >= 0 else "offsets "
        return f"{self._signed(contribution)}, {way}{percent} of the gap"

    def _amount(self, size: float) -> str:
        """Write a difference of scores: in percentage points, if they are probabilities."""
        if is_share(self.subject) and self.score_name == self._answer_name:
            return f"{words.rounded(100 * size, 3)} percentage points"
        return words.rounded(size, 3)

    def _signed(self, size: float) -> str:
        short = self._amount(size).replace("percentage ", "")
        signed = f"+{short}" if size > 0 else short
        return f"{signed} ({_change(size)})" if self._multiplies else signed

    def _doubts(self) -> list[str]:
        """Give the reasons for which shares of the gap would mislead."""
        doubts = []
        if self.margin is not None and 0 < abs(self.gap) <= self.margin:
            doubts.append(
                "The gap may be chance: two random samples of these sizes can differ by "
                f"{self._amount(self.margin)} (at 95% confidence)."
            )
        elif 0 < abs(self.gap) < _TINY * self._spread:
            doubts.append(
                "The gap is tiny beside the differences between rows, whose standard deviation "
                f"is {self._amount(self._spread)} in the background."
            )
        up = sum(max(part.contribution, 0) for part in self._parts)
        down = sum(max(-part.contribution, 0) for part in self._parts)
        if min(up, down) > _MOST_AGAINST * abs(self.gap) or (not self.gap and up + down):
            doubts.append(
                f"The {self.by}s pull against each other: some add {self._amount(up)} in all, "
                f"and others take away {self._amount(down)}."
            )
        return doubts

    def _small_print(self) -> list[Note]:
        first = self.first
        second = self.second
        notes: list[Note] = []
        if doubts := self._doubts():
            notes.append(" ".join([*doubts, "So no shares of the gap are given."]))
        if self.margin and abs(self.gap) > self.margin:
            notes.append(
                f"Chance alone would seldom give a gap of more than {self._amount(self.margin)}"
                " between samples of these sizes (at 95% confidence)."
            )
        if ((first.mean or 0) - (second.mean or 0)) * self.gap < 0:
            notes.append(
                f"The mean {self._answer_name} differs the other way, so these parts do not "
                "explain that difference."
            )
        label = self.subject._shown_label
        if label in self._classes:
            i = self._classes.index(label)
            if (first.counts[i] / first.n_rows - second.counts[i] / second.n_rows) * self.gap < 0:
                notes.append(
                    f"The rate of {words.label(label)} differs the other way: a decision does not "
                    "count by how much a class wins, and a mean does."
                )
        if sampled := [one for one in (first, second) if one.used_rows < one.n_rows]:
            sizes = [f"{one.used_rows:,} rows of {words.name(one.name)}" for one in sampled]
            notes.append(
                f"To save work, the gap and its parts are those of {words.series(sizes)}, spread "
                "evenly over the scores, so small parts are rough. Other figures count every row."
            )
        return [*notes, *self._notes, "This describes the model, not causes in the world."]


def percents_apart(first: float, second: float) -> tuple[str, str]:
    """Write two shares, with more digits if they would otherwise look equal."""
    texts = words.percent(first), words.percent(second)
    for decimals in (1, 2, 3):
        if texts[0] == texts[1] and first != second:
            texts = f"{first:.{decimals}%}", f"{second:.{decimals}%}"
    return texts


def _numbers_apart(first: float, second: float) -> tuple[str, str]:
    """Write two numbers, with more digits if they would otherwise look equal."""
    differing = (n for n in (4, 5, 6) if words.rounded(first, n) != words.rounded(second, n))
    digits = next(differing, 4)
    return words.rounded(first, digits), words.rounded(second, digits)


def _change(size: float) -> str:
    """Write a difference of logarithms in percent."""
    return f"{'+' * (size > 0)}{words.rounded(100 * math.expm1(size), 3)}%"


def _with_size(group: Group) -> str:
    name = words.name(group.name)
    return name if group.n_rows == 1 else f"{name} ({group.n_rows:,} rows)"
