"""The method `paths`: a few paths that stand for a forest's prediction."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from whytree._errors import InputError
from whytree._options import share, whole_number
from whytree._proofs.method import LabelOption, Method, Option, OutputOption, SurvivalTime, Typed

if TYPE_CHECKING:
    from whytree._methods.paths.result import PathSummary
    from whytree._models.context import Context
    from whytree._proofs.plan import Plan

# The paper's grid.
N_PATHS, N_DIMENSIONS, TREE_SHARES = (1, 2, 3), (2, 5, None), (0.2, 0.5, 0.8)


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
class PathsMethod(Method["PathSummary"]):
    """See `Explainer.path_summary`."""

    name, call = "paths", "path_summary"

    n_paths: Annotated[
        int | Sequence[int], _grid("Numbers of paths to try.", partial(whole_number, least=1))
    ] = N_PATHS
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
    output: OutputOption = None
    label: LabelOption = None
    survival_time: SurvivalTime = None

    def plan(self, context: "Context") -> "Plan[PathSummary]":
        """See `Method`."""
        from whytree._methods.paths.result import PathSummary
        from whytree._methods.paths.summary import Summariser
        from whytree._proofs.plan import Plan

        summarise = Summariser.of(context, self)
        answers = (0.0,) if len(summarise.readout.quantities) == 1 else ()  # never labels
        return Plan.row_by_row(summarise, PathSummary._columns, answers)
