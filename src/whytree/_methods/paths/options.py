"""The method `paths`: a few paths that stand for a forest's prediction."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from whytree._errors import InputError
from whytree._options import (
    LabelOption,
    Option,
    Options,
    OutputOption,
    SurvivalTimeOption,
    Typed,
    at_least_one,
    share,
    switch,
    whole_number,
)

# The paper's grid.
N_PATHS = (1, 2, 3)
N_DIMENSIONS = (2, 5, None)
TREE_SHARES = (0.2, 0.5, 0.8)


def several(given: object) -> list[Any]:
    """List an option's values, of which there may be just one."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _grid(help: str, check: Callable[[str, object], object]) -> Option:
    def check_each(name: str, given: object) -> tuple[object, ...]:
        if not (values := several(given)):
            raise InputError(f"{name} needs at least one value.")
        return tuple(check(name, value) for value in values)

    return Option(help, Typed.GRID, check_each)


def _dimensions(name: str, value: object) -> int | None:
    return None if value is None else whole_number(name, value, 1)


@dataclass(frozen=True, kw_only=True)
class PathsOptions(Options):
    """See `Explainer.path_summary`."""

    call = "path_summary"
    joins_dummies = False  # a path tests the model's own columns

    n_paths: Annotated[int | Sequence[int], _grid("Numbers of paths to try.", at_least_one)] = (
        N_PATHS
    )
    n_dimensions: Annotated[
        int | Sequence[int | None] | None, _grid("PCA sizes to try, or none.", _dimensions)
    ] = N_DIMENSIONS
    tree_share: Annotated[
        float | Sequence[float], _grid("Shares of the trees to try.", partial(share, zero=False))
    ] = TREE_SHARES
    vectors: Annotated[
        Literal["weighted", "simple"], Option("Whether a split counts by its rows.")
    ] = "weighted"
    vectors_of: Annotated[Literal["path", "tree"], Option("Whose splits are counted.")] = "path"
    prune: Annotated[
        bool, Option("Cut the splits that hardly move an estimate.", Typed.SWITCH, switch)
    ] = False
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTimeOption = None
