"""What every result shares: it prints, draws and shows itself in a notebook."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar

from whytree._columns.meanings import Worded
from whytree._errors import InputError
from whytree._release import SameRelease
from whytree._render.panel import Panel, Wording
from whytree._results.usage import RowOutcome, draw_usage, named, summary, usage
from whytree._stored.codec import Storable, compact_json, dump, load, stored_dictionary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# What a column of results holds. An answer is the model's: a label, a number or a tuple.
# A value is that of any raw column, so files hold it as text.
ColumnKind = Literal["answer", "value", "text", "json", "count", "number"]


class _Deferred:
    """A field that may be given as a `partial`, which is called when the field is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, result: object, value: Any) -> None:
        vars(result)[self.name] = None if value is self else value

    def __get__(self, result: object, owner: type) -> Any:
        if result is None:
            return self
        value = vars(result)[self.name]
        if isinstance(value, partial):
            value = vars(result)[self.name] = value()
        return value


def deferred() -> Any:
    """Return the default that makes a field `_Deferred`, whatever its type. It reads as None."""
    return _Deferred()


class Result(Worded, SameRelease, Storable):
    """Base of the result values. Matplotlib and Jinja are imported only where they are used."""

    _columns: ClassVar[dict[str, ColumnKind]] = {}  # of a batch's table
    _usage_title: ClassVar[str] = "The columns that the rules use most"  # of a batch's picture

    def _wording(self) -> Wording:
        """Put this result into words, from which its text and HTML are written."""
        raise NotImplementedError

    def __str__(self) -> str:
        return self._wording().text()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from whytree._render.html import fragment

        return str(fragment(self._wording()))

    def __eq__(self, other: object) -> bool:
        """Compare the stored forms. A dataclass that holds arrays says `eq=False` to get this."""
        if not isinstance(other, type(self)):
            return NotImplemented
        try:
            return self is other or self.to_dict() == other.to_dict()
        except InputError:  # a label that cannot be stored
            return False

    def __getstate__(self) -> dict[str, Any]:
        """Build what is deferred, or a pickle would hold the model and the batch's other rows."""
        return {name: getattr(self, name) for name in vars(self)}

    def __hash__(self) -> int:
        return hash(self._format)

    def to_dict(self, *, include_row: bool = False) -> dict[str, Any]:
        """Return this result as a versioned dictionary that `json.dumps` can write.

        Parameters
        ----------
        include_row : bool, default False
            Also store the personal data that the result holds, such as the rest of a row's values.

        Returns
        -------
        dict
        """
        return dump(self, include_row) | stored_dictionary(self._dictionary)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Load what `to_dict` returned, in this release or an earlier one.

        A loaded result is only a record: nothing is proved afresh.

        Parameters
        ----------
        data : dict

        Returns
        -------
        Self

        Examples
        --------
        >>> rule = explainer.rule(X.iloc[0])
        >>> whytree.Rule.from_dict(rule.to_dict()) == rule
        True
        """
        loaded: Self = load(data, cls)
        return loaded

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw this result.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure of a fitting size.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return self._draw(ax)

    def _draw(self, ax: "Axes | None") -> "Axes":
        """Draw the result's panel. A result with a picture of its own overrides this."""
        from whytree._render.picture import draw_panel

        panel = self._wording()
        assert isinstance(panel, Panel)
        return draw_panel(panel, ax)

    # What a batch asks of its results. Only the results of single rows answer.

    def _record(self) -> dict[str, Any]:
        """Return this result's row in `Batch.to_frame`."""
        raise NotImplementedError

    @classmethod
    def _table_columns(cls, results: Sequence[Self]) -> Mapping[str, ColumnKind]:
        """Return the columns of `Batch.to_frame` for some loaded results."""
        return cls._columns

    def _columns_used(self) -> list[str]:
        """List the columns that this result speaks of, the most important first."""
        raise NotImplementedError

    def _outcome(self) -> RowOutcome:
        """Return the model's answer for the row, by which a batch's picture groups it."""
        raise NotImplementedError

    @classmethod
    def _draw_many(cls, results: Sequence[Self], ax: "Axes | None") -> "Axes":
        """Draw how often some results use each column."""
        outcomes = named([result._outcome() for result in results])
        found = usage(outcomes, [result._columns_used() for result in results])
        return draw_usage(found, cls._usage_title, summary(results), ax)


R = TypeVar("R", bound=Result)


class Block(Worded, Generic[R]):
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
        return [compact_json(result.to_dict(include_row=include_row)) for result in self]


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
        self.blocks = blocks
        self.starts = [0, *accumulate(map(len, blocks))]

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, position: int) -> R:
        i = bisect_right(self.starts, position) - 1
        return self.blocks[i][position - self.starts[i]]

    def columns(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """See `Block`."""
        columns: dict[str, list[Any]] = {name: [] for name in names}
        for block in self.blocks:
            own = block.columns(names)
            for name, values in columns.items():
                values += own.get(name) or [None] * len(block)
        return columns

    def stored(self, include_row: bool) -> list[str]:
        """See `Block`."""
        return [*chain.from_iterable(block.stored(include_row) for block in self.blocks)]


class Reordered(Block[R]):
    """A block's results in another order."""

    def __init__(self, block: Block[R], order: Sequence[int]) -> None:
        self.block = block
        self.order = order

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, position: int) -> R:
        return self.block[self.order[position]]

    def columns(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """See `Block`."""
        columns = self.block.columns(names)
        return {name: [values[at] for at in self.order] for name, values in columns.items()}
