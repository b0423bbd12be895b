"""Results for the rows of a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, overload

import pandas as pd

from whytree import _words as words
from whytree._columns.tables import inferred
from whytree._render.panel import Panel, Wording, tone_of
from whytree._results.base import Block, Listed, R, Result
from whytree._results.usage import summary
from whytree._stored.codec import Stored
from whytree._stored.values import Category, MalformedError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PRINTED = 5  # results, in text
LISTED = 10  # and in HTML


@dataclass(frozen=True, repr=False)
class Refusal(Result, format="refusal"):
    """Takes the place, in a `Batch`, of a row that cannot be explained.

    Attributes
    ----------
    error : str
        Why not, such as a category that the model rejects. It may quote the value at fault.
    """

    error: str

    @property
    def status(self) -> str:
        """Always "error"."""
        return "error"

    def _wording(self) -> Panel:
        return Panel(title=f"Not explained. {self.error}", status=self.status)

    def _record(self) -> dict[str, Any]:
        return {"status": self.status, "error": self.error}


def explained(results: Iterable[R]) -> list[R]:
    """Leave out the refusals."""
    return [result for result in results if not isinstance(result, Refusal)]


class _StoredBatch(NamedTuple):
    labels: Annotated[list[Category], Stored("index")]
    results: list[Result]


class Batch(Result, Sequence[R], format="batch"):
    """One result per row of a table, in order. Index it by position.

    A row that the model rejects has a `Refusal`, and `to_frame` then has a column "error".
    """

    _limited = False  # a table may have any number of rows

    def __init__(self, results: Iterable[R], index: pd.Index, columns: Iterable[str]) -> None:
        self._results = results if isinstance(results, Block) else Listed(tuple(results))
        self._index = index
        self._names = tuple(columns)

    @property
    def index(self) -> pd.Index:
        """The input's own index, or the rows' positions if it has none."""
        return self._index

    def __len__(self) -> int:
        return len(self._results)

    @overload
    def __getitem__(self, position: int) -> R: ...
    @overload
    def __getitem__(self, position: slice) -> "Batch[R]": ...
    def __getitem__(self, position: int | slice) -> "R | Batch[R]":
        chosen = range(len(self))[position]
        if isinstance(chosen, range):
            return Batch([self._results[i] for i in chosen], self._index[position], self._names)
        return self._results[chosen]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Batch):
            return NotImplemented
        return list(self) == list(other) and self._index.equals(other._index)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def _wording(self) -> Wording:
        return BatchWording(self)

    def _draw(self, ax: "Axes | None") -> "Axes":
        results = explained(self)
        kind: type[Result] = type(results[0]) if results else Result
        return kind._draw_many(results, ax)

    def to_frame(self) -> pd.DataFrame:
        """Return a table with one row per result, under the input's index.

        Returns
        -------
        pandas.DataFrame
        """
        columns = {name: inferred(values) for name, values in self._cells().items()}
        return pd.DataFrame(columns).set_axis(self._index)

    def _cells(self) -> dict[str, list[Any]]:
        """Return the table's columns before pandas has guessed their types."""
        return self._results.columns(self._names)

    def _to_stored(self) -> _StoredBatch:
        labels = [x if isinstance(x, str | int) else str(x) for x in self._index.tolist()]
        return _StoredBatch(labels, list(self._results))

    @classmethod
    def _from_stored(cls, stored: _StoredBatch) -> "Batch[Any]":
        labels, results = stored
        if len(labels) != len(results):
            raise MalformedError("its index does not match its results")
        others = explained(results)
        if len({result._format for result in others}) > 1:
            raise MalformedError("its results are of several kinds")
        columns = [*others[0]._table_columns(others)] if others else []
        if others and not columns:
            raise MalformedError("its results are not those of rows")
        columns += ["error"] if len(others) < len(results) else []
        return Batch(results, pd.Index(labels), columns)


class BatchLine(NamedTuple):
    """One result on one line."""

    label: str
    status: str
    tone: str
    text: str


@dataclass(frozen=True)
class BatchWording(Wording):
    """Text gives the first results in full, and HTML a line each."""

    template: ClassVar[str] = "_results/batch.html"

    batch: Batch[Any]

    @property
    def title(self) -> str:
        """How many results there are of each status."""
        return summary(self.batch)

    @property
    def rows(self) -> list[BatchLine]:
        """The first results."""
        rows = []
        for label, result in zip(self.batch.index[:LISTED], self.batch[:LISTED], strict=True):
            status = getattr(result, "status", "")
            text = result._wording().one_line()
            rows.append(BatchLine(words.name(label), status, tone_of(status), text))
        return rows

    def text(self) -> str:
        """Write the first few results, each under its row's label."""
        pairs = zip(self.batch.index[:PRINTED], self.batch[:PRINTED], strict=True)
        parts = [f"Row {words.name(label)}\n{result}" for label, result in pairs]
        if (hidden := len(self.batch) - PRINTED) > 0:
            parts.append(f"... and {words.count(hidden, 'more row')}. See to_frame().")
        return "\n\n".join(parts) or "No rows."
