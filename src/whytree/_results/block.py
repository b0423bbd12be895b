"""The results for a block of rows, as a method returns them and a `Batch` holds them."""

import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, Generic, Literal, TypeVar

from whytree._results.base import Result

R = TypeVar("R", bound=Result)

# What a column of results holds. An answer is the model's: a label, a number or a tuple.
# A value is that of any raw column, so files hold it as text.
ColumnKind = Literal["answer", "value", "text", "json", "count", "number"]


def compact_json(value: object) -> str:
    """Write a stored form as whole-table output holds it."""
    return json.dumps(value, separators=(",", ":"))


class Block(Generic[R]):
    """Results by position. A subclass that holds arrays builds a result only when asked for it."""

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, position: int) -> R:
        raise NotImplementedError

    def __iter__(self) -> Iterator[R]:
        return (self[position] for position in range(len(self)))

    def columns(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """Return the results as a table."""
        records = [result._record() for result in self]
        return {name: [record.get(name) for record in records] for name in names}

    def stored(self, include_row: bool) -> list[str]:
        """Return each result's `to_dict` as JSON."""
        results: Iterator[Any] = iter(self)  # every result of a row takes include_row
        return [compact_json(result.to_dict(include_row=include_row)) for result in results]


class Listed(Block[R]):
    """Results that were built one by one."""

    def __init__(self, results: Sequence[R]) -> None:
        self.results = results

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, position: int) -> R:
        return self.results[position]


class Joined(Block[R]):
    """Blocks, one after the other."""

    def __init__(self, blocks: Sequence[Block[R]]) -> None:
        self.blocks, self.starts = blocks, [0, *accumulate(map(len, blocks))]

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, position: int) -> R:
        i = bisect_right(self.starts, position) - 1
        return self.blocks[i][position - self.starts[i]]

    def columns(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """See `Block`."""
        parts = [block.columns(names) for block in self.blocks]
        return {name: [*chain.from_iterable(part[name] for part in parts)] for name in names}

    def stored(self, include_row: bool) -> list[str]:
        """See `Block`."""
        return [*chain.from_iterable(block.stored(include_row) for block in self.blocks)]
