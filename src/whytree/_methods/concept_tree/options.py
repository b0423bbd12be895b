"""The options of `ConceptTree` that size the tree and its search."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated

from whytree._errors import InputError
from whytree._limits import check_limit
from whytree._options import Option, Options, Typed, at_least_one, share, whole_number

MOST_SYNTHETIC_ROWS = 1_000_000


def _proper_share(name: str, value: object) -> float:
    return share(name, value, zero=False, one=False)


def _share_or_none(name: str, value: object) -> float | None:
    return None if value is None else _proper_share(name, value)


def _flag(name: str, value: object) -> bool:
    import numpy as np  # a grid search may hand over NumPy's booleans

    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


@dataclass(frozen=True, kw_only=True)
class GrowthOptions(Options):
    """See `ConceptTree`."""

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
        Option(
            "Choose the tree's size on this share of its rows.",
            Typed.NUMBER,
            _proper_share,
            "SHARE",
        ),
    ] = None
    once_per_path: Annotated[
        bool, Option("Whether a concept is barred below a split that uses it.", Typed.OBJECT, _flag)
    ] = True
    refine: Annotated[bool, Option("Whether the grown tree is refined.", Typed.OBJECT, _flag)] = (
        True
    )
    prove: Annotated[
        bool,
        Option("Prove each leaf of a tree ensemble, or show an exception.", Typed.SWITCH, _flag),
    ] = False
    class_weight: Annotated[object, Option("The weights of the classes.", Typed.OBJECT)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_limit("rows in min_sample", self.min_sample, MOST_SYNTHETIC_ROWS)
        check_limit("rows to show purity (raise purity_epsilon)", self.pure, MOST_SYNTHETIC_ROWS)

    @property
    def pure(self) -> int:
        """How many rows must agree before a node counts as pure."""
        z = NormalDist().inv_cdf(self.purity_delta)
        return math.ceil(min(z**2 * (1 - self.purity_epsilon) / self.purity_epsilon, 1e18))
