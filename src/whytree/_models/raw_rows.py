"""Raw rows of a model with derived columns, and the whole pipeline's answers for them."""

from collections.abc import Iterable, Sequence

from whytree._models.context import Context
from whytree._models.ensemble import Ensemble
from whytree._models.goals import ModelClaim
from whytree._models.rows import completed

refreshed = completed
raw_frame = Ensemble.frame
ask_whole = ModelClaim.confirm
held_caveat = Context.held_caveat


def raw_columns(ensemble: Ensemble) -> list[int]:
    """List the columns that users give."""
    return ensemble.settable_columns


def feeding(context: Context) -> frozenset[int]:
    """Return the raw columns that cannot change without a derived one that the trees test."""
    return context.ensemble.tied_columns


def refuse_derived(context: Context, chosen: Iterable[int]) -> None:
    """Refuse columns that no one can set."""
    context.ensemble.check_settable(chosen)


def refuse_feeding(context: Context, chosen: Sequence[int], what: str) -> None:
    """Refuse columns whose effect passes through a step that whytree cannot see through."""
    context.ensemble.check_move_alone(chosen, what)


def personal_columns(context: Context) -> frozenset[int]:
    """Return those of them that can matter to the answer."""
    return context.ensemble.personal_columns
