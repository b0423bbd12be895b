"""What the searches for a weaker claim share: they are put off, and many look for a least size."""

from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_CEILING
from typing import TypeVar

from whytree import _words as words
from whytree._columns.floats import after
from whytree._errors import InputError
from whytree._methods.checks.verdict import Checked, Later, PairVerdict
from whytree._models.context import Context
from whytree._running import Deadline

V = TypeVar("V", bound=Checked)

_TRIES = 16
_SETBACKS = (1.05, 1.15, 1.3, 1.5)  # a size grows by these, in turn, where its proof is too hard


def suggesting(
    verdict: V, context: Context, time_limit: float | None, search: Callable[[Deadline], V | None]
) -> V:
    """Give a refuted verdict its search for a weaker claim, to be run when that is asked for."""

    def work() -> V | None:
        try:
            context.ensemble.watch.check()
            return search(Deadline.after(time_limit))
        except InputError:  # the model has changed, or what is left of the claim cannot fail
            return None

    if verdict.status != "refuted":
        return verdict
    return replace(verdict, _suggestion=Later(work=work))


def least_proved(size: float, attempt: Callable[[float], tuple[str, float]]) -> float | None:
    """Return the least size of two digits that is proved or, if that is too hard, a larger one.

    Nothing below `size` holds. `attempt` gives a status, and the worst case that it found.
    """
    setbacks = list(_SETBACKS)
    for _ in range(_TRIES):
        size = words.shortened(size, ROUND_CEILING, 2)
        status, worst = attempt(size)
        if status == "proved":
            return size
        if status == "refuted":
            size = max(worst, after(size))
        elif setbacks:
            size *= setbacks.pop(0)
        else:
            break
    return None


def with_least_tolerance(
    verdict: PairVerdict,
    context: Context,
    time_limit: float | None,
    check: Callable[[float, float | None], PairVerdict],
) -> PairVerdict:
    """Offer the same claim with a tolerance. `check` takes that, and a time limit."""

    def search(deadline: Deadline) -> PairVerdict | None:
        tried = {}

        def attempt(tolerance: float) -> tuple[str, float]:
            found = tried[tolerance] = check(tolerance, deadline.left)
            return found.status, found.worst or 0.0

        least = least_proved(verdict.worst or 0.0, attempt)
        return None if least is None else tried[least]

    return suggesting(verdict, context, time_limit, search)
