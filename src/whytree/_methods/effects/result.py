"""How a model works: the effects of its columns, alone and in pairs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, NamedTuple, overload

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.columns import Column
from whytree._columns.meanings import in_use, meaning, titles
from whytree._columns.observed import Distribution
from whytree._columns.tables import as_number, own_name
from whytree._errors import InputError, MisuseError, listing
from whytree._methods.effects import wording
from whytree._methods.effects.wording import Band, Direction, Disagreement, PairExample, Terms
from whytree._render.panel import Entry, Listing, Note, Panel
from whytree._render.strips import NO_BACKGROUND
from whytree._results.base import Result
from whytree._stored.values import Cell, Via
from whytree._types import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from whytree._methods.effects.plot import EffectCurve
    from whytree._render.frame import Caption

_MOST_TOLD = 6  # columns in words
_MOST_PAIRS = 3
_MOST_DRAWN = 9
_TELLING = 0.05  # of the score's standard deviation, for a pair to be told


class CellEffects(NamedTuple):
    """A column's cells, as `Column` has them, and the effect in each. NaN is not known."""

    cuts: tuple[float, ...] | None  # between its intervals; None for categories
    levels: tuple[Cell, ...]
    unseen: bool
    spellings: tuple[str, ...]
    effects: np.ndarray
    spread: np.ndarray | None  # (2, intervals) how far below and above it most single rows lie
    rows: Distribution

    def column(self, name: str) -> Column:
        """Return what finds a value's cell."""
        unseen = (None,) if self.unseen else ()
        uppers = np.array([] if self.cuts is None else [*self.cuts, np.inf])
        return Column(name, 0, uppers, self.levels, unseen, self.spellings)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Effect(Result, format="effect"):
    """What one column or concept does to the model's score, on average over some rows.

    Attributes
    ----------
    name : str
    columns : tuple of str
        The column itself, or those of the concept.
    direction : {"increasing", "decreasing"} or None
        How the probability or the number moves as the column rises, where that is proved for every
        input. None also if a brief search does not decide it, or if the column does nothing.
    estimated : bool
        Whether a step mixes the column with others, so that a sample stands in for the rows.
    """

    name: str
    columns: tuple[str, ...]
    direction: Direction | None = None
    estimated: bool
    _bands: tuple[Band, ...]
    _edges: tuple[float, ...]  # of the bands that are ranges of numbers, which come first
    _curve: CellEffects | None  # None for a concept of several columns, or text behind a step
    _disagreement: Disagreement | None
    _partner: str | None = None  # its strongest, if it does more in pairs than alone
    _caveats: tuple[str, ...] = ()  # of the proof
    _terms: Terms

    def at(self, values: Iterable[Label]) -> np.ndarray:
        """Return the partial dependence: the mean score at each value, less the mean score.

        It is exact, unless the effect is `estimated`.

        Parameters
        ----------
        values : list
            Numbers, categories or missing values, to which the column is set in every row.

        Returns
        -------
        numpy.ndarray
        """
        if self._curve is None and len(self.columns) == 1:
            raise InputError(f"{self.name!r} has too many values to try them. Use to_frame.")
        if self._curve is None:
            raise MisuseError(
                f"The concept {self.name!r} has several columns, and so no values of its own. "
                'Use to_frame, or by="column".'
            )
        column = self._curve.column(self.name)
        given = list(values) if pd.api.types.is_list_like(values) else [values]
        read = [as_number(value, self.name) for value in given] if column.numeric else given
        found = self._curve.effects[[column.cell_of(value) for value in read]]
        if np.isnan(found).any():
            raise InputError(
                f"The effect of {self.name!r} is not known at {given[np.isnan(found).argmax()]!r}. "
                "The model refuses that value, or it is free text, or it was not tried."
            )
        return found

    def to_frame(self) -> pd.DataFrame:
        """Return a few bands of the values. Under a log link, this is a rating table.

        Returns
        -------
        pandas.DataFrame
            For each band its `rows`, and `effect`, the mean of `at` over their values. Then `mean`,
            the mean probability or number with the column set to them; or under a log link the
            `relativity` by which they multiply it, and that as a change in `percent`. With weights,
            `share` is the band's share of them.
        """
        bands = pd.DataFrame(self._bands).set_index("name").rename_axis(self.name)
        sizes = ["rows", "share"] if self._terms.weighted else ["rows"]
        if self._terms.kind != "ratio":
            return bands[[*sizes, "effect", "mean"]]
        relativity = np.exp(bands["effect"])
        return bands[[*sizes, "effect"]].assign(
            relativity=relativity, percent=100 * relativity - 100
        )

    def _sentence(self) -> str:
        """Write the column's line in a summary."""
        return str(self._entry())

    def _entry(self) -> Entry:
        if self._curve is None:
            sentences = [wording.concept_span(self._terms, self._bands)]
        else:
            sentences = [wording.shape(self._terms, self._bands, max(len(self._edges) - 1, 0))]
        if self.direction is not None:
            way = "fall" if self.direction == "increasing" else "rise"
            along = "as it grows" if self._edges else wording.order(self._bands)
            sentences.append(f"Proved never to {way} {along}.")
        sentences.append(wording.disagreement(self._terms, self._bands, self._disagreement))
        if self._partner is not None:
            partner = self._terms.title(self._partner)
            sentences.append(f"It acts mostly with others, above all {partner}.")
        name = self._terms.title(self.name)
        if self._curve is not None and self.columns != (self.name,):
            name += f" ({meaning(self.columns[0]).title})"
        return Entry(f"{name}:", " ".join(filter(None, sentences)))

    def _wording(self) -> Panel:
        terms = self._terms
        write = terms.writer([*map(terms.figure, self._bands)])
        lines = [
            f"{band.label}: {write(terms.figure(band))} ({words.count(band.rows, 'row')})"
            for band in self._bands
        ]
        notes: list[Note] = [Listing("By band:", lines), terms.key, *_proof_notes([self])]
        if len(self.columns) > 1:
            notes.append(f"Its columns are {words.series(titles(self.columns))}.")
        return Panel(title=self._sentence(), notes=[*notes, *terms.notes])

    def _drawn(self, size: str = "") -> "EffectCurve":
        from whytree._methods.effects.plot import EffectCurve, Level

        cells = self._curve
        ranges = max(len(self._edges) - 1, 0)
        own = meaning(self.columns[0])
        name = own.heading if self.columns == (self.name,) else self._terms.title(self.name)
        names = _band_names(self.columns[0], [band.name for band in self._bands])
        levels = [
            Level(text, band.rows, band.effect, band.low, band.high)
            for text, band in zip(names, self._bands, strict=True)
        ]
        if cells is None or cells.spread is None or not ranges:
            none = np.empty(0)
            return EffectCurve(name, size, NO_BACKGROUND, none, none, none, none, levels)
        effects = cells.effects[: cells.spread.shape[1]]
        lows, highs = effects + cells.spread
        return EffectCurve(
            name, size, cells.rows, np.array(cells.cuts), effects, lows, highs, levels[ranges:]
        )

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.effects.plot import draw_curve

        title = f"The effect of {self._terms.title(self.name)}"
        caption = caption_of(title, self._sentence(), self._terms, _proof_notes([self]))
        return draw_curve(caption, self._drawn(), "80% of single rows' effects", ax)

    def _fault(self) -> str | None:
        curve = self._curve
        if curve is not None and curve.effects.shape != (curve.column(self.name).size,):
            return "its effects do not match its cells"
        named = self._disagreement[:2] if self._disagreement else ()
        if not all(0 <= band < len(self._bands) for band in (0, *named)):
            return "it lacks some of its bands"
        return None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Interaction(Result, format="interaction"):
    """What two columns or concepts do to the score together, beyond their separate effects.

    Attributes
    ----------
    first, second : str
    estimated : bool
        Whether a step mixes either with other columns, so that a sample stands in for the rows.
    """

    first: str
    second: str
    estimated: bool
    _table: pd.DataFrame
    _counts: np.ndarray
    _contrast: PairExample | None
    _terms: Terms

    @property
    def rows(self) -> pd.DataFrame:
        """How many rows lie in each pair of bands."""
        return pd.DataFrame(self._counts, self._table.index, self._table.columns, copy=True)

    def to_frame(self) -> pd.DataFrame:
        """Return the mean over the rows in each pair of bands, or NaN where there are none.

        Returns
        -------
        pandas.DataFrame
            On the model's score, with the first's bands down and the second's across. Under a
            log link, its `exp` is what the two relativities must further be multiplied by.
        """
        return self._table.copy()

    def _headings(self) -> tuple[str, str]:
        first, second = (in_use().player(x, self._terms.by) for x in (self.first, self.second))
        return first.heading, second.heading

    def _bands(self) -> tuple[list[str], list[str]]:
        table = self._table
        return _band_names(self.first, table.index), _band_names(self.second, table.columns)

    def _turned(self) -> "Interaction":
        return replace(
            self, first=self.second, second=self.first, _table=self._table.T, _counts=self._counts.T
        )

    def _sentence(self) -> str:
        pair = " and ".join(map(self._terms.title, (self.first, self.second)))
        if self._contrast is None:
            return f"{pair}: the bands that hold rows show no joint effect."
        return f"{pair}: {wording.contrast(self._terms, self._contrast)}"

    def _wording(self) -> Panel:
        terms = self._terms
        ratio = terms.kind == "ratio"
        cells = 100 * np.expm1(self._table) if ratio else self._table
        down, across = self._bands()
        cells = cells.set_axis(down).set_axis(across, axis="columns")
        write = terms._replace(kind="number").writer([0, cells.abs().max(axis=None)])
        lines = [
            f"{band}: " + ", ".join(f"{write(x)} ({other})" for other, x in row.dropna().items())
            for band, row in cells.iterrows()
        ]
        unit = f"percent of the {terms.answer}" if ratio else f"the {terms.score}"
        first, second = self._headings()
        lead = f"Beyond their separate effects, in {unit}, by {first} (and {second}):"
        example = ["The example is an estimate."] if self._contrast else []
        notes: list[Note] = [*example, Listing(lead, lines), *terms.notes]
        return Panel(title=self._sentence(), notes=notes)

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.effects.plot import HeatMap, draw_heat_map

        grid = HeatMap(self._headings(), self._bands(), self._table.to_numpy(), self._counts)
        first, second = map(self._terms.title, (self.first, self.second))
        title = f"What {first} and {second} do together"
        return draw_heat_map(caption_of(title, self._sentence(), self._terms), grid, ax)

    def _fault(self) -> str | None:
        return None if self._counts.shape == self._table.shape else "its rows do not fit its table"


def _band_names(column: str, names: Iterable[str]) -> list[str]:
    """Write the bands of a table, which has the real values, with the names of the codes."""
    codes = meaning(column).codes
    named = {x if isinstance(x, str) else words.value(x): text for x, text in codes.items()}
    return [words.name(named.get(name, name)) for name in names]


def _write_effects(effects: Mapping[str, Effect]) -> list[Effect]:
    return list(effects.values())


def _read_effects(effects: list[Effect]) -> dict[str, Effect]:
    return {effect.name: effect for effect in effects}


def _write_pairs(pairs: Mapping[tuple[str, str], Interaction]) -> list[Interaction]:
    return list(pairs.values())


def _read_pairs(pairs: list[Interaction]) -> dict[tuple[str, str], Interaction]:
    return {(pair.first, pair.second): pair for pair in pairs}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Effects(Result, format="effects"):
    """How a model works on some rows.

    ``effects["age"]`` is an `Effect`, and ``effects["age", "power"]`` an `Interaction`. Each is
    worked out when it is first needed. A stored or pickled result keeps the ten strongest pairs.

    Attributes
    ----------
    additive_share : float
        The share of the score's variance that the separate effects explain.
    fingerprint : str
        The model's.
    """

    _limited = False

    additive_share: float
    fingerprint: str
    _importance: tuple[tuple[str, float], ...]
    _strengths: tuple[tuple[str, str, float], ...]
    _spread: float  # the score's standard deviation
    _terms: Terms
    _effects: Annotated[Mapping[str, Effect], Via(_write_effects, _read_effects)]
    _pairs: Annotated[Mapping[tuple[str, str], Interaction], Via(_write_pairs, _read_pairs)]

    @property
    def importance(self) -> pd.Series:
        """How far each column moves the score, alone and in pairs, the largest first.

        It is the root of the summed variances of the column's own effect and of its pairs'.
        """
        return pd.Series(dict(self._importance), name="importance", dtype=float)

    @property
    def interactions(self) -> pd.DataFrame:
        """The pairs that act together, the strongest first: `first`, `second` and `strength`.

        That is the standard deviation over the rows of what they do beyond their separate effects.
        """
        frame = pd.DataFrame(self._strengths, columns=["first", "second", "strength"])
        return frame.astype({"strength": float})

    def __iter__(self) -> Iterator[str]:
        return iter(self._effects)

    @overload
    def __getitem__(self, key: str) -> Effect: ...
    @overload
    def __getitem__(self, key: tuple[str, ...]) -> Interaction: ...
    def __getitem__(self, key: str | tuple[str, ...]) -> Effect | Interaction:
        known = list(self)
        several = isinstance(key, tuple | list) and own_name(key, known) not in known
        names = [own_name(name, known) for name in (key if several else [key])]
        by = self._terms.by
        for name in names:
            if name not in known:
                raise InputError(f"There is no {by} {name!r}. The {by}s are {listing(known)}.")
        if len(names) == 1:
            return self._effects[names[0]]
        if len(names) != 2 or names[0] == names[1]:
            raise InputError(
                f"Name one {by}, or a pair of two different ones, not {listing(names)}."
            )
        first, second = names
        if (second, first) in list(self._pairs):
            return self._pairs[second, first]._turned()
        try:
            return self._pairs[first, second]
        except KeyError:
            raise InputError(
                f"A stored result keeps only its strongest pairs, and {listing(names)} is not one. "
                "Call effects again."
            ) from None

    def _wording(self, most: int = _MOST_TOLD) -> Panel:
        terms = self._terms
        acting = [name for name, size in self._importance if size]
        if not acting:
            title = f"No {terms.by} moves the model's {terms.score} among these rows' values."
            return Panel(title=title, notes=terms.notes)
        told = [self._effects[name] for name in acting[:most]]
        lines = [f"{rank}. {effect._sentence()}" for rank, effect in enumerate(told, 1)]
        notes: list[Note] = [Listing(f"The strongest of {len(self._importance)}:", lines)]
        strong = [(a, b) for a, b, size in self._strengths if size >= _TELLING * self._spread]
        if strong:
            pairs = [self[pair]._sentence() for pair in strong[:_MOST_PAIRS]]
            notes.append(Listing("These act together most, with an estimated example:", pairs))
        else:
            notes.append("No single pair adds much to that.")
        notes += [terms.key, *_proof_notes(told), *terms.notes]
        return Panel(title=self._title, notes=notes)

    def _curves(self, most: int) -> "list[EffectCurve]":
        return [
            self._effects[name]._drawn(f"importance {words.rounded(size, 2)}")
            for name, size in self._importance[:most]
        ]

    @property
    def _title(self) -> str:
        return (
            f"The {self._terms.by}s' separate effects explain "
            f"{words.percent(round(self.additive_share, 9))} of the variation in the model's "
            f"{self._terms.score}."
        )

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.effects.plot import draw_curves

        curves = self._curves(_MOST_DRAWN)
        weaker = len(self._importance) - len(curves)
        notes = [f"Not shown: {words.count(weaker, f'weaker {self._terms.by}')}."] * (weaker > 0)
        title = f"What the strongest {self._terms.by}s do"
        return draw_curves(caption_of(title, self._title, self._terms, notes), curves, ax)

    def _fault(self) -> str | None:
        same = [name for name, _ in self._importance] == list(self._effects)
        return None if same else "its effects do not match its importance"


def caption_of(title: str, lead: str, terms: Terms, notes: Iterable[str] = ()) -> "Caption":
    from whytree._render.frame import Caption

    ratio = terms.kind == "ratio"
    score = terms.answer if ratio else terms.score
    return Caption(title, score, [*notes, *terms.notes], ratio, lead)


def _proof_notes(effects: Iterable[Effect]) -> list[str]:
    """Say what the proofs among these effects claim, and what they leave out."""
    proved = [effect for effect in effects if effect.direction is not None]
    if not proved:
        return []
    caveats = dict.fromkeys(caveat for effect in proved for caveat in effect._caveats)
    codes = ", codes" if any(meaning(effect.columns[0]).codes for effect in proved) else ""
    claim = (
        f"A proof holds for every input, as that column alone moves. Its missing values{codes} and "
        "unknown categories have no order, and do not count."
    )
    return [words.name(" ".join([claim, *caveats]))]
