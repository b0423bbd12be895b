"""A column's effect and a pair's, as sentences in the reader's units."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple

import numpy as np

from whytree import _words as words
from whytree._columns.meanings import in_use
from whytree._options import By
from whytree._stored.codec import Stored

Direction = Literal["increasing", "decreasing"]

# Of a curve's range: a smaller move back is no turn. The first that leaves few turns is used.
_TURNS = (0.1, 0.2, 0.35)
_MOST_LEGS = 3
_MOST_NAMED = 4  # categories in a sentence
_RARE = 0.01  # a band with a smaller share of the rows says how many it has
_NEGLIGIBLE = 0.001  # and missing values or a code with a smaller one are left to the table
_MINORITY = 0.1  # this share of the rows must go the other way, for a sentence to say so


class Band(NamedTuple):
    """Some of a player's values, and what the model does with the player set to them."""

    label: str  # for sentences
    name: str  # for tables
    rows: int
    effect: float  # on the score
    mean: float  # of the probability or the number
    low: float  # the effects of eight in ten single rows lie between these
    high: float
    share: Annotated[float | None, Stored(optional=True)] = None  # of the weight, if rows have any


class Disagreement(NamedTuple):
    """The shares of single rows that rise and that fall, from one band to another."""

    start: int
    end: int
    rises: float
    falls: float


class PairExample(NamedTuple):
    """What one change of a player does, in two bands of another."""

    moved: str
    start: str
    end: str
    held: str
    cases: tuple[tuple[str, float, float], ...]  # a band of `held`, and the figure before and after


class Terms(NamedTuple):
    """What all effects of one call are measured in, and on."""

    score: str
    answer: str
    kind: Literal["share", "ratio", "number"]
    by: By
    rows: int
    sampled: int | None  # the rows behind a mean answer, where the score does not give it
    base: float  # the mean score
    notes: tuple[str, ...]
    weighted: Annotated[bool | None, Stored(optional=True)] = None

    @property
    def by_weight(self) -> str:
        """What follows a share of the rows."""
        return in_use().by_weight if self.weighted else ""

    def share(self, band: Band) -> float:
        """Return a band's share of the rows."""
        return band.rows / self.rows if band.share is None else band.share

    @property
    def noun(self) -> str:
        """The answer, in short."""
        return "the probability" if self.answer.startswith("probability") else f"the {self.answer}"

    @property
    def key(self) -> str:
        """The sentence that says what the figures are."""
        rows = words.count(self.rows, "row")
        if self.sampled is not None and self.by_weight:
            rows = f"{self.sampled:,} draws{self.by_weight} from the {rows}"
        elif self.sampled is not None and self.sampled < self.rows:
            rows = f"{self.sampled:,} of the {rows}"
        setting = f"with that {self.by} set to those values in {rows}, and the rest left as it is"
        if self.kind == "ratio":
            return f"Each percentage compares the {self.answer} with its typical level, {setting}."
        return f"Each figure is the mean {self.answer} {setting}."

    def title(self, player: str) -> str:
        """Return what sentences call a column or a concept."""
        return in_use().player(player, self.by).title

    def figure(self, band: Band) -> float:
        """Return what sentences tell of a band."""
        return float(np.exp(band.effect)) if self.kind == "ratio" else band.mean

    def writer(self, figures: Sequence[float]) -> Callable[[float], str]:
        """Return what writes figures with just the digits that show how these differ."""
        unit = 1 if self.kind == "number" else 100
        span = unit * float(np.ptp(figures)) or unit * abs(figures[0]) or 1.0
        digits = int(np.ceil(-np.log10(span / (20 if self.kind == "number" else 5))))
        size = int(np.log10(max(map(abs, figures)) or 1))
        digits = max(digits, min(2 - size, 0))  # 85 that is written as 90 would pass for exact
        digits = min(digits, 6 - size if self.kind == "number" else 2)

        def write(figure: float) -> str:
            if self.kind == "number":
                return words.number(round(figure, digits) + 0.0)
            if self.kind == "ratio":
                return f"{round(100 * (figure - 1), max(digits, 0)) + 0.0:+,.{max(digits, 0)}f}%"
            text = f"{100 * figure:.{max(digits, 0)}f}"
            return words.percent(figure) if float(text) in (0, 100) else f"{text}%"

        return write


def shape(terms: Terms, bands: Sequence[Band], ranges: int) -> str:
    """Say how the answer runs along a column's first `ranges` bands, and stands in the others."""
    figures = np.array([*map(terms.figure, bands)])
    write = terms.writer(figures.tolist())
    told = [f"{write(x)} ({_place(terms, band)})" for x, band in zip(figures, bands, strict=True)]
    if len({*map(write, figures)}) == 1:
        return f"{terms.noun} stays at about {write(figures[0])} on average."
    if ranges < 2:
        return f"{terms.noun} is {_named(told, bands, figures)}."
    course = f"{terms.noun} {_course(told, figures[:ranges])}."
    apart = [
        f"{write(terms.figure(band))} when the value is {_place(terms, band)}"
        for band in bands[ranges:]
        if terms.share(band) >= _NEGLIGIBLE
    ]
    return f"{course} It is {words.series(apart)}." if apart else course


def concept_span(terms: Terms, bands: Sequence[Band]) -> str:
    """Say how far a concept moves the answer."""
    if len(bands) == 1:
        return shape(terms, bands, 0)
    ends = (bands[0], bands[-1])
    write = terms.writer([*map(terms.figure, ends)])
    low, high = (write(terms.figure(band)) for band in ends)
    few, others = (words.percent(terms.share(band)) for band in ends)
    return (
        f"{terms.noun} runs from {low} with the values of its lowest {few} of rows"
        f"{terms.by_weight}, to {high} with those of its highest {others}."
    )


def disagreement(terms: Terms, bands: Sequence[Band], found: Disagreement | None) -> str:
    """Say that single rows go opposite ways, if enough of them do."""
    if found is None or min(found.rises, found.falls) < _MINORITY:
        return ""
    step = _step(bands[found.start].label, bands[found.end].label)
    return (
        f"The average hides opposite effects: {step}, {words.percent(found.rises)} of rows"
        f"{terms.by_weight} go up and {words.percent(found.falls)} go down."
    )


def contrast(terms: Terms, found: PairExample) -> str:
    """Say what a change of one player does, here and there."""
    if terms.kind == "ratio":
        ratios = [after / before for _, before, after in found.cases]
        moves = [f"by {terms.writer(ratios)(ratio)}" for ratio in ratios]
    else:
        write = terms.writer([figure for case in found.cases for figure in case[1:]])
        moves = [f"from {write(before)} to {write(after)}" for _, before, after in found.cases]
    here, there = (label for label, _, _ in found.cases)
    return (
        f"taking {terms.title(found.moved)} {_step(found.start, found.end)} moves "
        f"{terms.noun} {moves[0]} where {terms.title(found.held)} is {here}, but {moves[1]} "
        f"where it is {there}."
    )


def _step(*labels: str) -> str:
    start, end = (f"({x})" if " " in x and not x.startswith('"') else x for x in labels)
    return f"from {start} to {end}"


def _place(terms: Terms, band: Band) -> str:
    rare = band.rows < _RARE * terms.rows
    return f"{band.label}; only {words.count(band.rows, 'row')}" if rare else band.label


def _named(told: Sequence[str], bands: Sequence[Band], figures: np.ndarray) -> str:
    """List the bands that matter most, by their rows and their distance from the mean."""
    rows = np.array([band.share or band.rows for band in bands])
    gaps = figures - np.average(figures, weights=rows)
    weights = rows * gaps * np.abs(gaps)
    ranked = [weights.argmax(), weights.argmin(), *np.argsort(-np.abs(weights))]
    chosen = sorted(list(dict.fromkeys(ranked))[:_MOST_NAMED], key=lambda band: -figures[band])
    listed = words.series([told[band] for band in chosen])
    return f"{listed}, among others" if len(chosen) < len(bands) else listed


def _course(told: Sequence[str], figures: np.ndarray) -> str:
    """Tell a curve by its ends and its turns."""
    if not np.ptp(figures):
        return f"is {told[0]}, and the same for other numbers"
    for share in _TURNS:
        turns = _turns(figures, share * np.ptp(figures))
        if len(turns) <= _MOST_LEGS + 1:
            break
    else:
        lowest = told[int(figures.argmin())]
        highest = told[int(figures.argmax())]
        return f"goes up and down, between {lowest} and {highest}"
    legs = []
    for start, end in pairwise(turns):
        steps = np.diff(figures[start : end + 1])
        verb = "rises" if steps.sum() > 0 else "falls"
        unevenly = " unevenly" if steps.min() < 0 < steps.max() else ""
        origin = f" from {told[start]}" if start == 0 else ""
        legs.append(f"{verb}{unevenly}{origin} to {told[end]}")
    return ", then ".join(legs)


def _turns(figures: np.ndarray, least: float) -> list[int]:
    """Return a curve's ends, and the clear peaks and troughs between them."""
    moved = np.maximum.accumulate(figures) - np.minimum.accumulate(figures) > least
    start = figures[: moved.argmax() + 1]
    turns = sorted([int(start.argmin()), int(start.argmax())])
    for band in range(len(start), len(figures)):
        way = np.sign(figures[turns[-1]] - figures[turns[-2]])
        step = way * (figures[band] - figures[turns[-1]])
        if step > 0:
            turns[-1] = band
        elif step < -least:
            turns.append(band)
    return [0, *turns[1:-1], len(figures) - 1]
