"""A row's own values and the background's histograms. They are personal data, for display only."""

from dataclasses import dataclass
from typing import Any

from whytree._results.stored import NONE, NUMBER, SCALAR, Fields, stored_cell


@dataclass(frozen=True)
class Distribution:
    """One column of the background: a histogram if it has edges, else counts of categories."""

    edges: tuple[float, ...]
    categories: tuple[Any, ...]  # most frequent first
    counts: tuple[int, ...]
    missing: int


@dataclass(frozen=True)
class ColumnView:
    """The row's value in one column, None if it is missing, and that column's background."""

    feature: str
    value: Any
    distribution: Distribution

    def _stored(self) -> dict[str, Any]:
        return {
            "feature": self.feature,
            "value": stored_cell(self.value),
            "edges": [*self.distribution.edges],
            "categories": [*map(stored_cell, self.distribution.categories)],
            "counts": [*self.distribution.counts],
            "missing": self.distribution.missing,
        }

    @classmethod
    def _load(cls, stored: Fields) -> "ColumnView":
        edges, categories = stored.items("edges", *NUMBER), stored.items("categories", *SCALAR)
        counts = stored.items("counts", int)
        if len(counts) != (len(edges) - 1 if edges else len(categories)):
            raise stored.error("a histogram's counts do not fit its bars")
        distribution = Distribution(edges, categories, counts, stored.get("missing", int))
        return cls(stored.get("feature", str), stored.get("value", *SCALAR, NONE), distribution)
