"""The options of `ConceptTree`."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated, Any, Literal

from whytree._limits import check_limit
from whytree._options import (
    Option,
    Options,
    Typed,
    at_least_one,
    finite_number,
    share,
    switch,
    whole_number,
)

MOST_SYNTHETIC_ROWS = 1_000_000


def _proper_share(name: str, value: object) -> float:
    return share(name, value, zero=False, one=False)


def _share_or_none(name: str, value: object) -> float | None:
    return None if value is None else _proper_share(name, value)


@dataclass(frozen=True, kw_only=True)
class ConceptTreeOptions(Options):
    """See `ConceptTree`."""

    response: Annotated[
        Literal["auto", "class", "number", "probability"], Option("Which answer.", metavar="KIND")
    ] = "auto"
    label: Annotated[object, Option("The class whose probability is imitated.", Typed.CLASS)] = None
    decision_threshold: Annotated[
        float | None,
        Option("Answer the second class from this probability on.", Typed.NUMBER, share, "P"),
    ] = None
    survival_time: Annotated[
        float | None,
        Option("Imitate the chance of surviving to this time.", Typed.NUMBER, finite_number, "T"),
    ] = None
    class_weight: Annotated[
        object, Option("'balanced', or CLASS=WEIGHT.", Typed.COLUMN_NUMBERS, metavar="WEIGHT")
    ] = None
    concepts: Annotated[
        Any, Option("'correlation', a JSON object, or a CSV of column and concept.", metavar="FILE")
    ] = None
    correlation: Annotated[Any, Option("'pearson' or 'spearman'.", metavar="NAME")] = "pearson"
    correlation_threshold: Annotated[
        float, Option("The least correlation in a concept.", Typed.NUMBER, metavar="R")
    ] = 0.9
    once_per_path: Annotated[
        bool, Option("Whether a concept is barred below its own split.", Typed.SWITCH, switch)
    ] = True
    one_hot: Annotated[
        object, Option("A JSON object from group to dummy columns.", metavar="FILE")
    ] = None
    max_splits: Annotated[int, Option("The most tests in the tree.", Typed.COUNT, whole_number)] = 5
    max_literals: Annotated[
        int, Option("The most literals in a test.", Typed.COUNT, at_least_one)
    ] = 3
    max_required: Annotated[
        int | None, Option("The most literals that a test may require.", Typed.COUNT, at_least_one)
    ] = None
    min_sample: Annotated[
        int, Option("Top each node up to this many rows.", Typed.COUNT, whole_number)
    ] = 1000
    beam_width: Annotated[
        int, Option("How many tests the search keeps.", Typed.COUNT, at_least_one)
    ] = 2
    significance: Annotated[
        float | None,
        Option("The level for admitting a literal.", Typed.NUMBER, _share_or_none, "P"),
    ] = 0.05
    purity_epsilon: Annotated[
        float, Option("The error a pure leaf may have.", Typed.NUMBER, _proper_share, "P")
    ] = 0.05
    purity_delta: Annotated[
        float, Option("The level for calling a leaf pure.", Typed.NUMBER, _proper_share, "P")
    ] = 0.05
    validation_fraction: Annotated[
        float | None,
        Option("Choose the size on this share of the rows.", Typed.NUMBER, _proper_share, "SHARE"),
    ] = None
    refine: Annotated[
        bool, Option("Whether each test is refitted, given those below it.", Typed.SWITCH, switch)
    ] = True
    prove: Annotated[
        bool,
        Option("Prove each leaf of a tree ensemble, or show an exception.", Typed.SWITCH, switch),
    ] = False
    columns: Annotated[
        object, Option("A TOML file that says what the columns mean.", metavar="FILE")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_limit("rows in min_sample", self.min_sample, MOST_SYNTHETIC_ROWS)
        check_limit("rows to show purity (raise purity_epsilon)", self.pure, MOST_SYNTHETIC_ROWS)

    @property
    def pure(self) -> int:
        """How many rows must agree before a node counts as pure."""
        z = NormalDist().inv_cdf(self.purity_delta)
        return math.ceil(min(z**2 * (1 - self.purity_epsilon) / self.purity_epsilon, 1e18))
