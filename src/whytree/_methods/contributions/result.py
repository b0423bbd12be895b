"""Every column's contribution to every row's score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import Meaning, in_use, meaning
from whytree._columns.tables import own_name
from whytree._errors import InputError, listing
from whytree._methods.contributions.options import ScaleName
from whytree._methods.contributions.trends import Trend
from whytree._options import By
from whytree._render.panel import Entry, Panel
from whytree._results.base import ColumnKind, Result
from whytree._stored.codec import NOT_STORED, PERSONAL, Stored
from whytree._stored.values import MalformedError, Via

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LISTED = 8  # players, in the text


def _write_matrix(values: np.ndarray) -> list[list[float]]:
    return list(values.tolist())


def _read_matrix(rows: list[list[float]]) -> np.ndarray:
    if len(set(map(len, rows))) != 1:
        raise MalformedError("it has no rows, or rows of several lengths")
    return np.array(rows, float)


def _write_vector(values: np.ndarray) -> list[float]:
    return list(values.tolist())


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Contributions(Result, format="contributions"):
    """How far each column moves each row's score from that of the reference.

    Attributes
    ----------
    base : float
        The reference's mean score. With ``scale="output"``, the output at that score.
    unit : str
        What `base` and `values` measure, such as 'log-odds of "refused"'.
    by : {"column", "concept"}
    scale : {"score", "output"}
    reference : {"background", "given"}
        The rows that every row is compared with.
    reference_rows, used_rows : int
        How many they are, and how many of them the values rest on. See `exact`.
    fingerprint : str
        A hash of the model.
    index : pandas.Index
        The rows' labels. A result that was stored without `include_row` has their positions.
    """

    _limited = False  # a table may have any number of rows

    base: float
    unit: str
    by: By
    scale: ScaleName
    reference: Literal["background", "given"]
    reference_rows: int
    used_rows: int
    fingerprint: str
    index: Annotated[pd.Index, PERSONAL]
    _names: tuple[str, ...]
    _values: Annotated[np.ndarray, Via(_write_matrix, _read_matrix)]
    _scores: Annotated[np.ndarray, Via(_write_vector, np.array)]
    _rescaled: bool
    # If the score is a logarithm: of what, and the value of that at `base`.
    _multiplies: tuple[str, float] | None
    _notes: tuple[str, ...]
    _trends: dict[str, Trend] = field(default_factory=dict)  # of the players in the text
    # The rows' values, by player. A concept of several columns has none.
    _data: Annotated[dict[str, np.ndarray], Stored("row_values", personal=True)] = field(
        default_factory=dict
    )
    _codes: Annotated[dict[str, tuple[float, ...]], NOT_STORED] = field(default_factory=dict)

    @property
    def values(self) -> pd.DataFrame:
        """Each row's Shapley values, under its label. They add up to its score less `base`."""
        return pd.DataFrame(self._values, self.index.copy(), list(self._names), copy=True)

    @property
    def exact(self) -> bool:
        """Whether the values rest on the whole reference, and were not rescaled."""
        return self.used_rows == self.reference_rows and not self._rescaled

    def to_frame(self) -> pd.DataFrame:
        """Return each row's `score`, the `base`, and a `contribution_<name>` for each column.

        Returns
        -------
        pandas.DataFrame
            As ``whytree explain --out`` and `explain_dask` give it.
        """
        return pd.DataFrame(self._table(), self.index.copy())

    def to_shap(self) -> Any:
        """Return the same values for the plots of the package shap, which must be installed.

        Returns
        -------
        shap.Explanation
            Its `data` holds the rows' own values. A concept of several columns has none.
        """
        try:
            import shap
        except ImportError as error:
            raise InputError("to_shap needs the package shap: pip install shap") from error
        data = None
        if self._data or self.by == "concept":
            blank = np.full(len(self._values), "concept", object)  # shap's scatter needs a value
            data = np.column_stack([_for_shap(self._data.get(name, blank)) for name in self._names])
        return shap.Explanation(
            self._values.copy(),
            base_values=np.full(len(self._values), self.base),
            data=data,
            feature_names=list(self._names),
        )

    def plot(  # type: ignore[override]
        self, column: "str | Axes | None" = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw a dot for every row: for the strongest columns, or against one column's values.

        Parameters
        ----------
        column : str, optional
            The one column, or concept, to draw.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure of a fitting size.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from matplotlib.axes import Axes

        if isinstance(column, Axes):  # as every other result takes it
            return self._draw(column)
        name = None if column is None else own_name(column, self._names)
        if name is not None and name not in self._names:
            raise InputError(
                f"There is no {self.by} {column!r}. The {self.by}s are {listing(self._names)}."
            )
        return self._draw(ax, name)

    def _draw(self, ax: "Axes | None", name: str | None = None) -> "Axes":
        from whytree._methods.contributions.plot import Dots, draw_player, draw_players
        from whytree._render.frame import Caption

        dots = {
            own: Dots(
                self._meaning(own).title,
                values,
                self._data.get(own),
                self._trends.get(own),
                self._codes.get(own, ()),
                own,
            )
            for own, values in zip(self._names, self._values.T, strict=True)
        }
        what = "What moves" if name is None else f"How {self._meaning(name).title} moves"
        title = f"{what} the model's {self._subject}"
        lead = f"{words.count(len(self.index), 'row')}, {self._against()}."
        percent = self._multiplies is not None
        caption = Caption(title, self._subject, self._small_print(), percent, lead)
        if name is None:
            return draw_players(caption, [*dots.values()], ax)
        return draw_player(caption, dots[name], ax)

    def _wording(self) -> Panel:
        """Word the strongest players: by how much they move the score, and which way."""
        rows = len(self.index)
        moving = self._strongest()
        entries = [self._entry(player) for player in moving[:LISTED]]
        notes = self._small_print()
        if rest := moving[LISTED:]:
            together = self._size(self._values[:, rest].sum(axis=1))
            notes.insert(0, f"The other {words.count(len(rest), self.by)} together: {together}.")
        low = self._level(self._scores.min())
        high = self._level(self._scores.max())
        if rows > 1:
            level = f"runs from {low} to {high} in {rows:,} rows"
            lead = f"The {self.by}s that move it most, up or down:"
        else:
            level = f"is {low}"
            lead = "The difference comes from:"
        title = f"The model's {self._subject} {level}, {self._against()}."
        lead = lead if entries else f"No {self.by} moves it."
        return Panel(title=title, lead=lead, entries=entries, numbered=True, notes=notes)

    @property
    def _subject(self) -> str:
        return self.unit if self._multiplies is None else self._multiplies[0]

    def _meaning(self, name: str) -> Meaning:
        return in_use().player(name, self.by)

    def _strongest(self) -> list[int]:
        """List the players that move any row, by the mean size of their contributions."""
        sizes = np.abs(self._values).mean(axis=0)
        order = np.argsort(-sizes, kind="stable")
        return list(order[sizes[order] > 1e-12 * sizes.sum()].tolist())  # less is rounding

    def _entry(self, player: int) -> Entry:
        name = self._names[player]
        values = self._values[:, player]
        text = self._size(values)
        if trend := self._trends.get(name):
            column = "it" if trend.column == name else meaning(trend.column).title
            high, low = (f"{where} ({self._change(mean)})" for where, mean in trend[1:])
            text += f"; high where {column} is {high}, low where it is {low}"
        elif len(self.index) > 1:
            low, high = map(self._change, (values.min(), values.max()))
            text += f"; from {low} to {high} in single rows"
        return Entry(f"{self._meaning(name).title}:", text)

    def _size(self, values: np.ndarray) -> str:
        if len(values) == 1:
            return self._change(values[0])
        return f"{self._change(np.abs(values).mean()).lstrip('+')} on average"

    def _change(self, size: float) -> str:
        percent = self._multiplies is not None
        number = 100 * math.expm1(size) if percent else float(size)
        digits = 2 if abs(number) < 100 else 3
        text = words.number(float(f"{number:.{digits}g}"))
        sign = "+" if number > 0 else ""
        return f"{sign}{text}%" if percent else sign + text

    def _level(self, score: float) -> str:
        if self._multiplies is not None:
            score = self._multiplies[1] * math.exp(score - self.base)
        return words.rounded(score, 3)

    def _against(self) -> str:
        curved = self._rescaled or self._multiplies is not None
        usual = f"{'a typical' if curved else 'an average of'} {self._level(self.base)}"
        peers = "background row" if self.reference == "background" else "reference row"
        return f"against {usual} for {words.count(self.used_rows, peers)}"

    def _small_print(self) -> list[str]:
        notes = [*self._notes]
        if self._rescaled:
            notes.append(
                "These sizes are approximate: they are rescaled from the model's score, so that "
                f"each row's add up to its {self.unit} less the typical one."
            )
        if self.used_rows < self.reference_rows:
            notes.append(
                f"The model is so large that those {self.used_rows:,} rows are a sample of the "
                f"{self.reference_rows:,}."
            )
        return notes

    def _table(self) -> dict[str, np.ndarray]:
        columns = [self._scores, np.full(len(self._scores), self.base), *self._values.T]
        return dict(zip(table_columns(self._names), columns, strict=True))

    def _row(self, position: int) -> "Contributions":
        """Return the result that one of the rows gets alone."""
        row = slice(position, position + 1)
        return replace(
            self,
            index=pd.RangeIndex(1),
            _values=self._values[row],
            _scores=self._scores[row],
            _data={name: values[row] for name, values in self._data.items()},
        )

    def _record(self) -> dict[str, Any]:
        return {name: float(column[0]) for name, column in self._table().items()}

    @classmethod
    def _table_columns(cls, results: Sequence["Contributions"]) -> dict[str, ColumnKind]:
        single = all(len(result.index) == 1 for result in results)
        return table_columns(results[0]._names) if single else {}

    @classmethod
    def _draw_many(cls, results: Sequence["Contributions"], ax: "Axes | None") -> "Axes":
        values = np.concatenate([result._values for result in results])
        whole = replace(results[0], index=pd.RangeIndex(len(values)), _values=values, _data={})
        return whole._draw(ax)

    @staticmethod
    def _restore(fields: dict[str, Any], version: int) -> None:
        if fields["index"] is None:
            fields["index"] = pd.RangeIndex(len(fields["_scores"]))

    def _fault(self) -> str | None:
        rows = len(self.index)
        if self._values.shape != (rows, len(set(self._names))) or len(self._scores) != rows:
            return "its values do not match its rows and its names"
        if len(self._names) != self._values.shape[1] or not self._names:
            return "its names are none, or not all different"
        if any(values.shape != (rows,) for values in self._data.values()):
            return "its rows' values do not match its number of rows"
        return None


def table_columns(names: Sequence[str]) -> dict[str, ColumnKind]:
    """Return the columns of a table. The prefix keeps a player's apart from all others."""
    return dict.fromkeys(["score", "base", *(f"contribution_{name}" for name in names)], "number")


def _for_shap(values: np.ndarray) -> np.ndarray:
    """Write categories as text. Given codes, shap would colour them as low and high."""
    if values.dtype.kind == "f":
        return values
    codes, distinct = pd.factorize(values)
    return np.array([*map(str, distinct), "missing"], object)[codes]
