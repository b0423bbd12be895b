"""Results for the rows of a table."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

import pandas as pd

from whytree._results.base import Result
from whytree._results.block import Block, Listed
from whytree._results.stored import stamp
from whytree._space.tables import inferred

if TYPE_CHECKING:
    from whytree._display.wording import Wording

R = TypeVar("R", bound=Result)

VERSION = 1


class Batch(Result, Sequence[R]):
    """One result per row of a table, in order. Index it by position."""

    def __init__(self, results: Iterable[R], index: pd.Index, columns: Iterable[str]) -> None:
        self._results = results if isinstance(results, Block) else Listed(tuple(results))
        self._index, self._columns = index, tuple(columns)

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
            return Batch([self._results[i] for i in chosen], self._index[position], self._columns)
        return self._results[chosen]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Batch):
            return NotImplemented
        return list(self) == list(other) and self._index.equals(other._index)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def _wording(self) -> "Wording":
        from whytree._display.wordings.batch import BatchWording

        return BatchWording(self)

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
        return self._results.columns(self._columns)

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return all results as a versioned dictionary that `json.dumps` can write.

        Parameters
        ----------
        include_row : bool, default False
            Passed on to each result's `to_dict`.

        Returns
        -------
        dict
            Index labels that are not text or whole numbers are written as text.
        """
        labels = [x if isinstance(x, str | int) else str(x) for x in self._index.tolist()]
        each: Iterable[Any] = self._results  # every result of a row takes include_row
        results = [result.to_dict(include_row=include_row) for result in each]
        return {**stamp("batch", VERSION), "index": labels, "results": results}
