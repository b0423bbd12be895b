"""How a model works: the effects of its columns, alone and in pairs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, NamedTuple, overload

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.columns import Column
from whytree._columns.meanings import in_use, meaning, titles, worded
from whytree._columns.observed import Distribution
from whytree._columns.tables import as_number, own_name
from whytree._errors import InputError, MisuseError, listing
from whytree._methods.effects import wording
from whytree._methods.effects.bands import band_names
from whytree._methods.effects.wording import Band, Direction, Disagreement, PairExample, Terms
from whytree._render.panel import Entry, Listing, Note, Panel
from whytree._results.base import Result
from whytree._stored.codec import Stored
from whytree._stored.values import Cell, Via
from whytree._types import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from whytree._methods.effects.plot import EffectCurve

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
    # The labels of the first and the last category that the proof puts in order.
    _order: Annotated[tuple[str, str] | None, Stored(optional=True)] = None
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
        """Return a few bands of the values. `Effects.to_frame` has those of all columns.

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
            along = "as it grows"
            if self._order is not None:
                first, last = self._order
                along = f"along the order of its categories, in which {first} comes before {last}"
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
        from whytree._methods.effects.plot import EffectCurve

        cells = self._curve
        ranges = max(len(self._edges) - 1, 0)
        own = meaning(self.columns[0])
        name = own.heading if self.columns == (self.name,) else self._terms.title(self.name)
        names = band_names(self.columns[0], [band.name for band in self._bands])
        levels = [
            band._replace(name=text, share=self._terms.share(band))
            for text, band in zip(names, self._bands, strict=True)
        ]
        if cells is None or cells.spread is None or not ranges:
            return EffectCurve(name, size, levels)
        effects = cells.effects[: cells.spread.shape[1]]
        heights = np.vstack([effects, effects + cells.spread])
        return EffectCurve(name, size, levels[ranges:], cells.rows, cells.cuts or (), heights)

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.effects.plot import caption_of, draw_curve

        title = f"The effect of {self._terms.title(self.name)}"
        caption = caption_of(title, self._sentence(), self._terms, _proof_notes([self]))
        return draw_curve(caption, self._drawn(), ax)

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
        example = ["The example is an estimate."] if self._contrast else []
        table = "Its picture and its table have the joint effect in every pair of bands."
        return Panel(title=self._sentence(), notes=[*example, table, *self._terms.notes])

    def _draw(self, ax: "Axes | None") -> "Axes":
        from whytree._methods.effects.plot import HeatMap, caption_of, draw_heat_map

        first, second = (in_use().player(x, self._terms.by) for x in (self.first, self.second))
        down = band_names(self.first, self._table.index)
        across = band_names(self.second, self._table.columns)
        headings = (first.heading, second.heading)
        grid = HeatMap(headings, (down, across), self._table.to_numpy(), self._counts)
        title = f"What {first.title} and {second.title} do together"
        return draw_heat_map(caption_of(title, self._sentence(), self._terms), grid, ax)

    def _fault(self) -> str | None:
        return None if self._counts.shape == self._table.shape else "its rows do not fit its table"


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
    _table: Annotated[dict[str, float] | None, Stored(optional=True)] = None  # base and error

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

    @property
    def table_error(self) -> float:
        """How near to the model `to_frame` comes for nine in ten rows: as a share under a log link.

        Otherwise it is on the score. The table leaves out pairs, and all change within a band.
        """
        return (self._table or {}).get("error", np.nan)

    def to_frame(self) -> pd.DataFrame:
        """Return a base, and the bands of the columns that act. Under a log link, a rating table.

        The base's and a row's bands' `effect` add up to about its score, and their `relativity`
        multiplies to about its prediction. The base makes the rows' total equal the model's.

        Returns
        -------
        pandas.DataFrame
            By column and band, as `Effect.to_frame`. A range of numbers also has its `start`.
        """
        base = {"rows": self._terms.rows, "effect": (self._table or {}).get("base", np.nan)}
        if self._terms.kind == "ratio":
            base["relativity"] = np.exp(base["effect"])
        frames = [pd.DataFrame(base, ["all rows"])]
        for name in self._acting:
            frame = self[name].to_frame()
            starts = pd.Series(self[name]._edges[:-1], dtype=float).reindex(range(len(frame)))
            frames.append(frame.assign(start=starts.to_numpy()))
        table = pd.concat(frames, keys=["(base)", *self._acting], names=[self._terms.by, "band"])
        return table.filter(["start", "rows", "share", "effect", "relativity", "mean"])

    @worded
    def _table_note(self) -> str:
        terms = self._terms
        near = f"{words.rounded_up(self.table_error, 2)} of the model's {terms.score}"
        if terms.kind == "ratio":
            near = f"{words.rounded_up(100 * self.table_error, 2)}% of the model"
        return f"For nine in ten rows{terms.by_weight}, the table is within {near}."

    @property
    def _acting(self) -> list[str]:
        return [name for name, size in self._importance if size]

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
        if not self._acting:
            title = f"No {terms.by} moves the model's {terms.score} among these rows' values."
            return Panel(title=title, notes=terms.notes)
        told = [self._effects[name] for name in self._acting[:most]]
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
        from whytree._methods.effects.plot import caption_of, draw_curves

        curves = self._curves(_MOST_DRAWN)
        weaker = len(self._importance) - len(curves)
        notes = [f"Not shown: {words.count(weaker, f'weaker {self._terms.by}')}."] * (weaker > 0)
        title = f"What the strongest {self._terms.by}s do"
        return draw_curves(caption_of(title, self._title, self._terms, notes), curves, ax)

    def _fault(self) -> str | None:
        same = [name for name, _ in self._importance] == list(self._effects)
        return None if same else "its effects do not match its importance"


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
