"""A batch as its first few results."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from whytree._display import words
from whytree._display.usage import summary
from whytree._display.wording import Wording, tone_of
from whytree._results.batch import Batch
from whytree._results.reason import Reason

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PRINTED = 5
LISTED = 10


class Listed(NamedTuple):
    """One result on one line."""

    label: str
    status: str
    tone: str
    text: str


@dataclass(frozen=True)
class BatchWording(Wording):
    """Text gives the first results in full, and HTML a line each. The plot counts over all."""

    template: ClassVar[str] = "batch.html"

    batch: Batch[Any]

    @property
    def title(self) -> str:
        """How many results there are of each status."""
        return summary(self.batch)

    @property
    def rows(self) -> list[Listed]:
        """The first results."""
        rows = []
        for label, result in zip(self.batch.index[:LISTED], self.batch[:LISTED], strict=True):
            status = getattr(result, "status", "")
            text = result._wording().one_line()
            rows.append(Listed(words.name(label), status, tone_of(status), text))
        return rows

    def text(self) -> str:
        """Write the first few results, each under its row's label."""
        pairs = zip(self.batch.index[:PRINTED], self.batch[:PRINTED], strict=True)
        parts = [f"Row {words.name(label)}\n{result}" for label, result in pairs]
        if (hidden := len(self.batch) - PRINTED) > 0:
            parts.append(f"... and {words.count(hidden, 'more row')}. See to_frame().")
        return "\n\n".join(parts) or "No rows."

    def draw(self, ax: "Axes | None") -> "Axes":
        """Draw how often the results use each column or, for reasons, how much it counts."""
        from whytree._display.plots import batch, reasons

        if self.batch and isinstance(self.batch[0], Reason):
            return reasons.draw(list(self.batch), ax)
        return batch.draw(self.batch, ax)
